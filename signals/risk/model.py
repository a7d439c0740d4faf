"""The second moment S of active (stock minus index) returns, as low rank plus a diagonal.

With weights w that sum to 1, the tracking variance is w′Sw. S is built in three steps:

1. S₀ mixes three views of each day (see `views.py`).
2. S₀ is averaged with its leading principal components plus the remaining diagonal.
3. The result M is projected, S = (I − 1b′) M (I − b1′), so that the index weights b track exactly.
   Weights that sum to less than 1 leave the rest to the index's own returns; zeros give S = M.

A holding outside the index is added afterwards, on the same days and components, and changes no
other entry. It is not projected: its risk is that of its own active returns, so a fund on the index
has almost none.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import vectorised
from hilotrack.signals.risk.views import Weighting

FACTORS = 8
SHRINKAGE = 0.5
LEAST_OWN_SHARE = 0.02
_POWER_STEPS, _SPARE_FACTORS = 2, 4
_MARGIN = 1e-5
YOUNG_RISK = 2.0
"""The own variance of a holding with too little history, as a multiple of the median."""


class ActiveRisk:
    """S, for stocks by position. No matrix of stocks by stocks is formed: ask for rows.

    `loadings` and the `own` variances are the factor model of step 2.
    """

    def __init__(
        self, days: Floats, weighting: Weighting, index_weights: Floats, assets: int | None = None
    ) -> None:
        """Shrink and project S₀ = days · days′. S is for the first `assets`, by default all."""
        self._days, self.weighting, self._index_weights = days, weighting, index_weights
        self.loadings, self._components = _leading_components(days)
        self._shift, self.own = np.empty((2, len(days)))
        diagonal = np.empty(len(days))
        index_days = index_weights.astype(days.dtype) @ days
        _project(days, self.loadings, index_weights, index_days, self.own, self._shift, diagonal)
        self.diagonal: Floats = diagonal[:assets]

    def rows(self, stocks: Ints) -> Floats:
        """Give the rows of S for some stocks."""
        held = slice(len(self.diagonal))
        rows = self.loadings[stocks] @ self.loadings[held].T
        sample = self._days[stocks] @ self._days[held].T
        _combine(rows, sample, stocks, self._shift[held], self.diagonal)
        return rows

    def beyond_factors(self, active: Floats) -> Floats:
        """Return each asset's part of the variance that S₀ has, and the factor model lacks."""
        sample = self._days @ (active.astype(self._days.dtype) @ self._days)
        return active * (sample - self.loadings @ (active @ self.loadings) - self.own * active)

    def outside(self, days: Floats, is_young: Bools) -> "OutsideRisk":
        """Model further holdings, whose `days` have this model's weighting."""
        basis, axes = self._components
        loadings = (days @ basis) @ axes
        total, common = np.square(days, dtype=float).sum(axis=1), (loadings**2).sum(axis=1)
        own = np.maximum(total - common, LEAST_OWN_SHARE * total)
        extra = is_young * np.maximum(YOUNG_RISK * np.median(self.own) - own, 0)

        def moments(other_days: Floats, other_loadings: Floats) -> Floats:
            sample, model = days @ other_days.T, loadings @ other_loadings.T
            return (1 - SHRINKAGE) * sample + SHRINKAGE * model

        across = moments(self._days, self.loadings)
        across -= (across @ self._index_weights)[:, None]
        specific = SHRINKAGE * own + extra + _MARGIN * self.diagonal.mean()
        among = moments(days, loadings) + np.diag(specific)
        return OutsideRisk(loadings, own + extra, across[:, : len(self.diagonal)], among)


class OutsideRisk(NamedTuple):
    """The factor model of some holdings outside the index, and their rows of S."""

    loadings: Floats
    own: Floats
    across: Floats
    """With the assets of the model that they were added to."""
    among: Floats


