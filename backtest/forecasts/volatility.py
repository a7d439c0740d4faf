"""Forecasts of the sum of squared daily log returns over the coming month or months."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hilotrack.backtest.forecasts import inputs
from hilotrack.backtest.forecasts.estimators import bagged_pretest, boosted_trees
from hilotrack.backtest.forecasts.implied import implied_variance
from hilotrack.backtest.forecasts.periods import coming_periods
from hilotrack.backtest.forecasts.point_result import Forecasts
from hilotrack.backtest.forecasts.predictor_files import (
    Lagged,
    Predictors,
    lags_of,
    latest_table,
    published_series,
)
from hilotrack.backtest.forecasts.predictors import LONGEST_FILL, bridge_holes
from hilotrack.backtest.forecasts.problem import Choice, Fitted, ForecastProblem, Model, Models
from hilotrack.backtest.forecasts.replay import Replay
from hilotrack.backtest.forecasts.scoring import score_points
from hilotrack.backtest.forecasts.settings import VolatilitySettings
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.market.instrument import checked_prices
from hilotrack.market.loading import ReadOptions, Source
from hilotrack.signals import Garch, ImpliedBlend, LogTarget, ShrinkageRegression
from hilotrack.signals.variance.estimators import VarianceRegression, har_terms
from hilotrack.signals.variance.forecast import MONTH, SIGNALS, DailyVariance, daily_variance
from hilotrack.signals.variance.garch import recent_returns

_RISKMETRICS_DECAY = 0.94


def forecast_volatility(
    prices: Source = None,
    models: Choice = None,
    *,
    predictors: Predictors = (),
    implied: Lagged = None,
    reading: ReadOptions | None = None,
    progress: bool = False,
    **options: Any,
) -> Forecasts:
    """Forecast the coming variance from each month's last close.

    Parameters
    ----------
    prices : daily closes, with highs and lows if there are any, as a path or a pandas object.
        Without it, a built-in sample is used.
    models : built-in names and scikit-learn regressors, in a list or a dict. The first one leads.
        A regressor is fitted to the log of coming over recent variance.
    predictors : a list of files or pandas objects. One that is not daily goes in a pair with the
        days by which it is published after the week, month or quarter that it covers.
    implied : a yearly implied volatility such as the VIX, given as one predictor is.
    horizon : the months whose variance is forecast; 1.
    start, end : bounds on the targets. Earlier data still trains, back to `since`.
    window : months to train on; all by default.
    refit : months between fits; by default 12 for trees and GARCH, and 1 for the rest.
    min_train : months before the first forecast; 24.
    trust_prices : take a move that looks like an unadjusted split or a wrong price as real.
    """
    settings, source = VolatilitySettings(**options), inputs.source_name(prices)
    reading = reading or ReadOptions()
    if prices is None:
        from arch.data import sp500

        source, prices = inputs.announce_sample("S&P 500, 1999 to 2018"), sp500.load()
    bars = inputs.daily_prices(prices, source, "month", settings, reading)
    remedy = "Remove that row, or avoid it with --since or --end."
    inputs.refuse_non_positive(bars[["close"]], source, remedy)
    coming, thin = coming_periods(bars.index, "month", source, settings.horizon)
    bars, events = checked_prices(bars, source, settings.trust_prices)
    daily = daily_variance(bars)
    coming = coming[coming.index.isin(daily.returns.dropna().index)]
    realised = (daily.returns**2).resample("ME").sum()
    realised = sum(realised.shift(months) for months in range(settings.horizon))
    actual = coming["target"].map(realised).where(coming["whole"])
    outside, unused = published_series(predictors, reading, [*SIGNALS, "implied"])
    ranks, holes = _normal_scores(latest_table(outside, daily.returns.index), coming.index)
    daily, events = daily._replace(signals=daily.signals.join(ranks)), events + unused + holes
    used = [bars, *(each.values for each in outside.values())]
    about: dict[str, Any] = {"predictor_lags": lags_of(outside)}
    quoted = None
    if implied is not None:
        quoted, lag, gaps = implied_variance(implied, daily.returns, reading)
        file = inputs.source_name(implied[0] if isinstance(implied, tuple) else implied)
        used, events = [*used, quoted], events + gaps
        about |= {"implied": file, "implied_lag": lag}
    has_ranges = "high" in bars and (bars["high"] > bars["low"]).any()
    problem = ForecastProblem(
        source=source,
        models=_models(daily, actual / coming["days"], quoted, settings, has_ranges, source),
        actual=actual,
        targets=pd.DatetimeIndex(coming["target"]),
        frequency="M",
        restate=lambda per_day: np.maximum(per_day, 1e-16) * coming["days"],
        events=events + thin,
        inputs=used,
    )
    return score_points(Replay(problem, models, settings, progress), quantity="volatility", **about)


def _normal_scores(table: pd.DataFrame, origins: pd.Index) -> tuple[pd.DataFrame, list[Event]]:
    """Give each daily value's rank in its own past, as a normal score, and record the holes.

    The models forecast a logarithm, which one wild value in any other unit would blow up.
    """
    holes = bridge_holes(table.loc[origins], "its median")[1]
    past = table.ffill(limit=LONGEST_FILL * MONTH).expanding()
    return ndtri((past.rank() - 0.5) / past.count()).fillna(0), holes


def _models(
    daily: DailyVariance,
    coming: pd.Series,
    implied: pd.Series | None,
    settings: VolatilitySettings,
    has_ranges: bool,
    source: str,
) -> Models:
    """List the models of the `coming` variance a day. A new one is an entry here.

    The default and GARCH learn from every day; the others from month ends.
    """
    horizon = settings.horizon
    squares, ends, days = daily.returns**2, coming.index, horizon * MONTH
    signals, ratios = daily.signals, coming / daily.recent[ends]
    every_day = partial(
        Fitted,
        outcomes=daily.coming_ratios(days),
        rows_per_period=MONTH,
        unit=daily.recent,
        compiled=True,
    )
    defaults: dict[str, Model] = {"default": every_day(VarianceRegression(horizon), signals)}
    alone: Model = InputError("The implied model needs --implied FILE.")
    if implied is not None:
        blended = signals.assign(implied=(implied / daily.recent).fillna(0))
        defaults = {
            "default": every_day(ImpliedBlend(horizon=horizon), blended),
            "no-implied": defaults["default"],
        }
        alone = every_day(ImpliedBlend(weight=1, horizon=horizon), blended)
        signals = signals.assign(implied=np.log(implied / daily.recent))

    def on_signals(estimator: Any, **how: Any) -> Fitted:
        return Fitted(LogTarget(estimator), signals.loc[ends], ratios, unit=daily.recent, **how)

    def garch(asymmetric: bool) -> Fitted:
        model, lagged = Garch(asymmetric, days=days), recent_returns(daily.returns)
        return Fitted(model, lagged, squares, 12, MONTH, horizon=1, compiled=True)

    room = max(settings.fewest_rows // 2, len(SIGNALS))
    bagging = bagged_pretest(horizon, signals.shape[1], room)
    usual: dict[str, Model] = {
        **defaults,
        "trees": on_signals(boosted_trees(horizon), refit=12, compiled=True),
        "bagging": on_signals(bagging, compiled=True),
        "shrinkage": on_signals(ShrinkageRegression(horizon=horizon)),
        "har": Fitted(LogTarget(), har_terms(squares).loc[ends], coming),
        "range": Fitted(LogTarget(), har_terms(daily.ranges).loc[ends], coming),
        "ewma": squares.ewm(alpha=1 - _RISKMETRICS_DECAY).mean()[ends],
        "garch": garch(asymmetric=False),
        "gjr-garch": garch(asymmetric=True),
    }
    if not has_ranges:
        usual["range"] = InputError(f"The range model needs highs and lows, and {source} has none.")
    return Models(usual, {"implied": alone}, on_signals)
