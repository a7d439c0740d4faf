"""The index's weights at each close: the true ones, or else the latest estimate, drifted."""

from collections.abc import Sequence

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.market.history import LEAST_GROWTH, History
from hilotrack.market.window import Window
from hilotrack.signals.risk.windowed import index_weights


class IndexPath:
    """Each estimate is from a window that ends on or before the day for which it stands."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._estimates: dict[int, Floats] = {}

    def learn(self, window: Window) -> None:
        """Estimate the weights on a window, unless they are known. Give windows in date order."""
        if window.names and self._history.true_index_weights(window.day) is None:
            self._estimates[window.day] = weights = np.zeros(len(window.eligible))
            found = index_weights(window)
            weights[window.eligible] = found.invested * found.weights

    def on(self, days: Sequence[int]) -> Floats:
        """Give a column of weights for each day; NaN before anything is known."""
        history, dated = self._history, np.array(list(self._estimates), dtype=int)
        wanted, true = np.asarray(days), history.drifted_weights
        weights = np.zeros((len(history.names), len(wanted))) if true is None else true[:, wanted]
        unknown = ~weights.any(axis=0)
        weights[:, unknown] = np.nan
        latest = np.where(unknown, dated.searchsorted(wanted, side="right") - 1, -1)
        for place in np.unique(latest[latest >= 0]):
            since = wanted[latest == place] - dated[place]
            weights[:, latest == place] = self._drifted(dated[place], since.max())[:, since]
        return weights

    def _drifted(self, day: int, length: int) -> Floats:
        weights = self._estimates[day]
        growth = np.maximum(
            1 + self._history.price_returns[:, day : day + length + 1], LEAST_GROWTH
        )
        growth[:, 0] = weights
        values = growth.cumprod(axis=1)
        return values / (values.sum(axis=0) + 1 - weights.sum())
