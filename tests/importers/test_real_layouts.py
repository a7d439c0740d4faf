"""Files in the layouts of real exports, from the file to the orders. All figures are invented."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.importers import read_flows, read_traits

CASES = Path(__file__).parents[1] / "cases"
CLOSES = {"AAPL": 129.93, "MSFT": 239.82, "INTC": 26.43, "JPM": 134.1, "XOM": 110.3}
CLOSES |= {"JNJ": 176.65, "AMZN": 84.0, "HON": 214.3, "HD": 315.86, "META": 120.34}
DATES = pd.bdate_range("2022-01-03", "2022-12-30", unit="us")


@pytest.fixture(scope="module")
def market(market_of):
    return market_of(pd.DataFrame(CLOSES, DATES), 100 + np.arange(len(DATES)) % 2)


@pytest.fixture
def run(market):
    def run(holdings, wanted="HON", **given):
        given = {"as_of": "2022-12-30", "train": 20, "cost_bps": 0} | given
        return ht.rebalance(market, lambda *_: {wanted: 1}, holdings=holdings, **given)

    return run


@pytest.fixture
def taxed(run):
    def taxed(trades, **given):
        given = {"cash": 20_000, "holdings_date": given.get("as_of", "2022-12-30")} | given
        trades = CASES / f"{trades}.csv" if isinstance(trades, str) else trades
        return run(CASES / "lots.csv", tax="us", recent_trades=trades, **given)

    return taxed


def traded(result, side):
    return set(result.orders.query("side == @side")["ticker"])


@pytest.mark.parametrize(
    ("name", "cash_shown"),
    [
        ("degiro_english.csv", None),
        ("fidelity_statement.csv", 12.5),
        ("ibkr_flex_sections.csv", None),
        ("vanguard_cost_basis.csv", None),
        ("etrade_lot_without_date.csv", 410.2),
        ("schwab_lot_details", None),
    ],
)
def test_positions_are_100_aapl_and_300_intc(run, name, cash_shown):
    result = run(CASES / name, **({} if cash_shown else {"cash": 20_000}))
    sold = result.orders.query("side == 'sell'").set_index("ticker")["shares"]
    assert sold.to_dict() == {"AAPL": 100, "INTC": 300}
    assert result.summary()["cash_before"] == (cash_shown or 20_000)


def test_ofx_is_refused_by_name(run):
    with pytest.raises(ht.InputError, match="OFX"):
        run(CASES / "positions.qfx", cash=1)


@pytest.mark.parametrize(
    "name",
    ["control_buy", "etrade_reinvested", "partly_filled_cancelled", "schwab_stock_plan_activity"],
)
def test_a_recent_purchase_keeps_the_loss_from_being_taken(taxed, name):
    result = taxed(name)
    assert "INTC" not in traded(result, "sell") and traded(result, "buy") == {"HON"}


@pytest.mark.parametrize(
    "name",
    [
        *("control_loss", "fidelity_closed_lots", "etrade_stock_plan", "trading212_history"),
        *("schwab_old_corporate_rows", "fidelity_matured_bill", "robinhood_option_rows"),
    ],
)
def test_a_recent_loss_blocks_a_purchase(taxed, name):
    assert traded(taxed(name), "buy") == set()


def test_a_cancellation_removes_its_trade(taxed):
    assert "INTC" in traded(taxed("schwab_cancel_buy"), "sell")
    realised = taxed("ibkr_cancel_rebook", mode="liquidate").tables()["realised"]
    assert realised["disallowed"].sum() == pytest.approx(50 * (44.8 - 26.43), abs=0.01)


def test_a_rename_is_followed_and_an_unknown_loss_is_serious(taxed, write):
    assert traded(taxed("renamed_ticker", wanted="META", as_of="2022-06-21"), "buy") == set()
    unknown = write("date,ticker,side,shares,gain\n2022-06-02,OLD,sell,40,-5200\n")
    result = taxed(unknown, wanted="META", as_of="2022-06-21")
    (event,) = result.tables()["events"].query("kind == 'unknown loss'").itertuples()
    assert event.severity == "serious" and "OLD" in event.detail
    paired = taxed(unknown, wanted="META", as_of="2022-06-21", same_stock="OLD=META")
    assert (traded(result, "buy"), traded(paired, "buy")) == ({"META"}, set())


@pytest.mark.parametrize(
    ("row", "budget", "stops"),
    [
        ("2022-12-19,INTC,swap,5", None, True),
        ("soon,INTC,buy,5", None, True),
        ("2022-12-19,,buy,5", None, True),
        ("2022-12-19,US0000000001,buy,5", None, True),
        ("2022-12-19,Intel Corp,buy,5", None, True),
        ("2022-12-19,INTC,dividend,5", None, True),
        ("2022-12-19,INTC,buy,-5", None, True),
        ("2022-12-19,INTC,cancel,5", None, True),
        ("2022-12-19,INTC,fee,5", None, True),
        ("2022-12-19,UNPRICED,swap,5", None, False),
        ("2022-12-19,INTC,swap,", None, False),
        ("2022-06-01,INTC,swap,5", None, False),
        ("2022-06-01,UNPRICED,swap,5", 1000, True),
        ("2021-12-31,INTC,swap,5", 1000, False),
    ],
)
def test_a_bad_row_stops_a_run_only_if_it_matters(taxed, write, row, budget, stops):
    trades = write(f"date,ticker,side,shares\n{row}\n")
    given = {"gain_budget": budget, "short_term_realised": 0}
    if stops:
        with pytest.raises(ht.InputError, match=r"line 2|could be any stock"):
            taxed(trades, **given)
    else:
        assert taxed(trades, **given).orders.equals(taxed([], **given).orders)


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ("date,ticker,side,shares,price,amount\n2022-12-19,INTC,Contribution,10,26,260", True),
        ("date,ticker,side,shares,description\n2022-12-19,INTC,buy,9,3% dividend of 12/01", True),
        (
            "date,ticker,side,qty,price,amount,name\n2022-12-19,INTC,buy,9,30,-270,for 30.00 Put",
            True,
        ),
        ("ticker,acquired,sold,shares\nINTC,2022-12-19,,9\nHD,2021-01-04,2021-06-01,1", True),
        ("date,ticker,side,shares,filled,status\n2022-12-29,INTC,buy,9,,Partially Filled", False),
        ("date,ticker,side,shares,status\n2022-12-29,INTC,buy,9,Pending", False),
        ("date,ticker,side,shares,status\n2022-12-29,INTC,buy,9,Cancelled", False),
        ("date,ticker,side,shares,price,amount\n2022-12-19,INTC,Assignment,100,30,-3000", False),
    ],
)
def test_a_purchase_is_never_dropped(taxed, write, text, is_read):
    if is_read:
        assert "INTC" not in traded(taxed(write(text)), "sell")
    else:
        with pytest.raises(ht.InputError, match="line 2"):
            taxed(write(text))


def test_several_lists_of_trades_all_count(hilotrack, market, tmp_path):
    market.close.assign(IDX=market.index["close"]).mul(
        1 + np.arange(len(DATES)) % 2 / 99, axis=0
    ).to_csv(tmp_path / "p.csv", index_label="date")
    hilotrack(
        *("rebalance", tmp_path / "p.csv", "--index", "IDX", "--as-of", "2022-12-30", "--cash", 1),
        *("--holdings", CASES / "lots.csv", "--tax", "us", "--out", tmp_path / "out"),
        *(
            "--recent-trades",
            CASES / "control_buy.csv",
            "--recent-trades",
            CASES / "control_loss.csv",
        ),
    )
    stored = pd.read_csv(tmp_path / "out/transactions.csv")
    assert set(stored["ticker"][stored["type"].str.startswith("reported")]) == {"INTC", "HON"}


def test_a_total_of_all_accounts_fails_each_of_them(run, write):
    path = write("account,ticker,shares,value\nA,HD,1,316\nB,HD,1,316\nTotal,,,948\n")
    for account in "AB":
        with pytest.raises(ht.InputError, match="total of 948"):
            run(path, account=account, cash=1)


@pytest.mark.parametrize("row", ["JPM,swap", "US0000000001,buy"])
def test_a_bad_row_fails_only_its_own_account(market, write, row):
    lots = "account,ticker,acquired,shares,cost\n"
    lots += "".join(
        f"{name},JPM,2021-03-01,{n},900\n" for name, n in zip("ABC", [9, "ten", 9], strict=True)
    )
    trades = write(f"date,account,ticker,side,shares\n2022-12-19,C,{row},5\n", "trades.csv")
    table = pd.DataFrame({"account": list("ABC"), "cash": 1000})
    given = {"as_of": "2022-12-30", "train": 20, "tax": "us", "recent_trades": trades}
    done = ht.rebalance_accounts(
        market, table, lambda *_: {"HON": 1}, holdings=write(lots), **given
    )
    errors = done.accounts["error"].fillna("")
    assert errors["A"] == "" and "line 3: JPM has 'ten'" in errors["B"] and errors["C"]
    assert set(done.orders["account"]) == {"A"}


def prices_of(*tickers):
    days = pd.bdate_range("2022-02-01", periods=40, name="date")
    moves = np.random.default_rng(0).normal(0, 0.01, (len(days), len(tickers)))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), days, list(tickers))


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("ishares_de_two_countries", {"QQA.PA": 0.01, "QQA.MC": 0.01}),
        ("ishares_two_listings", {"QQB": 0.01, "QQB.TA": 0.01}),
    ],
)
def test_a_global_list_tells_namesakes_apart(name, others):
    expected = {"AAPL": 0.3, "MSFT": 0.28, "AMZN": 0.14, "JNJ": 0.09, "XOM": 0.09, "JPM": 0.08}
    prices = prices_of(*expected, *others, "IDX")
    weights = ht.load(prices, "IDX", index_weights=CASES / f"{name}.csv").index_weights
    assert weights.loc["2022-02-28"].to_dict() == pytest.approx(expected | others)


def test_a_list_is_dated_by_its_last_update():
    prices = prices_of("AAPL", "JNJ", "MSFT", "IDX")
    weights = ht.load(prices, "IDX", index_weights=CASES / "fund_last_updated.csv").index_weights
    assert weights.loc["2022-02-28"].tolist() == pytest.approx([0.4, 0.25, 0.35])


def test_a_firm_is_not_counted_twice(write):
    with pytest.raises(ht.InputError, match="GOOG and GOOGL the same market value"):
        ht.check(CASES / "caps_both_classes.csv")
    text = (CASES / "caps_both_classes.csv").read_text().replace("1440000000000", "1240000000000")
    assert ht.check(write(text)).passed
    halves = "date,ticker,market_cap{0}\n2022-06-30,GOOG,720{1}\n2022-06-30,GOOGL,720{1}\n"
    assert ht.check(write(halves.format("", ""))).passed
    with pytest.raises(ht.InputError, match="the same market value"):
        ht.check(write(halves.format(",name", ",Alphabet")))


def test_scores_of_a_year_do_not_bind_earlier_dates(write):
    with pytest.raises(ht.InputError, match="ratingYear"):
        read_traits(CASES / "esg_rating_year.csv")
    with pytest.raises(ht.InputError, match="Last updated"):
        read_traits(write("ticker,score,Last updated\nAAPL,16.1,2023-09-01\n"))
    assert read_traits(write("ticker,return 1 year\nAAPL,16.1\n")).names == ["return 1 year"]


def test_qlibs_factor_gives_the_real_price_or_stops():
    table = pd.read_csv(CASES / "qlib_factor.csv")
    with pytest.raises(ht.InputError, match="profile qlib"):
        ht.load(CASES / "qlib_factor.csv", index_weights="equal")
    market = ht.load(CASES / "qlib_factor.csv", index_weights="equal", profile="qlib")
    last = table.query("symbol == 'AAPL'").iloc[-1]
    assert market.close["AAPL"].iloc[-1] == pytest.approx(last["close"] / last["factor"], rel=1e-6)
    assert market.volume["AAPL"].iloc[-1] == pytest.approx(
        last["volume"] * last["factor"], rel=1e-5
    )


@pytest.mark.parametrize("loss", [-1, -0.6])
def test_a_months_return_includes_the_delisting(loss):
    months = pd.date_range("2020-01-31", periods=12, freq="BME")
    prices = 100 * 1.014 ** np.arange(12)
    stock = pd.DataFrame({"MthCalDt": months, "MthPrc": prices, "MthRet": 0.014})
    gone = stock[:8].assign(PERMNO=1, Ticker="GONE", MthRet=[*[0.014] * 7, loss])
    table = pd.concat([gone, stock.assign(PERMNO=2, Ticker="STAYS")])
    returns = ht.load(table, index_weights="equal").returns()["GONE"]
    assert returns.iloc[6:8].tolist() == pytest.approx([0.014, loss], abs=1e-5)


@pytest.mark.parametrize(("factor", "paid"), [(1.01, 0.01), (3.2, 0)])
def test_a_blank_trfd_is_one_before_the_first_dividend(factor, paid):
    closes = prices_of("A")["A"]
    table = pd.DataFrame({"datadate": closes.index, "tic": "A", "prccd": closes.to_numpy()})
    table = table.assign(ajexdi=1.0, trfd=np.where(table.index < 20, np.nan, factor))
    market = ht.load(table, index_weights="equal")
    growth = market.adjusted["A"].iloc[-1] / market.adjusted["A"].iloc[0]
    assert growth == pytest.approx(closes.iloc[-1] / closes.iloc[0] * (1 + paid))


@pytest.mark.parametrize(
    "text",
    [
        "date,amount\n2024-01-31,1500\n2024-02-29,200-\n",
        'date,amount\n2024-01-31,"1,500.00"\n2024-02-29,200.00-\n',
        "date,amount\nyyyy-mm-dd,USD\n2024-01-31,1500\n2024-02-29,-200\n",
        "date,amount\n,($)\n2024-01-31,1500\n2024-02-29,-200\n",
    ],
)
def test_flows_with_a_trailing_minus_or_a_row_of_units(write, text):
    assert read_flows(write(text)).tolist() == [1500, -200]


def test_a_row_of_units_that_scales_the_amounts_is_not_passed_over(write):
    with pytest.raises(ht.InputError):
        read_flows(write("date,amount\n,USD thousands\n2024-01-31,1.5\n"))


def test_a_list_of_debits_and_credits_is_not_taken_for_prices(write):
    rows = "14/08/2022,S 40 HON @ 172.30,,6892.00\n20/01/2022,B 150 INTC @ 50.00,7500.00,\n"
    with pytest.raises(ht.InputError, match="has no ticker column"):
        ht.check(write("Date,Details,Debit($),Credit($)\n" + rows))


def test_any_cell_may_say_that_a_dividend_was_reinvested(write):
    header = "Trade Date,Transaction Type,Transaction Description,Investment Name,Symbol,Shares,"
    header += "Share Price,Principal Amount,Net Amount,Account Number\n"
    row = "2022-12-19,Dividend,Dividend Reinvested,Intel,INTC,2,26.80,53.60,53.60,1\n"
    trades = ht.check(write(header + row)).tables()["read_trades"]
    assert trades[["side", "shares"]].to_numpy().tolist() == [["buy", 2]]


def test_a_number_in_a_files_name_does_not_hide_its_date(write):
    path = write("Ticker,Weight (%)\nAAPL,60\nINTC,40\n", "dow-30-dia-2022-06-28.csv")
    assert set(ht.check(path).tables()["read_index_weights"]["date"]) == {
        pd.Timestamp("2022-06-28")
    }
