"""The walk through time: decide on each decision date, and trade `lag` days later."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.custodian import Custodian
from hilotrack.accounts.state import AccountState
from hilotrack.backtest.funding import flows_by_day, opener
from hilotrack.backtest.rules import Rules
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.core.progress import progress_bar
from hilotrack.core.threads import one_thread
from hilotrack.market.loading import CLOSE
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.portfolio.compliance import Reading
from hilotrack.portfolio.costs import Mode
from hilotrack.reports.skill import ViewRecord, view_record
from hilotrack.strategies.planner import Decision, Mandate, decide
from hilotrack.strategies.situation import Request, takes_everything
from hilotrack.strategies.strategy import Strategy
from hilotrack.strategies.waiting import Rest, carry_out_where_open, resumed

NOMINAL_CAPITAL = 1e6
_WIDE = 800
"""Stocks. With fewer, a model's calls are so short that two threads only wait for each other."""
FIRST_TRADE = "first trade"
"""The reason of the part of the first trade that had to wait. It is no turnover either."""


class DatedTargets(NamedTuple):
    """The target weights that were set on one day, for the stocks that have any."""

    day: int
    stocks: Ints
    weights: Floats


class Turn(NamedTuple):
    """Who decides on one day, and on a window of how many returns."""

    strategy: Strategy
    train: int


class Run:
    """One strategy under one set of rules, from its first decision to the last date.

    A flow on a day without a regular trade gets a cash-only trade of its own. That is decided `lag`
    days earlier like any other, so flows are taken to be announced that long before.

    A `schedule` has the decision days in place of those of the rules, each with a strategy of its
    own. The market must then be prepared for all of them. A run that is not `reported` keeps no
    predictions and no record of its views.
    """

    def __init__(
        self,
        market: Market,
        strategy: Strategy,
        rules: Rules,
        reported: bool = True,
        schedule: Mapping[int, Turn] | None = None,
    ) -> None:
        self.market = market = strategy.prepared(market)
        self.strategy, self.rules = strategy, rules.matched_to(market.history)
        usual = Turn(strategy, rules.train)
        self.schedule = schedule or dict.fromkeys(rules.decision_days(market).tolist(), usual)
        self.days: list[int] = list(self.schedule)
        self.first_trade, self.last_day = self.days[0] + rules.lag, rules.last_day(market)
        events: list[Event | Notice] = []
        self._flows = flows_by_day(market, rules, self.days[0], events)
        cash = NOMINAL_CAPITAL if rules.capital is None else rules.capital
        cash += self._flows.pop(self.first_trade, 0)
        self._untraded = opener(market, strategy, self.rules, self.days[0], cash, events)
        self.account = self._untraded(self.first_trade)
        self.capital, self.opening = self.account.worth(), self.account.shares.copy()
        """The value, and the shares of each stock, just before the first trade."""
        self.cash_prices = rules.cash_prices(market, self.first_trade, events)
        debt_prices = rules.debt_prices(market, self.first_trade, events)
        if rules.withholding and not market.history.dividend_yields.any():
            detail = "The prices show no dividends, so withholding takes nothing."
            events.append(Event(market.dates[self.first_trade], "", "no dividends", detail))
        self.account.events += events
        history = market.history
        returns = history.by_stock(self.rules.delisting_return, np.arange(len(history.names)), 0.0)
        losses = {t: r for t, r in history.by_ticker(returns).items() if t not in market.delisted}
        self.custodian = Custodian(
            self.account, self.cash_prices, rules.delist_after, losses, debt_prices
        )
        self.decisions: list[DatedTargets] = []
        self.readings: list[tuple[int, list[Reading]]] = []
        """Where each limit stood after each day's trades."""
        self.predictions: list[float] = []
        self._is_reported = reported
        self._predict = reported and all(t.strategy.fits_risk_model for t in self.schedule.values())
        self.views: dict[int, ViewRecord] = {}
        self.eligible: dict[int, Bools] = {}
        self._waiting: deque[Decision] = deque()
        self._in_force: Decision | None = None
        self._last_trade = self.first_trade
        self._rest: tuple[Rest, Mode, str] | None = None
        """The trades that wait for an exchange to open, with their mode and their reason."""
        # A backtest that is told to liquidate does so at its end.
        self._closes = rules.mode == "liquidate" or self._flows.get(self.last_day) == CLOSE
        self._mode: Mode = "cash-only" if rules.mode == "cash-only" else "rebalance"
        # Constant weights trade on every day but the last anyway.
        traded = range(self.last_day if rules.constant_weights else 0)
        own = (
            d for d in self._flows if d not in traded and not (self._closes and d == self.last_day)
        )
        self._flow_decisions = {day - rules.lag for day in own} - set(self.days)
        self.calendar = sorted([*self.days, *self._flow_decisions])
        """All the days on which the strategy is asked."""

    def turn(self, day: int) -> Turn:
        """Return who decides on a day: whoever made the last regular decision."""
        if day in self.schedule:
            return self.schedule[day]
        return self.schedule[self.days[max(bisect_right(self.days, day) - 1, 0)]]

    def decide(self, day: int, window: Window) -> None:
        """Catch up to the close of `day`, and decide."""
        self._catch_up(day)
        account = self._untraded(day) if day < self.first_trade else self.account
        state = account.state(self.rules.lag)
        mode = "cash-only" if day in self._flow_decisions else self._mode
        request = self._request(mode, self._announced(day))
        if request.withdraw and self.rules.lag:
            request = request._replace(withdraw=self._foreseen(state, request.withdraw))
        strategy = self.turn(day).strategy
        decision = decide(state, window, Mandate(strategy, self.rules), request)
        self.account.events += decision.notices
        if day not in self._flow_decisions:
            stocks = decision.weights.nonzero()[0]
            self.decisions.append(DatedTargets(day, stocks, decision.weights[stocks]))
            if self._predict:
                targets = self.market.history.by_ticker(decision.weights)
                self.predictions.append(strategy.predicted_error(window, targets))
            if self._is_reported and decision.views is not None:
                self.views[day] = view_record(window, decision.views, decision.weights)
            self.eligible[day] = window.eligible
        self._waiting.append(decision)
        if day == self.calendar[-1]:
            self._catch_up(self.last_day)
            if self._closes:
                self._trade(self.last_day, decision, "liquidate")

    def _announced(self, day: int) -> float:
        """Add up the flows that are yet to be booked, up to the trade of a day's decision."""
        days = range(day, min(day + self.rules.lag, self.last_day - self._closes) + 1)
        return sum(self._flows.get(each, 0.0) for each in days) if self._flows else 0.0

    def _foreseen(self, state: AccountState, withdrawal: float) -> float:
        """Whether a withdrawal takes everything is for the prices of its own day to say."""
        with suppress(InputError):
            if not takes_everything(state, self.rules, withdrawal):
                return withdrawal
        return 0.0

    def _request(self, mode: Mode, flow: float) -> Request:
        return Request(mode, max(0.0, flow), max(0.0, -flow), self.rules.lag)

    def _catch_up(self, day: int) -> None:
        while self._waiting and (due := self._waiting[0].day + self.rules.lag) <= day:
            self._keep_constant(due)
            decision = self._waiting.popleft()
            if decision.day in self._flow_decisions:
                self._trade_the_rest(due)
                self._trade(due, decision, "cash-only", "cash flow")
            else:
                self._trade_the_rest(due - 1)
                self._in_force = decision
                self._trade(due, decision, self._mode)
        self._keep_constant(day)
        self._trade_the_rest(day)
        self.custodian.advance(day)

    def _trade_the_rest(self, until: int) -> None:
        """Make the trades that wait, on each day up to `until` on which their exchange opens."""
        for day in range(self.account.day + 1, until + 1) if self._rest else ():
            if self._rest is None:
                return
            rest, mode, reason = self._rest
            if not self.market.history.is_closed(day)[rest.waiting].all():
                self.custodian.advance(day)
                request = self._request(mode, 0.0)
                decision = resumed(rest, self.account.state(), self.rules, request)
                self._book(decision, request, reason)

    def _keep_constant(self, until: int) -> None:
        if self.rules.constant_weights and self._in_force is not None:
            every_holding = self._in_force._replace(left_alone=None)
            for day in range(self._last_trade + 1, until):
                self._trade(day, every_holding, self._mode)

    def _trade(self, day: int, decision: Decision, mode: Mode, reason: str = "rebalance") -> None:
        """Move to the close of `day`, and book its flow and the orders that the planner gives."""
        self.custodian.advance(day)
        self._book(decision, self._request(mode, self._flows.pop(day, 0.0)), reason)

    def _book(self, decision: Decision, request: Request, reason: str) -> None:
        day = self.account.day
        plan, rest = carry_out_where_open(decision, self.account.state(), self.rules, request)
        self._rest = None
        if rest and not self.rules.constant_weights:
            self._rest = rest, request.mode, FIRST_TRADE if day == self.first_trade else reason
        if plan.situation.mode == "liquidate":
            reason = "liquidation"
            if day < self.last_day:
                raise InputError(
                    f"The withdrawal on {self.market.dates[day]:%Y-%m-%d} empties the account. "
                    "Write `all` for it and remove any later flows, or withdraw less."
                )
        if flow := request.deposit - plan.withdrawal:
            self.custodian.transfer(flow)
        self.account.fill(reason, plan.stocks, plan.orders, plan.situation.state.worth)
        self.account.events += plan.notices
        if plan.readings:
            self.readings.append((day, plan.readings))
        self._last_trade = day


