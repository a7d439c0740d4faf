"""The front door to a sweep."""

import itertools
import logging
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.backtest.rules import Rules
from hilotrack.backtest.sweeps.batches import SweepJob, SweepOutcome, failure, month_starts
from hilotrack.backtest.sweeps.checkpoint import extend_checkpoint, key_of, read_checkpoint
from hilotrack.backtest.sweeps.hindsight import choose_from_past
from hilotrack.backtest.sweeps.result import Sweep
from hilotrack.backtest.sweeps.workers import on_cluster, on_this_machine
from hilotrack.core.errors import InputError
from hilotrack.core.progress import progress_bar
from hilotrack.core.results import provenance
from hilotrack.core.settings import describe
from hilotrack.market.market import Market, checked_market
from hilotrack.strategies.building import (
    StrategyLike,
    applicable,
    check_names,
    label_of,
    make_strategy,
    split_settings,
)

MOST_SETTINGS = 10_000


def sweep(
    market: Market,
    grid: Mapping[str, Collection[Any]],
    strategy: StrategyLike = "sparse",
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = False,
    **settings: Any,
) -> Sweep:
    """Backtest every combination in `grid`, on the dates that all of them share.

    `grid` maps `strategy`, or any setting of `track`, to the values to try; `settings` hold for
    all. `jobs` counts processes (-1 for all cores), and `scheduler` is a Dask address. Finished
    settings are added to the file `checkpoint`, from which a later call resumes.
    """
    points = _points(grid, settings)
    if jobs == 0:
        raise InputError("--jobs must be at least 1, or -1 for all cores.")
    work, outcomes = _plan(checked_market(market), points, strategy, settings)
    _run(market, work, outcomes, jobs, scheduler, checkpoint, progress)
    good = [row for row in range(len(points)) if "error" not in outcomes[row]]
    if not good:
        raise InputError(f"Every setting failed. The first: {outcomes[0]['error']}")

    starts = {job.row: pd.Timestamp(job.rules.start).as_unit("us") for job in work}
    rows = [
        {
            **{name: _label(name, value) for name, value in point.items()},
            **outcomes[row].get("figures", {}),
            "start": starts.get(row, pd.NaT),
            "error": outcomes[row].get("error", ""),
        }
        for row, point in enumerate(points)
    ]
    table = pd.DataFrame(rows, columns=list(rows[good[0]]))
    table = table.astype({name: str for name in table if table[name].dtype == object})
    rules, per_year = work[0].rules, market.history.periods_per_year
    dates = market.dates[rules.first_trade(market) + 1 : rules.last_day(market) + 1]
    days = np.diff(month_starts(len(dates), per_year), append=len(dates))
    sums, squares = (np.array([outcomes[row][key] for row in good]) for key in ("sums", "squares"))
    recorded = {name: [_label(name, value) for value in values] for name, values in grid.items()}
    fixed: dict[str, Any] = {} if "strategy" in grid else {"strategy": label_of(strategy)}
    fixed |= {
        name: value for name, value in rules.described().items() if name not in (*grid, "start")
    }
    figures = {
        "best": rows[table["tracking_error"].idxmin()],
        "chosen_from_past": choose_from_past(sums, squares, days, per_year),
        "count": len(points),
        "failed": len(points) - len(good),
        "market": market.name,
        "start": f"{dates[0]:%Y-%m-%d}",
        "end": f"{dates[-1]:%Y-%m-%d}",
        **provenance("sweep", {"grid": recorded} | fixed | describe(settings), market.fingerprint),
    }
    figures["best"]["start"] = f"{figures['best']['start']:%Y-%m-%d}"
    ran = [(job, outcomes[job.row]["so_far"]) for job in work if "error" not in outcomes[job.row]]
    return Sweep(figures, {"results": table}, market, ran)


def _points(grid: Mapping[str, Collection[Any]], fixed: Collection[str]) -> list[dict[str, Any]]:
    check_names([name for name in (*grid, *fixed) if name != "strategy"], Rules)
    if not grid:
        raise InputError("There is nothing to sweep. List some values, as in --stocks 5,10,20.")
    for name, values in grid.items():
        if name in ("start", "end"):
            raise InputError(f"{name} cannot be swept: all settings are scored on the same dates.")
        if (
            name in fixed
            or isinstance(values, str)
            or not isinstance(values, Collection)
            or not len(values)
        ):
            raise InputError(f"Give {name} once, as a list of the values to try.")
    if (count := math.prod(map(len, grid.values()))) > MOST_SETTINGS:
        raise InputError(f"The grid has {count:,} settings, and the limit is {MOST_SETTINGS:,}.")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _plan(
    market: Market, points: list[dict[str, Any]], strategy: StrategyLike, fixed: dict[str, Any]
) -> tuple[list[SweepJob], dict[int, SweepOutcome]]:
    """Build each valid setting, started so that all make their first trade on the same day."""
    jobs, failures, day, swept = [], {}, 0, []
    for each in {id(p["strategy"]): p["strategy"] for p in points if "strategy" in p}.values():
        with suppress(InputError):  # its own rows will say why
            swept.append(make_strategy(each))
    for row, point in enumerate(points):
        settings = fixed | point
        try:
            built = make_strategy(settings.pop("strategy", strategy))
            job = SweepJob(row, *split_settings(built, applicable(built, settings, swept), Rules))
            day = max(day, job.rules.first_trade(market))
            jobs.append(job)
        except InputError as error:
            failures[row] = failure(error)
    started = (job.rules.changed(start=market.dates[day - job.rules.lag]) for job in jobs)
    return [job._replace(rules=rules) for job, rules in zip(jobs, started, strict=True)], failures


def _run(
    market: Market,
    work: list[SweepJob],
    outcomes: dict[int, SweepOutcome],
    jobs: int,
    scheduler: str | None,
    checkpoint: str | PathLike[str] | None,
    progress: bool,
) -> None:
    """Add the outcome of each job, from the checkpoint or by running it."""
    keys = {}
    if checkpoint is not None:
        keys, known = (
            {job.row: key_of(market, job) for job in work},
            read_checkpoint(Path(checkpoint)),
        )
        if resumed := {row: known[key] for row, key in keys.items() if key in known}:
            logging.getLogger("hilotrack").info(f"Resuming: {len(resumed)} settings are done.")
            outcomes |= resumed
    if not (left := [job for job in work if job.row not in outcomes]):
        return
    batches = (
        on_cluster(market, left, scheduler) if scheduler else on_this_machine(market, left, jobs)
    )
    finished = (pair for batch in batches for pair in batch.items())
    for row, outcome in progress_bar(finished, "Settings", progress, len(left)):
        outcomes[row] = outcome
        if checkpoint is not None:
            extend_checkpoint(Path(checkpoint), {keys[row]: outcome})


def _label(name: str, value: Any) -> Any:
    if name == "strategy":
        return label_of(value)
    label = describe(value.item() if isinstance(value, np.generic) else value)
    return label if isinstance(label, int | float | str) else str(label)
