"""Who is in the index when, and whether the stocks that failed are missing."""

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools
from hilotrack.core.dates import Days
from hilotrack.core.errors import InputError, listed
from hilotrack.core.tickers import require_matches
from hilotrack.market.checks.findings import Findings


def membership(
    spells: pd.DataFrame, tickers: list[str], calendar: Days, name: str, findings: Findings
) -> Bools:
    """Mark, by stock and day, from a spell's start until the day before its end."""
    starts, ends = (
        np.searchsorted(calendar, spells[side].to_numpy().astype("M8[D]"))  # NaT sorts last
        for side in ("start", "end")
    )
    starts[spells["start"].isna()] = 0

    def together(one: str, other: str) -> bool:
        own, theirs = (spells["ticker"].eq(ticker).to_numpy() for ticker in (one, other))
        return bool(((starts[own, None] < ends[theirs]) & (starts[theirs] < ends[own, None])).any())

    matches = require_matches(spells["ticker"], tickers, name, together)
    rows = {ticker: row for row, ticker in enumerate(tickers)}
    members = np.zeros((len(tickers), len(calendar)), dtype=bool)
    unpriced = set()
    for ticker, start, end in zip(spells["ticker"], starts, ends, strict=True):
        if ticker in matches:
            members[rows[matches[ticker]], start:end] = True
        elif start < end:
            unpriced.add(ticker)
    if not members.any():
        raise InputError(
            f"{name} has no member between {calendar[0]} and {calendar[-1]}, the prices' dates. "
            "A list counts from its own date on, so give an earlier one, or later prices."
        )
    if first := int(members.any(axis=0).argmax()):
        detail = f"{name} has no member before this day. To start earlier, add earlier lists."
        findings.note(calendar[first], "", "first members", detail)
    if unpriced:
        detail = (
            f"{len(unpriced)} members have no prices ({listed(sorted(unpriced))}). "
            "If they are the ones that failed, results are too good."
        )
        findings.note(calendar[0], "", "survivorship", detail)
    if outsiders := [tickers[row] for row in np.flatnonzero(~members.any(axis=1))]:
        detail = f"{len(outsiders)} stocks are never in the index: {listed(outsiders)}"
        findings.note(calendar[0], "", "never a member", detail)
    return members


def note_survivors(
    priced: Bools, members: Bools | None, calendar: Days, findings: Findings
) -> None:
    """Note a universe that no stock ever leaves: it was probably chosen at the end."""
    years = (calendar[-1] - calendar[0]).astype(int) / 365.25
    present = priced if members is None else priced & members
    left = present.any(axis=1) & ~present[:, -10:].any(axis=1)
    if years >= 1 and len(priced) > 1 and not left.any():
        detail = (
            f"No stock leaves in {years:.1f} years. A list of today's members holds only "
            "survivors, which flatters returns. Add past members, and --members."
        )
        findings.note(calendar[0], "", "survivorship", detail)
