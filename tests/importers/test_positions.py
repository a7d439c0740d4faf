"""Brokers' statements as rows of lots. All numbers are invented."""

import pandas as pd
import pytest

from hilotrack import InputError
from hilotrack.accounts.holdings import by_account, sound
from hilotrack.importers import read_holdings


def counts(source, **given):
    table = read_holdings(source, **given)
    assert table["fault"].eq("").all(), table["fault"].tolist()
    return table.loc[table["asset"] == "shares", ["ticker", "shares"]].to_numpy().tolist()


ACCOUNTS = {
    "plain": "ticker,shares\nAAA,1200\nNA,-5\n",
    "titles and totals": """"Positions for account ...123 as of 04:00 PM ET, 2024/03/13"

"Symbol","Description","Qty (Quantity)","Price",
"AAA","A, Inc.","1,200","$10.50",
"NA","N Corp","-5","$20.00",
"Cash & Cash Investments","--","--","--",
"Account Total","--","--","--",""",
    "sweep and disclaimer": '''Account Number,Symbol,Description,Quantity,Last Price
X1,SWEEP**,HELD IN MONEY MARKET,,
X1,AAA,A INC,1200,$10.50,
X1,NA,N CORP,(5),$20.00,
X1,Pending Activity,,,

"The data here is for information, and is not advice."
"Date downloaded 03/13/2024 4:00 PM ET"''',
    "sides": "Symbol;Position;Long/Short;Price;Value\nAAA;1.200;Long;10,5;12.600\n"
    "NA;5;Short;20;-100\nCASH;310,2;;;\n",
    "chinese": "资金余额,可用\n310.2,310.2\n\n"
    "证券代码,证券名称,股票余额,可用余额\nAAA,甲,1200,0\nNA,乙,-5,0\n合计,,1195,0",
    "unlabelled total": "Symbol,Quantity\nAAA,1200\nNA,-5\n,1195\n",
    "trades below": "Symbol,Qty\nAAA,1200\nNA,-5\n\nWhat,,When\nSymbol,Qty,Settle Date\nAAA,1,\n",
    "headings": "E*TRADE\nSymbol,Qty,Value $,Value %\nAAA,1200,1,1\nClosed End Funds\nNA,-5,1,1\n"
    "Closed positions\nBBB,3,1,1",
    "framed": "BOF,U1,q\nHEADER,POST,Symbol,Quantity\nDATA,POST,AAA,1200\nDATA,POST,NA,-5\n"
    "EOS,POST,2,1195\nHEADER,TRNT,Symbol,Quantity,Buy/Sell\nDATA,TRNT,AAA,5,BUY\nEOF,U1",
    "thinkorswim": "Equities and Equity Options\nInstrument,Qty,Mark\nAAA,+1200,10.5\nNA,-5,20\n"
    "BBB,,\n100 18 OCT 24 80 CALL,-1,1.9",
    "code fence": "```csv\nticker,shares\nAAA,1200\nNA,-5\n```\n",
}


@pytest.mark.parametrize("broker", ACCOUNTS)
def test_holdings_as_brokers_export_them(write, broker):
    assert counts(write(ACCOUNTS[broker])) == [["AAA", 1200], ["NA", -5]]


def test_lots_dates_and_guarded_tickers(write):
    table = read_holdings(write("ticker,shares,date\n=\"000001\",1,2024-03-13\n'=X,2,\n'=X,3,\n"))
    assert table["ticker"].tolist() == ["000001", "=X", "=X"]
    assert table["date"][0] == pd.Timestamp("2024-03-13")


def test_a_header_alone_is_an_empty_account(write):
    assert read_holdings(write("Symbol,Quantity\n")).empty
    assert read_holdings({}).empty


