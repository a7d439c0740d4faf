"""Following the best setting of a sweep so far."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht

GRID = {"stocks": [6, 7], "half_life": [10, 400]}
RULES = {"train": 60, "cost_bps": 50}


@pytest.fixture(scope="module")
def market():
    return ht.simulate_market(stocks=25, days=700, seed=4)


@pytest.fixture(scope="module")
def swept(market):
    return ht.sweep(market, GRID, **RULES)


@pytest.mark.parametrize("by", ["tracking_error", "centred_mad", "tracking_difference", "turnover"])
def test_each_decision_is_that_of_the_best_setting_up_to_its_date(market, swept, by):
    result = swept.walk_forward(by, learn=3)
    assert result.weights.index[0] == market.dates[60 + 63]
    for date, setting in result.windows["setting"][::9].items():
        known = ht.sweep(market.until(date), GRID, **RULES).table
        best = known.loc[(known[by] * (-1 if "difference" in by else 1)).idxmin()]
        assert setting == f"stocks = {best['stocks']}, half_life = {best['half_life']}"
        assert np.count_nonzero(result.weights.loc[date]) == best["stocks"]


def test_a_switch_is_traded_and_paid_for(market):
    def holder(ticker):
        return lambda window, holdings: {ticker: 1.0}

    growth = market.adjusted.dropna(axis=1).iloc[-1] / market.adjusted.iloc[60]
    tickers = (growth - growth.median()).abs().nsmallest(6).index
    found = ht.sweep(market, {"strategy": [*map(holder, tickers)]}, **RULES)
    result = found.walk_forward("tracking_difference", learn=1)
    changes = result.summary()["walk_forward"]["changes"]
    assert changes >= 2 and "walk forward on" in str(result)
    assert result.windows["costs"].sum() == pytest.approx(0.005 + 0.01 * changes, rel=0.02)
    replayed = ht.track(
        market, lambda w, h: result.weights.loc[w.date], start=result.weights.index[0], **RULES
    )
    pd.testing.assert_frame_equal(result.returns, replayed.returns)
    assert result.portfolio.total_return() == pytest.approx(replayed.portfolio.total_return())


def test_later_data_changes_no_choice_among_windows_and_holds(market):
    grid, cut = {"train": [40, 80], "hold": [10, "month"]}, market.dates[500]
    whole, early = (ht.sweep(m, grid).walk_forward(learn=2) for m in (market, market.until(cut)))
    pd.testing.assert_frame_equal(
        whole.trades.query("date < @cut"), early.trades.query("date < @cut")
    )
    assert whole.windows["setting"].nunique() > 1


def test_views_are_judged_beside_a_setting_without_a_risk_model(market):
    tilted = ht.Tracker(expected_returns=lambda window: window.returns.sum(), tracking_budget=0.1)
    found = ht.sweep(market, {"strategy": [tilted, "point-adaptive"]}, **RULES)
    windows = found.walk_forward("turnover", learn=1).windows
    has_views = windows["setting"] != "strategy = point-adaptive"
    assert has_views.any() and not has_views.all()
    assert windows["transfer_coefficient"].notna().equals(has_views)


def test_a_resumed_sweep_walks_the_same_way(market, swept, tmp_path):
    for _ in range(2):
        resumed = ht.sweep(market, GRID, checkpoint=tmp_path / "progress", **RULES)
    assert resumed.walk_forward().returns.equals(swept.walk_forward().returns)


def test_what_cannot_be_walked_is_refused(market, swept):
    for attempt, complaint in [
        (lambda: swept.walk_forward("sharpe"), "figure"),
        (lambda: swept.walk_forward(learn=99), "whole months"),
        (lambda: pickle.loads(pickle.dumps(swept)).walk_forward(), "holds no prices"),
        (lambda: ht.sweep(market, {"cost_bps": [0, 9]}).walk_forward(), "cannot switch cost_bps"),
    ]:
        with pytest.raises(ht.InputError, match=complaint):
            attempt()


def test_the_command_saves_the_sweep_and_the_walk(market_files, hilotrack, tmp_path):
    options = "--stocks", "4,5", "--train", 60, "--walk-forward", "--by", "mad", "--out", tmp_path
    for _ in range(2):
        assert "by mad" in hilotrack("sweep", *market_files, *options).stdout
    assert len(ht.open_result(tmp_path).table) == 2
    assert "setting" in ht.open_result(tmp_path / "walk_forward").windows
