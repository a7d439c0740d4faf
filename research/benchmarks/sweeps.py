"""Sweeps: the cost of a setting, the gain from a second process, and memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hilotrack as ht
from research.benchmarks.timing import Row, best_times, hilotrack, process

GRID = {"stocks": range(5, 25), "train": [125, 250, 375]}
SETTINGS = 60


def one_by_one(market: ht.Market, strategy: str) -> None:
    """Run the grid as single backtests."""
    for train in GRID["train"]:
        for stocks in GRID["stocks"]:
            ht.track(
                market, strategy, stocks=stocks, train=train, start=market.dates[375]
            ).summary()


def run(data: Path) -> Iterator[Row]:
    """Time the grid in Python, and as a whole process."""
    market = ht.load(data / "sp100")
    for strategy in ("sparse", "interval-lasso"):
        jobs = partial(ht.sweep, market, GRID, strategy), partial(one_by_one, market, strategy)
        ours, singles = (seconds / SETTINGS for seconds in best_times(*jobs, repeats=3))
        yield Row(f"a setting of 60, `{strategy}`", ours, "its single backtest", singles)

    for name in ("sp100", "sp500"):
        job = partial(ht.sweep, ht.load(data / name), GRID)
        one, two = best_times(job, partial(job, jobs=2), repeats=3)
        yield Row(f"60 settings on {name}, `jobs=2`", two, "one job", one, note=f"{two / one:.2f}")

    commands = {"sp100": "5..24", "sp500": ",".join(map(str, range(10, 201, 10)))}
    for name, stocks in commands.items():
        command = hilotrack("sweep", data / name, "--stocks", stocks, "--train", "125,250,375")
        with TemporaryDirectory() as out:
            (one, peak), (two, _) = (process([*command, "--jobs", n, "--out", out]) for n in (1, 2))
        work = f"`sweep`, 60 settings on {name}, `--jobs 2`"
        yield Row(work, two, "one job", one, peak, note=f"{two / one:.2f}")
