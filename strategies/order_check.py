"""The last check of a day's orders, against the requirements as they were stated.

It knows nothing of how the orders were found. Orders that fail it are never given.
"""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from hilotrack.accounts.orders import Orders
from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.priorities import Priority, Requirement, forcing
from hilotrack.portfolio.rules import Invested
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.situation import Situation

_TOLERANCES = {Priority.PURCHASES: 1e-5, Priority.GAIN_BUDGET: 1e-7, Priority.WASH_SALE: 1e-7}
_ROUNDING_ERROR = 1e-9


def check_orders(
    situation: Situation,
    policy: Policy,
    required: Sequence[Requirement],
    stocks: Ints,
    orders: Orders,
) -> list[str]:
    """Name what the orders for some stocks break, of all that they must not."""
    state, faults = situation.state, []
    outlay = sum((orders.values + orders.fees).tolist())
    if not isfinite(outlay) or np.count_nonzero(situation.priced[stocks]) < len(stocks):
        faults.append("the need for a price")
    is_overspent = state.cash - outlay < situation.terms.cash_buffer - 0.011
    if not state.fractional and is_overspent and (orders.shares > 0).any():
        faults.append("the cash buffer")
    if _opens_too_many(situation, policy, stocks, orders):
        faults.append("stocks")
    if not required:
        return faults

    after = weights_after(situation, stocks, orders)
    for name, priority, rule in required:
        if isinstance(rule, Invested):  # cash is checked above, to the cent
            continue
        must_hold = priority.is_fixed or priority == Priority.PURCHASES
        is_on_tax = priority in (Priority.WASH_SALE, Priority.GAIN_BUDGET)
        if must_hold or is_on_tax:
            is_broken = rule.excess(after) > _TOLERANCES.get(priority, _ROUNDING_ERROR)
            if is_broken and (must_hold or not _has_to_sell(situation, required)):
                faults.append(name)
    return faults


def _opens_too_many(situation: Situation, policy: Policy, stocks: Ints, orders: Orders) -> bool:
    """A stock without a price cannot make way, so only those with one are counted."""
    before, after = situation.state.shares, situation.state.shares.copy()
    after[stocks] += orders.shares
    if np.count_nonzero(after) <= policy.stocks:
        return False
    counted = (
        (np.abs(after) > _ROUNDING_ERROR * np.abs(before)) & situation.priced & policy.counted()
    )
    return bool(np.count_nonzero(counted) > policy.stocks and (counted & (before == 0)).any())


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
