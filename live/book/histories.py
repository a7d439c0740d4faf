"""Adding a broker's own history, which may restate what the book already has."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from sqlite3 import Connection

from hilotrack.accounts.action_log import SAME_ACTION_DAYS
from hilotrack.accounts.days import day_number
from hilotrack.accounts.transaction_checks import checked_transactions
from hilotrack.accounts.transactions import CORPORATE_ACTIONS, EVERY_ACCOUNT, Transaction
from hilotrack.core.assets import SHARES
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import reduced
from hilotrack.core.tickers import usual_spelling
from hilotrack.importers.brokers.files import BrokerFile
from hilotrack.importers.brokers.history import Entry, entries_in
from hilotrack.importers.brokers.transactions import as_transactions
from hilotrack.live.book import importing
from hilotrack.live.book.cancellations import Cancellations
from hilotrack.live.book.mandates import AccountNames
from hilotrack.live.book.orders import orders_of
from hilotrack.live.book.replaying import opening_date, transactions_of


def add_history(database: Connection, file: BrokerFile, account: str | None) -> dict[str, int]:
    """Add the transactions that the book lacks, and count them by account."""
    added: dict[str, int] = {}
    for_all = transactions_of(database, EVERY_ACCOUNT)
    for name, entries in _by_account(database, file, account).items():
        entries = _after_opening(database, name, entries, file.name)
        cancellations = Cancellations(database, name, entries)
        # Of a cancellation, the usual fault is that the file lacks its trade.
        entries = [e for e in entries if not (e.fault and cancellations.undo_earlier(e))]
        table, fault, sources = as_transactions(entries)
        checked = checked_transactions(table, fault, name)
        booked = transactions_of(database, name)
        _require_corporate_actions(entries, [*booked, *for_all])
        _refuse_restated(checked.transactions, sources, booked)
        added[name] = importing.add_file(database, checked).get(name, 0)
        for row, each in zip(checked.transactions, sources, strict=True):
            if each.cancelled_by:
                cancellations.undo(each.cancelled_by, row)
        added[name] += cancellations.added
    return added


def _after_opening(
    database: Connection, account: str, entries: list[Entry], source: str
) -> list[Entry]:
    """Leave out the rows that the account's opening positions include."""
    if (opened := opening_date(database, account)) is None:
        return entries
    later = [each for each in entries if not each.date or day_number(each.date) > opened]
    later += _fills_of(database, account, opened, entries)
    kept = set(later)
    for each in entries:
        if each.cancelled_by and each.cancelled_by in kept and each not in kept:
            raise each.cancelled_by.refused(
                f"it cancels a trade of {each.date}, which the positions that {account} starts "
                "from include. Start it from later positions. Nothing was added"
            )
    if earlier := len(entries) - len(later):
        logging.getLogger("hilotrack").info(
            f"{source}: {earlier:,} row(s) were skipped, since the positions that {account} starts "
            "from include them."
        )
    return later


def _by_account(
    database: Connection, file: BrokerFile, wanted: str | None
) -> dict[str, list[Entry]]:
    """Sort the rows by the book's accounts. `wanted` names a file's only one, or picks one."""
    names, accounts = AccountNames(database), defaultdict(list)
    entries = entries_in([file])
    labels = {(each.account, each.line.account_name) for each in entries}
    found = {label: names.find(label[0]) or names.find(label[1]) or label[0] for label in labels}
    for each in entries:
        accounts[found[each.account, each.line.account_name]].append(each)
    if wanted is not None and len(accounts) == 1:
        (label, own), *_ = accounts.items()
        if names.find(label) not in (None, names.find(wanted)):
            raise InputError(f"{file.name} is of the account {label}, and not of {wanted}.")
        return {names.for_import(wanted): own}
    if wanted is not None and accounts:
        picked = {name: own for name, own in accounts.items() if reduced(name) == reduced(wanted)}
        if not picked:
            raise InputError(f"{file.name} has the accounts {listed(accounts)}, and not {wanted}.")
        return {names.for_import(name): own for name, own in picked.items()}
    if "" in accounts:
        raise InputError(f"{file.name} has transactions without an account. Name the account.")
    return {names.for_import(name): own for name, own in accounts.items()}


def _fills_of(
    database: Connection, account: str, opened: int, entries: Sequence[Entry]
) -> list[Entry]:
    """Return the opening day's trades in stocks that were ordered from its positions."""
    ordered = {
        (usual_spelling(each.order.ticker), each.order.side)
        for each in orders_of(database, account)
        if each.date == opened
    }
    of_the_day = (each for each in entries if each.date and day_number(each.date) == opened)
    return [each for each in of_the_day if (usual_spelling(each.ticker), each.action) in ordered]


def _require_corporate_actions(entries: Sequence[Entry], booked: Sequence[Transaction]) -> None:
    """A history shows the shares that an action moved, but not its ratio or the cost that moves."""
    actions = [each for each in booked if each.type in CORPORATE_ACTIONS]
    for entry in entries:
        if (
            entry.action == "corporate"
            and entry.asset == SHARES
            and entry.date
            and entry.has_effect
        ):
            day, ticker = day_number(entry.date), usual_spelling(entry.ticker)
            near = [each for each in actions if abs(each.date - day) <= SAME_ACTION_DAYS]
            is_a_number = not ticker or any(map(str.isdigit, ticker))  # old shares go by CUSIP
            if not any(is_a_number or ticker in (each.ticker, each.new_ticker) for each in near):
                raise entry.refused(
                    f"{(entry.line.side or entry.line.description)[:60]!r} is a corporate action "
                    f"of {ticker or 'a stock'} on {entry.date}, and the file lacks its terms. Add "
                    "it first, as a split, merger, spin_off or rename. Nothing was added"
                )


def _refuse_restated(
    rows: Sequence[Transaction], sources: Sequence[Entry], booked: Sequence[Transaction]
) -> None:
    """Refuse a day's trades in a stock that the book has from another kind of export."""

    def trades(transactions: Sequence[Transaction]) -> Counter[tuple[object, ...]]:
        return Counter(importing.content_of(t) for t in transactions if t.type in ("buy", "sell"))

    in_file, in_book = trades(rows), trades(booked)
    new, old = in_file - in_book, in_book - in_file
    shares: dict[tuple[object, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for side, counts in enumerate((new, old)):
        for (day, kind, ticker, count, *_), times in counts.items():
            shares[day, kind, ticker][side] += count * times  # type: ignore[operator]
    for row, entry in zip(rows, sources, strict=True):
        here, there = shares.get((row.date, row.type, row.ticker), (0, 0))
        if here and there:
            raise entry.refused(
                f"the book has a {row.type} of {there:g} {row.ticker} on that day which this file "
                "lacks, so it may be the same trade from another export. Reverse that one, or "
                "leave this row out. Nothing was added"
            )
