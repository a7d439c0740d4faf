"""Funds' holdings as weights, members and sectors, and members as changes. Numbers are invented."""

from pathlib import Path

import pandas as pd
import pytest

from hilotrack import InputError, check, load

CASES = Path(__file__).parents[1] / "cases"
SECTORS = {"QAAA": "Energy", "QBBB": "Energy", "QDD-B": "Financials"}
FUNDS = {
    "ishares": """Sample Fund
Fund Holdings as of,"May 31, 2024"
Inception Date,"May 15, 2000"
Shares Outstanding,"1,000.00"
Stock,"-"
Cash,"-"
\xa0
Ticker,Name,Sector,Asset Class,Market Value,Weight (%),Quantity,Location
"QAAA","FIRST CO","Energy","Equity","5,000.00","50.00","80.00","United States"
"QDDB","FOURTH CO CLASS B","Financials","Equity","3,000.00","30.00","25.00","United States"
"QBBB","SECOND CO","Energy","Equity","1,900.00","19.00","25.00","United States"
"XQQQA","CASH FUND","Cash and/or Derivatives","Money Market","110.00","1.10","110.00","-"
"USD","USD CASH","Cash and/or Derivatives","Cash","-10.00","-0.10","-10.00","-"
"QCCC","EMINI JUN 24","Cash and/or Derivatives","Futures","0.00","0.00","1.00","-"
\xa0
"The content of this file is a sample, and no advice.
It goes on for a second line."
""",
    "ishares, german": """Fondsposition per,"31.Mai2024"
\xa0
Emittententicker,Name,Sektor,Anlageklasse,Marktwert,Gewichtung (%)
"QAAA","FIRST CO","Energy","Aktien","5.000,00","50,00"
"QDDB","FOURTH CO","Financials","Aktien","3.000,00","30,00"
"QBBB","SECOND CO","Energy","Aktien","1.900,00","19,00"
"EUR","EUR CASH","Cash und/oder Derivate","Cash","100,00","1,00"
""",
    "spdr": """Fund Name:,Sample Trust
Ticker Symbol:,QQQA
Holdings:,As of 31-May-2024

Name,Ticker,Identifier,SEDOL,Weight,Sector,Shares Held,Local Currency
FIRST CO,QAAA,X1,Y1,50.0,Energy,80,USD
FOURTH CO CL B,QDD.B,X2,Y2,30.0,Financials,25,USD
SECOND CO,QBBB,X3,Y3,19.0,Energy,25,USD
US DOLLAR,-,X4,-,1.0,-,100,USD

"Before investing, read the prospectus of the fund."
""",
    "invesco": "Fund Ticker,Security Identifier,Holding Ticker,Shares/Par Value,MarketValue,Weight,"
    """Name,Class of Shares,Sector,Date
QQQA,X1,QAAA ,80,"5,000",50.0,First Co,Common Stock,Energy,05/31/2024
QQQA,X2,QDD/B ,25,"3,000",30.0,Fourth Co,Common Stock,Financials,05/31/2024
QQQA,X3,QBBB ,25,"1,900",19.0,Second Co,Common Stock,Energy,05/31/2024
QQQA,CASHUSD00,,100,100,1.0,US Dollars,Cash,,05/31/2024
""",
    "invesco, monthly": """Ticker,Company,Share/ Par,% TNA,Class of shares,Sector
"QAAA","First Co","80","50.00%","Common Stock","Energy"
"QDD.B","Fourth Co","25","30.00%","Common Stock","Financials"
"QBBB","Second Co","25","19.00%","Real Estate Investment Trust","Energy"
"--","CASH","1","1.00%","Currency Collateral",""
"USDPDV","Pending","0","--","Currency",""

# as of 2024-05-31
""",
    "vanguard": """Holdings details

Sample ETF (QQQA)


Equity,as of 05/31/2024

,SEDOL,HOLDINGS,TICKER,% OF FUNDS*,SUB-INDUSTRY,COUNTRY,MARKET VALUE*,SHARES
,Y1,First Co,QAAA,50.00%,Energy,US,"$5,000.00",80
,Y2,Fourth Co,QDD.B,30.00%,Financials,US,"$3,000.00",25
,Y3,Second Co,QBBB,19.00%,Energy,US,"$1,900.00",25

Fixed income,as of 05/31/2024

,SEDOL,HOLDINGS,TICKER,COUPON,% OF FUNDS*
,Y4,Third Co,QCCC,4.5,0.50%

Short-term reserves,as of 05/31/2024

,SEDOL,HOLDINGS,TICKER,% OF FUNDS*,MARKET VALUE*
,---,Liquidity Fund,QLIQ,0.50%,$50.00
""",
}


