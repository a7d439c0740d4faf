"""A statement's tables, each with its own header and what the text around it says.

Brokers and funds put several tables in one file or workbook, and state the date, the account or
the kind of asset in a title.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from hilotrack.core.errors import InputError
from hilotrack.core.tickers import looks_like_ticker
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.profile import BROKERS_KINDS, PLAIN, profile_for
from hilotrack.importers.tables.cells import columns_of, fitting, spelled
from hilotrack.importers.tables.dates import dates_in, day_is_first, is_date
from hilotrack.importers.tables.delimited import HEAD_ROWS, Delimited
from hilotrack.importers.tables.names import field_of
from hilotrack.importers.tables.records import days_of
from hilotrack.importers.tables.sheets import (
    PARQUET,
    WORKBOOKS,
    Cells,
    Sheet,
    existing_file,
    from_rows,
    is_path,
    open_sheet,
    refuse_other_formats,
    workbook_tabs,
)

_LONGEST = 100_000  # rows; a longer file is one table, which is read as a stream
_AS_OF = re.compile(r"(?i)\bas[ -](of|at)\b|\bper\b|截至")
_DATED = re.compile(
    r"(?i)\b(period|holdings|positions?|portfolio|statement|downloaded|updated|\w+ed (at|on))\b"
)
_NUMBER = re.compile(r"\W*\d[\d\W]*")

Rows = Sequence[Sequence[str]]


@dataclass(eq=False)
class Section:
    """One table of a file."""

    sheet: Sheet
    notes: list[list[str]] = field(default_factory=list)
    """The filled cells of the rows between the table before and this one."""
    tab: str = ""
    """The workbook's sheet."""
    lines: Sequence[int] = ()
    """The place in the file of each row of data, counted from 1."""
    account: str = ""
    """That which the lines above it name."""
    stated: str = ""
    """The date that a title or a footnote gives, as it is written."""

    @property
    def heading(self) -> str:
        """The first cell of the line above the table."""
        return self.notes[-1][0] if self.notes else ""

    def date(self) -> pd.Timestamp:
        """Give the stated date, or NaT."""
        return days_of(pd.Series([self.stated]), self.sheet)[0]


def open_sections(
    source: Source, fields: Collection[str], options: ReadOptions, name: str
) -> list[Section]:
    """Open every table of a file or object. `fields` tell its headers from its other rows."""
    if not is_path(source) or (path := existing_file(source)).suffix.lower() in PARQUET:
        return [Section(open_sheet(source, fields, options, name))]
    if path.suffix.lower() in WORKBOOKS:
        sections = [
            replace(section, tab=tab)
            for title, tab, cells in workbook_tabs(path)
            for section in _split(
                title, [[*map(spelled, row)] for row in cells], cells, fields, options
            )
        ]
    else:
        text = Delimited(path, options.encoding, _LONGEST)
        sections = list(_split(str(path), text.head, text.head, fields, options))
        if sections and not text.whole:
            _require_one_table(sections)
            sections = [replace(sections[0], sheet=open_sheet(path, fields, options))]
        for section in sections:
            section.sheet.decimal, section.sheet.is_text = text.decimal, True
    if not sections:
        raise InputError(f"{path} is empty.")
    share_date_order(sections)
    return sections


def share_date_order(sections: Sequence[Section]) -> None:
    """Let one table's dates, or a time in New York, show how to read the others' dates."""
    cells = [cell for s in sections for row in s.sheet.sample for cell in row[:30]]
    shown = day_is_first([*cells, *(section.stated for section in sections)])
    for section in sections:
        new_york = any(re.search(r"[\dM] E[SD]?T\b", cell) for row in section.notes for cell in row)
        if shown is not None or (new_york and section.sheet.options.dayfirst is None):
            section.sheet.dayfirst = bool(shown)


