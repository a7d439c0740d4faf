"""Accounts as brokers export them: the positions among a statement's tables, a row for each lot."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.tickers import looks_like_ticker
from hilotrack.importers.brokers import assets
from hilotrack.importers.brokers.account_names import name_accounts
from hilotrack.importers.brokers.amounts import with_amounts
from hilotrack.importers.brokers.lots import only_lots
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import find_columns, not_a_date
from hilotrack.importers.tables.dates import AmbiguousDates, is_plain_date
from hilotrack.importers.tables.names import field_of, says
from hilotrack.importers.tables.records import days_of, matching, records, saying
from hilotrack.importers.tables.sections import Section, open_sections
from hilotrack.importers.tables.sheets import Sheet

_OPTIONAL = (
    *("account", "account_name", "as_of", "acquired", "date", "side", "level", *assets.FIELDS),
    *("cost", "unit_cost", "quote", "value", "quote_currency", "cash_balance"),
)
_COLUMNS = [
    *("account", "account_name", "snapshot", "date", "ticker", "asset", "shares"),
    *("acquired", "cost", "price", "currency", "value"),
]
_ONE_STOCK = re.compile(r"(?i)(\S+) Lot Details")


def read_holdings(
    source: Source, options: ReadOptions = DEFAULTS, *, tickers: Collection[str] = ()
) -> pd.DataFrame:
    """Read the lots of every account, on every date that the source has.

    The columns are `account` and `account_name`; `snapshot`, the date of the list that the row is
    part of; `date`, on which its count was true; `ticker`; `asset`, which is shares, cash,
    derivative or bond; `shares`; `acquired`; `cost`, of the whole lot; and the broker's `price`,
    `currency` and `value`. What is not given is empty.
    `tickers` are stocks for sure, though named CASH.
    """
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["ticker", "shares"], dtype=object)
    sections = open_sections(source, ["ticker", "shares", "trade", *_OPTIONAL], options, "holdings")
    chosen = _position_sections(sections)
    parts = [_positions(section, set(tickers), len(chosen) > 1) for section in chosen]
    name_accounts(sections, dict(zip(map(sections.index, chosen), parts, strict=True)))
    layouts = [tuple(filter(None, section.sheet.header)) for section in chosen]
    table = pd.concat(
        [part.assign(layout=layouts.index(own)) for part, own in zip(parts, layouts, strict=True)],
        ignore_index=True,
    )
    return only_lots(table, chosen[0].sheet.name)[_COLUMNS].reset_index(drop=True)


def _position_sections(sections: Sequence[Section]) -> list[Section]:
    """Choose the tables of quantities that are not trades. Failing those, one to complain of."""
    counted = [section for section in sections if find_columns(section.sheet, ["shares"])]
    if any(section.label for section in counted):
        chosen = [s for s in counted if key(s.label).endswith("openpositions")]
    else:
        chosen = [section for section in counted if not _trade_sign(section)]
    if counted and not chosen:
        raise _trades(counted[0], counted[0].label or _trade_sign(counted[0]))
    chosen = [section for section in chosen if section.sheet.sample] or chosen[:1]
    return chosen or [max(sections, key=lambda s: len(find_columns(s.sheet, ["ticker"])))]


def _trade_sign(section: Section) -> str:
    """Give the header, heading or cell which shows that a table lists trades, or ""."""
    sheet = section.sheet
    signs = [title for title in sheet.header if field_of(title, ["trade"], {})]
    signs += [title for title in (section.heading, section.tab) if says(title, "trades")]
    for place, title in enumerate(sheet.header):
        if field_of(title, ["side"], sheet.options.columns) or key(title) == "type":
            signs += [row[place] for row in sheet.sample if says(row[place], "trade")]
    return signs[0] if signs else ""


def _trades(section: Section, sign: str) -> InputError:
    return InputError(
        f"{section.sheet.name} lists trades, not positions: it has {sign!r}. Export the account's "
        "positions, or give ticker and shares for what it holds now."
    )


def _positions(section: Section, tickers: set[str], one_of_many: bool) -> pd.DataFrame:
    """Read one table, in which totals still stand beside their lots."""
    sheet = section.sheet
    titled = [found[1] for row in section.notes if (found := _ONE_STOCK.match(row[0]))]
    named = find_columns(sheet, ["ticker", "description"])
    if "ticker" not in named and (titled or (one_of_many and named)):
        table = records(sheet, ["shares"], _OPTIONAL)
        table["ticker"] = titled[-1] if titled else table["description"]
    else:
        table = records(sheet, ["ticker", "shares"], _OPTIONAL)
    given = set(table)
    table = table.assign(**{field: "" for field in _OPTIONAL if field not in given})
    for side in table["side"][saying(table["side"], "trade")][:1]:
        raise _trades(section, side)
    short = saying(table["side"], "short")
    table["shares"] = table["shares"].mask(short, -table["shares"].abs())
    for field in ("account", "account_name"):  # some are named only on their first row
        table[field] = table[field].replace("", None).ffill().fillna("")
    if "cash_balance" in given:
        table = _with_cash_as_rows(table, sheet.name)
    table = _lots_below_stocks(table, tickers)
    table["asset"] = assets.asset_kinds(table, section, tickers)
    table = with_amounts(table, sheet)
    is_cash = saying(table["ticker"], "cash_row")
    table.loc[is_cash & (table["shares"].isna() | table["price"].eq(1)), "asset"] = assets.CASH
    return _dated(_complete(table, sheet.name), section, given)


def _with_cash_as_rows(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Turn a column of cash, in which an account may repeat its balance, into a row for each."""
    stated = table[table["cash_balance"].str.contains(r"\d")]
    stated = stated.drop_duplicates(["account", "account_name", "as_of", "cash_balance"])
    if stated.duplicated(["account", "account_name", "as_of"]).any():
        raise InputError(f"{name} gives one account several amounts of cash. Keep one of them.")
    blank = dict.fromkeys([*assets.FIELDS, "acquired", "cost", "unit_cost", "quote", "level"], "")
    rows = stated.assign(
        **blank, ticker="cash balance", shares=np.nan, value=stated["cash_balance"]
    )
    positions = table[table["ticker"].ne("") | table["shares"].notna()]
    return pd.concat([positions, rows], ignore_index=True)


