import numpy as np
import pandas as pd
import pytest

import hilotrack as ht

DAY = {"stocks": 9, "train": 100, "as_of": "2021-09-15"}


def test_orders_have_local_prices_and_values_in_the_accounts_currency(world, market, tmp_path):
    result = ht.rebalance(market, cash=1e6, fx_cost_bps=10, **DAY)
    orders = result.orders.set_index("ticker")
    close, euros = (
        each.loc["2021-09-15", orders.index] for each in (world.wide("close"), world.euros())
    )
    np.testing.assert_allclose(orders["price"], close)
    np.testing.assert_allclose(orders["value"], orders["shares"] * close * euros, atol=0.005)
    rates = np.where(orders["currency"] == "EUR", 5e-4, 15e-4)
    np.testing.assert_allclose(orders["fee"], orders["value"] * rates, atol=0.01)
    assert result.cash == pytest.approx(
        1e6 - orders["value"].sum() - orders["fee"].sum(), abs=0.005
    )
    ht.save(result, tmp_path / "out", order_format="ibkr")
    basket = pd.read_csv(tmp_path / "out/orders-ibkr.csv")
    assert basket["Currency"].tolist() == orders["currency"].tolist()
    with pytest.raises(ht.InputError, match="only in US dollars"):
        ht.save(result, tmp_path / "other", order_format="alpaca")


def test_each_market_has_its_lots():
    market = ht.simulate_market(20, 260, currencies=["USD", "JPY"])
    day = {"cash": 1e7, "as_of": "2024-12-31", "stocks": 12}
    odd = (
        ht.rebalance(market, **day).orders.groupby("currency")["shares"].agg(lambda n: any(n % 100))
    )
    assert odd.to_dict() == {"JPY": False, "USD": True}
    orders = ht.rebalance(market, lots={"Japan": 1, "USD": 50}, **day).orders
    assert orders.groupby("currency")["shares"].agg(lambda n: any(n % 50)).to_dict() == {
        "JPY": True,
        "USD": False,
    }


def test_tomorrows_holiday_is_on_the_ticket(market):
    day = DAY | {"as_of": "2021-08-27", "holdings": {"S01.L": 10_000}, "cash": 0}
    events = ht.rebalance(market, **day).events.set_index("kind")["detail"]
    assert "S01.L" in events["opens later"] and "2021-08-30" in events["opens later"]
    assert "cash waits" in events
    assert "opens later" not in set(
        ht.rebalance(market, **day | {"as_of": "2021-08-26"}).events.kind
    )


def test_a_foreign_cost_is_fixed_at_the_rate_of_its_date(world, market, write):
    lots = write("ticker,shares,acquired,cost,currency\nS01.L,100,2021-02-01,3000,GBP\n")
    day = DAY | {"tax": "us", "recent_trades": "none", "mode": "liquidate", "cost_bps": 0}
    (gain,) = ht.rebalance(market, holdings=lots, cash=0, **day).tables()["realised"]["gain"]
    proceeds = 100 * world.wide("close").at["2021-09-15", "S01.L"] / world.rates.GBP["2021-09-15"]
    assert gain == pytest.approx(proceeds - 3000 / world.rates.GBP["2021-02-01"], abs=0.011)


def test_a_chain_of_taxed_runs_keeps_its_costs(market, tmp_path):
    first = ht.rebalance(market, cash=1e6, tax="us", **DAY)
    ht.save(first, tmp_path / "first")
    later = DAY | {"as_of": "2021-12-15", "tax": "us", "mode": "liquidate"}
    second = ht.rebalance(market, holdings=tmp_path / "first/holdings.csv", **later)
    assert second.tables()["realised"]["gain"].sum() == pytest.approx(second.cash - 1e6, abs=0.05)


@pytest.fixture
def book(tmp_path):
    book = ht.Book(tmp_path / "clients.book")
    book.set_accounts(pd.DataFrame({"account": ["A"], "stocks": [9], "train": [100]}))
    book.add(pd.DataFrame({"date": ["2021-09-15"], "type": "deposit", "amount": 1e6}), "A")
    return book


def fills_of(orders):
    fills = orders[["id", "account", "ticker", "shares", "price", "fee", "currency"]]
    rates = (orders["value"] / orders["shares"] / orders["price"]).where(fills["currency"] != "EUR")
    return fills.assign(date="2021-09-15", type=orders["side"], rate=rates)


