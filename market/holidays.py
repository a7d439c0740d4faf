"""The days on which one exchange is closed while others trade.

Vendors leave such a day out, or repeat the row before. Either way the last close stands, so the
stock keeps its place, and only its trades wait. The prices show these days. A calendar is asked
only where they cannot: about an exchange with very few stocks, about a long closure or one that
has yet to end, which look the same as missing data, and about days to come.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.dates import Days
from hilotrack.core.exchanges import EXCHANGES

LONGEST_HOLIDAY = 10
"""In the market's trading days."""
_USUAL_HOLIDAY = 3
_NEARLY_ALL = 0.9
_LEAST_BLOCK, _LEAST_BLOCK_SHARE = 5, 0.1
_FEWEST_WITNESSES = 3
"""With fewer stocks, a holiday looks the same as their halts."""
_MARGIN = np.timedelta64(21, "D")  # a calendar must have a session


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
    carry_last_closes(grids, closed)
    return closed if closed.any() else None


def carry_last_closes(grids: Mapping[str, Floats], closed: Bools) -> None:
    """Fill in the `closed` days. A stock that was halted the day before is unmarked instead."""
    for day in np.flatnonzero(closed.any(axis=0)).tolist():
        stocks = closed[:, day] = closed[:, day] & (grids["close"][:, day - 1] > 0)
        for field, grid in grids.items():
            last = grids["close" if field == "close" else "adj_close"][stocks, day - 1]
            grid[stocks, day] = np.nan if field == "volume" else last


def _holidays_of(exchange: str, closes: Floats, calendar: Days) -> Bools:
    """Mark the days on which nearly all of an exchange's active stocks have no new close."""
    before = pd.DataFrame(closes.T).ffill().shift().to_numpy().T
    has_moved = ~np.isnan(closes) & (closes != before)
    is_active = _within_reach(has_moved)
    is_silent = is_active & ~has_moved
    silent, active = is_silent.sum(axis=0), is_active.sum(axis=0)
    is_closed = (silent > 0) & (silent >= _NEARLY_ALL * active)
    reopens = _within_reach(has_moved.any(axis=0)[None, ::-1])[0, ::-1]
    if (is_doubtful := is_closed & ((active < _FEWEST_WITNESSES) | ~reopens)).any():
        is_closed[is_doubtful] = are_holidays(exchange, calendar[is_doubtful])
    spells = np.cumsum(~is_closed)
    is_long = is_closed & (np.bincount(spells, is_closed)[spells] > _USUAL_HOLIDAY)
    if is_long.any():  # it may be a hole in the vendor's data
        is_closed[is_long] = are_holidays(exchange, calendar[is_long], otherwise=True)
    return is_silent & is_closed


def _within_reach(marks: Bools) -> Bools:
    """Mark the days that follow a marked one by at most the longest holiday."""
    days = np.arange(marks.shape[1], dtype=np.int32)
    latest = np.maximum.accumulate(np.where(marks, days, -LONGEST_HOLIDAY - 1), axis=1)
    return np.pad(days[1:] - latest[:, :-1] <= LONGEST_HOLIDAY, ((0, 0), (1, 0)))


def _recurring_blocks(priced: Bools) -> Bools:
    """Find a second calendar among stocks whose exchanges are not known.

    It shows as a large block of stocks without prices, which has lacked them together before, as
    the other stocks have on other days.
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
        elif resumed.any() and np.any(blocks, axis=0)[active].mean() >= _NEARLY_ALL:
            days = slice(day, day + int(resumed.argmax()))
            closed[:, days] |= block[:, None] & ~priced[:, days]
    return closed


def are_holidays(exchange: str, days: Days, otherwise: bool = False) -> Bools:
    """Mark the days, given in order, on which a calendar says that an exchange is closed.

    `otherwise` is the answer where no calendar covers them.
    """
    sessions = _sessions(exchange, days[0] - _MARGIN, days[-1])
    return np.full(len(days), otherwise) if sessions is None else ~np.isin(days, sessions)


@cache
def _sessions(exchange: str, first: np.datetime64, last: np.datetime64) -> Days | None:
    if exchange not in EXCHANGES:
        return None
    import exchange_calendars

    try:
        calendar = exchange_calendars.get_calendar(
            EXCHANGES[exchange].calendar, str(first), str(last)
        )
    except ValueError:  # some calendars list their holidays for only so many years
        return None
    return np.asarray(calendar.sessions, "M8[D]")