class ExtendedRisk:
    """S for a model's first `stocks` assets, then holdings outside the index, then its cash."""

    def __init__(self, inside: ActiveRisk, outside: OutsideRisk, stocks: int) -> None:
        self._inside, self._outside = inside, outside
        count = len(inside.diagonal)
        self._order = np.insert(np.arange(count), stocks, count + np.arange(len(outside.own)))
        self.diagonal: Floats = np.append(inside.diagonal, outside.among.diagonal())[self._order]

    def rows(self, stocks: Ints) -> Floats:
        """Return the rows of S for some assets."""
        places, count, outside = self._order[stocks], len(self._inside.diagonal), self._outside
        inner, outer = places[places < count], places[places >= count] - count
        rows = np.empty((len(places), len(self._order)))
        rows[places < count] = np.hstack([self._inside.rows(inner), outside.across.T[inner]])
        rows[places >= count] = np.hstack([outside.across[outer], outside.among[outer]])
        return rows[:, self._order]


@vectorised
def _project(
    days: Floats,
    loadings: Floats,
    weights: Floats,
    index_days: Floats,
    own: Floats,
    shift: Floats,
    diagonal: Floats,
) -> None:
    """Fill the own variances, S's diagonal, and the shift in S_ij = M_ij − shift_i − shift_j."""
    count, factors = loadings.shape
    index_loadings = np.zeros(factors)
    for stock in range(count):
        for factor in range(factors):
            index_loadings[factor] += weights[stock] * loadings[stock, factor]
    index_variance = all_stocks = 0.0
    for stock in range(count):
        total, common = _dot(days[stock], days[stock]), _dot(loadings[stock], loadings[stock])
        own[stock] = max(total - common, LEAST_OWN_SHARE * total)
        diagonal[stock] = _shrunk(total, common + own[stock])
        shift[stock] = _shrunk(
            _dot(days[stock], index_days),
            _dot(loadings[stock], index_loadings) + own[stock] * weights[stock],
        )
        index_variance += weights[stock] * shift[stock]
        all_stocks += total
    # The projection leaves S singular, and rounding could take it below that.
    margin = _MARGIN * (all_stocks / count or 1.0)
    for stock in range(count):
        shift[stock] -= index_variance / 2
        diagonal[stock] += margin - 2 * shift[stock]


@vectorised
def _combine(model: Floats, sample: Floats, stocks: Ints, shift: Floats, diagonal: Floats) -> None:
    """Overwrite the factor model's rows with those of S."""
    for row, stock in enumerate(stocks):
        for other in range(len(shift)):
            moment = _shrunk(sample[row, other], model[row, other])
            model[row, other] = moment - (shift[stock] + shift[other])
        model[row, stock] = diagonal[stock]


@vectorised
def _shrunk(sample: float, model: float) -> float:
    return (1 - SHRINKAGE) * sample + SHRINKAGE * model


@vectorised
def _dot(left: Floats, right: Floats) -> float:
    """On rows this short, a call to BLAS costs more than the sum."""
    total = left.dtype.type(0)
    for place in range(len(left)):
        total += left[place] * right[place]
    return float(total)


def _leading_components(days: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
    """Return loadings L such that LL′ is XX′ along its leading components, by subspace iteration.

    Also return the two matrices by which X is multiplied to give L.
    """
    image = days @ _probes(days.shape[1])
    for _ in range(_POWER_STEPS):
        basis = lapack.sorgqr(*lapack.sgeqrf((image.T @ days).T, overwrite_a=True)[:2])[0]
        image = days @ basis
    image = image.astype(float)
    _, axes, status = lapack.dsyev(image.T @ image)
    if status:
        raise RunError("the risk model's factors did not converge")
    return image @ axes[:, -FACTORS:], (basis, axes[:, -FACTORS:])


@cache
def _probes(days: int) -> Floats:
    """Mix days, not stocks, to start from: the order of the stocks then changes nothing."""
    shape = days, min(FACTORS + _SPARE_FACTORS, days)
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
