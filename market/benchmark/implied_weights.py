"""Today's index weights, estimated from returns and volume.

An index weighted by market value is a buy-and-hold portfolio, so a stock's weight on day t was
b·g_t: today's weight b, times the ratio g_t of its price to the index then, over that ratio now.
Each day is then one equation, Σ_j b_j g_jt a_jt = 0, where a is the stock's return minus the
index's. With A their matrix, the estimate minimises ‖A′b‖² + λ Σ b_j² / p_j over b ≥ 0, Σb = 1.

A year of days cannot settle hundreds of weights, so the prior p matters. Traded value over
volatility is a good guide to market value. Without volume, a first estimate serves as the prior.

Missing members, or exchange rates that are fixed before the close, add noise to each equation. Let
u be the variance that b leaves unexplained, and o = Σ b_j² · var(a_j). Where u / o is above 0.3, λ
is raised in that proportion.

A fund that trades, or holds other things, has neither g nor p. It is fitted with g = 1 and a prior
from the returns alone; `nature.py` tells which of the two a benchmark is. Either may hold cash, and
the best mix then misses by more the more the benchmark moves. If that shows, its returns are scaled
until the mix fits them with a beta of 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.kernels import vectorised
from hilotrack.market.benchmark.nonnegative import shrunk
from hilotrack.market.benchmark.prior import from_volume, median, raise_contradicted
from hilotrack.market.history import LEAST_GROWTH, recency

PRIOR_STRENGTH = 1 / 300
"""λ, as a share of Σ p_j ‖A_j‖²."""
_MOST_REVISIONS = 4
_FIRST_ESTIMATES_SHARE = 0.6
_FUND_REFITS, _FUND_ESTIMATES_SHARE = 2, 0.9
_LEAST_CORRELATION, _LEAST_T, _LEAST_GAP = 0.25, 3.0, 0.01
_MOST_SECANTS, _LEVERAGES = 8, (0.25, 20.0)
_POOR_FIT = 0.3
_USUAL_NOISE = 0.3
"""The u / o up to which λ stays as it is."""
_FADING = (0.1, 0.25)
"""The misfits at which a fund's mix starts to stand for it less, and no longer does."""


class IndexWeights(NamedTuple):
    """The mix of the stocks that the index is, or behaves most like."""

    weights: Floats
    """They sum to 1."""
    unexplained: float
    """The variance by which holding them, and the cash, is expected to miss."""
    estimated: bool = True
    """False if they are the true ones."""
    invested: float = 1.0
    """The share of the index that is in that mix. The rest behaves like cash, or like a loan."""
    misfit: float = 0.0
    """The unexplained error, as a share of the index's volatility."""
    trust: float = 1.0
    """How far a risk model may take the mix for the index itself, from 0 to 1."""


class _Fit(NamedTuple):
    weights: Floats
    unexplained: float
    misfit: float = 0.0
    noise: float = 0.0
    """u / o."""
    beta: float = 1.0
    """The index's on the mix."""
    is_off: bool = False
    """Whether the mix clearly moves more than the index, or less."""


def estimate_index_weights(
    returns: Floats,
    index_returns: Floats,
    traded_values: Floats | None = None,
    known: Floats | None = None,
    is_fund: bool = False,
) -> IndexWeights:
    """Estimate b from simple returns, which should include dividends only if the index does.

    `traded_values` has each stock's usual value traded in a day, or NaN. Weights that are `known`
    are only scored.
    """
    returns = returns.view()
    returns.setflags(write=False)  # as a window's are, so that the kernels are compiled only once

    def as_index(leverage: float, strength: float = PRIOR_STRENGTH) -> _Fit:
        return _fit(returns, leverage * index_returns, traded_values, known, True, strength)

    def as_fund(leverage: float) -> _Fit:
        return _fit(returns, leverage * index_returns, None, known, False, PRIOR_STRENGTH)

    found, leverage = as_fund(1.0) if is_fund else as_index(1.0), 1.0
    if found.is_off and known is not None:
        # True weights that the index does not follow at any scale say nothing of its cash.
        if (scaled := _with_unit_beta(as_index, found))[1].misfit < _POOR_FIT:
            leverage, found = scaled
    elif found.is_off and is_fund:
        leverage, found = _with_unit_beta(as_fund, found)
    elif found.is_off:
        leverage = _with_unit_beta(as_fund, as_fund(1.0))[0]  # a prior would bias the scale
        found = as_index(leverage)
        leverage /= found.beta
    if known is None and not is_fund and found.noise > _USUAL_NOISE:
        found = as_index(leverage, PRIOR_STRENGTH * found.noise / _USUAL_NOISE)
    return IndexWeights(
        weights=found.weights,
        unexplained=found.unexplained / leverage**2,
        estimated=known is None,
        invested=1 / leverage,
        misfit=found.misfit,
        trust=float(np.interp(found.misfit, _FADING, (1, 0))) if is_fund else 1.0,
    )


def corrected(caps: IndexWeights, returns: Floats, index_returns: Floats) -> IndexWeights:
    """Take market values as the prior p. They lack the free float, and the stocks that joined."""
    equations, scales = np.empty(returns.shape), np.ones(len(index_returns))
    index = index_returns / caps.invested
    if not _fill(equations, np.empty(len(returns)), scales, returns, index, LEAST_GROWTH, True):
        return caps
    prior = np.where(caps.weights > 0, caps.weights, median(caps.weights[caps.weights > 0]))
    weights, share = shrunk(equations, prior / prior.sum(), PRIOR_STRENGTH)
    recent = recency(len(scales), len(scales) / 4)
    unexplained = _unexplained(weights @ equations, scales, recent, share) * caps.invested**2
    return caps._replace(weights=weights, unexplained=unexplained)


