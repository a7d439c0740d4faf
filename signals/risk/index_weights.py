"""Today's index weights, estimated from returns alone.

An index weighted by market value is a buy-and-hold portfolio, so a stock's weight on day t was
b·g_t: today's weight b, times the ratio g_t of its price to the index then, over that ratio now.
The estimate minimises Σ_t (Σ_j b_j g_jt a_jt)² plus a small ridge, over b ≥ 0 summing to 1, where a
is the stock's return minus the index's.
"""

import numpy as np
from scipy.linalg import lapack

from hilotrack.market.common.arrays import Bools, Floats

RIDGE = 0.003
_MOST_STEPS = 50


def estimate_index_weights(price_returns: Floats, index_returns: Floats) -> Floats:
    """Estimate b from returns without dividends, which most indices leave out too."""
    relative = np.maximum(1 + price_returns, 1e-6) / np.maximum(1 + index_returns, 1e-6)
    with np.errstate(over="ignore"):
        growth_since = np.cumprod(relative[:, ::-1], axis=1)[:, ::-1]
    equations = (price_returns - index_returns) / np.maximum(growth_since, 1e-6)
    # Each day is one equation, whose noise grows with that day's dispersion.
    dispersion = np.einsum("jt,jt->t", equations, equations)
    if not dispersion.any():
        return np.full(len(equations), 1 / len(equations))
    equations /= np.sqrt(np.maximum(dispersion, 0.1 * dispersion.mean()))
    weights = _least_norm(equations, RIDGE * np.vdot(equations, equations) / len(equations))
    return weights / weights.sum()


def _least_norm(equations: Floats, ridge: float) -> Floats:
    """Minimise ½‖A′x‖² + ½·ridge·‖x‖² − Σx over x ≥ 0, by Newton's method on the dual.

    At the optimum x = max(1 − Ay, 0) / ridge with y = A′x, so each step solves for y as if the
    present set of positive x were the right one.
    """
    count, days = equations.shape
    wide = count > days
    gram = equations.T @ equations if wide else equations @ equations.T
    gram.flat[:: len(gram) + 1] += ridge
    positive: Bools = np.ones(count, dtype=bool)
    for _ in range(_MOST_STEPS):
        if wide:
            dual = lapack.dposv(gram.T, positive @ equations, lower=True)[1]
        else:
            kept = np.flatnonzero(positive)
            system = gram.take(kept, 0).take(kept, 1).T
            dual = lapack.dposv(system, np.ones(len(kept)), lower=True)[1] @ equations[kept]
        slack = 1 - equations @ dual
        changed = positive != (slack > 0)
        if not changed.any():
            break
        if wide:
            entering, leaving = equations[changed & ~positive], equations[changed & positive]
            gram += entering.T @ entering - leaving.T @ leaving
        positive ^= changed
    return np.maximum(slack, 0)
