"""Long-short portfolios in backtests, orders, the book and vectorbt."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.accounts.orders import fractional_orders
from hilotrack.market.market import Split

LAST = pd.Timestamp("2024-12-31")


def reversal(window):
    return -2 * window.returns.iloc[-21:].sum()


EXTENDED = {"expected_returns": reversal, "tracking_aversion": 3, "max_short": 0.3, "stocks": 16}


@pytest.fixture(scope="module")
def first(small):
    return ht.rebalance(small, cash=1e6, as_of=small.dates[-22], **EXTENDED)


@pytest.fixture(scope="module")
def flat(market_of):
    """T00 pays 1% on one day, and nothing else moves."""
    market = market_of(np.full((280, 3), 100.0))
    close = market.close.copy()
    close.iloc[100:, 0] = 99
    return replace(market, close=close)


@pytest.mark.parametrize("capital", [None, 1e6])
def test_a_short_pays_its_fee_and_its_dividend(flat, capital):
    rules = {"train": 25, "hold": 999, "cost_bps": 0, "capital": capital}
    fees = {"T00": 200, "T01": 9999}
    result = ht.track(
        flat, lambda *_: {"T00": -0.5, "T01": 1, "T02": -0.1}, borrow_bps=fees, **rules
    )
    yearly = 0.5 * 0.02 + 0.1 * 0.003
    assert result.summary()["borrowing_fees"] == pytest.approx(yearly, rel=0.02)
    assert result.portfolio.total_return() == pytest.approx(-yearly * 253 / 252, rel=0.02)
    assert result.dividends.sum() == pytest.approx(-0.005, rel=0.02)
    if capital:
        paid = result.transactions.query("type == 'fee'").groupby("ticker")["amount"].sum()
        assert paid.to_dict() == pytest.approx({"T00": 10_000, "T02": 300}, rel=0.01)
        dividend = result.transactions.query("type == 'dividend_paid'")["amount"].item()
        assert dividend == pytest.approx(5000)


def test_debt_pays_the_debit_rate(flat):
    rules = {"train": 26, "hold": 999, "cost_bps": 0, "cash_rate": 0.01, "debit_rate": 0.08}
    levered, idle = (ht.track(flat, lambda *_, w=w: {"T01": w}, **rules) for w in (1.5, 0.5))
    assert levered.portfolio.total_return() == pytest.approx(-0.04)
    assert idle.portfolio.total_return() == pytest.approx(0.005)
    assert "Interest on debt" in str(levered) and "Interest on debt" not in str(idle)


@pytest.mark.parametrize("capital", [None, 1e6])
def test_a_backtest_keeps_to_its_allowance_and_vectorbt_agrees(small, capital):
    result = ht.track(small, max_short_weight=0.08, capital=capital, train=100, **EXTENDED)
    assert result.weights.clip(upper=0).sum(axis=1).between(-0.3 - 1e-9, -0.05).all()
    assert result.weights.min(axis=None) >= -0.08 - 1e-9
    np.testing.assert_allclose(result.weights.sum(axis=1), 1)
    assert result.limits["met"].all()
    growth = (1 + result.returns["portfolio"]).prod() - 1
    assert result.portfolio.total_return() == pytest.approx(growth, abs=1e-9)
    assert result.attribution()["(costs)"] < 0 and "Borrowing fees" in str(result)


def test_a_fee_that_outweighs_a_view_keeps_the_stock_from_being_shorted(small, first):
    worst = first.targets.idxmin()
    dear = ht.rebalance(
        small, cash=1e6, as_of=small.dates[-22], borrow_bps={worst: 2e4}, **EXTENDED
    )
    assert first.targets[worst] < -0.02 and dear.targets.get(worst, 0) >= 0


@pytest.mark.parametrize("name", ["never_hold", "never_buy", "never_sell", "not_ours"])
def test_a_listed_stock_is_not_sold_short(small, first, name):
    worst = first.targets.idxmin()
    result = ht.rebalance(small, cash=1e6, as_of=small.dates[-22], **EXTENDED, **{name: [worst]})
    assert worst not in result.targets and result.targets.min() < 0


def test_floors_and_active_weights_bind_on_both_sides(small):
    result = ht.track(small, train=100, min_weight=0.06, lag=0, **EXTENDED)
    assert result.limits["met"].all()
    weights = result.weights
    assert weights[weights > 0].min(axis=None) >= 0.06 - 1e-9 and weights.min(axis=None) < 0
    equal = replace(small, index_weights=pd.DataFrame(1.0, small.dates[-1:], small.tickers))
    settings = EXTENDED | {"stocks": 28, "max_active_weight": 0.05}
    targets = ht.rebalance(equal, cash=1e6, as_of=LAST, **settings).targets
    assert targets.min() == pytest.approx(1 / len(equal.window().names) - 0.05)


@pytest.mark.parametrize("objective", ["ols", "squared", "downside"])
def test_other_objectives_may_short_within_the_allowance(market_of, random_prices, objective):
    prices = random_prices(0)
    returns = prices[1:] / prices[:-1] - 1
    index = np.append(1, np.cumprod(1 + returns @ [0.8, 0.7, -0.5, 0, 0, 0]))
    settings = {"objective": objective, "max_short": 0.2, "stocks": 3, "train": 60, "lag": 0}
    result = ht.track(market_of(prices, index), "point-adaptive", **settings)
    np.testing.assert_allclose(result.weights["T02"], -0.2, atol=1e-5)


def test_a_withdrawal_shrinks_both_sides_and_is_never_raised_by_selling_short(small, first):
    settings = {"holdings": first, "as_of": LAST, "withdraw": 2e5} | EXTENDED
    result = ht.rebalance(small, mode="cash-only", **settings)
    before = result.tables()["limits_before"]["value"].item()
    assert 0 <= result.cash < 2000 and result.limits["value"].item() < max(before, 0.3) + 0.002
    change = result.holdings.abs().sub(first.holdings.abs(), fill_value=0)
    assert (change <= 0).all() and change[first.holdings.idxmin()] < 0
    with pytest.raises(ht.InputError, match="does not raise"):
        ht.rebalance(small, never_sell=list(first.holdings[first.holdings > 0].index), **settings)


def test_the_ticket_says_what_happens_to_each_short(small, first):
    settings = EXTENDED | {"expected_returns": -5 * first.targets}
    second = ht.rebalance(small, holdings=first, as_of=LAST, **settings)
    reasons = {each["ticker"]: each["reason"] for each in second.summary()["positions"]}
    crossed = (first.holdings * second.holdings).loc[lambda product: product < 0].index
    assert len(crossed) and {*second.events.query("kind == 'changes side'")["ticker"]} == {*crossed}
    assert {reasons[ticker] for ticker in crossed} <= {"from long to short", "from short to long"}
    assert "Short " in str(second) and "Transfer coefficient" in str(second)
    closed = ht.rebalance(small, holdings=second, as_of=LAST, mode="liquidate", **EXTENDED)
    assert closed.holdings.empty
    with pytest.raises(ht.InputError, match="short positions"):
        ht.rebalance(small, holdings=first, as_of=LAST, stocks=16)


def test_a_book_holds_shorts_and_states_their_return(small, tmp_path):
    book, start = ht.Book(tmp_path / "fund.book"), small.dates[-22]
    book.set_accounts(pd.DataFrame({"account": ["F"], "max_short": ["30%"], "stocks": [16]}))
    book.add(pd.DataFrame([{"date": start, "account": "F", "type": "deposit", "amount": 1e6}]))
    views = {"expected_returns": reversal, "tracking_aversion": 3}
    orders = ht.rebalance_accounts(small, book, as_of=start, **views).orders
    fills = orders[["account", "ticker", "shares", "price", "fee"]]
    book.add(fills.assign(date=start, type=orders["side"]))
    holdings = book.holdings("F")
    assert holdings.min() < 0
    value = book.cash("F") + holdings @ small.close.iloc[-1][holdings.index]
    assert book.statement(small, "F").summary()["return"] == pytest.approx(value / 1e6 - 1)
    later = ht.rebalance_accounts(small, book, as_of=LAST, **views)
    assert later["F"].targets.clip(upper=0).sum() == pytest.approx(-0.3)


def test_tax_with_shorts_is_refused(small):
    with pytest.raises(ht.InputError, match="Tax on short positions"):
        ht.track(small, tax="us", capital=1e6, **EXTENDED)
    with pytest.raises(ht.InputError, match="Tax on short positions"):
        ht.rebalance(small, tax="us", recent_trades="none", cash=1e6, as_of=LAST, **EXTENDED)


def test_an_allowance_of_nothing_is_the_long_only_tracker(small):
    assert ht.track(small, max_short=0).weights.equals(ht.track(small).weights)
    with pytest.raises(ht.InputError, match="needs max_short"):
        ht.track(small, max_short_weight=0.02)


def test_fees_beside_positions_that_are_left_alone_do_not_unwind_the_shorts():
    weights, shares = np.array([1.2, 0.1, -0.3]), np.array([1.2, 0.09, -0.29])
    bounds = np.array([[0, np.inf, np.inf]] * 2)
    _, values, fees = fractional_orders(
        weights, shares, np.ones(3), *np.full((2, 3), 0.01), bounds, 1, 0, 0
    )
    assert values == pytest.approx([0, 0.01, -0.01], abs=5e-4)
    assert values.sum() + fees.sum() == pytest.approx(0, abs=1e-12)


@pytest.fixture
def short_book(tmp_path):
    """Short 200 shares of T00 at 100, from 2020-01-02."""
    book = ht.Book(tmp_path / "short.book")
    book.set_accounts(pd.DataFrame({"account": ["F"], "max_short": [0.3], "stocks": [2]}))
    opening = [
        {"type": "deposit", "amount": 1e5},
        {"type": "sell", "ticker": "T00", "shares": 200, "price": 100},
    ]
    book.add(pd.DataFrame(opening).assign(date="2020-01-02"), "F")
    return book


def test_a_book_proposes_the_dividends_and_splits_of_a_short(flat, short_book):
    close = flat.close.copy()
    close.iloc[200:, 0] /= 1.25
    market = replace(
        flat, close=close, splits=(Split(ticker="T00", date=flat.dates[200], ratio=1.25),)
    )
    (error,) = ht.rebalance_accounts(market, short_book, as_of=flat.dates[-1]).accounts["error"]
    assert "a split of 1.25-for-1 of T00" in error
    proposed = short_book.propose(market)
    assert proposed["type"].tolist() == ["dividend_paid", "split"] and proposed["amount"][0] == 200
    short_book.add(proposed)
    assert short_book.propose(market).empty and short_book.holdings("F")["T00"] == -250
    figures = short_book.statement(market, "F").summary()
    assert (figures["return"], figures["dividends"], figures["fees"]) == pytest.approx((0, -200, 0))


def test_a_short_pays_a_large_payout(flat, short_book):
    close = flat.adjusted.copy()
    close.iloc[100:, 0] = 70
    short_book.add(short_book.propose(replace(flat, close=close)))
    assert short_book.cash("F") == pytest.approx(1.2e5 - 200 * 30)


def test_covering_a_short_realises_its_result(short_book):
    rows = [
        {"date": "2021-06-01", "type": "buy", "shares": 49, "price": 130, "fee": 1},
        {"date": "2021-07-01", "type": "split", "ratio": 0.5},
        {"date": "2021-07-02", "type": "cash_in_lieu", "amount": 110},
    ]
    short_book.add(pd.DataFrame(rows).assign(ticker="T00"), "F")
    realised = short_book.realised("F")
    assert realised["gain"].tolist() == [-1471, -10] and set(realised["term"]) == {"short"}
    assert short_book.holdings("F")["T00"] == -75 and short_book.cash("F") == 1.2e5 - 6371 - 110
    assert short_book.accounts()["mismatches"].item() == 0


def test_a_short_that_opens_a_book_keeps_its_date_and_its_proceeds(tmp_path):
    book = ht.Book(tmp_path / "opened.book")
    book.set_accounts(pd.DataFrame({"account": ["F"], "max_short": [0.3]}))
    lots = {"ticker": "T00", "shares": [-20, -10], "cost": [-2600, 1200]}
    lots["acquired"] = ["2019-06-03", "2019-09-03"]
    book.add(pd.DataFrame(lots), "F", date="2020-01-02", cash=1e4)
    assert book.lots("F")["acquired"].astype(str).tolist() == lots["acquired"]
    position = pd.DataFrame({"ticker": ["T00"], "shares": [-30], "cost": [3800]})
    for shown in (pd.DataFrame(lots), position):
        assert book.reconcile(shown, account="F", date="2020-01-03", cash=1e4).empty
    cover = {"date": "2020-02-03", "type": "buy", "ticker": "T00", "shares": 30, "price": 100}
    book.add(pd.DataFrame([cover]), "F")
    assert book.realised("F")["gain"].tolist() == [600, 200]
    assert book.accounts()["mismatches"].item() == 0


def long_and_short(long, short):
    """A function that is long last month's losers and short its winners, in five stocks each."""

    def weights(window, _):
        views = reversal(window)
        longs = dict.fromkeys(views.nlargest(5).index, long / 5)
        return longs | dict.fromkeys(views.nsmallest(5).index, -short / 5)

    return weights


