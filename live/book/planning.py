"""A day's plan for every account of a book, whose orders the book then records as open."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from math import nan
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from hilotrack import importers
from hilotrack.accounts.days import as_date, day_number
from hilotrack.accounts.holdings import Row
from hilotrack.accounts.tax.settings import TaxSettings, is_taxed
from hilotrack.core.assets import SHARES
from hilotrack.core.collector import collector_paused
from hilotrack.core.errors import InputError, error_text
from hilotrack.importers.account_tables import read_accounts
from hilotrack.live.accounts import Batch, Workers, trading_day
from hilotrack.live.book import orders as booked_orders
from hilotrack.live.book.book import Book
from hilotrack.live.book.mandates import AccountNames, StoredMandate, households, stored_strategy
from hilotrack.live.book.orders import ORDER_LIFE, BookedOrder
from hilotrack.live.book.proposals import Proposals
from hilotrack.live.book.renames import new_tickers, with_new_tickers
from hilotrack.live.book.replaying import opening_date
from hilotrack.live.book.standing import BookRun, OwnersState, Standing
from hilotrack.live.book.storage import writing
from hilotrack.live.holdings import Export
from hilotrack.live.order_files import order_id
from hilotrack.live.roster import COLUMNS, TEXTS, Booked, Entry, JobBuilder
from hilotrack.live.store import Store
from hilotrack.live.tickets import Ticket
from hilotrack.market.market import Market
from hilotrack.strategies.building import StrategyLike

Requests = Mapping[str, dict[str, Any]]
_REQUESTS = {"deposit", "withdraw", "mode"}


def read_requests(source: importers.Source, options: importers.ReadOptions) -> Requests:
    """Read the day's deposit, withdrawal and mode of some accounts."""
    requests = {}
    for row in read_accounts(source, sorted(COLUMNS), TEXTS, options):
        if not (name := row.pop("account")):
            raise InputError("A row of the requests has no account. Name it.")
        if name in requests:
            raise InputError(f"The requests have more than one row for {name}. Keep one of them.")
        if others := sorted(row.keys() - _REQUESTS):
            raise InputError(
                f"The requests give {name} a {others[0]}, but with a book they hold only deposit, "
                "withdraw and mode. The book has the cash, the holdings and the mandate."
            )
        requests[name] = row
    return requests


