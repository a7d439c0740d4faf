"""The market at its last closes, and the windows that all of a day's accounts share."""

from datetime import date
from functools import lru_cache

from hilotrack.accounts.days import day_number
from hilotrack.accounts.holdings import priced_tickers
from hilotrack.core.dates import trade_date
from hilotrack.core.errors import InputError
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.strategies.strategy import Strategy

_WINDOWS_KEPT = 16


class TradingDay:
    """`market` ends on the day. A window keeps its risk model, so each is fitted only once."""

    def __init__(self, market: Market, as_of: date) -> None:
        self.market, self.as_of = market, as_of
        self.today = day_number(trade_date(market.dates[-1].date(), as_of))
        """The first day on which orders can be filled."""
        self._prepared = {market.fingerprint: market}
        self.tickers = lru_cache(priced_tickers)
        """Names the stocks that have had a price in a market that `market_for` gave."""
        self._window = lru_cache(_WINDOWS_KEPT)(_last_window)

    def market_for(self, strategy: Strategy) -> Market:
        """Give the market with whatever the strategy adds to it."""
        market = strategy.prepared(self.market)
        return self._prepared.setdefault(market.fingerprint, market)

    def window(self, market: Market, train: int) -> Window:
        """Return the last window of a market that `market_for` gave."""
        return self._window(market, train)


def _last_window(market: Market, train: int) -> Window:
    window = market.window(train=train)
    if not window.places:
        raise InputError(f"No stock has {train} returns up to {window.date:%Y-%m-%d}.")
    return window
