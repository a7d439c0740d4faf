"""The choice of stocks with views or shorts, which can change half of a portfolio at once.

Each round adds the most promising assets to the set, solves that pool without a count, and prunes
it back in a few stages. A round is kept only if it lowers the objective. If the count never binds,
the rounds end at the exact optimum, since no asset outside the set could then lower it. Small sets
are finished by single moves.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.portfolio.constraints import TOLERANCE, Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.search import Search
from hilotrack.portfolio.solved_sets import LEAST_GAIN, SetSolver, Solved
from hilotrack.portfolio.weights import TradingPrice

_FEWEST_ENTRANTS = 30
_WORTH_A_ROUND = 0.02
"""Of the risk term: the gain that swaps must promise before a pool is pruned again."""
_NEGLIGIBLE = 1e-12


class PoolSearch:
    """The search for at most `count` positions, under any `price`."""

    def __init__(
        self, risk: Covariance, constraints: Constraints, count: int, price: TradingPrice
    ) -> None:
        self._risk, self._constraints, self._count, self._price = risk, constraints, count, price
        self._room = constraints.most_assets(count)
        self._is_optional = np.ones(len(constraints.held), dtype=bool)
        self._is_optional[constraints.in_every_set] = False
        if np.count_nonzero(constraints.is_counted[constraints.required]) > count:
            raise Infeasible

    def improve(self, start: Ints | None = None) -> Ints:
        """Return the assets to hold. The search starts from the holdings, or from a given set."""
        solver, best = self._first_solution(start)
        most_entrants = max(self._room, _FEWEST_ENTRANTS)
        while len(entrants := self._entrants(solver, best, most_entrants)):
            if better := self._round(solver, best, entrants):
                gain, best = best.value - better.value, better
                if gain >= LEAST_GAIN * best.risk or len(solver.members(best)) < self._room:
                    continue
            if len(entrants) == 1:
                break
            most_entrants = len(entrants) // 4 or 1  # fewer may do what many could not
        members = solver.members(solver.polished(best))
        return members if len(members) else best.chosen

    def _round(self, solver: SetSolver, now: Solved, entrants: Ints) -> Solved | None:
        """Return the pruned pool of the members and some entrants, if it is better."""
        pool = np.union1d(solver.members(now), entrants)
        try:
            if self._constraints.floors[self._is_optional].any():
                # A pool has too many assets to give each its floor.
                loose = solver._replace(constraints=self._constraints.without_floors())
                rough = self._pruned(loose, pool, now.weights)
                found = solver.solve(solver.members(rough), rough.weights)
            else:
                found = self._pruned(solver, pool, now.weights)
        except Infeasible:
            return None
        return found if found.value < now.value else None

    def _first_solution(self, start: Ints | None) -> tuple[SetSolver, Solved]:
        """Solve a set that meets the constraints, and fix κ at its scale."""
        constraints, held = self._constraints, np.abs(self._constraints.held)
        if start is None:
            sizes = np.where(self._is_optional, held * constraints.is_allowed, np.inf)
            start = np.sort(np.argsort(-sizes, kind="stable")[: self._room])
            start = start[sizes[start] > 0]
        if constraints.is_stock[start].any():
            with suppress(Infeasible):
                return self._solved(start)
        with suppress(Infeasible):
            return self._solved(self._long_only_set())
        diagonal = self._risk.diagonal
        preference = 0.01 / (1 + diagonal / diagonal.mean())
        preference[start] = 1 + held[start]
        return self._solved(feasible_set(constraints, self._count, preference))

    def _long_only_set(self) -> Ints:
        """Return what the tracker would hold without views and shorts."""
        constraints = self._constraints
        if constraints.budget <= TOLERANCE or constraints.upper.min() < 0:
            raise Infeasible
        long_only = replace(constraints, lower=constraints.floors, long_floors=None)
        long_only = replace(long_only, gains=None, most_gain=np.inf)
        search = Search(self._risk, long_only, self._count, self._price)
        return np.sort(search.improve() if constraints.held.any() else search.best(0))

    def _solved(self, chosen: Ints) -> tuple[SetSolver, Solved]:
        if not len(chosen):
            raise Infeasible
        price = self._price
        if price.theta:
            price = price.fixed_for(self._risk.block(chosen), chosen, self._constraints)
        solver = SetSolver(self._risk, self._constraints, self._room, price)
        return solver, solver.solve(chosen)

    def _entrants(self, solver: SetSolver, now: Solved, most: int) -> Ints:
        """Return the assets outside the set that promise most, if they are worth a round."""
        members, slopes = solver.members(now), self._slopes(solver, now)
        gains = self._gains_from_entering(solver, now, slopes)
        gains[members] = 0
        best = np.argsort(-gains, kind="stable")[:most]
        best = best[gains[best] > _NEGLIGIBLE * now.risk]
        places = self._room - len(members)
        if len(best) <= places:
            return best
        losses = np.sort(self._losses_from_leaving(solver, now, slopes)[members])
        losses = np.concatenate([np.zeros(places), losses, np.full(len(best), np.inf)])
        # Others hedge a stock that leaves, so one that is somewhat short of its loss may still win.
        net = gains[best] - losses[: len(best)]
        if net.clip(0).sum() < _WORTH_A_ROUND * now.risk:
            return best[:places]
        return best[gains[best] > losses[: len(best)] / 2]

    def _slopes(self, solver: SetSolver, now: Solved) -> Floats:
        """Return half the gradient of the smooth terms, for every asset."""
        return self._risk.product(now.chosen, now.solution.weights) + solver.linear_terms(now)

    def _gains_from_entering(self, solver: SetSolver, now: Solved, slopes: Floats) -> Floats:
        """Estimate what each asset would gain at its best weight, if no other weight moved."""
        constraints, diagonal = self._constraints, self._risk.diagonal
        price, held = solver.marginal_price(now), constraints.held
        assert price.borrowing is not None
        rates = price.costs
        if price.curvature is not None:
            rates = (rates - price.curvature * price.usual_size).clip(0)
            slopes, diagonal = slopes - price.curvature * held, diagonal + price.curvature
        # Keeping some of a holding saves the cost of selling it, and opening one pays that cost.
        longs = (-slopes + np.where(held > 0, rates, -rates) / 2).clip(0) / diagonal
        shorts = (slopes + (np.where(held < 0, rates, -rates) - price.borrowing) / 2).clip(0)
        shorts /= -diagonal
        options = np.array([longs, shorts, np.minimum(longs, held), np.maximum(shorts, held), held])
        options = np.clip(options, np.minimum(constraints.lower, 0), constraints.upper)
        options = np.where(options > 0, np.maximum(options, constraints.floors), options)
        linear = price._replace(costs=rates, curvature=None)
        costs = linear.paid(options, held) - linear.paid(np.zeros(len(held)), held)
        changes = options * (2 * slopes + options * diagonal) + costs
        gains: Floats = -changes.min(axis=0)
        return gains

    def _losses_from_leaving(self, solver: SetSolver, now: Solved, slopes: Floats) -> Floats:
        """Estimate what closing each position would lose, if no other weight moved."""
        weights, held, price = now.weights, self._constraints.held, solver.marginal_price(now)
        closed, kept = price.paid(np.array([np.zeros(len(held)), weights]), held)
        losses = weights * (weights * self._risk.diagonal - 2 * slopes) + closed - kept
        return np.where(self._is_optional, losses, np.inf)

    def _pruned(self, solver: SetSolver, pool: Ints, near: Floats) -> Solved:
        """Solve a pool, and drop the positions that are worth least until it fits."""
        now, floors = solver.solve(pool, near), self._constraints.floors
        while True:
            members = solver.members(now)
            weights = now.weights[members]
            is_tiny = (weights > 0) & (weights < floors[members] / 2) & self._is_optional[members]
            excess = max(len(members) - self._room, int(is_tiny.sum()))
            if excess <= 0:
                return now
            losses = self._losses_from_leaving(solver, now, self._slopes(solver, now))[members]
            count = excess if excess <= self._room // 8 else (excess + 1) // 2
            kept = np.sort(members[np.lexsort((losses, ~is_tiny))[count:]])
            now = solver.solve(kept, now.weights)
