"""From a broker's file to one account's share counts. All numbers are invented."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.accounts.holdings import priced_tickers
from hilotrack.importers import ReadOptions
from hilotrack.live.holdings import checked_holdings, read_export
from hilotrack.market.market import Split

CASES = Path(__file__).parents[1] / "cases"
BOTH = {"QAAA": 100, "QBBB": 30}


def open_holdings(source, market, not_ours=(), written=None, account=None):
    known = priced_tickers(market)
    export = read_export(source, known, ReadOptions(), account)
    return checked_holdings(export, market, known, not_ours, written)


@pytest.fixture(scope="module")
def market():
    """Its last closes, on 2024-06-28, are QAAA 48.40, QBBB 76.39 and QCCC 29.95."""
    return ht.load(CASES / "prices.csv", index="IDX")


@pytest.fixture
def held(market, tmp_path):
    def read(source, not_ours=(), written=None, account=None, **changes):
        if isinstance(source, str):
            (tmp_path / "export.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "export.csv"
        changed = replace(market, **changes)
        return open_holdings(source, changed, not_ours, written, account)

    return read


def lots_of(holdings):
    table = pd.DataFrame(holdings.rows)[["ticker", "acquired", "shares", "cost"]]
    return table.astype({"acquired": "M8[us]"}).sort_values(["ticker", "acquired"])


def kinds(holdings):
    return [event.kind for event in holdings.events]


def split(day, ratio):
    return {"announced_splits": (Split(pd.Timestamp(day), "QAAA", ratio),)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("vanguard_two_sections", {"QAAA": 400, "QBBB": 250, "QCCC": 100}),
        ("ibkr_activity", BOTH),
        ("ibkr_flex_lots", BOTH),
        ("two_snapshots", BOTH),
        ("etrade_lots", {"QAAA": 100}),
        ("schwab_lots", {"QAAA": 100}),
        ("degiro", BOTH),
    ],
)
def test_exports_give_their_positions(held, name, expected):
    holdings = held(CASES / f"{name}.csv")
    assert (holdings.ours, holdings.events) == (expected, [])
    assert lots_of(holdings).groupby("ticker")["shares"].sum().to_dict() == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("buys_and_sells", "trades, not positions"),
        ("two_accounts", "X00000001 Taxable.*X00000002 Pension.*--account"),
        ("other_price", "QAAA at 145.2.*probably a split"),
    ],
)
def test_exports_that_are_refused(held, name, message):
    with pytest.raises(ht.InputError, match=message):
        held(CASES / f"{name}.csv")


@pytest.mark.parametrize(
    ("name", "costs"), [("ibkr_flex_lots", [2500, 2000]), ("etrade_lots", [2700, 1800])]
)
def test_lots_keep_their_dates_and_costs(held, name, costs):
    lots = lots_of(held(CASES / f"{name}.csv")).query("ticker == 'QAAA'")
    assert lots.to_dict("list") == {
        "ticker": ["QAAA", "QAAA"],
        "acquired": [pd.Timestamp("2023-03-01"), pd.Timestamp("2024-01-15")],
        "shares": [60, 40],
        "cost": costs,
    }


BROKERS = {
    "e*trade": """Account Summary
Account,Net Account Value,Total Gain $
"Individual Brokerage -0001",9000.00,10.00

View Summary - All Positions
Filters applied:
Symbol,Security type(s),Sort by,Sort order,
,All,Symbol,Asc,

Symbol,Last Price $,Change $,Qty #,Price Paid $,Day's Gain $,Value $
QAAA,48.40,0.1,100.0000,45.00,1.00,4840.00
QBBB,76.39,0.1,30.0000,70.00,1.00,2291.70
QQQXX,1.00,0.0,500.0000,1.00,.00,500.00
CASH,,,,,,12.20,
TOTAL,,,,,2.00,7643.90,

Generated at Jun 28 2024 05:12 PM ET
""",
    "hargreaves lansdown": """Fund & Share Account, , , ,
