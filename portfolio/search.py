"""Subset search: at most k stocks with a low tracking variance w′Sw, under the constraints.

It starts from the holdings, and takes the best addition or swap for as long as that cuts the
variance by more than the price of the weight sold and bought. Without limits the scores of
`swaps.py` settle that. With them, a run of moves is confirmed by one solve.

The search ends. A move is kept only if the settled set lowers one fixed objective, the variance
plus the tax on the holdings that are out of the set, so no set can come up twice. The price of a
move depends on where the search stands, and so serves only as a hurdle, which is never negative.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.constraints import TOLERANCE, Constraints, Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.quadratic import Solution, minimise, trials_for
from hilotrack.portfolio.swaps import NONE, Covariance, Tableau, block
from hilotrack.portfolio.weights import FREE, TradingPrice

_LEAST_GAIN = 1e-9
_SCREENED = 2000


class Search:
    """The search for one risk model, one set of constraints, one k and one price of trading."""

    def __init__(
        self, risk: Covariance, constraints: Constraints, count: int, price: TradingPrice = FREE
    ) -> None:
        self._risk, self._count, self._price = risk, count, price
        self._capped, self._constraints = constraints, constraints.uncapped()
        self._exact = constraints.plain and not len(constraints.uncounted)
        self._room = constraints.most_assets(count)
        self._fixed = constraints.in_every_set
        self._held = np.maximum(constraints.held, 0) * (constraints.upper > 0)
        self._is_fixed = np.zeros(len(self._held) + 1, dtype=bool)  # the last is an empty slot's
        self._is_fixed[self._fixed] = True
        self._cap_price, self._no_fees = 0.0, np.zeros(len(self._held))
        self._taxes = (
            np.zeros(len(self._held)) if price.sales is None else price.sales.cost(self._held)
        )
        """What selling the whole of each position costs."""

    def largest_holdings(self) -> Ints:
        """Return the holdings that may be kept: those with most tax on them, then the largest."""
        holdings = self._held.nonzero()[0]
        return holdings[np.lexsort((-self._held[holdings], -self._taxes[holdings].clip(0)))]

    def filled_with(self, wanted: Ints) -> Ints:
        """Return the assets that must be in every set, and as many of `wanted` as fit."""
        assets = dict.fromkeys([*self._fixed.tolist(), *wanted.tolist()])
        return np.array([*assets], int)[: self._room]

    def improve(self) -> Ints:
        """Start from the largest holdings, and give the assets to hold."""
        largest = self.largest_holdings()
        start = self._start(largest)
        if self._capped.most_traded < np.inf:
            return self._within_cap(start)
        chosen = self._descend(start).chosen
        if len(chosen) < self._room:  # whether these are worth selling is for the weights to say
            free = largest[~np.isin(largest, chosen) & (self._constraints.lower[largest] == 0)]
            chosen = np.append(chosen, free)[: self._room]
        return chosen

    def best(self, restarts: int) -> Ints:
        """Search, and for each restart disturb the best set and search again."""
        if self._price.costs.any():  # some stocks must be bought, so only the dearer ones pay
            self._price = self._price._replace(
                costs=(self._price.costs - np.median(self._price.costs)).clip(0)
            )
        best = self._descend(self._start(self._fixed))
        if not restarts:
            return best.chosen
        random, allowed = np.random.default_rng(0), np.flatnonzero(self._constraints.upper > 0)
        for _ in range(restarts):
            kept = random.permutation(best.chosen)[random.integers(2, self._count // 2 + 4) :]
            other = self._descend(self._start(np.append(kept, random.choice(allowed))))
            if other.variance() < best.variance() * (1 - _LEAST_GAIN):
                best = other
        return best.chosen

    def _start(self, wanted: Ints) -> Tableau:
        """Give a set that meets the limits, with as many of `wanted` as may be."""
        constraints, risk = self._constraints, self._risk
        chosen = self.filled_with(wanted)
        required = np.count_nonzero(constraints.is_counted[constraints.required])
        if required > self._count or not constraints.upper[constraints.required].all():
            raise Infeasible
        if len(chosen) == len(constraints.cash):
            allowed = (constraints.upper > 0) & constraints.is_stock
            if not allowed.any() or not self._count:
                raise Infeasible
            chosen = np.append(chosen, np.where(allowed, risk.diagonal, np.inf).argmin())
        tableau = Tableau(risk, chosen, self._room, constraints.budget)
        if len(wanted) > len(self._fixed) or self._exact or self._held.any():
            with suppress(Infeasible):
                return self._settled(tableau)
        while len(tableau.chosen) < self._room:  # fill up as if there were no limits
            gains = self._scores(tableau, swaps=False, price=FREE)[-1]
            if gains.min() >= -_LEAST_GAIN * tableau.variance():
                break
            tableau.move(NONE, int(gains.argmin()))
        with suppress(Infeasible):
            return self._settled(tableau)
        return self._repaired(tableau, constraints)

    def _repaired(self, tableau: Tableau, constraints: Constraints) -> Tableau:
        diagonal, chosen = self._risk.diagonal, tableau.chosen
        preference = 0.01 / (1 + diagonal / diagonal.mean())
        weights = tableau.weights[tableau.members != NONE].clip(0, 1)
        preference[chosen] = 1 + weights + (self._held[chosen] > 0)
        stocks = feasible_set(constraints, self._count, preference)
        return self._settled(Tableau(self._risk, stocks, self._room, constraints.budget))

    def _within_cap(self, start: Tableau) -> Ints:
        """Swaps compete with changes of weight for the turnover, so they pay its multiplier."""
        is_within_cap = False
        with suppress(Infeasible):
            self._cap_price, is_within_cap = self._multiplier_of_cap(start), True
        for swaps in (True, False):
            with suppress(Infeasible):
                tableau = self._descend(start, swaps)
                if not (is_within_cap and tableau is start):
                    self._multiplier_of_cap(tableau)
                return tableau.chosen
        return self._repaired(tableau, self._capped).chosen

    def _multiplier_of_cap(self, tableau: Tableau) -> float:
        """Return it for a settled set, or raise `Infeasible` if the set cannot meet the cap."""
        chosen, weights = tableau.chosen, tableau.weights[tableau.members != NONE]
        if np.abs(weights - self._capped.held[chosen]).sum() <= self._capped.trade_room(chosen):
            return 0.0  # the cap does not bind even if trading is free
        prices = self._price.of(tableau.own_variance() / 2) * self._capped.is_stock
        return self._solve(chosen, self._capped, prices[chosen])[0].cap_price

    def _descend(self, tableau: Tableau, swaps: bool = True) -> Tableau:
        run = 4 * self._room if self._exact else self._room // 10
        while True:
            scores, variance = self._scores(tableau, swaps), tableau.variance()
            least_gain = _LEAST_GAIN * variance
            if scores.min() >= -least_gain or variance <= 0:
                return tableau
            better = None
            while better is None and run > 1:
                better, moves = self._run_of_moves(tableau, scores, run, swaps)
                run = run if better else moves // 2
            better = better or self._single_move(tableau, scores)
            if not better or self._objective(better) > self._objective(tableau) - least_gain / 2:
                return tableau
            tableau = better

    def _objective(self, tableau: Tableau) -> float:
        """Return the variance plus the tax on what is out of the set, less a constant."""
        return tableau.variance() - float(self._taxes[tableau.chosen].sum())

    def _run_of_moves(
        self, start: Tableau, scores: Floats, most: int, swaps: bool
    ) -> tuple[Tableau | None, int]:
        """Take the best moves in turn, and keep them if together they prove worth their price."""
        tableau, before = start.copy(), start.variance()
        for moves in range(1, most + 1):
            tableau.move(*_move(int(scores.argmin()), scores))
            if self._exact:
                self._settled(tableau)
            scores = self._scores(tableau, swaps)
            if moves == most or scores.min() >= -_LEAST_GAIN * before:
                break
        with suppress(Infeasible):
            weights = self._settled(tableau).weights[tableau.members != NONE]
            own = min(start.own_variance(), tableau.own_variance())
            price = self._paid(start, tableau.chosen, weights, own)
            if tableau.variance() + price < before * (1 - _LEAST_GAIN):
                return tableau, moves
        return None, moves

    def _single_move(self, tableau: Tableau, scores: Floats) -> Tableau | None:
        """Solve the most hopeful moves in full, until the next one's bound cannot win."""
        variance, chosen, own = tableau.variance(), tableau.chosen, tableau.own_variance()
        best, bar = None, -_LEAST_GAIN * variance
        trials = trials_for(len(chosen))
        for score, slot, asset in hopeful_moves(scores, bar):
            if score >= bar or not trials:
                break
            other = np.concatenate([tableau.members, [asset]])
            other[slot if slot != NONE else -2] = NONE
            if self._constraints.could_hold(other := other[other != NONE]):
                trials -= 1
                with suppress(Infeasible):
                    solution, after = self._solve(other, self._constraints)
                    change = after - variance + self._paid(tableau, other, solution.weights, own)
                    if change < bar:
                        best, bar = (slot, asset), change
        if best is None:
            return None
        moved = tableau.copy()
        moved.move(*best)
        return self._settled(moved)

    def _settled(self, tableau: Tableau) -> Tableau:
        """Bring the weights within the limits. Without any, a stock that turns short leaves."""
        if self._exact:
            while tableau.weights.min() < 0:
                tableau.move(int(tableau.weights.argmin()), NONE)
        else:
            found = self._solve(tableau.chosen, self._constraints)[0]
            tableau.stand_at(found.weights, found.multipliers @ self._constraints.totals[0])
        return tableau

    def _scores(self, tableau: Tableau, swaps: bool, price: TradingPrice | None = None) -> Floats:
        constraints, held, members = self._constraints, self._held, tableau.members
        prices = (price or self._price).of(tableau.own_variance()) + np.zeros(len(held))
        leaving = self._leaving(tableau, prices) if swaps else np.full(len(members), np.inf)
        if not self._exact:
            sold = held[members]
            room = self._capped.most_sold - constraints.held.sum() + held[tableau.chosen].sum()
            leaving[self._is_fixed[members] | (sold > max(room, 0) + TOLERANCE)] = np.inf
        leaving[-1] = 0 if np.count_nonzero(members != NONE) < self._room else np.inf
        bounds = constraints.lower, constraints.upper
        return tableau.scores(bounds, held, prices, leaving, self._taxes, self._no_fees)

    def _leaving(self, tableau: Tableau, prices: Floats) -> Floats:
        return tableau.leaving(self._held, prices, 2 * self._cap_price)

    def _paid(self, before: Tableau, after: Ints, weights: Floats, own_variance: float) -> float:
        """Give the price of the stocks that left a set, and of those that entered it."""
        prices = self._price.of(own_variance) + np.zeros(len(self._held))
        change = np.zeros(len(prices) + 1)  # an empty slot's entry is the last
        change[after] = prices[after] * np.abs(weights - self._held[after])
        stayed = np.zeros(len(change), dtype=bool)
        stayed[after] = stayed[NONE] = True
        change[before.members] = self._leaving(before, prices) * ~stayed[before.members]
        taxes = self._taxes[before.chosen].sum() - self._taxes[after].sum()
        return max(float(change.sum()), 0.0) + float(taxes)

    def _solve(
        self, chosen: Ints, constraints: Constraints, prices: Floats | None = None
    ) -> tuple[Solution, float]:
        matrix = block(self._risk, chosen)
        solution = minimise(matrix, chosen, constraints, prices=prices)
        return solution, float(solution.weights @ matrix @ solution.weights)


def _move(place: int, scores: Floats) -> tuple[int, int]:
    """Give the slot and the asset of an entry among the scores."""
    (slot, asset), (slots, assets) = divmod(place, scores.shape[1]), scores.shape
    return NONE if slot == slots - 1 else slot, NONE if asset == assets - 1 else asset


def hopeful_moves(scores: Floats, bar: float) -> Iterator[tuple[float, int, int]]:
    """Yield the score, the slot and the asset of each move that beats `bar`, the best first."""
    places = np.flatnonzero(scores < bar)
    for place in places[scores.flat[places].argsort(kind="stable")[:_SCREENED]].tolist():
        yield scores.flat[place], *_move(place, scores)
