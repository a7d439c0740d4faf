"""The portfolio that is nearest to some wanted weights, within the requirements.

It serves a strategy that knows nothing of the account's rules, and a decision that is carried out
at a later day's prices.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.combination import Combination, combine
from hilotrack.portfolio.constraints import TOLERANCE, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.priorities import Priority, Requirement, relax
from hilotrack.portfolio.rules import WeightRange
from hilotrack.portfolio.weights import projection

_DISTURBANCE = 1.0  # the price of trading a position that was to be left alone


def nearest_allowed(
    wanted: Floats, held: Floats, priced: Bools, requirements: Sequence[Requirement]
) -> Floats:
    """Return `wanted` if it meets the requirements, and else the nearest weights that do."""
    if all(each.rule.excess(wanted) <= TOLERANCE for each in requirements):
        return wanted
    involved = priced & ((wanted != 0) | (held != 0))
    ceilings = np.where((wanted > 0) | (held > 0), np.maximum(wanted, 1), 0)
    same_sides = WeightRange(np.minimum(np.minimum(wanted, held), 0), np.maximum(ceilings, held))
    requirements = [
        *requirements,
        Requirement("the strategy's weights", Priority.STRATEGY, same_sides),
    ]
    with suppress(Infeasible):
        return _nearest(wanted, held, combine(requirements, held, involved, priced))
    relaxed, feasible = relax(requirements, held)
    with suppress(Infeasible):
        return _nearest(wanted, held, combine(relaxed, held, involved, priced, feasible))
    return feasible


def _nearest(wanted: Floats, held: Floats, combination: Combination) -> Floats:
    constraints, stocks = combination.constraints, combination.stocks
    targets = np.append(wanted[stocks], np.zeros(len(constraints.cash)))
    targets[constraints.cash] = constraints.budget - targets.sum()
    prices = _DISTURBANCE * (targets == constraints.held)

    def on(chosen: Ints) -> Floats:
        weights = projection(targets[chosen], chosen, constraints, prices[chosen])
        return combination.weights(chosen, weights)

    is_chosen = ((targets < 0) & (constraints.lower < 0)) | (
        (targets > 0) & (constraints.upper > 0)
    )
    is_chosen[constraints.required] = is_chosen[constraints.cash] = True
    if np.count_nonzero(is_chosen & constraints.is_counted) <= combination.max_positions:
        with suppress(Infeasible):
            return on(is_chosen.nonzero()[0])
    if not len(stocks):
        raise Infeasible
    # Keep the wanted holdings, then the largest newcomers, and no other unless it is needed.
    preference = np.where(targets != 0, 1 + np.abs(targets) + (constraints.held != 0), -0.01)
    return on(feasible_set(constraints, combination.max_positions, preference))
