"""How far prices may move a portfolio's weights between a decision and its trade.

A decision aims inside each limit by three standard deviations of that move, and by no more than a
tenth of the limit's range. The margin never forces a trade: a holding that is already within it
may stay there.
"""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.market.history import History

_DEVIATIONS = 3.0
_LARGEST_SHARE = 0.1
_DAYS = 63


class Drift:
    """The drift of the weights `held` over `lag` days, judged from the returns up to `day`."""

    def __init__(self, history: History, day: int, held: Floats, lag: int) -> None:
        self._held, self._stocks = held, held.nonzero()[0]
        weights = held[self._stocks]
        returns = history.returns[self._stocks, max(day + 1 - _DAYS, 1) : day + 1]
        relative = returns - weights @ returns / max(weights.sum(), 1)
        self._moves = weights[:, None] * relative * _DEVIATIONS * np.sqrt(lag / returns.shape[1])
        """Rows of changes in weight, scaled so that the norm of any sum of them is its margin."""
        self._squares = np.einsum("sd,sd->s", self._moves, self._moves)

    def narrowed_weights(self, floors: Floats, ceilings: Floats) -> tuple[Floats, Floats]:
        """Return each stock's floor and ceiling, with their margins."""
        margins = self._margins()
        return _narrowed(floors, ceilings, margins, self._held, ceilings - np.maximum(floors, 0))

    def narrowed_shorts(self, floors: Floats) -> Floats:
        """Return the floor under each short position, with its margin."""
        margins = self._margins()
        return _narrowed(floors, np.inf, margins, self._held, -floors)[0]

    def narrowed_band(self, exposures: Floats, least: float, most: float) -> tuple[float, float]:
        """Return the bounds on a weighted sum, with their margin."""
        margin = np.linalg.norm(exposures[self._stocks] @ self._moves)
        lower, upper = _narrowed(least, most, margin, exposures @ self._held, most - least)
        return float(lower), float(upper)

    def narrowed_turnover(self, cap: float) -> float:
        """Return a cap on turnover, less what undoing the drift may add."""
        return cap - min(float(self._squares.sum()) ** 0.5 / 2, _LARGEST_SHARE * cap)

    def _margins(self) -> Floats:
        margins = np.zeros(len(self._held))
        margins[self._stocks] = np.sqrt(self._squares)
        return margins


def _narrowed(
    least: Floats | float,
    most: Floats | float,
    margin: Floats | np.floating,
    now: Floats,
    width: Floats | float,
) -> tuple[Floats, Floats]:
    margin = np.minimum(np.maximum(_LARGEST_SHARE * width, 0), margin)
    inner_least, inner_most = least + margin, most - margin
    return (
        np.where(now >= least, np.minimum(inner_least, now), inner_least),
        np.where(now <= most, np.maximum(inner_most, now), inner_most),
    )