def sides(result, market):
    values = result.holdings * market.close.iloc[-1][result.holdings.index]
    weights = values / (values.sum() + result.cash)
    return weights.clip(lower=0).sum(), -weights.clip(upper=0).sum()


def test_an_allowance_of_nothing_removes_a_functions_shorts(small):
    assert ht.track(small, long_and_short(1.3, 0.3), max_short=0).weights.min(axis=None) >= 0


def test_a_cap_on_turnover_does_not_lever_a_function(small):
    account = {"cash": 1e7}
    for seed in range(8):  # other stocks each time, at the same prices

        def neutral(window, _, seed=seed):
            tickers = np.random.default_rng(seed).permutation(window.tickers)
            return dict.fromkeys(tickers[:5], 0.1) | dict.fromkeys(tickers[5:10], -0.1)

        settings = {"as_of": LAST, "max_turnover": 0.5, "allow_short": True}
        result = ht.rebalance(small, neutral, **account, **settings)
        assert sides(result, small)[1] < 0.505
        account = {"holdings": result}


@pytest.mark.parametrize(("long", "short"), [(0.5, 0.5), (0.2, 0.5), (0.8, 0.3)])
@pytest.mark.parametrize("withdrawn", [0.2, 0.5, 0.8])
def test_a_withdrawal_that_cash_could_pay_does_not_lever_a_function(small, long, short, withdrawn):
    function, settings = long_and_short(long, short), {"as_of": LAST, "max_short": short}
    opened = ht.rebalance(small, function, cash=1e7, **settings)
    flow = {"mode": "cash-only", "withdraw": withdrawn * 1e7}
    result = ht.rebalance(small, function, holdings=opened, **flow, **settings)
    before, after = sides(opened, small), sides(result, small)
    net = min((before[0] - before[1]) / (1 - withdrawn), 1) if long > short else long - short
    assert after == pytest.approx((net + short, short), abs=0.02)


