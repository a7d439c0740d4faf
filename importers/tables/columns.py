"""A sheet's columns as labels and numbers, and its rows as dated data or as notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.dates import Days
from hilotrack.core.errors import InputError, listed
from hilotrack.core.input_size import LIMITS, check_size
from hilotrack.core.names import key
from hilotrack.core.text import from_text
from hilotrack.importers.tables.cells import is_text, spelled
from hilotrack.importers.tables.dates import is_date, is_plain_date, read_dates
from hilotrack.importers.tables.headers import stocks_across
from hilotrack.importers.tables.names import candidates, field_of
from hilotrack.importers.tables.numbers import NumberReader
from hilotrack.importers.tables.sheets import Sheet

MAY_REPEAT = {"description", "kind", "change", "country", "value", "quote_currency", "cost"}
"""Fields of which the first column serves, as under `Value $` and `Value %`."""
_GUARDED = re.compile(r"""=?"(.*)"|'(\d+)""")


@dataclass
class Labels:
    """A column of few distinct values. An empty cell has the code after the last of them."""

    distinct: pa.Array
    codes: Ints

    def texts(self) -> list[str]:
        """Give the text of each code, without the marks that keep it text in a spreadsheet."""
        cells = (spelled(value) for value in self.distinct.to_pylist())
        bare = (m[1] or m[2] or "" if (m := _GUARDED.fullmatch(cell)) else cell for cell in cells)
        return [*(from_text(cell).strip() for cell in bare), ""]

    def dates(self, sheet: Sheet) -> Days:
        """Give the date of each code."""
        known = sheet.options.dayfirst if sheet.dayfirst is None else sheet.dayfirst
        days, shown = read_dates(self.distinct, sheet.name, known)
        sheet.dayfirst = sheet.dayfirst if shown is None else shown
        return np.append(days, np.datetime64("NaT", "D"))


@dataclass
class Table:
    """Some columns of a sheet, by their place in it."""

    sheet: Sheet
    labels: dict[int, Labels]
    numbers: dict[int, Floats]
    """NaN is an empty cell, and infinity one that is no number."""

    def cell(self, row: int, place: int) -> str:
        """Fetch a cell again, as it was written, to quote it."""
        for (cells,) in self.sheet.chunks([place]):
            if row < len(cells):
                return spelled(cells[row].as_py())
            row -= len(cells)
        return ""

    def not_a_number(self, row: int, place: int, who: str) -> InputError:
        """Build the error for a cell that should hold a number."""
        return not_a_number(self.sheet, place, who, self.cell(row, place))


def not_a_number(sheet: Sheet, place: int, who: str, cell: str) -> InputError:
    """Build the error for a cell that should hold a number."""
    return InputError(
        f"{sheet.name}: {who} has {cell[:40]!r} in the column {sheet.header[place]!r}, which is "
        "not a number. Correct it, or leave it empty."
    )


def read_table(
    sheet: Sheet, labels: Sequence[int], numbers: Sequence[int], counts: Sequence[int] = ()
) -> Table:
    """Read the columns at the given places. `counts` are numbers that may be shortened: 3.5M."""
    stocks = stocks_across(len(labels) + len(numbers), [sheet.header, *sheet.neighbours])
    most = min(LIMITS["rows"], LIMITS["stocks times dates"] // max(stocks, 1))

    def check_rows(rows: int) -> None:
        check_size(sheet.name, rows, "rows")
        check_size(sheet.name, rows * stocks * (stocks > 1), "stocks times dates")

    check_rows(sheet.length(most))
    reader = number_reader(sheet)
    pieces: list[list[pa.Array]] = [[] for _ in labels]
    buffers = {place: bytearray() for place in (*numbers, *counts)}  # these grow without a copy
    kinds: dict[int, np.dtype] = dict.fromkeys(buffers, np.dtype(float))
    rows = 0
    for chunk in sheet.chunks([*labels, *buffers]):
        check_rows(rows := rows + len(chunk[0]))
        chunk = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in chunk]
        for piece, cells in zip(pieces, chunk, strict=False):
            piece.append(
                (cells if cells.type != pa.null() else cells.cast("string")).dictionary_encode()
            )
        for place, piece in zip(labels, pieces, strict=True):
            if field_of(sheet.header[place], ["ticker"], sheet.options.columns):
                check_size(sheet.name, len(piece[-1].dictionary), "stocks")
        columns = dict(zip(buffers, chunk[len(labels) :], strict=True))
        parsed = read_together(reader, {place: columns[place] for place in numbers})
        parsed |= {place: reader.read(columns[place], counts=True) for place in counts}
        for place, values in parsed.items():
            kinds[place] = values.dtype
            buffers[place].extend(values.data)
    return Table(
        sheet,
        {place: _join(piece) for place, piece in zip(labels, pieces, strict=True)},
        {place: np.frombuffer(buffer, kinds[place]) for place, buffer in buffers.items()},
    )


def number_reader(sheet: Sheet) -> NumberReader:
    """Give the reader of a sheet's numbers."""
    reader = NumberReader(sheet.name, sheet.options.decimal or sheet.decimal)
    if sheet.is_text:  # a column that is not asked for may show the decimal mark
        reader.learn(pa.array([cell for row in sheet.sample for cell in row[:30]], pa.string()))
    return reader


