import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.live import batches, trading_day
from hilotrack.live.folder_names import folder_name

LAST = "2024-12-31"
ROWS = {
    "Ann": {"cash": 500, "deposit": 20_000, "mode": "cash-only"},
    "Bob": {"cash": 90.5, "withdraw": 5000, "stocks": 6, "max_weight": 0.3},
    "007": {"cash": 0, "mode": "liquidate"},
    "Dee": {"cash": 1e5, "never_sell": "S03", "strategy": "interval-te", "train": 200},
}


def table(rows=ROWS):
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("account").reset_index()


@pytest.fixture(scope="module")
def holdings(small):
    random, tickers = np.random.default_rng(0), small.window().tickers
    lots = [
        (account, ticker, random.integers(50, 400))
        for account in ROWS
        for ticker in ["S03", *random.choice(tickers.drop("S03"), 7, replace=False)]
    ]
    return pd.DataFrame(lots, columns=["account", "ticker", "shares"])


@pytest.fixture
def run(small, holdings):
    def run(rows=ROWS, market=small, **given):
        given = {"holdings": holdings, "as_of": LAST} | given
        return ht.rebalance_accounts(
            market, table(rows) if isinstance(rows, dict) else rows, **given
        )

    return run


def content(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_each_account_equals_its_single_run(run, small, holdings, tmp_path):
    result, totals = run(out=tmp_path / "many", html=True, min_fee=1), []
    for name, row in ROWS.items():
        own = holdings[holdings["account"] == name]
        single = ht.rebalance(small, holdings=own, as_of=LAST, min_fee=1, **row)
        ht.save(single, tmp_path / name)
        assert content(tmp_path / "many" / name) == content(tmp_path / name)
        assert result[name].orders.equals(single.orders)
        assert result.accounts["cash_left"][name] == single.cash
        totals.append(single.orders)
    expected = pd.concat(totals).groupby(["ticker", "side"])[["shares", "value"]].sum()
    blocks = pd.read_csv(tmp_path / "many/blocks.csv", index_col=["ticker", "side"])
    pd.testing.assert_frame_equal(blocks.sort_index(), expected)
    opened = ht.open_result(tmp_path / "many")
    assert str(opened) == str(result) and opened["007"].holdings.empty


def test_processes_a_cluster_and_a_later_save_give_the_same_files(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    run(out=tmp_path / "one")
    run(out=tmp_path / "two", jobs=2)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(
        host="127.0.0.1", protocol="tcp", processes=False, **options
    ) as cluster:
        run(out=tmp_path / "dask", scheduler=cluster.scheduler_address)
    ht.save(run(), tmp_path / "saved")
    expected = content(tmp_path / "one")
    assert "Bob/orders.csv" in expected and "Bob/report.html" not in expected
    for folder in ("two", "dask", "saved"):
        assert content(tmp_path / folder) == expected
    with pytest.raises(ht.InputError, match="will not be replaced"):
        ht.save(run(min_fee=5), tmp_path / "saved")
    assert content(tmp_path / "saved") == expected


def test_a_window_is_cut_once_and_an_owner_s_accounts_run_together(run, monkeypatch):
    cut, ran, last_window, run_batch = [], [], trading_day._last_window, batches._run_batch
    monkeypatch.setattr(trading_day, "_last_window", lambda *a: cut.append(a) or last_window(*a))
    run()
    assert len(cut) == 2  # Dee's is shorter

    def spy(shared, households):
        ran.append([job.name for household in households for job in household])
        return run_batch(shared, households)

    monkeypatch.setattr(batches, "_run_batch", spy)
    monkeypatch.setattr(batches, "_LARGEST_BATCH", 1)
    result = run(
        table().assign(owner=["Lee", "", "", "LEE"], tax=["us", "", "", ""], tax_aware=False)
    )
    assert ran == [["Ann", "Dee"], ["Bob"], ["007"]] and result.accounts["owner"]["Ann"] == "Lee"


def test_a_rerun_redoes_only_what_failed_and_replaces_no_orders(run, tmp_path, monkeypatch):
    first = run(ROWS | {"Bob": {"cash": "lots"}}, out=tmp_path)
    assert first.accounts["status"].eq("failed").tolist() == [False, True, False, False]
    assert "cash cannot be 'lots'" in str(first) and not (tmp_path / "Bob").exists()
    before, planned, plan = content(tmp_path), [], batches.trade_on_paper
    monkeypatch.setattr(
        batches, "trade_on_paper", lambda *a: planned.append(a[0].given.cash) or plan(*a)
    )

    second = run(out=tmp_path, as_of="2025-01-01")
    after = content(tmp_path)
    assert (
        planned == [90.5] and not second.summary()["failed"] and "all_orders-2.csv" in str(second)
    )
    assert all(after[name] == old for name, old in before.items() if "/" in name)
    assert after["all_orders.csv"] == before["all_orders.csv"]
    added = pd.read_csv(tmp_path / "all_orders-2.csv").drop(columns=["id", "account", "lots"])
    assert added.equals(second["Bob"].orders[added.columns])
    assert second.blocks.equals(run().blocks)
    run(out=tmp_path, as_of="2025-01-01")
    assert content(tmp_path) == after

    third = run(ROWS | {"Ann": ROWS["Ann"] | {"deposit": 50_000}}, out=tmp_path)
    assert "earlier orders stand" in third.accounts["error"]["Ann"]
    changed = {name for name, now in content(tmp_path).items() if now != after[name]}
    assert changed == {"accounts.csv", "summary.json"}
    only = run({"Bob": ROWS["Bob"]}, out=tmp_path)
    assert not only.summary()["failed"] and only.blocks.equals(second.blocks)
    renamed = run({"bob": ROWS["Bob"]}, out=tmp_path)
    assert "seems to be 'Bob'" in str(renamed) and renamed.blocks.equals(second.blocks)
    with pytest.raises(ht.InputError, match="has orders for 2024-12-31"):
        run(out=tmp_path, as_of="2024-12-30")
    (tmp_path / "Bob/orders.csv").write_text("mine")
    with pytest.raises(ht.InputError, match="edited"):
        run(out=tmp_path)


def test_an_interrupted_run_is_completed_and_reports_can_be_added(run, tmp_path):
    run(out=tmp_path / "whole", html=True)
    run(out=tmp_path / "part")
    shutil.rmtree(tmp_path / "part/Dee")
    for path in (tmp_path / "part").glob("*.*"):
        path.unlink()
    run(out=tmp_path / "part", html=True)
    assert content(tmp_path / "part") == content(tmp_path / "whole")


def test_no_account_is_passed_over(run, holdings):
    rows = {"ann": {"cash": 0}, "7": {"cash": 0}, "Bobb": {"cash": 1e5}, "New": {"cash": 1e5}}
    result = run(rows).accounts
    assert result["value"][["ann", "7"]].gt(1e4).all()
    assert result["attention"]["New"] == "no holdings" and result["orders"]["New"] == 10
    assert "has 'Bob'" in result["error"]["Bobb"]
    assert result["error"][["Bob", "Dee"]].str.contains("has no row").all()
    twice = run(table().assign(account=["Ann", "ANN", "7", "07"])).accounts
    assert twice["status"].eq("failed").all()
    with pytest.raises(ht.InputError, match="without an account"):
        run(holdings=holdings.drop(columns="account"))
    with pytest.raises(ht.InputError, match="must be a column"):
        run(deposit=5)


def test_one_account_s_fund_or_odd_cell_does_not_stop_the_others(run, holdings):
    gold = pd.concat([holdings, pd.DataFrame([{"account": "Bob", "ticker": "GOLD", "shares": 1}])])
    assert run(holdings=gold).accounts["status"].eq("failed").tolist() == [
        False,
        True,
        False,
        False,
    ]
    assert not run(holdings=gold, not_ours="GOLD").summary()["failed"]
    with pytest.raises(ht.InputError, match="Did you mean 'GOLD'"):
        run(holdings=gold, not_ours="GOLDD")
    odd = table().assign(max_weight=["#N/A", 15, None, None], strategy=[None, None, None, "x.toml"])
    assert run(odd).accounts["status"].eq("failed").tolist() == [True, True, False, True]


def test_names_stay_text_and_inside_the_folder(run, tmp_path):
    names = [
        "../up",
        str(tmp_path / "root"),
        "=1+1",
        "CON",
        "blocks.csv",
        "a/b",
        "a_b",
        "..",
        "Zoë",
    ]
    (out := tmp_path / "deep/out").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (out / "linked").symlink_to(tmp_path / "elsewhere")
    result = run({name: {"cash": 1e5} for name in [*names, "linked"]}, holdings=None, out=out)
    assert result.accounts["status"].tolist() == ["ok"] * len(names) + ["failed"]
    lists = list(tmp_path.rglob("orders.csv"))
    assert len(lists) == len(names) and all(path.parents[1] == out for path in lists)
    assert "\n'=1+1," in (out / "accounts.csv").read_text("utf-8")
    assert ht.open_result(out).accounts.index[:-1].tolist() == names


@settings(max_examples=40)
@given(st.text(min_size=1, max_size=300))
def test_any_name_gives_one_plain_folder(name):
    folder = folder_name(name)
    assert not set(folder) & set('/\\:*?"<>|\0\n') and len(folder.encode()) < 255
    assert folder[0] not in ".-" and folder[-1] not in ". "


def test_participation_counts_the_whole_block(run, small, tmp_path):
    volume = 5e6 / small.close
    thin = ht.rebalance(small, cash=1e5, as_of=LAST).targets.idxmax()
    volume[thin] /= 20
    market = replace(small, volume=volume)
    rows = {f"A{n}": {"cash": 1e5 * (1 + n)} for n in range(4)}
    given = {"market": market, "holdings": None, "max_participation": 0.1}
    result = run(rows, out=tmp_path, **given)
    blocks = result.blocks.set_index("ticker")["value"]
    assert 5000 < blocks[thin] <= 25_000.1 and blocks.max() <= 5e5
    assert result.accounts["cash_left"].max() < 500
    assert result.accounts["attention"].str.contains("shared cap").all()
    later = run(rows | {"Late": {"cash": 1e5}}, out=tmp_path, **given)
    assert later.blocks.set_index("ticker")["value"][thin] <= 25_000.1
    assert not later.summary()["failed"]

    leaving = pd.DataFrame({"account": ["Gone"], "ticker": thin, "shares": 10})
    mixed = run(rows | {"Gone": {"cash": 0, "mode": "liquidate"}}, **given | {"holdings": leaving})
    assert mixed["Gone"].holdings.empty
    assert mixed.blocks.query("ticker == @thin")["value"].sum() <= 25_000.1

    loose = run(rows, **given | {"market": replace(small, volume=1e3 * volume)})
    single = ht.rebalance(
        replace(small, volume=1e3 * volume), cash=1e5, as_of=LAST, max_participation=0.1
    )
    assert loose["A0"].orders.equals(single.orders)


def test_the_command(hilotrack, market_files, tmp_path):
    (tmp_path / "five.toml").write_text("format_version = 1\nstocks = 5\n")
    (tmp_path / "banned.csv").write_text("ticker\ns05\n")
    (tmp_path / "ann.csv").write_text("ticker,shares\nS03,100\nS05,100\n")
    (tmp_path / "code.py").write_text("raise SystemExit(9)")
    (tmp_path / "accounts.csv").write_text(
        "Clients, December\n\nAccount;Cash;Strategy;Max weight;Never hold;Holdings;Notes\n"
        "Ann;10.000,50;five.toml;25%;banned.csv;ann.csv;call first\n"
        f"Eve;1000,00;{tmp_path}/code.py:f;;;;\n"
    )
    common = ["rebalance", *market_files, "--as-of", LAST, "--set", "never_hold=S03"]
    many = [*common, "--accounts", tmp_path / "accounts.csv", "--out", tmp_path / "out"]
    assert json.loads(hilotrack(*many, "--json", status=1).stdout)["failed"] == 1
    assert "cannot run code" in hilotrack(*many, status=1).stdout
    ann = ht.open_result(tmp_path / "out/Ann")
    assert ann.summary()["cash_before"] == 10_000.5 and ann.targets.max() <= 0.25 + 1e-9
    assert len(ann.targets) == 5 and not {"S03", "S05"} & set(ann.holdings.index)
    single = hilotrack(*common, "--cash", 1e5, "--out", tmp_path / "out", status=2)
    assert "`rebalance --accounts`" in single.stderr
    hilotrack(*many[:-1], tmp_path, status=2)
    assert "Give --cash" in hilotrack(*common, "--out", tmp_path / "x", status=2).stderr
