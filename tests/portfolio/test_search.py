from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import hilotrack as ht
from hilotrack.core.covariance import DenseCovariance
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.quadratic import minimise
from hilotrack.portfolio.sales import Sales
from hilotrack.portfolio.search import Search
from hilotrack.portfolio.subset import best_subset
from hilotrack.portfolio.swaps import Tableau
from hilotrack.portfolio.weights import TradingPrice
from hilotrack.signals.risk.windowed import RangeRisk


class Dense(DenseCovariance):
    def __init__(self, seed, count=12):
        random = np.random.default_rng(seed)
        self.active = random.normal(size=(count, 3)) @ random.normal(size=(3, 40))
        self.active += random.uniform(0.5, 2, (count, 1)) * random.normal(size=(count, 40))
        self.moments = self.active @ self.active.T
        super().__init__(self.moments)


def long_only(count):
    return Constraints(np.zeros(count), np.ones(count), np.zeros(count))


def long_only_variance(risk, chosen):
    rows = np.vstack([risk.active[list(chosen)].T, np.ones(len(chosen))])
    weights = nnls(rows, np.eye(len(rows))[-1])[0]
    return np.sum((weights / weights.sum() @ risk.active[list(chosen)]) ** 2)


def enumerated(risk, limits, count):
    best = np.inf
    for size in range(1, count + 1):
        for chosen in map(np.array, combinations(range(len(limits.upper)), size)):
            if set(limits.required) <= set(chosen):
                matrix = risk.moments[np.ix_(chosen, chosen)]
                try:
                    weights = minimise(matrix, chosen, limits).weights
                except Infeasible:
                    continue
                best = min(best, weights @ matrix @ weights)
    return best


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("seed", range(10))
def test_the_search_finds_the_enumerated_optimum(seed, count):
    risk = Dense(seed)
    best = min(long_only_variance(risk, chosen) for chosen in combinations(range(12), count))
    weights = best_subset(pd.DataFrame(risk.moments).iloc[:, ::-1], count)
    assert np.sum((weights @ risk.active[weights.index]) ** 2) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(25))
def test_under_limits_it_agrees_with_enumeration_on_feasibility_and_optimum(seed):
    random, risk = np.random.default_rng(seed), Dense(seed, 9)
    floors = random.choice([0, 0.2, 0.4], 3)
    limits = Constraints(
        lower=np.full(9, random.choice([0, 0.1, 0.22])),
        upper=random.choice([0.25, 0.3, 0.6], 9),
        held=np.zeros(9),
        required=np.arange(seed % 2),
        rows=np.tile(np.eye(3), 3),
        bands=np.array([floors, floors + random.choice([0.1, 0.5], 3)]),
    )
    best = enumerated(risk, limits, 4)
    if best == np.inf:
        with pytest.raises(Infeasible):
            feasible_set(limits, 4, np.zeros(9))
    else:
        chosen = Search(risk, limits, 4).best(20)
        matrix = risk.moments[np.ix_(chosen, chosen)]
        weights = minimise(matrix, chosen, limits).weights
        assert weights @ matrix @ weights == pytest.approx(best)


def free_optimum(risk, chosen):
    weights = np.linalg.solve(risk.moments[np.ix_(chosen, chosen)], np.ones(len(chosen)))
    return weights / weights.sum(), 1 / weights.sum()


@pytest.mark.parametrize("seed", range(5))
def test_a_swap_is_taken_only_if_it_is_worth_the_weight_sold_and_bought(seed):
    risk = Dense(seed)
    risk.moments += 60 * np.eye(12)  # so that no weight is negative
    search = DenseCovariance(risk.moments)
    held = np.argsort(-risk.moments.diagonal())[:4].tolist()
    _, before = free_optimum(risk, held)
    worth = max(
        (before - after) / (0.25 + new[-1])
        for kept in combinations(held, 3)
        for stock in set(range(12)) - set(held)
        for new, after in [free_optimum(risk, [*kept, stock])]
    )
    limits = replace(long_only(12), held=0.25 * np.isin(range(12), held))
    for factor in (1.001, 0.999):
        chosen = Search(search, limits, 4, TradingPrice(0, np.full(12, factor * worth))).improve()
        assert (set(chosen) == set(held)) == (factor > 1)


