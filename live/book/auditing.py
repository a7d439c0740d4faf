"""Holding the book against the outside: a broker's figures, and the prices."""

from collections.abc import Collection, Iterator, Sequence
from math import nan
from sqlite3 import Connection

from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.opening import respelled
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.live.book.mandates import AccountNames, household_of, households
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
from hilotrack.live.book.replaying import LAST_DAY, ledger_of, owners_transactions, transactions_of
from hilotrack.live.book.snapshots import BrokersAccount
from hilotrack.market.market import Market

_RECENT = 200


class Audit:
    """Reconciles accounts, and keeps the outcome in the book."""

    def __init__(self, database: Connection, market: Market | None = None) -> None:
        self._database, self._market = database, market
        self._proposals = None if market is None else Proposals(market)
        self._last: tuple[int, Collection[str], Ledger] | None = None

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
        if self._last is None or self._last[0] != until or account not in self._last[1]:
            household = household_of(database, account)
            self._last = (
                until,
                {m.account for m in household},
                ledger_of(database, household, until),
            )
        balance = self._last[2].balance(account)
        found = differences(balance, shown, Evidence())
        if found:
            found = differences(balance, shown, self._evidence(account, until))
        query = "SELECT max(date) FROM transactions WHERE account = ?"
        latest = database.execute(query, [account]).fetchone()[0] or 0
        return Reconciliation(date, latest if date is None else date, shown, found)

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


def proposed(database: Connection, market: Market) -> Iterator[Transaction]:
    """Yield what the prices show and each account lacks."""
    proposals = Proposals(market)
    for household in households(database):
        for mandate in household:
            yield from _lacking(database, mandate.account, market, proposals, LAST_DAY)


def _lacking(
    database: Connection, account: str, market: Market, proposals: Proposals, until: int
) -> list[Transaction]:
    own = owners_transactions(database, {account: TaxSettings()}, until)
    in_book = {each.ticker for each in own} | {each.new_ticker for each in own}
    own = respelled(own, market.history.places)
    found = proposals.lacking(own, [account])
    held = Ledger(OwnerTax(), own).balance(account).lots.keys()
    found += proposals.unlisted_splits(own, account, held - {e.ticker for e in found if e.ratio})
    return respelled(found, in_book)
