"""Faults that show in a single row: a repeated date, and a price of zero or less."""

import numpy as np

from hilotrack.market.checks.findings import Findings, others
from hilotrack.market.reading.bars import Bars

_PRICES = ("close", "adj_close", "open", "high", "low")


def priced_rows(bars: Bars) -> Bars:
    """Keep the rows that have a close of either kind."""
    missing = np.isnan(bars.values["close"])
    if "adj_close" in bars.values:
        missing &= np.isnan(bars.values["adj_close"])
    return bars.take(~missing) if missing.any() else bars


def check_rows(bars: Bars, findings: Findings) -> Bars:
    """Give a copy in double precision, without the rows that later checks could not work on."""
    repeated = np.flatnonzero(bars.days[1:] == bars.days[:-1]) + 1
    if len(repeated):
        columns = bars.values.values()
        same = all(np.array_equal(c[repeated], c[repeated - 1], equal_nan=True) for c in columns)
        hint = "" if same else " with different values. Are these intraday bars, or two listings?"
        detail = f"has a duplicate row{others(len(repeated))}{hint or '.'}"
        findings.stop(bars, repeated[0], "duplicate", detail, trustable=same)
    wrong = np.zeros(len(bars.days), dtype=bool)
    wrong[repeated] = True
    for name in (name for name in _PRICES if name in bars.values):
        prices = bars.values[name]
        if not (prices <= 0).any():
            continue
        if len(rows := np.flatnonzero((prices < 0) & ~wrong)):
            hint = " Are these returns, not prices?" if len(rows) > len(prices) / 4 else ""
            detail = f"has a negative {name} ({prices[rows[0]]:.6g}){others(len(rows))}.{hint}"
            findings.stop(bars, rows[0], "negative price", detail, trustable=False)
            wrong[rows] = True
        if name.endswith("close") and len(rows := np.flatnonzero((prices == 0) & ~wrong)):
            wiped_out = findings.trust_prices and bool((bars.values["close"][rows] == 0).all())
            if name == "close" or not wiped_out:
                detail = (
                    f"has a {name} of zero{others(len(rows))}, which is a total loss. "
                    "If there was no price, leave the cell empty."
                )
                findings.stop(bars, rows[0], "zero price", detail, trustable=name == "close")
            wrong[rows] = not wiped_out
    bars = bars.take(~wrong if wrong.any() else slice(None))
    bars.values = {name: column.astype(float) for name, column in bars.values.items()}
    return bars
