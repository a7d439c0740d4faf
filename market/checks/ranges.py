"""Opens, highs and lows that do not fit their close. Repairs use that day and earlier ones only."""

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.bars import Bars
from hilotrack.market.checks.findings import Findings, others
from hilotrack.market.checks.stale import streaks

_ROUNDING = 1.001
_FAR_OUTSIDE = 1.1
# A bad tick lies this far beyond the open, close and previous close, and this many usual ranges.
_SPIKE, _SPIKE_RANGES = 1.5, 5


def check_ranges(bars: Bars, findings: Findings) -> None:
    """Leave every bar with low <= open, close <= high, all on the basis of the close."""
    if "high" not in bars.values or "low" not in bars.values:
        return
    close, high, low = (bars.values[name] for name in ("close", "high", "low"))
    absent = ~((high > 0) & (low > 0)) & (close > 0)
    opens = bars.values.get("open", close)
    opens = np.where(opens > 0, opens, close)
    if absent.any():
        high = np.where(high > 0, high, np.maximum(opens, close))
        low = np.where(low > 0, low, np.minimum(opens, close))
        detail = f"no high or low; the open or close stands in{others(absent.sum())}"
        findings.note(bars.days[absent.argmax()], bars.ticker, "repaired range", detail)

    swapped = (low > high * _ROUNDING) & ~absent & (close > 0)
    if swapped.any():
        row = swapped.argmax()
        detail = (
            f"has a low ({low[row]:.6g}) above its high ({high[row]:.6g}){others(swapped.sum())}. "
            "Are the two columns swapped?"
        )
        findings.stop(bars, row, "low above high", detail)
        high, low = np.where(swapped, low, high), np.where(swapped, high, low)
    outside = ((close > high * _ROUNDING) | (close * _ROUNDING < low)) & (close > 0)
    if outside.any():
        _check_outside(bars, outside, high, low, findings)
    high, low = np.fmax(high, close), np.fmin(low, close)
    high[close == 0] = low[close == 0] = 0
    opens = np.clip(opens, low, high)
    cut_spikes(bars, opens, high, low, findings)
    bars.values |= {"high": high, "low": low} | ({"open": opens} if "open" in bars.values else {})


def _check_outside(
    bars: Bars, outside: Bools, high: Floats, low: Floats, findings: Findings
) -> None:
    """Stop if it is the close that is wrong, or the basis; else the range will be widened."""
    close, rows = bars.values["close"], np.flatnonzero(outside)
    bound = np.clip(close[rows], low[rows], high[rows])
    distance = np.abs(np.log(close[rows] / bound))
    # In a crash with a bad low, the next close stays with this one.
    following = np.append(close[1:], np.nan)[rows]
    confirmed = np.abs(following - close[rows]) < np.abs(following - bound)
    wrong = (distance > np.log(_FAR_OUTSIDE)) & ~(confirmed & (distance < np.log(3)))
    habitual = len(rows) >= max(10, len(close) / 4) or streaks(outside).max() >= 10
    row = rows[wrong.argmax()]
    evidence = (
        f"a close ({close[row]:.6g}) outside its range ({low[row]:.6g} to {high[row]:.6g})"
        f"{others(len(rows))}"
    )
    if habitual or wrong.any():
        hint = " Is the close adjusted, but not the high and low?" if habitual else ""
        findings.stop(bars, row, "close outside range", f"has {evidence}.{hint}")
    else:
        findings.note(bars.days[row], bars.ticker, "repaired range", f"widened for {evidence}")


def cut_spikes(bars: Bars, opens: Floats, high: Floats, low: Floats, findings: Findings) -> None:
    """Replace, in place, each high or low that is a bad tick."""
    close, adjusted = bars.values["close"], bars.values["adj_close"]
    for row in np.flatnonzero(high > low * _SPIKE).tolist():
        before = slice(max(row - 20, 0), row)
        traded = low[before] > 0
        ranges = np.log(high[before][traded] / low[before][traded])
        reach = max(_SPIKE, np.exp(_SPIKE_RANGES * np.median(ranges)) if len(ranges) else 0)
        previous = (adjusted[max(row - 1, 0)] * close[row] / adjusted[row]) or close[row]
        ends = [close[row], previous]
        # A bad tick at the open is in the open as well.
        if min(ends) / reach**2 < opens[row] < max(ends) * reach**2:
            ends.append(opens[row])
        else:
            opens[row] = close[row]
        for name, bound, bad, repaired in (
            ("high", high, high[row] > max(ends) * reach, max(opens[row], close[row])),
            ("low", low, low[row] < min(ends) / reach, min(opens[row], close[row])),
        ):
            if bad:
                detail = f"a {name} of {bound[row]:.6g} is a bad tick; {repaired:.6g} stands in"
                findings.note(bars.days[row], bars.ticker, "repaired range", detail)
                bound[row] = repaired