def market(**files):
    return load(CASES / "prices.csv", "IDX", **files)


def members_on(loaded, day):
    return loaded.tickers[loaded.members.loc[day]].tolist()


def assert_is_the_fund(path):
    loaded = market(index_weights=path, members=path, sectors=path)
    assert loaded.index_weights.index.tolist() == [pd.Timestamp("2024-05-31")]
    assert loaded.index_weights.iloc[0].tolist() == pytest.approx([0.5, 0.19, 0, 0.3])
    assert loaded.sectors.to_dict() == SECTORS
    assert (members_on(loaded, "2024-05-30"), members_on(loaded, "2024-05-31")) == ([], [*SECTORS])
    assert {event.kind for event in loaded.events} == {"first members", "never a member"}


@pytest.mark.parametrize("fund", FUNDS)
def test_a_funds_file_serves_as_downloaded(write, fund):
    assert_is_the_fund(write(FUNDS[fund]))


def test_a_workbook_with_percent_cells_behind_a_cover_sheet(tmp_path):
    rows = [["As at 31 May 2024", "", ""], [""] * 3, ["Ticker", "% of market value", "Sector"]]
    rows += [["QAAA", 0.5, "Energy"], ["QBBB", 0.19, "Energy"], ["QDDB", 0.3, "Financials"]]
    with pd.ExcelWriter(tmp_path / "fund.xlsx") as book:
        for tab, cells in {"Cover": [["Not advice"]], "Holdings": rows}.items():
            pd.DataFrame(cells).to_excel(book, sheet_name=tab, header=False, index=False)
    assert_is_the_fund(tmp_path / "fund.xlsx")


def test_share_classes_match_and_the_cash_row_is_no_stock():
    dated = market(index_weights=CASES / "weights_dated.csv")
    assert dated.index_weights.iloc[0].tolist() == pytest.approx([0.4, 0.2, 0.1, 0.3])
    fund = market(**dict.fromkeys(["index_weights", "members", "sectors"], CASES / "ishares.csv"))
    assert fund.index_weights.loc["2024-05-10"].tolist() == pytest.approx([0.4, 0.2, 0.099, 0.3])
    assert fund.members.all(axis=None) and fund.sectors["QDD-B"] == "Financials"
    assert not fund.events


def test_cash_is_a_stock_where_the_fund_says_so(write):
    text = "As of 2024-05-10\nTicker,Name,Weight\nQAAA,First Co,90\nCASH,{},10\n"
    assert "CASH" in market(index_weights=write(text.format("A Bank"))).events[0].detail
    assert not market(index_weights=write(text.format("US Dollar"))).events


def test_a_list_without_the_exchanges_suffix():
    loaded = load(CASES / "prices_ns.csv", "IDX", CASES / "nifty_list.csv")
    assert members_on(loaded, "2024-05-10") == ["QAAA.NS", "QBBB.NS"]


def test_a_folder_of_dates(write):
    folder = write(FUNDS["ishares"], "fund/a.csv").parent
    write(FUNDS["ishares"], "fund/a (1).csv")
    write("ticker,weight,sector\nQDD.B,60,Banks\nQCCC,40,Water\n", "fund/list_20240620.csv")
    write("As of 06/07/2024\nticker,weight,sector\nQAAA,1,Oil\n", "fund/b.csv")
    write("As of 05/14/2024\nticker,weight,sector\nQBBB,1,Gas\n", "fund/c.csv")
    loaded = market(index_weights=folder, members=folder, sectors=folder)
    days = ["2024-05-14", "2024-05-31", "2024-06-07", "2024-06-20"]
    assert loaded.index_weights.index.tolist() == list(map(pd.Timestamp, days))
    assert loaded.index_weights["QDD-B"].tolist() == pytest.approx([0, 0.3, 0, 0.6])
    lists = [["QBBB"], [*SECTORS], ["QAAA"], ["QCCC", "QDD-B"]]
    assert [members_on(loaded, day) for day in days] == lists
    assert loaded.sectors.tolist() == ["Oil", "Energy", "Water", "Banks"]
    write("ticker,weight\nQAAA,1\n", "fund/undated.csv")
    with pytest.raises(InputError, match=r"undated\.csv has no date"):
        market(members=folder)


