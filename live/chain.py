"""A chain of runs: the transactions that the last one left, brought up to today's holdings.

A run's folder takes its orders as filled. Where the holdings or the cash that the user now gives
differ from that, further transactions record the difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isclose, log, prod
from typing import Any

import pandas as pd

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import day_number
from hilotrack.accounts.holdings import Row
from hilotrack.accounts.journal import LARGE_PAYOUT
from hilotrack.accounts.opening import listed_splits, transfers
from hilotrack.accounts.transactions import Transaction
from hilotrack.core import notices
from hilotrack.core.notices import Notice
from hilotrack.core.tickers import match_tickers
from hilotrack.market.market import Market

_SAME_RATIO = 0.03


class Continuation:
    """What has happened to the account `before` since the run whose summary is `record`."""

    def __init__(
        self, before: Balance, record: Mapping[str, Any], market: Market, last: int, today: int
    ) -> None:
        """`last` is the date of that run's trades."""
        self._before, self._market, self._last, self._today = before, market, last, today
        self._then = pd.Timestamp(record["date"])
        self._first_day = int(market.dates.searchsorted(self._then, side="right"))
        self._closes = {each["ticker"]: each["price"] for each in record["positions"]}
        self._splits = defaultdict(list)
        for split in listed_splits(market):
            if self._then < split.date <= market.dates[-1]:
                self._splits[split.ticker].append(split)
        self.notices: list[Notice] = []

    def to(
        self, rows: Sequence[Row], not_ours: Collection[str], is_taxed: bool
    ) -> Iterator[Transaction]:
        """Yield the transactions that lead to the holdings `rows`. `not_ours` keep their lots."""
        stated = defaultdict(list)
        for row in rows:
            stated[row.ticker].append(row)
        apart = match_tickers(not_ours, self._before.lots).values()
        for ticker in sorted((stated.keys() | self._before.lots.keys()) - {*apart}):
            yield from self._position(ticker, stated[ticker], is_taxed)
        # A stock that is no longer held may still have a recent loss.
        for ticker in sorted(
            {sale.ticker for sale in self._before.sales} - self._before.lots.keys()
        ):
            yield from (self._split(ticker, each.ratio, each.date) for each in self._splits[ticker])

    def _position(self, ticker: str, rows: list[Row], is_taxed: bool) -> Iterator[Transaction]:
        name, old = self._before.name, self._before.shares_of(ticker)
        new = sum(row.shares for row in rows)
        splits = self._splits_between(ticker, old, new)
        yield from splits
        held = old * prod(each.ratio for each in splits)
        if is_taxed and new < held - 1:
            fields = {"shares": held - new}
            self.notices.append(Notice(self._market.dates[-1], ticker, notices.SHARES_GONE, fields))
        if any(row.acquired is not None for row in rows):
            is_restated = self._has_other_lots(ticker, rows, held / (old or 1))
        else:  # under tax, only the user can say which lots a changed count is of
            is_restated = is_taxed and abs(new - held) > (1 if splits else 1e-6)
        if is_restated:
            yield from self._change(ticker, -held)
            yield from transfers(rows, name, self._today)
        else:
            yield from self._payouts(ticker, old)
            yield from self._change(ticker, new - held)

    def _change(self, ticker: str, shares: float) -> Iterator[Transaction]:
        if abs(shares) > 1e-7:
            kind = "transfer_in" if shares > 0 else "transfer_out"
            yield Transaction(self._today, self._before.name, kind, ticker, abs(shares))

    def _splits_between(self, ticker: str, old: float, new: float) -> list[Transaction]:
        """Return the splits for which a count was corrected: listed, or seen in revised closes."""
        if old * new <= 0 or isclose(old, new):
            return []
        if splits := self._splits[ticker]:
            is_corrected = abs(old * prod(each.ratio for each in splits) - new) < abs(old - new)
            return [self._split(ticker, e.ratio, e.date) for e in splits] if is_corrected else []
        history, then = self._market.history, self._closes.get(ticker) or 0.0
        now = history.local_quotes[history.places[ticker], max(self._first_day - 1, 0)]
        is_revised = then > 0 and now > 0 and abs(log(then / now)) > 2 * _SAME_RATIO
        if is_revised and abs(log(then / now * old / new)) < _SAME_RATIO:
            return [self._split(ticker, new / old, self._then)]
        return []

    def _split(self, ticker: str, ratio: float, date: pd.Timestamp) -> Transaction:
        day = max(day_number(date), self._last)
        return Transaction(day, self._before.name, "split", ticker, ratio=ratio)

    def _has_other_lots(self, ticker: str, rows: list[Row], ratio: float) -> bool:
        lots = self._before.lots.get(ticker, ())
        ours = sorted((lot.acquired, lot.shares * ratio, lot.cost) for lot in lots)
        given = transfers(rows, "", self._today)
        theirs = sorted((t.acquired or 0, t.shares, t.cost or 0.0) for t in given)
        return len(ours) != len(theirs) or not all(
            isclose(one, other, abs_tol=1e-4)
            for pair in zip(ours, theirs, strict=True)
            for one, other in zip(*pair, strict=True)
        )

    def _payouts(self, ticker: str, shares: float) -> Iterator[Transaction]:
        history = self._market.history
        if shares <= 0 or ticker not in history.places:
            return
        stock, first = history.places[ticker], self._first_day
        yields = history.dividend_yields[stock]
        for day in (first + (yields[first:] > LARGE_PAYOUT).nonzero()[0]).tolist():
            amount = round(float(shares * history.quotes[stock, day - 1] * yields[day]), 2)
            fields = {"share": yields[day], "amount": amount}
            self.notices.append(Notice(history.dates[day], ticker, notices.LARGE_PAYOUT, fields))
            date = max(history.day_numbers[day], self._last)
            yield Transaction(date, self._before.name, "return_of_capital", ticker, amount=amount)
