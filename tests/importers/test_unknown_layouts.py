"""Layouts without a profile: the draft, a user's own profile, and `check`."""

import json
import pickle
import re
import tomllib
from pathlib import Path

import pytest

import hilotrack as ht
from hilotrack.accounts.holdings import one_account
from hilotrack.importers import ReadOptions, read_holdings, read_trades

ROOT = Path(__file__).parents[2]
SAMPLES, CASES = Path(__file__).parent / "samples", ROOT / "tests/cases"
BANK = """Handelstag;Valuta;Kürzel;Vorgang;Nominale;Kurs;Betrag
05.12.2022;07.12.2022;SAP;Wertpapierkauf;10;100,50;-1.005,00
06.12.2022;08.12.2022;BMW;Sparplan 7;2;80,00;-160,00
07.12.2022;09.12.2022;BMW;Storno Sparplan;2;80,00;160,00
08.12.2022;12.12.2022;ALV;Wertpapierverkauf;3;200,00;600,00
"""


def held(path, profile=None):
    rows = one_account(read_holdings(path, ReadOptions(profile=profile)), None, "It")
    return {row.ticker: row.shares for row in rows if row.asset == "shares"}


def test_the_manuals_profile_reads_a_bank(write):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/profiles.md").read_text("utf-8"), re.S)[1]
    trades = read_trades(write(BANK), ReadOptions(profile=write(text, "bank.toml")))
    rows = [(t.date.day, t.ticker, t.side, t.shares, t.fault) for t in trades.itertuples()]
    assert rows == [(5, "SAP", "buy", 10, None), (8, "ALV", "sell", 3, None)]


def test_a_draft_is_written_and_reads_the_file_once_it_is_completed(hilotrack, write, monkeypatch):
    path = write('Symbol,Size,"Worth ""now"""\nAAA,100,5000\n', "my broker.csv")
    monkeypatch.chdir(path.parent)
    stopped = hilotrack("check", path, "--kind", "holdings", status=2)
    assert "no shares column" in stopped.output and "my_broker.profile.toml" in stopped.output
    draft = Path("my_broker.profile.toml")
    assert tomllib.loads(draft.read_text())["undecided"] == ["Size", 'Worth "now"']
    assert "It is a draft" in hilotrack("check", path, "--profile", draft, status=2).output

    text = re.sub(r"undecided = \[.*?\n\]", "", draft.read_text(), flags=re.S) + 'shares = "Size"\n'
    draft.write_text(text)
    assert held(path, draft) == {"AAA": 100}
    assert "-2.profile.toml" in hilotrack("check", path, "--kind", "holdings", status=2).output
    assert draft.read_text() == text


def test_check_drafts_a_history_and_then_says_what_its_profile_lacks(hilotrack, write, monkeypatch):
    monkeypatch.chdir((path := write(BANK)).parent)
    hilotrack("check", path, status=2)
    assert tomllib.loads(Path("file.profile.toml").read_text("utf-8"))["kind"] == "history"
    columns = 'traded = "Handelstag"\nticker = "Kürzel"\nside = "Vorgang"\nshares = "Nominale"'
    own = write(
        f'kind = "history"\nrecognise = "Vorgang"\ndates = "day first"\n[columns]\n{columns}',
        "own.toml",
    )
    stopped = hilotrack("check", path, "--profile", own, status=2)
    assert "Add 'Wertpapierkauf', 'Sparplan 7'" in stopped.stderr and "own.toml" in stopped.stderr


def test_a_column_named_type_with_new_words_is_drafted_as_the_side(write):
    (fault,) = read_trades(write("Date,Symbol,Type,Quantity\n2022-12-19,AAA,Acquire,1"))["fault"]
    draft = tomllib.loads(fault.draft)
    assert (draft["columns"]["side"], draft["undecided"]) == ("Type", ["Acquire"])


