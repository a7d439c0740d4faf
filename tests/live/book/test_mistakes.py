"""What an adviser may leave out, repeat or correct, and the orders that must not follow."""

import pandas as pd
import pytest

import hilotrack as ht

DAY, LATER = "2024-11-01", "2024-12-02"


@pytest.fixture
def bob(book, add, small):
    """Add Bob's transactions, and plan his account."""

    def plan(date, *rows, market=small, **given):
        if rows:
            add(*rows, account="Bob")
        result = ht.rebalance_accounts(market, book, as_of=date, **given)
        return result.accounts.loc["Bob"]

    add(("2024-09-03", "deposit", {"amount": 1e5}), account="Bob")
    return plan


def trade(date, kind, shares, price, **cells):
    return date, kind, {"ticker": "S03", "shares": shares, "price": price, **cells}


def positions(book, **changes):
    shares = book.holdings("Bob").to_dict() | {"CASH": book.cash("Bob")} | changes
    return pd.DataFrame({"account": "Bob", "ticker": [*shares], "shares": [*shares.values()]})


def test_a_split_after_the_last_close_stops_even_a_reconciled_account(book, add, bob, small):
    split = "2024-11-04", "split", {"ticker": "S03", "ratio": 4}
    add(trade(DAY, "buy", 10, small.close["S03"][DAY]), split, account="Bob")
    assert book.reconcile(positions(book), date="2024-11-04").empty
    assert "after the last close" in bob("2024-11-04", market=small.until(DAY))["error"]


def test_neither_an_earlier_reconciliation_nor_a_later_trade_hides_a_split(book, add, bob, small):
    close = small.close["S03"]
    add(trade("2024-10-01", "buy", 10, 4 * close["2024-10-01"]), account="Bob")
    book.reconcile(positions(book), date="2024-10-30")
    assert (
        "split of 4-for-1"
        in bob(DAY, trade("2024-10-31", "buy", 0.1, close["2024-10-31"]))["error"]
    )
    book.reconcile(positions(book), date=DAY)
    assert not bob(DAY)["error"]


def test_a_trade_from_before_the_plan_neither_expires_nor_fills_an_order(book, add, bob, small):
    assert bob(DAY, trade(DAY, "buy", 1, small.close["S03"][DAY]))["orders"]
    assert "Add the fills" in bob(LATER)["error"]
    book.cancel()
    bob("2024-11-02")
    order = book.open_orders("Bob").query("side == 'buy'").iloc[0]
    add((DAY, "buy", {"ticker": order["ticker"], "shares": 1, "price": 7}), account="Bob")
    assert not book.orders().query("status == 'open'")["filled"].any()


def test_the_rest_of_an_order_names_the_rest_of_its_lots(book, add, bob):
    bought = [trade(f"2024-09-0{day}", "buy", 100, 50 + day) for day in (4, 5)]
    add(*bought, account="Bob")
    book.reconcile(positions(book), date=DAY)
    bob(DAY, requests=pd.DataFrame({"account": ["Bob"], "mode": "liquidate"}))
    add(trade("2024-11-04", "sell", 150, 60), account="Bob")
    assert book.open_orders("Bob")["lots"].tolist() == ["50 of 2024-09-04 at 54.0000"]
    add(("2024-11-05", "split", {"ticker": "S03", "ratio": 0.1}), account="")
    with pytest.raises(ht.InputError, match="from before the split"):
        book.open_orders()


def test_an_older_or_partial_file_closes_no_difference(book, bob):
    assert len(book.reconcile(positions(book, CASH=5), date="2024-10-31"))
    assert book.reconcile(positions(book), date="2024-10-01").empty
    with pytest.raises(ht.InputError, match="shows none"):
        book.reconcile(positions(book, S03=1).query("ticker != 'CASH'"), date=DAY)
    with pytest.raises(ht.InputError, match="in the future"):
        book.reconcile(positions(book), date="2200-01-01")
    assert "differs from the broker" in bob(DAY)["error"]


