"""Tables with a row for each ticker or factor, perhaps on each of many dates."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.settings import describe
from hilotrack.importers.options import DEFAULTS, ReadOptions
from hilotrack.importers.series import dated_table
from hilotrack.importers.tables.columns import (
    date_column,
    dated_rows,
    further_dates,
    read_table,
)
from hilotrack.importers.tables.dates import is_plain_date
from hilotrack.importers.tables.names import candidates
from hilotrack.importers.tables.periods import dated_at_ends, when_known
from hilotrack.importers.tables.sheets import Sheet, is_path, open_sheet

_ALWAYS = np.datetime64("0001-01-01", "D")
_TITLES_OF_FACTORS = {"factor", "factors", "factorname"}
_UNTITLED, _DECIMAL = re.compile(r"(column \d+)?"), re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+|%)?")


class Snapshot(NamedTuple):
    """The rows of one date."""

    labels: np.ndarray
    values: Floats


class DatedRows:
    """Rows of numbers under `columns`. A date's rows replace all earlier ones from that date on."""

    def __init__(
        self, name: str, days: np.ndarray, labels: np.ndarray, columns: list[str], values: Floats
    ) -> None:
        kept = np.flatnonzero(~np.isnan(values).all(axis=1))
        if not len(kept):
            raise InputError(f"{name} has no numbers.")
        order = kept[np.argsort(days[kept], kind="stable")]
        self.name, self.columns = name, columns
        self.labels, self._values = labels[order], values[order]
        self.days, self._firsts = np.unique(days[order], return_index=True)
        pairs = pd.DataFrame({"day": days[order].view(np.int64), "label": self.labels})
        for label in pairs["label"][pairs.duplicated()][:1]:
            raise InputError(f"{name} has two rows for {label} on one date. Keep one of them.")

    def on(self, date: pd.Timestamp) -> Snapshot:
        """Return the latest rows that were known on a date."""
        place = int(self.days.searchsorted(np.datetime64(date, "D"), side="right"))
        if not place:
            raise InputError(
                f"{self.name} starts on {self.days[0]}, after the decision of {date:%Y-%m-%d}. Add "
                "earlier rows, or start later."
            )
        end = self._firsts[place] if place < len(self.days) else None
        rows = slice(self._firsts[place - 1], end)
        return Snapshot(self.labels[rows], self._values[rows])

    def table(self) -> pd.DataFrame:
        """Return every row, with its date if it has one."""
        days = self._row_days()
        keys = {"date": np.where(days == _ALWAYS, np.datetime64("NaT"), days), "label": self.labels}
        return pd.concat(
            [pd.DataFrame(keys), pd.DataFrame(self._values, columns=self.columns)], axis=1
        )

    def as_pandas(self) -> pd.Series | pd.DataFrame:
        """Return its one column of numbers by label and, if it has dates, with a row for each."""
        if len(self.columns) != 1:
            raise InputError(f"{self.name} needs one column of numbers, beside the tickers.")
        values = pd.Series(self._values[:, 0], self.labels)
        if self.days[0] == _ALWAYS:
            return values
        days = self._row_days().astype("M8[us]")
        return values.set_axis(pd.MultiIndex.from_arrays([days, self.labels])).unstack()

    def dated(self, date: pd.Timestamp) -> pd.Timestamp | None:
        """Return the date of the rows that `on` gives; None if the table has no dates."""
        day = self.days[self.days <= np.datetime64(date, "D")][-1]
        return None if day == _ALWAYS else pd.Timestamp(day)

    def _row_days(self) -> np.ndarray:
        return self.days.repeat(np.diff(self._firsts, append=len(self.labels)))

    def __str__(self) -> str:
        return self._description

    @cached_property
    def _description(self) -> str:
        return str(describe(self.table()))