def test_a_brokers_new_word_gets_a_draft_that_extends_its_profile(write):
    path = write(
        (SAMPLES / "schwab-history.csv").read_text().replace('"Buy","INTC"', '"Got","INTC"')
    )
    (fault,) = read_trades(path)["fault"].dropna()
    draft = tomllib.loads(pickle.loads(pickle.dumps(fault)).draft)
    assert (draft["extends"], draft["undecided"]) == ("schwab", ["Got"])
    own = write('extends = "schwab"\nactions.buy = "Got"', "own.toml")
    assert read_trades(path, ReadOptions(profile=own)).equals(
        read_trades(SAMPLES / "schwab-history.csv")
    )


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("Executed shares", (5, 1)),
        ("Exit", ("2024-01-15", "")),
        ("When", ("2024-01-15", "2024-01-16")),
        ("Owner", ("Ann", "Bob")),
        ("Note to self", None),
        ("Analyst", None),
        ("Remark", ("Sell", "Buy")),
        ("Way", ("Long", "Short")),
        ("What", ("Stock", "Option")),
        ("# Owner", ("Ann", "Bob")),
    ],
)
def test_only_a_column_that_could_change_a_row_stops_the_run(write, title, cells):
    one, other = cells or ("Smith", 12.5)
    path = write(f"ticker,shares,{title}\nAAA,10,{one}\nBBB,20,{other}\n")
    if cells is None or title in ("Remark", "# Owner"):
        assert held(path) == {"AAA": 10, "BBB": 20}
        return
    with pytest.raises(ht.UnknownLayout, match=title):
        held(path)
    profile = write(f'kind = "positions"\nrecognise = "{title}"\nignore = "{title}"', "p.toml")
    assert held(path, profile) == {"AAA": 10, "BBB": 20}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "positions"', "recognise"),
        ('kind = "holdings"\nrecognise = "Size"', "kind cannot be 'holdings'"),
        ('kind = "positions"\nrecognise = "Size"\ncolumns.share = "Size"', "Did you mean 'shares'"),
        ('kind = "positions"\nrecognise = "Size"\ncolumns.shares = "Sise"', "lacks its column"),
        ('kind = "history"\nrecognise = "Size"\nactions.bye = "x"', "Did you mean 'buy'"),
        ('kind = "history"\nrecognise = "Size"\naction = "purchase"', "none of the meanings: buy"),
        ('extends = "shwab"', "Did you mean 'schwab'"),
        ('kind = "positions"\nrecognise = "Size"\nheadings.account = "("', "headings"),
        ("layout = 3", "p.toml"),
    ],
)
def test_a_faulty_profile_is_refused(write, text, message):
    with pytest.raises(ht.InputError, match=message):
        held(write("Symbol,Size,Quantity\nAAA,1,2\n"), write(text, "p.toml"))


def test_units_and_a_profile_by_name(write):
    lots = write(
        'kind = "positions"\nrecognise = "Lots"\ncolumns.shares = "Lots"\nunits.shares = 100',
        "p.toml",
    )
    assert held(write("Symbol,Lots\nAAA,3\n"), lots) == {"AAA": 300}
    path = write("Symbol/ISIN,Cantidad,Closing\nAAA,3,50\n")
    with pytest.raises(ht.UnknownLayout):
        held(path)
    assert held(path, "degiro") == {"AAA": 3}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "ticker,shares,acquired,sold\nAAA,10,2023-01-16,\nBBB,5,2023-01-16,2024-01-15",
            {"AAA": 10},
        ),
        ("ticker,shares,status\nAAA,10,Open\nBBB,5,Closed", {"AAA": 10}),
        ("ticker,shares,acquired,sold\nBBB,5,2023-01-16,2024-01-15", "closed lots, not positions"),
        (
            "ticker,shares,price,value\nAAA,10,50,500\nBBB,5,20,100\nTotal,,,600",
            {"AAA": 10, "BBB": 5},
        ),
        ("ticker,shares,price,value\nAAA,10,50,500\nTotal,,,600", "total of 600 is not the sum"),
        ("ticker,shares,price,value\nAAA,1000,50,500", "do not make its value"),
        ("ticker,shares,price,value\nAAA,10,$50,€460", {"AAA": 10}),
        ("ticker,amount,price,value\nAAA,500,,\nBBB,5,20,100", "may be money"),
        ("ticker,amount,price (USD),value (EUR)\nAAA,500,50,460", "may be money"),
        ("ticker,shares\nSUM,10\nAAA,10", {"SUM": 10, "AAA": 10}),
        ("ticker,shares\nAAA,1\nBBB,7\n,7", "no ticker"),
        ("ticker,name,shares\nQQQA,GLOBAL 100 COVERED CALL,7", {"QQQA": 7}),
        ("ticker,asset class,shares,price\nQQQA,Fixed Income & Cash,7,58.9", {"QQQA": 7}),
        ("ticker,type,shares\nAAA,BUY - LIMIT,7", "trades, not positions"),
        ("name,ticker,shares\nFirst Co Class A Inc,AAA,1,200\nB,BBB,5", "4 cells"),
    ],
)
def test_cross_checks_of_positions(write, text, expected):
    if isinstance(expected, dict):
        assert held(write(text)) == expected
    else:
        with pytest.raises(ht.InputError, match=expected):
            held(write(text))


