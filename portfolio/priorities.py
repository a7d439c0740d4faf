"""The one order of priority, and the one function that applies it.

When not all requirements can be met, each is relaxed only for those above it, and by the least
amount. Most conflicts concern one stock or one sum, and intersecting intervals in that order
settles them (`combination.py`). `relax` settles the rest, by lexicographic optimisation.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.notices import Cause
from hilotrack.portfolio.constraints import TOLERANCE, Infeasible
from hilotrack.portfolio.programme import Programme, Slack, contenders
from hilotrack.portfolio.rules import PositionCount, Rule, WeightRange

_MARGIN = 1e-7  # leaves the quadratic solver a region, and not just a point
_PROBE = 1e-4


class Priority(IntEnum):
    """From the highest to the lowest. The tens are the levels that notices name."""

    POSSIBLE = 10
    """A price, and the cap on participation."""
    FORBIDDEN = 20
    """What the client forbids, and the mode."""
    STRATEGY = 21
    """What the strategy itself never does, such as selling short beyond its allowance."""
    PAYMENT = 30
    """Paying the withdrawal, and restoring the cash buffer."""
    EXCLUSION = 31
    """Selling what may not be held."""
    WASH_SALE = 40
    GAIN_BUDGET = 41
    COUNT = 50
    PURCHASES = 51
    """No purchase takes a stock or a group past its ceiling, or further past it."""
    POSITIONS = 52
    NO_NEW_BREACH = 53
    """No band ends further out than it is now."""
    INVESTED = 54
    BANDS = 55
    TURNOVER = 60

    @property
    def level(self) -> int:
        """The level, from 1."""
        return self // 10

    @property
    def is_fixed(self) -> bool:
        """Whether it is never relaxed."""
        return self < Priority.PAYMENT


_RELAXABLE = [priority for priority in Priority if not priority.is_fixed]


class Requirement(NamedTuple):
    """A rule, the setting or fact that it comes from, and its priority."""

    name: str
    priority: Priority
    rule: Rule

    @property
    def cause(self) -> Cause:
        """How a notice names it."""
        return Cause(self.name, self.priority.level)


class Relaxation(NamedTuple):
    """Requirements that can all be met."""

    requirements: list[Requirement]
    weights: Floats
    """One portfolio that meets them."""


by_priority = attrgetter("priority")


def tiers(requirements: Sequence[Requirement]) -> list[tuple[Priority, list[Rule]]]:
    """Group the rules by priority, the highest first."""
    groups = groupby(sorted(requirements, key=by_priority), by_priority)
    return [(priority, [each.rule for each in group]) for priority, group in groups]


def allowed_range(requirements: Sequence[Requirement], count: int) -> tuple[Floats, Floats]:
    """Intersect the ranges of `count` weights. Where two do not meet, the higher one holds."""
    ranges = [each for each in requirements if type(each.rule) is WeightRange]
    if len(ranges) == 1 and isinstance(only := ranges[0].rule, WeightRange):
        return only.lower, only.upper
    lower, upper = np.full(count, -np.inf), np.full(count, np.inf)
    for _, rules in tiers(ranges):
        lower, upper = _narrowed(lower, upper, rules)
    return lower, upper


def _narrowed(lower: Floats, upper: Floats, rules: Sequence[Rule]) -> tuple[Floats, Floats]:
    ranges = [rule for rule in rules if isinstance(rule, WeightRange)]
    for rule in ranges:
        upper = np.maximum(np.minimum(rule.upper, upper), lower)
    for rule in ranges:
        lower = np.minimum(np.maximum(rule.lower, lower), upper)
    return lower, upper


def relax(requirements: Sequence[Requirement], held: Floats) -> Relaxation:
    """Relax each priority by the least amount that lets all those above it stand.

    The fixed requirements must bound every weight, and allow the weights `held`.
    """
    fixed = [each for each in requirements if each.priority.is_fixed]
    lower, upper = allowed_range(fixed, len(held))
    # No higher priority ever needs a purchase or a short sale, so no bound on one is relaxed.
    lowest, highest = allowed_range(requirements, len(held))
    upper = np.minimum(upper, np.maximum(highest, held))
    lower = np.maximum(lower, np.minimum(np.minimum(lowest, held), 0))
    stocks = contenders([each.rule for each in requirements], held, lower, upper)
    programme = Programme(stocks, held, lower, upper)

    slacks: dict[Priority, Slack] = {}
    for priority, rules in tiers(requirements):
        if priority.is_fixed:
            programme.require(rules)
        else:
            slacks[priority] = programme.request([_within(rule, lower, upper) for rule in rules])
            lower, upper = _narrowed(lower, upper, rules)
    weights = _lexicographic(programme, slacks, _openings(requirements, held))

    relaxed = []
    for each in requirements:
        # A bound that is missed only by the solver's own error gets no margin.
        rule = each.rule.relaxed_for(weights, _MARGIN, tolerance=_MARGIN / 10)
        relaxed.append(each._replace(rule=rule.relaxed_for(weights, 0.0, TOLERANCE / 10)))
        if isinstance(each.rule, PositionCount) and each.rule.excess(weights):
            relaxed.append(each._replace(rule=no_opening(each.rule, held)))
    return Relaxation(relaxed, weights)


def shortfalls(requirements: Sequence[Requirement], weights: Floats) -> dict[Priority, float]:
    """Return by how much some weights miss each priority, beyond the solvers' tolerance."""
    totals = dict.fromkeys(_RELAXABLE, 0.0)
    for _, priority, rule in requirements:
        if priority in totals and (excess := rule.excess(weights)):
            totals[priority] = round(totals[priority] + excess, 5)
    return totals