def test_a_strategy_files_lists_are_read_at_each_run(book, bob, tmp_path):
    (tmp_path / "fund.toml").write_text('format_version = 1\n[limits]\nnever_hold = "banned.csv"')
    (tmp_path / "banned.csv").write_text("ticker\nS03")
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "strategy": str(tmp_path / "fund.toml")}))
    bob(DAY)
    (tmp_path / "banned.csv").write_text(f"ticker\n{(first := book.orders()['ticker'][0])}")
    book.cancel()
    assert bob(DAY)["orders"] and first not in set(book.open_orders()["ticker"])


@pytest.mark.parametrize("change", [{"lots": "5 of 2024-09-05"}, {"amount": 300.02}])
def test_the_correction_of_a_reversed_row_is_added_once(book, add, change):
    add(trade("2024-09-04", "buy", 5, 50), trade("2024-09-05", "buy", 5, 55))
    add(wrong := trade(DAY, "sell", 5, 60))
    book.reverse(book.transactions().query("type == 'sell'")["id"].item())
    right = trade(DAY, "sell", 5, 60, **change)
    assert [add(row) for row in (wrong, right, right)] == [0, 1, 0]
    assert book.realised("Joint")["gain"].item() == pytest.approx(25 if "lots" in change else 50.02)


def test_an_opening_includes_its_own_day_and_can_be_replaced(book, add, table):
    export = "ticker,acquired,shares,cost\nS03,2020-01-02,10,100\nS05,2020-01-02,{},100\nCASH,,7,"
    book.add(table(export.format(1)), "Joint", date=DAY)
    for row in (trade(DAY, "buy", 1, 5), (DAY, "deposit", {"amount": 5})):
        with pytest.raises(ht.InputError, match="which include it"):
            add(row)
    for each in book.transactions()["id"]:
        book.reverse(each)
    assert [book.add(table(export.format(4)), "Joint", date=DAY) for _ in range(2)] == [3, 0]
    assert book.holdings("Joint").tolist() == [10, 4] and book.cash("Joint") == 7


@pytest.mark.parametrize("account", [None, "Joint"])
def test_a_reversed_action_for_all_accounts_stays_reversed_in_a_copy(book, add, tmp_path, account):
    add(trade("2024-09-04", "buy", 5, 50))
    add((DAY, "split", {"ticker": "S03", "ratio": 2, "id": "s"}), account="")
    book.reverse("s")
    (copy := ht.Book(tmp_path / "copy.book")).add(book.transactions(), account)
    assert copy.holdings("Joint").tolist() == [5]


def test_a_return_of_capital_counts_once_and_is_a_gain_after_the_sale(book, add):
    payment = {"ticker": "S03", "amount": 30}
    add(trade("2024-09-04", "buy", 3, 50), ("2024-10-03", "return_of_capital", payment))
    add(("2024-10-01", "return_of_capital", {"ticker": "S03", "price": 10}), account="")
    assert book.lots("Joint")["cost"].tolist() == [120]
    add(trade(DAY, "sell", 3, 40), (LATER, "return_of_capital", payment))
    assert book.realised("Joint")["gain"].tolist() == [0, 30] and book.cash("Joint") == 30


def test_a_third_may_be_written_in_decimals(book, add):
    add(trade("2024-09-04", "buy", 300, 5), (DAY, "split", {"ticker": "S03", "ratio": 0.3333}))
    assert book.holdings("Joint").tolist() == [100]


def test_a_sale_of_unknown_cost_stops_a_budget(book, bob):
    book.set_accounts(pd.DataFrame({"account": ["Bob"], "gain_budget": 100}))
    gift = "2024-09-04", "transfer_in", {"ticker": "S03", "shares": 5}
    assert "without a cost was sold" in bob(DAY, gift, trade("2024-09-05", "sell", 5, 9))["error"]


def test_a_running_accounts_amounts_need_their_year(book, bob):
    row = pd.DataFrame({"account": ["Bob"], "long_term_realised": 900})
    with pytest.raises(ht.InputError, match="together with tax_year"):
        book.set_accounts(row)
    book.set_accounts(row.assign(tax_year=2024))
    book.set_accounts(row)
    assert book.accounts()["gain_this_year"]["Bob"] == 900


