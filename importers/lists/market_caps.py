"""Market values, from a file of their own or from a column of the prices."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.currencies import currency_of
from hilotrack.core.dates import date_index
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.tickers import usual_spelling
from hilotrack.core.us_stocks import SHARE_CLASSES
from hilotrack.importers.lists.funds import is_wide, listed_assets, open_lists, with_date
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.series import dated_table
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.records import records

_SAME_VALUE = 0.01  # the classes' prices differ a little


def read_market_caps(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Give market values by date and ticker, from lists or a wide table; zero where none is."""
    files = open_lists(source, ["market_cap"], options, "market_caps")
    sections = [section for sections in files for section in sections]
    name = sections[0].sheet.name if len(files) == 1 else str(source)
    if len(files) == 1 and is_wide(sections[0].sheet):
        caps = dated_table(sections[0].sheet)
    else:
        table = pd.concat(
            with_date(listed_assets(s, ["market_cap"], ["date"]), s) for s in sections
        )
        table = table.loc[table["stock"] & ~table["nameless"], ["date", "ticker", "market_cap"]]
        table = table.dropna().drop_duplicates()
        for row in table[table.duplicated(["date", "ticker"])][:1].itertuples():
            raise InputError(
                f"{name} has two market values for {row.ticker} on {row.date:%Y-%m-%d}. Keep one."
            )
        caps = table.pivot(index="date", columns="ticker", values="market_cap")
    for row, column in np.argwhere(caps.to_numpy() < 0)[:1]:
        raise InputError(
            f"{name}: {caps.columns[column]} on {caps.index[row]:%Y-%m-%d} has a negative market "
            "value. Correct it, or leave it empty."
        )
    if not (dated := (caps > 0).any(axis=1)).any():
        raise InputError(f"{name} gives no stock a market value.")
    _refuse_firms_twice(caps, name, any("name" in key(title) for title in sections[0].sheet.header))
    return caps[dated].fillna(0.0)


def currencies_of_caps(source: Source, options: ReadOptions) -> set[tuple[str, str]]:
    """Return the pairs of ticker and currency in lists of market values, if all name any."""
    found = set()
    for sections in open_lists(source, ["market_cap"], options, "market_caps"):
        for section in sections:
            if "listing_currency" not in find_columns(section.sheet, ["listing_currency"]):
                return set()
            table = records(section.sheet, ["ticker", "listing_currency"]).drop_duplicates()
            found |= set(zip(table["ticker"], table["listing_currency"], strict=True))
    return {(ticker, currency_of(unit)) for ticker, unit in found}


def _refuse_firms_twice(caps: pd.DataFrame, name: str, names_firms: bool) -> None:
    """Some vendors give each class of a firm's shares the value of the whole firm.

    Exactly equal values are an even split of it, unless they come in a vendor's list of firms.
    """
    spelled = {usual_spelling(ticker): ticker for ticker in caps}
    classes = [*SHARE_CLASSES, *((t, f"{t[:-1]}B") for t in spelled if t.endswith("-A"))]
    for group in classes:
        for one, other in combinations([spelled[t] for t in group if t in spelled], 2):
            ratios = (caps[one] / caps[other]).replace([0, np.inf], np.nan).dropna()
            gap = (ratios - 1).abs().median()
            if gap < _SAME_VALUE and (gap > 0 or names_firms):
                raise InputError(
                    f"{name} gives {one} and {other} the same market value, so each seems to carry "
                    "that of the whole firm, which would count twice. Give each class its own "
                    "part, or keep one of them. If they are right, give them as index weights."
                )


def take_market_caps(stocks: Mapping[str, Bars]) -> pd.DataFrame | None:
    """Take the prices' column of market values out of them, as `read_market_caps` gives it."""
    columns = {}
    for ticker, bars in stocks.items():
        if (caps := bars.values.pop("market_cap", None)) is not None and (known := caps > 0).any():
            column = pd.Series(caps[known], date_index(bars.days[known]), dtype=float)
            columns[ticker] = column[~column.index.duplicated(keep="last")]
    return pd.concat(columns, axis=1, sort=True).fillna(0.0) if columns else None