def simulate(
    runs: Sequence[Run],
    progress: bool = False,
    on_error: Callable[[Run, Exception], None] | None = None,
) -> None:
    """Complete runs side by side, so that those with the same window share its models.

    With `on_error`, a run that fails is reported there and dropped, and the others go on.
    """
    calendar: dict[tuple[int, int, int], list[Run]] = defaultdict(list)
    for run in runs:
        for day in run.calendar:
            calendar[day, run.turn(day).train, id(run.market)].append(run)
    failed: set[Run] = set()
    turns = [(day, train, calendar[day, train, key]) for day, train, key in sorted(calendar)]
    with one_thread(), ThreadPoolExecutor(1) as helper:
        for window, due in progress_bar(_windows(turns, helper), "Windows", progress, len(turns)):
            for run in due:
                try:
                    if run not in failed:
                        run.decide(window.day, window)
                except Exception as error:
                    if on_error is None:
                        raise
                    failed.add(run)
                    on_error(run, error)


def _windows(
    turns: Sequence[tuple[int, int, list[Run]]], helper: Executor
) -> Iterator[tuple[Window, list[Run]]]:
    """Yield each turn's window. In a wide market, the `helper` meanwhile prepares the next one."""
    earlier = None
    for day, train, due in turns:
        window = Window(due[0].market, day, train)
        job = helper.submit(_prepare, window, due) if len(window.names) >= _WIDE else None
        if earlier:
            yield _when_ready(*earlier)
        earlier = window, due, job
    if earlier:
        yield _when_ready(*earlier)


def _prepare(window: Window, due: list[Run]) -> None:
    with one_thread():
        for run in due:
            run.turn(window.day).strategy.fit_ahead(window)


def _when_ready(
    window: Window, due: list[Run], job: Future[None] | None
) -> tuple[Window, list[Run]]:
    if job is not None:
        wait([job])  # if it failed, the decision meets the same error, and reports it
    return window, due
