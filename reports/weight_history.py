"""What was held at each close, and what it earned: all that an explanation needs of a portfolio."""

from typing import NamedTuple

import numpy as np

from hilotrack.accounts.custodian import DailyRecord
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.core.arrays import Floats, Ints
from hilotrack.market.history import History


class WeightHistory(NamedTuple):
    """Row t of the returns runs from close t to close t + 1, and close 0 is on day `first`."""

    history: History
    first: int
    stocks: Ints
    weights: Floats
    """Of `stocks`, at each close, after that day's trades. The rest is cash."""
    returns: Floats
    cash_returns: Floats
    settlements: Floats
    """What each stock added to a return beyond its prices, as when it was delisted."""

    @property
    def days(self) -> slice:
        """The days of the returns."""
        return slice(self.first + 1, self.first + 1 + len(self.returns))

    def held(self, day: int) -> dict[str, float]:
        """Give the weights at one close, by ticker."""
        weights = self.weights[:, day - self.first]
        names = self.history.names[self.stocks[weights != 0]]
        return dict(zip(names, weights[weights != 0].tolist(), strict=True))


def weight_history(
    history: History, first: int, daily: DailyRecord, trade_log: TradeLog, cash_prices: Floats
) -> WeightHistory:
    """Restate an account's record in weights."""
    value = np.where(daily.value > 0, daily.value, np.inf)
    weights = daily.positions / value
    # Income from a stock that is no longer held is no dividend: it reopened after a write-off.
    settled = np.where(weights[:, :-1] == 0, daily.income[:, 1:], 0.0)
    delisted = trade_log.reasons == "delisting"
    stocks, days = trade_log.stocks[delisted], trade_log.days[delisted]
    beyond = trade_log.shares[delisted] * history.quotes[stocks, days] - trade_log.values[delisted]
    settled[daily.stocks.searchsorted(stocks), days - first - 1] += beyond
    cash = cash_prices[first : first + len(value)]
    interest = cash[1:] / cash[:-1] - 1
    return WeightHistory(
        history, first, daily.stocks, weights, daily.returns, interest, settled / value[:-1]
    )
