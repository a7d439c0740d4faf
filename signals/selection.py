"""Choosing k regressors from a LASSO path: the first knot at which k are active."""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.signals.interval.lars import lasso_path
from hilotrack.signals.interval.ridge import ridge

PILOT_RIDGE = 0.1
_FEW_COLUMNS = 128
"""Up to here, X′X is worth forming exactly, since it then serves the pilot and the path."""


class SelectionPath:
    """One path that serves every k. `columns` has a centred row for each regressor.

    Each penalty is divided by the size of a ridge estimate to the power `gamma`: 0 gives the plain
    LASSO, 1 the adaptive one.
    """

    def __init__(self, columns: Floats, target: Floats, gamma: float) -> None:
        self._columns, self._target, self._reach = columns, target, 0
        self._moments = columns.dot(columns.T) if gamma and len(columns) <= _FEW_COLUMNS else None
        if gamma:
            self._scale = np.abs(ridge(columns, target, PILOT_RIDGE, self._moments)) ** gamma
        else:
            self._scale = np.ones(len(columns))

    def first_with(self, count: int) -> Ints:
        """Give the positions of `count` regressors, or fewer if the path never has that many."""
        if count > self._reach:
            data = self._columns, self._target, self._scale
            path = lasso_path(*data, count, moments=self._moments)
            self._active, self._reach = path.coefficients != 0, count
            self._sizes = np.add.reduce(self._active, axis=1).tolist()
        size = count if count in self._sizes else max(n for n in self._sizes if n < count)
        positions: Ints = self._active[self._sizes.index(size)].nonzero()[0]
        return positions
