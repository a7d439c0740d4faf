"""The shapes of a price table: long, one instrument, wide, or with a header of two levels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hilotrack.market.common.arrays import Bools, Ints
from hilotrack.market.common.errors import InputError
from hilotrack.market.reading.bars import Bars
from hilotrack.market.reading.dates import Days, is_date
from hilotrack.market.reading.limits import check_size
from hilotrack.market.reading.names import PRICE_FIELDS, field_of, key
from hilotrack.market.reading.sheets import Sheet
from hilotrack.market.reading.tables import (
    Table,
    date_column,
    dated_rows,
    find_columns,
    missing_column,
    read_table,
)

FIELDS = ("date", "ticker", *PRICE_FIELDS)
CLOSES = {"close", "adj_close"}
Places = dict[str, int]


def read_sheet(sheet: Sheet, ticker: str, one_of_many: bool = False) -> list[Bars]:
    """Read every instrument in a sheet. `ticker` is for one that the sheet does not name.

    Among many sheets, a wide one must be named for its field, like `high.csv`.
    """
    date = date_column(sheet)
    others = [place for place, name in enumerate(sheet.header) if name and place != date]
    stocks = _two_levels(sheet, date) or _joined_names(sheet, others)
    if stocks:
        return _read_columns(sheet, date, stocks)
    field = field_of(ticker, PRICE_FIELDS, {}) if one_of_many and len(others) > 1 else None
    places = find_columns(sheet, FIELDS[1:], [date])
    if "ticker" in places and not CLOSES & places.keys() and _is_numeric(sheet, places["ticker"]):
        del places["ticker"]  # a stock that is called CODE or RIC
    names = places.pop("ticker", None)
    values = [place for place in others if place != names]
    if not places and len(values) == 1 and (names is not None or one_of_many):
        places = {"close": values[0]}
    if CLOSES & places.keys():
        places = _needed(places)
        if names is None:
            return _read_columns(sheet, date, {ticker: places})
        return list(_read_long(sheet, date, names, places))
    tickers = [sheet.header[place] for place in values]
    if _are_bars(tickers, places) or names is not None or not values or (one_of_many and not field):
        raise missing_column(sheet, "close")
    name, count = Counter(tickers).most_common(1)[0]
    if count > 1:
        raise InputError(f"{sheet.name} has {count} columns named {name!r}. Keep one of them.")
    return _read_columns(sheet, date, {sheet.header[p]: {field or "close": p} for p in values})


def _are_bars(titles: list[str], places: Places) -> bool:
    """Tell bars that lack a close from a wide table, where LOW and OPEN are tickers."""
    if {"high", "low"} <= places.keys():
        return True
    fields = (title for title in titles if field_of(title, PRICE_FIELDS, {}))
    initials = set("ohlc") <= {title.lower() for title in titles}
    return len(titles) <= 12 and (initials or bool(set(fields) - {"LOW", "OPEN"}))


def _is_numeric(sheet: Sheet, place: int) -> bool:
    return any(re.fullmatch(r"\d+[.,]\d+", row[place]) for row in sheet.sample)


def _needed(places: Places) -> Places:
    """Keep adjusted opens, highs and lows only if there is no raw close."""
    raw = {field: place for field, place in places.items() if not field.startswith("adj_")}
    if "close" in places:
        return raw | {f: places[f] for f in ("adj_close", "adj_factor") if f in places}
    adjusted = {f.removeprefix("adj_"): places[f] for f in places.keys() - raw - {"adj_factor"}}
    return {f: place for f, place in raw.items() if f != "prev_close"} | adjusted


def _two_levels(sheet: Sheet, date: int) -> dict[str, Places]:
    """Read a header with fields in one row and tickers in another, in either order."""
    for other in sheet.neighbours:
        if is_date(other[date]):
            continue
        for fields, tickers in ((sheet.header, other), (other, sheet.header)):
            places = [p for p in range(len(fields)) if p != date and (fields[p] or tickers[p])]
            titles, names = _unmerged(fields, places), _unmerged(tickers, places)
            found = [field_of(title, PRICE_FIELDS, sheet.options.columns) for title in titles]
            closes = [key(title) for title, f in zip(titles, found, strict=True) if f in CLOSES]
            labelled = sheet.has_levels or (
                field_of(tickers[date], ["ticker"], {}) and all(tickers[p] for p in places)
            )
            if closes and all(names) and (labelled or len(set(closes)) < len(closes)):
                return _by_ticker(sheet, list(zip(names, titles, places, strict=True)))
    return {}


def _unmerged(row: list[str], places: list[int]) -> list[str]:
    """Repeat a name over the empty cells after it, which a workbook had merged with it."""
    last = ""
    return [last := row[place] or last for place in places]


def _joined_names(sheet: Sheet, places: list[int]) -> dict[str, Places]:
    """Read headers such as `AAPL.Close`, `Close_AAPL` and `('Close', 'AAPL')`."""
    mapped = sheet.options.columns
    if any(field_of(sheet.header[place], CLOSES, mapped) for place in places):
        return {}
    found = []
    for place in places:
        name = sheet.header[place]
        cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"', '|[._ ]", name)]
        splits = [
            (ticker.strip("(') "), title, place)
            for cut in cuts
            for ticker, title in (cut, cut[::-1])
            if field_of(title.strip("(') "), PRICE_FIELDS, mapped)
        ]
        found += sorted(splits, key=lambda split: len(split[0]))[:1]
    if 2 * len(found) <= len(places):
        return {}
    return _by_ticker(sheet, [(ticker, title.strip("(') "), p) for ticker, title, p in found])


def _by_ticker(sheet: Sheet, columns: list[tuple[str, str, int]]) -> dict[str, Places]:
    """Find each ticker's fields among its columns, given as ticker, title and place."""
    titles: dict[str, list[tuple[str, int]]] = {}
    for ticker, title, place in columns:
        titles.setdefault(ticker, []).append((title, place))
    stocks = {}
    for ticker, own in titles.items():
        part = replace(sheet, name=f"{sheet.name} ({ticker})", header=[t for t, _ in own])
        places = {field: own[at][1] for field, at in find_columns(part, PRICE_FIELDS).items()}
        if CLOSES & places.keys():
            stocks[ticker] = _needed(places)
        elif places:
            raise missing_column(part, "close")
    return stocks