def test_weight_that_matches_nothing(write):
    text = "date,ticker,weight\n2024-05-10,QAAA.O,{}\n2024-05-10,QBBB,30\n2024-05-10,GONE,{}\n"
    (event,) = market(index_weights=write(text.format(55, 15))).events
    assert event.kind == "unmatched weight" and "15.00%" in event.detail and "GONE" in event.detail
    assert not market(index_weights=write(text.format(70, 0)), exclude="QBBB").events[1:]
    with pytest.raises(InputError, match=r"25.00%.*GONE"):
        market(index_weights=write(text.format(45, 25)), trust_prices=True)
    assert not check(CASES / "prices.csv", "IDX", index_weights=write(text.format(45, 25))).passed
    with pytest.raises(InputError, match="GONE has no weight"):
        market(index_weights=write(text.format(55, "")))
    assert not market(index_weights=write(text.format(70, ""))).events
    with pytest.raises(InputError, match="would never be used"):
        market(index_weights=write("date,ticker,weight\n2024-07-10,QAAA,1\n"))


def test_a_namesake_abroad_and_a_weight_rounded_to_zero(write):
    text = """Fund Holdings as of,10/May/2024
Ticker,Location,Market Value,Weight (%)
QAAA,Germany,600000,60.00
QAAA,France,399960,40.00
QBBB,Germany,40,<0.01
"""
    prices = pd.read_csv(CASES / "prices.csv")
    prices.columns = ["date", "QAAA.DE", "QAAA.PA", "QBBB.DE", "X", "IDX"]
    weights = load(prices, "IDX", index_weights=write(text)).index_weights.iloc[0]
    assert weights.tolist() == pytest.approx([0.6, 0.4, 0.00004, 0], rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "added_removed.csv").read_text(),
        'date,added,removed\n2024-06-03,,QCCC\n2024-01-02,"QAAA,QBBB,QCCC",\n',
        "date,ticker,member\n2024-01-02,QAAA,1\n2024-01-02,QBBB,1\n2024-01-02,QCCC,1\n"
        "2024-01-02,QDDB,0\n2024-06-03,QCCC,0\n",
        "date,ticker,in_index\n2024-01-02,QAAA,True\n2024-01-02,QBBB,True\n2024-01-02,QCCC,True\n"
        "2024-06-03,QAAA,True\n2024-06-03,QBBB,True\n2024-06-03,QDDB,False\n",
    ],
)
def test_members_as_changes(write, text):
    loaded = market(members=write(text))
    assert members_on(loaded, "2024-05-31") == ["QAAA", "QBBB", "QCCC"]
    assert members_on(loaded, "2024-06-03") == ["QAAA", "QBBB"]


def test_a_folder_of_changes(write):
    write("ticker,action\nQAAA,add\nQBBB,add\n", "changes/2024-01-02.csv")
    folder = write("ticker,action\nQBBB,delete\n", "changes/2024-06-03.csv").parent
    assert members_on(market(members=folder), "2024-06-03") == ["QAAA"]


def test_changes_need_a_first_list_and_plain_words(write):
    with pytest.raises(InputError, match="no first list of members: QAAA is removed on 2024-05-20"):
        market(members=CASES / "changes.csv")
    with pytest.raises(InputError, match="not 'renamed'"):
        market(members=write("date,ticker,action\n2024-01-02,QAAA,add\n2024-01-03,QAAA,renamed"))


def test_a_money_fund_without_a_ticker_is_no_stock(write):
    rows = [("TESLA INC", "TSLA", 60), ("ROKU INC", "ROKU", 39), ("A BANK GOVT INSTL 8035", "", 1)]
    lines = "".join(f"2024-06-28,{name},{ticker},{weight}\n" for name, ticker, weight in rows)
    (weights,) = check(write("date,company,ticker,weight\n" + lines)).tables().values()
    assert weights["ticker"].tolist() == ["TSLA", "ROKU"]
