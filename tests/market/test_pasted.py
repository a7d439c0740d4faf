"""Tables that were pasted together from terminals and databases."""

import pandas as pd
import pytest

from hilotrack import InputError
from hilotrack.importers import ReadOptions, read_bars, read_dated_table
from hilotrack.importers.prices.files import read_prices

A, B, C = "2024-01-16", "2024-01-17", "2024-01-18"
PAIRS = f"{A},10.5,{B},20.5\n{B},11.5,{C},21.5"
LONG = f"X,{A},10.5,12,9\nX,{B},11.5,12,9\nY,{B},20.5,22,19\nY,{C},21.5,22,19"
TABLES = {
    "own dates": f"Date,X,Date,Y\n{PAIRS}",
    "own dates, joined names": f"X_date,X_close,Y_date,Y_close\n{PAIRS}",
    "own dates, two rows": f"X,,Y,\nDate,PX_LAST,Date,PX_LAST\n{PAIRS}",
    "own serial dates": "Date,X,Date.1,Y\n45307,10.5,45308,20.5\n45308,11.5,45309,21.5",
    "a second date": f"Date,Saved,X,Y\n{A},{C},10.5,\n{B},{C},11.5,20.5\n{C},{C},,21.5",
    "row numbers": f"No,Date,X,Y\n1,{A},10.5,\n2,{B},11.5,20.5\n3,{C},,21.5",
    "bloomberg": ",X,Y\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST\n"
    f"{A},10.5,#N/A N/A\n{B},11.5,20.5\n{C},,21.5",
    "refinitiv": f"Instrument,Date,Price Close,Price High,Price Low\n{LONG}",
    "wind": f"S_INFO_WINDCODE,TRADE_DT,S_DQ_CLOSE,S_DQ_HIGH,S_DQ_LOW\n{LONG}",
    "csmar": f"Stkcd,Trddt,Clsprc,Hiprc,Loprc\n{LONG}",
    "compustat": f"tic,datadate,prccd,prchd,prcld\n{LONG}",
    "two spellings": "ticker,date,close,high,low\n"
    + LONG.replace("X", "x", 1).replace("Y", "Ｙ.", 1),
}


def closes(path):
    return {
        ticker: pd.Series(bars.values["close"], bars.days.astype(str)).dropna().to_dict()
        for ticker, bars in read_prices(path, ReadOptions()).items()
    }


@pytest.mark.parametrize("form", TABLES)
def test_each_close_keeps_its_ticker_and_date(write, form):
    assert closes(write(TABLES[form])) == {"X": {A: 10.5, B: 11.5}, "Y": {B: 20.5, C: 21.5}}


def test_spellings_that_trade_together_are_two_stocks(write):
    path = write(f"date,ticker,close\n{A},BP,35\n{A},BP.,460")
    assert closes(path) == {"BP": {A: 35}, "BP.": {A: 460}}


def test_a_prefix_of_the_columns_is_no_ticker(write):
    with pytest.raises(InputError, match="--column close"):
        closes(write(f"ticker,date,eod_close,eod_high,eod_low\n{LONG}"))


def test_predictors_with_their_own_dates_are_refused(write):
    with pytest.raises(InputError, match="other dates in column 3"):
        read_dated_table(write(f"Date,X,Date,Y\n{PAIRS}"))
    same = read_dated_table(write(f"Date,X,Date,Y\n{A},1,{A},2\n{B},3,{B},4"))
    assert same.to_dict("list") == {"X": [1, 3], "Y": [2, 4]}


def test_two_digit_years_are_not_in_the_future(write):
    dates = read_bars(write("Date,Close\n12/30/49,16.8\n1/3/50,16.7\n1/3/00,1455")).index
    assert dates.year.tolist() == [1949, 1950, 2000]
