"""Tables keyed by ticker: their columns as text, dates and numbers."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import key
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import (
    Labels,
    find_columns,
    missing_column,
    not_a_date,
    number_reader,
    read_table,
)
from hilotrack.importers.tables.names import in_percent, says
from hilotrack.importers.tables.percent_cells import shown_as_percent
from hilotrack.importers.tables.sheets import Sheet, open_sheet

_DATES = ("date", "start", "end")
_NUMBERS = ("shares", "lot", "return", "weight", "market_cap")
_NO_DATE = {"", "na", "nat", "nan", "null", "none", "present", "current"}
_TOTAL = re.compile(
    r"(account|grand|portfolio|positions?|sub)?totals?|sum|summe|合计|总计|小计|汇总"
)


def read_records(
    source: Source,
    fields: Sequence[str],
    options: ReadOptions = DEFAULTS,
    *,
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """Read `ticker` and other fields of the table of names, as dates, numbers or text.

    Notes and totals are left out. Columns with unknown names are taken in the order of `fields`,
    if there are just enough of them.
    """
    sheet = open_sheet(source, ["ticker", *fields, *optional], options)
    return records(sheet, ["ticker", *fields], optional)


def records(sheet: Sheet, fields: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Read an open sheet as `read_records` does. Here, `fields` includes the ticker."""
    return placed_records(sheet, fields, optional).reset_index(drop=True)


def placed_records(sheet: Sheet, fields: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Do as `records`, and index each row by its place in the sheet."""
    places = _places(sheet, fields, optional)
    numbers = [place for field, place in places.items() if field in _NUMBERS]
    table = read_table(sheet, list(dict.fromkeys(places.values())), [])
    texts = {
        field: np.array(table.labels[place].texts(), dtype=object)[table.labels[place].codes]
        for field, place in places.items()
    }
    found = pd.DataFrame(texts, dtype=str)
    named = "ticker" if "ticker" in places else fields[0]
    kept = ~_captions(
        found, named, min(places, key=places.__getitem__), sheet.header[places[named]]
    )
    table.numbers = read_table(sheet, [], numbers).numbers if numbers else {}
    for field, place in places.items():
        if field in _DATES:
            days = table.labels[place].dates(sheet)[table.labels[place].codes]
            undated = found[field][kept & np.isnat(days)]
            for text in undated[~undated.map(key).isin(_NO_DATE)][:1]:
                raise not_a_date(sheet, text)
            found[field] = days.astype("M8[us]")
        elif field in _NUMBERS:
            values = table.numbers[place].astype(float)
            if field == "weight":  # funds write their least holdings as <0.01%
                values[found[field].str.startswith("<")] = 0
            for row in np.flatnonzero(kept & np.isinf(values))[:1]:
                who = found["ticker"][row] if "ticker" in found else "a row"
                raise table.not_a_number(row, place, who)
            unmarked = in_percent(sheet.header[place]) & ~found[field].str.contains("%")
            if field == "return" and _already_fractions(sheet, place, values[kept & unmarked]):
                unmarked = False
            found[field] = np.where(unmarked & (field != "shares"), values / 100, values)
    return found[kept]


def _already_fractions(sheet: Sheet, place: int, values: Floats) -> bool:
    """Tell whether a workbook's cells under a percent sign hold -30% as -0.3."""
    if sheet.workbook is None or not 0 < np.nanmax(np.abs(values), initial=0) <= 1:
        return False
    if (shown := shown_as_percent(sheet.workbook, values[np.nanargmax(np.abs(values))])) is None:
        raise InputError(
            f"{sheet.name}: the cells under {sheet.header[place]!r} may hold -30% as -0.3. Save "
            "the sheet as .xlsx or CSV."
        )
    return shown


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


def numbers_of(texts: pd.Series, sheet: Sheet) -> pd.Series:
    """Read a column of a sheet's text as numbers, giving NaN for what is none."""
    values = number_reader(sheet).read(pa.array(texts.tolist(), pa.string()))
    return pd.Series(np.where(np.isinf(values), np.nan, values), texts.index)


def _captions(found: pd.DataFrame, named: str, first: str, title: str) -> pd.Series:
    """Mark totals, sentences, empty rows and the header once more."""
    tickers, leading = found[named], found[first]
    filled = (~found.isin(["", "-", "--"])).sum(axis=1)
    labels = pd.concat([tickers, leading]).unique()
    totals = [label for label in labels if _TOTAL.fullmatch(key(label))]
    remark = (filled == 1) & leading.str.contains(r"\s.*\s.*\s|^[#`]")
    return (filled == 0) | remark | tickers.isin([*totals, title]) | leading.isin(totals)


def _places(sheet: Sheet, fields: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    places = find_columns(sheet, [*fields, *optional])
    missing = [field for field in fields if field not in places]
    spare = [
        place
        for place, name in enumerate(sheet.header)
        if place not in places.values() and any(row[place] for row in sheet.sample)
        if re.fullmatch(r"column \d+|0?", name)
    ]
    if missing and len(spare) != len(missing):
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
