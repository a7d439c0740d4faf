"""Finding the pieces on which a quadratic problem's optimum lies, by guessing them all at once.

An active-set method frees the weights one at a time. Here a few sweeps of coordinate descent guess
every weight's piece, and a Newton step solves the linear system of that guess. It is accepted only
if it meets the optimality conditions. If no guess does, the problem is left to the active-set
method, which also proves that one is infeasible.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import vectorised
from hilotrack.portfolio.working_set import Moves

_MOST_GUESSES = 10
_SWEEPS, _MORE_SWEEPS = 8, 2
_TOLERANCE = 1e-10
_SOFTNESS = 1e-11
"""Lets a sum that no free variable enters keep the multiplier that was guessed for it."""


class _Sums(NamedTuple):
    least: Floats
    most: Floats
    multipliers: Floats


def newton_steps(
    matrix: Floats,
    moves: Moves,
    starts: Floats,
    least: Floats,
    most: Floats,
    steps: Floats,
    multipliers: Floats,
) -> tuple[Floats, Floats] | None:
    """Return each asset's step and the sums' multipliers, or None. It overwrites a guess at both.

    `starts` has the step of its asset at which each variable begins to move.
    """
    values, sums = np.empty(len(starts)), _Sums(least, most, multipliers)
    for guess in range(_MOST_GUESSES):
        _relax(matrix, moves, starts, sums, steps, values, _SWEEPS + _MORE_SWEEPS * guess)
        free, binding, hessian, right = _system(matrix, moves, sums, steps, values)
        solved = right
        if len(free):
            _, solved, is_singular = lapack.dposv(hessian.T, right.T, lower=True, overwrite_a=True)
            if is_singular:
                continue
            solved = solved.T
        if not _step(free, binding, right, solved, moves.rows, sums, values):
            continue
        if _is_optimal(moves, sums, values, _add_up(matrix, moves.assets, values, steps)):
            return steps, multipliers
    return None


@vectorised
def _relax(
    matrix: Floats,
    moves: Moves,
    starts: Floats,
    sums: _Sums,
    steps: Floats,
    values: Floats,
    sweeps: int,
) -> None:
    """Improve a guess at the steps by coordinate descent on the augmented Lagrangian."""
    (assets, slopes, low, high, rows), (least, most, multipliers) = moves, sums
    count, sums_count = len(matrix), len(rows)
    totals, penalties, prices = np.zeros(sums_count), np.zeros(sums_count), np.zeros(sums_count)
    # The pieces of an asset form a chain, which ends in -1.
    first_piece, next_piece = np.zeros(count, np.int64), np.zeros(len(assets), np.int64)
    for asset in range(count):
        first_piece[asset] = -1
    for piece, asset in enumerate(assets):
        values[piece] = min(max(steps[asset] - starts[piece], low[piece]), high[piece])
        if low[piece] < high[piece]:
            next_piece[piece], first_piece[asset] = first_piece[asset], piece
        for row in range(sums_count):
            totals[row] += rows[row, piece] * values[piece]
            if low[piece] < values[piece] < high[piece]:
                penalties[row] += rows[row, piece] ** 2 / matrix[asset, asset]
    for row in range(sums_count):
        penalties[row] = 2 / (penalties[row] + 4)
    pull = _add_up(matrix, assets, values, steps)

    for _ in range(sweeps):
        for asset in range(count):
            stiffness = matrix[asset, asset]
            for row in range(sums_count):
                shifted = totals[row] + multipliers[row] / penalties[row]
                prices[row] = penalties[row] * (shifted - min(max(shifted, least[row]), most[row]))
                if prices[row]:
                    stiffness += penalties[row]
            moved, piece = 0.0, first_piece[asset]
            while piece >= 0:
                gradient = slopes[piece] + pull[asset]
                for row in range(sums_count):
                    gradient += prices[row] * rows[row, piece]
                wanted = steps[asset] - gradient / stiffness - starts[piece]
                value = min(max(wanted, low[piece]), high[piece])
                change = value - values[piece]
                if change:
                    moved, values[piece] = moved + change, value
                    for row in range(sums_count):
                        totals[row] += rows[row, piece] * change
                piece = next_piece[piece]
            if moved:
                steps[asset] += moved
                for other in range(count):
                    pull[other] += moved * matrix[asset, other]
        for row in range(sums_count):
            shifted = totals[row] + multipliers[row] / penalties[row]
            multipliers[row] = penalties[row] * (shifted - min(max(shifted, least[row]), most[row]))


@vectorised
def _add_up(matrix: Floats, assets: Ints, values: Floats, steps: Floats) -> Floats:
    """Set each asset's step to the sum of its variables, and return the matrix times the steps."""
    count, pull = len(steps), np.zeros(len(steps))
    for asset in range(count):
        steps[asset] = 0.0
    for piece, asset in enumerate(assets):
        steps[asset] += values[piece]
    for asset in range(count):
        step = steps[asset]
        if step:
            for other in range(count):
                pull[other] += step * matrix[asset, other]
    return pull


