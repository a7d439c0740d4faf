import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from hilotrack.signals.risk import index_weights, model
from hilotrack.signals.risk.estimator import RangeRiskModel


def fitted(window, **extra):
    index_bounds = [pd.Series(bound, window.dates) for bound in window.arrays.index_intervals]
    given = {"intervals": (window.low, window.high), "index_intervals": index_bounds} | extra
    return RangeRiskModel().fit(window.returns, window.index_returns, **given)


def test_it_is_a_scikit_learn_estimator():
    check_estimator(RangeRiskModel(), on_skip=None)


def test_the_model_equals_its_formula_written_out(small, monkeypatch):
    monkeypatch.setattr(model, "_POWER_STEPS", 200)
    window = small.window()
    estimate = fitted(window)
    r, i = window.returns.to_numpy(), window.index_returns.to_numpy()[:, None]
    m = np.exp((window.low + window.high).to_numpy() / 2)
    n = np.exp(sum(window.arrays.index_intervals) / 2)[:, None]
    w = 0.5 ** (np.arange(250)[::-1] / 180)
    dispersion = ((r - i) ** 2 / ((r - i) ** 2).sum(axis=0)).sum(axis=1)
    w /= np.sqrt(np.maximum(dispersion, 0.1 * dispersion.mean()))
    w /= w.sum()
    s0 = 0
    for share, view in zip((0.5, 0.2, 0.3), (r - i, m - n, (1 + r) / m - (1 + i) / n), strict=True):
        view = view * np.sqrt((w @ (r - i) ** 2).sum() / (w @ view**2).sum())
        view = np.clip(view, -3 * np.sqrt(w @ view**2), 3 * np.sqrt(w @ view**2))
        s0 = s0 + share * view.T @ (w[:, None] * view)
    sizes, axes = np.linalg.eigh(s0)
    f = (axes[:, -8:] * sizes[-8:]) @ axes[:, -8:].T
    f += np.diag(np.maximum(np.diag(s0 - f), 0.02 * np.diag(s0)))
    project = np.eye(len(s0)) - estimate.index_weights_.to_numpy()
    expected = project @ ((1 - model.SHRINKAGE) * s0 + model.SHRINKAGE * f) @ project.T
    np.testing.assert_allclose(estimate.covariance_, expected, atol=1e-4 * expected.max())


def test_labels_decide_and_the_index_tracks_itself(small):
    window = small.window()
    weights = pd.Series(np.arange(len(window.tickers)) + 1.0, window.tickers)
    straight = fitted(window, index_weights=weights)
    backwards = (window.low.iloc[::-1, ::-1], window.high.iloc[::-1, ::-1])
    shuffled = fitted(window, index_weights=weights[::-1], intervals=backwards)
    pd.testing.assert_frame_equal(straight.covariance_, shuffled.covariance_)
    assert (
        straight.covariance_ @ straight.index_weights_
    ).abs().max() < 1e-5 * straight.covariance_.max().max()
    assert straight.uses_ranges_
    assert not RangeRiskModel().fit(window.returns, window.index_returns).uses_ranges_


def test_todays_index_weights_are_recovered(random_prices):
    prices = random_prices(0, days=251, stocks=20)
    values = prices * np.random.default_rng(0).lognormal(size=20)
    level = values.sum(axis=1)
    returns, index_returns = prices[1:] / prices[:-1] - 1, level[1:] / level[:-1] - 1
    found = RangeRiskModel().fit(returns, index_returns).index_weights_
    np.testing.assert_allclose(found, values[-1] / level[-1], atol=2e-3)


@pytest.mark.parametrize("shape", [(15, 60), (60, 25), (1100, 12)])
def test_the_newton_solver_equals_cvxpy(shape):
    random = np.random.default_rng(1)
    equations = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    ours = index_weights._least_norm(equations, 0.1)
    b = cp.Variable(shape[0], nonneg=True)
    cost = cp.sum_squares(b @ equations) + 0.1 * cp.sum_squares(b)
    cp.Problem(cp.Minimize(cost), [cp.sum(b) == 1]).solve(cp.CLARABEL)
    np.testing.assert_allclose(ours / ours.sum(), b.value, atol=1e-4)


@pytest.mark.parametrize("common", [0, 1, 1000])
@pytest.mark.parametrize("shape", [(40, 250), (500, 250), (1000, 60), (3000, 60)])
def test_index_weights_meet_the_optimality_conditions_in_either_precision(shape, common):
    random = np.random.default_rng(2)
    equations = random.normal(size=shape) + common * random.normal(size=shape[1])
    ridge = index_weights.RIDGE * (equations**2).sum() / shape[0]
    weights = index_weights._least_norm(equations, ridge)
    gradient = equations @ (weights @ equations) + ridge * weights
    level = gradient[weights > 0].mean()
    np.testing.assert_allclose(gradient[weights > 0], level, rtol=1e-3)
    assert gradient.min() > level * (1 - 1e-3)
