"""Spending a tracking budget: the least γ at which the predicted error is within it.

The stocks depend on γ, and the γ that meets the budget depends on the stocks. So the two are found
in turn, until they agree.
"""

from collections.abc import Callable
from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.strategies.problem import Problem, Selector, Weighter

_LEAST_USED = 0.995
"""Of the budget: an error between this and all of it ends the search."""
_MOST_ROUNDS, _MOST_STEPS = 4, 14
_AGREEMENT, _LONGEST_STEP, _REACH = log(1.5), log(8), log(2000)
"""Distances in ln γ: within which two agree, of one step, and from the first guess."""
_USUAL_SLOPE = -0.5
"""Of ln error against ln γ."""
_USUAL_TRANSFER = 0.5


class Fit(NamedTuple):
    """The weights of one set at one γ."""

    log_aversion: float
    weights: Floats
    """Of every stock of the market."""
    error: float


class Budget:
    """The search for one problem with views. `predicted` gives the error of any weights."""

    def __init__(
        self, problem: Problem, budget: float, predicted: Callable[[Floats], float]
    ) -> None:
        self._problem, self._budget, self._predicted = problem, budget, predicted
        self._guess = self._first_guess()

    def spent(self, selector: Selector, weighter: Weighter) -> Fit | None:
        """Return the best weights within the budget, or None if none were found."""
        level, too_low, too_high, fits = self._guess, -np.inf, np.inf, []
        for _ in range(_MOST_ROUNDS):
            problem = self._problem.at(exp(level))
            chosen = problem.chosen_by(selector)
            fit = self._fitted(chosen, weighter, level)
            if fit.error <= self._budget:
                fits.append(fit)
            if abs(fit.log_aversion - level) < _AGREEMENT:
                break
            if fit.log_aversion > level:
                too_low = level
            else:
                too_high = level
            level = float(np.clip(fit.log_aversion, level - _LONGEST_STEP, level + _LONGEST_STEP))
            if not too_low + _AGREEMENT / 2 < level < too_high - _AGREEMENT / 2:
                level = (too_low + too_high) / 2
        return max(fits, key=self._net_return, default=None)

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

    def _fitted(self, chosen: Ints, weighter: Weighter, level: float) -> Fit:
        """Find γ for one set, by the secant method within a bracket."""

        def at(level: float) -> Fit:
            problem = self._problem.at(exp(level))
            weights = problem.combination.weights(chosen, weighter.weigh(problem, chosen))
            return Fit(level, weights, max(self._predicted(weights), 1e-12))

        aim, slope = (1 + _LEAST_USED) / 2 * self._budget, _USUAL_SLOPE
        fit, within, too_low, too_high = at(level), None, -np.inf, np.inf
        for _ in range(_MOST_STEPS):
            if fit.error > self._budget:
                too_low = fit.log_aversion
            else:
                within, too_high = fit, fit.log_aversion
                if fit.error >= _LEAST_USED * self._budget:
                    break
            step = np.clip(log(aim / fit.error) / slope, -_LONGEST_STEP, _LONGEST_STEP)
            level = float(
                np.clip(fit.log_aversion + step, self._guess - _REACH, self._guess + _REACH)
            )
            if np.isfinite(too_high - too_low) and not too_low < level < too_high:
                level = (too_low + too_high) / 2
            if abs(level - fit.log_aversion) < 1e-6:
                break
            before, fit = fit, at(level)
            slope = min(log(fit.error / before.error) / (level - before.log_aversion), -1e-6)
        return within or fit

    def _net_return(self, fit: Fit) -> float:
        """Return the expected return after costs, in the units of one γ."""
        problem = self._problem.at(exp(self._guess - _REACH))
        weights = np.pad(
            fit.weights[problem.combination.stocks], (0, len(problem.constraints.cash))
        )
        return -problem.costs_and_tax.total(weights, problem.constraints.held)
