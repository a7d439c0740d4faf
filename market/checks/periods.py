"""Weekly and monthly rows, whose dates may be labels of periods and not days of trading."""

from dataclasses import replace

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.bars import Bars
from hilotrack.core.dates import Days
from hilotrack.market.checks.factors import log_moves
from hilotrack.market.checks.findings import DataFault, Findings, stamp
from hilotrack.market.checks.rows import without
from hilotrack.market.checks.stale import streaks
from hilotrack.market.checks.timing import correlation

_LONGEST_HOLIDAY = np.timedelta64(10, "D")
_LONGEST_WEEKEND = np.timedelta64(3, "D")
_A_STRETCH = 12  # rows
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def _period_of(days: Days) -> str | None:
    """Name the period of which there is one row each, leaving aside the last row."""
    if len(days) < 4 or (gap := np.median(np.diff(days[:-1]).astype(int))) < 6:
        return None
    period = "week" if gap < 20 else "month" if gap < 60 else "quarter" if gap < 200 else "year"
    return period if np.diff(_numbered(days[:-1], period)).all() else None


def _numbered(days: Days, period: str) -> Ints:
    """Number the periods. A week runs from Monday to Sunday."""
    if period == "week":
        return (days.astype(int) + 3) // 7
    return days.astype("M8[M]").astype(int) // _MONTHS[period]


def whole_periods(stocks: dict[str, Bars], days: Days, findings: Findings) -> Days:
    """Join a last row for today, which Yahoo appends, to the row of its week or month."""
    period = _period_of(days)
    if period is None or np.diff(_numbered(days[-2:], period)).all():
        return days
    for ticker, bars in stocks.items():
        stocks[ticker] = _joined(bars, days[-2], days[-1])
    detail = f"this last row is in the same {period} as {days[-2]}, and the two are joined"
    findings.note(days[-1], "", "calendar", detail)
    return np.delete(days, -2)


def _joined(bars: Bars, earlier: np.datetime64, later: np.datetime64) -> Bars:
    if bars.days[-2:].tolist() != [earlier, later]:
        return replace(bars, days=np.where(bars.days == earlier, later, bars.days))
    joined = without(bars, bars.days == earlier)
    for name, column in joined.values.items():
        first, second = bars.values[name][-2:]
        both = {"high": np.fmax(first, second), "low": np.fmin(first, second)}
        both |= {"open": first, "prev_close": first, "volume": first + second}
        column[-1] = np.nan if name.endswith("_return") else both.get(name, column[-1])
    return joined


def match_periods(
    stocks: dict[str, Bars], days: Days, index: Bars, findings: Findings
) -> tuple[Bars, Days]:
    """Date weekly or monthly prices and the index alike. Give the index, and the prices' days."""
    if (period := _period_of(days)) is None:
        return index, days
    if _period_of(index.days) == period:
        only = {"": index}
        own = whole_periods(only, index.days, Findings())
        numbers = _numbered(days, period), _numbered(own, period)
        _, ours, theirs = np.intersect1d(*numbers, return_indices=True)
        dated, index_dated = days.copy(), own.copy()
        dated[ours] = index_dated[theirs] = np.maximum(days[ours], own[theirs])
        index = _redated(only[""], own, index_dated)
        moved = (index_dated != own).sum() + (dated != days).sum()
    elif len(index.days) > 1 and _period_of(index.days) is None:
        dated = _trading_days(stocks, days, period, index)
        moved = (dated != days).sum()
    else:
        return index, days
    if moved:
        for ticker, bars in stocks.items():
            stocks[ticker] = _redated(bars, days, dated)
        detail = f"{moved} dates stand for a {period}, and are matched to the index's in it"
        findings.note(dated[(dated != days).argmax()], "", "calendar", detail)
    return index, dated


def _redated(bars: Bars, old: Days, new: Days) -> Bars:
    return replace(bars, days=new[np.searchsorted(old, bars.days)])


def _trading_days(stocks: dict[str, Bars], days: Days, period: str, index: Bars) -> Days:
    """Find the index's day for each label: the last up to it, the period's last, or the next.

    Month ends mean the first of these, and Yahoo's Mondays and firsts of the month the second.
    The stocks' average return, beside the index's, shows which is meant.
    """
    known = index.days
    ends = np.searchsorted(_numbered(known, period), _numbered(days, period), "right") - 1
    before = np.searchsorted(known, days, "right") - 1
    options = [before, ends, np.searchsorted(known, days)]
    if period != "week" and (days[:-1] == days[:-1].astype("M8[M]")).all():
        options[:2] = ends, before
    level = index.values.get("adj_close", index.values["close"])
    moves = _average_moves(stocks, days)
    fits = [
        correlation(log_moves(level[rows.clip(0, len(known) - 1)]), moves, 0) for rows in options
    ]
    # Another reading must halve what the index leaves unexplained.
    best = int(np.argmax(fits)) if len(days) > 8 and 1 - max(fits) < (1 - fits[0]) / 2 else 0
    dated = known[options[best].clip(0, len(known) - 1)]
    if options[best] is ends:
        near = _numbered(dated, period) == _numbered(days, period)
        near &= (dated < known[-1]) | (dated >= days)
    else:
        near = np.abs(dated - days) <= _LONGEST_HOLIDAY
        near &= (days <= known[-1] + _LONGEST_WEEKEND) & (days >= known[0] - _LONGEST_WEEKEND)
    dated = np.where(near, dated, days)
    clash = np.append(False, dated[1:] <= dated[:-1])  # as in a week without any trading
    return np.where(clash, days, dated)


def _average_moves(stocks: dict[str, Bars], days: Days) -> Floats:
    total, count = np.zeros(len(days)), np.zeros(len(days))
    for bars in stocks.values():
        places = bars.places_in(days)[1:]
        total[places] += log_moves(bars.values.get("adj_close", bars.values["close"]))[1:].clip(
            -0.3, 0.3
        )
        count[places] += 1
    return total / np.maximum(count, 1)


def check_spacing(calendar: Days, name: str, findings: Findings) -> None:
    """Stop at a stretch of daily rows beside one of weekly rows, or weekly beside monthly."""
    gaps = np.diff(calendar).astype(int)
    kinds = {"daily": gaps < 5, "weekly": (gaps >= 5) & (gaps < 20), "monthly": gaps >= 20}
    long = {kind: np.flatnonzero(streaks(marks) == _A_STRETCH) for kind, marks in kinds.items()}
    starts = sorted(
        (calendar[at[0] - _A_STRETCH + 1], kind) for kind, at in long.items() if len(at)
    )
    if len(starts) > 1:
        (_, first), (day, second) = starts[:2]
        detail = (
            f"the dates that prices and index share are {first} at first, but {second} from {day}. "
            "Windows count rows, so they would span unlike times. Keep one spacing."
        )
        findings.add(DataFault(stamp(day), "", "calendar", detail, name))
