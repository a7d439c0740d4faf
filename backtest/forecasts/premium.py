"""Forecasts of the log excess return over the coming month or months."""

from functools import partial
from typing import Any

import pandas as pd

from hilotrack.backtest.forecasts.estimators import bagged_pretest, boosted_trees
from hilotrack.backtest.forecasts.inputs import since_date
from hilotrack.backtest.forecasts.point_result import Forecasts
from hilotrack.backtest.forecasts.predictor_files import (
    Predictors,
    lags_of,
    latest_table,
    published_series,
)
from hilotrack.backtest.forecasts.predictors import known_predictors, missing_outcomes
from hilotrack.backtest.forecasts.premium_data import PremiumData, read_premium
from hilotrack.backtest.forecasts.problem import Average, Choice, Fitted, ForecastProblem, Models
from hilotrack.backtest.forecasts.replay import Replay
from hilotrack.backtest.forecasts.scoring import score_points
from hilotrack.backtest.forecasts.settings import PremiumSettings
from hilotrack.core.errors import InputError
from hilotrack.market.loading import ReadOptions, Source
from hilotrack.signals import BoostedFactors, CombinedRegressions, ShrinkageRegression, reset_test
from hilotrack.signals.periods import end_dates
from hilotrack.signals.regression.combination import COMBINATIONS
from hilotrack.signals.regression.linear import HistoricalMean, LeastSquares
from hilotrack.signals.regression.shrinkage import RULES


def forecast_premium(
    data: Source = None,
    models: Choice = None,
    *,
    predictors: Predictors = (),
    reading: ReadOptions | None = None,
    progress: bool = False,
    **options: Any,
) -> Forecasts:
    """Forecast the equity premium from what was known at each month's end.

    Parameters
    ----------
    data : Goyal and Welch's file, or a monthly table with the premium and its predictors, as a
        path or a DataFrame. Without it, a built-in sample is used.
    models : built-in names and scikit-learn regressors, in a list or a dict. The first one leads.
    predictors : a list of further files or pandas objects. One that is not daily goes in a pair
        with the days by which it is published after the week, month or quarter that it covers.
    horizon : the months whose sum is forecast; 1.
    start, end : bounds on the targets. Earlier data still trains, back to `since`.
    target : the column of log excess returns in your own table; "premium" by default.
    lags : months by which a predictor is published late.
    academic_timing : take Goyal and Welch's dividends and earnings as known at once.
    window : months to train on; all by default.
    refit : months between fits; by default 12 for trees and boosting, and 1 for the rest.
    min_train : months before the first forecast; 120, or the window if that is shorter.
    """
    settings, reading = PremiumSettings(**options), reading or ReadOptions()
    source, known, events = read_premium(data, settings, reading)
    premium, horizon = since_date(known.premium, settings.since, source), settings.horizon
    if horizon >= len(premium):
        raise InputError(f"{source} has too little history for a horizon of {horizon} months.")
    outside, unused = published_series(predictors, reading, known.predictors.columns)
    given = known.predictors.join(latest_table(outside, known.predictors.index))
    table, holes = known_predictors(given, settings.lags, premium.index, source)
    # A file that starts later keeps its column, so that later data changes no model's form.
    table = table.reindex(columns=[name for name in given if name in table or name in outside])
    outcomes = sum(premium.shift(-months) for months in range(1, horizon + 1))
    problem = ForecastProblem(
        source=source,
        models=_models(known, table, outcomes, settings),
        actual=outcomes,
        targets=end_dates(premium.index.to_period("M") + horizon),
        frequency="M",
        events=events + unused + holes + missing_outcomes(premium),
        inputs=[premium, table],
    )
    replay = Replay(problem, models, settings, progress)
    seen = table[problem.targets <= replay.targets[-1]]
    linearity = reset_test(seen.fillna(seen.mean()).fillna(0), outcomes, horizon)
    return score_points(
        replay,
        variance=horizon * premium.rolling(60, min_periods=12).var(),
        findings={"misspecification_p": linearity.p_value},
        quantity="premium",
        predictor_lags=lags_of(outside),
    )


def _models(
    known: PremiumData, table: pd.DataFrame, outcomes: pd.Series, settings: PremiumSettings
) -> Models:
    """List the premium models. A new one is an entry here."""
    fitted = partial(Fitted, predictors=table, outcomes=outcomes)
    horizon = settings.horizon
    shrinkage = partial(ShrinkageRegression, horizon=horizon)
    bagging = bagged_pretest(horizon, table.shape[1], room=settings.fewest_rows // 8)
    # The default averages the forecasts that theory restrains; freer ones fit mostly noise.
    signs = {name: sign for name, sign in known.signs.items() if name in table}
    restrained = {"restricted": fitted(CombinedRegressions(signs=signs, non_negative=True))}
    if known.sum_of_parts is not None:
        restrained["sum-of-parts"] = horizon * known.sum_of_parts.fillna(0)
    usual = {
        "default": Average(list(restrained), floor=0),
        "trees": fitted(boosted_trees(horizon), refit=12, compiled=True),
        "boosting": fitted(BoostedFactors(horizon=horizon), refit=12),
        "bagging": fitted(bagging, compiled=True),
        "shrinkage": fitted(shrinkage()),
        **restrained,
        "combination": fitted(CombinedRegressions()),
        "all-predictors": fitted(LeastSquares()),
        "mean": fitted(HistoricalMean()),
    }
    on_request = {
        "trees-absolute": fitted(boosted_trees(horizon, "absolute"), refit=12, compiled=True),
        "boosting-aic": fitted(BoostedFactors(criterion="aic", horizon=horizon), refit=12),
        "boosting-predictors": fitted(BoostedFactors(None, horizon=horizon), refit=12),
        **{f"combination-{how}": fitted(CombinedRegressions(how)) for how in COMBINATIONS[1:]},
        **{f"shrinkage-{rule}": fitted(shrinkage(rule)) for rule in RULES[1:]},
        **{f"only-{x}": Fitted(CombinedRegressions(), table[[x]], outcomes) for x in table},
    }
    return Models(usual, on_request, fitted)