def test_a_stocks_file_saved_twice_is_not_counted_twice(write):
    text = (CASES / "schwab_lot_details/AAPL.csv").read_text()
    write(text, "lots/AAPL.csv")
    with pytest.raises(ht.InputError, match="AAPL is in two tables"):
        held(write(text.replace("12/30", "12/29"), "lots/AAPL (1).csv").parent)


def test_an_order_and_its_executions_count_once(write):
    header = "Symbol,TradeDate,Quantity,TradePrice,Buy/Sell,LevelOfDetail\n"
    order = "AAA,20221219,50,10,BUY,ORDER\n"
    executions = "AAA,20221219,20,10,BUY,EXECUTION\nAAA,20221219,30,10,BUY,EXECUTION\n"
    for rows in (order, executions, order + executions):
        assert read_trades(write(header + rows))["shares"].sum() == 50
    with pytest.raises(ht.InputError, match="no EXECUTION rows"):
        read_trades(write(header + order.replace("ORDER", "CLOSED_LOT")))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("ticker,shares\nAAA,1", "holdings"),
        ("date,ticker,side,shares\n2024-01-15,AAA,buy,1", "trades"),
        ("date,account,type,amount\n2024-01-15,Ann,deposit,5", "transactions"),
        ("date,ticker,weight\n2024-01-15,AAA,1", "index_weights"),
        ("date,ticker,market_cap\n2024-01-15,AAA,1", "market_caps"),
        ("ticker,start,end\nAAA,2024-01-15,", "members"),
        ("ticker,sector\nAAA,Energy", "sectors"),
        ("date,ticker,ratio\n2024-01-15,AAA,2", "splits"),
        ("ticker,carbon\nAAA,2.5", "exposures"),
        ("observation_date,DTB3\n2024-01-15,5.25", "rates"),
        ("date,amount\n2024-01-15,5", "flows"),
        ("account,cash\nAnn,5", "accounts"),
    ],
)
def test_check_takes_any_kind_of_file(hilotrack, write, text, kind):
    report = json.loads(hilotrack("check", write(text), "--json").stdout)
    assert report["rows"] == {kind: 1} and len(report["first_rows"][kind]) == 1


def test_check_shows_the_profile_the_rows_and_what_was_skipped(hilotrack, tmp_path):
    shown = hilotrack("check", CASES / "schwab_old_corporate_rows.csv", "--out", tmp_path / "out")
    assert "Charles Schwab" in shown.stdout and re.search(
        r"2022-12-19 +HON +sell +40", shown.stdout
    )
    assert "line 3" in shown.stdout and "line 4" in shown.stdout
    assert str(ht.open_result(tmp_path / "out")) == shown.stdout.rstrip("\n")
    prices = hilotrack("check", CASES / "crsp_ret.csv").stdout
    assert "CRSP" in prices and "First closes" in prices


@pytest.mark.parametrize(
    "text",
    [
        "Code,Avail Units,Last $,Change $,Mkt Value $\nAAA,10,5,0.1,50",
        "Ticker,Nombre,Peso (%),Sector\nAAA,Alpha,100,Industriales",
        "Symbol,Date added,Stk\nAAA,2024-01-15,10",
        "Symbol,Stk,Market value\nAAA,10,50",
    ],
)
def test_check_asks_for_the_kind_of_a_list_with_numbers_that_it_cannot_place(
    hilotrack, write, text
):
    assert "Give --kind" in hilotrack("check", write(text), status=2).stderr


