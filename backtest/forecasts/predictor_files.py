"""Predictor files of any frequency, as what had been published by each origin."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.backtest.forecasts.inputs import source_name
from hilotrack.backtest.forecasts.predictors import bridge_holes
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.market.instrument import checked_prices
from hilotrack.market.loading import ReadOptions, Source, price_fields, read_bars, read_dated_table
from hilotrack.signals.interval.intervals import Intervals, interval_table

Lagged = Source | tuple[Source, int | None]
"""A file or a pandas object, alone or with the days by which it is published late."""
Predictors = Sequence[Lagged]

_LONGEST_LAG = 3660


class Published(NamedTuple):
    """A predictor's values, dated by the day on which each became known."""

    values: pd.Series
    lag: int


def published_series(
    predictors: Predictors,
    reading: ReadOptions,
    taken: Collection[str] = (),
    option: str = "--predictor",
) -> tuple[dict[str, Published], list[Event]]:
    """Read the predictors, and name each for its file or its column, avoiding `taken` names."""
    if not isinstance(predictors, list | tuple) or any(isinstance(p, int) for p in predictors):
        raise InputError("Give the predictors as a list, such as [gold, (stocks, 5)].")
    series: dict[str, Published] = {}
    events = []
    for each in predictors:
        source, lag = each if isinstance(each, tuple) else (each, None)
        file = source_name(source)
        table, unused = _columns(source, file, reading)
        detail = f"{file} holds prices, so only its close is used. Give this a file of its own."
        events += [Event(table.index[0], name, "column unused", detail) for name in unused]
        for column, values in table.items():
            name = Path(file).stem if file != source_name(None) and table.shape[1] == 1 else column
            while name in series or name in taken:
                name = f"{name} ({len(series) + 1})"
            series[name] = Published(
                _delayed(values.dropna(), lag, f"{file}: {column}", option), lag or 0
            )
    return series, events


def _columns(source: Source, file: str, reading: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """Give a table's columns; or a price file's adjusted close, and the columns that it leaves."""
    table = read_dated_table(source, reading)
    fields = price_fields(table, reading)
    closes = [name for name, field in fields.items() if field in ("close", "adj_close")]
    others = [name for name, field in fields.items() if field is None]
    if not closes or (len(fields) - len(others) < 2 and "close" not in reading.columns):
        return table, []
    bars = read_bars(source, reading).drop(columns=["high", "low"], errors="ignore")
    if bars.empty:
        raise InputError(f"{file}: the column {closes[0]} is empty.")
    adjusted, _ = checked_prices(bars, file, trust_prices=True, by_ratios=False)
    # Adjusted forwards from the first price, so that no later dividend changes an earlier value.
    first, quoted = adjusted["close"].iloc[0], bars["close"].iloc[0]
    return (adjusted * (quoted / first if first else 1)).set_axis(closes[:1], axis=1), others


def latest_known(values: pd.Series, origins: pd.DatetimeIndex) -> pd.Series:
    """Give the last value published by each origin; NaN before the first, or once it is stale."""
    if values.empty:
        return pd.Series(np.nan, origins)
    dates = values.index.as_unit(origins.unit)
    latest = np.searchsorted(dates, origins, side="right") - 1
    # A series that has been silent for three of its usual steps has stopped, and says nothing.
    usual = dates.diff().days.to_series().expanding().median().fillna(366).to_numpy()
    alive = (latest >= 0) & ((origins - dates[latest]).days <= 3 * usual[latest] + 7)
    return pd.Series(values.to_numpy()[latest], origins).where(alive)


def latest_table(predictors: Mapping[str, Published], origins: pd.DatetimeIndex) -> pd.DataFrame:
    """Give each predictor's `latest_known`."""
    columns = {name: latest_known(each.values, origins) for name, each in predictors.items()}
    return pd.DataFrame(columns, origins, dtype=float)


def lags_of(predictors: Mapping[str, Published]) -> dict[str, int]:
    """Give each predictor's publication lag in days, as a summary records it."""
    return {name: each.lag for name, each in predictors.items()}


def with_changes(
    table: pd.DataFrame, predictors: Mapping[str, Published], origins: pd.DatetimeIndex
) -> tuple[pd.DataFrame, list[Event]]:
    """Add each predictor's `period_changes` to a table, and record the holes in them."""
    changes = [
        period_changes(each.values, origins, f"{name} change") for name, each in predictors.items()
    ]
    table, holes = bridge_holes(interval_table(table, *changes).loc[table.index])
    once = [hole for hole in holes if hole.ticker.endswith("_low")]
    return table, [hole._replace(ticker=hole.ticker.removesuffix(" change_low")) for hole in once]


def _delayed(values: pd.Series, lag: int | None, what: str, option: str) -> pd.Series:
    if len(values) < 2:
        return values[:0]
    step = values.index.diff().median().days
    if lag is None and step > 3:
        raise InputError(
            f"{what} is not daily, so its figures come out after their dates. Say how many days "
            f"after the end of the week, month or quarter, as in {option} FILE=5."
        )
    if not 0 <= (lag or 0) <= _LONGEST_LAG:
        raise InputError(
            f"{what}: the publication lag must be 0 to {_LONGEST_LAG} days, not {lag}."
        )
    dates = values.index
    if step >= 28:  # such figures are often dated by the first day of the span that they cover
        months = round(step / 30.4) if (dates.day == 1).all() else 1
        if months == 3 and (dates.month % 3 == 0).all():  # a quarter named by its last month
            months = 1
        dates = (dates.to_period("M") + months - 1).end_time.normalize()
    elif 5 <= step <= 7 and pd.Series(dates.day_of_week).mode()[0] in (6, 0):
        # Weekly bars are often dated by the Sunday or Monday on which they begin.
        dates = dates.to_period("W-FRI").end_time.normalize()
    return values.set_axis(dates + pd.Timedelta(days=lag or 0))


def period_changes(values: pd.Series, origins: pd.DatetimeIndex, name: str) -> Intervals:
    """Give the lowest and highest value published since the previous origin, as relative changes.

    A change is measured from the value known at that origin, over the series' mean size at the last
    12 origins. That is close to a return, and also serves a series that crosses zero.
    """
    if values.empty:
        return Intervals(pd.Series(np.nan, origins), pd.Series(np.nan, origins), name)
    dates, known = values.index.as_unit(origins.unit), latest_known(values, origins)
    fresh = values.groupby(np.searchsorted(origins, dates)).agg(["min", "max"])
    fresh = fresh.reindex(range(len(origins))).set_axis(origins)
    size = known.abs().rolling(12, min_periods=1).mean().replace(0, 1)
    bounds = ((fresh[end].fillna(known) - known.shift()) / size for end in ("min", "max"))
    low, high = (bound.where(known.notna()) for bound in bounds)
    return Intervals(low, high, name)
