"""The market's prices for the shares that a book had on some date."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from math import prod

import numpy as np

from hilotrack.accounts.action_log import CHANGE_SHARES, SAME_ACTION_DAYS, without_repeats
from hilotrack.accounts.days import as_date
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.errors import InputError
from hilotrack.market.history import History

_FURTHEST = 1.25
"""A trade's price may be this factor outside the closes before and after it."""


class Units:
    """Finds the prices of a stock that was later renamed, or whose closes hide a later action.

    Vendors scale past closes at a split, and often at a spin-off too.
    """

    def __init__(self, history: History, transactions: Iterable[Transaction]) -> None:
        self._history, self._hidden = history, cache(self._hidden_factor)
        self._actions: dict[tuple[str, str], list[Transaction]] = defaultdict(list)
        self._trades: dict[str, list[Transaction]] = defaultdict(list)
        self._former: dict[str, str] = {}
        for each in without_repeats(transactions):
            if each.price and each.type in ("buy", "sell", "transfer_in"):
                self._trades[each.ticker].append(each)
            if each.type in ("split", "spin_off", "rename"):
                known = self._actions[each.type, each.ticker]
                if known and known[-1].date == each.date:  # the closes fall once for all of them
                    known[-1] = each._replace(cost_share=known[-1].cost_share + each.cost_share)
                else:
                    known.append(each)
            if each.type == "rename":
                self._former[each.new_ticker] = each.ticker

    def of(self, ticker: str, date: int) -> tuple[int, float]:
        """Return a stock's place in the market, and its quoted shares for each one then held."""
        places, spans, since = self._history.places, [], date
        while True:
            rename = next((e for e in self._actions["rename", ticker] if e.date > since), None)
            if ticker in places and not (rename and self._took_its_prices(rename, date)):
                break
            if rename is None:
                raise InputError(
                    f"The prices lack {ticker}, which is held on {as_date(since)}. Add them, or "
                    "list it under not_ours in the account's mandate."
                )
            spans.append((ticker, rename.date))
            ticker, since = rename.new_ticker, rename.date
        last = self._history.day_numbers[-1]
        hidden = (
            self._hidden(each, places[ticker])
            for name, until in (*spans, (ticker, last))
            for each in (*self._actions["split", name], *self._actions["spin_off", name])
            if date < each.date <= min(until, last)
        )
        return places[ticker], prod(hidden)

    def _took_its_prices(self, rename: Transaction, date: int) -> bool:
        """Tell whether the old ticker's prices are another company's, since they go on."""
        history, dates = self._history, self._history.day_numbers
        if rename.new_ticker not in history.places or rename.date > dates[-1]:
            return False
        old, new = history.places[rename.ticker], history.places[rename.new_ticker]
        after = bisect_right(dates, rename.date + SAME_ACTION_DAYS)
        had_prices = history.priced[new, : bisect_right(dates, date)].any()
        return bool(had_prices and history.priced[old, after:].any())

    def value_at_close(self, trade: Transaction) -> float:
        """Return what a transaction's shares are worth at the first close from its date on."""
        stock, factor = self.of(trade.ticker, trade.date)
        day = bisect_left(self._history.day_numbers, trade.date)
        return trade.shares * factor * float(self._history.quotes[stock, day])

    def check_price(self, trade: Transaction) -> None:
        """Refuse a trade whose price shows that its shares are not those of the closes."""
        stock, factor = self.of(trade.ticker, trade.date)
        day = bisect_left(self._history.day_numbers, trade.date)
        closes = factor * self._history.local_quotes[stock, max(day - 1, 0) : day + 1]
        if trade.price > _FURTHEST * closes.max() or trade.price < closes.min() / _FURTHEST:
            raise InputError(
                f"The {trade} is at {trade.price:g}, but the prices have {closes[-1]:g}. If they "
                "are adjusted for a later split or spin-off, add that to the book, even if it came "
                "after the stock was sold. Otherwise correct the trade."
            )

    def _hidden_factor(self, action: Transaction, stock: int) -> float:
        """Return the factor by which the closes before an action were scaled down."""
        dates = self._history.day_numbers
        first = max(bisect_left(dates, action.date - SAME_ACTION_DAYS), 1)
        near = range(first, bisect_right(dates, action.date + SAME_ACTION_DAYS))
        if any((stock, day) in self._history.split_ratios for day in near):
            return 1.0
        if action.type == "split":
            return action.ratio
        if action.cost_share >= 1:
            raise InputError(f"The {action} moves all of the cost, with that day's others.")
        factor = 1 / (1 - action.cost_share)
        if ratios := self._prices_over_closes(action):
            is_scaled = np.median(ratios) > np.sqrt(factor)
        else:
            closes = self._history.local_quotes[stock, near.start - 1 : near.stop]
            is_scaled = not np.any(closes[1:] < closes[:-1] / np.sqrt(factor))
        return factor if is_scaled else 1.0

    def _prices_over_closes(self, action: Transaction) -> list[float]:
        """Compare the trades that came after a stock's previous action, and before this one."""
        dates, ticker = self._history.day_numbers, action.ticker
        names = {ticker, self._former.get(ticker, ticker)}
        others = [e for kind in CHANGE_SHARES for name in names for e in self._actions[kind, name]]
        since = max([dates[0], *(each.date for each in others if each.date < action.date)])
        stock, later = self.of(ticker, action.date)
        ratios = [
            each.price / (later * self._history.local_quotes[stock, bisect_left(dates, each.date)])
            for name in names
            for each in self._trades[name]
            if since <= each.date < action.date
        ]
        return [ratio for ratio in ratios if np.isfinite(ratio)]
