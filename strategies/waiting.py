"""A decision that is carried out over several days, because some of its exchanges are closed.

Each day, the stocks that can be traded go to their targets, as far as the cash allows. The money
for the others stays in cash. All that is left is traded when their exchange opens.
"""

from typing import NamedTuple

import numpy as np

from hilotrack.accounts.state import AccountState
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.notices import EXCHANGE_CLOSED, Notice
from hilotrack.strategies.planner import (
    Decision,
    Plan,
    allowed,
    at_todays_prices,
    carry_out,
    unchanged,
)
from hilotrack.strategies.restrictions import requirements
from hilotrack.strategies.situation import Request, Situation


class Rest(NamedTuple):
    """What is left of a decision. The stocks that are done are left alone."""

    decision: Decision
    waiting: Bools
    """The stocks whose exchange was closed."""


def carry_out_where_open(
    decision: Decision, state: AccountState, terms: AccountTerms, request: Request
) -> tuple[Plan, Rest | None]:
    """Plan today's orders on the open exchanges, and return what has to wait, if anything.

    A liquidation ends a backtest, so it takes each stock at its last close.
    """
    closed = state.history.closed
    if closed is None or not (closed := closed[:, state.day]).any():
        return carry_out(decision, state, terms, request), None
    situation = Situation(state, terms, request)
    if situation.mode == "liquidate":
        return carry_out(decision, state, terms, request), None
    targets, held = _targets_today(decision, situation), situation.held
    request, is_due = request._replace(open_only=True), ~unchanged(targets, situation)
    if not (waiting := closed & is_due & (targets != held)).any():
        return carry_out(decision, state, terms, request), None

    situation = Situation(state, terms, request)
    weights = _affordable(np.where(closed, held, targets), held, closed, float(targets.sum()))
    policy = decision.policy._replace(invested=float(weights.sum()), stocks=np.inf, is_partial=True)
    if decision.is_restricted:
        weights = allowed(weights, situation, policy, requirements(situation, policy))
    today = Decision(
        state.day, weights, policy, decision.is_restricted, unchanged(weights, situation)
    )
    plan = carry_out(today, state, terms, request)
    notice = Notice(
        situation.date, "", EXCHANGE_CLOSED, {"tickers": [*state.history.names[waiting]]}
    )
    is_done = np.isclose(weights, targets, rtol=0, atol=1e-9) & ~waiting
    rest = Rest(decision._replace(day=state.day, weights=targets, left_alone=is_done), waiting)
    return plan._replace(notices=[*plan.notices, notice]), rest


def resumed(rest: Rest, state: AccountState, terms: AccountTerms, request: Request) -> Decision:
    """Fit what is left of a decision around the drift of the stocks that are done."""
    weights = at_todays_prices(rest.decision, Situation(state, terms, request))
    return rest.decision._replace(weights=weights)


def _targets_today(decision: Decision, situation: Situation) -> Floats:
    """Return the weights that would be traded to, if every exchange were open."""
    weights, policy = at_todays_prices(decision, situation), decision.policy
    if not decision.is_restricted:
        return weights
    policy = policy._replace(invested=situation.invested_share(policy.invested, policy.is_signal))
    return allowed(weights, situation, policy, requirements(situation, policy))


def _affordable(weights: Floats, held: Floats, closed: Bools, invested: float) -> Floats:
    """Cut the purchases in proportion, by what the sales that wait were to pay for."""
    purchases = np.where(closed, 0, weights - held).clip(0)
    lacking = weights.sum() - invested
    if lacking <= 0 or not purchases.any():
        return weights
    return weights - purchases * min(lacking / purchases.sum(), 1)