def _read(sheet: Sheet, labels: list[int], stocks: list[Places]) -> tuple[Table, Days, Bools]:
    counts = [places["volume"] for places in stocks if "volume" in places]
    prices = [p for places in stocks for field, p in places.items() if field != "volume"]
    table = read_table(sheet, labels, prices, counts)
    return table, *dated_rows(table, labels[0], prices or counts)


def _read_columns(sheet: Sheet, date: int, stocks: dict[str, Places]) -> list[Bars]:
    check_size(sheet.name, len(stocks), "stocks")
    table, days, kept = _read(sheet, [date], list(stocks.values()))
    days = days[table.labels[date].codes]
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(days[rows], kind="stable")]
    _reorder(table, rows)
    for column in table.numbers.values() if len(stocks) > 1 else ():
        if not np.isfinite(column).any():  # a column of remarks
            column[:] = np.nan
    days, every = days[rows], slice(None)
    return [_bars(table, ticker, days, every, rows, places) for ticker, places in stocks.items()]


def _read_long(sheet: Sheet, date: int, names: int, places: Places) -> Iterator[Bars]:
    table, days, kept = _read(sheet, [date, names], [places])
    check_size(sheet.name, len(table.labels[names].distinct), "stocks")
    tickers, stock = _ranked(np.array(table.labels[names].texts()), table.labels.pop(names).codes)
    days, day = _ranked(days, table.labels.pop(date).codes)
    if (nameless := kept & (stock == 0)).any():
        raise InputError(f"{sheet.name}: a row of {days[day[nameless.argmax()]]} has no ticker.")
    present = np.zeros(len(tickers), dtype=bool)
    present[stock[day < len(days) - 1]] = True  # NaT sorts last, as the empty ticker does first
    stock[~kept] = 0
    rows = np.lexsort((day, stock))
    _reorder(table, rows)
    ends = np.searchsorted(stock[rows], np.arange(len(tickers), dtype=stock.dtype), "right")
    days = days[day[rows]]
    for code in np.flatnonzero(present[1:]) + 1:
        part = slice(ends[code - 1], ends[code])
        yield _bars(table, str(tickers[code]), days[part], part, rows, places)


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


def _bars(table: Table, ticker: str, days: Days, part: slice, rows: Ints, places: Places) -> Bars:
    values = {field: table.numbers[place][part] for field, place in places.items()}
    for field, column in values.items():
        if (bad := np.isinf(column)).any():
            if field != "volume":
                first = bad.argmax()
                raise table.not_a_number(
                    rows[part][first], places[field], f"{ticker} on {days[first]}"
                )
            column[bad] = np.nan
    if "split" in places and key(table.sheet.header[places["split"]]).endswith("stocksplits"):
        # Yahoo lists splits that its prices already allow for. Only a large one shows if they do.
        values["split"][np.abs(values["split"] - 1) < 0.2] = 0
    return Bars(ticker, table.sheet.name, days, values, table.sheet.header)
