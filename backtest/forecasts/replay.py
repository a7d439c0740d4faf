"""The walk-forward replay: fit on what was known at an origin, forecast, and move on."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.base import clone

from hilotrack.backtest.forecasts import fitting
from hilotrack.backtest.forecasts.fitting import FittedModel, Step, StepResult, as_slice
from hilotrack.backtest.forecasts.predictors import known_rows
from hilotrack.backtest.forecasts.problem import (
    Average,
    Choice,
    Fitted,
    ForecastProblem,
    Model,
    Values,
)
from hilotrack.backtest.forecasts.settings import ReplaySettings
from hilotrack.core.arrays import Bools
from hilotrack.core.dates import span
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.core.progress import progress_bar
from hilotrack.core.threads import one_thread

_MOST_THREADS = 4  # more would only wait for the interpreter's lock


class Replay:
    """Runs the chosen models of a problem from each origin whose target is wanted.

    Attributes
    ----------
    forecasts, actual, targets : each model's forecasts, their outcomes and dates, by origin.
    fits : the last fit of each model that has an estimator.
    selection : for each model that selects, the share of its fits that kept each predictor.
    """

    def __init__(
        self, problem: ForecastProblem, choice: Choice, settings: ReplaySettings, progress: bool
    ) -> None:
        self.problem, self.settings, self._progress = problem, settings, progress
        ready = _trained(problem, settings.first_training, settings.horizon)
        self._origins = problem.actual.index[ready]
        self._wanted = _wanted(problem.targets[ready].to_period(problem.frequency), settings)
        origins = self._origins[self._wanted]
        self.actual = problem.actual.loc[origins]
        self.targets = problem.targets[ready][self._wanted]
        self.events = list(problem.events)
        self.fits: dict[str, FittedModel] = {}
        self.selection: dict[str, dict[str, float]] = {}
        chosen = problem.models.chosen(choice)
        self._models = problem.models.with_members(chosen)
        self._made = self._fit_all()
        self.forecasts = {
            name: problem.restate(self._forecast(name)).loc[origins] for name in chosen
        }

    def _forecast(self, name: str) -> Values:
        model: Model = self._made.get(name, self._models[name])
        if not isinstance(model, Average):
            return model
        total: Any = sum(map(self._forecast, model.members))
        return (total / len(model.members)).clip(lower=model.floor)

    def _fit_all(self) -> dict[str, Values]:
        """Start the compiled models on other threads, and meanwhile fit the rest on this one."""
        models = [(name, each) for name, each in self._models.items() if isinstance(each, Fitted)]
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        with fitting.noting_convergence(), one_thread():
            try:
                # The rarest fits are the longest: going first, they seldom wait for the lock.
                models.sort(key=lambda pair: -pair[1].refit)
                runs = {name: self._start(name, model, pool) for name, model in models}
                models.sort(key=lambda pair: pair[1].compiled)
                made = {name: self._finish(name, model, *runs[name]) for name, model in models}
            finally:
                pool.shutdown(cancel_futures=True)
        self.fits = {name: self.fits[name] for name in self._models if name in runs}
        return made

    def _start(self, name: str, model: Fitted, pool: Executor) -> tuple[Iterator[StepResult], int]:
        """Fit at every `refit`-th of *all* origins, so that `start` changes no forecast."""
        rows = model.predictors.index.get_indexer(self._origins)
        known = np.flatnonzero(known_rows(model.outcomes))
        gap = (model.horizon or self.settings.horizon) * model.rows_per_period
        window = (self.settings.window or len(known)) * model.rows_per_period
        refit = self.settings.refit or model.refit
        first, stop = self._wanted.start, self._wanted.stop
        steps = []
        for place in range(first - first % refit, stop, refit):
            train = known[: np.searchsorted(known, rows[place] - gap, side="right")][-window:]
            current = rows[max(place, first) : min(place + refit, stop)]
            origin, is_last = self._origins[place], place + refit >= stop
            steps.append(Step(origin, as_slice(train), as_slice(current), is_last))
        has_holes = bool(np.isnan(model.predictors.to_numpy()).any())
        unfitted = model._replace(estimator=clone(model.estimator))
        fit = partial(fitting.fit_step, name, unfitted, has_holes)
        return pool.map(fit, steps) if model.compiled else map(fit, steps), len(steps)

    def _finish(self, name: str, model: Fitted, run: Iterator[StepResult], count: int) -> Values:
        outcomes = list(progress_bar(run, name, self._progress, count))
        self.events += [
            Event(each.origin, name, "fit not converged", "Last estimate used.")
            for each in outcomes
            if not each.converged
        ]
        self.fits[name] = next(each.fit for each in outcomes if each.fit)
        if outcomes[-1].selected is not None:
            kept = Counter(predictor for each in outcomes for predictor in each.selected or ())
            self.selection[name] = {predictor: times / count for predictor, times in kept.items()}
        forecasts = self.actual.copy()
        forecasts[:] = np.concatenate([each.forecasts for each in outcomes])
        return forecasts if model.unit is None else forecasts * model.unit[forecasts.index]


def _trained(problem: ForecastProblem, fewest: int, horizon: int) -> Bools:
    """Mark the origins by which at least `fewest` outcomes are known."""
    known = known_rows(problem.actual)
    ready: Bools = (known.cumsum().shift(horizon) >= fewest).to_numpy()
    if not ready.any():
        raise InputError(
            f"{problem.source} has too little history: {known.sum()} usable periods, and the first "
            f"forecast needs {fewest + horizon - 1}. Give a longer history, or lower --min-train"
            + (" or --horizon." if horizon > 1 else ".")
        )
    return ready


def _wanted(targets: pd.PeriodIndex, settings: ReplaySettings) -> slice:
    """Select the target periods that overlap `start` to `end`."""
    first, last = span(settings.start) or targets[0], span(settings.end) or targets[-1]
    inside = (targets.end_time >= first.start_time) & (targets.start_time <= last.end_time)
    if not inside.any():
        raise InputError(
            f"No target lies between {settings.start or 'the start'} and "
            f"{settings.end or 'the end'}. After training, the data allows "
            f"{targets[0].start_time:%Y-%m-%d} to {targets[-1].end_time:%Y-%m-%d}. Change --start "
            "or --end, or lower --min-train."
        )
    places = np.flatnonzero(inside)
    return slice(places[0], places[-1] + 1)
