"""Finished settings, a line of JSON each, so that an interrupted sweep can resume."""

import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from hilotrack.backtest.sweeps.batches import SweepJob, SweepOutcome
from hilotrack.core.errors import InputError, RunError
from hilotrack.core.results import provenance
from hilotrack.core.settings import Settings
from hilotrack.market.market import Market
from hilotrack.portfolio.conditions import Limit

_START = b'\n["'
_PARTS = ("figures", "sums", "squares", "so_far")


def key_of(market: Market, job: SweepJob) -> str:
    """Hash all that an outcome depends on: the prices, the settings, our version, a user's code."""
    settings = job.strategy.described() | job.rules.described()
    digest = hashlib.sha256(json.dumps(provenance("sweep", settings, market.fingerprint)).encode())
    for part in _own_code(job.strategy):
        digest.update(cloudpickle.dumps(part))  # of an importable function, only the name
        with suppress(OSError, TypeError):
            code = part if inspect.isfunction(part) else type(part)
            digest.update(Path(inspect.getfile(code)).read_bytes())
    return digest.hexdigest()


def _own_code(value: Any) -> Iterator[Any]:
    """Yield the functions, estimators and limits among some settings."""
    if isinstance(value, Settings | tuple):
        for each in dict(value).values() if isinstance(value, Settings) else value:
            yield from _own_code(each)
    elif callable(value) or hasattr(value, "fit") or isinstance(value, Limit):
        yield value


def read_checkpoint(path: Path) -> dict[str, SweepOutcome]:
    """Give the outcomes by key. A line that an interruption cut short is passed over."""
    outcomes = {}
    if path.exists():
        with path.open("rb") as lines:
            if not _START.startswith(lines.read(len(_START))):
                raise InputError(f"{path} is not a sweep's checkpoint. Name a new file.")
            lines.seek(0)
            for line in lines:
                with suppress(ValueError, TypeError):
                    key, figures, sums, squares, so_far = json.loads(line)
                    so_far = {name: np.array(values) for name, values in so_far.items()}
                    arrays = {"sums": np.array(sums), "squares": np.array(squares)}
                    outcomes[key] = {"figures": figures, "so_far": so_far, **arrays}
    return outcomes


def extend_checkpoint(path: Path, outcomes: Mapping[str, SweepOutcome]) -> None:
    """Add outcomes. Failures are left out, so that they are tried again."""
    lines = [
        "\n" + json.dumps([key, *(each[part] for part in _PARTS)], default=np.ndarray.tolist)
        for key, each in outcomes.items()
        if "error" not in each
    ]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(lines))
    except OSError as error:
        raise RunError(f"Could not record progress in {path}: {error.strerror}.") from error
