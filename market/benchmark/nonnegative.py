"""Minimise ½‖A′x‖² + ½·ridge·‖x‖² − gains′x over x ≥ 0, by Newton's method.

At the optimum x = max(slack, 0) / ridge, where slack = gains − AA′x. Each step solves for the slack
as if the present set of positive x were the right one.
"""

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import vectorised
from hilotrack.core.linear import solve

_MOST_STEPS = 200


def least_norm(equations: Floats, ridge: float, gains: Floats) -> Floats:
    """Give x up to its scale. The smaller system is solved: by stock, or by day."""
    count, days = equations.shape
    gram = equations.T @ equations if count > days else equations @ equations.T
    is_positive: Bools = np.ones(count, dtype=bool)
    for _ in range(_MOST_STEPS):
        positive_gains = gains * is_positive
        if count > days:
            left_out = equations[~is_positive]
            dual = solve(gram - left_out.T @ left_out, ridge, positive_gains @ equations)
            slack = gains - equations @ dual
        else:
            slack = gains - gram @ solve(_among(gram, is_positive), ridge, positive_gains)
        if _has_settled(slack, is_positive):
            return np.maximum(slack, 0)
    raise RunError("the estimate of the index weights did not converge")


@vectorised
def _among(gram: Floats, is_positive: Bools) -> Floats:
    """Return a copy in which the other rows and columns are zero."""
    copy = np.empty(gram.shape)
    for row in range(len(gram)):
        for column in range(len(gram)):
            copy[row, column] = gram[row, column] * (is_positive[row] & is_positive[column])
    return copy


@vectorised
def _has_settled(slack: Floats, is_positive: Bools) -> bool:
    """Mark the positive slacks, and tell whether those that changed sides are negligible."""
    changed = largest = 0.0
    for place, value in enumerate(slack):
        if (value > 0) != is_positive[place]:
            changed += abs(value)
        is_positive[place], largest = value > 0, max(largest, value)
    return changed <= 1e-9 * largest


@vectorised
def fitted_share(sizes: Floats, days: int) -> float:
    """Give a ridge fit's degrees of freedom over the days, as if its regressors were unrelated.

    For sizes s in units of the ridge, that share f solves f · days = Σ 1 − 1 / (s_j(1 − f) + 1).
    """
    low, high = 0.0, 1.0
    for _ in range(20):
        share, freedom = (low + high) / 2, 0.0
        for size in sizes:
            freedom += 1 - 1 / (size * (1 - share) + 1)
        low, high = (share, high) if freedom > share * days else (low, share)
    return low
