"""The book's accounts, and the standing settings of each."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import pandas as pd

from hilotrack import importers
from hilotrack.accounts.days import UNDATED, day_numbers
from hilotrack.accounts.tax.reported import Concern, renamed, reported_trades
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS, TaxSettings, is_none, is_taxed
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.names import key, reduced
from hilotrack.core.percent import Percent
from hilotrack.core.tickers import usual_spelling
from hilotrack.importers.account_tables import read_accounts
from hilotrack.importers.brokers.trades import read_trades
from hilotrack.importers.tables.sheets import is_path
from hilotrack.live.book.storage import now
from hilotrack.live.holdings import Export
from hilotrack.live.instructions import Instructions
from hilotrack.live.roster import COLUMNS, LISTS, TEXTS, JobBuilder, list_parts
from hilotrack.portfolio.limits import Limits, names_a_file
from hilotrack.strategies.building import NAMED, make_strategy
from hilotrack.strategies.files import read_strategy_file
from hilotrack.strategies.strategy import Strategy

_OF_ONE_DAY = ("cash", "deposit", "withdraw", "holdings", "holdings_date")


class StoredMandate(NamedTuple):
    """An account's row, as JSON holds it. A strategy file and `recent_trades` are kept whole."""

    account: str
    cells: dict[str, Any]

    @property
    def owner(self) -> str:
        """The owner, as it was written."""
        return str(self.cells.get("owner", ""))

    @property
    def tax(self) -> TaxSettings:
        """Its settings on tax."""
        names = TaxSettings.model_fields.keys() - {"recent_trades"}
        return TaxSettings(**{name: cell for name, cell in self.cells.items() if name in names})

    @property
    def allows_short(self) -> bool:
        """Whether it has `allow_short`, or a `max_short` of its own or of its strategy file."""
        strategy = self.cells.get("strategy")
        settings = strategy["settings"] if isinstance(strategy, dict) else {}
        cells = settings.get("limits", {}) | settings | self.cells
        given = Instructions(allow_short=cells.get("allow_short", False))
        return given.allow_short or bool(Limits(max_short=cells.get("max_short")).max_short)

    @property
    def history(self) -> list[Transaction]:
        """The trades of its `recent_trades`."""
        rows = self.cells.get("recent_trades", ())
        return [Transaction(*row) for row in rows] if isinstance(rows, list) else []

    def row(self, strategies: Callable[[str], Strategy]) -> dict[str, Any]:
        """Return the cells from which a job is built. `strategies` is like `stored_strategy`."""
        row = {name: cell for name, cell in self.cells.items() if name != "owner"}
        if isinstance(row.get("strategy"), dict):
            row["strategy"] = strategies(json.dumps(row["strategy"]))
        if "recent_trades" in row:
            row["recent_trades"] = "none"  # they are already in the ledger
        return row


def stored_strategy(stored: str) -> Strategy:
    """Build a strategy file that the book has as JSON. The files that it names are read anew."""
    file = json.loads(stored)
    return make_strategy(file["preset"], **file["settings"])


def set_mandates(
    database: Connection, source: importers.Source, options: importers.ReadOptions
) -> None:
    """Add accounts, or change them. A column that the table lacks keeps its value."""
    folder = Path(source).expanduser().parent if is_path(source) else Path()
    builder, names = JobBuilder("sparse", {}, folder, (), options), AccountNames(database)
    rows = read_accounts(source, sorted(COLUMNS), TEXTS, options, keep_empty=True)
    counts, strategies = Counter(reduced(row["account"]) for row in rows), cache(stored_strategy)
    for row in rows:
        given = row.pop("account")
        try:
            if not given or given == EVERY_ACCOUNT or counts[reduced(given)] > 1:
                raise InputError("Each account needs a name of its own, and one row.")
            old = mandate_of(database, name := names.added(given))
            new = _changed(old, _stored_cells(name, row, builder, options))
            _refuse_amounts_without_year(database, old, new, row)
            builder.build(name, new.owner, new.row(strategies), Export("", []))
        except InputError as error:
            table = source if is_path(source) else "The table of accounts"
            raise InputError(f"{table}, account {given!r}: {error} Nothing was changed.") from None
        _store(database, old, new)


def _stored_cells(
    account: str, row: Mapping[str, Any], builder: JobBuilder, options: importers.ReadOptions
) -> dict[str, Any]:
    if misplaced := [name for name in _OF_ONE_DAY if row.get(name, "") != ""]:
        raise InputError(
            f"{listed(misplaced)} cannot be a standing setting. Add cash and holdings as "
            "transactions, and give deposits and withdrawals with the day's run."
        )

    def located(cell: Any) -> Any:
        return str(builder.located(cell).absolute()) if names_a_file(cell) else cell

    cells = {}
    for name, cell in row.items():
        if cell == "" or name == "owner":
            cells[name] = cell
        elif name == "strategy" and cell.lower().endswith(".toml"):
            preset, settings = read_strategy_file(builder.located(cell).absolute(), NAMED)
            cells[name] = {"file": cell, "preset": preset, "settings": settings}
        elif name == "recent_trades" and not is_none(cell):
            table = read_trades(builder.located(str(cell)), options)
            trades = reported_trades([table], (), _last_year_of(table))
            trades = [each._replace(ticker=usual_spelling(each.ticker)) for each in trades]
            cells[name] = renamed(trades, {"": account})
        elif name == "risk_model":  # it may be a folder
            cells[name] = str(builder.located(str(cell)).absolute())
        elif name in LISTS:
            cells[name] = [located(part) for part in list_parts(cell)]
        else:
            cells[name] = f"{100 * cell:.12g}%" if isinstance(cell, Percent) else located(cell)
    return dict(json.loads(json.dumps(cells, default=str)))


