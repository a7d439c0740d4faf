"""Two invented bars, as each vendor would export them."""

from pathlib import Path

import pandas as pd
import pytest

from hilotrack import InputError, load
from hilotrack.importers import ReadOptions, read_bars

EXPECTED = pd.DataFrame(
    {
        "open": [1010.5, 1021],
        "high": [1030.25, 1040],
        "low": [1000, 1015.5],
        "close": [1020, 1035.75],
    },
    pd.DatetimeIndex(["2024-03-12", "2024-03-13"], name="date").as_unit("us"),
)
A, B = "1010.5,1030.25,1000,1020", "1021,1040,1015.5,1035.75"
FILES = {
    "yahoo": f"""Date,Open,High,Low,Close,Adj Close,Volume
        2024-03-11,null,null,null,null,null,null
        2024-03-12,{A},1020,500
        2024-03-13,{B},1035.75,600""",
    "yfinance east": f"""Date,Open,High,Low,Close,Volume,Dividends,Stock Splits
        2024-03-12 00:00:00+09:00,{A},500,0.0,0.0
        2024-03-13 00:00:00+09:00,{B},600,0.0,1.05""",
    "yfinance west": f"""Date,Open,High,Low,Close
        2024-03-12 23:00:00-05:00,{A}
        2024-03-13 23:00:00-04:00,{B}""",
    "yfinance by field": f"""Price,Open,High,Low,Close
        Ticker,X,X,X,X
        Date,,,,
        2024-03-12,{A}
        2024-03-13,{B}""",
    "yfinance by ticker": f"""Ticker,X,X,X,X
        Price,Open,High,Low,Close
        Date,,,,
        2024-03-12,{A}
        2024-03-13,{B}""",
    "stooq": f"""<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>
        X.US,D,20240312,000000,{A},500,0
        X.US,D,20240313,000000,{B},600,0""",
    "nasdaq": """Date,Close/Last,Volume,Open,High,Low
        03/13/2024,$1035.75,600,$1021.00,$1040.00,$1015.50
        03/12/2024,$1020.00,N/A,$1010.50,$1030.25,$1000.00""",
    "investing": '''\ufeff"Date","Price","Open","High","Low","Vol.","Change %"
        "13-03-2024","1,035.75","1,021.00","1,040.00","1,015.50","6.10M","1.54%"
        "12-03-2024","1,020.00","1,010.50","1,030.25","1,000.00","950.5K","0.20%"''',
    "investing in German": '''"Datum","Zuletzt","Eröffn.","Hoch","Tief","Vol.","+/- %"
        "13.03.2024","1.035,75","1.021,00","1.040,00","1.015,50","6,10M","1,54%"
        "12.03.2024","1.020,00","1.010,50","1.030,25","1.000,00","950,5K","0,20%"''',
    "quandl": f"""Date,Open,High,Low,Close,Split Ratio,Adj. Open,Adj. High,Adj. Low,Adj. Close
        2024-03-12,{A},1.0,1,1,1,1020
        2024-03-13,{B},1.0,1,1,1,1035.75""",
    "quantmod": f""""Index","X.Open","X.High","X.Low","X.Close","X.Volume","X.Adjusted"
        "2024-03-12",{A},500,1020
        "2024-03-13",{B},600,1035.75""",
    "nse": """Date,Symbol,Series,Prev Close,Open,High,Low,Last,Close,VWAP,Trades
        12-Mar-2024,X,EQ,1005,1010.5,1030.25,1000,1019,1020,1018,
        13-Mar-2024,X,EQ,1020,1021,1040,1015.5,1036,1035.75,1030,""",
    "tushare": f"""ts_code,trade_date,open,high,low,close,pre_close,vol
        000001.SZ,20240313,{B},1020,6.5
        000001.SZ,20240312,{A},1005,5.5""",
    "akshare": """,日期,股票代码,开盘,收盘,最高,最低,成交量,涨跌幅
        0,2024-03-12,000001,1010.5,1020,1030.25,1000,500,0.2
        1,2024-03-13,000001,1021,1035.75,1040,1015.5,600,1.54""",
    "baostock": f"""volume,code,open,high,low,close,preclose,tradestatus,date,time
        500,sh.600000,{A},1005,1,2024-03-12,2024-03-12
        600,sh.600000,{B},1020,1,2024-03-13,2024-03-13""",
    "alpha vantage": f"""date,1. open,2. high,3. low,4. close
        2024-03-13,{B}
        2024-03-12,{A}""",
    "tiingo": f"""date,open,high,low,close,adjClose,splitFactor
        2024-03-12T00:00:00.000Z,{A},1020,1
        2024-03-13T00:00:00.000Z,{B},1035.75,1""",
    "bloomberg": f"""Security,X US Equity
        Start Date,2024-03-01
        End Date,2024-03-13

        Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST
        2024-03-12,{A}
        2024-03-13,{B}""",
    "wind": f"""日期,开盘价(元),最高价(元),最低价(元),收盘价(元)
        2024年3月12日,{A}
        2024年3月13日,{B}
        数据来源：某公司""",
    "nse, unified bhavcopy": f"""TradDt,BizDt,ISIN,TckrSymb,SctySrs,OpnPric,HghPric,LwPric,ClsPric
        2024-03-12,2024-03-12,INE000A01010,X,EQ,{A}
        2024-03-12,2024-03-12,INE000A07010,X,N3,29,30,28,29
        2024-03-13,2024-03-13,INE000A01010,X,BE,{B}
        2024-03-13,2024-03-13,IN0020240000,709GS2054,GS,99,99,99,99""",
    "simfin": f"""Ticker;SimFinId;Date;Open;High;Low;Close;Adj. Close;Dividend;Shares Outstanding
        X;18;2024-03-12;{A.replace(",", ";")};1020;;5000
        X;18;2024-03-13;{B.replace(",", ";")};1035.75;;5000""",
    "sharadar": f"""ticker,date,open,high,low,close,volume,closeadj,closeunadj,lastupdated
        X,2024-03-12,{A},500,1020,1020,2024-05-01
        X,2024-03-13,{B},600,1035.75,1035.75,2024-05-01""",
    "csmar": f"""Stkcd,Trddt,Opnprc,Hiprc,Loprc,Clsprc,Dnshrtrd,Dnvaltrd,Dretwd,Dretnd
        000001,2024-03-12,{A},500,510000,0.002,0.002
        000001,2024-03-13,{B},600,621450,0.015441,0.015441""",
    "j-quants": f"""Date,Code,Open,High,Low,Close,AdjustmentFactor,AdjustmentOpen,AdjustmentClose
        2024-03-12,99990,{A},1.0,1010.5,1020
        2024-03-13,99990,{B},1.0,1021,1035.75""",
    "unix time": f"""timestamp,open,high,low,close
        1710250200,{A}
        1710336600,{B}""",
    "adjusted only": f"""Date,Adj Open,Adj High,Adj Low,Adj Close
        "Mar 12, 2024",{A}
        "Mar 13, 2024",{B}""",
}


