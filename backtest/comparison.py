"""Several strategies on the same dates, and whether their differences could be luck."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.backtest.comparison_result import INDEX, Comparison
from hilotrack.backtest.luck import CONFIDENCE, behind_winner, resampled_errors
from hilotrack.backtest.rules import Rules
from hilotrack.backtest.scoring import Score
from hilotrack.backtest.simulator import Run, simulate
from hilotrack.core.errors import InputError
from hilotrack.core.events import count_events
from hilotrack.core.results import provenance
from hilotrack.market.market import Market, checked_market
from hilotrack.reports.like_for_like import BASIS
from hilotrack.strategies.building import (
    StrategyLike,
    applicable,
    check_names,
    label_of,
    make_strategy,
    split_settings,
)

_FIGURES = ("tracking_error", "mad", "rms", "tracking_difference", "turnover", "costs", "invested")


def compare(
    market: Market,
    strategies: Iterable[StrategyLike] | Mapping[str, StrategyLike],
    *,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Backtest strategies under one set of rules, and test the winner against each other.

    Give a mapping to name them. A setting such as `stocks` goes to those strategies that have it.
    """
    named = _named(strategies)
    check_names(settings, Rules)
    built = [make_strategy(strategy) for strategy in named.values()]
    runs = [
        Run(checked_market(market), *split_settings(one, applicable(one, settings, built), Rules))
        for one in built
    ]
    simulate(runs, progress)
    results = {name: Score(run).result() for name, run in zip(named, runs, strict=True)}

    summaries = {name: result.summary() for name, result in results.items()}
    first = next(iter(summaries.values()))
    returns = pd.DataFrame({name: result.returns["portfolio"] for name, result in results.items()})
    index = next(iter(results.values())).returns["index"]
    table = pd.DataFrame([{key: each[key] for key in _FIGURES} for each in summaries.values()])
    table.insert(0, "strategy", list(named))
    errors = resampled_errors(returns.sub(index, axis=0).to_numpy(), first["periods_per_year"])
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    table["error_low"], table["error_high"] = np.quantile(errors, tails, axis=0)
    table["gap"] = table["tracking_error"] - first["tracking_error"]
    table["gap_low"], table["gap_high"] = np.quantile(errors - errors[:, :1], tails, axis=0)
    table = table.join(behind_winner(table["tracking_error"], errors))
    table["dividend_part"] = np.array([each["dividend_part"] for each in summaries.values()], float)

    events = _merged({name: result.events for name, result in results.items()})
    rules = runs[0].rules.described()
    own_settings = {
        name: {key: value for key, value in summary["settings"].items() if key not in rules}
        for name, summary in summaries.items()
    }
    figures = {
        "strategies": table.to_dict("records"),
        **{key: first[key] for key in ("market", "start", "end", "days", *BASIS)},
        "events": count_events(events["kind"]),
        **provenance("compare", rules | {"strategies": own_settings}, market.fingerprint),
    }
    dividends = pd.DataFrame({name: result.dividends for name, result in results.items()})
    tables = {
        "results": table,
        "returns": returns.assign(**{INDEX: index}).reset_index(),
        "dividends": dividends.reset_index(),
        "events": events,
    }
    return Comparison(figures, tables)


def _named(
    strategies: Iterable[StrategyLike] | Mapping[str, StrategyLike],
) -> dict[str, StrategyLike]:
    if isinstance(strategies, Mapping):
        named = {str(name): strategy for name, strategy in strategies.items()}
    else:
        named, seen = {}, Counter({"date": 1, INDEX: 1})
        for strategy in [] if isinstance(strategies, str) else strategies:
            seen[name := label_of(strategy)] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = strategy
    if len(named) < 2:
        raise InputError("A comparison needs at least two strategies.")
    return named


def _merged(events: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """List each event once, with the strategies that met it."""
    table = pd.concat(each.assign(strategies=name) for name, each in events.items())
    grouped = table.groupby(["date", "ticker", "kind", "detail"], as_index=False, dropna=False)
    merged = grouped["strategies"].agg(lambda s: "all" if len(s) >= len(events) else ", ".join(s))
    return merged.astype({"strategies": str})
