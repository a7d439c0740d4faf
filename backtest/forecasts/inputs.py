"""Opening a forecast's input: a file, a pandas object, or else a built-in sample."""

import logging
from os import PathLike
from pathlib import Path

import pandas as pd

from hilotrack.backtest.forecasts.problem import Values
from hilotrack.backtest.forecasts.settings import IntervalSettings, VolatilitySettings
from hilotrack.core.dates import Day, span
from hilotrack.core.errors import InputError
from hilotrack.market.loading import ReadOptions, Source, read_bars
from hilotrack.signals.periods import frequency_of


def source_name(source: Source) -> str:
    """Name the input in messages."""
    return Path(source).name if isinstance(source, str | PathLike) else "The data"


def announce_sample(what: str) -> str:
    """Say that built-in data stands in for a file, and name it."""
    logging.getLogger("hilotrack").info(f"No FILE given: using the arch package's {what}.")
    return f"arch's {what}"


def since_date(table: Values, since: Day, source: str) -> Values:
    """Drop the rows before `since`."""
    first = span(since)
    kept = table if first is None else table.loc[first.start_time :]
    if kept.empty:
        raise InputError(f"{source} has no usable rows" + (f" since {since}." if since else "."))
    return kept


def daily_prices(
    prices: Source,
    source: str,
    every: str,
    settings: VolatilitySettings | IntervalSettings,
    reading: ReadOptions | None,
) -> pd.DataFrame:
    """Read bars from `since` to the last target, so that a fault outside them stops nothing."""
    bars = since_date(read_bars(prices, reading or ReadOptions()), settings.since, source)
    if last := span(settings.end):
        kept = bars[: last.asfreq(frequency_of(every), "end").end_time]
        bars = kept if len(kept) > 1 else bars
    if bars["close"].nunique() == 1 and len(bars) > 1:
        raise InputError(f"{source}: the price never changes, so there is nothing to forecast.")
    return bars


def refuse_non_positive(bars: pd.DataFrame, source: str, remedy: str) -> None:
    """Refuse a price that has no logarithm."""
    lowest = bars.min(axis=1)
    if (lowest <= 0).any():
        day = lowest.index[lowest <= 0][0]
        raise InputError(
            f"{source}: the price on {day:%Y-%m-%d} is {lowest[day]:.6g}, which has no logarithm. "
            + remedy
        )
