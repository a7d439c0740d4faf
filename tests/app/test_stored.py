"""Files that a release wrote must keep opening. Add to `stored/`; never regenerate it."""

import json
from pathlib import Path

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
