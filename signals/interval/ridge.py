"""Ridge regression, the adaptive LASSO's pilot: minimise ‖y − Xθ‖² + penalty · ‖θ‖²."""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.linear import least_squares, solver

_MOST_CORRECTIONS = 10
_SETTLED = 1e-4  # a correction of this relative size leaves an error near its square


def ridge(columns: Floats, target: Floats, strength: float) -> Floats:
    """Fit with a penalty of `strength` times the mean diagonal of X′X.

    `columns` has a row for each regressor. The smaller of the two equivalent systems is solved.
    """
    count, rows = columns.shape
    penalty = strength * np.vdot(columns, columns) / count
    if penalty == 0:
        return least_squares(columns.T, target)
    # Single precision takes half the time, and serves a well-conditioned system.
    precision = np.float32 if min(count, rows) > 64 and strength >= 0.05 else np.float64
    if count <= rows:
        return _solve(columns, columns @ target, penalty, precision)
    return columns @ _solve(columns.T, target, penalty, precision)


def _solve(matrix: Floats, right: Floats, penalty: float, precision: type) -> Floats:
    """Solve (MM′ + penalty · I) x = right. Corrections from the residual restore the precision."""
    rough: Floats = matrix.astype(precision, copy=False)
    solve = solver(rough @ rough.T, penalty)
    solution = solve(right).astype(float, copy=False)
    for _ in range(_MOST_CORRECTIONS if rough is not matrix else 0):
        correction = solve(right - matrix @ (solution @ matrix) - penalty * solution)
        solution += correction
        if correction @ correction <= _SETTLED**2 * (solution @ solution):
            break
    return solution
