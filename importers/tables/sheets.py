"""Any source as a sheet: a header, and columns that are read only when they are asked for."""

import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from hilotrack.core.errors import InputError
from hilotrack.core.input_size import check_size
from hilotrack.core.text import from_text
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.profile import PLAIN, Profile
from hilotrack.importers.tables.cells import column, columns_of, spelled
from hilotrack.importers.tables.delimited import HEAD_ROWS, Delimited
from hilotrack.importers.tables.headers import find_header, stocks_across

PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE = 12
_OTHER_FORMATS = {
    "an OFX or QFX statement": r"OFXHEADER|<\??OFX",
    "a Quicken QIF file": r"^!(Type|Account|Option)",
    "XML or HTML": r"(?i)^<(\?xml|!doctype|html|table|flexquery)",
    "JSON": r'^\[?\s*\{\s*"',
}

Chunks = Iterator[list[pa.Array]]
Cells = Sequence[Sequence[object]]


@dataclass
class Sheet:
    """A table whose cells have no meaning yet."""

    name: str
    header: list[str]
    sample: list[list[str]]
    """The first few rows, as text."""
    chunks: Callable[[Sequence[int]], Chunks]
    """Yields the chosen columns, a part of the rows at a time."""
    options: ReadOptions
    neighbours: list[list[str]] = field(default_factory=list)
    """The rows next to the header, one of which may be its second level."""
    decimal: str | None = "."
    """The decimal mark to presume, if neither the numbers nor the user say."""
    dayfirst: bool | None = None
    """The date order, once the dates have shown it."""
    is_text: bool = False
    workbook: Path | None = None
    has_levels: bool = False
    """True if the header is known to have two levels."""
    length: Callable[[int], int] = lambda _: 0
    """Given the most rows allowed, says how many there are, or any number if fewer."""
    start: int = 0
    """How many of the file's rows come before the data."""
    line_of: Callable[[int], int] | None = None
    """Given how many rows with any content come before one, finds its line in the file."""
    profile: Profile = PLAIN

    @property
    def titles(self) -> list[str]:
        """The header, in which a column without a title is called "after" the one before it."""
        return [
            title or (f"after {self.header[place - 1]}" if place else "")
            for place, title in enumerate(self.header)
        ]

    def adopt(self, profile: Profile) -> None:
        """Read it by a profile from now on. What the user says comes first."""
        self.profile = profile
        places = {name: profile.places(name, self.titles) for name in profile.columns}
        titles = {name: self.titles[found[0]] for name, found in places.items() if found}
        for name in profile.needs:
            if not (places.get(name) or self.options.columns.get(name) in self.header):
                wanted = " or ".join(map(repr, profile.columns.get(name) or [name]))
                raise InputError(
                    f"{self.name} has the layout of {profile.name}, but lacks its column {wanted}."
                )
        if titles:
            self.options = replace(self.options, columns=titles | dict(self.options.columns))
        if profile.dates and self.options.dayfirst is None and self.dayfirst is None:
            self.dayfirst = profile.dates == "day first"

    def place_of(self, row: int, filled_before: int) -> str:
        """Say where a row of the data is, as an editor or a spreadsheet would count."""
        if self.line_of is None:
            return f"row {self.start + row + 1}"
        return f"line {self.line_of(filled_before)}"


def is_path(source: Source) -> bool:
    """Tell a file's name from an object."""
    return isinstance(source, str | os.PathLike)


def open_sheet(
    source: Source,
    fields: Collection[str],
    options: ReadOptions,
    name: str = "The table",
    tab: str | None = None,
) -> Sheet:
    """Open a file or a pandas object. `fields` help to find the header; `name` is for an object."""
    if isinstance(source, Mapping | list | tuple):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series | pd.DataFrame):
        return _from_pandas(source, name, options)
    if not is_path(source):
        raise InputError(f"{name} must be a path or a pandas object, not {type(source).__name__}.")
    path = existing_file(source)
    if path.suffix.lower() in PARQUET:
        return _from_parquet(path, options)
    if path.suffix.lower() in WORKBOOKS:
        name, _, rows = next(workbook_tabs(path, tab))
        head = [[spelled(cell) for cell in row] for row in rows[:HEAD_ROWS]]
        sheet = from_rows(
            name, head, lambda start, _, at: iter([columns_of(rows[start:], at)]), fields, options
        )
        return replace(sheet, workbook=path)
    text = Delimited(path, options.encoding)
    sheet = from_rows(str(path), text.head, text.chunks, fields, options)
    return replace(
        sheet,
        decimal=text.decimal,
        is_text=True,
        length=text.length,
        line_of=partial(text.line_of, sheet.start),
    )


def existing_file(source: Source) -> Path:
    """Give the path of a file that is there, and is not too large."""
    path = Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (the method raises on a name that is too long)
        found = "is not a file" if os.path.exists(path) else "does not exist"  # noqa: PTH110
        raise InputError(f"{path} {found}.")
    check_size(str(path), path.stat().st_size, "bytes")
    return path


