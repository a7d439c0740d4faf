"""Limits on a user's function."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.signals.risk.windowed import RangeRisk

LAST = pd.Timestamp("2024-12-31")


def winners(window, holdings):
    best = window.returns.iloc[-60:].sum().nlargest(8).index
    return pd.Series(np.arange(8, 0, -1) / 36, best)


def test_the_weights_are_the_nearest_within_the_limits(small):
    window = small.window()
    wanted = winners(window, None)
    targets = ht.rebalance(small, winners, cash=1e6, as_of=LAST, max_weight=0.15).targets
    rows = window.tickers.get_indexer(wanted.index)
    matrix = 252 * RangeRisk().on_window(window, False).rows(rows)[:, rows]
    w = cp.Variable(8)
    distance = cp.quad_form(w - wanted.to_numpy(), (matrix + matrix.T) / 2)
    cp.Problem(cp.Minimize(1e3 * distance), [cp.sum(w) == 1, w >= 0, w <= 0.15]).solve(cp.CLARABEL)
    np.testing.assert_allclose(targets[wanted.index], w.value, atol=1e-5)


def test_limits_that_do_not_bind_leave_the_weights_and_no_remnants(small):
    free, limited = (ht.track(small, winners, train=100, **s) for s in ({}, {"max_weight": 0.5}))
    pd.testing.assert_frame_equal(free.weights, limited.weights, atol=1e-3)
    assert limited.summary()["most_stocks"] == 8 and limited.limits["met"].all()


def test_other_stocks_are_added_only_as_the_limits_need(small):
    result = ht.track(small, winners, train=100, max_weight=0.1, never_hold=small.tickers[3], lag=0)
    assert result.weights.max(axis=None) <= 0.1 + 1e-9 and small.tickers[3] not in result.weights
    assert result.windows["stocks"].iloc[0] == 10
    banded = ht.track(small, winners, train=100, sector_deviation=0.03, max_turnover=0.4)
    assert banded.limits.query("limit.str.startswith('sector')")["met"].all()


def test_it_pays_for_its_trades_as_the_tracker_does(small):
    rules = {"train": 100, "tracking_aversion": 5}
    free, dear = (ht.track(small, winners, cost_bps=c, **rules).summary() for c in (0, 200))
    assert dear["turnover"] < 0.8 * free["turnover"]
    taxed = ht.track(small, winners, tax="us", capital=1e6, **rules).summary()
    assert taxed["tax_saved"] > taxed["ignoring_tax"]["tax_saved"]


@pytest.mark.parametrize("net", [0, 0.6, 1])
def test_its_cash_and_its_shorts_are_kept_unless_a_limit_binds(small, net):
    def spread(window, holdings):
        return dict(zip(window.tickers, [0.3 + net / 2, 0.2 + net / 2, -0.3, -0.2], strict=False))

    for limits, short in [({"max_weight": 0.9}, 0.5), ({"max_short": 0.25}, 0.25)]:
        weights = ht.track(small, spread, lag=0, **limits).weights
        np.testing.assert_allclose(weights.sum(axis=1), net, atol=1e-9)
        np.testing.assert_allclose(weights.clip(upper=0).sum(axis=1), -short, atol=1e-3)


def test_timing_scales_the_function_and_its_limits(small):
    weights = ht.track(small, winners, exposure=0.5, max_weight=0.15, lag=0).weights
    np.testing.assert_allclose(weights.sum(axis=1), 0.5)
    assert weights.max(axis=None) == pytest.approx(0.075)


def test_a_cap_on_cash_binds_the_function_too(small):
    result = ht.track(small, lambda w, h: 0.6 * winners(w, h), max_cash=0.1, lag=0)
    np.testing.assert_allclose(result.weights.sum(axis=1), 0.9)
