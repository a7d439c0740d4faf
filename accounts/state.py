"""An account at one day's close: a snapshot that nothing can change."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hilotrack.accounts.lots import lot_columns
from hilotrack.accounts.tax.trading import TaxState
from hilotrack.core.arrays import Floats
from hilotrack.core.tables import framed
from hilotrack.market.history import History
from hilotrack.market.window import Window
from hilotrack.portfolio.costs import cents


class OtherAccounts(NamedTuple):
    """What other accounts forbid this one."""

    blocked: frozenset[str] = frozenset()
    """The tickers whose purchase would wash a loss in another account of the owner."""
    volume_left: Mapping[str, float] = MappingProxyType({})
    """By ticker, the share of `max_participation` that the rest of a batch leaves."""


class AccountState(NamedTuple):
    """All that the planner knows of an account. Arrays have an entry for every stock."""

    history: History
    day: int
    cash: float
    worth: float
    """The value of the stocks and the cash."""
    shares: Floats
    values: Floats
    fractional: bool
    """Whether it holds any fraction of a share, and may borrow."""
    open_lots: Callable[[], pd.DataFrame]
    not_ours: frozenset[str] = frozenset()
    tax: TaxState | None = None
    """None unless tax is to play a part in the orders."""
    others: OtherAccounts = OtherAccounts()

    def after_transfer(self, amount: float) -> Self:
        """Return the state once money has been paid in, or taken out."""
        if not amount:
            return self
        cash = cash_after(self.cash, amount)
        return self._replace(cash=cash, worth=self.worth - self.cash + cash)


def cash_after(cash: float, amount: float) -> float:
    """Add a transfer to some cash, in whole cents."""
    return (cents(cash) + round(100 * amount)) / 100


def nominal_state(window: Window, weights: Mapping[str, float]) -> AccountState:
    """Return a fractional account that is worth 1, and has some weights on a window's date."""
    history = window._history
    values, prices = history.by_position(weights), history.quotes[:, window.day]
    shares = np.divide(values, prices, out=np.zeros(len(values)), where=prices > 0)
    return AccountState(
        history, window.day, 1 - float(values.sum()), 1.0, shares, values, True, _no_lots
    )


def _no_lots() -> pd.DataFrame:
    return framed(lot_columns([]))