def read_together(reader: NumberReader, columns: dict[int, pa.Array]) -> dict[int, Floats]:
    """Read all text in one call: any column may show the decimal mark, and there may be 5,000."""
    texts = {place: cells.cast(pa.string()) for place, cells in columns.items() if is_text(cells)}
    parsed = {place: reader.read(cells) for place, cells in columns.items() if place not in texts}
    if texts:
        values = reader.read(pa.concat_arrays(list(texts.values())))
        ends = np.cumsum([len(cells) for cells in texts.values()])
        parsed |= dict(zip(texts, np.split(values, ends[:-1]), strict=True))
    return parsed


def _join(pieces: list[pa.Array]) -> Labels:
    if not pieces:
        return Labels(pa.array([], pa.string()), np.zeros(0, np.int32))
    whole = pa.chunked_array(pieces).combine_chunks()
    pieces.clear()
    return Labels(whole.dictionary, whole.indices.fill_null(len(whole.dictionary)).to_numpy())


def find_columns(sheet: Sheet, fields: Iterable[str], taken: Iterable[int] = ()) -> dict[str, int]:
    """Give the place of each field that the header names."""
    found: dict[str, int] = {}
    mapped = sheet.options.columns
    for field in sorted(fields, key=lambda field: field not in mapped):
        used = {*taken, *found.values()}
        places = [place for place in candidates(sheet.header, field, mapped) if place not in used]
        names = [sheet.header[place] for place in places]
        if len(places) > 1 and key(names[0]) == key(names[1]) and field not in MAY_REPEAT:
            raise InputError(
                f"{sheet.name} has two columns named {names[0]!r}. Rename or remove one of them."
            )
        if places:
            found[field] = places[0]
    return found


def missing_column(sheet: Sheet, field: str) -> InputError:
    """Build the error for a column that is needed and not there."""
    return InputError(
        f"{sheet.name} has no {field} column. Its columns are: "
        f"{listed([name[:40] for name in sheet.header if name], 12)}. "
        f"If it is one of them, say which with --column {field}=HEADER."
    )


def date_column(sheet: Sheet) -> int:
    """Find the dates by their header or, failing that, by their looks."""
    if not sheet.sample:
        raise InputError(f"{sheet.name} has a header but no rows.")
    for row in (sheet.header, sheet.sample[0]):
        if len(row) > 12 and all(map(is_plain_date, row[-10:])):
            raise InputError(
                f"{sheet.name} has its dates across the top. Transpose it, so that each date has "
                "a row and each ticker a column."
            )
    named = candidates(sheet.header, "date", sheet.options.columns)
    tests = [(place, is_date) for place in named]
    tests += [(place, is_plain_date) for place in range(len(sheet.header))] + [(0, is_date)]
    for place, test in tests:
        if 2 * sum(test(row[place]) for row in sheet.sample) >= len(sheet.sample) - 2 and any(
            test(row[place]) for row in sheet.sample
        ):
            return place
    if named:
        raise not_a_date(sheet, sheet.sample[-1][named[0]])
    raise missing_column(sheet, "date")


def further_dates(sheet: Sheet, date: int) -> list[int]:
    """Find more columns of dates, as where series were pasted side by side, each with its own."""

    def has_dates(place: int) -> bool:
        test = is_date if "date" in key(sheet.header[place]) else is_plain_date
        cells = [row[place] for row in sheet.sample[-3:] if row[place]]
        return bool(cells) and all(map(test, cells))

    return [place for place in range(date + 1, len(sheet.header)) if has_dates(place)]


def not_a_date(sheet: Sheet, text: str) -> InputError:
    """Build the error for a cell that should hold a date."""
    return InputError(
        f"{sheet.name}: {text[:40]!r} is not a date, or not in the order of the file's other "
        "dates. Write it like 2024-01-31."
    )


def dated_rows(table: Table, place: int, values: Sequence[int]) -> tuple[Days, Bools]:
    """Give the date of each label, and which rows have a date and some value in `values`.

    A row with numbers and no date is an error, unless it is a caption above or below the data,
    such as `Total`.
    """
    labels = table.labels[place]
    days = labels.dates(table.sheet)
    dated = ~np.isnat(days)[labels.codes]
    filled, numeric = np.zeros_like(dated), np.zeros_like(dated)
    for column in values:
        filled |= ~np.isnan(table.numbers[column])
    if not dated.all():
        for column in values:
            numeric |= np.isfinite(table.numbers[column])
        first, last = dated.argmax(), len(dated) - 1 - dated[::-1].argmax()
        texts = labels.texts()
        for row in np.flatnonzero(numeric & ~dated):
            text = texts[labels.codes[row]]
            if re.search(r"\d", text) or (
                first < row < last and text not in _captions(table.sheet)
            ):
                if text:
                    raise not_a_date(table.sheet, text)
                before = days[labels.codes[:row][dated[:row]][-1]]
                raise InputError(f"{table.sheet.name}: the row after {before} has no date.")
    return days, dated & filled


def _captions(sheet: Sheet) -> set[str]:
    """Name the undated rows that may stand amid the data: totals, and the header once more."""
    return {"Total", "Subtotal", *sheet.header} - {""}
