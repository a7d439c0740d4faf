"""A real account at the last close: opened from its holdings, checked, and traded on paper."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, NamedTuple, Self

import pandas as pd

from hilotrack.accounts.account import Account
from hilotrack.accounts.state import OtherAccounts
from hilotrack.accounts.tax.report import TaxReport, tax_report
from hilotrack.live.forgotten import refuse_forgotten
from hilotrack.live.holdings import Export, checked_holdings
from hilotrack.live.instructions import Instructions
from hilotrack.live.refusals import refuse_nothing_to_invest, refuse_shorts, refuse_unreal_prices
from hilotrack.live.trading_day import TradingDay
from hilotrack.market import reading
from hilotrack.strategies.planner import Mandate, Plan, plan
from hilotrack.strategies.situation import Request
from hilotrack.strategies.strategy import Strategy


class Owners(NamedTuple):
    """What an account must know of its owner's others, so that no loss is washed."""

    account: str = ""
    trades: Sequence[Any] = ()
    blocked: frozenset[str] = frozenset()


class Traded(NamedTuple):
    """A plan, and the account as it would be if every order were filled."""

    plan: Plan
    account: Account
    tax: TaxReport
    value: float
    """The account's value once the day's money has moved, unless it is being closed."""

    @property
    def turnover(self) -> float:
        """The smaller of the purchases and the sales, so that investing cash does not count."""
        values = self.plan.orders.values
        swapped = min(values.clip(min=0).sum(), abs(values.clip(max=0).sum()))
        return float(swapped / self.value) if self.value > 0 else 0.0


class Opening:
    """An account before the day's flows and orders."""

    def __init__(
        self,
        day: TradingDay,
        strategy: Strategy,
        given: Instructions,
        export: Export,
        owners: Owners,
    ) -> None:
        self.market = market = day.market_for(strategy)
        self.given = given = given.changed(as_of=day.as_of).matched_to(market.history.places)
        self.held = checked_holdings(
            export, market, day.tickers(market), given.not_ours, given.holdings_date
        )
        if not given.allow_short:
            refuse_shorts(self.held.ours, "The holdings have")
        self.window, self._as_of, self._blocked = (
            day.window(market, given.train),
            day.as_of,
            owners.blocked,
        )
        positions = len(self.held.ours.keys() & self.window.places.keys())
        refuse_forgotten(strategy, given, export, positions)

        terms, never_sold = given, set[str]()
        if given.tax:
            terms = given.changed(recent_trades=[*given.trade_sources, *owners.trades])
            terms = terms.continued(*export.tax_carried) if export.tax_carried else terms
            never_sold = strategy.never_sold(market)
        self.account = Account(
            market.history,
            terms,
            self.window.day,
            given.cash,
            self.held.lots,
            not_ours=reading.match_tickers(given.not_ours, market.history.places).values(),
            account=owners.account or given.account or "",
            today=day.as_of,
            never_sold=never_sold,
        )
        if given.mode != "liquidate" and not given.withdraw:
            refuse_nothing_to_invest(self.account.worth() + given.deposit, given.cash_buffer)

    def traded(self, strategy: Strategy, volume_left: Mapping[str, float]) -> Traded:
        """Plan the day and fill its orders, which changes `account`."""
        given, account, window = self.given, self.account, self.window
        state = account.state()._replace(others=OtherAccounts(self._blocked, volume_left))
        request = Request(given.mode, given.deposit, given.withdraw)
        found = plan(state, window, Mandate(strategy, given), request)
        refuse_unreal_prices(self.market, {*self.held.ours, *found.targets}, self._as_of)
        if not given.allow_short:
            refuse_shorts(found.targets, "The strategy wants")

        account.transfer(given.deposit - found.withdrawal)
        account.fill("rebalance", found.stocks, found.orders, found.situation.state.worth)
        value = state.worth + given.deposit
        if found.situation.mode != "liquidate":
            value -= found.withdrawal
        tax = TaxReport({}, {}, [])
        if account.tax_lots is not None:
            values = pd.Series(value, [window.date])
            tax = tax_report(account.tax_lots, window.day, account.shares, values)
        return Traded(found, account, tax, value)

    def copy(self) -> Self:
        """Return an opening whose account trades without changing this one's."""
        twin, history = copy(self), self.market.history
        twin.account = deepcopy(self.account, {id(history): history})
        return twin
