"""A set of assets at its best weights, and what adding, dropping or swapping one does to w′Sw.

One inverse, of the set's block of S bordered by the budget, gives each outsider's hedge: the mix of
members that is closest to it. From the hedges every move is scored at once, and a move updates
them at rank one. Without limits a score is exact. With them, it prices each band at its
multiplier, and is a lower bound on the change.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.core.kernels import vectorised
from hilotrack.core.linear import upper_inverse

NONE = -1
"""In place of an asset or a slot."""
_LEAST_UNHEDGED = 1e-12
_SPARE_COLUMNS = 8
_SCREENED = 2000


class Move(NamedTuple):
    """The member in `slot` is given up, and `asset` is taken in. Either may be NONE."""

    score: float
    slot: int
    asset: int


class Scores(NamedTuple):
    """A row for each slot and a column for each outsider. The last of each stands for none."""

    table: Floats
    outsiders: Ints

    def best(self) -> Move:
        """Return the move with the lowest score."""
        return self._move(int(self.table.argmin()))

    def hopeful(self, bar: float) -> Iterator[Move]:
        """Yield the moves that beat `bar`, the best first."""
        places = np.flatnonzero(self.table < bar)
        order = self.table.flat[places].argsort(kind="stable")[:_SCREENED]
        return map(self._move, places[order].tolist())

    def _move(self, place: int) -> Move:
        slot, column = divmod(place, self.table.shape[1])
        asset = NONE if column == len(self.outsiders) else self.outsiders.item(column)
        return Move(self.table.item(place), NONE if slot == len(self.table) - 1 else slot, asset)


class _State(NamedTuple):
    """Each member has a slot, and the budget has the last. An empty slot is all zeros."""

    members: Ints
    weights: Floats
    inverse: Floats
    outsiders: Ints
    """The asset of each column."""
    hedges: Floats
    """By slot and column."""
    slope: Floats
    """By asset: half the gradient of the Lagrangian."""
    unhedged: Floats
    """By asset: the variance that an outsider's hedge leaves."""


