"""Tables keyed by ticker: their columns as text, dates and numbers."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import key
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import (
    Labels,
    find_columns,
    missing_column,
    not_a_date,
    not_a_number,
)
from hilotrack.importers.tables.names import in_percent, says
from hilotrack.importers.tables.percent_cells import shown_as_percent
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sheets import Sheet, open_sheet

_DATES = ("date", "start", "end")
_NUMBERS = ("lot", "return", "weight", "market_cap", "value", "withholding")
_NO_DATE = {"", "na", "nat", "nan", "null", "none", "present", "current"}


def records(sheet: Sheet, fields: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Read fields of the table of standard titles, as dates, numbers or text.

    Notes and totals are left out. Columns without a title are taken in the order of `fields`, if
    there are just enough of them.
    """
    return placed_records(sheet, fields, optional).reset_index(drop=True)


def placed_records(sheet: Sheet, fields: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Do as `records`, and index each row by its place in the sheet."""
    places = _places(sheet, fields, optional)
    rows, named = Rows(sheet, places.values()), places.get("ticker", places[fields[0]])
    kept, found = rows.data(named), dict[str, Any]()
    numbers = rows.numbers(place for field, place in places.items() if field in _NUMBERS)
    for field, place in places.items():
        if field in _DATES:
            found[field] = rows.dates(place).astype("M8[us]")
            is_stated = rows.matching(place, lambda cell: key(cell) not in _NO_DATE)
            for row in np.flatnonzero(kept & is_stated & np.isnat(found[field]))[:1]:
                raise not_a_date(sheet, rows.cell(row, place))
        elif field in _NUMBERS:
            found[field] = _numbers(rows, place, field, numbers[place], kept)
            for row in np.flatnonzero(kept & np.isinf(found[field]) & (field != "value"))[:1]:
                raise not_a_number(sheet, place, rows.cell(row, named), rows.cell(row, place))
        else:
            found[field] = pd.array(rows.texts(place), dtype=str)
    return pd.DataFrame(found)[kept]


def _numbers(rows: Rows, place: int, field: str, values: Floats, kept: Bools) -> Floats:
    if field == "weight" and np.isinf(values).any():  # funds write their least holdings as <0.01%
        values[rows.matching(place, lambda cell: cell.startswith("<"))] = 0
    if not in_percent(title := rows.sheet.header[place]):
        return values
    unmarked = rows.matching(place, lambda cell: "%" not in cell)
    if field in ("return", "withholding") and shown_as_percent(
        rows.sheet, title, values[kept & unmarked]
    ):
        return values
    return np.where(unmarked, values / 100, values)


def saying(texts: pd.Series, word: str) -> pd.Series:
    """Mark the cells that are one of the vendors' ways to say `word`."""
    return matching(texts, lambda cell: says(cell, word))


def matching(texts: pd.Series, test: Callable[[str], bool]) -> pd.Series:
    """Mark the cells that pass a test, which sees each distinct one once."""
    return texts.isin(list(filter(test, texts.unique())))


def days_of(texts: pd.Series, sheet: Sheet) -> pd.Series:
    """Read a column of a sheet's text as dates, giving NaT for what is none."""
    codes, distinct = pd.factorize(texts)
    days = Labels(pa.array(distinct, pa.string()), codes).dates(sheet)[codes]
    return pd.Series(days.astype("M8[us]"), texts.index)


def _places(sheet: Sheet, fields: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    places = find_columns(sheet, [*fields, *optional])
    missing = [field for field in fields if field not in places]
    spare = [
        place
        for place, name in enumerate(sheet.header)
        if place not in places.values() and any(row[place] for row in sheet.sample)
        if re.fullmatch(r"column \d+|0?", name)
    ]
    has_other_titles = len(places) + len(spare) < len(sheet.header)
    if missing and (len(spare) != len(missing) or (has_other_titles and missing != ["ticker"])):
        raise missing_column(sheet, missing[0])
    places |= dict(zip(missing, spare, strict=False))
    return {field: places[field] for field in (*fields, *optional) if field in places}


def read_by_ticker(source: Source, field: str, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Read one number for each ticker. `field` is `lot`, `return` or `weight`."""
    sheet = open_sheet(source, ["ticker", field], options)
    table = records(sheet, ["ticker", field])
    if len(blank := table["ticker"][table[field].isna() & table["ticker"].ne("")]):
        raise InputError(f"{sheet.name} has no {field} for {listed(blank)}. Fill in, or remove.")
    return one_each(table.dropna(), field, sheet.name)


def one_each(table: pd.DataFrame, field: str, name: str) -> pd.Series:
    """Index a field by ticker, refusing a ticker with two values."""
    table = table[["ticker", field]].drop_duplicates()
    if table["ticker"].eq("").any():
        raise InputError(f"{name} has a {field} without a ticker.")
    for ticker in table["ticker"][table["ticker"].duplicated()][:1]:
        raise InputError(f"{name} gives more than one {field} for {ticker}. Keep one of them.")
    return table.set_index("ticker")[field]
