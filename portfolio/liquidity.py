"""How much of a stock trades, and how far its price moves, over the month up to a day."""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.market.history import History

RECENT_DAYS = 21


def traded_values(history: History, stocks: Ints, day: int) -> Floats:
    """Give the median value traded on the days with any volume; NaN where there was none."""
    if history.log_turnover is None:
        return np.full(len(stocks), np.nan)
    days = slice(max(day + 1 - RECENT_DAYS, 0), day + 1)
    values = np.sort(np.exp(history.log_turnover[stocks, days]) * history.prices[stocks, days])
    counts, rows = np.count_nonzero(values > 0, axis=1), np.arange(len(stocks))
    return (values[rows, (counts - 1) // 2] + values[rows, counts // 2]) / 2


def known_traded_values(history: History, stocks: Ints, day: int) -> Floats:
    """Do as `traded_values`, and refuse a stock without volume."""
    values = traded_values(history, stocks, day)
    for stock in stocks[np.isnan(values)][:1]:
        raise InputError(
            f"impact and max_participation need volume, and {history.names[stock]} has none in the "
            f"month to {history.dates[day]:%Y-%m-%d}. Add it to the prices, or exclude the stock."
        )
    return values


def volatilities(history: History, stocks: Ints, day: int) -> Floats:
    """Give Parkinson's estimate from the ranges or, without any, the RMS of the returns."""
    days = slice(max(day + 1 - RECENT_DAYS, 0), day + 1)
    low, high = history.intervals[stocks, :, days].swapaxes(0, 1)
    variances = ((high - low) ** 2).mean(axis=1) / (4 * np.log(2))
    return np.sqrt(np.where(variances > 0, variances, (high**2).mean(axis=1)))
