"""A user's expected returns, as they were known on a decision's date."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.tickers import places_among
from hilotrack.market import loading
from hilotrack.market.window import Window

ExpectedReturns: TypeAlias = pd.Series | pd.DataFrame | Callable[[Window], Any]


class Views(NamedTuple):
    """The expected returns of a window's stocks, a year."""

    given: Floats
    """NaN for a stock without one."""
    horizon: float
    """The years for which they are expected to hold."""

    @property
    def active(self) -> Floats:
        """α: each view less the stocks' mean. One that is missing counts as zero in both."""
        return np.nan_to_num(self.given - np.nansum(self.given) / len(self.given))

    @property
    def differ(self) -> bool:
        """Whether they prefer any stock to another."""
        size = np.abs(np.nan_to_num(self.given)).max()
        return bool(np.ptp(self.active) > 1e-12 * size)


def opened(views: Any, options: loading.ReadOptions | None = None) -> Any:
    """Read a file or a long table into one with a row for each date, or a Series if undated."""
    if isinstance(views, Mapping):
        return pd.Series(views, dtype=float)
    is_pandas = isinstance(views, pd.Series | pd.DataFrame)
    is_wide = isinstance(views, pd.DataFrame) and isinstance(views.index, pd.DatetimeIndex)
    is_wide = is_wide and "ticker" not in views
    if is_wide:
        return views.tz_localize(None).sort_index(kind="stable").astype(float)
    is_plain = isinstance(views, pd.Series) and views.index.nlevels == 1
    if is_plain or not (is_pandas or loading.is_path(views)):
        return views
    table = loading.importers.read_dated_rows(
        views, "expected_returns", options or loading.ReadOptions()
    )
    return table.as_pandas()


def views_on(window: Window, expected: ExpectedReturns, months: float) -> Views:
    """Return the latest expected returns that were known on the window's date."""
    given = np.full(len(window.names), np.nan)
    if isinstance(expected, pd.DataFrame):
        row = int(expected.index.searchsorted(window.date, side="right")) - 1
        latest = expected.iloc[row] if row >= 0 else pd.Series(dtype=float)
    elif callable(expected):
        key = "views", id(expected)
        latest = window.shared(key, lambda: pd.Series(expected(window), dtype=float))
    else:
        latest = expected
    if latest.empty:
        window.notify(notices.NO_VIEWS)
        return Views(given, months / 12)
    places = places_among(tuple(latest.index.tolist()), tuple(window.market_places))[
        window.eligible
    ]
    if (places < 0).all():
        raise InputError("expected_returns must be by ticker, and names no eligible stock.")
    given = np.where(places < 0, np.nan, latest.to_numpy(float)[places])
    for stock in np.flatnonzero(np.isinf(given))[:1]:
        raise InputError(
            f"On {window.date:%Y-%m-%d}, the expected return of {window.names[stock]} is infinite."
        )
    return Views(given, months / 12)
