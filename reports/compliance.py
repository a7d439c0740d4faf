"""Where each limit stood after each day's trades, and why any was broken."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.events import Event
from hilotrack.core.results import number_text
from hilotrack.core.tables import Table
from hilotrack.market.history import History
from hilotrack.portfolio.limits import Limits
from hilotrack.portfolio.mandate import Reading

Readings = Sequence[tuple[int, Sequence[Reading]]]

_BINDING = 5e-4
"""A limit binds within this much of its bound, or this share of a bound above 1."""
_BLOCKED = ("halt", "not traded")
# By the opening words of a "limit broken" event, whose figures the table already has.
_CAUSES = {
    "In whole shares": "The targets met it, but whole shares at the day's prices did not.",
    "At the prices of the trade": "The targets met it, but prices moved before the trade.",
    "Since a stock lost its price": "The targets met it, but a stock could then not be traded.",
    "Not every stock can be traded freely": "Limits on trading kept the targets from meeting it.",
}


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


def breaches_table(
    history: History, readings: Readings, events: Iterable[Event], lag: int
) -> Table:
    """List the breaches, each with what the events since its decision give as the cause."""
    broken = [(day, each) for day, found in readings for each in found if not each.met]
    by_date = defaultdict(list)
    for event in events if broken else ():
        by_date[event.date].append(event)
    causes = [
        _cause(each, [e for date in history.dates[day - lag : day + 1] for e in by_date[date]])
        for day, each in broken
    ]
    columns = _columns(history, broken)
    del columns["met"]
    return columns | {
        "ticker": np.array([each.ticker for _, each in broken], object),
        "cause": np.array(causes, object),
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


def _cause(breach: Reading, events: Sequence[Event]) -> str:
    blocked = sorted({each.ticker for each in events if each.kind in _BLOCKED})
    halts = f"{', '.join(blocked)} had no price, and could not be traded." * bool(blocked)
    reasons = {
        each.kind: each.detail
        for each in events
        if (each.kind == "limit broken" and f" {breach.limit} " in each.detail)
        or (each.kind == "turnover cap exceeded" and breach.limit == "max_turnover")
    }
    if detail := reasons.get("turnover cap exceeded"):
        return f"The cap gave way {detail[0].lower()}{detail[1:]}"
    detail = reasons.get("limit broken", "")
    cause = f"{_CAUSES.get(detail.split(',')[0], detail)} {halts}".strip()
    return cause or "The targets were already past it."
