"""The days that stocks and index share."""

from collections.abc import Collection

import numpy as np

from hilotrack.core.arrays import Bools, Ints
from hilotrack.core.bars import Bars
from hilotrack.core.dates import Days
from hilotrack.core.errors import InputError
from hilotrack.market.checks.findings import DataFault, Findings, stamp
from hilotrack.market.checks.stale import streaks, unchanged

_LONGEST_HOLE = 10


def days_of(stocks: Collection[Bars]) -> Days:
    """Give the days on which any stock has a price."""
    first, last = min(bars.days[0] for bars in stocks), max(bars.days[-1] for bars in stocks)
    seen = np.zeros((last - first).astype(int) + 1, dtype=bool)
    for bars in stocks:
        seen[(bars.days - first).view(np.int64)] = True
    return np.asarray(first + np.flatnonzero(seen).astype("m8[D]"))


def shared_calendar(stocks: Collection[Bars], days: Days, index: Bars, findings: Findings) -> Days:
    """Give the days that both have. Across any other, both returns span the same stretch."""
    shared = np.intersect1d(days, index.days)
    if len(shared) < min(2, len(days)):
        raise InputError(
            f"{index.origin} has {'only one date' if len(shared) else 'no dates'} in common with "
            f"the prices. It runs from {index.days[0]} to {index.days[-1]}, and they from "
            f"{days[0]} to {days[-1]}. Give an index for the same days."
        )
    if (later := days[days > index.days[-1]]).size:
        detail = f"the index ends here, so the {len(later)} later days of prices are left out"
        findings.note(index.days[-1], "", "calendar", detail)
    if (earlier := days[days < index.days[0]]).size:
        detail = f"the index starts here, so the {len(earlier)} earlier days of prices are left out"
        findings.note(index.days[0], "", "calendar", detail)
    for own, has, lacks in (
        (days, "prices", "index level"),
        (index.days, "an index level", "prices"),
    ):
        own = own[(own >= shared[0]) & (own <= shared[-1])]
        if not (lost := ~np.isin(own, shared)).any():
            continue
        detail = f"{lost.sum()} days with {has} but no {lacks} are left out, this one first"
        findings.note(own[lost.argmax()], "", "calendar", detail)
        run = streaks(lost)
        if run.max() > max(_LONGEST_HOLE, 3 * len(own) / len(shared)):
            start = own[run.argmax() - run.max() + 1]
            detail = (
                f"there are {run.max()} days in a row from {start} with {has} but no {lacks}, "
                "which would count as one day's return."
            )
            findings.add(DataFault(stamp(start), "", "calendar", detail, index.origin))
        elif has == "prices" and lost.mean() > 0.5:
            detail = (
                f"the index has only {len(shared)} of the prices' {len(own)} days. "
                "Is it weekly or monthly?"
            )
            findings.add(DataFault(stamp(own[0]), "", "calendar", detail, index.origin))
    return shared[~_holidays(stocks, index, shared, findings)]


def _holidays(stocks: Collection[Bars], index: Bars, shared: Days, findings: Findings) -> Bools:
    """Mark days that were filled in with the day before: nothing moves, the index included."""
    still = np.isin(shared, index.days[unchanged(index)])
    if still.any():
        moved = np.zeros(len(shared), dtype=bool)
        for bars in stocks:
            moving = bars.days[1:][~unchanged(bars)[1:]]
            moved[still] |= np.isin(shared[still].view(np.int64), moving.view(np.int64))
            if moved[still].all():
                break
        still &= ~moved
    if still.any():
        detail = f"{still.sum()} days on which nothing moves are left out as holidays"
        findings.note(shared[still.argmax()], "", "calendar", detail)
    return still


def note_thin_days(counts: Ints, calendar: Days, findings: Findings) -> None:
    """Note where most stocks lose their prices at once, as when only some files were updated."""
    for day in np.flatnonzero((counts[1:] < counts[:-1] / 2) & (counts[:-1] >= 4)) + 1:
        detail = f"the number of stocks with a price falls from {counts[day - 1]} to {counts[day]}"
        findings.note(calendar[day], "", "gap", detail)
