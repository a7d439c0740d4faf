"""A factor model through time, and what its factors earned for some active weights.

A day's factor returns are the slopes of the stocks' returns on the exposures that were known before
it, each stock weighted by the inverse of its specific variance.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.market.history import History
from hilotrack.signals.risk.interface import Factors


class _Regression(NamedTuple):
    factors: Factors
    slopes: Floats
    """Turns the stocks' returns into the factors'."""


class FactorPath:
    """Each model holds from the close of its day until the next one's."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._regressions: dict[int, _Regression] = {}
        self.names: list[str] = []

    def learn(self, day: int, factors: Factors | None) -> None:
        """Add the model of one day, if there is one. Give days in order."""
        if factors is None:
            return
        # A fund on the index has almost no variance of its own, and must not decide the fit.
        weights = np.maximum(factors.specific, np.median(factors.specific) / 10 or 1.0) ** -0.5
        slopes = np.linalg.pinv(factors.exposures * weights[:, None], rcond=1e-8) * weights
        self._regressions[day] = _Regression(factors, slopes)
        self.names += [name for name in factors.names if name not in self.names]

    def contributions(self, active: Floats, days: Ints) -> Floats:
        """Return a row for each factor. `active` has the weights at the close before each day."""
        parts, dated = np.zeros((len(self.names), len(days))), np.array([*self._regressions], int)
        latest = dated.searchsorted(days - 1, side="right") - 1
        for place in np.unique(latest[latest >= 0]):
            (factors, slopes), columns = self._regressions[dated[place]], latest == place
            returns = slopes @ self._history.returns[np.ix_(factors.stocks, days[columns])]
            exposures = factors.exposures.T @ active[np.ix_(factors.stocks, columns)]
            rows = np.array([self.names.index(name) for name in factors.names])
            parts[np.ix_(rows, columns)] = exposures * returns
        return parts