def no_opening(count: PositionCount, held: Floats) -> WeightRange:
    """Return the rule for an account above its number of stocks: it opens no position."""
    reach = np.where(count.counted & (held == 0), 0.0, np.inf)
    return WeightRange(-reach, reach)


def _openings(requirements: Sequence[Requirement], held: Floats) -> Ints:
    for each in requirements:
        if isinstance(each.rule, PositionCount):
            return np.flatnonzero(each.rule.counted & (held == 0))
    return np.zeros(0, int)


def _within(rule: Rule, lower: Floats, upper: Floats) -> Rule:
    """Drop from a rule what the ranges of higher priorities have already put out of reach."""
    if isinstance(rule, WeightRange):
        return WeightRange(np.minimum(rule.lower, upper), np.maximum(rule.upper, lower), rule.harm)
    if isinstance(rule, PositionCount):
        return rule.relaxed_for(1.0 * ((lower > TOLERANCE) | (upper < -TOLERANCE)), 0.0)
    return rule


def _lexicographic(programme: Programme, slacks: dict[Priority, Slack], openings: Ints) -> Floats:
    """Minimise each priority's slack in turn.

    The low priorities are nearly always the ones at fault. So they are opened from the bottom up
    until there is a solution, and only those are then minimised.
    """
    waiting = list(slacks)
    opened: list[Priority] = []
    while True:
        opened.insert(0, waiting.pop())
        programme.open(slacks[opened[0]])
        try:
            shortfall = programme.minimise(slacks[opened[0]])
            break
        except Infeasible:
            if not waiting:
                raise
    for place, priority in enumerate(opened):
        if place:
            shortfall = programme.minimise(slacks[priority])
        if priority == Priority.COUNT and shortfall:
            programme.forbid(openings)
    return programme.weights()


def forcing(requirements: Sequence[Requirement], priority: Priority, held: Floats) -> list[Cause]:
    """Name the requirements above a priority that `held` breaks, and that so force trades."""
    causes = [
        each.cause
        for each in requirements
        if each.priority < priority and each.priority != Priority.INVESTED
        if each.rule.excess(held) > TOLERANCE
    ]
    return list(dict.fromkeys(causes))


def blocking(
    requirements: Sequence[Requirement], priority: Priority, weights: Floats, moves: Floats
) -> list[Cause]:
    """Name the requirements above a priority that stand in the way of any one of some moves.

    `moves` has a change of weight for each stock. Each is tried alone.
    """
    causes = []
    for each in requirements:
        # Any single move changes the sum of the weights, though another could make up for it.
        if each.priority >= priority or each.priority in (Priority.PAYMENT, Priority.INVESTED):
            continue
        rule, parts = each.rule, each.rule.parts(weights)
        values = parts.sum() + rule.parts(weights + moves) - parts
        if np.maximum(values - rule.most, rule.least - values).max() > rule.excess(weights) + 1e-9:
            causes.append(each.cause)
    return list(dict.fromkeys(causes))


def small_moves(directions: Floats, weights: Floats) -> Floats:
    """Return a small purchase where `directions` is positive, and a small sale where negative."""
    most_sold = np.where(weights < 0, _PROBE, weights)
    return np.maximum(_PROBE * np.sign(directions), -most_sold)