def test_the_book_follows_foreign_fills(market, book, tmp_path):
    batch = ht.rebalance_accounts(market, book, as_of="2021-09-15")
    fills = fills_of(book.open_orders())
    with pytest.raises(ht.InputError, match="needs that currency and its rate"):
        book.add(fills.drop(columns=["currency", "rate"]))
    book.add(fills)
    assert book.cash("A") == pytest.approx(batch.accounts["cash_left"].iloc[0], abs=0.005)
    assert book.open_orders().empty
    statement = book.statement(market, "A", end="2021-12-15").summary()
    worth = book.holdings("A") * pd.Series(
        market.history.quotes[:, market.dates.get_loc("2021-12-15")], market.tickers
    )
    assert statement["value_end"] == pytest.approx(worth.sum() + book.cash("A"), abs=0.01)
    assert ht.rebalance_accounts(market, book, as_of="2021-12-15").summary()["failed"] == 0

    copy = ht.Book(tmp_path / "copy.book")
    copy.add(book.transactions())
    pd.testing.assert_frame_equal(copy.lots("A"), book.lots("A"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({}, "is in GBP, and has no rate"),
        ({"currency": "GBP"}, "is in GBP, and has no rate"),
        ({"currency": "GBP", "rate": 0.85}, "one GBP was worth"),
        ({"currency": "CHF", "rate": 0.85}, "but the stock in GBP"),
    ],
)
def test_a_trade_at_no_rate_or_a_wrong_one_gets_no_orders(market, book, cells, cause):
    trade = {"date": "2021-09-15", "type": "buy", "ticker": "S01.L", "shares": 10, "price": 40}
    book.add(pd.DataFrame([trade | cells]), "A")
    assert (
        cause in ht.rebalance_accounts(market, book, as_of="2021-09-16").accounts["error"].iloc[0]
    )
    with pytest.raises(ht.InputError, match=cause):
        book.statement(market, "A")


def test_an_amount_in_either_currency_is_refused(book):
    row = {"date": "2021-09-16", "type": "dividend", "ticker": "S01.L", "amount": 100}
    foreign = row | {"currency": "GBP", "rate": 1.2}
    with pytest.raises(ht.InputError, match="could be in GBP"):
        book.add(pd.DataFrame([foreign]), "A")
    with pytest.raises(ht.InputError, match="do not make the amount"):
        book.add(pd.DataFrame([foreign | {"shares": 100, "price": 1}]), "A")
    trade = {"type": "buy", "shares": 10, "price": 4000, "amount": None, "currency": "GBp"}
    book.add(pd.DataFrame([foreign | trade]), "A")
    assert book.lots("A")["cost"].tolist() == [480]


def test_opening_lots_in_several_currencies_need_the_rates(world, market, tmp_path):
    lots = pd.DataFrame({"ticker": ["S00.DE", "S01.L"], "currency": ["EUR", "GBP"]})
    lots = lots.assign(shares=10, cost=400, acquired="2021-02-01")
    book, stated = ht.Book(tmp_path / "new.book"), {"date": "2021-09-15", "cash": 0}
    with pytest.raises(ht.InputError, match="costs in EUR, GBP"):
        book.add(lots, "A", **stated)
    book.add(lots, "A", **stated, market=market)
    assert book.lots("A")["cost"].tolist() == [400, round(400 / world.rates.GBP["2021-02-01"], 2)]
    assert book.reconcile(lots, "A", **stated).empty


def test_a_batch_gives_each_account_its_own_orders(market, tmp_path):
    accounts = pd.DataFrame({"account": ["A", "B"], "cash": [1e6, 2e5]})
    for _ in range(2):  # the second run resumes
        batch = ht.rebalance_accounts(market, accounts, out=tmp_path / "day", **DAY)
    alone = ht.rebalance(market, cash=2e5, **DAY).orders
    ours = batch.orders.query("account == 'B'")[alone.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, alone)


def error_of(market, book):
    return ht.rebalance_accounts(market, book, as_of="2021-09-17").accounts["error"].iloc[0]


def test_a_history_in_one_foreign_currency_is_not_taken_for_the_accounts(market, book, write):
    header = "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"
    book.add(write(header + "09/16/2021,Cash Dividend,S01.L,S,,,,£500.00\n"), "A")
    assert "is in GBP, and has no rate to EUR" in error_of(market, book)


