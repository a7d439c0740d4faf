"""The usual ways to forecast an interval without an interval model: a part at a time."""

from typing import Any

import numpy as np
from scipy.optimize import nnls
from sklearn.base import clone

from hilotrack.core.arrays import Floats
from hilotrack.core.linear import least_squares, unit_columns
from hilotrack.signals.interval.base import IntervalEstimator
from hilotrack.signals.regression.base import standardised
from hilotrack.signals.regression.linear import LeastSquares


class CentreRange(IntervalEstimator):
    """CRM: one OLS regression on the midpoints, and another on the widths.

    With `constrained` it is CCRM: every width coefficient, the intercept too, is at least 0.

    Attributes
    ----------
    centre_coef_, width_coef_ : each regression's intercept, and then its slopes.
    """

    def __init__(self, constrained: bool = False) -> None:
        self.constrained = constrained

    def _fit(self, predictors: Floats, target: Floats) -> None:
        centres, widths = _designs(predictors)
        self.centre_coef_ = least_squares(centres, target.mean(axis=1))
        fit_widths = non_negative_least_squares if self.constrained else least_squares
        self.width_coef_ = fit_widths(widths, target[:, 1] - target[:, 0])

    def _predict(self, predictors: Floats) -> Floats:
        centres, widths = _designs(predictors)
        halves = np.outer(widths @ self.width_coef_, [-0.5, 0.5])
        return (centres @ self.centre_coef_)[:, None] + halves


def _designs(predictors: Floats) -> list[Floats]:
    parts = predictors.mean(axis=2), predictors[:, :, 1] - predictors[:, :, 0]
    return [np.column_stack([np.ones(len(predictors)), part]) for part in parts]


def non_negative_least_squares(design: Floats, target: Floats) -> Floats:
    """Fit without an added intercept or a coefficient below 0, whatever the columns' units."""
    columns, lengths = unit_columns(design)
    return nnls(columns, target)[0] / lengths


class BoundByBound(IntervalEstimator):
    """Fit each bound on its own, from both bounds of every predictor, all as z-scores.

    With OLS, the default, this is BLU; with a random forest, IRF; with a perceptron, IMLP.

    Attributes
    ----------
    estimators_ : the fitted copies of `estimator`, for the low and for the high.
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def _fit(self, predictors: Floats, target: Floats) -> None:
        estimator = LeastSquares() if self.estimator is None else self.estimator
        rows, *self._inputs = standardised(predictors.reshape(len(target), -1))
        bounds, self._means, _ = standardised(target)
        self._spreads = target.std(axis=0)
        self.estimators_ = [clone(estimator).fit(rows, bound) for bound in bounds.T]

    def _predict(self, predictors: Floats) -> Floats:
        means, scales = self._inputs
        rows = (predictors.reshape(len(predictors), -1) - means) / scales
        bounds = np.column_stack([model.predict(rows) for model in self.estimators_])
        return self._means + self._spreads * bounds
