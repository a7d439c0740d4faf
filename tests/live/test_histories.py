"""A broker's history beside earlier runs, and one owner's accounts on the same day."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.market.market import Split

DATES = pd.bdate_range("2019-01-01", "2022-12-30", unit="us")
GIVEN = {"tax": "us", "cost_bps": 0, "train": 20}


@pytest.fixture(scope="module")
def flat(market_of):
    return market_of(pd.DataFrame(100.0, DATES, ["A", "B"]), 100 + np.arange(len(DATES)) % 2)


@pytest.fixture
def run(flat):
    def run(date, holdings, wanted="B", market=flat, **given):
        given = GIVEN | {"as_of": date, "holdings_date": date} | given
        return ht.rebalance(market, lambda *_: {wanted: 1}, holdings=holdings, **given)

    return run


@pytest.fixture
def batch(flat):
    def batch(date, rows, holdings=None, **given):
        given = GIVEN | {"as_of": date, "holdings_date": date, "recent_trades": "none"} | given
        table = pd.DataFrame(
            [{"account": name, "owner": "Ann", **row} for name, row in rows.items()]
        )
        return ht.rebalance_accounts(flat, table, lambda *_: {"B": 1}, holdings=holdings, **given)

    return batch


def lots(*rows):
    return pd.DataFrame(rows, columns=["ticker", "acquired", "shares", "cost"])


def trades(*rows):
    return pd.DataFrame(rows, columns=["date", "account", "ticker", "side", "shares", "gain"])


def years_result(result):
    carried = result.summary()["tax_carried"]
    return carried["short_term_realised"] + carried["long_term_realised"]


def test_the_losses_of_another_account_widen_no_budget(run, batch):
    held, given = lots(("A", "2019-03-01", 1000, 50_000)), {"cash": 0, "gain_budget": 10_000}
    spouses, unnamed = (trades(("2021-02-01", n, "B", "sell", 9, -20_000)) for n in ("Spouse", ""))
    with pytest.raises(ht.InputError, match="needs this year's gains"):
        run("2021-06-01", held, recent_trades=spouses, **given)
    first = run("2021-01-04", held, "A", cash=0, recent_trades="none")
    assert 9800 < years_result(run("2021-06-01", first, recent_trades=spouses, **given)) <= 10_000

    both = pd.concat(held.assign(account=name) for name in "XY")
    rows = {name: given | {"owner": name} for name in "XY"}
    errors = batch("2021-06-01", rows, both, recent_trades=unnamed).accounts["error"]
    assert errors.str.contains("needs this year's gains").all()


def test_a_budget_that_rests_on_a_history_says_where_that_starts(run):
    held, history = (
        lots(("A", "2019-03-01", 10, 500)),
        trades(("2021-05-20", "J", "B", "sell", 1, 7)),
    )
    result = run("2021-06-01", held, "A", cash=0, gain_budget=100, recent_trades=history)
    assert "start on 2021-05-20" in result.events.set_index("kind")["detail"]["gains from history"]
    assert years_result(result) == 7


def test_a_budget_does_not_rest_on_a_history_that_the_lots_show_to_be_cut(run):
    old, march, may = (("A", day, 10, 900) for day in ("2019-03-01", "2021-03-01", "2021-05-20"))
    sale, purchase = ("2021-05-20", "", "B", "sell", 1, 7), ("2021-05-20", "", "A", "buy", 10, None)

    def counted(held, *history):
        given = {"cash": 0, "gain_budget": 100, "recent_trades": trades(*history)}
        return years_result(run("2021-06-01", lots(*held), "A", **given))

    with pytest.raises(ht.InputError, match="needs this year's gains"):
        counted([old, march, may], sale, purchase)
    assert counted([old, march, may], ("2021-03-01", *purchase[1:]), sale, purchase) == 7
    assert counted([march, may], sale, purchase) == 7  # it was opened in March
    assert counted([old, march, may], sale) == 7  # a list of closed lots has no purchases


def test_a_ticket_lists_its_own_losses_and_the_latest_of_the_other_accounts(batch):
    held = pd.concat(lots(("A", "2019-03-01", 10, 2000)).assign(account=name) for name in "XYZ")
    result = batch("2021-03-01", {name: {"cash": 0} for name in "XYZ"}, held)
    losses = result["Z"].tables()["recent_trades"].query("side == 'sell'")
    assert sorted(losses["account"]) == ["", "Y"] and (losses["gain"] == -1000).all()
    assert result["Z"].tables()["blocked"]["until"].tolist() == [pd.Timestamp("2021-03-31")]


@pytest.mark.parametrize("days", [0, 3, 9])
def test_a_second_sale_counts_beside_the_fill_of_an_order(run, days):
    held = lots(("A", "2019-03-01", 40, 3200))
    first = run("2021-03-01", held, cash=0, recent_trades="none")
    fill, date = ("2021-03-01", "", "A", "sell", 40, 800), f"2021-03-{1 + days:02}"
    history = trades(fill, (date, "", "A", "sell", 400, 8000))
    assert years_result(run("2021-03-22", first, recent_trades=history)) == pytest.approx(8800)


def test_a_later_fill_counts_once_when_another_account_has_a_copy_of_its_order(batch, tmp_path):
    held = lots(("A", "2019-03-01", 100, 26_000)).assign(account="Y")
    batch("2021-03-01", {"Y": {"cash": 0}, "X": {"cash": 1000}}, held, out=tmp_path)
    trades(("2021-03-02", "Y", "A", "sell", 100, -15_000)).to_csv(history := tmp_path / "h.csv")
    lots(("B", "2021-03-02", 100, 10_000)).to_csv(export := tmp_path / "y.csv", index=False)
    rows = {"X": {"holdings": str(tmp_path / "X/holdings.csv")}}
    rows["Y"] = {"holdings": str(export), "cash": 0, "recent_trades": str(history)}
    assert years_result(batch("2021-03-22", rows)["Y"]) == -15_000


def test_a_purchase_that_was_filled_later_does_not_wash_its_own_sale(run, flat):
    falling = flat.close.copy()
    falling.loc["2021-03-05":, "A"] = 80
    market = replace(flat, close=falling, adjusted=falling)
    first, history = (
        run("2021-03-01", None, "A", cash=1e4),
        trades(("2021-03-03", "", "A", "buy", 100, None)),
    )
    result = run("2021-03-22", first, market=market, mode="liquidate", recent_trades=history)
    assert (years_result(result), result.summary()["disallowed"]) == (-2000, 0)


@pytest.mark.parametrize("order", ["XY", "YX"])
def test_an_order_to_sell_frees_no_loss_and_changes_no_lot_in_another_account(batch, order):
    held = lots(("A", "2021-05-20", 100, 10_500), ("A", "2019-03-01", 100, 20_000))
    held["account"] = ["X", "Y"]
    kept = batch("2021-06-01", {name: {"cash": 0} for name in order}, held)
    assert kept["Y"].orders.empty
    sold = batch("2021-06-01", {name: {"cash": 0, "mode": "liquidate"} for name in order}, held)
    assert sold["Y"].summary()["disallowed"] == 10_000
    lot = sold["X"].tables()["realised"].iloc[0]
    assert (lot["acquired"], lot["cost"]) == (pd.Timestamp("2021-05-20"), 10_500)


@pytest.mark.parametrize("order", ["XY", "YX"])
def test_a_folder_knows_the_days_orders_of_the_owners_other_accounts(batch, run, order, tmp_path):
    held = lots(("A", "2019-03-01", 100, 20_000), ("B", "2019-03-01", 100, 20_000))
    held["account"] = ["X", "Y"]
    rows = {"X": {"cash": 0}, "Y": {"cash": 0}}
    batch("2021-06-01", {name: rows[name] for name in order}, held, out=tmp_path)
    alone = run("2021-06-15", tmp_path / "Y/holdings.csv", "A", deposit=5000)
    assert alone.orders.empty  # X has sold A at a loss, and bought B


@pytest.mark.parametrize("file", ["holdings.csv", "lots.csv"])
def test_the_next_batch_adds_another_accounts_washed_loss_to_the_lot(batch, file, tmp_path):
    held = lots(("B", "2019-03-01", 100, 15_000)).assign(account="Y")
    batch("2021-06-01", {"X": {"cash": 1e4}, "Y": {"cash": 0}}, held, out=tmp_path / "a")
    rows = {name: {"holdings": str(tmp_path / "a" / name / file)} for name in "XY"}
    rows["Y"] |= {"mode": "liquidate"}
    batch("2021-06-08", rows, out=tmp_path / "b")
    rows = {"X": {"holdings": str(tmp_path / "b/X" / file)}}
    assert batch("2021-06-15", rows)["X"].tables()["lots"]["cost"].tolist() == [15_000]


def test_a_saturdays_orders_block_as_long_as_its_losses(run, tmp_path):
    held = lots(("A", "2019-03-01", 10, 2000))
    ht.save(run("2020-02-29", held, cash=0, recent_trades="none"), tmp_path)
    assert run(
        "2020-04-01", None, "A", cash=1e4, recent_trades=tmp_path / "orders.csv"
    ).orders.empty


def test_a_runs_recent_trades_are_in_the_shares_as_traded(run, flat):
    market = replace(flat, announced_splits=(Split(pd.Timestamp("2021-05-25"), "A", 3.0),))
    history = trades(("2021-05-20", "IRA", "A", "buy", 10, None))
    result = run("2021-06-01", None, market=market, cash=1e4, recent_trades=history)
    assert result.tables()["recent_trades"].query("ticker == 'A'")["shares"].tolist() == [10]


def test_a_carried_loss_that_is_stated_again_keeps_the_next_years(run):
    given = {"long_term_loss_carried": 500}
    held = lots(("A", "2019-03-01", 100, 30_000))
    december = run("2020-12-01", held, cash=0, recent_trades="none", **given)
    january = run("2021-01-29", december, **given)
    assert january.summary()["tax_carried"]["long_term_loss_carried"] == 17_500


def test_lots_outlast_a_month_apart_and_lost_shares_get_a_notice(run, tmp_path):
    held = lots(("A", "2019-03-01", 100, 3000))
    first = run("2021-03-01", held, "A", cash=0, recent_trades="none")
    ht.save(apart := run("2021-04-01", first, not_ours="A", deposit=1000), tmp_path)
    assert run("2021-05-03", apart, mode="liquidate").tables()["realised"]["gain"].sum() == 7000
    (tmp_path / "holdings.csv").write_text("ticker,shares\nB,10\n")
    assert "shares gone" in run("2021-05-03", tmp_path / "holdings.csv").summary()["events"]


def test_edited_transactions_stop_a_chain(run, tmp_path):
    ht.save(run("2021-03-01", None, cash=1e4), tmp_path)
    path = tmp_path / "transactions.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(ht.InputError, match="was edited or removed"):
        run("2021-04-01", tmp_path / "lots.csv")


def test_no_account_is_listed_again_and_no_list_takes_a_used_name(batch, tmp_path):
    def listed(names):
        batch("2021-06-01", {n: {"cash": 1e4, "owner": n} for n in names}, out=tmp_path / "out")
        return sorted(path.name for path in tmp_path.glob("out/all_orders*"))

    assert listed("X") == ["all_orders.csv"]
    (tmp_path / "out/all_orders.csv").rename(tmp_path / "sent.csv")
    assert listed("XY") == ["all_orders-2.csv"]
    shutil.rmtree(tmp_path / "out/Y")
    with pytest.raises(ht.InputError, match="could be listed twice"):
        listed("XY")


def test_an_order_format_can_be_added_to_a_folder(run, tmp_path):
    ht.save(result := run("2021-03-01", None, cash=1e4), tmp_path)
    ht.save(result, tmp_path, order_format="ibkr")
    assert "BUY,100,B" in (tmp_path / "orders-ibkr.csv").read_text()


@pytest.mark.parametrize("name", ["cash_buffer", "gain_budget", "withdraw"])
def test_an_amount_is_not_a_percentage(hilotrack, market_files, name, tmp_path):
    given = (
        "--as-of",
        "2024-12-31",
        "--out",
        tmp_path,
        "--cash",
        1e5,
        "--tax",
        "us",
        "--set",
        f"{name}=2%",
    )
    assert "not a percentage" in hilotrack("rebalance", *market_files, *given, status=2).stderr
