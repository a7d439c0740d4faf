import json
from pathlib import Path

import pandas as pd
import pytest

from hilotrack.accounts.days import as_date
from hilotrack.accounts.tax.reported import reported_trades
from hilotrack.core.errors import InputError
from hilotrack.importers import ReadOptions
from hilotrack.importers.brokers.trades import read_trades

CASES = Path(__file__).parents[1] / "cases"
BUY, SALE = "2024-06-14 AAA buy 10", "2024-06-20 BBB sell 5"
FILES = {
    "plain": ("date,ticker,side,shares\n2024-06-14,AAA,buy,10\n2024-06-20,BBB,sell,5", [BUY, SALE]),
    "signed": ("Date;Symbol;Qty\n14.06.2024;AAA;10\n20.06.2024;BBB;5-", [BUY, SALE]),
    "history": (
        "Transactions for account 123\nDate,Action,Symbol,Description,Quantity,Price,Amount\n"
        "06/21/2024,Stock Split,CCC,Third,40,,\n06/21/2024,Reinvest Dividend,CCC,Third,,,$4.00\n"
        "06/22/2024 as of 06/20/2024,Sell,BBB,Second,5,$8.00,$40.00\n"
        "06/14/2024,Reinvest Shares,AAA,First,10,$5.00,-$50.00\nTransactions Total,,,,,,-$6.00",
        [BUY, SALE],
    ),
    "sentences": (
        "Run Date,Action,Symbol,Type,Quantity\n06/14/2024,YOU BOUGHT TAX CO (AAA),AAA,Cash,10\n"
        "06/17/2024,DIVIDEND RECEIVED BEST BUY,CCC,Cash,0.000\n"
        "06/20/2024,YOU SOLD SECOND (BBB),BBB,Cash,-5\n\nThis is not an official record of ours.",
        [BUY, SALE],
    ),
    "closed lots": (
        "Symbol,Closed Date,Opened Date,Quantity,Proceeds,Cost Basis (CB),Gain/Loss (%),"
        "Gain/Loss ($),Disallowed Loss\nBBB,06/20/2024,01/16/2024,10,$80,$100,-15%,($10),$10",
        [f"{SALE} -10"],
    ),
    "realised": (
        "date,ticker,acquired,shares,proceeds,cost,gain,term,disallowed\n"
        "2024-06-20,BBB,2024-01-16,5,40,50,-10,short,0\n"
        "2024-06-20,CCC,2024-01-16,5,40,50,-10,short,10",
        [f"{SALE} -10"],
    ),
    "none": ("date,account,ticker,side,shares,gain,acquired", []),
}


def lines(*sources, **options):
    return [
        f"{as_date(t.date)} {t.ticker} {'buy' if t.type == 'reported_buy' else 'sell'} {t.shares:g}"
        + ("" if t.cost is None else f" {t.amount - t.cost:g}")
        for t in reported_trades([read_trades(sources, ReadOptions(**options))], ())
        if t.type != "reported_wash"
    ]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="trades.csv"):
        (tmp_path / name).write_text(text + "\n")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", FILES)
def test_layouts(saved, name):
    assert lines(saved(FILES[name][0])) == FILES[name][1]


def test_the_trades_among_a_statements_tables():
    assert lines(CASES / "ibkr_activity.csv") == ["2024-06-14 QAAA buy 10"]
    assert lines(CASES / "vanguard_two_sections.csv")[1:] == ["2024-06-20 QBBB buy 0.5"]


def test_our_orders_are_dated_by_their_run_and_counted_once(saved):
    orders = saved("ticker,side,shares,price,value,fee\nBBB,sell,5,8,40,0", "orders.csv")
    saved(json.dumps({"date": "2024-06-19", "settings": {"as_of": "2024-06-20"}}), "summary.json")
    assert lines(orders) == [SALE]
    assert lines(saved(FILES["realised"][0]), orders) == [f"{SALE} -10"]


def test_equal_trades_of_two_accounts_both_count():
    one = pd.DataFrame({"date": ["2024-06-14"], "ticker": "AAA", "side": "buy", "shares": 10})
    assert lines(one.assign(account="x"), one.assign(account="y")) == [BUY, BUY]
    assert lines(one.assign(account="x"), one) == [BUY]


def test_a_column_can_be_named(saved):
    path = saved("Wann,ticker,Was,shares\n2024-06-14,AAA,buy,10")
    assert lines(path, columns={"date": "Wann", "side": "Was"}) == [BUY]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,side,shares\nAAA,buy,10", "no date column"),
        ("date,ticker,shares\n2024-06-14,AAA,10", "no side column"),
        ("date,ticker,side,shares\n2024-06-14,AAA,swap,10", "neither a purchase nor a sale"),
        ("date,ticker,side,shares\n2024-06-14,AAA,sell,", "AAA has no quantity"),
        ("date,ticker,side,shares\n2024-06-14,AAA,buy,n/a", "AAA has no quantity"),
        ("date,ticker,side,shares\n2024-06-14,,sell,4", "no ticker"),
        ("date,ticker,side,shares\nsoon,AAA,sell,4", "not a date"),
    ],
)
def test_refusals(saved, text, message):
    with pytest.raises(InputError, match=message):
        lines(saved(text))
