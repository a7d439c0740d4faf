"""Headers that name both a ticker and a field: in two rows, or joined in one."""

import re
from dataclasses import replace

from hilotrack.core.bars import CLOSES
from hilotrack.core.names import key
from hilotrack.importers.prices.fields import PRICE_FIELDS
from hilotrack.importers.tables.columns import find_columns, missing_column
from hilotrack.importers.tables.dates import is_date
from hilotrack.importers.tables.names import field_of
from hilotrack.importers.tables.sheets import Sheet

Places = dict[str, int]

_CLOSES = {"close", "adj_close"}


def two_levels(sheet: Sheet, dates: list[int]) -> dict[str, Places]:
    """Read a header with fields in one row and tickers in another, in either order."""
    date = dates[0]
    for other in sheet.neighbours:
        if is_date(other[date]):
            continue
        for fields, tickers in ((sheet.header, other), (other, sheet.header)):
            places = [p for p in range(len(fields)) if p not in dates and (fields[p] or tickers[p])]
            if len(dates) > 1:  # a ticker may stand above its own dates
                tickers = [t or tickers[p - 1] * (p - 1 in dates) for p, t in enumerate(tickers)]
            titles, names = _unmerged(fields, places), _unmerged(tickers, places)
            if len(names) > 1 and all(field_of(name, _CLOSES, {}) for name in names):
                continue  # Bloomberg spells each field out in a row of its own
            found = [field_of(title, PRICE_FIELDS, sheet.options.columns) for title in titles]
            closes = [key(title) for title, f in zip(titles, found, strict=True) if f in _CLOSES]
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


def joined_names(sheet: Sheet, places: list[int]) -> dict[str, Places]:
    """Read headers such as `AAPL.Close`, `Close_AAPL` and `('Close', 'AAPL')`."""
    mapped = sheet.options.columns
    if any(field_of(sheet.header[place], [*_CLOSES, "ticker"], mapped) for place in places):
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
        found = find_columns(part, [*PRICE_FIELDS, "price_currency"])
        places = {field: own[at][1] for field, at in found.items()}
        if places.keys() & CLOSES:
            stocks[ticker] = places
        elif places:
            raise missing_column(part, "close")
    return stocks
