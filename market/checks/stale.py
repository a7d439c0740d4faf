"""Prices that stand still, and days without any."""

import numpy as np

from hilotrack.core.arrays import Bools, Ints
from hilotrack.core.bars import Bars
from hilotrack.core.dates import Days
from hilotrack.market.checks.findings import Findings

_FROZEN_STOCK, _FROZEN_INDEX = 10, 5  # repeats of one close
_WORTH_A_NOTE = 3  # days in a row


def streaks(flags: Bools) -> Ints:
    """Count, at each place, how many flags in a row have been true."""
    places = np.arange(1, len(flags) + 1)
    return places - np.maximum.accumulate(np.where(flags, 0, places))


def unchanged(bars: Bars) -> Bools:
    """Mark the closes that repeat the one before."""
    close = bars.values["close"]
    return np.append(False, (close[1:] == close[:-1]) & (close[1:] > 0))[: len(close)]


def drop_frozen(bars: Bars, findings: Findings) -> Bars:
    """Take a repeated close for no price: at once if nothing traded, else from the tenth repeat."""
    repeats = unchanged(bars)
    if not repeats.any():
        return bars
    run = streaks(repeats)
    stale = (run >= _FROZEN_STOCK) & (not findings.trust_prices)
    if "volume" in bars.values:
        volume = bars.values["volume"]
        stale |= repeats & (volume == 0) & np.logical_or.accumulate(volume > 0)  # funds have none
    if not stale.any():
        return bars
    if (longest := (run * stale).max()) >= _WORTH_A_NOTE:
        first = (run * stale).argmax() - longest
        detail = (
            f"stays at {bars.values['close'][first]:.6g} for {longest} more days; "
            f"{stale.sum()} repeated closes in all count as days without a price"
        )
        findings.note(bars.days[first], bars.ticker, "frozen", detail)
    return bars.take(~stale)


def check_index_moves(index: Bars, findings: Findings) -> None:
    """Stop if the index stands still: unlike a stock, it cannot be suspended."""
    run = streaks(unchanged(index))
    if run.max() >= _FROZEN_INDEX:
        first = run.argmax() - run.max()
        detail = f"is frozen at {index.values['close'][first]:.6g} for {run.max()} more days."
        findings.stop(index, first, "frozen", detail)


def note_gaps(ticker: str, places: Ints, calendar: Days, findings: Findings) -> None:
    """Note the longest stretch without prices between a stock's first and last."""
    gaps = np.diff(places) - 1
    if gaps.max(initial=0) >= _WORTH_A_NOTE:
        detail = f"no price for {gaps.max()} trading days; {gaps.sum()} are missing in all"
        findings.note(calendar[places[gaps.argmax()] + 1], ticker, "gap", detail)
