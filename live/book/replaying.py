"""From the book's rows to an owner's transactions in order, and so to its ledger."""

from collections.abc import Collection, Sequence
from sqlite3 import Connection

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import LAST_DAY, as_date, new_year
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import in_order
from hilotrack.accounts.tax.reported import each_once, owner_tax, renamed, year_amounts
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.core.collector import collector_paused
from hilotrack.live.book.mandates import StoredMandate, household_of
from hilotrack.live.book.rows import select, turn_of
from hilotrack.live.book.storage import revision

OPENING = "opening-"
"""The start of the id of each transaction that comes from a broker's list of lots."""


def transactions_of(database: Connection, account: str, until: int = LAST_DAY) -> list[Transaction]:
    """Return an account's transactions up to a date, but for those that were reversed."""
    clauses = "WHERE account = ? AND date <= ? ORDER BY date, turn, ticker, id"
    rows = select(database, clauses, account, until)
    if undone := reversed_ids(database, account):
        return [each for each in rows if each.id not in undone and each.type != "reversal"]
    return rows


def reversed_ids(database: Connection, account: str) -> set[str]:
    """Return the ids of an account's transactions that have been reversed."""
    query = (
        "SELECT refers_to FROM transactions INDEXED BY reversals"
        " WHERE account = ? AND type = 'reversal'"
    )
    return {each for (each,) in database.execute(query, [account])}


def opening_date(database: Connection, account: str) -> int | None:
    """Return the date of the broker's lots that an account started from, if it did."""
    query = (
        "SELECT date, id FROM transactions INDEXED BY openings"
        f" WHERE account = ? AND id GLOB '{OPENING}*' ORDER BY date"
    )
    undone, rows = reversed_ids(database, account), database.execute(query, [account])
    return next((day for day, each in rows if each not in undone), None)


def owners_transactions(
    database: Connection, accounts: dict[str, TaxSettings], until: int = LAST_DAY
) -> list[Transaction]:
    """Merge the transactions of an owner's accounts, in an order that no import can change."""
    parts = [transactions_of(database, EVERY_ACCOUNT, until)]
    for name, settings in accounts.items():
        parts.append(own := transactions_of(database, name, until))
        if own and settings.tax is not None:
            since = max(own[0].date, new_year(settings.tax_year or as_date(own[0].date).year))
            parts.append([*year_amounts(settings, name, since)] if since <= until else [])
    if len(parts := [part for part in parts if part]) == 1:
        return parts[0]
    merged = [each for part in parts for each in part]
    merged.sort(key=lambda each: (each.date << 6) + turn_of(each))
    return merged


def owners_history(mandates: Sequence[StoredMandate], until: int = LAST_DAY) -> list[Transaction]:
    """Return the reported trades of an owner's mandates."""
    names = {each.account: each.account for each in mandates}
    lists = (renamed(history, names) for each in mandates if (history := each.history))
    return [each for each in each_once(lists) if each.date <= until]


@collector_paused()
def ledger_of(
    database: Connection,
    mandates: Sequence[StoredMandate],
    until: int = LAST_DAY,
) -> Ledger:
    """Replay an owner's accounts up to the end of a day."""
    settings = {each.account: each.tax for each in mandates}
    own = owners_transactions(database, settings, until)
    history = owners_history(mandates, until)
    return Ledger(owner_tax(settings), in_order(own, history) if history else own)


class LastReplay:
    """One replay serves all of an owner's accounts, until the book changes."""

    def __init__(self) -> None:
        self._last: tuple[object, Collection[str], Ledger] | None = None

    def balance(self, database: Connection, account: str, until: int) -> Balance:
        """Return an account's state at the end of a day."""
        key, last = (revision(database), until), self._last
        if last is None or last[0] != key or account not in last[1]:
            household = household_of(database, account)
            names = {each.account for each in household}
            last = self._last = key, names, ledger_of(database, household, until)
        return last[2].balance(account)
