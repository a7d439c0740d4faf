"""Forecasts of the coming month's or week's low and high.

Every model forecasts the two bounds' offsets from the last close, which is the best guess of where
a price will be, and sees past intervals as offsets from that close too.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

from hilotrack.backtest.forecasts import inputs
from hilotrack.backtest.forecasts.interval_result import IntervalForecasts
from hilotrack.backtest.forecasts.periods import coming_periods
from hilotrack.backtest.forecasts.predictor_files import (
    Predictors,
    lags_of,
    published_series,
    with_changes,
)
from hilotrack.backtest.forecasts.problem import Average, Choice, Fitted, ForecastProblem, Models
from hilotrack.backtest.forecasts.replay import Replay
from hilotrack.backtest.forecasts.scoring import score_intervals
from hilotrack.backtest.forecasts.settings import IntervalSettings
from hilotrack.market.instrument import checked_prices
from hilotrack.market.loading import ReadOptions, Source
from hilotrack.signals import (
    IntervalLasso,
    IntervalNetwork,
    IntervalRegression,
    Intervals,
    IntervalSVR,
    TimeFolds,
    interval_table,
)
from hilotrack.signals.interval.benchmarks import BoundByBound, CentreRange
from hilotrack.signals.interval.nonlinear import (
    ConditionalRadius,
    IntervalPolynomial,
    IntervalTrees,
)
from hilotrack.signals.periods import end_dates, frequency_of
from hilotrack.signals.variance.forecast import smooth

_HALF_LIVES = {"fast volatility": 5, "volatility": 20, "slow volatility": 120}
_LATEST = "this period"


def forecast_interval(
    prices: Source = None,
    models: Choice = None,
    *,
    predictors: Predictors = (),
    reading: ReadOptions | None = None,
    progress: bool = False,
    **options: Any,
) -> IntervalForecasts:
    """Forecast each period's low and high from the last close of the period before.

    Parameters
    ----------
    prices : daily closes, with highs and lows if there are any, as a path or a pandas object.
        Without it, a built-in sample is used.
    models : built-in names and regressors with two outputs, in a list or a dict. The first leads.
    horizon : the periods over which the low and high are taken; 1.
    every : "month", or "week" ending on Friday.
    predictors : a list of files or pandas objects. One that is not daily goes in a pair with the
        days by which it is published after the week, month or quarter that it covers.
    levels : model prices rather than their logs, as prices at or below zero need.
    closes_only : forecast the lowest and highest close, though highs and lows are given.
    start, end : bounds on the targets. Earlier data still trains, back to `since`.
    window : periods to train on; all by default.
    refit : periods between fits; by default a month's worth, and a year's for trees and networks.
    min_train : periods before the first forecast; 36, or the window if that is shorter.
    trust_prices : take a move that looks like an unadjusted split or a wrong price as real.
    """
    settings, source = IntervalSettings(**options), inputs.source_name(prices)
    every, levels = settings.every, settings.levels
    if prices is None:
        from arch.data import wti

        source, prices = inputs.announce_sample("WTI oil prices, 1986 to 2019"), wti.load()
    quoted = inputs.daily_prices(prices, source, every, settings, reading)
    if settings.closes_only:
        quoted = quoted.drop(columns=["high", "low"], errors="ignore")
    coming, thin = coming_periods(quoted.index, every, source, settings.horizon)
    bars, events = checked_prices(quoted, source, settings.trust_prices, by_ratios=not levels)
    if not levels:
        inputs.refuse_non_positive(bars, source, "Pass --levels to model prices, not their logs.")
    elif (quoted["close"].pct_change().abs() > 0.2).mean() < 0.01:
        # Moves of a fifth are rare, so the price is far from zero, and its ratios show a split.
        checked_prices(quoted, source, settings.trust_prices)
    table, offsets, last = _design(bars if levels else np.log(bars), coming, settings)
    outside, unused = published_series(predictors, reading or ReadOptions())
    table, holes = with_changes(table, outside, coming.index)

    # Bounds are given as quoted at their origin, which no later dividend or split can change.
    close = quoted["close"][table.index]
    unit = (close / bars["close"][table.index]).fillna(1) if levels else 1

    def as_quoted(offsets: pd.DataFrame) -> pd.DataFrame:
        return offsets.mul(unit, axis=0).add(close if levels else np.log(close), axis=0)

    problem = ForecastProblem(
        source=source,
        models=_models(table, offsets, last, settings, bool(outside)),
        actual=as_quoted(offsets),
        targets=pd.DatetimeIndex(coming["target"][table.index]),
        frequency=frequency_of(every),
        restate=as_quoted,
        events=events + holes + thin + unused,
        inputs=[bars, *(each.values for each in outside.values())],
    )
    return score_intervals(
        Replay(problem, models, settings, progress),
        bounds="highs and lows" if "high" in bars else "closes",
        logs=not levels,
        predictor_lags=lags_of(outside),
    )


def _models(
    table: pd.DataFrame,
    offsets: pd.DataFrame,
    last: pd.DataFrame,
    settings: IntervalSettings,
    has_files: bool,
) -> Models:
    """List the interval models. A new one is an entry here."""
    month, year = (1, 12) if settings.every == "month" else (4, 52)
    lasso = partial(IntervalLasso, cv=TimeFolds(5, settings.horizon))
    fitted = partial(Fitted, predictors=table, outcomes=offsets, refit=month)
    scaled = partial(ConditionalRadius, volatilities=[*_HALF_LIVES, _LATEST])
    forest = RandomForestRegressor(min_samples_leaf=5, random_state=0)
    perceptron = MLPRegressor(
        hidden_layer_sizes=8, solver="lbfgs", alpha=10, max_iter=5000, random_state=0
    )
    usual = {
        # Past prices say little about direction, so the lasso has a say only with other predictors.
        "default": Average(["scaled", "lasso"] if has_files else ["scaled"]),
        "lasso": fitted(scaled(lasso())),
        "acix": fitted(IntervalRegression()),
        "trees": fitted(IntervalTrees(cv=TimeFolds(3, settings.horizon)), refit=year),
        "crm": fitted(CentreRange()),
        "ccrm": fitted(CentreRange(constrained=True)),
        "blu": fitted(BoundByBound()),
        "last": last,
        "offsets": fitted(DummyRegressor(), refit=1),
    }
    on_request = {
        "scaled": fitted(scaled()),
        "two-stage": fitted(scaled(lasso(kernel="two-stage"))),
        "lasso-bic": fitted(scaled(lasso(tuning="bic"))),
        "svr": fitted(scaled(IntervalSVR())),
        "network": fitted(scaled(IntervalNetwork()), refit=year),
        "polynomial": fitted(make_pipeline(IntervalPolynomial(), lasso())),
        "ridge": fitted(IntervalRegression(ridge=1.0)),
        "irf": fitted(BoundByBound(forest), refit=year),
        "imlp": fitted(BoundByBound(perceptron), refit=year),
    }
    return Models(usual, on_request, fitted)


def _design(
    bars: pd.DataFrame, coming: pd.DataFrame, settings: IntervalSettings
) -> tuple[pd.DataFrame, ...]:
    """Give, by origin, the price's own predictors, the coming offsets and those just past."""
    every = settings.every
    origins, closes = coming.index, bars["close"][coming.index]
    # A settlement price can lie outside the day's trades, so the close counts in both bounds.
    ranges = Intervals(bars.min(axis=1), bars.max(axis=1)).over(every).to_frame()
    spans = ranges.rolling(settings.horizon, min_periods=1).agg({"low": "min", "high": "max"})
    ends = end_dates(origins.to_period(frequency_of(every)))
    latest, last = (each.reindex(ends).set_axis(origins) for each in (ranges, spans))
    following = spans.reindex(coming["target"]).set_axis(origins).where(coming["whole"], axis=0)
    past = [
        Intervals.from_columns(latest.shift(lag).sub(closes, axis=0), name=name)
        for lag, name in enumerate([_LATEST, "period before"])
    ]
    squares = bars["close"].diff() ** 2
    spreads = [np.sqrt(smooth(squares, days))[origins] for days in _HALF_LIVES.values()]
    # As the interval [−σ, σ], a volatility can widen a forecast; as a point it could only move it.
    sizes = [Intervals(-each, each, name) for name, each in zip(_HALF_LIVES, spreads, strict=True)]
    offsets = (each.sub(closes, axis=0)[1:] for each in (following, last))
    return interval_table(*past, *sizes)[1:], *offsets
