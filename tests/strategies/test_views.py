"""Expected returns as a term of the one problem."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.importers import read_traits
from hilotrack.signals.risk.windowed import RangeRisk

LAST = pd.Timestamp("2024-12-31")
NOTHING = pd.Series(dtype=float)


@pytest.fixture(scope="module")
def market():
    return ht.simulate_market(stocks=80, days=700, seed=3)


@pytest.fixture(scope="module")
def planted(market):
    """Yearly views whose correlation with the next month's returns is 0.2."""
    later = market.adjusted.shift(-22) / market.adjusted.shift(-1) - 1
    scores = later.sub(later.mean(axis=1), axis=0).div(later.std(axis=1), axis=0).fillna(0)
    noise = np.random.default_rng(0).standard_normal(scores.shape)
    return 12 * 0.2 * 0.07 * (0.2 * scores + 0.96**0.5 * noise)


class Account:
    """Random holdings and views, and the objective as the manual states it."""

    def __init__(self, market, seed, max_short):
        random, self.market, window = np.random.default_rng(seed), market, market.window()
        tickers, self.max_short = window.tickers, max_short
        self.views = pd.Series(random.normal(0.05, 0.1, len(tickers)), tickers)
        weights = random.dirichlet([0.5] * len(tickers)) * (np.arange(len(tickers)) % 3 > 0)
        weights[:2] = -0.2 * max_short * weights.sum()
        prices = market.close.iloc[-1][tickers]
        self.shares = (1e6 * weights / prices).round()
        self.held = (self.shares * prices / (self.shares @ prices)).to_numpy()
        self.settings = {
            "tracking_aversion": random.choice([3.0, 30.0, 400.0]),
            "cost_bps": random.choice([0, 5, 50]),
            "view_horizon": random.choice([1, 6]),
            "borrow_bps": random.choice([0, 30, 500]),
            "max_weight": random.choice([0.3, 1]),
        }
        matrix = 252 * RangeRisk().on_window(window, False).rows(np.arange(len(tickers)))
        self.root = np.linalg.cholesky((matrix + matrix.T) / 2).T

    def targets(self, stocks, **limits):
        settings = self.settings | limits | {"reluctance": 0, "swap_threshold": 0}
        settings |= {"expected_returns": self.views, "max_short": self.max_short, "stocks": stocks}
        account = {"holdings": self.shares[self.shares != 0], "cash": 0, "holdings_date": LAST}
        result = ht.rebalance(self.market, as_of=LAST, **account, **settings)
        return result.targets.reindex(self.views.index, fill_value=0).to_numpy()

    def risk(self, w):
        return self.settings["tracking_aversion"] * cp.sum_squares(self.root @ w)

    def objective(self, w):
        settings = self.settings
        costs = settings["cost_bps"] / 1e4 * cp.norm1(w - self.held) * 12 / settings["view_horizon"]
        fees = settings["borrow_bps"] / 1e4 * cp.sum(cp.neg(w))
        return self.risk(w) - self.views.to_numpy() @ w + costs + fees

    def optimum(self, rules=lambda w: []):
        w = cp.Variable(len(self.held))
        usual = [cp.sum(w) == 1, cp.sum(cp.neg(w)) <= self.max_short]
        usual.append(w <= self.settings["max_weight"])
        problem = cp.Problem(cp.Minimize(self.objective(w)), usual + rules(w))
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
        return problem.value


@pytest.mark.parametrize("max_short", [0, 0.3])
@pytest.mark.parametrize("seed", range(8))
def test_without_a_count_the_objective_is_cvxpys(market, seed, max_short):
    account = Account(market, seed, max_short)
    sector = market.sectors.iloc[0]
    members = (market.sectors[account.views.index] == sector).to_numpy(float)
    limits = {"sector_bands": {sector: (0.02, 0.08)}, "max_turnover": 0.4} if seed % 2 else {}

    def rules(w):
        within = [members @ w >= 0.02, members @ w <= 0.08, cp.norm1(w - account.held) <= 0.8]
        return within if limits else []

    ours = account.targets(len(account.held), **limits)
    assert account.objective(ours).value == pytest.approx(account.optimum(rules), abs=1e-6)


