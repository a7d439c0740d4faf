"""Finding the pieces on which a quadratic problem's optimum lies, from a solution that is near it.

Views move nearly every weight, and an active-set method frees them one at a time. Here a few sweeps
of coordinate descent guess every weight's piece at once, and a Newton step solves the linear system
of that guess. It is accepted only if it meets the optimality conditions. If no guess does, the
problem is left to the active-set method, which also proves that one is infeasible.
"""

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import compiled
from hilotrack.portfolio.constraints import TOLERANCE
from hilotrack.portfolio.working_set import Moves

_MOST_GUESSES = 12
_SWEEPS = 6


def newton_steps(
    matrix: Floats,
    moves: Moves,
    starts: Floats,
    least: Floats,
    most: Floats,
    steps: Floats,
    multipliers: Floats,
) -> tuple[Floats, Floats] | None:
    """Return each asset's step and the sums' multipliers, from a guess at both; or None.

    `starts` has the step of its asset at which each variable begins to move.
    """
    assets, slopes, low, high, rows = moves
    if len(multipliers) != len(rows):
        multipliers = np.zeros(len(rows))
    by_asset = np.argsort(assets, kind="stable")
    firsts = np.searchsorted(assets[by_asset], np.arange(len(matrix) + 1))
    values, multipliers = np.clip(steps[assets] - starts, low, high), multipliers.copy()
    for guess in range(_MOST_GUESSES):
        state = values, multipliers, by_asset, firsts
        _relax(matrix, *state, slopes, low, high, starts, rows, least, most, _SWEEPS + 4 * guess)
        if not _solve_guess(matrix, moves, least, most, values, multipliers):
            continue
        steps, sums = np.bincount(assets, values, len(matrix)).astype(float), rows @ values
        gradient = slopes + (matrix @ steps)[assets] + multipliers @ rows
        if _is_optimal(values, gradient, low, high) and _is_optimal(
            sums, -multipliers, least, most
        ):
            return steps, multipliers
        values = np.clip(steps[assets] - starts, low, high)
    return None


def _solve_guess(
    matrix: Floats, moves: Moves, least: Floats, most: Floats, values: Floats, multipliers: Floats
) -> bool:
    """Move the variables that are inside their bounds to the optimum, with the binding sums met."""
    assets, slopes, low, high, rows = moves
    free = ((values > low) & (values < high)).nonzero()[0]
    binding = ((multipliers != 0) | (least == most)).nonzero()[0]
    if len(free) < len(binding):
        return False
    owners, coefficients = assets[free], rows[binding][:, free]
    gradient = slopes[free] + (matrix @ np.bincount(assets, values, len(matrix)))[owners]
    right = np.concatenate([gradient[None], coefficients]).T
    _, solved, status = lapack.dposv(_block(matrix, owners).T, right, lower=True, overwrite_a=True)
    if status:
        return False
    gaps = np.where(multipliers > 0, most, least)[binding] - rows[binding] @ values
    products = coefficients @ solved
    _, found, status = lapack.dposv(products[:, 1:], -products[:, 0] - gaps)
    if status or np.abs(found).max() > 1e3 * (np.abs(slopes).max() + 1):
        return False
    values[free] -= solved[:, 0] + solved[:, 1:] @ found
    multipliers[binding] = found
    return True


@compiled
def _block(matrix: Floats, some: Ints) -> Floats:
    block = np.empty((len(some), len(some)))
    for row, asset in enumerate(some):
        for column in range(row, len(some)):
            block[row, column] = matrix[asset, some[column]]
    return block


@compiled
def _is_optimal(values: Floats, gradient: Floats, low: Floats, high: Floats) -> bool:
    """Tell whether each value is within its bounds, and could gain by no move within them."""
    for place, value in enumerate(values):
        if not low[place] - TOLERANCE <= value <= high[place] + TOLERANCE:
            return False
        if gradient[place] > TOLERANCE and value > low[place] + TOLERANCE:
            return False
        if gradient[place] < -TOLERANCE and value < high[place] - TOLERANCE:
            return False
    return True


@compiled
def _relax(
    matrix: Floats,
    values: Floats,
    multipliers: Floats,
    by_asset: Ints,
    firsts: Ints,
    slopes: Floats,
    low: Floats,
    high: Floats,
    starts: Floats,
    rows: Floats,
    least: Floats,
    most: Floats,
    sweeps: int,
) -> None:
    """Improve a guess by coordinate descent on the augmented Lagrangian."""
    count, sums_count = len(matrix), len(rows)
    steps, pull = np.zeros(count), np.zeros(count)
    sums, penalties, prices = np.zeros(sums_count), np.zeros(sums_count), np.zeros(sums_count)
    for asset in range(count):
        for piece in by_asset[firsts[asset] : firsts[asset + 1]]:
            steps[asset] += values[piece]
            for row in range(sums_count):
                sums[row] += rows[row, piece] * values[piece]
                if low[piece] < values[piece] < high[piece]:
                    penalties[row] += rows[row, piece] ** 2 / matrix[asset, asset]
        if steps[asset]:
            for other in range(count):
                pull[other] += steps[asset] * matrix[asset, other]
    for row in range(sums_count):
        penalties[row] = 2 / (penalties[row] + 4)

    for _ in range(sweeps):
        for asset in range(count):
            stiffness = matrix[asset, asset]
            for row in range(sums_count):
                shifted = sums[row] + multipliers[row] / penalties[row]
                prices[row] = penalties[row] * (shifted - min(max(shifted, least[row]), most[row]))
                if prices[row]:
                    stiffness += penalties[row]
            moved = 0.0
            for place in range(firsts[asset], firsts[asset + 1]):
                piece = by_asset[place]
                gradient = slopes[piece] + pull[asset]
                for row in range(sums_count):
                    gradient += prices[row] * rows[row, piece]
                wanted = steps[asset] - gradient / stiffness - starts[piece]
                value = min(max(wanted, low[piece]), high[piece])
                for row in range(sums_count):
                    sums[row] += rows[row, piece] * (value - values[piece])
                moved, values[piece] = moved + value - values[piece], value
            if moved:
                steps[asset] += moved
                for other in range(count):
                    pull[other] += moved * matrix[asset, other]
        for row in range(sums_count):
            shifted = sums[row] + multipliers[row] / penalties[row]
            multipliers[row] = penalties[row] * (shifted - min(max(shifted, least[row]), most[row]))
