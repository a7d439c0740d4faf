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
    currencies_meant,
    one_account,
    one_date,
    sound,
)
from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.currencies import distinct, may_be_same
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
        if market is not None and market.fx is not None:
            return self._replace(rows=[at_cost_converted(row, market) for row in self.rows])
        currencies = distinct({row.currency for row in self.rows if row.cost > 0})
        if len(currencies) > 1:
            raise InputError(
                f"{self.source} has costs in {listed(sorted(currencies))}. Give --prices with "
                "their exchange rates, so that each is converted at the rate of its date."
            )
        of_stocks = distinct({row.currency for row in self.rows})
        is_mixed = len(of_stocks) == 1 and not may_be_same(min(of_stocks), self.cash_currency)
        if is_mixed and (market is None or market.currency is None):
            raise InputError(
                f"{self.source} has stocks in {min(of_stocks)} and cash in {self.cash_currency}. "
                "Give --prices and the account's --currency, and exchange rates if they differ."
            )
        return self._replace(currency=min(currencies, default=""))

    def without_foreign_costs(self, market: Market | None) -> Self:
        """Blank the costs that may be in another currency than the book's, to compare the rest."""
        has_rates = market is not None and market.fx is not None
        if not has_rates and len(distinct({row.currency for row in self.rows})) < 2:
            return self
        rows = []
        for row in self.rows:
            is_ours = market is not None and currencies_meant(row, market) == {market.currency}
            rows.append(row if is_ours or not row.currency else row._replace(cost=nan))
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
    cash, cash_currency = _cash(source, rows, stated)
    if others := [row.ticker for row in rows if row.asset not in (SHARES, CASH) and row.shares]:
        logging.getLogger("hilotrack").info(f"{source}: a book holds no {listed(others)}.")
    stocks = [
        row._replace(ticker=usual_spelling(row.ticker))
        for row in rows
        if row.asset == SHARES and row.shares
    ]
    return BrokersAccount(source, account, date, stocks, cash, cash_currency=cash_currency)


def _cash(source: str, rows: list[Row], stated: Stated) -> tuple[float | None, str]:
    """Return the cash, and its currency if the file names one. Foreign cash must be restated."""
    rows = [row for row in rows if row.asset == CASH]
    # A balance of zero is the same in any currency.
    rows = [r if abs(r.value) > 0 or abs(r.shares) > 0 else r._replace(currency="") for r in rows]
    units = distinct({row.currency for row in rows})
    account = "" if stated.market is None else stated.market.currency or ""
    if len(distinct({*units, account})) > 1:
        if stated.cash is None:
            raise InputError(
                f"{source} has cash in {listed(sorted(units))}. Give all of it with --cash, in "
                f"{account or 'the currency of the account'}."
            )
        return stated.cash, ""
    if (shown := cash_shown(rows)) is None:
        return stated.cash, ""
    _, whole = shown
    unit = min(units, default="")
    if stated.cash is not None and abs(whole - stated.cash) > 0.005:
        cause = f"{source} shows {whole:,.2f} of cash, and not {stated.cash:,.2f}."
        if unit.isalpha() and not account:
            cause += f" If the account is not in {unit}, give --prices and its --currency too."
        raise InputError(cause)
    return whole, unit
