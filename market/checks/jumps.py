"""Large moves: a split or a change of unit that nobody adjusted, or real news?

Each is weighed as log odds. A day's move net of the index has fat tails (Student's t, 3 degrees
of freedom) at the stock's own scale. If there was a split, what remains after undoing it is an
ordinary move; if not, the whole of it is one. Volume, the day's range and the days around it
add their say. This only decides whether to stop, and changes no price, so it may look ahead.
"""

import numpy as np

from hilotrack.market.checks.adjusting import ratio_text
from hilotrack.market.checks.findings import Findings
from hilotrack.market.common.arrays import Floats, Ints
from hilotrack.market.reading.bars import Bars

_SMALLEST = np.log(1.3)
_LARGE = np.log(5 / 3)
_STOP, _NOTE = 8.0, 5.0
_BEFORE, _AFTER = 20, 10
_UNITS = (100, 0.01, 1000, 0.001)

# Log prior odds of each ratio, beside 2-for-1. Real falls of a third are too common for 3-for-2
# to stop a run on closes alone, and so are real doublings for 1-for-2.
_RARE = (6, 7, 8, 9, 12, 15, 16, 20, 25, 30, 35, 40, 50, 60, 75, 80, 150, 200, 250, 500)
_PRIORS = {
    **{ratio**sign: -1.5 for ratio in _RARE for sign in (1, -1)},
    **{ratio**sign: 0.0 for ratio in (3, 4, 5, 10) for sign in (1, -1)},
    **{2: 0.0, 1 / 2: -0.5, 3 / 2: -2.0, 5 / 2: -3.0, 4 / 3: -5.0},
    **dict.fromkeys(_UNITS, 3.0),
}
_RATIOS, _ODDS = np.array(list(_PRIORS)), np.array(list(_PRIORS.values()))


def check_jumps(bars: Bars, places: Ints, level: Floats, findings: Findings) -> None:
    """Judge each large move of a stock. `level` is the log index at every place of the calendar."""
    adjusted = bars.values["adj_close"]
    growth = np.ones(len(adjusted))
    np.divide(adjusted[1:], adjusted[:-1], out=growth[1:], where=adjusted[:-1] > 0)
    moves = np.log(growth, out=np.zeros(len(growth)), where=growth > 0)
    rows = np.flatnonzero(np.abs(moves) > _SMALLEST)
    if not len(rows):
        return
    market = np.diff(level[places], prepend=level[places[0]])
    spans = np.diff(places, prepend=places[0] - 1)
    for row in rows:
        odds, ratio = _weigh(bars, row, moves, market, spans[row])
        delisted = row == len(places) - 1 and places[row] < len(level) - 1
        if delisted and ratio not in _UNITS:  # a last price is often a payout or a collapse
            odds = min(odds, _NOTE)
        if odds > _NOTE or abs(moves[row]) > _LARGE:
            _report(bars, row, odds, ratio, market[row], findings)


def _weigh(bars: Bars, row: int, moves: Floats, market: Floats, span: int) -> tuple[float, float]:
    """Give the log odds of the likeliest fault, and its ratio: NaN for a one-day spike."""
    before, after = slice(max(row - _BEFORE, 1), row), slice(row + 1, row + 1 + _AFTER)
    sides = [
        _typical(moves[side] - market[side]) for side in (before, after) if len(moves[side]) > 2
    ]
    own = max(float(np.mean(sides)) if sides else 0.02, 0.008)
    scale = np.hypot(own * np.sqrt(span), 0.7 * market[row])
    move = moves[row] - market[row]

    # A spike is undone by the next day's move, as a split is by its ratio.
    back = moves[row + 1] - market[row + 1] if row + 1 < len(moves) else 0.0
    sizes, odds = np.append(np.log(_RATIOS), back), np.append(_ODDS, -2.0)
    close = bars.values["close"][row]
    bar = np.array(
        [bars.values.get(name, bars.values["close"])[row] for name in ("open", "high", "low")]
    )
    offsets = np.append(np.log(bar[bar > 0] / close), 0.0)
    remains = np.sqrt(((move + offsets[:, None] + sizes) ** 2).mean(axis=0))
    odds += _surprise(move, scale) - _surprise(remains, scale)
    if offsets.any():
        odds += 1.0  # the whole bar had the chance to disagree

    if surge := _surge(bars, row):
        # News brings many times the usual volume. A split only multiplies it by its ratio.
        odds += np.clip(2 * np.log(4 * np.exp(np.maximum(sizes, 0)) / surge), -6, 2.5)
    adjusted = bars.values["adj_close"]
    if move < 0:  # firms split their shares near a high, not after a collapse
        year = adjusted[max(row - 250, 0) : row]
        odds[:-1] += 3 * np.clip(np.log(year[-1] / year.max()) + 0.3, -1.5, 0)
    elif len(sides) == 2 and _typical(moves[after]) < 0.3 * _typical(moves[before]):
        odds -= 7 * (sizes > -np.log(4.5))  # pinned to a takeover bid
    best = odds.argmax()
    return float(odds[best]), float(np.append(_RATIOS, np.nan)[best])


def _typical(moves: Floats) -> float:
    """Give the mean size of moves, so capped that one more fault among them does not hide this."""
    return float(np.minimum(np.abs(moves), 0.15).mean())


def _surprise(move: Floats | float, scale: float) -> Floats:
    return np.asarray(2 * np.log1p((move / scale) ** 2 / 3))


def _surge(bars: Bars, row: int) -> float:
    """Give the day's volume over the usual, or 0 if that is not known."""
    volume = bars.values.get("volume", np.zeros(row + 1))
    earlier = volume[max(row - _BEFORE, 0) : row]
    earlier = earlier[earlier > 0]
    return float(volume[row] / np.median(earlier)) if len(earlier) and volume[row] > 0 else 0.0


def _report(
    bars: Bars, row: int, odds: float, ratio: float, market: float, findings: Findings
) -> None:
    close, adjusted = bars.values["close"], bars.values["adj_close"]
    evidence = (
        f"moves {adjusted[row] / adjusted[row - 1] - 1:+.1%}, from a close of "
        f"{close[row - 1]:.6g} to {close[row]:.6g}"
    )
    if surge := _surge(bars, row):
        evidence += f", on {surge:.1f} times its usual volume"
    if market:
        evidence += f", while the index moves {np.expm1(market):+.1%}"
    if np.isnan(ratio):
        kind, guess = "bad price", "a wrong price, as it moves back the next day"
    elif ratio in _UNITS:
        kind = f"factor of {max(ratio, 1 / ratio):.0f}"
        guess = f"a price off by a {kind}, as between pounds and pence"
    else:
        kind, guess = "unadjusted split", f"an unadjusted {ratio_text(ratio)} split"
    if odds > _STOP:
        split = ratio if kind == "unadjusted split" else np.nan
        findings.stop(bars, row, kind, f"{evidence}. That looks like {guess}.", ratio=split)
    else:
        doubt = f", but it could be {guess}" if odds > _NOTE else ""
        findings.note(
            bars.days[row], bars.ticker, "large move", f"{evidence}; taken as real{doubt}"
        )
