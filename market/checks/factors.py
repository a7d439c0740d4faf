"""A vendor's own adjustment: its adjusted closes, factors, previous closes or returns.

All become steps: the log change, from row to row, of the adjusted close over the close.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.bars import Bars
from hilotrack.core.dates import Days
from hilotrack.market.checks.findings import Findings

_USUAL_MOVE = 0.02


class Calendars(NamedTuple):
    """The days that the prices or the index have, and those that both have."""

    either: Days
    both: Days


def log_moves(prices: Floats) -> Floats:
    """Give each row's log return, and zero where there is none."""
    moves = np.zeros(len(prices))
    with np.errstate(divide="ignore", invalid="ignore"):
        np.log(prices[1:] / prices[:-1], out=moves[1:])
    moves[~np.isfinite(moves)] = 0
    return moves


def typical_move(moves: Floats, row: int) -> float:
    """Give the usual size of a move in the rows before one."""
    before = np.abs(moves[max(row - 60, 1) : row])
    return float(np.minimum(before, 0.1).mean()) if len(before) >= 10 else _USUAL_MOVE


def last_digit(values: Floats) -> float:
    """Give the unit to which numbers are rounded: 0.01 for cents, and 1e-7 if they are not."""
    values = values[np.isfinite(values)]
    exact = (n for n in range(7) if np.abs(values - values.round(n)).max(initial=0) < 1e-8)
    return 10.0 ** -next(exact, 7)


def rounding(steps: Floats, rows: Ints) -> Floats:
    """Give the most that rounded prices could make of a step, from the steps before each row."""
    before = np.clip(rows[:, None] - np.arange(1, 12), 1, len(steps) - 1)
    return np.asarray(5 * np.median(np.abs(steps[before]) * (before < rows[:, None]), axis=1))


def vendor_steps(bars: Bars, calendars: Calendars, findings: Findings) -> Floats:
    """Fill in both closes, and give the steps."""
    steps = _factor_steps(bars, calendars, findings)
    if len(steps) > 1 and bars.values.keys() & {"total_return", "price_return"}:
        _use_returns(bars, steps, calendars, findings)
    return steps


def _factor_steps(bars: Bars, calendars: Calendars, findings: Findings) -> Floats:
    values = bars.values
    close = values["close"]
    factor: Floats
    with np.errstate(divide="ignore", invalid="ignore"):
        if "adj_close" in values:
            factor = values["adj_close"] / close
        elif "adj_factor" in values:
            factor = values["adj_factor"]
        elif "prev_close" in values:
            factor = np.cumprod(_previous_close_steps(bars, calendars, findings))
        else:
            values["adj_close"] = close
            return np.zeros(len(close))
    known = np.isfinite(factor) & (factor > 0)
    if "adj_close" not in values or not known.all():
        last = np.maximum.accumulate(np.where(known, np.arange(len(close)), -1))
        scale = factor[known.argmax()] if known.any() and not known[0] else 1.0
        filled = np.where(last >= 0, factor[last], scale)
        given = values.get("adj_close", close)
        values["close"] = np.where(np.isnan(close), given / np.where(last >= 0, filled, 1), close)
        factor = filled / scale
        quoted = known & ("adj_close" in values)
        values["adj_close"] = np.where(quoted, given / scale, values["close"] * factor)
        if (lacking := np.isnan(given)).any():
            detail = f"{lacking.sum()} rows have no adjusted close; the close's return stands in"
            findings.note(bars.days[lacking.argmax()], bars.ticker, "repaired adjustment", detail)
    return log_moves(factor)


def _previous_close_steps(bars: Bars, calendars: Calendars, findings: Findings) -> Floats:
    """Give each last close over the exchange's own previous close, which is net of payouts."""
    steps = np.ones(len(bars.days))
    steps[1:] = bars.values["close"][:-1] / bars.values["prev_close"][1:]
    steps[~(np.isfinite(steps) & (steps > 0)) | (np.abs(steps - 1) < 1e-6)] = 1
    steps[~_credible(bars, np.log(steps), calendars)] = 1
    if (steps != 1).sum() > max(5, len(steps) / 5) and np.abs(steps - 1).mean() > 1e-3:
        detail = "the previous close is seldom the close of the row before, so it is not used"
        findings.note(bars.days[0], bars.ticker, "previous close", detail)
        return np.ones(len(steps))
    return steps


