"""What there is to say about a day's orders: where each limit stands, and what was relaxed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hilotrack.accounts.orders import MOST_WEIGHT_LOST, Orders
from hilotrack.core import notices
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.events import Event
from hilotrack.core.notices import Cause, Kind, Notice
from hilotrack.portfolio.compliance import VISIBLE, Reading
from hilotrack.portfolio.conditions import Band, CashAllowance, ShortAllowance, TurnoverCap
from hilotrack.portfolio.liquidity import traded_values
from hilotrack.portfolio.priorities import Priority, Requirement, blocking, forcing, small_moves
from hilotrack.portfolio.rules import Bought, PositionCount, Shorted, Sold
from hilotrack.strategies.order_check import weights_after
from hilotrack.strategies.restrictions import OUTSIDE_THE_INDEX, Policy
from hilotrack.strategies.situation import Situation

LARGE_ORDER = 0.1
"""Of a stock's usual volume."""
_WHOLE_SHARES, _FEES = Cause("whole shares", 1), Cause("the fees", 1)
_CLOSING = Cause("the mode liquidate", 2)
_TAX_ON_GAINS = Cause("the tax on their gains", 4)
_OTHER_LIMITS = Cause("the other limits", 5)


class Review:
    """Orders for some `stocks`, which were sized for the weights `planned`."""

    def __init__(
        self,
        situation: Situation,
        policy: Policy,
        required: Sequence[Requirement],
        planned: Floats,
        stocks: Ints,
        orders: Orders,
    ) -> None:
        self._situation, self._policy, self._required = situation, policy, required
        self._planned, self._stocks, self._orders = planned, stocks, orders

    @property
    def cash(self) -> float:
        """The cash after the orders, and before any payment from a liquidation."""
        return float(
            self._situation.state.cash - self._orders.values.sum() - self._orders.fees.sum()
        )

    @property
    def free_cash(self) -> float:
        """That cash, less what it would take to cover the shorts that remain."""
        return self.cash - Shorted().value(self._after) * self._situation.base

    @cached_property
    def _after(self) -> Floats:
        return weights_after(self._situation, self._stocks, self._orders)

    def readings(self) -> list[Reading]:
        """Measure each limit after the orders and their fees, and explain each breach."""
        situation, limits = self._situation, self._policy.limits
        if not limits.stated or self._policy.is_partial:
            return []
        names, held = situation.history.names, situation.held
        left = max(1 - self._orders.fees.sum() / situation.base, 1e-9)
        readings = limits.readings(names, self._after / left, held)
        if all(each.met for each in readings):
            return readings
        return [each if each.met else self._explained(each) for each in readings]

    def notices(
        self, targets: Floats, readings: Sequence[Reading], withdrawal: float
    ) -> list[Event | Notice]:
        """Return the notices of the orders. `targets` are the weights that were decided on."""
        situation = self._situation
        found: list[Event | Notice] = []
        if situation.request.lag:
            found += self._lapsed(targets)
        if not situation.state.fractional:
            found += self._on_sizes()
        if situation.mode == "liquidate":
            return [*found, *self._on_tax(), *self._on_closing(withdrawal)]
        found += self._forced_sales()
        if self._required:
            found += [*self._on_the_buffer(), *self._on_tax(), *self._on_holdings()]
            found += [self._on_breach(each) for each in readings if not each.met]
        return found

    def _notice(self, kind: Kind, stock: int | None = None, **fields: Any) -> Notice:
        ticker = "" if stock is None else self._situation.history.names[stock]
        return Notice(self._situation.date, ticker, kind, fields)

    def _of(self, priority: Priority) -> list[Requirement]:
        return [each for each in self._required if each.priority == priority]

    def _forcing(self, priority: Priority) -> list[Cause]:
        return forcing(self._required, priority, self._situation.held)

    def _blocking(self, priority: Priority, moves: Floats, but: str = "") -> list[Cause]:
        """Name what stands in the way of some moves from the planned weights."""
        involved = self._policy.eligible | (self._situation.held != 0)
        others = [each for each in self._required if each.name != but]
        causes = blocking(others, priority, self._planned, moves * involved)
        return causes or forcing(others, priority, self._situation.held)

    def _explained(self, reading: Reading) -> Reading:
        """Find why a limit is broken, and whether the orders had a part in that."""
        held, planned, limits = self._situation.held, self._planned, self._policy.limits
        condition, passive = reading.condition, False
        if isinstance(condition, TurnoverCap):
            turnover = min(Sold(held).value(planned), Bought(held).value(planned))
            is_planned = turnover / limits.exposure > reading.bound + VISIBLE / 10
            causes = self._forcing(Priority.TURNOVER)
        elif isinstance(condition, CashAllowance):
            is_planned = 1 - planned.sum() / limits.exposure > reading.bound + VISIBLE / 10
            causes = self._blocking(Priority.INVESTED, small_moves(np.ones(len(held)), planned))
        elif isinstance(condition, ShortAllowance):
            before, wanted, after = (Shorted().value(w) for w in (held, planned, self._after))
            is_planned = wanted / limits.exposure > reading.bound + VISIBLE / 10
            passive = before / limits.exposure > reading.bound and after <= before + 1e-12
            causes = self._blocking(Priority.POSITIONS, small_moves(1.0 * (planned < 0), planned))
        else:
            priority = Priority.POSITIONS
            exposures = 1.0 * (self._situation.history.names == reading.ticker)
            if isinstance(condition, Band):
                priority, exposures = Priority.BANDS, condition.exposures
            side = np.sign(reading.bound - reading.value)
            before, wanted, after = (
                side * (reading.bound - exposures @ weights / limits.exposure)
                for weights in (held, planned, self._after)
            )
            is_planned = wanted > VISIBLE / 10
            passive = bool(held.any() and before > 0 and after <= before + 1e-12)
            # A group is mended in its own stocks, and a trait by those on the right side of it.
            is_trait = isinstance(condition, Band) and not condition.is_group
            helpful = side * (exposures - reading.value if is_trait else exposures)
            causes = self._blocking(priority, small_moves(helpful, planned), but=reading.limit)
        if not is_planned:
            causes = [_FEES if self._situation.state.fractional else _WHOLE_SHARES]
        return reading._replace(passive=passive, causes=tuple(causes or [_OTHER_LIMITS]))

    def _on_breach(self, reading: Reading) -> Notice:
        if isinstance(reading.condition, TurnoverCap):
            kind, causes = notices.TURNOVER_CAP_EXCEEDED, list(reading.causes)
            return self._notice(kind, excess=-reading.slack, causes=causes)
        return Notice(
            self._situation.date, reading.ticker, notices.LIMIT_BROKEN, {"reading": reading}
        )

    def _lapsed(self, targets: Floats) -> Iterator[Notice]:
        situation = self._situation
        involved = np.logical_or(targets, situation.state.shares)
        for stock in (involved > situation.history.priced[:, situation.day]).nonzero()[0].tolist():
            if situation.history.staleness(stock, situation.day) <= situation.request.lag:
                yield self._notice(notices.NOT_TRADED, stock)

    def _on_sizes(self) -> Iterator[Notice]:
        situation, stocks, orders = self._situation, self._stocks, self._orders
        planned, after = self._planned[stocks], self._after[stocks]
        for place in np.flatnonzero((planned != 0) & (after == 0)):
            yield self._notice(notices.ROUNDED_TO_ZERO, stocks[place], target=planned[place])
        before = situation.state.shares[stocks]
        for place in np.flatnonzero(before * after < 0):
            shares = {"closed": abs(before[place]), "opened": abs(before + orders.shares)[place]}
            yield self._notice(notices.CHANGES_SIDE, stocks[place], **shares)
        idle = (planned.sum() - after.sum()) * situation.base / (situation.state.worth or np.inf)
        if idle > MOST_WEIGHT_LOST:
            yield self._notice(notices.UNDERBOUGHT, share=idle)
        if situation.terms.max_participation is None:
            parts = np.abs(orders.values) / traded_values(situation.history, stocks, situation.day)
            for place in np.flatnonzero(parts > LARGE_ORDER):
                yield self._notice(notices.LARGE_ORDER, stocks[place], share=parts[place])

    def _on_closing(self, withdrawal: float) -> Iterator[Notice]:
        if unsold := list(self._situation.history.by_ticker(self._after)):
            yield self._notice(notices.NOT_CLOSED, tickers=unsold)
        else:
            yield self._notice(notices.CLOSED)
        if withdrawal < self._situation.request.withdraw < np.inf:
            yield self._notice(notices.PAID_IN_PART, paid=withdrawal)

    def _forced_sales(self) -> Iterator[Notice]:
        stocks, held = self._stocks, self._situation.held
        excluded = set()
        for name, _, rule in self._of(Priority.EXCLUSION):
            if name != OUTSIDE_THE_INDEX:
                for stock in np.flatnonzero(rule.parts(self._after) < rule.parts(held)).tolist():
                    excluded.add(stock)
                    yield self._on_exit(notices.FORCED_SALE, stock, limit=name)
        for stock in stocks[self._policy.outside[stocks]].tolist():
            if not self._planned[stock] and stock not in excluded:
                yield self._on_exit(notices.INELIGIBLE, stock)

    def _on_exit(self, kind: Kind, stock: int, **fields: Any) -> Notice:
        traded = "Covered" if self._situation.held[stock] < 0 else "Sold"
        return self._notice(kind, stock, traded=traded, **fields)

    def _on_the_buffer(self) -> Iterator[Notice]:
        situation = self._situation
        if (
            not situation.state.fractional
            and (short := situation.terms.cash_buffer - self.cash) > 0.01
        ):
            causes = self._blocking(Priority.PAYMENT, -self._planned) or [_WHOLE_SHARES]
            yield self._notice(notices.BUFFER_SHORT, amount=short, causes=causes)

    def _on_tax(self) -> Iterator[Notice]:
        situation, orders = self._situation, self._orders
        if (tax := situation.state.tax) is None:
            return
        washed = np.zeros(len(self._after), dtype=bool)
        for _, _, rule in self._of(Priority.WASH_SALE):
            washed |= rule.parts(self._after) * situation.base > 1e-4
        sold, fees = np.zeros((2, len(washed)))
        sold[self._stocks], fees[self._stocks] = -orders.values, orders.fees
        if washed.any():
            causes = self._forcing(Priority.WASH_SALE)
            yield self._notice(notices.WASH_SALE_ALLOWED, value=sold[washed].sum(), causes=causes)
        if tax.budget_left < np.inf:
            gain = tax.realised(sold).sum() - fees[(sold > 0) & ~washed].sum()
            if gain > max(tax.budget_left, 0) + 0.01:
                causes = self._forcing(Priority.GAIN_BUDGET) or [_CLOSING]
                amount = gain - tax.budget_left
                yield self._notice(notices.GAIN_BUDGET_EXCEEDED, amount=amount, causes=causes)

    def _on_holdings(self) -> Iterator[Notice]:
        policy, planned = self._policy, self._planned
        count = int(PositionCount(policy.counted()).value(self._after))
        if count > policy.stocks:
            causes = self._blocking(Priority.COUNT, -planned * policy.counted())
            if not policy.may_open and self._situation.mode != "cash-only":
                causes.append(_TAX_ON_GAINS)
            causes = causes or [_WHOLE_SHARES]
            yield self._notice(
                notices.TOO_MANY_STOCKS, held=count, most=policy.stocks, causes=causes
            )
        for _, priority, rule in self._of(Priority.INVESTED):
            if (excess := rule.excess(planned)) > VISIBLE:
                is_idle = planned.sum() < rule.least
                moves = small_moves(np.full(len(planned), 1 if is_idle else -1), planned)
                causes = self._blocking(priority, moves)
                kind = notices.UNINVESTED if is_idle else notices.OVERINVESTED
                if causes:
                    yield self._notice(kind, share=excess, causes=causes)
