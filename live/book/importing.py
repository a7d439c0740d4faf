"""Adding transactions to the book: each only once, and all of an import or none.

A transaction is known by its account and its id. One that has no id gets a hash of its content, so
the same row is recognised in any later file.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from sqlite3 import Connection

from hilotrack.accounts.days import as_date
from hilotrack.accounts.opening import transfers
from hilotrack.accounts.transaction_files import TransactionFile
from hilotrack.accounts.transactions import EVERY_ACCOUNT, LAYOUT, Transaction, flow
from hilotrack.core.errors import InputError, listed
from hilotrack.live.book.mandates import AccountNames
from hilotrack.live.book.orders import as_fills, is_order_id
from hilotrack.live.book.replaying import (
    OPENING,
    opening_date,
    reversed_ids,
    transactions_of,
)
from hilotrack.live.book.rows import insert, select
from hilotrack.live.book.snapshots import BrokersAccount

_ID = LAYOUT.index("id")

Fault = Callable[[int, str], InputError]


def add_file(database: Connection, file: TransactionFile) -> dict[str, int]:
    """Add the transactions that the book lacks, and count them by account."""
    names, places = AccountNames(database), defaultdict(list)
    for place, each in enumerate(file.transactions):
        places[each.account].append(place)
    accounts: dict[str, list[int]] = defaultdict(list)
    for name, own in places.items():
        try:
            accounts[names.for_import(name)] += own
        except InputError as error:
            raise file.fault(own[0], f"{error} Add it to the book's accounts first") from None

    added = {}
    for account, own in accounts.items():

        def fault(place: int, cause: str, own: list[int] = own) -> InputError:
            return file.fault(own[place], cause)

        rows = [file.transactions[place] for place in own]
        rows = [
            each if each.account == account else each._replace(account=account) for each in rows
        ]
        _refuse_before_opening(database, account, rows, fault)
        rows = as_fills(database, account, list(_identified(database, account, rows, fault)), fault)
        added[account] = insert(database, rows)
    return added


def add_opening(database: Connection, held: BrokersAccount) -> dict[str, int]:
    """Start an account from a broker's lots and cash."""
    if held.date is None:
        raise InputError(f"{held.source} lists positions. Give the date on which they were held.")
    account = AccountNames(database).for_import(held.account)
    rows = [*transfers(held.rows, account, held.date)]
    rows += [flow(held.date, account, held.cash)] if held.cash else []
    counts = Counter[tuple[object, ...]]()
    rows = [each._replace(id=OPENING + _hashed(each, counts)) for each in rows]
    earlier = [
        each
        for each in transactions_of(database, account)
        if each.date < held.date or each.id.startswith(OPENING)
    ]
    if {each.id for each in earlier} - {each.id for each in rows}:
        raise InputError(
            f"{held.source} lists positions, but {account} has transactions from "
            f"{as_date(earlier[0].date)} on, so its shares would count twice. Reconcile the book "
            "with that file instead. Nothing was added."
        )
    return {account: insert(database, rows)}


def reverse(database: Connection, transaction: str, account: str | None) -> str:
    """Undo a transaction by a new one, and return its account."""
    found = select(database, "WHERE id = ?", transaction)
    found = [each for each in found if account in (None, each.account)]
    if not found:
        raise InputError(f"The book has no transaction with the id {transaction!r}.")
    if len(found) > 1:
        names = listed(each.account for each in found)
        raise InputError(f"{names} each have a transaction {transaction!r}. Name the account.")
    if (wrong := found[0]).type == "reversal":
        raise InputError("A reversal stands. To restore its transaction, add it under a new id.")
    if wrong.id in reversed_ids(database, wrong.account):
        raise InputError(f"{transaction!r} has already been reversed.")
    reversal = Transaction(wrong.date, wrong.account, "reversal", wrong.ticker, refers_to=wrong.id)
    insert(database, [reversal._replace(id=f"{wrong.id}-reversed")])
    return wrong.account


def _refuse_before_opening(
    database: Connection, account: str, rows: Sequence[Transaction], fault: Fault
) -> None:
    if account == EVERY_ACCOUNT or (opened := opening_date(database, account)) is None:
        return
    undone = reversed_ids(database, account)
    for place, each in enumerate(rows):
        if each.date < opened and each.id not in undone and each.type != "reversal":
            cause = f"{account} starts from its lots of {as_date(opened)}, which already include it"
            raise fault(place, f"{cause}. Give earlier trades as the account's recent_trades")


def _identified(
    database: Connection, account: str, rows: Sequence[Transaction], fault: Fault
) -> Iterator[Transaction]:
    """Give each row its id, and refuse one whose id another transaction has."""
    counts, seen = Counter[tuple[object, ...]](), dict[str, Transaction]()
    undone = reversed_ids(database, account)
    for place, each in enumerate(rows):
        if is_order_id(each.id):  # an order may have several fills
            each = each._replace(id="", refers_to=each.id)
        if not each.id:
            yield Transaction._make((*each[:_ID], _hashed(each, counts), *each[_ID + 1 :]))
            continue
        stored = select(database, "WHERE id = ? AND account = ?", each.id, account)
        other = seen.setdefault(each.id, stored[0] if stored else each)
        if _content(other) == _content(each):
            yield each
        elif each.id in undone:  # the correction of a transaction that was reversed
            yield each._replace(id=f"{each.id}-{_hashed(each, Counter())[:6]}")
        else:
            cause = (
                f"its id, {each.id!r}, is that of another {other.type}, of {as_date(other.date)}"
            )
            raise fault(place, f"{cause}. Reverse that one if it is wrong, or give a new id")


def _content(each: Transaction) -> tuple[object, ...]:
    """Return what tells a transaction from its account's others. Books rely on this staying so."""
    amount = 0.0 if each.type in ("buy", "sell") else each.amount
    target = each.refers_to if each.type == "reversal" else ""
    return (each.date, *each[2:6], amount, *each[7:_ID], target)


def _hashed(each: Transaction, counts: Counter[tuple[object, ...]]) -> str:
    """Equal rows of one import are separate transactions, so they are numbered."""
    counts[content := _content(each)] += 1
    text = repr((each.account, content, counts[content]))
    return "t" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
