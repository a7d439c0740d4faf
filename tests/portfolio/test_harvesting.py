from itertools import product

import cvxpy as cp
import numpy as np
import pytest

from hilotrack.portfolio.constraints import Constraints
from hilotrack.portfolio.harvesting import TaxedSet
from hilotrack.portfolio.sales import Sales


@pytest.mark.parametrize("seed", range(12))
def test_the_objective_is_the_best_over_all_choices_of_buy_or_sell(seed):
    random, count = np.random.default_rng(seed), 5
    matrix = np.cov(random.normal(size=(count, 12)))
    held = random.dirichlet(np.ones(count)) * random.choice([0.8, 1])
    sizes = held[:, None] * random.dirichlet(np.ones(3), count)
    taxes = np.sort(random.normal(-0.1, 0.3, (count, 3)))
    row = np.arange(count) % 2
    bands = np.array([[0.3], [0.3 + random.choice([0.05, 0.7])]])
    limits = Constraints(np.zeros(count), np.full(count, 0.6), held, rows=row[None], bands=bands)

    bought, sold, sells = (
        cp.Variable(count, nonneg=True),
        cp.Variable((count, 3), nonneg=True),
        cp.Parameter(count),
    )
    weights = held + bought - cp.sum(sold, axis=1)
    cost = (
        cp.quad_form(weights, matrix)
        + 0.02 * cp.sum(bought)
        + cp.sum(cp.multiply(taxes + 0.02, sold))
    )
    rules = [sold <= sizes, cp.sum(sold, axis=1) <= sells, bought <= 1 - sells, weights <= 0.6]
    rules += [cp.sum(weights) == 1, row @ weights >= bands[0], row @ weights <= bands[1]]
    problem, best = cp.Problem(cp.Minimize(cost), rules), np.inf
    for sells.value in map(np.array, product([0, 1], repeat=count)):
        best = min(best, problem.solve(cp.CLARABEL))

    sales = Sales.of(np.arange(count).repeat(3), sizes.ravel(), taxes.ravel())
    ours = TaxedSet(matrix, np.arange(count), limits, 0.0, np.full(count, 0.02), sales)
    ours = ours.solve(trials=96).weights
    parts = np.clip((held - ours)[:, None] - (sizes.cumsum(axis=1) - sizes), 0, sizes)
    value = ours @ matrix @ ours + 0.02 * np.abs(ours - held).sum() + (parts * taxes).sum()
    assert value == pytest.approx(best, rel=0.01, abs=1e-5)