def test_under_trade_above_a_deposit_follows_the_views(small):
    settings = EXTENDED | {"as_of": LAST, "tracking_budget": 0.08}
    opened = ht.rebalance(small, cash=1e6, **settings)
    result = ht.rebalance(small, holdings=opened, deposit=1e6, trade_above=0.15, **settings)
    shorts = opened.holdings[opened.holdings < 0]
    assert len(shorts) and set(result.orders["side"]) == {"buy"}
    assert result.holdings[shorts.index].sum() == pytest.approx(shorts.sum(), rel=0.05)


def test_an_excluded_short_is_covered_or_reported(small, first):
    ticker = first.holdings.idxmin()
    settings = EXTENDED | {"holdings": first, "as_of": LAST, "never_hold": [ticker]}
    events = ht.rebalance(small, **settings).events.set_index("kind")
    assert events["detail"]["forced sale"].startswith("Covered, because never_hold")
    events = ht.rebalance(small, never_buy=[ticker], **settings).events
    assert ticker in set(events.query("kind == 'limit broken'")["ticker"])


def test_a_closing_account_keeps_the_cash_to_cover_a_halted_short(market_of):
    prices = np.full((280, 3), 100.0)
    prices[-2:, 2] = np.nan
    market = market_of(prices, np.full(280, 100.0))
    account = {"holdings": {"T00": 1300, "T02": -300}, "cash": 0, "as_of": market.dates[-1]}
    result = ht.rebalance(market, withdraw=1e5, stocks=2, max_short=0.3, **account)
    assert result.summary()["withdrawal"] == 1e5 - 65 and result.cash == 30_000


