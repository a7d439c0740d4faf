from itertools import product

import pandas as pd
import pytest

from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.live.book.rows import turn_of
from hilotrack.live.book.tidying import tidied


def held(shares, cost, acquired="2020-01-02", ticker="OLD"):
    return (
        "2023-01-03",
        "transfer_in",
        {"ticker": ticker, "shares": shares, "cost": cost, "acquired": acquired},
    )


def action(kind, date="2023-06-01", **cells):
    return date, kind, {"ticker": "OLD", **cells}


def lots(book, account="Joint"):
    found = book.lots(account)
    assert found["acquired"].eq("2020-01-02").all()
    return found[["ticker", "shares", "cost"]].to_numpy().tolist()


def test_a_spin_off_splits_the_cost_by_value(book, add):
    add(held(100, 6000), action("spin_off", new_ticker="NEW", ratio=0.5, cost_share="20%"))
    assert lots(book) == [["NEW", 50, 1200], ["OLD", 100, 4800]] and book.realised("Joint").empty


def test_a_merger_for_stock_realises_nothing(book, add):
    add(held(100, 5000), action("merger", new_ticker="NEW", ratio=1.5))
    assert lots(book) == [["NEW", 150, 5000]] and book.realised("Joint").empty


@pytest.mark.parametrize(
    ("cost", "gain", "new_cost"), [(4000, 2000, 4000), (6000, 1000, 5000), (8000, 0, 6000)]
)
def test_a_merger_for_cash_and_stock(book, add, cost, gain, new_cost):
    add(held(100, cost), action("merger", new_ticker="NEW", ratio=0.5, price=20, new_price=100))
    assert lots(book) == [["NEW", 50, new_cost]] and book.cash("Joint") == 2000
    assert book.realised("Joint")[["gain", "term"]].to_numpy().tolist() == [[gain, "long"]]


def test_a_merger_is_taxed_lot_by_lot_and_cash_alone_makes_a_sale(book, add):
    both = held(100, 4000), held(100, 8000)
    add(*both, action("merger", new_ticker="NEW", ratio=0.5, price=20, new_price=100))
    add(*both, action("merger", price=70), account="Bob")
    assert sorted(book.realised("Joint")["gain"]) == [0, 2000]
    assert sorted(book.realised("Bob")["gain"]) == [-1000, 3000] and book.holdings("Bob").empty


@pytest.mark.parametrize(
    "row", [("cash_in_lieu", {"amount": 18}), ("sell", {"shares": 0.45, "price": 40})]
)
def test_cash_in_lieu_sells_the_fraction(book, add, row):
    add(held(301.45, 3333.33), action(row[0], **row[1]))
    assert book.realised("Joint")["gain"].round(2).tolist() == [13.02]
    assert (book.holdings("Joint")["OLD"], book.cash("Joint")) == (301, 18)


def test_a_return_of_capital_lowers_the_cost_to_zero(book, add):
    payments = (
        action("return_of_capital", amount=80),
        action("return_of_capital", "2023-09-01", price=3),
    )
    add(held(10, 100), *payments)
    assert book.lots("Joint", "2023-08")["cost"].tolist() == [20] and lots(book) == [["OLD", 10, 0]]
    assert book.realised("Joint")["gain"].tolist() == [10] and book.cash("Joint") == 110


def test_a_gift_leaves_with_its_cost_and_realises_nothing(book, add):
    add(
        held(10, 100),
        held(10, 900, "2021-01-04"),
        action("transfer_out", shares=10, acquired="2021-01-04"),
    )
    assert lots(book) == [["OLD", 10, 100]] and book.realised("Joint").empty


def test_an_action_without_an_account_applies_to_each_once(book, add):
    for account in ("Joint", "IRA", "Bob"):
        add(held(10, 100), account=account)
    add(action("split", ratio=3), action("rename", "2023-07-03", new_ticker="new"), account="")
    add(action("split", "2023-06-02", ratio=3), account="IRA")
    assert book.holdings().to_dict() == {(a, "NEW"): 30 for a in ("Joint", "IRA", "Bob")}
    assert book.holdings("Bob", "2023-05-31").to_dict() == {"OLD": 10}


def trade(date, side, shares, price, ticker="OLD"):
    return date, side, {"ticker": ticker, "shares": shares, "price": price}


@pytest.mark.parametrize(
    ("buyer", "washed", "cost"), [("Joint", 500, 1500), ("IRA", 500, 1000), ("Bob", 0, 1000)]
)
def test_a_wash_sale_follows_a_split_and_a_rename_into_the_owners_accounts(
    book, add, buyer, washed, cost
):
    add(held(100, 5000), trade("2023-05-25", "sell", 100, 40))
    add(action("split", ratio=2), action("rename", "2023-06-02", new_ticker="NEW"), account="")
    add(trade("2023-06-05", "buy", 100, 10, "NEW"), account=buyer)
    assert book.realised("Joint")["disallowed"].tolist() == [washed]
    assert book.lots(buyer)["cost"].tolist() == [cost]
    assert not book.realised("Joint", "2023-06-04")["disallowed"].any()


