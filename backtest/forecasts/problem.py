"""What a replay is given: the outcomes to forecast, and the models that may forecast them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from hilotrack.core.errors import InputError, unknown
from hilotrack.core.events import Event

Choice: TypeAlias = str | Iterable[Any] | Mapping[str, Any] | BaseEstimator | None
"""Built-in names, scikit-learn regressors and pairs of a name and either: one, a list or a dict."""

Values: TypeAlias = pd.Series | pd.DataFrame
"""Points, or lows and highs, by the date from which they are forecast."""


class Fitted(NamedTuple):
    """An estimator and its data. Row t of `outcomes` is what row t of `predictors` forecasts."""

    estimator: Any
    predictors: pd.DataFrame
    outcomes: Values
    refit: int = 1
    """Origins between fits, unless the settings say otherwise."""
    rows_per_period: int = 1
    unit: pd.Series | None = None
    """What the outcomes were divided by, and so the forecasts are multiplied by."""
    horizon: int | None = None
    """Periods until one of `outcomes` is known, if that is not the run's horizon."""
    compiled: bool = False
    """Whether a fit runs mostly outside the interpreter, and so gains from a thread."""


class Average(NamedTuple):
    """The mean of other models' forecasts."""

    members: list[str]
    floor: float = -np.inf


Model: TypeAlias = Fitted | Average | Values | InputError
"""A fixed rule is given by its forecasts, and a model that the data cannot serve by the error."""


class Models(NamedTuple):
    """A forecast's models by name. The last of the usual ones is the benchmark."""

    usual: Mapping[str, Model]
    on_request: Mapping[str, Model]
    own: Callable[[Any], Fitted]
    """Gives a user's estimator its data."""

    @property
    def benchmark(self) -> str:
        """The model that all others are scored against."""
        return list(self.usual)[-1]

    def chosen(self, choice: Choice) -> dict[str, Model]:
        """Give the models that were asked for, or else the usual ones, with the benchmark."""
        built_in, chosen = {**self.usual, **self.on_request}, {}
        usual = [name for name, model in self.usual.items() if not isinstance(model, InputError)]
        spelled = {name.lower(): name for name in built_in}
        for label, each in _labelled(choice) or [(None, name) for name in usual]:
            if isinstance(each, str):
                if (name := spelled.get(each.lower())) is None:
                    raise unknown("model", each, built_in)
                if isinstance(model := built_in[name], InputError):
                    raise model
                if label in (None, each, name):
                    chosen[name] = model
                    continue
            elif hasattr(each, "fit") and not isinstance(each, type):
                model = self.own(each)
            else:
                raise InputError(
                    f"Give a model's name or a regressor such as Ridge(), not {each!r}."
                )
            name = type(each).__name__ if label is None else str(label)
            if name in built_in or name in chosen:
                raise InputError(f"The model name {name!r} is taken. Choose another, in a dict.")
            chosen[name] = model
        return chosen | {self.benchmark: self.usual[self.benchmark]}

    def with_members(self, chosen: Mapping[str, Model]) -> dict[str, Model]:
        """Add the models that the averages among `chosen` are made of."""
        needed = dict(chosen)
        for model in chosen.values():
            if isinstance(model, Average):
                needed |= self.chosen(model.members)
        return needed


def _labelled(choice: Choice) -> list[tuple[Any, Any]]:
    """Give each model that was asked for, after the user's name for it or None."""
    if isinstance(choice, Mapping):
        return list(choice.items())
    several = isinstance(choice, Iterable) and not (
        isinstance(choice, str) or hasattr(choice, "fit")
    )
    given = [] if choice is None else list(choice) if several else [choice]
    return [each if isinstance(each, tuple) and len(each) == 2 else (None, each) for each in given]


@dataclass(frozen=True, kw_only=True)
class ForecastProblem:
    """A quantity to forecast. An origin is a date from which a forecast can be made."""

    source: str
    models: Models
    actual: Values
    """The outcome that follows each origin; NaN where it is not known."""
    targets: pd.DatetimeIndex
    """The date of each outcome."""
    frequency: str
    """pandas' code for the period that a target stands for."""
    restate: Callable[[Values], Values] = lambda forecasts: forecasts
    """Turns the models' forecasts into the terms of `actual`."""
    events: list[Event]
    inputs: list[Values]
    """The data that the result depends on, for its hash."""