def test_a_rebalance_reads_tables_by_ticker_in_any_spelling(flat):
    tables = {"costs": {"t00": 100}, "lots": {"t00": 300}}
    result = ht.rebalance(flat, lambda *_: {"T00": 1}, cash=1e5, as_of=flat.dates[-1], **tables)
    assert result.orders[["shares", "fee"]].to_numpy().tolist() == [[900, 891]]


def test_a_positive_count_that_is_marked_short_is_not_taken_for_long(flat):
    holdings = pd.DataFrame({"ticker": ["T00", "T01"], "shares": 10, "type": ["Margin", "Short"]})
    with pytest.raises(ht.InputError, match="T01 is marked short"):
        ht.rebalance(flat, holdings=holdings, cash=0, as_of=flat.dates[-1], stocks=2)


def test_under_trade_above_deposits_open_no_stock_that_the_target_does_not_need(small):
    settings = {"expected_returns": reversal, "tracking_aversion": 30, "target_error": 0.08}
    result = ht.rebalance(small, cash=1e6, as_of=LAST, **settings)
    count, settings = len(result.holdings), settings | {"deposit": 2e4, "trade_above": 0.19}
    for _ in range(5):
        result = ht.rebalance(small, holdings=result, as_of=LAST, **settings)
    assert len(result.holdings) == count


def test_a_small_withdrawal_does_not_keep_idle_cash_from_being_invested(small, first):
    account = {"holdings": first.holdings, "cash": 3e5, "withdraw": 100, "mode": "cash-only"}
    assert ht.rebalance(small, as_of=LAST, **account, **EXTENDED).cash < 2000


def test_a_return_of_capital_that_was_earned_long_is_received_while_short(short_book):
    paid = {"date": "2020-02-03", "type": "return_of_capital", "ticker": "T00", "amount": 3000}
    short_book.add(pd.DataFrame([paid]), "F")
    assert short_book.cash("F") == 1.2e5 + 3000
