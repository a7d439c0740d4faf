import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import hilotrack as ht
from hilotrack.market.market import Split


def ledger(
    close,
    targets,
    lag,
    cost,
    rate,
    delist_after,
    delisting_return,
    constant=False,
    debit=0,
    fee=0.003,
):
    """Keep shares and cash day by day, in the plainest way."""
    shares, cash, values = pd.Series(0.0, close.columns), 1.0, []
    last, missing, wanted = close.ffill(), pd.Series(0, close.columns), None
    due = {close.index.get_loc(date) + lag: row for date, row in targets.iterrows()}
    for day in range(min(due), len(close)):
        price = last.iloc[day]
        cash *= (1 + (debit if cash < 0 else rate)) ** (1 / 252) if values else 1
        cash += fee / 252 * (shares * last.iloc[day - 1]).clip(upper=0).sum()
        missing = (missing + 1) * close.iloc[day].isna()
        gone = missing >= delist_after
        cash += (shares * price)[gone].sum() * (1 + delisting_return)
        shares[gone] = 0
        if day in due or (constant and day < len(close) - 1):
            wanted = due.get(day, wanted).reindex(close.columns, fill_value=0)
            worth, held = cash + shares @ price, shares * price
            after = brentq(
                lambda v, w=wanted, h=held, total=worth: v + cost * (w * v - h).abs().sum() - total,
                0,
                2 * worth,
                xtol=1e-15,
            )
            shares, cash = wanted * after / price, after * (1 - wanted.sum())
        values.append(cash + shares @ price)
    return pd.Series([1.0, *values[1:]]).pct_change().to_numpy()[1:]


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    lag=st.integers(0, 3),
    cost_bps=st.sampled_from([0, 5, 100]),
    rate=st.sampled_from([0, 0.05]),
    loss=st.sampled_from([0, -0.3, -1]),
    financing=st.sampled_from([{}, {"debit_rate": 0.09, "borrow_bps": 400}]),
)
def test_returns_equal_a_share_ledger(
    market_of, random_prices, seed, lag, cost_bps, rate, loss, financing
):
    prices = random_prices(seed, days=90)
    prices[45:, 0] = np.nan  # delisted between two trades
    prices[66:68, 1] = np.nan  # halted
    market, random = market_of(prices), np.random.default_rng(seed)

    def shorts_cash_and_leverage(window, holdings):
        return pd.Series(random.normal(0.15, 0.25, len(window.tickers)), window.tickers)

    rules = {
        "lag": lag,
        "cost_bps": cost_bps,
        "cash_rate": rate,
        "delisting_return": loss,
    } | financing
    result = ht.track(market, shorts_cash_and_leverage, train=20, hold=20, delist_after=5, **rules)
    paid = {"debit": rules.get("debit_rate", rate), "fee": rules.get("borrow_bps", 30) / 1e4}
    expected = ledger(market.close, result.weights, lag, cost_bps / 1e4, rate, 5, loss, **paid)
    np.testing.assert_allclose(result.returns["portfolio"], expected, atol=1e-12)
    happened = result.events.query("kind in ('halt', 'delisting')")
    assert happened[["ticker", "kind"]].to_numpy().tolist() == [
        ["T00", "halt"],
        ["T00", "delisting"],
        ["T01", "halt"],
    ]


@pytest.mark.parametrize(("hold", "lag"), [(1, 1), (5, 5), (7, 0)])
@pytest.mark.parametrize("constant", [False, True])
def test_long_lags_and_constant_weights(market_of, random_prices, hold, lag, constant):
    market = market_of(random_prices(0, days=60))
    rules = {"train": 30, "hold": hold, "lag": lag, "constant_weights": constant}
    result = ht.track(market, "point-lasso", stocks=3, **rules)
    expected = ledger(market.close, result.weights, lag, 5e-4, 0, 10, 0, constant)
    np.testing.assert_allclose(result.returns["portfolio"], expected, atol=1e-12)


def test_vectorbts_own_simulation_of_our_targets_agrees(small):
    result = ht.track(small, train=100, cost_bps=0, end=small.dates[180])
    close = small.close.iloc[:181, ::-1].ffill().bfill()
    theirs = vbt.Portfolio.from_orders(
        close,
        result.order_targets(close),
        size_type="targetpercent",
        group_by=True,
        cash_sharing=True,
        call_seq="auto",
        freq="1D",
    )
    np.testing.assert_allclose(theirs.returns().iloc[102:], result.returns["portfolio"], atol=1e-12)
    figures = ht.with_index(theirs, small.index).tracking()
    assert figures["tracking_error"] == pytest.approx(result.summary()["tracking_error"])