@pytest.mark.parametrize("seed", range(5))
def test_scores_stay_exact_through_a_chain_of_moves(seed):
    risk, random = Dense(seed, 20), np.random.default_rng(seed)
    tableau = Tableau(risk, np.arange(5), 7, 1.0, np.ones(20, bool))
    free = np.full(20, -np.inf), np.full(20, np.inf)
    for _ in range(60):
        leaving = np.append(np.zeros(8), 0 if tableau.size < 7 else np.inf)
        scores = tableau.scores(free, np.zeros(20), np.zeros(20), leaving, *np.zeros((2, 20)))
        moves = [*scores.hopeful(np.inf)]
        kind = random.integers(3)  # a drop, an addition or a swap, each as often as it can be made
        moves = [m for m in moves if kind == 2 or (m.asset, m.slot)[kind] < 0] or moves
        score, slot, asset = moves[random.integers(len(moves))]
        expected = tableau.variance() + score
        tableau.move(slot, asset)
        weights, variance = free_optimum(risk, tableau.chosen)
        assert [expected, tableau.variance()] == pytest.approx([variance] * 2, rel=1e-5)
        np.testing.assert_allclose(tableau.weights[tableau.members >= 0], weights, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_the_feasible_set_is_the_most_preferred_of_all(seed):
    random = np.random.default_rng(seed)
    held, preference = np.r_[0.5, 0.3, 0.2, np.zeros(11)], random.random(14)
    groups, bands = np.eye(2)[:, np.arange(14) % 2], np.array([[0.3, 0.3], [0.6, 0.7]])
    limits = Constraints(np.full(14, 0.1), random.choice([0.3, 0.6], 14, p=[0.2, 0.8]), held)
    limits = replace(limits, rows=groups, bands=bands, most_traded=1.1)
    best = 0
    for chosen in map(np.array, [*combinations(range(14), 2), *combinations(range(14), 3)]):
        with suppress(Infeasible):
            minimise(np.eye(len(chosen)), chosen, limits)
            best = max(best, preference[chosen].sum())
    assert preference[feasible_set(limits, 3, preference)].sum() == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_ends_under_tax(seed, monkeypatch):
    """A move that dropped a stock on settling once lost that stock's tax unseen, and was undone."""
    random = np.random.default_rng(seed)
    active = random.normal(size=(14, 3)) @ random.normal(size=(3, 30))
    risk = DenseCovariance(np.cov(active + 0.3 * random.normal(size=(14, 30))))
    held = np.append(random.dirichlet(np.ones(8)), np.zeros(6))
    taxes = Sales.of(np.arange(8), held[:8], random.normal(0.05, 0.1, 8))
    visited, single_move = [], Search._single_move

    def watched(search, tableau, scores):
        assert frozenset(tableau.chosen) not in visited
        visited.append(frozenset(tableau.chosen))
        return single_move(search, tableau, scores)

    monkeypatch.setattr(Search, "_single_move", watched)
    price = TradingPrice(0.0, np.full(14, 1e-3), sales=taxes)
    assert len(Search(risk, replace(long_only(14), held=held), 10, price).improve()) <= 10


@pytest.mark.parametrize("holdings", ["a tracker's", "inherited"])
def test_a_wide_market_is_searched_as_well_as_without_a_shortlist(holdings):
    market = ht.simulate_market(1400, 280, seed=3)
    window = market.window()
    before = pd.Series(1.0, window.tickers[:210])
    if holdings == "a tracker's":
        before = ht.Tracker(stocks=210)(market.window(market.dates[258]), pd.Series(dtype=float))
    risk = RangeRisk().on_window(window, cash=False)
    held = before.reindex(window.tickers, fill_value=0.0).to_numpy()
    limits = replace(long_only(len(held)), held=held / held.sum())
    search = Search(risk, limits, 210, TradingPrice(0.05, np.zeros(len(held))))

    def variance(chosen):
        weights = minimise(matrix := risk.block(chosen), chosen, limits).weights
        return weights @ matrix @ weights

    largest = search.largest_holdings()
    ours, of_all = variance(search.improve()), variance(search._improved(largest))
    assert ours < 0.95 * variance(largest)
    assert ours < 1.02 * of_all
