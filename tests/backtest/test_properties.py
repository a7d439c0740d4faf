from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht

PRESETS = ["sparse", "interval-lasso", "interval-te", "point-lasso", "point-adaptive"]
VIEWS = {"expected_returns": lambda window: 25 * window.returns.mean(), "tracking_budget": 0.08}


def with_volume(market, seed):
    traded = np.random.default_rng(seed).lognormal(17, 1, market.close.shape)
    return replace(market, volume=traded / market.close)


@pytest.mark.parametrize(
    ("strategy", "extra"),
    [(name, {}) for name in PRESETS]
    + [("sparse", {"volatility_target": 0.08, "capital": 1e5, "sector_deviation": 0.1})]
    + [("sparse", VIEWS | {"max_short": 0.3, "capital": 1e7, "impact": 1})],
)
def test_later_data_changes_nothing_earlier(small, strategy, extra):
    other, date = ht.simulate_market(stocks=30, days=400, seed=2), small.dates[289]
    small, other = (with_volume(market, seed) for seed, market in enumerate((small, other)))
    names = ("close", "adjusted", "high", "low", "index", "members", "volume")
    spliced = {n: pd.concat([getattr(small, n)[:290], getattr(other, n)[290:]]) for n in names}
    whole, changed, cut = (
        ht.track(market, strategy, train=100, **extra)
        for market in (small, replace(small, **spliced), small.until(small.dates[292]))
    )
    assert date in whole.weights.index
    for result in (changed, cut):
        for name in ("weights", "returns", "trades"):
            ours, theirs = (
                each.tables()[name].query("date <= @date", local_dict={"date": date})
                for each in (whole, result)
            )
            pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10, atol=1e-14)
        predictions = ["predicted_tracking_error", "next_period_error"]
        pd.testing.assert_frame_equal(*(e.windows[predictions][:date] for e in (whole, result)))


@pytest.mark.parametrize("strategy", PRESETS)
def test_row_order_column_order_and_names_change_nothing(small, strategy):
    fields = {name: getattr(small, name).stack() for name in ("high", "low", "close")}
    table = pd.DataFrame(fields).dropna().reset_index()
    names = dict(zip(small.tickers, small.tickers[::-1], strict=True))
    mixed = table.sample(frac=1, random_state=0).iloc[:, ::-1].replace({"ticker": names})
    straight = ht.track(ht.load(table, small.index), strategy, train=100)
    shuffled = ht.track(ht.load(mixed, small.index[::-1]), strategy, train=100)
    back = shuffled.weights.rename(columns=names).sort_index(axis=1)
    pd.testing.assert_frame_equal(straight.weights, back, atol=1e-6)


def twins(prices, index):
    prices[:, 1:5] = prices[:, :1]


def all_the_same(prices, index):
    prices[:] = index[:, None]


def constant_stocks(prices, index):
    prices[:, :4] = 50


def nothing_moves(prices, index):
    prices[:], index[:] = 50, 100


def one_is_the_index(prices, index):
    prices[:, 2] = index / 7


def late_listings(prices, index):
    prices[:70, 2:] = np.nan


def mass_delisting(prices, index):
    prices[75:, 1:] = np.nan


def all_delist(prices, index):
    prices[75:] = np.nan


def wipe_outs(prices, index):
    prices[75:, :4] = 0


def holes(prices, index):
    prices[np.random.default_rng(0).random(prices.shape) < 0.05] = np.nan


AWKWARD = [twins, all_the_same, constant_stocks, nothing_moves, one_is_the_index, late_listings]
AWKWARD += [mass_delisting, all_delist, wipe_outs, holes]


