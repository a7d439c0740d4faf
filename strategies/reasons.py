"""Why a plan trades each stock, or why it does not."""

from collections.abc import Sequence

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.portfolio.compliance import Reading
from hilotrack.portfolio.conditions import Band
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.situation import Situation


def order_reasons(
    situation: Situation, policy: Policy, targets: Floats, trades: Floats
) -> dict[str, str]:
    """Return a reason for each stock that is held or wanted. `trades` are in shares."""
    history, day, request = situation.history, situation.day, situation.request
    readings = policy.limits.readings(history.names, situation.held, situation.held)
    broken = [each for each in readings if not each.met] if situation.held.any() else []
    excluded = policy.limits.excluded(len(targets))
    worth_before = situation.state.worth - request.deposit + request.withdraw
    before = situation.state.values / (worth_before or 1.0)

    def reason(stock: int) -> str:
        if not situation.priced[stock]:
            last = history.dates[day - history.staleness(stock, day)]
            return f"no price since {last:%Y-%m-%d}"
        if not trades[stock]:
            return (
                ""
                if before[stock]
                else "target too small to " + ("buy" if targets[stock] > 0 else "sell")
            )
        if situation.mode == "liquidate":
            return "closing the account"
        if not targets[stock]:
            if not history.members[stock, day]:
                return "not in the index"
            if not policy.eligible[stock]:
                return "too little history"
            if excluded[stock]:
                return "excluded"
            return "no longer chosen" if before[stock] > 0 else "covering the short"
        ticker = history.names[stock]
        if limit := _mended(broken, history.groups.names_of(ticker), trades[stock]):
            return f"breach of {limit}"
        if not before[stock]:
            return "newly chosen" if trades[stock] > 0 else "newly sold short"
        if before[stock] * targets[stock] < 0:
            return "from long to short" if trades[stock] < 0 else "from short to long"
        if before[stock] < 0:
            return "selling more short" if trades[stock] < 0 else "covering in part"
        if trades[stock] < 0:
            return "raising cash" if before[stock] <= targets[stock] else "above target"
        return "investing cash" if before[stock] >= targets[stock] else "below target"

    stocks = np.flatnonzero(np.logical_or(before, targets)).tolist()
    return {history.names[stock]: reason(stock) for stock in stocks}


def _mended(broken: Sequence[Reading], names: Sequence[str], trade: float) -> str:
    """Name a broken limit toward which a trade moves a stock. `names` are its ticker and groups."""
    for each in broken:
        is_its_group = isinstance(each.condition, Band) and each.condition.name in names[1:]
        is_concerned = each.ticker == names[0] or is_its_group
        if is_concerned and trade * (each.bound - each.value) > 0:
            return each.limit
    return ""
