"""A day's plan for every account of a book, whose orders the book then records as open."""

import json
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, takewhile
from math import nan
from sqlite3 import Connection
from typing import Any

from hilotrack.accounts.days import as_date, day_number
from hilotrack.accounts.holdings import Row
from hilotrack.accounts.ledger import SAME_ACTION_DAYS, Ledger
from hilotrack.accounts.opening import after_splits, in_order, respelled
from hilotrack.accounts.tax.reported import each_once, owner_tax
from hilotrack.accounts.tax.settings import is_taxed
from hilotrack.accounts.transactions import Transaction
from hilotrack.core import notices
from hilotrack.core.errors import InputError, error_text
from hilotrack.core.notices import Notice
from hilotrack.live.accounts import Batch, Workers
from hilotrack.live.book import orders as booked_orders
from hilotrack.live.book.book import Book
from hilotrack.live.book.mandates import AccountNames, StoredMandate, households
from hilotrack.live.book.orders import ORDER_LIFE, BookedOrder
from hilotrack.live.book.proposals import PAYMENT_DAYS, Proposals
from hilotrack.live.book.reconciling import last_reconciliation
from hilotrack.live.book.renames import new_tickers, with_new_tickers
from hilotrack.live.book.replaying import opening_date, owners_history, owners_transactions
from hilotrack.live.book.storage import writing
from hilotrack.live.holdings import Export
from hilotrack.live.households import stated_trades
from hilotrack.live.order_files import order_id
from hilotrack.live.roster import COLUMNS, TEXTS, AccountJob, Booked, Entry, JobBuilder
from hilotrack.live.store import Store
from hilotrack.live.tickets import Ticket
from hilotrack.live.trading_day import TradingDay
from hilotrack.market import reading
from hilotrack.market.reading.account_tables import read_accounts
from hilotrack.market.reading.assets import SHARES

Requests = Mapping[str, dict[str, Any]]
_REQUESTS = {"deposit", "withdraw", "mode"}
_DIVIDEND_DAYS = 366


def read_requests(source: reading.Source, options: reading.ReadOptions) -> Requests:
    """Read the day's deposit, withdrawal and mode of some accounts."""
    requests = {}
    for row in read_accounts(source, sorted(COLUMNS), TEXTS, options):
        if not (name := row.pop("account")):
            raise InputError("A row of the requests has no account. Name it.")
        if name in requests:
            raise InputError(f"The requests have more than one row for {name}. Keep one of them.")
        for column in sorted(row.keys() - _REQUESTS):
            raise InputError(
                f"The requests give {name} a {column}, but with a book they hold only deposit, "
                "withdraw and mode. The book has the cash, the holdings and the mandate."
            )
        requests[name] = row
    return requests


class BookPlan:
    """The book is locked from its first reading to the last order, so none is planned twice."""

    def __init__(self, book: Book, day: TradingDay, builder: JobBuilder) -> None:
        self._book, self._day, self._builder = book, day, builder
        self._closes, self._proposals = day_number(day.market.dates[-1]), Proposals(day.market)
        self._renames: Mapping[str, str] = {}

    def recorded(
        self, requests: Requests, store: Store, workers: Workers
    ) -> tuple[Batch, dict[str, Ticket | str]]:
        """Plan every account, and record the new orders before any file has them."""
        with writing(self._book.path) as database:
            names, self._renames = AccountNames(database), new_tickers(database, self._day)
            wanted = {names.known(name): row for name, row in requests.items()}
            if len(wanted) < len(requests):
                raise InputError("The requests have two spellings of one account. Keep one row.")
            entries = [
                e for each in households(database) for e in self._entries(database, each, wanted)
            ]
            if not entries:
                raise InputError(f"{self._book.path} has no accounts yet.")
            batch = Batch(self._day, entries, store)
            batch.entries = [_unless_listed(entry, batch.earlier) for entry in batch.entries]
            outcomes = dict(batch.plan(workers))
            for name, ticket in outcomes.items():
                if isinstance(ticket, Ticket) and name not in batch.earlier:
                    orders = {order_id(name, ticket, order): order for order in ticket.orders}
                    dates, request = (self._closes, self._day.today), _text(wanted.get(name, {}))
                    booked_orders.record(database, name, orders, dates, request)
        return batch, outcomes

    def _entries(
        self, database: Connection, mandates: Sequence[StoredMandate], requests: Requests
    ) -> list[Entry]:
        entries = [self._entry(each, requests.get(each.account, {})) for each in mandates]
        jobs = [entry.job for entry in entries if entry.job]
        try:
            state = _OwnersState(database, self._day, mandates, jobs)
        except InputError as error:
            return [entry._replace(job=None, error=entry.error or str(error)) for entry in entries]
        lacking = defaultdict(list)
        for each in self._proposals.lacking(state.own, state.names, self._closes - _DIVIDEND_DAYS):
            lacking[each.account].append(each)
        return [
            self._checked(database, entry, state, lacking[entry.name], requests.get(entry.name, {}))
            if entry.job
            else entry
            for entry in entries
        ]

    def _entry(self, mandate: StoredMandate, request: dict[str, Any]) -> Entry:
        entry = Entry(mandate.account, mandate.owner, taxed=is_taxed(mandate.cells.get("tax")))
        try:
            row, export = mandate.row() | request, Export("The book", [])
            job = self._builder.build(mandate.account, mandate.owner, row, export)
            job = with_new_tickers(job, self._renames)
        except Exception as error:
            return entry._replace(error=error_text(error))
        return entry._replace(job=job, taxed=job.given.tax is not None)

    def _checked(
        self,
        database: Connection,
        entry: Entry,
        state: "_OwnersState",
        lacking: list[Transaction],
        request: dict[str, Any],
    ) -> Entry:
        """Give an entry its state, or the reason for which it gets no orders."""
        assert entry.job is not None
        name, today = entry.name, self._day.today
        checked, balance = last_reconciliation(database, name), state.ledger.balance(name)
        if checked and checked.differences:
            first = checked.differences[0]
            error = f"It differs from the broker in its {first.kind} {first.ticker}".strip()
            return entry._replace(job=None, error=f"{error}. {first.explanation} Reconcile it.")
        confirmed = checked.as_of if checked else 0
        actions = [
            each for each in lacking if each.type != "dividend" and each.ticker in balance.lots
        ]
        if not actions and confirmed < self._closes - SAME_ACTION_DAYS:
            actions += self._proposals.unlisted_splits(state.of[name], name, balance.lots)
        faults = _faults(database, state, name, actions, today)
        for fault in chain(faults, _already_booked(request, state.of[name], today)):
            return entry._replace(job=None, error=fault)

        orders = booked_orders.orders_of(database, name)
        traded = next((t.date for t in reversed(state.of[name]) if t.type in ("buy", "sell")), 0)
        still_open = []
        for each in (order for order in orders if order.status == "open"):
            if booked_orders.has_expired(each, today, traded, confirmed):
                booked_orders.close(database, [each], "expired")
            else:
                still_open.append(each)
        unpaid = [
            e for e in lacking if e.type == "dividend" and confirmed < e.date + PAYMENT_DAYS < today
        ]
        booked = Booked(
            state.pickled,
            len(orders),
            [*self._notices(unpaid)],
            opening_date(database, name),
            state.history,
        )
        rows = [
            Row(None, None, t, SHARES, n, None, nan, nan, "") for t, n in balance.shares().items()
        ]
        job = self._builder.for_holdings(
            entry.job, Export("The book", rows), round(balance.cash, 2)
        )
        entry = entry._replace(job=job._replace(booked=booked))
        return _with_open_orders(entry, still_open, request, today) if still_open else entry

    def _notices(self, unpaid: Sequence[Transaction]) -> Iterator[Notice]:
        if unpaid:
            tickers = sorted({each.ticker for each in unpaid})
            fields = {"amount": sum(each.amount for each in unpaid), "tickers": tickers}
            yield Notice(self._day.market.dates[-1], "", notices.DIVIDENDS_LACKING, fields)


