"""The second moment S of active (stock minus index) returns, as low rank plus a diagonal.

With weights w that sum to 1, the tracking variance is w′Sw. S is built in three steps:

1. S₀ mixes three views of each day: close to close, previous close to the midpoint of the day's
   range, and that midpoint to the close. Each is clipped, and recent days count more.
2. S₀ is averaged with its leading principal components plus the remaining diagonal.
3. The result M is projected, S = (I − 1b′) M (I − b1′), so that the index weights b track exactly.
"""

from functools import cache

import numpy as np

from hilotrack.market.common.arrays import Floats, Ints

HALF_LIFE = 180.0
VIEW_SHARES = (0.5, 0.2, 0.3)
CLIP = 3.0
FACTORS = 8
SHRINKAGE = 0.5
LEAST_OWN_SHARE = 0.02
_POWER_STEPS, _SPARE_FACTORS = 2, 4


class ActiveRisk:
    """S, for stocks by position. No matrix of stocks by stocks is formed: ask for rows."""

    def __init__(self, days: Floats, index_weights: Floats) -> None:
        """Shrink and project S₀ = days · days′."""
        total = np.einsum("jt,jt->j", days, days)
        loadings = _leading_components(days)
        common = np.einsum("jf,jf->j", loadings, loadings)
        own = np.maximum(total - common, LEAST_OWN_SHARE * total)
        self._days, self._loadings = days, loadings
        self._own = SHRINKAGE * own

        with_index = (
            (1 - SHRINKAGE) * (days @ (index_weights @ days))
            + SHRINKAGE * (loadings @ (index_weights @ loadings))
            + self._own * index_weights
        )
        self._shift = with_index - (index_weights @ with_index) / 2
        self._rows: dict[int, Floats] = {}
        self.diagonal: Floats = (
            (1 - SHRINKAGE) * total + SHRINKAGE * common + self._own - 2 * self._shift
        )
        self.diagonal += 1e-10 * (total.mean() or 1.0)  # the projection leaves S singular

    def rows(self, stocks: Ints) -> Floats:
        """Give the rows of S for some stocks."""
        wanted = stocks.tolist()
        if new := [stock for stock in wanted if stock not in self._rows]:
            rows = (1 - SHRINKAGE) * (self._days[new] @ self._days.T)
            rows += SHRINKAGE * (self._loadings[new] @ self._loadings.T)
            rows -= self._shift[new, None] + self._shift
            rows[range(len(new)), new] = self.diagonal[new]
            self._rows.update(zip(new, rows, strict=True))
        return np.array([self._rows[stock] for stock in wanted])


def log_midpoints(low: Floats, high: Floats) -> Floats:
    """Give ln(midpoint / previous close) from an interval return.

    The midpoint is √(high · low), or √(previous close · close) on a day without a range.
    """
    return np.where(high > low, low + high, low) / 2


def active_days(
    returns: Floats,
    index_returns: Floats,
    midpoints: tuple[Floats, Floats] | None,
    half_life: float,
) -> Floats:
    """Give the weighted, clipped views side by side, a row for each stock, so that S₀ = XX′.

    `midpoints` holds the `log_midpoints` of the stocks and of the index, if ranges are to be used.
    """
    count, days = returns.shape
    growth, index_growth = np.maximum(1 + returns, 1e-6), np.maximum(1 + index_returns, 1e-6)
    if midpoints is None:
        middle, index_middle = np.sqrt(growth), np.sqrt(index_growth)
    else:
        middle, index_middle = np.exp(midpoints[0]), np.exp(midpoints[1])
    views = np.empty((count, 3, days))
    np.subtract(returns, index_returns, out=views[:, 0])
    np.subtract(middle, index_middle, out=views[:, 1])
    np.subtract(np.divide(growth, middle, out=growth), index_growth / index_middle, out=views[:, 2])

    weights = 0.5 ** (np.arange(days)[::-1] / half_life)
    weights /= weights.sum()
    mean_squares = np.square(views).reshape(-1, days).dot(weights).reshape(count, 3)
    bound = CLIP * np.sqrt(mean_squares)[:, :, None]
    np.clip(views, -bound, bound, out=views)
    sizes = np.maximum(mean_squares.sum(axis=0), np.finfo(float).tiny)
    views *= np.sqrt(np.outer(sizes[0] / sizes * VIEW_SHARES, weights))
    return views.reshape(count, -1)


def _leading_components(days: Floats) -> Floats:
    """Give loadings L such that LL′ is XX′ along its leading components, by subspace iteration."""
    image = days @ _probes(days.shape[1])
    for _ in range(_POWER_STEPS):
        scores = days.T @ image
        sizes, axes = np.linalg.eigh(scores.T @ scores)
        kept = sizes > 1e-12 * sizes.max(initial=0)
        image = days @ (scores @ (axes[:, kept] / np.sqrt(sizes[kept])))
    return image @ np.linalg.eigh(image.T @ image)[1][:, -FACTORS:]


@cache
def _probes(days: int) -> Floats:
    """Mix days, not stocks, to start from: the order of the stocks then changes nothing."""
    return np.random.default_rng(0).standard_normal((days, FACTORS + _SPARE_FACTORS))
