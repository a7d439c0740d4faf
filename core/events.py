"""The record of everything that would otherwise happen silently."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.notices import INDEX_HOLDS_CASH, UNKNOWN_NAME, Notice

_STANDING = {INDEX_HOLDS_CASH.name, UNKNOWN_NAME.name}
"""Kinds that every window finds anew. Tables have only the first for each ticker."""


class Event(NamedTuple):
    """One thing that happened. `ticker` is empty when it concerns no single stock or series."""

    date: pd.Timestamp
    ticker: str
    kind: str
    detail: str


def event_columns(events: Iterable[Event | Notice]) -> dict[str, np.ndarray]:
    """Give the columns of a table of events in date order."""
    dates, *texts = list(zip(*_reported(events), strict=True)) or [()] * len(Event._fields)
    columns = [
        np.array([date.asm8 for date in dates], "M8[us]"),
        *(np.array(t, object) for t in texts),
    ]
    return dict(zip(Event._fields, columns, strict=True))


def _reported(events: Iterable[Event | Notice]) -> list[Event]:
    ordered = sorted(Event(each.date, each.ticker, each.kind, each.detail) for each in events)
    seen, reported = set(), []
    for event in ordered:
        if event.kind not in _STANDING or (event.kind, event.ticker) not in seen:
            seen.add((event.kind, event.ticker))
            reported.append(event)
    return reported


def event_table(events: Iterable[Event | Notice]) -> pd.DataFrame:
    """Tabulate events in date order."""
    return pd.DataFrame(event_columns(events)).astype(dict.fromkeys(Event._fields[1:], str))


def count_events(kinds: Iterable[str]) -> dict[str, int]:
    """Count events by their kinds, the commonest first."""
    counts = Counter({kind: 1 if kind in _STANDING else n for kind, n in Counter(kinds).items()})
    return dict(counts.most_common())


def describe_counts(counts: dict[str, int]) -> str:
    """Put event counts in one line of a summary."""
    return ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
