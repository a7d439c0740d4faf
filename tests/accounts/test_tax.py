from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.accounts.account import Account, Start
from hilotrack.accounts.custodian import Custodian
from hilotrack.accounts.days import day_number
from hilotrack.accounts.holdings import one_account
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import in_order, transfers
from hilotrack.accounts.orders import Orders
from hilotrack.accounts.tax.refusals import check_lots
from hilotrack.accounts.tax.report import tax_report
from hilotrack.accounts.tax.reported import owner_tax, renamed, reported_trades, year_amounts
from hilotrack.accounts.tax.rules import TaxRules, Terms, UnitedStates
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.errors import InputError
from hilotrack.core.tables import framed
from hilotrack.importers import read_holdings
from hilotrack.market.market import Market, Split

DATES = pd.date_range("2022-01-01", periods=900)
TICKERS = ["A", "B", "C"]


def daily(prices=100.0, **more):
    close = pd.DataFrame(prices, DATES, TICKERS)
    return Market(close, more.pop("adjusted", close), pd.DataFrame({"close": 1.0}, DATES), **more)


FLAT = daily()


def washed_stocks(order):
    return np.unique(order.stocks[order.replaced & (order.gains < 0)])


class Books:
    """Trades by day number, on a market that has a close on every day of the calendar."""

    def __init__(self, market=FLAT, lots=None, day=0, account="", reinvests=False, **settings):
        if isinstance(lots, list):
            lots = pd.DataFrame(lots, columns=["ticker", "acquired", "shares", "cost"])
        self.settings, date = AccountTerms(**{"tax": "us"} | settings), day_number(DATES[day])
        rows = [] if lots is None else one_account(read_holdings(lots), None, "")
        own = [*transfers(rows, account, date), *year_amounts(self.settings, account, date)]
        reported = renamed(reported_trades(self.settings.trade_sources, TICKERS), {"": account})
        ledger = Ledger(owner_tax({account: self.settings}, TICKERS), in_order(own, reported))
        check_lots(ledger.balance(account).open_lots(), date, ())
        start = Start(ledger, account, day)
        self.account = Account(market.history, self.settings, start, fractional=reinvests)
        self.custodian = Custodian(self.account, np.ones(len(DATES)), 10, {})

    @property
    def shares(self):
        return self.account.shares

    @property
    def sales(self):
        return self.account.ledger.balance(self.account.name).sales

    def on(self, day):
        self.custodian.advance(day)
        return self.account

    def blocked(self, day):
        return self.on(day).ledger.washes.blocked(day_number(DATES[day]))

    def trade(self, day, **trades):
        stocks = np.array([TICKERS.index(ticker) for ticker in trades])
        shares, amounts = np.array(list(trades.values()), float).T
        self.on(day).fill("", stocks, Orders(shares, np.sign(shares) * amounts, 0 * amounts))
        return self

    def report(self, values=None):
        values = pd.Series(1e4, DATES[[self.account.day]]) if values is None else values
        report = tax_report(self.account, self.sales, self.account.ledger.washes.found, values)
        tables = {name: framed(table) for name, table in report.tables.items()}
        return SimpleNamespace(**tables, **report.figures, events=report.events)


def trades(*rows, columns=("date", "ticker", "side", "shares", "gain", "account")):
    return pd.DataFrame([(DATES[day], *row) for day, *row in rows], columns=columns[: len(rows[0])])


@pytest.mark.parametrize(
    ("shares", "cost", "sold", "bought", "basis"),
    [(100, 1000, 750, 800, 1050), (1, 100, 80, 90, 110), (1, 100, 80, 70, 90)],
    ids=["IRS Link & Learn case study", "26 CFR 1.1091-2 example 1", "26 CFR 1.1091-2 example 2"],
)
def test_the_official_examples(shares, cost, sold, bought, basis):
    books = Books().trade(0, A=(shares, cost)).trade(100, A=(-shares, sold))
    report = books.trade(117, A=(shares, bought)).report()
    assert report.lots.to_numpy().tolist() == [["A", DATES[17], shares, basis]]
    assert report.disallowed == cost - sold and report.realised_short_term == 0
    assert [event.kind for event in report.events] == ["wash sale"]


