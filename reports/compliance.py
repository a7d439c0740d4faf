"""Where each limit stood after each day's trades, and why any was broken."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.results import number_text
from hilotrack.core.tables import Table
from hilotrack.market.history import History
from hilotrack.portfolio.compliance import Reading
from hilotrack.portfolio.limits import Limits

Readings = Sequence[tuple[int, Sequence[Reading]]]

_BINDING = 5e-4
"""A limit binds within this much of its bound, or this share of a bound above 1."""


def limit_counts(readings: Readings) -> dict[str, int]:
    """Give the entry of `summary.json`."""
    found = [each for _, day in readings for each in day]
    return {
        "limits": len({each.limit.split(" (")[0] for each in found}),
        "checks": len(found),
        "breaches": sum(not each.met for each in found),
    }


def limits_table(history: History, readings: Readings) -> Table:
    """Give the columns of `limits.csv`."""
    return _columns(history, [(day, each) for day, found in readings for each in found])


def breaches_table(history: History, readings: Readings) -> Table:
    """List the breaches, each with its cause."""
    broken = [(day, each) for day, found in readings for each in found if not each.met]
    columns = _columns(history, broken)
    del columns["met"]
    return columns | {
        "ticker": np.array([each.ticker for _, each in broken], object),
        "cause": np.array([each.explanation for _, each in broken], object),
        "passive": np.array([each.passive for _, each in broken], bool),
    }


def room(limits: pd.DataFrame) -> pd.Series:
    """Give each reading's distance from its bound, which is negative in a breach."""
    return (limits["bound"] - limits["value"]).abs() * np.where(limits["met"], 1, -1)


def binds(limits: pd.DataFrame) -> pd.Series:
    """Mark the readings that are met with no room to spare."""
    return limits["met"] & (room(limits) <= _BINDING * limits["bound"].abs().clip(lower=1))


def limit_texts(table: pd.DataFrame, column: str) -> list[str]:
    """Format a column in each limit's unit: a share of the portfolio, or a trait's own."""
    shares = set(Limits.model_fields) - {"exposure_bands"}
    return [
        number_text(value, ".2%" if name.split(" (")[0] in shares else ",.3f")
        for name, value in zip(table["limit"], table[column], strict=True)
    ]


def _columns(history: History, rows: Sequence[tuple[int, Reading]]) -> dict[str, Any]:
    fields = {"limit": object, "bound": float, "value": float, "met": bool}
    return {"date": history.dates.to_numpy()[np.array([day for day, _ in rows], int)]} | {
        name: np.array([getattr(each, name) for _, each in rows], kind)
        for name, kind in fields.items()
    }
