"""Tables by ticker: holdings, members, sectors and weights."""

import pandas as pd
import pytest

from hilotrack import InputError
from hilotrack.market.reading import match_tickers, read_by_ticker, read_dated_table, read_holdings

ACCOUNTS = {
    "plain": "ticker,shares\nAAA,1200\nNA,-5\n",
    "no header": "AAA,1200\nNA,-5\n",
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
    "sides": "Symbol;Position;Long/Short;Price\nAAA;1.200;Long;10,5\nNA;5;Short;20\nCASH;310,2;;\n",
    "chinese": "资金余额,可用\n310.2,310.2\n\n"
    "证券代码,证券名称,股票余额,可用余额\nAAA,甲,1200,0\nNA,乙,-5,0\n合计,,1195,0",
    "unlabelled total": "Symbol,Quantity\nAAA,1200\nNA,-5\n,1195\n",
    "code fence": "```csv\nticker,shares\nAAA,1200\nNA,-5\n```\n",
}


@pytest.mark.parametrize("broker", ACCOUNTS)
def test_holdings_as_brokers_export_them(write, broker):
    table = read_holdings(write(ACCOUNTS[broker]))
    assert table[["ticker", "shares"]].to_numpy().tolist() == [["AAA", 1200], ["NA", -5]]
    assert table["date"].isna().all()


def test_lots_dates_and_guarded_tickers(write):
    table = read_holdings(write("ticker,shares,date\n=\"000001\",1,2024-03-13\n'=X,2,\n'=X,3,\n"))
    assert table["ticker"].tolist() == ["000001", "=X", "=X"]
    assert table["date"][0] == pd.Timestamp("2024-03-13")


def test_a_header_alone_is_an_empty_account(write):
    table = read_holdings(write("Symbol,Quantity\n"))
    assert (len(table), list(table)) == (0, ["ticker", "shares", "date"])
    assert read_holdings({}).empty


def test_cash_is_a_stock_where_the_market_has_it(write):
    assert read_holdings(write("ticker,shares\nCASH,5\n"), tickers=["CASH"])["shares"].tolist() == [
        5
    ]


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
        ("", "empty"),
    ],
)
def test_a_position_is_never_lost_or_guessed(write, text, message):
    with pytest.raises(InputError, match=message):
        read_holdings(write(text))


def test_one_number_for_each_ticker(write):
    expected = {"A": -0.3, "B": -1.0}
    for source in (write("Symbol,Return (%)\nA,-30\nB,-100%\n"), expected, pd.Series(expected)):
        assert read_by_ticker(source, "return").to_dict() == expected
    with pytest.raises(InputError, match="more than one lot for A"):
        read_by_ticker(write("ticker,lot\nA,1\nA,100\n"), "lot")


def test_tickers_match_loosely_only_where_that_is_safe():
    matches = match_tickers(["brk.b", "1", "x", "BFB"], ["BRK-B", "000001", "X", "0X", "BF.B"])
    assert matches == {"brk.b": "BRK-B", "1": "000001"}


def test_every_form_of_membership_agrees(sample, write):
    first, swap = (f"{sample.dates[day]:%Y-%m-%d}" for day in (0, 100))
    expected = pd.DataFrame(False, sample.dates, sample.wide().columns)
    expected["S1"], expected["S2"], expected["S3"] = True, sample.dates < swap, sample.dates >= swap
    forms = [
        f"ticker,start,end\nS1,{first},\nS2,,{swap}\nS3,{swap}\n",
        f"Members\n\nSymbol;Date added;Date removed\ns1;{first};-\ns2;{first};{swap}\ns3;{swap};\n",
        f"date,ticker\n{first},S1\n{first},S2\n{swap},S1\n{swap},S3\n",
        f'date,tickers\n{first},"S1,S2"\n{swap},"S1,S3"\n',
        expected.to_csv(),
        expected.astype(int).to_csv(),
    ]
    for source in [expected, *(write(text, f"{n}.csv") for n, text in enumerate(forms))]:
        assert sample.load(members=source).members.equals(expected)
    for source in (["S1", "S2"], write("S1\nS2\n"), write("Symbol\nS1\nS2\n", "named.csv")):
        assert sample.load(members=source).members.sum().tolist() == [300, 300, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,start,end\nZZ,2020-01-01,", "none of the prices' tickers"),
        ("ticker,start,end\nS1,2024-01-01,2020-01-01", "S1 leaves on 2020-01-01, before it joins"),
        ("ticker,start,end\nS1,2040-01-01,", "no member between"),
        ("ticker,start,gone\nS1,2020-01-01,2024-06-03", "dates in 'gone'"),
    ],
)
def test_bad_membership(sample, write, text, message):
    with pytest.raises(InputError, match=message):
        sample.load(members=write(text))


def test_sectors_and_index_weights(sample, write):
    sectors = write("Symbol,GICS Sector\nS1,Energy\ns2,health\nZ,Health\nY,Health\n")
    weights = write("date,ticker,weight\n2024-01-31,S1,60\n2024-01-31,S2,40\n", "w.csv")
    market = sample.load(sectors=sectors, index_weights=weights)
    assert market.sectors.to_dict() == {"S1": "Energy", "S2": "Health"}
    assert market.index_weights.loc["2024-01-31"].tolist() == [0.6, 0.4, 0, 0, 0, 0]
    again = sample.load(sectors=market.sectors, index_weights=market.index_weights)
    assert again.fingerprint == market.fingerprint
    with pytest.raises(InputError, match="no date column"):
        sample.load(index_weights=write("ticker,weight\nS1,1\n"))
    with pytest.raises(InputError, match="add up to 7"):
        sample.load(index_weights=write("date,ticker,weight\n2024-01-31,S1,7\n"))


def test_a_column_with_the_other_decimal_mark_is_not_dropped_as_text(tmp_path):
    (tmp_path / "t.csv").write_text("date;a;b;note\n2020-01-31;1,5;2.5;x\n2020-02-29;2,5;3.25;y\n")
    with pytest.raises(InputError, match="not a number"):
        read_dated_table(tmp_path / "t.csv")
