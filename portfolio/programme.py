"""Rules as a mixed-integer linear programme, which settles exactly whether they can be met.

The solver, HiGHS, plays no part in lowering tracking error. It runs only when the stocks in
hand cannot meet the requirements.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.conditions import is_binary
from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.highs import LinearProgramme, solve
from hilotrack.portfolio.rules import (
    Bought,
    FloorIfHeld,
    Invested,
    PositionCount,
    RealisedGain,
    Rule,
    Shorted,
    Sold,
    WeightedSum,
    WeightRange,
)

_PERCENT = 100.0  # in these units, the solver's tolerance is far below any limit's precision
_SOLVER_TOLERANCE = 1e-6
_EVENNESS = 0.01
"""The weight on the largest slack, which spreads a shortfall that could go anywhere."""

Term = tuple[Ints, Floats | float]
"""Variables and their coefficients: a matrix, or else one coefficient in each of as many rows."""


class Slack(NamedTuple):
    """The variables by which some rules may be missed, and what a unit of each costs."""

    variables: Ints
    costs: Floats


def contenders(
    rules: Sequence[Rule],
    held: Floats,
    lower: Floats,
    upper: Floats,
    preference: Floats | None = None,
) -> Ints:
    """Return the stocks that a programme needs.

    Of those that the rules cannot tell apart, only as many as may be held matter.
    """
    stocks = np.flatnonzero((held != 0) | (lower != 0) | (upper != 0))
    traits, special = [lower, upper], held != 0
    count = len(held) + 0.0
    for rule in rules:
        if isinstance(rule, PositionCount):
            count, special = min(count, rule.most), special | ~rule.counted
        elif isinstance(rule, WeightRange):
            special = special | (rule.lower > 0)
            if lower.min(initial=0) < 0:
                traits.append(rule.lower)
        elif isinstance(rule, FloorIfHeld):
            traits.append(rule.floors)
        elif isinstance(rule, WeightedSum):
            traits.append(rule.exposures)
    special = special | (lower > 0)
    kinds = np.array([*traits, special])[:, stocks]
    liking = np.zeros(len(stocks)) if preference is None else preference[stocks]
    order = np.lexsort((-liking, *kinds))
    starts = np.append(True, (kinds[:, order[1:]] != kinds[:, order[:-1]]).any(axis=0))
    places = np.arange(len(order))
    ranks = places - np.maximum.accumulate(np.where(starts[: len(order)], places, 0))
    return np.sort(stocks[order][special[stocks[order]] | (ranks < count)])


class Programme:
    """The weights of `stocks` are its variables, within `lower` and `upper`. Others are zero."""

    def __init__(self, stocks: Ints, held: Floats, lower: Floats, upper: Floats) -> None:
        self._stocks, self._count = stocks, len(held)
        self._held, self._lower, self._upper = (_PERCENT * a[stocks] for a in (held, lower, upper))
        self._least, self._most, self._is_whole = np.zeros((3, 0))
        self._entries: list[tuple[Ints, Ints, Floats]] = []
        self._floors, self._ceilings = np.zeros((2, 0))
        self._solution: Floats = np.zeros(0)
        self._groups: set[bytes] = set()
        self._weights = self._variables(len(stocks), self._lower, self._upper)

    def require(self, rules: Sequence[Rule]) -> None:
        """Add rules that must hold."""
        self.request(rules)

    def request(self, rules: Sequence[Rule]) -> Slack:
        """Add rules that must hold until their slack is opened."""
        slacks = [self._state(rule) for rule in rules]
        variables, costs = (np.concatenate(each) for each in zip(*slacks, strict=True))
        largest = self._variables(1, 0, 0)
        if len(variables):
            self._add([(variables, costs), (largest.repeat(len(variables)), -1.0)], most=0)
        return Slack(np.append(variables, largest), np.append(costs, _EVENNESS))

    def open(self, slack: Slack) -> None:
        """Let some rules be missed."""
        self._most[slack.variables] = np.inf

    def forbid(self, stocks: Ints) -> None:
        """Keep some stocks out of the portfolio from now on."""
        weights = self._weights[np.isin(self._stocks, stocks)]
        self._least[weights], self._most[weights] = np.maximum(self._least[weights], 0), 0

    def include(self, stocks: Ints) -> None:
        """Count some stocks as positions, whatever their weights."""
        used = self._used[np.isin(self._stocks, stocks)]
        self._least[used] = 1

    def minimise(self, slack: Slack) -> float:
        """Minimise a slack, and keep it at that amount from now on."""
        try:
            self._solve(*slack)
        except Infeasible:
            # The last solution is still feasible, though perhaps only to within the tolerance.
            if not len(self._solution):
                raise
        shortfall = float(self._solution[slack.variables] @ slack.costs)
        if shortfall < _SOLVER_TOLERANCE:
            self._most[slack.variables] = np.maximum(self._solution[slack.variables], 0)
            return 0.0
        self._add([(slack.variables, slack.costs[None])], most=shortfall + 5 * _SOLVER_TOLERANCE)
        return shortfall / _PERCENT

    def favourites(self, preference: Floats) -> Ints:
        """Return the stocks of a solution whose positions have the highest total preference."""
        used = self._used
        self._solve(used, -preference[self._stocks])
        return self._stocks[self._solution[used] > 0.5]

    def weights(self) -> Floats:
        """Return the last solution, with a weight for every stock of the market."""
        found = self._solution[self._weights]
        if "_used" in vars(self):
            found = np.where(self._solution[self._used] > 0.5, found, 0)
        found = np.where(np.abs(found - self._held) < _SOLVER_TOLERANCE / 100, self._held, found)
        found = np.where(np.abs(found) < _SOLVER_TOLERANCE / 100, 0, found)
        weights = np.zeros(self._count)
        weights[self._stocks] = found.clip(self._lower, self._upper) / _PERCENT
        return weights

    @cached_property
    def _used(self) -> Ints:
        """Variables that are 1 for each stock that is held."""
        lower, upper = self._lower, self._upper
        is_needed, is_allowed = (lower > 0) | (upper < 0), (upper > 0) | (lower < 0)
        used = self._variables(len(self._stocks), is_needed, is_allowed, whole=True)
        self._add([(self._weights, 1.0), (used, -np.maximum(upper, 0))], most=0)
        if len(shorts := np.flatnonzero(lower < 0)):
            self._add([(self._weights[shorts], 1.0), (used[shorts], -lower[shorts])], least=0)
        return used

    @cached_property
    def _long(self) -> Ints:
        """Variables that are 1 for each stock that is held long."""
        long = self._used.copy()
        if len(shorts := np.flatnonzero(self._lower < 0)):
            long[shorts] = self._variables(len(shorts), 0, 1, whole=True)
            upper = np.maximum(self._upper[shorts], 0)
            self._add([(self._weights[shorts], 1.0), (long[shorts], -upper)], most=0)
        return long

    @cached_property
    def _sold(self) -> Ints:
        """Variables that are at least each stock's sale."""
        sold = self._variables(len(self._stocks), 0, np.maximum(self._held - self._lower, 0))
        self._add([(self._weights, 1.0), (sold, 1.0)], least=self._held)
        return sold

    def _state(self, rule: Rule) -> Slack:
        stocks, weights = self._stocks, self._weights
        everything = np.ones((1, len(stocks)))
        match rule:
            case WeightRange():
                return self._state_range(rule)
            case FloorIfHeld():
                slack = self._variables(len(stocks), 0, 0)
                floors, lowest = _PERCENT * rule.floors[stocks], np.minimum(self._lower, 0)
                self._add([(weights, 1.0), (slack, 1.0), (self._long, lowest - floors)], lowest)
                return Slack(slack, np.ones(len(slack)))
            case WeightedSum():
                exposures = rule.exposures[stocks]
                self._count_members(exposures)
                size = np.abs(exposures).max(initial=0) or 1.0
                return self._state_sum([(weights, exposures[None] / size)], rule, size)
            case Invested():
                return self._state_sum([(weights, everything)], rule)
            case Shorted():
                short = self._variables(len(stocks), 0, np.maximum(-self._lower, 0))
                self._add([(weights, 1.0), (short, 1.0)], least=0)
                return self._state_sum([(short, everything)], rule)
            case PositionCount():
                return self._state_sum(
                    [(self._used, everything * rule.counted[stocks])], rule, _PERCENT
                )
            case Sold():
                return self._state_sum([(self._sold, everything)], rule)
            case Bought():
                terms: list[Term] = [(self._sold, everything), (weights, everything)]
                return self._state_sum(terms, rule, offset=-self._held.sum())
            case RealisedGain():
                return self._state_gain(rule)
        raise TypeError(f"{type(rule).__name__} is not one of the forms in rules.py")

    def _count_members(self, exposures: Floats) -> None:
        """Give a group a variable for its number of positions, which is quicker to branch on."""
        if "_used" not in vars(self) or not is_binary(exposures):
            return
        if exposures.tobytes() not in self._groups and exposures.any():
            self._groups.add(exposures.tobytes())
            count, row = self._variables(1, 0, exposures.sum(), whole=True), exposures[None]
            self._add([(self._used, row), (count, -1.0)], 0, 0)
            self._add([(self._weights, row), (count, -(exposures * self._upper).max())], most=0)

    def _state_range(self, rule: WeightRange) -> Slack:
        lower, upper = _PERCENT * rule.lower[self._stocks], _PERCENT * rule.upper[self._stocks]
        tight = np.flatnonzero((lower > self._lower) | (upper < self._upper))
        below, above = self._variables(len(tight), 0, 0), self._variables(len(tight), 0, 0)
        self._add([(self._weights[tight], 1.0), (below, 1.0)], least=lower[tight])
        self._add([(self._weights[tight], 1.0), (above, -1.0)], most=upper[tight])
        harm = np.ones(len(tight)) if rule.harm is None else rule.harm[self._stocks[tight]]
        return Slack(np.append(below, above), np.append(harm, harm))

    def _state_sum(
        self, terms: Sequence[Term], rule: Rule, unit: float = 1.0, offset: float = 0.0
    ) -> Slack:
        slack = self._variables(2, 0, 0)
        least, most = (_PERCENT * bound / unit - offset for bound in (rule.least, rule.most))
        self._add([*terms, (slack, np.array([[1.0, -1.0]]))], least, most)
        return Slack(slack, np.ones(2))

    def _state_gain(self, rule: RealisedGain) -> Slack:
        lots = rule.lots.among(self._stocks, self._count)
        parts = self._variables(len(lots.assets), 0, _PERCENT * lots.sizes)
        owners = np.unique(lots.assets)
        self._add([(parts, owners[:, None] == lots.assets), (self._sold[owners], -1.0)], 0, 0)
        # A loss counts only if the stock is not bought back, so each such stock takes one side.
        losers = np.unique(lots.assets[lots.prices < 0])
        selling = self._variables(len(losers), 0, 1, whole=True)
        held, sold = self._held[losers], self._sold[losers]
        room = np.maximum(self._upper[losers] - held, 0)
        self._add([(sold, 1.0), (selling, -held)], most=0)
        self._add([(self._weights[losers], 1.0), (sold, 1.0), (selling, room)], most=held + room)
        return self._state_sum([(parts, lots.prices[None])], rule)

    def _variables(
        self, count: int, least: np.ndarray | float, most: np.ndarray | float, whole: bool = False
    ) -> Ints:
        first, zeros = len(self._least), np.zeros(count)
        self._least = np.append(self._least, zeros + least)
        self._most = np.append(self._most, zeros + most)
        self._is_whole = np.append(self._is_whole, zeros + whole)
        return np.arange(first, first + count)

    def _add(
        self,
        terms: Sequence[tuple[Ints, np.ndarray | float]],
        least: Floats | float = -np.inf,
        most: Floats | float = np.inf,
    ) -> None:
        """Add rows: least ≤ the sum of the terms ≤ most."""
        first = len(self._floors)
        for variables, coefficients in terms:
            if isinstance(coefficients, np.ndarray) and coefficients.ndim == 2:
                height, (rows, places) = len(coefficients), coefficients.nonzero()
                entry = first + rows, variables[places], coefficients[rows, places] * 1.0
            else:
                height = len(variables)
                entry = first + np.arange(height), variables, np.zeros(height) + coefficients
            self._entries.append(entry)
        self._floors = np.append(self._floors, np.zeros(height) + least)
        self._ceilings = np.append(self._ceilings, np.zeros(height) + most)

    def _solve(self, variables: Ints, costs: Floats) -> None:
        rows, columns, values = (np.concatenate(each) for each in zip(*self._entries, strict=True))
        order = np.argsort(rows, kind="stable")
        starts = rows[order].searchsorted(np.arange(len(self._floors)))
        arrays = LinearProgramme(
            least=self._least,
            most=self._most,
            is_whole=self._is_whole.astype(np.uint8),
            objective=(variables, costs),
            floors=self._floors,
            ceilings=self._ceilings,
            matrix=(starts, columns[order], values[order]),
            start=self._solution,
        )
        self._solution = solve(arrays)
