"""Ridge regression, the adaptive LASSO's pilot: minimise ‖y − Xθ‖² + penalty · ‖θ‖²."""

import numpy as np
from scipy.linalg import lapack

from hilotrack.market.common.arrays import Floats


def ridge(columns: Floats, target: Floats, strength: float) -> Floats:
    """Fit with a penalty of `strength` times the mean diagonal of X′X.

    `columns` has a row for each regressor. The smaller of the two equivalent systems is solved.
    """
    count, rows = columns.shape
    penalty = strength * np.vdot(columns, columns) / count
    if penalty == 0:
        return np.linalg.lstsq(columns.T, target)[0]
    if count > rows:
        return columns @ _solve(columns.T, target, penalty, strength)
    return _solve(columns, columns @ target, penalty, strength)


def _solve(matrix: Floats, right: Floats, penalty: float, strength: float) -> Floats:
    """Solve (MM′ + penalty · I) x = right.

    A large, well-conditioned system is factored in single precision, which takes half the time.
    Corrections from its residual then restore the precision.
    """
    rough = len(matrix) > 150 and strength >= 0.05
    copy = matrix.astype(np.float32) if rough else matrix
    gram = (copy @ copy.T).T
    gram.flat[:: len(gram) + 1] += penalty
    factorise, back_solve = lapack.get_lapack_funcs(("potrf", "potrs"), (gram,))
    factor, _ = factorise(gram, lower=True, clean=False, overwrite_a=True)
    solution: Floats = back_solve(factor, right, lower=True)[0].astype(float)
    for _ in range(2 * rough):
        residual = right - matrix @ (solution @ matrix) - penalty * solution
        solution += back_solve(factor, residual, lower=True)[0]
    return solution