def test_a_purchase_replaces_each_share_once_in_all_of_the_owners_accounts(book, add):
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "owner": "ann"}))
    add(held(100, 5000), trade("2023-05-20", "sell", 100, 40))
    add(trade("2023-05-28", "buy", 150, 40), account="IRA")
    add(held(100, 6000), trade("2023-06-03", "sell", 100, 40), account="Bob")
    assert book.realised().set_index("account")["disallowed"].to_dict() == {
        "Joint": 1000,
        "Bob": 1000,
    }


@pytest.mark.parametrize("listed_as", ["OLD", "NEW"])
@pytest.mark.parametrize("date", ["2023-05-30", "2023-06-01", "2023-06-05"])
def test_a_split_around_a_rename_applies_under_either_ticker(book, add, listed_as, date):
    add(held(100, 5000), action("rename", new_ticker="NEW"))
    add(action("split", date, ticker=listed_as, ratio=0.1))
    assert lots(book) == [["NEW", 10, 5000]]


@pytest.mark.parametrize(("split", "shares"), [("OLD", 230), ("NEW", 160)])
def test_a_rename_into_a_stock_that_is_held_keeps_their_actions_apart(book, add, split, shares):
    add(held(100, 5000), held(30, 900, ticker="NEW"), action("split", ticker=split, ratio=2))
    add(action("rename", new_ticker="NEW"))
    assert book.holdings("Joint").to_dict() == {"NEW": shares}


def test_a_purchase_under_the_old_ticker_after_a_rename_is_of_another_company(book, add):
    add(held(100, 5000), action("rename", new_ticker="NEW"), trade("2023-06-02", "buy", 7, 20))
    add(trade("2023-06-05", "sell", 2, 20))
    assert book.holdings("Joint").to_dict() == {"NEW": 100, "OLD": 5}


def test_a_split_for_all_reaches_an_account_whose_rename_comes_later(book, add):
    for account, renamed in (("Joint", "2023-06-01"), ("IRA", "2023-06-12")):
        add(held(100, 5000), action("rename", renamed, new_ticker="NEW"), account=account)
    add(action("split", ratio=0.1), account="")
    assert book.holdings().tolist() == [10, 10]


def test_two_splits_of_one_week_with_different_ratios_are_not_taken_for_one(book, add):
    add(held(10, 100), action("split", ratio=2), action("split", ratio=5))
    assert book.accounts()["mismatches"]["Joint"] == 1


def test_a_split_that_is_listed_twice_spares_the_shares_bought_in_between(book, add):
    add(action("split", ratio=4), account="")
    add(trade("2023-06-02", "buy", 10, 25), action("split", "2023-06-05", ratio=4))
    assert book.holdings("Joint").tolist() == [10]


def test_each_spin_off_of_one_day_takes_its_share_of_the_original_cost(book, add):
    first = action("spin_off", new_ticker="A", ratio=1, cost_share=0.3)
    add(held(100, 1000), first, action("spin_off", new_ticker="B", ratio=1, cost_share=0.2))
    assert book.lots("Joint").set_index("ticker")["cost"].to_dict() == pytest.approx(
        {"A": 300, "B": 200, "OLD": 500}
    )
    add(action("spin_off", new_ticker="C", ratio=1, cost_share=0.5))
    assert book.accounts()["mismatches"]["Joint"] == 1


@pytest.mark.parametrize(
    ("kind", "terms", "expected", "cash"),
    [
        ("split", {"ratio": 3}, {"NEW": (300, 5000)}, 0),
        (
            "spin_off",
            {"new_ticker": "CHILD", "ratio": 0.5, "cost_share": 0.25},
            {"CHILD": (50, 1250), "NEW": (100, 3750)},
            0,
        ),
        ("return_of_capital", {"price": 2}, {"NEW": (100, 4800)}, 200),
    ],
)
def test_any_two_listings_around_a_rename_give_the_lots_of_one(kind, terms, expected, cash):
    opening = Transaction(0, "Joint", "transfer_in", "OLD", 100, acquired=-9, cost=5000)
    listings = list(product([98, 99, 100, 101, 102], ["OLD", "NEW"]))
    for renamed_in, ours, vendors in product(["Joint", EVERY_ACCOUNT], listings, listings):
        rows = [
            opening,
            Transaction(100, renamed_in, "rename", "OLD", new_ticker="NEW"),
            Transaction(ours[0], "Joint", kind, ours[1], **terms),
            Transaction(vendors[0], EVERY_ACCOUNT, kind, vendors[1], **terms),
        ]
        rows.sort(key=lambda each: (each.date, turn_of(each)))
        ledger = Ledger(OwnerTax(), tidied(rows, ()))
        balance = ledger.balance("Joint")
        assert {lot.ticker: (lot.shares, lot.cost) for lot in balance.open_lots()} == expected
        assert balance.cash == cash and not ledger.mismatches


