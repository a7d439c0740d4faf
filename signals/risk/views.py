"""Three views of each day's active (stock minus index) return, weighted and clipped.

They are close to close, previous close to the midpoint of the day's range, and that midpoint to
the close. Laid side by side as X, with a row for each stock, they give the second moment S₀ = XX′.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.kernels import vectorised
from hilotrack.market.history import LEAST_GROWTH, midpoint_growth, recency

HALF_LIFE = 180.0
VIEW_SHARES = (0.5, 0.2, 0.3)
CLIP = 3.0


class Weighting(NamedTuple):
    """How the days count, as fitted on the eligible stocks."""

    days: Floats
    scales: Floats
    """By view and day."""


def active_days(
    returns: Floats,
    index_returns: Floats,
    midpoints: tuple[Floats, Floats] | None,
    weighting: Weighting | float,
) -> tuple[Floats, Weighting]:
    """Return X, and its weighting: a given one, or one that is fitted at a given half-life.

    `midpoints` has the stocks' and the index's returns up to the midpoints, if they are known.
    X is in single precision, which is twice as quick and far finer than the estimate's own error.
    """
    count, days = returns.shape
    stocks, index = midpoints or (_halfway(returns), _halfway(index_returns))
    views = np.empty((count, len(VIEW_SHARES), days), np.float32)
    stocks, index = np.ascontiguousarray(stocks, np.float32), index.astype(np.float32)
    _fill(views, returns, stocks, index_returns, index, LEAST_GROWTH - 1)
    if isinstance(weighting, Weighting):
        bounds, _ = _sizes(views, weighting.days)
    else:
        weights = _day_weights(views, recency(days, weighting))
        bounds, sizes = _sizes(views, weights)
        weighting = Weighting(weights, _scales(weights, sizes))
    _clip_and_scale(views, bounds, weighting.scales)
    return views.reshape(count, -1), weighting


def at_own_size(days: Floats) -> Floats:
    """Bring each row's three views to the size of its own close-to-close view.

    An index's high and low are those of stale prices. A fund on it has the true ones, so its ranges
    differ from the index's by far more than its closes do.
    """
    views = days.reshape(len(days), len(VIEW_SHARES), -1)
    sizes = np.square(views).sum(axis=2) / VIEW_SHARES
    factors = np.sqrt(np.divide(sizes[:, :1], sizes, out=np.zeros(sizes.shape), where=sizes > 0))
    return (views * factors[:, :, None]).astype(days.dtype).reshape(days.shape)


def _halfway(returns: Floats) -> Floats:
    growth = np.maximum(1 + returns, LEAST_GROWTH)
    return midpoint_growth(growth, growth) - 1


@vectorised
def _fill(
    views: Floats,
    returns: Floats,
    midpoints: Floats,
    index_returns: Floats,
    index_midpoints: Floats,
    worst: float,
) -> None:
    count, _, days = views.shape
    index = np.empty((3, days), np.float32)
    for day in range(days):
        legs = _legs(index_returns[day], index_midpoints[day], worst)
        index[0, day], index[1, day], index[2, day] = legs
    for stock in range(count):
        for day in range(days):
            whole, first, second = _legs(returns[stock, day], midpoints[stock, day], worst)
            views[stock, 0, day] = whole - index[0, day]
            views[stock, 1, day] = first - index[1, day]
            views[stock, 2, day] = second - index[2, day]


@vectorised
def _legs(whole: float, first: float, worst: float) -> tuple[np.float32, float, np.float32]:
    """Give a day's return, and its two legs: to the midpoint, and from there on."""
    single = np.float32(max(whole, worst))
    return single, first, (single - first) / (np.float32(1) + first)


@vectorised
def _sizes(views: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return where each stock's views are clipped, and each view's total mean square."""
    count, _, days = views.shape
    bounds, sizes = np.empty((count, 3), np.float32), np.zeros(3)
    for stock in range(count):
        for view in range(3):
            mean_square = np.float32(0)
            for day in range(days):
                mean_square += weights[day] * views[stock, view, day] * views[stock, view, day]
            bounds[stock, view] = CLIP * np.sqrt(mean_square)
            sizes[view] += mean_square
    return bounds, sizes


@vectorised
def _scales(weights: Floats, sizes: Floats) -> Floats:
    """Return the factors that give each view its share of the first one's size."""
    scales = np.empty((3, len(weights)), np.float32)
    for view in range(3):
        share = VIEW_SHARES[view] * max(sizes[0], 1e-30) / max(sizes[view], 1e-30)
        for day, weight in enumerate(weights):
            scales[view, day] = np.sqrt(share * weight)
    return scales


@vectorised
def _clip_and_scale(views: Floats, bounds: Floats, scales: Floats) -> None:
    count, _, days = views.shape
    for stock in range(count):
        for view in range(3):
            bound = bounds[stock, view]
            for day in range(days):
                clipped = max(min(views[stock, view, day], bound), -bound)
                views[stock, view, day] = clipped * scales[view, day]


@vectorised
def _day_weights(views: Floats, recent: Floats) -> Floats:
    """A few turbulent days would outweigh the rest, so each counts by less than its dispersion."""
    count, _, days = views.shape
    weights = np.zeros(days, np.float32)
    for stock in range(count):
        squares = np.float32(1e-30)
        for day in range(days):
            squares += views[stock, 0, day] * views[stock, 0, day]
        share = np.float32(1) / squares
        for day in range(days):
            weights[day] += views[stock, 0, day] * views[stock, 0, day] * share
    floor = total = 0.0
    for day in range(days):
        floor += 0.1 * weights[day] / days
    for day in range(days):
        weights[day] = recent[day] / np.sqrt(max(weights[day], floor or 1.0))
        total += weights[day]
    for day in range(days):
        weights[day] /= total
    return weights
