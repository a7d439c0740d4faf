"""A strategy's limits, stated for one date: as requirements, as readings, and in conflict."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.portfolio.compliance import Reading, measure
from hilotrack.portfolio.conditions import (
    Band,
    Bounds,
    CashAllowance,
    Condition,
    Limit,
    ShortAllowance,
    TradeBounds,
    TurnoverCap,
    Universe,
)
from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.drift import Drift
from hilotrack.portfolio.highs import Undecided
from hilotrack.portfolio.priorities import Priority, Requirement
from hilotrack.portfolio.programme import Programme, contenders
from hilotrack.portfolio.rules import (
    Bought,
    FloorIfHeld,
    Invested,
    PositionCount,
    Rule,
    Shorted,
    Sold,
    WeightedSum,
    WeightRange,
    trade_range,
)

Kind = TypeVar("Kind")
LEAST_REQUIRED_WEIGHT = 0.01
_ROUNDING_ROOM = 5e-6
"""Of the account: more than the repair of rounded orders leaves, and less than any limit shows."""


class Stated(NamedTuple):
    """A limit's condition, with an entry for every stock of the market."""

    limit: Limit
    condition: Condition


class StatedLimits(NamedTuple):
    """The conditions of some limits. They apply to the share `exposure` of the account."""

    stated: tuple[Stated, ...] = ()
    exposure: float = 1.0

    @classmethod
    def on(cls, universe: Universe, limits: Sequence[Limit], exposure: float) -> "StatedLimits":
        """State limits. The result does not depend on their order."""
        stated = [each for limit in limits if not limit.heeds_exclusions
                  for each in _laid_out(limit, universe)]  # fmt: skip
        if later := [limit for limit in limits if limit.heeds_exclusions]:
            universe = universe.without(cls(tuple(stated)).excluded(universe.market_size))
            stated += [each for limit in later for each in _laid_out(limit, universe)]
        return cls(tuple(sorted(stated, key=_sort_key)), exposure)

    def of(self, kind: type[Kind]) -> list[tuple[str, Kind]]:
        """Return the conditions of one kind, each with its limit's name."""
        return [(limit.name, each) for limit, each in self.stated if isinstance(each, kind)]

    def excluded(self, count: int) -> Bools:
        """Mark the stocks that may not be held at all."""
        marks = np.zeros(count, dtype=bool)
        for _, bounds in self.of(Bounds):
            marks |= bounds.most <= 0
        return marks

    def unsellable(self, count: int) -> Bools:
        """Mark the stocks that may not be sold."""
        marks = np.zeros(count, dtype=bool)
        for _, bounds in self.of(TradeBounds):
            marks |= bounds.sale <= 0
        return marks

    @property
    def cash_allowance(self) -> float:
        """The share of the exposure that may be left in cash."""
        return self._tightest(CashAllowance) or 0.0

    @property
    def least_invested(self) -> float:
        """The share of the account that a cap on cash requires to be invested, if there is one."""
        return self.exposure * (1 - self.cash_allowance) if self.cash_allowance else -np.inf

    @property
    def short_allowance(self) -> float | None:
        """The share of the exposure that may be held short, if a limit states one."""
        return self._tightest(ShortAllowance)

    def _tightest(self, kind: type[CashAllowance | ShortAllowance]) -> float | None:
        least = None
        for _, each in self.stated:
            if isinstance(each, kind):
                least = each.most if least is None else min(least, each.most)
        return least

    def requirements(
        self, held: Floats, invested: float, drift: Drift | None = None
    ) -> list[Requirement]:
        """State the limits for a trade from `held`, to weights that sum to `invested`.

        With a `drift`, each is tightened by what prices may move it before the trade.
        """
        return [*_Translation(self, held, invested, drift).requirements()] if self.stated else []

    def readings(self, tickers: np.ndarray, weights: Floats, before: Floats) -> list[Reading]:
        """Measure each limit at `weights`, as traded to from `before`."""
        if not self.exposure:
            return []
        weights, before = weights / self.exposure, before / self.exposure
        return [
            reading
            for limit, condition in self.stated
            for reading in measure(limit.name, condition, tickers, weights, before)
        ]

    def conflict(self, eligible: Bools, stocks: float) -> tuple[list[Limit], bool]:
        """Return a minimal set of limits that cannot all be met, and whether `stocks` is in it.

        They are judged as for a first purchase, so what an account holds plays no part.
        """
        culprits = list(dict.fromkeys(limit for limit, _ in self.stated))
        if self._can_be_met(culprits, eligible, stocks):
            return [], False
        too_few = self._can_be_met(culprits, eligible, np.inf)
        for limit in culprits.copy():
            others = [other for other in culprits if other is not limit]
            if not self._can_be_met(others, eligible, stocks if too_few else np.inf):
                culprits = others
        return culprits, too_few

    def _can_be_met(self, limits: Sequence[Limit], eligible: Bools, stocks: float) -> bool:
        nothing = np.zeros(len(eligible))
        some = StatedLimits(
            tuple(
                each
                for each in self.stated
                if each.limit in limits and isinstance(each.condition, Bounds | Band)
            )
        )
        rules: list[Rule] = [PositionCount(eligible, most=stocks)]
        rules += [each.rule for each in some.requirements(nothing, 1.0)]
        # An allowance loosens the other limits, so it stays when they are left out.
        rules += [Invested(least=1 - self.cash_allowance, most=1)]
        short = self.short_allowance or 0.0
        if short:
            rules.append(Shorted(most=short))
        lower, upper = -short * eligible, (1 + short) * eligible
        needed = np.zeros(len(eligible), dtype=bool)
        for rule in rules:
            if isinstance(rule, WeightRange):
                upper, needed = np.minimum(upper, rule.upper), needed | (rule.lower > 0)
        if (needed & (upper <= 0)).any():
            return False
        programme = Programme(contenders(rules, nothing, lower, upper), nothing, lower, upper)
        programme.require(rules)
        try:
            programme.favourites(nothing)
        except Infeasible as error:
            return isinstance(error, Undecided)
        return True


