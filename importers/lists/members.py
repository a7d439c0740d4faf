"""Who is in an index when: as spells, as a list for each date, or as changes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hilotrack.core.dates import date_index
from hilotrack.core.errors import InputError
from hilotrack.importers.lists.funds import is_wide, listed_assets, open_lists, require, with_date
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.dates import is_plain_date
from hilotrack.importers.tables.records import records, saying
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sections import Section
from hilotrack.importers.tables.sheets import Sheet

_FIELDS = ("ticker", "start", "end", "date", "change", "joins", "leaves", "weight")
_TICK = re.compile(r"(?i)true|yes|y|x|[0.,]*[1-9].*")


def read_members(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Give spells of membership: `ticker`, `start` and `end`, where NaT leaves a side open."""
    files = open_lists(source, _FIELDS, options, "members")
    sections = [section for sections in files for section in sections]
    sheet = sections[0].sheet
    named = find_columns(sheet, ["ticker", "start", "end", "weight"])
    if len(files) == 1 and "ticker" not in named:
        if sides := _columns_of_changes(sheet):
            table = records(sheet, ["date"], sides).melt(
                "date", var_name="side", value_name="ticker"
            )
            table = _one_a_row(table.assign(joins=table["side"].eq("joins")))
            return _apply_changes(table, sheet.name)
        if is_wide(sheet):
            return _spells(_ticked(sheet))
    dates = {section.stated for section in sections}
    listed = len(files) > 1 or len(dates) > 1 or ("weight" in named and any(dates))
    if listed and not {"start", "end"} <= named.keys():
        lists = [with_date(_stocks(section, ["date", "change"]), section) for section in sections]
        table = _marked(pd.concat(lists, ignore_index=True), sheet.name)
        return _apply_changes(table, sheet.name) if "joins" in table else _from_lists(table)
    table = pd.concat([_stocks(section, _FIELDS[1:5]) for section in sections], ignore_index=True)
    if "date" in table and "start" not in table:
        require(table, "date", sheet.name)
        table = _one_a_row(table)
    if {"start", "end"}.isdisjoint(table):
        table = _marked(table, sheet.name)
        if "joins" in table:
            return _apply_changes(table, sheet.name)
    if "date" in table and "start" not in table:
        if "end" not in table and ("member" in table or table["ticker"].duplicated().any()):
            return _from_lists(table)
        table = table.rename(columns={"date": "start"})
    return _as_spells(table, sheet)


def _stocks(section: Section, optional: Sequence[str]) -> pd.DataFrame:
    table = listed_assets(section, [], optional)
    return table[table["stock"] & ~table["nameless"]]


def _one_a_row(table: pd.DataFrame) -> pd.DataFrame:
    """Spread a cell with several tickers over as many rows."""
    table = table.assign(ticker=table["ticker"].str.split(r"\s*[,;]\s*")).explode("ticker")
    table["ticker"] = table["ticker"].str.strip("[]'\" ")
    return table[table["ticker"].str.strip("-").ne("")].reset_index(drop=True)


def _columns_of_changes(sheet: Sheet) -> list[str]:
    """Name the columns of tickers that join and leave. In a wide table, ADD and OUT are stocks."""
    places = find_columns(sheet, ["joins", "leaves"])
    return list(places) if len(places) == 2 and len(sheet.header) < 10 else []


def _marked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Read a column that says who joins or leaves, as `joins`, or who is in, as `member`."""
    if "change" not in table:
        return table
    cells = table["change"].fillna("")
    said = {word: saying(cells, word) for word in ("joins", "leaves", "yes", "no")}
    if said["no"].all():  # an empty column
        return table
    if (said["yes"] | said["no"]).all():
        if "date" not in table:
            return table[said["yes"]]
        table = table.assign(member=said["yes"]).sort_values("date", kind="stable")
        before = table.groupby("ticker")["member"].shift(fill_value=False)
        if (table["member"] & before).any():  # the mark is repeated, so each date is a whole list
            return table
        return table.assign(joins=table["member"])[table["member"] | before]
    if not (said["joins"] | said["leaves"]).any() and cells.str.contains(r"\d").any():
        return table  # a change in price
    for row in table[~(said["joins"] | said["leaves"])][:1].itertuples():
        raise InputError(
            f"{name}: does {row.ticker} join or leave? Write added or removed, not {row.change!r}."
        )
    if "date" not in table:
        raise InputError(f"{name} lists changes to the index, but has no date column.")
    return table.assign(joins=said["joins"])


def _apply_changes(changes: pd.DataFrame, name: str) -> pd.DataFrame:
    """Follow an index from its first list, which the earliest additions must be."""
    require(changes, "date", name)
    changes = changes[["ticker", "date", "joins"]].drop_duplicates()
    since: dict[str, pd.Timestamp] = {}
    spells = []
    for ticker, date, joins in changes.sort_values(["date", "joins"]).itertuples(index=False):
        if joins:
            since.setdefault(ticker, date)
        elif ticker in since:
            spells.append((ticker, since.pop(ticker), date))
        else:
            raise InputError(
                f"{name} lists changes, but no first list of members: {ticker} is removed on "
                f"{date:%Y-%m-%d} without having been added. Add every member on the first date, "
                "or give ticker, start and end."
            )
    spells += [(ticker, date, pd.NaT) for ticker, date in since.items()]
    table = pd.DataFrame(spells, columns=["ticker", "start", "end"])
    return table.astype({"start": "datetime64[us]", "end": "datetime64[us]"})


def _from_lists(table: pd.DataFrame) -> pd.DataFrame:
    lists = table.assign(member=table.get("member", True)).groupby(["date", "ticker"])["member"]
    return _spells(lists.any().unstack(fill_value=False))


def _as_spells(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    named = find_columns(sheet, ["ticker", "start", "end", "date"])
    for place, name in enumerate(sheet.header):
        unused = place not in named.values() and "end" not in table
        if unused and any(is_plain_date(row[place]) for row in sheet.sample):
            raise InputError(
                f"{sheet.name}: what are the dates in {name!r}? Name the columns start and end, "
                "or give --column start=HEADER --column end=HEADER."
            )
    table = table.reindex(columns=["ticker", "start", "end"])
    table = table.astype({"start": "datetime64[us]", "end": "datetime64[us]"})
    for row in table[table["end"] < table["start"]][:1].itertuples():
        raise InputError(
            f"{sheet.name}: {row.ticker} leaves on {row.end:%Y-%m-%d}, before it joins on "
            f"{row.start:%Y-%m-%d}. Are the two columns swapped?"
        )
    return table


def _ticked(sheet: Sheet) -> pd.DataFrame:
    """Read a wide table with True, or a number above zero, for each member."""
    places = [place for place, name in enumerate(sheet.header) if name and place]
    rows = Rows(sheet, [0, *places])
    ticks = {sheet.header[place]: rows.matching(place, _TICK.fullmatch) for place in places}
    table = pd.DataFrame(ticks, date_index(rows.dates(0)))
    return table[table.index.notna()].sort_index()


def _spells(inside: pd.DataFrame) -> pd.DataFrame:
    """Turn lists of members, each valid until the next, into spells."""
    steps = np.diff(inside.to_numpy(dtype=np.int8).T, prepend=0, append=0)
    dates = np.append(inside.index.to_numpy(), np.datetime64("NaT", "us"))
    (stocks, starts), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    return pd.DataFrame(
        {"ticker": inside.columns[stocks], "start": dates[starts], "end": dates[ends]}
    )
