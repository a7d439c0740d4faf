"""Files as people save and type them give the clean result, or say what is unclear."""

from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilotrack import InputError
from hilotrack.importers import ReadOptions, read_bars, read_dated_table, read_rates

HEADER, FIRST, SECOND = "Date,Open,Close", "2024-01-12,10,1234.5", "2024-01-15,11,1250"
SAME = {
    "windows": f"\ufeff{HEADER}\r\n{FIRST}\r\n{SECOND}\r\n",
    "old mac": f"{HEADER}\r{FIRST}\r{SECOND}",
    "title": f"My prices,,\n,,\n{HEADER}\n{FIRST}\n{SECOND}",
    "details": f"# Exported: 2024-02-01\nDate:,2024-02-01\n{HEADER}\n{FIRST}\n{SECOND}",
    "empty rows": f"\n{HEADER}\n\n{FIRST}\n   \n,,\n{SECOND}\n,,\n\n",
    "units": f"{HEADER}\n,USD,USD\n{FIRST}\n{SECOND}",
    "total": f"{HEADER}\n{FIRST}\n{SECOND}\nTotal,21,2484.5",
    "footer": f"{HEADER}\n{FIRST}\n{SECOND}\nPrices are for information, not advice, and, late",
    "header again": f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}",
    "case and spaces": f' DATE , open, CLOSE \n2024-01-12, 10, "1,234.5"\n{SECOND}',
    "trailing separator": f"{HEADER}\n{FIRST},\n{SECOND},",
    "sep line": "sep=;\nDate;Open;Close\n2024-01-12;10;1234.5\n2024-01-15;11;1250",
    "tabs": "Date\tOpen\tClose\n2024-01-12\t10\t1234.5\n2024-01-15\t11\t1.25e3",
    "german": "Date;Open;Close\n12.01.2024;10;1.234,5\n15.01.2024;11;1.250",
    "french": "Date;Open;Close\n12/01/24;10;1\u00a0234,5 €\n15/01/24;11;1\u202f250 €",
    "swiss": "Date|Open|Close\n12 Jan 2024|10|CHF 1'234.50\n15 Jan 2024|11|CHF 1'250",
    "american": 'Date,Open,Close\n1/12/2024,10,"$1,234.50"\n1/15/2024 4:00 PM,11,"$1,250"',
    "year first": f"{HEADER}\n24/01/12,10,1234.5\n24/01/15,11,1250",
    "serial dates": f"{HEADER}\n45303,10,1234.5\n45306.0,11,1250",
    "full width": f"{HEADER}\n2024/1/12,１０,１２３４．５\n{SECOND}",
    "no header": "2024-01-12,1234.5\n2024-01-15,1250",
    "no names": ",0\n2024-01-12,1234.5\n2024-01-15,1250",
}


@pytest.mark.parametrize("form", SAME)
def test_same_result(write, form):
    closes = read_bars(write(SAME[form]))["close"]
    assert closes.to_dict() == {
        pd.Timestamp("2024-01-12"): 1234.5,
        pd.Timestamp("2024-01-15"): 1250,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n03/04/2020,1,2\n04/04/2020,1,2", "03/04/2020.*--dayfirst or --monthfirst"),
        (f"{HEADER}\n13/04/2020,1,2\n14/04/2020,1,2\n04/15/2020,1,2", "'04/15/2020' is not a date"),
        (f"{HEADER}\n2024-02-30,1,2\n{FIRST}\n{SECOND}", "'2024-02-30' is not a date"),
        (f"{HEADER}\n{FIRST}\n,1,2\n{SECOND}", "row after 2024-01-12 has no date"),
        ("Date;Close\n2024-01-12;1.234\n2024-01-15;999", r"'1\.234'.*--decimal"),
        ("Date;Close\n2024-01-12;12,5\n2024-01-15;12.5", r"2024-01-15 has '12\.5'"),
        (f"{HEADER}\n{FIRST}\n2024-01-15,11,about 12", "2024-01-15 has 'about 12'.*'Close'"),
        (f"{HEADER}\n{FIRST}\n2024-01-15,11,#DIV/0!", "#DIV/0!"),
        (f"{HEADER}\n{FIRST}\n2024-01-15,11,inf", "'inf'"),
        (f"{HEADER}\n{FIRST}\n2024-01-15,11,1,250.5", "4 cells, but the header has 3"),
        (f'{HEADER},Note\n{FIRST},"open\n{SECOND},x', "quote"),
        (f"{HEADER},Close\n{FIRST},1\n{SECOND},2", "two columns named 'Close'"),
        (f"{HEADER}\n{FIRST}\n{FIRST}", "duplicate rows for 2024-01-12"),
        ("Date,Open,High,Low\n2024-01-12,1,2,1", "no close column"),
        ("Open,Close\n1,2", "no date column"),
        (HEADER, "no rows"),
    ],
)
def test_message_names_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_bars(write(text))


