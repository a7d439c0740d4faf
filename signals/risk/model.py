"""The second moment S of active (stock minus index) returns, as low rank plus a diagonal.

With weights w that sum to 1, the tracking variance is w′Sw. S is built in three steps:

1. S₀ mixes three views of each day: close to close, previous close to the midpoint of the day's
   range, and that midpoint to the close. Each is clipped, and recent days count more.
2. S₀ is averaged with its leading principal components plus the remaining diagonal.
3. The result M is projected, S = (I − 1b′) M (I − b1′), so that the index weights b track exactly.
"""

from functools import cache

import numpy as np
from scipy.linalg import lapack

from hilotrack.market.common.arrays import Floats, Ints

HALF_LIFE = 180.0
VIEW_SHARES = (0.5, 0.2, 0.3)
CLIP = 3.0
CALMING = 0.5
FACTORS = 8
SHRINKAGE = 0.5
LEAST_OWN_SHARE = 0.02
_POWER_STEPS, _SPARE_FACTORS = 2, 4
_MARGIN = 1e-5


class ActiveRisk:
    """S, for stocks by position. No matrix of stocks by stocks is formed: ask for rows."""

    def __init__(self, days: Floats, index_weights: Floats) -> None:
        """Shrink and project S₀ = days · days′."""
        total = np.vecdot(days, days).astype(float)
        loadings = _leading_components(days)
        common = np.vecdot(loadings, loadings)
        own = SHRINKAGE * np.maximum(total - common, LEAST_OWN_SHARE * total)
        with_index = (
            (1 - SHRINKAGE) * (days @ (index_weights.astype(days.dtype) @ days))
            + SHRINKAGE * (loadings @ (index_weights @ loadings))
            + own * index_weights
        )
        self._days, self._loadings = days, loadings
        self._shift = with_index - (index_weights @ with_index) / 2
        self.diagonal: Floats = (1 - SHRINKAGE) * total + SHRINKAGE * common + own - 2 * self._shift
        # The projection leaves S singular, and rounding could take it below that.
        self.diagonal += _MARGIN * (total.mean() or 1.0)
        self._rows: dict[int, Floats] = {}

    def rows(self, stocks: Ints) -> Floats:
        """Give the rows of S for some stocks."""
        wanted = stocks.tolist()
        if new := [stock for stock in wanted if stock not in self._rows]:
            # Row by row, so that a row's last digits do not depend on which others came with it.
            rows = (1 - SHRINKAGE) * np.matvec(self._days, self._days[new]).astype(float)
            rows += SHRINKAGE * np.matvec(self._loadings, self._loadings[new])
            rows -= self._shift[new, None] + self._shift
            rows[np.arange(len(new)), new] = self.diagonal[new]
            self._rows.update(zip(new, rows, strict=True))
        return np.array([self._rows[stock] for stock in wanted])


def log_midpoints(low: Floats, high: Floats) -> Floats:
    """Give ln(midpoint / previous close) from an interval return.

    The midpoint is √(high · low), or √(previous close · close) on a day without a range.
    """
    doubled = low + high
    np.copyto(doubled, low, where=high <= low)
    doubled *= 0.5
    return doubled


def active_days(
    returns: Floats,
    index_returns: Floats,
    midpoints: tuple[Floats, Floats] | None,
    half_life: float,
) -> Floats:
    """Give the weighted, clipped views side by side, a row for each stock, so that S₀ = XX′.

    `midpoints` holds the `log_midpoints` of the stocks and of the index, if ranges are to be used.
    X is in single precision, which is twice as quick and far finer than the estimate's own error.
    """
    count, days = returns.shape
    views = _views(returns, None if midpoints is None else midpoints[0])
    views -= _views(index_returns[None], None if midpoints is None else midpoints[1][None])
    squares = np.square(views)

    # A few turbulent days would outweigh the rest, so each counts by less than its dispersion.
    relative = 1 / np.maximum(squares[:, 0].sum(axis=1), 1e-30) @ squares[:, 0]
    calming = np.maximum(relative, 0.1 * relative.mean() or 1) ** -CALMING
    weights = _recency(days, half_life) * calming
    weights /= weights.sum()
    mean_squares = (squares.reshape(-1, days) @ weights).reshape(count, 3)
    bound = CLIP * np.sqrt(mean_squares)[:, :, None]
    np.maximum(np.minimum(views, bound, out=views), -bound, out=views)
    sizes = np.maximum(mean_squares.sum(axis=0), 1e-30)
    views *= np.sqrt((sizes[0] / sizes * VIEW_SHARES)[:, None] * weights, dtype=views.dtype)
    return views.reshape(count, -1)


def _views(returns: Floats, midpoints: Floats | None) -> Floats:
    """Give each day's simple return, and its two legs: to the midpoint, and from there on."""
    views = np.empty((len(returns), 3, returns.shape[1]), dtype=np.float32)
    whole = np.maximum(returns, 1e-6 - 1, dtype=np.float32)
    first = np.expm1(np.log1p(whole) / 2 if midpoints is None else midpoints, dtype=np.float32)
    views[:, 0], views[:, 1] = whole, first
    np.divide(whole - first, 1 + first, out=views[:, 2])
    return views


def _leading_components(days: Floats) -> Floats:
    """Give loadings L such that LL′ is XX′ along its leading components, by subspace iteration."""
    image = days @ _probes(days.shape[1])
    for _ in range(_POWER_STEPS):
        image = days @ lapack.sorgqr(*lapack.sgeqrf((image.T @ days).T, overwrite_a=True)[:2])[0]
    image = image.astype(float)
    return image @ lapack.dsyev(image.T @ image)[1][:, -FACTORS:]


@cache
def _recency(days: int, half_life: float) -> Floats:
    return (0.5 ** (np.arange(days)[::-1] / half_life)).astype(np.float32)


@cache
def _probes(days: int) -> Floats:
    """Mix days, not stocks, to start from: the order of the stocks then changes nothing."""
    shape = days, min(FACTORS + _SPARE_FACTORS, days)
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
