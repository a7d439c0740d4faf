"""An owner's recent purchases and sales, from brokers' files or our own."""

import json
import logging
from collections.abc import Iterator, Sequence
from datetime import date
from math import nan
from pathlib import Path

import pandas as pd

from hilotrack.core.assets import SHARES
from hilotrack.core.dates import trade_date_of
from hilotrack.importers.brokers.files import BrokerFile, open_broker_file
from hilotrack.importers.brokers.history import TRADES, Entry, entries_in
from hilotrack.importers.brokers.layouts import Skipped
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.sheets import is_path

COLUMNS = ["date", "account", "ticker", "side", "shares", "gain", "acquired", "disallowed", "fault"]
_TRADE = ["date", "ticker", "side"]


def read_trades(
    sources: Source | Sequence[Source], options: ReadOptions = DEFAULTS
) -> pd.DataFrame:
    """Return purchases and sales in date order. `gain` is NaN where a sale's result is not known.

    A trade that several sources list counts once. `disallowed` is the part of a loss that the
    broker has washed. A row that could not be read has the error as its `fault`, to be raised if
    its date, stock and account matter.
    """
    tables = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, pd.DataFrame) and list(source) == COLUMNS:
            tables.append(source)
            continue
        file = open_broker_file(source, options, "recent trades")
        tables.append(trades_in(file, _date_of_orders(source)))
        if file.skipped:
            logging.getLogger("hilotrack").info(
                f"{file.name}: {len(file.skipped):,} row(s) or table(s) that are no trades in "
                "stocks were skipped. `hilotrack check` lists them."
            )
    table = tables[0] if len(tables) == 1 else _once(tables)
    return table.sort_values("date", kind="stable", ignore_index=True)


def trades_in(file: BrokerFile, date_of_all: date | None = None) -> pd.DataFrame:
    """Read one open file as `read_trades` does."""
    by_table: dict[int, list[tuple[object, ...]]] = {}
    for entry in _trades(entries_in(file, date_of_all), file.skipped):
        line, side = entry.line, "sell" if entry.action == "sell" else "buy"
        # An option has the ticker of its stock in some files, and must not wash it.
        name = entry.ticker if entry.asset == SHARES else f"{entry.ticker} ({entry.asset})"
        gain = entry.gain if side == "sell" else nan
        row = entry.date, entry.account, name, side, abs(entry.shares), gain, line.acquired
        own = by_table.setdefault(id(entry.layout), [])
        own.append((*row, abs(line.disallowed), entry.fault))
    kinds: dict[str, object] = dict.fromkeys(COLUMNS, str) | dict.fromkeys(
        ["date", "acquired"], "M8[us]"
    )
    kinds |= dict.fromkeys(["shares", "gain", "disallowed"], float) | {"fault": object}
    tables = [
        pd.DataFrame(rows, columns=COLUMNS).astype(kinds) for rows in by_table.values() or [[]]
    ]
    return tables[0] if len(tables) == 1 else _once(tables)


def _trades(entries: list[Entry], skipped: list[Skipped]) -> Iterator[Entry]:
    for entry in entries:
        has_shares, reason = abs(entry.shares) > 0, ""
        if entry.is_cancelled:
            reason = "a trade that was cancelled"
        elif entry.asset != SHARES:  # only a result counts, toward the year's gains
            if entry.fault or entry.action != "sell" or not abs(entry.gain) > 0:
                reason = "a row of cash, a bond or an option"
        elif entry.action in TRADES:
            reason = "" if has_shares or entry.fault else "a trade of no shares"
        elif not (entry.fault and has_shares):
            reason = f"a row of the kind {entry.action or entry.line.side[:40]!r}"
        if reason:
            skipped.append(Skipped(entry.layout.where(entry.line), reason))
        else:
            yield entry


def _once(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Keep, of each account's trades in a stock on a day, the table that says most."""
    table = pd.concat(each.assign(source=n) for n, each in enumerate(tables)).reset_index(drop=True)
    faulty, table = table[table["fault"].notna()], table[table["fault"].isna()]
    named = table["account"].replace("", None).groupby([table[c] for c in _TRADE])
    sole = named.transform("first").where(named.transform("nunique").eq(1)).fillna("")
    owner = table["account"].mask(table["account"].eq(""), sole)
    told = table.assign(owner=owner, known=table["gain"].notna(), named=table["account"].ne(""))
    lists = told.groupby([*_TRADE, "owner", "source"])
    # Lists that differ in the number of shares are of different trades.
    told["total"] = lists["shares"].transform("sum").round(4)
    told["known"] = lists["known"].transform("all")
    told = told.sort_values(["known", "named", "source"])
    best = told.groupby([*_TRADE, "owner", "total"])["source"].transform("last")
    return pd.concat([table[table["source"].eq(best.sort_index())], faulty])[COLUMNS]


def _date_of_orders(source: Source) -> date | None:
    """Date a run's `orders.csv`, which has no such column, by the summary beside it."""
    if not is_path(source) or Path(source).name != "orders.csv":
        return None
    try:
        return trade_date_of(json.loads(Path(source).with_name("summary.json").read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return None
