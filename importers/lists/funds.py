"""Lists of an index's stocks, such as a fund's holdings: one file, or a folder of several dates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hilotrack.core.assets import SHARES
from hilotrack.core.errors import InputError
from hilotrack.core.tickers import on_market
from hilotrack.importers import assets
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.files import many_files
from hilotrack.importers.profile import profile_for
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.dates import dates_in, is_plain_date
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.records import records, saying
from hilotrack.importers.tables.sections import Section, open_sections, share_date_order
from hilotrack.importers.tables.sheets import Sheet, is_path

_OPTIONAL = ("country", "exchange", *assets.FIELDS)


def open_lists(
    source: Source, fields: Sequence[str], options: ReadOptions, name: str
) -> list[list[Section]]:
    """Give the tables of each file that have a ticker and `fields[0]`, or else its first table.

    Of a workbook's sheets for one date, the first counts. A file's name may give the date.
    """
    names = isinstance(source, list | tuple) and not all(isinstance(s, Path) for s in source)
    files: list[list[Section]] = []
    for file in (not names and many_files(source)) or [source]:
        sections = open_sections(file, ["ticker", "date", *fields, *_OPTIONAL], options, name)
        for sheet in (section.sheet for section in sections):
            sheet.adopt(profile_for(sheet.header, ["fund"], options.profile))
        needed = {"ticker", fields[0]}
        usable = [s for s in sections if find_columns(s.sheet, needed).keys() == needed]
        named = dates_in(Path(file).stem) if is_path(file) else []
        tabs: dict[str, str] = {}
        files.append([])
        for section in usable or sections[:1]:
            stated = section.stated or "".join((dates_in(section.tab) or named)[-1:])
            if tabs.setdefault(stated, section.tab) == section.tab:
                files[-1].append(replace(section, stated=stated))
    share_date_order([section for sections in files for section in sections])
    return files


def is_wide(sheet: Sheet) -> bool:
    """Tell whether a table has a row for each date and a column for each ticker."""
    return not find_columns(sheet, ["ticker"]) and any(is_plain_date(r[0]) for r in sheet.sample)


def listed_assets(section: Section, fields: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Read a list, with `stock` true for its stocks.

    One ticker on two exchanges, or in two countries, is two stocks.
    """
    table = records(section.sheet, ["ticker", *fields], [*optional, *_OPTIONAL])
    table["stock"] = _are_stocks(table, section)
    table["nameless"] = table["ticker"].str.strip("-").eq("")
    if "description" in table:  # a fund keeps its cash in a money fund, which has no ticker
        table["stock"] &= ~(table["nameless"] & saying(table["description"], "cash"))
    twice = table.duplicated(list(table.filter(["ticker", "date", "start"])), keep=False)
    twice &= table["stock"] & ~table["nameless"]
    if places := list(table.filter(["exchange", "country"])):
        listings = table.loc[twice, ["ticker", *places]]
        differ = listings.drop_duplicates().duplicated("ticker", keep=False)
        listings = listings[listings["ticker"].isin(listings["ticker"][differ.index[differ]])]
        names = [on_market(*row) for row in listings.to_numpy()]
        table.loc[listings.index, "ticker"] = pd.array(names, dtype=str)
    return table


def _are_stocks(table: pd.DataFrame, section: Section) -> pd.Series:
    """CASH is also a bank, and in a bare list any name in capitals is a ticker."""
    names = table["ticker"]
    if {*assets.FIELDS}.isdisjoint(table) and not says(section.heading, "heading"):
        in_capitals = names.str.fullmatch(r"[A-Z]+")
        return in_capitals | ~saying(names, "cash_row")
    titles = table.get("description", names)[names.eq("CASH")]
    is_bank = titles.str.fullmatch(r"(?i)(?!.*(cash|dollar|usd)).*\w.*").all()
    group = section.heading if says(section.heading, "heading") else ""
    rows = table.reindex(columns=["ticker", *assets.FIELDS], fill_value="").to_numpy()
    kinds = [
        assets.asset_of(ticker, kind or group, *terms, is_priced=ticker == "CASH" and is_bank)
        for ticker, kind, *terms in rows
    ]
    return pd.Series(kinds, table.index, str).eq(SHARES)


def with_date(table: pd.DataFrame, section: Section) -> pd.DataFrame:
    """Date a list by its own column, or else by its title or its name."""
    if "date" not in table:
        if not section.stated:
            raise InputError(
                f"{section.sheet.name} has no date column, and no date in its title or its name. "
                "Say when the list was true, as in holdings-2024-06-28.csv."
            )
        return table.assign(date=pd.Series(section.date(), table.index, "M8[us]"))
    require(table[table["stock"] & ~table["nameless"]], "date", section.sheet.name)
    return table


def require(table: pd.DataFrame, field: str, name: str) -> None:
    """Refuse a row in which a field is empty."""
    for ticker in table["ticker"][table[field].isna()][:1]:
        raise InputError(f"{name}: a row for {ticker} has no {field}.")
