"""Subset search: at most k stocks with a low tracking variance w′Sw, under the constraints.

It starts from the holdings, and takes the best addition or swap for as long as that cuts the
variance by more than the price of the weight sold and bought. Without limits the scores of
`swaps.py` settle that. With them, a run of moves is confirmed by one solve.

The search ends. A move is kept only if the settled set lowers one fixed objective, the variance
plus the tax on the holdings that are out of the set, so no set can come up twice. The price of a
move depends on where the search stands, and so serves only as a hurdle, which is never negative.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.portfolio.constraints import TOLERANCE, Constraints, Infeasible
from hilotrack.portfolio.covariances import Shortlisted
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.quadratic import Solution, WarmStart, minimise, trials_for
from hilotrack.portfolio.swaps import NONE, Move, Scores, Tableau
from hilotrack.portfolio.weights import FREE, TradingPrice

_LEAST_GAIN = 1e-9
_FEW_ENTERED = 0.15
_MANY_HOLDINGS, _ENTRANTS = 200, 300
"""With so many holdings, each is small, and the gradient tells which outsiders are worth scoring.
At least this many of them are shortlisted."""


class Search:
    """The search for one risk model, one set of constraints, one k and one price of trading."""

    def __init__(
        self, risk: Covariance, constraints: Constraints, count: int, price: TradingPrice = FREE
    ) -> None:
        self._risk, self._count, self._price = risk, count, price
        self._capped, self._constraints = constraints, constraints.uncapped()
        self._exact = constraints.plain and not len(constraints.uncounted)
        self._room = constraints.most_assets(count)
        self._fixed, self._is_allowed = constraints.in_every_set, constraints.upper > 0
        self._held = np.maximum(constraints.held, 0) * self._is_allowed
        self._known: tuple[Ints, Solution] | None = None
        """A set that has been solved already."""
        self._cap_price, self._zeros = 0.0, np.zeros(len(self._held))
        self._taxes = self._zeros if price.sales is None else price.sales.cost(self._held)
        """What selling the whole of each position costs."""

    @cached_property
    def _is_fixed(self) -> Bools:
        marks = np.zeros(len(self._held) + 1, dtype=bool)  # the last is an empty slot's
        marks[self._fixed] = True
        return marks

    @cached_property
    def _warm_start(self) -> WarmStart:
        return WarmStart(self._held.copy())

    def largest_holdings(self) -> Ints:
        """Return the holdings that may be kept: those with most tax on them, then the largest."""
        holdings = self._held.nonzero()[0]
        return holdings[np.lexsort((-self._held[holdings], -np.maximum(self._taxes[holdings], 0)))]

    def filled_with(self, wanted: Ints) -> Ints:
        """Return the assets that must be in every set, and as many of `wanted` as fit."""
        assets = dict.fromkeys([*self._fixed.tolist(), *wanted.tolist()])
        return np.array([*assets], int)[: self._room]

    def improve(self) -> Ints:
        """Start from the largest holdings, and give the assets to hold."""
        largest = self.largest_holdings()
        outsiders = np.count_nonzero(self._is_allowed) - len(largest)
        if not outsiders and len(largest) <= self._room and self._exact:
            return largest  # there is nothing to choose
        entrants = max(_ENTRANTS, self._room // 2)
        is_wide = outsiders > max(self._room, len(largest)) + 2 * entrants
        if is_wide and len(largest) >= _MANY_HOLDINGS:
            with suppress(Infeasible):
                chosen = self._on_shortlist(largest, entrants)._improved(largest)
                # After many changes, the list no longer tells which outsiders are of use.
                if np.count_nonzero(self._held[chosen] == 0) <= _FEW_ENTERED * entrants:
                    return chosen
        return self._improved(largest)

    def _on_shortlist(self, holdings: Ints, entrants: int) -> "Search":
        """Keep the outsiders that promise most, where the holdings have their best weights."""
        start, stated = self.filled_with(holdings), self._capped
        solution, _ = self._solve(start, self._constraints)
        slopes = self._risk.product(start, solution.weights)
        slopes += solution.multipliers @ stated.totals[0]
        promise = np.where(self._is_allowed, -slopes / np.sqrt(self._risk.diagonal), -np.inf)
        kept = np.union1d(start, holdings)
        promise[kept] = np.inf
        shortlist = np.sort(np.argsort(-promise, kind="stable")[: len(kept) + entrants])
        is_listed = np.bincount(shortlist, minlength=len(promise))
        lower, upper = stated.lower * is_listed, stated.upper * is_listed
        constraints = replace(stated, lower=lower, upper=upper)
        search = Search(Shortlisted(self._risk, shortlist), constraints, self._count, self._price)
        search._warm_start, search._known = self._warm_start, (start, solution)
        return search

    def _improved(self, largest: Ints) -> Ints:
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
        if len(required := constraints.required):
            too_many = np.count_nonzero(constraints.is_counted[required]) > self._count
            if too_many or not constraints.upper[required].all():
                raise Infeasible
        if len(chosen) == len(constraints.cash):
            allowed = self._is_allowed & constraints.is_stock
            if not allowed.any() or not self._count:
                raise Infeasible
            chosen = np.append(chosen, np.where(allowed, risk.diagonal, np.inf).argmin())
        tableau = self._tableau(chosen)
        if len(wanted) > len(self._fixed) or self._exact or self._held.any():
            with suppress(Infeasible):
                return self._settled(tableau)
        while tableau.size < self._room:  # fill up as if there were no limits
            addition = self._best_move(tableau, swaps=False, price=FREE)
            if addition.score >= -_LEAST_GAIN * tableau.variance():
                break
            tableau.move(NONE, addition.asset)
        with suppress(Infeasible):
            return self._settled(tableau)
        return self._repaired(tableau, constraints)

    def _tableau(self, chosen: Ints) -> Tableau:
        return Tableau(self._risk, chosen, self._room, self._constraints.budget, self._is_allowed)

    def _repaired(self, tableau: Tableau, constraints: Constraints) -> Tableau:
        diagonal, chosen = self._risk.diagonal, tableau.chosen
        preference = 0.01 / (1 + diagonal / diagonal.mean())
        weights = tableau.chosen_weights.clip(0, 1)
        preference[chosen] = 1 + weights + (self._held[chosen] > 0)
        stocks = feasible_set(constraints, self._count, preference)
        return self._settled(self._tableau(stocks))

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
        chosen, weights = tableau.chosen, tableau.chosen_weights
        if np.abs(weights - self._capped.held[chosen]).sum() <= self._capped.trade_room(chosen):
            return 0.0  # the cap does not bind even if trading is free
        prices = self._price.of(tableau.own_variance() / 2) * self._capped.is_stock
        return self._solve(chosen, self._capped, prices[chosen])[0].cap_price

    def _descend(self, tableau: Tableau, swaps: bool = True) -> Tableau:
        run = 4 * self._room if self._exact else self._room // 10
        while True:
            scores = self._scores(tableau, swaps)
            if (first := scores.best()).score >= 0:
                return tableau
            least_gain = _LEAST_GAIN * tableau.variance()
            if not 0 < least_gain < -first.score:
                return tableau
            better = None
            while better is None and run > 1:
                better, moves = self._run_of_moves(tableau, first, run, swaps)
                run = run if better else moves // 2
            better = better or self._single_move(tableau, scores)
            if not better or self._objective(better) > self._objective(tableau) - least_gain / 2:
                return tableau
            tableau = better

    def _objective(self, tableau: Tableau) -> float:
        """Return the variance plus the tax on what is out of the set, less a constant."""
        return tableau.variance() - float(self._taxes[tableau.chosen].sum())

    def _run_of_moves(
        self, start: Tableau, move: Move, most: int, swaps: bool
    ) -> tuple[Tableau | None, int]:
        """Take the best moves in turn, and keep them if together they prove worth their price."""
        tableau, before = start.copy(), start.variance()
        for moves in range(1, most + 1):
            tableau.move(move.slot, move.asset)
            if self._exact:
                self._settled(tableau)
            if moves == most:
                break
            # Where a first purchase has room, an addition nearly always gains more than a swap.
            is_filling = tableau.size < self._room and self._constraints.is_first_purchase
            move = self._best_move(tableau, swaps and not (is_filling and self._exact))
            if move.score >= -_LEAST_GAIN * before:
                break
        with suppress(Infeasible):
            weights = self._settled(tableau).chosen_weights
            own = min(start.own_variance(), tableau.own_variance())
            price = self._paid(start, tableau.chosen, weights, own)
            if tableau.variance() + price < before * (1 - _LEAST_GAIN):
                return tableau, moves
        return None, moves

    def _single_move(self, tableau: Tableau, scores: Scores) -> Tableau | None:
        """Solve the most hopeful moves in full, until the next one's bound cannot win."""
        variance, chosen, own = tableau.variance(), tableau.chosen, tableau.own_variance()
        best, bar = None, -_LEAST_GAIN * variance
        trials = trials_for(len(chosen))
        for score, slot, asset in scores.hopeful(bar):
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
            while tableau.weights[least := int(tableau.weights.argmin())] < 0:
                tableau.move(least, NONE)
        else:
            if self._known and np.array_equal(self._known[0], tableau.chosen):
                found = self._known[1]
            else:
                found = self._solve(tableau.chosen, self._constraints)[0]
            tableau.stand_at(found.weights, found.multipliers @ self._constraints.totals[0])
        return tableau

    def _best_move(self, tableau: Tableau, swaps: bool, price: TradingPrice | None = None) -> Move:
        return self._scores(tableau, swaps, price).best()

    def _scores(self, tableau: Tableau, swaps: bool, price: TradingPrice | None = None) -> Scores:
        constraints, held, members = self._constraints, self._held, tableau.members
        prices = (price or self._price).of(tableau.own_variance()) + self._zeros
        leaving = self._leaving(tableau, prices) if swaps else np.full(len(members), np.inf)
        if not self._exact:
            sold = held[members]
            room = self._capped.most_sold - constraints.held.sum() + held[tableau.chosen].sum()
            leaving[self._is_fixed[members] | (sold > max(room, 0) + TOLERANCE)] = np.inf
        leaving[-1] = 0 if tableau.size < self._room else np.inf
        bounds = constraints.lower, constraints.upper
        return tableau.scores(bounds, held, prices, leaving, self._taxes, self._zeros, swaps)

    def _leaving(self, tableau: Tableau, prices: Floats) -> Floats:
        return tableau.leaving(self._held, prices, 2 * self._cap_price)

    def _paid(self, before: Tableau, after: Ints, weights: Floats, own_variance: float) -> float:
        """Give the price of the stocks that left a set, and of those that entered it."""
        prices = self._price.of(own_variance) + self._zeros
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
        matrix = self._risk.block(chosen)
        solution = minimise(matrix, chosen, constraints, prices=prices, start=self._warm_start)
        return solution, float(solution.weights @ matrix @ solution.weights)
