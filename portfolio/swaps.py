"""A set of assets at its best weights, and what adding, dropping or swapping one does to w′Sw.

One inverse, of the set's block of S bordered by the budget, gives each asset's hedge: the mix of
members that is closest to it. From the hedges every move is scored at once, and a move updates
them at rank one. Without limits a score is exact. With them, it prices each band at its
multiplier, and is a lower bound on the change.
"""

from copy import copy
from typing import Protocol, Self

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.kernels import vectorised
from hilotrack.core.linear import add_outer, inverse

NONE = -1
"""In place of an asset or a slot."""
_LEAST_UNHEDGED = 1e-12


class Covariance(Protocol):
    """A matrix S that gives its diagonal, and rows on request."""

    diagonal: Floats

    def rows(self, stocks: Ints) -> Floats:
        """Give the rows for some assets."""


def block(risk: Covariance, chosen: Ints) -> Floats:
    """Return S for some assets."""
    return risk.rows(chosen).take(chosen, axis=1)


def product(risk: Covariance, chosen: Ints, weights: Floats) -> Floats:
    """Return Sw for every asset, where only the chosen ones have weights."""
    return weights @ risk.rows(chosen)


class Tableau:
    """Each member has a slot, and the budget has the last. An empty slot is all zeros."""

    def __init__(self, risk: Covariance, chosen: Ints, room: int, budget: float) -> None:
        self._risk, size, count = risk, len(chosen), len(risk.diagonal)
        self._unit = unit = risk.diagonal.sum() / count
        slots = room + 2  # one is spare, since in a swap the newcomer enters first
        self.members, self.weights = np.full(slots, NONE), np.zeros(slots)
        self._rows, self._inverse = np.zeros((slots, count)), np.zeros((slots, slots))
        self.members[:size], self._rows[:size], self._rows[-1] = chosen, risk.rows(chosen), unit

        # A constant added to S changes no optimum, and keeps a perfect tracker well conditioned.
        block = inverse(self._rows[:size].take(chosen, axis=1) + unit)
        sums = block.sum(axis=0)
        best = sums / sums.sum()
        self._inverse[:size, :size] = block - best[:, None] * sums
        self._inverse[-1, :size] = self._inverse[:size, -1] = best / unit
        self._inverse[-1, -1] = (unit - 1 / sums.sum()) / unit**2
        self._hedges = self._inverse @ self._rows
        self._unhedged = risk.diagonal - np.einsum("sa,sa->a", self._hedges, self._rows)
        self.weights[:size] = budget * best
        self._slope = budget * unit * self._hedges[-1]  # half the gradient of the Lagrangian

    @property
    def chosen(self) -> Ints:
        """The members, in the order of their slots."""
        return self.members[self.members != NONE]

    def variance(self) -> float:
        """Give w′Sw."""
        return float((self.weights @ self._rows)[self.members] @ self.weights)

    def own_variance(self) -> float:
        """Give Σ S_jj w_j², the scale of the price of trading."""
        return float(self._risk.diagonal[self.members] @ self.weights**2)

    def copy(self) -> Self:
        """Give a tableau that moves without moving this one."""
        twin = copy(self)
        vars(twin).update({k: v.copy() for k, v in vars(self).items() if isinstance(v, np.ndarray)})
        return twin

    def stand_at(self, weights: Floats, row_prices: Floats) -> None:
        """Take the members' best weights under limits, whose multipliers give `row_prices`."""
        self.weights[self.members != NONE] = weights
        self._slope = self.weights @ self._rows + row_prices

    def scores(
        self,
        bounds: tuple[Floats, Floats],
        held: Floats,
        buying: Floats,
        leaving: Floats,
        taxes: Floats,
        borrowing: Floats,
    ) -> Floats:
        """Give each move's change in variance, plus the price of its trades.

        A row gives up a slot's member, at the price `leaving`; the last row gives up none. A column
        takes in an asset, at the price `buying` for each unit; one more column takes in none. An
        asset costs its `taxes` for as long as it is out of the set, and `borrowing` for each unit
        that it enters short.
        """
        scores = np.empty((len(self.members), len(held) + 1))
        unhedged = np.maximum(self._unhedged, _LEAST_UNHEDGED * self._unit)
        state = self.members, self.weights, self._slope, self._hedges, self._inverse, unhedged
        _score(scores, *state, *bounds, held, buying, leaving, taxes, borrowing)
        return scores

    def leaving(self, held: Floats, prices: Floats, surcharge: float) -> Floats:
        """Give the price of giving up each slot's member. One that is yet to be bought saves it."""
        costs = np.empty(len(self.members))
        _price_leaving(costs, self.members, self.weights, held, prices, surcharge)
        return costs

    def move(self, slot: int, asset: int) -> None:
        """Give up the member in `slot`, and take in `asset`. Either may be NONE."""
        if asset != NONE:
            self._add(asset, int(self.members.argmin()))
        if slot != NONE:
            self._drop(slot)

    def _add(self, asset: int, slot: int) -> None:
        row, hedge = self._risk.rows(np.array([asset]))[0], self._hedges[:, asset].copy()
        residual = row - hedge @ self._rows
        unhedged = max(residual[asset], _LEAST_UNHEDGED * self._unit)
        amount, hedge[slot] = -self._slope[asset] / unhedged, -1
        self.members[slot], self._rows[slot] = asset, row
        self.weights[:-1] -= amount * hedge[:-1]
        self._slope += amount * residual
        self._unhedged -= residual**2 / unhedged
        add_outer(self._hedges, -hedge / unhedged, residual)
        add_outer(self._inverse, hedge / unhedged, hedge)

    def _drop(self, slot: int) -> None:
        column, hedges = self._inverse[slot].copy(), self._hedges[slot].copy()
        amount = self.weights[slot] / column[slot]
        self.weights[:-1] -= amount * column[:-1]
        self._slope -= amount * hedges
        self._unhedged += hedges**2 / column[slot]
        add_outer(self._hedges, -column / column[slot], hedges)
        add_outer(self._inverse, -column / column[slot], column)
        self.members[slot] = NONE
        self.weights[slot] = self._hedges[slot] = self._inverse[slot] = self._inverse[:, slot] = 0


