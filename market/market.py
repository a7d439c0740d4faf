"""A market: aligned, checked prices of the stocks and of the index that they are to track."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.market.data import IndexKind, MarketData, Split
from hilotrack.market.history import History

if TYPE_CHECKING:  # they load Numba, which reading and checking prices do without
    from hilotrack.market.benchmark.benchmark import Benchmark
    from hilotrack.market.window import Window

__all__ = ["Market", "Split"]


@dataclass(frozen=True, eq=False, repr=False)
class Market(MarketData):
    """Build one with `hilotrack.load` or `hilotrack.simulate_market`.

    The price tables share their rows (the index's dates, ascending) and their columns (tickers,
    sorted). NaN means that there is no price that day. A price of zero is a wipe-out.
    """

    @cached_property
    def history(self) -> History:
        """The arrays that windows are cut from."""
        return History(self)

    @cached_property
    def benchmark(self) -> Benchmark:
        """The index: its level, its weights on each day, and its kind."""
        from hilotrack.market.benchmark.benchmark import Benchmark

        return Benchmark(self.history, self.stated_index_kind)

    @property
    def index_kind(self) -> IndexKind | None:
        """Whether the index includes dividends; None if the prices show none, so it is moot."""
        return self.benchmark.kind

    @property
    def index_kind_stated(self) -> bool:
        """False if `index_kind` was inferred. Then see `benchmark.kind_is_uncertain`."""
        return self.stated_index_kind is not None

    @property
    def is_index_alone(self) -> bool:
        """Whether the only instrument is the index itself, which can be timed but not tracked."""
        return len(self.tickers) == 1 and np.allclose(self.adjusted.iloc[:, 0], self.index["close"])

    def index_is_fund(self, day: int) -> bool:
        """Tell whether, by `day`, the index had shown weights other than market values."""
        return self.benchmark.is_fund(day)

    def index_includes_dividends(self, day: int) -> bool:
        """Tell whether the index was known to include dividends at the close of `day`."""
        return self.benchmark.includes_dividends(day)

    def returns(self) -> pd.DataFrame:
        """Give simple close-to-close returns with dividends; NaN where there is no price."""
        return self.history.table(self.history.returns)

    def interval_returns(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give the two bounds, ln(low / previous close) and ln(high / previous close)."""
        low, high = self.history.log_bounds().swapaxes(0, 1)
        return self.history.table(low), self.history.table(high)

    def window(self, date: str | pd.Timestamp | None = None, train: int = 250) -> Window:
        """Give what a strategy sees on the last trading day up to `date`, by default the last."""
        from hilotrack.market.window import Window

        day = len(self.dates if date is None else self.dates[self.dates <= date]) - 1
        if day < train:
            raise InputError(
                f"{self.name} has {max(day, 0)} returns up to that date, and a window needs "
                f"{train}. Give more history, or a smaller --train."
            )
        return Window(self, day, train)

    def until(self, date: str | pd.Timestamp) -> Market:
        """Cut off everything after `date`."""
        last = pd.Timestamp(date)
        tables = {
            name: table.loc[:last]
            for name, table in vars(self).items()
            if isinstance(table, pd.DataFrame)
        }
        return replace(
            self,
            **tables,
            splits=tuple(split for split in self.splits if split.date <= last),
            events=tuple(event for event in self.events if event.date <= last),
        )

    def with_fund(self, ticker: str) -> Market:
        """Make the index itself a stock that can be held, unless the prices have that ticker."""
        columns = self.tickers.union([ticker])
        tables = {}
        for name in ("close", "adjusted", "open", "high", "low", "members", "volume", "closed"):
            if (table := getattr(self, name)) is not None:
                tables[name] = table.reindex(columns=columns)
                if name == "members":
                    tables[name][ticker] = True
                elif name == "closed":
                    tables[name] = table.reindex(columns=columns, fill_value=False)
                elif ticker not in self.tickers and name != "volume":
                    tables[name][ticker] = self.index.get(name, self.index["close"])
        return replace(self, **tables)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that a result depends on."""
        digest = hashlib.sha256(repr((self.tickers.tolist(), self.splits)).encode())
        prices = (self.close, self.adjusted, self.high, self.low, self.index)
        for table in (*prices, self.volume, self.members, self.index_weights, self.fx, self.closed):
            if table is not None:
                digest.update(table.index.as_unit("s").asi8.tobytes())
                digest.update(np.ascontiguousarray(table.to_numpy().T).data)
        for labels in (self.sectors, *self.groups.values(), self.exchanges):
            if labels is not None:
                digest.update(repr(sorted(labels.items())).encode())
        if self.stated_index_kind or self.weights_from_caps:
            digest.update(repr((self.stated_index_kind, self.weights_from_caps)).encode())
        return digest.hexdigest()

    def __repr__(self) -> str:
        ranges = "closes only" if self.high is None else "with highs and lows"
        if self.fx is not None:
            ranges += f", in {self.currency} from {', '.join(self.fx)}"
        return (
            f"{self.name}: {len(self.tickers)} stock(s), {len(self.dates)} dates from "
            f"{self.dates[0]:%Y-%m-%d} to {self.dates[-1]:%Y-%m-%d}, {ranges}"
        )


def checked_market(market: Market) -> Market:
    """Refuse raw prices where a market is needed."""
    if not isinstance(market, Market):
        kind = type(market).__name__
        raise InputError(f"Expected a Market, not a {kind}. Make one with hilotrack.load(...).")
    return market
