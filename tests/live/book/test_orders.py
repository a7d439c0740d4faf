import json
from dataclasses import replace

import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.market.market import Split

FIRST, LATER = "2024-11-01", "2024-12-02"


@pytest.fixture
def plan(book, small, add):
    for account in ("Joint", "IRA", "Bob"):
        add(("2024-10-01", "deposit", {"amount": 1e5}), account=account)
    return lambda date=FIRST, market=small, **given: ht.rebalance_accounts(
        market, book, as_of=date, **given
    )


def fills(orders, date=FIRST, part=1.0):
    table = orders[["account", "ticker", "side", "shares", "price"]].assign(date=date)
    return table.assign(shares=(table["shares"] * part).round())


def test_orders_are_not_fills_and_are_never_planned_or_listed_twice(book, plan, tmp_path):
    first = plan(out=tmp_path / "one")
    assert len(first.orders) == 30 and book.holdings().empty and book.cash("Bob") == 1e5
    assert (
        set(book.orders()["id"]) == set(first.orders["id"])
        and book.orders()["status"].eq("open").all()
    )
    assert plan(out=tmp_path / "one").orders.equals(first.orders)
    for again in (plan(out=tmp_path / "two"), plan("2024-11-05")):
        assert again.orders.empty and again.accounts["attention"].eq("open orders").all()
    assert plan(LATER).accounts["error"].str.contains("Add the fills, or cancel").all()
    asked = plan(requests=pd.DataFrame({"account": ["bob"], "withdraw": 100}))
    assert asked.accounts["status"].eq("failed").to_dict() == {
        "Bob": True,
        "IRA": False,
        "Joint": False,
    }
    assert len(book.orders()) == 30

    assert book.cancel(account="Bob") == 10
    assert "no longer open" in plan(out=tmp_path / "one").accounts["error"]["Bob"]
    anew = plan().orders
    assert set(anew["account"]) == {"Bob"} and not anew["id"].isin(first.orders["id"]).any()


def test_partial_fills_add_up_and_the_rest_expires(book, plan):
    orders = plan().orders
    half = fills(orders, part=0.5)
    book.add(half.assign(id=orders["id"]))
    state = book.orders().set_index("id").loc[orders["id"]]
    assert state["status"].eq("open").all() and state["filled"].tolist() == half["shares"].tolist()
    rest = book.open_orders()
    book.add(fills(rest[rest["account"] == "Bob"], "2024-11-04"))
    assert (
        book.holdings("Bob").to_dict()
        == orders.query("account == 'Bob'").set_index("ticker")["shares"].to_dict()
    )
    later = plan(LATER)
    assert not later.summary()["failed"] and later["IRA"].orders["value"].sum() > 4e4
    statuses = book.orders().set_index("id").loc[orders["id"]].groupby("account")["status"].agg(set)
    assert statuses.to_dict() == {"Bob": {"filled"}, "IRA": {"expired"}, "Joint": {"expired"}}


def test_an_open_sale_at_a_loss_keeps_the_owners_other_accounts_from_buying(book, add, small):
    wanted = ht.rebalance(small, cash=1e5, as_of=FIRST).targets.idxmax()
    lot = {"ticker": wanted, "shares": 100, "acquired": "2024-01-02", "cost": 1e6}
    add(("2024-10-01", "transfer_in", lot))
    closing = pd.DataFrame({"account": ["Joint"], "mode": "liquidate"})
    sale = ht.rebalance_accounts(small, book, as_of=FIRST, requests=closing).orders
    assert sale["lots"].tolist() == ["100 of 2024-01-02 at 10000.0000"]
    for account in ("IRA", "Bob"):
        add((FIRST, "deposit", {"amount": 1e5}), account=account)
    later = ht.rebalance_accounts(small, book, as_of=FIRST)
    assert (
        wanted in later["Bob"].holdings
        and len(later["IRA"].holdings.drop(wanted, errors="ignore")) == 10
    )


