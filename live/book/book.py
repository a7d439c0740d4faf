"""The book's front door."""

import json
import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import LAST_DAY, as_date, as_dates, day_number
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import lot_columns, sale_columns
from hilotrack.accounts.opening import in_order, respelled, tickers_in
from hilotrack.accounts.tax.reported import owner_tax
from hilotrack.accounts.transaction_checks import checked_transactions
from hilotrack.accounts.transactions import EVERY_ACCOUNT, transaction_columns
from hilotrack.core import dates
from hilotrack.core.collector import collector_paused
from hilotrack.core.dates import Day
from hilotrack.core.errors import InputError
from hilotrack.core.tables import framed
from hilotrack.core.tickers import match_tickers
from hilotrack.importers import ReadOptions, Source
from hilotrack.importers.brokers.files import open_broker_file
from hilotrack.importers.transactions import open_transactions, read_transactions
from hilotrack.live.book import importing, mandates, storage
from hilotrack.live.book import orders as booked_orders
from hilotrack.live.book.auditing import Audit, proposed
from hilotrack.live.book.currencies import currency_faults
from hilotrack.live.book.histories import add_history
from hilotrack.live.book.mandates import AccountNames
from hilotrack.live.book.reconciling import Difference, last_reconciliation
from hilotrack.live.book.replaying import (
    LastReplay,
    ledger_of,
    mismatch_faults,
    mismatches_of,
    owners_history,
    owners_transactions,
    transactions_of,
)
from hilotrack.live.book.rows import select
from hilotrack.live.book.snapshots import Stated, snapshots_in
from hilotrack.live.book.valuation import Subject
from hilotrack.live.order_files import as_order_table
from hilotrack.market.market import Market, checked_market

if TYPE_CHECKING:
    from hilotrack.live.book.statement_result import Statement


