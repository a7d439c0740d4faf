"""A covariance matrix that need not be formed: it gives its diagonal, and any part on request."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.core.rows import entries, weighted_rows


class Covariance(ABC):
    """A matrix S, whose assets are known by position. All that it returns is a fresh array."""

    diagonal: Floats

    @abstractmethod
    def rows(self, stocks: Ints) -> Floats:
        """Return the rows for some assets."""

    def across(self, stocks: Ints, others: Ints) -> Floats:
        """Return the rows for some assets, in the columns of others."""
        return self.rows(stocks).take(others, axis=1)

    def block(self, stocks: Ints) -> Floats:
        """Return S for some assets."""
        return self.across(stocks, stocks)

    def product(self, stocks: Ints, weights: Floats) -> Floats:
        """Return Sw for every asset, where only some have weights."""
        return weights @ self.rows(stocks)

    def matrix(self) -> Floats:
        """Return all of S."""
        return self.block(np.arange(len(self.diagonal)))

    @cached_property
    def whole(self) -> "WholeCovariance":
        """The same matrix, formed once for all who need most of it."""
        return WholeCovariance(self.matrix())


class WholeCovariance(Covariance):
    """A matrix that is at hand."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self.diagonal = matrix, matrix.diagonal().copy()

    def rows(self, stocks: Ints) -> Floats:
        return self._matrix.take(stocks, axis=0)

    def across(self, stocks: Ints, others: Ints) -> Floats:
        return entries(self._matrix, stocks, others)

    def product(self, stocks: Ints, weights: Floats) -> Floats:
        return weighted_rows(self._matrix, stocks, weights, 0, len(self._matrix))

    def times(self, weights: Floats) -> Floats:
        """Multiply the matrix by a vector."""
        return self._matrix @ weights


class DenseCovariance(WholeCovariance):
    """A user's matrix, checked."""

    def __init__(self, matrix: Floats) -> None:
        size = np.abs(matrix.diagonal()).mean() or 1.0
        margin = 1e-7 * size * np.eye(len(matrix))  # in case it is singular
        super().__init__(np.ascontiguousarray((matrix + matrix.T) / 2 + margin))
        symmetric = np.allclose(matrix, matrix.T, atol=1e-5 * size)  # single precision passes
        if not symmetric or lapack.dpotrf(self._matrix)[1]:
            raise InputError("A covariance matrix must be symmetric and positive semidefinite.")
