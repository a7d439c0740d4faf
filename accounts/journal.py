"""An account's transactions in columns, which is how a backtest makes them.

They become rows, and are replayed, only when lots or gains are asked for. So a run without tax
does not pay for them.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.transactions import DIVIDENDS, Transaction, trade
from hilotrack.core.arrays import Floats, Ints
from hilotrack.market.history import History

LARGE_PAYOUT = 0.1
"""Of a stock's price. That is how a spin-off looks in prices, and it is no ordinary dividend."""


class Fills(NamedTuple):
    """The trades of one day. Shares and values are negative for sales."""

    day: int
    reason: str
    worth: float
    """The account's value just before a rebalance, by which turnover and costs are measured."""
    stocks: Ints
    shares_before: Floats
    shares: Floats
    values: Floats
    fees: Floats


class Spell(NamedTuple):
    """What the `stocks` that are held bring from one close to a later one, without any trade."""

    start: int
    stop: int
    stocks: Ints
    shares_before: Floats
    shares_after: Floats
    dividends: Floats | None
    """By stock and day; None if they are reinvested."""
    income: float
    """All that the cash grows by: dividends and interest, less tax and borrowing fees."""
    borrowing_fees: Floats | None = None
    """By stock; None if none is held short."""
    withheld: Floats | None = None
    """By stock and day: the tax withheld from the dividends. None if there is none."""


class Payment(NamedTuple):
    """Money that comes in or, if it is negative, goes out."""

    day: int
    amount: float
    types: tuple[str, str] = ("deposit", "withdrawal")
    ticker: str = ""


Entry = Fills | Spell | Payment


class Journal:
    """Turns one account's entries into transactions. None of its trades is before `today`."""

    def __init__(self, history: History, account: str, today: int) -> None:
        self._history, self._account, self._today = history, account, today

    def date(self, day: int) -> int:
        """Return the date of a day's trades."""
        return max(self._history.day_numbers[day], self._today)

    def rows(self, entry: Entry, lots: Mapping[int, str]) -> list[Transaction]:
        """Return an entry's transactions. `lots` has, by stock, those that a sale names."""
        if isinstance(entry, Fills):
            return self._trades(entry, lots)
        if isinstance(entry, Payment):
            kind, date = entry.types[entry.amount < 0], self.date(entry.day)
            return [Transaction(date, self._account, kind, entry.ticker, amount=abs(entry.amount))]
        income = self._reinvestments(entry) if entry.dividends is None else self._payouts(entry)
        rows = [*self._splits(entry), *income, *self._borrowing(entry), *self._interest(entry)]
        return sorted(rows, key=lambda row: row.date)

    @cached_property
    def _all_splits(self) -> list[tuple[int, int, float]]:
        ratios = self._history.split_ratios
        return sorted((day, stock, ratio) for (stock, day), ratio in ratios.items())

    def _trades(self, fills: Fills, lots: Mapping[int, str]) -> list[Transaction]:
        date, names = self.date(fills.day), self._history.names
        columns = (each.tolist() for each in (fills.stocks, fills.shares, fills.values, fills.fees))
        trades = [
            trade(date, self._account, names[stock], shares, value, fee, lots.get(stock, ""))
            for stock, shares, value, fee in zip(*columns, strict=True)
        ]
        if self._history.fx is not None:
            trades = [self._as_quoted(each, fills.day) for each in trades]
        return sorted(trades, key=lambda each: each.type == "buy")

    def _as_quoted(self, each: Transaction, day: int) -> Transaction:
        """Record the stock's currency and, if that is foreign, the day's rate."""
        history, stock = self._history, self._history.places[each.ticker]
        if history.is_foreign[stock]:
            return each.priced_in(history.currencies[stock], float(history.rates[stock, day]))
        return each._replace(currency=history.currencies[stock])

    def _splits_in(self, spell: Spell) -> list[tuple[int, int, float]]:
        splits = self._all_splits
        first, last = (bisect_right(splits, (day, np.inf)) for day in (spell.start, spell.stop))
        return splits[first:last]

    def _splits(self, spell: Spell) -> Iterator[Transaction]:
        """A stock that is not held may still have a recent loss, so every split is listed."""
        for day, stock, ratio in self._splits_in(spell):
            ticker = self._history.names[stock]
            yield Transaction(
                self._history.day_numbers[day], self._account, "split", ticker, ratio=ratio
            )

    def _payouts(self, spell: Spell) -> Iterator[Transaction]:
        assert spell.dividends is not None
        history, (rows, columns) = self._history, spell.dividends.nonzero()
        stocks, days = spell.stocks[rows], spell.start + 1 + columns
        yields, amounts = history.dividend_yields[stocks, days], spell.dividends[rows, columns]
        taxes = np.zeros(len(rows)) if spell.withheld is None else spell.withheld[rows, columns]
        cells = rows, stocks, days, yields, amounts, taxes
        for row, stock, day, size, amount, tax in zip(*(c.tolist() for c in cells), strict=True):
            kind = "return_of_capital" if size > LARGE_PAYOUT else "dividend"
            origin = (
                history.day_numbers[day],
                self._account,
                kind if amount > 0 else "dividend_paid",
            )
            payout = Transaction(*origin, history.names[stock], amount=abs(amount), fee=tax)
            if history.fx is not None and payout.type in DIVIDENDS:
                shares = abs(float(spell.shares_before[row]))
                payout = self._as_quoted(
                    payout._replace(shares=shares, price=abs(amount) / shares), day
                )
            yield payout

    def _reinvestments(self, spell: Spell) -> Iterator[Transaction]:
        history, stocks, stop = self._history, spell.stocks, spell.stop
        ratios = spell.shares_after / spell.shares_before
        for _, stock, ratio in self._splits_in(spell):
            ratios[stocks == stock] /= ratio
        paid = (
            history.dividends_so_far[stocks, stop] - history.dividends_so_far[stocks, spell.start]
        )
        values, prices = (
            spell.shares_after * history.quotes[stocks, stop],
            history.prices[stocks, stop],
        )
        amounts = np.divide(paid * values, prices, out=np.zeros(len(stocks)), where=prices > 0)
        if spell.withheld is not None:
            amounts = amounts - spell.withheld.sum(axis=1)
        grown = (np.abs(ratios - 1) > 1e-14) | (amounts != 0)
        cells = history.names[stocks[grown]], amounts[grown].tolist(), ratios[grown].tolist()
        date, account = self._history.day_numbers[stop], self._account
        for ticker, amount, ratio in zip(*cells, strict=True):
            yield Transaction(date, account, "reinvestment", ticker, amount=amount, ratio=ratio)

    def _borrowing(self, spell: Spell) -> Iterator[Transaction]:
        if (fees := spell.borrowing_fees) is None:
            return
        date, tickers = self._history.day_numbers[spell.stop], self._history.names[spell.stocks]
        for ticker, fee in zip(tickers[fees > 0], fees[fees > 0].tolist(), strict=True):
            yield Transaction(date, self._account, "fee", ticker, amount=fee)

    def _interest(self, spell: Spell) -> list[Transaction]:
        interest = spell.income - (0.0 if spell.dividends is None else spell.dividends.sum())
        if spell.dividends is not None and spell.withheld is not None:
            interest += spell.withheld.sum()
        if spell.borrowing_fees is not None:
            interest += spell.borrowing_fees.sum()
        if abs(interest) < 1e-6:
            return []
        return self.rows(Payment(spell.stop, float(interest), ("interest", "fee")), {})