def _credible(bars: Bars, steps: Floats, calendars: Calendars) -> Bools:
    """Mark the rows whose previous close, or return, starts from the row before.

    After lost rows it starts from a day that we lack, and would erase that day's return. Across
    a gap it therefore counts only for a split, or for a payout during a suspension: several days
    on which other stocks have prices.
    """
    skipped, of_shared = (np.diff(bars.places_in(days), prepend=0) - 1 for days in calendars)
    credible = skipped < 1
    if bars.vouched and "adj_factor" in bars.values:  # the factors have any split
        return np.asarray(credible | (bars.values.get("resumed", 0) > 0))
    credible |= (skipped > 1) & (skipped == of_shared) & (steps > 0)
    credible |= (steps > np.log(1.19)) | (steps < np.log(0.6))
    return np.asarray(credible | (bars.values.get("resumed", 0) > 0))


def _use_returns(bars: Bars, steps: Floats, calendars: Calendars, findings: Findings) -> None:
    """Change `steps` and `adj_close` wherever the vendor's return shows more than they do."""
    values = bars.values
    close, moves = values["close"], log_moves(values["close"])
    given = values["total_return" if "total_return" in values else "price_return"]
    returns, precision = _as_fractions(given, np.expm1(moves))
    known = (returns > -1) & (close > 0)
    known[0] = False
    own = np.log1p(returns, out=moves.copy(), where=known) - moves
    own[np.abs(own) <= precision / np.minimum(np.exp(moves + own), 1)] = 0
    # No payout is negative. Many such steps show that returns and closes measure different things.
    negative = own < -precision - 0.01 / np.maximum(close, 0.01)
    in_line = (np.sign(moves + own) == np.sign(moves))[known].sum() >= 0.85 * known.sum()
    if (own < 0).sum() > max(known.sum() / 10, 3) and not in_line:
        detail = "the returns do not fit the closes of the same rows, so they are not used"
        findings.note(bars.days[0], bars.ticker, "returns", detail)
        return
    adjacent = np.append(False, np.busday_count(bars.days[:-1], bars.days[1:]) <= 1)
    distorted = (negative & adjacent).sum() > max(adjacent.sum() / 10, 3)
    small = ~adjacent & (own != 0) & (own > np.log(0.6))
    if not distorted and (negative & small).sum() > small.sum() / 4:
        known &= adjacent  # days were left out of the prices and the index alike
    known &= _credible(bars, own, calendars)
    error = np.full(len(steps), precision)
    if not (bars.vouched and "total_return" in values):
        if steps.any():
            rows = np.flatnonzero(known & (own != 0))
            digit = last_digit(values["adj_close"]) / np.maximum(values["adj_close"][rows], 0.01)
            error[rows] += np.maximum(rounding(steps, rows), digit)
        # The column may be the change of the close, and lack what an adjusted close has.
        known &= (own != 0) & ((own > steps) | (np.abs(steps) <= error))
    extra = np.where(known & (np.abs(own - steps) > error), own - steps, 0)
    steps += extra
    values["adj_close"] = values["adj_close"] * np.exp(np.cumsum(extra))
    if distorted:
        detail = "the closes seldom fit the returns, as if dividends were subtracted from them; "
        findings.note(bars.days[0], bars.ticker, "returns", f"{detail}the returns are used")
        factor = values["adj_close"] / np.where(close > 0, close, 1)
        values |= {f: values[f] * factor for f in ("open", "high", "low", "close") if f in values}
        steps[:], bars.quoted = 0, False
    elif {"total_return", "price_return"} <= values.keys() and "dividend" not in values:
        price_returns = _as_fractions(values["price_return"], np.expm1(moves))[0]
        paid = (returns - price_returns > 2 * precision) & (price_returns > -1)
        values["dividend"] = np.zeros(len(close))
        values["dividend"][paid] = (close * (returns - price_returns))[paid] / (
            1 + price_returns[paid]
        )


def _as_fractions(given: Floats, moves: Floats) -> tuple[Floats, float]:
    """Read returns as simple, percent or log ones, as the closes show. Give their rounding too."""
    readings = [(given * scale, scale, 1) for scale in (1, 0.01, 100)]
    readings.append((np.expm1(np.minimum(given, 9)), 1, 5))  # it must fit five times as well
    moved = np.isfinite(given) & (moves != 0)

    def misfit(reading: tuple[Floats, float, int]) -> float:
        errors = np.minimum(np.abs(reading[0] - moves)[moved], 0.05)
        return float(reading[2] * np.median(errors)) if moved.any() else 0.0

    returns, scale, _ = min(readings, key=misfit)
    return returns, float(np.clip(last_digit(given) * scale, 1e-6, 1e-3))
