"""Transactions into the book's table, and out of it."""

from collections.abc import Iterable
from functools import partial
from sqlite3 import Connection

from pydantic_core import from_json, to_json

from hilotrack.accounts.transactions import TYPES, Transaction

_TURNS = {kind: 2 * place for place, kind in enumerate(TYPES)}
_from_fields = partial(tuple.__new__, Transaction)  # twice as quick as Transaction._make


def turn_of(each: Transaction) -> int:
    """Return a transaction's place in its day. A sale that names its lots goes before any other."""
    return _TURNS[each.type] + (each.acquired is None and not each.lots)


def select(database: Connection, clauses: str, *values: object) -> list[Transaction]:
    """Return the transactions that some SQL, such as `WHERE id = ?`, picks."""
    rows = database.execute(f"SELECT fields FROM transactions {clauses}", values)
    return list(map(_from_fields, from_json(f"[{','.join([text for (text,) in rows])}]")))


def insert(database: Connection, transactions: Iterable[Transaction]) -> int:
    """Add those whose ids are new to their accounts, and return their number."""
    rows = (
        (t.account, t.date, turn_of(t), t.ticker, t.id, t.type, t.refers_to, to_json(t).decode())
        for t in transactions
    )
    query = "INSERT OR IGNORE INTO transactions VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    return max(database.executemany(query, rows).rowcount, 0)