class Book:
    """A ledger for many accounts, in one SQLite file.

    It holds each account's mandate, transactions and orders. Nothing in it is ever changed or
    deleted, and each state is replayed from the transactions, whatever the order of their import.

    Parameters
    ----------
    path : path
        The file. It is created if it does not exist.
    read_options : ReadOptions, optional
        How to read the files that it is given.

    Examples
    --------
    >>> book = Book("clients.book")  # doctest: +SKIP
    >>> book.add("march.csv")  # doctest: +SKIP
    >>> book.holdings("Ann", "2024-03-31")  # doctest: +SKIP
    """

    def __init__(self, path: str | PathLike[str], read_options: ReadOptions | None = None) -> None:
        self.path, self._options = Path(path).expanduser().absolute(), read_options or ReadOptions()
        self._replays = LastReplay()
        storage.create_if_new(self.path)

    def __repr__(self) -> str:
        return f"Book({str(self.path)!r})"

    def set_accounts(self, table: Source) -> None:
        """Add accounts, or change their mandates. Earlier mandates are kept.

        Parameters
        ----------
        table : path or DataFrame
            A row for each account: `account`, and any standing column of `rebalance_accounts`. A
            column that it lacks keeps its value, and an empty cell removes the setting.
        """
        with storage.writing(self.path) as database:
            mandates.set_mandates(database, table, self._options)

    def mandates(self, account: str | None = None) -> pd.DataFrame:
        """Return every mandate that was ever set, with its time. An account's last is in force."""
        with storage.reading(self.path) as database:
            wanted = None if account is None else mandates.account_named(database, account)
            query = "SELECT * FROM mandates WHERE ?1 IS NULL OR account = ?1 ORDER BY rowid"
            rows = database.execute(query, [wanted]).fetchall()
        table = [{"account": name, "set": made} | json.loads(cells) for name, made, cells in rows]
        return pd.DataFrame(table, columns=None if table else ["account", "set"])

    def add(
        self,
        source: Source | Sequence[Source],
        account: str | None = None,
        *,
        date: Day = None,
        cash: float | None = None,
        market: Market | None = None,
    ) -> int:
        """Add transactions, or an account's opening lots. A row that the book has is passed over.

        Parameters
        ----------
        source : path, DataFrame, or a list of them
            Transactions in the plain layout, or a broker's history or lots. If any row is bad,
            nothing is added.
        account : str, optional
            That of the rows that name none.
        date : date, optional
            For opening lots: the day at whose end they were held, if the file does not say.
        cash : float, optional
            For opening lots: the cash beside them, if the file does not show it.
        market : Market, optional
            For opening lots in several currencies: the rates at which their costs are converted.

        Returns
        -------
        int
            The number of transactions that were new.
        """
        stated, added = Stated(account, _day(date), cash, market), dict[str, int]()
        with storage.writing(self.path) as database, collector_paused():
            for each in source if isinstance(source, list | tuple) else [source]:
                for name, count in self._import(database, each, stated):
                    added[name] = added.get(name, 0) + count
            Audit(database).recheck({name for name, count in added.items() if count})
        return sum(added.values())

    def reverse(self, id: str, account: str | None = None) -> None:
        """Undo a transaction by adding its reversal. The state is then as if it had never been.

        Parameters
        ----------
        id : str
            As `transactions` shows it.
        account : str, optional
            Its account, if several have that id.
        """
        with storage.writing(self.path) as database:
            name = None if account is None else mandates.account_named(database, account)
            Audit(database).recheck({importing.reverse(database, str(id), name)})

    @collector_paused()
    def transactions(self, account: str | None = None) -> pd.DataFrame:
        """Return all the transactions of an account, or of the book, as `add` reads them."""
        order = "ORDER BY date, turn, account, ticker, id"
        with storage.reading(self.path) as database:
            if account is None:
                rows = select(database, order)
            else:
                name = mandates.account_named(database, account)
                rows = select(database, f"WHERE account IN (?, ?) {order}", name, EVERY_ACCOUNT)
        return framed(transaction_columns(rows))

    @collector_paused()
    def holdings(self, account: str | None = None, date: Day = None) -> pd.Series:
        """Return the shares by ticker at the end of a day; for all accounts, by account too."""
        shares = {
            (balance.name, ticker): count
            for balance in self._balances(account, date)
            for ticker, count in balance.shares().items()
        }
        keys = [np.array([key[level] for key in shares], object) for level in (0, 1)]
        if account is None:
            index = pd.MultiIndex.from_arrays(keys, names=["account", "ticker"])
        else:
            index = pd.Index(keys[1], name="ticker", dtype=str)
        return pd.Series(list(shares.values()), index, float, "shares")

    @collector_paused()
    def cash(self, account: str | None = None, date: Day = None) -> Any:
        """Return an account's cash at the end of a day; for all accounts, a Series of them."""
        cash = {each.name: round(each.cash, 2) + 0.0 for each in self._balances(account, date)}
        if account is None:
            return pd.Series(cash, dtype=float, name="cash").rename_axis("account")
        return cash.popitem()[1]

    @collector_paused()
    def lots(self, account: str | None = None, date: Day = None) -> pd.DataFrame:
        """Return the open lots at the end of a day, as `lots.csv` has them."""
        lots = [lot for each in self._balances(account, date) for lot in each.open_lots()]
        return _table(lot_columns(lots), lots if account is None else None)

    @collector_paused()
    def realised(self, account: str | None = None, date: Day = None) -> pd.DataFrame:
        """Return each lot that was sold up to the end of a day, as `realised.csv` has them."""
        sales = [sale for each in self._balances(account, date) for sale in each.sales]
        return _table(sale_columns(sales), sales if account is None else None)

    @collector_paused()
    def accounts(self, date: Day = None) -> pd.DataFrame:
        """Return a row for each account: its cash, cost and gain, and all that is open."""
        rows, until = [], _day(date)
        with storage.reading(self.path) as database:
            for household in mandates.households(database):
                ledger = ledger_of(database, household, LAST_DAY if until is None else until)
                for each in household:
                    rows.append(_overview(database, ledger, each, until))
        columns = ["account", "owner", "cash", "stocks", "cost", "gain_this_year", "open_orders"]
        table = pd.DataFrame(rows, columns=[*columns, "differences", "mismatches"])
        return table.set_index("account").sort_index()

    def orders(self, account: str | None = None) -> pd.DataFrame:
        """Return every order, with its `filled` shares and its `status`."""
        with storage.reading(self.path) as database:
            found = self._orders(database, account)
        return as_order_table((each.id, each.account, *each.order) for each in found).assign(
            date=as_dates([each.date for each in found]),
            filled=np.array([round(each.filled, 8) for each in found], float),
            status=pd.Series([each.status for each in found], dtype=str),
        )

    def open_orders(self, account: str | None = None) -> pd.DataFrame:
        """Return what is still to be filled of the open orders, as an order list."""
        with storage.reading(self.path) as database:
            found = [each for each in self._orders(database, account) if each.status == "open"]
            for each in found:
                booked_orders.refuse_outdated(database, each)
        return as_order_table((each.id, each.account, *each.rest) for each in found)

    def cancel(self, ids: str | Collection[str] | None = None, account: str | None = None) -> int:
        """Record that open orders will not be filled any further, and return their number.

        Parameters
        ----------
        ids : str or list of str, optional
            The orders. Without them, all that are open.
        account : str, optional
            Only this account's.
        """
        wanted = None if ids is None else {ids} if isinstance(ids, str) else set(ids)
        with storage.writing(self.path) as database:
            found = [each for each in self._orders(database, account) if each.status == "open"]
            if strangers := sorted((wanted or set()) - {each.id for each in found}):
                raise InputError(f"{strangers[0]!r} is not an open order. Nothing was cancelled.")
            found = [each for each in found if wanted is None or each.id in wanted]
            booked_orders.close(database, found, "cancelled")
        return len(found)

    def reconcile(
        self,
        source: Source,
        account: str | None = None,
        *,
        date: Day = None,
        cash: float | None = None,
        market: Market | None = None,
    ) -> pd.DataFrame:
        """List the differences from a broker's positions, cash and lots.

        An account that differs gets no orders until the book is corrected, or a later file agrees.

        Parameters
        ----------
        source : path or DataFrame
            The broker's export, of one account or many.
        account : str, optional
            Which account it is, if it names none.
        date : date, optional
            The day at whose end it was true, if it does not say. Otherwise all transactions count.
        cash : float, optional
            The broker's cash, if the file does not show it.
        market : Market, optional
            Prices, by which a missing split or dividend is named for sure.

        Returns
        -------
        DataFrame
            account, kind, ticker, book, broker and explanation. It is empty if they agree.
        """
        with storage.writing(self.path) as database:
            stated, names = Stated(account, _day(date), cash, market), AccountNames(database)
            audit = Audit(database, None if market is None else checked_market(market))
            file = open_broker_file(source, self._options, "The table")
            found = audit.compare(
                [each.without_foreign_costs(market) for each in snapshots_in(file, stated, names)],
                names,
            )
        kinds = dict.fromkeys(Difference._fields, str) | {"book": float, "broker": float}
        return pd.DataFrame(found, columns=list(kinds)).astype(kinds)

    def propose(self, market: Market) -> pd.DataFrame:
        """Return the splits and dividends that the prices show and the book lacks.

        Nothing is added. Check them against the broker's history, and then `add` them.
        """
        with storage.reading(self.path) as database:
            found = list(proposed(database, checked_market(market)))
        return framed(transaction_columns(sorted(found, key=lambda each: each[:4])))

    def statement(
        self, market: Market, account: str, start: Day = None, end: Day = None
    ) -> "Statement":
        """Report what really happened to an account.

        Parameters
        ----------
        market : Market
            Prices of all that it held, and the index.
        account : str
        start, end : date, optional
            The first and the last day; a year or a month counts whole. By default, from its first
            transaction to the last prices.

        Returns
        -------
        Statement
            Value, flows, income, fees, returns, attribution and tax, with a backtest's report.
        """
        from hilotrack.live.book.statement import statement_of  # loads the reports

        places = checked_market(market).history.places
        with storage.reading(self.path) as database:
            name = mandates.account_named(database, account)
            household = mandates.household_of(database, name)
            settings = {each.account: each.tax for each in household}
            own = owners_transactions(database, settings, priced=places)
            mandate = mandates.mandate_of(database, name)
        own = in_order(own, respelled(owners_history(household), places))
        tax = owner_tax(settings, places)
        last = _day(end)
        ledger = Ledger(tax, [each for each in own if last is None or each.date <= last])
        ours = [each for each in own if each.account in (name, EVERY_ACCOUNT)]
        faults = (
            currency_faults(ours, market.history),
            mismatch_faults(ledger, name, mandate.allows_short),
        )
        if fault := next(chain(*faults), None):
            raise InputError(f"{name} has no statement yet. {fault}")
        not_ours = set(match_tickers(mandate.cells.get("not_ours", ()), tickers_in(own)).values())
        for each in own:
            if each.type == "rename" and each.ticker in not_ours:
                not_ours.add(each.new_ticker)
        subject = Subject(name, settings[name], not_ours, tax, own)
        first = dates.first_day(start)
        return statement_of(market, subject, None if first is None else day_number(first), last)

    def _import(
        self, database: Connection, source: Source, stated: Stated
    ) -> Iterator[tuple[str, int]]:
        options, has_opening = self._options, stated.date is not None or stated.cash is not None
        if sheet := open_transactions(source, options):
            if has_opening:
                raise InputError(
                    f"{sheet.name} lists transactions, so it takes no date and no cash."
                )
            checked = checked_transactions(*read_transactions(sheet), stated.account)
            yield from importing.add_file(database, checked).items()
            return
        file = open_broker_file(source, options, "The table")
        has_history = file.has("history", "closed lots")
        if file.has("positions", "") or not has_history:
            for held in list(snapshots_in(file, stated, names := AccountNames(database))):
                # A statement's positions start a new account, and its history continues an old one.
                if not (has_history and transactions_of(database, names.find(held.account) or "")):
                    yield from importing.add_opening(
                        database, held.at_converted_costs(stated.market)
                    ).items()
        elif has_opening:
            raise InputError(f"{file.name} lists transactions, so it takes no date and no cash.")
        if has_history:
            yield from add_history(database, file, stated.account).items()

    def _balances(self, account: str | None, date: Day) -> Iterator[Balance]:
        until = _day(date)
        until = LAST_DAY if until is None else until
        with storage.reading(self.path) as database:
            if account is None:
                for household in mandates.households(database):
                    ledger = ledger_of(database, household, until)
                    yield from (ledger.balance(each.account) for each in household)
            else:
                yield self._replays.balance(
                    database, mandates.account_named(database, account), until
                )

    @staticmethod
    def _orders(database: Connection, account: str | None) -> list[booked_orders.BookedOrder]:
        names = [each for (each,) in database.execute("SELECT name FROM accounts ORDER BY name")]
        names = names if account is None else [mandates.account_named(database, account)]
        return [order for name in names for order in booked_orders.orders_of(database, name)]


