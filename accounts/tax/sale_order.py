"""Which lots an account should sell first: those that cost the least tax for each dollar."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.balance import rounding_error
from hilotrack.accounts.days import UNDATED
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import Lot, NamedLot
from hilotrack.accounts.tax.rules import Terms
from hilotrack.core.arrays import Bools, Floats, Ints

_ANY_LOT = np.inf


class SaleOrder(NamedTuple):
    """An entry for each lot: stock by stock, and within a stock as they would be sold."""

    stocks: Ints
    """Places in the history, ascending."""
    values: Floats
    gains: Floats
    tax_per_dollar: Floats
    """It never falls within a stock. It is 0 for a loss that would be washed."""
    days_to_long_term: Ints
    """0 for a lot that is long term."""
    replaced: Bools
    """True if a recent purchase would wash a loss on this lot, whether or not it has one now."""
    lots: np.ndarray

    def lots_for(self, stock: int, shares: float) -> Iterator[NamedLot]:
        """Yield the lots that a sale of so many shares is to take, as far as they are known."""
        dust = rounding_error(shares)
        for lot in self.lots[slice(*self.stocks.searchsorted((stock, stock + 1)))]:
            if shares < dust or lot.bought == UNDATED or not lot.cost >= 0:
                return
            yield NamedLot(min(lot.shares, shares), lot.bought, lot.cost / lot.shares)
            shares -= lot.shares


class Holding(NamedTuple):
    """Some of an account's stocks at a day's closes."""

    stocks: Ints
    tickers: list[str]
    values: Floats


def sale_order(ledger: Ledger, account: str, held: Holding, date: int, rates: Terms) -> SaleOrder:
    """Rank an account's lots for a sale on a date, before fees."""
    by_ticker = ledger.balance(account).lots
    blocks = [by_ticker.get(ticker, ()) for ticker in held.tickers]
    lots = list(chain.from_iterable(blocks))
    owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    counts, costs, bought = (
        np.fromiter(map(attrgetter(name), lots), float, len(lots))
        for name in ("shares", "cost", "bought")
    )
    acquired = map(attrgetter("acquired"), lots)
    long_from = np.fromiter(map(ledger.long_term_from, acquired), float, len(lots))
    recent = np.array([_recent_purchase(ledger, account, each, date) for each in held.tickers])
    replaced = (recent[owners] > -np.inf) & (recent[owners] != bought)

    values = counts / np.bincount(owners, counts)[owners] * held.values[owners]
    gains = values - costs
    gains[np.isnan(gains)] = 0  # such a lot is never sold
    wait = np.maximum(long_from - date, 0).astype(int)
    taxes = np.where(wait > 0, rates.short, rates.long) * gains * ~(replaced & (gains < 0))
    taxes = np.divide(taxes, values, out=np.zeros(len(lots)), where=values > 0)
    # Of washed lots the newest goes first, which leaves fewer replacements, then the cheapest.
    order = np.lexsort((costs / counts, -bought, taxes, held.stocks[owners]))
    objects = np.fromiter(lots, object, len(lots))
    columns: list[np.ndarray] = [held.stocks[owners], values, gains, taxes, wait, replaced, objects]
    return SaleOrder(*(column[order] for column in columns))


def _recent_purchase(ledger: Ledger, account: str, ticker: str, date: int) -> float:
    """Return the date of the one recent purchase, if it is the account's own of this very stock.

    That purchase washes every lot but itself. Any other washes them all, and none gives −∞.
    """
    found = -np.inf
    for lot in ledger.washes.open_purchases(ticker, date):
        if not _is_own(lot, account, ticker) or found not in (-np.inf, lot.bought):
            return _ANY_LOT
        found = lot.bought
    return found


def _is_own(lot: Lot, account: str, ticker: str) -> bool:
    return lot.account == account and lot.ticker == ticker and not lot.is_reported
