"""Tables by ticker: members, sectors, weights and single numbers."""

import pandas as pd
import pytest

from hilotrack import InputError
from hilotrack.core.tickers import match_tickers
from hilotrack.importers import read_bars, read_by_ticker, read_dated_table


def test_one_number_for_each_ticker(write):
    expected = {"A": -0.3, "B": -1.0}
    for source in (write("Symbol,Return (%)\nA,-30\nB,-100%\n"), expected, pd.Series(expected)):
        assert read_by_ticker(source, "return").to_dict() == expected
    with pytest.raises(InputError, match="more than one lot for A"):
        read_by_ticker(write("ticker,lot\nA,1\nA,100\n"), "lot")


@pytest.mark.parametrize(
    ("names", "known", "expected"),
    [
        (["brk.b", "1", "x"], ["BRK-B", "000001", "X", "0X"], ["BRK-B", "000001", None]),
        (
            ["BRKB", "AAPL.O", "MSFT US Equity"],
            ["BRK-B", "AAPL", "MSFT"],
            ["BRK-B", "AAPL", "MSFT"],
        ),
        (
            ["BRK/B UN", "BFb.N", "NASDAQ:AAPL"],
            ["BRK.B", "BF-B", "AAPL"],
            ["BRK.B", "BF-B", "AAPL"],
        ),
        (["TCS", "700", "VOD LN"], ["TCS.NS", "0700.HK", "VOD.L"], ["TCS.NS", "0700.HK", "VOD.L"]),
        (["sh.600000", "000001.SH"], ["600000.SS", "000001.SZ"], ["600000.SS", None]),
        (["TCS"], ["TCS.NS", "TCS.BO"], [None]),
        (["BRK.A", "BRK"], ["BRK-B"], [None, None]),
        (["MKC.V", "LEN.B"], ["MKC", "LEN"], [None, None]),
        (["BP.L", "SAN.PA"], ["BP", "VOD.L", "SAN.MC"], [None, None]),
        (["HEIA", "HEI.A"], ["HEI-A"], [None, "HEI-A"]),
        (["RIO.L", "RIO.AX"], ["RIO"], [None, None]),
    ],
)
def test_tickers_match_only_where_that_is_unambiguous(names, known, expected):
    matches = match_tickers(names, known)
    assert [matches.get(name) for name in names] == expected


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


@pytest.mark.parametrize(("style", "expected"), [("0%", -0.3), ("General", -0.003)])
def test_a_workbooks_percent_cells_are_not_divided_twice(tmp_path, style, expected):
    with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
        pd.DataFrame({"ticker": ["A"], "Return (%)": [-0.3]}).to_excel(book, index=False)
        book.sheets["Sheet1"]["B2"].number_format = style
    assert read_by_ticker(tmp_path / "r.xlsx", "return")["A"] == pytest.approx(expected)


@pytest.mark.parametrize(("style", "expected"), [("0%", 0.02), ("General", 0.0002)])
def test_a_workbooks_percent_returns_of_an_index_are_not_divided_twice(tmp_path, style, expected):
    table = pd.DataFrame({"date": ["2024-01-30", "2024-01-31"], "Return (%)": [0.01, 0.02]})
    with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
        table.to_excel(book, index=False)
        for cell in ("B2", "B3"):
            book.sheets["Sheet1"][cell].number_format = style
    closes = read_bars(tmp_path / "r.xlsx")["close"]
    assert closes.pct_change().iloc[-1] == pytest.approx(expected)
