"""The unit of work of a sweep: some settings that are walked together and share their models."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hilotrack.backtest.rules import Rules
from hilotrack.backtest.scoring import Score
from hilotrack.backtest.simulator import Run, simulate
from hilotrack.core.arrays import Ints
from hilotrack.core.errors import error_text
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.market import Market
from hilotrack.strategies.strategy import Strategy

_LARGEST_BATCH = 30


class SweepJob(NamedTuple):
    """One setting, and its row in the results."""

    row: int
    strategy: Strategy
    rules: Rules


SweepOutcome = dict[str, Any]
"""A setting's `error`; or its `figures`, those `so_far` at each month's decision, and the `sums`
and `squares` of its monthly errors."""


def batched(jobs: Sequence[SweepJob], workers: int) -> list[list[SweepJob]]:
    """Group the settings that have the same windows, in batches enough to keep all workers busy.

    A large batch shares more of its models. The last ones are smaller, so that all end together.
    """
    groups: dict[tuple[Any, ...], list[SweepJob]] = defaultdict(list)
    for job in jobs:
        groups[job.rules.train, job.rules.hold, job.rules.start].append(job)
    batches, left = [], len(jobs)
    for group in groups.values():
        # The largest k goes first: its LARS path then serves the rest.
        group.sort(key=lambda job: -(getattr(job.strategy, "stocks", None) or 0))
        size = min(_LARGEST_BATCH, math.ceil(max(left, len(jobs) / 3) / workers))
        count = math.ceil(len(group) / size)
        batches += [group[start::count] for start in range(count)]
        left -= len(group)
    return batches


def run_batch(market: Market, jobs: Sequence[SweepJob]) -> dict[int, SweepOutcome]:
    """Give the outcome of each job. One that fails does not stop the others."""
    outcomes: dict[int, SweepOutcome] = {}
    rows: dict[Run, int] = {}
    for job in jobs:
        try:
            rows[Run(market, job.strategy, job.rules, reported=False)] = job.row
        except Exception as error:
            outcomes[job.row] = failure(error)
    simulate(list(rows), on_error=lambda run, error: outcomes.update({rows[run]: failure(error)}))
    for run, row in rows.items():
        try:
            outcomes[row] = outcomes.get(row) or _measured(run)
        except Exception as error:
            outcomes[row] = failure(error)
    return outcomes


def failure(error: BaseException) -> SweepOutcome:
    """Give the outcome of a setting that could not be run."""
    return {"error": error_text(error)}


def month_starts(days: int, per_year: int) -> range:
    """Cut the scored days into stretches of about a month."""
    return range(0, days, periods_per_month(per_year))


def reviews(days: int, per_year: int, lag: int) -> Ints:
    """Count the returns that are known when each later month's trade is decided."""
    counts = np.array(month_starts(days, per_year)[1:], int) - lag
    return counts[counts > 1]


def _measured(run: Run) -> SweepOutcome:
    score = Score(run)
    span = len(score.active), run.market.history.periods_per_year
    starts = month_starts(*span)
    return {
        "figures": score.headline(),
        "so_far": score.so_far(reviews(*span, run.rules.lag)),
        "sums": np.add.reduceat(score.active, starts),
        "squares": np.add.reduceat(score.active**2, starts),
    }
