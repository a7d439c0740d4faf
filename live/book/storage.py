"""The book's file: its tables, its format version, and changes that are all or nothing.

SQLite's rollback journal undoes a change that a crash or a full disk cut short, and its lock makes
a second writer wait for the first.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from hilotrack.core.errors import InputError, RunError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"HiLo", "big")
_PATIENCE = 3600  # seconds: a planner holds the lock until its orders are recorded
_CACHE_KB = 200_000

_KEPT = ("mandates", "transactions", "orders", "closings", "reconciliations")
_SCHEMA = [
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, made TEXT)",
    "CREATE TABLE accounts (name TEXT PRIMARY KEY, owner TEXT, mandate TEXT)",
    "CREATE INDEX owners ON accounts (owner)",
    "CREATE TABLE mandates (account TEXT, made TEXT, mandate TEXT)",
    # An account's transactions lie together on the disk, in the order of their replay. `fields`
    # has the whole transaction as JSON, which Python reads twice as fast as nineteen columns.
    "CREATE TABLE transactions (account TEXT, date INTEGER, turn INTEGER, ticker TEXT, id TEXT,"
    " type TEXT, refers_to TEXT, fields TEXT, PRIMARY KEY (account, date, turn, ticker, id))"
    " WITHOUT ROWID",
    "CREATE UNIQUE INDEX ids ON transactions (id, account)",
    "CREATE INDEX referrals ON transactions (account, refers_to) WHERE refers_to != ''",
    "CREATE INDEX reversals ON transactions (account) WHERE type = 'reversal'",
    "CREATE INDEX renames ON transactions (date) WHERE type = 'rename'",
    "CREATE INDEX openings ON transactions (account, date) WHERE id GLOB 'opening-*'",
    "CREATE TABLE orders (id TEXT PRIMARY KEY, account TEXT, ticker TEXT, side TEXT, shares REAL,"
    " price REAL, value REAL, fee REAL, lots TEXT, currency TEXT, closes INTEGER, date INTEGER,"
    " request TEXT, plan INTEGER)",
    "CREATE INDEX account_orders ON orders (account, closes)",
    "CREATE TABLE closings (id TEXT PRIMARY KEY, status TEXT, made TEXT)",
    "CREATE TABLE reconciliations (account TEXT, made TEXT, date INTEGER, as_of INTEGER,"
    " positions TEXT, differences TEXT)",
    "CREATE INDEX account_reconciliations ON reconciliations (account)",
    *(
        f"CREATE TRIGGER no_{verb}_of_{table} BEFORE {verb} ON {table}"
        " BEGIN SELECT RAISE(ABORT, 'a book is only ever added to'); END"
        for table in _KEPT
        for verb in ("update", "delete")
    ),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]


def create_if_new(path: Path) -> None:
    """Make an empty book, unless the file has any content. Then refuse it if it is no book."""
    with _connected(path, "rwc") as database:
        if not _is_new(database, path):
            return
        database.execute("BEGIN IMMEDIATE")
        if _is_new(database, path):  # another process may have been first
            for statement in _SCHEMA:
                database.execute(statement)
        database.execute("COMMIT")


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Give a view of the book that no writer changes meanwhile."""
    with _connected(path, "rw") as database:
        database.execute("BEGIN")
        _is_new(database, path)
        yield database


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Give the book to one writer. Its changes are kept only if the block ends without an error."""
    with _connected(path, "rw") as database:
        _is_new(database, path)
        database.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        database.execute("BEGIN IMMEDIATE")
        yield database
        if database.total_changes:
            database.execute("INSERT INTO changes (made) VALUES (?)", [now()])
        database.execute("COMMIT")


def revision(database: sqlite3.Connection) -> object:
    """Return a value that differs after any change."""
    return database.execute("SELECT * FROM changes ORDER BY number DESC LIMIT 1").fetchone()


def now() -> str:
    """Return the time at which something is recorded."""
    return datetime.now(UTC).isoformat()


@contextmanager
def _connected(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{path.as_uri()}?mode={mode}"
        with closing(
            sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)
        ) as database:
            yield database
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname == "SQLITE_CANTOPEN":
            raise InputError(f"The book {path} cannot be opened. Is its folder there?") from None
        raise RunError(f"Could not use the book {path}: {error}. It is unchanged.") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise InputError(f"{path} is not a hilotrack book, or is damaged: {error}.") from None


def _is_new(database: sqlite3.Connection, path: Path) -> bool:
    """Tell whether a file is still empty. Refuse one that this release cannot read."""
    query = (
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    application, version, tables = database.execute(query).fetchone()
    if not (application or version or tables) and not path.stat().st_size:
        return True
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is not a hilotrack book. It was left as it is.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is a book of a later hilotrack. Upgrade to open it.")
    return False
