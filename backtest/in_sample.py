"""How each decision's targets did on their own training window, and what that predicts."""

from typing import NamedTuple

import numpy as np

from hilotrack.backtest.simulator import Run
from hilotrack.backtest.track_record import optimism, recent_variance
from hilotrack.core.arrays import Floats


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
    for row, ((day, targets), end) in enumerate(zip(run.decisions, ends, strict=True)):
        days, stocks = slice(day - train + 1, end + 1), [history.places[name] for name in targets]
        weights = np.array(list(targets.values()))
        ours = weights @ history.returns[stocks, days]
        comparable[row] = ours[:train]
        if run.market.index_kind == "price":
            comparable[row] = weights @ history.price_returns[stocks, days.start : day + 1]
        theirs = history.index_returns[days]
        returns[row], index[row] = ours[:train], theirs[:train]
        active = ours[train:] - theirs[train:]
        realised[row] = active @ active / (end - day)
    if run.predictions:
        return InSampleReturns(returns, index, np.array(run.predictions), comparable)
    expected = recent_variance(returns - index)
    variances = history.periods_per_year * optimism(expected, realised) * expected
    return InSampleReturns(returns, index, np.sqrt(variances), comparable)