@pytest.mark.parametrize("date", ["2023-05-31", "2023-06-01"])
@pytest.mark.parametrize(
    ("other", "expected", "cash"),
    [
        (("merger", {"price": 12}), {"NEW": 100}, 120),
        (("merger", {"new_ticker": "OLD", "ratio": 0.5}), {"NEW": 105}, 0),
        (("rename", {"new_ticker": "THIRD"}), {"NEW": 100, "THIRD": 10}, 0),
    ],
)
@pytest.mark.parametrize("old", ["ACE", "OLD"])
def test_a_company_that_takes_anothers_ticker_does_not_take_its_actions(
    book, add, date, other, expected, cash, old
):
    kind, terms = other
    terms = {name: old if cell == "OLD" else cell for name, cell in terms.items()}
    add(held(100, 5000, ticker=old), held(10, 100, ticker="NEW"))
    add(action(kind, date, ticker="NEW", **terms), action("rename", ticker=old, new_ticker="NEW"))
    assert (book.holdings("Joint").to_dict(), book.cash("Joint")) == (expected, cash)


@pytest.mark.parametrize("date", ["2023-05-31", "2023-06-01"])
def test_a_buyer_that_takes_its_targets_ticker_is_not_bought_out_with_it(book, add, date):
    add(
        action("merger", date, ticker="NEW", price=12),
        action("rename", new_ticker="NEW"),
        account="",
    )
    add(held(100, 5000))
    assert lots(book) == [["NEW", 100, 5000]] and book.cash("Joint") == 0


def test_a_spin_off_may_take_its_parents_old_ticker(book, add):
    spin_off = action("spin_off", ticker="NEW", new_ticker="OLD", ratio=1, cost_share=0.4)
    add(held(100, 5000), action("rename", new_ticker="NEW"), spin_off)
    add(trade("2023-06-02", "sell", 50, 20))
    assert lots(book) == [["NEW", 100, 3000], ["OLD", 50, 1000]]


def test_shares_that_come_in_between_two_listings_of_a_split_are_in_doubt(book, add):
    add(action("split", "2023-01-02", ratio=4), account="")
    add(held(100, 5000), action("split", "2023-01-06", ratio=4))
    assert book.accounts()["mismatches"]["Joint"] == 1


def test_a_return_of_capital_that_is_listed_again_after_the_sale_is_paid_once(book, add):
    add(action("return_of_capital", price=2), account="")
    add(held(100, 5000), trade("2023-06-02", "sell", 100, 50))
    add(action("return_of_capital", "2023-06-05", amount=200))
    assert book.cash("Joint") == 5200


@pytest.mark.parametrize("arrival", ["2023-06-02", "2023-06-05", "2023-06-08"])
@pytest.mark.parametrize("sold", ["2023-06-01", "2023-06-05", "2023-06-06", "2023-06-12"])
def test_a_lot_that_moves_between_the_owners_accounts_replaces_once(book, add, arrival, sold):
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "owner": "Ann"}))
    lot = {"shares": 40, "acquired": "2023-05-25"}
    add(held(100, 5000), trade("2023-05-25", "buy", 40, 40), trade(sold, "sell", 40, 40))
    add(action("transfer_out", "2023-06-05", **lot), trade("2023-06-14", "sell", 60, 40))
    add(action("transfer_in", arrival, cost=2000, **lot), account="Bob")
    assert book.realised("Joint")["disallowed"].tolist() == [400, 0]


def test_a_lot_may_move_with_the_date_that_a_wash_gave_it(book, add):
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "owner": "Ann"}))
    add(trade("2023-05-15", "buy", 100, 50), trade("2023-05-25", "buy", 40, 40))
    add(trade("2023-06-01", "sell", 100, 40))
    shown = book.lots("Joint").iloc[0][["shares", "acquired", "cost"]].to_dict()
    add(action("transfer_out", "2023-06-05", shares=40))
    add(action("transfer_in", "2023-06-05", **shown), account="Bob")
    assert book.realised("Joint")["disallowed"].sum() == 400


def test_a_return_of_capital_comes_before_that_days_merger(book, add):
    merger = action("merger", new_ticker="NEW", ratio=2)
    add(held(100, 5000), merger, action("return_of_capital", price=3))
    assert lots(book) == [["NEW", 200, 4700]] and book.cash("Joint") == 300


def test_a_gift_does_not_make_a_move_of_an_arrival_from_elsewhere(book, add):
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "owner": "Ann"}))
    add(held(110, 5500), trade("2023-06-01", "sell", 100, 40), action("transfer_out", shares=10))
    arrival = action("transfer_in", "2023-06-06", shares=100, cost=4000, acquired="2023-06-02")
    add(arrival, account="Bob")
    assert book.realised("Joint")["disallowed"].tolist() == [1000]
