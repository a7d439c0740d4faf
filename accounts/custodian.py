"""What happens to an account between trades: flows, income, fees, splits and delistings."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.account import DUST, Account, ruin
from hilotrack.accounts.journal import LARGE_PAYOUT
from hilotrack.accounts.orders import Orders
from hilotrack.core import notices
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import compiled
from hilotrack.core.notices import Notice
from hilotrack.market.history import LEAST_GROWTH


class DailyRecord(NamedTuple):
    """An account at each close, after that day's trades. Tables have a row for each of `stocks`."""

    stocks: Ints
    """Those that were ever held."""
    positions: Floats
    income: Floats
    """Cash from each stock other than by trades: dividends, and what a reopening put right."""
    cash: Floats
    value: Floats
    returns: Floats
    """Time-weighted, from the second day on. The first includes the cost of the first trade."""
    flows: Floats
    """Money paid in at each close, or taken out. That of the first day is part of the capital."""
    interest: Floats
    """Earned on cash or, if it is negative, paid on debt."""
    borrowing_fees: Floats
    withheld: Floats
    """The tax withheld from dividends."""


class Custodian:
    """Moves an account forward in time. A fractional account reinvests its dividends."""

    def __init__(
        self,
        account: Account,
        cash_prices: Floats,
        delist_after: int,
        delisting_returns: Mapping[str, float],
        debt_prices: Floats | None = None,
    ) -> None:
        """`cash_prices` is what a unit of cash grows to by each date, and `debt_prices` of debt."""
        self._account, self._history, self._first = account, account.history, account.day
        prices = np.array([cash_prices, cash_prices if debt_prices is None else debt_prices])
        self._rates = np.zeros(prices.shape)
        self._rates[:, 1:] = prices[:, 1:] / prices[:, :-1] - 1
        self._capital = account.worth()
        self._opening = account.held
        self._delist_after, self._delisting_returns = delist_after, delisting_returns
        self._cash, self._interest, self._borrowing_fees, self._withheld = np.zeros(
            (4, len(cash_prices))
        )
        self._spells: list[tuple[int, Ints, Floats]] = []
        self._income: list[tuple[int, Ints, Floats]] = []
        self._written_off: dict[int, tuple[float, float]] = {}
        """For each stock taken as delisted: its units at the adjusted price, and the cash paid."""
        self._transfers: dict[int, tuple[float, float]] = {}
        """By day: the money paid in, and what the account was worth before it."""

    def transfer(self, amount: float) -> None:
        """Pay money in at today's close, or take it out: once a day, after the first."""
        self._transfers[self._account.day] = amount, self._account.worth()
        self._account.transfer(amount)

    def advance(self, day: int) -> None:
        """Move to the close of `day`, through whatever happens to the holdings on the way."""
        account = self._account
        while account.day < day:
            stop = self._next_event(day)
            self._drift(day if stop is None else stop)
            if stop is not None:
                self._settle_reopenings()
                self._handle_missing_prices()

    def daily_record(self) -> DailyRecord:
        """Give the record from the account's first day to its present one."""
        account, first = self._account, self._first
        spells = [*self._spells, (account.day, account.held, account.values()[:, None])]
        stocks = np.unique(np.concatenate([self._opening, *(held for _, held, _ in spells)]))
        rows = np.zeros(len(account.shares), dtype=int)
        rows[stocks] = np.arange(len(stocks))
        positions, income = np.zeros((2, len(stocks), account.day + 1 - first))
        for day, held, values in spells:
            positions[rows[held], day - first : day - first + values.shape[1]] = values
        for day, held, values in self._income:
            income[rows[held], day - first : day - first + values.shape[1]] += values
        cash = np.append(self._cash[first : account.day], account.cash)
        value = positions.sum(axis=0) + cash
        for row in np.flatnonzero(value < -DUST * value[0])[:1]:
            raise ruin(self._history.dates[first + row])
        value *= value > DUST * value[0]
        transfers = {day - first: each for day, each in self._transfers.items()}
        flows, returns = time_weighted(value, self._capital, transfers)
        days = slice(first, account.day + 1)
        financing = self._interest[days], self._borrowing_fees[days], self._withheld[days]
        return DailyRecord(stocks, positions, income, cash, value, returns, flows, *financing)

    def _next_event(self, until: int) -> int | None:
        """Find the first day on which a holding has no price or splits, or a stock reopens."""
        account, history = self._account, self._history
        span = slice(account.day + 1, until + 1)
        priced = history.priced[:, span][account.held]
        splits = () if account.fractional else history.split_ratios
        if np.count_nonzero(priced) == priced.size and not self._written_off and not splits:
            return None
        eventful = np.asarray(~priced.all(axis=0))
        for stock in self._written_off:
            eventful |= history.priced[stock, span] | (history.prices[stock, span] == 0)
        for stock, day in splits:
            if span.start <= day < span.stop and account.shares[stock]:
                eventful[day - span.start] = True
        return span.start + int(eventful.argmax()) if eventful.any() else None

    def _drift(self, day: int) -> None:
        account, history, held = self._account, self._history, self._account.held
        start, span = account.day, slice(account.day, day + 1)
        shares, paid, fees, income = account.shares[held], None, None, np.zeros(day - start)
        taxes, withheld = self._tax_on_dividends(day), None
        if account.fractional:
            values = _reinvest(shares, held, history.prices, history.quotes, start, day)
            if taxes is not None:  # what is withheld is not reinvested
                growth = np.maximum(1 + history.returns[held, start + 1 : day + 1], LEAST_GROWTH)
                kept = np.cumprod(1 - taxes / growth, axis=1)
                values[:, 1:] *= kept
                shares *= kept[:, -1]
                withheld = values[:, :-1] * taxes
        else:
            values = history.quotes[held, span] * shares[:, None]
            yields = history.dividend_yields[held, start + 1 : day + 1]
            paid = (values[:, :-1] * yields).round(2)
            withheld = None if taxes is None else (values[:, :-1] * taxes).round(2)
            received = paid if withheld is None else paid - withheld
            self._income.append((start + 1, held, received))
            income = received.sum(axis=0)
            if history.split_ratios:
                shares *= [history.split_ratios.get((stock, day), 1) for stock in held.tolist()]
            for row, column in zip(*(yields > LARGE_PAYOUT).nonzero(), strict=True):
                fields = {"share": yields[row, column], "amount": paid[row, column]}
                date, ticker = history.dates[start + 1 + column], history.names[held[row]]
                account.events.append(Notice(date, ticker, notices.LARGE_PAYOUT, fields))
        self._spells.append((start, held, values[:, :-1]))
        if np.count_nonzero(shares < 0):  # a day's fee is on the value at the close before
            rates = account.terms.borrowing_rates(history, held) / history.periods_per_year
            daily = np.maximum(-values[:, :-1], 0) * rates[:, None]
            self._borrowing_fees[start + 1 : day + 1], fees = daily.sum(axis=0), daily.sum(axis=1)
            income = income - self._borrowing_fees[start + 1 : day + 1]
        if withheld is not None:
            self._withheld[start + 1 : day + 1] = withheld.sum(axis=0)
        self._cash[start] = account.cash
        _accrue(self._cash, self._interest, income, self._rates, start)
        account.hold(day, shares, float(self._cash[day]), paid, fees, withheld)

    def _tax_on_dividends(self, until: int) -> Floats | None:
        """Return what is withheld from each holding on each day, as a share of its last value.

        A short position pays the whole dividend, and a large payout is no dividend.
        """
        account, history, held = self._account, self._history, self._account.held
        if not account.terms.withholding:
            return None
        yields = history.dividend_yields[held, account.day + 1 : until + 1]
        rates = account.terms.withholding_rates(history, held) * (account.shares[held] > 0)
        return rates[:, None] * yields * ((yields > 0) & (yields <= LARGE_PAYOUT))

    def _handle_missing_prices(self) -> None:
        account, history, day = self._account, self._history, self._account.day
        for stock in account.held[~history.priced[account.held, day]].tolist():
            staleness, quote = history.staleness(stock, day), history.quotes[stock, day]
            if quote > 0 and staleness < self._delist_after:
                if staleness == 1:
                    account.notify(notices.HALT_BEGAN, stock)
                continue
            change = self._delisting_returns.get(history.names[stock], 0.0)
            account.notify(notices.DELISTED if quote else notices.WIPED_OUT, stock, change=change)
            shares = account.shares[[stock]]
            value = shares * quote
            if quote:
                units = value[0] / history.prices[stock, day]
                self._written_off[stock] = units, value[0] * (1 + change)
            sale = Orders(-shares, -value * (1 + change), 0 * value)
            left = self._gain_budget_left()
            account.fill("delisting", np.array([stock]), sale)
            if (now := self._gain_budget_left()) < min(left, 0) - 0.01:
                causes = [notices.Cause("a delisting", 1)]
                account.notify(notices.GAIN_BUDGET_EXCEEDED, stock, amount=-now, causes=causes)

    def _gain_budget_left(self) -> float:
        account = self._account
        return account.budget_left() if account.heeds_tax else np.inf

    def _settle_reopenings(self) -> None:
        """A stock that trades again was only halted, so it is sold at its first new price."""
        account, history, day = self._account, self._history, self._account.day
        for stock, (units, paid) in list(self._written_off.items()):
            if history.priced[stock, day] or history.prices[stock, day] == 0:
                del self._written_off[stock]
                difference = units * history.prices[stock, day] - paid
                account.receive(stock, difference)
                self._income.append((day, np.array([stock]), np.array([[difference]])))
                account.notify(notices.REOPENED, stock, amount=difference)


