"""A covariance matrix that is given whole."""

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError


class DenseCovariance:
    """A checked matrix, in the form that the search takes: its diagonal, and rows on request."""

    def __init__(self, matrix: Floats) -> None:
        size = np.abs(matrix.diagonal()).mean() or 1.0
        self._matrix = (matrix + matrix.T) / 2 + 1e-7 * size * np.eye(len(matrix))  # if singular
        self.diagonal: Floats = self._matrix.diagonal()
        symmetric = np.allclose(matrix, matrix.T, atol=1e-5 * size)  # single precision passes
        if not symmetric or lapack.dpotrf(self._matrix)[1]:
            raise InputError("A covariance matrix must be symmetric and positive semidefinite.")

    def rows(self, stocks: Ints) -> Floats:
        """Return the rows for some stocks."""
        return self._matrix[stocks]

    def times(self, weights: Floats) -> Floats:
        """Multiply the matrix by a vector."""
        return self._matrix @ weights
