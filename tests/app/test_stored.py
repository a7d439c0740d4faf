"""Files that a release wrote must keep opening. Add to `stored/`; never regenerate it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import hilotrack as ht

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*/summary.json")), ids=lambda p: p.parent.name
)
def test_run_folders_open_whole(path, tmp_path):
    ht.save(ht.open_result(path.parent), tmp_path)
    assert (
        json.loads(path.read_bytes()).items()
        <= json.loads((tmp_path / path.name).read_bytes()).items()
    )
    for table in path.parent.glob("*.csv"):
        assert table.read_bytes() == (tmp_path / table.name).read_bytes()


def test_holdings_and_strategy_files_still_run():
    result = ht.rebalance(
        ht.simulate_market(stocks=8, days=60),
        STORED / "v1/strategy.toml",
        holdings=STORED / "v1/rebalance/holdings.csv",
        cash=0,
        train=30,
        as_of="2024-12-31",
    )
    assert "S1" in result.holdings and 9000 < result.summary()["value"] < 11_000
    assert "splits unchecked" not in result.summary()["events"]


def test_a_taxed_run_of_the_release_is_continued_with_its_lots_amounts_and_losses():
    folder = STORED / "v1/taxed"
    old, market = ht.open_result(folder), ht.simulate_market(stocks=8, days=60)
    given = {"train": 30, "stocks": 4, "tax": "us", "mode": "cash-only", "min_trade": 1e6}
    new = ht.rebalance(market, holdings=folder / "holdings.csv", as_of="2024-12-31", **given)
    assert new.orders.empty and new.cash == old.cash and len(old.tables()["blocked"])
    assert new.summary()["tax_carried"] == pytest.approx(old.summary()["tax_carried"])
    for name in ("lots", "blocked", "recent_trades"):
        pd.testing.assert_frame_equal(new.tables()[name], old.tables()[name])
    opened = ht.rebalance(market, holdings=old, as_of="2024-12-31", **given)
    pd.testing.assert_frame_equal(opened.transactions, new.transactions)