def time_weighted(
    value: Floats, capital: float, transfers: Mapping[int, tuple[float, float]]
) -> tuple[Floats, Floats]:
    """Return the flow at each close, and the returns from the second close on.

    `capital` is the value at the first close, before its trades. `transfers` has, by close, the
    money paid in and the value before it. A deposit arrives before the day's trades and a
    withdrawal leaves after them, so their costs fall on the larger of the two sums.
    """
    flows, earned = np.zeros(len(value)), value.copy()
    for row, (amount, worth) in transfers.items():
        flows[row] = amount
        earned[row] = value[row] * worth / (worth + amount) if amount > 0 else value[row] - amount
    before = np.append(capital, value[1:])[:-1]
    return flows, np.divide(earned[1:], before, out=np.ones(len(before)), where=before > 0) - 1


@compiled
def _accrue(cash: Floats, interest: Floats, income: Floats, rates: Floats, start: int) -> None:
    """Fill in the days after `start`. `rates` has a row for cash, and one for debt."""
    for day in range(start + 1, start + 1 + len(income)):
        interest[day] = cash[day - 1] * rates[1 if cash[day - 1] < 0 else 0, day]
        cash[day] = cash[day - 1] + interest[day] + income[day - start - 1]


@compiled
def _reinvest(
    shares: Floats, held: Ints, prices: Floats, quotes: Floats, start: int, stop: int
) -> Floats:
    """Give the value of each holding on each day, and add to its `shares` what it has grown by."""
    values = np.empty((len(held), stop + 1 - start))
    for row, stock in enumerate(held):
        units = shares[row] * quotes[stock, start] / prices[stock, start]
        for day in range(start, stop + 1):
            values[row, day - start] = units * prices[stock, day]
        if quotes[stock, stop] > 0:
            shares[row] = values[row, -1] / quotes[stock, stop]
    return values
