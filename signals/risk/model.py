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
from hilotrack.core.covariance import Covariance
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import vectorised
from hilotrack.signals.risk.views import Weighting

FACTORS = 8
SHRINKAGE = 0.5
LEAST_OWN_SHARE = 0.02
_SPARE_FACTORS = 4
_MARGIN, _ROUNDING = 1e-5, 1e-6
_FEW_STOCKS = 128
"""Up to here, forming S₀ takes less time than the products with X that it saves."""
YOUNG_RISK = 2.0
"""The own variance of a holding with too little history, as a multiple of the median."""


class ActiveRisk(Covariance):
    """S, for stocks by position. In a large market, no matrix of stocks by stocks is formed.

    `loadings` and the `own` variances are the factor model of step 2.
    """

    def __init__(
        self, days: Floats, weighting: Weighting, index_weights: Floats, assets: int | None = None
    ) -> None:
        """Shrink and project S₀ = days · days′. S is for the first `assets`, by default all."""
        self._days, self.weighting, self._index_weights = days, weighting, index_weights
        self._sample = days.dot(days.T) if len(days) <= _FEW_STOCKS else None
        self.loadings, self._mixes = self._leading_components()
        self._shift, self.own, diagonal = np.empty((3, len(days)))
        with_index = self._sample_times(index_weights)
        _project(days, self.loadings, index_weights, with_index, self.own, self._shift, diagonal)
        self.diagonal = diagonal[:assets]

    def rows(self, stocks: Ints) -> Floats:
        count = len(self.diagonal)
        rows = self.loadings[stocks] @ self.loadings[:count].T
        sample = self._days[stocks] @ self._days[:count].T
        _combine(rows, sample, self._shift[stocks], self._shift[:count])
        rows[np.arange(len(stocks)), stocks] = self.diagonal[stocks]
        return rows

    def block(self, stocks: Ints) -> Floats:
        days = self._days[stocks]
        return self._block(stocks, days @ days.T)

    def matrix(self) -> Floats:
        stocks = slice(len(self.diagonal))
        sample = self._days @ self._days.T if self._sample is None else self._sample
        return self._block(stocks, sample)

    def _block(self, stocks: Ints | slice, sample: Floats) -> Floats:
        loadings, shift = self.loadings[stocks], self._shift[stocks]
        block = loadings.dot(loadings.T.copy())  # the copy saves a slow mirroring of one half
        _combine(block, sample, shift, shift)
        block.ravel()[:: len(block) + 1] = self.diagonal[stocks]
        return block

    def product(self, stocks: Ints, weights: Floats) -> Floats:
        everything = np.zeros(len(self.own))
        everything[stocks] = weights
        common = self.loadings @ (everything @ self.loadings)
        product = (1 - SHRINKAGE) * self._sample_times(everything) + SHRINKAGE * common
        product -= self._shift * weights.sum() + self._shift @ everything
        days, loadings = self._days[stocks], self.loadings[stocks]
        counted = (1 - SHRINKAGE) * np.vecdot(days, days)
        counted += SHRINKAGE * np.vecdot(loadings, loadings)
        product[stocks] += (self.diagonal[stocks] - counted + 2 * self._shift[stocks]) * weights
        return product[: len(self.diagonal)]

    def variance_parts(self, active: Floats) -> tuple[Floats, Floats]:
        """Return each asset's part of the factors' variance, and of what else only S₀ has."""
        sample = self._sample_times(active)
        common = self.loadings.dot(active.dot(self.loadings))
        return active * common, active * (sample - common - self.own * active)

    def _sample_times(self, values: Floats) -> Floats:
        """Multiply by S₀."""
        values = values.astype(np.float32, copy=False)
        if self._sample is None:
            return self._days @ (values.T @ self._days).T
        return self._sample.dot(values)

    def _leading_components(self) -> tuple[Floats, Floats]:
        """Return loadings L such that LL′ is S₀ along its leading components.

        One step of subspace iteration gives mixes W of the stocks, and then LL′ is the best part of
        S₀W (W′S₀W)⁻¹ W′S₀, which is Nyström's approximation. Also return M, such that L = S₀M.
        """
        start = self._days.dot(_probes(*self._days.shape))
        mixes = _orthonormal(self._sample_times(_orthonormal(start)))
        image, mixes = self._sample_times(mixes).astype(float), mixes.astype(float, order="C")
        # This much more variance keeps W′S₀W definite where S₀ has too low a rank.
        image += (_ROUNDING * np.vdot(mixes, image) or 1e-30) * mixes
        _, axes, status = lapack.dsygv(image.T.dot(image), mixes.T.dot(image))
        if status:
            raise RunError("the risk model's factors did not converge")
        leading = axes[:, -FACTORS:]
        return image.dot(leading), mixes.dot(leading)

    def outside(self, days: Floats, is_young: Bools) -> "OutsideRisk":
        """Model further holdings, whose `days` have this model's weighting."""
        loadings = days @ (self._days.T @ self._mixes)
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


class ExtendedRisk(Covariance):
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
    with_index: Floats,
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
            with_index[stock],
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
def _combine(model: Floats, sample: Floats, row_shifts: Floats, column_shifts: Floats) -> None:
    """Overwrite some entries of the factor model with those of S, apart from its diagonal."""
    for row, shift in enumerate(row_shifts):
        for column in range(len(column_shifts)):
            moment = _shrunk(sample[row, column], model[row, column])
            model[row, column] = moment - (shift + column_shifts[column])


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


def _orthonormal(columns: Floats) -> Floats:
    return lapack.sorgqr(*lapack.sgeqrf(columns)[:2], overwrite_a=True)[0]


def _probes(stocks: int, days: int) -> Floats:
    """Mix days, not stocks, to start from: the order of the stocks then changes nothing."""
    return _random_mixes(days, min(FACTORS + _SPARE_FACTORS, days, stocks))


@cache
def _random_mixes(days: int, count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((days, count), dtype=np.float32)
