"""What a strategy is allowed to see: the recent past of the stocks that it may hold."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.events import Event
from hilotrack.core.kernels import vectorised
from hilotrack.core.notices import Kind, Notice
from hilotrack.core.rows import weighted_rows
from hilotrack.market.groups import Groups
from hilotrack.market.history import History

Shared = TypeVar("Shared")
_PLACES = "hilotrack", "places"
_FIRST = np.zeros(1, int)


class Windowed(Protocol):
    """What windows are cut from: a `Market`."""

    @property
    def history(self) -> History:
        """Its arrays."""

    def index_includes_dividends(self, day: int) -> bool:
        """Tell whether the index was known to include dividends at the close of `day`."""

    def index_is_fund(self, day: int) -> bool:
        """Tell whether, by `day`, the index had shown weights other than market values."""


def eligible(market: Windowed, day: int, train: int) -> Bools:
    """Mark the members with a price on `day` and `train` returns behind it."""
    return market.history.eligible(day, train)


@vectorised
def _known_means(values: Floats, rows: Ints, start: int, stop: int) -> Floats:
    means = np.empty(len(rows))
    for place, row in enumerate(rows):
        total = count = np.float32(0)
        logs = values[row, start:stop]
        for day in range(len(logs)):
            value = logs[day]
            total += value if value == value else np.float32(0)
            count += np.float32(value == value)
        means[place] = total / count
    return means


@vectorised
def _centred_rows(intervals: Floats, stocks: Ints, start: int, stop: int) -> Floats:
    days = stop - start
    rows = np.empty((len(stocks), 2, days))
    for place, stock in enumerate(stocks):
        for bound in range(2):
            values, total = intervals[stock, bound, start:stop], 0.0
            for day in range(days):
                total += values[day]
            mean = total / days
            for day in range(days):
                rows[place, bound, day] = values[day] - mean
    return rows.reshape(len(stocks), 2 * days)


class WindowArrays:
    """A window's numbers: read-only copies with a row for each stock, the oldest day first."""

    def __init__(self, history: History, stocks: Ints, days: slice) -> None:
        self._history, self._stocks, self._days = history, stocks, days

    def _cut(self, values: Floats) -> Floats:
        part = values[self._days].copy() if values.ndim == 1 else values[self._stocks, self._days]
        part.setflags(write=False)
        return part

    @cached_property
    def returns(self) -> Floats:
        """Simple returns with dividends."""
        return self._cut(self._history.returns)

    def returns_of(self, rows: Ints) -> Floats:
        """Give some rows of `returns`, without copying the others."""
        return self._history.returns[self._stocks[rows], self._days]

    @cached_property
    def price_returns(self) -> Floats:
        """Simple returns without dividends, as a price index has them."""
        return self._cut(self._history.price_returns)

    def comparable_returns(self, dividends: bool) -> Floats:
        """Give the returns with dividends or without, to match the index's."""
        return self.returns if dividends else self.price_returns

    def dividends(self, weights: Floats) -> Floats:
        """Give each day's dividend yield of a portfolio of the stocks."""
        yields, days = self._history.dividend_yields, self._days
        return weighted_rows(yields, self._stocks, weights, days.start, days.stop)

    def midpoint_returns(self, dividends: bool, weights: Floats) -> tuple[Floats, Floats]:
        """Give the stocks' and the index's returns up to the middle of each day's range.

        On a day without a range, the index is taken to move within the day as `weights` do.
        """
        history = self._history
        stocks, index = (
            self._cut(history.midpoint_returns),
            self._cut(history.index_midpoint_returns),
        )
        if dividends:
            stocks = (1 + stocks) * np.exp(self._cut(history.dividend_yields)) - 1
        if np.count_nonzero(ranged := history.ranged_days[self._days]) < len(index):
            rest = self.index_returns - weights @ self.comparable_returns(dividends)
            index = np.where(ranged, index, weights @ stocks + rest / 2)
        return stocks, index

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        """Log low and log high, over the previous close."""
        low, high = self._history.intervals.swapaxes(0, 1)
        return self._cut(low), self._cut(high)

    def interval_rows(self, rows: Ints) -> tuple[Floats, Floats]:
        """Give some rows of `intervals`, and the index's, with the bounds centred and joined."""
        history, start, stop = self._history, self._days.start, self._days.stop
        index = _centred_rows(history.index_intervals[None], _FIRST, start, stop)[0]
        return _centred_rows(history.intervals, self._stocks[rows], start, stop), index

    @cached_property
    def traded_values(self) -> Floats | None:
        """Each stock's usual value traded in a day, at today's price; NaN where it is unknown.

        It is a geometric mean over the days with any volume, so odd days hardly move it.
        """
        if (logs := self._history.log_turnover) is None:
            return None
        prices = self._history.prices[:, self._days.stop - 1][self._stocks]
        return prices * np.exp(_known_means(logs, self._stocks, self._days.start, self._days.stop))

    @cached_property
    def index_returns(self) -> Floats:
        """The index's simple returns."""
        return self._cut(self._history.index_returns)

    @cached_property
    def index_intervals(self) -> tuple[Floats, Floats]:
        """The index's log low and log high, over its previous close."""
        low, high = self._history.index_intervals
        return self._cut(low), self._cut(high)


