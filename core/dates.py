"""Dates as they are given in settings: a year, a month or a day."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from hilotrack.core.errors import InputError

Day = str | int | date | None
Days = np.ndarray
"""An array of `datetime64[D]`."""
ONE_DAY = np.timedelta64(1, "D")
_YEARS = range(1600, 2262)


def date_index(days: Days) -> pd.DatetimeIndex:
    """Give days as the index that all our tables have."""
    return pd.DatetimeIndex(days.astype("M8[us]"), name="date")


def as_column(dates: Sequence[date | None]) -> np.ndarray:
    """Return dates as a column, with NaT for None. Each different one is converted once."""
    codes, distinct = pd.factorize(np.array(dates, object))
    return np.append(distinct, np.array(None)).astype("M8[D]").astype("M8[us]")[codes]


def span(value: Day) -> pd.Period | None:
    """Take a date, or text that starts with the year: 03/04/2020 could be either of two days."""
    if value is None:
        return None
    text = re.sub(r"[T ]\d\d?:\d\d.*", "", str(value))
    if text[:4].isdigit() and int(text[:4]) in _YEARS:
        with suppress(ValueError):
            return pd.Period(text)
    raise InputError(
        f"{value!r} is not a date from 1600 to 2261. Write it like 2024, 2024-01 or 2024-01-31."
    )


def first_day(value: Day) -> date | None:
    """Return the first day of a year, a month or a day."""
    return None if (days := span(value)) is None else days.start_time.date()


def last_day(value: Day) -> date | None:
    """Return the last day of a year, a month or a day."""
    return None if (days := span(value)) is None else days.end_time.date()


def trade_date(closes: date, as_of: date) -> date:
    """Return the first day on which orders can be filled, if they are planned on `as_of`."""
    return (
        as_of if as_of == closes else date.fromisoformat(str(np.busday_offset(as_of, 0, "forward")))
    )


def trade_date_of(summary: Mapping[str, Any]) -> date:
    """Return the `trade_date` of a run, from its summary."""
    as_of = summary.get("settings", {}).get("as_of") or summary["date"]
    return trade_date(date.fromisoformat(summary["date"]), date.fromisoformat(str(as_of)[:10]))


def _one_day(value: Day) -> date | None:
    return None if value is None else _day_of(str(value))


@lru_cache
def _day_of(text: str) -> date | None:
    if first_day(text) != last_day(text):
        raise InputError(f"{text!r} is more than one day. Write it like 2024-01-31.")
    return first_day(text)


Date = Annotated[date | None, BeforeValidator(_one_day)]