def test_fewer_shares_bought_before_the_sale(monkeypatch):
    monkeypatch.setattr(Account, "_lots_to_sell", lambda *_: {})  # the owner sells the oldest
    books = Books().trade(263, A=(100, 5000)).trade(346, A=(50, 2750))
    books.trade(352, A=(25, 1125)).trade(370, A=(-100, 4000))
    report = books.report()
    assert (report.disallowed, report.realised_short_term) == (750, -250)
    assert report.lots["cost"].tolist() == [3250, 1375]


def test_more_shares_bought_after_the_sale():
    books = Books().trade(0, A=(100, 5000)).trade(130, A=(-100, 4000))
    for day in range(137, 141):
        books.trade(day, A=(50, 2000))
    assert books.report().lots["cost"].tolist() == [2500, 2500, 2000, 2000]


@pytest.mark.parametrize(("gap", "lost"), [(-31, 0), (-30, 50), (30, 50), (31, 0)])
def test_days_30_and_31(gap, lost):
    books = Books().trade(0, A=(10, 1100))
    for day, trade in sorted([(100, (-10, 1000)), (100 + gap, (5, 400))]):
        assert bool(books.blocked(day)) == (day == 130)
        washed = washed_stocks(books.on(day).sale_order())
        assert len(washed) == (day == 100 and gap == -30)
        books.trade(day, A=trade)
    assert books.report().disallowed == lost


def test_the_rest_of_a_purchase_and_shares_sold_alongside_replace_nothing():
    assert Books().trade(0, A=(10, 1200)).trade(5, A=(-4, 400)).report().disallowed == 0
    books = Books().trade(0, A=(10, 1200)).trade(50, A=(10, 900)).trade(55, A=(-20, 2000))
    assert books.report().realised_short_term == -100


def test_a_split_between_the_sale_and_the_purchase():
    market = daily(splits=(Split(DATES[60], "A", 2.0),))
    books = Books(market).trade(0, A=(10, 1200)).trade(50, A=(-10, 1000)).trade(70, A=(10, 500))
    assert books.report().disallowed == 100


def test_reinvested_dividends_add_to_the_cost():
    close = FLAT.close.copy()
    close.iloc[10:] = 98.0
    books = Books(daily(close, adjusted=FLAT.close), reinvests=True).trade(0, A=(10, 1000))
    assert books.on(20).sale_order().gains == pytest.approx([-20])
    assert books.trade(20, A=(-10 / 0.98, 1000)).report().realised_short_term == pytest.approx(-20)


@pytest.mark.parametrize(
    ("bought", "long"),
    [
        *[("2023-02-05", "2024-02-06"), ("2023-02-28", "2024-03-01")],
        *[("2024-02-28", "2025-03-01"), ("2024-02-29", "2025-03-01"), ("2023-12-31", "2025-01-01")],
    ],
)
def test_long_term_is_more_than_a_year(bought, long):
    assert UnitedStates().long_term_from(date.fromisoformat(bought)).isoformat() == long


@pytest.mark.parametrize(
    ("results", "carried", "tax", "left"),
    [
        ((1000, 2000), (0, 0), 800, (0, 0)),
        ((-1000, 5000), (0, 0), 800, (0, 0)),
        ((5000, 0), (0, 1000), 1600, (0, 0)),
        ((-1000, -6000), (0, 0), -1200, (0, 4000)),
        ((-9000, 2000), (1000, 0), -1200, (5000, 0)),
    ],
)
def test_netting(results, carried, tax, left):
    assert UnitedStates().settle(Terms(*results), Terms(*carried), Terms(0.4, 0.2)) == (tax, left)


def test_years_budget_and_tax_saved():
    given = {"short_term_rate": 0.4, "long_term_rate": "20%", "gain_budget": 500}
    books = Books(short_term_realised=1000, **given).trade(0, A=(100, 20_000), B=(20, 1000))
    assert books.on(0).budget_left() == -500
    assert books.trade(100, A=(-100, 10_000)).on(100).budget_left() == 9500
    report = books.trade(400, B=(-10, 1000)).report(pd.Series([1e5, 5e4], DATES[[0, 400]]))
    assert report.gain_budget_left == 0
    assert report.tax_years["tax"].tolist() == [-1200, -1200]
    assert report.tax_years["short_term_loss_carried"].tolist() == [0, 6000]
    assert report.tax_years["tax_saved_fraction"].tolist() == pytest.approx([0.04, -0.002])
    assert report.tax_saved == pytest.approx(0.038 * 365.25 / 400)
    assert report.tax_saved_after_liquidation == pytest.approx(0.036 * 365.25 / 400)


