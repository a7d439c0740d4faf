from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.importers import ReadOptions, read_rates

CASES = Path(__file__).parents[1] / "cases"
MONTHLY = """This file was created using the 202412 CRSP database.
Invented numbers, in the layout of the original, which has commas in its title.

,Mkt-RF,SMB,HML,RF
202311,    8.00,   -0.10,    1.60,    0.40
202312,   -4.00,    6.00,    4.90,  -99.99
202401,    0.70,   -5.00,   -2.40,    0.50

 Annual Factors: January-December
,Mkt-RF,SMB,HML,RF
  2023,   21.00,   -3.00,  -13.00,    4.90

Copyright 2024 Somebody
"""
DAILY = """This file was created by using the 202412 CRSP database.
The bill's return is a daily rate that, over the month's trading days
compounds to the monthly one.

,Mkt-RF,SMB,HML,RF
20240104,   -0.30,    0.20,    0.10,   0.020
20240105,    0.20,   -0.50,    0.70,   0.020
20240108,    1.50,    0.40,   -1.20,   0.021

Copyright 2024 Somebody
"""


@pytest.fixture
def rates_of(tmp_path):
    def read(text, **options):
        (tmp_path / "rates.csv").write_text(text, encoding="utf-8")
        rates = read_rates(tmp_path / "rates.csv", ReadOptions(**options))
        return {f"{day:%Y-%m-%d}": rate for day, rate in rates.items()}

    return read


def rolled_over(discount):
    """A bill of 91 days costs 1 less its discount for 91/360 of a year."""
    return (1 - discount * 91 / 360) ** (-365 / 91) - 1


def table(header, values, every="MS"):
    days = pd.date_range("2024-01-01", periods=len(values), freq=every, name="date")
    return pd.DataFrame({header: values}, days)


@pytest.mark.parametrize(("name", "rate"), [("french_monthly", 0.00964), ("fred_low_rate", 0.0008)])
def test_what_a_backtests_cash_earns(name, rate):
    market = ht.load(CASES / "prices.csv", "IDX")
    earned = ht.track(market, lambda *_: {}, train=20, cash_rate=CASES / f"{name}.csv").returns
    assert (1 + earned["portfolio"].median()) ** 252 - 1 == pytest.approx(rate, rel=0.02)


def test_frenchs_files_as_downloaded(rates_of):
    months = {"2023-11-01": 1.004**12 - 1, "2024-01-01": 1.005**12 - 1}
    assert rates_of(MONTHLY) == pytest.approx(months)
    assert list(rates_of(DAILY).values()) == pytest.approx(
        np.array([1.0002, 1.0002, 1.00021]) ** 252 - 1
    )


def test_frenchs_factors_as_fractions(rates_of):
    text = "dateff,mktrf,smb,rf\n2024-01-31,0.007,-0.05,0.004\n2024-02-29,0.05,0.01,0.004\n"
    assert rates_of(text) == pytest.approx(
        dict.fromkeys(["2024-01-31", "2024-02-29"], 1.004**12 - 1)
    )


def test_goyal_and_welch(rates_of):
    text = "yyyymm,Index,D12,tbl,Rfree\n201901,2700,54,0.024,0.002\n201902,2780,55,0.025,0.002\n"
    assert rates_of(text) == pytest.approx(
        dict.fromkeys(["2019-01-01", "2019-02-01"], 1.002**12 - 1)
    )
    bills = {"2019-01-31": rolled_over(0.024), "2019-02-28": rolled_over(0.025)}
    assert rates_of(text, columns={"rate": "tbl"}) == pytest.approx(bills)


@pytest.mark.parametrize(
    ("series", "earned"),
    [
        ("DTB3", 0.05505),
        ("DTB4WK", 0.05479),
        ("SOFR", 0.05467),
        ("DFF", 0.05467),
        ("IUDSOIA", 0.05390),
        ("Daily Sterling overnight index average (SONIA) rate [a] IUDSOIA", 0.05390),
        ("DGS3MO", 0.05319),
        ("rate (percent per year)", 0.0525),
    ],
)
def test_a_quote_of_5_25_earns_what_its_convention_says(rates_of, series, earned):
    rates = rates_of(f"observation_date,{series}\n2024-01-02,5.25\n")
    assert rates == {"2024-01-02": pytest.approx(earned, abs=6e-6)}


@pytest.mark.parametrize(
    ("header", "first", "second", "known"),
    [
        ("observation_date,XYZ3M", "2024-01-01", "2024-02-01", ["2024-01-31", "2024-02-29"]),
        ("DATE,TB3MS", "2024-01-01", "2024-04-01", ["2024-03-31", "2024-06-30"]),
        ("DATE,FEDFUNDS", "2023-01-01", "2024-01-01", ["2023-12-31", "2024-12-31"]),
        ("Date,Close", "2024-01-01", "2024-02-01", ["2024-01-31", "2024-02-29"]),
        ("month,rate", "2024-01", "2024-02", ["2024-01-31", "2024-02-29"]),
        ("date,rate", "2024-01-01", "2024-02-01", ["2024-01-01", "2024-02-01"]),
        ("DATE,DTB3", "2024-01-01", "2024-01-02", ["2024-01-01", "2024-01-02"]),
    ],
)
def test_an_average_is_used_once_it_is_known(rates_of, header, first, second, known):
    rates = rates_of(f"{header}\n{first},2\n{second},4\n")
    earned = [0.02, 0.04]
    if header.endswith(("TB3MS", "DTB3")):
        earned = [pytest.approx(rolled_over(rate), rel=1e-12) for rate in earned]
    elif header.endswith("FEDFUNDS"):
        earned = [pytest.approx((1 + rate / 360) ** 365 - 1, rel=1e-12) for rate in earned]
    assert rates == dict(zip(known, earned, strict=True))


