"""Settings that hold a number for each ticker or each date, such as lot sizes and rates."""

from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from typing import Any

import pandas as pd
from pydantic import BeforeValidator

from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.exchanges import COUNTRIES, country_name
from hilotrack.core.tickers import match_tickers
from hilotrack.market import loading
from hilotrack.market.groups import DEFAULT
from hilotrack.market.history import History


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


def by_group(setting: str, values: Mapping[str, Any], history: History) -> dict[str, Any]:
    """Keep the entries for the market's stocks and groups, under its spelling of their names."""
    labels = history.groups.labels
    matches = match_tickers(values, [*history.places, *labels, DEFAULT])
    matches |= {n: country_name(n) for n in values.keys() - matches if country_name(n) in labels}
    # Iceland is no slip for Ireland in a table that has both.
    unnamed = set(labels) - set(matches.values())
    for name in sorted(values.keys() - matches.keys() - COUNTRIES):
        if name != name.upper() and get_close_matches(name, unnamed, 1, 0.85):
            raise unknown(f"name in {setting}:", name, labels)
    if not matches:
        raise InputError(f"{setting} names {listed(values)}, but none of them is in the prices.")
    return {matches[name]: value for name, value in values.items() if name in matches}
