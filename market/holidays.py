"""The days on which one exchange is closed while others trade.

Vendors leave such a day out, or repeat the row before. Either way the last close stands, so the
stock keeps its place, and only its trades wait. The prices show these days, each from its own date
and earlier ones. A calendar is asked only about the last days, where a closed exchange looks the
same as an update that is incomplete, and about days to come.
"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.dates import Days
from hilotrack.core.exchanges import EXCHANGES

LONGEST_HOLIDAY = 10
"""In the market's trading days."""
_NEARLY_ALL = 0.9
_LEAST_BLOCK, _LEAST_BLOCK_SHARE = 5, 0.1
_DAYS_AHEAD = timedelta(days=21)


def carry_over_holidays(
    grids: Mapping[str, Floats], exchanges: Sequence[str], calendar: Days
) -> Bools | None:
    """Put the last close in place of each closed day's row, and mark those by stock and day."""
    closes, labels = grids["close"], np.array(exchanges)
    if len(calendar) < 2 or np.median(np.diff(calendar).astype(int)) > 3:
        return None
    if len(names := np.unique(labels)) == 1:
        closed = _recurring_blocks(~np.isnan(closes))
    else:
        closed = np.zeros(closes.shape, bool)
        for name in names:
            closed[labels == name] = _holidays_of(name, closes[labels == name], calendar)
    for day in np.flatnonzero(closed.any(axis=0)).tolist():
        stocks = closed[:, day] = closed[:, day] & (closes[:, day - 1] > 0)
        for field, grid in grids.items():
            last = grids["close" if field == "close" else "adj_close"][stocks, day - 1]
            grid[stocks, day] = np.nan if field == "volume" else last
    return closed if closed.any() else None


def _holidays_of(exchange: str, closes: Floats, calendar: Days) -> Bools:
    """Mark the days on which nearly all of an exchange's active stocks have no new close."""
    before = pd.DataFrame(closes.T).ffill().shift().to_numpy().T
    has_moved = ~np.isnan(closes) & (closes != before)
    is_active = _within_reach(has_moved)
    is_silent = is_active & ~has_moved
    is_closed = is_silent.any(axis=0) & (
        is_silent.sum(axis=0) >= _NEARLY_ALL * is_active.sum(axis=0)
    )
    for day in reversed(np.flatnonzero(np.logical_and.accumulate(is_closed[::-1])).tolist()):
        last = calendar[-1 - day].astype(date)
        is_closed[-1 - day] = next_session(exchange, last) not in (last, None)
    return is_silent & is_closed


def _within_reach(marks: Bools) -> Bools:
    """Mark the days that follow a marked one by at most the longest holiday."""
    days = np.arange(marks.shape[1], dtype=np.int32)
    latest = np.maximum.accumulate(np.where(marks, days, -LONGEST_HOLIDAY - 1), axis=1)
    return np.pad(days[1:] - latest[:, :-1] <= LONGEST_HOLIDAY, ((0, 0), (1, 0)))


def _recurring_blocks(priced: Bools) -> Bools:
    """Find a second calendar among stocks whose exchanges are not known.

    It shows as a large block of stocks without prices, which has lacked them together before.
    """
    closed, blocks = np.zeros(priced.shape, bool), list[Bools]()
    lost = np.count_nonzero(priced[:, :-1] > priced[:, 1:], axis=0)
    least = np.maximum(_LEAST_BLOCK_SHARE * np.count_nonzero(priced[:, :-1], axis=0), _LEAST_BLOCK)
    for day in (np.flatnonzero(lost >= least) + 1).tolist():
        active = priced[:, day - 1] | closed[:, day - 1]
        block = active & ~priced[:, day]
        resumed = priced[block, day : day + LONGEST_HOLIDAY + 1].mean(axis=0) > 0.5
        known = (each & active for each in blocks)
        if not any(each.any() and block[each].mean() >= _NEARLY_ALL for each in known):
            blocks.append(block)
        elif resumed.any():
            days = slice(day, day + int(resumed.argmax()))
            closed[:, days] |= block[:, None] & ~priced[:, days]
    return closed


@cache
def next_session(exchange: str, day: date) -> date | None:
    """Return the first day from `day` on that an exchange is open, if a calendar covers it."""
    if exchange not in EXCHANGES:
        return None
    import exchange_calendars

    try:
        calendar = exchange_calendars.get_calendar(
            EXCHANGES[exchange].calendar, start=day, end=day + _DAYS_AHEAD
        )
    except ValueError:  # some calendars list their holidays for only so many years
        return None
    first: date = calendar.first_session.date()
    return first