def _split(
    name: str, rows: list[list[str]], cells: Cells, fields: Collection[str], options: ReadOptions
) -> Iterator[Section]:
    """Cut rows into tables at each header. The notes above a header are its table's."""
    refuse_other_formats(name, rows)
    tables: list[tuple[list[int], list[int]]] = []  # the rows above each, and its own
    notes: list[int] = []
    rows_are_labelled = False
    for place, row in enumerate(rows):
        if not any(row):
            continue
        has_words_only = not any(map(_NUMBER.fullmatch, row))
        profile = (
            profile_for(row, (*BROKERS_KINDS, "fund"), options.profile) if has_words_only else PLAIN
        )
        may_be_header = has_words_only and not rows_are_labelled
        after_gap = bool(tables) and not any(rows[place - 1])
        if profile is not PLAIN or (may_be_header and _is_header(row, fields, options, after_gap)):
            follows_data = tables and tables[-1][1][1:][-1:] == [place - 1]
            if follows_data and not rows_are_labelled and _is_title(rows[place - 1]):
                notes.append(tables[-1][1].pop())
            tables.append((notes, [place]))
            rows_are_labelled = bool(profile.only)
        elif not tables or _is_note(row):
            notes.append(place)
            continue
        else:
            tables[-1][1].extend([*notes, place])
        notes = []
    stated = stated_date([rows[place] for place in notes if _is_note(rows[place])])
    if not tables:  # no header that we know, so the table starts where any other would
        if notes:
            yield Section(_sheet(name, rows, cells, fields, options, False), stated=stated)
        return
    # Among members, a lone name may be one. A sentence is no row of any table.
    tables[-1][1].extend(place for place in notes if rows[place][0].count(" ") < 3)
    for above, own in tables:
        stated = stated_date([rows[place] for place in above]) or stated
        sheet = _sheet(name, [rows[p] for p in own], [cells[p] for p in own], fields, options, True)
        said = [[cell for cell in rows[place] if cell] for place in above]
        yield Section(sheet, said, lines=[place + 1 for place in own[1:]], stated=stated)


def _sheet(
    name: str,
    rows: list[list[str]],
    cells: Cells,
    fields: Collection[str],
    options: ReadOptions,
    header_first: bool,
) -> Sheet:
    def chunks(start: int, width: int, places: Sequence[int]) -> Iterator[list[pa.Array]]:
        yield columns_of(fitting(name, cells[start:], width), places)

    return from_rows(name, rows[:HEAD_ROWS], chunks, fields, options, header_first)


def _is_header(
    row: Sequence[str], fields: Collection[str], options: ReadOptions, after_gap: bool
) -> bool:
    named = {field_of(cell, fields, options.columns) for cell in row if not cell.endswith(":")}
    if any(map(is_date, row)) or not (named := named - {None}):
        return False
    titles = [cell for cell in row if cell.strip("-")]
    return len(named) > 1 or (
        after_gap and len(titles) > 1 and not any(map(looks_like_ticker, titles))
    )


def _is_title(row: Sequence[str]) -> bool:
    """Tell a row of words, such as the upper level of a header, from data."""
    return not any(looks_like_ticker(cell) or re.search(r"\d", cell) for cell in row if cell)


def _is_note(row: Sequence[str]) -> bool:
    """Tell a heading, a remark or a line such as `Equity, as of 2024-06-28` from data."""
    cells = [cell for cell in row if cell]
    if len(cells) == 1:
        return not looks_like_ticker(cells[0]) and not _NUMBER.fullmatch(cells[0])
    return len(cells) == 2 and (cells[0].endswith(":") or bool(stated_date([cells])))


def stated_date(rows: Rows) -> str:
    """Find the date on which a list was true. A period counts by its last day."""
    lines = [" ".join(row) for row in rows if sum(map(len, row)) < 200]
    for pattern in (_AS_OF, _DATED):
        for line in filter(pattern.search, lines):
            if dates := dates_in(line):
                return dates[-1]
    return ""


def _require_one_table(sections: Sequence[Section]) -> None:
    if len(sections) > 1 and any(
        s.notes or s.sheet.header != sections[0].sheet.header for s in sections[1:]
    ):
        raise InputError(
            f"{sections[0].sheet.name} is too long for a file of several tables. Export only the "
            "one that is needed."
        )
