"""Minimise w′Sw + 2f′w + Σ price_j · |w_j − held_j| over a set of assets, under the constraints.

Where trading has a price or a cap, a weight's rise and its fall are separate variables, and under
tax so is the sale of each lot. A cap on the net gain is one more row, over those sales.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import TOLERANCE, Constraints, Infeasible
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


def minimise(
    matrix: Floats,
    chosen: Ints,
    constraints: Constraints,
    linear: Floats | float = 0.0,
    prices: Floats | None = None,
    sales: Sales | None = None,
) -> Solution:
    """Solve, where `matrix` is S for the chosen assets; or raise `Infeasible`."""
    count = len(chosen)
    if not count or not (constraints.plain or constraints.could_hold(chosen)):
        raise Infeasible
    scale = matrix.trace() / count or 1.0
    matrix, linear = matrix / scale, linear / scale
    lower, upper = constraints.lower[chosen], constraints.upper[chosen]
    rows, least, most = constraints.totals
    rows = rows.take(chosen, axis=1)
    capped, gains = constraints.most_traded < np.inf, constraints.gains
    if gains is not None:
        gains = gains.among(chosen, len(constraints.upper))
    lots = gains if sales is None else sales

    # Each variable moves one asset's weight from `rest`, within `low` and `high`.
    if prices is None and not capped and lots is None:
        rest, assets, sides = lower, np.arange(count), np.zeros(count)
        low, high = sides, upper - lower
    else:
        held = constraints.held[chosen]
        rest, assets = np.minimum(np.maximum(held, lower), upper), np.arange(2 * count) % count
        sides, zeros = _RISE_AND_FALL.repeat(count), np.zeros(count)
        low, high = np.concatenate([zeros, lower - rest]), np.concatenate([upper - rest, zeros])
    if lots is not None:  # an asset with lots has a fall for each
        of, low[count + lots.assets], ends = lots.assets, 0, lots.starts + lots.sizes
        room = np.minimum(ends, (held - lower)[of]) - np.maximum(lots.starts, (held - rest)[of])
        assets, sides = np.append(assets, of), np.append(sides, -np.ones(len(of)))
        low, high = np.append(low, -room.clip(0)), np.append(high, np.zeros(len(of)))
    slopes = (matrix @ rest + linear)[assets]
    if sales is not None:
        slopes[2 * count :] -= sales.prices / (2 * scale)
    if prices is not None:
        slopes += sides * prices[assets] / (2 * scale)
    sums, totals = rows @ rest, len(rows)
    rows, least, most = rows.take(assets, axis=1), least - sums, most - sums
    if capped:
        room = constraints.trade_room(chosen) - np.abs(rest - held).sum()
        if room < abs(least[0]) - TOLERANCE:
            raise Infeasible
        rows, least, most = _with_row(rows, least, most, sides, -1.0, room)
    if gains is not None:
        room = constraints.gain_room(chosen) - gains.cost(held - rest).sum()
        row = np.append(np.zeros(2 * count), -gains.prices)
        rows, least, most = _with_row(rows, least, most, row, -np.inf, room)

    order = (high > low).nonzero()[0]
    if len(assets) > max(count, FIRST_VARIABLES):
        promise = np.where(sides == 0, -np.inf, sides * (slopes - np.median(slopes)))
        order = order[promise[order].argsort(kind="stable")]
    moves = Moves(assets, slopes, low, high, rows)
    steps, multipliers = best_steps(matrix, moves, order, least, most)
    weights = rest + steps
    weights = np.minimum(np.where(weights < lower + TOLERANCE, lower, weights), upper)
    multipliers = scale * multipliers
    cap_price = 2 * float(multipliers[totals]) if capped else 0.0
    gain_price = 0.0 if gains is None else 2 * float(multipliers[-1])
    return Solution(weights, multipliers[:totals], cap_price, gain_price)


def _with_row(
    rows: Floats, least: Floats, most: Floats, row: Floats, floor: float, ceiling: float
) -> tuple[Floats, Floats, Floats]:
    """Add one bounded sum to the others."""
    return (
        np.concatenate([rows, row[None]]),
        np.concatenate([least, [floor]]),
        np.concatenate([most, [ceiling]]),
    )


def trials_for(count: int) -> int:
    """Say how many alternatives are worth a solve each. Large sets get few, and need few."""
    return min(max(40_000 // count**2, 2), 100)
