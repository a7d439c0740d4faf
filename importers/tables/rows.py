"""A table of records, whose columns are read as text, numbers or dates when they are asked for."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.dates import Days
from hilotrack.importers.tables.cells import is_text
from hilotrack.importers.tables.columns import Labels, number_reader, read_table, read_together
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.sheets import Sheet

_BLANK = pa.array(["", "-", "--", "n/a", "null", "NaN", "nan", "NULL", "N/A"])
_UNIT = re.compile(r"(?i)\W*([ymd\W]{6,}|date|(in )?(usd|eur|gbp|chf|jpy|cad|aud|inr)|)\W*")
_NOTE, _BELOW = re.compile(r"^[#`]|(\s.*?){3}"), re.compile(r"^[#`]|\s.*\s|:")


class Rows:
    """Some columns of a sheet, or all. Each different cell is parsed once."""

    def __init__(self, sheet: Sheet, places: Iterable[int] | None = None) -> None:
        places = range(len(sheet.header)) if places is None else sorted({*places})
        self.sheet, self.labels = sheet, read_table(sheet, places, []).labels

    def texts(self, place: int) -> np.ndarray:
        """Return a column's cells."""
        return np.array(self.labels[place].texts(), object)[self.labels[place].codes]

    def distinct(self, place: int, most: int = 1000) -> list[str]:
        """Return the first of a column's different cells."""
        return Labels(self.labels[place].distinct[:most], np.zeros(0, int)).texts()[:-1]

    def cell(self, row: int, place: int) -> str:
        """Return one cell as it is written."""
        column = self.labels[place]
        return Labels(column.distinct[column.codes[row] :][:1], column.codes).texts()[0]

    def matching(self, place: int, test: Callable[[str], object]) -> Bools:
        """Mark the rows whose cell passes a test."""
        column = self.labels[place]
        return np.array([bool(test(text)) for text in column.texts()])[column.codes]

    def filled(self, place: int) -> Bools:
        """Mark the rows whose cell is neither empty nor a sign for that, such as a dash."""
        cells = self.labels[place].distinct
        blank = np.zeros(len(cells), bool)
        if is_text(cells):
            blank = np.asarray(pc.is_in(pc.utf8_trim_whitespace(cells), _BLANK))
        return ~np.append(blank, True)[self.labels[place].codes]

    def numbers(self, places: Iterable[int]) -> dict[int, Floats]:
        """Return columns of numbers. NaN is an empty cell, and infinity one that is no number."""
        columns = {place: self.labels[place].distinct for place in places}
        for place in (place for place, cells in columns.items() if is_text(cells)):
            columns[place] = pc.utf8_rtrim(columns[place], "p")  # pence, which the caller converts
        parsed = read_together(number_reader(self.sheet), columns)
        return {
            p: np.append(parsed[p], np.nan).astype(float)[self.labels[p].codes] for p in columns
        }

    def dates(self, place: int) -> Days:
        """Return a column of dates, with NaT for a cell that is none."""
        return self.labels[place].dates(self.sheet)[self.labels[place].codes]

    def data(self, named: int) -> Bools:
        """Mark all but empty rows, totals, notes, units, and the header once more.

        `named` is the column that says what a row is about, such as the ticker's.
        """
        places, title = list(self.labels), self.sheet.header[named]
        filled = np.array([self.filled(place) for place in places])
        counts = filled.sum(axis=0)
        last = np.flatnonzero(counts > 1).max(initial=-1)
        kept = (counts > 0) & ~self.matching(named, lambda cell: cell and cell == title)
        is_odd = (counts == 1) | self.matching(named, lambda cell: not cell or says(cell, "sum"))
        for row in np.flatnonzero(kept & is_odd).tolist():
            lead = self.cell(row, places[filled[:, row].argmax()])
            is_note = counts[row] == 1 and (_BELOW if row > last >= 0 else _NOTE).search(lead)
            kept[row] = not (is_note or is_total(lead) or is_total(self.cell(row, named)))
        for first in np.flatnonzero(kept)[:1].tolist() if len(places) > 1 else ():
            kept[first] = not all(_UNIT.fullmatch(self.cell(first, place)) for place in places)
        return kept


def is_total(cell: str) -> bool:
    """Tell whether a cell marks a total. SUM is a ticker."""
    return says(cell, "sum") and cell != "SUM"
