"""Limits as arrays over one universe of stocks: what the search and the solvers work with."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.kernels import compiled
from hilotrack.portfolio.sales import Sales

TOLERANCE = 1e-10


class Infeasible(Exception):
    """No weights meet the constraints."""


_NO_ASSETS, _NO_ROWS, _NO_BANDS = np.zeros(0, dtype=np.intp), np.zeros((0, 0)), np.zeros((2, 0))


@dataclass(eq=False)
class Constraints:
    """Weights sum to `budget`. Assets are known by position. To change a field, use `replace`."""

    lower: Floats
    """The least weight of an asset, if it is held at all. Below zero, it may be sold short."""
    upper: Floats
    held: Floats
    """Present weights."""
    budget: float = 1.0
    required: Ints = field(default_factory=lambda: _NO_ASSETS)
    cash: Ints = field(default_factory=lambda: _NO_ASSETS)
    """The position of cash, if any is allowed. It is always at hand, and is not a stock."""
    outside: Ints = field(default_factory=lambda: _NO_ASSETS)
    """Holdings outside the index. They are always at hand too, and do not count as positions."""
    rows: Floats = field(default_factory=lambda: _NO_ROWS)
    """A row of exposures for each band."""
    bands: Floats = field(default_factory=lambda: _NO_BANDS)
    """Each row's least sum, and below that its most."""
    most_traded: float = np.inf
    """The cap on Σ |w − held|."""
    gains: Sales | None = None
    """Each lot's gain per unit of weight, if the net gain is capped at `most_gain`."""
    most_gain: float = np.inf
    feasible: Floats | None = None
    """Weights that are known to meet the constraints, if any are."""
    most_short: float = np.inf
    """The cap on the sum of the short weights."""
    long_floors: Floats | None = None
    """For an asset that may be sold short: its least weight, if it is held long."""

    @cached_property
    def may_short(self) -> bool:
        """Whether any weight may be negative."""
        return bool(np.count_nonzero(self.lower < 0))

    @property
    def is_allowed(self) -> Bools:
        """True for the assets that may be held, long or short."""
        return (self.upper > 0) | (self.lower < 0)

    @property
    def uncounted(self) -> Ints:
        """The assets that are in every set, without counting as positions."""
        return np.append(self.outside, self.cash) if len(self.cash) else self.outside

    @property
    def in_every_set(self) -> Ints:
        """The assets that no search may leave out."""
        return np.concatenate([self.required, self.uncounted])

    def most_assets(self, positions: int) -> int:
        """Return the size of the largest set that has so many positions."""
        return min(positions + len(self.uncounted), len(self.upper))

    @cached_property
    def is_counted(self) -> Bools:
        """True for the assets that count as positions."""
        marks = np.ones(len(self.upper), dtype=bool)
        marks[self.uncounted] = False
        return marks

    @property
    def most_sold(self) -> float:
        """The cap on the weight sold. Each sale pays for a purchase, which the cap counts too."""
        return float(self.most_traded - self.budget + self.held.sum()) / 2

    @cached_property
    def is_stock(self) -> Bools:
        """False for cash."""
        is_cash = np.zeros(len(self.upper), dtype=bool)
        is_cash[self.cash] = True
        return ~is_cash

    @cached_property
    def plain(self) -> bool:
        """Whether any set of allowed stocks is feasible."""
        tight = (self.upper < self.budget).nonzero()[0]
        capped = len(tight) and self.upper[tight] @ self.is_stock[tight]
        floored = np.count_nonzero(self.lower)
        return not (capped or floored or len(self.rows) or self.most_traded < np.inf)

    @cached_property
    def is_first_purchase(self) -> bool:
        """Whether nothing is held."""
        return not np.count_nonzero(self.held)

    @cached_property
    def totals(self) -> tuple[Floats, Floats, Floats]:
        """The sums that are bounded, a row each with the budget's first; their least and most."""
        count = 1 + len(self.rows)
        rows, bounds = np.empty((count, len(self.upper))), np.empty((2, count))
        rows[0], bounds[:, 0] = 1, self.budget
        if count > 1:
            rows[1:], bounds[:, 1:] = self.rows, self.bands
        return rows, bounds[0], bounds[1]

    @cached_property
    def _all_held(self) -> float:
        return float(np.abs(self.held).sum())

    def uncapped(self) -> "Constraints":
        """Drop the turnover cap."""
        return self if self.most_traded == np.inf else replace(self, most_traded=np.inf)

    def without_floors(self) -> "Constraints":
        """Let any asset that is not required have a weight as near to zero as suits."""
        lower = np.minimum(self.lower, 0)
        lower[self.required] = self.lower[self.required]
        return replace(self, lower=lower, long_floors=None)

    def with_sides(self, assets: Ints, is_long: Bools) -> "Constraints":
        """Hold some assets at their floors or above, and the rest of them at zero or below."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[assets[is_long]], upper[assets[~is_long]] = self.floors[assets[is_long]], 0
        return replace(self, lower=lower, upper=upper)

    @cached_property
    def floors(self) -> Floats:
        """The least weight of each asset, if it is held long."""
        floors = np.maximum(self.lower, 0)
        return floors if self.long_floors is None else np.maximum(floors, self.long_floors)

    def gain_room(self, chosen: Ints) -> float:
        """Return the gain that sales among `chosen` may realise once everything else is sold."""
        if self.gains is None:
            return np.inf
        sold = self.held.copy()
        sold[chosen] = 0
        return self.most_gain - float(self.gains.cost(sold).sum())

    def trade_room(self, chosen: Ints) -> float:
        """Give what may be traded among `chosen` once everything else is sold."""
        return float(self.most_traded - self._all_held + np.abs(self.held[chosen]).sum())

    def could_hold(self, chosen: Ints) -> bool:
        """Screen a set of assets. One that fails is infeasible; one that passes may be."""
        if self.most_traded < np.inf and self.trade_room(chosen) < -TOLERANCE:
            return False
        return _sums_can_be_met(chosen, self.lower, self.upper, *self.totals)


@compiled
def _sums_can_be_met(
    chosen: Ints, lower: Floats, upper: Floats, rows: Floats, least: Floats, most: Floats
) -> bool:
    """Tell whether each sum, on its own, can be within its bounds on the chosen assets."""
    for row in range(len(rows)):
        lowest, highest = -TOLERANCE, TOLERANCE
        for asset in chosen:
            if lower[asset] > upper[asset] + TOLERANCE:
                return False
            ends = rows[row, asset] * lower[asset], rows[row, asset] * upper[asset]
            lowest, highest = lowest + min(ends), highest + max(ends)
        if lowest > most[row] or highest < least[row]:
            return False
    return True