@pytest.mark.parametrize(("kind", "ticker"), [("return_of_capital", "S01.L"), ("merger", "GONE.L")])
def test_a_payment_for_each_foreign_share_needs_its_rate(world, market, book, kind, ticker):
    rate = {"currency": "GBP", "rate": 1 / world.rates.GBP["2021-09-15"]}
    bought = {"date": "2021-09-15", "type": "buy", "shares": 10, "price": 40} | rate
    rows = pd.DataFrame([bought, {"date": "2021-09-16", "type": kind, "price": 5}])
    book.add(rows.assign(ticker=ticker), "A")
    assert "is in GBP, and has no rate" in error_of(market, book)


def test_a_brokers_cash_is_in_its_own_currency(market, book, tmp_path, write):
    text = "ticker,shares,price,currency\nS01.L,10,40,GBP\nCASH,500,1,{}\n"
    differences = book.reconcile(write(text.format("EUR")), "A", date="2021-09-16")
    assert "cash" in set(differences["kind"])
    new = ht.Book(tmp_path / "new.book")
    new.add(write(text.format("GBP")), "A", date="2021-09-16")
    new.set_accounts(pd.DataFrame({"account": ["A"], "train": [100]}))
    assert "deposit" in error_of(market, new) and "in GBP" in error_of(market, new)


def test_a_local_gain_or_cost_is_never_taken_for_the_accounts(world, market, write):
    day = DAY | {"tax": "us", "cash": 0, "mode": "liquidate"}
    sales = write(
        "date,ticker,side,shares,gain,currency\n2021-05-03,S04.L,sell,5,-900,GBP\n", "s.csv"
    )
    with pytest.raises(ht.InputError, match=r"gain on S04\.L.* in GBP"):
        ht.rebalance(market, holdings={}, recent_trades=sales, **day | {"cash": 1e5})
    day["recent_trades"], local = "none", 100 * world.wide("close").at["2021-02-01", "S01.L"]
    text = "ticker,shares,acquired,cost\nS01.L,100,2021-02-01,{}\n"
    with pytest.raises(ht.InputError, match="could be in GBP or in EUR"):
        ht.rebalance(market, holdings=write(text.format(local)), **day)
    gains = [
        ht.rebalance(market, holdings=write(text.format(cost)), **day).tables()["realised"]["gain"]
        for cost in (f"£{local}", local / world.rates.GBP["2021-02-01"])
    ]
    np.testing.assert_allclose(*gains, atol=0.011)


def test_a_brokers_fill_at_a_local_price_gives_its_rate(book, write):
    header = "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"
    book.add(write(header + "09/16/2021,Buy,S01.L,S,10,GBP 40,,EUR -470\n"), "A")
    fill = book.transactions().iloc[-1]
    assert fill[["price", "currency", "rate", "amount"]].tolist() == [40, "GBP", 1.175, 470]


def test_dollars_are_never_taken_for_euros(market, book, write):
    header = "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"
    book.add(write(header + "09/16/2021,Cash Dividend,S01.L,S,,,,$500.00\n"), "A")
    assert "is in $, and has no rate to EUR" in error_of(market, book)
    sales = write("date,ticker,side,shares,gain\n2021-05-03,S04.L,sell,5,-$900\n", "sales.csv")
    with pytest.raises(ht.InputError, match=r"gain on S04\.L.* in \$"):
        ht.rebalance(market, holdings={}, cash=1e5, recent_trades=sales, tax="us", **DAY)
    with pytest.raises(ht.InputError, match="cash"):
        ht.rebalance(market, holdings=write("ticker,shares,value\nCASH,,$9000\n"), **DAY)


@pytest.mark.parametrize(("sign", "code"), [("€", "EUR"), ("$", "USD")])
def test_a_sign_and_its_code_are_one_currency(book, sign, code):
    market = ht.simulate_market(20, 260, currencies=[code, "GBP"])
    rows = {"date": "2021-09-16", "type": "deposit", "amount": [1, 2], "currency": [sign, code]}
    book.add(pd.DataFrame(rows), "A")
    assert ht.rebalance_accounts(market, book, as_of="2024-12-31").summary()["failed"] == 0


