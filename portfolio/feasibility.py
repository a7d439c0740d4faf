"""Which stocks can meet the constraints, when those in hand cannot."""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.programme import Programme, contenders
from hilotrack.portfolio.rules import (
    FloorIfHeld,
    Invested,
    PositionCount,
    RealisedGain,
    Rule,
    Shorted,
    Sold,
    WeightedSum,
    WeightRange,
)


def feasible_set(constraints: Constraints, count: int, preference: Floats) -> Ints:
    """Return assets that can meet the constraints, with the highest total preference.

    At most `count` of them are stocks that count as positions.
    """
    held, lower, upper = constraints.held, constraints.without_floors().lower, constraints.upper
    if not constraints.is_allowed[constraints.required].all():
        raise Infeasible
    invested, *others = _rules(constraints)
    rules = [invested, PositionCount(constraints.is_counted, most=count), *others]
    programme = Programme(contenders(rules, held, lower, upper, preference), held, lower, upper)
    programme.require(rules)
    programme.include(constraints.required)
    return np.union1d(programme.favourites(preference), constraints.uncounted)


def feasible_near(constraints: Constraints, chosen: Ints, weights: Floats) -> Floats:
    """Return weights of the chosen assets that meet the constraints, with the least change."""
    held, (lower, upper, near) = constraints.held, np.zeros((3, len(constraints.held)))
    lower[chosen], upper[chosen] = constraints.lower[chosen], constraints.upper[chosen]
    near[chosen] = weights
    programme = Programme(np.union1d(chosen, held.nonzero()[0]), held, lower, upper)
    programme.require(_rules(constraints))
    programme.open(change := programme.request([WeightRange(near, near)]))
    programme.minimise(change)
    return programme.weights()[chosen]


def _rules(constraints: Constraints) -> list[Rule]:
    held, budget = constraints.held, constraints.budget
    rules: list[Rule] = [Invested(least=budget, most=budget)]
    if constraints.floors.any():
        rules.append(FloorIfHeld(constraints.floors))
    if constraints.most_short < np.inf:
        rules.append(Shorted(most=constraints.most_short))
    for row, least, most in zip(constraints.rows, *constraints.bands, strict=True):
        rules.append(WeightedSum(row, least=least, most=most))
    if constraints.most_traded < np.inf:
        rules.append(Sold(held, most=constraints.most_sold))
    if constraints.gains is not None:
        rules.append(RealisedGain(held, constraints.gains, most=constraints.most_gain))
    return rules
