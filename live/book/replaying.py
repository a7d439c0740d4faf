"""From the book's rows to an owner's transactions in order, and so to its ledger."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from sqlite3 import Connection

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import LAST_DAY, as_date, new_year
from hilotrack.accounts.ledger import OVERSOLD, Ledger, Mismatch
from hilotrack.accounts.opening import in_order, respelled, tickers_in
from hilotrack.accounts.tax.reported import each_once, owner_tax, renamed, year_amounts
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS, TaxSettings
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.core.collector import collector_paused
from hilotrack.live.book.mandates import StoredMandate, household_of
from hilotrack.live.book.rows import select, turn_of
from hilotrack.live.book.storage import revision
from hilotrack.live.book.tidying import tidied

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
    database: Connection,
    accounts: dict[str, TaxSettings],
    until: int = LAST_DAY,
    priced: Collection[str] = (),
) -> list[Transaction]:
    """Merge the transactions of an owner's accounts, in an order that no import can change.

    They are spelled as the `priced` tickers are. Without those, the orders show that spelling.
    """
    parts = [transactions_of(database, EVERY_ACCOUNT, until)]
    for name, settings in accounts.items():
        parts.append(own := transactions_of(database, name, until))
        if own and settings.tax is not None and settings.model_fields_set & {*YEAR_AMOUNTS}:
            year = settings.tax_year or as_date(_first_trade(database, own, until)).year
            since = max(own[0].date, new_year(year))
            parts.append([*year_amounts(settings, name, since)] if since <= until else [])
    merged = [*chain.from_iterable(parts)]
    if sum(map(bool, parts)) > 1:
        merged.sort(key=lambda each: (each.date << 6) + turn_of(each))
    return tidied(merged, priced or _ordered_tickers(database, accounts))


def _ordered_tickers(database: Connection, accounts: Collection[str]) -> set[str]:
    query = "SELECT DISTINCT ticker FROM orders WHERE account = ?"
    return {ticker for name in accounts for (ticker,) in database.execute(query, [name])}


def _first_trade(database: Connection, own: Sequence[Transaction], until: int) -> int:
    """Return the date of an account's first trade or order. Without one, it is yet to come."""
    query = "SELECT min(date) FROM orders WHERE account = ?"
    (ordered,) = database.execute(query, [own[0].account]).fetchone()
    traded = next((each.date for each in own if each.type in ("buy", "sell")), None)
    dates = [date for date in (ordered, traded) if date is not None]
    return min(dates, default=own[-1].date if until == LAST_DAY else until)


def mismatches_of(ledger: Ledger, account: str, allows_short: bool) -> Iterator[Mismatch]:
    """Yield each of an account's transactions that does not fit what it held."""
    for each in ledger.mismatches:
        transaction = each.transaction
        names_a_lot = transaction.acquired is not None or bool(transaction.lots)
        # A short that is transferred may have a date and a cost of its own.
        is_short = each.cause == OVERSOLD and (
            transaction.type == "transfer_out" or (transaction.type == "sell" and not names_a_lot)
        )
        if transaction.account == account and not (is_short and allows_short):
            yield each


def mismatch_faults(ledger: Ledger, account: str, allows_short: bool) -> Iterator[str]:
    """Describe each of those, with its remedy."""
    for transaction, cause in mismatches_of(ledger, account, allows_short):
        remedy = "reverse it and add it as it should be"
        yield f"Its {transaction} {cause}. Add what is missing, or {remedy}."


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
    if history := owners_history(mandates, until):
        own = in_order(own, respelled(history, tickers_in(own)))
    return Ledger(owner_tax(settings), own)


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