def test_an_amount_alone_is_not_in_pence(book):
    row = {"date": "2021-09-16", "type": "dividend", "ticker": "S01.L", "amount": 500}
    with pytest.raises(ht.InputError, match="could be in GBX"):
        book.add(pd.DataFrame([row | {"currency": "GBX"}]), "A")
    split = {"date": "2021-09-16", "type": "split", "ticker": "S01.L", "ratio": 2}
    book.add(pd.DataFrame([split | {"currency": "GBX"}]), "A")
    assert book.transactions()["type"].tolist() == ["deposit", "split"]


def test_a_book_with_foreign_trades_needs_rates_or_prices_that_name_its_currency(world, book):
    euros = (world.wide("close") * world.euros()).stack().rename("close").reset_index()
    market = ht.load(euros.assign(currency="EUR"), index_weights="equal")
    bought = {"date": "2021-09-15", "type": "buy", "ticker": "S01.L", "shares": 10, "price": 40}
    book.add(pd.DataFrame([bought | {"currency": "GBP", "rate": 1.2}, bought | {"price": 48}]), "A")
    assert ht.rebalance_accounts(market, book, as_of="2021-09-17").summary()["failed"] == 0
    local = ht.load(world.wide("close"), index_weights="equal")
    assert "Give --fx and --currency" in error_of(local, book)
    with pytest.raises(ht.InputError, match="Give --fx and --currency"):
        book.statement(local, "A")


def test_foreign_cash_is_restated_and_the_accounts_own_is_not(market, tmp_path, write):
    text = "ticker,shares,price,currency\nS01.L,10,40,GBP\nS02.SW,10,40,CHF\nCASH,500,1,{}\n"
    book, day = ht.Book(tmp_path / "new.book"), {"date": "2021-09-16", "market": market}
    with pytest.raises(ht.InputError, match=r"shows 500\.00 of cash"):
        book.add(write(text.format("EUR")), "A", cash=5, **day)
    dollars = write(text.format("USD"))
    for action in (book.add, book.reconcile):
        with pytest.raises(ht.InputError, match=r"cash in USD.* --cash, in EUR"):
            action(dollars, "A", **day)
    book.add(dollars, "A", cash=420, **day)
    assert book.cash("A") == 420 and book.reconcile(dollars, "A", cash=420, **day).empty
    with pytest.raises(ht.InputError, match="stocks in GBP and cash in EUR"):
        book.add(write(text.format("EUR").replace("CHF", "GBP")), "B", date="2021-09-16")


def test_a_table_may_name_countries_that_are_spelt_alike(world):
    tickers = world.prices["ticker"].unique()
    countries = pd.DataFrame({"ticker": tickers, "country": ["Ireland", "Germany"] * 9})
    market, day = world.load(groups=countries), DAY | {"cash": 1e6}
    both = ht.rebalance(market, costs={"Ireland": 100, "Iceland": 1}, **day).orders
    pd.testing.assert_frame_equal(both, ht.rebalance(market, costs={"IE": 100}, **day).orders)
    with pytest.raises(ht.InputError, match="Ireland"):
        ht.rebalance(market, costs={"Germany": 5, "Irelnd": 100}, **day)


def test_a_cost_in_dollars_is_never_converted_as_if_it_were_local(tmp_path, write):
    market = ht.simulate_market(21, 260, currencies=["USD", "GBP", "CAD"])
    tickers = {code: ticker for ticker, code in market.groups["currency"].items()}
    book, day = ht.Book(tmp_path / "new.book"), {"date": "2024-12-31", "market": market}

    def lots(cost, *codes):
        rows = "".join(f"{tickers[code]},10,{cost},2024-06-03\n" for code in codes)
        return write("ticker,shares,cost,acquired\n" + rows)

    book.add(lots("$900", "USD", "GBP"), "A", cash=0, **day)
    assert book.lots("A")["cost"].tolist() == [900, 900]
    assert len(book.reconcile(lots("$777", "USD", "GBP"), "A", **day)) == 2
    sold = {"as_of": "2024-12-31", "tax": "us", "recent_trades": "none", "mode": "liquidate"}
    result = ht.rebalance(market, holdings=lots("$900", "GBP"), cash=0, **sold)
    assert result.tables()["realised"]["gain"].sum() == pytest.approx(result.cash - 900, abs=0.011)
    with pytest.raises(ht.InputError, match="which currency it is"):
        book.add(lots("$900", "CAD"), "B", cash=0, **day)