def test_cash_is_a_stock_where_the_market_has_it(write):
    assert counts(write("ticker,shares\nCASH,5\n"), tickers=["CASH"]) == [["CASH", 5]]
    assert not counts(write("ticker,shares,price\nCASH,5,1.00\n"), tickers=["CASH"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,shares\nAAA,\nBBB,1", "AAA has no quantity"),
        ("ticker,shares\naaa,\nbbb,1", "aaa has no quantity"),
        ("ticker,shares\nAAA,ten", "AAA has 'ten'"),
        ("ticker,shares\nAAA,1\n,7", "no ticker"),
        ("ticker,weight\nAAA,0.5", "no shares column"),
        ("Symbol,Value\nAAA,5000", "no shares column"),
        ("ticker;shares\nAAA;1.200", "--decimal"),
        ("ticker,shares,date\nAAA,1,soon", "'soon' is not a date"),
        ("AAA,1200\nNA,-5", "no ticker column"),
        ("Symbol,Position\nAAA,5000", "no shares column"),
        ("Symbol,Position,Price,Value\nAAA,5000,50,5000", "do not make its value"),
        ("", "empty"),
        ('ticker,shares,note\nAAA,1,"open\nBBB,2,x\n', "quote"),
        ("ticker,shares\nAAA,1,200\n", "3 cells"),
        ("ticker,shares\nAAA,100\nAAA,60\nAAA,40", "one more lot, or the total"),
        ("ticker,shares,acquired\nAAA,50,\nAAA,50,2024-01-15", "one more lot, or the total"),
        ("ticker,shares,level\nAAA,100,summary\nAAA,60,lot", "100 shares of AAA.*add up to 60"),
        ("ticker,shares\nAAA,120\nAAA,-20", "list of trades"),
        ("Date,Action,Symbol,Quantity\n06/14/2024,Buy,AAA,5", "trades, not positions"),
        ("Settle Date,Instrument,Trans Code,Quantity\n6/14/2024,AAA,BTO,5", "trades, not"),
        ("Trade history\nSymbol,Quantity\nAAA,5", "trades, not positions"),
        ("ticker,side,shares,price,value,fee\nAAA,buy,5,10,50,0", "trades, not positions"),
        ("date,ticker,shares\n2024-05-31,AAA,9\n2024-06-28,AAA,10", "--column as_of='date'"),
    ],
)
def test_a_position_is_never_lost_or_guessed(write, text, message):
    with pytest.raises(InputError, match=message):
        sound(by_account(read_holdings(write(text))).popitem()[1])


@pytest.mark.parametrize(
    "text",
    [
        "ticker,shares,acquired,cost\nAAA,60,2023-03-01,600\nAAA,40,2024-01-15,480",
        "ticker,shares,acquired,cost\nAAA,100,,\nAAA,60,2023-03-01,600\nAAA,40,2024-01-15,480",
        "ticker,shares,acquired,cost\nAAA,100,,\n,60,2023-03-01,600\n,40,2024-01-15,480",
        "Symbol,Qty,Open Date,Price\nAAA,60,3/1/2023,10\nAAA,40,1/15/2024,12\nAAA Total,100,,",
        "Symbol,Qty,Acquired,Unit Cost\nAAA,60,1.3.2023,10\nAAA,40,15.1.2024,12\nAAA,100,Total,",
        "date,ticker,shares,cost\n2023-03-01,AAA,60,600\n2024-01-15,AAA,40,480\n2024-02-01,B,1,1",
        "Symbol,Shares,Price\nAAA,100,50\n\nLots\nSymbol,Date Acquired,Shares,Cost Basis\n"
        "AAA,2023-03-01,60,600\nAAA,2024-01-15,40,480",
    ],
)
def test_each_lot_counts_once_with_its_date_and_cost(write, text):
    lots = read_holdings(write(text)).query("ticker == 'AAA'")
    assert lots[["acquired", "shares", "cost"]].to_numpy().tolist() == [
        [pd.Timestamp("2023-03-01"), 60, 600],
        [pd.Timestamp("2024-01-15"), 40, 480],
    ]


def test_an_undated_lot_with_its_own_cost_is_no_total(write):
    text = "ticker,shares,acquired,cost\nAAA,50,,400\nAAA,50,2024-01-15,600"
    assert counts(write(text)) == [["AAA", 50], ["AAA", 50]]


def test_every_sheet_of_a_workbook_is_searched(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for tab, rows in {
            "Summary": [["Net value", 5000]],
            "Trades": [["Symbol", "Quantity"], ["AAA", 7]],
            "Positions": [["Symbol", "Quantity", "Last"], ["AAA", 100, 1.234]],
        }.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=tab, header=False, index=False)
    table = read_holdings(tmp_path / "book.xlsx")
    assert table[["ticker", "shares", "price"]].to_numpy().tolist() == [["AAA", 100, 1.234]]
