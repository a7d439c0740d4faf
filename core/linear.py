"""Linear algebra straight from LAPACK and BLAS. SciPy's wrappers cost more than a small solve."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import compiled

# Centring a column, or subtracting two, magnifies its rounding errors by its level over its spread.
# NumPy's own cutoff, near 1e-14, then takes those errors for a regressor, with a huge coefficient.
_RANK_CUTOFF = 1e-8
_INDEFINITE = "a matrix that should be positive definite is not"


def solve(matrix: Floats, ridge: float, right: Floats) -> Floats:
    """Solve (`matrix` + `ridge` · I) x = `right`. That must be positive definite, and is lost."""
    _add_to_diagonal(matrix, ridge)
    _, solution, status = lapack.dposv(matrix.T, right, True, True)  # lower, and in place
    if status:
        raise RunError(_INDEFINITE)
    return solution


def solver(matrix: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """Factor the positive definite `matrix` + `ridge` · I in place, and give its solver."""
    _add_to_diagonal(matrix, ridge)
    factor = _factor(matrix)
    substitute = blas.strsv if factor.dtype == np.float32 else blas.dtrsv
    return lambda right: substitute(
        factor, substitute(factor, right, lower=True), lower=True, trans=True
    )


def upper_moments(rows: Floats) -> Floats:
    """Return the upper half of `rows` · `rows`′, which is all that `solver` reads."""
    multiply = blas.ssyrk if rows.dtype == np.float32 else blas.dsyrk
    if rows.flags.f_contiguous:
        return multiply(1.0, rows, lower=True).T
    return multiply(1.0, rows.T, trans=True, lower=True).T


def upper_inverse(matrix: Floats) -> Floats:
    """Overwrite the upper half of a positive definite matrix with that of its inverse."""
    return lapack.dpotri(_factor(matrix), lower=True, overwrite_c=True)[0].T


def inverse_root(matrix: Floats) -> Floats:
    """Give the inverse of a positive definite matrix's Cholesky factor, overwriting the matrix."""
    return lapack.dtrtri(_factor(matrix, clean=True), lower=True, overwrite_c=True)[0]


def unit_columns(design: Floats) -> tuple[Floats, Floats]:
    """Scale each column to length 1, and return the divisors too. A column of zeros stays."""
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    return design / lengths, lengths


def least_squares(design: Floats, target: Floats) -> Floats:
    """Fit without an added intercept. Collinear columns share their effect, in any units."""
    columns, lengths = unit_columns(design)
    return np.linalg.lstsq(columns, target, rcond=_RANK_CUTOFF)[0] / lengths


@compiled
def _add_to_diagonal(matrix: Floats, value: float) -> None:
    for place in range(len(matrix)):
        matrix[place, place] += value


def _factor(matrix: Floats, clean: bool = False) -> Floats:
    factorise = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
    factor, status = factorise(matrix.T, lower=True, clean=clean, overwrite_a=True)
    if status:
        raise RunError(_INDEFINITE)
    return factor
