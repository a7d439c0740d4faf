"""A market as arrays with a row for each stock, so that cutting out a window is a quick copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.market.benchmark.drift import as_weights, drifted, listed_on
from hilotrack.market.data import MarketData
from hilotrack.market.frequency import periods_per_year
from hilotrack.market.groups import Groups

# Adjusted closes are rounded, so their ratio to the close wobbles by up to this much.
_ROUNDING = 2e-4
_BLOCK = 2**15  # cells
_ENDLESS = 2**31
LONGEST_GAP, MOST_MISSING = 10, 0.1
MOST_DAYS_CARRIED = 5
"""Of an exchange rate, in calendar days."""
LEAST_GROWTH = 1e-6
"""Stands in for a wipe-out, which has no logarithm and no inverse."""


class Gaps(NamedTuple):
    """Spells without a price that have ended, in the order of their ends."""

    stocks: Ints
    ends: Ints
    """The day on which there is a price again."""
    lengths: Ints
    """Endless for the time before a stock's first price."""

    def ending(self, after: int, until: int) -> Gaps:
        """Keep those that end within some days."""
        span = slice(self.ends.searchsorted(after, "right"), self.ends.searchsorted(until, "right"))
        return Gaps(self.stocks[span], self.ends[span], self.lengths[span])


