"""The one planner: from an account, a window, a mandate and a request, to orders.

`plan` serves backtests, `rebalance` and batches, and changes nothing that it is given. It has two
halves, between which a backtest lets its lag pass: `decide` sets target weights, and `carry_out`
turns them into checked orders at the prices of the trade.

Constraints are listed in `restrictions.py`, and their order is `Priority` in
`portfolio/priorities.py`. Costs are set in `portfolio/costs.py`, and enter the objective in
`Problem.costs_and_tax` (`problem.py`).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.orders import Orders
from hilotrack.accounts.state import AccountState, nominal_state
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core import notices
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError, RunError, listed
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.market.window import Window
from hilotrack.portfolio.compliance import Reading
from hilotrack.portfolio.costs import cents
from hilotrack.portfolio.following import nearest_allowed
from hilotrack.portfolio.priorities import Priority, Requirement
from hilotrack.portfolio.rules import WeightRange
from hilotrack.strategies.order_check import check_orders
from hilotrack.strategies.order_sizing import size_orders
from hilotrack.strategies.reasons import order_reasons
from hilotrack.strategies.restrictions import Policy, requirements
from hilotrack.strategies.review import Review
from hilotrack.strategies.situation import Request, Situation
from hilotrack.strategies.strategy import Strategy, Targets
from hilotrack.strategies.views import Views

_UNCHANGED = 1e-9
_FREE = AccountTerms(cost_bps=0)


class Mandate(NamedTuple):
    """An account's standing policy: its strategy with the limits, and its costs and tax."""

    strategy: Strategy
    terms: AccountTerms


class Decision(NamedTuple):
    """Target weights for every stock of the market, and what they were set by."""

    day: int
    weights: Floats
    policy: Policy
    is_restricted: bool = False
    """Whether a limit, the mode, the cap on participation or tax applies."""
    left_alone: Bools | None = None
    """Holdings that get no order, however their prices move before the trade."""
    notices: tuple[Event | Notice, ...] = ()
    views: Views | None = None


class Plan(NamedTuple):
    """One day's orders for the market's `stocks`, and all that explains them."""

    situation: Situation
    decision: Decision
    stocks: Ints
    orders: Orders
    withdrawal: float
    """What is paid out. A liquidation may raise less than was asked."""
    readings: list[Reading]
    """Where each limit stands after the orders."""
    notices: list[Event | Notice]

    @property
    def targets(self) -> dict[str, float]:
        """The target weights by ticker, before rounding."""
        return self.situation.history.by_ticker(self.decision.weights)

    @property
    def reasons(self) -> dict[str, str]:
        """Why each stock that is held or wanted is traded, or is not."""
        trades = np.zeros(len(self.situation.held))
        trades[self.stocks] = self.orders.shares
        return order_reasons(self.situation, self.decision.policy, self.decision.weights, trades)


def plan(state: AccountState, window: Window, mandate: Mandate, request: Request) -> Plan:
    """Decide, and trade at the same closes."""
    decision = decide(state, window, mandate, request)
    found = carry_out(decision, state, mandate.terms, request)
    return found._replace(notices=[*decision.notices, *found.notices])


def decide(state: AccountState, window: Window, mandate: Mandate, request: Request) -> Decision:
    """Set the target weights, within every requirement or as near as its priority allows."""
    situation, strategy = Situation(state, mandate.terms, request), mandate.strategy
    if strategy.may_short and mandate.terms.tax is not None:
        raise InputError(
            "Tax on short positions is not supported yet. Leave out max_short, or set tax to none."
        )
    if situation.mode == "liquidate":
        return _liquidation(situation)
    window = window.without_events()
    exposure = strategy.timing.share(window) if strategy.timing else 1.0
    if exposure > 1 and not state.fractional:
        window.notify(notices.NO_BORROWING)
        exposure = 1.0
    invested = situation.invested_share(exposure, strategy.follows_a_signal)
    policy = Policy(
        window.eligible, situation.priced & ~window.eligible, invested, strategy.follows_a_signal
    )
    if window.names:
        targets = strategy.targets(window, situation, policy)
    else:
        window.notify(notices.NO_ELIGIBLE_STOCK)
        targets = Targets.around_halts({}, situation, policy)

    weights, policy = targets.weights, targets.policy
    is_restricted = situation.is_restricted or targets.is_limited
    if not targets.is_optimised:
        if clash := state.not_ours.intersection(situation.history.by_ticker(weights)):
            raise InputError(f"The strategy wants {listed(sorted(clash))}, listed in not_ours.")
        if is_restricted:
            invested = situation.invested_share(policy.invested, policy.is_signal)
            policy = policy._replace(invested=invested)
            weights = allowed(weights, situation, policy, requirements(situation, policy))
    left_alone = None
    if is_restricted or targets.holds_still:
        left_alone = unchanged(weights, situation)
    events = tuple(window.events)
    return Decision(state.day, weights, policy, is_restricted, left_alone, events, targets.views)


