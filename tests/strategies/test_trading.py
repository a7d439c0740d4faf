from dataclasses import replace

import numpy as np
import pytest

import hilotrack as ht

LAST = "2024-12-31"


@pytest.fixture(scope="module")
def market():
    return ht.simulate_market(stocks=150, days=700, seed=2)


def test_real_costs_lower_the_trading(market):
    free, dear = (ht.track(market, stocks=60, cost_bps=bps).summary() for bps in (0, 200))
    assert dear["turnover"] < 0.9 * free["turnover"]


@pytest.mark.parametrize("objective", ["variance", "squared", "downside"])
def test_every_stock_may_be_held(market, objective):
    result = ht.track(market, stocks=150, train=60, start="2024-10", objective=objective)
    assert result.summary()["tracking_error"] < 0.02
    np.testing.assert_allclose(result.weights.sum(axis=1), 1)


def test_an_account_of_one_stock_is_mended_in_one_step(market):
    one = {market.window().tickers[0]: 10_000}
    mended, fresh = (
        ht.rebalance(market, stocks=30, as_of=LAST, **account).summary()
        for account in ({"cash": 0, "holdings": one}, {"cash": 1e6})
    )
    assert mended["predicted_tracking_error_after"] < 1.06 * fresh["predicted_tracking_error_after"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lot": 0, "max_weight": 0.03},
        {"sector_deviation": 0.01, "max_weight": 0.05},
        {"stocks": 8},
    ],
)
def test_running_again_on_the_same_day_gives_at_most_two_orders(market, settings):
    account, settings = {"cash": 1e6}, {"stocks": 50} | settings
    for date in ("2024-06-28", "2024-09-30", LAST):
        for again in (False, True):
            result = ht.rebalance(market, as_of=date, **account, **settings)
            account = {"cash": result.cash, "holdings": result}
            assert not again or len(result.orders) <= 2


def test_rebalance_predicts_what_the_backtest_does_without_a_replay(market):
    backtest, calls = ht.track(market, stocks=20, lag=0), []
    date, expected = next(backtest.windows["predicted_tracking_error"].items())

    def same(window, holdings):
        calls.append(window.date)
        return backtest.weights.loc[date]

    live = ht.rebalance(market, same, cash=1e7, lot=0, as_of=date).summary()
    assert live["predicted_tracking_error_after"] == pytest.approx(expected, rel=1e-3)
    assert calls == [date]


def test_a_target_error_takes_the_fewest_stocks_and_keeps_the_count_steady(market):
    windows = ht.track(market, target_error=0.025, lag=0).windows
    counts, predicted = windows["stocks"], windows["predicted_tracking_error"]
    assert predicted.between(0.8 * 0.025, 0.025).all()
    fewer = ht.track(market, stocks=int(counts.iloc[0]) - 1, lag=0).windows
    assert fewer["predicted_tracking_error"].iloc[0] > 0.025
    changes = np.sign(counts.diff().dropna())
    assert (changes != 0).mean() < 1 / 3 and (changes * changes.shift() < 0).sum() <= 1
    capped = ht.track(market, target_error="0.5%", stocks=12).summary()
    assert capped["most_stocks"] == 12 and "target unreachable" in capped["events"]


def test_the_lag_breaks_no_limit_and_one_that_rounding_breaks_is_an_event(market):
    market = replace(
        market, members=None, adjusted=market.close.ffill(), close=market.close.ffill()
    )
    for lag in (5, 0):
        result = ht.track(market, max_turnover=0.005, lag=lag)
        assert 0.003 < result.windows["turnover"].max() < 0.00505
        assert result.limits["met"].all()

    bands = {"sector_bands": {"Health": (0.3, 0.30001)}}
    small = ht.rebalance(market, cash=5000, as_of=LAST, **bands)
    health = (small.holdings * market.close.iloc[-1])[market.sectors == "Health"].sum() / 5000
    assert not 0.2998 < health < 0.3001
    assert "sector_bands (Health)" in small.events.query("kind == 'limit broken'")["detail"].item()
