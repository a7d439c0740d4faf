import cvxpy as cp
import daqp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilotrack import RunError
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.quadratic import minimise


@settings(max_examples=80)
@given(
    seed=st.integers(0, 1000),
    count=st.sampled_from([3, 12, 90]),
    price=st.sampled_from([None, 0.002, 0.1]),
    cap=st.sampled_from([np.inf, 0.02, 0.3]),
    width=st.sampled_from([0, 0.01, 1]),
    budget=st.sampled_from([0.9, 1, 1.01]),
)
def test_weights_equal_cvxpys_under_overlapping_bands(seed, count, price, cap, width, budget):
    random = np.random.default_rng(seed)
    active = random.normal(size=(count, 3)) @ random.normal(size=(3, 200)) / 3
    matrix = np.cov(active + random.normal(size=(count, 200)))
    held = random.dirichlet(np.ones(count)) * (random.random(count) < 0.9)
    rows = np.vstack([random.random((2, count)) < 0.4, random.uniform(-1, 1, count)])[: count // 3]
    centres = rows @ (0.8 * held + 0.2 / count)
    limits = Constraints(
        lower=np.full(count, random.choice([0, 0.1 / count])),
        upper=np.full(count, min(4 / count, 1)),
        held=held,
        budget=budget,
        rows=rows,
        bands=np.array([centres - width, centres + width]),
        most_traded=cap,
    )
    best = cp.Variable(count, bounds=[limits.lower, limits.upper])
    traded = cp.norm1(best - held)
    rules = [cp.sum(best) == budget, cp.abs(rows @ best - centres) <= width, traded <= min(cap, 9)]
    problem = cp.Problem(cp.Minimize(cp.quad_form(best, matrix) + (price or 0) * traded), rules)
    problem.solve(cp.CLARABEL)
    prices = None if price is None else np.full(count, 1e-4 * price)
    try:
        ours = minimise(1e-4 * matrix, np.arange(count), limits, prices=prices).weights
    except Infeasible:
        assert "infeasible" in problem.status
        return
    np.testing.assert_allclose(ours, best.value, atol=1e-4)
    best.value = ours
    assert max(np.max(rule.violation()) for rule in rules) < 1e-9


def test_a_solvers_failure_is_not_taken_for_infeasibility(monkeypatch):
    monkeypatch.setattr(daqp, "solve", lambda *_, **__: (None, None, -4, {}))
    bands = {"rows": np.eye(2), "bands": np.array([[0.6, 0.6], [1, 1]])}  # no guess can meet them
    limits = Constraints(np.zeros(2), np.ones(2), np.zeros(2), **bands)
    with pytest.raises(RunError, match="status -4"):
        minimise(np.eye(2), np.arange(2), limits)


def test_a_weight_between_zero_and_its_floor_takes_the_far_side_if_the_near_one_is_infeasible():
    band = {"rows": np.array([[1.0, 0, 0]]), "bands": np.array([[0.01], [0.5]])}
    bounds = np.full(3, -0.2), np.ones(3), np.zeros(3)
    constraints = Constraints(*bounds, most_short=0.2, long_floors=np.full(3, 0.1), **band)
    found = minimise(np.eye(3), np.arange(3), constraints, -np.array([0.0, 0.5, 0.5]))
    np.testing.assert_allclose(found.weights, [0.1, 0.45, 0.45], atol=1e-5)
