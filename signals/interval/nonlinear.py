"""Beyond the linear model: polynomial terms, a radius that follows volatility, and trees."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import unknown
from hilotrack.signals.interval.base import (
    IntervalEstimator,
    KernelLike,
    read_predictors,
    to_plane,
)
from hilotrack.signals.interval.benchmarks import non_negative_least_squares
from hilotrack.signals.regression.tree_kernel import forest_output
from hilotrack.signals.regression.trees import TreeEnsemble


class IntervalPolynomial(TransformerMixin, BaseEstimator):
    """Add powers and products of the predictors, as a table that the estimators take.

    Like sums and multiples, they act on each bound: [a, b] · [c, d] is [a·c, b·d].
    """

    def __init__(self, degree: int = 2, *, interaction_only: bool = False) -> None:
        self.degree = degree
        self.interaction_only = interaction_only

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the predictors."""
        self.terms_ = PolynomialFeatures(
            self.degree, interaction_only=self.interaction_only, include_bias=False
        ).fit(read_predictors(self, X, reset=True)[:, :, 0])
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Give the two bounds of every term."""
        check_is_fitted(self)
        bounds = read_predictors(self, X, reset=False)
        terms = np.stack([self.terms_.transform(bounds[:, :, side]) for side in (0, 1)], axis=-1)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(terms.reshape(len(terms), -1), index, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns, such as `gold oil_low` and `gold^2_high`."""
        terms = self.terms_.get_feature_names_out(self.predictor_names_)
        return np.array([f"{term}_{side}" for term in terms for side in ("low", "high")], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []  # always a DataFrame: its names pair the bounds
        return tags


class ConditionalRadius(IntervalEstimator):
    """Forecast in units of an expected radius, so that widths follow volatility.

    The expected radius is ω + Σ w_k·v_k, with no term below 0, fitted for errors in proportion to
    it (gamma quasi-likelihood). It suits intervals around 0, such as offsets from the last close.

    Parameters
    ----------
    estimator : an interval estimator, fitted after the target and the predictors are divided by the
        expected radius. By default the forecast in those units is [−k, k], with the k of least
        mean distance: no drift, and the typical range rather than the mean one.
    volatilities : the names of the v_k; all predictors by default. An interval counts by its
        radius and a point by its size, so past intervals and measures of volatility both serve.

    Attributes
    ----------
    radius_coef_ : ω and the w_k.
    estimator_, reach_ : the fitted copy of `estimator`, or else k.
    """

    def __init__(self, estimator: Any = None, volatilities: Sequence[str] | None = None) -> None:
        self.estimator = estimator
        self.volatilities = volatilities

    def _fit(self, predictors: Floats, target: Floats) -> None:
        names = self.predictor_names_
        for name in self.volatilities or ():
            if name not in names:
                raise unknown("predictor", name, names)
        self._columns = [names.index(name) for name in self.volatilities or names]
        self._points = (predictors[:, self._columns, 0] == predictors[:, self._columns, 1]).all(0)
        design, radius = self._sizes(predictors), np.abs(target[:, 1] - target[:, 0]) / 2
        self._floor = 0.05 * radius.mean() or 1.0  # points have no radius, and are left unscaled
        expected = np.full(len(radius), max(radius.mean(), self._floor))
        for _ in range(50):
            self.radius_coef_ = non_negative_least_squares(
                design / expected[:, None], radius / expected
            )
            expected, before = np.maximum(design @ self.radius_coef_, self._floor), expected
            if np.abs(expected / before - 1).max() < 1e-7:
                break
        else:
            warnings.warn("The expected radius did not converge.", ConvergenceWarning, stacklevel=2)
        scaled = target / expected[:, None]
        if self.estimator is None:
            self.reach_ = minimize_scalar(
                lambda k: np.linalg.norm(scaled - [-k, k], axis=1).mean(),
                bounds=(0, 2),
                options={"xatol": 1e-9},
            ).x
        else:
            self.estimator_ = clone(self.estimator).fit(
                predictors / expected[:, None, None], scaled
            )
            self.estimator_.predictor_names_ = names

    def _predict(self, predictors: Floats) -> Floats:
        expected = np.maximum(self._sizes(predictors) @ self.radius_coef_, self._floor)[:, None]
        if self.estimator is None:
            return expected * [-self.reach_, self.reach_]
        return expected * self.estimator_.predict(predictors / expected[:, :, None])

    def _sizes(self, predictors: Floats) -> Floats:
        low, high = np.moveaxis(predictors[:, self._columns], 2, 0)
        return np.c_[np.ones(len(low)), np.abs(np.where(self._points, low, (high - low) / 2))]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.estimator is None
        return tags


class IntervalTrees(IntervalEstimator, TreeEnsemble):
    """Boosted trees whose splits minimise Σ D_K², and whose leaves are intervals.

    A tree may split on a predictor's midpoint or its radius. The parameters other than `kernel`
    are those of `BoostedTrees`.

    Attributes
    ----------
    n_trees_, validation_loss_ : the number of trees kept, and the mean D_K² after each.
    influence_ : each predictor's share of the error reduction, summing to 100.
    """

    def __init__(
        self,
        n_trees: int = 1000,
        *,
        kernel: KernelLike = (1, 0, 1),
        leaves: int = 2,
        learning_rate: float = 0.01,
        subsample: float = 0.5,
        min_leaf: int = 10,
        cv: Any = 3,
        random_state: Any = 0,
    ) -> None:
        self.n_trees = n_trees
        self.kernel = kernel
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.min_leaf = min_leaf
        self.cv = cv
        self.random_state = random_state

    def _fit(self, predictors: Floats, target: Floats) -> None:
        plane = to_plane(self.kernel)  # the trees take its points as complex numbers
        self._from_plane = np.linalg.inv(plane)
        rows = _midpoints_and_radii(predictors)
        self._fit_forest(rows, target @ plane @ [1, 1j])
        shares = self._shares(rows.shape[1]).reshape(2, -1).sum(axis=0)
        self.influence_ = pd.Series(100 * shares, self.predictor_names_)

    def _predict(self, predictors: Floats) -> Floats:
        points = self.start_ + forest_output(self.forest_, _midpoints_and_radii(predictors))
        return np.column_stack([points.real, points.imag]) @ self._from_plane


def _midpoints_and_radii(predictors: Floats) -> Floats:
    return np.hstack([predictors.mean(axis=2), (predictors[:, :, 1] - predictors[:, :, 0]) / 2])
