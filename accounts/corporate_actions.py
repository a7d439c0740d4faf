"""What a corporate action does to one account's lots, under the rules of the United States.

Each rule applies lot by lot, and new shares keep the old holding period (IRC 1223(1)).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isnan
from typing import NamedTuple

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.lots import Lot
from hilotrack.accounts.transactions import Transaction


class Realised(NamedTuple):
    """Cash that a lot brings, and the part of it that is gain."""

    lot: Lot
    shares: float
    proceeds: float
    gain: float


def _split(balance: Balance, action: Transaction) -> Iterator[Realised]:
    for lot in balance.lots[action.ticker]:
        lot.shares *= action.ratio
    yield from ()


def _rename(balance: Balance, action: Transaction) -> Iterator[Realised]:
    for lot in balance.lots.pop(action.ticker):
        lot.ticker = action.new_ticker
        balance.add(lot)
    yield from ()


def _spin_off(balance: Balance, action: Transaction) -> Iterator[Realised]:
    """The cost is split by market value (IRC 358(b))."""
    for lot in balance.lots[action.ticker]:
        cost, deferred = action.cost_share * lot.cost, action.cost_share * lot.deferred
        balance.add(_new_shares(lot, action, cost, deferred))
        lot.cost, lot.deferred = lot.cost - cost, lot.deferred - deferred
    yield from ()


def _merger(balance: Balance, action: Transaction) -> Iterator[Realised]:
    """Cash alone makes a sale. With stock, the gain is at most the cash, and never a loss (356)."""
    for lot in balance.lots.pop(action.ticker):
        cash = lot.shares * action.converted(action.price)
        gain = cash + lot.shares * action.ratio * action.converted(action.new_price) - lot.cost
        if action.ratio:
            gain = gain if cash and isnan(gain) else max(0.0, min(cash, gain))
            balance.add(_new_shares(lot, action, lot.cost - cash + gain, lot.deferred))
        if cash or not action.ratio:
            yield Realised(lot, lot.shares, cash, gain)
        lot.shares = 0.0


def _return_of_capital(balance: Balance, action: Transaction) -> Iterator[Realised]:
    """The payment lowers the cost to zero, and the rest is a gain (301(c))."""
    a_share = action.amount / balance.shares_of(action.ticker) or action.converted(action.price)
    for lot in balance.lots[action.ticker]:
        paid = a_share * lot.shares
        gain = max(0.0, paid - lot.cost) if lot.shares > 0 else 0.0
        lot.cost -= paid - gain
        balance.cash += paid - gain
        if gain:
            yield Realised(lot, 0.0, gain, gain)


def _new_shares(lot: Lot, action: Transaction, cost: float, deferred: float) -> Lot:
    shares = lot.shares * action.ratio
    return replace(lot, ticker=action.new_ticker, shares=shares, cost=cost, deferred=deferred)


ACTIONS: dict[str, Callable[[Balance, Transaction], Iterator[Realised]]] = {
    "split": _split,
    "rename": _rename,
    "spin_off": _spin_off,
    "merger": _merger,
    "return_of_capital": _return_of_capital,
}
"""Each takes an account that holds the stock, and yields what the action realises."""