class OutsideArrays(WindowArrays):
    """The same for holdings that are not eligible. Where one has no return, it has the index's."""

    def _filled(self, values: Floats, index: Floats) -> Floats:
        priced, days = self._history.priced[self._stocks], self._days
        known = priced[:, days] & priced[:, days.start - 1 : days.stop - 1]
        return np.where(known[:, None] if values.ndim == 3 else known, values, index)

    @cached_property
    def returns(self) -> Floats:
        return self._filled(self._cut(self._history.returns), self.index_returns)

    def returns_of(self, rows: Ints) -> Floats:
        return self.returns[rows]

    @cached_property
    def price_returns(self) -> Floats:
        return self._filled(self._cut(self._history.price_returns), self.index_returns)

    def midpoints_beside(self, dividends: bool, index: Floats) -> Floats:
        """Return the moves up to the middle of each day's range. `index` has the index's."""
        return self._filled(self.midpoint_returns(dividends, np.zeros(len(self._stocks)))[0], index)

    def interval_rows(self, rows: Ints) -> tuple[Floats, Floats]:
        history, days = self._history, self._days
        own = history.intervals[self._stocks, :, days]
        bounds = self._filled(own, history.index_intervals[:, days])
        stocks = _centred_rows(np.ascontiguousarray(bounds), rows, 0, days.stop - days.start)
        return stocks, super().interval_rows(rows)[1]

    @cached_property
    def is_young(self) -> Bools:
        """True for a holding with too little history for a risk of its own."""
        days = self._days
        return ~self._history.has_history(days.stop - 1, days.stop - days.start)[self._stocks]