def test_check_takes_no_account_for_traits_and_no_rates_for_prices(hilotrack, write, monkeypatch):
    monkeypatch.chdir((path := write("Kontonummer;ISIN;Volym\n1;SE0000108227;14")).parent)
    assert "no shares column" in hilotrack("check", path, status=2).stderr
    assert ht.check(write("Date Changed,Rate\n2024-11-07,4.75")).summary()["rows"] == {"rates": 1}
    tenors = "1 Mo,2 Mo,3 Mo,6 Mo,1 Yr,2 Yr,5 Yr,10 Yr,30 Yr"
    curve = write(f"Date,{tenors}\n09/17/2025{',5.25' * 9}")
    assert "Choose the rate" in hilotrack("check", curve, status=2).stderr
    rates = ht.check(curve, columns={"rate": "3 Mo"}).tables()["read_rates"]
    assert rates["rate"].tolist() == pytest.approx([1.02625**2 - 1])


def test_a_header_with_one_known_title_and_an_empty_one_is_found(write):
    path = write("Ticker,Peso,,Pais\nAAA,60,1,MX\nBBB,40,2,MX", "fund-2024-01-31.csv")
    with pytest.raises(ht.InputError, match="Its columns are: Ticker, Peso"):
        ht.check(path, kind="index-weights")


@pytest.mark.parametrize(
    "text",
    [
        "holdings_date,ticker,percent_of_nav\n2024-01-31,AAA,0.99\n"
        "2024-01-31,CASH & CASH EQUIVALENTS,0.01",
        "date,ticker,company,weight\n2024-01-31,AAA,Alpha,99%\n2024-01-31,,GOVT CASH FUND,1%",
    ],
)
def test_a_funds_cash_is_no_stock(write, text):
    weights = ht.check(write(text)).tables()["read_index_weights"]
    assert dict(zip(weights["ticker"], weights["weight"], strict=True)) == pytest.approx(
        {"AAA": 0.99}
    )


def test_check_knows_a_books_transactions_in_any_letter_case(write):
    path = write("DATE,ACCOUNT,TYPE,AMOUNT\n2024-01-15,A,deposit,100")
    assert ht.check(path).summary()["rows"] == {"transactions": 1}
    path = write("Date,Type,Ticker,Shares,Gain\n2024-01-16,Sell,IBM,20,-150")
    assert ht.check(path).summary()["rows"] == {"trades": 1}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("ticker,sector\nAAA,45\nBBB,10", "sectors"),
        ("ticker,beta\nAAA,1.2e-01\nBBB,2.2e-01", "exposures"),
        ("Symbol,GICS Sector,Date added,CIK,Founded\nAAA,Energy,1957-03-04,66740,1902", "members"),
    ],
)
def test_check_tells_codes_from_quantities(write, text, kind):
    assert list(ht.check(write(text)).summary()["rows"]) == [kind]


def test_weights_that_are_marked_as_percentages_are_not_scaled_up(write):
    with pytest.raises(ht.InputError, match=r"add up to 0\.01"):
        ht.check(write("date,ticker,weight (%)\n2024-01-31,AAA,0.6%\n2024-01-31,BBB,0.4%"))


def test_a_splits_ratio_must_agree_with_its_description(write):
    text = "date,description,ratio,symbol\n\n2003-02-18,2-for-1 split,{},AAA\n"
    text += "2004-02-18,1 for 3 reverse split,0.3333,BBB"
    assert ht.check(write(text.format(2))).tables()["read_splits"]["ratio"].tolist() == [2, 0.3333]
    with pytest.raises(ht.InputError, match="described as '2-for-1 split'"):
        ht.check(write(text.format(0.5)))


def test_check_takes_a_series_that_is_called_a_rate_for_one(write):
    path = write("DATE,TIME PERIOD,Euro short-term rate (EST)\n2024-01-02,02 Jan 2024,3.906")
    assert ht.check(path).tables()["read_rates"]["rate"].tolist() == pytest.approx([0.03906])
