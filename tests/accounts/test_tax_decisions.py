import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht

LAST = "2024-12-31"


def washed_losses(sales, purchases):
    """Find the losses within 30 days of another purchase of the stock that is not yet sold."""
    pairs = sales[sales["gain"] < 0].merge(purchases, on="ticker", suffixes=("", "_bought"))
    near = (pairs["date_bought"] - pairs["date"]).abs().dt.days <= 30
    for pair in pairs[near & (pairs["date_bought"] != pairs["acquired"])].itertuples():
        same = (sales["ticker"] == pair.ticker) & (sales["acquired"] == pair.date_bought)
        if sales["shares"][same & (sales["date"] <= pair.date)].sum() < 0.999 * pair.shares_bought:
            yield pair


@settings(max_examples=15)
@given(
    seed=st.integers(0, 5),
    lag=st.integers(0, 2),
    hold=st.sampled_from([7, 21]),
    capital=st.sampled_from([None, 1e6]),
    more=st.sampled_from(
        [
            {},
            {"max_weight": 0.15, "sector_deviation": 0.1},
            {"max_turnover": 0.1},
            {"gain_budget": 0},
            {"strategy": "interval-te"},
        ]
    ),
)
def test_no_order_makes_a_wash_sale_and_cost_is_conserved(
    market_of, random_prices, seed, lag, hold, capital, more
):
    market = market_of(random_prices(seed, days=200, stocks=25) ** 1.5)
    market = market_of(market.close, sectors=pd.Series(list("ABCDE") * 5, market.tickers))
    result = ht.track(market, train=60, lag=lag, hold=hold, capital=capital, tax="us", **more)
    trades, tables = result.trades, result.tables()
    purchases, sales, lots = trades.query("side == 'buy'"), tables["realised"], tables["lots"]
    assert len(sales) and not sales["disallowed"].any()
    assert not list(washed_losses(sales, purchases))
    paid = (purchases["value"] + purchases["fee"]).sum()
    assert sales["cost"].sum() + lots["cost"].sum() == pytest.approx(paid)
    assert sales["shares"].sum() + lots["shares"].sum() == pytest.approx(purchases["shares"].sum())
    if "gain_budget" in more:
        assert sales["gain"].cumsum()[~sales["date"].duplicated(keep="last")].max() <= 0.01


def test_harvesting_saves_more_than_ignoring_tax_which_changes_no_trade():
    market, given = ht.simulate_market(stocks=80, days=700, seed=1), {"stocks": 30, "capital": 1e6}
    result, plain = ht.track(market, tax="us", **given), ht.track(market, **given)
    blind, summary = ht.track(market, tax="us", tax_aware=False, **given), result.summary()
    assert blind.trades.equals(plain.trades) and "tax_saved" not in plain.summary()
    assert summary["ignoring_tax"]["tax_saved"] == blind.summary()["tax_saved"]
    assert summary["tax_saved"] > blind.summary()["tax_saved"] + 0.002
    assert "not tax advice" in " ".join(summary.notes) and "tax" in [
        p.name for p in result.panels()
    ]


def lots_of(market, results, acquired="2020-01-02", first=0):
    """An account of 100,000 in each stock, with these results for each dollar."""
    prices = market.close.iloc[-1][market.window().tickers[first : first + len(results)]]
    shares = (1e5 / prices).round()
    table = {"shares": shares, "cost": shares * prices * (1 - np.array(results))}
    return pd.DataFrame(table).assign(acquired=acquired).rename_axis("ticker").reset_index()


def rebalance(market, holdings, **given):
    return ht.rebalance(
        market,
        holdings=holdings,
        **{"cash": 0, "as_of": LAST, "tax": "us"}
        | {"recent_trades": "none", "short_term_realised": 0}
        | given,
    )


def test_a_transition_plan_and_a_gain_budget(small, tmp_path):
    lots = lots_of(small, [0.8, 0.7, 0.5])
    result = rebalance(small, lots)
    ht.save(result, tmp_path)
    plan = ht.open_result(tmp_path).tables()["transition"]
    assert plan["tax"].iloc[0] < 0.5 * plan["tax"].iloc[-1]
    assert (
        plan["predicted_tracking_error"].iloc[0] > 1.5 * plan["predicted_tracking_error"].iloc[-1]
    )
    chosen = plan.iloc[2]
    followed = rebalance(small, lots, tracking_aversion=chosen["tracking_aversion"]).summary()
    assert followed["tax_on_sales"] == chosen["tax"]
    assert (
        25_000
        < rebalance(small, lots, gain_budget=30_000).summary()["realised_long_term"]
        <= 30_000
    )
    forced = rebalance(small, lots, gain_budget=1000, withdraw=1e5)
    assert forced.cash >= 0 and "gain budget exceeded" in forced.summary()["events"]


def test_a_gain_that_is_about_to_turn_long_term_waits(small):
    sold = [
        rebalance(small, lots_of(small, [0.5] * 3, date), tracking_aversion=10).summary()[
            "turnover"
        ]
        for date in ("2024-01-05", "2024-06-03", "2023-12-01")
    ]
    assert sold[0] < sold[1] < sold[2]


def test_the_next_run_knows_the_lots_and_the_losses(small, tmp_path):
    lots = lots_of(small, [-2.0] * 4 + [0.1] * 6)
    first = rebalance(small, lots, as_of="2024-12-20")
    ht.save(first, tmp_path)
    blocked = set(first.tables()["blocked"]["ticker"])
    assert blocked
    for holdings in (first, tmp_path / "holdings.csv", tmp_path / "lots.csv"):
        second = rebalance(small, holdings, cash=first.cash, deposit=2e6, stocks=22)
        assert blocked.isdisjoint(second.orders.query("side == 'buy'")["ticker"])
        assert not second.summary()["disallowed"]
    with pytest.raises(ht.InputError, match="no cost"):
        rebalance(small, first.holdings)


def test_a_withdrawal_may_need_a_wash_sale_which_is_recorded(small):
    lots = lots_of(small, [-0.5] * 2)
    recent = lots.assign(date="2024-12-20", side="buy", account="IRA").drop(
        columns=["cost", "acquired"]
    )
    assert rebalance(small, lots, recent_trades=recent).orders.empty
    result = rebalance(small, lots, recent_trades=recent, withdraw=5e4).summary()
    assert result["disallowed"] > 0 and "wash sale" in result["events"]


def test_the_accounts_of_one_owner_do_not_wash_each_others_losses(small):
    losses = lots_of(small, [-2.0] * 10).assign(account="joint")
    accounts = pd.DataFrame(
        {"account": ["ira", "joint", "own"], "cash": [1e6, 0, 1e6], "tax": [None, "us", "us"]}
    )
    overlaps = []
    for owners in (["A", "A", "A"], ["A", "B", "C"]):
        result = ht.rebalance_accounts(
            small, accounts.assign(owner=owners), holdings=losses, as_of=LAST, recent_trades="none"
        )
        harvested = set(result["joint"].tables()["realised"].query("gain < 0")["ticker"])
        bought = {*result["ira"].orders["ticker"], *result["own"].orders["ticker"]}
        assert harvested
        overlaps.append(harvested & bought)
    assert not overlaps[0] and overlaps[1]
