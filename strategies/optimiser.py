"""A tracker's decision: its one problem, solved for the right number of stocks.

No trial leaves a trace. Each has a window of its own for its notices, and only the one that is
chosen passes them on.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.market.window import Window
from hilotrack.portfolio.combination import combine
from hilotrack.portfolio.constraints import TOLERANCE, Infeasible
from hilotrack.portfolio.drift import Drift
from hilotrack.portfolio.priorities import (
    Priority,
    Requirement,
    allowed_range,
    relax,
    shortfalls,
)
from hilotrack.portfolio.rules import Shorted, WeightRange
from hilotrack.strategies.budget import Budget
from hilotrack.strategies.problem import RELUCTANCE_UNIT, Problem
from hilotrack.strategies.restrictions import Policy, requirements
from hilotrack.strategies.situation import Situation
from hilotrack.strategies.sizing import stocks_for
from hilotrack.strategies.views import Views

if TYPE_CHECKING:
    from hilotrack.strategies.tracker import Tracker

_MOST_IDLE = 0.01
"""The share of an account that whole lots may leave in cash before another stock is added."""


@dataclass
class Trial:
    """The best weights under one policy."""

    weights: Floats
    policy: Policy
    required: list[Requirement]
    """As they were stated, before any was relaxed."""
    problem: Problem

    @cached_property
    def shortfalls(self) -> dict[Priority, float]:
        """By how much the weights miss each priority, in their order."""
        # Without any constraint, OLS weights need not sum to the share to invest.
        return shortfalls(self.required if self.problem.limited else [], self.weights)

    def misses_more_than(self, other: "Trial") -> bool:
        """Tell whether the highest priority at which two trials differ is met worse by this one."""
        return list(self.shortfalls.values()) > list(other.shortfalls.values())


class Optimiser:
    """Finds a tracker's weights for one account on one date."""

    def __init__(
        self,
        tracker: "Tracker",
        window: Window,
        situation: Situation,
        policy: Policy,
        views: Views | None = None,
        wanted: Floats | None = None,
    ) -> None:
        """`wanted` are weights to follow in place of the index."""
        self._views, self._wanted = views if views and views.differ else None, wanted
        self._tracker, self._window = tracker, window
        self._situation, self._policy = situation, policy
        self._is_limited = situation.is_restricted or tracker.has_limits
        self._start, self._drift = self._starting_weights(), self._drift_before_trade()
        self._sides = self._allowed_sides()

    def _allowed_sides(self) -> list[Requirement]:
        """Bound every weight: long only, unless the limits or the wanted weights have shorts."""
        policy, held = self._policy, self._situation.held
        allowance, most = policy.limits.short_allowance, max(policy.invested, 1.0)
        lower: Floats = np.zeros(len(held))
        if allowance:
            lower -= np.maximum(allowance * policy.limits.exposure, -held) * policy.eligible
            most -= lower.min()
        elif allowance is None and self._wanted is not None:
            lower -= np.maximum(-self._wanted, -held).clip(0) * policy.eligible
            most -= lower.sum()
        # Before a large withdrawal is raised, one holding can be more than all that will be left.
        sides = WeightRange(lower, np.maximum(most * policy.eligible, held))
        found = [Requirement("long only", Priority.STRATEGY, sides)]
        if allowance is None and self._wanted is not None and lower.any():
            # Without it, new shorts would be opened faster than the old ones are covered.
            in_all = Shorted(most=max(Shorted().value(self._wanted), Shorted().value(held)))
            found.append(Requirement("the strategy's shorts", Priority.STRATEGY, in_all))
        return found

    def best(self) -> Trial:
        """Solve for the setting `stocks`."""
        return self._with_count(self._policy, self._policy.stocks, may_relax=True)

    def for_target(self, target: float, is_met: bool) -> Trial:
        """Solve for the fewest stocks that meet a target error, which the holdings `is_met`."""
        if is_met and self._situation.state.tax is not None:
            found = self._sized(self._policy._replace(no_net_gain=True), target, None)
            if found and self._error(found) <= target:
                return found
        found = self._sized(self._policy, target, None)
        if found is None:
            largest = self.best()
            found = self._sized(self._policy, target, largest) or largest
        if (error := self._error(found)) > target:
            found.problem.window.notify(notices.TARGET_UNREACHABLE, error=error)
        return found

    def _sized(self, policy: Policy, target: float, largest: Trial | None) -> Trial | None:
        """Try counts that need nothing relaxed, or no more than the `largest` count needs."""

        @cache
        def trial(count: int) -> Trial | None:
            with suppress(Infeasible):
                found = self._with_count(policy, count, may_relax=largest is not None)
                if largest is None:
                    is_full = found.shortfalls[Priority.INVESTED] or not self._fits_in_lots(found)
                    return None if is_full else found
                return None if found.misses_more_than(largest) else found
            return None

        @cache
        def predicted(count: int) -> float:
            return self._error(found) if (found := trial(count)) else np.inf

        held = int(np.count_nonzero(self._situation.held * policy.counted()))
        halted = int(np.count_nonzero(self._situation.held * ~self._situation.priced))
        most = int(min(policy.stocks, len(self._window.names) + halted))
        return trial(stocks_for(target, predicted, held, most))

    def _fits_in_lots(self, trial: Trial) -> bool:
        """Tell whether its stocks, in whole lots under their ceilings, can take all the money."""
        situation, stocks = self._situation, np.flatnonzero(trial.weights > 0)
        if situation.state.fractional:
            return True
        history, held = situation.history, situation.held[stocks]
        lots = situation.terms.lots_of(history, stocks)
        steps = lots * history.quotes[stocks, situation.day] / situation.base
        ceilings = allowed_range(trial.required, len(trial.weights))[1][stocks]
        most = held + steps * np.floor((ceilings - held) / steps + 1e-9)
        return bool(most.sum() >= trial.weights[stocks].sum() - _MOST_IDLE)

    def _error(self, trial: Trial) -> float:
        return self._predicted(trial.weights)

    def _predicted(self, weights: Floats) -> float:
        """Predict the error of the invested part."""
        invested = self._situation.history.by_ticker(weights / (self._policy.invested or 1.0))
        return self._tracker.predicted_error(self._window, invested)

    def _with_count(self, policy: Policy, count: float, may_relax: bool) -> Trial:
        """A count forces no taxable gain, and no cash-only trade.

        An account that it would force either stays above it and opens no position, or sells down
        to it if that is better by the objective.
        """
        within = policy._replace(positions=count)
        if not self._situation.is_restricted or self._spared <= count:
            return self._solve(within, may_relax)
        above = self._solve(policy._replace(positions=self._spared, may_open=False), may_relax)
        if self._situation.mode == "rebalance":
            with suppress(Infeasible):
                other = self._solve(within, may_relax and any(above.shortfalls.values()))
                if not other.misses_more_than(above) and self._is_better(other, above):
                    return other
        return above

    @cached_property
    def _spared(self) -> int:
        """Count the positions that the number of stocks does not force to be sold."""
        situation, held = self._situation, self._situation.held
        positions = (held != 0) & self._policy.counted()
        if situation.mode == "cash-only" or np.count_nonzero(positions) <= 1:
            return int(np.count_nonzero(positions))
        if (tax := situation.state.tax) is None:
            return 0
        if (
            np.count_nonzero(positions) <= self._policy.stocks
            and self._tracker.target_error is None
        ):
            return 0
        higher = [e for e in requirements(situation, self._policy) if e.priority < Priority.COUNT]
        lower, upper = allowed_range(higher, len(held))
        is_taxable = (tax.taxes(situation.base).cost(held) > 0) | (
            tax.realised(situation.state.values) > 0
        )
        return int(np.count_nonzero(positions & (upper > 0) & (is_taxable | (lower > TOLERANCE))))

    def _is_better(self, trial: Trial, other: Trial) -> bool:
        theta = RELUCTANCE_UNIT * self._tracker.weighter.reluctance
        ours, theirs = trial.problem.objectives([trial.weights, other.weights], theta)
        return ours < theirs

    def _solve(self, policy: Policy, may_relax: bool) -> Trial:
        situation = self._situation
        required = requirements(situation, policy, self._drift)
        try:
            found = self._optimum(policy, required, required)
            if self._drift is not None and found.shortfalls[Priority.INVESTED]:
                required = requirements(situation, policy)  # the margins leave no cash idle
                return self._optimum(policy, required, required)
            return found
        except Infeasible:
            if not may_relax:
                raise
        required = requirements(situation, policy)
        relaxed, feasible = relax([*required, *self._sides], situation.held)
        return self._optimum(policy, required, relaxed, feasible)

    def _starting_weights(self) -> Floats:
        """Return the weights from which trades are priced.

        Where no rule tells one holding from another, timing trades them all in proportion,
        whichever stocks are chosen. Only what is traded beyond that has a price.
        """
        held, priced = self._situation.held, self._situation.priced
        if self._tracker.timing is None or self._is_limited or held[priced].sum() <= 0:
            return held
        tradable = max(self._policy.invested - held[~priced].sum(), 0)
        return np.where(priced, held * tradable / held[priced].sum(), held)

    def _drift_before_trade(self) -> Drift | None:
        situation, lag = self._situation, self._situation.request.lag
        has_limits = self._policy.limits.stated and situation.mode == "rebalance"
        if lag and has_limits and situation.held.any():
            return Drift(situation.history, situation.day, situation.held, lag)
        return None

    def _optimum(
        self,
        policy: Policy,
        required: list[Requirement],
        solved_for: list[Requirement],
        feasible: Floats | None = None,
    ) -> Trial:
        situation, tracker = self._situation, self._tracker
        combination = combine(
            [*solved_for, *self._sides],
            self._start,
            policy.eligible,
            situation.priced,
            feasible,
        )
        problem = Problem(
            window=self._window.without_events(),
            situation=situation,
            combination=combination,
            exposure=policy.limits.exposure,
            limited=self._is_limited,
            risk_model=tracker.risk_model,
            tracking_aversion=tracker.tracking_aversion,
            reluctance=tracker.weighter.reluctance,
            views=self._views,
            wanted=self._wanted,
        )
        try:
            weights = self._weights(problem)
        except Infeasible:
            if feasible is None:
                raise
            weights = self._weights_near(problem, feasible)
        return Trial(weights, policy, required, problem)

    def _weights(self, problem: Problem) -> Floats:
        constraints, tracker = problem.constraints, self._tracker
        nothing = constraints.required[:0]
        if constraints.budget <= TOLERANCE and not constraints.may_short:
            if (
                len(constraints.required)
                or min(constraints.gain_room(nothing), constraints.trade_room(nothing)) < -TOLERANCE
            ):
                raise Infeasible
            return problem.combination.fixed
        if (budget := tracker.tracking_budget) is None:
            return self._chosen_and_weighed(problem)
        if problem.views is not None:
            search = Budget(problem, budget, self._predicted)
            if fit := search.spent(tracker.selector, tracker.weighter):
                if not search.is_used_by(fit):
                    problem.window.notify(notices.BUDGET_UNUSED, error=fit.error)
                return fit.weights
        weights = self._chosen_and_weighed(replace(problem, views=None))
        if self._predicted(weights) > budget:
            problem.window.notify(notices.BUDGET_UNREACHABLE)
        return weights

    def _chosen_and_weighed(self, problem: Problem) -> Floats:
        chosen = problem.chosen_by(self._tracker.selector)
        return problem.combination.weights(chosen, self._tracker.weighter.weigh(problem, chosen))

    def _weights_near(self, problem: Problem, feasible: Floats) -> Floats:
        """Relaxed requirements can leave so little room that only the known stocks meet them."""
        constraints = problem.constraints
        chosen = np.union1d(
            feasible[problem.combination.stocks].nonzero()[0], constraints.uncounted
        )
        if len(chosen):
            with suppress(Infeasible):
                weights = self._tracker.weighter.weigh(problem, chosen)
                return problem.combination.weights(chosen, weights)
        problem.window.notify(notices.SOLVER_FALLBACK)
        return feasible
