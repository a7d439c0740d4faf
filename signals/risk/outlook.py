"""Next period's tracking error: the long-run prediction, scaled by how turbulent stocks are now.

Let g be a stock's Parkinson variance on a day, and z the day's mean over the stocks of g over its
mean in the window, each capped at 16. The predicted variance is multiplied by the square root of
z's recent average over its long one.
"""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import vectorised
from hilotrack.market.history import History, recency

_RECENT_DAYS, _LONG_HALF_LIFE, _CAP = 5, 180, 16


def turbulence(history: History, stocks: Ints, day: int, train: int) -> float:
    """Return the factor on a predicted error, from some stocks' `train` days up to `day`."""
    levels = _levels(history.range_variances, stocks, day + 1 - train, day + 1)
    recent = _RECENT_DAYS * history.periods_per_year / 252
    usual = recency(train, _LONG_HALF_LIFE).dot(levels)
    return float(recency(train, recent).dot(levels) / usual) ** 0.25 if usual > 0 else 1.0


@vectorised
def _levels(variances: Floats, stocks: Ints, start: int, stop: int) -> Floats:
    """Return z, times the number of stocks."""
    levels = np.zeros(stop - start, np.float32)
    for stock in stocks:
        row, total = variances[stock, start:stop], np.float32(0)
        for day in range(len(row)):
            total += row[day]
        scale = np.float32(len(row) / total if total > 0 else 0)
        for day in range(len(row)):
            levels[day] += min(row[day] * scale, np.float32(_CAP))
    return levels