Client Number:, 0000001, , ,
Spreadsheet created at,28-06-2024 17:00, , ,

Code,Stock,Units held,Price (pence),Value (£),Cost (£)
"QAAA","First plc Ordinary 25p","100","4,840.00","4,840.00","4,500.00"
"QBBB","Second plc","30","7,639.00","2,291.70","2,100.00"
"","Totals","","","7,131.70","6,600.00"
""",
    "zerodha": "Instrument,Qty.,Avg. cost,LTP,Invested,Cur. val,P&L,\n"
    "QAAA,100,45,48.4,4500,4840,340,\nQBBB,30,70,76.39,2100,2291.7,191.7,\n",
    "futu": "代码,名称,持有数量,现价,平均成本价,市值\nQAAA,甲,100,48.4,45,4840\n"
    "QBBB,乙,30,76.39,70,2291.7\nQCCC,丙,0,29.95,20,0\n",
    "yahoo": "Symbol,Current Price,Date,Time,Open,Trade Date,Purchase Price,Quantity,Commission\n"
    "QAAA,48.4,2024/06/28,16:00 EDT,48,20230301,45,60,\n"
    "QAAA,48.4,2024/06/28,16:00 EDT,48,20240115,45,40,\n"
    "QBBB,76.39,2024/06/27,16:00 EDT,76,20240115,70,30,\n",
}


@pytest.mark.parametrize("broker", BROKERS)
def test_other_brokers(held, broker):
    holdings = held(BROKERS[broker])
    assert (holdings.ours, holdings.events) == (BOTH, [])
    assert lots_of(holdings)["cost"].sum() == 6600


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Type,Quantity,Exp Date,Call/Put\nQAAA,Equity,100,,\nQAAA,,2,12/20/2024,CALL",
        "Symbol,Asset Class,Quantity\nQAAA,STK,100\nQAAA,OPT,-1\nQBBB,BOND,5000",
        "Symbol,Quantity,Mult\nQAAA,100,1\nQAAA,1,100",
        "Symbol,Quantity,Type\nQAAA,100,Cash\n -QAAA241220C55,-1,Margin",
        "Symbol,Quantity\nQAAA,100\nQAAA 12/20/2024 55.00 C,1\nQAAA Dec 20 '24 $55 Put,1",
        "Symbol,Description,Qty\nQAAA,FIRST CO,100\nQBBB,SECOND CO 4.5% 02/15/2031,5000",
        "Equities\nSymbol,Qty\nQAAA,100\n\nOptions\nSymbol,Qty\nQAAA,3",
    ],
)
def test_options_and_bonds_are_not_shares(held, text):
    holdings = held(text)
    assert holdings.ours == {"QAAA": 100} and "not shares" in kinds(holdings)


def test_an_isin_is_refused_as_such(held):
    with pytest.raises(ht.InputError, match="ticker in place of each ISIN"):
        held("Product,Symbool/ISIN,Aantal\nFIRST CO,NL0000000001,3")


def test_what_is_no_share_may_still_be_listed_as_not_ours(held):
    holdings = held("ticker,shares\nQAAA,100\nQQQXX,50\nQAAA 241220C55,1", ["QQQXX"])
    assert (holdings.ours, holdings.not_ours) == ({"QAAA": 100}, {"QQQXX": 50})


ACCOUNTS = {
    "column": "Account,Symbol,Qty\n1001,QAAA,100\n,QBBB,30\n2002,QCCC,40\n",
    "headings": '"Positions for All-Accounts as of 09:15 AM ET, 06/07/2024"\n\n'
    "Individual ...1001\nSymbol,Qty (Quantity)\nQAAA,100\nQBBB,30\nAccount Total,--\n\n"
    "Roth Contributory IRA ...2002\nSymbol,Qty (Quantity)\nQCCC,40\nAccount Total,--\n",
    "one header": "Symbol,Qty\nAccount 1001\nQAAA,100\nQBBB,30\nAccount 2002\nQCCC,40\n",
    "labelled rows": "".join(
        f"Account Information,Header,Field Name,Field Value\nAccount Information,Data,Account,{n}\n"
        "Open Positions,Header,DataDiscriminator,Symbol,Quantity\n"
        + "".join(f"Open Positions,Data,Summary,{row}\n" for row in rows)
        + "Transfers,Header,Symbol,Qty\nTransfers,Data,QAAA,7\n"
        for n, rows in (("U1001", ["QAAA,100", "QBBB,30"]), ("U2002", ["QCCC,40"]))
    ),
}


@pytest.mark.parametrize("form", ACCOUNTS)
def test_accounts_are_never_merged(held, form):
    with pytest.raises(ht.InputError, match=r"2 accounts.*1001.*2002"):
        held(ACCOUNTS[form])
    assert held(ACCOUNTS[form], account="1001").ours == BOTH
    assert held(ACCOUNTS[form], account="2002").ours == {"QCCC": 40}


def test_picking_an_account(held):
    assert held(CASES / "two_accounts.csv", account="pension").ours == {"QAAA": 40}
    for wanted, message in (("X0", "2 accounts like"), ("Trust", "no accounts like")):
        with pytest.raises(ht.InputError, match=message):
            held(CASES / "two_accounts.csv", account=wanted)
    with pytest.raises(ht.InputError, match="names no account"):
        held(BOTH, account="Pension")
    with pytest.raises(ht.InputError, match="'Ann', 'Bob'"):
        held("Ann\nticker,shares\nQAAA,1\nBob\nticker,shares\nQBBB,2")
    assert held("Stocks\nticker,shares\nQAAA,100\nETFs\nticker,shares\nQBBB,30").ours == BOTH
    assert held("ticker,shares\nEnergy\nQAAA,100\nUtilities\nQBBB,30").ours == BOTH
    assert held("Ann\nticker,shares\nQAAA,1\nBob\nticker,shares\nQAAA,2", account="Bob").ours == {
        "QAAA": 2
    }


def test_picking_a_date(held, market):
    assert held(CASES / "two_snapshots.csv", written=date(2024, 5, 31)).ours["QAAA"] == 90
    may = market.until("2024-06-03")
    assert open_holdings(CASES / "two_snapshots.csv", may).ours["QAAA"] == 90
    titled = "Holdings as of {}\nticker,shares\n{}\n\n"
    text = titled.format("June 28, 2024", "QAAA,100") + titled.format("May 31, 2024", "QBBB,5")
    assert held(text).ours == {"QAAA": 100}
    assert held("as_of,ticker,shares\n2024-06-28,QAAA,100\n2024-06-27,QBBB,30").ours == BOTH
    with pytest.raises(ht.InputError, match="other stocks on each of its dates"):
        held("as_of,ticker,shares\n2024-06-28,QAAA,100\n2024-05-31,QBBB,30")


def test_currencies(held):
    assert not held("ticker,shares,price,currency\nQAAA,1,4840,GBp", currency="GBP").events
    assert not held("ticker,shares,price\nQAAA,1,4840", currency="GBP").events
    assert not held("ticker,shares,price\nQAAA,1,$48.40", currency="CAD").events
    for text, currency, message in [
        (
            "ticker,shares,price,currency\nQAAA,1,48.4,EUR",
            "USD",
            "in EUR, but the prices are in USD",
        ),
        ("ticker,shares,price\nQAAA,1,$48.40", "GBP", "in \\$, but the prices are in GBP"),
        ("ticker,shares,currency\nQAAA,1,USD\nQBBB,1,EUR", None, "QBBB in EUR"),
        ("ticker,shares,price\nQAAA,1,48.4p", None, "pence"),
        ("ticker,shares,price\nQAAA,1,4840", None, "pence"),
    ]:
        with pytest.raises(ht.InputError, match=message):
            held(text, currency=currency)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    day=st.integers(0, 35),
    move=st.floats(-0.15, 0.15),
    ratio=st.sampled_from([1, 1, 1.5, 2, 10, 0.5, 0.05]),
    dated=st.booleans(),
)
def test_the_brokers_prices_tell_a_split_from_a_move(market, day, move, ratio, dated):
    prices = market.close.iloc[day] * [ratio * np.exp(move), 1, 1, 1]
    table = pd.DataFrame({"shares": 10, "last price": prices}).reset_index()
    table = table.assign(as_of=market.dates[day]) if dated else table
    if ratio == 1:
        events = open_holdings(table, market).events
        assert abs(move) > 0.05 or not events
    else:
        with pytest.raises(ht.InputError, match=r"QAAA.*probably a split"):
            open_holdings(table, market)


def test_a_price_that_neither_confirms_nor_refutes_is_noted(held):
    assert kinds(held("as_of,ticker,shares,last\n2024-06-28,QAAA,1,54")) == ["splits unchecked"]


@pytest.mark.parametrize("ratio", [1.03, 1.1, 2])
def test_no_listed_split_is_too_small(held, ratio):
    listed = split("2024-06-20", ratio)
    for text in (
        "ticker,shares\nQAAA,100",
        "as_of,ticker,shares\n2024-06-19,QAAA,100",
        f"ticker,shares,last\nQAAA,100,{48 * ratio}",
    ):
        with pytest.raises(ht.InputError, match=rf"QAAA.*2024-06-20.* {100 * ratio:g}\."):
            held(text, **listed)
    for text in ("as_of,ticker,shares\n2024-06-20,QAAA,103", "ticker,shares,last\nQAAA,103,48.4"):
        assert held(text, **listed).ours == {"QAAA": 103}


def test_undated_holdings_may_be_a_year_old(held):
    with pytest.raises(ht.InputError, match="split 2-for-1"):
        held(BOTH, **split("2023-12-01", 2))
    assert not held("ticker,shares,last\nQAAA,1,50", **split("2023-12-01", 2)).events


def test_a_spin_off_is_named_with_the_way_on(held):
    listed = split("2024-06-20", 1.253)
    with pytest.raises(ht.InputError, match=r"may be a spin-off.*--holdings-date 2024-06-20"):
        held(BOTH, written=date(2024, 6, 3), **listed)
    assert held(BOTH, written=date(2024, 6, 20), **listed).ours == BOTH


def test_an_earlier_runs_closes_show_a_small_split(held, market, tmp_path):
    """The folder is laid out as the first release wrote it."""
    then = market.close.loc["2024-06-14", "QAAA"]
    (tmp_path / "summary.json").write_text(
        '{"kind": "rebalance", "date": "2024-06-14", "positions": '
        f'[{{"ticker": "QAAA", "price": {then}, "shares_after": 100}}]}}'
    )

    def rescaled(ratio):
        closes = market.close.assign(QAAA=market.close["QAAA"] / ratio)
        return {"close": closes, "adjusted": closes}

    assert not held("ticker,shares\nQAAA,100").events
    for count in (100, 99):  # the second as after a partial fill
        with pytest.raises(ht.InputError, match=r"seems to have split.*spin-off"):
            held(f"ticker,shares\nQAAA,{count}", **rescaled(1.03))
    assert not held("ticker,shares\nQAAA,103", **rescaled(1.03)).events
    assert held("ticker,shares\nQAAA,100", written=date(2024, 6, 28), **rescaled(1.03)).ours
    with pytest.raises(ht.InputError, match="seems to have split"):
        held("ticker,shares\nQAAA,100", written=date(2024, 6, 17), **rescaled(1.03))
    # One percent may be a dividend, unless the closes are known not to be adjusted.
    assert kinds(held("ticker,shares\nQAAA,100", **rescaled(1.01))) == ["splits unchecked"]
    with pytest.raises(ht.InputError, match="seems to have split"):
        held("ticker,shares\nQAAA,100", close=rescaled(1.01)["close"])
