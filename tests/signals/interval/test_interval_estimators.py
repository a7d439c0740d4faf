import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch.data import sp500
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from hilotrack import InputError
from hilotrack.signals import (
    BoundByBound,
    CentreRange,
    ConditionalRadius,
    IntervalLasso,
    IntervalPolynomial,
    IntervalRegression,
    Intervals,
    IntervalTrees,
    interval_scores,
    interval_table,
)

KERNELS = [(1, 0, 1), (5, 1, 1), (1, -0.6, 2)]


def problem(seed=0, dates=60, width=6):
    random = np.random.default_rng(seed)
    X = random.normal(size=(dates, width, 1)) + random.random((dates, width, 1)) * [-1, 1]
    noise = random.multivariate_normal([-1, 2], [[0.2, 0.2], [0.2, 0.8]], dates)
    return X, 2 * X[:, 0] - X[:, 1] + noise


def labelled(X):
    bounds = [Intervals(*x.T, f"x{place}") for place, x in enumerate(np.moveaxis(X, 1, 0))]
    return interval_table(*bounds)


def optimum(X, y, kernel, penalty):
    (a, b, c), theta, shifts = kernel, cp.Variable(X.shape[1]), cp.Variable(2)
    low, high = (y[:, side] - X[:, :, side] @ theta - shifts[side] for side in (0, 1))
    loss = a * cp.sum_squares(high - b / a * low) + (c - b * b / a) * cp.sum_squares(low)
    cp.Problem(cp.Minimize(loss / len(y) + penalty(theta))).solve(cp.CLARABEL)
    return theta.value, shifts.value


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("ridge", [0, 0.7])
def test_regression_equals_cvxpy(kernel, ridge):
    X, y = problem()
    model = IntervalRegression(kernel, ridge=ridge, standardize=False).fit(labelled(X), y)
    theta, (low, high) = optimum(X, y, kernel, lambda theta: ridge * cp.sum_squares(theta))
    np.testing.assert_allclose(model.coef_, theta, atol=1e-6)
    assert (model.intercept_, model.width_intercept_) == pytest.approx(
        ((low + high) / 2, high - low)
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    seed=st.integers(0, 999),
    kernel=st.sampled_from(KERNELS),
    gamma=st.sampled_from([0, 0.5, 1, 1.5]),
    penalty=st.sampled_from([0.003, 0.1, 2, 500]),
    solver=st.sampled_from(["lars", "descent"]),
)
def test_lasso_equals_cvxpy(seed, kernel, gamma, penalty, solver):
    X, y = problem(seed)
    weights = np.abs(IntervalRegression(kernel).fit(X, y).coef_) ** -gamma
    model = IntervalLasso(gamma, penalty, kernel=kernel, standardize=False, solver=solver).fit(X, y)
    np.testing.assert_allclose(model.weights_, weights, rtol=1e-6)
    theta, _ = optimum(X, y, kernel, lambda theta: penalty * weights @ cp.abs(theta))
    np.testing.assert_allclose(model.coef_, theta, atol=2e-4)


@pytest.mark.parametrize("solver", ["lars", "descent"])
def test_more_predictors_than_rows_equals_cvxpy(solver):
    X, y = problem(dates=20, width=60)
    model = IntervalLasso(1, 0.05, solver=solver).fit(X * np.arange(1, 61)[:, None], y)
    weights = model.weights_ / np.arange(1, 61)
    theta, _ = optimum(X, y, (1, 0, 1), lambda theta: 0.05 * weights @ cp.abs(theta))
    np.testing.assert_allclose(model.coef_ * np.arange(1, 61), theta, atol=2e-4)


@pytest.mark.parametrize("kernel", [(1, 0, 1), "two-stage"])
def test_points_give_the_ordinary_adaptive_lasso(regression, kernel):
    X, y = regression
    reach = np.abs(LinearRegression().fit(X, y).coef_)
    expected = Lasso(0.02 / 4, tol=1e-12).fit(X * reach, y).predict(X * reach)
    model = IntervalLasso(1, 0.02, kernel=kernel).fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-8)
    assert model.selected_ == ["a", "b"]


@pytest.mark.parametrize(
    "model",
    [
        IntervalRegression(),
        IntervalLasso(1, 0.01),
        IntervalLasso(1, 0.01, standardize=False),
        IntervalLasso(tuning="bic"),
        CentreRange(),
        BoundByBound(),
    ],
    ids=repr,
)
def test_rounding_errors_in_collinear_predictors_are_not_fitted(model):
    X, y = problem()
    # Both copies equal the first predictor plus a constant, but the far one is rounded to 1e-11.
    near, far = (np.concatenate([X, X[:, :1] + level], axis=1) for level in (0, 1e5))
    expected = model.fit(near, y).predict(near)
    np.testing.assert_allclose(model.fit(far, y).predict(far), expected, atol=1e-7)