class Tableau:
    """A set with `room` for so many members. The outsiders are the other allowed assets."""

    def __init__(
        self, risk: Covariance, chosen: Ints, room: int, budget: float, is_allowed: Bools
    ) -> None:
        self._risk, self.size, slots = risk, len(chosen), room + 2  # in a swap, one enters first
        members, outsiders = np.empty(slots, int), np.empty(len(is_allowed) + _SPARE_COLUMNS, int)
        count, self._unit = _seat(members, outsiders, chosen, is_allowed, risk.diagonal)
        self._state = state = _State(
            members=members,
            weights=np.zeros(slots),
            inverse=np.zeros((slots, slots)),
            outsiders=outsiders[: count + _SPARE_COLUMNS],
            hedges=np.zeros((slots, count + _SPARE_COLUMNS)),
            slope=np.zeros(len(is_allowed)),
            unhedged=risk.diagonal.copy(),
        )
        self.members, self.weights = state.members, state.weights
        self._variance: float | None = None

        across = risk.across(chosen, outsiders[:count])
        # A constant added to S changes no optimum, and keeps a perfect tracker well conditioned.
        block = risk.block(chosen)
        block += self._unit
        _border(state.inverse, state.weights, upper_inverse(block), self._unit, budget)
        np.matmul(state.inverse[:, : self.size], across, out=state.hedges[:, :count])
        _hedge(state, across, self._unit, budget)

    @property
    def chosen(self) -> Ints:
        """The members, in the order of their slots."""
        return self.members[self.members != NONE]

    @property
    def chosen_weights(self) -> Floats:
        """Their weights."""
        return self.weights[self.members != NONE]

    def variance(self) -> float:
        """Give w′Sw."""
        if self._variance is None:
            chosen, weights = self.chosen, self.chosen_weights
            self._variance = float(weights @ self._risk.product(chosen, weights)[chosen])
        return self._variance

    def own_variance(self) -> float:
        """Give Σ S_jj w_j², the scale of the price of trading."""
        return _own_variance(self._risk.diagonal, self.members, self.weights)

    def copy(self) -> Self:
        """Give a tableau that moves without moving this one."""
        twin = copy(self)
        twin._state = _State._make(array.copy() for array in self._state)
        twin.members, twin.weights = twin._state.members, twin._state.weights
        return twin

    def stand_at(self, weights: Floats, row_prices: Floats) -> None:
        """Take the members' best weights under limits, whose multipliers give `row_prices`."""
        chosen = self.chosen
        self.weights[self.members != NONE] = weights
        gradient = self._risk.product(chosen, weights)
        self._state.slope[:] = gradient + row_prices
        self._variance = float(weights @ gradient[chosen])

    def scores(
        self,
        bounds: tuple[Floats, Floats],
        held: Floats,
        buying: Floats,
        leaving: Floats,
        taxes: Floats,
        borrowing: Floats,
        swaps: bool = True,
    ) -> Scores:
        """Give each move's change in variance, plus the price of its trades.

        A slot's member is given up at the price `leaving`, and an asset is taken in at the price
        `buying` for each unit. An asset costs its `taxes` for as long as it is out of the set, and
        `borrowing` for each unit that it enters short. Without `swaps`, only additions are scored.
        """
        outsiders = self._state.outsiders.copy()
        table = np.empty((len(self.members) if swaps else 1, len(outsiders) + 1))
        prices = held, buying, leaving, taxes, borrowing
        _score(self._state, table, *bounds, *prices, _LEAST_UNHEDGED * self._unit)
        return Scores(table, outsiders)

    def leaving(self, held: Floats, prices: Floats, surcharge: float) -> Floats:
        """Give the price of giving up each slot's member. One that is yet to be bought saves it."""
        costs = np.empty(len(self.members))
        _price_leaving(costs, self.members, self.weights, held, prices, surcharge)
        return costs

    def move(self, slot: int, asset: int) -> None:
        """Give up the member in `slot`, and take in `asset`. Either may be NONE."""
        self._variance = None
        if asset != NONE:
            row = self._risk.rows(np.array([asset]))[0]
            _add(self._state, asset, row, self._unit, _LEAST_UNHEDGED * self._unit)
            self.size += 1
        if slot != NONE:
            if NONE not in self._state.outsiders:
                self._add_columns(len(self.members) // 4 + 1)
            _drop(self._state, slot)
            self.size -= 1

    def _add_columns(self, count: int) -> None:
        state = self._state
        outsiders = np.append(state.outsiders, np.full(count, NONE))
        hedges = np.hstack([state.hedges, np.zeros((len(self.members), count))])
        self._state = state._replace(outsiders=outsiders, hedges=hedges)


@vectorised
def _seat(
    members: Ints, outsiders: Ints, chosen: Ints, is_allowed: Bools, diagonal: Floats
) -> tuple[int, float]:
    """Fill the slots and the columns. Return the number of outsiders, and S's mean diagonal."""
    is_outsider = is_allowed.copy()
    for slot in range(len(members)):
        members[slot] = NONE
    for slot, asset in enumerate(chosen):
        members[slot], is_outsider[asset] = asset, False
    for column in range(len(outsiders)):
        outsiders[column] = NONE
    count, total = 0, 0.0
    for asset in range(len(is_allowed)):
        total += diagonal[asset]
        if is_outsider[asset]:
            outsiders[count], count = asset, count + 1
    return count, total / len(is_allowed)


@vectorised
def _border(inverse: Floats, weights: Floats, upper: Floats, unit: float, budget: float) -> None:
    """From the upper half of the inverse of S + `unit`, fill the bordered one and the weights."""
    size, last, total = len(upper), len(weights) - 1, 0.0
    sums = np.zeros(size)
    for slot in range(size):
        for other in range(slot, size):
            inverse[slot, other] = inverse[other, slot] = upper[slot, other]
        for other in range(size):
            sums[slot] += inverse[slot, other]
        total += sums[slot]
    for slot in range(size):
        best = sums[slot] / total
        for other in range(size):
            inverse[slot, other] -= best * sums[other]
        inverse[last, slot] = inverse[slot, last] = best / unit
        weights[slot] = budget * best
    inverse[last, last] = (unit - 1 / total) / unit**2


@vectorised
def _hedge(
    state: _State,
    across: Floats,
    unit: float,
    budget: float,
) -> None:
    """Add the border's part to the hedges, and derive each outsider's slope and variance."""
    members, _, inverse, outsiders, hedges, slope, unhedged = state
    (size, count), last = across.shape, len(members) - 1
    hedged = np.zeros(count)
    for slot in range(size):
        for column in range(count):
            hedges[slot, column] += inverse[slot, last] * unit
            hedged[column] += hedges[slot, column] * across[slot, column]
    for column in range(count):
        hedges[last, column] += inverse[last, last] * unit
        unhedged[outsiders[column]] -= hedged[column] + hedges[last, column] * unit
        slope[outsiders[column]] = budget * unit * hedges[last, column]


@vectorised
def _own_variance(diagonal: Floats, members: Ints, weights: Floats) -> float:
    total = 0.0
    for slot, member in enumerate(members):
        total += diagonal[member] * weights[slot] ** 2
    return total


@vectorised
def _add(
    state: _State,
    asset: int,
    row: Floats,
    unit: float,
    least_unhedged: float,
) -> None:
    """Take in an outsider, whose row of S is `row`."""
    members, _, _, outsiders, hedges, slope, _ = state
    slots, columns = hedges.shape
    slot, column = _place_of(NONE, members), _place_of(asset, outsiders)
    hedge, residual = np.zeros(slots), np.zeros(columns)
    for each, outsider in enumerate(outsiders):
        residual[each] = row[outsider]
    for other, member in enumerate(members):
        hedge[other] = hedges[other, column]
        covariance = unit if other == slots - 1 else row[member]
        for each in range(columns):
            residual[each] -= covariance * hedges[other, each]
    variance = max(residual[column], least_unhedged)
    members[slot], outsiders[column], hedge[slot] = asset, NONE, -1.0
    amount, slope[asset] = -slope[asset] / variance, 0.0
    _update(state, hedge, residual, amount, variance)


@vectorised
def _drop(
    state: _State,
    slot: int,
) -> None:
    """Give up a slot's member, which takes an empty column."""
    members, weights, inverse, outsiders, hedges, _, unhedged = state
    slots, columns = hedges.shape
    column, pivot = _place_of(NONE, outsiders), inverse[slot, slot]
    outsiders[column], unhedged[members[slot]], members[slot] = members[slot], 0.0, NONE
    shift, residual = np.zeros(slots), np.zeros(columns)
    for other in range(slots):
        shift[other] = inverse[slot, other]
        hedges[other, column] = 1.0 if other == slot else 0.0  # a member is its own hedge
    for each in range(columns):
        residual[each] = -hedges[slot, each]
    amount = weights[slot] / pivot
    _update(state, shift, residual, amount, -pivot)
    weights[slot] = 0.0
    for other in range(slots):
        inverse[slot, other] = inverse[other, slot] = 0.0
    for each in range(columns):
        hedges[slot, each] = 0.0


@vectorised
def _update(
    state: _State,
    by_slot: Floats,
    by_column: Floats,
    amount: float,
    pivot: float,
) -> None:
    """Make the change of rank one that an addition and a drop have in common."""
    _, weights, inverse, outsiders, hedges, slope, unhedged = state
    slots, columns = hedges.shape
    for column, outsider in enumerate(outsiders):
        if outsider != NONE:
            slope[outsider] += amount * by_column[column]
            unhedged[outsider] -= by_column[column] ** 2 / pivot
    for slot in range(slots):
        factor = by_slot[slot] / pivot
        if not factor:
            continue
        if slot < slots - 1:
            weights[slot] -= amount * by_slot[slot]
        for column in range(columns):
            hedges[slot, column] -= factor * by_column[column]
        for other in range(slots):
            inverse[slot, other] += factor * by_slot[other]


@vectorised
def _place_of(asset: int, assets: Ints) -> int:
    for place, each in enumerate(assets):
        if each == asset:
            return place
    raise ValueError("the tableau has no place for the move")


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
    state: _State,
    scores: Floats,
    lower: Floats,
    upper: Floats,
    held: Floats,
    buying: Floats,
    leaving: Floats,
    taxes: Floats,
    borrowing: Floats,
    least_unhedged: float,
) -> None:
    members, weights, inverse, outsiders, hedges, slope, unhedged = state
    count, last, size = len(outsiders), len(members) - 1, 0
    # The outsiders' terms are laid out by column, so that the inner loop reads them in order.
    terms = np.zeros((8, count))
    slopes, variances, lows, highs = terms[0], terms[1], terms[2], terms[3]
    holdings, prices, fees, entries = terms[4], terms[5], terms[6], terms[7]
    for column, asset in enumerate(outsiders):
        slopes[column], variances[column] = slope[asset], max(unhedged[asset], least_unhedged)
        lows[column], highs[column], holdings[column] = lower[asset], upper[asset], held[asset]
        prices[column], fees[column] = buying[asset], borrowing[asset]
        may_enter = asset != NONE and (upper[asset] > 0 or lower[asset] < 0)
        entries[column] = -taxes[asset] if may_enter else np.inf
    for member in members:
        size += member != NONE
    for place, slot in enumerate(range(last + 1 - len(scores), last + 1)):
        row, member, weight = scores[place], members[slot], weights[slot]
        if leaving[slot] == np.inf or (member == NONE and slot < last):
            for column in range(count + 1):
                row[column] = np.inf
            continue
        # A sole member has none to hedge with, so the newcomer takes exactly its place.
        alone = size == 1 and member != NONE
        stiffness = 0.0 if member == NONE or alone else 1 / inverse[slot, slot]
        removal = weight * (weight * stiffness - 2 * slope[member])
        removal += taxes[member] if member != NONE else 0.0
        for column in range(count):
            hedge = hedges[slot, column]
            gradient = slopes[column] - hedge * weight * stiffness
            curvature = variances[column] + hedge * hedge * stiffness
            best = max(-gradient, 0.0) + min(fees[column] / 2 - gradient, 0.0)
            amount = weight if alone else min(max(best / curvature, lows[column]), highs[column])
            change = amount * (2 * gradient + amount * curvature)
            change -= fees[column] * min(amount, 0.0)
            price = max(leaving[slot] + prices[column] * abs(amount - holdings[column]), 0.0)
            row[column] = removal + change + price + (entries[column] if amount != 0 else np.inf)
        row[count] = np.inf if member == NONE or alone else removal + max(leaving[slot], 0.0)
