"""How good some views were, and how much of them the portfolio took up.

information_ratio        mean active return a year, over the tracking error
information_coefficient  the correlation across stocks of the views with the returns that follow
transfer_coefficient     the correlation of α_j / σ_j with σ_j (w_j − b_j), where σ is a stock's
                         active volatility over the window (Clarke, de Silva and Thorley 2002)
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.market.history import History
from hilotrack.market.window import Window
from hilotrack.signals.risk.windowed import index_weights
from hilotrack.strategies.views import Views


class ViewRecord(NamedTuple):
    """The views of one decision, for the market's `stocks` that had one."""

    stocks: Ints
    views: Floats
    transfer_coefficient: float

    def information_coefficient(self, history: History, first: int, last: int) -> float:
        """Correlate the views with the returns from one close to a later one."""
        growth = history.prices[self.stocks, last] / history.prices[self.stocks, first]
        return _correlation(self.views, growth)


def view_record(window: Window, views: Views, weights: Floats) -> ViewRecord:
    """Measure the weights of every stock of the market against a window's views."""
    is_known, ours, mix = ~np.isnan(views.given), weights[window.eligible], index_weights(window)
    arrays = window.arrays
    risks = window.shared("active risks", lambda: (arrays.returns - arrays.index_returns).std(1))
    risky = risks > 0
    active = ours - ours.sum() * mix.weights
    transfer = _correlation(views.active[risky] / risks[risky], (risks * active)[risky])
    return ViewRecord(window.eligible.nonzero()[0][is_known], views.given[is_known], transfer)


def information_ratio(active: Floats, tracking_error: float, per_year: int) -> float | None:
    """Return the ratio for some active returns; None if they do not vary."""
    return float(active.mean() * per_year / tracking_error) if tracking_error > 1e-9 else None


def _correlation(one: Floats, other: Floats) -> float:
    is_known = np.isfinite(one + other)
    if np.count_nonzero(is_known) < 2:
        return np.nan
    one, other = one[is_known] - one[is_known].mean(), other[is_known] - other[is_known].mean()
    size = np.sqrt((one @ one) * (other @ other))
    return float(one @ other / size) if size > 0 else np.nan
