"""An account of a book at each close of a period: its positions, its cash and its transactions."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.action_log import cost_spun_off, without_repeats
from hilotrack.accounts.days import as_date
from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.lots import lot_columns
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import CORPORATE_ACTIONS, EVERY_ACCOUNT, MOVED, Transaction
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.live.book.units import Units
from hilotrack.market.history import History

_CASH_FROM = {"buy": -1, "sell": 1, "cash_in_lieu": 1, "dividend": 1, "dividend_paid": -1}


class Subject(NamedTuple):
    """An account, with its owner's transactions, which are spelled as the market is."""

    name: str
    settings: TaxSettings
    not_ours: Collection[str]
    tax: OwnerTax
    transactions: Sequence[Transaction]


class Period(NamedTuple):
    """The market's days from `base` to `last`."""

    base: int
    last: int
    is_new: bool
    """True if the account opens on `base`. Otherwise the period starts after that close."""


class Valuation:
    """Arrays have an entry for each close. What happens between two shows at the later one."""

    def __init__(self, history: History, subject: Subject, period: Period) -> None:
        self._history, self._subject, self._period = history, subject, period
        self.dates = history.day_numbers[period.base : period.last + 1]
        accounts = subject.name, EVERY_ACCOUNT
        self._own = [each for each in subject.transactions if each.account in accounts]
        self._units = Units(history, self._own)
        self._held_since: dict[str, int] = {}
        """The date of each stock's oldest lot, at the first close."""
        self._booked: dict[int, list[Transaction]] = {}
        self.cash: Floats = np.zeros(len(self.dates))
        self._crossed = np.zeros(len(self.dates))
        """The value that corporate actions bring in from stocks that are not ours."""
        stop = bisect_right(subject.transactions, self.dates[-1], key=lambda each: each.date)
        shares = self._replay(ledger := Ledger(subject.tax), subject.transactions[:stop])
        self.lots = lot_columns(ledger.balance(subject.name).open_lots())
        """Those of the last close."""
        ledger.post(subject.transactions[stop:])  # a later purchase may wash a loss of the period
        since, sales = (
            -np.inf if period.is_new else self.dates[0],
            ledger.balance(subject.name).sales,
        )
        self.sales = [sale for sale in sales if since < sale.date <= self.dates[-1]]
        self.stocks = np.array(sorted(shares), int)
        counts = np.array([shares[stock] for stock in self.stocks]).reshape(-1, len(self.dates))
        quotes = history.quotes[self.stocks, period.base : period.last + 1]
        self.positions: Floats = np.where(counts, counts * quotes, 0.0)
        for stock, row in np.argwhere(np.isnan(self.positions))[:1]:
            name, date = history.names[self.stocks[stock]], as_date(self.dates[row])
            raise InputError(f"{name} is held on {date}, before its first price. Add its prices.")
        self.value: Floats = self.positions.sum(axis=0) + self.cash
        self.fees, self.transfers = self._sums(lambda each: each.fee), self._sums(self._transferred)
        self.transfers += self._crossed - self._spun_off_apart()
        self.flows = self.amounts("deposit") - self.amounts("withdrawal") + self.transfers
        self._check_prices()

    @property
    def transactions(self) -> list[Transaction]:
        """The account's own in the period."""
        booked = (each for rows in self._booked.values() for each in rows)
        return [e._replace(refers_to="") if e.refers_to == MOVED else e for e in booked]

    def amounts(self, *types: str) -> Floats:
        """Return the amounts of some types of transaction, in the stocks that are ours."""
        apart = self._subject.not_ours
        return self._sums(lambda e: e.amount if e.type in types and e.ticker not in apart else 0.0)

    def dividends(self) -> Floats:
        """Return the dividends received, less those that shorts paid."""
        return self.amounts("dividend") - self.amounts("dividend_paid")

    def trading_costs(self) -> Floats:
        """Return each day's fees, and what its fills lost against the close."""

        def shortfall(each: Transaction) -> float:
            if each.type not in ("buy", "sell") or each.ticker in self._subject.not_ours:
                return 0.0
            return _CASH_FROM[each.type] * (self._units.value_at_close(each) - each.amount)

        return self.fees + self.amounts("fee") + np.nan_to_num(self._sums(shortfall))

    def _check_prices(self) -> None:
        first = self._history.day_numbers[0]
        for each in self._own:
            since = max(self._held_since.get(each.ticker, self.dates[0]), first)
            is_priced = each.price and each.type in ("buy", "sell")
            is_valued = since <= each.date <= self.dates[-1]
            if is_priced and is_valued and each.ticker not in self._subject.not_ours:
                self._units.check_price(each)

    def _spun_off_apart(self) -> Floats:
        """Return the value that leaves as the shares of a spin-off that is not ours."""
        values, own = np.zeros(len(self.dates)), [*without_repeats(self._own)]
        for each in own:
            is_apart = each.type == "spin_off" and each.new_ticker in self._subject.not_ours
            if is_apart and self.dates[0] < each.date <= self.dates[-1]:
                row = bisect_left(self.dates, each.date)
                parent = self.stocks == self._history.places.get(each.ticker, -1)
                left = self.positions[parent, row].sum()
                values[row] += left * each.cost_share / (1 - cost_spun_off(own, each))
        return values

    def _replay(self, ledger: Ledger, transactions: Sequence[Transaction]) -> dict[int, Floats]:
        """Post the transactions up to the last close, and return each stock's quoted shares."""
        name, dates = self._subject.name, self.dates
        balance, shares = (
            ledger.balance(name),
            defaultdict[int, Floats](lambda: np.zeros(len(dates))),
        )
        for row, group in groupby(transactions, lambda e: bisect_left(dates, e.date)):
            rows = list(group)
            for crosses, some in groupby(rows, self._touches_stock_apart):
                if crosses and row:
                    self._crossed[row] += self._post_crossing(ledger, some, row)
                else:
                    ledger.post(some)
            if not row:
                self._held_since = {t: lots[0].bought for t, lots in balance.lots.items()}
            if row or self._period.is_new:
                self._booked[row] = [each for each in rows if each.account == name]
            if any(each.account in (name, EVERY_ACCOUNT) for each in rows):
                self.cash[row:] = balance.cash
                for counts in shares.values():
                    counts[row:] = 0
                for ticker, count in balance.shares().items():
                    if ticker not in self._subject.not_ours:
                        stock, factor = self._units.of(ticker, dates[row])
                        shares[stock][row:] += count * factor
        return shares

    def _touches_stock_apart(self, each: Transaction) -> bool:
        apart = self._subject.not_ours
        return each.type in CORPORATE_ACTIONS and (each.ticker in apart or each.new_ticker in apart)

    def _post_crossing(self, ledger: Ledger, actions: Iterable[Transaction], row: int) -> float:
        """Post actions of stocks that are not ours, and return the value that they bring in."""
        balance, value = ledger.balance(self._subject.name), 0.0
        for action in actions:
            cash, before = balance.cash, balance.shares()
            ledger.post([action])
            value += balance.cash - cash + (action.fee if action.account == balance.name else 0.0)
            for ticker in sorted({*before, *balance.lots} - {*self._subject.not_ours}):
                if change := balance.shares_of(ticker) - before.get(ticker, 0.0):
                    close = row if change > 0 else row - 1  # shares that are gone have no new one
                    stock, factor = self._units.of(ticker, self.dates[close])
                    value += (
                        change * factor * self._history.quotes[stock, self._period.base + close]
                    )
        return value

    def _transferred(self, each: Transaction) -> float:
        """Return the value that comes in as shares, or as cash from a stock that is not ours."""
        if each.ticker in self._subject.not_ours:
            return _CASH_FROM.get(each.type, 0) * each.amount
        if each.type not in ("transfer_in", "transfer_out"):
            return 0.0
        value = self._units.value_at_close(each)
        return value if each.type == "transfer_in" else -value

    def _sums(self, amount: Callable[[Transaction], float]) -> Floats:
        sums = np.zeros(len(self.dates))
        for row, rows in self._booked.items():
            sums[row] = sum(map(amount, rows))
        return sums
