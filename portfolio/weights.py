"""Weights that need no modelling layer: OLS, and least variance with a price on trading."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.linear import solve
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.harvesting import TaxedSet
from hilotrack.portfolio.quadratic import Solution, WarmStart, minimise, trials_for
from hilotrack.portfolio.sales import Sales

DUST = 1e-6


class TradingPrice(NamedTuple):
    """What trading a unit of weight must save in variance: κ = θ · Σ S_jj w_j² + costs.

    The first term keeps a tracker from trading on noise. Unlike the tracking variance itself, that
    sum keeps one θ right from 10 stocks to 400.
    """

    theta: float
    costs: Floats
    """Each asset's real costs for a trade of the usual size, in units of variance."""
    curvature: Floats | None = None
    """For market impact: a trade of d costs (costs + curvature · (d − usual size)) · d."""
    usual_size: float = 0.0
    sales: Sales | None = None
    """The tax on selling each lot, in units of variance."""
    carry: Floats | None = None
    """What holding a unit of each asset costs, in units of variance: minus its expected return."""
    borrowing: Floats | None = None
    """The fee on a unit of each asset that is held short, in units of variance."""
    start: WarmStart | None = None

    def of(self, own_variance: float) -> Floats:
        """Give κ for each asset."""
        return self.theta * own_variance + self.costs

    def fixed_for(self, matrix: Floats, chosen: Ints, constraints: Constraints) -> Self:
        """Fix κ at the scale of the best weights of the chosen assets, whose S is `matrix`."""
        if not self.theta:
            return self
        if len(constraints.outside):  # a fund on the index would take all the weight
            inside = ~np.isin(chosen, constraints.outside)
            matrix = matrix[np.ix_(inside, inside)]
        if not len(matrix):
            return self._replace(theta=0.0)
        ridge = 1e-3 * matrix.trace() / len(matrix) or 1.0
        best = np.maximum(solve(matrix.copy(), ridge, np.ones(len(matrix))), 0)
        scale = constraints.budget / np.add.reduce(best)
        costs = self.of(scale**2 * matrix.diagonal().dot(best**2))
        return self._replace(theta=0.0, costs=costs * constraints.is_stock)

    def on_set(self, matrix: Floats, chosen: Ints, constraints: Constraints) -> Floats | None:
        """Return κ for the chosen assets, whose S is `matrix`; None if trading is free."""
        costs = self.fixed_for(matrix, chosen, constraints).costs
        return costs[chosen] if np.count_nonzero(costs) else None

    def paid(self, weights: Floats, held: Floats) -> Floats:
        """Return each asset's costs, tax and borrowing fee for a move from `held`, at a fixed κ."""
        sizes = np.abs(weights - held)
        rates = self.costs
        if self.curvature is not None:
            rates = (rates - self.curvature * self.usual_size).clip(0) + self.curvature * sizes
        paid = rates * sizes + (0.0 if self.sales is None else self.sales.cost(held - weights))
        return paid if self.borrowing is None else paid + self.borrowing * np.maximum(-weights, 0)

    def total(self, weights: Floats, held: Floats) -> float:
        """Return all of the objective but the risk, at a fixed κ."""
        carried = 0.0 if self.carry is None else self.carry @ weights
        return float(self.paid(weights, held).sum() + carried)


FREE = TradingPrice(0.0, np.zeros(1))


def least_squares(returns: Floats, index_returns: Floats) -> Floats:
    """Regress the index on the stocks (rows), with no intercept and no constraint."""
    # The small normal equations are quicker. Their least-norm solution splits twins evenly.
    gram, pivots = returns.dot(returns.T), np.zeros(len(returns), dtype=np.intc)
    return lapack.dgelsy(gram, returns.dot(index_returns), pivots, 1e-13, 64 * len(returns))[1]


def minimum_variance(
    matrix: Floats, chosen: Ints, constraints: Constraints, price: TradingPrice = FREE
) -> Floats:
    """Minimise w′Sw plus all that `price` counts, where `matrix` is S for the chosen assets."""
    return optimum(matrix, chosen, constraints, price, trials_for(len(chosen)) - 4).weights


def optimum(
    matrix: Floats,
    chosen: Ints,
    constraints: Constraints,
    price: TradingPrice,
    trials: int = 0,
    near: Floats | None = None,
) -> Solution:
    """Solve for `minimum_variance`. `trials` and `near` are those of `TaxedSet.solve`."""
    prices = price.on_set(matrix, chosen, constraints)
    linear: Floats | float = 0.0
    if prices is not None and price.curvature is not None:
        curvature = price.curvature[chosen]
        prices = (prices - curvature * price.usual_size).clip(0)
        matrix, linear = matrix + np.diag(curvature), -curvature * constraints.held[chosen]
    if price.carry is not None:
        linear = linear + price.carry[chosen] / 2
    taxed = _taxed_set(matrix, chosen, constraints, linear, prices, price.sales)
    if taxed is None:
        fees = None if price.borrowing is None else price.borrowing[chosen]
        return minimise(matrix, chosen, constraints, linear, prices, None, fees, price.start)
    return taxed.solve(trials, near)


def projection(
    weights: Floats, chosen: Ints, constraints: Constraints, prices: Floats | None = None
) -> Floats:
    """Minimise ‖w − weights‖² + Σ prices_j |w_j − held_j| over the chosen assets."""
    identity = np.eye(len(chosen))
    taxed = _taxed_set(identity, chosen, constraints, -weights, prices, None)
    if taxed is None:
        return minimise(identity, chosen, constraints, -weights, prices).weights
    return taxed.solve(0, weights).weights


def nearest(weights: Floats, chosen: Ints, constraints: Constraints) -> Floats:
    """Return the closest weights that meet every limit exactly, with dust swept to zero."""
    is_short = (weights < -DUST) & (constraints.lower[chosen] < 0)
    is_needed = (constraints.lower[chosen] > 0) | (constraints.upper[chosen] < 0)
    kept = (weights > DUST) | is_short | is_needed
    cleaned = np.zeros(len(chosen))
    try:
        cleaned[kept] = projection(weights[kept], chosen[kept], constraints)
    except Infeasible:
        return projection(weights, chosen, constraints)
    return cleaned


def _taxed_set(
    matrix: Floats,
    chosen: Ints,
    constraints: Constraints,
    linear: Floats | float,
    prices: Floats | None,
    taxes: Sales | None,
) -> TaxedSet | None:
    """State the problem lot by lot, if tax or a cap on gains makes the lots differ."""
    if taxes is None and constraints.gains is not None:
        taxes = constraints.gains._replace(prices=np.zeros(len(constraints.gains.prices)))
    if taxes is None:
        return None
    prices = np.zeros(len(chosen)) if prices is None else prices
    taxes = taxes.among(chosen, len(constraints.upper))
    return TaxedSet(matrix, chosen, constraints, linear, prices, taxes)
