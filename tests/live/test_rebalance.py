import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.market.market import Split

LAST = "2024-12-31"


def rebalance(market, strategy="sparse", **given):
    return ht.rebalance(market, strategy, **{"cash": 1e5, "as_of": LAST, "train": 380} | given)


@pytest.mark.parametrize(
    "shared",
    [
        {"strategy": "sparse", "min_fee": 1, "fee_per_share": 0.005, "min_trade": 100},
        {"strategy": "interval-te", "lot": 10, "cash_buffer": 500, "volatility_target": 0.1},
    ],
)
def test_24_chained_runs_equal_the_backtest_share_for_share(shared, tmp_path):
    market = ht.simulate_market(stocks=25, days=620, seed=4)
    market = replace(market, close=market.close.ffill(), adjusted=market.close.ffill())
    backtest = ht.track(market, train=100, hold="month", lag=0, capital=250_000, **shared)
    trades = backtest.trades
    signed = trades["shares"].where(trades["side"] == "buy", -trades["shares"])
    holdings, cash = None, 250_000
    assert len(backtest.windows) >= 24
    for month, date in enumerate(backtest.windows.index):
        result = ht.rebalance(market, holdings=holdings, cash=cash, as_of=date, train=100, **shared)
        ht.save(result, tmp_path / str(month))
        holdings, cash = tmp_path / str(month) / "holdings.csv", result.cash
        expected = signed[trades["date"] <= date].groupby(trades["ticker"]).sum()
        assert result.holdings.to_dict() == expected[expected != 0].to_dict()
    value = cash + result.holdings @ market.close.loc[date, result.holdings.index]
    assert value == pytest.approx(backtest.portfolio.value()[date], abs=1e-4)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    cash=st.integers(0, 10**8),
    withdraw=st.sampled_from([0, 20_000]),
    lot=st.sampled_from([0, 1, 10]),
    min_fee=st.sampled_from([0, 9.99]),
    buffer=st.sampled_from([0, 1234.56]),
)
def test_money_is_conserved_to_the_cent(small, seed, cash, withdraw, lot, min_fee, buffer):
    random = np.random.default_rng(seed)
    held = pd.Series(random.integers(200, 900, 6), random.choice(small.window().tickers, 6, False))
    rules = {"lot": lot, "min_fee": min_fee, "cash_buffer": buffer, "max_weight": 0.3}
    result = rebalance(small, holdings=held, cash=cash / 100, withdraw=withdraw, stocks=5, **rules)
    orders = result.orders.set_index("ticker")
    signs = orders["side"].map({"buy": 1, "sell": -1})
    outlays = (100 * (signs * orders["value"] + orders["fee"])).round().astype(int)
    assert cash - 100 * withdraw - outlays.sum() == round(100 * result.cash) >= round(100 * buffer)
    assert signs.is_monotonic_increasing
    np.testing.assert_allclose(orders["value"], orders["shares"] * orders["price"], atol=0.011)
    after = held.add(signs * orders["shares"], fill_value=0)
    assert result.holdings.to_dict() == pytest.approx(after[after != 0].to_dict())
    assert lot == 0 or (orders["shares"][signs > 0] % lot == 0).all()
    values = result.holdings * small.close.iloc[-1]
    assert values.max() <= 0.3 * result.summary()["value"] + 0.01


def test_leavers_are_sold_halts_are_kept_and_others_holdings_are_left_alone(small):
    left, halted, theirs = rebalance(small).holdings.index[:3]
    members, close = small.members.copy(), small.close.copy()
    members.loc[LAST, left], close.loc[LAST, halted] = False, np.nan
    market = replace(small, members=members, close=close, adjusted=close)
    held = {left: 10, halted: 20, theirs: 30, "GOLD": 1}
    with pytest.raises(ht.InputError, match="--not-ours GOLD"):
        rebalance(market, holdings=held)
    result = rebalance(market, holdings=held, not_ours=["gold", theirs])
    assert result.holdings.reindex(held).fillna(0).tolist() == [0, 20, 30, 1]
    assert not {halted, theirs} & set(result.orders["ticker"])
    assert f"Halt {halted}" in str(result.summary())
    assert result.summary()["value"] == pytest.approx(
        1e5 + close.ffill().iloc[-1][[left, halted]] @ [10, 20]
    )


