"""What one run must know of those before it, and of the broker's history."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.market.market import Split

CASES = Path(__file__).parents[1] / "cases"
DATES = pd.bdate_range("2019-01-01", "2022-12-30", unit="us")
TRADE = ["date", "account", "ticker", "side", "shares", "gain"]


@pytest.fixture(scope="module")
def steps(market_of):
    """Build a market in which each stock costs 100, until the date from which it costs another."""

    def build(**changes):
        close = pd.DataFrame(100.0, DATES, sorted({"A", "B", *changes}))
        for ticker, prices in changes.items():
            for date, price in prices.items():
                close.loc[date:, ticker] = price
        return market_of(close, 100 + np.arange(len(DATES)) % 2)

    return build


def run(market, date, holdings, wanted, **given):
    given = {"tax": "us", "cost_bps": 0, "train": 20, "holdings_date": date} | given
    return ht.rebalance(market, lambda *_: wanted, holdings=holdings, as_of=date, **given)


def lots(*rows):
    return pd.DataFrame(rows, columns=["ticker", "acquired", "shares", "cost"])


def trades(*rows):
    return pd.DataFrame(rows, columns=TRADE)


def gain(result):
    return result.summary()["realised_short_term"] + result.summary()["realised_long_term"]


@pytest.mark.parametrize("stated", [{"long_term_loss_carried": 500}, {"long_term_realised": 0}])
def test_stating_one_amount_keeps_the_others(steps, stated):
    market, given = steps(A={"2019-06-03": 200}), {"gain_budget": 10_000, **stated}
    last, total = run(market, "2019-03-01", None, {"A": 1}, cash=1e5, **given), 0
    for date in pd.date_range("2021-01-01", periods=12, freq="BME"):
        last = run(market, date, last, {"B": 1}, **given)
        total += gain(last)
    assert 9800 < total <= 10_000
    assert last.summary()["tax_carried"]["long_term_realised"] == total


def test_a_new_amount_replaces_the_total_so_far(steps):
    market, given = steps(A={"2019-06-03": 200}), {"gain_budget": 10_000}
    first = run(market, "2019-03-01", None, {"A": 1}, cash=1e5, **given)
    second = run(market, "2021-01-29", first, {"B": 1}, **given)
    third = run(market, "2021-02-26", second, {"B": 1}, long_term_realised=7000, **given)
    assert 2800 < gain(third) <= 3000


def test_the_gains_in_a_history_count_and_unknown_gains_stop(steps):
    held = lots(("A", "2019-03-01", 1000, 50_000))

    def sold(**given):
        """Round the gain up, since whole shares leave a little of the budget."""
        result = run(steps(), "2021-06-01", held, {"B": 1}, cash=0, gain_budget=10_000, **given)
        return 200 * np.ceil(round(gain(result), 2) / 200)

    earlier = ("2020-11-02", "", "B", "sell", 10, 7000), ("2021-02-01", "", "B", "sell", 10, 6000)
    assert sold(recent_trades=trades(*earlier)) == 4000
    assert sold(recent_trades=trades(*earlier, ("2021-02-01", "IRA", "A", "sell", 1, 999))) == 4000
    assert sold(recent_trades=trades(*earlier), long_term_realised=1000) == 3000
    assert sold(recent_trades=trades(earlier[0])) == 10_000
    assert sold(recent_trades="none", short_term_realised=0) == 10_000
    without_result = trades(("2021-02-01", "", "B", "sell", 10, None))
    for history in ("none", without_result, trades(("2021-05-20", "", "B", "buy", 10, None))):
        with pytest.raises(ht.InputError, match="needs this year's gains"):
            sold(recent_trades=history)


def test_a_brokers_lots_need_a_history(steps):
    held, loss = lots(("A", "2019-03-01", 10, 500)), trades(("2021-05-16", "", "B", "sell", 5, -90))
    with pytest.raises(ht.InputError, match="Give recent_trades"):
        run(steps(), "2021-06-01", held, {"B": 1}, cash=1e4)
    assert (
        "B" in run(steps(), "2021-06-01", held, {"B": 1}, cash=1e4, recent_trades="None").holdings
    )
    assert (
        "B" not in run(steps(), "2021-06-01", held, {"B": 1}, cash=1e4, recent_trades=loss).holdings
    )


def test_the_losses_of_a_saturdays_run_count_from_monday(steps):
    held = lots(("A", "2019-03-01", 10, 2000))
    result = run(steps(), "2020-02-29", held, {"B": 1}, cash=0, recent_trades="none")
    assert result.tables()["blocked"].to_numpy().tolist() == [["A", pd.Timestamp("2020-04-01")]]
    assert "A" not in run(steps(), "2020-04-01", result, {"A": 1}).holdings
    assert "A" in run(steps(), "2020-04-02", result, {"A": 1}).holdings


def test_a_later_fill_in_the_history_blocks_longer_and_counts_once(steps):
    held = lots(("A", "2019-03-01", 10, 2000))
    first = run(steps(), "2020-03-02", held, {"B": 1}, cash=0, recent_trades="none")
    for filled, until in (("2020-03-02", "2020-04-01"), ("2020-03-04", "2020-04-03")):
        history = trades((filled, "", "A", "sell", 10, -1000))
        second = run(steps(), "2020-03-20", first, {"B": 1}, recent_trades=history)
        assert second.tables()["blocked"]["until"].tolist() == [pd.Timestamp(until)]
        assert second.summary()["tax_carried"]["long_term_realised"] == -1000


def test_two_batches_in_one_folder_list_no_order_twice(small, tmp_path):
    def batch(names):
        accounts = pd.DataFrame({"account": list(names), "cash": [1e5 + ord(n) for n in names]})
        return ht.rebalance_accounts(small, accounts, as_of="2024-12-31", out=tmp_path)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(batch, ["AB", "CD"]))
    result = batch("AB")
    listed = pd.concat(map(pd.read_csv, tmp_path.glob("all_orders*.csv")))
    assert listed["id"].is_unique and not listed.duplicated(["account", "ticker"]).any()
    assert listed.groupby("account").size().to_dict() == dict.fromkeys("ABCD", 10)
    assert listed["value"].sum() == pytest.approx(result.blocks["value"].sum())
    assert not list(tmp_path.glob("blocks-*"))


def test_an_owner_that_is_added_later_is_noticed(steps, tmp_path):
    held = lots(("A", "2019-03-01", 100, 20_000)).assign(account="Joint")
    accounts = pd.DataFrame({"account": ["Joint", "IRA"], "cash": [0, 1e4], "tax": ["us", "none"]})
    given = {"holdings": held, "as_of": "2021-06-01", "out": tmp_path, "train": 20}

    def batch(table):
        strategy = lambda _, holdings: {"B": 1} if len(holdings) else {"A": 1}  # noqa: E731
        return ht.rebalance_accounts(steps(), table, strategy, recent_trades="none", **given)

    assert batch(accounts)["IRA"].orders["ticker"].tolist() == ["A"]
    assert "input has changed" in batch(accounts.assign(owner="Ann")).accounts["error"]["IRA"]


def test_a_purchase_washes_only_one_loss(steps):
    history = trades(
        ("2021-05-20", "Joint", "A", "sell", 100, -2000),
        ("2021-05-28", "IRA", "A", "buy", 100, None),
    )
    held, given = lots(("A", "2021-01-04", 100, 12_000)), {"cash": 0, "recent_trades": history}
    for mode in ("rebalance", "liquidate"):
        result = run(steps(), "2021-06-03", held, {"B": 1}, mode=mode, **given)
        assert (gain(result), result.summary()["disallowed"]) == (-2000, 0)
        assert result.summary()["tax_carried"]["short_term_realised"] == -2000


@pytest.mark.parametrize("acquired", ["2021-05-25", "2021-02-01"], ids=["true date", "adjusted"])
@pytest.mark.parametrize("marked", [False, True])
def test_a_lot_that_a_wash_adjusted_takes_the_loss_once(steps, acquired, marked):
    history = trades(
        ("2021-05-20", "", "A", "sell", 50, -500), ("2021-05-25", "", "A", "buy", 50, None)
    )
    history["disallowed"] = [500 * marked, None]
    held, given = lots(("A", acquired, 50, 5500)), {"cash": 5000, "recent_trades": history}
    result = run(steps(), "2021-06-03", held, {"A": 1}, tax_aware=False, **given)
    assert result.tables()["lots"]["cost"].tolist() == [5500, 5000]
    assert result.summary()["tax_carried"]["short_term_realised"] == 0


def test_a_purchase_that_may_be_the_shares_sold_leaves_the_loss_open(steps):
    history = trades(
        ("2021-05-10", "", "A", "buy", 50, None), ("2021-05-20", "", "A", "sell", 50, -500)
    )
    result = run(steps(), "2021-06-03", None, {"A": 1}, cash=5000, recent_trades=history)
    assert result.orders.empty


@pytest.mark.parametrize("through_files", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_chain_equals_one_continuous_ledger(
    market_of, random_prices, seed, through_files, tmp_path
):
    market = market_of(random_prices(seed, days=100, stocks=3).round(2))

    def restless(window, _):
        weights = np.random.default_rng(window.day).dirichlet([1] * 3)
        return dict(zip(window.tickers, weights, strict=True))

    given = {"train": 20, "tax": "us", "tax_aware": False}
    whole = ht.track(market, restless, hold=6, lag=0, capital=1e5, **given)
    last, cash = None, {"cash": 1e5}
    for date in whole.windows.index:
        result = last = ht.rebalance(market, restless, holdings=last, as_of=date, **cash, **given)
        if through_files:
            ht.save(result, folder := tmp_path / f"{date:%F}")
            last = folder / ("lots.csv" if date.day % 2 else "holdings.csv")
        cash = {}
    assert whole.summary()["disallowed"] > 0
    pd.testing.assert_frame_equal(result.tables()["lots"], whole.tables()["lots"])
    years = (each.tables()["tax_years"].iloc[:, :8] for each in (result, whole))
    pd.testing.assert_frame_equal(*years)


def test_a_wash_in_january_changes_what_december_carries(steps):
    held = lots(("A", "2020-06-01", 100, 15_023))
    december = run(steps(), "2020-12-21", held, {"B": 1}, cash=0, recent_trades="none")
    january = run(steps(), "2021-01-04", december, {"B": 1})
    assert january.summary()["tax_carried"]["short_term_loss_carried"] == 2023
    repurchase = trades(("2021-01-06", "IRA", "A", "buy", 100, None))
    for given in ({"tax_aware": False}, {"recent_trades": repurchase}):
        last = run(steps(), "2021-01-06", january, {"A": 1}, **given)
        assert last.summary()["tax_carried"]["short_term_loss_carried"] == 0
        assert last.events["kind"].eq("wash sale").sum() == 1


@pytest.mark.parametrize("is_adjusted", [True, False])
def test_a_split_inside_the_thirty_days_and_a_loss_that_an_ira_washes(steps, is_adjusted):
    market = steps(TSLA={"2019-01-01": 274.42})
    listed = (Split(*pd.read_csv(CASES / "split_list.csv", parse_dates=["date"]).iloc[0]),)
    market = replace(market, announced_splits=listed)
    if not is_adjusted:
        close = market.close.copy()
        close.loc[:"2022-08-24", "TSLA"] *= 3
        market = replace(market, close=close, splits=listed)
    given = {"cash": 0, "mode": "liquidate", "recent_trades": CASES / "split_trades.csv"}
    result = run(market, "2022-09-06", CASES / "split_lots.csv", {}, **given)
    assert result.summary()["disallowed"] == pytest.approx(3217.40)
    assert "lost for good" in result.events.set_index("kind")["detail"]["wash sale"]


def test_a_large_payout_is_a_transaction_and_a_notice(steps):
    market = replace(steps(A={"2020-06-01": 73}), adjusted=steps().close)
    rules = {"train": 20, "hold": 400, "capital": 1e5, "cost_bps": 0, "tax": "us", "end": "2020-07"}
    whole = ht.track(market, lambda *_: {"A": 1}, start="2020-05", **rules)
    first = run(market, "2020-05-04", None, {"A": 1}, cash=1e5)
    for result in (whole, run(market, "2020-07-01", first, {"A": 1})):
        payouts = result.transactions.query("type == 'return_of_capital'")
        assert payouts[["ticker", "amount"]].to_numpy().tolist() == [["A", 27_000]]
        assert result.events["kind"].eq("large payout").sum() == 1
        assert result.tables()["lots"]["cost"].sum() == 73_000


@pytest.mark.parametrize(
    "text",
    [
        'Symbol,Quantity,Market Value\nA,10,1000\nCash & Cash Investments,--,"$25,000.00"',
        "ticker,shares\nA,10\nCASH,25000",
        "ticker,shares,cash\nA,10,25000",
    ],
)
def test_the_files_cash_is_the_default_and_another_amount_stops(steps, tmp_path, text):
    (path := tmp_path / "positions.csv").write_text(text)
    assert run(steps(), "2021-06-01", path, {"A": 1}, tax=None).summary()["cash_before"] == 25_000
    assert len(run(steps(), "2021-06-01", path, {"A": 1}, tax=None, cash=25_000).orders) == 1
    for cash in (250_000, 2500):
        with pytest.raises(ht.InputError, match=r"cash in the holdings is 25,000\.00"):
            run(steps(), "2021-06-01", path, {"A": 1}, tax=None, cash=cash)
    with pytest.raises(ht.InputError, match="cash is required"):
        run(steps(), "2021-06-01", {"A": 10}, {"A": 1}, tax=None)


def test_each_row_of_the_tax_years_covers_its_year(steps):
    market = steps(A={"2020-03-02": 90}, B={"2020-06-01": 80})
    last = run(market, "2020-01-02", None, {"A": 1}, cash=1e5)
    for date, wanted in (("2020-03-02", "B"), ("2020-06-01", "A"), ("2021-01-04", "A")):
        last = run(market, date, last, {wanted: 1})
    years = last.tables()["tax_years"].set_index("year")
    assert years["short_term_realised"].to_dict() == {2020: -28_000, 2021: 0}
    assert years["tax_saved"].tolist() == pytest.approx([28_000 * 0.408, 0])


def test_a_ticker_with_a_line_separator_survives_a_rerun(market_of, random_prices, tmp_path):
    close = pd.DataFrame(random_prices(0, 60, 2), DATES[:60], ["A\u2028B", "C"])
    accounts, given = pd.DataFrame({"account": ["Ann"], "cash": 1e5}), {"train": 20, "stocks": 2}
    first, again = (
        ht.rebalance_accounts(market_of(close), accounts, as_of=DATES[59], out=tmp_path, **given)
        for _ in range(2)
    )
    assert "A\u2028B" in set(again.orders["ticker"]) and again.blocks.equals(first.blocks)


def test_edits_to_a_runs_files_become_transactions(steps, tmp_path):
    market = steps()
    ht.save(run(market, "2021-06-01", None, {"A": 0.5, "B": 0.5}, cash=1e4), tmp_path)
    (tmp_path / "holdings.csv").write_text("ticker,shares\nA,100\nB,50\n")
    listed = (Split(pd.Timestamp("2021-06-10"), "A", 2.0),)
    halved = market.close.assign(A=50.0)
    split = replace(market, close=halved, adjusted=halved, announced_splits=listed)
    given = {"mode": "cash-only", "holdings_date": None}
    after = run(split, "2021-07-01", tmp_path / "holdings.csv", {}, **given)
    assert after.tables()["lots"][["shares", "cost"]].to_numpy().tolist() == [
        [100, 5000],
        [50, 5000],
    ]
    with pytest.raises(ht.InputError, match=r"no cost.* for A"):
        run(market, "2021-07-01", tmp_path / "holdings.csv", {}, **given)
    (tmp_path / "lots.csv").write_text("ticker,acquired,shares,cost\nA,2021-06-02,100,9000\n")
    edited = run(market, "2021-07-01", tmp_path / "holdings.csv", {}, **given)
    assert edited.tables()["lots"]["cost"].tolist() == [9000, 5000]
