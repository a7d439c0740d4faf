"""Minimise w′Sw + 2f′w + Σ price_j · |w_j − held_j| + Σ fee_j · max(−w_j, 0), within constraints.

Each weight's cost is piecewise linear, and each piece is a variable. Where trading has a price or a
cap, these are its rise and its fall. Under tax the sale of each lot is one, and with shorts so is
the part beyond zero. A cap on the turnover, the net gain or the shorts is one more bounded sum.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import TOLERANCE, Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_near
from hilotrack.portfolio.newton import newton_steps
from hilotrack.portfolio.sales import Sales
from hilotrack.portfolio.working_set import FIRST_VARIABLES, Moves, best_steps

_RISE_AND_FALL = np.array([1.0, -1.0])


class Solution(NamedTuple):
    """The weights of the chosen assets, and what the constraints cost."""

    weights: Floats
    multipliers: Floats
    """Half the multiplier of each of `Constraints.totals`."""
    cap_price: float = 0.0
    """What the turnover cap adds to the price of trading."""
    gain_price: float = 0.0
    """What the cap on the net gain adds to the price of each unit of gain."""
    short_price: float = 0.0
    """What the cap on the shorts adds to the borrowing fee."""


@dataclass
class WarmStart:
    """The last solution among problems that differ little. It changes no answer, only its speed."""

    weights: Floats
    """Of every asset."""
    multipliers: Floats = field(default_factory=lambda: np.zeros(0))


def minimise(
    matrix: Floats,
    chosen: Ints,
    constraints: Constraints,
    linear: Floats | float = 0.0,
    prices: Floats | None = None,
    sales: Sales | None = None,
    fees: Floats | None = None,
    start: WarmStart | None = None,
) -> Solution:
    """Solve, where `matrix` is S for the chosen assets; or raise `Infeasible`."""

    def solved(within: Constraints) -> Solution:
        if not len(chosen) or not (within.plain or within.could_hold(chosen)):
            raise Infeasible
        pieces = _Pieces(chosen, within, prices is not None, sales, fees is not None)
        return pieces.solve(matrix, linear, prices, fees, start)

    first = found = solved(within := constraints)
    if constraints.long_floors is None:
        return found
    # An asset that may be short has a gap between zero and its floor, and must take one side.
    floors = constraints.long_floors[chosen]
    try:
        while (in_gap := (found.weights > 0) & (found.weights < floors - TOLERANCE)).any():
            is_long = found.weights >= floors / 2
            found = solved(within := within.with_sides(chosen[in_gap], is_long[in_gap]))
    except Infeasible:
        is_long = feasible_near(constraints, chosen, first.weights) >= floors / 2
        return solved(constraints.with_sides(chosen[floors > 0], is_long[floors > 0]))
    return found


class _Pieces:
    """The variables. Each moves one asset's weight from `_rest`, within `_low` and `_high`."""

    def __init__(
        self,
        chosen: Ints,
        constraints: Constraints,
        has_prices: bool,
        taxes: Sales | None,
        has_fees: bool,
    ) -> None:
        self._chosen, self._constraints, self._taxes = chosen, constraints, taxes
        self._lower, self._upper = lower, upper = (
            constraints.lower[chosen],
            constraints.upper[chosen],
        )
        self._held, count, gains = constraints.held[chosen], len(chosen), constraints.gains
        self._gains = None if gains is None else gains.among(chosen, len(constraints.upper))
        self._is_capped = constraints.most_traded < np.inf
        self._has_shorts = (has_fees or constraints.most_short < np.inf) and lower.min() < 0
        lots = self._gains if taxes is None else taxes

        if has_prices or self._is_capped or self._has_shorts or lots is not None:
            self._rest = rest = np.minimum(np.maximum(self._held, lower), upper)
            self._assets, zeros = np.arange(2 * count) % count, np.zeros(count)
            self._sides = _RISE_AND_FALL.repeat(count)
            self._low = np.concatenate([zeros, lower - rest])
            self._high = np.concatenate([upper - rest, zeros])
        else:
            self._rest, self._assets, self._sides = lower, np.arange(count), np.zeros(count)
            self._low, self._high = self._sides, upper - lower
        self._starts = np.zeros(len(self._assets))
        """How far its asset has moved when each variable begins to."""
        if lots is not None:
            self._split_by_lot(lots)
        self._lots = slice(2 * count, len(self._assets))
        if self._has_shorts:
            self._split_at_zero()

    def _append(self, assets: Ints, sides: Floats, sizes: Floats, starts: Floats) -> None:
        self._assets = np.concatenate([self._assets, assets])
        self._sides = np.concatenate([self._sides, sides])
        self._low = np.concatenate([self._low, np.minimum(sides * sizes, 0)])
        self._high = np.concatenate([self._high, np.maximum(sides * sizes, 0)])
        self._starts = np.concatenate([self._starts, starts])

    def _split_by_lot(self, lots: Sales) -> None:
        """Give an asset with lots a fall for each, in place of its one."""
        of, held = lots.assets, self._held
        self._low[len(held) + of], sold = 0, (held - self._rest)[of]
        first = np.maximum(lots.starts, sold)
        room = np.minimum(lots.starts + lots.sizes, (held - self._lower)[of]) - first
        self._append(of, -np.ones(len(of)), room.clip(0), sold - first)

    def _split_at_zero(self) -> None:
        """End each move toward zero there, and add a variable for what lies beyond."""
        rest, count = self._rest, len(self._rest)
        is_short = rest < 0
        np.minimum(self._high[:count], -rest, out=self._high[:count], where=is_short)
        falls = self._low[count : 2 * count]
        np.maximum(falls, -rest, out=falls, where=~is_short)
        beyond = np.maximum(np.where(is_short, self._upper, -self._lower), 0)
        in_lots = np.zeros(len(self._assets) - 2 * count)
        below_zero = np.concatenate([is_short, is_short, in_lots, ~is_short], dtype=float)
        self._shorting: Floats = -below_zero
        """What each variable adds to the sum of the short weights."""
        self._append(np.arange(count), np.where(is_short, 1.0, -1.0), beyond, -rest)

    def solve(
        self,
        matrix: Floats,
        linear: Floats | float,
        prices: Floats | None,
        fees: Floats | None,
        start: WarmStart | None,
    ) -> Solution:
        assets, sides, count = self._assets, self._sides, len(matrix)
        scale = matrix.trace() / count or 1.0
        matrix, linear = matrix / scale, linear / scale
        slopes = (matrix @ self._rest + linear)[assets]
        if self._taxes is not None:
            slopes[self._lots] -= self._taxes.prices / (2 * scale)
        if prices is not None:
            slopes += sides * prices[assets] / (2 * scale)
        if fees is not None and self._has_shorts:
            slopes += self._shorting * fees[assets] / (2 * scale)
        rows, least, most, caps = self._bounded_sums()
        moves = Moves(assets, slopes, self._low, self._high, rows)

        if start is None:
            steps = self._held - self._rest
        else:
            steps = start.weights[self._chosen] - self._rest
        multipliers: Floats = np.zeros(len(rows))
        if start is not None and len(start.multipliers) == len(rows):
            multipliers = start.multipliers / scale
        found = newton_steps(matrix, moves, self._starts, least, most, steps, multipliers)
        steps, multipliers = found or best_steps(matrix, moves, self._order(slopes), least, most)
        weights, multipliers = self._rest + steps, scale * multipliers
        if self._has_shorts:
            weights[np.abs(weights) < TOLERANCE] = 0
        weights = np.where(weights < self._lower + TOLERANCE, self._lower, weights)
        weights = np.minimum(weights, self._upper)
        if start is not None:
            start.weights[self._chosen], start.multipliers = weights, multipliers
        totals = len(rows) - len(caps)
        of_caps = dict(zip(caps, (2 * multipliers[totals:]).tolist(), strict=True))
        return Solution(weights, multipliers[:totals], **of_caps)

    def _order(self, slopes: Floats) -> Ints:
        """Return the variables that can move, the most promising first."""
        order, sides = (self._high > self._low).nonzero()[0], self._sides
        if len(sides) <= max(len(self._rest), FIRST_VARIABLES):
            return order
        promise = np.where(sides == 0, -np.inf, sides * (slopes - np.median(slopes)))
        return order[promise[order].argsort(kind="stable")]

    def _bounded_sums(self) -> tuple[Floats, Floats, Floats, list[str]]:
        """Return a row for each sum, its least and its most, and the names of the caps' prices."""
        constraints, chosen, rest = self._constraints, self._chosen, self._rest
        rows, least, most = constraints.totals
        rows = rows.take(chosen, axis=1)
        sums = rows @ rest
        rows, least, most = rows.take(self._assets, axis=1), least - sums, most - sums
        caps: dict[str, tuple[Floats, float, float]] = {}
        if self._is_capped:
            room = constraints.trade_room(chosen) - np.abs(rest - self._held).sum()
            if room < abs(least[0]) - TOLERANCE:
                raise Infeasible
            caps["cap_price"] = self._sides, -1.0, room
        if self._gains is not None:
            room = constraints.gain_room(chosen) - self._gains.cost(self._held - rest).sum()
            gains = np.zeros(len(self._assets))
            gains[self._lots] = -self._gains.prices
            caps["gain_price"] = gains, -np.inf, room
        if self._has_shorts and constraints.most_short < np.inf:
            room = constraints.most_short + np.minimum(rest, 0).sum()
            caps["short_price"] = self._shorting, -np.inf, room
        for row, floor, ceiling in caps.values():
            rows = np.concatenate([rows, row[None]])
            least, most = np.concatenate([least, [floor]]), np.concatenate([most, [ceiling]])
        return rows, least, most, list(caps)


def trials_for(count: int) -> int:
    """Say how many alternatives are worth a solve each. Large sets get few, and need few."""
    return min(max(40_000 // count**2, 2), 100)
