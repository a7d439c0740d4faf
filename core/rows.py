"""Some rows of a table, read in one pass. NumPy's indexing would first copy them whole."""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import vectorised


@vectorised
def entries(table: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return the entries in some rows and columns."""
    part = np.empty((len(rows), len(columns)))
    for place, row in enumerate(rows):
        for other, column in enumerate(columns):
            part[place, other] = table[row, column]
    return part


@vectorised
def weighted_rows(table: Floats, rows: Ints, weights: Floats, start: int, stop: int) -> Floats:
    """Return the weighted sum of some rows, in the columns from `start` to before `stop`."""
    total = np.zeros(stop - start)
    for place, row in enumerate(rows):
        weight, values = weights[place], table[row, start:stop]
        for column in range(len(values)):
            total[column] += weight * values[column]
    return total
