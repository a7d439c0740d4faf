"""The last check of a day's orders, against the requirements as they were stated.

It knows nothing of how the orders were found. Orders that fail it are never given.
"""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from hilotrack.accounts.orders import Orders
from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.priorities import Priority, Requirement
from hilotrack.portfolio.rounding import MOST_FEE_SHARE
from hilotrack.portfolio.rules import Invested, Rule, WeightRange
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.situation import Situation

_PURCHASE_TOLERANCE, _TAX_TOLERANCE = 1e-5, 1e-7
_ROUNDING_ERROR = 1e-9
_SMALL_GAPS = 0.01
"""Of the account: rounding would rather sell a little more than place many tiny orders."""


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
    if is_overspent and not state.fractional:
        is_purchase = (orders.shares > 0) & (state.shares[stocks] + orders.shares > 0)
        if is_purchase.any():
            faults.append("the cash buffer")
    if _opens_too_many(situation, policy, stocks, orders):
        faults.append("stocks")
    if not required:
        return faults

    after = weights_after(situation, stocks, orders)
    for name, priority, rule in required:
        if isinstance(rule, Invested):  # only the mode's floor: the cash is checked above
            short = rule.least - after.sum() if priority.is_fixed else 0.0
            is_fault = short > 0 and short > _slack(situation, stocks, orders)
        elif priority.is_fixed:
            is_fault = rule.excess(after) > _ROUNDING_ERROR
        elif priority == Priority.PURCHASES:
            is_fault = rule.excess(after) > _PURCHASE_TOLERANCE
        elif priority.level == Priority.WASH_SALE.level:
            is_fault = rule.excess(after) > _TAX_TOLERANCE and not _is_forced(
                rule, after, _owed(situation, required), _slack(situation, stocks, orders)
            )
        else:  # a limit that is passed is only reported
            is_fault = False
        if is_fault:
            faults.append(name)
    return faults


def _is_forced(rule: Rule, after: Floats, owed: float, slack: float) -> bool:
    """A rule on tax is broken by no purchase, and by no more than the sales that are owed."""
    excess = rule.excess(after)
    if isinstance(rule, WeightRange):
        if (after > rule.upper + _ROUNDING_ERROR).any():
            return False
        excess = float(np.maximum(rule.lower - after, 0).sum())
    return owed > 0 and excess <= owed + slack


def _owed(situation: Situation, required: Sequence[Requirement]) -> float:
    """Return the weight that has to be sold: the cash that is short, and the excluded holdings."""
    short = max(situation.terms.cash_buffer - situation.state.cash, 0) / situation.base
    exclusions = [each.rule for each in required if each.priority == Priority.EXCLUSION]
    excluded = sum(rule.excess(situation.held) for rule in exclusions)
    return excluded + (short if situation.is_short_of_cash else 0.0)


def _slack(situation: Situation, stocks: Ints, orders: Orders) -> float:
    """Bound the weight by which the fees and the sizes of orders may add to the sales."""
    terms, sold = situation.terms, stocks[orders.shares < 0]
    lots = terms.lots_of(situation.history, sold)
    smallest = max(terms.min_trade, terms.min_fee / MOST_FEE_SHARE)
    steps = lots * situation.history.quotes[sold, situation.day] + smallest
    return float(steps.sum() + orders.fees.sum()) / situation.base + _SMALL_GAPS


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
