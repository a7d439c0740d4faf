"""The choice of stocks under tax: minimise w′Sw + Σ κ_j |w_j − held_j| + tax over sets.

The subset search takes it for granted that the weights of a set can be changed freely. Under tax
they cannot, so its set is only a proposal. Here each set is solved lot by lot, and one stock at a
time is added, swapped or dropped. A move is kept only if it lowers that one objective, so this
ends too.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.quadratic import Solution
from hilotrack.portfolio.search import Search, hopeful_moves
from hilotrack.portfolio.swaps import NONE, Covariance, Tableau, block
from hilotrack.portfolio.weights import TradingPrice, optimum

_LEAST_GAIN = 1e-5
_WORK, _MOST_TRIALS = 4000, 100
"""A solve costs about the square of the set's size. Large sets get few trials, and need few."""


class _Solved(NamedTuple):
    value: float
    risk: float
    chosen: Ints
    weights: Floats
    """Of every asset."""
    solution: Solution


class TaxedSearch:
    """The search for an account whose `price` of trading includes tax."""

    def __init__(
        self, risk: Covariance, constraints: Constraints, count: int, price: TradingPrice
    ) -> None:
        self._risk, self._constraints, self._count, self._price = risk, constraints, count, price
        self._uncapped = replace(constraints, gains=None, most_gain=np.inf)
        self._search = Search(risk, self._uncapped, count, price)
        self._room = constraints.most_assets(count)
        self._trials = min(_WORK // max(self._room, 1) ** 2, _MOST_TRIALS)

    def improve(self) -> Ints:
        """Return the assets to hold."""
        proposal = np.sort(self._search.improve())
        if (
            not self._trials
            and self._constraints.gains is None
            and not self._taxes_a_gain(proposal)
        ):
            return proposal
        price = self._price.fixed_for(block(self._risk, proposal), proposal, self._constraints)

        starts = self._solve_each([proposal, self._holdings()], price)
        if self._constraints.gains is not None:
            gain_price = max((each.solution.gain_price for each in starts), default=0.0)
            if gain_price or len(starts) < 2:
                starts += self._solve_each(self._frugal_proposals(gain_price), price)
        if not starts:
            preference = 0.01 + np.isin(np.arange(len(price.costs)), proposal)
            chosen = feasible_set(self._constraints, self._count, preference)
            starts = [self._solve(chosen, price)]
        best = min(starts, key=lambda each: each.value)
        while self._trials and (better := self._best_move(best, price)):
            best = better
        return best.chosen

    def better_or_holdings(self, proposal: Ints) -> Ints:
        """Return a set that was chosen without regard to tax, unless the holdings do better."""
        if not self._taxes_a_gain(proposal):
            return proposal
        price = self._price.fixed_for(block(self._risk, proposal), proposal, self._constraints)
        solved = self._solve_each([proposal, self._holdings()], price)
        return min(solved, key=lambda each: each.value).chosen if solved else proposal

    def _holdings(self) -> Ints:
        return np.sort(self._search.filled_with(self._search.largest_holdings()))

    def _taxes_a_gain(self, chosen: Ints) -> bool:
        """Tell whether a set leaves out a holding whose sale costs tax."""
        assert self._price.sales is not None
        return bool((np.delete(self._price.sales.cost(self._constraints.held), chosen) > 0).any())

    def _frugal_proposals(self, gain_price: float) -> list[Ints]:
        """Propose a set that pays the gain budget's price, and one that closes no gain at all."""
        constraints, taxes = self._constraints, self._price.sales
        assert constraints.gains is not None and taxes is not None
        dearer = taxes._replace(prices=taxes.prices + gain_price * constraints.gains.prices)
        winners = np.flatnonzero(constraints.gains.cost(constraints.held) * constraints.upper > 0)
        keeping = replace(self._uncapped, required=np.union1d(constraints.required, winners))
        proposals = []
        for limits in (self._uncapped, keeping):
            with suppress(Infeasible):
                price = self._price._replace(sales=dearer)
                proposals.append(np.sort(Search(self._risk, limits, self._count, price).improve()))
        return proposals

    def _best_move(self, now: _Solved, price: TradingPrice) -> _Solved | None:
        """Solve the most hopeful moves in full, until the next one's bound cannot win."""
        constraints = self._constraints
        members = np.union1d(now.weights.nonzero()[0], constraints.in_every_set)
        tableau = Tableau(self._risk, members, self._room, constraints.budget)
        tableau.stand_at(now.weights[members], now.solution.multipliers @ constraints.totals[0])
        best, bar, trials = None, -_LEAST_GAIN * now.risk, self._trials
        for bound, slot, asset in hopeful_moves(self._bounds(tableau, now, price), bar):
            if bound >= bar or not trials:
                break
            chosen = members if slot == NONE else np.delete(members, slot)
            chosen = chosen if asset == NONE else np.sort(np.append(chosen, asset))
            if constraints.could_hold(chosen):
                trials -= 1
                with suppress(Infeasible):
                    other = self._solve(chosen, price, now.weights)
                    if other.value - now.value < bar:
                        best, bar = other, other.value - now.value
        return best

    def _bounds(self, tableau: Tableau, now: _Solved, price: TradingPrice) -> Floats:
        """Estimate each move from below, as if the other weights kept their marginal prices."""
        constraints, held, taxes = self._constraints, self._constraints.held, price.sales
        assert taxes is not None
        if constraints.gains is not None:
            surcharge = now.solution.gain_price * constraints.gains.prices
            taxes = taxes._replace(prices=taxes.prices + surcharge)
        price = price._replace(costs=price.costs + now.solution.cap_price, sales=taxes)
        losses_only = taxes._replace(prices=np.minimum(taxes.prices + price.costs[taxes.assets], 0))
        if_kept = losses_only.cost(held)
        if_kept[tableau.chosen] = price.paid(now.weights, held)[tableau.chosen]
        if_sold = price.paid(np.zeros(len(held)), held)

        leaving = np.where(np.isin(tableau.members, constraints.in_every_set), np.inf, 0.0)
        leaving[-1] = 0 if len(tableau.chosen) < self._room else np.inf
        limits, buying = (constraints.lower, constraints.upper), price.costs * (held == 0)
        return tableau.scores(limits, held, buying, leaving, if_sold - if_kept)

    def _solve_each(self, sets: list[Ints], price: TradingPrice) -> list[_Solved]:
        solved: dict[bytes, _Solved] = {}
        for chosen in sets:
            with suppress(Infeasible):
                if (key := chosen.tobytes()) not in solved:
                    solved[key] = self._solve(chosen, price)
        return list(solved.values())

    def _solve(self, chosen: Ints, price: TradingPrice, near: Floats | None = None) -> _Solved:
        if not len(chosen):
            raise Infeasible
        matrix, held = block(self._risk, chosen), self._constraints.held
        near = None if near is None else near[chosen]
        solution = optimum(matrix, chosen, self._constraints, price, near=near)
        weights = np.zeros(len(held))
        weights[chosen] = solution.weights
        risk = float(solution.weights @ matrix @ solution.weights)
        value = risk + float(price.paid(weights, held).sum())
        return _Solved(value, risk, chosen, weights, solution)