class Window:
    """The `train` returns up to the close of one date, for the stocks eligible on that date.

    Every table is a fresh copy that ends on `date`. `Market.window` cuts one out.
    """

    def __init__(self, market: Windowed, day: int, train: int) -> None:
        self._market, self._history, self.day = market, market.history, day
        self._days = slice(day - train + 1, day + 1)
        self.eligible = market.history.eligible(day, train)
        self.stocks: Ints = self.eligible.nonzero()[0]
        """The eligible stocks' places in the market."""
        self._shared: dict[Hashable, Any] = {}
        self.events: list[Event | Notice] = []
        self.names: list[str] = market.history.names[self.stocks].tolist()
        self.arrays = WindowArrays(market.history, self.stocks, self._days)
        self.has_ranges: bool = market.history.has_ranges
        self.periods_per_year: int = market.history.periods_per_year

    @property
    def places(self) -> dict[str, int]:
        """Each eligible ticker's row in `arrays`."""
        if _PLACES not in self._shared:
            self._shared[_PLACES] = dict(zip(self.names, range(len(self.names)), strict=True))
        places: dict[str, int] = self._shared[_PLACES]
        return places

    @property
    def market_places(self) -> Mapping[str, int]:
        """The place of each of the market's tickers, in the order of `eligible`."""
        return self._history.places

    @property
    def market_groups(self) -> Groups:
        """The labels of the whole market's stocks, in every grouping."""
        return self._history.groups

    @cached_property
    def date(self) -> pd.Timestamp:
        """The decision date."""
        return self._history.dates[self.day]

    @property
    def tickers(self) -> pd.Index:
        """The eligible stocks, sorted."""
        return self._history.tickers.take(self.stocks)

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The dates of the returns."""
        return self._history.dates[self._days].copy(deep=True)

    @property
    def returns(self) -> pd.DataFrame:
        """Simple returns with dividends, by date and ticker; zero on a day without a price."""
        return self._table(self.arrays.returns)

    @property
    def low(self) -> pd.DataFrame:
        """ln(low / previous close)."""
        return self._table(self.arrays.intervals[0])

    @property
    def high(self) -> pd.DataFrame:
        """ln(high / previous close)."""
        return self._table(self.arrays.intervals[1])

    @property
    def index_returns(self) -> pd.Series:
        """The index's simple returns."""
        return pd.Series(self.arrays.index_returns, self.dates, name="index", copy=True)

    @property
    def index_prices(self) -> pd.DataFrame:
        """The index's whole past, not only the window: its close, and its range if known."""
        return self._history.index_bars.iloc[: self.day + 1].copy()

    @property
    def sectors(self) -> pd.Series | None:
        """Each ticker's sector, if the market has them; NaN for one that has none."""
        sectors = self._history.sector_table
        return None if sectors is None else sectors.reindex(self.tickers)

    @property
    def groups(self) -> pd.DataFrame:
        """Each ticker's labels, with a column for each grouping: sector, country, and so on."""
        groups = {name: labels for name, labels in self._history.groups.items() if labels}
        return pd.DataFrame(groups, dtype=str).reindex(self.tickers)

    @property
    def index_weights(self) -> pd.Series | None:
        """The true index weights, drifted to the close of `date`, if any are known by then."""
        weights = self._history.true_index_weights(self.day)
        return None if weights is None else pd.Series(weights[self.stocks], self.tickers)

    @property
    def weights_from_caps(self) -> bool:
        """Whether `index_weights` are market values, which the index need not be weighted by."""
        return self._history.weights_from_caps

    @property
    def index_includes_dividends(self) -> bool:
        """Whether the index is stated to be a total-return one, or has shown it by `date`."""
        return self._market.index_includes_dividends(self.day)

    @property
    def index_is_fund(self) -> bool:
        """Whether the index has shown, by `date`, that it is not weighted by market value."""
        return self._market.index_is_fund(self.day)

    @property
    def priced(self) -> Bools:
        """True for each of the market's stocks that has a price on `date`."""
        return self._history.priced[:, self.day].copy()

    def halted(self, tickers: Iterable[str]) -> list[str]:
        """Pick out those of `tickers` that have no price today, and so cannot be traded."""
        history = self._history
        places = self.places
        others = (name for name in tickers if name not in places)
        return [name for name in others if not history.priced[history.places[name], self.day]]

    def note(self, kind: str, detail: str, ticker: str = "") -> None:
        """Add a row to the result's events."""
        self.events.append(Event(self.date, ticker, kind, detail))

    def notify(self, kind: Kind, ticker: str = "", **fields: Any) -> None:
        """Add a notice of one of the kinds in `hilotrack.core.notices`."""
        self.events.append(Notice(self.date, ticker, kind, fields))

    def without_events(self) -> Self:
        """Return a copy that shares this window's models, and has a list of events of its own."""
        twin = object.__new__(type(self))  # several times as quick as copy()
        vars(twin).update(vars(self), events=[])
        return twin

    def outside(self, stocks: Ints) -> OutsideArrays:
        """Return the numbers of stocks that are not eligible, by their places in the market."""
        return OutsideArrays(self._history, stocks, self._days)

    def shared(self, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """Compute something once for all the strategies that are given this window."""
        if key not in self._shared:
            self._shared[key] = compute()
        found: Shared = self._shared[key]
        return found

    def shared_by(self, owner: object, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """Do as `shared` does, for one `owner` that need not be hashable."""
        # The owner is kept beside the answer, so that no other object can come by the same id.
        return self.shared((id(owner), key), lambda: (compute(), owner))[0]

    def _table(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values.T, self.dates, self.tickers, copy=True)
