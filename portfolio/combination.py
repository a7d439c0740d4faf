"""All the requirements of one decision, combined into the arrays that the solvers work with.

Bounds on the same weight, or on the same sum, are intersected in order of priority.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.constraints import TOLERANCE, Constraints
from hilotrack.portfolio.priorities import Priority, Requirement, allowed_range
from hilotrack.portfolio.rules import (
    Bought,
    FloorIfHeld,
    Invested,
    PositionCount,
    RealisedGain,
    Sold,
    WeightedSum,
)

Interval = tuple[float, float]
_ANYTHING = -np.inf, np.inf


class Combination(NamedTuple):
    """A problem's constraints. Its assets are `stocks` and then, if any is allowed, cash."""

    constraints: Constraints
    stocks: Ints
    """The assets' places in the market: the eligible stocks, and then any other holdings."""
    fixed: Floats
    """The weights that are not for the solvers to choose, for every stock of the market."""
    max_positions: int

    def weights(self, chosen: Ints, weights: Floats) -> Floats:
        """Return a solution with a weight for every stock of the market."""
        everything, is_stock = self.fixed.copy(), chosen < len(self.stocks)
        everything[self.stocks[chosen[is_stock]]] += weights[is_stock]
        return everything


def combine(
    requirements: Sequence[Requirement],
    held: Floats,
    eligible: Bools,
    priced: Bools,
    feasible: Floats | None = None,
) -> Combination:
    """Combine requirements. `feasible` is a portfolio that is known to meet them, if any is.

    A holding that is not `eligible` is an asset too, if it has a price and may be kept.
    """
    requirements = sorted(requirements, key=lambda each: each.priority)
    rules = [each.rule for each in requirements]
    lower, upper = allowed_range(requirements, len(held))
    is_asset = eligible | (priced & (held > 0) & (upper > 0))
    stocks = np.append(eligible.nonzero()[0], (is_asset ^ eligible).nonzero()[0])
    is_free = is_asset & (upper >= 0)
    fixed = np.where(is_free, 0.0, np.minimum(np.maximum(lower, 0), upper))
    is_required = (lower > TOLERANCE) & is_free
    lower, upper = lower * is_free, upper * is_free

    counted, max_positions = is_asset, len(stocks)
    for rule in rules:
        if isinstance(rule, FloorIfHeld):
            upper[(rule.floors > upper) & ~is_required] = 0
            lower = np.maximum(lower, np.minimum(rule.floors, upper))
        elif isinstance(rule, PositionCount):
            counted = rule.counted
            max_positions = int(min(rule.most, len(held))) - int(np.count_nonzero(fixed * counted))
    if (required := int(np.count_nonzero(is_required & counted))) > max_positions:
        higher = [each for each in requirements if each.priority < Priority.COUNT]
        unsold = allowed_range(higher, len(held))[0] > TOLERANCE
        max_positions = max(max_positions, min(required, int(np.sum(unsold & is_free & counted))))

    fixed_sum = float(fixed.sum())
    reach = _reach(lower, upper, is_required, counted, max_positions)
    least, most = _invested(requirements, (fixed_sum + reach[0], fixed_sum + reach[1]))
    cash = [most - least] if most - least > TOLERANCE else []

    def by_asset(values: Floats, for_cash: float = 0.0) -> Floats:
        return np.append(values[stocks], for_cash) if cash else values[stocks]

    rows, bands = _bands([rule for rule in rules if isinstance(rule, WeightedSum)], fixed, stocks)
    limit = _gain_limit([rule for rule in rules if isinstance(rule, RealisedGain)], fixed, is_free)
    budget, assets_held = most - fixed_sum, by_asset(held * is_free)
    most_sold = np.inf
    for rule in rules:
        if isinstance(rule, Sold):
            most_sold = min(most_sold, rule.most - float(rule.parts(fixed) @ ~is_free))
        elif isinstance(rule, Bought):
            net_purchase = least - fixed_sum - assets_held.sum()
            most_sold = min(
                most_sold, rule.most - float(rule.parts(fixed) @ ~is_free) - net_purchase
            )
    constraints = Constraints(
        lower=by_asset(lower),
        upper=by_asset(upper, most - least),
        held=assets_held,
        budget=budget,
        required=is_required[stocks].nonzero()[0],
        cash=np.arange(len(stocks), len(assets_held)),
        outside=(~counted[stocks]).nonzero()[0],
        rows=np.pad(rows, ((0, 0), (0, 1))) if cash else rows,
        bands=bands,
        most_traded=2 * most_sold + budget - assets_held.sum(),
        gains=None if limit is None else limit.lots.among(stocks, len(held)),
        most_gain=limit.most if limit else np.inf,
        feasible=None if feasible is None else by_asset(feasible - fixed, most - feasible.sum()),
    )
    return Combination(constraints, stocks, fixed, max(max_positions, 0))


def _intersection(higher: Interval, lower: Interval) -> Interval:
    """Intersect two intervals. If they do not meet, take the nearest end of the `higher`."""
    least, most = (min(max(end, higher[0]), higher[1]) for end in lower)
    return least, most


def _reach(
    lower: Floats, upper: Floats, is_required: Bools, counted: Bools, max_positions: int
) -> Interval:
    """Return the least and the most that the bounds on the weights allow them to sum to."""
    certain = is_required | ~counted
    places = max(max_positions - np.count_nonzero(is_required & counted), 0)
    largest = np.sort(upper[~certain])[::-1][:places]
    return float(lower[is_required | (lower < 0)].sum()), float(upper @ certain + largest.sum())


def _invested(requirements: Sequence[Requirement], reach: Interval) -> Interval:
    interval = _ANYTHING
    for _, priority, rule in requirements:
        if isinstance(rule, Invested):
            wanted = rule.least, rule.most
            if priority == Priority.INVESTED and reach[0] <= reach[1]:
                wanted = _intersection(reach, wanted)
            interval = _intersection(interval, wanted)
    return interval


def _bands(rules: Sequence[WeightedSum], fixed: Floats, stocks: Ints) -> tuple[Floats, Floats]:
    """Return a row of exposures for each sum, scaled to at most 1, and its bounds."""
    intervals: dict[int, Interval] = {}
    for rule in rules:
        key = id(rule.exposures)
        intervals[key] = _intersection(intervals.get(key, _ANYTHING), (rule.least, rule.most))
    rows, bands = np.empty((len(intervals), len(stocks))), np.empty((2, len(intervals)))
    exposures = {id(rule.exposures): rule.exposures for rule in rules}
    for place, (key, interval) in enumerate(intervals.items()):
        row = exposures[key][stocks]
        size = np.abs(row).max(initial=0) or 1.0
        rows[place] = row / size
        bands[:, place] = (np.array(interval) - exposures[key] @ fixed) / size
    return rows, bands


def _gain_limit(
    rules: Sequence[RealisedGain], fixed: Floats, is_free: Bools
) -> RealisedGain | None:
    """Return the tightest limit on gains, less what the fixed weights already realise."""
    if not rules:
        return None
    rule = min(rules, key=lambda each: each.most)
    return RealisedGain(rule.held, rule.lots, most=rule.most - float(rule.parts(fixed) @ ~is_free))