def export(write, vendor, **options):
    return write("\n".join(line.strip() for line in FILES[vendor].splitlines()), **options)


@pytest.mark.parametrize("vendor", FILES)
def test_bars_and_market_have_the_vendors_values(write, vendor):
    path = export(write, vendor)
    pd.testing.assert_frame_equal(read_bars(path)[list(EXPECTED)], EXPECTED, check_dtype=False)
    market = load(path, EXPECTED["close"] * 2)
    assert market.dates.equals(EXPECTED.index)
    for name in EXPECTED:
        assert getattr(market, name).iloc[:, 0].tolist() == EXPECTED[name].tolist()
    assert market.returns().iloc[1, 0] == pytest.approx(1035.75 / 1020 - 1)


@pytest.mark.parametrize(
    ("vendor", "ticker"),
    [("yahoo", "BRK.B"), ("akshare", "000001"), ("quantmod", "X"), ("yfinance by field", "X")],
)
def test_ticker_comes_from_the_table_or_else_the_file_name(write, vendor, ticker):
    market = load(export(write, vendor, name="BRK.B.csv"), EXPECTED["close"] * 2)
    assert market.tickers.tolist() == [ticker]


def test_another_encoding_is_asked_for_and_then_used(write):
    path = export(write, "akshare", encoding="gbk")
    with pytest.raises(InputError, match="--encoding"):
        read_bars(path)
    assert read_bars(path, ReadOptions(encoding="gbk"))["close"].tolist() == [1020, 1035.75]


def test_unknown_columns_are_refused_until_mapped(write):
    path = write(f"t,o,h,l,c\n2024-03-12,{A}\n2024-03-13,{B}\n")
    with pytest.raises(InputError, match=r"no close column.*--column close=HEADER"):
        load(path, EXPECTED)
    market = load(path, EXPECTED * 2, columns={"close": "c", "high": "h", "low": "l"})
    assert market.high.iloc[:, 0].tolist() == [1030.25, 1040]


def test_a_change_in_percent_does_not_stand_in_for_an_unknown_close(write):
    with pytest.raises(InputError, match="no close column"):
        load(write("Date,Stand,Change %\n2024-03-12,1020,0.2\n2024-03-13,1035.75,1.54"), EXPECTED)


def test_a_mistyped_mapping_does_not_fall_back_on_the_usual_name(write):
    with pytest.raises(InputError, match="Did you mean 'VWAP'"):
        load(export(write, "nse"), EXPECTED, columns={"close": "VWAPP"})
    with pytest.raises(InputError, match="Unknown field 'Kurs'"):
        ReadOptions(columns={"Kurs": "close"})


def test_of_a_bhavcopy_only_the_equity_rows_count():
    cases = Path(__file__).parents[1] / "cases"
    market = load(cases / "bhavcopy", cases / "index.csv")
    assert market.close.to_dict("list") == {
        "QAAA": [47.46, 47.94, 48.4],
        "QBBB": [75.51, 75.48, 76.39],
    }


@pytest.mark.parametrize(("vendor", "shares"), [("tushare", 650), ("csmar", 600)])
def test_volume_is_in_shares_at_the_close(write, vendor, shares):
    assert load(export(write, vendor), EXPECTED["close"] * 2).volume.iloc[1, 0] == shares


def test_norgates_unadjusted_close_is_the_one_for_orders(write):
    path = write(
        "Date,Open,High,Low,Close,Volume,Turnover,Unadjusted Close,Dividend\n"
        "2024-03-12,505,515,500,510,1000,510000,1020,0\n2024-03-13,511,520,508,515,900,463500,515,0"
    )
    market = load(path, EXPECTED["close"] * 3)
    assert market.close.iloc[:, 0].tolist() == [1020, 515]
    assert (market.high.iloc[:, 0].tolist(), market.splits[0].ratio) == ([515, 520], 2)
    assert market.volume.iloc[:, 0].tolist() == [500, 900]
