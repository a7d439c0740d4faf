"""Whole lots whose weights w are close to the targets t: minimise (w − t)′C(w − t), within cash.

C is the stocks' covariance, so one stock rounded down can be made up by a similar one rounded up,
and idle cash counts as the market exposure that it lacks. Each stock has a few candidate trades.
The search starts from an affordable choice and changes one or two at a time while that helps.
An order that merely adjusts a position must gain more than a small gap in that stock would cost.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.kernels import compiled
from hilotrack.portfolio.costs import Tariff, Trading, lots_worth

MOST_FEE_SHARE = 0.01
SMALL_GAP_LOTS, SMALL_GAP_SHARE = 1.5, 0.03
"""A small gap is the larger of this many lots, and this share of the mean position, which counts
as no more than a tenth of the account."""
_NEIGHBOURS = np.arange(-2, 4)
_PAIRED = 150


class Positions(NamedTuple):
    """The tradable stocks, by position."""

    shares: Floats
    prices: Floats
    lots: Floats
    targets: Floats
    """The value wanted in each."""
    ceilings: Floats
    """The most value allowed in each."""
    most_sold: Floats | float = np.inf
    most_bought: Floats | float = np.inf
    """Bounds on each order's value."""


def round_trades(
    stocks: Positions, covariance: Floats, spendable: int, trading: Trading, tariff: Tariff
) -> Floats:
    """Give the shares to buy (positive) or sell, at a net cost of at most `spendable` cents.

    If the bounds on the sales allow no such trades, all that they do allow is sold.
    """
    start = _affordable(stocks, spendable, trading, tariff)
    if np.sum(tariff.bill(start, stocks.prices)) > spendable:
        return start
    options = _options(stocks, start, trading)
    outlays = np.add(*tariff.bill(options.T, stocks.prices)).T.copy()
    gaps = (stocks.shares[:, None] + options) * stocks.prices[:, None] - stocks.targets[:, None]
    nuisance = (options != 0) * order_nuisance(stocks, covariance)[:, None]
    rows, choice = np.arange(len(start)), np.zeros(len(start), dtype=int)
    for _ in range(20 * len(start)):  # each step lowers the error; this only bounds the time
        spare = spendable - outlays[rows, choice].sum()
        changes = _best_change(gaps, outlays, nuisance, choice, covariance, spare)
        if not changes:
            break
        for change in changes:
            choice[change // options.shape[1]] = change % options.shape[1]
    return options[rows, choice]


def order_nuisance(stocks: Positions, covariance: Floats) -> Floats:
    """Return what an order in each stock must gain to be worth placing."""
    return _small_gaps(stocks) ** 2 * covariance.diagonal()


def _small_gaps(stocks: Positions) -> Floats:
    """Give the gap that is not worth an order: none in a position to open, close or cut to size."""
    mean = np.abs(stocks.targets).sum() / max(np.count_nonzero(stocks.targets), 10)
    small = np.maximum(SMALL_GAP_LOTS * stocks.lots * stocks.prices, SMALL_GAP_SHARE * mean)
    within = stocks.shares * stocks.prices <= stocks.ceilings
    return np.minimum(small, np.abs(stocks.targets) / 4) * ((stocks.shares != 0) & within)


def fewest_lots(stocks: Positions, trading: Trading) -> Floats:
    """Give the size of each smallest order. A mere adjustment must also be worth its fee."""
    worth_its_fee = (stocks.shares != 0) * trading.min_fee / MOST_FEE_SHARE
    smallest = np.maximum(trading.min_trade, worth_its_fee)
    return lots_worth(smallest, stocks.lots, stocks.prices)


def _rounded_down(stocks: Positions, scale: float, trading: Trading) -> Floats:
    """Give the trades that leave each long position at or just below `scale` times its target.

    A short position is rounded toward zero too, and is not scaled.
    """
    wanted = np.where(
        stocks.targets > 0, np.minimum(scale * stocks.targets, stocks.ceilings), stocks.targets
    )
    exact = (wanted / stocks.prices - stocks.shares) / stocks.lots
    lots = np.where(wanted < 0, np.ceil(exact - 1e-9), np.floor(exact + 1e-9))
    least = fewest_lots(stocks, trading)
    # A sale that is too small is dropped, unless cash is short: then it is made large enough.
    small = np.abs(wanted - stocks.shares * stocks.prices) < _small_gaps(stocks)
    enlarged = np.where((lots < 0) & (wanted >= 0) & (scale < 0.99), np.minimum(lots, -least), 0)
    lots = np.where(small | (np.abs(lots) < least), enlarged, lots)
    trades = np.round(lots * stocks.lots, 8)
    closed = (wanted == 0) | (wanted * (stocks.shares + trades) < 0)
    trades = np.where(closed, -stocks.shares, trades)
    lowest, highest = _extreme_trades(stocks)
    bounded = trades.clip(lowest, highest)
    too_small = (bounded != trades) & (np.abs(bounded) < (least - 0.5) * stocks.lots)
    return np.where(too_small, 0, bounded) + 0.0


def _extreme_trades(stocks: Positions) -> tuple[Floats, Floats]:
    """Give the largest sale, in negative shares, and the largest purchase."""
    sale, purchase = (
        np.round(np.floor(most / stocks.prices / stocks.lots + 1e-9) * stocks.lots, 8)
        for most in (stocks.most_sold, stocks.most_bought)
    )
    return -sale, purchase


def _affordable(stocks: Positions, spendable: int, trading: Trading, tariff: Tariff) -> Floats:
    """Shrink the targets until their rounded trades can be paid for."""

    def fits(scale: float) -> bool:
        trades = _rounded_down(stocks, scale, trading)
        return bool(np.sum(tariff.bill(trades, stocks.prices)) <= spendable)

    low, high = 0.0, 1.0
    if fits(high):
        return _rounded_down(stocks, high, trading)
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return _rounded_down(stocks, low, trading)


def _options(stocks: Positions, start: Floats, trading: Trading) -> Floats:
    """Give each stock's candidate trades in a row. The first is `start`, as are invalid ones."""
    lots, prices, shares = stocks.lots[:, None], stocks.prices[:, None], stocks.shares[:, None]
    ideal = np.floor((stocks.targets[:, None] / prices - shares) / lots + 1e-9)
    least = fewest_lots(stocks, trading)[:, None]
    near = np.rint(start[:, None] / lots) + _NEIGHBOURS
    steps = np.hstack([near, ideal, ideal + 1, 0 * least, least, -least])
    trades = np.round(steps * lots, 8) + 0.0
    valid = allowed_trades(stocks, trades.T, trading).T & (stocks.targets[:, None] != 0)
    valid &= (shares + trades) * prices <= stocks.ceilings[:, None] * (1 + 1e-12)
    return np.hstack([start[:, None], np.where(valid, trades, start[:, None])])


def allowed_trades(stocks: Positions, trades: Floats, trading: Trading) -> Bools:
    """Mark the trades of an allowed size. The stocks run along the last axis."""
    after = (stocks.shares + trades) * stocks.prices
    lowest, highest = _extreme_trades(stocks)
    large_enough = np.abs(trades) >= (fewest_lots(stocks, trading) - 0.5) * stocks.lots
    same_side = after * np.sign(np.where(stocks.targets, stocks.targets, stocks.shares)) >= 0
    within_ceiling = (trades <= 0) | (after <= stocks.ceilings * (1 + 1e-12))
    within_bounds = (trades >= lowest) & (trades <= highest)
    return ((trades == 0) | large_enough) & same_side & within_ceiling & within_bounds


def _best_change(
    gaps: Floats, outlays: Floats, nuisance: Floats, choice: Ints, covariance: Floats, spare: float
) -> list[int]:
    """Give the flat positions of the one or two options that help most; none if none does."""
    gap = gaps[np.arange(len(gaps)), choice]
    pull = covariance @ gap
    moves, costs, effects = np.empty((3, gaps.size))
    _compare(moves, costs, effects, gaps, outlays, nuisance, choice, pull, covariance)
    last = min(_PAIRED, len(effects)) - 1
    few = np.flatnonzero((effects <= np.partition(effects, last)[last]) & (moves != 0))
    few = few[effects[few].argsort(kind="stable")[:_PAIRED]]
    owners, enough = few // gaps.shape[1], -1e-6 * float(gap @ pull)
    best = _best_of(moves, costs, effects, few, owners, covariance, spare, enough)
    return [place for place in best if place >= 0]


@compiled
def _compare(
    moves: Floats,
    costs: Floats,
    effects: Floats,
    gaps: Floats,
    outlays: Floats,
    nuisance: Floats,
    choice: Ints,
    pull: Floats,
    covariance: Floats,
) -> None:
    """Fill in what each option changes: the value held, the outlay, and the error."""
    count, width = gaps.shape
    for stock in range(count):
        now = choice[stock]
        for option in range(width):
            place, move = stock * width + option, gaps[stock, option] - gaps[stock, now]
            moves[place], costs[place] = move, outlays[stock, option] - outlays[stock, now]
            effect = move * (2 * pull[stock] + move * covariance[stock, stock])
            effect += nuisance[stock, option] - nuisance[stock, now]
            effects[place] = effect if move else np.inf


@compiled
def _best_of(
    moves: Floats,
    costs: Floats,
    effects: Floats,
    few: Ints,
    owners: Ints,
    covariance: Floats,
    spare: float,
    bar: float,
) -> tuple[int, int]:
    """Return the affordable option, or the pair among a `few`, that beats `bar` by most."""
    best = -1, -1
    for place, effect in enumerate(effects):
        if effect < bar and costs[place] <= spare:
            best, bar = (place, -1), effect
    for rank, first in enumerate(few):
        for later in range(rank + 1, len(few)):
            second, stock, other = few[later], owners[rank], owners[later]
            cross = 2 * moves[first] * moves[second] * covariance[stock, other]
            effect = effects[first] + effects[second] + cross
            if effect < bar and stock != other and costs[first] + costs[second] <= spare:
                best, bar = (first, second), effect
    return best
