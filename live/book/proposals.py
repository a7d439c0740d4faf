"""The splits and payouts that the prices show, and a book's transactions lack."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from math import isfinite, nan
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.action_log import SAME_ACTION_DAYS, without_repeats
from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import day_number
from hilotrack.accounts.journal import LARGE_PAYOUT
from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.opening import listed_splits
from hilotrack.accounts.transactions import CORPORATE_ACTIONS, EVERY_ACCOUNT, Transaction
from hilotrack.live.share_counts import closes_today
from hilotrack.market.market import Market

PAYMENT_DAYS = 45
"""A dividend is paid up to about so long after the prices show it."""
_NEAR_A_RATIO, _NEAR_THE_PAYOUT = 0.04, 0.25
_DATE = attrgetter("date")
_PAYOUTS = ("dividend", "return_of_capital")
_OF_A_SHORT = ("dividend_paid", "fee")
"""A broker may show the dividend that a short pays as a fee."""


class _Shown(NamedTuple):
    """A split, or a payout for each share that was held before its date."""

    date: int
    ticker: str
    ratio: float = 0.0
    a_share: float = 0.0
    is_large: bool = False


class Proposals:
    """Compares transactions with one market. A large payout is how a spin-off looks in prices."""

    def __init__(self, market: Market) -> None:
        self._history, self._shown = market.history, cache(self._shown_for)
        days = np.arange(len(market.dates))
        self._closes = cache(lambda ticker: closes_today(market, [ticker], days)[0])
        self._splits = defaultdict(list)
        for split in listed_splits(market):
            if split.date <= market.dates[-1]:
                self._splits[split.ticker].append(
                    _Shown(day_number(split.date), split.ticker, split.ratio)
                )

    def lacking(
        self,
        transactions: Sequence[Transaction],
        accounts: Collection[str],
        dividends_from: int = 0,
    ) -> list[Transaction]:
        """Propose what an owner's transactions lack. A large payout is a `return_of_capital`."""
        events = []
        for ticker, since in self._first_held(transactions).items():
            shown = self._shown(ticker, dividends_from) if ticker in self._history.places else []
            events += shown[bisect_right(shown, since, key=_DATE) :]
        events.sort()
        booked = defaultdict(list)
        for each in transactions if events else ():
            if each.type in CORPORATE_ACTIONS or each.type in ("dividend", *_OF_A_SHORT):
                booked[each.account, each.ticker].append(each)
        ledger, done, found = Ledger(OwnerTax()), 0, []
        dates = [each.date for each in transactions] if events else []
        for event in events:
            if (stop := bisect_left(dates, event.date, done)) > done:
                ledger.post(transactions[done:stop])
                done = stop
            for account in accounts:
                if shares := ledger.balance(account).shares_of(event.ticker):
                    keys = (account, event.ticker), (EVERY_ACCOUNT, event.ticker), (account, "")
                    own = (each for key in keys for each in booked[key])
                    if not any(_records(each, event, shares) for each in own):
                        found.append(proposal := self._proposed(event, account, shares))
                        ledger.post([proposal])
        return found

    @staticmethod
    def _first_held(transactions: Sequence[Transaction]) -> dict[str, int]:
        """Return the date on which each ticker is first named."""
        return {
            ticker: each.date
            for each in reversed(transactions)
            for ticker in (each.ticker, each.new_ticker)
        }

    def _proposed(self, event: _Shown, account: str, shares: float) -> Transaction:
        """Say that a payout for each share is in the account's currency, if there are others."""
        proposal = _proposal(event, account, shares)
        if proposal.price and self._history.fx is not None:
            return proposal._replace(currency=self._history.currency or "")
        return proposal

    def unlisted_splits(
        self, transactions: Sequence[Transaction], balance: Balance, confirmed: int
    ) -> Iterator[Transaction]:
        """Yield the splits that only the closes betray, by a simple ratio to a past trade's price.

        Each has the earliest date that it could have. The broker's positions on the date
        `confirmed` rule out any that came before.
        """
        if confirmed >= self._history.day_numbers[-1]:
            return
        since = {t: lots[0].bought for t, lots in balance.lots.items() if t in self._history.places}
        factors = dict.fromkeys(since, 1.0)
        for each in reversed([*without_repeats(transactions)]):
            if not since:
                return
            if each.ticker not in since:
                continue
            if each.type == "split":
                factors[each.ticker] *= each.ratio
            elif each.type in CORPORATE_ACTIONS or each.date < since[each.ticker]:
                del since[each.ticker]
            elif each.price and each.type in ("buy", "sell", "transfer_in"):
                if ratio := self._simple_ratio(each.price / factors[each.ticker], each):
                    yield Transaction(
                        each.date + 1, balance.name, "split", each.ticker, ratio=ratio
                    )
                if ratio or each.date <= confirmed:
                    del since[each.ticker]

    def _simple_ratio(self, price: float, trade: Transaction) -> float | None:
        day = bisect_left(self._history.day_numbers, trade.date + 1) - 1
        ratio = price / float(self._closes(trade.ticker)[day]) if day >= 0 else nan
        if not isfinite(ratio) or (size := max(ratio, 1 / ratio)) < 1.4:
            return None
        simple = 1.5 if size < 1.75 else round(size)
        if abs(size / simple - 1) > _NEAR_A_RATIO:
            return None
        return simple if ratio > 1 else 1 / simple

    def _shown_for(self, ticker: str, dividends_from: int) -> list[_Shown]:
        history, stock = self._history, self._history.places[ticker]
        yields, shown = history.dividend_yields[stock], [*self._splits[ticker]]
        for day in np.flatnonzero(yields > 0).tolist():
            date, is_large = history.day_numbers[day], bool(yields[day] > LARGE_PAYOUT)
            a_share = float(yields[day] * history.quotes[stock, day - 1])
            if is_large or date >= dividends_from:
                shown.append(_Shown(date, ticker, a_share=a_share, is_large=is_large))
        return sorted(shown)


def _records(transaction: Transaction, event: _Shown, shares: float) -> bool:
    """Vendors list a spin-off as a split or as a payout, so any action near either records it."""
    days = transaction.date - event.date
    is_its_payment = not event.ratio and -SAME_ACTION_DAYS <= days <= PAYMENT_DAYS + 15
    if transaction.type in _OF_A_SHORT:  # only its size tells it from a borrowing fee
        owed = -shares * event.a_share
        return is_its_payment and abs(transaction.amount - owed) < _NEAR_THE_PAYOUT * owed
    if transaction.type in _PAYOUTS:
        is_named = bool(transaction.ticker) or not event.is_large
        return is_its_payment and is_named and (shares > 0 or transaction.type != "dividend")
    if transaction.type == "split":
        return abs(days) <= SAME_ACTION_DAYS and abs(event.ratio / transaction.ratio - 1) < 0.01
    return abs(days) <= SAME_ACTION_DAYS and transaction.type != "rename"


def _proposal(event: _Shown, account: str, shares: float) -> Transaction:
    if event.ratio:
        return Transaction(event.date, account, "split", event.ticker, ratio=event.ratio)
    kind, amount = _PAYOUTS[event.is_large], round(shares * event.a_share, 2)
    if shares > 0:
        return Transaction(event.date, account, kind, event.ticker, amount=amount)
    if event.is_large:  # an amount is received, but a price for each share has the position's sign
        return Transaction(event.date, account, kind, event.ticker, price=round(event.a_share, 6))
    return Transaction(event.date, account, "dividend_paid", event.ticker, amount=-amount)
