"""Tracking objectives on a window's own returns. With e = Σ w_j a_j the active return of a row:

squared         mean e²                   huber           mean huber(e)
downside        mean max(−e, 0)²          huber-downside  mean huber(max(−e, 0))

The interval objective is the squared one on stacked interval rows. Each other loss is e² within a
range of e, and linear outside it. It is minimised by Newton's method, in which each step is a
problem of least variance. A damping holds back the weights, and the rows outside the range: at 1 a
step cannot fail, and near 0 it is exact once the right rows are inside.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import Constraints
from hilotrack.portfolio.quadratic import WarmStart
from hilotrack.portfolio.sales import Sales
from hilotrack.portfolio.weights import (
    DUST,
    FREE,
    TradingPrice,
    least_squares,
    minimum_variance,
    nearest,
)

HUBER_THRESHOLD = 1.345  # residual standard deviations: 95% efficient on normal errors
_RIDGE = 1e-9  # settles the weights of twins, or of more stocks than days
_FIRST_RIDGE = 0.3
"""With more stocks than days, many portfolios have no downside. The steps then end at the first
that they meet, so they start from one that this ridge has spread over the stocks."""
_LEAST_GAIN = 1e-9
"""Of the least-squares variance."""
_LEAST_DAMPING, _MOST_STEPS = 1e-6, 200


class _Loss(NamedTuple):
    """`factor` · e² from `least` to `most`, and its tangent beyond each."""

    least: float
    most: float
    factor: float

    def half_slopes(self, errors: Floats) -> Floats:
        return self.factor * np.minimum(np.maximum(errors, self.least), self.most)

    def mean(self, errors: Floats) -> float:
        slopes = self.half_slopes(errors)
        return float(slopes @ (2 * errors - slopes / self.factor)) / len(errors)

    def curvatures(self, errors: Floats, damping: float) -> Floats:
        return self.factor * np.where((self.least < errors) & (errors < self.most), 1.0, damping)


def minimum_loss(
    loss: str,
    active: Floats,
    chosen: Ints,
    constraints: Constraints,
    price: TradingPrice = FREE,
) -> Floats:
    """Minimise a loss, where `active` has a row of active returns for each chosen asset."""
    matrix = _second_moments(active, _RIDGE * _mean_square(active))
    if loss == "squared":
        weights = minimum_variance(matrix, chosen, constraints, price)
    else:
        if price.sales is not None:
            squared = minimum_variance(matrix, chosen, constraints, price)
            constraints = _with_sides_of(squared, chosen, constraints, price.sales)
        costs = price.fixed_for(matrix, chosen, constraints).costs + np.zeros(len(constraints.held))
        price = TradingPrice(0.0, costs, sales=price.sales, borrowing=price.borrowing)
        weights = _descend(loss, active, chosen, constraints, price)
    return weights if np.abs(weights).min() > DUST else nearest(weights, chosen, constraints)


def _descend(
    name: str, active: Floats, chosen: Ints, constraints: Constraints, price: TradingPrice
) -> Floats:
    """Take damped Newton steps, for as long as they gain."""
    unit = _mean_square(active)
    variance = max(_mean_square(_free_optimum(active) @ active), 1e-4 * unit)
    reach = HUBER_THRESHOLD * variance**0.5 if "huber" in name else np.inf
    # A one-sided loss counts half of the days, and is doubled to weigh as much against the prices.
    loss = _Loss(-reach, 0.0, 2.0) if "downside" in name else _Loss(-reach, reach, 1.0)
    price = price._replace(start=WarmStart(constraints.held.copy()))

    def of_all_assets(values: Floats) -> Floats:
        everything = np.zeros(len(constraints.held))
        everything[chosen] = values
        return everything

    def objective(weights: Floats) -> float:
        risk = loss.mean(weights @ active) + _RIDGE * unit * float(weights @ weights)
        return risk + price.total(of_all_assets(weights), constraints.held)

    def step_from(weights: Floats, damping: float) -> Floats:
        errors = weights @ active
        curvatures = loss.curvatures(errors, damping)
        matrix = _second_moments(active * np.sqrt(curvatures), (_RIDGE + damping) * unit)
        linear = active @ (loss.half_slopes(errors) - curvatures * errors) / len(errors)
        carry = of_all_assets(2 * (linear - damping * unit * weights))
        return minimum_variance(matrix, chosen, constraints, price._replace(carry=carry))

    shrunk = _second_moments(active, _FIRST_RIDGE * unit)
    best = minimum_variance(shrunk, chosen, constraints, price)
    value, damping = objective(best), 0.1
    for _ in range(_MOST_STEPS):
        candidate = step_from(best, damping)
        gain = value - objective(candidate)
        if gain > 0:
            best, value = candidate, value - gain
        if abs(gain) <= _LEAST_GAIN * variance or (gain < 0 and damping == 1):
            break
        damping = max(damping / 10, _LEAST_DAMPING) if gain > 0 else min(5 * damping, 1.0)
    return best


def _mean_square(values: Floats) -> float:
    return float(np.vdot(values, values)) / values.size or 1e-30


def _second_moments(rows: Floats, ridge: float) -> Floats:
    matrix = rows @ rows.T
    matrix /= rows.shape[1]
    matrix.ravel()[:: len(matrix) + 1] += ridge
    return matrix


def _with_sides_of(
    weights: Floats, chosen: Ints, constraints: Constraints, lots: Sales
) -> Constraints:
    """Keep each stock that has a loss to the side, buying or selling, that `weights` are on."""
    held, lower, upper = constraints.held, constraints.lower.copy(), constraints.upper.copy()
    losers = np.isin(chosen, lots.assets[lots.prices < 0])
    if constraints.gains is not None:
        losers |= np.isin(chosen, lots.assets[constraints.gains.prices < 0])
    buying, selling = (
        chosen[losers & side] for side in (weights > held[chosen], weights <= held[chosen])
    )
    lower[buying] = np.maximum(lower[buying], held[buying])
    upper[selling] = np.minimum(upper[selling], held[selling])
    return replace(constraints, lower=lower, upper=upper)


def _free_optimum(active: Floats) -> Floats:
    """Give the weights of any sign that sum to 1 and have the least squared error."""
    weights = least_squares(active - active[0], -active[0])
    weights[0] = 1 - weights[1:].sum()
    return weights
