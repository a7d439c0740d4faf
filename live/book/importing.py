"""Adding transactions to the book: each only once, and all of an import or none.

A transaction is known by its account and its id. One that has no id gets a hash of its content, so
the same row is recognised in any later file.
"""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from hilotrack.accounts.days import as_date
from hilotrack.accounts.ledger import CASH_SIGNS
from hilotrack.accounts.lots import named_lots
from hilotrack.accounts.opening import transfers
from hilotrack.accounts.transaction_checks import TransactionFile
from hilotrack.accounts.transactions import EVERY_ACCOUNT, LAYOUT, Transaction, flow
from hilotrack.core.errors import Fault, InputError, listed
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
_HASHED_ID = re.compile("t[0-9a-f]{16}")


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
        rows = list(_identified(database, account, rows, fault))
        _refuse_twins(database, account, rows, fault)
        rows = as_fills(database, account, rows, fault)
        _refuse_in_opening(database, account, rows, fault)
        added[account] = insert(database, rows)
        if undone := reversed_ids(database, account) & {each.id for each in rows}:
            logging.getLogger("hilotrack").info(
                f"{len(undone):,} row(s) of {account} stay reversed. A new id would restore one."
            )
    return added


def add_opening(database: Connection, held: BrokersAccount) -> dict[str, int]:
    """Start an account from a broker's lots and cash."""
    if held.date is None:
        raise InputError(f"{held.source} lists positions. Give the date on which they were held.")
    account = AccountNames(database).for_import(held.account)
    rows = [
        each if each.cost is None else each._replace(currency=held.currency)
        for each in transfers(held.rows, account, held.date)
    ]
    if held.cash:
        rows.append(flow(held.date, account, held.cash)._replace(currency=held.cash_currency))
    booked, undone = transactions_of(database, account), reversed_ids(database, account)
    opening = Counter(content_of(each) for each in booked if each.id.startswith(OPENING))
    if opening - Counter(map(content_of, rows)) or any(_is_included(e, rows) for e in booked):
        raise InputError(
            f"{held.source} lists positions, but {account} has transactions from "
            f"{as_date(booked[0].date)} on, so its shares would count twice. Reconcile the book "
            "with that file instead. Nothing was added."
        )
    new, counts = [], Counter[tuple[object, ...]]()
    for each in rows:
        id = OPENING + _hashed(each, counts)
        if counts[content_of(each)] > opening[content_of(each)]:
            # Once all of an opening is reversed, the next one starts afresh.
            new.append(each._replace(id=f"{id}-{len(undone)}" if undone and not opening else id))
    return {account: insert(database, new)}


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
    insert(database, [reversal_of(wrong, f"{wrong.id}-reversed")])
    return wrong.account


def reversal_of(wrong: Transaction, id: str) -> Transaction:
    """Return the transaction that undoes another."""
    return Transaction(
        wrong.date, wrong.account, "reversal", wrong.ticker, id=id, refers_to=wrong.id
    )


def _refuse_in_opening(
    database: Connection, account: str, rows: Sequence[Transaction], fault: Fault
) -> None:
    if account == EVERY_ACCOUNT or (opened := opening_date(database, account)) is None:
        return
    first_day = transactions_of(database, account, opened)
    opening = [each for each in first_day if each.id.startswith(OPENING)]
    known = reversed_ids(database, account) | {each.id for each in first_day}
    reversals = select(
        database, "INDEXED BY reversals WHERE account = ? AND type = 'reversal'", account
    )
    to_correct = {each.ticker for each in reversals if each.refers_to.startswith(OPENING)}
    for place, each in enumerate(rows):
        if each.type == "transfer_in" and each.date == opened and each.ticker in to_correct:
            continue
        if each.date <= opened and each.id not in known and _is_included(each, opening):
            cause = f"{account} starts from its positions at the end of {as_date(opened)}"
            raise fault(place, f"{cause}, which include it. Give earlier trades as recent_trades")


def _refuse_twins(
    database: Connection, account: str, rows: Sequence[Transaction], fault: Fault
) -> None:
    """Refuse a row that the book has with other lots, or where only one of the two has an id.

    The latter may be the same transaction from another kind of export, or a second one like it.
    """
    dates, undone = [each.date for each in rows], reversed_ids(database, account)
    clauses = "WHERE account = ? AND date BETWEEN ? AND ?"
    stored = {each.id: each for each in select(database, clauses, account, min(dates), max(dates))}
    if not stored:
        return
    # A stored row that this file has too is another transaction.
    apart = {each.id for each in rows} | undone
    others = {
        (content_of(each), _has_own_id(each)): each
        for each in stored.values()
        if each.id not in apart and not each.id.startswith(OPENING)
    }
    for place, each in enumerate(rows):
        if known := stored.get(each.id):
            if each.lots and each.id not in undone and _lots(each) != _lots(known):
                raise fault(place, f"the book has the {known} with other lots. Reverse that first")
        elif twin := others.get((content_of(each), not _has_own_id(each))):
            raise fault(
                place,
                f"the book has the same {twin}, but only one of the two came with an id. If they "
                "are one, leave this row out. If not, give both in one file",
            )


def _lots(sale: Transaction) -> list[tuple[float, int]]:
    return sorted((lot.shares, lot.date) for lot in named_lots(sale.lots)) if sale.lots else []


def _has_own_id(each: Transaction) -> bool:
    return not _HASHED_ID.match(each.id)


def _is_included(each: Transaction, opening: Sequence[Transaction]) -> bool:
    """Tell whether opening positions, which are as at the end of their day, reflect a transaction.

    They do not reflect the fill of an order that was planned from them.
    """
    if not opening or each.id.startswith(OPENING) or each.type == "reversal":
        return False
    if each.date != opening[0].date:
        return each.date < opening[0].date
    if each.type in CASH_SIGNS:
        return any(row.type in CASH_SIGNS for row in opening)
    return not is_order_id(each.refers_to)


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
            each = Transaction._make((*each[:_ID], _hashed(each, counts), *each[_ID + 1 :]))
            if each.id not in undone:
                yield each
                continue
        stored = select(database, "WHERE id = ? AND account = ?", each.id, account)
        other = seen.setdefault(each.id, stored[0] if stored else each)
        is_same = content_of(other) == content_of(each)
        is_amended = other.amount != each.amount or each.lots not in ("", other.lots)
        if each.id in undone and (is_amended or not is_same):  # it corrects the reversed one
            mark = digest((content_of(each), each.amount, each.lots))
            yield each._replace(id=f"{each.id}-{mark[:6]}")
        elif is_same:
            yield each
        else:
            cause = (
                f"its id, {each.id!r}, is that of another {other.type}, of {as_date(other.date)}"
            )
            raise fault(place, f"{cause}. Reverse that one if it is wrong, or give a new id")


def content_of(each: Transaction) -> tuple[object, ...]:
    """Return what tells a transaction from its account's others. Books rely on this staying so."""
    amount = 0.0 if each.type in ("buy", "sell") else each.amount
    target = each.refers_to if each.type == "reversal" else ""
    return (each.date, *each[2:6], amount, *each[7:_ID], target)


def _hashed(each: Transaction, counts: Counter[tuple[object, ...]]) -> str:
    """Equal rows of one import are separate transactions, so they are numbered."""
    counts[content := content_of(each)] += 1
    return "t" + digest((each.account, content, counts[content]))


def digest(value: object) -> str:
    """Return a short hash, for use in an id."""
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()