def test_a_fill_takes_the_lots_of_its_order_and_any_other_sale_the_oldest(book, add, small):
    price = small.close["S03"][FIRST]
    for acquired, cost in (("2020-01-02", 0.2), ("2022-01-03", 0.9)):
        add(
            (
                "2024-10-01",
                "transfer_in",
                {"ticker": "S03", "shares": 100, "acquired": acquired, "cost": 100 * price * cost},
            )
        )
    request = pd.DataFrame(
        {"account": ["Joint"], "withdraw": round(30 * price), "mode": "cash-only"}
    )
    book.add(fills(ht.rebalance_accounts(small, book, as_of=FIRST, requests=request).orders))
    add((LATER, "sell", {"ticker": "S03", "shares": 1, "price": price}))
    assert book.realised("Joint")["acquired"].dt.year.tolist() == [2022, 2020]


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_split_that_the_book_lacks_is_proposed_and_stops_its_account(
    book, plan, small, is_listed
):
    orders = plan().orders.query("account == 'Bob'")
    book.add(fills(orders))
    book.cancel()
    ticker = orders["ticker"].iloc[0]
    close = small.close.assign(**{ticker: small.close[ticker] / 4})
    listed = (Split(pd.Timestamp("2024-11-15"), ticker, 4.0),) * is_listed
    market = replace(small, close=close, announced_splits=listed)
    errors = plan(LATER, market).accounts["error"]
    assert f"split of 4-for-1 of {ticker}" in errors["Bob"] and not errors["Joint"]
    split = {
        "date": pd.Timestamp("2024-11-15"),
        "account": "Bob",
        "type": "split",
        "ticker": ticker,
    }
    proposed = book.propose(market)[[*split, "ratio"]].to_dict("records")
    assert proposed == [split | {"ratio": 4}] * is_listed  # without a date, none is proposed
    book.add(pd.DataFrame([split | {"ratio": 4}]))
    assert book.propose(market).empty and plan(LATER, market)["Bob"].summary()["value"] > 8e4


def test_dividends_are_proposed_and_a_large_payout_stops_its_account(book, add, small):
    add(("2024-06-03", "transfer_in", {"ticker": "S03", "shares": 2000}), account="IRA")
    add(("2024-06-03", "deposit", {"amount": 5}))
    book.set_accounts(pd.DataFrame({"account": ["IRA"], "owner": ""}))

    def paying(share):
        close = small.close.copy()
        close.loc[:"2024-07-31", "S03"] /= 1 - share
        return replace(small, close=close)

    proposed = book.propose(paying(0.01))
    expected = 2000 * small.close["S03"]["2024-08-01"] * 0.01 / 0.99
    assert proposed["type"].tolist() == ["dividend"] and proposed["amount"][0] == pytest.approx(
        expected, abs=0.01
    )
    assert (
        "large payout"
        in ht.rebalance_accounts(paying(0.27), book, as_of=FIRST).accounts["error"]["IRA"]
    )
    assert (
        "dividends lacking"
        in ht.rebalance_accounts(paying(0.01), book, as_of=FIRST)["IRA"].summary()["events"]
    )
    add(("2024-08-20", "dividend", {"ticker": "S03", "amount": round(expected, 2)}), account="IRA")
    assert book.propose(paying(0.01)).empty


def test_an_account_from_a_brokers_lots_needs_its_history(book, small, table, tmp_path):
    wanted = ht.rebalance(small, cash=1e5, as_of=FIRST).targets.idxmax()
    lots = table("ticker,acquired,shares,cost\nS03,2020-01-02,10,100")
    book.add(lots, "Bob", date=FIRST, cash=1e5)
    assert (
        "Give recent_trades"
        in ht.rebalance_accounts(small, book, as_of=FIRST).accounts["error"]["Bob"]
    )
    (history := tmp_path / "history.csv").write_text(
        f"date,ticker,side,shares,gain\n2024-10-20,{wanted},sell,5,-70"
    )
    (strategy := tmp_path / "five.toml").write_text("format_version = 1\nstocks = 5\n")
    book.set_accounts(
        table(f"account,recent_trades,strategy,gain_budget\nBob,{history},{strategy},100")
    )
    history.unlink()
    strategy.unlink()
    result = ht.rebalance_accounts(small, book, as_of=FIRST)["Bob"]
    assert len(result.holdings) == 5 and wanted not in result.holdings
    assert result.summary()["tax_carried"]["short_term_realised"] == -70


@pytest.fixture(scope="module")
def batch(market_of, random_prices):
    dates = pd.bdate_range(end=FIRST, periods=60, unit="us")
    market = market_of(pd.DataFrame(random_prices(0, 60, 2).round(2), dates, ["BRK-B", "IBM"]))
    lots = {"account": "=U1", "ticker": "BRK-B", "acquired": ["2020-01-02", "2021-01-04"]}
    held = pd.DataFrame(lots | {"shares": [60, 40], "cost": [600, 800]})
    accounts = pd.DataFrame({"account": ["=U1", "U2"], "cash": [0, 1e4], "tax": ["us", None]})
    given = {"holdings": held, "as_of": FIRST, "train": 20, "recent_trades": "none"}
    return ht.rebalance_accounts(market, accounts, lambda *_: {"IBM": 1}, **given)


