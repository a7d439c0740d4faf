from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge, lars_path

import hilotrack as ht
from hilotrack.signals import next_variance

NOTHING = pd.Series(dtype=float)


def centred_intervals(window):
    stocks = np.vstack([bound - bound.mean() for bound in (window.low, window.high)])
    return stocks, np.concatenate([bound - bound.mean() for bound in window.arrays.index_intervals])


def test_interval_lasso_equals_the_method_written_on_scikit_learn(small):
    window = small.window()
    rows, target = centred_intervals(window)
    pilot = Ridge(0.1 * (rows**2).sum(axis=0).mean(), fit_intercept=False).fit(rows, target).coef_
    path = lars_path(rows * np.abs(pilot), target, method="lasso")[2].T
    picks = window.tickers[next(knot != 0 for knot in path if np.count_nonzero(knot) == 7)]
    ols = LinearRegression(fit_intercept=False).fit(window.returns[picks], window.index_returns)
    weights = ht.make_strategy("interval-lasso", stocks=7)(window, NOTHING)
    assert weights.to_dict() == pytest.approx(dict(zip(picks, ols.coef_, strict=True)))


def test_interval_te_minimises_the_centred_interval_error(small):
    window = small.window()
    weights = ht.make_strategy("interval-te", stocks=7)(window, NOTHING)
    rows, target = centred_intervals(window)
    best = cp.Variable(len(weights), nonneg=True)
    gaps = 100 * (rows[:, window.tickers.get_indexer(weights.index)] @ best - target)
    cp.Problem(cp.Minimize(cp.sum_squares(gaps)), [cp.sum(best) == 1]).solve(cp.CLARABEL)
    np.testing.assert_allclose(weights, best.value, atol=1e-5)


def test_sparse_tracks_better_and_trades_less_than_the_other_fully_invested_preset():
    market = ht.simulate_market(stocks=80, days=1000, seed=5)
    ours, other = (ht.track(market, name).summary() for name in ("sparse", "interval-te"))
    assert ours["tracking_error"] < other["tracking_error"]
    assert ours["turnover"] < other["turnover"] / 3
    assert 0.8 < ours["tracking_error"] / ours["predicted_tracking_error"] < 1.2


def test_true_index_weights_replace_the_estimate(small):
    true = pd.DataFrame([{"S03": 0.7, "S05": 0.3}], small.dates[-1:])
    weights = ht.Tracker(stocks=2)(replace(small, index_weights=true).window(), NOTHING)
    assert weights.to_dict() == pytest.approx({"S03": 0.7, "S05": 0.3}, abs=1e-4)


def test_enhanced_indexing_uses_only_views_already_known(small):
    window = small.window(small.dates[300])
    plain = ht.Tracker()(window, NOTHING)
    first, second = plain.index[:2]
    views = pd.DataFrame(0.0, small.dates[[290, 301]], small.tickers)
    views.loc[small.dates[290], first] = views.loc[small.dates[301], second] = 1
    enhanced = {"objective": "enhanced", "expected_returns": views}
    weights = ht.Tracker(**enhanced, tracking_budget=0.1)(window, NOTHING)
    assert (weights - plain).idxmax() == first and weights[first] > plain[first] + 0.05
    assert ht.Tracker(**enhanced, tracking_budget=1e-4)(window, NOTHING).equals(plain)
    assert window.events[-1].kind == "budget unreachable"


def test_a_failed_solve_names_its_date_and_cause(small, monkeypatch):
    def fail(*_, **__):
        raise ht.RunError("out of luck")

    monkeypatch.setattr("scipy.linalg.lapack.dposv", fail)
    with pytest.raises(ht.RunError, match=f"{small.dates[250]:%Y-%m-%d}.*out of luck"):
        ht.track(small, objective="downside")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"nobody": 1.0}, "not among"),
        ({"S03": np.nan}, "not a number"),
        (np.ones(3), "ndarray"),
        (pd.Series(0.5, ["S03", "S03"]), "two weights"),
    ],
)
def test_bad_targets_from_a_users_strategy(small, weights, message):
    with pytest.raises(ht.RunError, match=message):
        ht.track(small, lambda window, holdings: weights)