def test_the_pilot_keeps_a_predictor_in_tiny_units():
    X, y = problem()
    units = np.array([1e-10, 1, 1, 1, 1, 1])
    model = IntervalLasso(1, 0.01, standardize=False)
    expected = model.fit(X, y).weights_ * units
    np.testing.assert_allclose(model.fit(X * units[:, None], y).weights_, expected)


@pytest.mark.parametrize("copied", [0, 1])  # the first predictor to enter, and a later one
def test_rounding_does_not_choose_between_tied_predictors(copied):
    X, y = problem()
    for factor in np.linspace(0.1, 3, 20):
        with_copy = np.concatenate([X, factor * X[:, [copied]]], axis=1)
        coefficients = IntervalLasso(1, 0.01).fit(with_copy, y).coef_
        assert coefficients[copied] != 0 and coefficients[-1] == 0


def test_validation_refits_everything_in_each_time_ordered_fold():
    X, y = problem(width=12)
    y += [-10, 10]  # no forecast crosses, so none is repaired
    model = IntervalLasso([0.5, 1], screen=5, cv=3).fit(X, y)
    for row, column in [(0, 5), (1, 20), (1, 59)]:
        fixed = IntervalLasso([0.5, 1][row], model.penalties_[row, column], screen=5)
        losses = [
            ((fixed.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2).sum(axis=1).mean()
            for train, test in TimeSeriesSplit(3).split(y)
        ]
        assert model.validation_loss_[row, column] == pytest.approx(np.mean(losses))
    assert model.penalty_ == model.penalties_.flat[model.validation_loss_.argmin()]
    assert model.plot_validation().layout.shapes[0].x0 == model.penalty_
    np.testing.assert_allclose(model.path().loc[model.penalty_], model.coef_)
    assert not model.path().iloc[0].any()
    assert [line.name for line in model.plot_path().data[:2]] == ["x0", "x1"]


@pytest.mark.parametrize("options", [{}, {"screen": 20}, {"solver": "descent"}])
def test_finds_two_among_many(options):
    model = IntervalLasso(**options).fit(*problem(dates=100, width=300))
    np.testing.assert_allclose(model.coef_, np.r_[2, -1, np.zeros(298)], atol=0.25)


def test_units_order_and_constants_change_nothing():
    X, y = problem()
    table = labelled(X)
    expected = IntervalLasso().fit(table, y).predict(table)
    changed = (table * np.repeat([1e6, 1e-6, 1, 1, 1, 1], 2)).assign(one=0.1).iloc[:, ::-1]
    np.testing.assert_allclose(
        IntervalLasso().fit(changed, y / 1e3).predict(changed) * 1e3, expected
    )


def test_two_stage_is_feasible_gls():
    X, y = problem()
    residuals = y - IntervalRegression().fit(X, y).predict_intervals(X, repair=False)
    design = np.vstack([np.c_[X[:, :, side], np.tile(np.eye(2)[side], (60, 1))] for side in (0, 1)])
    gls = sm.GLS(y.T.ravel(), design, np.kron(np.cov(residuals.T), np.eye(60))).fit()
    model = IntervalRegression("two-stage").fit(X, y)
    np.testing.assert_allclose(model.coef_, gls.params[:6])
    assert model.kernel_.a + model.kernel_.c == pytest.approx(2)


def test_bootstrap_errors_match_the_spread_across_samples():
    fits = [IntervalRegression().fit(*problem(seed, 150, 3)) for seed in range(150)]
    spread = np.std([[fit.intercept_, fit.width_intercept_, *fit.coef_] for fit in fits], axis=0)
    errors = np.mean([fit.summary(100)["std_error"] for fit in fits[:4]], axis=0)
    np.testing.assert_allclose(errors, spread, rtol=0.25)
    table = IntervalLasso(1, 0.5).fit(*problem()).summary(50)
    assert table["selected"]["x0"] == 1 > 0.2 > table["selected"]["x4"]


def test_pipeline_and_grid_search_find_a_product():
    X, y = problem(dates=120, width=3)
    y = Intervals(*(y + 3 * X[:, 0] * X[:, 2]).T).to_frame()
    pipeline = make_pipeline(IntervalPolynomial(), IntervalLasso(1))
    search = GridSearchCV(pipeline, {"intervalpolynomial__degree": [1, 2]}, cv=TimeSeriesSplit(3))
    model = search.fit(labelled(X), y).best_estimator_[-1]
    assert model.coef_[model.predictor_names_.index("x0 x2")] == pytest.approx(3, abs=0.2)


def test_a_negative_coefficient_does_not_swap_bounds_and_crossings_are_repaired():
    X = problem(width=2)[0][:, :1]
    model = IntervalRegression().fit(X, -X[:, 0] + [-2, 2])
    wide = np.array([[[0.0, 10.0]]])
    assert model.predict_intervals(wide, repair=False).crossed.all()
    np.testing.assert_allclose(model.predict_intervals(wide, repair=False), [[-2, -8]])
    np.testing.assert_allclose(model.predict(wide), [[-5, -5]])


def test_centre_and_range_benchmarks():
    X, y = problem()
    widths, target = sm.add_constant(np.diff(X)[:, :, 0]), np.diff(y)[:, 0]
    free = CentreRange().fit(X, y)
    np.testing.assert_allclose(free.width_coef_, sm.OLS(target, widths).fit().params)
    centre = LinearRegression().fit(X.mean(axis=2), y.mean(axis=1)).predict(X.mean(axis=2))
    np.testing.assert_allclose(free.predict(X).mean(axis=1), centre)
    w = cp.Variable(7, nonneg=True)
    cp.Problem(cp.Minimize(cp.sum_squares(widths @ w - target))).solve(cp.CLARABEL)
    np.testing.assert_allclose(CentreRange(True).fit(X, y).width_coef_, w.value, atol=1e-5)
    rows = X.reshape(60, -1)
    expected = LinearRegression().fit(rows, y).predict(rows)
    np.testing.assert_allclose(BoundByBound().fit(X, y).predict(X), expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_trees_split_on_the_distance(kernel):
    (X, y), (a, b, c) = problem(dates=120), kernel
    y += [-10, 10]
    rows, root = (
        np.hstack([X.mean(axis=2), np.diff(X)[:, :, 0]]),
        np.linalg.cholesky([[c, -b], [-b, a]]),
    )
    expected = np.tile(y.mean(axis=0), (120, 1))
    for _ in range(8):
        tree = DecisionTreeRegressor(max_leaf_nodes=3, min_samples_leaf=10)
        expected += 0.3 * tree.fit(rows, (y - expected) @ root).predict(rows) @ np.linalg.inv(root)
    model = IntervalTrees(8, kernel=kernel, leaves=3, learning_rate=0.3, subsample=1, cv=None)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected)
    assert model.influence_.idxmax() == "x0"


def test_trees_on_points_are_ordinary_boosting(regression):
    ours = IntervalTrees(20, learning_rate=0.1, subsample=1, min_leaf=1, cv=None).fit(*regression)
    theirs = GradientBoostingRegressor(n_estimators=20, max_depth=1).fit(*regression)
    np.testing.assert_allclose(ours.predict(regression[0]), theirs.predict(regression[0]))


def test_conditional_radius_is_a_gamma_regression():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"volatility": random.uniform(0.2, 3, 500), "tip": random.normal(size=500)})
    radius = (0.5 + 2 * X["volatility"]) * random.gamma(9, 1 / 9, 500)
    y = Intervals(X["tip"] - radius, X["tip"] + radius)
    model = ConditionalRadius(IntervalRegression(), ["volatility"]).fit(X, y)
    with pytest.warns(match="link"):
        family = sm.families.Gamma(sm.families.links.Identity())
        expected = sm.GLM(radius, sm.add_constant(X["volatility"]), family).fit().params
    np.testing.assert_allclose(model.radius_coef_, expected, rtol=1e-4)
    assert model.estimator_.coef_[1] == pytest.approx(1, abs=0.01)
    centred = ConditionalRadius(volatilities=["volatility"]).fit(X, Intervals(-radius, radius))
    typical = np.median(radius / (expected.iloc[0] + expected.iloc[1] * X["volatility"]))
    assert centred.reach_ == pytest.approx(typical, abs=0.005)


