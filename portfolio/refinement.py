"""The choice of stocks under tax: minimise w′Sw + Σ κ_j |w_j − held_j| + tax over sets.

The subset search takes it for granted that the weights of a set can be changed freely. Under tax
they cannot, so its set is only a proposal. That set and the holdings are solved lot by lot, and the
better one is improved by single moves.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hilotrack.core.arrays import Ints
from hilotrack.core.covariance import Covariance
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.search import Search
from hilotrack.portfolio.solved_sets import SetSolver, trials_per_move
from hilotrack.portfolio.weights import TradingPrice


class TaxedSearch:
    """The search for an account whose `price` of trading includes tax."""

    def __init__(
        self, risk: Covariance, constraints: Constraints, count: int, price: TradingPrice
    ) -> None:
        self._risk, self._constraints, self._count, self._price = risk, constraints, count, price
        self._uncapped = replace(constraints, gains=None, most_gain=np.inf)
        self._search = Search(risk, self._uncapped, count, price)
        self._room = constraints.most_assets(count)

    def improve(self) -> Ints:
        """Return the assets to hold."""
        proposal, is_capped = np.sort(self._search.improve()), self._constraints.gains is not None
        if not (trials_per_move(self._room) or is_capped or self._taxes_a_gain(proposal)):
            return proposal
        solver = self._solver(proposal)
        starts = solver.solve_each([proposal, self._holdings()])
        if is_capped:
            gain_price = max((each.solution.gain_price for each in starts), default=0.0)
            if gain_price or len(starts) < 2:
                starts += solver.solve_each(self._frugal_proposals(gain_price))
        if not starts:
            preference = 0.01 + np.isin(np.arange(len(self._price.costs)), proposal)
            starts = [solver.solve(feasible_set(self._constraints, self._count, preference))]
        return solver.polished(min(starts, key=lambda each: each.value)).chosen

    def better_or_holdings(self, proposal: Ints) -> Ints:
        """Return a set that was chosen without regard to tax, unless the holdings do better."""
        if not self._taxes_a_gain(proposal):
            return proposal
        solved = self._solver(proposal).solve_each([proposal, self._holdings()])
        return min(solved, key=lambda each: each.value).chosen if solved else proposal

    def _solver(self, proposal: Ints) -> SetSolver:
        price = self._price.fixed_for(self._risk.block(proposal), proposal, self._constraints)
        return SetSolver(self._risk, self._constraints, self._room, price)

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
