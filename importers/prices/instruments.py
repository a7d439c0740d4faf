"""A price table's rows, sorted out into each instrument's bars."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.bars import Bars, Layout, Symbol
from hilotrack.core.dates import Days
from hilotrack.core.errors import InputError
from hilotrack.core.input_size import check_size
from hilotrack.core.names import key
from hilotrack.importers.prices import currencies
from hilotrack.importers.prices import fields as vendors
from hilotrack.importers.prices.fields import LABELS, RETURNS
from hilotrack.importers.prices.levels import Places
from hilotrack.importers.tables.columns import Table, dated_rows, read_table
from hilotrack.importers.tables.names import in_percent
from hilotrack.importers.tables.percent_cells import shown_as_percent
from hilotrack.importers.tables.sheets import Sheet

_COUNTS = ("volume", "value_traded", "market_cap")
_MISSING_RETURNS = (-44, -55, -66, -77, -88, -99)  # CRSP's codes, which SAS writes as letters
_LARGEST_FIRST_FACTOR = 1.25
Texts = dict[int, tuple[np.ndarray, Ints]]
"""Columns of text by their place: the distinct values, and each row's code among them."""


def read_columns(sheet: Sheet, date: int, stocks: dict[str, Places]) -> list[Bars]:
    """Read stocks that each have columns of their own, beside one column of dates."""
    stocks = {ticker: _needed(places) for ticker, places in stocks.items()}
    table, texts, days, kept = _read(sheet, date, list(stocks.values()))
    days = days[table.labels[date].codes]
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(days[rows], kind="stable")]
    _reorder(table, rows)
    for column in table.numbers.values() if len(stocks) > 1 else ():
        if not np.isfinite(column).any():  # a column of remarks
            column[:] = np.nan
    days = days[rows]
    return [
        _filled(Bars(ticker, sheet.name, days, {}, sheet.header), table, texts, rows, places)
        for ticker, places in stocks.items()
    ]


def read_long(sheet: Sheet, date: int, places: Places) -> list[Bars]:
    """Read a table in which each row names its stock."""
    places = _needed(places)
    table, texts, days, kept = _read(sheet, date, [places])
    names, stock, identified = _securities(texts, places)
    check_size(sheet.name, len(names) - 1, "stocks")
    days, day = _ranked(days, table.labels.pop(date).codes)
    if (nameless := kept & (stock == 0)).any():
        raise InputError(f"{sheet.name}: a row of {days[day[nameless.argmax()]]} has no ticker.")
    listed = day < len(days) - 1  # NaT sorts last, as the empty ticker does first
    if "series" in places:
        series, codes = texts[places["series"]]
        if (equity := np.isin(np.char.upper(series), vendors.EQUITY_SERIES)).any():
            listed &= equity[codes]
    present = np.zeros(len(names), dtype=bool)
    present[stock[listed]] = True
    stock[~(kept & listed)] = 0
    rows = np.lexsort((day, stock))
    _reorder(table, rows)
    ends = np.searchsorted(stock[rows], np.arange(len(names), dtype=stock.dtype), "right")
    days, found = days[day[rows]], []
    for code in np.flatnonzero(present[1:]) + 1:
        part, name = slice(ends[code - 1], ends[code]), str(names[code])
        bars = Bars(name, sheet.name, days[part], {}, sheet.header)
        if name in identified:
            bars.identifier, bars.symbols = name, _symbols(bars.days, texts, rows[part], places)
        found.append(_filled(bars, table, texts, rows, places, part))
    return found


def _needed(places: Places) -> Places:
    """Leave out the columns that better ones make redundant."""
    bounds = {f: places[f"adj_{f}"] for f in ("open", "high", "low") if f"adj_{f}" in places}
    unused = {f"adj_{field}" for field in bounds}
    if "close" not in places and "adj_close" in places and "raw_close" not in places:
        places, unused = places | bounds, unused | {"prev_close", "adj_factor", "price_divisor"}
    if {"close", "adj_close"} <= places.keys():
        unused.add("raw_close")
    if "prev_close" in places.keys() - unused and "total_return" not in places:
        unused |= {"price_return"} if "close" in places else set()
    return {field: place for field, place in places.items() if field not in unused}


def _read(sheet: Sheet, date: int, stocks: list[Places]) -> tuple[Table, Texts, Days, Bools]:
    fields = {place: field for places in stocks for field, place in places.items()}
    labels = [place for place, field in fields.items() if field in LABELS]
    counts = [place for place, field in fields.items() if field in _COUNTS]
    numbers = [place for place, field in fields.items() if field not in (*LABELS, *_COUNTS)]
    table = read_table(sheet, [date, *labels], numbers, counts)
    days, kept = dated_rows(table, date, numbers or counts)
    if returns := [place for place in numbers if fields[place] in RETURNS]:
        _read_returns(table, returns)
        kept = ~np.isnat(days)[table.labels[date].codes]  # a return may start from an empty row
    columns = {place: table.labels.pop(place) for place in labels}
    texts = {place: (np.array(column.texts()), column.codes) for place, column in columns.items()}
    closes = [place for place in numbers if fields[place] in ("close", "adj_close")]
    return table, texts | currencies.read_signs(sheet, closes), days, kept


