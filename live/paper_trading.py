"""Planning one account's day, and booking its orders as if they were filled at the last closes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from hilotrack.accounts.account import Account, Start
from hilotrack.accounts.holdings import stocks_apart
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import split_factors
from hilotrack.accounts.state import OtherAccounts
from hilotrack.accounts.tax.report import TaxReport, tax_report
from hilotrack.accounts.transactions import Transaction, trade
from hilotrack.live.opening import Opening
from hilotrack.live.refusals import refuse_nothing_to_invest, refuse_shorts, refuse_unreal_prices
from hilotrack.live.roster import Order
from hilotrack.strategies.planner import Mandate, Plan, plan
from hilotrack.strategies.situation import Request


class Traded(NamedTuple):
    """A plan, and the account as it would be if every order were filled."""

    plan: Plan
    account: Account
    tax: TaxReport
    value: float
    """The account's value once the day's money has moved, unless it is being closed."""
    value_before: float
    weights_before: Mapping[str, float]

    @property
    def turnover(self) -> float:
        """The smaller of the purchases and the sales, so that investing cash does not count."""
        values = self.plan.orders.values
        swapped = min(values.clip(min=0).sum(), abs(values.clip(max=0).sum()))
        return float(swapped / self.value) if self.value > 0 else 0.0


def trade_on_paper(
    opening: Opening, ledger: Ledger, mandate: Mandate, blocked: frozenset[str] = frozenset()
) -> Traded:
    """Plan the day, and post its flow and its orders to the owner's `ledger`."""
    given, window, history = opening.given, opening.window, opening.market.history
    not_ours = stocks_apart(given.not_ours, opening.market, opening.held.ours)
    start = Start(ledger, opening.name, window.day, opening.today)
    account = Account(history, mandate.terms, start, not_ours=not_ours)
    if given.mode != "liquidate" and not given.withdraw:
        refuse_nothing_to_invest(account.worth() + given.deposit, given.cash_buffer)
    if not account.heeds_tax and ledger.tax.taxed - {opening.name}:
        blocked |= ledger.washes.blocked(opening.today).keys()
    state = account.state()._replace(others=OtherAccounts(blocked, opening.job.volume_left))
    found = plan(state, window, mandate, Request(given.mode, given.deposit, given.withdraw))
    refuse_unreal_prices(opening.market, {*opening.held.ours, *found.targets}, opening.as_of)
    if not opening.job.allows_short:
        refuse_shorts(found.targets, "The strategy wants")

    before, sales, washes = (
        account.weights(),
        ledger.balance(opening.name).sales,
        ledger.washes.found,
    )
    earlier_sales, earlier_washes = len(sales), len(washes)
    account.transfer(given.deposit - found.withdrawal)
    account.fill("rebalance", found.stocks, found.orders, found.situation.state.worth)
    account.catch_up()
    value = state.worth + given.deposit
    if found.situation.mode != "liquidate":
        value -= found.withdrawal
    tax = TaxReport({}, {}, [])
    if account.is_taxed:
        since = [
            w for w in washes[:earlier_washes] if max(w.bought, w.sale.date) > opening.last_run
        ]
        news, values = [*since, *washes[earlier_washes:]], pd.Series(value, [window.date])
        tax = tax_report(account, sales[earlier_sales:], news, values)
        recent = tax.tables["recent_trades"]  # it is read as a broker's is: in the shares as traded
        factors = split_factors(opening.market, recent["ticker"], recent["date"], opening.today)
        recent["shares"] = (recent["shares"] / factors).round(10)
    return Traded(found, account, tax, value, state.worth, before)


def as_trades(orders: Iterable[Order], account: str, date: int) -> list[Transaction]:
    """Return the trades that would fill some orders."""
    return [
        trade(date, account, ticker, shares if side == "buy" else -shares, value, fee, lots)
        for ticker, side, shares, _, value, fee, lots, _ in orders
    ]