def _last_year_of(trades: pd.DataFrame) -> Concern:
    """The day of a run is not known yet, so a row matters if it is within a year of the last."""
    return Concern(max([UNDATED + 366, *day_numbers(trades["date"])]) - 366)


def _changed(old: StoredMandate, cells: Mapping[str, Any]) -> StoredMandate:
    if is_taxed(old.cells.get("tax")) and cells.get("tax") == "":
        raise InputError("It is taxed, but its cell under tax is empty. Write us, or none.")
    merged = {**old.cells, **cells}
    if old.history and cells.get("recent_trades", "") != "":  # past wash sales rest on the old ones
        new = old._replace(cells=merged).history
        if kept := _not_restated(old.history, new):
            message = f"{old.account} keeps {len(kept):,} recent trade(s) that the table lacks."
            logging.getLogger("hilotrack").info(message)
        trades = sorted([*kept, *new], key=lambda each: each[:4])
        merged["recent_trades"] = [list(each) for each in trades]
    return old._replace(cells={name: merged[name] for name in sorted(merged) if merged[name] != ""})


def _not_restated(old: Sequence[Transaction], new: Sequence[Transaction]) -> list[Transaction]:
    """A new list replaces its accounts' trades on the dates that it spans, and redated sales."""
    dates = defaultdict(list)
    for each in new:
        dates[each.account].append(each.date)
    spans = {account: range(min(days), max(days) + 1) for account, days in dates.items()}
    sales = {each._replace(date=0) for each in new if each.cost is not None}
    return [
        each
        for each in old
        if each.date not in spans.get(each.account, ()) and each._replace(date=0) not in sales
    ]


def _refuse_amounts_without_year(
    database: Connection, old: StoredMandate, new: StoredMandate, row: Mapping[str, Any]
) -> None:
    """Without a year they are of the first trade's, which for a running account is a slip."""
    changed = [n for n in YEAR_AMOUNTS if new.cells.get(n) not in (None, old.cells.get(n))]
    query = "SELECT 1 FROM transactions WHERE account = ?"
    if changed and not row.get("tax_year") and database.execute(query, [new.account]).fetchone():
        raise InputError(
            f"Give {listed(changed)} together with tax_year. Leave out the sales that the book "
            "has, since it adds them."
        )


def _store(database: Connection, old: StoredMandate, new: StoredMandate) -> None:
    query = "UPDATE accounts SET owner = ?, mandate = ? WHERE name = ? AND mandate IS NOT ?"
    text = json.dumps(new.cells)
    if database.execute(query, [key(new.owner), text, new.account, text]).rowcount:
        database.execute("INSERT INTO mandates VALUES (?, ?, ?)", [new.account, now(), text])
    if dropped := sorted(old.cells.keys() - new.cells.keys()):
        logging.getLogger("hilotrack").info(f"{new.account} no longer has {listed(dropped)}.")


def account_named(database: Connection, name: str) -> str:
    """Return the account that a name means, or refuse it."""
    is_exact = database.execute("SELECT 1 FROM accounts WHERE name = ?", [str(name)]).fetchone()
    return str(name) if is_exact else AccountNames(database).known(str(name))


def mandate_of(database: Connection, account: str) -> StoredMandate:
    """Return the mandate that is in force."""
    query = "SELECT name, mandate FROM accounts WHERE name = ?"
    return _mandates(database.execute(query, [account]))[0]


def household_of(database: Connection, account: str) -> list[StoredMandate]:
    """Return the mandates of all the accounts that have an account's owner."""
    query = (
        "SELECT name, mandate FROM accounts WHERE name = ?1 OR owner = "
        "(SELECT nullif(owner, '') FROM accounts WHERE name = ?1) ORDER BY name"
    )
    return _mandates(database.execute(query, [account]))


def households(database: Connection) -> list[list[StoredMandate]]:
    """Return every account's mandate, by owner."""
    grouped: dict[object, list[StoredMandate]] = {}
    for each in _mandates(database.execute("SELECT name, mandate FROM accounts ORDER BY name")):
        grouped.setdefault(key(each.owner) or (each.account,), []).append(each)
    return list(grouped.values())


def _mandates(rows: Iterable[tuple[str, str | None]]) -> list[StoredMandate]:
    return [StoredMandate(name, json.loads(text or "{}")) for name, text in rows]


class AccountNames:
    """Finds the book's account for a name, whose case, punctuation and leading zeros may differ."""

    def __init__(self, database: Connection) -> None:
        self._database = database
        rows = database.execute("SELECT name, mandate IS NOT NULL FROM accounts").fetchall()
        self._names = {reduced(name): name for name, _ in rows}
        self._is_listed = any(has_mandate for _, has_mandate in rows)

    def find(self, name: str) -> str | None:
        """Return the account, if the book has it."""
        return self._names.get(reduced(name))

    def known(self, name: str) -> str:
        """Return the account, or refuse the name."""
        if (found := self.find(name)) is None:
            raise unknown("account", name, self._names.values())
        return found

    def added(self, name: str) -> str:
        """Return the account, which is opened if it is new."""
        if self.find(name) is None:
            self._database.execute("INSERT INTO accounts VALUES (?, '', NULL)", [name])
        return str(self._names.setdefault(reduced(name), name))

    def for_import(self, name: str) -> str:
        """Once a book has a table of accounts, a name that is not in it is likely a slip."""
        if name == EVERY_ACCOUNT:
            return name
        return self.known(name) if self._is_listed else self.added(name)
