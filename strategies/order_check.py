"""The last check of a day's orders, against the requirements as they were stated.

It knows nothing of how the orders were found. Orders that fail it are never given.
"""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from hilotrack.accounts.orders import Orders
from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.priorities import Priority, Requirement, forcing
from hilotrack.portfolio.rules import Invested, PositionCount
from hilotrack.strategies.situation import Situation

_TOLERANCES = {Priority.PURCHASES: 1e-5, Priority.GAIN_BUDGET: 1e-7, Priority.WASH_SALE: 1e-7}
_ROUNDING_ERROR = 1e-9


def check_orders(
    situation: Situation, required: Sequence[Requirement], stocks: Ints, orders: Orders, most: float
) -> list[str]:
    """Name what the orders break, of all that they must not. `most` is the number of stocks."""
    state, faults = situation.state, []
    outlay = sum((orders.values + orders.fees).tolist())
    if not isfinite(outlay) or np.count_nonzero(situation.priced[stocks]) < len(stocks):
        faults.append("the need for a price")
    is_overspent = state.cash - outlay < situation.terms.cash_buffer - 0.011
    if not state.fractional and is_overspent and (orders.shares > 0).any():
        faults.append("the cash buffer")
    if not required:
        return faults

    after = weights_after(situation, stocks, orders)
    for name, priority, rule in required:
        if isinstance(rule, Invested) or priority > Priority.PURCHASES:
            continue  # cash is checked above, and a limit that is passed is only reported
        is_broken = rule.excess(after) > _TOLERANCES.get(priority, _ROUNDING_ERROR)
        if isinstance(rule, PositionCount):
            opens = (rule.counted & (after != 0) & (situation.held == 0)).any()
            is_fault = bool(opens) and rule.value(after) > most
        elif priority in (Priority.WASH_SALE, Priority.GAIN_BUDGET):
            is_fault = is_broken and not _has_to_sell(situation, required)
        else:
            is_fault = is_broken and (priority.is_fixed or priority == Priority.PURCHASES)
        if is_fault:
            faults.append(name)
    return faults


def weights_after(situation: Situation, stocks: Ints, orders: Orders) -> Floats:
    """Return the weights after some orders, as fractions of the value before their fees."""
    before, prices = situation.state.shares[stocks], situation.history.quotes[stocks, situation.day]
    shares = before + orders.shares
    shares[np.abs(shares) < _ROUNDING_ERROR * np.abs(before)] = 0
    after = situation.held.copy()
    after[stocks] = shares * prices / situation.base
    return after


def _has_to_sell(situation: Situation, required: Sequence[Requirement]) -> bool:
    return situation.is_short_of_cash or bool(forcing(required, Priority.WASH_SALE, situation.held))