def test_figures_equal_their_definitions(small):
    result = ht.track(small, "interval-te", train=100, lag=0, cost_bps=0, end=small.dates[200])
    summary, returns, weights = result.summary(), result.returns, result.weights
    errors = returns["portfolio"] - returns["index"]
    yearly = (1 + returns).prod() ** (252 / 100) - 1
    prices = small.close.ffill().loc[weights.index, weights.columns]
    drifted = (weights.shift() * prices / prices.shift()).iloc[1:]
    traded = (weights.iloc[1:] - drifted.div(drifted.sum(axis=1), axis=0)).abs().sum().sum()
    expected = {
        "tracking_error": errors.std() * 252**0.5,
        "mad": errors.abs().mean(),
        "centred_mad": (errors - errors.mean()).abs().mean(),
        "rms": (errors**2).mean() ** 0.5,
        "tracking_difference": yearly["portfolio"] - yearly["index"],
        "turnover": traded / 2 * 252 / 100,
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    second, window = result.windows.iloc[1], small.window(weights.index[1], 100)
    inside = (window.returns * weights.iloc[1]).sum(axis=1) - window.index_returns
    assert second["tracking_error"] == pytest.approx(errors.iloc[21:42].std() * 252**0.5)
    assert second["in_sample_mad"] == pytest.approx(inside.abs().mean())
    assert result.windows["days"].tolist() == [21, 21, 21, 21, 16]


def test_a_halted_holding_keeps_its_weight_and_its_place(market_of, random_prices):
    prices = random_prices(2, stocks=8)
    rules = {"stocks": 3, "train": 40, "hold": 20, "lag": 0}
    ticker = ht.track(market_of(prices), **rules).weights.iloc[0].idxmax()
    prices[58:63, int(ticker[1:])] = np.nan
    market = market_of(prices, market_of(random_prices(2, stocks=8)).index["close"])
    result = ht.track(market, **rules)
    targets = result.weights.iloc[1]
    assert targets[ticker] > 0 and (targets > 0).sum() == 3 and targets.sum() == pytest.approx(1)
    assert ticker not in result.trades.query("date == @targets.name")["ticker"].tolist()


def test_a_stock_without_a_price_on_the_trade_day_is_not_bought(market_of, random_prices):
    prices = random_prices(0)
    prices[21, 0] = np.nan
    result = ht.track(market_of(prices), lambda *_: {"T00": 0.5, "T01": 0.5}, train=20, hold=500)
    assert result.trades["ticker"].tolist() == ["T01"]
    assert "not traded" in result.summary()["events"]


def test_dividends_and_splits_in_weights_and_in_shares(market_of):
    close = np.full((30, 1), 100.0)
    close[15:], close[20:] = 98, 49  # a dividend of 2, then a split
    market = market_of(close, np.full(30, 100.0))
    split = Split(market.dates[20], "T00", 2.0)
    market = market_of(close, np.full(30, 100.0), adjusted=0 * market.close + 49, splits=(split,))
    rules = {"train": 10, "hold": 15, "lag": 0, "cost_bps": 0}
    summary = ht.track(market, lambda *_: {"T00": 1}, **rules).summary()
    assert summary["tracking_difference"] == pytest.approx(-summary["dividend_part"], abs=1e-12)
    assert summary["dividend_part"] == pytest.approx(1 - 0.98 ** (252 / 19))
    trades = ht.track(market, lambda *_: {"T00": 1}, capital=10_000, **rules).trades
    assert trades[["shares", "value"]].to_numpy().tolist() == [[100, 10_000], [4, 196]]


def test_a_rate_earns_only_from_the_next_day(market_of, random_prices):
    market = market_of(random_prices(0, days=30))
    rates = pd.Series([0.0, 0.1], market.dates[[0, 20]])
    returns = ht.track(market, lambda *_: {}, train=10, cash_rate=rates).returns["portfolio"]
    np.testing.assert_allclose(returns, (returns.index > market.dates[20]) * (1.1 ** (1 / 252) - 1))


def test_month_and_quarter_ends(small):
    months, quarters = (ht.track(small, hold=hold).windows.index for hold in ("month", "quarter"))
    assert months[0] == quarters[0] == small.dates[250]
    assert months[1:].strftime("%m-%d").tolist() == [
        "06-28",
        "07-31",
        "08-30",
        "09-30",
        "10-31",
        "11-29",
    ]
    assert quarters[1:].strftime("%m-%d").tolist() == ["06-28", "09-30"]


def test_a_year_or_a_month_as_a_bound_includes_all_of_it(small):
    summary = ht.track(small, train=60, lag=0, start=2024, end="2024-06").summary()
    assert (summary["start"], summary["end"]) == ("2024-01-02", "2024-06-28")


def test_rates_may_be_dated_by_text_and_old_ones_are_noted(small):
    rates = pd.Series([0.05, 0.02], ["2023-06-01", "2023-01-01"])
    result = ht.track(small, lambda *_: {}, cash_rate=rates)
    np.testing.assert_allclose(result.returns["portfolio"], 1.05 ** (1 / 252) - 1)
    assert "old cash rate" in result.summary()["events"]
