"""Every constraint on a plan, each with its priority. A new one is a function in `_SOURCES`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.portfolio.drift import Drift
from hilotrack.portfolio.liquidity import known_traded_values
from hilotrack.portfolio.priorities import Priority, Requirement, no_opening
from hilotrack.portfolio.rounding import MOST_FEE_SHARE
from hilotrack.portfolio.rules import (
    Invested,
    PositionCount,
    RealisedGain,
    WeightRange,
    trade_range,
)
from hilotrack.portfolio.stated_limits import StatedLimits
from hilotrack.strategies.situation import Situation

OUTSIDE_THE_INDEX = "a holding outside the index"
_FEE_MARGIN = 2.0
_ON_THE_WHOLE = (Priority.COUNT, Priority.BANDS, Priority.NO_NEW_BREACH, Priority.TURNOVER)


class Policy(NamedTuple):
    """What a strategy asks of one decision. It also holds on the day of the trade."""

    eligible: Bools
    outside: Bools
    """The stocks that have a price, but are not eligible."""
    invested: float
    """The share of the account to invest."""
    is_signal: bool = False
    """Whether that share follows a timing signal."""
    limits: StatedLimits = StatedLimits()
    stocks: float = np.inf
    """The setting: the most positions that the account is meant to have."""
    positions: float = np.inf
    """The most positions in this decision."""
    may_open: bool = True
    no_net_gain: bool = False
    """True for a taxed account that meets its `target_error` as it is."""
    is_partial: bool = False
    """True while some trades wait for an exchange. Limits on sums then wait too."""

    def counted(self) -> Bools:
        """Mark the stocks that count as positions: all but those outside that may be sold."""
        if not self.limits.stated:
            return ~self.outside
        return ~self.outside | self.limits.unsellable(len(self.outside))


def requirements(
    situation: Situation, policy: Policy, drift: Drift | None = None
) -> list[Requirement]:
    """Return all that a plan must meet, with margins for a `drift` if one is given."""
    if situation.mode == "liquidate":
        return [*_prices(situation, policy), *_participation(situation, policy)]
    found = [each for source in _SOURCES for each in source(situation, policy)]
    found += policy.limits.requirements(situation.held, policy.invested, drift)
    if policy.is_partial:
        return [each for each in found if each.priority not in _ON_THE_WHOLE]
    return found


def _prices(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    if np.count_nonzero(np.logical_or(policy.eligible, situation.held) > situation.priced):
        reach = np.where(situation.priced, np.inf, 0)
        rule = trade_range(situation.held, reach, reach)
        yield Requirement("a missing price", Priority.POSSIBLE, rule)


def _participation(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    if (cap := situation.terms.max_participation) is None:
        return
    history, volume_left = situation.history, situation.state.others.volume_left
    stocks = np.flatnonzero(situation.priced & (policy.eligible | (situation.held != 0)))
    reach = np.full(len(situation.held), np.inf)
    reach[stocks] = cap * known_traded_values(history, stocks, situation.day)
    name = "max_participation"
    if volume_left:
        reach[stocks] *= [volume_left.get(ticker, 1.0) for ticker in history.names[stocks]]
        name = "the shared cap of max_participation"
    reach /= situation.base
    yield Requirement(name, Priority.POSSIBLE, trade_range(situation.held, reach, reach))


def _mode(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    if situation.mode != "cash-only":
        return
    name, held = "the mode cash-only", situation.held
    long, short, share = np.maximum(held, 0), np.maximum(-held, 0), situation.withdrawn_share
    # Both sides may shrink with the account, or else a withdrawal would lever it.
    if situation.is_short_of_cash:
        covered = short * max(share, 1 - 1 / max(float(held.sum()), 1.0))
        yield Requirement(name, Priority.FORBIDDEN, trade_range(held, long, covered))
        yield Requirement(name, Priority.FORBIDDEN, Invested(least=min(1.0, float(held.sum()))))
    elif share and short.any():
        idle = max(policy.invested - float(held.sum()), 0)
        rule = trade_range(held, share * long, share * short + idle)
        yield Requirement(name, Priority.FORBIDDEN, rule)
    else:
        yield Requirement(name, Priority.FORBIDDEN, trade_range(held, 0, np.inf))


def _not_ours(situation: Situation, _: Policy) -> Iterator[Requirement]:
    if tickers := situation.state.not_ours:
        rule = _unbought(situation, situation.marked(tickers))
        yield Requirement("not_ours", Priority.FORBIDDEN, rule)


def _outside_the_index(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    """Such a holding is never added to. Where selling it costs no tax, a rebalance sells it."""
    outside = np.logical_and(policy.outside, situation.held)
    if not np.count_nonzero(outside):
        return
    name = OUTSIDE_THE_INDEX
    yield Requirement(name, Priority.FORBIDDEN, _unbought(situation, outside))
    if situation.state.tax is None and situation.mode == "rebalance":
        reach = np.where(outside, 0, np.inf)
        yield Requirement(name, Priority.EXCLUSION, WeightRange(-reach, reach))


def _cash(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    if not situation.state.fractional:
        name = "the withdrawal" if situation.request.withdraw else "the cash that is short"
        yield Requirement(name, Priority.PAYMENT, Invested(most=1.0))
    least = policy.invested * (1 - policy.limits.cash_allowance)
    least, most = max(least, min(policy.invested, policy.limits.least_invested)), policy.invested
    if situation.mode == "cash-only":  # cash that is held by choice stays
        most = max(least, min(most, situation.invested_with_inflow))
    rule = Invested(least=least, most=most)
    yield Requirement("the share to invest", Priority.INVESTED, rule)


def _wash_sales(situation: Situation, _: Policy) -> Iterator[Requirement]:
    state, name = situation.state, "the wash-sale rule"
    if state.others.blocked:
        rule = _unbought(situation, situation.marked(state.others.blocked))
        yield Requirement(name, Priority.WASH_SALE, rule)
    if state.tax is not None:
        most_sold, harm, blocked = state.tax.wash_bounds(_largest_fee_rates(situation))
        lower = situation.held - most_sold / situation.base
        upper = _unbought(situation, blocked).upper
        yield Requirement(name, Priority.WASH_SALE, WeightRange(lower, upper, harm))


def _gains(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    if (tax := situation.state.tax) is None or not len(tax.order.stocks):
        return
    caps = {
        "gain_budget": max(tax.budget_left, 0),
        "target_error": 0 if policy.no_net_gain else np.inf,
    }
    for name, cap in caps.items():
        if cap < np.inf:
            rule = RealisedGain(
                situation.held, tax.gains(situation.base), most=cap / situation.base
            )
            yield Requirement(name, Priority.GAIN_BUDGET, rule)


def _positions(situation: Situation, policy: Policy) -> Iterator[Requirement]:
    count = PositionCount(policy.counted(), most=policy.positions)
    yield Requirement("stocks", Priority.COUNT, count)
    if not policy.may_open:
        yield Requirement("stocks", Priority.COUNT, no_opening(count, situation.held))


_SOURCES = (
    _prices,
    _participation,
    _mode,
    _not_ours,
    _outside_the_index,
    _cash,
    _wash_sales,
    _gains,
    _positions,
)


def _unbought(situation: Situation, stocks: Bools) -> WeightRange:
    """Keep some stocks from being opened or added to, long or short."""
    reach = np.where(stocks, 0, np.inf)
    return WeightRange(np.minimum(situation.held, -reach), np.maximum(situation.held, reach))


def _largest_fee_rates(situation: Situation) -> Floats:
    """Bound the fee on a sale of each holding, as a share of the value sold."""
    stocks = np.flatnonzero((situation.held > 0) & situation.priced)
    values, rates = situation.state.values[stocks], np.zeros(len(situation.held))
    tariff = situation.terms.tariff(situation.history, stocks, situation.day)
    rates[stocks] = _FEE_MARGIN * tariff.rates_on(-1.0) + tariff.impacts * np.sqrt(values)
    if tariff.min_fee:
        rates[stocks] += np.maximum(MOST_FEE_SHARE, tariff.min_fee / values)
    return rates
