"""The tables of a market, before anything is worked out from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from hilotrack.core.events import Event

IndexKind = Literal["price", "total"]


class Split(NamedTuple):
    """From `date` on, each old share is `ratio` new ones: 2 for two-for-one, 0.1 for a reverse."""

    date: pd.Timestamp
    ticker: str
    ratio: float

    @property
    def may_be_spin_off(self) -> bool:
        """Whether the share count may not have changed at all.

        Vendors adjust for a spin-off as for a split, at whatever ratio the prices give, such as
        1253-for-1000. Only a whole ratio, or its inverse, rules that out.
        """
        size = max(self.ratio, 1 / self.ratio)
        return abs(size / round(size) - 1) > 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class MarketData:
    """The fields of a `Market`."""

    close: pd.DataFrame
    """Closes as given, at which orders are priced. Only these are in each stock's own currency."""
    adjusted: pd.DataFrame
    """Closes adjusted for splits and dividends, from which returns are taken."""
    index: pd.DataFrame
    """The index's `close` on every date, and its `high` and `low` if they are known."""
    open: pd.DataFrame | None = None
    high: pd.DataFrame | None = None
    low: pd.DataFrame | None = None
    """Opens, highs and lows, on the basis of `adjusted`."""
    members: pd.DataFrame | None = None
    """True where a stock is in the index. Without it, every stock always is."""
    sectors: pd.Series | None = None
    """The group of each ticker, for sector limits."""
    index_weights: pd.DataFrame | None = None
    """True index weights or market values by ticker, on the dates (any dates, ascending) when they
    were known. They drift with prices from there, and through any NaN."""
    splits: tuple[Split, ...] = ()
    """The splits that `close` is not adjusted for."""
    announced_splits: tuple[Split, ...] = ()
    """Every split that a file lists, adjusted for or not. Only live orders consult them."""
    events: tuple[Event, ...] = ()
    """What was repaired, dropped or noticed while loading."""
    name: str = "market"
    volume: pd.DataFrame | None = None
    """Shares traded, on the basis of `close`, so that the two multiply to the value traded.
    NaN where that is unknown. It is kept in single precision."""
    unquoted: frozenset[str] = frozenset()
    """The tickers whose `close` is no real price, since the files have only returns or adjusted
    closes. They serve a backtest, but no order."""
    delisted: frozenset[str] = frozenset()
    """The tickers whose last price includes a delisting return, so that no other applies."""
    currency: str | None = None
    """The ISO code of the account's currency, if it is known."""
    stated_index_kind: IndexKind | None = None
    """Whether the index includes dividends, if the user said so or the index was built."""
    weights_from_caps: bool = False
    """True if `index_weights` are market values, and the index was not built from them."""
    groups: Mapping[str, pd.Series] = field(default_factory=dict)
    """Each ticker's label in other groupings than its sector, such as `country` and `currency`."""
    fx: pd.DataFrame | None = None
    """What one unit of each foreign currency is worth, on every date and on earlier ones."""
    exchanges: pd.Series | None = None
    """Each ticker's exchange, if there are several or any is foreign."""
    closed: pd.DataFrame | None = None
    """True where a stock's exchange is closed, and its last close stands."""

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The trading days."""
        return self.close.index

    @property
    def tickers(self) -> pd.Index:
        """The stocks, sorted."""
        return self.close.columns