def test_refusals(small):
    with pytest.raises(ht.InputError, match="end on 2024-12-31"):
        ht.rebalance(small, cash=1e5)
    with pytest.raises(ht.InputError, match="4 weekdays"):
        rebalance(small, as_of="2025-01-06")
    close = small.close.copy()
    close.iloc[-1, :10] = np.nan
    with pytest.raises(ht.InputError, match="looks incomplete"):
        rebalance(replace(small, close=close, adjusted=close))
    with pytest.raises(ht.InputError, match="holdings have short"):
        rebalance(small, holdings={"S03": -5})
    hedged = lambda *_: {"S03": 1.2, "S05": -0.2}  # noqa: E731
    with pytest.raises(ht.InputError, match="wants short"):
        rebalance(small, hedged)
    assert rebalance(small, hedged, allow_short=True).holdings["S05"] < 0
    with pytest.raises(ht.InputError, match="not a date"):
        rebalance(small, as_of="03/04/2024")


def test_the_amount_named_for_a_small_account_is_enough(small):
    with pytest.raises(ht.InputError, match="needs at least") as refusal:
        rebalance(small, cash=500)
    needed = float(str(refusal.value).split("at least ")[1].split(". ")[0].replace(",", ""))
    assert len(rebalance(small, cash=needed).orders) >= 9
    with pytest.raises(ht.InputError):
        rebalance(small, cash=needed - 1)


def test_a_split_since_the_holdings_is_noticed(small, tmp_path):
    first = rebalance(small, as_of="2024-12-20")
    ht.save(first, tmp_path)
    ticker, path = first.holdings.index[0], tmp_path / "holdings.csv"
    rescaled = small.close.assign(**{ticker: small.close[ticker] / 2})
    with pytest.raises(ht.InputError, match=f"{ticker} seems to have split"):
        rebalance(replace(small, close=rescaled), holdings=path, cash=0)
    listed = replace(small, splits=(Split(pd.Timestamp("2024-12-27"), ticker, 2.0),))
    for holdings in (path, first.holdings):
        with pytest.raises(ht.InputError, match=f"{ticker} split 2-for-1"):
            rebalance(listed, holdings=holdings, cash=0)
    assert rebalance(listed, holdings=first.holdings, holdings_date=LAST).cash >= 0
    assert "splits unchecked" in rebalance(small, holdings=first.holdings).summary()["events"]

    (first.holdings * np.where(first.holdings.index == ticker, 2, 1)).rename("shares").to_csv(path)
    assert (
        rebalance(replace(small, close=rescaled), holdings=path, cash=0).summary()["turnover"] < 0.1
    )


def test_awkward_tickers_stay_text_and_read_back(market_of, random_prices, tmp_path):
    market = market_of(random_prices(0, stocks=4))
    market = market_of(market.close.set_axis(["-B", "000001", "=1+1", "NA"], axis=1))
    given = {"cash": 1e5, "as_of": market.dates[-1], "train": 50, "stocks": 4}
    first = ht.rebalance(market, **given)
    ht.save(first, tmp_path)
    lines = (tmp_path / "orders.csv").read_text().splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == ["'-B", "000001", "'=1+1", "NA"]
    again = ht.rebalance(market, holdings=tmp_path / "holdings.csv", **given).summary()
    assert {p["ticker"]: p["shares_before"] for p in again["positions"]} == first.holdings.to_dict()


def test_the_command_is_repeatable_and_never_replaces_orders(hilotrack, market_files, tmp_path):
    def run(folder, *extra, status=0):
        arguments = [*market_files, "--as-of", LAST, "--out", tmp_path / folder, *extra]
        return hilotrack("rebalance", *arguments, status=status)

    def content(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).glob("[!.]*")}

    printed = run("a", "--cash", 1e5, "--json").stdout
    assert "Cash left" in run("b", "--cash", 1e5).stdout
    run("a", "--cash", 1e5)
    assert "will not be replaced" in run("a", "--cash", 2e5, status=2).stderr
    run("c", "--cash", 10, status=2)
    assert content("a") == content("b") and not (tmp_path / "c").exists()
    assert json.loads(printed) == json.loads(content("a")["summary.json"])
    assert content("a")["orders.csv"].startswith(b"ticker,side,shares,price,value,fee\n")


def test_announced_splits_stop_a_run_even_if_the_prices_do_not_show_them(small):
    first = rebalance(small, as_of="2024-12-20")
    ticker = first.holdings.index[0]

    def announcing(date):
        return replace(small, announced_splits=(Split(pd.Timestamp(date), ticker, 4.0),))

    with pytest.raises(ht.InputError, match=f"{ticker} split 4-for-1"):
        rebalance(announcing("2024-12-27"), holdings=first.holdings, holdings_date="2024-12-20")
    with pytest.raises(ht.InputError, match="after its last close"):
        rebalance(announcing("2025-01-02"), holdings=first, as_of="2025-01-02")
    assert not rebalance(announcing("2025-01-02"), holdings=first).summary()["events"]
    rescaled = replace(small, close=small.close.assign(**{ticker: small.close[ticker] / 4}))
    with pytest.raises(ht.InputError, match="seems to have split"):
        rebalance(rescaled, holdings=first)
    older = rebalance(rescaled, holdings=first.holdings, holdings_date="2024-12-20")
    assert "splits unchecked" in older.summary()["events"]


