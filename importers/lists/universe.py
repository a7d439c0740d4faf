"""The files that describe an index's stocks: sectors, weights and splits."""

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.tickers import looks_like_ticker
from hilotrack.importers.lists.funds import is_wide, listed_assets, open_lists, require, with_date
from hilotrack.importers.lists.members import read_members
from hilotrack.importers.lists.splits import read_splits
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.series import dated_table
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.names import in_percent
from hilotrack.importers.tables.records import matching, one_each
from hilotrack.importers.tables.sections import Section

__all__ = ["read_index_weights", "read_members", "read_sectors", "read_splits"]


def read_sectors(source: Source, options: ReadOptions) -> pd.Series:
    """Give the sector of each ticker that has one. Of several dates, the latest counts."""
    files = open_lists(source, ["sector", "weight"], options, "sectors")
    name = files[0][0].sheet.name if len(files) == 1 else str(source)
    sections = [section for sections in files for section in sections]
    tables = [listed_assets(section, ["sector"], []) for section in sections]
    if (
        len(files) > 1
        or len({section.stated for section in sections}) > 1
        or _has_dates(sections[0], tables[0])
    ):
        tables = [with_date(listed_assets(s, ["sector"], ["date"]), s) for s in sections]
    table = pd.concat(tables, ignore_index=True)
    unknown = table["sector"].map(key).isin(["", "unassigned", "na"])
    table = table[table["stock"] & ~unknown & ~table["ticker"].str.fullmatch("-+")]
    if table.empty:
        raise InputError(f"{name} gives no stock a sector: that column is empty. Use another file.")
    if "date" in table:
        table = table[table["date"] == table.groupby("ticker")["date"].transform("max")]
    # "Health care" and "health care." are one sector, under its commonest spelling.
    counts = table["sector"].value_counts()
    ranked = sorted(counts.index, key=lambda name: (counts[name], -len(name.encode())))
    spelling = {key(name): name for name in ranked}
    return one_each(table.assign(sector=table["sector"].map(key).map(spelling)), "sector", name)


def _has_dates(section: Section, table: pd.DataFrame) -> bool:
    return bool(table["ticker"].duplicated().any() and find_columns(section.sheet, ["date"]))


def read_index_weights(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Give the stocks' weights as fractions, by date and ticker, from lists or a wide table."""
    files = open_lists(source, ["weight"], options, "index_weights")
    sheet = files[0][0].sheet
    if len(files) == 1 and is_wide(sheet):
        weights = dated_table(sheet).fillna(0.0)
        return weights.div(_units(weights.sum(axis=1), weights.min(axis=1), sheet.name), axis=0)
    lists = [_weights(sections) for sections in files]
    # The same download may have been saved twice.
    table = pd.concat(lists).drop_duplicates()
    name = str(source) if len(files) > 1 else sheet.name
    _refuse_duplicates(table, name)
    if (table.groupby("date")["weight"].sum() > 1.5).any():
        raise InputError(f"{name} has the lists of two funds for one date. Keep one fund's.")
    if table.empty:
        raise InputError(f"{name} gives no stock a weight.")
    return table.pivot(index="date", columns="ticker", values="weight").fillna(0.0)


def _weights(sections: list[Section]) -> pd.DataFrame:
    """Read one file's weights, whose unit shows in their sum with the cash."""
    sheet = sections[0].sheet
    table = pd.concat([_listed_weights(section) for section in sections], ignore_index=True)
    stocks = table[table["stock"] & table["weight"].ne(0)]
    nameless = stocks["nameless"]
    _refuse_duplicates(stocks[~nameless & stocks["weight"].notna()], sheet.name)
    sums = table.dropna(subset="weight").groupby("date")["weight"].sum()
    # Some funds give fractions under a title in percent, as does a workbook's cell that shows 5%.
    is_marked = any("%" in cell for row in sheet.sample for cell in row if cell[:1].isdigit())
    twice = any(map(in_percent, sheet.header)) and not is_marked and sums.max() < 0.02
    scale = 100 if twice else 1
    units = _units(sums * scale, stocks.groupby("date")["weight"].min(), sheet.name) / scale
    short = (sums / units < 0.98).reindex(stocks["date"], fill_value=False).to_numpy()
    require(stocks[short], "weight", sheet.name)
    stocks = stocks.assign(
        ticker=stocks["ticker"].mask(nameless, "(no ticker)"),
        weight=stocks["weight"] / stocks["date"].map(units),
    ).dropna(subset="weight")
    return stocks.groupby(["date", "ticker"], as_index=False)["weight"].sum()


def _listed_weights(section: Section) -> pd.DataFrame:
    table = listed_assets(section, ["weight"], ["date", "value"])
    # An empty weight is checked against the sum, unless the row is only a remark.
    table = table[table["weight"].notna() | matching(table["ticker"], looks_like_ticker)]
    if "value" in table:  # it is exact where the weight is rounded to zero
        values, weights = table["value"], table["weight"]
        exact = values * (weights / values)[weights > 0].median()
        table["weight"] = weights.mask(
            weights.eq(0) & exact.between(0, weights[weights > 0].min()), exact
        )
    others = table["weight"][~table["nameless"]].sum()
    return with_date(
        table[~(table["nameless"] & np.isclose(table["weight"], others, rtol=0.01))], section
    )


def _units(sums: pd.Series, least: pd.Series, name: str) -> pd.Series:
    """Give what stands for the whole on each date: 1 or 100."""
    for date in least.index[least < 0][:1]:
        raise InputError(f"{name} gives a stock a negative weight on {date:%Y-%m-%d}.")
    for date, total in sums[~(sums.between(0.5, 1.05) | sums.between(50, 105))][:1].items():
        raise InputError(
            f"{name}: the weights of {date:%Y-%m-%d} add up to {total:g}. Give the whole index on "
            "each date, in fractions or percent."
        )
    return pd.Series(np.where(sums > 2, 100, 1), sums.index)


def _refuse_duplicates(table: pd.DataFrame, name: str) -> None:
    for row in table[table.duplicated(["date", "ticker"])][:1].itertuples():
        raise InputError(
            f"{name} has duplicate rows for {row.ticker} on {row.date:%Y-%m-%d}. Keep one weight "
            "for each stock, and one list for each date."
        )
