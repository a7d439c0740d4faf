"""Settings that hold a number for each ticker or each date, such as lot sizes and rates."""

from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

import pandas as pd
from pydantic import BeforeValidator

from hilotrack.core.errors import InputError, listed
from hilotrack.core.tickers import match_tickers
from hilotrack.market import loading


def by_ticker(field: str) -> BeforeValidator:
    """Let a setting be given as a Series, or as a file with the columns ticker and `field`."""

    def read(value: Any) -> Any:
        if isinstance(value, str | PathLike | pd.DataFrame):
            value = loading.read_by_ticker(value, field)
        return value.to_dict() if isinstance(value, pd.Series) else value

    return BeforeValidator(read)


def _dated(value: Any) -> Any:
    if not isinstance(value, pd.Series):
        return value
    if isinstance(value.index, pd.PeriodIndex):
        raise InputError(
            "Index the series by the date on which each value was known, not by period."
        )
    return loading.read_dated_table(value.to_frame("value"))["value"].dropna()


by_date = BeforeValidator(_dated)
"""Gives a Series plain, sorted dates, each of them once."""


def respelled(
    setting: str, values: Mapping[str, float], tickers: Collection[str]
) -> dict[str, float]:
    """Keep the entries for stocks in the market, under the market's spelling of their tickers."""
    matches = match_tickers(values, tickers)
    if not matches:
        raise InputError(f"{setting} names {listed(values)}, but none of them is in the prices.")
    return {matches[name]: value for name, value in values.items() if name in matches}
