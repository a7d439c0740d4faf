"""How each decision's targets did on their own training window, and what that predicts."""

from typing import NamedTuple

import numpy as np

from hilotrack.backtest.simulator import Run
from hilotrack.backtest.track_record import optimism, recent_variance
from hilotrack.core.arrays import Floats
from hilotrack.core.rows import weighted_rows


class InSampleReturns(NamedTuple):
    """In-sample returns, a row for each decision, and the tracking error predicted from them."""

    returns: Floats
    index_returns: Floats
    predicted: Floats
    comparable: Floats
    """The returns on the index's terms: without dividends, if it has none."""


def assess(run: Run) -> InSampleReturns:
    """Replay each decision's targets over its window, and on until the next decision."""
    history, train = run.market.history, run.rules.train
    returns, index, comparable = np.empty((3, len(run.decisions), train))
    realised = np.zeros(len(run.decisions))
    ends = [*run.days[1:], run.last_day]
    is_price = run.market.index_kind == "price"
    for row, ((day, stocks, weights), end) in enumerate(zip(run.decisions, ends, strict=True)):
        first = day - train + 1
        ours = weighted_rows(history.returns, stocks, weights, first, end + 1)
        returns[row] = comparable[row] = ours[:train]
        if is_price:
            comparable[row] = weighted_rows(history.price_returns, stocks, weights, first, day + 1)
        index[row] = history.index_returns[first : day + 1]
        active = ours[train:] - history.index_returns[day + 1 : end + 1]
        realised[row] = active @ active / (end - day)
    if run.predictions:
        return InSampleReturns(returns, index, np.array(run.predictions), comparable)
    expected = recent_variance(returns - index)
    variances = history.periods_per_year * optimism(expected, realised) * expected
    return InSampleReturns(returns, index, np.sqrt(variances), comparable)
