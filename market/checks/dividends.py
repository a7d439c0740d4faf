"""A vendor's columns of dividends and capital gains, each counted exactly once."""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.bars import Bars
from hilotrack.market.checks.factors import rounding, typical_move
from hilotrack.market.checks.findings import Findings, others

_LARGE = np.log(1.1)
_MOST_A_YEAR = 0.12  # of payouts that come on most rows


def cash_steps(bars: Bars, fields: tuple[str, ...] = ("dividend", "capital_gain")) -> Floats:
    """Give the log of what each row's payouts add to its close."""
    close = bars.values["close"]
    steps = np.zeros(len(close))
    if columns := [np.fmax(bars.values[name], 0) for name in fields if name in bars.values]:
        np.log1p(np.divide(sum(columns), close, out=steps, where=close > 0), out=steps)
        steps[:1] = 0
    return steps


def missing_payouts(bars: Bars, steps: Floats, moves: Floats, findings: Findings) -> Floats:
    """Give what to add to the steps. Both they and the moves of the close are net of splits."""
    added: Floats = np.zeros(len(steps))
    if "dividend_in_close" not in bars.values:
        added = _lacking(bars, steps, moves, findings)
    elif bars.quoted and "past_split" not in bars.values and len(steps):
        detail = "the closes do not fall on the dividends' dates, so they are taken to include them"
        findings.note(bars.days[0], bars.ticker, "dividend", detail)
    if "capital_gain" in bars.values:
        added -= _counted_twice(bars, steps + added, moves, findings)
    return added


def _lacking(bars: Bars, steps: Floats, moves: Floats, findings: Findings) -> Floats:
    cash, added = cash_steps(bars), np.zeros(len(steps))
    if not len(rows := np.flatnonzero(cash)):
        return added
    # The adjustment may have come since the last payout, if the column goes by the day of
    # payment, or a little later, if it goes by the last day with the right to it.
    ends = np.minimum(rows + 2, np.append(rows[1:], len(steps)) - 1)
    adjusted = np.diff(np.cumsum(steps)[ends], prepend=0)
    error = rounding(steps, rows)
    rows = rows[(adjusted < np.maximum(error, cash[rows] / 50)) & (cash[rows] > 2 * error)]
    if not len(rows):
        return added
    yearly = cash[rows].sum() * 365 / (bars.days[-1] - bars.days[0]).astype(int)
    if len(rows) > max(len(steps) / 2, 5) and yearly > _MOST_A_YEAR:
        detail = (
            f"has a dividend, as do most of its rows, and they add up to {yearly:.0%} a year. "
            "Are they yearly rates? Give each payout once, on its ex-date, or remove the column."
        )
        findings.stop(bars, rows[0], "dividend", detail)
    elif len(unpaid := rows[(cash[rows] > _LARGE) & (moves[rows] > -cash[rows] / 3)]):
        row = unpaid[0]
        detail = (
            f"has a dividend of {np.expm1(cash[row]):.0%} of its close, but the close moves "
            f"{np.expm1(moves[row]):+.1%}{others(len(unpaid))}. Is the dividend in another unit, "
            "or is the close already adjusted?"
        )
        findings.stop(bars, row, "dividend", detail)
    added[rows] = cash[rows]
    detail = f"the closes lack {len(rows)} payout(s) that the file lists, so they are added"
    findings.note(bars.days[rows[0]], bars.ticker, "dividend", detail)
    return added


def _counted_twice(bars: Bars, steps: Floats, moves: Floats, findings: Findings) -> Floats:
    """Find gains that are also part of the dividend, as Yahoo lists them for some funds."""
    values, excess = bars.values, np.zeros(len(steps))
    in_close = "dividend_in_close" in values
    gains, dividends = (
        values["capital_gain"],
        values.get("dividend_in_close", values.get("dividend")),
    )
    if dividends is None:
        return excess
    alone = cash_steps(bars, ("dividend",))
    for row in np.flatnonzero((gains > 0) & (dividends >= gains)).tolist():
        before = values["close"][row - 1] - (0 if in_close else dividends[row] + gains[row])
        if row == 0 or before <= 0:
            continue
        twice = np.log1p(gains[row] / before)
        # If the adjustment has both, then the holder seems to earn the gain on top of the price.
        earned = moves[row] + steps[row]
        has_both = in_close or steps[row] > alone[row] + twice / 2
        if has_both and twice > typical_move(moves, row) and earned > twice / 2:
            excess[row] = twice
            detail = (
                f"a capital gain of {gains[row]:.6g} is also part of the dividend of "
                f"{dividends[row]:.6g}, and counts once"
            )
            findings.note(bars.days[row], bars.ticker, "repaired adjustment", detail)
    return excess
