"""The dated series that timing follows: a forecast's result, or any table of dates and values."""

from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from hilotrack.core.dates import date_index
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import key
from hilotrack.core.percent import from_percent
from hilotrack.core.results import Result
from hilotrack.importers.options import DEFAULTS, ReadOptions
from hilotrack.importers.series import dated_table
from hilotrack.importers.tables.columns import date_column
from hilotrack.importers.tables.periods import dated_at_ends, when_known
from hilotrack.importers.tables.records import records
from hilotrack.importers.tables.sheets import open_sheet

_COMMANDS = {"premium": "premium", "variance": "volatility"}
_DAYS_A_MONTH = 365.25 / 12


def read_series(source: Any, setting: str, options: ReadOptions = DEFAULTS) -> Any:
    """Give a result's or a table's values by the date on which they were known; else `source`."""
    summed = True
    if isinstance(source, Result):
        if "forecasts" not in (tables := source.tables()):
            raise InputError(f"{setting} cannot be a {type(source).__name__}: it has no forecasts.")
        source, summed = tables["forecasts"], source.summary()["settings"].get("cumulative", True)
    source = from_percent(source)
    if not isinstance(source, str | PathLike | pd.DataFrame):
        return source
    sheet = open_sheet(dated_at_ends(source), ["date", "close"], options)
    header = set(map(key, sheet.header))
    if {"origin", "model"} <= header:
        return _leading_forecasts(source, setting, options, summed and "target" in header)

    table = dated_table(sheet)
    columns = [column for column in table if key(column) == setting] or list(table)
    if len(columns) > 1:
        raise InputError(
            f"{sheet.name} has several columns: {listed(columns)}. Name one {setting}."
        )
    values = table[columns[0]].dropna()
    return values.set_axis(
        date_index(when_known(values.index.to_numpy("M8[D]"), sheet, date_column(sheet)))
    )


def _leading_forecasts(source: Any, setting: str, options: ReadOptions, summed: bool) -> pd.Series:
    """Give the first model's forecasts by origin, for one month if they are sums over several."""
    if setting not in _COMMANDS:
        raise InputError(f"A forecast is no {setting}. Give it as premium or as variance.")

    def dated_by(date: str) -> pd.DataFrame:
        columns = {"ticker": "model", "date": date, "return": "forecast", "weight": "actual"}
        sheet = open_sheet(source, columns, replace(options, columns=columns))
        return records(sheet, list(columns))

    table = dated_by("origin")
    # A variance is never negative. A premium run is known by its benchmark, the mean.
    of_returns = table["weight"].min() < 0 or table["ticker"].eq("mean").any()
    if of_returns != (setting == "premium"):
        wanted = "variances" if of_returns else "monthly log returns"
        raise InputError(
            f"{setting} needs the forecasts.csv of `hilotrack forecast {_COMMANDS[setting]}`. The "
            f"forecasts in this table are not {wanted}."
        )
    days = (dated_by("target")["date"] - table["date"]).median().days if summed else 0
    leading = table[table["ticker"] == table["ticker"].iloc[0]]
    return leading.set_index("date")["return"] / max(round(days / _DAYS_A_MONTH), 1)
