"""Large moves: a split or a change of unit that nobody adjusted, or real news?

Each is weighed as log odds. A day's move net of the index has fat tails (Student's t, 3 degrees
of freedom) at the stock's own scale. If there was a split, what remains after undoing it is an
ordinary move; if not, the whole of it is one. Volume, the day's range and the days around it
add their say. This only decides whether to stop, and changes no price, so it may look ahead.
"""

from statistics import fmean, median

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.bars import Bars
from hilotrack.market.checks.factors import log_moves
from hilotrack.market.checks.findings import Findings
from hilotrack.market.checks.splits import ratio_text

_SMALLEST = np.log(1.25)
_LARGE = np.log(5 / 3)
_STOP, _NOTE = 8.5, 5.0
_BEFORE, _AFTER = 20, 10
_BAR = ("open", "high", "low", "close")
_UNITS = (100, 0.01, 1000, 0.001)

# Log prior odds of each ratio, beside 2-for-1.
_RARE = (6, 7, 8, 9, 12, 15, 16, 20, 25, 30, 35, 40, 50, 60, 75, 80, 150, 200, 250, 500)
_PRIORS = {
    **{ratio**sign: -1.5 for ratio in _RARE for sign in (1, -1)},
    **{ratio**sign: 0.0 for ratio in (3, 4, 5, 10) for sign in (1, -1)},
    2: 0.0,
    1 / 2: -1.0,
    3 / 2: -1.5,
    5 / 2: -5.0,
    4 / 3: -5.0,
    **dict.fromkeys(_UNITS, 3.0),
}
_RATIOS, _ODDS = np.array(list(_PRIORS)), np.array(list(_PRIORS.values()))
# Real moves and spin-offs of these sizes are commoner than the splits, so they only get a note.
_DOUBTFUL = (4 / 3, 5 / 2)


def check_jumps(bars: Bars, places: Ints, level: Floats, findings: Findings) -> None:
    """Judge each large move of a stock. `level` is the log index at every place of the calendar."""
    moves = log_moves(bars.values["adj_close"])
    rows = np.flatnonzero(np.abs(moves) > _SMALLEST).tolist()
    if not rows:
        return
    market = np.diff(level[places], prepend=level[places[0]])
    spans = np.diff(places, prepend=places[0] - 1)
    for row in rows:
        odds, ratio = _weigh(bars, row, moves, market, spans[row])
        delisted = row == len(places) - 1 and places[row] < len(level) - 1
        # A last price is often a payout or a collapse.
        if bars.vouched or (delisted and ratio not in _UNITS):
            odds = min(odds, _NOTE)
        if odds > _NOTE or abs(moves[row]) > _LARGE:
            _report(bars, row, odds, ratio, market[row], findings)


def _weigh(bars: Bars, row: int, moves: Floats, market: Floats, span: int) -> tuple[float, float]:
    """Give the log odds of the likeliest fault, and its ratio: NaN for a one-day spike."""
    before, after = slice(max(row - _BEFORE, 1), row), slice(row + 1, row + 1 + _AFTER)
    sides = [side for side in (before, after) if len(moves[side]) > 2]
    own = _own_scale(moves, market, row, sides)
    scale = np.hypot(own * np.sqrt(span), 0.7 * market[row])
    move = moves[row] - market[row]

    # A spike is undone by the next day's move, as a split is by its ratio.
    back = moves[row + 1] - market[row + 1] if row + 1 < len(moves) else 0.0
    sizes, odds = np.append(np.log(_RATIOS), back), np.append(_ODDS, -2.0)
    close = bars.values["close"][row]
    bar = np.array([bars.values[name][row] for name in _BAR if name in bars.values])
    offsets = np.log(bar[bar > 0] / close)
    remains = np.sqrt(((move + offsets[:, None] + sizes) ** 2).mean(axis=0))
    odds += _surprise(move, scale) - _surprise(remains, scale)
    if width := _width(bars, row):
        odds += 1 - 4 * np.log(max(width / 3, 1))  # news widens the day's range; a split does not

    if surge := _surge(bars, row):
        # News brings many times the usual volume. A split only multiplies it by its ratio.
        # Amid a frenzy, the usual volume is itself that of news, and proves nothing.
        quiet = 2 * np.log(4 * np.exp(np.maximum(sizes, 0)) / surge)
        odds += np.clip(quiet, -6, 3.5 if own < 0.05 else 0)
    else:
        odds[:-1] -= 2 * (_RATIOS == 3 / 2)  # without volume, bad news looks much the same
    if move < 0:  # firms split their shares near a high, not after a collapse
        year = bars.values["adj_close"][max(row - 250, 0) : row]
        odds[:-1] += 3 * np.clip(np.log(year[-1] / year.max()) + 0.3, -1.5, 0)
    elif len(sides) == 2 and _typical(moves[after]) < 0.3 * _typical(moves[before]):
        odds -= 7 * (sizes > -np.log(4.5))  # pinned to a takeover bid

    best = odds.argmax()
    ratio = float(np.append(_RATIOS, np.nan)[best])
    misfit = abs(move) < np.log(5.5) and remains[best] > max(5 * scale, 0.08)
    if misfit or ratio in _DOUBTFUL or (ratio == 3 / 2 and not (surge or width)):
        return min(float(odds[best]), _STOP), ratio
    return float(odds[best]), ratio


def _own_scale(moves: Floats, market: Floats, row: int, sides: list[slice]) -> float:
    """Give the size of the stock's own daily moves around a row."""
    if not sides:
        return 0.02
    usual = fmean(_typical(moves[side] - market[side]) for side in sides)
    # A penny stock cannot move by less than a tick, which may be half its price.
    around = np.abs(np.concatenate([moves[side] for side in sides]))
    tick = around[around > 0].min(initial=min(abs(moves[row]), np.log(2)))
    return float(max(usual, tick / 2, 0.008))


def _typical(moves: Floats) -> float:
    """Give the mean size of moves, so capped that one more fault among them does not hide this."""
    return float(np.minimum(np.abs(moves), 0.15).sum()) / len(moves)


def _surprise(move: Floats | float, scale: float) -> Floats:
    return np.asarray(2 * np.log1p((move / scale) ** 2 / 3))


def _surge(bars: Bars, row: int) -> float:
    """Give the day's volume over the usual, or 0 if that is not known."""
    if "volume" not in bars.values:
        return 0.0
    return _over_usual(bars.values["volume"][max(row - _BEFORE, 0) : row + 1])


def _width(bars: Bars, row: int) -> float:
    """Give the day's range over the usual, or 0 if that is not known."""
    if not {"high", "low"} <= bars.values.keys():
        return 0.0
    high, low = (bars.values[name][max(row - _BEFORE, 0) : row + 1] for name in ("high", "low"))
    return _over_usual(np.log(high[low > 0] / low[low > 0]))


def _over_usual(values: Floats) -> float:
    earlier = values[:-1][values[:-1] > 0]
    return float(values[-1] / median(earlier.tolist())) if len(earlier) and values[-1] > 0 else 0.0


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