class BookPlan:
    """The book is locked from its first reading to the last order, so none is planned twice."""

    def __init__(
        self,
        book: Book,
        prices: Market,
        strategy: StrategyLike,
        settings: Mapping[str, Any],
        options: importers.ReadOptions,
    ) -> None:
        """`settings` are for the accounts whose mandates lack them."""
        self._book, self._settings, day = book, settings, trading_day(prices, settings)
        self._day, self._closes = day, day_number(day.market.dates[-1])
        self._run = BookRun(day, prices, Proposals(day.market))
        # With this, the settings on tax pass over the accounts that are not taxed.
        common = {**settings, "tax": settings.get("tax") or "none"}
        self._builder = JobBuilder(strategy, common, Path(), day.tickers(day.market), options)
        self._renames: Mapping[str, str] = {}
        self._strategies = cache(stored_strategy)

    def recorded(
        self, requests: Requests, store: Store, workers: Workers
    ) -> tuple[Batch, dict[str, Ticket | str]]:
        """Plan every account, and record the new orders before any file has them."""
        with writing(self._book.path) as database:
            names, self._renames = AccountNames(database), new_tickers(database, self._day)
            wanted = {names.known(name): row for name, row in requests.items()}
            if len(wanted) < len(requests):
                raise InputError("The requests have two spellings of one account. Keep one row.")
            entries = []
            with collector_paused():
                for mandates in households(database):
                    entries += self._entries(database, mandates, wanted)
            if not entries:
                raise InputError(f"{self._book.path} has no accounts yet.")
            if not any(entry.taxed for entry in entries):
                self._refuse_tax_settings()
            batch = Batch(self._day, entries, store)
            batch.entries = [_unless_listed(entry, batch.earlier) for entry in batch.entries]
            outcomes = dict(batch.plan(workers))
            for name, ticket in outcomes.items():
                if isinstance(ticket, Ticket) and name not in batch.earlier:
                    orders = {order_id(name, ticket, order): order for order in ticket.orders}
                    dates, request = (self._closes, self._day.today), _text(wanted.get(name, {}))
                    booked_orders.record(database, name, orders, dates, request)
        return batch, outcomes

    def _refuse_tax_settings(self) -> None:
        names = TaxSettings.model_fields.keys() & self._settings.keys()
        TaxSettings(**{name: self._settings[name] for name in names})

    def _entries(
        self, database: Connection, mandates: Sequence[StoredMandate], requests: Requests
    ) -> list[Entry]:
        entries = [self._entry(each, requests.get(each.account, {})) for each in mandates]
        jobs = [entry.job for entry in entries if entry.job]
        try:
            owner = OwnersState(database, self._run, mandates, jobs)
        except InputError as error:
            return [entry._replace(job=None, error=entry.error or str(error)) for entry in entries]
        return [self._with_state(database, e, owner, requests.get(e.name, {})) for e in entries]

    def _entry(self, mandate: StoredMandate, request: dict[str, Any]) -> Entry:
        entry = Entry(mandate.account, mandate.owner, taxed=is_taxed(mandate.cells.get("tax")))
        try:
            row, export = mandate.row(self._strategies) | request, Export("The book", [])
            job = self._builder.build(mandate.account, mandate.owner, row, export)
            job = with_new_tickers(job, self._renames)
        except Exception as error:
            return entry._replace(error=error_text(error))
        return entry._replace(job=job, taxed=job.given.tax is not None)

    def _with_state(
        self, database: Connection, entry: Entry, owner: OwnersState, request: dict[str, Any]
    ) -> Entry:
        """Give an entry its holdings and its cash, or the reason for which it gets no orders."""
        if (job := entry.job) is None:
            return entry
        account = Standing(database, owner, entry.name)
        if fault := next(account.faults(request, job), None):
            return entry._replace(job=None, error=fault)
        booked_orders.close(database, expired := account.expired_orders(), "expired")
        still_open = [e for e in account.orders if e.status == "open" and e not in expired]

        shares, cash = account.balance.shares(), round(account.balance.cash, 2)
        rows = [
            Row(None, None, t, SHARES, count, None, nan, nan, "") for t, count in shares.items()
        ]
        opened, notices = opening_date(database, entry.name), [*account.notices()]
        booked = Booked(owner.pickled, len(account.orders), notices, opened, owner.history)
        job = self._builder.for_holdings(job, Export("The book", rows), cash)._replace(
            booked=booked
        )
        if still_open:
            return _with_open_orders(entry._replace(job=job), still_open, request, self._day.today)
        if not shares and not request and cash <= job.given.cash_buffer:
            return entry._replace(job=job._replace(standing=()), attention="nothing to invest")
        return entry._replace(job=job)


def _with_open_orders(
    entry: Entry, orders: Sequence[BookedOrder], request: dict[str, Any], today: int
) -> Entry:
    """An account with open orders is not planned again, but its owner's others heed them."""
    assert entry.job is not None
    job, last = entry.job._replace(standing=[each.rest for each in orders]), orders[-1]
    entry = entry._replace(job=job, attention="open orders")
    remedy = f"It has {len(orders)} open order(s) of {as_date(last.date)}. Add the fills, or cancel"
    if request and _text(request) != last.request:
        return entry._replace(error=f"{remedy} the orders, before a new request.")
    if today >= last.date + ORDER_LIFE:
        return entry._replace(error=f"{remedy} the orders.")
    return entry


def _unless_listed(entry: Entry, earlier: Mapping[str, Ticket]) -> Entry:
    """A folder's orders are never replaced, even once the book has closed them."""
    job, ticket = entry.job, earlier.get(entry.name)
    if job and job.standing is None and ticket and ticket.orders:
        error = "Its orders in this folder are no longer open."
        return entry._replace(job=job._replace(standing=()), error=error)
    return entry


def _text(request: Mapping[str, Any]) -> str:
    return json.dumps({name: value for name, value in request.items() if value}, sort_keys=True)
