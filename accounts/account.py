"""One account of a ledger, on a market: its shares and cash at a day's closes.

It only keeps the record. What to trade is for the planner to say, from the account's `state`.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.days import UNDATED, as_date
from hilotrack.accounts.journal import Entry, Fills, Journal, Payment, Spell
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import lot_columns, lots_text
from hilotrack.accounts.orders import Orders
from hilotrack.accounts.state import AccountState, cash_after
from hilotrack.accounts.tax.refusals import refuse_untaxable
from hilotrack.accounts.tax.sale_order import Holding, SaleOrder, sale_order
from hilotrack.accounts.tax.trading import TaxState
from hilotrack.accounts.terms import AccountTerms
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.core.events import Event
from hilotrack.core.notices import Kind, Notice
from hilotrack.core.tables import framed
from hilotrack.market.history import History

DUST = 1e-12
"""Less than this share of an amount is rounding error."""


class Start(NamedTuple):
    """Where an account starts: as a ledger has it, at the close of `day`."""

    ledger: Ledger
    name: str
    day: int
    today: int = UNDATED
    """The date of a live run's trades, if that is after its closes."""
    opening: Sequence[Transaction] = ()
    """Its own transactions that the ledger already has, if they are to be reported."""
    later: Iterable[Transaction] = ()
    """The owner's reported trades that a backtest has yet to reach, in their order."""


