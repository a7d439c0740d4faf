"""Minimise ½‖A′x‖² + ½·ridge·‖x‖² − gains′x over x ≥ 0, by Newton's method.

At the optimum x = max(slack, 0) / ridge, where slack = gains − AA′x. Each step solves for the slack
as if the present set of positive x were the right one.
"""

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import vectorised
from hilotrack.core.linear import solve

_MOST_STEPS, _SETTLED = 200, 1e-9


def shrunk(equations: Floats, prior: Floats, strength: float) -> tuple[Floats, float]:
    """Give weights b that sum to 1, and the share of the days that fitting them uses up.

    With b = √p · x, the penalty for leaving the prior p is a plain ridge on x.
    """
    roots = np.sqrt(prior)
    scaled, sizes, total = _scaled(equations, roots)
    weights = least_norm(scaled, strength * total, roots)
    return weights, _finish(weights, roots, sizes, strength * total, equations.shape[1])


def least_norm(equations: Floats, ridge: float, gains: Floats) -> Floats:
    """Give x up to its scale. The smaller system is solved: by stock, or by day."""
    count, days = equations.shape
    gram = np.dot(equations.T, equations) if count > days else np.dot(equations, equations.T)
    is_positive, slack = gains > 0, np.empty(count)
    for _ in range(_MOST_STEPS):
        if count > days:
            left_out = equations[~is_positive]
            system, right = gram - left_out.T @ left_out, (gains * is_positive) @ equations
            pull = equations @ solve(system, ridge, right)
        else:
            among, positive_gains = _among(gram, gains, is_positive)
            pull = gram.dot(solve(among, ridge, positive_gains))
        if _update_slack(slack, gains, pull, is_positive) <= _SETTLED:
            return slack
    raise RunError("the estimate of the index weights did not converge")


@vectorised
def _scaled(equations: Floats, roots: Floats) -> tuple[Floats, Floats, float]:
    """Return the rows times their roots, each one's sum of squares, and the sum of those."""
    scaled, sizes, total = np.empty(equations.shape), np.zeros(len(roots)), 0.0
    for stock, root in enumerate(roots):
        size = 0.0
        for day in range(equations.shape[1]):
            scaled[stock, day] = root * equations[stock, day]
            size += scaled[stock, day] ** 2
        sizes[stock], total = size, total + size
    return scaled, sizes, total


@vectorised
def _among(gram: Floats, gains: Floats, is_positive: Bools) -> tuple[Floats, Floats]:
    """Return copies in which the other stocks' entries are zero."""
    system, right = np.empty(gram.shape), np.zeros(len(gram))
    for row in range(len(gram)):
        right[row] = gains[row] * is_positive[row]
        for column in range(len(gram)):
            system[row, column] = gram[row, column] * (is_positive[row] & is_positive[column])
    return system, right


@vectorised
def _update_slack(slack: Floats, gains: Floats, pull: Floats, is_positive: Bools) -> float:
    """Fill in and mark the positive slacks. Return the relative size of those that changed."""
    changed = largest = 0.0
    for stock in range(len(slack)):
        value = gains[stock] - pull[stock]
        if (value > 0) != is_positive[stock]:
            changed += abs(value)
        slack[stock], is_positive[stock], largest = max(value, 0.0), value > 0, max(largest, value)
    return changed / largest


@vectorised
def _finish(weights: Floats, roots: Floats, sizes: Floats, ridge: float, days: int) -> float:
    """Turn x into b, and give the `fitted_share` of the stocks that have a weight."""
    total = 0.0
    for stock, root in enumerate(roots):
        total += weights[stock] * root
    for stock, root in enumerate(roots):
        weights[stock] *= root / total
        sizes[stock] *= (weights[stock] > 0) / ridge
    return fitted_share(sizes, days)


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
