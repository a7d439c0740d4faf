"""Walk-forward forecasts of any dated series, with any scikit-learn regressor."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.backtest.forecasts.predictors import known_predictors, missing_outcomes
from hilotrack.backtest.forecasts.problem import Choice, Fitted, ForecastProblem, Models
from hilotrack.backtest.forecasts.replay import Replay
from hilotrack.backtest.forecasts.scoring import score_intervals, score_points
from hilotrack.backtest.forecasts.settings import SeriesSettings
from hilotrack.core.errors import InputError
from hilotrack.signals.interval.intervals import Intervals
from hilotrack.signals.periods import end_dates


def walk_forward(
    models: Choice,
    predictors: pd.DataFrame | pd.Series,
    target: pd.Series | Intervals,
    *,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Forecast `target` from each of its dates in turn, and score against its historical mean.

    Date every value by when it was known, and shift nothing: the predictors on one date are paired
    with the target on the following ones. The result is `Forecasts`, or `IntervalForecasts` if the
    target is `Intervals`.

    Parameters
    ----------
    models : a scikit-learn regressor, or a list or a dict of them. The first one leads.
    predictors, target : indexed by dates or periods, which are matched by label.
    horizon : periods ahead; 1. Training stops this far back, so no unfinished outcome is used.
    cumulative : forecast the sum over the horizon (the default), or else only its last value.
        Intervals are summed bound by bound.
    lags : periods by which a predictor is published late.
    window : rows to train on; all by default.
    refit : periods between fits; 1.
    min_train : rows before the first forecast; 60, or the window if that is shorter.
    start, end : bounds on the targets. Earlier data still trains.
    """
    settings = SeriesSettings(**options)
    if not isinstance(target, pd.Series | Intervals):
        raise InputError("The target must be a pandas Series or Intervals, indexed by date.")
    series, given = _dated(target, "target"), _dated(predictors, "predictors")
    series = series.where(np.isfinite(series))
    earlier = given.index[given.index < series.index.min()]  # lags reach back into these
    given = pd.DataFrame(given).rename(columns=str).reindex(earlier.append(series.index))
    table, events = known_predictors(given, settings.lags, series.index, "The data")
    if (horizon := settings.horizon) >= len(series):
        raise InputError(f"The target has too little history for a horizon of {horizon}.")
    outcomes = (series.rolling(horizon).sum() if settings.cumulative else series).shift(-horizon)
    means = outcomes.dropna().rolling(settings.window or len(series), min_periods=1).mean()
    mean = means.reindex(series.index, method="ffill").shift(horizon)
    problem = ForecastProblem(
        source=str(target.name or "unnamed"),
        models=Models({"mean": mean}, {}, partial(Fitted, predictors=table, outcomes=outcomes)),
        actual=outcomes,
        targets=series.index.append(_next_dates(series.index, horizon))[horizon:],
        frequency="D",
        events=events + missing_outcomes(series),
        inputs=[series, table],
    )
    replay = Replay(problem, models, settings, progress)
    score = score_intervals if isinstance(target, Intervals) else score_points
    return score(replay, quantity="target")


def _dated(values: Any, what: str) -> Any:
    values = values.to_frame() if isinstance(values, Intervals) else values
    index = getattr(values, "index", None)
    if isinstance(index, pd.PeriodIndex):
        index = end_dates(index)
    if not isinstance(index, pd.DatetimeIndex) or index.hasnans:
        raise InputError(f"The {what} must be indexed by dates or periods.")
    if index.has_duplicates:
        raise InputError(f"{index[index.duplicated()][0]:%Y-%m-%d} occurs twice in the {what}.")
    try:
        return values.set_axis(index.tz_localize(None)).sort_index().astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must hold numbers: {error}") from error


def _next_dates(dates: pd.DatetimeIndex, count: int) -> pd.DatetimeIndex:
    """Continue the dates: by their own frequency, else by months, weekdays or their usual step."""
    step, frequency = dates.diff().median(), pd.DatetimeIndex(dates[-60:].values, freq="infer").freq
    if frequency is None and step.days >= 28:
        months = round(step.days / 30.4)
        following = pd.period_range(dates[-1], periods=count * months + 1, freq="M")
        return end_dates(following[months::months])
    frequency = frequency or ("B" if step.days == 1 else step)
    following = pd.date_range(dates[-1], periods=count + 1, freq=frequency)
    return following[following > dates[-1]][:count]