class Account:
    """Its shares and cash change only by `entries`, and a `Custodian` moves it through time.

    A `fractional` account holds any fraction of a share, and may borrow. Any other trades whole
    lots, counts cents, and never spends more than it has.
    """

    def __init__(
        self,
        history: History,
        terms: AccountTerms,
        start: Start,
        *,
        fractional: bool = False,
        not_ours: Collection[str] = (),
    ) -> None:
        self.history, self.terms, self.name, self.day = history, terms, start.name, start.day
        self.fractional, self._not_ours = fractional, frozenset(not_ours)
        self.is_taxed = terms.tax is not None
        self.heeds_tax = self.is_taxed and terms.tax_aware
        self._ledger, self._later = start.ledger, deque(start.later)
        balance, places = start.ledger.balance(start.name), history.places
        ours = {t: n for t, n in balance.shares().items() if t in places and t not in not_ours}
        self.cash, self.shares = round(balance.cash, 6), history.by_position(ours)
        self.held: Ints = self.shares.nonzero()[0]
        self._opening = start.opening
        self.entries: list[Entry] = []
        self.events: list[Event | Notice] = []
        self._replayed: list[list[Transaction]] = []
        """The transactions of each entry that the ledger has seen."""
        self._journal = Journal(history, start.name, start.today)
        self._dust = DUST * abs(self.cash)

    @property
    def ledger(self) -> Ledger:
        """The owner's ledger, with all that has happened so far."""
        self.catch_up()
        return self._ledger

    def catch_up(self) -> None:
        """Post to the owner's ledger the entries that it has not seen."""
        for entry in self.entries[len(self._replayed) :]:
            lots = {}
            if isinstance(entry, Fills):
                self._post_reported(entry.day)
                lots = self._lots_to_sell(entry)
            self._replayed.append(rows := self._journal.rows(entry, lots))
            self._ledger.post(rows)
            if self.is_taxed and isinstance(entry, Fills):
                refuse_untaxable(self._ledger.balance(self.name), rows)
        self._post_reported(self.day)

    def transactions(self) -> list[Transaction]:
        """Return those of its opening, and all that have followed."""
        self.catch_up()
        return [row for rows in (self._opening, *self._replayed) for row in rows]

    def date(self, day: int, lag: int = 0) -> int:
        """Return the date of a day's trades.

        With a `lag`, it is that many weekdays later: the earliest on which they can be made.
        """
        today = self._journal.date(day)
        if not lag:
            return today
        return int(np.busday_offset(np.datetime64(today, "D"), lag, "backward").view(np.int64))

    def state(self, lag: int = 0) -> AccountState:
        """Return a snapshot at today's close. Tax counts its days to a trade `lag` days later."""
        shares, values, held_values = self.shares.copy(), np.zeros(len(self.shares)), self.values()
        values[self.held] = held_values
        shares.setflags(write=False)
        values.setflags(write=False)
        return AccountState(
            self.history,
            self.day,
            self.cash,
            self._worth(held_values),
            shares,
            values,
            self.fractional,
            self.open_lots,
            self._not_ours,
            self._tax_state(lag) if self.heeds_tax else None,
        )

    def open_lots(self) -> pd.DataFrame:
        """Return the lots of the stocks that are ours."""
        lots, ours = self.ledger.balance(self.name).open_lots(), set(self.history.names[self.held])
        return framed(lot_columns([lot for lot in lots if lot.ticker in ours]))

    def sale_order(self, lag: int = 0) -> SaleOrder:
        """Rank the lots for a sale, at today's closes."""
        held = Holding(self.held, self.history.names[self.held].tolist(), self.values())
        date = self.date(self.day, lag)
        return sale_order(self.ledger, self.name, held, date, self.terms.tax_rates)

    def budget_left(self, lag: int = 0) -> float:
        """Return the net gain that this year may still realise. It is negative if overspent."""
        if (budget := self.terms.gain_budget) is None:
            return np.inf
        year = as_date(self.date(self.day, lag)).year
        return budget - self.ledger.balance(self.name).years.net_gain(year)

    def values(self) -> Floats:
        """Return the value of each of the stocks `held`."""
        return self.shares[self.held] * self.history.quotes[:, self.day][self.held]

    def worth(self) -> float:
        """Return the value of the stocks and the cash."""
        return self._worth(self.values())

    def weights(self) -> dict[str, float]:
        """Return each holding's share of the account's value."""
        weights = self.values() / (self.worth() or 1.0)
        return dict(zip(self.history.names[self.held], weights.tolist(), strict=True))

    def transfer(self, amount: float) -> None:
        """Pay money in, or take it out."""
        cash = cash_after(self.cash, amount)
        if change := round(cash - self.cash, 6):
            self.entries.append(Payment(self.day, change))
        self.cash = cash

    def receive(self, stock: int, amount: float) -> None:
        """Book cash from a stock that is no longer held."""
        self.entries.append(
            Payment(
                self.day, float(amount), ("dividend", "dividend_paid"), self.history.names[stock]
            )
        )
        self.cash += amount

    def hold(
        self,
        until: int,
        shares: Floats,
        cash: float,
        dividends: Floats | None,
        borrowing_fees: Floats | None = None,
        withheld: Floats | None = None,
    ) -> None:
        """Move to a later close, by which the stocks `held` have become `shares`."""
        held, money = self.held, (dividends, cash - self.cash, borrowing_fees, withheld)
        self.entries.append(Spell(self.day, until, held, self.shares[held], shares, *money))
        self.day, self.shares[held], self.cash = until, shares, cash

    def fill(self, reason: str, stocks: Ints, orders: Orders, worth: float = 1.0) -> None:
        """Book orders that were carried out."""
        before = self.shares[stocks]
        if np.count_nonzero(real := np.abs(orders.shares) > DUST * np.abs(before)) < len(real):
            stocks, before, orders = stocks[real], before[real], Orders(*(a[real] for a in orders))
        if len(stocks):
            self.entries.append(Fills(self.day, reason, worth, stocks, before, *orders))
            after = before + orders.shares
            self.shares[stocks] = after if self.fractional else after.round(8)
            self.cash -= sum((orders.values + orders.fees).tolist())
            self.held = self.shares.nonzero()[0]

    def notify(self, kind: Kind, stock: int, **fields: Any) -> None:
        """Record something that happened to a stock today."""
        date, ticker = self.history.dates[self.day], self.history.names[stock]
        self.events.append(Notice(date, ticker, kind, fields))

    @cached_property
    def _groups(self) -> Ints:
        firsts = [self._ledger.washes.group(ticker)[0] for ticker in self.history.names]
        return np.asarray(pd.factorize(np.array(firsts, object))[0])

    def _tax_state(self, lag: int) -> TaxState:
        order, places = self.sale_order(lag), self.history.places
        blocked = self._ledger.washes.blocked(self.date(self.day, lag))
        recent_losses = np.array([places[ticker] for ticker in blocked if ticker in places], int)
        return TaxState(order, recent_losses, self._groups, self.budget_left(lag))

    def _lots_to_sell(self, fills: Fills) -> dict[int, str]:
        """Name, for each sale of a taxed account, the lots that cost the least tax."""
        if not self.is_taxed or not (selling := fills.shares < 0).any():
            return {}
        stocks, history = fills.stocks[selling], self.history
        values = fills.shares_before[selling] * history.quotes[stocks, fills.day]
        held = Holding(stocks, history.names[stocks].tolist(), values)
        order = sale_order(
            self._ledger, self.name, held, self.date(fills.day), self.terms.tax_rates
        )
        sales = zip(stocks.tolist(), (-fills.shares[selling]).tolist(), strict=True)
        return {stock: lots_text(order.lots_for(stock, shares)) for stock, shares in sales}

    def _post_reported(self, day: int) -> None:
        while self._later and self._later[0].date <= self.date(day):
            self._ledger.post([self._later.popleft()])

    def _worth(self, values: Floats) -> float:
        worth = sum(values.tolist(), self.cash)
        return worth if abs(worth) > self._dust else 0.0


def ruin(date: pd.Timestamp) -> RunError:
    """Build the error for an account that owes more than it has."""
    return RunError(
        f"By {date:%Y-%m-%d} the portfolio had lost more than its whole value, through short "
        "positions or borrowing. Use long-only weights, or end the run earlier."
    )
