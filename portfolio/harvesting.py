"""Minimise w′Sw + Σ κ_j |w_j − held_j| + the tax on sales, perhaps within a cap on the net gain.

A stock with a loss could be sold for that loss and bought back at once, which is no harvest. So
each such stock gets one side, on which the problem is convex. All start as sales, and a stock
changes side if that lowers the objective.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.quadratic import Solution, minimise
from hilotrack.portfolio.sales import Sales

_MOST_ROUNDS = 20


class _Sided(NamedTuple):
    value: float
    solution: Solution
    selling: Bools


@dataclass(frozen=True)
class TaxedSet:
    """The problem on the `chosen` assets, for which all but `constraints` is laid out."""

    matrix: Floats
    chosen: Ints
    constraints: Constraints
    linear: Floats | float
    prices: Floats
    taxes: Sales

    def solve(self, trials: int, near: Floats | None = None) -> Solution:
        """Solve, trying up to `trials` single changes of side. Weights `near` suggest the sides."""
        best = self._first_solution(near)
        for _ in range(_MOST_ROUNDS):
            estimates = self._gains_from_switching(best)
            worthwhile = estimates > 1e-4 * abs(best.value)
            singles = min(self._two_sided.sum(), max(trials, 0))
            hopeful = np.argsort(-estimates, kind="stable")[:singles]
            switches = [worthwhile] if worthwhile.any() else []
            switches += [np.arange(len(estimates)) == each for each in hopeful]
            for switch in switches:
                trials -= 1
                with suppress(Infeasible):
                    other = self._solve(best.selling ^ switch)
                    if other.value < best.value - 1e-9 * abs(best.value):
                        best = other
                        break
            else:
                break
        return best.solution

    @cached_property
    def _held(self) -> Floats:
        return self.constraints.held[self.chosen]

    @cached_property
    def _gains(self) -> Floats:
        """Each lot's gain per unit of weight, if gains are capped."""
        if (gains := self.constraints.gains) is None:
            return np.zeros(len(self.taxes.assets))
        return gains.among(self.chosen, len(self.constraints.held)).prices

    @cached_property
    def _two_sided(self) -> Bools:
        """Mark the stocks for which a sale and a purchase together would seem to gain."""
        taxes, constraints = self.taxes, self.constraints
        tempting = (taxes.prices + 2 * self.prices[taxes.assets] < 0) | (self._gains < 0)
        marks = np.zeros(len(self.chosen), dtype=bool)
        marks[taxes.assets[tempting]] = True
        lower, upper = constraints.lower[self.chosen], constraints.upper[self.chosen]
        return marks & (lower < self._held) & (self._held < upper)

    def _first_solution(self, near: Floats | None) -> _Sided:
        if not self._two_sided.any():
            return self._solve(self._two_sided)
        for weights in self._guesses(near):
            with suppress(Infeasible):
                return self._solve(self._two_sided & (weights <= self._held))
        raise Infeasible

    def _guesses(self, near: Floats | None) -> Iterator[Floats]:
        """Yield weights whose sides may be feasible. The limits may need some losers bought."""
        yield self._held if near is None else near
        if self.constraints.feasible is not None:
            yield self.constraints.feasible[self.chosen]
        yield minimise(self.matrix, self.chosen, self.constraints, self.linear, self.prices).weights

    def _solve(self, selling: Bools) -> _Sided:
        constraints, chosen, held = self.constraints, self.chosen, self._held
        if self._two_sided.any():
            buying = self._two_sided & ~selling
            lower, upper = constraints.lower.copy(), constraints.upper.copy()
            lower[chosen[buying]], upper[chosen[selling]] = held[buying], held[selling]
            constraints = replace(constraints, lower=lower, upper=upper)
        found = minimise(self.matrix, chosen, constraints, self.linear, self.prices, self.taxes)
        w = found.weights
        costs = self.prices @ np.abs(w - held) + self.taxes.cost(held - w).sum()
        return _Sided(float(w @ (self.matrix @ w + 2 * self.linear) + costs), found, selling)

    def _gains_from_switching(self, sided: _Sided) -> Floats:
        """Estimate what the other side would gain, with every other weight fixed."""
        if not self._two_sided.any():
            return np.zeros(len(self.chosen))
        found, held, constraints = sided.solution, self._held, self.constraints
        lower, upper = constraints.lower[self.chosen], constraints.upper[self.chosen]
        w, curvature, price = found.weights, self.matrix.diagonal(), self.prices + found.cap_price
        lots = self.taxes._replace(prices=self.taxes.prices + found.gain_price * self._gains)
        slope = self.matrix @ w + self.linear
        slope += found.multipliers @ constraints.totals[0][:, self.chosen]
        now = price * np.abs(w - held) + lots.cost(held - w)

        step = np.clip(w - (slope + price / 2) / curvature, held, upper) - w
        if_bought = step * (2 * slope + step * curvature) + price * (w + step - held)

        of, top = lots.assets, held[lots.assets] - lots.starts
        best = w[of] - (slope[of] - (price[of] + lots.prices) / 2) / curvature[of]
        new = np.clip(best, np.maximum(top - lots.sizes, lower[of]), top)
        step = new - w[of]
        changes = step * (2 * slope[of] + step * curvature[of]) + price[of] * (held[of] - new)
        changes += lots.costs_before() + lots.prices * (top - new)
        if_sold = np.full(len(w), np.inf)
        np.minimum.at(if_sold, of, np.where(top > lower[of], changes, np.inf))
        other_side = np.where(sided.selling, if_bought, if_sold)
        return np.where(self._two_sided, now - other_side, -np.inf)