@pytest.mark.parametrize("spoil", AWKWARD)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 1000),
    strategy=st.sampled_from(PRESETS),
    stocks=st.integers(1, 8),
    lag=st.integers(0, 2),
    capital=st.sampled_from([None, 1e6]),
    weekly=st.booleans(),
    width=st.sampled_from([8, 70]),  # fewer stocks than a window has days, and more
)
def test_awkward_markets(
    market_of, random_prices, spoil, seed, strategy, stocks, lag, capital, weekly, width
):
    prices = random_prices(seed, days=130, stocks=width + 4)
    prices, index = prices[:, :width].copy(), prices.sum(axis=1)
    spoil(prices, index)
    dates = pd.date_range("2020-01-03", periods=130, freq="W-FRI" if weekly else "B", unit="us")
    market = market_of(pd.DataFrame(prices, dates).add_prefix("T"), index)
    rules = {"train": 40, "hold": 15, "lag": lag, "cost_bps": 0, "capital": capital}
    result = ht.track(market, strategy, stocks=stocks, **rules)

    summary, weights, returns = result.summary(), result.weights, result.returns
    errors = returns["portfolio"] - returns["index"]
    assert np.isfinite(errors).all() and returns["portfolio"].min() >= -1
    assert summary["tracking_error"] == pytest.approx(errors.std() * (52 if weekly else 252) ** 0.5)
    assert np.isfinite(summary["predicted_tracking_error"])
    if lag == 0:
        assert summary["most_stocks"] <= stocks
    if strategy in ("sparse", "interval-te"):
        assert (weights >= 0).all().all() and weights.sum(axis=1).max() <= 1 + 1e-9
    if spoil is all_the_same and capital is None:
        assert summary["tracking_error"] < 1e-6
    assert result.panels() and str(summary)


@pytest.mark.parametrize("spoil", AWKWARD)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 1000),
    stocks=st.integers(2, 8),
    capital=st.sampled_from([None, 1e6]),
    max_short=st.sampled_from([0, 0.3]),
    budget=st.sampled_from([None, 0.1]),
)
def test_awkward_markets_with_views_and_shorts(
    market_of, random_prices, spoil, seed, stocks, capital, max_short, budget
):
    prices = random_prices(seed, days=130, stocks=14)
    prices, index = prices[:, :10].copy(), prices.sum(axis=1)
    spoil(prices, index)
    market = market_of(prices, index)
    views = pd.Series(np.random.default_rng(seed).normal(0, 0.3, 10), market.tickers)
    settings = {"expected_returns": views, "tracking_budget": budget, "max_short": max_short}
    result = ht.track(market, stocks=stocks, train=40, hold=15, lag=0, capital=capital, **settings)
    assert np.isfinite(result.returns).all(axis=None) and result.summary()["most_stocks"] <= stocks
    is_free = market.close.reindex_like(result.weights).gt(0) | (result.weights == 0)
    weights = result.weights[is_free.all(axis=1)]
    assert (weights.clip(upper=0).sum(axis=1) >= -max_short - 1e-9).all()
    assert weights.sum(axis=1).max() <= 1 + 1e-9 and result.panels() and str(result)


@pytest.mark.parametrize("strategy", ["sparse", "point-adaptive"])
def test_a_stock_that_equals_the_index_is_found(market_of, random_prices, strategy):
    prices = random_prices(0, days=300, stocks=12)
    index = prices.sum(axis=1)
    prices[:, 2] = index / 7
    result = ht.track(market_of(prices, index), strategy, stocks=3, cost_bps=0)
    assert result.summary()["tracking_error"] < 2e-3


def test_a_wipe_out_is_minus_100_percent(market_of, random_prices):
    prices = random_prices(0)
    prices[50:, 0] = 0
    first = lambda window, holdings: {window.tickers[0]: 1.0}  # noqa: E731
    result = ht.track(market_of(prices), first, train=20)
    returns = result.returns["portfolio"]
    assert returns.min() == -1 and (returns[returns.idxmin() :].iloc[1:] == 0).all()
    assert result.summary()["events"]["delisting"] == 1


def test_owing_more_than_everything_is_an_error(market_of, random_prices):
    prices = random_prices(0)
    prices[50:, 0] *= 10
    with pytest.raises(ht.RunError, match="more than its whole value"):
        ht.track(market_of(prices), lambda *_: {"T00": -1.0}, train=20)
