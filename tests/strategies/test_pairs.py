"""Every pair of features, on seeded accounts, against a ledger kept from the orders alone."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.portfolio import Band, Bounds, Limit, TradeBounds

TRAIN, HOLD, DECISIONS, STOCKS = 60, 15, 4, 8
FIRST = TRAIN + 5
LAST = FIRST + HOLD * (DECISIONS - 1) + 5
TICKERS = [f"T{number:02}" for number in range(24)]


def reversal(window):
    return -2 * window.returns.iloc[-15:].sum()


FEATURES = {
    "tax": {"tax": "us"},
    "gain budget": {"tax": "us", "gain_budget": 5000},
    "lag": {"lag": 2},
    "halts": {},
    "leaver": {},
    "flows": {},
    "participation": {"max_participation": 0.05},
    "timing": {"exposure": 0.7},
    "ceilings": {"max_weight": 0.18},
    "sectors": {"sector_deviation": 0.08},
    "turnover": {"max_turnover": 0.05},
    "lists": {"never_hold": "T00", "never_sell": "T01", "never_buy": "T02"},
    "lots": {"lot": 10, "min_trade": 1500, "min_fee": 2, "cash_buffer": 8000},
    "target": {"target_error": 0.06},
    "lasso": {"strategy": "interval-te"},
    "views": {"expected_returns": reversal, "tracking_budget": 0.06},
    "shorts": {"expected_returns": reversal, "tracking_aversion": 20, "max_short": 0.3},
    "short ceilings": {
        "expected_returns": reversal,
        "max_short": 0.5,
        "max_short_weight": 0.02,
        "tracking_aversion": 20,
    },
    "own risk": {
        "risk_model": lambda window: window.returns.cov() + 1e-5 * np.eye(len(window.names))
    },
}
PAIRS = [
    (one, other)
    for one, other in combinations(FEATURES, 2)
    if not {"tax", "max_short"} <= {*FEATURES[one], *FEATURES[other]}
]


class Case:
    def __init__(self, market_of, random_prices, pair):
        seed = PAIRS.index(pair)
        random = np.random.default_rng(seed)
        market = market_of(random_prices(seed, days=LAST + 1, stocks=len(TICKERS)) ** 1.3)
        close, members = market.close.copy(), market.close.notna()
        if "halts" in pair:  # one over a decision, and one that starts after it
            close.iloc[FIRST + HOLD - 1 : FIRST + HOLD + 4, 3] = np.nan
            close.iloc[FIRST + 2 * HOLD + 1 : FIRST + 2 * HOLD + 4, 4] = np.nan
        if "leaver" in pair:
            members.iloc[FIRST + 5 :, 5] = False
        sectors = pd.Series(list("ABCD") * 6, TICKERS)
        self.market = replace(
            market,
            close=close,
            adjusted=close,
            members=members,
            volume=2e6 / close,
            sectors=sectors,
        )
        self.prices = close.ffill()
        held = TICKERS[: random.choice([6, 11])]
        shares = (1e6 * random.dirichlet([3] * len(held)) / self.prices.iloc[FIRST][held]).round()
        cost = shares * self.prices.iloc[FIRST][held] * random.uniform(0.6, 1.3, len(held))
        bought = market.dates[FIRST] - pd.to_timedelta(
            random.choice([10, 200, 500], len(held)), "D"
        )
        self.lots = pd.DataFrame({"shares": shares, "cost": cost.round(2), "acquired": bought})
        self.lots = self.lots.reset_index(names="ticker")
        self.flows = {}
        if "flows" in pair:
            self.flows = {market.dates[FIRST + HOLD]: 1.5e5, market.dates[FIRST + 2 * HOLD]: -1e5}
        self.settings = (
            {"stocks": STOCKS, "train": TRAIN, "borrow_bps": 0}
            | FEATURES[pair[0]]
            | FEATURES[pair[1]]
        )

    def backtest(self):
        rules = {"lag": 0, "hold": HOLD, "start": self.market.dates[FIRST], "capital": 2e4}
        return ht.track(
            self.market, holdings=self.lots, flows=self.flows or None, **rules | self.settings
        )

    def chain(self):
        holdings, cash, orders = self.lots, 2e4, []
        settings = {name: value for name, value in self.settings.items() if name != "lag"}
        for date in self.market.dates[FIRST:LAST:HOLD]:
            flow = self.flows.get(date, 0)
            given = {"deposit": max(flow, 0), "withdraw": max(-flow, 0), "holdings_date": date}
            if "tax" in settings and date == self.market.dates[FIRST]:
                given |= {"recent_trades": "none", "short_term_realised": 0}
            holdings = ht.rebalance(
                self.market, holdings=holdings, cash=cash, as_of=date, **given, **settings
            )
            cash = holdings.cash
            orders += [(date, o.ticker, o.side, o.shares) for o in holdings.orders.itertuples()]
        return orders


def check_the_rules(case, result):
    settings, cash, flows = case.settings, 2e4, dict(case.flows)
    shares = Counter(case.lots.set_index("ticker")["shares"].to_dict())
    for date, orders in result.trades.groupby("date"):
        prices, before = case.prices.loc[date], Counter(shares)
        cash += sum(flows.pop(day) for day in list(flows) if day <= date)
        for order in orders.itertuples():
            signed = order.shares if order.side == "buy" else -order.shares
            shares[order.ticker] += signed
            cash -= signed * prices[order.ticker] + order.fee
            assert not np.isnan(case.market.close.at[date, order.ticker])
            assert shares[order.ticker] >= 0 or "max_short" in settings
            assert order.value <= 2e6 * settings.get("max_participation", np.inf) * (1 + 1e-5)
            if shares[order.ticker]:
                assert order.shares % settings.get("lot", 1) == 0
                assert order.value >= settings.get("min_trade", 0)
            if "never_hold" in settings:
                forbidden = [("T00", "buy"), ("T01", "sell"), ("T02", "buy")]
                assert (order.ticker, order.side) not in forbidden
        assert cash >= settings.get("cash_buffer", 0) - 0.25
        value = cash + sum(count * prices[ticker] for ticker, count in shares.items())
        deeper = [t for t in orders["ticker"] if shares[t] < min(before[t], 0)]
        if deeper:
            short, was = (
                sum(-n * prices[t] for t, n in each.items() if n < 0) for each in (shares, before)
            )
            assert short <= max(settings["max_short"] * (value + orders["fee"].sum()), was) + 15
        for ticker in deeper:
            assert case.market.members.at[date, ticker]
            assert "never_hold" not in settings or ticker not in TICKERS[:3]
            assert (
                -shares[ticker] * prices[ticker] <= settings.get("max_short_weight", 1) * value + 30
            )
        for ticker in (t for t in orders.query("side == 'buy'")["ticker"] if shares[t] > 0):
            assert case.market.members.at[date, ticker]
            assert shares[ticker] * prices[ticker] <= settings.get("max_weight", 1) * value + 1
        members = [t for t in shares if shares[t] and case.market.members.at[date, t]]
        if any(not before[ticker] for ticker in members) and "not traded" not in set(
            result.events["kind"]
        ):
            assert len(members) <= STOCKS
    told = result.events.query("kind in ('limit broken', 'turnover cap exceeded')")["date"]
    assert set(result.limits.query("not met")["date"]) == set(told)


def check_the_tax(case, result):
    sales, events = result.tables()["realised"], result.events
    # Only a withdrawal, the buffer or an exclusion may override the rules on tax.
    overridden = set(events.query("kind == 'forced sale'")["date"])
    overridden |= {date for date, flow in case.flows.items() if flow < 0}
    assert set(sales.query("disallowed > 0")["date"]) <= overridden
    purchases = result.trades.query("side == 'buy'")
    later = sales.query("gain + disallowed < 0").merge(purchases, on="ticker")
    assert not (later["date_y"] - later["date_x"]).dt.days.between(0, 30).any()
    so_far = defaultdict(float)
    for date, lots in sales.groupby("date"):
        allowed = max(case.settings.get("gain_budget", np.inf), so_far[date.year])
        so_far[date.year] += (lots["gain"] + lots["disallowed"]).sum()
        if so_far[date.year] > allowed + 0.01:
            assert date in overridden
            assert date in set(events.query("kind == 'gain budget exceeded'")["date"])


@pytest.mark.parametrize("pair", PAIRS, ids=" with ".join)
def test_the_rules_hold_and_a_chain_of_runs_equals_the_backtest(market_of, random_prices, pair):
    case = Case(market_of, random_prices, pair)
    result = case.backtest()
    assert len(result.trades) and "solver fallback" not in set(result.events["kind"])
    check_the_rules(case, result)
    if "tax" in case.settings:
        check_the_tax(case, result)
    if "lag" not in pair:
        trades = result.trades[["date", "ticker", "side", "shares"]]
        assert sorted(case.chain()) == sorted(trades.itertuples(index=False, name=None))


class Given(Limit):
    def __init__(self, condition):
        self.condition = condition

    def conditions(self, universe):
        yield self.condition


@pytest.mark.parametrize("pair", PAIRS[::7], ids=" with ".join)
def test_the_order_of_the_limits_changes_nothing(market_of, random_prices, pair):
    conditions = [
        Band("odd", dict.fromkeys(TICKERS[1::2], 1), 0.3, 0.45),
        Band("first", dict.fromkeys(TICKERS[:6], 1), most=0.3),
        Bounds(most={"T07": 0}),
        Bounds(most=0.25),
        TradeBounds(sale={"T03": 0.01}),
    ]
    case, trades = Case(market_of, random_prices, pair), []
    for ordered in (conditions, conditions[::-1]):
        case.settings["limits"] = [Given(condition) for condition in ordered]
        trades.append(case.backtest().trades)
    assert trades[0].equals(trades[1])
