"""Dates as the ledger counts them: in days since 1970."""

from datetime import date
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

UNDATED = int(np.iinfo(np.int64).min)
"""The day number of NaT."""
_EPOCH = date(1970, 1, 1).toordinal()


def day_number(day: date) -> int:
    """Return the number of one date."""
    return day.toordinal() - _EPOCH


def day_numbers(dates: Any) -> list[int]:
    """Return the numbers of a column of dates. An unknown one is `UNDATED`."""
    return list(pd.DatetimeIndex(dates).to_numpy("M8[D]").view(np.int64).tolist())


@cache
def as_date(day: int) -> date:
    """Undo `day_number`."""
    return date.fromordinal(day + _EPOCH)


def as_dates(days: Any) -> np.ndarray:
    """Undo `day_numbers`."""
    return np.asarray(days, np.int64).astype("M8[D]").astype("M8[us]")


def new_year(year: int) -> int:
    """Return the number of a year's first day."""
    return day_number(date(year, 1, 1))


LAST_DAY = day_number(date.max)
"""It is later than any transaction."""