def halting(market, ticker):
    close = market.close.copy()
    close.loc["2024-12-30":, ticker] = np.nan
    return replace(market, close=close, adjusted=close)


@pytest.mark.parametrize("flow", [{"deposit": 4e5}, {"withdraw": 5e4}])
def test_money_moves_in_and_out_around_a_halted_holding(small, flow):
    first = rebalance(small, as_of="2024-12-20")
    market = halting(small, first.holdings.index[0])
    result = rebalance(market, holdings=first, cash=first.cash, **flow)
    positions = pd.DataFrame(result.summary()["positions"])
    assert result.cash < 500
    np.testing.assert_allclose(positions["weight_after"], positions["target"], atol=0.005)


def test_a_halt_does_not_make_a_tight_cap_impossible(small):
    held = 900 / small.close.iloc[-3][small.window().tickers[:10]]
    result = rebalance(
        halting(small, held.index[0]), holdings=held, cash=1000, max_weight=0.1, lot=0
    )
    assert result.targets.max() <= 0.1 + 1e-9 and result.targets.sum() == pytest.approx(
        0.9 + result.targets[held.index[0]]
    )
    assert "idle cash" in result.summary()["events"]


def test_a_typo_does_not_sell_what_is_not_ours(small):
    with pytest.raises(ht.InputError, match="Did you mean 'S03'"):
        rebalance(small, holdings={"S03": 10}, not_ours="S033")


def test_a_cap_that_forbids_a_single_lot_counts_towards_the_size_needed(market_of, random_prices):
    market = market_of(random_prices(0, stocks=4))
    market = market_of(100 * market.close / market.close.iloc[-1] * [1, 1, 1, 4])
    given = {"cash": 1000, "as_of": market.dates[-1], "train": 50, "stocks": 4}
    assert len(ht.rebalance(market, **given).orders) == 4
    with pytest.raises(ht.InputError, match="at least 1,334"):
        ht.rebalance(market, max_weight=0.3, **given)


def test_no_adjustment_is_made_that_is_not_worth_its_fee(small):
    first = rebalance(small, as_of="2024-12-20")
    given = {"holdings": first, "cash": 0, "reluctance": 0}
    cheap, dear = (rebalance(small, **given, min_fee=fee).orders for fee in (0, 50))
    assert 0 < cheap["value"].max() < 5000 and dear.empty


def test_a_cash_buffer_is_not_turnover(small):
    rules = {"cash_buffer": 20_000, "max_turnover": 0.05}
    first = rebalance(small, as_of="2024-12-20", **rules)
    assert not rebalance(small, holdings=first, cash=first.cash, **rules).summary()["events"]


def test_every_listed_split_reaches_the_market(small):
    splits = pd.DataFrame({"date": ["2024-12-27", "2025-01-02"], "ticker": "s03", "ratio": 4})
    market = ht.load(small.close, small.index, splits=splits)
    with pytest.raises(ht.InputError, match="S03 split 4-for-1 on 2024-12-27"):
        rebalance(market, holdings={"S03": 10}, holdings_date="2024-12-20")
    with pytest.raises(ht.InputError, match="S03 split on 2025-01-02"):
        rebalance(market, holdings={"S03": 160}, holdings_date="2025-01-02", as_of="2025-01-02")


def test_a_blank_lot_is_refused_and_a_starred_stock_is_not_cash(small, tmp_path):
    (tmp_path / "lots.csv").write_text("ticker,lot\nS03,10\nS05,\n")
    with pytest.raises(ht.InputError, match="no lot for S05"):
        rebalance(small, lots=tmp_path / "lots.csv")
    positions = rebalance(small, holdings={"S03**": 12, "SWEEP**": 99}).summary()["positions"]
    assert {p["ticker"]: p["shares_before"] for p in positions if p["shares_before"]} == {"S03": 12}


def test_a_namesake_in_not_ours_leaves_the_priced_stock_ours(small):
    def results(holdings, **given):
        orders = ht.rebalance(small, holdings=holdings, cash=0, as_of="2024-12-31", **given).orders
        return orders, ht.track(small, holdings=holdings, **given).trades

    with_namesake = results({"S03": 1000, "S03.DE": 900}, not_ours=["S03.DE"])
    for found, alone in zip(with_namesake, results({"S03": 1000}), strict=True):
        assert len(alone) and found.equals(alone)
