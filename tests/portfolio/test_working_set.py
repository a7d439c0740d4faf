import cvxpy as cp
import daqp
import numpy as np
import pytest

from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.working_set import Moves, best_steps


@pytest.mark.parametrize(("count", "lots"), [(320, 1), (30, 12), (60, 20)])
def test_equals_cvxpy_for_many_assets_and_for_many_lots(count, lots):
    random, assets = np.random.default_rng(count), np.arange(count * lots) % count
    factors = random.normal(size=(count, 5))
    matrix = factors @ factors.T / 5 + np.eye(count)
    signs, sizes = random.choice([-1, 1], len(assets)), random.uniform(0.001, 0.01, len(assets))
    low, high = np.minimum(signs * sizes, 0), np.maximum(signs * sizes, 0)
    slopes = random.normal(0, 0.02, len(assets))
    rows = np.array([np.ones(count), random.random(count) < 0.3])[:, assets]
    least, most = np.array([0.01, -0.002]), np.array([0.01, 0.002])
    moves = Moves(assets, slopes, low, high, rows)
    ours = best_steps(matrix, moves, random.permutation(len(assets)), least, most)[0]

    values = cp.Variable(len(assets), bounds=[low, high])
    steps = np.eye(count)[:, assets] @ values
    cost = (cp.sum_squares(factors.T @ steps) / 5 + cp.sum_squares(steps)) / 2 + slopes @ values
    problem = cp.Problem(cp.Minimize(1e3 * cost), [rows @ values >= least, rows @ values <= most])
    problem.solve(cp.CLARABEL)
    assert ours == pytest.approx(steps.value, abs=1e-5)


@pytest.mark.parametrize("answer", [[0.5, 0.5 - 2e-6], [0.6 + 2e-6, 0.4 - 2e-6]])
def test_an_answer_outside_its_bounds_is_not_a_solution(monkeypatch, answer):
    moves = Moves(np.arange(2), np.zeros(2), np.zeros(2), np.full(2, 0.6), np.ones((1, 2)))
    problem = np.eye(2), moves, np.arange(2), np.ones(1), np.ones(1)
    assert best_steps(*problem)[0] == pytest.approx([0.5, 0.5])
    monkeypatch.setattr(
        daqp, "solve", lambda *_, **__: (np.array(answer), 0, 1, {"lam": np.zeros(3)})
    )
    with pytest.raises(Infeasible):
        best_steps(*problem)


def test_a_solver_that_gives_up_on_a_degenerate_point_is_given_more_patience(monkeypatch):
    real = daqp.solve

    def impatient(*problem, **options):
        return real(*problem, **options) if "cycle_tol" in options else (None, None, -2, {})

    monkeypatch.setattr(daqp, "solve", impatient)
    moves = Moves(np.arange(2), np.zeros(2), np.zeros(2), np.ones(2), np.ones((1, 2)))
    steps, _ = best_steps(np.eye(2), moves, np.arange(2), np.ones(1), np.ones(1))
    assert steps == pytest.approx([0.5, 0.5])
