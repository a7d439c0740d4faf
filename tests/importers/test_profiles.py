"""Every built-in profile, on its samples. All figures are invented.

A sample's name starts with its profile's. Its positions are 100 AAPL and 300 INTC; its trades are
a sale of 40 HON and, but for closed lots, a purchase of 150 INTC, both on 2022-12-19; and a fund's
weights are 60% AAPL and 40% MSFT.
"""

import csv
import io
import random
from pathlib import Path

import pytest

import hilotrack as ht
from hilotrack.accounts.days import as_date
from hilotrack.accounts.holdings import by_account, match_holdings, sound
from hilotrack.accounts.tax.reported import reported_trades
from hilotrack.core.tickers import require_matches
from hilotrack.importers import ReadOptions, read_holdings
from hilotrack.importers.lists.universe import read_index_weights
from hilotrack.importers.profile import (
    BROKERS_KINDS,
    PLAIN,
    Profile,
    built_in,
    built_in_names,
    profile_for,
)

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.csv"))
TICKERS, MARKET = ["AAPL", "HON", "INTC", "MSFT"], ht.simulate_market(stocks=4, days=30)
SALE, PURCHASE = ("2022-12-19", "HON", "sell", 40), ("2022-12-19", "INTC", "buy", 150)
EXPECTED = {
    "positions": [{"AAPL": 100, "INTC": 300}],
    "history": [SALE, PURCHASE],
    "closed lots": [SALE],
    "fund": {"AAPL": 0.6, "MSFT": 0.4},
}
by_name = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


def rows_of(sample):
    return list(csv.reader(io.StringIO(sample.read_text(encoding="utf-8"), newline="")))


def layout_of(row):
    return profile_for([cell.strip() for cell in row], (*BROKERS_KINDS, "fund"), ())


def layouts_of(sample):
    return [layout for layout in map(layout_of, rows_of(sample)) if layout is not PLAIN]


def kinds_of(sample):
    if sample.stem.startswith("plain"):
        return ["positions" if sample.stem.endswith("lots") else "history"]
    return sorted({each.kind for each in layouts_of(sample)} & EXPECTED.keys())


def read(path, kind):
    """Return the quantities that a run would take from a file, or raise the error that stops it."""
    if kind == "fund":
        weights = read_index_weights(path, ReadOptions()).iloc[-1].round(9)
        require_matches(weights.index, TICKERS, "The fund")
        return weights.to_dict()
    if kind == "positions":
        accounts = by_account(read_holdings(path)).values()
        return [match_holdings(sound(rows), MARKET, TICKERS, (), "It").ours for rows in accounts]
    trades = reported_trades([path], TICKERS)
    sides = {"reported_buy": "buy", "reported_sale": "sell"}
    return sorted((str(as_date(t.date)), t.ticker, sides[t.type], t.shares) for t in trades)


@by_name
def test_a_sample_is_read_by_its_own_profile(sample):
    names = {each.name for each in layouts_of(sample)}
    own = [built_in(name)[0]["name"] for name in built_in_names() if sample.stem.startswith(name)]
    assert sorted(names) == own and kinds_of(sample)
    for kind in kinds_of(sample):
        assert read(sample, kind) == EXPECTED[kind]
    assert ht.check(sample).summary()["profile"] == (own or ["plain"])[0]


def test_every_layout_of_a_broker_or_a_fund_has_a_sample():
    sampled = [layout for sample in SAMPLES for layout in layouts_of(sample)]
    layouts = [Profile(**each) for name in built_in_names() for each in built_in(name)]
    lacking = [p for p in layouts if p.kind not in ("prices", "rates") and p not in sampled]
    assert [(each.name, each.recognise) for each in lacking] == []


def tables_of(sample):
    """Return the places of each table's header and of its rows, which are as wide as that."""
    rows, tables = rows_of(sample), []
    for place, row in enumerate(rows):
        if layout_of(row) is not PLAIN or (place == 0 and sample.stem.startswith("plain")):
            tables.append([place])
        elif tables and len(row) >= len(rows[tables[-1][0]]) - 1:
            tables[-1].append(place)
    return tables


def mutated(sample, chance):
    """Rename, drop, move or repeat one or two columns, in every table that has them."""
    rows, tables = rows_of(sample), tables_of(sample)
    for _ in range(chance.choice([1, 1, 2])):
        header = list(rows[chance.choice(tables)[0]])
        column, to = chance.randrange(len(header)), chance.randrange(len(header))
        change = chance.choice(["rename", "drop", "move", "repeat"])
        title = chance.choice(["Xq", "Amount", "Position", "Total", "Value", "Type", "Size", ""])
        for table in (table for table in tables if rows[table[0]] == header):
            for row in (rows[place] for place in table):
                row += [""] * (len(header) - len(row))
                if change == "repeat":
                    row.insert(to, row[column])
                elif change == "move":
                    row.insert(to, row.pop(column))
                elif change == "drop":
                    del row[column]
            if change == "rename":
                rows[table[0]][column] = title
    return rows


@by_name
def test_changed_columns_give_the_same_quantities_or_a_refusal(sample, tmp_path):
    outcomes, path = set(), tmp_path / "2022-12-30.csv"
    for seed in range(30):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(mutated(sample, random.Random(f"{sample.stem} {seed}")))
        for kind in kinds_of(sample):
            try:
                found = read(path, kind)
            except ht.InputError:
                outcomes.add("refused")
                continue
            outcomes.add("same")
            assert found == EXPECTED[kind], f"seed {seed}"
    assert "same" in outcomes
