"""Brokers' own histories in a book. The samples' figures are invented."""

import csv
from pathlib import Path

import pandas as pd
import pytest

import hilotrack as ht

SAMPLES = Path(__file__).parents[2] / "importers/samples"
HEADER = "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"
BUY = "12/19/2022,Buy,INTC,INTEL,150,$26.80,,-$4020.00\n"


@pytest.fixture
def opened(book):
    lots = pd.DataFrame({"ticker": ["HON"], "acquired": "2022-11-15", "shares": 40, "cost": 8680})
    book.add(lots, "Joint", date="2022-11-30", cash=0)
    return book


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("schwab-history", "Amount"),
        ("etrade-history", "Amount"),
        ("etrade-activity", "Amount $"),
        ("robinhood", "Amount"),
        ("merrill", "Amount ($)"),
        ("td-ameritrade-history", "AMOUNT"),
        ("ibkr-transactions", "Net Amount"),
        ("degiro-history", "Total EUR"),
    ],
)
def test_the_cash_moves_by_the_brokers_amounts(opened, name, title):
    rows = list(csv.reader((SAMPLES / f"{name}.csv").read_text().splitlines()))
    start = next(place for place, row in enumerate(rows) if title in row)
    column = rows[start].index(title)
    cells = (row[column] for row in rows[start + 1 :] if row[column:] and row[column])
    total = sum(float(cell.translate(str.maketrans("(", "-", "$,)"))) for cell in cells)
    assert opened.add(SAMPLES / f"{name}.csv", "Joint") > 1
    assert opened.cash("Joint") == pytest.approx(total, abs=0.001)
    assert opened.holdings("Joint").to_dict() == {"INTC": 150}
    assert opened.add(SAMPLES / f"{name}.csv", "Joint") == 0


@pytest.mark.parametrize(
    ("name", "cash"),
    [
        ("fidelity-history", 23 + 8359.81 - 4020),
        ("trading212", 5000 - 4020 + 8360 + 23),
        ("webull", 8360 - 4020),
        ("revolut", 5000 - 4020 + 8359.81),
        ("ibkr-flex", 8359 - 4021 + 23),
        ("ibkr-activity", 8359 - 4021 + 5000 + 23 - 3.45 + 1.1),
        ("vanguard-download", 8359.81 - 4020),
    ],
)
def test_an_open_account_takes_the_history(opened, name, cash):
    opened.add(SAMPLES / f"{name}.csv", "Joint")
    assert opened.cash("Joint") == pytest.approx(cash, abs=0.001)
    assert opened.holdings("Joint")["INTC"] == 150


def test_a_new_account_takes_a_statements_positions_once(book):
    for added in (3, 0):
        assert book.add(SAMPLES / "ibkr-activity.csv", "Bob") == added
        assert book.holdings("Bob").to_dict() == {"AAPL": 100, "INTC": 300}


def test_a_later_file_cancels_a_trade_of_an_earlier_one(opened, write):
    opened.add(write(HEADER + BUY), "Joint")
    later = write(HEADER + "12/20/2022,Cancel Buy,INTC,INTEL,150,$26.80,,$4020.00\n" + BUY)
    assert [opened.add(later, "Joint") for _ in range(2)] == [1, 0]
    assert (opened.cash("Joint"), opened.holdings("Joint").to_dict()) == (0, {"HON": 40})


def test_a_cancellation_alone_reverses_the_books_trade_once(opened, write):
    opened.add(write(HEADER + BUY + BUY), "Joint")
    later = write(HEADER + "12/20/2022,Cancel Buy,INTC,INTEL,150,$26.80,,$4020.00\n")
    assert [opened.add(later, "Joint") for _ in range(2)] == [1, 0]
    assert opened.holdings("Joint")["INTC"] == 150


def cancel(day):
    return f"12/{day}/2022,Cancel Buy,INTC,INTEL,150,$26.80,,$4020.00\n"


@pytest.mark.parametrize(
    ("files", "left"),
    [
        ([BUY * 2, cancel(20), cancel(21)], 0),
        ([BUY * 2 + cancel(20), cancel(20)], 150),
        ([BUY * 3, cancel(20), cancel(20) * 2], 150),
        ([BUY * 3, cancel(21), BUY * 3 + cancel(20) + cancel(21), cancel(20)], 150),
    ],
)
def test_each_cancellation_undoes_one_trade_however_files_overlap(opened, write, files, left):
    for text in files * 2:
        opened.add(write(HEADER + text), "Joint")
    assert (opened.holdings("Joint").get("INTC", 0), opened.cash("Joint")) == (left, -26.8 * left)


