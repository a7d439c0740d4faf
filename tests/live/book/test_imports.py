import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht

HEADER = "date,account,type,ticker,shares,price,amount,fee,acquired,id\n"
GOOD = "2024-01-02,Joint,deposit,,,,5000,,,\n2024-01-03,Joint,buy,AAA,10,100.5,,1,,x1\n"
ACCOUNTS = ["Joint", "IRA", "Bob"]


def history(seed, size=120):
    """Invent trades that often wash each other, with flows and corporate actions among them."""
    random, rows = np.random.default_rng(seed), []
    held = {(account, ticker): 0 for account in ACCOUNTS for ticker in "ABC"}
    for day in np.sort(random.integers(0, 150, size)):
        account, ticker = random.choice(ACCOUNTS), random.choice(list("ABC"))
        row = {"date": pd.Timestamp("2023-11-01") + pd.Timedelta(days=day), "account": account}
        kind = random.choice(["buy", "sell", "dividend", "deposit"], p=[0.45, 0.4, 0.1, 0.05])
        if kind in ("buy", "sell"):
            shares = int(random.integers(1, 30))
            kind = "buy" if shares > held[account, ticker] else kind
            held[account, ticker] += shares if kind == "buy" else -shares
            row |= {
                "ticker": ticker,
                "shares": shares,
                "price": round(random.uniform(40, 60), 2),
                "fee": 1,
            }
        else:
            row["amount"] = round(random.uniform(1, 900), 2)
        rows.append(row | {"type": kind})
    rows += [
        {"date": "2024-01-10", "type": "split", "ticker": "A", "ratio": 3},
        {
            "date": "2024-02-01",
            "type": "spin_off",
            "ticker": "B",
            "new_ticker": "D",
            "ratio": 0.25,
            "cost_share": 0.1,
        },
        {
            "date": "2024-04-01",
            "type": "merger",
            "ticker": "C",
            "new_ticker": "A",
            "ratio": 2,
            "price": 5,
            "new_price": 22,
        },
        {"date": "2024-04-02", "type": "rename", "ticker": "D", "new_ticker": "E"},
    ]
    return pd.DataFrame(rows).assign(date=lambda t: pd.to_datetime(t["date"]))


def states(book):
    return [
        each.to_csv()
        for date in ("2023-12-31", None)
        for each in (book.cash(None, date), book.lots(None, date), book.realised(None, date))
    ]


@pytest.mark.parametrize("seed", range(12))
def test_any_imports_in_any_order_and_with_repeats_give_the_state_of_one_replay(
    book, seed, tmp_path
):
    rows, random = history(seed), np.random.default_rng(seed)
    if seed % 2:
        rows["id"] = [f"n{number}" for number in range(len(rows))]
    pieces = ht.Book(shutil.copy(book.path, tmp_path / "pieces.book"))
    assert book.add(rows) == len(rows) and book.realised()["disallowed"].any()

    owners = random.integers(0, count := random.integers(2, 9), len(rows))
    parts = [rows[(owners == part) | (random.random(len(rows)) < 0.2)] for part in range(count)]
    for place in random.permutation([*range(count), *random.integers(0, count, 2)]):
        part = parts[place].sample(frac=1, random_state=seed)
        part.to_csv(tmp_path / "part.csv", index=False)
        pieces.add(tmp_path / "part.csv" if random.random() < 0.5 else part)
    assert states(pieces) == states(book) and pieces.transactions().equals(book.transactions())

    signs = rows["type"].map({"buy": -1, "sell": 1})
    paid = (signs * (rows["shares"] * rows["price"]).round(2) - rows["fee"]).fillna(rows["amount"])
    assert book.cash(None, "2024-03-31").to_dict() == pytest.approx(
        paid.groupby(rows["account"]).sum().to_dict()
    )


@pytest.mark.parametrize("ids", [("", "x1"), ("x1", "")])
def test_one_trade_with_and_without_an_id_does_not_count_twice(book, add, ids):
    first, second = (
        ("2024-01-03", "buy", {"ticker": "A", "shares": 10, "price": 5, "id": id}) for id in ids
    )
    add(first)
    with pytest.raises(ht.InputError, match="only one of the two came with an id"):
        add(second)
    assert book.holdings("Joint")["A"] == 10
    assert (add(first, second), add(first), add(second)) == (1, 0, 0)
    assert book.holdings("Joint")["A"] == 20


