"""An account's lots under tax: sold in order of tax per dollar, with their results realised."""

from collections.abc import Collection
from datetime import date
from functools import cache, partial
from math import isnan
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.lots import UNDATED, Fills, Lot, Lots, day_numbers, each_trade
from hilotrack.accounts.tax.opening import check_lots, enter_recent_trades, matched_groups
from hilotrack.accounts.tax.rules import TaxRules
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.tax.washes import DUST, Sale, WashSales
from hilotrack.accounts.tax.years import TaxYears
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.market.history import History
from hilotrack.market.reading.options import DEFAULTS, ReadOptions
from hilotrack.portfolio.costs import SMALLEST_FRACTION

_EPOCH = date(1970, 1, 1).toordinal()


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
    places: Ints
    """Each lot's place among those that the ledger has for its stock."""


class TaxLots(Lots):
    """The lots of an account that starts on `day`. Days are asked about in their order.

    `reinvests` says that dividends buy more shares, and so add to the cost. `account` is this
    account's name among the recent trades. `today` dates a live run, whose closes may be older.
    A lot of a stock that is `never_sold` may lack its cost and its date.
    """

    def __init__(
        self,
        history: History,
        opening: pd.DataFrame | None,
        fills: list[Fills],
        settings: TaxSettings,
        day: int,
        *,
        reinvests: bool = False,
        account: str = "",
        today: date | None = None,
        never_sold: Collection[str] = (),
        options: ReadOptions = DEFAULTS,
    ) -> None:
        super().__init__(history, opening, fills)
        self.history, self.settings, self.account = history, settings, account
        self._today = UNDATED if today is None else day_numbers([today])[0]
        if opening is not None:
            check_lots(opening, self.date(day), never_sold)
        rules = settings.tax_rules
        self._long_term_from = cache(partial(_long_term_from, rules))
        self.washes = WashSales(history, rules.wash_days, matched_groups(settings, history))
        self.sales: list[Sale] = []
        """This account's sales, as far as they are booked."""
        held = {history.names[stock]: lots for stock, lots in self._lots.items()}
        outside = enter_recent_trades(
            self.washes, settings, history, held, account, self.date(day), options
        )
        for sale in outside:
            sale.long_term = sale.acquired > UNDATED and self._is_long(sale.acquired, sale.date)
        self.years = TaxYears(settings, self.date(day), self.sales, outside)
        firsts = [self.washes.group(ticker)[0] for ticker in history.names]
        self.groups = pd.factorize(np.array(firsts, object))[0]
        self._counted = np.full(len(firsts), day)
        """The day on which each stock's lots were last scaled to its shares."""
        self._rows: dict[int, Floats] = {}
        self._dividends = history.dividends_so_far if reinvests else None

    def date(self, day: int, lag: int = 0) -> int:
        """Return the date of a day's trades, in days since 1970.

        With a `lag`, it is that many weekdays later: the earliest on which they can be made.
        """
        today = max(self._dates[day], self._today)
        if not lag:
            return today
        return int(np.busday_offset(np.datetime64(today, "D"), lag, "backward").view(np.int64))

    def sale_order(self, day: int, shares: Floats, lag: int = 0) -> SaleOrder:
        """Give the lots of an account that has `shares`, at a day's closes and before fees."""
        self._catch_up()
        held = shares.nonzero()[0]
        return self._ranked(day, held, shares[held], lag)

    def blocked(self, day: int, lag: int = 0) -> dict[str, int]:
        """Give the tickers whose purchase would wash a loss, each with the last such date."""
        self._catch_up()
        washes, today = self.washes, self.date(day, lag)
        return {
            ticker: max(sale.date for sale in sales) + washes.days
            for group in washes.losses
            if (sales := washes.open_losses(group, today))
            for ticker in washes.group(group)
        }

    def budget_left(self, day: int, lag: int = 0) -> float:
        """Give the net gain that this year may still realise. It is negative if overspent."""
        self._catch_up()
        budget = self.settings.gain_budget
        return np.inf if budget is None else budget - self.years.net_gain(self.date(day, lag))

    def open_lots(self, day: int, shares: Floats) -> dict[str, list[Lot]]:
        """Give the lots by ticker, brought up to a day on which the account has `shares`."""
        self._catch_up()
        held = shares.nonzero()[0]
        self._recount(day, held, shares[held])
        return {self.history.names[stock]: self._lots[stock] for stock in held.tolist()}

    def _is_long(self, acquired: int, sold: int) -> bool:
        return bool(sold >= self._long_term_from(acquired))

    def _enter(self, fills: Fills) -> None:
        names, day, today = self.history.names, fills.day, self.date(fills.day)
        after = fills.shares_before + fills.shares
        for stock in fills.stocks[after < -DUST * fills.shares_before][:1]:
            raise InputError(
                f"On {np.datetime64(today, 'D')}, {names[stock]} is sold short, which tax does not "
                "cover. Use long-only weights, or leave out tax."
            )
        self.washes.forget_before(today)
        selling = fills.shares < 0
        self._sort_for_sale(day, fills.stocks[selling], fills.shares_before[selling])
        self._recount(day, fills.stocks, fills.shares_before)
        trades, first = list(each_trade(fills)), len(self.sales)
        for stock, before, shares, amount in trades:
            if shares < 0:
                self._sell(stock, Lot(today, today, shares, amount), before)
        # All of the day's sales come first, since shares that are sold with a loss replace none.
        for sale in sorted(self.sales[first:], key=lambda sale: sale.acquired):
            if sale.gain < -DUST * abs(sale.proceeds):
                peers = self._peers(sale.ticker)
                held = [(names[s], self.date(self._counted[s]), self._lots[s]) for s in peers]
                self.washes.sold_at_a_loss(sale, held)
                for peer in peers:
                    self._rows.pop(peer, None)
        for stock, _, shares, amount in trades:
            if shares > 0:
                self._book(self._lots[stock], Lot(today, today, shares, amount))
                self.washes.bought(names[stock], self._lots[stock])

    def _sell(self, stock: int, trade: Lot, before: float) -> None:
        today, ticker, lots = trade.bought, self.history.names[stock], self._lots[stock]
        for lot, proceeds in self._book(lots, trade):
            if isnan(lot.cost) or lot.acquired == UNDATED:
                raise InputError(
                    f"On {np.datetime64(today, 'D')}, {ticker} is sold, but the holdings have no "
                    "cost or no date of purchase for it. Add them."
                )
            result = proceeds - lot.cost, self._is_long(lot.acquired, today), self.account
            sale = Sale(today, ticker, lot.acquired, lot.shares, *result, proceeds, lot.bought)
            self.sales.append(sale)
        rounding_error = min(DUST * before, SMALLEST_FRACTION / 2)
        lots[:] = [lot for lot in lots if lot.shares > rounding_error]

    def _peers(self, ticker: str) -> list[int]:
        places = self.history.places
        return [places[each] for each in self.washes.group(ticker) if each in places]

    def _sort_for_sale(self, day: int, stocks: Ints, shares: Floats) -> None:
        if not len(stocks):
            return
        order = self._ranked(day, stocks, shares)
        starts, places = order.stocks.searchsorted(stocks).tolist(), order.places.tolist()
        for stock, start in zip(stocks.tolist(), starts, strict=True):
            lots = self._lots[stock]
            lots[:] = [lots[place] for place in places[start : start + len(lots)]]

    def _recount(self, day: int, stocks: Ints, shares: Floats) -> None:
        added = self._reinvested(day, stocks, shares).tolist()
        for stock, count, cost in zip(stocks.tolist(), shares.tolist(), added, strict=True):
            for lot in self._scaled(stock, count):
                lot.cost += cost * lot.shares / count
            self._rows.pop(stock, None)
        self._counted[stocks] = day

    def _reinvested(self, day: int, stocks: Ints, shares: Floats) -> Floats:
        """Give the dividends that have bought shares since each stock was last counted."""
        if self._dividends is None:
            return np.zeros(len(stocks))
        prices, values = self.history.prices[stocks, day], shares * self.history.quotes[stocks, day]
        paid = self._dividends[stocks, day] - self._dividends[stocks, self._counted[stocks]]
        return np.divide(paid * values, prices, out=np.zeros(len(stocks)), where=prices > 0)

    def _rows_of(self, stock: int) -> Floats:
        """Give a stock's lots as an array, which is kept until they change."""
        if (rows := self._rows.get(stock)) is None:
            rows = self._rows[stock] = np.array(
                [
                    (x.shares, x.cost, self._long_term_from(x.acquired), x.bought, x.is_replacement)
                    for x in self._lots[stock]
                ]
            ).reshape(-1, 5)
        return rows

    def _ranked(self, day: int, held: Ints, shares: Floats, lag: int = 0) -> SaleOrder:
        today, rates = self.date(day, lag), self.settings.tax_rates
        # Stocks that count as the same are listed too, for their recent purchases.
        is_peer = np.bincount(self.groups[held], minlength=len(self.groups))[self.groups] > 0
        is_peer[held] = False
        listed = np.append(held, is_peer.nonzero()[0])
        blocks = [self._rows_of(stock) for stock in listed.tolist()]
        sizes = np.array([len(block) for block in blocks], dtype=int)
        rows = np.concatenate([np.empty((0, 5)), *blocks])
        owners, own = np.repeat(np.arange(len(listed)), sizes), sizes[: len(held)].sum()
        replaced = self._replaced(today, listed[owners], rows[:, 3], rows[:, 4] == 0)[:own]
        owners, (counts, costs, long_from, bought, _) = owners[:own], rows[:own].T
        parts = counts / np.bincount(owners, counts)[owners]
        values = parts * (shares * self.history.quotes[held, day])[owners]
        gains = values - costs - parts * self._reinvested(day, held, shares)[owners]
        gains[np.isnan(gains)] = 0  # such a lot is never sold
        wait = np.maximum(long_from - today, 0).astype(int)
        taxes = np.where(wait > 0, rates.short, rates.long) * gains * ~(replaced & (gains < 0))
        taxes = np.divide(taxes, values, out=np.zeros(own), where=values > 0)
        # Of washed lots the newest goes first, which leaves fewer replacements, then the cheapest.
        order = np.lexsort((costs / counts, -bought, taxes, held[owners]))
        places = np.arange(own) - (sizes.cumsum() - sizes)[owners]
        columns: list[np.ndarray] = [held[owners], values, gains, taxes, wait, replaced, places]
        return SaleOrder(*(column[order] for column in columns))

    def _replaced(self, today: int, stocks: Ints, bought: Floats, unused: Bools) -> Bools:
        """Mark the lots whose group has a recent purchase other than their own."""
        groups, purchases = self.groups[stocks], bought * len(self.groups) + stocks
        recent = unused & (today - bought <= self.washes.days)
        first, last = np.full(len(self.groups), np.inf), np.full(len(self.groups), -np.inf)
        np.minimum.at(first, groups[recent], purchases[recent])
        np.maximum.at(last, groups[recent], purchases[recent])
        for group in self.washes.elsewhere:
            if self.washes.open_purchases(group, today):
                last[self.groups[self._peers(group)]] = np.inf
        return np.asarray((first[groups] < purchases) | (last[groups] > purchases))


def _long_term_from(rules: TaxRules, acquired: int) -> int:
    if acquired == UNDATED:
        return UNDATED
    return rules.long_term_from(date.fromordinal(acquired + _EPOCH)).toordinal() - _EPOCH
