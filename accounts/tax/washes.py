"""Wash sales among all of an owner's accounts.

Losses are matched to replacement shares one for one, the earliest of each first. A share replaces
only once (26 CFR 1.1091-1). Counts are kept in today's shares, so a split scales those still open.
"""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import isnan
from operator import attrgetter
from typing import NamedTuple

from hilotrack.accounts.balance import Balance, rounding_error
from hilotrack.accounts.days import UNDATED, as_date
from hilotrack.accounts.lots import Lot, Sale, by_purchase

_BROKERS_ROUNDING = 1e-5


@dataclass(slots=True, eq=False)
class OpenLoss:
    """A loss, as far as no purchase has replaced its shares."""

    sale: Sale
    ticker: str
    """As the stock is named today."""
    shares: float
    amount: float
    """Positive; NaN for a reported sale whose result is unknown."""
    is_settled: bool = False
    """True if the broker has already disallowed it. It only uses up the past purchases."""


class Wash(NamedTuple):
    """A loss that a purchase disallowed."""

    sale: Sale
    loss: float
    account: str
    ticker: str
    bought: int
    is_added: bool
    """Whether the ledger added the loss to the cost of the new shares."""


class WashSales:
    """The losses and purchases that may still meet, by group of identical stocks."""

    def __init__(
        self, days: int | None, same: Iterable[Sequence[str]], balances: Mapping[str, Balance]
    ) -> None:
        self.days, self._balances = -1 if days is None else days, balances
        self.losses: dict[str, deque[OpenLoss]] = defaultdict(deque)
        """By group, the oldest first. So are the purchases."""
        self.purchases: dict[str, deque[Lot]] = defaultdict(deque)
        self.found: list[Wash] = []
        self._reported: dict[str, dict[str, list[Lot]]] = defaultdict(dict)
        """By ticker and account: every reported purchase, in parts that are replacements or not."""
        self._groups: dict[str, list[str]] = {}
        self._firsts: dict[str, str] = {}
        for group in same:
            merged = sorted({ticker for each in group for ticker in self.group(each)})
            self._groups |= dict.fromkeys(merged, merged)
            self._firsts |= dict.fromkeys(merged, merged[0])

    def group(self, ticker: str) -> list[str]:
        """Return the tickers that count as this one. The first names the group."""
        return self._groups.get(ticker) or [ticker]

    def open_losses(self, account: str, date: int) -> Iterator[OpenLoss]:
        """Yield the losses that an account's purchase on a date would wash.

        Of those in the ledger's other accounts, only each stock's latest is among them.
        """
        for losses in filter(None, self.losses.values()):
            known = [x for x in losses if x.sale.account == account or x.sale.is_reported]
            yield from self._still_open(known, date)
            others = (x for x in reversed(losses) if x.sale.account != account)
            latest = next(self._still_open(others, date), None)
            if latest and not latest.sale.is_reported:
                yield latest

    def open_purchases(self, ticker: str, date: int) -> Iterator[Lot]:
        """Yield the purchases that could wash a loss on a date."""
        for lot in self.purchases.get(self._firsts.get(ticker, ticker), ()):
            if lot.shares and not lot.is_replacement and date - lot.bought <= self.days:
                yield lot

    def all_open_purchases(self, date: int) -> list[Lot]:
        """Return those of every stock."""
        return [lot for group in self.purchases for lot in self.open_purchases(group, date)]

    def set_purchases(self, lots: Iterable[Lot]) -> None:
        """Let these purchases, and no others, wash the losses that follow."""
        self.purchases.clear()
        self._reported.clear()
        for lot in sorted(lots, key=by_purchase):
            self.purchases[self._firsts.get(lot.ticker, lot.ticker)].append(lot)
            if lot.is_reported:
                self._reported_like(lot).append(lot)

    def blocked(self, date: int) -> dict[str, int]:
        """Return the tickers whose purchase would wash a loss, each with the last such date."""
        until: dict[str, int] = {}
        for losses in filter(None, self.losses.values()):
            if latest := next(self._still_open(reversed(losses), date), None):
                for ticker in self.group(latest.ticker):
                    until[ticker] = latest.sale.date + self.days
        return until

    def sold_at_a_loss(self, loss: OpenLoss) -> None:
        """Match a loss to the purchases before it, and keep the rest open."""
        sale = loss.sale
        group = self._firsts.get(sale.ticker, sale.ticker)
        for lot in self._pruned_purchases(group, sale.date):
            if lot.shares and not lot.is_replacement and self._may_replace(lot, sale):
                self._replace(loss, lot, is_final=lot.is_reported or isnan(loss.amount))
                if not loss.shares:
                    return
        losses = self._pruned_losses(group, sale.date)
        if losses and losses[-1].sale.date > sale.date:
            insort(losses, loss, key=attrgetter("sale.date"))
        else:
            losses.append(loss)

    def bought(self, lot: Lot, is_final: bool = False) -> None:
        """Match a new lot to the open losses. One that `is_final` keeps its cost and its date."""
        group = self._firsts.get(lot.ticker, lot.ticker)
        if self.losses.get(group):
            for loss in self._pruned_losses(group, lot.bought):
                is_open = loss.shares and (is_final or not loss.is_settled)
                if is_open and self._may_replace(lot, loss.sale):
                    self._replace(loss, lot, is_final)
                    if lot.is_replacement:
                        return
        self._keep_open(group, lot)

    def reported(self, lot: Lot) -> None:
        """Take note of a purchase that is in none of the ledger's holdings."""
        self._reported_like(lot).append(lot)
        self.bought(lot, is_final=True)

    def in_transit(self, lots: Iterable[Lot]) -> None:
        """Let lots that are on their way to another of the accounts still wash losses."""
        for lot in lots:
            if not lot.is_replacement:
                stand_in = replace(lot, acquired=lot.bought, is_reported=True)
                self._reported_like(stand_in).append(stand_in)
                self._keep_open(self.group(lot.ticker)[0], stand_in)

    def moved_in(self, lot: Lot) -> None:
        """Let a lot from another of the accounts replace only as many shares as it had left."""
        group, used = self.group(lot.ticker)[0], lot.shares
        for each in self.purchases.get(group, ()):
            is_origin = (each.bought, each.ticker) == (lot.bought, lot.ticker)
            shares = 0.0 if each.is_replacement else min(each.shares, used)
            if is_origin and each.account != lot.account and shares:
                self._replacement(each, shares)  # only the lot that arrived replaces from now on
                used -= shares
        if used > rounding_error(lot.shares):
            self._replacement(lot, used)
        if not lot.is_replacement:
            self._keep_open(group, lot)

    def transferred_in(self, lot: Lot) -> None:
        """Let a lot take the place of its reported purchase, if any. Its cost is as stated."""
        by_account = self._reported.get(lot.ticker, {})
        reported = [
            each
            for account in dict.fromkeys([lot.account, ""])
            for each in by_account.get(account, ())
            if each.bought == lot.bought
        ]
        # Fewer shares than are held from that day cannot be this account's purchase.
        if sum(each.shares for each in reported) >= lot.shares - _BROKERS_ROUNDING:
            wanted, used = lot.shares, 0.0
            for each in sorted(reported, key=lambda each: not each.is_replacement):
                shares = each.shares if each.shares < wanted + _BROKERS_ROUNDING else wanted
                each.shares, wanted = each.shares - shares, max(wanted - shares, 0.0)
                used += shares if each.is_replacement else 0.0
            if used:
                self._replacement(lot, used)
        if not lot.is_replacement:
            self.bought(lot, is_final=True)

    def scale(self, ticker: str, ratio: float) -> None:
        """Apply a split to the losses and to the reported purchases."""
        for loss in self.losses.get(self.group(ticker)[0], ()):
            if loss.ticker == ticker:
                loss.shares *= ratio
        for lot in chain.from_iterable(self._reported.get(ticker, {}).values()):
            lot.shares *= ratio

    def rename(self, old: str, new: str) -> None:
        """Let a stock's losses and purchases count under its new ticker, as its lots now do."""
        for lot in chain.from_iterable(self._reported.pop(old, {}).values()):
            lot.ticker = new
            self._reported_like(lot).append(lot)
        groups = {self.group(old)[0], self.group(new)[0]}
        losses = [loss for group in groups for loss in self.losses.pop(group, ())]
        for loss in sorted(losses, key=lambda loss: (loss.sale.date, loss.ticker)):
            loss.ticker = new if loss.ticker == old else loss.ticker
            self.losses[self.group(loss.ticker)[0]].append(loss)
        lots = [lot for group in sorted(groups) for lot in self.purchases.pop(group, ())]
        for lot in sorted(lots, key=by_purchase):
            self.purchases[self.group(lot.ticker)[0]].append(lot)

    def _keep_open(self, group: str, lot: Lot) -> None:
        purchases = self._pruned_purchases(group, lot.bought)
        if purchases and purchases[-1].bought > lot.bought:
            insort(purchases, lot, key=by_purchase)
        else:
            purchases.append(lot)

    def _still_open(self, losses: Iterable[OpenLoss], date: int) -> Iterator[OpenLoss]:
        for loss in losses:
            if loss.shares and date - loss.sale.date <= self.days and not loss.is_settled:
                yield loss

    def _reported_like(self, lot: Lot) -> list[Lot]:
        """Return the reported purchases of a lot's stock in its account."""
        return self._reported[lot.ticker].setdefault(lot.account, [])

    def _pruned_losses(self, group: str, date: int) -> deque[OpenLoss]:
        losses = self.losses[group]
        while losses and (date - losses[0].sale.date > self.days or not losses[0].shares):
            losses.popleft()
        return losses

    def _pruned_purchases(self, group: str, date: int) -> deque[Lot]:
        lots, since = self.purchases[group], date - self.days
        while lots and (lots[0].bought < since or lots[0].is_replacement or not lots[0].shares):
            lots.popleft()
        return lots

    def _may_replace(self, lot: Lot, sale: Sale) -> bool:
        """The shares of the purchase that was sold replace none of it."""
        if abs(lot.bought - sale.date) > self.days:
            return False
        if lot.is_reported and lot.acquired < lot.bought:
            # A late fill counts only on the days that its order's own lot no longer covers.
            return sale.date - lot.acquired > self.days and sale.bought != lot.acquired
        if lot.bought > sale.date:
            return True
        if sale.is_reported and (lot.is_reported or sale.bought == UNDATED):
            # An earlier purchase in the same account may be the very shares that were sold.
            return lot.account not in (sale.account, "")
        return (lot.bought, lot.ticker, lot.account) != (sale.bought, sale.ticker, sale.account)

    def _replace(self, loss: OpenLoss, lot: Lot, is_final: bool) -> None:
        sale = loss.sale
        if isnan(loss.amount):  # it may have been a gain, so it uses up no shares
            if not is_final:
                self.found.append(
                    Wash(sale, loss.amount, lot.account, lot.ticker, lot.bought, False)
                )
            return
        shares, amount = loss.shares, loss.amount
        if lot.shares < shares - rounding_error(shares):
            shares, amount = lot.shares, amount * lot.shares / shares
        loss.shares, loss.amount = loss.shares - shares, loss.amount - amount
        new = self._replacement(lot, shares)
        if loss.is_settled:
            return
        sale.disallowed += amount
        self._balances[sale.account].years.disallow(as_date(sale.date).year, sale.long_term, amount)
        # A loss that an untaxed account washes is lost for good (Rev. Rul. 2008-5).
        is_added = not is_final and self._balances[new.account].is_taxed
        if is_added:
            new.cost += amount
            new.deferred += amount
            new.acquired -= 0 if sale.acquired == UNDATED else sale.date - sale.acquired
        self.found.append(Wash(sale, amount, new.account, new.ticker, new.bought, is_added))

    def _replacement(self, lot: Lot, shares: float) -> Lot:
        """Mark some of a lot's shares as used, and return them as a lot of their own."""
        if shares < lot.shares - rounding_error(shares):
            if lot.is_reported:
                siblings = self._reported_like(lot)
            else:
                siblings = self._balances[lot.account].lots[lot.ticker]
            place, lot = siblings.index(lot), lot.split_off(shares)
            siblings.insert(place, lot)
        lot.is_replacement = True
        return lot