def test_lists_of_recent_trades_add_up(book, add, tmp_path):
    add(trade("2024-01-03", "buy", 5, 50), trade("2024-09-04", "sell", 5, 40))
    for row in ("2024-09-10,Roth,S03,buy,5", "2024-10-15,Roth,S05,buy,1"):
        (path := tmp_path / "trades.csv").write_text(f"date,account,ticker,side,shares\n{row}")
        book.set_accounts(pd.DataFrame({"account": ["Joint"], "recent_trades": str(path)}))
        assert book.realised("Joint")["disallowed"].tolist() == [50]


def test_a_reversed_trade_in_the_future_and_an_empty_account_stop_nothing(book, add, bob, small):
    add(trade("2032-01-05", "buy", 1, 5, id="typo"), account="Bob")
    assert "after the date of this run" in bob(DAY)["error"]
    book.reverse("typo")
    add(("2024-09-03", "deposit", {"amount": 1e5}), account="IRA")
    accounts = ht.rebalance_accounts(small, book, as_of=DAY).accounts
    assert accounts["orders"].to_dict() == {"Bob": 10, "IRA": 10, "Joint": 0}
    assert accounts["attention"]["Joint"] == "nothing to invest"


def test_an_oversale_or_a_deposit_that_never_came_stops_its_account(book, add, bob):
    bob(DAY, requests=pd.DataFrame({"account": ["Bob"], "deposit": 3e4}))
    book.add(book.open_orders()[["account", "ticker", "side", "shares", "price"]].assign(date=DAY))
    assert "lacks the deposit" in bob(LATER)["error"]
    rows = [(DAY, "deposit", {"amount": 3e4}), trade("2024-09-04", "sell", 1, 5)]
    assert "more shares than are held" in bob(LATER, *rows)["error"]


def test_fills_on_paper_at_fridays_close_fill_a_saturdays_orders(book, bob):
    bob("2024-11-02")
    orders = book.open_orders()[["account", "ticker", "side", "shares", "price"]]
    book.add(orders.assign(date=DAY, price=orders["price"].round(2), shares=orders["shares"] - 1))
    assert book.open_orders()["shares"].eq(1).all()


def test_the_fills_of_a_cancelled_plan_expire_no_later_one(book, bob):
    bob(DAY)
    first = book.open_orders()[["account", "ticker", "side", "shares", "price"]]
    book.add(first[:1].assign(date=DAY))
    book.cancel()
    assert bob(DAY)["orders"] and "Add the fills" in bob(LATER)["error"]


def test_an_undated_reconciliation_takes_no_reversed_date_and_yields_to_a_dated_one(book, add, bob):
    bob(DAY)
    add(("2042-11-04", "fee", {"amount": 5, "id": "typo"}), account="Bob")
    book.reverse("typo")
    assert book.reconcile(positions(book)).empty and "Add the fills" in bob(LATER)["error"]
    book.reconcile(positions(book, CASH=5), date="2024-09-01")
    assert book.accounts()["differences"]["Bob"] == 1


def test_one_opening_lot_can_be_corrected(book, add, table):
    book.add(table("ticker,shares\nS03,10\nS05,1"), "Joint", date=DAY)
    book.reverse(book.transactions().query("ticker == 'S03'")["id"].item())
    add((DAY, "transfer_in", {"ticker": "S03", "shares": 10, "acquired": "2020-01-02", "cost": 9}))
    assert book.lots("Joint")["cost"][0] == 9


def test_a_recent_sale_whose_date_is_corrected_counts_once(book, bob, tmp_path):
    for date in ("2024-08-12", "2024-08-13"):
        (path := tmp_path / "t.csv").write_text(
            f"date,ticker,side,shares,gain\n{date},S03,sell,5,70"
        )
        book.set_accounts(pd.DataFrame({"account": ["Bob"], "recent_trades": str(path)}))
        assert book.accounts()["gain_this_year"]["Bob"] == 70


@pytest.mark.parametrize(
    ("bought", "sold", "is_one"),
    [("BRK-B", "BRKB", True), ("MRK", "MRK.DE", False), ("GSK", "GS-K", False)],
)
def test_two_spellings_of_a_ticker_are_one_position(book, add, bought, sold, is_one):
    add(trade("2024-09-04", "buy", 10, 50, ticker=bought), trade(DAY, "sell", 4, 60, ticker=sold))
    expected = {bought: 6} if is_one else {bought: 10, sold: -4}
    assert book.holdings("Joint").to_dict() == expected


