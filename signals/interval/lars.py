"""The weighted LASSO path, by least angle regression with the drop step.

For every level at once, it minimises ½‖y − Xθ‖² + level · Σ |θ_j| / scale_j. The solution is linear
in the level between knots, at each of which one regressor enters or leaves. On the stacked rows of
T intervals, the λ of (1/T) Σ D_K² + λ Σ |θ_j| / scale_j is 2 · level / T.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.core.kernels import compiled, vectorised

_TINY = 1e-11
_TIE = 1e-10  # correlations within this share of the level are equal but for rounding
_UNKNOWN = np.zeros((0, 0))


class Path(NamedTuple):
    """The knots of a path, from the empty model down."""

    levels: Floats
    coefficients: Floats
    """A row for each knot."""


def lasso_path(
    columns: Floats,
    target: Floats,
    scale: Floats,
    most_active: int | None = None,
    floor: float = 0.0,
    moments: Floats | None = None,
) -> Path:
    """Follow the path to its end, or to the first knot with `most_active` or at or below `floor`.

    `columns` has a row for each regressor. One that is a combination of the active ones is passed
    over, and so is one whose scale is zero. Of regressors that tie, the first enters: on a few
    dates many are copies of each other, and rounding must not choose among them. `moments` is X′X,
    if that is at hand.
    """
    room = min(columns.shape) if most_active is None else min(most_active, *columns.shape)
    levels = np.zeros(10 * room + 10)
    coefficients = np.empty((len(levels), len(columns)))
    knots = _follow(
        np.ascontiguousarray(columns, float),
        _UNKNOWN if moments is None else moments,
        np.array(target, float),
        np.array(scale, float),
        np.zeros((room + 1, len(columns))),
        np.zeros((room + 1, room + 1)),
        len(columns) + 1 if most_active is None else most_active,
        float(floor),
        levels,
        coefficients,
    )
    if knots == len(levels):
        raise RunError("the LASSO path did not end")
    return Path(levels[:knots], coefficients[:knots] * scale)


@compiled
def _follow(
    columns: Floats,
    moments: Floats,
    target: Floats,
    scale: Floats,
    gram: Floats,
    factor: Floats,
    most_active: int,
    floor: float,
    levels: Floats,
    path: Floats,
) -> int:
    """Fill `levels` and `path`. `gram` holds the active rows of X′X, `factor` their Cholesky."""
    count, room = len(columns), len(factor) - 1
    correlation = np.dot(columns, target)
    active, state = np.zeros(room + 1, np.int64), np.zeros(count, np.int64)
    free, used, dependent = 0, 1, 2
    direction = np.zeros(room + 1)
    size, entering, level = 0, -1, 0.0
    for j in range(count):
        correlation[j] *= scale[j]
        path[0, j] = 0.0
        if abs(correlation[j]) > level * (1 + _TIE):
            entering, level = j, abs(correlation[j])
    levels[0] = level

    knot = 0
    while level > max(_TINY * levels[0], floor) and knot + 1 < len(levels):
        turned = entering < 0 or knot == 0
        if entering >= 0:
            products = moments[entering] if len(moments) else np.dot(columns, columns[entering])
            for j in range(count):
                gram[size, j] = products[j] * scale[j] * scale[entering]
            active[size] = entering
            state[entering] = dependent
            if _extend(factor, gram, active, size) and size < room:
                state[entering], turned = used, True
                size += 1

        # The direction that lowers all active correlations at the same rate.
        for i in range(size):
            direction[i] = 1.0 if correlation[active[i]] > 0 else -1.0
        _solve(factor, direction, size)
        slope = np.dot(direction[:size], gram[:size])

        step, entering, leaving = level, -1, -1
        margin = _TIE * level
        for j in range(count):
            if state[j] == free and scale[j] > 0:
                for sign in (1.0, -1.0):
                    closing = 1 - sign * slope[j]
                    gap = level - sign * correlation[j]
                    if closing > _TINY and gap + margin < step * closing:
                        step, entering = (gap / closing if gap > 0 else 0.0), j
        for i in range(size):
            to_zero = -path[knot, active[i]] / direction[i]
            if 0 < to_zero < step:
                step, entering, leaving = to_zero, -1, i

        if turned:  # a regressor that was passed over makes no knot
            knot += 1
            for j in range(count):
                path[knot, j] = path[knot - 1, j]
        level -= step
        levels[knot] = level
        for j in range(count):
            correlation[j] -= step * slope[j]
        for i in range(size):
            path[knot, active[i]] += step * direction[i]

        if leaving >= 0:
            path[knot, active[leaving]] = 0.0
            for j in range(count):
                if state[j] == dependent or j == active[leaving]:
                    state[j] = free
            size -= 1
            for i in range(leaving, size):
                active[i] = active[i + 1]
                for j in range(count):
                    gram[i, j] = gram[i + 1, j]
            _remove(factor, leaving, size)
        elif size >= most_active and step > 0:
            break
    return knot + 1


@vectorised
def _extend(factor: Floats, gram: Floats, active: Ints, row: int) -> bool:
    """Compute one more row of the Cholesky factor. False if that regressor adds nothing."""
    own = gram[row, active[row]]
    rest = own
    for i in range(row):
        value = gram[row, active[i]]
        for j in range(i):
            value -= factor[row, j] * factor[i, j]
        factor[row, i] = value / factor[i, i]
        rest -= factor[row, i] * factor[row, i]
    factor[row, row] = np.sqrt(abs(rest))
    return rest > _TINY * own


@compiled
def _remove(factor: Floats, row: int, size: int) -> None:
    """Take a regressor out of the Cholesky factor, which then has `size` rows, by rotations."""
    cosines, sines = np.zeros(size), np.zeros(size)
    for i in range(row, size):
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
        for j in range(row, i + 1):
            left, right = factor[i, j], factor[i, j + 1]
            if j == i:
                length = np.hypot(left, right)
                cosines[j], sines[j] = left / length, right / length
            factor[i, j] = cosines[j] * left + sines[j] * right
            factor[i, j + 1] = cosines[j] * right - sines[j] * left


@vectorised
def _solve(factor: Floats, values: Floats, size: int) -> None:
    """Solve LL′x = values in place."""
    for i in range(size):
        value = values[i]
        for j in range(i):
            value -= factor[i, j] * values[j]
        values[i] = value / factor[i, i]
    for i in range(size - 1, -1, -1):
        value = values[i] = values[i] / factor[i, i]
        for j in range(i):
            values[j] -= factor[i, j] * value
