"""Holding the book against the outside: a broker's figures, and the prices."""

import logging
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from math import nan
from sqlite3 import Connection

from hilotrack.accounts.days import LAST_DAY, as_date
from hilotrack.accounts.opening import respelled, tickers_in
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.core.errors import InputError
from hilotrack.live.book.mandates import AccountNames, households
from hilotrack.live.book.orders import orders_of
from hilotrack.live.book.proposals import Proposals
from hilotrack.live.book.reconciling import (
    Difference,
    Evidence,
    Reconciliation,
    Shown,
    differences,
    last_reconciliation,
    record_reconciliation,
)
from hilotrack.live.book.replaying import (
    LastReplay,
    owners_transactions,
    transactions_of,
)
from hilotrack.live.book.snapshots import BrokersAccount
from hilotrack.market.market import Market

_RECENT = 200


class Audit:
    """Reconciles accounts, and keeps the outcome in the book."""

    def __init__(self, database: Connection, market: Market | None = None) -> None:
        self._database, self._market = database, market
        self._proposals = None if market is None else Proposals(market)
        self._replays = LastReplay()

    def compare(self, accounts: Sequence[BrokersAccount], names: AccountNames) -> list[Difference]:
        """Compare each account that a broker's file has."""
        found, known = [], []
        for held in accounts:
            if names.find(held.account) is None:
                why = "The broker has this account, and the book does not."
                found.append(Difference(held.account, "account", "", nan, nan, why))
            else:
                known.append(held)
        owners = dict(self._database.execute("SELECT name, owner FROM accounts"))
        for held in sorted(known, key=lambda each: (owners[each.account], each.account)):
            done = self._compared(held.account, held.date, Shown.of(held))
            if _supersedes(held, last_reconciliation(self._database, held.account)):
                record_reconciliation(self._database, held.account, done)
            found += done.differences
        return sorted(found, key=lambda each: each.account)

    def recheck(self, changed: Collection[str]) -> None:
        """Compare again with the broker's last figures, where new transactions may close a gap."""
        query = "SELECT name FROM accounts ORDER BY owner, name"
        for (name,) in self._database.execute(query).fetchall() if changed else ():
            if name in changed or EVERY_ACCOUNT in changed:
                last = last_reconciliation(self._database, name)
                # Figures without a date cannot be held against a book that has moved on.
                if last and (last.differences or last.date is not None):
                    done = self._compared(name, last.date, last.shown)
                    if done.differences != last.differences:
                        record_reconciliation(self._database, name, done)

    def _compared(self, account: str, date: int | None, shown: Shown) -> Reconciliation:
        database, until = self._database, LAST_DAY if date is None else date
        balance = self._replays.balance(database, account, until)
        found = differences(balance, shown, Evidence())
        if found:
            found = differences(balance, shown, self._evidence(account, until))
        if date is not None:
            return Reconciliation(date, date, shown, found)
        latest = max((each.date for each in transactions_of(database, account)), default=0)
        return Reconciliation(None, latest, shown, found)

    def _evidence(self, account: str, until: int) -> Evidence:
        orders = [each for each in orders_of(self._database, account) if each.closes <= until]
        unfilled = [
            e.rest for e in orders if e.closes == orders[-1].closes and e.status != "filled"
        ]
        lacking = []
        if self._market is not None and self._proposals is not None:
            lacking = _lacking(self._database, account, self._market, self._proposals, until)
        recent = transactions_of(self._database, account, until)[-_RECENT:]
        return Evidence(unfilled, [each for each in lacking if each.date <= until], recent)


def _supersedes(held: BrokersAccount, last: Reconciliation | None) -> bool:
    """An older file closes no difference, and one without cash closes none in cash."""
    if held.date is not None and as_date(held.date) > date.today() + timedelta(days=1):
        raise InputError(f"{held.source} is dated {as_date(held.date)}, which is in the future.")
    if last is None:
        return True
    if held.date is not None and last.date is not None and held.date < last.date:
        message = f"{held.account} keeps its later reconciliation, of {as_date(last.date)}."
        logging.getLogger("hilotrack").info(message)
        return False
    if held.cash is None and any(each.kind == "cash" for each in last.differences):
        raise InputError(
            f"The cash of {held.account} differed last time, and {held.source} shows none. Give it."
        )
    return True


def proposed(database: Connection, market: Market) -> Iterator[Transaction]:
    """Yield what the prices show and each account lacks."""
    proposals = Proposals(market)
    for household in households(database):
        for mandate in household:
            yield from _lacking(database, mandate.account, market, proposals, LAST_DAY)


def _lacking(
    database: Connection, account: str, market: Market, proposals: Proposals, until: int
) -> list[Transaction]:
    settings = {account: TaxSettings()}
    in_book = tickers_in(owners_transactions(database, settings, until))
    own = owners_transactions(database, settings, until, market.history.places)
    return respelled(proposals.lacking(own, [account]), in_book)