def test_timing_follows_its_formulas(small):
    window = small.window(small.dates[300])
    variance = next_variance(small.index.iloc[:301], 21)
    premium = pd.Series([0.001, 0.05], small.dates[[295, 301]])
    for timing, exposure in [
        ({"volatility_target": 0.05}, 0.05 / np.sqrt(12 * variance)),
        ({"volatility_target": 0.9, "max_exposure": 1.5}, 1.5),
        ({"premium": premium, "risk_aversion": 5}, np.expm1(0.001 + variance / 2) / (5 * variance)),
        ({"premium": -0.02}, 0),
    ]:
        weights = ht.make_strategy(**timing)(window, NOTHING)
        whole = ht.Tracker()(window, NOTHING)
        np.testing.assert_allclose(weights.reindex(whole.index, fill_value=0), exposure * whole)
    with pytest.raises(ht.InputError, match="no premium forecast"):
        ht.make_strategy(premium=premium)(small.window(), NOTHING)


def test_timing_the_index_reports_figures_beside_holding_it(small):
    held = ht.track(small, "index", train=100, cost_bps=0)
    assert held.summary()["tracking_error"] < 1e-12
    timed = ht.track(small, "index", train=100, volatility_target=0.05)
    for name, returns in timed.returns.items():
        figures, growth = timed.summary()["timing"][name], (1 + returns).cumprod()
        assert figures["sharpe_ratio"] == pytest.approx(returns.mean() / returns.std() * 252**0.5)
        assert figures["max_drawdown"] == pytest.approx(
            (growth / growth.cummax().clip(1)).min() - 1
        )
        assert figures["certainty_equivalent"] == pytest.approx(
            252 * (returns.mean() - 1.5 * returns.var())
        )
    assert "Sharpe" in str(timed.summary())


def test_the_timing_verdict_says_how_much_is_dividends(small):
    paying = replace(small, close=small.close.mul(0.99 ** (np.arange(400) // 63), axis=0))
    summary = ht.track(replace(paying, stated_index_kind="price"), volatility_target=0.1).summary()
    assert summary["dividend_part"] > 0.01
    assert f"price index lacks, gave {summary['dividend_part']:.2%}" in summary.verdict


def test_a_strategy_file_equals_the_same_settings_in_python(tmp_path):
    (tmp_path / "forecasts.csv").write_text(
        "origin,target,model,forecast,actual\n2024-01-31,2024-02-29,best,0.004,-0.01\n"
        "2024-02-29,2024-03-31,best,0.006,\n2024-01-31,2024-02-29,other,0.09,-0.01\n"
    )
    (tmp_path / "s.toml").write_text(
        'format_version = 1\npreset = "interval-te"\nstocks = 7\n[limits]\nmax_weight = 0.3\n'
        'sector_bands = {Energy = [0, 0.1]}\n[timing]\npremium = "forecasts.csv"\n'
    )
    timed = ht.make_strategy(tmp_path / "s.toml", stocks=8, max_cash=0.01)
    limits = ht.Limits(max_weight=0.3, sector_bands={"Energy": (0, 0.1)}, max_cash=0.01)
    assert (
        timed.model_copy(update={"timing": None}).described()
        == ht.Tracker(preset="interval-te", stocks=8, limits=limits).described()
    )
    assert timed.timing.premium.tolist() == [0.004, 0.006]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version = 1\nstoks = 5", "Did you mean 'stocks'"),
        ("format_version = 1\n[limits]\nmax_wieght = 0.2", "Did you mean 'max_weight'"),
        ("format_version = 1\n[limit]\nmax_weight = 0.2", "Did you mean 'limits'"),
        ("format_version = 1\npreset = 'spars'", "Did you mean 'sparse'"),
        ("format_version = 1\npreset = 'os:getcwd'", "Unknown preset"),
        ("format_version = 1\nobjective = 'hubber'", "Did you mean 'huber'"),
        ("format_version = 1\n[limits]\nmax_weight = 15", "as in 15%"),
        ("stocks = 5", "format_version = 1"),
        ("format_version = 2", "Upgrade"),
        ("stocks = ", "not valid TOML"),
    ],
)
def test_mistakes_in_a_strategy_file(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ht.InputError, match=rf"s\.toml.*{message}"):
        ht.make_strategy(tmp_path / "s.toml")
