"""One fit of a replay: train on some rows, forecast from others, and say what went wrong."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from hilotrack.backtest.forecasts.predictors import fill_with_means
from hilotrack.backtest.forecasts.problem import Fitted
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError, RunError

_this_thread = threading.local()


class Step(NamedTuple):
    """The rows that one fit trains on, and those that it forecasts from."""

    origin: pd.Timestamp
    train: Ints | slice
    current: Ints | slice
    is_last: bool


class FittedModel(NamedTuple):
    """A fitted estimator, without any wrapper, and the rows that it saw."""

    estimator: Any
    training: pd.DataFrame


class StepResult(NamedTuple):
    """What is kept of a step. Only the last one keeps its `fit`."""

    origin: pd.Timestamp
    forecasts: Floats
    converged: bool
    selected: list[str] | None
    fit: FittedModel | None


def as_slice(rows: Ints) -> Ints | slice:
    """Give ascending rows as a slice if they have no gap, which spares pandas a copy."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and np.ptp(rows) < len(rows) else rows


def fit_step(name: str, model: Fitted, has_holes: bool, step: Step) -> StepResult:
    """Fit a copy of the model's unfitted estimator. Call it within `noting_convergence`."""
    training, current = model.predictors.iloc[step.train], model.predictors.iloc[step.current]
    if has_holes:
        training, current = fill_with_means(training, current)
    _this_thread.converged = True
    try:
        fitted = deepcopy(model.estimator).fit(training, model.outcomes.iloc[step.train])
        forecasts = np.asarray(fitted.predict(current), dtype=float)
        if not np.isfinite(forecasts).all():
            raise RunError("it gave no finite forecast.")
        forecasts = forecasts.reshape(len(current), *model.outcomes.shape[1:])
    except (ValueError, ArithmeticError, RuntimeError) as error:
        kind = InputError if isinstance(error, InputError) else RunError
        raise kind(f"Model {name} failed on {step.origin:%Y-%m-%d}: {error}") from error
    inner = getattr(fitted, "estimator_", fitted)
    fit = FittedModel(inner, training) if step.is_last else None
    selected = getattr(inner, "selected_", None)
    return StepResult(step.origin, forecasts, _this_thread.converged, selected, fit)


@contextmanager
def noting_convergence() -> Iterator[None]:
    """Have a `ConvergenceWarning` mark the fit that is running on its thread. Others are shown."""
    with warnings.catch_warnings(action="always", category=ConvergenceWarning):
        show = warnings.showwarning

        def note(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if issubclass(category, ConvergenceWarning):
                _this_thread.converged = False
            else:
                show(message, category, *place)

        warnings.showwarning = note  # type: ignore[assignment]
        yield
