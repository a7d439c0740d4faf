"""Ridge regression, the adaptive LASSO's pilot: minimise ‖y − Xθ‖² + penalty · ‖θ‖²."""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.linear import least_squares, solve, solver, upper_moments

_MOST_CORRECTIONS = 10
_SETTLED = 1e-4  # a correction of this relative size leaves an error near its square


def ridge(
    columns: Floats, target: Floats, strength: float, moments: Floats | None = None
) -> Floats:
    """Fit with a penalty of `strength` times the mean diagonal of X′X.

    `columns` has a row for each regressor. The smaller of the two equivalent systems is solved,
    unless X′X is given as `moments`.
    """
    count, rows = columns.shape
    squares = np.vdot(columns, columns) if moments is None else np.add.reduce(moments.diagonal())
    penalty = strength * squares / count
    if penalty == 0:
        return least_squares(columns.T, target)
    if moments is not None:
        return solve(moments.copy(), penalty, columns.dot(target))
    # Single precision takes half the time, and serves a well-conditioned system.
    precision = np.float32 if min(count, rows) > 64 and strength >= 0.05 else np.float64
    if count <= rows:
        return _solve(columns, columns @ target, penalty, precision)
    return columns @ _solve(columns.T, target, penalty, precision)


def _solve(matrix: Floats, right: Floats, penalty: float, precision: type) -> Floats:
    """Solve (MM′ + penalty · I) x = right. Corrections from the residual restore the precision."""
    rough: Floats = matrix.astype(precision, copy=False)
    substitute = solver(upper_moments(rough), penalty)
    solution = substitute(right).astype(float, copy=False)
    for _ in range(_MOST_CORRECTIONS if rough is not matrix else 0):
        correction = substitute(right - matrix @ (solution @ matrix) - penalty * solution)
        solution += correction
        if correction @ correction <= _SETTLED**2 * (solution @ solution):
            break
    return solution