class _OwnersState:
    """An owner's transactions up to the day of the run, spelled as the prices are, and replayed."""

    def __init__(
        self,
        database: Connection,
        day: TradingDay,
        mandates: Sequence[StoredMandate],
        jobs: Sequence[AccountJob],
    ) -> None:
        settings = {each.account: each.tax for each in mandates} | {j.name: j.given for j in jobs}
        places, self.names = day.market.history.places, list(settings)
        self.own = respelled(owners_transactions(database, settings, day.today), places)
        stored = respelled(owners_history(mandates, day.today), places)
        self.history = each_once([stored, *stated_trades(jobs, places)])
        reported = after_splits(self.history, self.own, day.market, day.today)
        self.ledger = Ledger(owner_tax(settings, places), in_order(self.own, reported))
        self.of: dict[str, list[Transaction]] = {name: [] for name in self.names}
        """Each account's transactions, with the corporate actions of all."""
        for each in self.own:
            for name in [each.account] if each.account in self.of else self.names:
                self.of[name].append(each)
        self.ledger.forget_sales()
        self.pickled = pickle.dumps(self.ledger)


def _faults(
    database: Connection, state: _OwnersState, name: str, actions: Sequence[Transaction], today: int
) -> Iterator[str]:
    """Yield each reason not to trust an account's holdings."""
    for each in actions:
        what = (
            f"a split of {each.ratio:g}-for-1" if each.ratio else "a large payout, or a spin-off,"
        )
        yield (
            f"The prices show {what} of {each.ticker}, on or after {as_date(each.date)}, which the "
            "book lacks. Add it: the book can propose it. If the broker still shows the same "
            "shares, add what it does show, and reconcile."
        )
    for transaction, cause in state.ledger.mismatches:
        is_short_sale = transaction.type == "sell" and transaction.acquired is None
        if transaction.account == name and not is_short_sale:
            yield f"Its {transaction} {cause}. Add what is missing, or reverse it."
    query = (
        "SELECT min(date) FROM transactions"
        " WHERE account = ? AND date > ? AND type IN ('buy', 'sell')"
    )
    if later := database.execute(query, [name, today]).fetchone()[0]:
        yield f"It has a trade on {as_date(later)}, after the date of this run."


def _already_booked(
    request: Mapping[str, Any], transactions: Sequence[Transaction], today: int
) -> Iterator[str]:
    """A request is for money that has yet to move. One that repeats a recent flow counts twice."""
    requested = {"deposit": request.get("deposit"), "withdrawal": request.get("withdraw")}
    for each in takewhile(lambda each: each.date > today - ORDER_LIFE, reversed(transactions)):
        if each.amount == requested.get(each.type):
            yield (
                f"The book already has its {each.type} of {each.amount:,.2f}, on "
                f"{as_date(each.date)}. Leave that out of the requests: the cash includes it."
            )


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
        error = "Its orders in this folder are no longer open, so they must not be sent."
        return entry._replace(job=job._replace(standing=()), error=error)
    return entry


def _text(request: Mapping[str, Any]) -> str:
    return json.dumps({name: value for name, value in request.items() if value}, sort_keys=True)