@pytest.mark.parametrize("max_short", [0, 0.3])
def test_with_a_count_the_objective_is_near_that_of_the_best_set(max_short):
    gaps = []
    for seed in range(3):
        account = Account(ht.simulate_market(stocks=8, days=300, seed=seed), seed, max_short)
        ours, count = account.targets(5), len(account.held)
        best = min(
            account.optimum(lambda w, out=out: [w[list(out)] == 0])
            for out in combinations(range(count), count - 5)
        )
        assert np.count_nonzero(ours) <= 5
        gaps.append((account.objective(ours).value - best) / account.risk(ours).value)
    assert min(gaps) > -1e-6 and np.mean(gaps) < 0.02


@pytest.mark.parametrize("budget", [None, 0.06])
def test_the_choice_of_stocks_heeds_a_view(market, budget):
    window = market.window()
    plain = ht.Tracker(stocks=20)(window, NOTHING)
    favourite = window.tickers.difference(plain.index)[0]
    views = pd.Series(0.0, window.tickers).mask(window.tickers == favourite, 0.5 if budget else 2)
    tracker = ht.Tracker(stocks=20, expected_returns=views, tracking_budget=budget)
    for holdings in (NOTHING, plain):
        assert tracker(window, holdings)[favourite] > 0.01


def test_views_that_prefer_nothing_give_the_plain_tracker(market):
    same = ht.track(market, expected_returns=pd.Series(0.07, market.tickers), end="2023")
    pd.testing.assert_frame_equal(same.weights, ht.track(market, end="2023").weights)


def test_the_budget_is_spent_and_shorts_transfer_more_of_the_views(market, planted):
    settings = {"stocks": 60, "expected_returns": planted, "tracking_budget": 0.05}
    long_only, extended = (ht.track(market, max_short=s, **settings) for s in (0, 0.3))
    for result in (long_only, extended):
        assert result.windows["predicted_tracking_error"].between(0.0495, 0.05).all()
        assert result.summary()["information_coefficient"] == pytest.approx(0.19, abs=0.06)
    for figure in ("transfer_coefficient", "information_ratio"):
        assert extended.summary()[figure] > long_only.summary()[figure] > 0
        assert figure.replace("_", " ").capitalize() in str(extended)
    assert extended.plot("views").data


def test_the_coefficients_are_those_of_the_manual(market, planted):
    result = ht.track(market, stocks=40, expected_returns=planted, tracking_budget=0.05)
    date, row = next(result.windows[3:].iterrows())
    window = market.window(date)
    views = planted.loc[date, window.tickers]
    prices = market.adjusted.ffill()
    later = prices.loc[row["end"]] / prices.loc[row["traded"]]
    assert row["information_coefficient"] == pytest.approx(views.corr(later))
    index = ht.signals.RangeRiskModel().fit(window.returns, window.index_returns).index_weights_
    risks = window.returns.sub(window.index_returns, axis=0).std()
    active = result.weights.loc[date].reindex(window.tickers, fill_value=0) - index
    transfer = ((views - views.mean()) / risks).corr(risks * active)
    assert row["transfer_coefficient"] == pytest.approx(transfer, abs=0.02)
    errors = result.returns["portfolio"] - result.returns["index"]
    ratio = errors.mean() / errors.std() * 252**0.5
    assert result.summary()["information_ratio"] == pytest.approx(ratio)


def test_views_are_weighed_against_costs_and_tax(market, planted):
    settings = {"stocks": 40, "expected_returns": planted, "tracking_budget": 0.05}
    free, dear = (ht.track(market, cost_bps=c, **settings).summary() for c in (0, 200))
    assert dear["turnover"] < free["turnover"] / 2
    taxed = ht.track(market, tax="us", capital=1e6, **settings).summary()
    assert taxed["tax_saved"] > taxed["ignoring_tax"]["tax_saved"] + 0.005


