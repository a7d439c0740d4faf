"""The planner's own promises: purity, the order of priority, and the last check."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import hilotrack as ht
from hilotrack.accounts.account import Account, Start
from hilotrack.accounts.holdings import one_account
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import transfers
from hilotrack.accounts.orders import Orders
from hilotrack.accounts.tax.reported import owner_tax
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.notices import Severity
from hilotrack.importers import read_holdings
from hilotrack.portfolio.priorities import Priority, Requirement, relax
from hilotrack.portfolio.rules import Invested, Sold, WeightedSum, WeightRange
from hilotrack.strategies import planner
from hilotrack.strategies.situation import Request

LAST = pd.Timestamp("2024-12-31")


@pytest.fixture(scope="module")
def lots(small):
    closes = small.close.iloc[-1][small.window().tickers[:6]]
    table = pd.DataFrame({"shares": (1e5 / closes).round(), "cost": 5e4})
    return table.assign(acquired=pd.Timestamp("2020-01-02")).reset_index(names="ticker")


def test_a_plan_changes_nothing_that_it_is_given_and_its_notices_are_data(small, lots):
    terms, window = AccountTerms(tax="us", gain_budget=0), small.window()
    opening = transfers(
        one_account(read_holdings(lots), None, ""), "", small.history.day_numbers[-1]
    )
    account = Account(
        small.history, terms, Start(Ledger(owner_tax({"": terms}), opening), "", window.day)
    )
    strategy = ht.make_strategy(target_error=0.001, stocks=8, max_weight=0.3)
    given = account.state(), window, planner.Mandate(strategy, terms), Request(withdraw=2e4)
    first, second = planner.plan(*given), planner.plan(*given)
    assert not window.events and not account.entries and account.cash == given[0].cash == 0
    np.testing.assert_array_equal(first.orders, second.orders)
    assert first.notices == second.notices and set(first.reasons.values()) >= {"raising cash"}
    unreachable, exceeded = first.notices  # of the many counts that were tried, only one speaks
    assert unreachable.kind == "target unreachable" and exceeded.severity == Severity.SERIOUS
    assert exceeded.fields["amount"] == pytest.approx(1e4, rel=0.02)
    assert exceeded.fields["causes"] == [("the withdrawal", 3)]


@pytest.mark.parametrize("seed", range(15))
def test_each_priority_is_relaxed_by_the_least_that_those_above_it_allow(seed):
    random, count = np.random.default_rng(seed), 8
    held, group = 1.2 * random.dirichlet([2] * count), 1.0 * (np.arange(count) < 3)
    lower = held * (random.random(count) < 0.25) * 0.5
    unwashed, harm = held * random.choice([0.9, 1], count), random.uniform(0.1, 1, count)
    required = [
        Requirement("turnover", Priority.TURNOVER, Sold(held, most=0.2)),
        Requirement("band", Priority.BANDS, WeightedSum(group, most=0.1)),
        Requirement("fixed", Priority.FORBIDDEN, WeightRange(lower, np.ones(count))),
        Requirement("wash", Priority.WASH_SALE, WeightRange(unwashed, np.ones(count), harm)),
        Requirement("pay", Priority.PAYMENT, Invested(most=1)),
    ]
    relaxed, weights = relax(required, held)
    assert all(each.rule.excess(weights) < 1e-9 for each in relaxed) and weights.sum() < 1 + 1e-7

    # The variables are the weights, and then each one's shortfall from `unwashed`.
    rows = np.vstack([np.r_[np.ones(count), np.zeros(count)], -np.hstack([np.eye(count)] * 2)])
    most, bounds = np.r_[1, -unwashed], [(each, 1) for each in (*lower, *np.zeros(count))]
    washed = linprog(costs := np.r_[np.zeros(count), harm], rows, most, bounds=bounds).fun
    rows, most = np.vstack([rows, costs]), np.append(most, washed + 1e-9)
    in_group = linprog(np.r_[group, np.zeros(count)], rows, most, bounds=bounds).fun
    # A shortfall that could go anywhere is spread, which may add a hundredth to it.
    assert washed - 1e-7 <= required[3].rule.excess(weights) <= 1.011 * washed
    assert required[1].rule.excess(weights) <= max(in_group - 0.1, 0) + 0.01


@pytest.mark.parametrize(
    ("given", "trades", "fault"),
    [
        ({"never_sell": 0}, {0: -1}, "never_sell"),
        ({"never_hold": 0}, {0: 1}, "never_hold"),
        ({"mode": "cash-only"}, {0: -1}, "cash-only"),
        ({"max_weight": 0.12}, {0: 1}, "max_weight"),
        ({"tax": "us", "gain_budget": 0}, {0: -1}, "gain_budget"),
        ({"max_participation": 1e-9}, {0: -1}, "max_participation"),
        ({"mode": "cash-only", "withdraw": 2e4}, {0: -700}, "cash-only"),
        ({"tax": "us", "gain_budget": 0, "withdraw": 2e4}, {0: -700}, "gain_budget"),
        ({"stocks": 6}, {6: 1}, "stocks"),
        ({}, {0: 1e4}, "the cash buffer"),
    ],
)
def test_orders_that_fail_the_last_check_are_not_given(
    small, lots, monkeypatch, given, trades, fault
):
    tickers = small.window().tickers
    stocks = small.tickers.get_indexer(tickers[list(trades)])
    shares = np.array(list(trades.values()), float)
    wrong = Orders(shares, shares * small.close.iloc[-1].to_numpy()[stocks], 0 * shares)
    monkeypatch.setattr(planner, "size_orders", lambda *_: (stocks, wrong))
    given = {name: tickers[0] if name.startswith("never") else v for name, v in given.items()}
    given |= {"recent_trades": "none", "short_term_realised": 0} if "tax" in given else {}
    with pytest.raises(ht.RunError, match=f"failed their last check.*{fault}"):
        ht.rebalance(small, holdings=lots, cash=1e4, as_of=LAST, holdings_date=LAST, **given)