@vectorised
def _price_leaving(
    costs: Floats, members: Ints, weights: Floats, held: Floats, prices: Floats, surcharge: float
) -> None:
    for slot in range(len(members)):
        asset = members[slot]
        if held[asset]:
            costs[slot] = (prices[asset] + surcharge) * held[asset]
        else:
            costs[slot] = -prices[asset] * weights[slot]


@vectorised
def _score(
    scores: Floats,
    members: Ints,
    weights: Floats,
    slope: Floats,
    hedges: Floats,
    inverse: Floats,
    unhedged: Floats,
    lower: Floats,
    upper: Floats,
    held: Floats,
    buying: Floats,
    leaving: Floats,
    taxes: Floats,
    borrowing: Floats,
) -> None:
    count, last, size = len(slope), len(members) - 1, 0
    entry = np.zeros(count)
    for asset in range(count):
        entry[asset] = -taxes[asset] if upper[asset] > 0 or lower[asset] < 0 else np.inf
    for member in members:
        if member >= 0:
            entry[member], size = np.inf, size + 1
    for slot in range(last + 1):
        row, member, weight = scores[slot], members[slot], weights[slot]
        if leaving[slot] == np.inf or (member < 0 and slot < last):
            for asset in range(count + 1):
                row[asset] = np.inf
            continue
        # A sole member has none to hedge with, so the newcomer takes exactly its place.
        alone = size == 1 and member >= 0
        stiffness = 0.0 if member < 0 or alone else 1 / inverse[slot, slot]
        removal = weight * (weight * stiffness - 2 * slope[member])
        removal += taxes[member] if member >= 0 else 0.0
        for asset in range(count):
            hedge = hedges[slot, asset]
            gradient = slope[asset] - hedge * weight * stiffness
            curvature = unhedged[asset] + hedge * hedge * stiffness
            best = max(-gradient, 0.0) + min(borrowing[asset] / 2 - gradient, 0.0)
            amount = weight if alone else min(max(best / curvature, lower[asset]), upper[asset])
            change = amount * (2 * gradient + amount * curvature)
            change -= borrowing[asset] * min(amount, 0.0)
            price = max(leaving[slot] + buying[asset] * abs(amount - held[asset]), 0.0)
            row[asset] = removal + change + price + (entry[asset] if amount != 0 else np.inf)
        row[count] = np.inf if member < 0 or alone else removal + max(leaving[slot], 0.0)
