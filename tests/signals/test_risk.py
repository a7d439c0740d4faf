from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import hilotrack as ht
from hilotrack.market.benchmark.nonnegative import fitted_share, least_norm
from hilotrack.market.benchmark.prior import median
from hilotrack.portfolio.covariances import KeptRows, Shortlisted
from hilotrack.signals.risk import model
from hilotrack.signals.risk.estimator import RangeRiskModel
from hilotrack.signals.risk.windowed import RangeRisk, index_weights


def fitted(window, **extra):
    index_bounds = [pd.Series(bound, window.dates) for bound in window.arrays.index_intervals]
    given = {"intervals": (window.low, window.high), "index_intervals": index_bounds} | extra
    return RangeRiskModel().fit(window.returns, window.index_returns, **given)


def test_it_is_a_scikit_learn_estimator():
    check_estimator(RangeRiskModel(), on_skip=None)


@pytest.mark.parametrize("stocks", [9, 30, 200])
def test_the_model_equals_its_formula_written_out(stocks):
    window = ht.simulate_market(stocks, 300).window()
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
    f = estimate.risk_.loadings @ estimate.risk_.loadings.T
    sizes = np.linalg.eigvalsh(s0)
    assert 0.9 < np.trace(f) / sizes[-8:].sum() < 1.001
    assert np.linalg.eigvalsh(s0 - f).min() > -1e-4 * sizes[-1]
    f += np.diag(np.maximum(np.diag(s0 - f), 0.02 * np.diag(s0)))
    project = np.eye(len(s0)) - estimate.index_weights_.to_numpy()
    expected = project @ ((1 - model.SHRINKAGE) * s0 + model.SHRINKAGE * f) @ project.T
    np.testing.assert_allclose(estimate.covariance_, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("stocks", [30, 200])
@pytest.mark.parametrize("cash", [False, True])
def test_every_way_of_reading_the_model_gives_the_same_matrix(stocks, cash):
    risk = RangeRisk().on_window(ht.simulate_market(stocks, 300).window(), cash)
    random, count = np.random.default_rng(0), len(risk.diagonal)
    matrix = risk.rows(np.arange(count))
    some = random.permutation(count)[: 3 * count // 4]
    weights, close = random.random(len(some)), {"atol": 1e-5 * matrix.max()}
    for form in (risk, risk.whole, KeptRows(risk), Shortlisted(risk, np.arange(count))):
        np.testing.assert_allclose(form.product(some, weights), weights @ matrix[some], **close)
        np.testing.assert_allclose(form.block(some), matrix[np.ix_(some, some)], **close)
        np.testing.assert_allclose(form.across(some, some[:3]), matrix[some][:, some[:3]], **close)
        np.testing.assert_allclose(form.rows(some), matrix[some], **close)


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
    roots = random.uniform(0.2, 2, shape[0])
    ours = roots * least_norm(equations * roots[:, None], 0.1, roots)
    b = cp.Variable(shape[0], nonneg=True)
    cost = cp.sum_squares(b @ equations) + 0.1 * cp.sum_squares(b / roots)
    cp.Problem(cp.Minimize(cost), [cp.sum(b) == 1]).solve(cp.CLARABEL)
    np.testing.assert_allclose(ours / ours.sum(), b.value, atol=1e-4)


@pytest.mark.parametrize("common", [0, 1, 1000])
@pytest.mark.parametrize("shape", [(40, 250), (500, 250), (1000, 60), (3000, 60)])
def test_index_weights_meet_the_optimality_conditions(shape, common):
    random = np.random.default_rng(2)
    equations = random.normal(size=shape) + common * random.normal(size=shape[1])
    ridge = 0.003 * (equations**2).sum() / shape[0]
    weights = least_norm(equations, ridge, np.ones(shape[0]))
    gradient = equations @ (weights @ equations) + ridge * weights
    level = gradient[weights > 0].mean()
    np.testing.assert_allclose(gradient[weights > 0], level, rtol=1e-3)
    assert gradient.min() > level * (1 - 1e-3)


def test_the_degrees_of_freedom_are_close_to_the_hat_matrixs_trace():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 250)) * random.lognormal(-3, 0.7, (400, 1))
    trace = np.trace(np.linalg.solve(rows.T @ rows + np.eye(250), rows.T @ rows))
    assert fitted_share((rows**2).sum(axis=1), 250) == pytest.approx(trace / 250, rel=0.02)


@pytest.fixture(scope="module")
def wide(market_of, random_prices):
    """Three hundred stocks whose volume follows their market value, and their true weights."""
    random, prices = np.random.default_rng(0), random_prices(0, days=251, stocks=300)
    shares = random.lognormal(0, 1.2, 300) / prices[0]
    market = market_of(prices, prices @ shares)
    volume = shares * random.lognormal(0, 0.4, 300) * random.lognormal(0, 0.3, prices.shape)
    weights = prices[-1] * shares / (prices[-1] @ shares)
    return replace(market, volume=0 * market.close + 1e8 * volume), weights


def miss(market, true):
    return np.linalg.norm(index_weights(market.window()).weights - true)


def test_volume_improves_the_index_weights_in_any_unit(wide):
    market, true = wide
    assert miss(market, true) < 0.7 * miss(replace(market, volume=None), true)
    in_lots = replace(market, volume=market.volume / 100)
    assert miss(in_lots, true) == pytest.approx(miss(market, true), rel=1e-3)


@pytest.mark.parametrize("factor", [0, 0.001, 0.01, 100, 1000, "some days"])
@pytest.mark.parametrize("rank", [0, 5, 150])
def test_one_stocks_odd_volume_does_not_mislead_much(wide, factor, rank):
    market, true = wide
    volume, stock = market.volume.copy(), np.argsort(-true)[rank]
    volume.iloc[:, stock] *= np.arange(251) % 20 > 0 if factor == "some days" else factor
    allowed = 1.02 if factor == "some days" else 1.5
    assert miss(replace(market, volume=volume), true) < allowed * miss(market, true)


@pytest.mark.parametrize("stocks", [10, 60, 190])
def test_the_predicted_error_is_right_at_every_size(stocks):
    summary = ht.track(ht.simulate_market(240, 900, seed=3), stocks=stocks, lag=0).summary()
    assert 0.8 < summary["tracking_error"] / summary["predicted_tracking_error"] < 1.2


@pytest.mark.parametrize("count", [1, 2, 3, 10, 101])
def test_the_median_is_that_of_a_sort_even_with_ties(count):
    for seed in range(20):
        values = np.random.default_rng(seed).integers(5, size=count).astype(float)
        assert median(values) == np.sort(values)[count // 2]