def test_another_country_is_one_class():
    class Flat(TaxRules):
        def long_term_from(self, acquired):
            return acquired

        def settle(self, results, carried, rates):
            return max(results.long, 0) * rates.long, Terms()

    books = Books(tax=Flat()).trade(0, A=(1, 120)).trade(1, A=(-1, 100)).trade(2, A=(1, 100))
    report = books.report()
    assert report.realised_long_term == -20 and report.blocked.empty
    assert books.settings.described()["tax"] == "Flat"


def test_a_purchase_elsewhere_disallows_the_loss_here():
    recent = trades((90, "b", "buy", 4))
    books = Books(lots=[("A", DATES[0], 10, 1200)], day=100, recent_trades=recent, same_stock="A=B")
    assert books.on(100).sale_order().tax_per_dollar.tolist() == [0]
    report = books.trade(100, A=(-10, 1000)).report()
    assert report.disallowed == 80
    assert report.blocked.to_numpy().tolist() == [["A", DATES[130]], ["B", DATES[130]]]


@pytest.mark.parametrize(("account", "washed"), [("mine", 0), ("", 0), ("spouse", 1)])
def test_a_listed_purchase_may_be_the_lot_itself(account, washed):
    recent = trades((90, "A", "buy", 10, None, account))
    books = Books(lots=[("A", DATES[90], 10, 1200)], day=100, account="mine", recent_trades=recent)
    assert len(washed_stocks(books.on(100).sale_order())) == washed


def test_a_sale_of_unknown_result_may_be_a_loss():
    books = Books(
        day=100, recent_trades=trades((90, "A", "sell", 5, None), (90, "B", "sell", 5, 9))
    )
    assert list(books.blocked(100)) == ["A"]
    report = books.trade(100, A=(5, 500)).report()
    assert report.lots["cost"].tolist() == [500] and report.events[0].kind == "possible wash sale"


@pytest.mark.parametrize(
    ("lot", "message"),
    [
        (("A", pd.NaT, 1, 1), "no date of purchase for A"),
        (("A", DATES[0], 1, np.nan), "no cost"),
        (("A", DATES[0], -1, 1), "short position in A"),
        (("A", DATES[9], 1, 1), "purchase after 2022-01-01"),
    ],
)
def test_holdings_are_not_guessed(lot, message):
    with pytest.raises(InputError, match=message):
        Books(lots=[lot])


def test_a_short_sale_is_refused():
    with pytest.raises(InputError, match="A is sold short"):
        Books().trade(0, A=(1, 100)).trade(1, A=(-2, 200)).report()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gain_budget": 0}, "gain_budget has no effect without tax"),
        ({"long_term_rate": 0.2}, "long_term_rate has no effect"),
        ({"recent_trades": pd.DataFrame()}, "recent_trades has no effect"),
        ({"tax": "uk"}, "uk"),
        ({"tax": "US", "short_term_rate": 37}, "percentage"),
        ({"tax": "us", "same_stock": "A"}, "same_stock"),
    ],
)
def test_bad_settings(given, message):
    with pytest.raises(InputError, match=message):
        TaxSettings(**given)


def test_a_backtests_fills_conserve_cost():
    market = ht.simulate_market(stocks=12, days=500)
    run = ht.track(market, stocks=5, train=60, hold=10, capital=1e6, tax="us", tax_aware=False)
    figures = run.summary()
    total = sum(value for name, value in figures.items() if "realised" in name)
    assert total == pytest.approx(run.portfolio.final_value() - 1e6)


class ShareByShare:
    """A plain ledger with a record for every single share. A and B count as one stock."""

    def __init__(self):
        self.held, self.sold = [], []

    def trade(self, day, prices, orders):
        sold = []
        ranked = sorted(
            self.held, key=lambda s: (self.tax(s, day, prices[s.ticker]), -s.bought, s.cost)
        )
        for ticker, count in orders.items():
            for share in [s for s in ranked if s.ticker == ticker][: max(-count, 0)]:
                self.held.remove(share)
                share.sold, share.gain, share.washed = day, prices[ticker] - share.cost, False
                sold.append(share)
        self.sold += sorted(sold, key=lambda share: share.acquired)
        for ticker, count in orders.items():
            for _ in range(count):
                new = {"bought": day, "acquired": day, "used": False}
                self.held.append(SimpleNamespace(ticker=ticker, cost=prices[ticker], **new))
        for old in self.sold:
            if old.gain < 0 and not old.washed:
                for new in self.replacements(old, old.sold)[:1]:
                    old.washed = new.used = True
                    new.cost -= old.gain
                    new.acquired -= old.sold - old.acquired

    def replacements(self, old, day):
        return [
            new
            for new in self.held
            if (new.ticker == "C") == (old.ticker == "C") and abs(new.bought - day) <= 30
            if not new.used and (new.ticker, new.bought) != (old.ticker, old.bought)
        ]

    def tax(self, share, day, price):
        gain = price - share.cost
        if gain < 0 and self.replacements(share, day):
            return 0
        return gain * (0.238 if day - share.acquired > 365 else 0.408)

    def results(self):
        allowed = [share for share in self.sold if not share.washed]
        return [sum(s.gain for s in allowed if (s.sold - s.acquired > 365) == n) for n in (0, 1)]


