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

_LEAST_RANGE, _WIDEST_SPREAD = 0.01, 1.0
"""Yearly views within less than the first are likely daily. Those with a standard deviation above
the second are likely percentages or scores."""


class Views(NamedTuple):
    """The expected returns of a window's stocks, a year."""

    given: Floats
    """NaN for a stock without one."""
    horizon: float
    """The years for which they are expected to hold."""

    @property
    def active(self) -> Floats:
        """α: each view less their mean, or zero if it is missing. A lone one stays as it is."""
        known = self.given[~np.isnan(self.given)]
        return np.nan_to_num(self.given - (known.mean() if len(known) > 1 else 0.0))

    @property
    def differ(self) -> bool:
        """Whether they prefer any stock to another."""
        size = np.abs(np.nan_to_num(self.given)).max()
        return bool(np.ptp(self.active) > 1e-12 * size)

    def missing_among(self, weights: Floats) -> list[int]:
        """Return the stocks that have a weight and no view, unless no stock has a view."""
        is_missing = np.isnan(self.given)
        return [] if is_missing.all() else np.flatnonzero(is_missing & (weights != 0)).tolist()


def opened(views: Any, options: loading.ReadOptions | None = None) -> Any:
    """Read a file or a long table into one with a row for each date, or a Series if undated."""
    if isinstance(views, Mapping):
        return pd.Series(views, dtype=float)
    if callable(views) or (isinstance(views, pd.Series) and views.index.nlevels == 1):
        return views
    if _is_wide(views):
        table = views.tz_localize(None).sort_index().dropna(how="all")
        for date in table.index[table.index.duplicated()][:1]:
            raise InputError(f"expected_returns has two rows for {date:%Y-%m-%d}. Keep one.")
        return table
    read = loading.importers.read_dated_rows
    return read(views, "expected_returns", options or loading.ReadOptions()).as_pandas()


def _is_wide(views: Any) -> bool:
    """Tell whether a table already has a row for each date, and only numbers."""
    if not isinstance(views, pd.DataFrame) or not isinstance(views.index, pd.DatetimeIndex):
        return False
    return all(map(pd.api.types.is_numeric_dtype, set(views.dtypes)))


def views_on(window: Window, expected: ExpectedReturns, months: float) -> Views:
    """Return the latest expected returns that were known on the window's date."""
    if (latest := _latest(window, expected, months)).empty:
        window.notify(notices.NO_VIEWS)
        return Views(np.full(len(window.names), np.nan), months / 12)
    labels = tuple(latest.index.tolist())
    places = places_among(labels, tuple(window.market_places))[window.eligible]
    if (places < 0).all():
        raise InputError("expected_returns must be by ticker, and names no eligible stock.")
    given = np.where(places < 0, np.nan, latest.to_numpy(float)[places])
    for stock in np.flatnonzero(np.isinf(given))[:1]:
        raise InputError(
            f"On {window.date:%Y-%m-%d}, the expected return of {window.names[stock]} is infinite."
        )
    known = given[~np.isnan(given)]
    if not len(known):
        window.notify(notices.NO_VIEWS)
    elif 0 < np.ptp(known) < _LEAST_RANGE or known.std() > _WIDEST_SPREAD:
        window.notify(notices.VIEWS_UNITS, spread=known.std())
    return Views(given, months / 12)


def _latest(window: Window, expected: ExpectedReturns, months: float) -> pd.Series:
    if isinstance(expected, pd.Series):
        return expected
    if not isinstance(expected, pd.DataFrame):
        return window.shared_by(expected, "views", lambda: _asked(expected, window))
    if (row := int(expected.index.searchsorted(window.date, side="right")) - 1) < 0:
        return pd.Series(dtype=float)
    if (window.date - expected.index[row]).days > 31 * (months + 1):
        window.notify(notices.VIEWS_OLD, dated=expected.index[row])
    return expected.iloc[row]


def _asked(function: Callable[[Window], Any], window: Window) -> pd.Series:
    if not isinstance(found := function(window), pd.Series | Mapping):
        raise InputError(
            f"On {window.date:%Y-%m-%d}, expected_returns gave a {type(found).__name__}. It must "
            "return a Series or a mapping, by ticker."
        )
    return pd.Series(found, dtype=float)
