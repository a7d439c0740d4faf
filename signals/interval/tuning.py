"""Choosing among the LASSO's candidates so as to select the true predictors.

`paths` has a row of coefficients for each candidate, and each rule gives the place of its choice.
"""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.linear import least_squares


def within_one_error(losses: Floats, paths: Floats) -> int:
    """Take the fewest predictors within a standard error of the least mean loss; then the best.

    `losses` has a column for each validation date.
    """
    means = losses.mean(axis=1)
    error = losses[means.argmin()].std(ddof=1) / losses.shape[1] ** 0.5
    sizes = np.where(means <= means.min() + error, np.count_nonzero(paths, axis=1), np.inf)
    return int(np.lexsort([means, sizes])[0])


def least_bic(columns: Floats, target: Floats, paths: Floats, candidates: int) -> int:
    """Take the set with the least T ln(Σ D_K²) + k ln(T · candidates²), and its closest fit.

    A set is judged by its unpenalised fit, or else shrinkage would count against small sets. T
    counts dates and not the 2T stacked rows, because the two bounds' errors move together.
    """
    dates = len(target) / 2
    sets, set_of = np.unique(paths != 0, axis=0, return_inverse=True)
    criteria = np.full(len(sets), np.inf)
    for place, kept in enumerate(sets):
        if kept.sum() <= max(dates / 2, sets.sum(axis=1).min()):  # larger sets fit anything
            left = target - least_squares(columns[kept].T, target) @ columns[kept]
            error = max(left @ left, 1e-20 * target @ target, 1e-300)
            criteria[place] = dates * np.log(error) + kept.sum() * np.log(dates * candidates**2)
    same = np.flatnonzero(set_of == criteria.argmin())
    return int(same[np.abs(paths[same]).sum(axis=1).argmax()])  # the least shrunk
