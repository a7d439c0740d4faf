"""A broker's positions, lots and cash on one date, by account."""

import logging
from collections.abc import Iterator
from math import nan
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hilotrack.accounts.days import as_date, day_number
from hilotrack.accounts.holdings import (
    Label,
    Row,
    at_cost_converted,
    by_account,
    cash_shown,
    one_account,
    one_date,
    sound,
)
from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.currencies import distinct
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import reduced
from hilotrack.core.tickers import usual_spelling
from hilotrack.importers.brokers.files import BrokerFile
from hilotrack.importers.brokers.positions import positions_in
from hilotrack.live.book.mandates import AccountNames
from hilotrack.market.market import Market


class BrokersAccount(NamedTuple):
    """What a broker shows for one account. The date and the cash may be unknown."""

    source: str
    account: str
    date: int | None
    rows: list[Row]
    cash: float | None
    currency: str = ""
    """That of the costs, if the file names one and they have not been converted."""
    cash_currency: str = ""

    def at_converted_costs(self, market: Market | None) -> Self:
        """Convert the costs into the account's currency, at the rates of the market."""
        if market is not None:
            return self._replace(rows=[at_cost_converted(row, market) for row in self.rows])
        currencies = distinct({row.currency for row in self.rows if row.cost > 0} - {""})
        if len(currencies) > 1:
            raise InputError(
                f"{self.source} has costs in {listed(sorted(currencies))}. Give the prices with "
                "their exchange rates, so that each is converted at the rate of its date."
            )
        return self._replace(currency=next(iter(currencies - {"$"}), ""))

    def without_foreign_costs(self, market: Market | None) -> Self:
        """Blank the costs that may be in another currency than the book's, to compare the rest."""
        currencies = {row.currency for row in self.rows} - {""}
        if market is not None and market.fx is not None:
            currencies -= {market.currency}
        elif len(distinct(currencies)) < 2:
            return self
        rows = [row._replace(cost=nan) if row.currency in currencies else row for row in self.rows]
        return self._replace(rows=rows)


class Stated(NamedTuple):
    """What the user says of a file, where the file does not say it."""

    account: str | None = None
    date: int | None = None
    cash: float | None = None
    market: Market | None = None


def snapshots_in(file: BrokerFile, stated: Stated, names: AccountNames) -> Iterator[BrokersAccount]:
    """Yield each account of an export, under its name in the book if it has one."""
    name, table = file.name, positions_in(file)
    accounts = by_account(table) or {Label("", ""): []}
    if stated.account is not None:
        rows = one_account(table, stated.account if len(accounts) > 1 else None, name)
        label = next(iter(accounts))
        if (
            len(accounts) == 1
            and (other := _account(label, names))
            and other != names.find(stated.account)
        ):
            raise InputError(f"{name} is of the account {other}, and not of {stated.account}.")
        accounts = {Label("", stated.account): rows}
    if Label("", "") in accounts:
        raise InputError(f"{name} has positions without an account. Name the account.")
    if stated.cash is not None and len(accounts) > 1:
        raise InputError(f"{name} has several accounts, so give each one's cash in it, as a row.")
    merged: dict[str, tuple[str, list[Row]]] = {}  # a file may spell one account in several ways
    for label, rows in accounts.items():
        account = _account(label, names) or label.number or label.name
        merged.setdefault(reduced(account), (account, []))[1].extend(rows)
    for account, rows in merged.values():
        yield _snapshot(name, account, sound(rows), stated)


def _account(label: Label, names: AccountNames) -> str | None:
    return next(filter(None, map(names.find, filter(None, (*label, str(label))))), None)


def _snapshot(source: str, account: str, rows: list[Row], stated: Stated) -> BrokersAccount:
    written = None if stated.date is None else pd.Timestamp(as_date(stated.date))
    rows, date = one_date(rows, written, pd.Timestamp.now()), stated.date
    if dates := [row.snapshot for row in rows if row.snapshot is not None]:
        date = day_number(pd.Timestamp(np.max(dates))) if date is None else date
    cash_rows = [row for row in rows if row.asset == CASH]
    units = sorted({row.currency for row in cash_rows if row.value or row.shares} - {"", "$"})
    shown = cash_shown(rows if stated.cash is not None else cash_rows)
    if len(units) > 1 and stated.cash is None:
        raise InputError(
            f"{source} has cash in {listed(units)}. Give it in the account's currency."
        )
    if shown and stated.cash is not None and abs(shown[1] - stated.cash) > 0.005:
        raise InputError(f"{source} shows {shown[1]:,.2f} of cash, and not {stated.cash:,.2f}.")
    if others := [row.ticker for row in rows if row.asset not in (SHARES, CASH) and row.shares]:
        logging.getLogger("hilotrack").info(f"{source}: a book holds no {listed(others)}.")
    stocks = [
        row._replace(ticker=usual_spelling(row.ticker))
        for row in rows
        if row.asset == SHARES and row.shares
    ]
    found = BrokersAccount(source, account, date, stocks, shown[1] if shown else stated.cash)
    return found._replace(cash_currency=units[0]) if shown and units else found