def test_the_orders_show_how_the_prices_spell_a_brokers_ticker(book, add, bob, small, market_of):
    market = market_of(small.close[["S03", "S05"]].add_suffix(".NS"))
    add(trade(DAY, "buy", 10, small.close["S03"][DAY]), account="Bob")
    bob(DAY, market=market, stocks=2)
    orders = book.open_orders()[["account", "ticker", "side", "shares", "price"]]
    book.add(orders.assign(date=DAY))
    bought = orders.set_index("ticker")["shares"]
    bought["S03.NS"] += 10
    assert book.holdings("Bob").to_dict() == bought.to_dict()


def test_namesakes_in_one_list_of_lots_stay_apart(book, bob, table, small):
    export = "ticker,acquired,shares,cost\nS03,2020-01-02,10,100\nS03.DE,2020-01-02,900,100"
    book.add(table(export), "IRA", date="2024-10-01", cash=0)
    book.set_accounts(pd.DataFrame({"account": ["IRA"], "not_ours": "S03.DE"}))
    ira = ht.rebalance_accounts(small, book, as_of=DAY, stocks=1).accounts.loc["IRA"]
    assert not ira["error"]
    assert ira["value"] == pytest.approx(10 * small.close["S03"][DAY], abs=0.01)
    assert book.holdings("IRA").to_dict() == {"S03": 10, "S03.DE": 900}


def test_amounts_without_a_year_are_of_the_first_trades_year(book, add):
    book.set_accounts(pd.DataFrame({"account": ["Joint"], "long_term_realised": 900}))
    add(("2023-12-29", "deposit", {"amount": 1e3}), trade("2024-01-05", "buy", 1, 50))
    assert book.accounts("2024-06")["gain_this_year"]["Joint"] == 900
    assert book.accounts("2025-06")["gain_this_year"]["Joint"] == 0


def test_a_sale_that_names_other_lots_is_not_passed_over(book, add):
    add(trade("2024-09-04", "buy", 5, 50), trade("2024-09-05", "buy", 5, 55))
    add(trade(DAY, "sell", 5, 60))
    with pytest.raises(ht.InputError, match="with other lots"):
        add(trade(DAY, "sell", 5, 60, lots="5 of 2024-09-05"))
    assert not book.accounts()["mismatches"]["Joint"]
    add(trade(LATER, "sell", 5, 60, lots="5 of 2023-09-05"))
    assert book.accounts()["mismatches"]["Joint"] == 1


@pytest.mark.parametrize("remedy", ["pay", "repeat", "forgo", "reconcile"])
def test_cash_raised_for_a_withdrawal_is_not_invested_again_unasked(book, bob, remedy):
    def fill(date):
        orders = book.open_orders()[["account", "ticker", "side", "shares", "price"]]
        book.add(orders.assign(date=date))

    def withdraw(amount):
        return {"requests": pd.DataFrame({"account": ["Bob"], "withdraw": amount})}

    bob("2024-10-01")
    fill("2024-10-01")
    bob(DAY, **withdraw(3e4))
    fill(DAY)
    standing_payment = "2024-11-04", "withdrawal", {"amount": 500}
    assert "a withdrawal that the book lacks" in bob(LATER, standing_payment)["error"]
    assert "of 29,500.00" in bob(LATER, **withdraw(2000))["error"]
    rows, given = [], {}
    if remedy == "pay":
        rows = [("2024-11-05", "withdrawal", {"amount": 29_500})]
    elif remedy == "reconcile":
        book.reconcile(positions(book), date=LATER)
    else:
        given = withdraw(3e4 if remedy == "repeat" else 0)
    assert not bob(LATER, *rows, **given)["error"]
    orders = book.open_orders()
    spent = orders["value"].where(orders["side"] == "buy", -orders["value"]).sum()
    assert spent == pytest.approx(3e4 if remedy in ("forgo", "reconcile") else 0, abs=1e3)


