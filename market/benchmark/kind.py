"""Whether an index includes dividends, from its returns.

With b the index weights, the index's return is regressed on b′(price returns) and b′(dividend
yields). Over the first slope, the second is 0 for a price index and 1 for a total-return one.
Weights that are not given are estimated before each block of days, so they cannot absorb the
block's dividends. The blocks are pooled in time order until the evidence is overwhelming.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.market.benchmark.blocks import TRAIN, blocks
from hilotrack.market.benchmark.drift import as_weights
from hilotrack.market.benchmark.implied_weights import estimate_index_weights
from hilotrack.market.history import History
from hilotrack.market.window import WindowArrays

_LIKELY, _DECISIVE, _OVERWHELMING = np.log(5), np.log(100), 25.0  # log odds
_WEIGHT_ERROR = 0.5  # of a stock's weight
_LEAST_NOISE = 1e-14
_SPECIAL_YIELD = 0.1
"""A price index is adjusted for a payout this large, such as a spin-off, so it tells nothing."""


class DividendEvidence(NamedTuple):
    """The slope on dividends from the days up to `day`, and its standard error."""

    day: int = 0
    slope: float = 0.0
    error: float = np.inf

    @property
    def log_odds(self) -> float:
        """The log odds of a slope of 1 against one of 0."""
        return float((self.slope - 0.5) / self.error**2)

    @property
    def is_decisive(self) -> bool:
        """Whether it favours one kind by 100 to 1, with a slope that is not about a half."""
        return abs(self.log_odds) > _DECISIVE and abs(self.slope - 0.5) > 0.15

    @property
    def shows_dividends(self) -> bool:
        """Most published levels are price indices, so a total-return one needs odds of 5 to 1."""
        return self.log_odds > _LIKELY


def dividend_evidence(history: History, is_fund: Callable[[int], bool]) -> list[DividendEvidence]:
    """Give the evidence as it grows. No entry uses a later day than its own."""
    found, precision, total = [DividendEvidence()], 0.0, 0.0
    for start, end in blocks(len(history.dates) - 1):
        if (fit := _block_slope(history, start, end, is_fund)) is not None:
            precision += 1 / fit[1]
            total += fit[0] / fit[1]
            found.append(DividendEvidence(end, float(total / precision), float(precision**-0.5)))
            if found[-1].is_decisive and abs(found[-1].log_odds) > _OVERWHELMING:
                break
    return found


def _block_slope(
    history: History, start: int, end: int, is_fund: Callable[[int], bool]
) -> tuple[float, float] | None:
    """Give the slope and its variance, or None if the block has no dividends to go by."""
    days = slice(start + 1, end + 1)
    yields = history.dividend_yields[:, days]
    yields = np.where(np.abs(yields) < _SPECIAL_YIELD, yields, 0)
    if not yields.any():
        return None
    moves = history.returns[:, days] - yields
    growth = np.cumprod(np.pad(1 + moves[:, :-1], ((0, 0), (1, 0)), constant_values=1), axis=1)
    weights = _weights(history, start, is_fund)[:, None] * growth
    weights = as_weights(weights * history.members[:, start : start + len(moves.T)])
    paid, moved = (weights * yields).sum(axis=0), (weights * moves).sum(axis=0)
    columns, index = np.array([np.ones_like(paid), moved, paid]), history.index_returns[days]
    if np.linalg.matrix_rank(columns) < len(columns):
        return None
    # Wrong weights cost more on a day on which the stocks move far apart, or one pays out much.
    dispersion = (weights * (moves - moved) ** 2).sum(axis=0)
    dispersion = 1 + dispersion / (dispersion.mean() or 1.0)
    noise = _regression(columns, index, dispersion)[2] * dispersion
    noise += ((_WEIGHT_ERROR * weights * yields) ** 2).sum(axis=0) + _LEAST_NOISE
    (_, invested, slope), variances, _ = _regression(columns, index, noise)
    return (slope / invested, max(variances[2] / invested**2, 1e-4)) if invested > 0 else None


def _regression(columns: Floats, values: Floats, noise: Floats) -> tuple[Floats, Floats, float]:
    """Give weighted least squares' coefficients, their variances, and the scale of the noise."""
    columns, values = columns / np.sqrt(noise), values / np.sqrt(noise)
    projection = np.linalg.pinv(columns.T)
    fitted = projection @ values
    squares = (values - fitted @ columns) ** 2
    scale = float(squares.sum() / (len(values) - len(columns)))
    return fitted, projection**2 @ np.maximum(squares, scale), scale


def _weights(history: History, day: int, is_fund: Callable[[int], bool]) -> Floats:
    """Give the true weights, or else an estimate from the days up to `day`."""
    if (true := history.true_index_weights(day)) is not None:
        return true
    train, weights = min(day, TRAIN), np.zeros(len(history.names))
    if len(stocks := history.eligible(day, train).nonzero()[0]):
        past = WindowArrays(history, stocks, slice(day - train + 1, day + 1))
        found = estimate_index_weights(
            past.price_returns, past.index_returns, past.traded_values, is_fund=is_fund(day)
        )
        weights[stocks] = found.weights
    return weights