def test_views_are_read_from_wide_and_long_files(market, planted, tmp_path, hilotrack):
    monthly = planted[::21].rename_axis(index="date", columns="ticker")
    monthly.rename(columns=str.lower).to_csv(tmp_path / "wide.csv")
    long = monthly.stack().rename("alpha")
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", sep=";")
    sources = monthly, long, tmp_path / "wide.csv", str(tmp_path / "long.csv")
    first, *others = (ht.track(market, expected_returns=s, end="2023").weights for s in sources)
    for weights in others:
        pd.testing.assert_frame_equal(first, weights)


def test_a_missing_view_is_neutral_and_is_reported(market):
    window = market.window()
    tracker = ht.Tracker(expected_returns={window.names[0]: 0.5}, tracking_budget=0.1)
    assert window.names[0] in tracker(window, NOTHING)
    assert window.events[-1].kind == "no expected return"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"tracking_budget": 0.05}, "need expected_returns"),
        ({"expected_returns": {"S01": 1}, "objective": "huber"}, "need objective = 'enhanced'"),
        ({"expected_returns": lambda w: w.returns}, "gave a DataFrame"),
        ({"expected_returns": [0.1, 0.2]}, "labelled table"),
        ({"expected_returns": {"S01": 1}, "tracking_budget": 0.06, "target_error": 0.03}, "above"),
        ({"expected_returns": {"nobody": 1}}, "names no eligible stock"),
        ({"expected_returns": lambda w: pd.Series(np.inf, w.tickers)}, "is infinite"),
    ],
)
def test_views_that_cannot_be_used_are_refused(market, settings, complaint):
    with pytest.raises(ht.InputError, match=complaint):
        ht.track(market, **settings)


def test_a_level_that_all_the_views_share_changes_nothing(market, planted):
    some = planted.iloc[-30, :40]
    low, high = (
        ht.Tracker(expected_returns=some + level, tracking_budget=0.08) for level in (0, 0.08)
    )
    pd.testing.assert_series_equal(*(t(market.window(), NOTHING) for t in (low, high)), atol=1e-6)


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_a_row_that_names_a_month_counts_from_its_end(market, shape, tmp_path):
    returns = 12 * market.adjusted.resample("ME").last().pct_change().iloc[1:]
    tables = [returns, returns.to_period("M")]
    if shape == "long":
        tables = [t.stack().rename_axis(["date", "ticker"]).rename("alpha") for t in tables]
    tables[1].to_csv(tmp_path / "views.csv")
    at_ends, *others = (
        ht.track(market, expected_returns=t, end="2023") for t in (*tables, tmp_path / "views.csv")
    )
    for other in others:
        pd.testing.assert_frame_equal(at_ends.weights, other.weights)


def test_traits_that_name_a_month_count_from_its_end(write):
    traits = read_traits(write("date,ticker,carbon\n2024-01,A,1\n2024-02,A,2\n"))
    assert traits.on(pd.Timestamp("2024-02-28"), ("A",))["carbon"].item() == 1


@pytest.mark.parametrize("unit", [100, 1 / 252])
def test_old_views_and_those_in_other_units_are_reported(market, planted, unit):
    events = ht.rebalance(market, cash=1e6, as_of=LAST, expected_returns=unit * planted[:9]).events
    assert {"views old", "views' units"} <= set(events["kind"])


def test_a_file_of_views_may_end_its_rows_in_a_separator_but_needs_rows(write):
    tracker = ht.Tracker(expected_returns=write("date,A,B,\n2024-01-31,0.1,0.2,\n"))
    assert tracker.weighter.expected_returns.iloc[0].to_dict() == {"A": 0.1, "B": 0.2}
    for text, cause in [("date,ticker,alpha\n", "no rows"), ("ticker,view\nA,up\n", "numbers")]:
        with pytest.raises(ht.InputError, match=cause):
            ht.Tracker(expected_returns=write(text))