@pytest.mark.parametrize("then", ["paid out and funded again", "closed by the mandate"])
def test_a_liquidation_that_is_settled_stops_nothing(book, add, bob, then):
    for date, mode in (("2024-10-01", "rebalance"), (DAY, "liquidate")):
        bob(date, requests=pd.DataFrame({"account": ["Bob"], "mode": mode}))
        orders = book.open_orders()[["account", "ticker", "side", "shares", "price"]]
        book.add(orders.assign(date=date))
    assert "a withdrawal that the book lacks" in bob(LATER)["error"]
    if then == "closed by the mandate":
        book.set_accounts(pd.DataFrame({"account": ["Bob"], "mode": "liquidate"}))
    else:
        payment = "2024-11-04", "withdrawal", {"amount": book.cash("Bob")}
        add(payment, (LATER, "deposit", {"amount": 3e5}), account="Bob")
    assert not bob(LATER)["error"]


def test_a_later_mismatch_leaves_an_earlier_statement(book, add, bob, small):
    add(trade(LATER, "sell", 1, 5), account="Bob")
    assert book.statement(small, "Bob", end=DAY).summary()["value_end"] == 1e5


def test_a_past_date_is_not_planned_on_closes_that_a_later_split_has_scaled(add, bob, small):
    add((LATER, "split", {"ticker": "S03", "ratio": 4}), account="")
    bought = trade(DAY, "buy", 10, 4 * small.close["S03"][DAY])
    assert "adjusted for its later split" in bob(DAY, bought)["error"]


def test_a_runs_tax_options_apply_to_the_taxed_mandates(book, add, bob, small):
    add(("2024-09-03", "deposit", {"amount": 1e5}), account="IRA")
    add(trade("2024-09-04", "buy", 100, 0.85 * small.close["S03"]["2024-09-04"]), account="Bob")
    result = ht.rebalance_accounts(small, book, as_of=DAY, gain_budget=0, never_hold=["S05"])
    assert not result.summary()["failed"]
    assert result["Bob"].summary()["settings"]["gain_budget"] == 0
    book.cancel()
    book.set_accounts(pd.DataFrame({"account": ["Bob", "Joint"], "tax": "none"}))
    with pytest.raises(ht.InputError, match="gain_budget"):
        bob(DAY, gain_budget=0)