def _day(date: Day) -> int | None:
    last = dates.last_day(date)
    return None if last is None else day_number(last)


def _table(columns: dict[str, np.ndarray], of_many: Sequence[Any] | None) -> pd.DataFrame:
    if of_many is not None:
        columns = {"account": np.array([each.account for each in of_many], object), **columns}
    return framed(columns)


def _overview(
    database: Connection, ledger: Ledger, mandate: mandates.StoredMandate, until: int | None
) -> tuple[Any, ...]:
    name, balance = mandate.account, ledger.balance(mandate.account)
    cost = sum([lot.cost for lots in balance.lots.values() for lot in lots], 0.0)
    last = max(ledger.date, 0) if until is None else until
    amounts = balance.cash, cost, balance.years.net_gain(as_date(last).year)
    cash, cost, gain = (round(amount, 2) + 0.0 for amount in amounts)
    checked, orders = last_reconciliation(database, name), booked_orders.orders_of(database, name)
    mismatches = [*mismatches_of(ledger, name, mandate.allows_short)] if ledger.mismatches else []
    for transaction, cause in mismatches[:1]:
        logging.getLogger("hilotrack").info(f"{name}: its {transaction} {cause}.")
    counts = (
        sum(each.status == "open" for each in orders),
        len(checked.differences if checked else ()),
    )
    return name, mandate.owner, cash, len(balance.lots), cost, gain, *counts, len(mismatches)
