"""Stopwatches, and the row that each benchmark reports."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Our time for a piece of work and, if there is one, a rival's for the same work."""

    work: str
    seconds: float
    rival: str = ""
    rival_seconds: float | None = None
    peak_mb: float | None = None
    note: str = ""


def best_times(*jobs: Callable[[], object], repeats: int = 5) -> list[float]:
    """Give each job's best time. They take turns, so that a busy machine slows all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


# A child inherits its parent's peak memory, so a small process starts the one that is measured.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def process(command: Sequence[object], status: int = 0, **environment: str) -> tuple[float, float]:
    """Run a whole process; give its seconds and its peak memory in MB."""
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, command)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != status:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def python(code: str) -> list[object]:
    """Give the command that runs `code` in a new interpreter."""
    return [sys.executable, "-c", code]


def hilotrack(*arguments: object) -> list[object]:
    """Give the command that runs the installed program."""
    return [Path(sys.executable).with_name("hilotrack"), *arguments]