class History:
    """Returns and their by-products. No entry depends on a later date than its own."""

    def __init__(self, market: MarketData) -> None:
        self.dates = market.dates
        self.names = market.tickers.to_numpy(dtype=object)
        self.tickers = pd.Index(self.names, dtype=object, name="ticker")
        self.places = {ticker: place for place, ticker in enumerate(self.tickers)}
        self.periods_per_year = periods_per_year(market.dates)
        self.sectors = {} if market.sectors is None else market.sectors.dropna().to_dict()
        groups = {name: labels.dropna().to_dict() for name, labels in market.groups.items()}
        self.groups = Groups({"sector": self.sectors} | groups)
        self.currency, self.fx = market.currency, market.fx
        self.exchanges = {} if market.exchanges is None else market.exchanges.to_dict()
        self.closed = None if market.closed is None else _by_stock(market.closed, bool)
        """True, by stock and day, where the exchange is closed and the last close stands."""
        # The tables themselves, not the market: a cycle would keep gigabytes alive.
        self._close = None if market.close is market.adjusted else market.close
        self._bounds, self._splits = (market.low, market.high), market.splits
        self._volume, self._index_weights = market.volume, market.index_weights
        self.index_bars, self.sector_table = market.index, market.sectors
        self.weights_from_caps = market.weights_from_caps

        adjusted = _by_stock(market.adjusted)
        self.priced: Bools = np.ascontiguousarray(adjusted > 0)
        self.prices = self._last_known(adjusted)
        """The last known adjusted price."""
        self.members: Bools = (
            np.ones_like(self.priced) if market.members is None else _by_stock(market.members, bool)
        )
        self.returns = self._computed(lambda rows: _growth(self.prices[rows]) - 1)
        """Zero on a day without a price: the move shows on the day that trading resumes."""

        self.index_level: Floats = market.index["close"].to_numpy(dtype=float)
        self.index_returns = _growth(self.index_level) - 1
        bounds = market.index.reindex(columns=["low", "high"]).to_numpy(float).T
        self.ranged_days = (bounds[1] > bounds[0]) & (market.high is not None)
        self.has_ranges = bool(self.ranged_days.any())
        low, high = (_bound_growth(bound, self.index_level, self.ranged_days) for bound in bounds)
        self.index_intervals = np.log([low, high])
        self.index_midpoint_returns = midpoint_growth(low, high) - 1

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A worker is sent `np.memmap`s, which are far slower to index than plain arrays."""
        for name, value in state.items():
            vars(self)[name] = np.asarray(value) if isinstance(value, np.memmap) else value

    @cached_property
    def day_numbers(self) -> list[int]:
        """Each date, in days since 1970."""
        return list(self.dates.to_numpy("M8[D]").view(np.int64).tolist())

    @cached_property
    def member_count(self) -> int:
        """The number of stocks that were ever members."""
        return int(self.members.any(axis=1).sum())

    @cached_property
    def dividends_so_far(self) -> Floats:
        """The running sum of each stock's dividends, in the unit of `prices`."""
        paid = np.roll(self.prices, 1, axis=1) * self.dividend_yields
        return np.nan_to_num(paid).cumsum(axis=1)

    @cached_property
    def intervals(self) -> Floats:
        """The stocks' intervals. They are points where the index's are, so the two compare."""
        return self.log_bounds(self.ranged_days)

    def log_bounds(self, days: Bools | bool = True) -> Floats:
        """Give log low and log high over the previous close, by stock, bound and day.

        A day without a range is a point.
        """
        ranges = self._ranges(days)
        return self._computed(lambda rows: np.log(np.stack(ranges(rows), axis=1)))

    @cached_property
    def midpoint_returns(self) -> Floats:
        """Returns from the previous close to the middle of the day's range, without dividends."""
        ranges = self._ranges(True)

        def compute(rows: slice) -> Floats:
            growth = midpoint_growth(*ranges(rows))
            paid = (yields := self.dividend_yields[rows]) != 0
            growth[paid] *= np.exp(-yields[paid])
            return growth - 1

        return self._computed(compute, np.float32)

    @cached_property
    def range_variances(self) -> Floats:
        """Parkinson's variance of each day or, without a range, the squared active return."""
        low, high = (self.prices if table is None else _by_stock(table) for table in self._bounds)

        def compute(rows: slice) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                ranges = np.log((high[rows] / low[rows]).astype(np.float32))
            active = (self.returns[rows] - self.index_returns).astype(np.float32)
            has_range = (ranges > 0) & (ranges < np.inf)
            return np.where(has_range, ranges**2 / np.float32(4 * np.log(2)), active**2)

        return self._computed(compute, np.float32)

    @cached_property
    def log_turnover(self) -> Floats | None:
        """ln(value traded / adjusted price), which no split or rise changes; NaN if none."""
        if self._volume is None:
            return None
        volume = _by_stock(self._volume, np.float32)

        def compute(rows: slice) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(volume[rows] * (self.quotes[rows] / self.prices[rows]))
            return np.where(np.isfinite(logs), logs, np.nan)

        return self._computed(compute, np.float32)

    @cached_property
    def gaps(self) -> Gaps:
        """Every spell without a price that is over."""
        changes = np.flatnonzero(np.diff(self.priced, axis=1, prepend=False))
        stocks, days = np.divmod(changes, len(self.dates))
        first = np.diff(stocks, prepend=-1) > 0
        lengths = np.where(first, _ENDLESS, np.diff(days, prepend=0))
        resumed = self.priced[stocks, days].nonzero()[0]
        resumed = resumed[days[resumed].argsort(kind="stable")]
        return Gaps(stocks[resumed], days[resumed], lengths[resumed])

    def eligible(self, day: int, train: int) -> Bools:
        """Mark the members that have a price on `day`, and `train` returns behind it."""
        return self.members[:, day] & self.has_history(day, train)

    def has_history(self, day: int, train: int) -> Bools:
        """Mark the stocks that have a price on `day`, and `train` returns behind it."""
        marks: Bools = self.priced[:, day].copy()
        stocks, ends, lengths = self.gaps.ending(day - train, day)
        if len(stocks):
            missing = np.bincount(stocks, np.minimum(lengths, ends - (day - train)), len(marks))
            marks &= missing / (train + 1) <= MOST_MISSING
            marks[stocks[lengths > LONGEST_GAP]] = False
        return marks

    def staleness(self, stock: int, day: int) -> int:
        """Count the days since the last price of a stock that has had one."""
        return 0 if self.priced[stock, day] else int(self.priced[stock, day::-1].argmax())

    @cached_property
    def quotes(self) -> Floats:
        """The last known close as given, in the account's currency."""
        if self._close is None:
            return self.prices
        closes = _by_stock(self._close)
        return self._last_known(closes if self.fx is None else closes * self.rates)

    @cached_property
    def local_quotes(self) -> Floats:
        """The last known close as given, in the stock's own currency."""
        if self.fx is None or self._close is None:
            return self.quotes
        return self._last_known(_by_stock(self._close))

    @cached_property
    def currencies(self) -> np.ndarray:
        """Each stock's ISO code, or "" for all if none is foreign."""
        if self.fx is None:
            return np.full(len(self.names), "", object)
        own = self.groups["currency"]
        return np.array([own.get(name, self.currency) for name in self.names], object)

    @cached_property
    def is_foreign(self) -> Bools:
        """True for a stock in another currency than the account."""
        return np.isin(self.currencies, [] if self.fx is None else self.fx.columns)

    @cached_property
    def rates(self) -> Floats:
        """What a unit of each stock's currency was worth at its last known close."""
        if self.fx is None or self._close is None:
            return np.broadcast_to(1.0, self.prices.shape)
        rates = self.fx.reindex(self.dates).reindex(columns=self.currencies, fill_value=1.0)
        return self._last_known(np.where(_by_stock(self._close) >= 0, _by_stock(rates), np.nan))

    def rate_on(self, currency: str, date: np.datetime64) -> float:
        """Return what a unit of a currency was worth on any date; NaN if that is not known."""
        if self.fx is None or currency not in self.fx:
            return 1.0 if currency == self.currency else np.nan
        row = self.fx.index.searchsorted(date, side="right") - 1
        is_recent = row >= 0 and date - self.fx.index[row] <= pd.Timedelta(days=MOST_DAYS_CARRIED)
        return float(self.fx[currency].iloc[row]) if is_recent else np.nan

    def currency_returns(self, days: Ints) -> Floats:
        """Return the part of each stock's return that is its currency's, on some days."""
        moves = np.nan_to_num(self.rates[:, days] / self.rates[:, days - 1], nan=1.0)
        return (1 + self.returns[:, days]) * (1 - 1 / moves)

    @property
    def closes_differ(self) -> bool:
        """Whether the prices and rates of one date may be of different hours, or days."""
        return bool(self.exchanges) or self.closed is not None

    def is_closed(self, day: int) -> Bools:
        """Mark the stocks whose exchange is closed on a day."""
        return np.zeros(len(self.names), bool) if self.closed is None else self.closed[:, day]

    @cached_property
    def split_ratios(self) -> dict[tuple[int, int], float]:
        """New shares for each old one, by stock and day."""
        return {
            (self.places[split.ticker], int(self.dates.searchsorted(split.date))): split.ratio
            for split in self._splits
            if split.ticker in self.places and self.dates[0] < split.date <= self.dates[-1]
        }

    @cached_property
    def dividend_yields(self) -> Floats:
        """The part of each return that the quoted price, with splits undone, does not show."""
        if self._close is None and not self.split_ratios:
            return np.zeros(self.returns.shape)  # which takes no memory until it is written
        splits = defaultdict(list)
        for (stock, day), ratio in self.split_ratios.items():
            splits[stock].append((day, ratio))

        def compute(rows: slice) -> Floats:
            quoted = _growth(self.quotes[rows])
            for stock, row in enumerate(quoted, rows.start):
                for day, ratio in splits[stock]:
                    row[day] *= ratio
            yields = self.returns[rows] + 1 - quoted
            yields[np.abs(yields) < _ROUNDING] = 0
            return yields

        return self._computed(compute)

    @cached_property
    def price_returns(self) -> Floats:
        """Returns without dividends, as a price index has them."""
        return self.returns - self.dividend_yields if self.dividend_yields.any() else self.returns

    @cached_property
    def drifted_weights(self) -> Floats | None:
        """The true index weights at each close. A day's sum to 1, or to 0 if none is known."""
        if self._index_weights is None:
            return None
        given = self._index_weights.reindex(columns=self.tickers, fill_value=0.0)
        values = drifted(given, self.dates, self.price_returns)
        values *= self.members & listed_on(self.priced, self.dates)
        return as_weights(values)

    def true_index_weights(self, day: int) -> Floats | None:
        """Give every stock's true weight at the close of `day`, if any is known by then."""
        weights = self.drifted_weights
        return weights[:, day].copy() if weights is not None and weights[:, day].any() else None

    def by_position(self, values: Mapping[str, float]) -> Floats:
        """Lay out weights or shares with an entry for each stock, and zero for those not named."""
        laid_out = np.zeros(len(self.names))
        laid_out[[self.places[ticker] for ticker in values]] = list(values.values())
        return laid_out

    def by_stock(
        self, setting: float | Mapping[str, float], stocks: Ints, otherwise: float
    ) -> Floats:
        """Return a setting for some stocks: one number, or a table by ticker or group."""
        if not isinstance(setting, Mapping):
            return np.full(len(stocks), float(setting))
        return np.array(
            [self.groups.look_up(setting, t, otherwise) for t in self.names[stocks]], float
        )

    def by_ticker(self, values: Floats) -> dict[str, float]:
        """Undo `by_position`: label the entries that are not zero."""
        stocks = values.nonzero()[0]
        return dict(zip(self.names[stocks].tolist(), values[stocks].tolist(), strict=True))

    def table(self, values: Floats) -> pd.DataFrame:
        """Label an array of returns, blank where there is no price or no earlier one."""
        known = self.priced | (self.prices == 0)
        known[:, 1:] &= self.prices[:, :-1] > 0
        known[:, 0] = False
        return pd.DataFrame(np.where(known, values, np.nan).T, self.dates, self.tickers)

    def _last_known(self, prices: Floats) -> Floats:
        return self._computed(lambda rows: pd.DataFrame(prices[rows].T).ffill().to_numpy().T)

    def _ranges(self, days: Bools | bool) -> Callable[[slice], list[Floats]]:
        """Give a function from some stocks to their lows and highs over the previous close."""
        bounds = [self.prices if table is None else _by_stock(table) for table in self._bounds]
        return lambda rows: [_bound_growth(b[rows], self.prices[rows], days) for b in bounds]

    def _computed(self, compute: Callable[[slice], np.ndarray], dtype: type = float) -> np.ndarray:
        """Fill a table a few stocks at a time, so that the steps between stay in the cache."""
        table: np.ndarray = np.empty((len(self.names), *compute(slice(0, 0)).shape[1:]), dtype)
        step = _BLOCK // max(len(self.dates), 1) + 1
        for start in range(0, len(table), step):
            table[start : start + step] = compute(slice(start, start + step))
        return table


def midpoint_growth(low: Floats, high: Floats) -> Floats:
    """Give the midpoint over the previous close, from the low and the high over that close.

    The midpoint is √(high · low), or √(previous close · close) on a day without a range.
    """
    return np.sqrt(low * np.where(high > low, high, 1))


@cache
def recency(days: int, half_life: float) -> Floats:
    """Give weights that halve every `half_life` days back from the last, and sum to 1."""
    weights = 0.5 ** (np.arange(days)[::-1] / half_life)
    return weights / weights.sum()


def _by_stock(table: pd.DataFrame, dtype: type = float) -> np.ndarray:
    return np.asarray(table.to_numpy(dtype=dtype).T)


def _growth(closes: Floats, prices: Floats | None = None) -> Floats:
    """Divide each close, or other price, by the previous close; 1 where that is unknown or zero."""
    growth, before = np.ones_like(closes), closes[..., :-1]
    after = (closes if prices is None else prices)[..., 1:]
    np.divide(after, before, out=growth[..., 1:], where=before > 0)
    return growth


def _bound_growth(bound: Floats, closes: Floats, days: Bools | bool) -> Floats:
    return np.maximum(_growth(closes, np.where((bound > 0) & days, bound, closes)), LEAST_GROWTH)