def targets_alone(
    strategy: Strategy, window: Window, holdings: Mapping[str, float]
) -> tuple[dict[str, float], list[Event | Notice]]:
    """Return a strategy's targets and notices for bare weights, which pay no costs or tax."""
    state = nominal_state(window, holdings)
    decision = decide(state, window, Mandate(strategy, _FREE), Request())
    found = [*decision.notices]
    if decision.is_restricted:  # only then can a trade to the targets break anything
        found += carry_out(decision, state, _FREE, Request()).notices
    return state.history.by_ticker(decision.weights), found


def trade_to(weights: Floats, state: AccountState, terms: AccountTerms) -> Plan:
    """Plan the orders for weights that were set elsewhere, and are taken as they are."""
    anything = np.ones(len(weights), dtype=bool)
    decision = Decision(state.day, weights, Policy(anything, ~anything, float(weights.sum())))
    return carry_out(decision, state, terms, Request())


def carry_out(
    decision: Decision, state: AccountState, terms: AccountTerms, request: Request
) -> Plan:
    """Size a decision's orders at today's closes, check them, and say what is to be said."""
    situation = Situation(state, terms, request)
    if situation.mode == "liquidate":
        decision = _liquidation(situation)
    weights, policy, left_alone = decision.weights, decision.policy, decision.left_alone
    required: list[Requirement] = []
    if decision.is_restricted:
        invested = situation.invested_share(policy.invested, policy.is_signal)
        policy = policy._replace(invested=invested)
        required = requirements(situation, policy)
        if decision.day != state.day:
            weights = allowed(at_todays_prices(decision, situation), situation, policy, required)
            left_alone = unchanged(weights, situation)
    stocks, orders = size_orders(situation, weights, required, left_alone)

    review = Review(situation, policy, required, weights, stocks, orders)
    if faults := check_orders(situation, policy, required, stocks, orders):
        raise RunError(
            f"On {situation.date:%Y-%m-%d}, the orders failed their last check, so none are given: "
            f"they would break {listed(faults)}. Please report this."
        )
    withdrawal = request.withdraw
    if situation.mode == "liquidate":
        withdrawal = min(withdrawal, max(cents(review.free_cash), 0) / 100)
    readings = review.readings()
    return Plan(
        situation,
        decision,
        stocks,
        orders,
        withdrawal,
        readings,
        review.notices(decision.weights, readings, withdrawal),
    )


def _liquidation(situation: Situation) -> Decision:
    nothing = np.zeros(len(situation.held), dtype=bool)
    unpriced = np.where(situation.priced, 0.0, situation.held)
    return Decision(situation.day, unpriced, Policy(nothing, nothing, 0.0), is_restricted=True)


def allowed(
    wanted: Floats, situation: Situation, policy: Policy, required: list[Requirement]
) -> Floats:
    """Move weights as little as the requirements need."""
    if not policy.limits.stated:  # money that one stock cannot take is not put into another
        no_more = WeightRange(np.full(len(wanted), -np.inf), np.maximum(wanted, situation.held))
        required = [*required, Requirement("the strategy's weights", Priority.STRATEGY, no_more)]
    return nearest_allowed(wanted, situation.held, situation.priced, required)


def at_todays_prices(decision: Decision, situation: Situation) -> Floats:
    """Let the positions that get no order keep their drift, and fit the others around them."""
    targets, held, unpriced = decision.weights, situation.held, ~situation.priced
    stays = unpriced if decision.left_alone is None else unpriced | decision.left_alone
    drift = (held - targets)[stays & ~unpriced].sum()
    unsold = max((held - targets)[unpriced].sum(), 0)
    traded = np.abs(targets[~stays]).sum()
    cut = min((drift + unsold) / traded, 1) if traded > 0 else 0.0
    return np.where(stays, held, targets * (1 - cut * np.sign(targets)))


def unchanged(weights: Floats, situation: Situation) -> Bools:
    """Mark the holdings that some weights leave as they are."""
    return (np.abs(weights - situation.held) < _UNCHANGED) & (weights != 0)
