"""Telling new shares from cash, by the size of a step in a vendor's adjustment."""

from collections.abc import Collection
from fractions import Fraction

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.bars import Bars
from hilotrack.market.checks.factors import last_digit, rounding
from hilotrack.market.checks.findings import Findings, stamp
from hilotrack.market.data import Split

EVIDENT = np.log(1.19)
"""A split above this shows in any stock's prices."""
_RATIOS = np.array([5 / 4, 4 / 3, 3 / 2, 5 / 2, *range(2, 51)])
_BONUS_RATIOS = np.arange(12, 41) / 10  # Chinese bonus issues give so many shares for ten
_STOCK_DIVIDENDS = 1 + np.array([*range(2, 21), 2.5, 7.5, 12.5]) / 100
# With more rounding than this, cash would too often fit a multiple of 5%, or another of the above.
_USUAL_MISFIT, _RARE_MISFIT = 1e-3, 1e-4


def ratio_text(ratio: float) -> str:
    """Write 1.5 as 3-for-2."""
    new, old = Fraction(ratio).limit_denominator(1000).as_integer_ratio()
    return f"{new}-for-{old}" if min(new, old) <= 10 else f"{ratio:.6g}-for-1"


def large_split(bars: Bars, step: float) -> float | None:
    """Give the ratio of a split that a step fits."""
    size, bonus = np.exp(abs(step)), _from_exchange(bars)
    usual = np.append(_RATIOS, _BONUS_RATIOS) if bonus else _RATIOS
    # A cash dividend often comes on the same day as a bonus issue. Elsewhere, a small step is
    # as likely a special dividend or a spin-off, unless it fits exactly.
    below, above = (0.003, 0.04) if bonus else (0.003, 0.015) if size > 1.9 else (0.0005, 0.0005)
    fitting = usual[(size > usual * (1 - below)) & (size < usual * (1 + above))]
    if len(fitting):
        size = fitting[np.abs(fitting - size).argmin()]
    if len(fitting) or step < -EVIDENT:  # no dividend is negative
        return float(size if step > 0 else 1 / size)
    return None


def _from_exchange(bars: Bars) -> bool:
    """Tell whether the steps come from an exchange's reference prices, as in China."""
    given = bars.values.keys()
    return (
        bool(given & {"prev_close", "adj_factor", "price_return"}) and "total_return" not in given
    )


def find_stock_dividend(
    bars: Bars, row: int, steps: Floats, cash: float, ratios: dict[int, float], findings: Findings
) -> None:
    """Take a small step for new shares if it is a round percentage, as cash is only by chance."""
    step, day = steps[row] - cash, bars.days[row]
    ratio = float(_STOCK_DIVIDENDS[np.abs(np.log(_STOCK_DIVIDENDS) - step).argmin()])
    # Vendors take cash of the same day from the close before or after it, which differ a little.
    misfit = abs(step - np.log(ratio)) - cash / 5
    usual = round(100 * ratio, 1) % 5 == 0
    if misfit <= (_USUAL_MISFIT if usual else _RARE_MISFIT):
        error = _rounding_at(bars, row, steps, usual)
        if misfit <= error and (cash or not _like_cash(bars, row, steps, error, usual, ratios)):
            ratios[row] = ratio
            detail = f"{ratio_text(ratio)}, as the adjustment is exactly {ratio - 1:.1%}"
            findings.note(day, bars.ticker, "split", detail)
            return
    if _from_exchange(bars) and np.log(1.097) < step < np.log(1.14):
        # One new share for ten with cash beside it, or cash alone. Orders must not risk the first.
        findings.announced_splits.append(Split(stamp(day), bars.ticker, 1.1))


def _rounding_at(bars: Bars, row: int, steps: Floats, usual: bool) -> float:
    """Give the most that rounding could change a step. Closes in cents are mostly exact."""
    fields = ["adj_close", "prev_close", *["close"] * (usual or _from_exchange(bars))]
    recent = [bars.values[f][max(row - 5, 0) : row + 1] for f in fields if f in bars.values]
    digits = sum(min(last_digit(prices), 0.01) / prices[-1] for prices in recent if prices[-1] > 0)
    return float(max(rounding(steps, np.array([row]))[0], digits, 3e-6))


def _like_cash(
    bars: Bars, row: int, steps: Floats, error: float, usual: bool, splits: Collection[int]
) -> bool:
    """Cash is paid in whole cents, and in much the same amount time after time."""
    close = bars.values["close"]
    amounts = -close[:row] * np.expm1(-steps[1 : row + 1])
    earlier = np.delete(amounts[:-1], [other - 1 for other in splits if other < row])
    repeated = bool((np.abs(earlier - amounts[-1]) < 0.15 * amounts[-1]).any())
    if usual:
        return repeated and error > _RARE_MISFIT / 10
    cents = 100 * amounts[-1]
    in_cents = abs(cents - round(cents)) < 100 * error * close[row] < 0.1
    return repeated or in_cents or error > _RARE_MISFIT