def test_options_settle_only_what_a_file_leaves_open(write):
    unclear = write("Date;Close\n03/04/2020;1.234\n", "unclear.csv")
    european, american = (
        ReadOptions(dayfirst=True, decimal=","),
        ReadOptions(dayfirst=False, decimal="."),
    )
    assert read_bars(unclear, european)["close"].to_dict() == {pd.Timestamp("2020-04-03"): 1234}
    assert read_bars(unclear, american)["close"].to_dict() == {pd.Timestamp("2020-03-04"): 1.234}
    clear = write("Date;Close\n03/24/2020;1.25\n", "clear.csv")
    assert read_bars(clear, european)["close"].to_dict() == {pd.Timestamp("2020-03-24"): 1.25}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    year=st.integers(date.today().year - 99, date.today().year - 1),
    spelling=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%Y%m%d", "%A, %B %d, %Y"]
    ),
    marks=st.sampled_from([(",", "."), (".", ","), ("", "."), ("", ","), (" ", ",")]),
    separator=st.sampled_from(",;\t|"),
)
def test_any_spelling_gives_the_values_back(
    tmp_path_factory, cents, year, spelling, marks, separator
):
    days = [date(year, 1, 25) + timedelta(n) for n in range(len(cents))]
    table = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [f"{value / 100:,.2f}".translate(table) for value in cents]
    path = tmp_path_factory.getbasetemp() / "spelling.csv"
    written = pd.DataFrame({"Date": [f"{day:{spelling}}" for day in days], "Close": cells})
    written.to_csv(path, sep=separator, index=False)
    closes = read_bars(path)["close"]
    assert closes.index.date.tolist() == days
    assert closes.tolist() == [value / 100 for value in cents]


def test_dated_table_keeps_names_and_leaves_out_text(write):
    table = read_dated_table(
        write("yyyymm,Index,b/m,tbl,note\n202402,5,NaN,4%,x\n202401,4,.5,(3%),y")
    )
    assert table.index.tolist() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-02-01")]
    assert table.fillna(9).to_dict("list") == {
        "Index": [4, 5],
        "b/m": [0.5, 9],
        "tbl": [-0.03, 0.04],
    }


def test_monthly_dates_show_their_order(write):
    months = pd.date_range("2000-01-01", periods=24, freq="MS", unit="us")
    for spelling in ("%m/%d/%Y", "%d/%m/%Y", "%b %Y", "%Y-%m", "%YM%m"):
        rows = "\n".join(f"{month:{spelling}},{n}" for n, month in enumerate(months))
        assert read_dated_table(write(f"sasdate,X\nTransform:,5\n{rows}")).index.equals(months)


def test_workbook_sheets_and_mixed_cells(tmp_path):
    path = tmp_path / "book.xlsx"
    rows = [
        ["Report", ""],
        ["", ""],
        ["Date", "X"],
        [date(2024, 1, 12), 1.234],
        [45306, "2,5"],
        ["Total", 3],
    ]
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(rows).to_excel(book, sheet_name="Daily", header=False, index=False)
        pd.DataFrame({"yyyymm": [202401], "Y": [7]}).to_excel(
            book, sheet_name="Monthly", index=False
        )
    assert read_dated_table(path)["X"].to_dict() == {
        pd.Timestamp("2024-01-12"): 1.234,
        pd.Timestamp("2024-01-15"): 2.5,
    }
    assert read_dated_table(path, sheet="Monthly")["Y"].tolist() == [7]
    assert read_dated_table(path, sheet="Absent").equals(read_dated_table(path))


@pytest.mark.parametrize(
    ("header", "cell", "rate"),
    [
        ("rate", "0.05", 0.05),
        ("rate", "5.0", 0.05),
        ("rate", "0.2%", 0.002),
        ("Rate (%)", "0.2", 0.002),
        ("Rate (%)", "0.2%", 0.002),
        ("FEDFUNDS", "0.08", (1 + 0.0008 / 360) ** 365 - 1),
        ("fraction", "0.45", 0.45),
    ],
)
def test_rates_are_fractions(write, header, cell, rate):
    rates = read_rates(write(f"date,{header}\n2024-01-12,{cell}\n2024-01-15,.\n"))
    assert rates.tolist() == [pytest.approx(rate)]


def test_a_rate_in_an_unclear_unit_is_refused(write):
    with pytest.raises(InputError, match="percentage or a fraction"):
        read_rates(write("date,rate\n2024-01-12,0.4\n"))