def read_dated_rows(source: Any, name: str, options: ReadOptions = DEFAULTS) -> DatedRows:
    """Read a file, a table, or a mapping of dates to tables.

    Its rows are labelled by ticker or factor, and perhaps by date. A table with dates and no labels
    has one number for each date and ticker. `name` is for messages about what is not a file.
    """
    if isinstance(source, DatedRows):
        return source
    if isinstance(source, Mapping):
        are_tables = all(isinstance(each, pd.Series | pd.DataFrame) for each in source.values())
        source = pd.concat(source, names=["date"]) if source and are_tables else pd.Series(source)
    if not is_path(source) and not isinstance(source, pd.Series | pd.DataFrame):
        raise InputError(
            f"{name} must be a labelled table or a file, not a {type(source).__name__}."
        )
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name if isinstance(source.name, str) else "value")
    if isinstance(source, pd.DataFrame) and _is_numbered_matrix(source):
        source = source.rename(index=str).rename_axis("factor")
    sheet = open_sheet(dated_at_ends(source), ["date", "ticker", "factor"], options, name)
    if not sheet.sample:
        raise InputError(f"{sheet.name} has a header but no rows.")
    name, date = Path(source).name if is_path(source) else name, _date_place(sheet)
    if (label := _label_place(sheet, date)) is None:
        wide = dated_table(sheet)
        known = when_known(wide.index.to_numpy("M8[D]"), sheet, date_column(sheet))
        days = known.repeat(wide.shape[1])
        labels = np.tile(wide.columns.to_numpy(object), len(wide))
        return DatedRows(name, days, labels, ["value"], wide.to_numpy().reshape(-1, 1))
    return _labelled(sheet, name, date, label)


def _is_numbered_matrix(table: pd.DataFrame) -> bool:
    """Principal components have numbers for names, which would pass for a count of the rows."""
    return isinstance(table.index, pd.RangeIndex) and table.index.equals(table.columns)


def _date_place(sheet: Sheet) -> int | None:
    """Titles alone do not settle it, since DAY is a ticker."""
    named = candidates(sheet.header, "date", sheet.options.columns)
    if stated := [place for place in named if not _has_decimals(sheet, place)]:
        return stated[0]
    for place in range(min(2, len(sheet.header))):
        cells = [row[place] for row in sheet.sample if row[place]]
        if cells and all(map(is_plain_date, cells)):
            return place
    return None


def _label_place(sheet: Sheet, date: int | None) -> int | None:
    """Return the column of tickers or factors: by its title, or else the first, if it has none."""
    others = [place for place in range(len(sheet.header)) if place != date]
    places = [place for place in others[:1] if _UNTITLED.fullmatch(sheet.header[place])]
    places += [place for place in others if key(sheet.header[place]) in _TITLES_OF_FACTORS]
    places += candidates(sheet.header, "ticker", sheet.options.columns)
    places += [place for place in others[:1] if key(sheet.header[place]) == "name"]
    return next((place for place in places if not _has_decimals(sheet, place)), None)


def _has_decimals(sheet: Sheet, place: int) -> bool:
    return any(_DECIMAL.fullmatch(row[place]) for row in sheet.sample)


def _labelled(sheet: Sheet, name: str, date: int | None, label: int) -> DatedRows:
    keys = [label] if date is None else [date, label]
    places = [place for place in range(len(sheet.header)) if place not in keys]
    for other in further_dates(sheet, label if date is None else date):
        raise InputError(
            f"{name} has dates under {sheet.header[other]!r}. Keep one column, named date, that "
            "says when each row became known."
        )
    table = read_table(sheet, keys, places)
    labels = np.array(table.labels[label].texts(), object)[table.labels[label].codes]
    days, kept = np.full(len(labels), _ALWAYS), np.ones(len(labels), dtype=bool)
    if date is not None:
        known, kept = dated_rows(table, date, places)
        days = when_known(known, sheet, date)[table.labels[date].codes]
    kept &= (labels != sheet.header[label]) | (labels == "")
    # A column without any number is text, such as the companies' names.
    places = [place for place in places if np.isfinite(table.numbers[place][kept]).any()]
    for place in places:
        for row in np.flatnonzero(kept & np.isinf(table.numbers[place]))[:1]:
            raise table.not_a_number(row, place, labels[row])
        if (kept & (labels == "") & ~np.isnan(table.numbers[place])).any():
            raise InputError(f"{name} has a row of numbers without a ticker or a factor.")
    if not (columns := [sheet.header[place] for place in places]):
        raise InputError(f"{name} has no column of numbers.")
    if len(set(columns)) < len(columns):
        raise InputError(f"{name} has two columns of the same name. Rename one of them.")
    values = np.array([table.numbers[place][kept] for place in places], float)
    return DatedRows(name, days[kept], labels[kept], columns, values.T)
