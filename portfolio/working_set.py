"""A quadratic problem of many variables, of which most end on a bound, solved a few at a time.

The solver starts with the most promising, and is given any other whose reduced cost turns out
negative. It is DAQP's active-set method, which takes microseconds on small problems, and ends
exactly on its bounds.
"""

from typing import NamedTuple

import daqp
import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.core.linear import inverse_root
from hilotrack.portfolio.constraints import TOLERANCE, Infeasible

FIRST_VARIABLES = 48
_LARGE = 300  # variables: from here on, LAPACK factors a Hessian much faster than DAQP does
_EQUALITY, _INFEASIBLE, _CYCLING = 5, -1, -2
_AGAINST_CYCLING: tuple[dict[str, float], ...] = (
    {},
    {"cycle_tol": 1000},
    {"eps_prox": 1e-4},
    {"primal_tol": 1e-8},
)
"""Options to try in turn. Where many constraints meet at a point, the active set can cycle."""
_LARGEST_MISS = 1e-7
_RIDGE = 1e-5  # on the size of a trade: a rise and a fall together leave the variance flat


class Moves(NamedTuple):
    """The variables. Each moves one asset's weight, and has 0 as one of its two bounds."""

    assets: Ints
    slopes: Floats
    low: Floats
    high: Floats
    rows: Floats
    """What each adds to the bounded sums. The first sum is fixed."""


def best_steps(
    matrix: Floats, moves: Moves, order: Ints, least: Floats, most: Floats
) -> tuple[Floats, Floats]:
    """Give each asset's step, and the sums' multipliers. Variables are tried in their `order`."""
    (assets, slopes, low, high, rows), count = moves, len(matrix)
    ridge, first = (_RIDGE, FIRST_VARIABLES) if len(assets) > count else (0.0, count)
    some, waiting, values = np.sort(order[:first]), order[first:], np.zeros(len(assets))
    linear, sums, may_leave = slopes, np.zeros(len(rows)), np.ones(len(assets), dtype=bool)
    while True:
        owners = assets[some]
        hessian = matrix.take(owners, axis=0).take(owners, axis=1)
        hessian.ravel()[:: len(some) + 1] += ridge
        floors = np.concatenate([low[some], least - sums])
        ceilings = np.concatenate([high[some], most - sums])
        found = _solve(hessian, linear[some], rows.take(some, axis=1), floors, ceilings)
        if found is None:
            if not len(waiting):
                raise Infeasible
            entering, leaving = np.arange(len(waiting))[: max(len(some), 1)], some[:0]
        else:
            values[some], multipliers = found
            steps = np.bincount(assets, values, count).astype(float, copy=False)
            if not len(waiting):
                return steps, multipliers
            gradient = slopes + (matrix @ steps)[assets] + multipliers @ rows + ridge * values
            costs = np.where(values == low, gradient, -gradient)[waiting]
            if costs.min() > -TOLERANCE:
                return steps, multipliers
            entering = costs.argsort(kind="stable")[: min(len(some), count, np.sum(costs < 0))]
            # Most lots are sold whole or not at all. Each may leave the set once, so this ends.
            ends = np.where(values - low < high - values, low, high)
            done = may_leave & (np.abs(values - ends) < 1e-14) & (len(some) > count)
            leaving = some[done[some]]
            values[leaving], may_leave[leaving] = ends[leaving], False
        some = np.union1d(np.setdiff1d(some, leaving, assume_unique=True), waiting[entering])
        waiting = np.append(np.delete(waiting, entering), leaving)
        values[some] = 0
        linear, sums = slopes + (matrix @ np.bincount(assets, values, count))[assets], rows @ values


def _solve(
    hessian: Floats, linear: Floats, rows: Floats, floors: Floats, ceilings: Floats
) -> tuple[Floats, Floats] | None:
    """Give the solution and the rows' multipliers, or None if there is no solution."""
    count = len(linear)
    if not count:  # every weight is fixed
        met = floors.max() <= TOLERANCE and ceilings.min() >= -TOLERANCE
        return (linear, np.zeros(len(floors))) if met else None
    kinds = np.zeros(len(floors), dtype=np.intc)
    kinds[count] = _EQUALITY
    root = None
    if count > _LARGE:  # change variables, so that DAQP has only an identity to factor
        root = inverse_root(hessian).T
        hessian, linear, rows = np.eye(count), linear @ root, np.concatenate([root, rows @ root])
    for remedy in _AGAINST_CYCLING:
        options = {"primal_tol": TOLERANCE, "iter_limit": 100_000} | remedy
        solution, _, status, details = daqp.solve(
            hessian, linear, rows, ceilings, floors, kinds, **options
        )
        if status != _CYCLING:
            break
    if status == _INFEASIBLE:
        return None
    if status < 1:
        raise RunError(f"the quadratic solver, DAQP, failed with status {status}")
    # DAQP can call a barely infeasible problem solved, with an answer outside its bounds.
    bounded = rows @ solution if root is not None else np.concatenate([solution, rows @ solution])
    if np.count_nonzero(np.maximum(bounded - ceilings, floors - bounded) > _LARGEST_MISS):
        return None
    return solution if root is None else root @ solution, details["lam"][count:]
