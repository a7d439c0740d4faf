"""Ridge regression, the adaptive LASSO's pilot: minimise ‖y − Xθ‖² + penalty · ‖θ‖²."""

import numpy as np
from scipy.linalg import lapack

from hilotrack.market.common.arrays import Floats


def ridge(columns: Floats, target: Floats, strength: float) -> Floats:
    """Fit with a penalty of `strength` times the mean diagonal of X′X.

    `columns` has a row for each regressor. The smaller of the two equivalent systems is solved.
    """
    count, rows = columns.shape
    wide = count > rows
    gram = columns.T @ columns if wide else columns @ columns.T
    penalty = strength * np.trace(gram) / count
    if penalty == 0:
        return np.linalg.lstsq(columns.T, target)[0]
    gram.flat[:: len(gram) + 1] += penalty
    _, solution, _ = lapack.dposv(
        gram.T, target if wide else columns @ target, lower=True, overwrite_a=True
    )
    return columns @ solution if wide else solution