def _lots_below_stocks(table: pd.DataFrame, tickers: set[str]) -> pd.DataFrame:
    """Give each row its ticker and its level, where a lot has only a date in place of the first."""
    # Two stars mark a money-market sweep. On a stock, they are only a footnote.
    bare = table["ticker"].str.rstrip("*")
    names = bare.where(bare.isin(tickers), table["ticker"])
    dated = matching(names, lambda name: is_plain_date(name) and not name.isdigit())
    acquired = table["acquired"].mask(dated, names)
    below = dated | (names.eq("") & matching(acquired, is_plain_date))
    total = saying(table["level"], "total") | saying(acquired, "total")
    level = np.select([total, dated | saying(table["level"], "lot")], ["total", "lot"], "")
    names = names.mask(below).ffill().fillna("")
    return table.assign(ticker=names, acquired=acquired, level=level)


def _complete(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Leave out remarks and unnamed totals, and refuse a position that lacks a cell."""
    names, shares = table["ticker"], table["shares"]
    other = table["asset"].ne(assets.SHARES)
    remarks = shares.isna() & ~matching(names, looks_like_ticker) & ~other
    # A bare ticker may head options that are named only by their size, expiry and strike.
    options = table["asset"].eq("derivative") & names.str.match(r"\d+ ")
    remarks |= shares.isna() & options.shift(-1, fill_value=False)
    nameless = names.str.strip("-").eq("")
    counted = shares.where(~nameless & table["asset"].ne(assets.CASH))
    own_sums = counted.groupby(table["account"]).transform("sum")
    sums = nameless & (np.isclose(shares, counted.sum()) | np.isclose(shares, own_sums))
    sums |= names.str.contains(r"(?i)\s(?:sub)?total$|^(?:sub)?total for\s")
    table = table.assign(ticker=names.mask(nameless, table["description"]))[~(remarks | sums)]
    for row in table[(table["ticker"].eq("") | table["shares"].isna()) & ~other[table.index]][
        :1
    ].itertuples():
        lack = f"{row.ticker} has no quantity" if row.ticker else "a quantity has no ticker"
        raise InputError(f"{name}: {lack}. Fill it in, or remove the row.")
    return table


def _dated(table: pd.DataFrame, section: Section, given: Collection[str]) -> pd.DataFrame:
    """Say of each row which list it is part of, when its count was true, and when it was bought."""
    sheet = section.sheet
    acquired = snapshot = pd.Series(pd.NaT, table.index, "M8[us]")
    with _if_clear():
        acquired = days_of(table["acquired"], sheet)
    with _if_clear():
        snapshot = pd.Series(section.date(), table.index, "M8[us]")
    date = snapshot
    if "as_of" in given:
        date = days_of(table["as_of"], sheet)
        for text in table["as_of"][date.isna() & table["as_of"].str.strip("-").ne("")][:1]:
            raise not_a_date(sheet, text)
        date = date.ffill().bfill()
        snapshot = _snapshots(table.assign(date=date), sheet)
    elif "date" in given:
        date = table["date"].fillna(snapshot)
        by_date = (table["account"] + table["ticker"]).groupby(table["date"]).agg(set).tolist()
        repeats = sum(bool(one & other) for one, other in pairwise(by_date))
        if 2 * repeats > len(by_date) - 1 > 0:
            if "acquired" not in given:
                title = sheet.header[find_columns(sheet, ["date"])["date"]]
                raise InputError(
                    f"{sheet.name} lists the same stocks on several dates. If each date has the "
                    f"whole account, give --column as_of={title!r}; if they are purchases, give "
                    f"--column acquired={title!r}."
                )
            snapshot = date
        elif len(by_date) > 1 and "acquired" not in given:
            acquired = table["date"]
    return table.assign(snapshot=snapshot, date=date, acquired=acquired)


def _snapshots(table: pd.DataFrame, sheet: Sheet) -> pd.Series:
    """Give each row's list. Dates that share no stock are those of single prices, in one list."""
    dates = table.groupby(["account", "account_name"])["date"]
    if table.groupby(["account", "account_name", "ticker"])["date"].nunique().gt(1).any():
        return table["date"]
    if (dates.max() - dates.min()).gt(pd.Timedelta(days=7)).any():
        title = sheet.header[find_columns(sheet, ["as_of"])["as_of"]]
        raise InputError(
            f"{sheet.name} has other stocks on each of its dates. If all of them are held now, "
            f"give --column date={title!r}; if not, keep only the latest date."
        )
    return dates.transform("max")


@contextmanager
def _if_clear() -> Iterator[None]:
    """Leave dates unknown if their order is: orders can do without them."""
    try:
        yield
    except AmbiguousDates as error:
        logging.getLogger("hilotrack").info(f"{error} Until then, they count as unknown.")
