"""Spending a tracking budget: the least γ at which the predicted error is within it.

The error jumps where the stocks change, so γ is found twice: roughly, choosing the stocks anew at
each trial, and then closely, for the weights of those stocks alone.
"""

from collections.abc import Callable
from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.strategies.problem import Problem, Selector, Weighter

_ROUGHLY, _CLOSELY = 0.85, 0.995
"""Of the budget: an error between this and all of it ends a search."""
_MOST_CHOICES, _MOST_WEIGHINGS = 5, 12
_LONGEST_STEP, _REACH = log(20), log(2000)
"""In ln γ: of one step, and from the first guess."""
_USUAL_SLOPE = -0.5
"""Of ln error against ln γ."""
_USUAL_TRANSFER = 0.6


class Fit(NamedTuple):
    """The portfolio at one γ."""

    log_aversion: float
    chosen: Ints
    weights: Floats
    """Of every stock of the market."""
    error: float


class Budget:
    """The search for one problem with views. `predicted` gives the error of any weights."""

    def __init__(
        self, problem: Problem, budget: float, predicted: Callable[[Floats], float]
    ) -> None:
        self._problem, self._budget, self._predicted = problem, budget, predicted
        self._guess, self._slope = self._first_guess(), _USUAL_SLOPE

    def spent(self, selector: Selector, weighter: Weighter) -> Fit | None:
        """Return the boldest weights within the budget, or None if none were found."""

        def weighed(level: float, chosen: Ints) -> Fit:
            problem = self._problem.at(exp(level))
            weights = problem.combination.weights(chosen, weighter.weigh(problem, chosen))
            return Fit(level, chosen, weights, max(self._predicted(weights), 1e-12))

        def chosen_anew(level: float, suggested: Ints | None) -> Fit:
            return weighed(level, self._problem.at(exp(level), suggested).chosen_by(selector))

        first = chosen_anew(self._guess, None)
        rough = self._searched(first, chosen_anew, _ROUGHLY, _MOST_CHOICES)
        if rough.error > self._budget:
            return None
        return self._searched(rough, weighed, _CLOSELY, _MOST_WEIGHINGS)

    def is_used_by(self, fit: Fit) -> bool:
        """Tell whether the budget is what limits some weights."""
        return fit.error > 0.95 * self._budget

    def _first_guess(self) -> float:
        """Without constraints, the error is the information ratio over 2γ."""
        problem = self._problem
        assert problem.views is not None
        variances = problem.risk.diagonal[: len(problem.window.names)]
        squares = np.sort(problem.views.active**2 / variances)[-max(problem.max_positions, 1) :]
        ratio = sqrt(squares.sum() / problem.window.periods_per_year)
        return log(_USUAL_TRANSFER * ratio / (2 * self._budget))

    def _searched(
        self, fit: Fit, trial: Callable[[float, Ints], Fit], least_used: float, most_trials: int
    ) -> Fit:
        """Return the fit with the least γ that is within the budget, or else the last one.

        The secant method takes the steps, within a bracket once there is one.
        """
        aim, within, too_low = (1 + least_used) / 2 * self._budget, None, -np.inf
        for trials in range(most_trials + 1):
            if fit.error > self._budget:
                too_low = fit.log_aversion
            else:
                within = fit
            if trials == most_trials or least_used <= fit.error / self._budget <= 1:
                break
            step = np.clip(log(aim / fit.error) / self._slope, -_LONGEST_STEP, _LONGEST_STEP)
            level = float(
                np.clip(fit.log_aversion + step, self._guess - _REACH, self._guess + _REACH)
            )
            if within is not None and not too_low < level <= within.log_aversion:
                level = (too_low + within.log_aversion) / 2
            if abs(level - fit.log_aversion) < 1e-6:
                break
            before, fit = fit, trial(level, fit.chosen)
            slope = log(fit.error / before.error) / (level - before.log_aversion)
            self._slope = min(slope, -1e-3)
        return within or fit