def test_intervals_from_data():
    bars = sp500.load()["2015":].rename(columns=str.lower)
    months = Intervals.from_columns(bars, name="oil").over("month")
    assert months.low["2015-02-28"] == bars.loc["2015-02", "low"].min()
    weeks = Intervals.from_points(bars["close"]).over("week")
    assert weeks.radius["2015-01-09"] == np.ptp(bars["close"]["2015-01-05":"2015-01-09"]) / 2
    table = interval_table(months.lags(2), months.midpoint).dropna()
    assert table["oil_lag2_high"]["2015-04-30"] == months.high["2015-02-28"]
    model = IntervalRegression().fit(table, months[2:])
    assert model.predictor_names_ == ["oil_lag1", "oil_lag2", "midpoint"]
    assert model.predict_intervals(table).index.equals(table.index)
    with pytest.raises(InputError, match="same dates"):
        model.fit(table, months[:-2])
    with pytest.raises(InputError, match="swapped"):
        Intervals.from_columns(bars, "high", "low")


def test_criteria_by_hand():
    actual, forecast = Intervals([1, 0, 0], [3, 1, 1]), Intervals([0, 3, None], [2, 4, None])
    scores = interval_scores(actual, {"ours": forecast}, kernel=(5, 1, 1)).loc["ours"]
    assert scores["non_overlap"] == pytest.approx(1 - (1 / 3 - 2 / 4) / 2)
    assert scores["mde"] == 2
    assert scores["rms_distance"] == pytest.approx(np.sqrt((4 + 36) / 2))
    assert scores[["rmse_low", "rmse_midpoint", "rmse_radius"]].tolist() == [5**0.5, 5**0.5, 0]