@given(
    st.floats(-0.01, 0.6),
    st.sampled_from([("percent", 100), ("%", 100), ("fraction", 1), ("bp", 1e4)]),
    st.sampled_from([("day", 252, "B"), ("day", 365, "D"), ("month", 12, "MS"), ("year", 1, "B")]),
)
def test_a_stated_unit_is_always_followed(rate, unit, period):
    (word, scale), (per, count, every) = unit, period
    written = ((1 + rate) ** (1 / count) - 1) * scale
    rates = read_rates(table(f"rate ({word} per {per})", [written] * 14, every))
    np.testing.assert_allclose(rates, rate, atol=1e-12)


@pytest.mark.parametrize(
    ("header", "values", "every", "yearly"),
    [
        ("rate", [0.02, 0.03, 0.05, 0.04], "YS", 0.04),
        ("rate", [0.001, 0.002], "MS", 0.002),
        ("rf", [0.0525, 0.0531], "B", 0.0531),
        ("rf", [5.25, 5.31], "MS", 0.0531),
        ("Daily rate (%)", [5.25, 5.31], "B", 0.0531),
        ("monthly return", [0.004, 0.004], "MS", 1.004**12 - 1),
        ("3 Month Treasury Rate", [1.2, 1.3], "MS", 0.013),
    ],
)
def test_what_the_numbers_settle(header, values, every, yearly):
    assert read_rates(table(header, values, every)).iloc[-1] == pytest.approx(yearly)


@pytest.mark.parametrize(
    ("header", "values", "every", "doubt"),
    [
        ("rate", [0.08, 0.07, 0.08, 0.09], "W", "percentage or a fraction"),
        ("BILL3M", [0.08, 0.08], "W", "percentage or a fraction"),
        ("Daily overnight index average rate", [0.0552, 0.0545], "B", "percentage or a fraction"),
        ("Euro short-term rate", [-0.0541, 0.0012], "B", "percentage or a fraction"),
        ("DTB3", [0.0525, 0.0531], "B", "percentage or a fraction"),
        ("RF", [0.08, 0.08], "MS", "percentage or a fraction"),
        ("RF", [0.021, 0.021], "B", "percentage or a fraction"),
        ("RF", [1.1, 0.9], "MS", "for a year or for a month"),
        ("RF (%)", [0.4, 0.4], "MS", "for a year or for a month"),
        ("Rfree", [0.0018, 0.0021], "MS", "for a year or for a month"),
        ("tbill", [0.0002, 0.0002], "B", "percentage or a fraction"),
        ("risk free", [0.0002, 0.0002], "B", "for a year or for a day"),
        ("rate (per month)", [0.03, 0.03], "MS", "percentage or a fraction"),
        ("rate", [525, 531], "B", "would be 531% a year"),
    ],
)
def test_what_they_do_not_is_asked(header, values, every, doubt):
    with pytest.raises(ht.InputError, match=rf"{doubt}.*'rate \(percent per year\)'"):
        read_rates(table(header, values, every))


@pytest.mark.parametrize("header", ["Rate (%)", "DTB3", "rate"])
@pytest.mark.parametrize(
    ("cell", "shown", "rate"),
    [
        (0.053, "0.00%", 0.053),
        (0.053, "0.0%", 0.053),
        (5.3, "0.00", 0.053),
        (0.08, '0.00"%"', 0.0008),
    ],
)
def test_a_workbooks_cells_mean_what_they_show(tmp_path, header, cell, shown, rate):
    book = openpyxl.Workbook()
    book.active.append(["date", header])
    book.active.append(["2024-01-02", cell])
    book.active["B2"].number_format = shown
    book.create_sheet().cell(1, 1, 0.5).number_format = "0%"
    book.save(tmp_path / "rates.xlsx")
    expected = cell if (header, cell) == ("rate", 0.08) else rate
    expected = rolled_over(expected) if header == "DTB3" else expected
    assert read_rates(tmp_path / "rates.xlsx").tolist() == [pytest.approx(expected)]


def test_corra_is_found_among_the_bank_of_canadas_series(tmp_path):
    (tmp_path / "corra.csv").write_text(
        "NAME\nCORRA\n\nSERIES\nid,label,description\nAVG.INTWO,CORRA (%),CORRA (%)\n\n"
        "OBSERVATIONS\ndate,AVG.INTWO,A,B,C,D,E,F,G,H\n"
        "2024-01-02,5.2500,1000,,,,,,,\n2024-01-03,5.2500,2000,,,,,,,\n"
    )
    rates = ht.check(tmp_path / "corra.csv").tables()["read_rates"]["rate"]
    assert rates.tolist() == pytest.approx([0.05390] * 2, abs=6e-6)