@vectorised
def _unexplained(misses: Floats, scales: Floats, recent: Floats, share: float) -> float:
    """Give the variance of errors out of sample, by generalised cross-validation."""
    mean = fitted = 0.0
    for day, miss in enumerate(misses):
        mean += miss / scales[day] / len(misses)
    for day, miss in enumerate(misses):
        fitted += recent[day] * (miss / scales[day] - mean) ** 2
    return fitted / (1 - share) ** 2


def _with_unit_beta(fit: Callable[[float], _Fit], found: _Fit) -> tuple[float, _Fit]:
    """Find the multiple of the index whose beta on its own mix is 1, by the secant method."""
    leverage, slope = 1.0, found.beta
    for _ in range(_MOST_SECANTS):
        step = (1 - found.beta) / max(slope, 0.05 / leverage)
        moved = float(np.clip(leverage + np.clip(step, -leverage / 2, leverage), *_LEVERAGES))
        if abs(moved / leverage - 1) < 1e-3:
            break
        before, found = found.beta, fit(moved)
        leverage, slope = moved, (found.beta - before) / (moved - leverage)
    return leverage, found


def _fit(
    returns: Floats,
    index_returns: Floats,
    traded_values: Floats | None,
    known: Floats | None,
    drifts: bool,
    strength: float,
) -> _Fit:
    (count, days), equations = returns.shape, np.empty(returns.shape)
    spreads, scales = np.empty(count), np.ones(days)
    if not _fill(equations, spreads, scales, returns, index_returns, LEAST_GROWTH, drifts):
        return _Fit(np.full(count, 1 / count) if known is None else known, 0.0)
    sizes = np.maximum(spreads, median(spreads) / 5 or 1.0)
    if known is not None:
        weights, share = known, 0.0
    elif traded_values is not None and 2 * np.count_nonzero(traded_values > 0) >= count:
        weights, share = _from_volume(equations, sizes, traded_values, strength)
    else:
        calm = sizes**-2 / (sizes**-2).sum()
        first = shrunk(equations, calm, 10 * strength / count)[0]
        prior = calm + _FIRST_ESTIMATES_SHARE * (first - calm)
        weights, share = shrunk(equations, prior, strength / 2)
        for _ in range(0 if drifts else _FUND_REFITS):
            prior = calm + _FUND_ESTIMATES_SHARE * (weights - calm)
            weights, share = shrunk(equations, prior, strength / 2)
    misses, recent = weights.dot(equations), recency(days, days / 4)
    unexplained = _unexplained(misses, scales, recent, share)
    variance, parts = recent.dot(index_returns**2) or np.inf, weights * spreads
    noise = unexplained * days / (parts.dot(parts) or np.inf)
    beta = _beta(misses, index_returns, scales)
    return _Fit(weights, unexplained, float(unexplained / variance) ** 0.5, float(noise), *beta)


@vectorised
def _beta(misses: Floats, index_returns: Floats, scales: Floats) -> tuple[float, bool]:
    """Give the index's beta on the mix, and whether the mix's misses clearly follow the index."""
    own = shared = squares = 0.0
    for day, miss in enumerate(misses):
        index = index_returns[day] * scales[day]
        own, shared, squares = own + index * index, shared + miss * index, squares + miss * miss
    beta = (own + shared) / (own + 2 * shared + squares or np.inf)
    least = max(_LEAST_CORRELATION**2, _LEAST_T**2 / len(misses))
    return beta, shared**2 > least * own * squares and abs(beta - 1) > _LEAST_GAP


def _from_volume(
    equations: Floats, spreads: Floats, values: Floats, strength: float
) -> tuple[Floats, float]:
    prior = from_volume(values, spreads)
    for _ in range(_MOST_REVISIONS):
        weights, share = shrunk(equations, prior, strength)
        if not raise_contradicted(prior, weights):
            break
    return weights, share


@vectorised
def _fill(
    equations: Floats,
    spreads: Floats,
    scales: Floats,
    returns: Floats,
    index_returns: Floats,
    least_growth: float,
    drifts: bool,
) -> bool:
    """Write g·a by stock and day, the size of each stock's a, and what each day is scaled by."""
    count, days = returns.shape
    dispersion = np.zeros(days)
    for day in range(days):
        scales[day] = 1 / max(1 + index_returns[day], least_growth)
    for stock in range(count):
        row, price, squares = equations[stock], 1.0, 0.0
        for day in range(days):
            row[day] = max(1 + returns[stock, day], least_growth) * scales[day] if drifts else 1.0
        for day in range(days):
            row[day], price = price, price * row[day]
        today = 1 / min(max(price, 1e-50), 1e50)
        for day in range(days):
            then, active = min(max(row[day], 1e-50), 1e50), returns[stock, day] - index_returns[day]
            row[day] = active * then * today
            dispersion[day] += row[day] * row[day]
            squares += active * active
        spreads[stock] = np.sqrt(squares)

    # Each day is one equation, whose noise grows with that day's dispersion.
    floor = 0.0
    for day in range(days):
        floor += 0.1 * dispersion[day] / days
    if floor == 0:
        return False
    for day in range(days):
        scales[day] = 1 / np.sqrt(max(dispersion[day], floor))
    for stock in range(count):
        for day in range(days):
            equations[stock, day] *= scales[day]
    return True