def from_rows(
    name: str,
    head: list[list[str]],
    chunks: Callable[[int, int, Sequence[int]], Chunks],
    fields: Collection[str],
    options: ReadOptions,
    header_first: bool = False,
) -> Sheet:
    """Find the header in `head`. `chunks` takes the first row of data, the width and the places."""
    filled = [place for place, row in enumerate(head) if any(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    if "\0" in head[filled[0]][0]:
        raise InputError(
            f"{name} is not {options.encoding} text. If it is UTF-16, give --encoding."
        )
    rows = [head[place] for place in filled]
    refuse_other_formats(name, rows)
    check_size(name, stocks_across(max(map(len, rows)), rows[:4]), "stocks")
    at = 0 if header_first else find_header(rows, fields, options.columns)
    body = rows if at is None else rows[at + 1 :]
    header = [f"column {n + 1}" for n in range(max(map(len, rows)))] if at is None else rows[at]
    # Rows may end in a separator that the header lacks.
    width = max([len(header), *(len(row) for row in body[:1] if not any(row[len(header) :]))])

    def padded(row: Sequence[str]) -> list[str]:
        return [*row[:width], *[""] * (width - len(row))]

    start = 0 if at is None else filled[at] + 1
    beside = [] if at is None else [*body[:1], *rows[max(at - 2, 0) : at][::-1]]
    return Sheet(
        name,
        padded([_title(cell) for cell in header]),
        [padded(row) for row in body[:_SAMPLE]],
        lambda places: chunks(start, width, places),
        options,
        [padded(row) for row in beside],
        start=start,
    )


def refuse_other_formats(name: str, rows: Sequence[Sequence[str]]) -> None:
    """Name the format of a download that is no table, by its first rows."""
    start = " ".join(cell[:200] for row in rows[:3] for cell in row[:1])
    for kind, mark in _OTHER_FORMATS.items():
        if re.search(mark, start):
            raise InputError(
                f"{name} is {kind}, which is not read. Download it as CSV or as an Excel workbook."
            )


def _from_pandas(table: pd.Series | pd.DataFrame, name: str, options: ReadOptions) -> Sheet:
    if isinstance(table, pd.Series):
        table = table.to_frame("column 2" if table.name is None else spelled(table.name))
    check_size(name, len(table), "rows")
    index = table.index
    counted = isinstance(index, pd.RangeIndex) and index.name is None
    keys = [] if counted else [index.get_level_values(n) for n in range(index.nlevels)]
    keys = [key.to_timestamp() if isinstance(key, pd.PeriodIndex) else key for key in keys]
    titles = [spelled(key.name) for key in keys]
    if len(keys) == 2:  # as `stack` leaves them
        titles = [
            title or ("ticker" if key.inferred_type == "string" else "")
            for title, key in zip(titles, keys, strict=True)
        ]
    levels = [
        [*titles, *(_title(spelled(cell)) for cell in table.columns.get_level_values(level))]
        for level in range(table.columns.nlevels)
    ]
    first = table.iloc[:_SAMPLE].to_numpy(dtype=object)
    sample = [
        [*(spelled(key[n]) for key in keys), *map(spelled, row)] for n, row in enumerate(first)
    ]

    def chunks(places: Sequence[int]) -> Chunks:
        yield [column(keys[p] if p < len(keys) else table.iloc[:, p - len(keys)]) for p in places]

    return Sheet(name, levels[0], sample, chunks, options, levels[1:], has_levels=len(levels) > 1)


def _from_parquet(path: Path, options: ReadOptions) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with _readable(path, "Parquet file", pa.ArrowException), ParquetFile(path) as file:
        check_size(str(path), length := file.metadata.num_rows, "rows")
        names = file.schema_arrow.names
        first = next(file.iter_batches(_SAMPLE, use_threads=False), None)
        cells = [] if first is None else [cells.to_pylist() for cells in first.columns]

    def chunks(places: Sequence[int]) -> Chunks:
        wanted = [names[place] for place in places]
        with (
            _readable(path, "Parquet file", pa.ArrowException),
            ParquetFile(path, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(2**18, columns=wanted, use_threads=False):
                yield [batch.column(name) for name in wanted]

    sample = [[spelled(cell) for cell in row] for row in zip(*cells, strict=True)]
    header = [_title(name) for name in names]
    return Sheet(str(path), header, sample, chunks, options, length=lambda _: length)


def workbook_tabs(path: Path, first: str | None = None) -> Iterator[tuple[str, str, Cells]]:
    """Yield each sheet's name for messages, its own name and its rows, starting with `first`."""
    from python_calamine import CalamineError, CalamineWorkbook

    with _readable(path, "workbook", CalamineError, zipfile.BadZipFile):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(part.file_size for part in archive.infolist())
            check_size(str(path), size, "bytes of unpacked workbook")
        with CalamineWorkbook.from_path(path) as book:
            tabs = book.sheet_names
            for tab in sorted(tabs, key=lambda tab: tab != first):
                which = f" ({'first ' * (first != tab == tabs[0])}sheet, {tab!r})" * (len(tabs) > 1)
                cells = book.get_sheet_by_name(tab, load_merged_cells=False)
                yield f"{path}{which}", tab, cells.to_python()


@contextmanager
def _readable(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    errors += (OSError,)
    try:
        yield
    except errors as error:
        raise InputError(
            f"{path} is not a readable {kind}: {error}. If another program opens it, save it from "
            "there as CSV."
        ) from None


def _title(cell: str) -> str:
    """Blank the names that pandas makes up for a column without one."""
    return "" if re.match(r"Unnamed: \d|__index_level_\d", cell) else from_text(cell.strip())
