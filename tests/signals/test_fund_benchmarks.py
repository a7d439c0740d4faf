"""Benchmarks that are not a fully invested mix of the stocks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.signals.risk.windowed import index_weights


@pytest.fixture(scope="module")
def market():
    return ht.simulate_market(60, 900, seed=2)


def against(market, returns):
    return replace(market, index=pd.DataFrame({"close": np.cumprod(1 + returns)}, market.dates))


def scaled(market, share):
    return against(market, share * market.history.index_returns)


@pytest.mark.parametrize("share", [0.2, 0.6, 0.85, 1.5])
def test_the_share_in_stocks_is_found(market, share):
    found, plain = (index_weights(each.window()) for each in (scaled(market, share), market))
    assert found.invested == pytest.approx(share, rel=0.03) and found.estimated
    assert plain.invested == 1
    assert np.abs(found.weights - plain.weights).sum() < 0.15


def test_a_fund_with_cash_errs_in_proportion(market):
    whole = ht.track(market, lag=0).summary()
    fund = ht.track(scaled(market, 0.6), lag=0, max_cash=0.5).summary()
    assert fund["tracking_error"] < 0.7 * whole["tracking_error"]
    assert 0.8 < fund["tracking_error"] / fund["predicted_tracking_error"] < 1.2
    assert "index holds cash" not in {**whole["events"], **fund["events"]}


def test_the_need_for_cash_is_said_once(market):
    result = ht.track(scaled(market, 0.6), lag=0)
    (detail,) = result.events.query("kind == 'index holds cash'")["detail"]
    summary = result.summary()
    assert "max_cash" in detail and summary["events"]["index holds cash"] == 1
    assert 0.7 < summary["tracking_error"] / summary["predicted_tracking_error"] < 1.2


def test_a_fund_of_other_stocks_is_tracked_as_well_as_by_least_squares(market):
    others = market.tickers[::8]
    fund = against(market, market.returns()[others].mean(axis=1).fillna(0).to_numpy())
    fund = replace(fund, members=fund.members & ~market.tickers.isin(others))
    ours, rival = (ht.track(fund, lag=0, **o).summary() for o in ({}, {"objective": "squared"}))
    assert ours["tracking_error"] < 1.05 * rival["tracking_error"]
    assert 0.8 < ours["tracking_error"] / ours["predicted_tracking_error"] < 1.2


def test_market_values_that_the_index_does_not_follow_yield_to_the_estimate(market):
    equal = pd.DataFrame(1.0, market.dates[:1], market.tickers)
    assert not index_weights(replace(market, index_weights=equal).window()).estimated
    as_caps = replace(market, index_weights=equal, weights_from_caps=True)
    assert index_weights(as_caps.window()).estimated


@pytest.mark.parametrize("share", [-1, 1e-4])
def test_a_benchmark_that_no_stocks_follow_still_gets_weights(market, share):
    weights = ht.Tracker(max_cash=0.9)(scaled(market, share).window(), {})
    assert weights.sum() == pytest.approx(0.1, abs=0.01)


def test_noise_in_a_benchmark_does_not_make_the_tracker_churn(market):
    """An error in the level, as from exchange rates that are fixed before the close."""
    noise = np.diff(np.random.default_rng(0).normal(0, 15e-4, len(market.dates) + 1))
    noisy = against(market, market.history.index_returns + noise)
    clean, found = (ht.track(each, stocks=30, lag=0).summary() for each in (market, noisy))
    assert found["turnover"] < 3 * clean["turnover"]
    floor = np.hypot(clean["tracking_error"], noise.std() * 252**0.5)
    assert found["tracking_error"] < 1.1 * floor
    assert not any(noisy.index_is_fund(day) for day in range(0, len(market.dates), 21))


def test_a_fund_is_told_from_its_past_and_then_stays_one(market):
    returns = market.returns()[market.tickers[:6]].mean(axis=1).fillna(0).to_numpy()
    fund = against(replace(market, members=market.members & (np.arange(60) > 1)), returns)
    verdicts = [fund.index_is_fund(day) for day in range(len(market.dates))]
    assert verdicts[250] and verdicts == sorted(verdicts)
    first = verdicts.index(True)
    assert fund.until(fund.dates[first]).index_is_fund(first)
