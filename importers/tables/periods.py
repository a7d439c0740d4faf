"""Rows that are labelled by a period. What they hold is known only at its end."""

import re
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.dates import Days
from hilotrack.importers.tables.dates import is_date
from hilotrack.importers.tables.sheets import Sheet

_DATE_PARTS = re.compile(r"\d{1,4}|[^\W\d]{3,}")


def when_known(days: Days, sheet: Sheet, place: int) -> Days:
    """Move the dates that were read from a column to their months' ends, if it names months."""
    first = next(filter(is_date, (row[place] for row in sheet.sample)), "")
    months = days.astype("M8[M]")
    if not _is_month(first) or (days > months.astype("M8[D]")).any():
        return days
    ends: Days = (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
    return ends


def dated_at_ends(table: Any) -> Any:
    """Replace the periods among a pandas table's labels and columns by their last days."""
    if not isinstance(table, pd.Series | pd.DataFrame):
        return table

    def ends(labels: Any) -> Any:
        is_periods = isinstance(labels.dtype, pd.PeriodDtype)
        return pd.PeriodIndex(labels).to_timestamp(how="end").normalize() if is_periods else labels

    index = table.index
    if isinstance(index, pd.MultiIndex):
        table = table.set_axis(index.set_levels([ends(level) for level in index.levels]))
    else:
        table = table.set_axis(ends(index))
    for name in _period_columns(table):
        table[name] = ends(table[name])
    return table


def _period_columns(table: pd.Series | pd.DataFrame) -> list[Any]:
    kinds = table.dtypes.items() if isinstance(table, pd.DataFrame) else ()
    return [name for name, kind in kinds if isinstance(kind, pd.PeriodDtype)]


def _is_month(date: str) -> bool:
    """Tell 2024-01, 202401 and Jan 2024 from 2024-01-01 and 20240101."""
    return len(_DATE_PARTS.findall(date)) == 2 and sum(map(str.isdigit, date)) <= 6
