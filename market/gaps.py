"""Events for what windows do to incomplete histories: fill a gap, or leave the stock out."""

from collections.abc import Mapping

import numpy as np

from hilotrack.core.arrays import Bools
from hilotrack.core.events import Event
from hilotrack.market.history import LONGEST_GAP
from hilotrack.market.market import Market


def gap_events(market: Market, eligible: Mapping[int, Bools], train: int) -> list[Event]:
    """Record each filled gap, and each spell in which a member could not be chosen."""
    history, events = market.history, []
    gaps = history.gaps.ending(min(eligible) - train, max(eligible))
    for stock, end, length in zip(*(part.tolist() for part in gaps), strict=True):
        if length <= LONGEST_GAP:
            detail = f"No price for {length} day(s); the last one stands in."
            events.append(
                Event(history.dates[end - length], history.names[stock], "filled gap", detail)
            )

    days = np.array(list(eligible))
    left_out = history.members[:, days].T & ~np.array(list(eligible.values()))
    left_out &= history.prices[:, days].T >= 0  # not those that have yet to list
    left_out[1:] &= ~left_out[:-1]
    for turn, stock in np.argwhere(left_out).tolist():
        reason = "lacks history" if history.priced[stock, days[turn]] else "has no price"
        detail = f"It {reason}, so it cannot be chosen for now."
        events.append(Event(history.dates[days[turn]], history.names[stock], "left out", detail))
    return events
