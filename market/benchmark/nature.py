"""Whether a benchmark is an index weighted by market value, or a fund that is weighted otherwise.

Before each block of days, its weights are estimated both ways. The block's evidence for a fund is
the log-likelihood ratio of the two mixes' errors, which are out of sample. The evidence adds up in
time order, so no single window can change the verdict, and no later day does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.market.benchmark.blocks import TRAIN, blocks
from hilotrack.market.benchmark.implied_weights import IndexWeights, estimate_index_weights
from hilotrack.market.history import LEAST_GROWTH, History
from hilotrack.market.window import WindowArrays

_CLEAR, _OVERWHELMING = np.log(100), 40.0
"""The log odds that change the verdict, and those that end the inquiry."""
_LEAST_ERROR = 1e-7


class Block(NamedTuple):
    """Returns on which weights are fitted, followed by those that judge them."""

    returns: Floats
    index_returns: Floats
    traded_values: Floats | None


def changes_of_verdict(last: int, cut: Callable[[int, int, int], Block]) -> list[int]:
    """Return the days on which a benchmark, which starts as an index, is found to be the other.

    `cut` takes the number of days to fit on, the last of them, and the last day of the block.
    """
    changes: list[int] = []
    log_odds = 0.0
    for start, end in blocks(last):
        if end > last or abs(log_odds) > _OVERWHELMING:
            break
        train = min(start, TRAIN)
        # A short fit leans on its prior, which favours an index, so it counts for less.
        log_odds += (end - start) * train / TRAIN * _lead_of_fund(cut(train, start, end), train)
        is_fund = len(changes) % 2 == 1
        if (-log_odds if is_fund else log_odds) > _CLEAR:
            changes.append(end)
    return changes


def block_of(history: History, train: int, start: int, end: int) -> Block:
    """Cut a block out of a market."""
    stocks, first = history.eligible(start, train).nonzero()[0], start - train + 1
    values = WindowArrays(history, stocks, slice(first, start + 1)).traded_values
    days = slice(first, end + 1)
    return Block(history.price_returns[stocks, days], history.index_returns[days], values)


def _lead_of_fund(block: Block, train: int) -> float:
    """Return the evidence for a fund, for each day of a block."""
    if not len(block.returns):
        return 0.0
    past = np.ascontiguousarray(block.returns[:, :train]), block.index_returns[:train]
    as_index = estimate_index_weights(*past, block.traded_values)
    as_fund = estimate_index_weights(*past, is_fund=True)
    later = block.returns[:, train:], block.index_returns[train:]
    errors = _errors(as_index, *later), _errors(as_fund, *later)
    index_error, fund_error = (each.std() + _LEAST_ERROR for each in errors)
    # The less of a benchmark any mix explains, the less it can be an index of these stocks. An
    # error that is undone the next day, as from closes at different times, does not count.
    unexplained = min(map(_lasting_variance, errors)) / (later[1].var() + _LEAST_ERROR**2)
    return float(np.log(index_error / fund_error) + min(unexplained, 1))


def _lasting_variance(errors: Floats) -> float:
    undone = min(float(errors[1:] @ errors[:-1]) / len(errors), 0.0)
    return max(float(errors.var()) + 2 * undone, 0.0)


def _errors(mix: IndexWeights, returns: Floats, index_returns: Floats) -> Floats:
    """Return the active returns of buying a mix and holding it."""
    growth = np.maximum(1 + returns, LEAST_GROWTH)
    values = np.append(1, mix.weights @ growth.cumprod(axis=1))
    ours = mix.invested * (values[1:] / values[:-1] - 1)
    errors: Floats = ours - index_returns
    return errors
