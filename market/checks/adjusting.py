"""Adjusted closes, from whatever a file and a table of splits say about corporate actions.

Our own adjustments run forward: a split scales the prices from its date on. So a later split
never changes an earlier row.
"""

from collections.abc import Sequence

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.bars import Bars
from hilotrack.market.checks.dividends import cash_steps, missing_payouts
from hilotrack.market.checks.factors import Calendars, log_moves, typical_move, vendor_steps
from hilotrack.market.checks.findings import Findings, stamp
from hilotrack.market.checks.splits import EVIDENT, find_stock_dividend, large_split, ratio_text
from hilotrack.market.data import Split

_FALSE_DIVIDEND = np.log(1.1)
_KEPT = ("open", "high", "low", "close", "adj_close", "volume")


def adjust(bars: Bars, listed: Sequence[Split], calendars: Calendars, findings: Findings) -> None:
    """Set `adj_close`, and record the splits that `close` is not adjusted for."""
    steps = vendor_steps(bars, calendars, findings)
    moves = log_moves(bars.values["close"])
    added = np.zeros(len(steps))
    ratios = _declared_splits(bars, listed, steps, moves, added, findings)
    undone = np.zeros(len(steps))
    rows = np.flatnonzero((steps > np.log(1.019)) | (steps < -_FALSE_DIVIDEND)).tolist()
    if rows and not (bars.vouched and "split" in bars.values):
        cash = cash_steps(bars)
        for row in (row for row in rows if row not in ratios):
            step, large = steps[row], abs(steps[row]) > _FALSE_DIVIDEND
            suspect = large and not bars.vouched
            if suspect and (error := _undone(bars, row, step, moves[row], findings)) is not None:
                undone[row] = error
            elif 0 < step < 2 * cash[row]:
                continue  # the file says that it is cash
            elif large and (ratio := large_split(bars, step - cash[row])):
                ratios[row] = ratio
            else:
                find_stock_dividend(bars, row, steps, cash[row], ratios, findings)
    if bars.values.keys() & {"dividend", "dividend_in_close", "capital_gain"}:
        for row, ratio in ratios.items():
            steps[row] -= np.log(ratio)
            moves[row] += np.log(ratio)
        added += np.where(undone, 0, missing_payouts(bars, steps + added, moves, findings))
    added -= undone
    if added.any():
        bars.values["adj_close"] = bars.values["adj_close"] * np.exp(np.cumsum(added))
    findings.splits += [Split(stamp(bars.days[row]), bars.ticker, r) for row, r in ratios.items()]
    bars.values = {name: bars.values[name] for name in _KEPT if name in bars.values}


def announced(bars: Bars, listed: Sequence[Split]) -> list[Split]:
    """Give every split in the vendor's columns or the user's table, whatever the prices show."""
    rows = _in_column(bars, "past_split") | _in_column(bars, "split")
    vendors = [Split(stamp(bars.days[row]), bars.ticker, ratio) for row, ratio in rows.items()]
    return [split for split in (*vendors, *listed) if split.ratio != 1]


def _in_column(bars: Bars, field: str) -> dict[int, float]:
    """Give the ratios in a vendor's column of splits, by row."""
    if (column := bars.values.get(field)) is None:
        return {}
    return {int(row): float(column[row]) for row in np.flatnonzero((column > 0) & (column != 1))}


def _declared_splits(
    bars: Bars,
    listed: Sequence[Split],
    steps: Floats,
    moves: Floats,
    added: Floats,
    findings: Findings,
) -> dict[int, float]:
    """Give the listed splits that `close` is not adjusted for; add those that `steps` lack.

    The user's table overrules the vendor's column. The prices decide whether they allow for a
    split. If it is too small to show, they are taken to if they are adjusted ones, or Yahoo's.
    """
    users: dict[int, float] = {}
    for split in listed:
        row = int(np.searchsorted(bars.days, split.date.to_datetime64()))
        users[row] = users.get(row, 1.0) * split.ratio
    unadjusted, ratios = _in_column(bars, "split") | users, {}
    for row, ratio in (_in_column(bars, "past_split") | unadjusted).items():
        if not 0 < row < len(steps) or ratio == 1:
            continue
        size, move, day = np.log(ratio), moves[row] + steps[row], bars.days[row]
        shows = abs(size) > min(EVIDENT, 6 * typical_move(moves, row))
        if abs(steps[row] - size) < abs(steps[row]) or (bars.vouched and row not in users):
            ratios[row] = ratio  # the vendor's adjustment has it
        elif abs(move + size) < abs(move) if shows else bars.quoted and row in unadjusted:
            ratios[row], added[row] = ratio, size
            findings.note(day, bars.ticker, "split", f"{ratio_text(ratio)}, adjusted for")
        elif row in users:
            detail = f"{ratio_text(ratio)} is listed, but the prices show no such step that day"
            findings.note(day, bars.ticker, "split not applied", detail)
    return ratios


def _undone(bars: Bars, row: int, step: float, move: float, findings: Findings) -> float | None:
    """Judge a large step. Give how much of it to undo if it is an error, and else None."""
    if abs(np.exp(abs(step)) / 100 - 1) < 0.05:
        detail = "has a close and an adjusted close that move apart by a factor of 100."
        findings.stop(bars, row, "factor of 100", detail)
        return 0.0
    if abs(move) >= abs(step) / 3 or abs(move) >= abs(move + step) / 3:
        return None
    # Whatever a share pays out, its price loses. This one lost nothing.
    detail = f"the adjusted close moves {np.expm1(move + step):+.1%} but the close "
    detail += f"{np.expm1(move):+.1%}"
    if findings.trust_prices:
        findings.note(bars.days[row], bars.ticker, "trusted", detail)
        return 0.0
    findings.note(bars.days[row], bars.ticker, "repaired adjustment", f"{detail}, which is used")
    return step