def test_a_correction_gives_the_state_as_if_it_had_always_been_right(book, tmp_path, hilotrack):
    right = history(0).assign(id=lambda t: [f"n{number}" for number in range(len(t))])
    row = right.index[right["type"] == "buy"][3]
    corrected = ht.Book(shutil.copy(book.path, tmp_path / "corrected.book"))
    restored = ht.Book(shutil.copy(book.path, tmp_path / "restored.book"))
    book.add(right)
    wrong = right.assign(price=right["price"].mask(right.index == row, 999))
    corrected.add(wrong)
    with pytest.raises(ht.InputError, match=f"row {row + 1}: its id, 'n{row}', is that of another"):
        corrected.add(right)
    corrected.reverse(f"n{row}")
    assert (corrected.add(right), corrected.add(wrong), corrected.add(right)) == (1, 0, 0)
    assert states(corrected) == states(book) and len(corrected.transactions()) == len(right) + 2
    for unknown in (f"n{row}", f"n{row}-reversed", "n9999"):
        with pytest.raises(ht.InputError):
            corrected.reverse(unknown)

    (export := tmp_path / "export.csv").write_text(
        hilotrack("book", corrected.path, "export").stdout
    )
    assert corrected.add(export) == 0 and restored.add(export) == len(right) + 2
    assert states(restored) == states(book)


def test_equal_rows_of_one_file_are_separate_fills(book, add):
    fill = "2024-01-03", "buy", {"ticker": "AAA", "shares": 5, "price": 10}
    assert (add(fill), add(fill, fill), add(fill, fill)) == (1, 1, 0)
    assert book.holdings("joint")["AAA"] == 10


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2024-01-04,Joint,bye,AAA,1,1,,,,", "Did you mean 'buy'"),
        ("soon,Joint,buy,AAA,1,1,,,,", "'soon', is not a date"),
        (",Joint,buy,AAA,1,1,,,,", "is not a date"),
        ("2024-01-04,Jiont,buy,AAA,1,1,,,,", "Did you mean 'Joint'"),
        ("2024-01-04,,buy,AAA,1,1,,,,", "no account"),
        ("2024-01-04,Joint,buy,,1,1,,,,", "needs ticker"),
        ("2024-01-04,Joint,buy,AAA,0,1,,,,", "needs shares"),
        ("2024-01-04,Joint,buy,AAA,ten,1,,,,", "'ten', is not a number"),
        ("2024-01-04,Joint,buy,AAA,-1,1,,,,", "shares is negative"),
        ("2024-01-04,Joint,buy,AAA,1,,,,,", "needs a price"),
        ("2024-01-04,Joint,buy,AAA,10,5,500,,,", "do not make the amount"),
        ("2024-01-04,Joint,deposit,,,,-5,,,", "amount is negative"),
        ("2024-01-04,Joint,deposit,,3,,5,,,", "does not use shares"),
        ("2024-01-04,Joint,dividend,AAA,3,,5,,,", "two rows"),
        ("2024-01-04,Joint,split,AAA,,,,,,", "needs ratio"),
        ("2024-01-04,Joint,merger,AAA,,,,,,", "needs a new_ticker or a price"),
        ("2024-01-04,Joint,sell,AAA,1,1,,,2024-02-01,", "acquired after"),
        ("2024-01-04,Joint,sell,AAA,1,1,,,,x1", "is that of another buy"),
    ],
)
def test_a_bad_row_names_its_file_and_line_and_nothing_is_added(book, tmp_path, row, cause):
    (good := tmp_path / "good.csv").write_text(HEADER + "2024-01-02,Bob,deposit,,,,1,,,\n")
    (bad := tmp_path / "bad.csv").write_text(f"January\n\n{HEADER}{GOOD}\n,,,,,,,,,\n{row}\n{GOOD}")
    before = book.path.read_bytes()
    with pytest.raises(ht.InputError, match=f"bad.csv, line 8: .*{cause}"):
        book.add([good, bad])
    assert book.path.read_bytes() == before


def test_a_file_as_people_save_it_gives_the_same_transactions(book, tmp_path):
    (clean := tmp_path / "clean.csv").write_text(
        HEADER + GOOD + "2024-01-24,Joint,sell,AAA,4,110,,1,,"
    )
    (messy := tmp_path / "messy.csv").write_text(
        "Activity\n\nDate;Account;Action;Symbol;Quantity;Price;Amount;Fees;ID;Notes\n"
        "02.01.2024;JOINT;Deposit;;;;5.000,00;;;wire\n\n"
        "03.01.2024;joint;BUY;aaa;10;100,5;-1.006,00;1;x1;\n24.01.2024;Joint;Sell;AAA;-4;110;439;1;;\n"
    )
    assert (book.add(clean), book.add(messy), book.cash("Joint")) == (3, 0, 4433)
    messy.write_text("date,account,type,amount,tax withheld\n2024-02-01,Joint,dividend,10,3")
    with pytest.raises(ht.InputError, match="Unknown column 'tax withheld'"):
        book.add(messy)


