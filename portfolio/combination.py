"""All the requirements of one decision, combined into the arrays that the solvers work with.

Bounds on the same weight, or on the same sum, are intersected in order of priority.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.constraints import TOLERANCE, Constraints
from hilotrack.portfolio.priorities import Priority, Requirement, allowed_range, by_priority
from hilotrack.portfolio.rules import (
    Bought,
    FloorIfHeld,
    Invested,
    PositionCount,
    RealisedGain,
    Shorted,
    Sold,
    WeightedSum,
    WeightRange,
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
        if len(self.constraints.cash):
            is_stock = self.constraints.is_stock[chosen]
            chosen, weights = chosen[is_stock], weights[is_stock]
        everything = self.fixed.copy()
        everything[self.stocks[chosen]] += weights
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
    return _Combiner(requirements, held, eligible, priced).combination(feasible)


class _Combiner:
    """`lower`, `upper` and `held` have an entry for each of `stocks`."""

    def __init__(
        self, requirements: Sequence[Requirement], held: Floats, eligible: Bools, priced: Bools
    ) -> None:
        self._of: dict[type, list[Any]] = defaultdict(list)
        for each in sorted(requirements, key=by_priority):
            self._of[type(each.rule)].append(each)
        lower, upper = allowed_range(self._of[WeightRange], len(held))
        self._stocks, self._fixed = eligible.nonzero()[0], np.zeros(len(held))

        # A holding is fixed if it is halted, must be sold, or is a short with only one way to go.
        is_settled = ((upper < 0) & (lower >= upper)) | ~eligible
        self._settled = others = np.logical_and(held, is_settled).nonzero()[0]
        if len(others):
            may_be_kept = priced[others] & (held[others] > 0) & (upper[others] > 0)
            self._stocks = np.append(self._stocks, others[may_be_kept])
            self._settled = settled = others[~may_be_kept]
            self._fixed[settled] = np.minimum(np.maximum(lower[settled], 0), upper[settled])
            lower, upper, held = lower.copy(), upper.copy(), held.copy()
            lower[settled] = upper[settled] = held[settled] = 0
        self._fixed_sum = float(self._fixed.sum()) if len(others) else 0.0
        self._lower, self._upper = lower[self._stocks], upper[self._stocks]
        self._held, self._most_short = held[self._stocks], self._room_for_shorts()
        if self._most_short <= TOLERANCE:
            self._lower = np.minimum(np.maximum(self._lower, 0), self._upper)
        self._required = _is_needed(self._lower, self._upper).nonzero()[0]
        self._long_floors: Floats | None = None
        for _, _, rule in self._of[FloorIfHeld]:
            self._apply_floors(rule.floors[self._stocks])
        self._outside, self._max_positions = self._positions()

    def combination(self, feasible: Floats | None) -> Combination:
        least, most = self._invested()
        count, budget = len(self._stocks), most - self._fixed_sum
        arrays = {"lower": self._lower, "upper": self._upper, "held": self._held}
        if self._long_floors is not None:
            arrays["long_floors"] = self._long_floors
        if feasible is not None:
            arrays["feasible"] = (feasible - self._fixed)[self._stocks]
        more: dict[str, Any] = self._bands() | self._gains() | self._turnover(least, budget)
        if most - least > TOLERANCE:
            idle = 0.0 if feasible is None else most - feasible.sum()
            for_cash = {"upper": most - least, "feasible": idle}
            arrays = {name: np.append(a, for_cash.get(name, 0.0)) for name, a in arrays.items()}
            more["cash"] = np.array([count])
            if "rows" in more:
                more["rows"] = np.pad(more["rows"], ((0, 0), (0, 1)))
        more |= arrays | {"most_short": self._most_short}
        constraints = Constraints(
            budget=budget, required=self._required, outside=self._outside, **more
        )
        return Combination(constraints, self._stocks, self._fixed, self._max_positions)

    def _room_for_shorts(self) -> float:
        """Return the cap on the assets' shorts. It gives way to those that cannot be covered."""
        if not self._of[Shorted]:
            return np.inf
        cap = min(self._left(each.rule) for each in self._of[Shorted])
        return max(cap, float(np.maximum(-self._upper, 0).sum()))

    def _apply_floors(self, floors: Floats) -> None:
        """A stock whose ceiling is under its floor is not held long, unless it must be."""
        is_too_low = floors > self._upper
        is_too_low[self._required] = False
        self._upper[is_too_low] = 0
        floors, may_short = np.minimum(floors, self._upper), self._lower < 0
        self._lower = np.where(may_short, self._lower, np.maximum(self._lower, floors))
        if may_short.any():
            earlier = 0.0 if self._long_floors is None else self._long_floors
            self._long_floors = np.maximum(earlier, floors * may_short)

    def _positions(self) -> tuple[Ints, int]:
        """Return the assets that do not count as positions, and how many others may be held."""
        if not self._of[PositionCount]:
            return self._stocks[:0], len(self._stocks)
        rule = self._of[PositionCount][0].rule
        counted, most = rule.counted[self._stocks], int(min(rule.most, len(self._fixed)))
        if self._fixed_sum:
            most -= int(rule.value(self._fixed))
        if len(self._required) > most:  # the count gives way to positions that cannot be closed
            higher = [each for each in self._of[WeightRange] if each.priority < Priority.COUNT]
            is_needed = _is_needed(*allowed_range(higher, len(self._fixed)))[self._stocks]
            most = max(most, int(np.count_nonzero(is_needed & counted)))
        return (~counted).nonzero()[0], most

    def _invested(self) -> Interval:
        """Return the least and the most that the weights are to sum to."""
        interval = _ANYTHING
        for _, priority, rule in self._of[Invested]:
            wanted = rule.least, rule.most
            if priority == Priority.INVESTED:
                wanted = _intersection(self._reach(rule.most), wanted)
            interval = _intersection(interval, wanted)
        return interval

    def _reach(self, enough: float) -> Interval:
        """Return the sums that the bounds on the weights allow, as far up as is `enough`."""
        lower, upper, fixed = self._lower, self._upper, self._fixed_sum
        least = fixed + max(np.add.reduce(np.minimum(lower, 0)), -self._most_short)
        places, most = self._max_positions, fixed
        if len(self._required) or len(self._outside):
            certain = np.union1d(self._required, self._outside)
            least += np.maximum(lower[self._required], 0).sum()
            most += upper[certain].sum()
            places, upper = places - len(certain) + len(self._outside), np.delete(upper, certain)
        if places > 0 and len(upper):
            largest = upper[upper.argmax()]
            most += largest if most + largest >= enough else np.sort(upper)[-places:].sum()
        return float(least), float(max(least, most))

    def _bands(self) -> dict[str, Any]:
        """Return a row of exposures for each sum, scaled to at most 1, and its bounds."""
        if not self._of[WeightedSum]:
            return {}
        intervals: dict[int, Interval] = {}
        exposures: dict[int, Floats] = {}
        for _, _, rule in self._of[WeightedSum]:
            key = id(rule.exposures)
            intervals[key] = _intersection(intervals.get(key, _ANYTHING), (rule.least, rule.most))
            exposures[key] = rule.exposures
        table = np.array(list(exposures.values()))
        rows, bands = table[:, self._stocks], np.array(list(intervals.values())).T
        sizes = np.abs(rows).max(axis=1, initial=0)
        sizes[sizes == 0] = 1
        return {"rows": rows / sizes[:, None], "bands": (bands - table @ self._fixed) / sizes}

    def _gains(self) -> dict[str, Any]:
        """Return the tightest cap on gains, less what the fixed weights already realise."""
        if not self._of[RealisedGain]:
            return {}
        rule = min((each.rule for each in self._of[RealisedGain]), key=lambda rule: rule.most)
        lots = rule.lots.among(self._stocks, len(self._fixed))
        return {"gains": lots, "most_gain": self._left(rule)}

    def _turnover(self, least_invested: float, budget: float) -> dict[str, Any]:
        if not self._of[Sold]:
            return {}
        held = float(self._held.sum())
        inflow = least_invested - self._fixed_sum - held
        sales = [self._left(each.rule) for each in self._of[Sold]]
        sales += [self._left(each.rule) - inflow for each in self._of[Bought]]
        return {"most_traded": 2 * min(sales) + budget - held}

    def _left(self, rule: Sold | Bought | RealisedGain | Shorted) -> float:
        """Return what a cap leaves once the fixed weights have been traded to."""
        if not len(self._settled):
            return rule.most
        return rule.most - float(rule.parts(self._fixed[self._settled], self._settled).sum())


def _is_needed(lower: Floats, upper: Floats) -> Bools:
    """Mark the weights that cannot be zero."""
    return (lower > TOLERANCE) | (upper < -TOLERANCE)


def _intersection(higher: Interval, lower: Interval) -> Interval:
    """Intersect two intervals. If they do not meet, take the nearest end of the `higher`."""
    least, most = higher
    return min(max(lower[0], least), most), min(max(lower[1], least), most)