@vectorised
def _system(
    matrix: Floats,
    moves: Moves,
    sums: _Sums,
    steps: Floats,
    values: Floats,
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the variables inside their bounds, the sums that bind, and their linear system.

    Its right side has a row for each of those sums, and then the gradient.
    """
    (assets, slopes, low, high, rows), (least, most, multipliers) = moves, sums
    free, binding = np.zeros(len(assets), np.int64), np.zeros(len(rows), np.int64)
    size = sums_count = 0
    for piece in range(len(assets)):
        if low[piece] < values[piece] < high[piece]:
            free[size], size = piece, size + 1
    for row in range(len(rows)):
        if multipliers[row] or least[row] == most[row]:
            binding[sums_count], sums_count = row, sums_count + 1
    pull = _add_up(matrix, assets, values, steps)
    hessian, right = np.zeros((size, size)), np.zeros((sums_count + 1, size))
    for place in range(size):
        piece, asset = free[place], assets[free[place]]
        for other in range(place, size):
            hessian[place, other] = matrix[asset, assets[free[other]]]
        right[sums_count, place] = slopes[piece] + pull[asset]
        for row in range(sums_count):
            right[row, place] = rows[binding[row], piece]
            right[sums_count, place] += multipliers[binding[row]] * right[row, place]
    return free[:size], binding[:sums_count], hessian, right


@vectorised
def _step(
    free: Ints,
    binding: Ints,
    right: Floats,
    solved: Floats,
    rows: Floats,
    sums: _Sums,
    values: Floats,
) -> bool:
    """Move the free variables to their optimum, with the binding sums met. False if none is."""
    least, most, multipliers = sums
    count = len(binding)
    # The equations for the multipliers' changes. The last column is what a sum would be off by.
    system = np.zeros((count, count + 1))
    for place, row in enumerate(binding):
        for other in range(count + 1):
            for variable in range(len(free)):
                system[place, other] += right[place, variable] * solved[other, variable]
        system[place, place] += _SOFTNESS
        system[place, count] += most[row] if multipliers[row] > 0 else least[row]
        for piece in range(len(values)):
            system[place, count] -= rows[row, piece] * values[piece]
    for pivot in range(count):  # Gauss-Jordan elimination
        for place in range(count):
            factor = system[place, pivot] / system[pivot, pivot] * (place != pivot)
            for other in range(pivot, count + 1):
                system[place, other] -= factor * system[pivot, other]
    for place in range(count):  # a change of over 1, or of NaN, means that the sums cannot be met
        if not abs(system[place, count]) <= abs(system[place, place]):
            return False
    for variable, piece in enumerate(free):
        values[piece] -= solved[count, variable]
    for place, row in enumerate(binding):
        change = -system[place, count] / system[place, place]
        multipliers[row] += change
        for variable, piece in enumerate(free):
            values[piece] -= change * solved[place, variable]
    return True


@vectorised
def _is_optimal(moves: Moves, sums: _Sums, values: Floats, pull: Floats) -> bool:
    """Tell whether the values meet the optimality conditions. `pull` is from `_add_up`."""
    (assets, slopes, low, high, rows), (least, most, multipliers) = moves, sums
    for piece, asset in enumerate(assets):
        gradient = slopes[piece] + pull[asset]
        for row in range(len(rows)):
            gradient += multipliers[row] * rows[row, piece]
        if not _is_at_rest(values[piece], gradient, low[piece], high[piece]):
            return False
    for row in range(len(rows)):
        total = 0.0
        for piece in range(len(values)):
            total += rows[row, piece] * values[piece]
        if not _is_at_rest(total, -multipliers[row], least[row], most[row]):
            return False
    return True


@vectorised
def _is_at_rest(value: float, gradient: float, low: float, high: float) -> bool:
    """Tell whether a value is within its bounds, and could gain by no move within them."""
    if not low - _TOLERANCE <= value <= high + _TOLERANCE:
        return False
    if gradient > _TOLERANCE:
        return value <= low + _TOLERANCE
    return gradient >= -_TOLERANCE or value >= high - _TOLERANCE
