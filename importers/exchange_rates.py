"""Exchange rates: the ECB's history, FRED's series, Yahoo's pairs, or a plain table."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from hilotrack.core.currencies import Quotes
from hilotrack.core.dates import date_index
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import key
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.files import many_files, read_prices, stem
from hilotrack.importers.series import dated_table
from hilotrack.importers.tables.columns import date_column, not_a_date, not_a_number
from hilotrack.importers.tables.names import STANDARD, field_of
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sheets import Sheet, is_path, open_sheet

_WORDS = STANDARD["exchange_rates"]
_FRED = re.compile(r"DEX(\w\w)(\w\w)")
_PER = re.compile(r"([A-Z]{3})[ _]PER[ _]([A-Z]{3})")
_PAIR = re.compile(r"([A-Z]{3})[-/._ ]?([A-Z]{3})(?:[=_]X| CURNCY)?")
_AGAINST_THE_DOLLAR = re.compile(r"([A-Z]{3})[=_]X")
_OF_A_DOWNLOAD = re.compile(r"(_D)?( ?\(\d+\))?$")
_ENOUGH_CURRENCIES = 3
_CODE = re.compile(r"[A-Z]{3}")


def read_exchange_rates(source: Source, options: ReadOptions) -> list[Quotes]:
    """Read a file, a folder, a list or a mapping of them, or a pandas object."""
    if isinstance(source, Mapping):
        named = [(str(name), table) for name, table in source.items()]
    else:
        tables = many_files(source) or (source if isinstance(source, list | tuple) else [source])
        named = [(stem(Path(each)) if is_path(each) else "", each) for each in tables]
    return [quotes for name, table in named for quotes in _quotes_in(table, name, options)]


def has_exchange_rates(sheet: Sheet) -> bool:
    """Tell whether a file's titles, or its name, are those of well-known currencies or pairs."""
    if {"currency", "rate"} <= _places(sheet).keys():
        return not any(field_of(title, ["ticker", "account"], {}) for title in sheet.header)
    known = {"", *_WORDS["fred"].values()}
    pairs = [_pair(title) for title in sheet.header[1:] if title]
    are_known = [pair is not None and known.issuperset(pair) for pair in pairs]
    if None not in pairs and are_known:
        return all(are_known) or sum(are_known) >= _ENOUGH_CURRENCIES
    return "=X" in Path(sheet.name).name.upper()


def _places(sheet: Sheet) -> dict[str, int]:
    """Find the columns of a table with a row for each date and currency."""
    titles = [*map(key, sheet.header)]
    is_of_pairs = any(title.endswith("pair") for title in titles)
    return {
        field: place
        for place, title in enumerate(titles)
        for field in ("base", "currency", "rate")
        if title in _WORDS[field].split() or (is_of_pairs and (field, title) == ("rate", "close"))
    }


def _quotes_in(source: Source, name: str, options: ReadOptions) -> Iterator[Quotes]:
    sheet = open_sheet(source, ["date", "close", "rate", "currency"], options, "fx")
    places = _places(sheet)
    titles = [*sheet.header, *(cell for row in sheet.neighbours for cell in row)]
    if {"currency", "rate"} <= places.keys():
        series = _long(sheet, places)
    elif any(field_of(title, ["close"], options.columns) for title in titles):
        series = {
            ticker: pd.Series(bars.values["close"], date_index(bars.days), float)
            for ticker, bars in read_prices(source, options).items()
        }
    else:
        series = dict(dated_table(sheet).items())
    for title, rates in series.items():
        pair = _pair(title) or (_pair(name) if len(series) == 1 else None)
        if pair is None:
            raise InputError(
                f"{sheet.name}: which exchange rate is {title[:40]!r}? It has "
                f"{listed(map(repr, series))}. Name each like EURUSD, for the dollars that one "
                "euro buys. The name of a file with one rate will do."
            )
        yield Quotes(*pair, _one_a_day(rates.dropna(), title, sheet.name), sheet.name)


def _pair(title: str) -> tuple[str, str] | None:
    """Return the base, or "" if a title has none, and the currency that it is quoted in."""
    text = _OF_A_DOWNLOAD.sub("", title.strip().upper())
    if found := _FRED.fullmatch(text):
        currency, base = (_WORDS["fred"].get(code) for code in found.groups())
        return (base, currency) if base and currency else None
    if found := _PER.fullmatch(text):
        return found[2], found[1]
    if found := _AGAINST_THE_DOLLAR.fullmatch(text):
        return "USD", found[1]
    if _CODE.fullmatch(text) and text not in _WORDS["no_currency"].split():
        return "", text
    if (found := _PAIR.fullmatch(text)) and {*found.groups()} & {*_WORDS["fred"].values()}:
        return found[1], found[2]
    return None


def _long(sheet: Sheet, places: dict[str, int]) -> dict[str, pd.Series]:
    """Read a table with a row for each date and currency, or pair."""
    date = date_column(sheet)
    rows = Rows(sheet, [date, *places.values()])
    days, rates = rows.dates(date), rows.numbers([places["rate"]])[places["rate"]]
    titles = rows.texts(places["currency"])
    if "base" in places:
        titles = rows.texts(places["base"]) + titles
    kept = rows.data(places["currency"]) & ~np.isnan(rates)
    for row in np.flatnonzero(kept & np.isnat(days))[:1]:
        raise not_a_date(sheet, rows.cell(row, date))
    for row in np.flatnonzero(kept & np.isinf(rates))[:1]:
        raise not_a_number(sheet, places["rate"], titles[row], rows.cell(row, places["rate"]))
    return dict(iter(pd.Series(rates, date_index(days))[kept].groupby(titles[kept])))


def _one_a_day(rates: pd.Series, title: str, name: str) -> pd.Series:
    by_day = rates.groupby(level=0)
    for day, _ in by_day.nunique()[lambda counts: counts > 1][:1].items():
        raise InputError(f"{name} has two rates for {title} on {day:%Y-%m-%d}. Keep one of them.")
    return by_day.first()