@pytest.mark.parametrize("seed", range(40))
def test_against_a_plain_ledger(seed):
    rng = np.random.default_rng(seed)
    market = daily(100 * np.exp(rng.normal(0, 0.02, (900, 3)).cumsum(axis=0)))
    books, plain, paid = Books(market, same_stock=["A", "B"]), ShareByShare(), 0
    for day in rng.choice([1, 5, 14, 30, 31, 70], 25).cumsum().tolist():
        if day > 780:  # a leap day would make a year longer than 365 days
            break
        prices = market.close.iloc[day].to_dict()
        wanted = np.maximum(rng.integers(-6, 8, 3), -books.shares).astype(int)
        orders = {t: n for t, n in zip(TICKERS, wanted.tolist(), strict=True) if n}
        if not orders:
            continue
        order = books.on(day).sale_order()
        foreseen = 0
        for stock, count in enumerate(wanted):
            own = order.stocks == stock
            assert (np.diff(order.tax_per_dollar[own]) >= 0).all()
            curve = [np.append(0, column[own].cumsum()) for column in (order.values, order.gains)]
            foreseen += np.interp(-count * prices[TICKERS[stock]], *curve)
        booked = len(books.sales)
        books.trade(day, **{t: (n, abs(n) * prices[t]) for t, n in orders.items()})
        books.blocked(day)
        assert sum(sale.gain for sale in books.sales[booked:]) == pytest.approx(foreseen)
        plain.trade(day, prices, orders)
        paid += sum(n * prices[t] for t, n in orders.items())
    report = books.report()
    results = [report.realised_short_term, report.realised_long_term]
    assert report.lots["cost"].sum() - sum(results) == pytest.approx(paid)
    assert results == pytest.approx(plain.results())
    for ticker, lots in report.lots.groupby("ticker"):
        shares = [share for share in plain.held if share.ticker == ticker]
        assert lots["shares"].sum() == pytest.approx(len(shares))
        assert lots["cost"].sum() == pytest.approx(sum(share.cost for share in shares))
        days = (lots["acquired"] - DATES[0]).dt.days
        assert days @ lots["shares"] == pytest.approx(sum(share.acquired for share in shares))


@pytest.mark.parametrize("seed", range(10))
def test_trades_that_heed_the_ledger_make_no_wash_sale(seed):
    rng = np.random.default_rng(seed)
    market = daily(100 * np.exp(rng.normal(0, 0.02, (900, 3)).cumsum(axis=0)))
    books = Books(market, same_stock="A=B")
    for day in rng.integers(1, 20, 45).cumsum().tolist():
        stock, count = rng.integers(3), rng.uniform(-9, 9)
        count, ticker = max(count, -books.shares[stock]), TICKERS[stock]
        washed = washed_stocks(books.on(day).sale_order())
        if count and not (stock in washed if count < 0 else ticker in books.blocked(day)):
            books.trade(day, **{ticker: (count, abs(count) * market.close[ticker].iloc[day])})
    report = books.report()
    assert len(report.realised) and not report.events and report.disallowed == 0


def test_the_smallest_fraction_of_a_large_lot_stays_in_that_lot():
    lots = [("A", DATES[0], 4e5, 1e7), ("A", DATES[90], 1e5, 2e7)]
    left = Books(lots=lots, day=100).trade(100, A=(-99_999.9999, 1e7))
    assert left.account.open_lots().set_index("acquired")["shares"].to_dict() == pytest.approx(
        {DATES[0]: 4e5, DATES[90]: 1e-4}, abs=1e-8
    )
