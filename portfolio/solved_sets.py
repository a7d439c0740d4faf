"""Sets of assets, each solved in full under one fixed objective, and single moves between them.

A move adds, swaps or drops one asset. It is kept only if it lowers that objective, so this ends.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.quadratic import Solution
from hilotrack.portfolio.swaps import NONE, Scores, Tableau
from hilotrack.portfolio.weights import TradingPrice, optimum

LEAST_GAIN = 1e-5
"""Of the risk term."""
_WORK, _MOST_TRIALS = 4000, 100


class Solved(NamedTuple):
    """A set at its best weights."""

    value: float
    risk: float
    chosen: Ints
    weights: Floats
    """Of every asset."""
    solution: Solution


def trials_per_move(room: int) -> int:
    """A solve costs about the square of the set's size. Large sets get few trials, and need few."""
    return min(_WORK // max(room, 1) ** 2, _MOST_TRIALS)


class SetSolver(NamedTuple):
    """The objective for sets of at most `room` assets. The `price` has a fixed κ."""

    risk: Covariance
    constraints: Constraints
    room: int
    price: TradingPrice

    def solve(self, chosen: Ints, near: Floats | None = None) -> Solved:
        """Solve one set, or raise `Infeasible`. Weights `near` suggest the sides under tax."""
        if not len(chosen):
            raise Infeasible
        matrix, held = self.risk.block(chosen), self.constraints.held
        near = None if near is None else near[chosen]
        solution = optimum(matrix, chosen, self.constraints, self.price, near=near)
        weights = np.zeros(len(held))
        weights[chosen] = solution.weights
        risk = float(solution.weights @ matrix @ solution.weights)
        return Solved(risk + self.price.total(weights, held), risk, chosen, weights, solution)

    def solve_each(self, sets: list[Ints]) -> list[Solved]:
        """Solve those of some sets that are feasible."""
        solved: dict[bytes, Solved] = {}
        for chosen in sets:
            with suppress(Infeasible):
                if (key := chosen.tobytes()) not in solved:
                    solved[key] = self.solve(chosen)
        return list(solved.values())

    def polished(self, best: Solved) -> Solved:
        """Make single moves for as long as one helps."""
        while trials_per_move(self.room) and (better := self._best_move(best)):
            best = better
        return best

    def members(self, solved: Solved) -> Ints:
        """Return the assets that have a weight, or must stay."""
        is_member = solved.weights != 0
        is_member[self.constraints.in_every_set] = True
        return is_member.nonzero()[0]

    def linear_terms(self, solved: Solved) -> Floats:
        """Return what the carry and the bounded sums add to half of each asset's gradient."""
        terms = solved.solution.multipliers @ self.constraints.totals[0]
        return terms if self.price.carry is None else terms + self.price.carry / 2

    def marginal_price(self, solved: Solved) -> TradingPrice:
        """Return the price with what the caps on turnover, gains and shorts add to it."""
        price, solution, gains = self.price, solved.solution, self.constraints.gains
        taxes, borrowing = price.sales, np.full(len(solved.weights), solution.short_price)
        if gains is not None and taxes is not None:
            taxes = taxes._replace(prices=taxes.prices + solution.gain_price * gains.prices)
        if price.borrowing is not None:
            borrowing += price.borrowing
        costs = price.costs + solution.cap_price
        return price._replace(costs=costs, sales=taxes, borrowing=borrowing)

    def _best_move(self, now: Solved) -> Solved | None:
        """Solve the most hopeful moves in full, until the next one's bound cannot win."""
        constraints, members = self.constraints, self.members(now)
        if not len(members):
            return None
        tableau = Tableau(self.risk, members, self.room, constraints.budget, constraints.is_allowed)
        tableau.stand_at(now.weights[members], self.linear_terms(now))
        best, bar, trials = None, -LEAST_GAIN * now.risk, trials_per_move(self.room)
        for bound, slot, asset in self._bounds(tableau, now).hopeful(bar):
            if bound >= bar or not trials:
                break
            chosen = members if slot == NONE else np.delete(members, slot)
            chosen = chosen if asset == NONE else np.sort(np.append(chosen, asset))
            if constraints.could_hold(chosen):
                trials -= 1
                with suppress(Infeasible):
                    other = self.solve(chosen, now.weights)
                    if other.value - now.value < bar:
                        best, bar = other, other.value - now.value
        return best

    def _bounds(self, tableau: Tableau, now: Solved) -> Scores:
        """Estimate each move from below, as if the other weights kept their marginal prices."""
        constraints, held, price = self.constraints, self.constraints.held, self.marginal_price(now)
        assert price.borrowing is not None
        if_kept: Floats = np.zeros(len(held))
        if (taxes := price.sales) is not None:
            losses = np.minimum(taxes.prices + price.costs[taxes.assets], 0)
            if_kept = taxes._replace(prices=losses).cost(held)
        if_kept[tableau.chosen] = price.paid(now.weights, held)[tableau.chosen]
        if_sold = price.paid(np.zeros(len(held)), held)

        leaving = np.where(np.isin(tableau.members, constraints.in_every_set), np.inf, 0.0)
        leaving[-1] = 0 if tableau.size < self.room else np.inf
        limits, buying = (constraints.lower, constraints.upper), price.costs * (held == 0)
        return tableau.scores(limits, held, buying, leaving, if_sold - if_kept, price.borrowing)