class TestStatements:
    @pytest.fixture
    def figures(self, book, add, market_of):
        """S03 costs 100, and 110 from June. NEW costs 50."""
        dates = pd.bdate_range("2024-01-01", "2024-12-31", unit="us")
        close = pd.DataFrame({"S03": 100.0, "NEW": 50.0}, dates)
        close.loc["2024-06-03":, "S03"] = 110.0

        def figures(*rows, scale=1.0):
            add(*rows)
            scaled = close.copy()
            scaled.loc[:"2024-08-30", "S03"] *= scale
            return book.statement(market_of(scaled), "Joint").summary()

        return figures

    def test_the_costs_of_investing_a_deposit_fall_on_it(self, figures):
        deposits = [
            ("2024-01-02", "deposit", {"amount": 100}),
            (DAY, "deposit", {"amount": 110_900}),
        ]
        found = figures(*deposits, trade(DAY, "buy", 1000, 110.9), (DAY, "fee", {"amount": 100}))
        assert found["return"] == pytest.approx(-1000 / 111_000)

    def test_a_late_dividend_belongs_to_the_money_that_earned_it(self, figures):
        rows = [("2024-01-02", "deposit", {"amount": 1e4}), trade("2024-01-02", "buy", 100, 100)]
        rows += [trade(DAY, "sell", 100, 110), ("2024-11-05", "withdrawal", {"amount": 10_995})]
        assert figures(*rows, (LATER, "dividend", {"amount": 200}))["return"] == pytest.approx(0.12)

    def test_a_deposit_counts_from_the_purchase_that_it_pays_for(self, figures):
        rows = trade("2024-05-31", "buy", 100, 100), ("2024-06-04", "deposit", {"amount": 1e4})
        assert figures(*rows)["return"] == pytest.approx(0.1)

    @pytest.mark.parametrize("is_adjusted", [True, False])
    @pytest.mark.parametrize("not_ours", ["", "NEW"])
    def test_a_spin_off_counts_once(self, book, figures, is_adjusted, not_ours):
        book.set_accounts(pd.DataFrame({"account": ["Joint"], "not_ours": not_ours}))
        terms = {"ticker": "S03", "new_ticker": "NEW", "ratio": 1.1, "cost_share": 1 / 3}
        rows = ("2024-01-02", "deposit", {"amount": 15_000}), trade("2024-01-02", "buy", 100, 150)
        found = figures(*rows, ("2024-09-02", "spin_off", terms), scale=1 if is_adjusted else 1.5)
        assert (found["return"], found["gain"]) == pytest.approx((0.1, 1500))

    @pytest.mark.parametrize(
        ("kind", "terms", "transfers"),
        [
            ("merger", {"price": 60}, 6000),
            ("merger", {"new_ticker": "NEW", "ratio": 2}, 10_000),
            ("spin_off", {"new_ticker": "NEW", "ratio": 1, "cost_share": 0.2}, 5000),
            ("return_of_capital", {"price": 3}, 300),
            ("rename", {"new_ticker": "OTHER"}, 0),
        ],
    )
    def test_what_a_stock_that_is_not_ours_brings_is_a_transfer(
        self, book, figures, kind, terms, transfers
    ):
        book.set_accounts(pd.DataFrame({"account": ["Joint"], "not_ours": "OWN"}))
        rows = [("2024-01-02", "deposit", {"amount": 1e4}), trade("2024-01-02", "buy", 100, 100)]
        rows += [("2024-01-02", "transfer_in", {"ticker": "OWN", "shares": 100, "cost": 4000})]
        found = figures(*rows, ("2024-09-02", kind, {"ticker": "OWN", **terms}))
        assert (found["transfers"], found["gain"]) == pytest.approx((transfers, 1000))
        assert found["return"] == pytest.approx(0.1)

    def test_spin_offs_that_take_all_of_the_cost_are_refused(self, figures):
        rows = [("2024-01-02", "deposit", {"amount": 1e4}), trade("2024-01-02", "buy", 100, 100)]
        terms = {"ticker": "S03", "ratio": 1, "cost_share": 0.5}
        rows += [("2024-09-02", "spin_off", terms | {"new_ticker": new}) for new in ("NEW", "X")]
        with pytest.raises(ht.InputError, match="all of the cost"):
            figures(*rows)

    def test_a_sale_without_its_purchase_is_a_short_only_by_the_mandate(self, book, figures):
        rows = ("2024-01-02", "deposit", {"amount": 1e4}), trade("2024-01-02", "sell", 10, 100)
        with pytest.raises(ht.InputError, match="more shares than are held"):
            figures(*rows)
        book.set_accounts(pd.DataFrame({"account": ["Joint"], "tax": "none", "allow_short": "yes"}))
        assert figures(*rows)["gain"] == pytest.approx(-100)

    @pytest.mark.parametrize(
        ("listed_as", "renamed"), [("S03", "2024-09-05"), ("OLD", "2024-08-28")]
    )
    def test_a_split_under_the_other_ticker_of_a_rename(
        self, book, add, market_of, listed_as, renamed
    ):
        close = pd.DataFrame({"S03": 25.0}, pd.bdate_range("2024-01-01", "2024-12-31", unit="us"))
        add(
            ("2024-01-02", "deposit", {"amount": 1e4}),
            trade("2024-01-02", "buy", 100, 100, ticker="OLD"),
        )
        add((renamed, "rename", {"ticker": "OLD", "new_ticker": "S03"}))
        add(("2024-09-02", "split", {"ticker": listed_as, "ratio": 4}))
        assert book.statement(market_of(close), "Joint").values["value"].eq(1e4).all()

    def test_a_stock_whose_old_ticker_is_reused_has_the_prices_of_its_new_one(self, figures):
        rows = [("2024-01-02", "deposit", {"amount": 1e4})]
        rows += [trade("2024-01-02", "buy", 100, 100, ticker="NEW")]
        found = figures(*rows, ("2024-09-02", "rename", {"ticker": "NEW", "new_ticker": "S03"}))
        assert (found["return"], found["gain"]) == pytest.approx((0.1, 1000))

    def test_shares_that_are_not_those_of_the_closes_are_refused(self, figures):
        with pytest.raises(ht.InputError, match="is at 400, but the prices have 100"):
            figures(("2024-01-02", "deposit", {"amount": 1e4}), trade("2024-01-02", "buy", 25, 400))
