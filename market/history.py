"""A market as arrays with a row for each stock, so that cutting out a window is a quick copy."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hilotrack.market.common.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from hilotrack.market.market import Market

NEVER = np.iinfo(np.int16).max
# Adjusted closes are rounded, so their ratio to the close wobbles by up to this much.
_ROUNDING = 2e-4


class History:
    """Returns and their by-products. No entry depends on a later date than its own."""

    def __init__(self, market: Market) -> None:
        self.dates = market.dates
        self.names = market.tickers.to_numpy(dtype=object)
        self.tickers = pd.Index(self.names, dtype=object, name="ticker")
        self.places = {ticker: place for place, ticker in enumerate(self.tickers)}
        self.periods_per_year = periods_per_year(market.dates)
        # The tables themselves, not the market: a cycle would keep gigabytes alive.
        self._close, self._low, self._high = market.close, market.low, market.high
        self._splits = market.splits

        adjusted = _by_stock(market.adjusted)
        self.priced: Bools = adjusted > 0
        self.prices: Floats = _by_stock(market.adjusted.ffill())
        """The last known adjusted price."""
        self.members: Bools = (
            np.ones_like(self.priced) if market.members is None else _by_stock(market.members, bool)
        )
        self.returns = _growth(self.prices, self.prices) - 1
        """Zero on a day without a price: the move shows on the day that trading resumes."""

        self.index_level: Floats = market.index["close"].to_numpy(dtype=float)
        level = self.index_level[None]
        self.index_returns = _growth(level, level)[0] - 1
        bounds = market.index.reindex(columns=["low", "high"]).to_numpy(float).T
        self._ranged_days = (bounds[1] > bounds[0]) & (market.high is not None)
        self.has_ranges = bool(self._ranged_days.any())
        low, high = _log_bound(bounds, np.vstack([level, level]), self._ranged_days)
        self.index_intervals = low, high

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        """The stocks' intervals. They are points where the index's are, so the two compare."""
        return self.log_bounds(self._ranged_days)

    def log_bounds(self, days: Bools | bool = True) -> tuple[Floats, Floats]:
        """Give log low and log high over the previous close. A day without a range is a point."""
        if self._low is None or self._high is None:
            points = _log_bound(self.prices, self.prices, False)
            return points, points
        low, high = (_log_bound(_by_stock(b), self.prices, days) for b in (self._low, self._high))
        return low, high

    @cached_property
    def staleness(self) -> Ints:
        """Days since the last price: 0 on a day with one, and `NEVER` before the first."""
        days = np.arange(len(self.dates), dtype=np.int32)
        last = np.maximum.accumulate(np.where(self.priced, days, np.int32(-NEVER)), axis=1)
        return np.minimum(days - last, NEVER).astype(np.int16)

    @cached_property
    def quotes(self) -> Floats:
        """The last known close as given."""
        return _by_stock(self._close.ffill())

    @cached_property
    def split_ratios(self) -> dict[tuple[int, int], float]:
        """New shares for each old one, by stock and day."""
        return {
            (self.places[split.ticker], int(self.dates.searchsorted(split.date))): (split.ratio)
            for split in self._splits
            if split.ticker in self.places and self.dates[0] < split.date <= self.dates[-1]
        }

    @cached_property
    def dividend_yields(self) -> Floats:
        """The part of each return that the quoted price, with splits undone, does not show."""
        quoted = _growth(self.quotes, self.quotes)
        for place, ratio in self.split_ratios.items():
            quoted[place] *= ratio
        yields = self.returns + 1 - quoted
        yields[np.abs(yields) < _ROUNDING] = 0
        return yields

    @cached_property
    def relative_prices(self) -> Floats:
        """Each price over the index's, with splits undone and dividends left out, at any scale."""
        return relative_prices(self.returns - self.dividend_yields, self.index_returns)

    def by_position(self, values: Mapping[str, float]) -> Floats:
        """Lay out weights or shares with an entry for each stock, and zero for those not named."""
        laid_out = np.zeros(len(self.names))
        laid_out[[self.places[ticker] for ticker in values]] = list(values.values())
        return laid_out

    def table(self, values: Floats) -> pd.DataFrame:
        """Label an array of returns, blank where there is no price or no earlier one."""
        known = self.priced | (self.prices == 0)
        known[:, 1:] &= self.prices[:, :-1] > 0
        known[:, 0] = False
        return pd.DataFrame(np.where(known, values, np.nan).T, self.dates, self.tickers)


def relative_prices(returns: Floats, index_returns: Floats) -> Floats:
    """Compound each row of returns relative to the index's. The result stays positive."""
    growth = np.maximum(1 + returns, 1e-6)
    growth /= np.maximum(1 + index_returns, 1e-6)
    return np.clip(np.cumprod(growth, axis=1, out=growth), 1e-50, 1e50, out=growth)


def periods_per_month(per_year: int) -> int:
    """Count the dates in about a month: at least one."""
    return max(per_year // 12, 1)


def periods_per_year(dates: pd.DatetimeIndex) -> int:
    """Tell the data's frequency from the spacing of its dates."""
    gaps = np.diff(dates.values) / np.timedelta64(1, "D")
    if not len(gaps):
        return 252
    if np.median(gaps) < 4:
        return 365 if gaps.mean() < 1.1 and len(gaps) > 7 else 252
    return min((52, 26, 12, 4, 1), key=lambda count: abs(np.log(count * np.median(gaps) / 365)))


def _by_stock(table: pd.DataFrame, dtype: type = float) -> np.ndarray:
    return np.ascontiguousarray(table.to_numpy(dtype=dtype).T)


def _growth(prices: Floats, closes: Floats) -> Floats:
    """Divide each price by the previous close, giving 1 where that is unknown or zero."""
    growth = np.ones_like(prices)
    np.divide(prices[:, 1:], closes[:, :-1], out=growth[:, 1:], where=closes[:, :-1] > 0)
    return growth


def _log_bound(bound: Floats, closes: Floats, days: Bools | bool) -> Floats:
    growth = _growth(np.where((bound > 0) & days, bound, closes), closes)
    return np.log(np.maximum(growth, 1e-6, out=growth), out=growth)  # a wipe-out has no log
