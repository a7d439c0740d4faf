"""The holdings that today's orders start from: read, matched to the market, and checked."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from math import nan
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hilotrack import importers
from hilotrack.accounts.holdings import Holdings, Row, match_holdings, one_account, one_date
from hilotrack.accounts.transactions import Transaction, from_columns, from_saved
from hilotrack.core.errors import InputError
from hilotrack.core.folders import is_intact, read_manifest
from hilotrack.live.migration import migrated
from hilotrack.live.result import Rebalance
from hilotrack.live.share_counts import check_share_counts
from hilotrack.market.market import Market


class Export(NamedTuple):
    """One account's rows, as they were read."""

    name: str
    rows: list[Row]
    record: Mapping[str, Any] | None = None
    """The summary of the run that wrote them, if one did."""
    transactions: Sequence[Transaction] = ()
    """All that this run left. The account's own have no name."""


def read_export(
    source: importers.Source | None,
    known: Collection[str],
    options: importers.ReadOptions,
    account: str | None = None,
) -> Export:
    """Read one account from a file, a table, shares by ticker or an earlier result."""
    name = str(source) if isinstance(source, str | PathLike) else "The holdings"

    def rows_of(table: importers.Source, wanted: str | None = None) -> list[Row]:
        return one_account(importers.read_holdings(table, options, tickers=known), wanted, name)

    if isinstance(source, Rebalance):
        rows, record = rows_of(source.holdings, account), source.summary()
        if (table := source.stored("transactions")) is not None:
            return Export(name, rows, record, from_columns(table))
        lots, trades = source.stored("lots"), source.stored("recent_trades")
        lot_rows = [] if lots is None else rows_of(lots)
        return Export(name, rows, record, migrated(record, lot_rows, trades))

    rows = rows_of({} if source is None else source, account)
    if (summary := _earlier_run(source)) is None:
        return Export(name, rows)
    folder, is_taxed = Path(name).resolve().parent, "tax_carried" in summary
    is_stored, lot_rows = (folder / "transactions.csv").exists(), []
    if is_taxed and not (is_stored and is_intact(folder, "lots.csv")):
        lot_rows = one_account(
            importers.read_holdings(folder / "lots.csv", tickers=known), None, name
        )
    if "transactions.csv" in read_manifest(folder)["files"] and not is_intact(
        folder, "transactions.csv"
    ):
        raise InputError(
            f"{folder / 'transactions.csv'} was edited or removed, so the account's past is not "
            "known. Restore it, or give the broker's export as the holdings."
        )
    if is_stored and is_intact(folder, Path(name).resolve().name):
        # Unless the user has edited its lots, the transactions know them better.
        rows = [row._replace(acquired=None, cost=nan) for row in rows]
    if is_stored:
        return Export(
            name, _by_lot(rows, lot_rows), summary, from_saved(folder / "transactions.csv")
        )
    recent = folder / "recent_trades.csv" if is_taxed else None
    return Export(name, rows, summary, migrated(summary, lot_rows, recent))


def _by_lot(rows: list[Row], edited: list[Row]) -> list[Row]:
    """Put the lots of an edited `lots.csv` in the place of each holding that they add up to."""
    by_ticker = defaultdict(list)
    for lot in edited:
        by_ticker[lot.ticker].append(lot)

    def expanded(row: Row) -> list[Row]:
        own = by_ticker[row.ticker]
        same = row.acquired is None and abs(sum(lot.shares for lot in own) - row.shares) < 1e-6
        return own if same else [row]

    return [each for row in rows for each in expanded(row)]


def checked_holdings(
    export: Export,
    market: Market,
    known: Collection[str],
    not_ours: Collection[str],
    written: date | None,
) -> Holdings:
    """Give today's holdings. `written` is the date on which the counts were true, if known."""
    true_on = pd.Timestamp(written) if written else None
    rows = one_date(export.rows, true_on, market.dates[-1])
    held = match_holdings(rows, market, known, not_ours, export.name)
    return held._replace(
        events=check_share_counts(held.rows, market, true_on, export.record) + held.events
    )


def _earlier_run(source: importers.Source | None) -> Mapping[str, Any] | None:
    """Find the summary of the run that wrote these holdings, if one did."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).resolve().with_name("summary.json")
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        if "orders.csv" in read_manifest(path.parent)["files"]:
            raise InputError(f"{path} cannot be read, so splits cannot be checked.") from error
        return None
    return record if isinstance(record, dict) and record.get("kind") == "rebalance" else None
