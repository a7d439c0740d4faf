"""The folders of release 0.2 have no transactions. They are made here, from the other files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from hilotrack.accounts.days import day_number
from hilotrack.accounts.holdings import Row
from hilotrack.accounts.opening import transfers
from hilotrack.accounts.tax.fills import ORDERED
from hilotrack.accounts.tax.reported import (
    SAME_SHARES,
    own_label,
    renamed,
    reported_trades,
    year_amounts,
)
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.dates import trade_date_of
from hilotrack.importers import Source


def migrated(
    record: Mapping[str, Any], lots: Sequence[Row], recent_trades: Source | None
) -> list[Transaction]:
    """Return what a run left, as of its date. Only one under tax has lots and recent trades."""
    date = day_number(trade_date_of(record))
    if recent_trades is None:
        return [each for position in record["positions"] for each in _untaxed(position, date)]
    own = [*transfers(lots, "", date)]
    reported = reported_trades([recent_trades], ())
    label = record["settings"].get("account") or own_label(reported, own)
    amounts = year_amounts(TaxSettings(tax="us", **record["tax_carried"]), "", date)
    return [*_with_orders(renamed(reported, {label: ""}), record, date), *own, *amounts]


def _with_orders(
    reported: list[Transaction], record: Mapping[str, Any], date: int
) -> Iterator[Transaction]:
    """Mark the run's own orders, so that their fills in a broker's history do not count again."""
    planned = day_number(pd.Timestamp(record["settings"].get("as_of") or record["date"]))
    sold = defaultdict[str, float](float)
    for position in record["positions"]:
        sold[position["ticker"]] = position["shares_before"] - position["shares_after"]
    for each in reported:
        if each.account or each.date != planned:
            yield each
        elif each.type == "reported_buy":
            yield each._replace(refers_to=ORDERED)
        else:
            sold[each.ticker] -= each.shares
            yield each._replace(date=date, refers_to=ORDERED)
    for ticker, shares in sold.items():  # the result of these is in the year's amounts
        if shares > SAME_SHARES:
            yield Transaction(
                date, "", "reported_sale", ticker, shares, cost=0.0, refers_to=ORDERED
            )


def _untaxed(position: Mapping[str, Any], date: int) -> list[Transaction]:
    """Of an untaxed run's shares, only those that it bought have a known date."""
    ticker, after = position["ticker"], position["shares_after"]
    bought = max(after - max(position.get("shares_before", after), 0), 0)
    kept = after - bought
    parts = [
        Transaction(date, "", "transfer_in" if kept > 0 else "transfer_out", ticker, abs(kept)),
        Transaction(date, "", "transfer_in", ticker, bought, acquired=date),
    ]
    return [each for each in parts if each.shares]
