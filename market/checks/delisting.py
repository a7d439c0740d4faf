"""Delisting returns, which become part of a stock's last price."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hilotrack.core.bars import Bars
from hilotrack.core.dates import Days
from hilotrack.market.checks.findings import Findings


class Delisting(NamedTuple):
    """What holders got, as a return on the last close."""

    day: np.datetime64
    change: float


def delisting_of(bars: Bars) -> Delisting | None:
    """Find the delisting return, which is on the last row with a price or after it."""
    if (returns := bars.values.pop("final_return", None)) is None:
        return None
    rows = np.flatnonzero(returns >= -1)
    if not len(rows) or (bars.values["close"][bars.days > bars.days[rows[-1]]] > 0).any():
        return None
    return Delisting(bars.days[rows[-1]], float(returns[rows[-1]]))


def book_delisting(bars: Bars, delisting: Delisting, calendar: Days, findings: Findings) -> Bars:
    """End the stock at what its holders got, on the first date of the market from that day on."""
    day = calendar[np.searchsorted(calendar, delisting.day)]
    if day > bars.days[-1]:
        rows = np.append(np.arange(len(bars.days)), len(bars.days) - 1)
        bars = replace(bars.take(rows), days=np.append(bars.days, day))
        if "volume" in bars.values:
            bars.values["volume"][-1] = 0
    values = bars.values = {name: column.copy() for name, column in bars.values.items()}
    for name in ("close", "adj_close"):
        values[name][-1] *= 1 + delisting.change
    for name in values.keys() & {"open", "high", "low"}:
        values[name][-1] = values["close"][-1]
    detail = f"{delisting.change:+.1%} is part of its last price"
    findings.note(day, bars.ticker, "delisting return", detail)
    return bars
