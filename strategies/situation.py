"""An account on the day of a plan, once the day's money has moved, as weights."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.account import ruin
from hilotrack.accounts.state import AccountState
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import InputError
from hilotrack.portfolio.costs import Mode

_ROUNDED_UP = 1.0  # a value is often typed without its cents


class Request(NamedTuple):
    """Today's instructions."""

    mode: Mode = "rebalance"
    deposit: float = 0.0
    withdraw: float = 0.0
    lag: int = 0
    """The trading days from the decision to the trade."""
    open_only: bool = False
    """Whether the stocks of a closed exchange may not be traded, although they have a price."""


class Situation:
    """What a decision and its orders start from. Arrays have an entry for every stock.

    A withdrawal that only a sale of everything could pay turns the mode to `liquidate`. The money
    of a liquidation leaves after its sales, and any other leaves before the day's trades.
    """

    def __init__(self, state: AccountState, terms: AccountTerms, request: Request) -> None:
        self.history, self.day = state.history, state.day
        if state.worth < 0:
            raise ruin(self.date)
        state = state.after_transfer(request.deposit)
        if request.withdraw and request.mode != "liquidate":
            if takes_everything(state, terms, request.withdraw):
                request = request._replace(mode="liquidate")
            else:
                state = state.after_transfer(-request.withdraw)
        self.state, self.terms, self.request, self.mode = state, terms, request, request.mode
        self.base = max(state.worth - terms.cash_buffer, 0) or 1.0
        """What weights are fractions of: the account's value, less its cash buffer."""
        self.held: Floats = state.values / self.base
        self.priced: Bools = self.history.priced[:, self.day]
        if request.open_only:
            self.priced = self.priced & ~self.history.is_closed(self.day)

    @property
    def date(self) -> pd.Timestamp:
        """The date of the closes."""
        return self.history.dates[self.day]

    @property
    def is_short_of_cash(self) -> bool:
        """Whether something must be sold to pay a withdrawal or to restore the buffer."""
        state = self.state  # a fractional account borrows only on purpose
        return not state.fractional and state.cash < self.terms.cash_buffer

    @property
    def is_restricted(self) -> bool:
        """Whether the mode, the cap on participation or tax bounds any trade."""
        state, capped = self.state, self.terms.max_participation is not None
        taxed = state.tax is not None or bool(state.others.blocked)
        return self.mode == "cash-only" or capped or taxed

    @property
    def withdrawn_share(self) -> float:
        """The share of the account that the day's flows have taken out."""
        outflow = max(self.request.withdraw - self.request.deposit, 0)
        return outflow / (self.base + outflow)

    @property
    def invested_with_inflow(self) -> float:
        """The sum of the weights if just the day's deposit were invested; endless if none flows."""
        request = self.request
        if not request.deposit and not request.withdraw:
            return np.inf
        return float(self.held.sum()) + max(request.deposit - request.withdraw, 0) / self.base

    @cached_property
    def holdings(self) -> dict[str, float]:
        """The weights of the stocks that are held, by ticker."""
        return self.history.by_ticker(self.held)

    def marked(self, tickers: frozenset[str]) -> Bools:
        """Mark some tickers. Those that the market lacks are passed over."""
        marks, places = np.zeros(len(self.held), dtype=bool), self.history.places
        marks[[places[ticker] for ticker in tickers if ticker in places]] = True
        return marks

    def invested_share(self, exposure: float, is_signal: bool) -> float:
        """Return the share to invest, where timing asks for `exposure`.

        A cash-only trade raises just the cash that is short. A flow does not act on a timing
        signal, so under one no more is invested than the day's deposit.
        """
        if self.mode != "cash-only":
            return exposure
        if self.is_short_of_cash:
            return 1.0
        if is_signal:
            exposure = min(exposure, self.invested_with_inflow)
        return max(exposure, float(self.held.sum()))


def takes_everything(state: AccountState, terms: AccountTerms, withdrawal: float) -> bool:
    """Tell whether only a sale of all the holdings could pay a withdrawal. Refuse a larger one."""
    history, day = state.history, state.day
    if withdrawal > state.worth + _ROUNDED_UP:
        raise InputError(
            f"On {history.dates[day]:%Y-%m-%d}, the account is worth {state.worth:,.2f}, which "
            f"cannot pay a withdrawal of {withdrawal:,.2f}. Withdraw less, or close it in the mode "
            "liquidate."
        )
    held = np.flatnonzero((state.shares != 0) & history.priced[:, day])
    tariff = terms.tariff(history, held, day)
    fees = tariff.bill(-state.shares[held], history.quotes[held, day])[1].sum() / 100
    return bool(state.worth - withdrawal - fees < terms.cash_buffer + _ROUNDED_UP)
