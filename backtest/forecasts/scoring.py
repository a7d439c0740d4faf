"""From a replay to its result: the forecasts, their scores, and what the last fits found."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.backtest.forecasts.fitting import FittedModel
from hilotrack.backtest.forecasts.interval_result import IntervalForecasts
from hilotrack.backtest.forecasts.point_result import Forecasts, model_losses
from hilotrack.backtest.forecasts.replay import Replay
from hilotrack.core.events import Event, event_table
from hilotrack.core.results import provenance
from hilotrack.signals import BoostedTrees, Intervals, interval_scores, scores
from hilotrack.signals.interval.regression import LinearIntervals

_CURVES = 4


def score_points(
    replay: Replay,
    *,
    quantity: str,
    variance: pd.Series | None = None,
    findings: dict[str, float] | None = None,
    **about: Any,
) -> Forecasts:
    """Score a replay. For a premium, `variance` sizes the positions behind the CE gain.

    The summary holds `findings` as figures, and `about` among its settings.
    """
    forecasts, actual = pd.DataFrame(replay.forecasts), replay.actual
    horizon, benchmark = replay.settings.horizon, forecasts[replay.problem.models.benchmark]
    loss = model_losses(forecasts, actual, quantity)
    confidence = scores.model_confidence_set(loss, horizon)
    rows = []
    for name, forecast in forecasts.items():
        test = scores.diebold_mariano(loss[name], loss[benchmark.name], horizon)
        row = {
            "model": name,
            "r2": scores.out_of_sample_r2(actual, forecast, benchmark),
            "rmse": np.sqrt(((actual - forecast) ** 2).mean()),
            "diebold_mariano_p": test.p_value,
            "confidence_set_p": confidence[name],
        }
        if quantity == "volatility":
            row["qlike"] = loss[name].mean()
        else:
            row["clark_west_p"] = scores.clark_west(actual, forecast, benchmark, horizon).p_value
        if variance is not None:
            row["certainty_equivalent_gain"] = scores.certainty_equivalent_gain(
                actual, forecast, benchmark, variance, periods_per_year=12 / horizon
            )
        rows.append(row)
    columns = {name: {"forecast": each, "actual": actual} for name, each in forecasts.items()}
    tables = _tables(replay, columns, pd.DataFrame(rows), replay.events) | _influence(replay.fits)
    figures = _figures("forecast", replay, quantity=quantity, **about)
    return Forecasts(figures | (findings or {}), tables)


def score_intervals(replay: Replay, **about: Any) -> IntervalForecasts:
    """Score a replay of lows and highs, which are logs if `about` says so."""
    priced = np.exp if about.get("logs") else np.positive
    actual = Intervals(*(bound for _, bound in replay.actual.items()))
    forecasts, columns, events = {}, {}, list(replay.events)
    for name, bounds in replay.forecasts.items():
        low, high = (bound for _, bound in bounds.items())
        forecasts[name] = Intervals(low, high).repaired()
        # Our estimators have made the repair already, which leaves no width.
        for origin in bounds.index[(low >= high) & (name in replay.fits)]:
            events.append(Event(origin, name, "bounds crossed", "Both were set to the midpoint."))
        ours, outcome = forecasts[name].to_frame(), actual.to_frame()
        columns[name] = priced(ours.add_prefix("forecast_").join(outcome.add_prefix("actual_")))
    benchmark, horizon = replay.problem.models.benchmark, replay.settings.horizon
    criteria = interval_scores(actual, forecasts, benchmark, horizon=horizon).reset_index()
    tables = _tables(replay, columns, criteria, events)
    coefficients = {
        name: pd.Series(model.coef_, model.predictor_names_)
        for name, (model, _) in replay.fits.items()
        if isinstance(model, LinearIntervals)
    }
    if coefficients:
        tables["coefficients"] = pd.DataFrame(coefficients).rename_axis("predictor").reset_index()
    if coefficients and replay.selection:
        shares = pd.DataFrame(replay.selection).reindex(tables["coefficients"]["predictor"])
        tables["selection"] = shares.fillna(0).astype(float).reset_index()
    return IntervalForecasts(_figures("interval-forecast", replay, **about), tables)


def _figures(kind: str, replay: Replay, **about: Any) -> dict[str, Any]:
    """Record what was run. `about` is kept among the settings."""
    digest = sha256()
    for table in map(pd.DataFrame, replay.problem.inputs):
        digest.update(repr(table.columns.tolist()).encode())
        digest.update(table.index.as_unit("s").asi8.tobytes())
        digest.update(table.to_numpy(dtype=float).tobytes())
    about |= {"source": replay.problem.source, "benchmark": replay.problem.models.benchmark}
    settings = about | replay.settings.described() | {"models": list(replay.forecasts)}
    return provenance(kind, settings, digest.hexdigest())


def _tables(
    replay: Replay, columns: dict[str, Any], scored: pd.DataFrame, events: list[Event]
) -> dict[str, pd.DataFrame]:
    """Give the tables of every result. `columns` holds each model's forecasts and outcomes."""
    dates = {"origin": replay.actual.index.as_unit("us"), "target": replay.targets.as_unit("us")}
    parts = [pd.DataFrame({**dates, "model": name, **each}) for name, each in columns.items()]
    forecasts = pd.concat(parts, ignore_index=True)
    return {"forecasts": forecasts, "scores": scored, "events": event_table(events)}


def _influence(fits: Mapping[str, FittedModel]) -> dict[str, pd.DataFrame]:
    """Ask the last fit of each model that can tell which predictors it used."""
    shares, tables = {}, {}
    for name, (model, training) in fits.items():
        if hasattr(model, "inclusion_"):
            shares[name] = model.inclusion_
        elif isinstance(model, BoostedTrees):
            shares = {name: model.influence_ / 100} | shares
            tables["dependence"] = _dependence(model, training)
    if shares:
        table = pd.DataFrame(shares).sort_values(next(iter(shares)), ascending=False, kind="stable")
        tables["influence"] = table.rename_axis("predictor").reset_index()
    return tables


def _dependence(trees: BoostedTrees, training: pd.DataFrame) -> pd.DataFrame:
    curves = []
    for name in trees.influence_.nlargest(_CURVES).index:
        curve = trees.partial_dependence(training, name)
        below = np.searchsorted(np.sort(training[name]), curve.index, side="right")
        columns = {"value": curve.index, "percentile": 100 * below / len(training)}
        curves.append(pd.DataFrame({"predictor": name, **columns, "forecast": curve.to_numpy()}))
    return pd.concat(curves, ignore_index=True)
