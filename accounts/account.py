"""The one account, for backtests and for live orders: shares, lots and cash, at a day's closes.

It only keeps the record. What to trade is for the planner to say, from the account's `state`.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.accounts.lots import Fills, Lots
from hilotrack.accounts.orders import Orders
from hilotrack.accounts.state import AccountState, cash_after
from hilotrack.accounts.tax.ledger import TaxLots
from hilotrack.accounts.tax.trading import TaxState
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.core.events import Event
from hilotrack.core.notices import Kind, Notice
from hilotrack.market.history import History

DUST = 1e-12
"""Less than this share of an amount is rounding error."""


class Account:
    """A `Custodian` moves it through time. `lots` has the ticker and shares of what it starts with.

    A `fractional` account holds any fraction of a share, and may borrow. Any other trades whole
    lots, counts cents, and never spends more than it has.
    """

    def __init__(
        self,
        history: History,
        terms: AccountTerms,
        day: int,
        cash: float,
        lots: pd.DataFrame | None = None,
        *,
        fractional: bool = False,
        not_ours: Collection[str] = (),
        **tax_options: Any,
    ) -> None:
        self.history, self.day, self.cash = history, day, cash
        self.fractional, self._not_ours = fractional, frozenset(not_ours)
        self.fills: list[Fills] = []
        self.events: list[Event | Notice] = []
        self.tax_lots = None
        if terms.tax is not None:
            self.tax_lots = TaxLots(
                history, lots, self.fills, terms, day, reinvests=fractional, **tax_options
            )
        self.lots = self.tax_lots or Lots(history, lots, self.fills)
        self.heeds_tax = self.tax_lots is not None and terms.tax_aware
        opening = {} if lots is None else lots.groupby("ticker")["shares"].sum().round(8).to_dict()
        self.shares = history.by_position(opening)
        self.held: Ints = self.shares.nonzero()[0]
        self._dust = DUST * abs(cash)

    def state(self, lag: int = 0) -> AccountState:
        """Return a snapshot at today's close. Tax counts its days to a trade `lag` days later."""
        shares, values, held_values = self.shares.copy(), np.zeros(len(self.shares)), self.values()
        values[self.held] = held_values
        shares.flags.writeable = values.flags.writeable = False
        tax = None
        if self.tax_lots is not None and self.heeds_tax:
            tax = TaxState.of(self.tax_lots, self.day, shares, lag)
        return AccountState(
            self.history,
            self.day,
            self.cash,
            self._worth(held_values),
            shares,
            values,
            self.fractional,
            partial(self.lots.table, shares),
            self._not_ours,
            tax,
        )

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
        self.cash = cash_after(self.cash, amount)

    def fill(self, reason: str, stocks: Ints, orders: Orders, worth: float = 1.0) -> None:
        """Book orders that were carried out."""
        before = self.shares[stocks]
        if np.count_nonzero(real := np.abs(orders.shares) > DUST * np.abs(before)) < len(real):
            stocks, before, orders = stocks[real], before[real], Orders(*(a[real] for a in orders))
        if len(stocks):
            self.fills.append(Fills(self.day, reason, worth, stocks, before, *orders))
            after = before + orders.shares
            self.shares[stocks] = after if self.fractional else after.round(8)
            self.cash -= sum((orders.values + orders.fees).tolist())
            self.held = self.shares.nonzero()[0]

    def notify(self, kind: Kind, stock: int, **fields: Any) -> None:
        """Record something that happened to a stock today."""
        date, ticker = self.history.dates[self.day], self.history.names[stock]
        self.events.append(Notice(date, ticker, kind, fields))

    def _worth(self, values: Floats) -> float:
        worth = sum(values.tolist(), self.cash)
        return worth if abs(worth) > self._dust else 0.0


def ruin(date: pd.Timestamp) -> RunError:
    """Build the error for an account that owes more than it has."""
    return RunError(
        f"By {date:%Y-%m-%d} the portfolio had lost more than its whole value, through short "
        "positions or borrowing. Use long-only weights, or end the run earlier."
    )
