from dataclasses import replace

import pytest

import hilotrack as ht

AGREED = "ticker,shares\nS03,100\nS05,37\nCASH,5000"


@pytest.fixture(autouse=True)
def holdings(add, small):
    def buy(date, ticker, shares):
        return (
            date,
            "buy",
            {"ticker": ticker, "shares": shares, "price": round(small.close[ticker][date], 2)},
        )

    rows = buy("2024-06-03", "S03", 60), buy("2024-07-01", "S03", 40), buy("2024-07-01", "S05", 37)
    spent = sum(cells["shares"] * cells["price"] for *_, cells in rows)
    add(("2024-06-03", "deposit", {"amount": round(spent + 5000, 2)}), *rows, account="Bob")


@pytest.mark.parametrize(
    ("old", "new", "kinds", "explanation"),
    [
        ("S03,100", "s03,100", [], ""),
        ("S03,100", "S03,400", ["shares"], "split of 4-for-1"),
        ("S05,37", "S05,55", ["shares"], "split of 3-for-2"),
        ("S05,37", "S05,3", ["shares"], "split of 1-for-10"),
        ("S05,37", "NEW,37", ["shares", "shares"], "rename of S05 to NEW"),
        ("S03,100", "S03,93", ["shares"], "sale of 7 shares"),
        ("5000", "5008.51", ["cash"], "dividend of 0.23 a share of S05"),
        ("5000", "4999.99", ["cash"], "a fee or a withdrawal"),
    ],
)
def test_a_difference_is_explained(book, table, old, new, kinds, explanation):
    found = book.reconcile(table(AGREED.replace(old, new)), "Bob")
    assert found["kind"].tolist() == kinds and all(
        explanation in text for text in found["explanation"]
    )


def test_the_prices_name_a_missing_dividend(book, table, small):
    close = small.close.copy()
    close.loc[:"2024-07-31", "S03"] /= 0.99
    paid = round(100 * small.close["S03"]["2024-08-01"] / 99, 2)
    broker = table(AGREED.replace("5000", f"{5000 + paid:.2f}"))
    found = book.reconcile(broker, "Bob", market=replace(small, close=close))
    assert found["explanation"].tolist() == ["The book lacks dividends of S03, from 2024-08-01 on."]


def test_lots_and_dates_and_strange_accounts(book, table):
    lots = book.lots("Bob").assign(account="BOB")
    assert book.reconcile(lots).empty and book.reconcile(lots[:1], date="2024-06").empty
    assert book.reconcile(lots.assign(cost=lots["cost"] + [0, 5, 0]))["kind"].tolist() == ["cost"]
    assert book.reconcile(lots.assign(shares=[50, 50, 37]))["kind"].tolist() == ["lot", "lot"]
    assert book.reconcile(lots.assign(account="Eve"))["kind"].tolist() == ["account"]


def test_an_open_difference_holds_back_orders_until_the_book_is_corrected(book, add, table, small):
    def error():
        return ht.rebalance_accounts(small, book, as_of="2024-12-31").accounts["error"]["Bob"]

    assert len(book.reconcile(table(AGREED.replace("5000", "5100")), "Bob", date="2024-12-31")) == 1
    assert "differs from the broker in its cash" in error() and book.orders().empty
    add(
        ("2024-12-02", "interest", {"amount": 100}),
        ("2024-12-03", "fee", {"amount": 7, "id": "f"}),
        account="Bob",
    )
    assert "fee on 2024-12-03 (id f) may be one too many" in error()
    book.reverse("f")
    assert not error() and len(book.orders("Bob"))


def test_an_export_may_spell_one_account_in_several_ways(tmp_path, table):
    book = ht.Book(tmp_path / "new.book")
    export = table("account,ticker,shares\nAnn,A,1\nANN,B,2\nann.,CASH,30")
    book.add(export, date="2024-01-31")
    assert book.holdings("Ann").tolist() == [1, 2] and book.cash().to_dict() == {"Ann": 30}
    assert book.reconcile(export).empty