def test_an_account_opens_once_from_a_brokers_lots(book, table, add):
    export = table("Symbol,Quantity,Date Acquired,Cost Basis\nbrk.b,10,2020-01-02,2000\nCASH,150,,")
    with pytest.raises(ht.InputError, match="Give the date"):
        book.add(export, "Bob")
    assert [book.add(export, "Bob", date="2024-06-28") for _ in range(2)] == [2, 0]
    assert (book.holdings("Bob").to_dict(), book.cash("Bob")) == ({"BRK-B": 10}, 150)
    with pytest.raises(ht.InputError, match="would count twice"):
        book.add(export, "Bob", date="2024-07-31")
    with pytest.raises(ht.InputError, match="which include it"):
        add(("2024-06-27", "deposit", {"amount": 5}), account="Bob")


def test_mandates_change_column_by_column_and_the_earlier_ones_are_kept(book, table):
    book.set_accounts(table("account,stocks,never_hold\nbob,30,MO;XOM"))
    book.set_accounts(table("account,never_hold\nBob,"))
    book.set_accounts(table("account,never_hold\nBob,"))
    mandates = book.mandates("Bob")
    assert mandates["tax"].tolist() == ["us"] * 3 and mandates["stocks"].tolist()[1:] == [30, 30]
    assert mandates["never_hold"].notna().tolist() == [False, True, False]
    for text, cause in [
        ("account,tax\nBob,", "Write us, or none"),
        ("account,cash\nBob,5", "standing setting"),
        ("account,stocks\nNew,5\nBob,0", "stocks cannot be 0"),
        ("account\nNew\nNEW", "one row"),
    ]:
        with pytest.raises(ht.InputError, match=cause):
            book.set_accounts(table(text))
    assert len(book.mandates()) == 5 and sorted(book.accounts().index) == sorted(ACCOUNTS)


def test_a_file_that_is_no_book_or_is_of_a_later_release_is_left_untouched(book, tmp_path):
    (text := tmp_path / "notes.csv").write_text(HEADER * 20)
    (short := tmp_path / "short").write_text("x")
    for path, statement in (
        (tmp_path / "other.db", "CREATE TABLE t (x)"),
        (book.path, "PRAGMA user_version = 2"),
    ):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    for path in (text, short, tmp_path / "other.db", book.path):
        before = path.read_bytes()
        with pytest.raises(
            ht.InputError, match="later hilotrack" if path == book.path else "not a hilotrack book"
        ):
            ht.Book(path)
        assert path.read_bytes() == before
    with pytest.raises(ht.InputError, match="later hilotrack"):
        book.add(history(0))


def deposits(count, account="Joint"):
    amounts = 1.0 + np.arange(count)
    return pd.DataFrame(
        {"date": "2024-01-02", "account": account, "type": "deposit", "amount": amounts}
    )


def test_two_writers_at_once_lose_nothing(tmp_path):
    def write(account):
        for count in range(1, 11):
            ht.Book(tmp_path / "new.book").add(deposits(50 * count, account))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, ["A", "B"]))
    assert ht.Book(tmp_path / "new.book").cash().tolist() == [500 * 501 / 2] * 2


def importer(book, path, before=""):
    code = "import hilotrack, sys\nbook = hilotrack.Book(sys.argv[1])\n"
    code += f"{before}\nbook.add(sys.argv[2])"
    return subprocess.Popen(
        [sys.executable, "-c", code, book.path, path], stderr=subprocess.PIPE, text=True
    )


def test_an_import_that_is_killed_adds_nothing(book, tmp_path):
    book.add(deposits(3))
    deposits(60_000).to_csv(path := tmp_path / "many.csv", index=False)
    size = book.path.stat().st_size
    spill = "import hilotrack.live.book.storage as s; s._CACHE_KB = 100"
    with importer(book, path, spill) as process:
        while book.path.stat().st_size < 3 * size and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert book.path.stat().st_size > size and book.cash("Joint") == 6
    assert book.add(path) == 60_000 - 3


def test_an_import_onto_a_full_disk_adds_nothing(book, tmp_path):
    pytest.importorskip("resource")
    deposits(5000).to_csv(path := tmp_path / "many.csv", index=False)
    before = book.path.read_bytes()
    limit = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 9000},) * 2)"
    )
    assert "It is unchanged" in importer(book, path, limit).communicate()[1]
    assert book.transactions().empty and book.path.read_bytes() == before


def test_a_total_and_a_note_under_the_rows_are_no_transactions(book, tmp_path):
    rows = "date,type,amount\n2024-01-31,deposit,5\nTotal,,5\nPrinted on a Monday,,\n"
    (tmp_path / "rows.csv").write_text(rows)
    assert book.add(tmp_path / "rows.csv", "Bob") == 1 and book.cash("Bob") == 5