def test_the_plain_table_names_accounts_and_lots(batch):
    assert batch.orders["account"].tolist() == ["=U1", "=U1", "U2"]
    assert batch.orders["lots"].tolist() == [
        "40 of 2021-01-04 at 20.0000; 60 of 2020-01-02 at 10.0000",
        "",
        "",
    ]


def test_the_basket_of_interactive_brokers(batch, tmp_path):
    ht.save(batch, tmp_path / "all", order_format="ibkr")
    ht.save(batch["U2"], tmp_path / "one", order_format="IBKR")
    header, bought = (
        "Action,Quantity,Symbol,SecType,Exchange,Currency,TimeInForce,OrderType",
        batch.orders["shares"],
    )
    assert (tmp_path / "all/all_orders-ibkr.csv").read_text().splitlines() == [
        f"{header},Account",
        "SELL,100,BRK B,STK,SMART,USD,DAY,MKT,'=U1",
        f"BUY,{bought[1]},IBM,STK,SMART,USD,DAY,MKT,'=U1",
        f"BUY,{bought[2]},IBM,STK,SMART,USD,DAY,MKT,U2",
    ]
    assert (
        tmp_path / "one/orders-ibkr.csv"
    ).read_text() == f"{header}\nBUY,{bought[2]},IBM,STK,SMART,USD,DAY,MKT\n"


def test_alpacas_requests_have_a_file_for_each_account(batch, tmp_path):
    ht.save(batch, tmp_path, order_format="alpaca")
    first, second = (
        json.loads(path.read_text()) for path in sorted(tmp_path.glob("*alpaca*.json"))
    )
    assert (len(first), len(second)) == (2, 1) and len(batch.orders["id"][0]) <= 48
    market = {"type": "market", "time_in_force": "day", "client_order_id": batch.orders["id"][0]}
    assert first[0] == {"symbol": "BRK.B", "qty": "100", "side": "sell"} | market


def test_columns_of_your_own(batch, tmp_path):
    (own := tmp_path / "own.toml").write_text(
        'separator = ";"\nsell = "S"\nby_lot = true\ndate_format = "%m/%d/%Y"\n'
        '[columns]\nSide = "{side}"\n"Net qty" = "{signed_shares}"\nLot = "VSP {acquired}"\n'
    )
    ht.save(batch, tmp_path / "out", order_format=own)
    lines = (tmp_path / "out/all_orders-own.csv").read_text().splitlines()
    assert lines[:3] == ["Side;Net qty;Lot", "S;-40;VSP 01/04/2021", "S;-60;VSP 01/02/2020"]
    for text, cause in [
        ('[columns]\nA = "{tikker}"', "Did you mean 'ticker'"),
        ('[columns]\nA = "{acquired}"', "needs by_lot"),
        ('seperator = ";"\n[columns]\nA = "x"', "Did you mean 'separator'"),
    ]:
        own.write_text(text)
        with pytest.raises(ht.InputError, match=f"own.toml.*{cause}"):
            ht.save(batch, tmp_path / "bad", order_format=own)
    assert not (tmp_path / "bad").exists()


def test_a_request_that_repeats_a_recent_flow_fails(add, plan):
    add(("2024-10-31", "deposit", {"amount": 5000}), account="Bob")
    add(("2024-10-01", "deposit", {"amount": 5000}), account="IRA")
    errors = plan(requests=pd.DataFrame({"account": ["Bob", "IRA"], "deposit": 5000})).accounts
    assert "already has its deposit of 5,000.00" in errors["error"]["Bob"]
    assert errors["status"].eq("failed").sum() == 1


def test_a_mandates_lists_follow_renames(book, add, plan):
    largest = plan().orders.query("account == 'Bob'").nlargest(1, "value")["ticker"].item()
    book.cancel()
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "never_hold": "first"}))
    add(
        ("2024-06-03", "rename", {"ticker": "FIRST", "new_ticker": "SECOND"}),
        ("2024-09-03", "rename", {"ticker": "SECOND", "new_ticker": largest}),
        account="",
    )
    bought = plan().orders.groupby("account")["ticker"].agg(set)
    assert largest in bought["IRA"] and largest not in bought["Bob"]