def test_a_trade_that_was_reversed_by_hand_is_not_cancelled_again(opened, write):
    opened.add(write(HEADER + BUY * 2), "Joint")
    opened.reverse(opened.transactions().query("type == 'buy'")["id"].iloc[0])
    opened.add(write(HEADER + cancel(20)), "Joint")
    assert opened.holdings("Joint")["INTC"] == 150
    opened.add(write(HEADER + cancel(21)), "Joint")
    assert "INTC" not in opened.holdings("Joint")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BUY.replace("12/19", "11/29") + cancel(20), "positions that Joint starts from"),
        (cancel(20), "does not show which"),
    ],
)
def test_a_cancellation_without_a_trade_in_the_book_is_refused(opened, write, text, cause):
    with pytest.raises(ht.InputError, match=cause):
        opened.add(write(HEADER + text), "Joint")


def test_overlapping_exports_in_a_folder_count_once(opened, write):
    dividend = "12/20/2022,Cash Dividend,HON,H,,,,$4.00\n"
    write(HEADER + BUY + dividend, "exports/a.csv")
    write((SAMPLES / "schwab-closed.csv").read_text(), "exports/c.csv")
    sale = "12/19/2022,Sell,HON,H,40,$209.00,,$8360.00\n"
    opened.add(write(HEADER + BUY + dividend + sale, "exports/b.csv").parent, "Joint")
    assert (opened.cash("Joint"), opened.holdings("Joint").to_dict()) == (4344, {"INTC": 150})


@pytest.mark.parametrize(("fee", "cash"), [(-1, -1301), (0.25, -1299.75), (-0.01, -1300.01)])
@pytest.mark.parametrize("title", ["Proceeds", "NetCash"])
def test_a_commission_or_a_rebate_moves_the_cash(opened, write, fee, cash, title):
    header = f"Symbol,TradeDate,Quantity,TradePrice,IBCommission,{title},Buy/Sell\n"
    amount = cash if title == "NetCash" else -1300
    opened.add(write(f"{header}JPM,20221214,10,130,{fee},{amount},BUY"), "Joint")
    assert opened.cash("Joint") == cash


def test_a_corporate_action_needs_its_terms(opened, add, write):
    history = write(HEADER + "12/21/2022,Stock Split,HON,HONEYWELL,40,,,\n" + BUY)
    with pytest.raises(ht.InputError, match=r"line 2.*corporate action of HON"):
        opened.add(history, "Joint")
    add(("2022-12-20", "split", {"ticker": "HON", "ratio": 2}))
    assert opened.add(history, "Joint") == 1
    assert opened.holdings("Joint").to_dict() == {"HON": 80, "INTC": 150}


def test_closed_lots_do_not_repeat_a_historys_sale(opened):
    opened.add(SAMPLES / "schwab-history.csv", "Joint")
    with pytest.raises(ht.InputError, match="same trade from another export"):
        opened.add(SAMPLES / "schwab-closed.csv", "Joint")


def test_vested_shares_wash_a_loss(opened, write):
    rows = "12/19/2022,Sell,HON,H,40,$209.00,,$8360.00\n"
    rows += "12/20/2022,Stock Plan Activity,HON,H,10,$210,,\n"
    opened.add(write(HEADER + rows), "Joint")
    assert opened.realised("Joint")["disallowed"].sum() == pytest.approx(80)
    assert opened.cash("Joint") == 8360


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("12/19/2022,Mystery,,,,,,$5.00", "'Mystery' is neither"),
        ("12/19/2022,Cash Dividend,HON,H,,,,#VALUE!", "amount is not a number"),
        ("12/19/2022,Full Redemption,HON,H,-40,,,$9000.00", "corporate action of HON"),
        ("12/19/2022,Buy,INTC,INTEL,15,$26.80,,-$4020.00", "do not make its value"),
        ("12/19/2022,Buy,SAP,SAP,15,EUR 10,,", "amounts in . and EUR"),
    ],
)
def test_a_bad_row_adds_nothing(opened, write, row, message):
    with pytest.raises(ht.InputError, match=f"line 3.*{message}"):
        opened.add(write(HEADER + BUY + row), "Joint")
    assert opened.holdings("Joint").to_dict() == {"HON": 40}