class _Translation:
    """Gives each kind of condition its rules and their priorities."""

    def __init__(
        self, limits: StatedLimits, held: Floats, invested: float, drift: Drift | None
    ) -> None:
        self._limits, self._held, self._invested, self._drift = limits, held, invested, drift
        self._scale = limits.exposure
        self._no_floor = np.full(len(held), -np.inf)

    def requirements(self) -> Iterator[Requirement]:
        for limit, condition in self._limits.stated:
            for priority, rule in self._rules(condition):
                yield Requirement(_label(limit, condition), priority, rule)

    def _rules(self, condition: Condition) -> Iterator[tuple[Priority, Rule]]:
        if isinstance(condition, TradeBounds):
            # What may not be bought is not sold short either, since it could never be covered.
            sale, purchase = condition
            sale = np.where(purchase <= 0, np.minimum(sale, np.maximum(self._held, 0)), sale)
            yield Priority.FORBIDDEN, trade_range(self._held, sale, purchase)
        elif isinstance(condition, Bounds):
            yield from self._bounds(condition)
        elif isinstance(condition, Band):
            yield from self._band(condition)
        elif isinstance(condition, TurnoverCap):
            yield from self._turnover(condition.most * self._scale)
        elif isinstance(condition, ShortAllowance):
            yield from self._shorts(condition.most * self._scale)

    def _bounds(self, bounds: Bounds) -> Iterator[tuple[Priority, Rule]]:
        held, excluded = self._held, bounds.most <= 0
        if np.count_nonzero(excluded):
            reach = np.where(excluded, 0, np.inf)
            yield Priority.FORBIDDEN, WeightRange(np.minimum(-reach, held), np.maximum(reach, held))
            yield Priority.EXCLUSION, WeightRange(-reach, reach)
        capped = np.isfinite(bounds.most) & ~excluded
        ceilings = np.multiply(bounds.most, self._scale, out=-self._no_floor, where=capped)
        floors, has_floors = self._no_floor, np.count_nonzero(bounds.required)
        if has_floors:
            floors = np.where(bounds.required, self._required_weights, floors)
        shortest, has_shorts = self._no_floor, np.count_nonzero(bounds.least < 0)
        if has_shorts:
            is_bounded = np.isfinite(bounds.least) & (bounds.least < 0)
            shortest = np.multiply(bounds.least, self._scale, out=shortest.copy(), where=is_bounded)
            shortest = shortest.round(10)
        if self._drift is not None:
            floors, ceilings = self._drift.narrowed_weights(floors, ceilings)
            shortest = self._drift.narrowed_shorts(shortest) if has_shorts else shortest
        if is_bounded_each := has_shorts or np.count_nonzero(capped):
            no_further = WeightRange(np.minimum(shortest, held), np.maximum(ceilings, held))
            yield Priority.PURCHASES, no_further
        if has_floors or is_bounded_each:
            yield Priority.POSITIONS, WeightRange(np.maximum(floors, shortest), ceilings)
        if np.count_nonzero(optional := np.maximum(bounds.least, 0) * (bounds.required == 0)):
            yield Priority.POSITIONS, FloorIfHeld(optional * self._scale)

    def _shorts(self, cap: float) -> Iterator[tuple[Priority, Rule]]:
        """No short sale passes the cap, even to pay a withdrawal."""
        if self._drift is not None:
            cap = self._drift.narrowed_band(-1.0 * (self._held < 0), 0.0, cap)[1]
        no_more = max(cap, Shorted().value(self._held))
        yield Priority.STRATEGY, Shorted(most=no_more + _ROUNDING_ROOM)
        yield Priority.PURCHASES, Shorted(most=no_more)
        yield Priority.POSITIONS, Shorted(most=cap)

    @cached_property
    def _required_weights(self) -> Floats:
        """The weight at which each stock is held if it must be: its floor, or else a usual one."""
        every = [bounds for _, bounds in self._limits.of(Bounds)]
        floors = np.max([bounds.least for bounds in every], axis=0)
        ceilings = np.min([bounds.most for bounds in every], axis=0)
        usual = np.where((ceilings > 0) & (ceilings < LEAST_REQUIRED_WEIGHT), ceilings, np.inf)
        return self._scale * np.where(floors > 0, floors, np.minimum(usual, LEAST_REQUIRED_WEIGHT))

    def _band(self, band: Band) -> Iterator[tuple[Priority, Rule]]:
        exposures, held = band.exposures, self._held
        least, most = (b * self._scale if np.isfinite(b) else b for b in (band.least, band.most))
        if self._drift is not None:
            least, most = self._drift.narrowed_band(exposures, least, most)
        now = [float(exposures @ held)]
        if band.is_group:
            yield Priority.PURCHASES, WeightedSum(exposures, most=max(most, *now))
        elif held.sum() > 0:  # cash that waits to be invested only dilutes a trait
            now.append(now[0] * self._invested / float(held.sum()))
        no_worse = WeightedSum(exposures, least=min(least, *now), most=max(most, *now))
        yield Priority.NO_NEW_BREACH, no_worse
        yield Priority.BANDS, WeightedSum(exposures, least=least, most=most)

    def _turnover(self, cap: float) -> Iterator[tuple[Priority, Rule]]:
        """Investing cash, or raising it, is no turnover."""
        if self._drift is not None:
            cap = self._drift.narrowed_turnover(cap)
        inflow = self._invested - float(self._held.sum())
        yield Priority.TURNOVER, Sold(self._held, most=cap + max(-inflow, 0))
        yield Priority.TURNOVER, Bought(self._held, most=cap + max(inflow, 0))


def _label(limit: Limit, condition: Condition) -> str:
    return f"{limit.name} ({condition.name})" if isinstance(condition, Band) else limit.name


def _laid_out(limit: Limit, universe: Universe) -> Iterator[Stated]:
    for each in limit.conditions(universe):
        if isinstance(each, Bounds | TradeBounds):
            pairs = zip(each, type(each)(), strict=True)
            each = type(each)(*(universe.laid_out(*pair, limit.name) for pair in pairs))
        elif isinstance(each, Band):
            each = each._replace(exposures=universe.laid_out(each.exposures, 0, limit.name))
        yield Stated(limit, each)


def _sort_key(stated: Stated) -> tuple[str, bytes]:
    values = (np.asarray(value).tobytes() for value in stated.condition)
    return _label(*stated).casefold(), b"".join(values)