def _read_returns(table: Table, places: list[int]) -> None:
    """Blank the codes that stand for a missing return, and make fractions of percentages."""
    sheet, start = table.sheet, 0
    table.numbers |= {place: table.numbers[place].astype(float) for place in places}
    lettered = [place for place in places if np.isinf(table.numbers[place]).any()]
    for chunk in sheet.chunks(lettered) if lettered else ():
        for place, cells in zip(lettered, chunk, strict=True):
            letters = pc.match_substring_regex(cells.cast(pa.string()), r"^\s*\.?[A-Za-z]\s*$")
            table.numbers[place][start + np.flatnonzero(letters.fill_null(False))] = np.nan
        start += len(chunk[0])
    for place in places:
        title, returns = sheet.header[place], table.numbers[place]
        if not (in_percent(title) or key(title) in vendors.IN_PERCENT):
            returns[np.isin(returns, _MISSING_RETURNS)] = np.nan
            continue
        is_marked = any("%" in row[place] for row in sheet.sample)
        if not (is_marked or shown_as_percent(sheet, title, returns)):
            returns /= 100


def _securities(texts: Texts, places: Places) -> tuple[np.ndarray, Ints, set[str]]:
    """Name each row's stock by its permanent identifier, or by its ticker if it has none.

    Give the sorted names, each row's code among them, and those names that are identifiers.
    """
    if "identifier" not in places:
        return *_ranked(*texts[places["ticker"]]), set()
    blank = np.array([""]), np.zeros(1, int)
    columns = [texts.get(places.get(f, -1), blank) for f in ("identifier", "issue", "ticker")]
    shape = [len(distinct) for distinct, _ in columns]
    codes, triples = pd.factorize(np.ravel_multi_index([codes for _, codes in columns], shape))
    parts = (c[0][at] for c, at in zip(columns, np.unravel_index(triples, shape), strict=True))
    names, identified = [], set()
    for identifier, issue, ticker in zip(*parts, strict=True):
        # Spreadsheets drop leading zeros, and pandas adds a decimal point.
        identifier, issue = identifier.removesuffix(".0"), issue.removesuffix(".0")
        names.append(f"{identifier}-{issue:0>2}" if identifier and issue else identifier or ticker)
        if identifier:
            identified.add(names[-1])
    return *_ranked(np.array([*names, ""]), codes), identified


def _symbols(days: Days, texts: Texts, rows: Ints, places: Places) -> tuple[Symbol, ...]:
    if "ticker" not in places or not len(rows):
        return ()
    tickers, codes = texts[places["ticker"]]
    classes = texts.get(places.get("share_class", -1))
    starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    ends = np.append(starts[1:], len(rows)) - 1
    return tuple(
        Symbol(
            days[start],
            days[end],
            ticker,
            str(classes[0][classes[1][rows[end]]]) if classes else "",
        )
        for start, end in zip(starts, ends, strict=True)
        if (ticker := str(tickers[codes[rows[end]]]))
    )


def _ranked(values: np.ndarray, codes: Ints) -> tuple[np.ndarray, Ints]:
    """Renumber codes in the order of their values, with the small integers that sort fastest."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return distinct, ranks.astype(np.min_scalar_type(len(distinct)))[codes]


def _reorder(table: Table, rows: Ints) -> None:
    """Put the numbers in order a column at a time, so that the table is never held twice."""
    ascending = bool((rows[1:] > rows[:-1]).all())
    for place, column in table.numbers.items():
        if not (ascending and len(rows) == len(column)):
            table.numbers[place] = column[rows]


def _filled(
    bars: Bars, table: Table, texts: Texts, rows: Ints, places: Places, part: slice = slice(None)
) -> Bars:
    """Give the bars their numbers: a `part` of the table, whose `rows` are already in order."""
    rows, profile = rows[part], table.sheet.profile
    bars.layout = Layout(
        profile.name, profile.coded, profile.units.get("volume", 1), profile.monthly_lot
    )
    for field, place in places.items():
        if field in LABELS:
            continue
        column = bars.values[field] = table.numbers[place][part]
        if (bad := np.isinf(column)).any():
            if field not in _COUNTS:
                first = bad.argmax()
                raise table.not_a_number(rows[first], place, f"{bars.ticker} on {bars.days[first]}")
            column[bad] = np.nan
    for field in profile.units.keys() & bars.values.keys() - {"volume"}:
        bars.values[field] = bars.values[field] * profile.units[field]
    if profile.blank_factor_is_one and len(bars.values.get("adj_factor", ())):
        bars.values["adj_factor"] = _from_one(bars.values["adj_factor"])
    if "delisted" in places and "close" in bars.values:
        flags, codes = texts[places["delisted"]]
        bars.values["close"] = np.where((flags == "Y")[codes[rows]], np.nan, bars.values["close"])
    close = places.get("close", places.get("adj_close", -1))
    if stated := texts.get(places.get("price_currency", close)):
        currencies.convert(bars, stated[0], stated[1][rows])
    elif close >= 0 and (unit := currencies.in_title(table.sheet.header[close])):
        currencies.convert(bars, np.array([unit]), np.zeros(len(rows), int))
    return bars


def _from_one(factors: Floats) -> Floats:
    """Fill the blanks before the first dividend. A factor of many dividends follows a gap."""
    first = int(np.argmax(factors > 0))
    if not factors[first] < _LARGEST_FIRST_FACTOR:
        return factors
    return np.append(np.ones(first), factors[first:])
