"""Today's index weights, estimated from returns alone.

An index weighted by market value is a buy-and-hold portfolio, so a stock's weight on day t was
b·g_t: today's weight b, times the ratio g_t of its price to the index then, over that ratio now.
The estimate minimises Σ_t (Σ_j b_j g_jt a_jt)² plus a small ridge, over b ≥ 0 summing to 1, where a
is the stock's return minus the index's.
"""

import numpy as np
from scipy.linalg import blas, lapack

from hilotrack.market.common.arrays import Bools, Floats

RIDGE = 0.003
_MOST_STEPS = 50


def estimate_index_weights(active: Floats, relative_prices: Floats) -> Floats:
    """Estimate b from active returns, and each stock's price over the index's.

    `relative_prices` has one more column: the close before the first return. Both should leave
    dividends out, as most indices do.
    """
    equations = active * relative_prices[:, :-1]
    equations /= relative_prices[:, -1:]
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
    # BLAS directly, since it updates one triangle in place.
    gram = blas.dsyrk(1.0, equations.T, trans=not wide, lower=True)
    gram.flat[:: len(gram) + 1] += ridge
    positive: Bools = np.ones(count, dtype=bool)
    for _ in range(_MOST_STEPS):
        if wide:
            dual = lapack.dposv(gram, positive @ equations, lower=True)[1]
        else:
            kept = positive.nonzero()[0]
            system, weights = gram.T[kept][:, kept].T, np.zeros(count)
            weights[kept] = lapack.dposv(system, np.ones(len(kept)), lower=True)[1]
            dual = weights @ equations
        slack = 1 - equations @ dual
        changed = positive != (slack > 0)
        if not changed.any():
            break
        for sign, moved in ((1.0, changed & ~positive), (-1.0, changed & positive)) if wide else ():
            if moved.any():
                blas.dsyrk(sign, equations[moved].T, 1.0, gram, lower=True, overwrite_c=True)
        positive ^= changed
    return np.maximum(slack, 0)
