"""Tables with one row for each date: an instrument's bars, predictors and rates."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.dates import date_index
from hilotrack.core.errors import InputError, listed
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.prices.fields import PRICE_FIELDS
from hilotrack.importers.prices.files import read_instrument
from hilotrack.importers.profile import profile_for
from hilotrack.importers.rate_units import RateColumn, vendor_of, yearly_fractions
from hilotrack.importers.tables.columns import (
    date_column,
    dated_rows,
    find_columns,
    further_dates,
    read_table,
)
from hilotrack.importers.tables.dates import is_date
from hilotrack.importers.tables.names import field_of
from hilotrack.importers.tables.percent_cells import shown_as_percent
from hilotrack.importers.tables.sheets import Chunks, Sheet, open_sheet

_MISSING_RATES = [-99.99, -999.0]
_NUMERAL = re.compile(r"\W*\d*[.,]\d+([eE][-+]?\d+)?\W*")


def read_bars(source: Source, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read one instrument: `close`, and any other price fields that it has.

    Rows without a close are left out. The prices are not checked.
    """
    bars = read_instrument(source, options, "the series")
    table = pd.DataFrame(bars.values, date_index(bars.days), dtype=float)
    return _one_row_a_date(table.dropna(subset="close"), bars.origin)


def price_fields(titles: Iterable[str], options: ReadOptions) -> dict[str, str | None]:
    """Return the field of a price file that each title names, if any."""
    return {title: field_of(title, PRICE_FIELDS, options.columns) for title in titles}


def read_dated_table(
    source: Source, options: ReadOptions = DEFAULTS, *, sheet: str | None = None
) -> pd.DataFrame:
    """Read a date column and any numeric columns, which keep their names. `5%` is 0.05.

    A month, such as 202401, is dated on its first day. Columns of text are left out. Of a
    workbook, `sheet` is read if it is there, and else the first.
    """
    return dated_table(open_sheet(source, ["date", "close"], options, tab=sheet))


def dated_table(sheet: Sheet) -> pd.DataFrame:
    """Read an open sheet as `read_dated_table` does."""
    date = date_column(sheet)
    places = [place for place, name in enumerate(sheet.header) if name and place != date]
    for other in further_dates(sheet, date):
        if date + 1 < other < places[-1] and any(r[other] != r[date] for r in sheet.sample):
            raise InputError(
                f"{sheet.name} has other dates in column {other + 1}, {sheet.header[other]!r}. "
                "Keep one column of dates, and put series with other dates in a file of their own."
            )
        places = [place for place in places if place != other] or places
    table = read_table(sheet, [date], places)
    days, kept = dated_rows(table, date, places)
    rows = np.flatnonzero(kept)
    days = days[table.labels[date].codes[rows]]
    columns = {}
    for place in places:
        name, values = sheet.header[place], table.numbers[place][rows]
        if (bad := np.isinf(values)).any():
            first = table.cell(rows[bad.argmax()], place)
            if not np.isfinite(values).any() and not _NUMERAL.fullmatch(first):
                continue  # text, and not numbers with another decimal mark than the rest
            raise table.not_a_number(rows[bad.argmax()], place, f"the row of {days[bad.argmax()]}")
        if name in columns:
            raise InputError(f"{sheet.name} has two columns named {name!r}. Rename one of them.")
        columns[name] = values
    if not columns or not len(rows):
        raise InputError(f"{sheet.name} has no numbers beside its dates.")
    return _one_row_a_date(pd.DataFrame(columns, date_index(days), dtype=float), sheet.name)


def read_rates(source: Source, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Read interest rates as fractions a year, each dated on a day by which it was known."""
    sheet = open_sheet(source, ["date", "rate", "close"], options, "The rates")
    sheet.adopt(profile_for(sheet.header, ["rates"], options.profile))
    date = date_column(sheet)
    if sheet.profile.coded:
        sheet = _without_years(sheet, date)
    table = dated_table(sheet)
    if sheet.profile.coded:
        table = table.replace(_MISSING_RATES, np.nan)
    named = find_columns(sheet, ["rate", "close"])
    names = [sheet.header[named[field]] for field in ("rate", "close") if field in named]
    names = [name for name in names if name in table][:1] or list(table)
    if len(names) > 1:
        raise InputError(
            f"{sheet.name} has several columns: {listed(names)}. Choose the rate with "
            "--column rate=HEADER."
        )
    if (rates := table[names[0]].dropna()).empty:
        raise InputError(f"{sheet.name} has no rates in the column {names[0]!r}.")
    scaled = any("%" in row[sheet.header.index(names[0])] for row in sheet.sample)
    scaled = scaled or shown_as_percent(sheet, names[0], rates.to_numpy())
    first_date = next(row[date] for row in sheet.sample if is_date(row[date]))
    vendor = vendor_of(names[0], sheet)
    return yearly_fractions(RateColumn(sheet.name, rates, vendor, table, first_date, scaled))


def _without_years(sheet: Sheet, date: int) -> Sheet:
    """Leave out the section in which Kenneth French sums up each year's months."""

    def chunks(places: Sequence[int]) -> Chunks:
        for cells in sheet.chunks(wanted := sorted({date, *places})):
            labels = cells[wanted.index(date)].cast(pa.string()).fill_null("")
            kept = pc.invert(pc.match_substring_regex(labels, r"^\W*\d{4}(\.0*)?\W*$"))
            yield [cells[wanted.index(place)].filter(kept) for place in places]

    sample = [row for row in sheet.sample if is_date(row[date])]
    return replace(sheet, chunks=chunks, sample=sample)


def _one_row_a_date(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if table.index.has_duplicates:
        day = table.index[table.index.duplicated()][0]
        raise InputError(
            f"{name} has duplicate rows for {day:%Y-%m-%d}. Keep one row for each date."
        )
    return table.sort_index()
