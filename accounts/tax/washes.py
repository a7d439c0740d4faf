"""Wash sales: losses matched to replacement shares one for one, the earliest of each first.

Shares are compared in units, which are shares as they were before any split.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan, prod

import numpy as np
import pandas as pd

from hilotrack.accounts.lots import UNDATED, Lot, day_numbers
from hilotrack.core.events import Event
from hilotrack.market.history import History

DUST = 1e-9
"""Less than this share of an amount is rounding error."""


@dataclass(slots=True, eq=False)
class Sale:
    """The sale of one lot, or of a part. Of a recent trade only `gain` is known, and maybe not."""

    date: int
    ticker: str
    acquired: int
    shares: float
    gain: float
    long_term: bool
    account: str
    proceeds: float = np.nan
    bought: int = UNDATED
    replaced: float = 0.0
    """The fraction of the shares whose loss is disallowed."""

    @property
    def disallowed(self) -> float:
        """The loss that cannot be deducted, as a positive amount."""
        return -self.gain * self.replaced if self.replaced else 0.0


@dataclass(slots=True, eq=False)
class Purchase:
    """Shares that were bought in another account, and have not replaced any yet."""

    date: int
    ticker: str
    shares: float
    account: str


class WashSales:
    """The losses and outside purchases that may still meet, by group of identical stocks."""

    def __init__(self, history: History, days: int | None, same: Iterable[Sequence[str]]) -> None:
        self.days = -1 if days is None else days
        self.losses: dict[str, list[Sale]] = defaultdict(list)
        self.elsewhere: dict[str, list[Purchase]] = defaultdict(list)
        self.events: list[Event] = []
        self._groups: dict[str, list[str]] = {}
        for group in same:
            merged = sorted({ticker for each in group for ticker in self.group(each)})
            self._groups |= dict.fromkeys(merged, merged)
        self._splits = defaultdict(list)
        dates = day_numbers(history.dates)
        for (stock, day), ratio in history.split_ratios.items():
            self._splits[history.names[stock]].append((dates[day], ratio))

    def group(self, ticker: str) -> list[str]:
        """Give the tickers that count as this one. The first names the group."""
        return self._groups.get(ticker) or [ticker]

    def unit(self, ticker: str, date: int) -> float:
        """Give the shares in one unit on a date."""
        return prod(ratio for day, ratio in self._splits.get(ticker, ()) if day <= date)

    def open_losses(self, group: str, date: int) -> list[Sale]:
        """Give the losses that a purchase on a date would wash."""
        return [sale for sale in self.losses.get(group, ()) if self._is_open(sale, date)]

    def open_purchases(self, group: str, date: int) -> list[Purchase]:
        """Give the purchases in other accounts that would wash a loss on a date."""
        purchases = self.elsewhere.get(group, ())
        return [p for p in purchases if p.shares and abs(date - p.date) <= self.days]

    def forget_before(self, date: int) -> None:
        """Drop the losses that no purchase from this date on can wash."""
        for group, sales in list(self.losses.items()):
            sales[:] = [sale for sale in sales if date - sale.date <= self.days]
            if not sales:
                del self.losses[group]

    def sold_at_a_loss(self, sale: Sale, held: Iterable[tuple[str, int, list[Lot]]]) -> None:
        """Match a loss to earlier purchases. `held` has tickers, dates of their counts and lots."""
        group = self.group(sale.ticker)[0]
        self.losses[group].append(sale)
        found: list[tuple[int, str, int, list[Lot], Lot | Purchase]] = [
            (lot.bought, ticker, counted, lots, lot)
            for ticker, counted, lots in held
            for lot in lots
            if sale.date - lot.bought <= self.days and not lot.is_replacement
            if (ticker, lot.bought) != (sale.ticker, sale.bought)
        ]
        found += [(p.date, p.ticker, p.date, [], p) for p in self.open_purchases(group, sale.date)]
        for _, ticker, counted, lots, bought in sorted(found, key=lambda each: each[0]):
            if sale.replaced < 1:
                self._replace(sale, ticker, counted, lots, bought)

    def bought(self, ticker: str, lots: list[Lot]) -> None:
        """Match the last of a stock's lots, which is new, to earlier losses."""
        lot = lots[-1]
        for sale in self.losses.get(self.group(ticker)[0], ()):
            if not lot.shares:
                break
            if self._is_open(sale, lot.bought):
                self._replace(sale, ticker, lot.bought, lots, lot)

    def _is_open(self, sale: Sale, date: int) -> bool:
        return sale.replaced < 1 and abs(date - sale.date) <= self.days

    def _replace(
        self, sale: Sale, ticker: str, counted: int, lots: list[Lot], new: Lot | Purchase
    ) -> None:
        whole = sale.shares * self.unit(ticker, counted) / self.unit(sale.ticker, sale.date)
        part = min(1 - sale.replaced, new.shares / whole)
        shares, loss = part * whole, -sale.gain * part
        sale.replaced = 1.0 if sale.replaced + part > 1 - DUST else sale.replaced + part
        sold = f"{part * sale.shares:,.6g} shares of {sale.ticker} sold on {_day(sale.date)}"
        if isinstance(new, Purchase):
            new.shares = new.shares - shares if shares < new.shares * (1 - DUST) else 0.0
            date, where = new.date, new.account or "another account"
            outcome = f"It belongs in the cost of those shares, in {where}."
        else:
            date, taken = new.bought, new.split_off(shares)
            taken.is_replacement = True
            lots.insert(lots.index(new), taken)
            if not new.shares:
                lots.remove(new)
            outcome = "The new shares' cost is left as it is, since the result is not known."
            if not isnan(loss):
                taken.cost += loss
                taken.acquired -= 0 if sale.acquired == UNDATED else sale.date - sale.acquired
                outcome = "It is added to the cost of the new shares."
        kind, amount = "wash sale", f"a loss of {loss:,.2f}"
        if isnan(loss):
            kind, amount = "possible wash sale", "any loss"
        detail = f"The purchase of {ticker} on {_day(date)} disallows {amount} on {sold}. {outcome}"
        self.events.append(Event(pd.Timestamp(_day(max(date, sale.date))), ticker, kind, detail))


def _day(date: int) -> str:
    return str(np.datetime64(date, "D"))
