"""An implied volatility index, such as the VIX, as the variance a day that it expects."""

import pandas as pd

from hilotrack.backtest.forecasts.inputs import source_name
from hilotrack.backtest.forecasts.predictor_files import Lagged, latest_known, published_series
from hilotrack.core.errors import InputError, listed
from hilotrack.core.events import Event
from hilotrack.market.loading import ReadOptions
from hilotrack.signals.variance.forecast import MONTH

_LARGEST_FRACTION = 2.5  # a typical value above this is in percent
_WIDEST_RATIO = 3  # of implied to realised volatility, either way


def implied_variance(
    implied: Lagged, returns: pd.Series, reading: ReadOptions
) -> tuple[pd.Series, int, list[Event]]:
    """Give the implied variance known on each date of `returns`, its lag in days, and events."""
    file = source_name(implied[0] if isinstance(implied, tuple) else implied)
    series, events = published_series([implied], reading, option="--implied")
    if len(series) > 1:
        raise InputError(
            f"{file} has several series: {listed(series)}. Give --implied a file with only the "
            "date and the implied volatility."
        )
    ((name, (values, lag)),) = series.items()
    detail = "An implied volatility must be above zero, so the value before stands in."
    events += [Event(day, name, "bad value", detail) for day in values.index[values <= 0]]
    known = latest_known(values[values > 0], returns.index)
    if known.isna().all():
        raise InputError(
            f"{file} has no implied volatility on the dates of the prices, "
            f"{returns.index[0]:%Y-%m-%d} to {returns.index[-1]:%Y-%m-%d}."
        )
    yearly = known / 100 if known.median() > _LARGEST_FRACTION else known
    realised = (12 * MONTH * (returns**2).rolling(MONTH, min_periods=1).mean()) ** 0.5
    ours, theirs = yearly.median(), realised[known.notna()].median()
    if not theirs / _WIDEST_RATIO <= ours <= theirs * _WIDEST_RATIO:
        raise InputError(
            f"{file} reads as an implied volatility of about {ours:.1%} a year, but that of the "
            f"prices is {theirs:.1%}. Give this instrument's yearly volatility, such as 20 or 0.2 "
            "for 20%, or pass the file as a --predictor."
        )
    detail = "No implied volatility from this date until the next value: prices alone are used."
    gaps = known.isna() & known.notna().shift(fill_value=True)
    events += [Event(day, name, "implied missing", detail) for day in known.index[gaps]]
    return yearly**2 / (12 * MONTH), lag, events
