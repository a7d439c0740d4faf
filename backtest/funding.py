"""The money behind a backtest: what its account starts with, and what is paid in or out."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from hilotrack.accounts.account import Account, Start
from hilotrack.accounts.holdings import (
    Row,
    match_holdings,
    one_account,
    one_date,
    priced_tickers,
    stocks_apart,
)
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import after_splits, in_order, strangers, transfers
from hilotrack.accounts.tax.refusals import check_lots
from hilotrack.accounts.tax.reported import (
    own_label,
    owner_tax,
    refuse_foreign_gains,
    renamed,
    reported_trades,
    year_amounts,
)
from hilotrack.accounts.transactions import Transaction, flow
from hilotrack.backtest.rules import Rules
from hilotrack.core.errors import InputError, listed
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.market.loading import CLOSE
from hilotrack.market.market import Market
from hilotrack.strategies.strategy import Strategy

_NAME, _ACCOUNT = "The holdings", ""


def opener(
    market: Market,
    strategy: Strategy,
    rules: Rules,
    first: int,
    cash: float,
    events: list[Event | Notice],
) -> Callable[[int], Account]:
    """Return a function that gives the account as it is on a day up to its first trade.

    `first` is the day of the first decision.
    """
    lots, trade = _starting_lots(market, rules, first, events), first + rules.lag
    history, tax = market.history, owner_tax({_ACCOUNT: rules}, market.history.places)
    not_ours = stocks_apart(rules.not_ours, market, [lot.ticker for lot in lots])
    reported = _reported(market, rules, lots)
    refuse_foreign_gains(reported, market.currency, history.day_numbers[first])
    events += strangers(reported, tax, market, history.day_numbers[trade])

    @cache
    def account_on(day: int) -> Account:
        date = history.day_numbers[day]
        own = [*transfers(_after_splits(lots, market, first, day), _ACCOUNT, date)]
        own += [flow(date, _ACCOUNT, cash), *year_amounts(rules, _ACCOUNT, date)]
        past = after_splits([each for each in reported if each.date <= date], own, market, date)
        ledger = Ledger(tax, in_order(own, past))
        ledger.forget_sales()
        if rules.tax:
            check_lots(ledger.balance(_ACCOUNT).open_lots(), date, strategy.never_sold(market))
        later = [each for each in reported if each.date > date]
        start = Start(ledger, _ACCOUNT, day, opening=own, later=later)
        return Account(history, rules, start, fractional=rules.capital is None, not_ours=not_ours)

    if (worth := account_on(trade).worth()) <= 0:
        raise InputError(
            f"The account is worth {worth:,.2f} at the first trade, on "
            f"{market.dates[trade]:%Y-%m-%d}. Give more --capital, or --start at its first deposit."
        )
    return account_on


def _reported(market: Market, rules: Rules, lots: list[Row]) -> list[Transaction]:
    reported = reported_trades(rules.trade_sources, market.history.places)
    label = rules.account or own_label(reported, [*transfers(lots, _ACCOUNT, 0)])
    return renamed(reported, {label: _ACCOUNT})


def _starting_lots(
    market: Market, rules: Rules, day: int, events: list[Event | Notice]
) -> list[Row]:
    """Give the lots that are held at the close of `day`, in the shares that its closes are for."""
    if rules.holdings is None:
        return []
    history, date = market.history, market.dates[day]
    rows = one_date(one_account(rules.holdings, rules.account, _NAME), date, date)
    held = match_holdings(rows, market, priced_tickers(market), rules.not_ours, _NAME)
    if unpriced := [t for t in held.ours if not history.quotes[history.places[t], day] > 0]:
        raise InputError(
            f"The holdings include {listed(unpriced)}, without a price by the first decision, on "
            f"{date:%Y-%m-%d}. Give a later --start, or leave that out with --not-ours."
        )
    later = pd.Timestamp(max((row.date for row in rows if row.date is not None), default=None))
    if later > market.dates[day + rules.lag]:
        detail = f"They are dated {later:%Y-%m-%d}, but are taken as held from this date."
        events.append(Event(date, "", "later holdings", detail))
    for split in set(market.announced_splits) - set(market.splits):
        if split.ticker in held.ours and split.date > date:
            detail = (
                f"Its closes are adjusted for the split of {split.date:%Y-%m-%d}, so the starting "
                "count is taken to be in shares as they are after it."
            )
            events.append(Event(date, split.ticker, "adjusted shares", detail))
    events += [event._replace(date=date) for event in held.events]
    return held.rows


def _after_splits(lots: list[Row], market: Market, start: int, stop: int) -> list[Row]:
    """Carry share counts from one close to a later one."""
    history, ratios = market.history, defaultdict[str, float](lambda: 1.0)
    for (stock, day), ratio in history.split_ratios.items() if lots else ():
        if start < day <= stop:
            ratios[history.names[stock]] *= ratio
    return [lot._replace(shares=lot.shares * ratios[lot.ticker]) for lot in lots]


def flows_by_day(
    market: Market, rules: Rules, first_decision: int, events: list[Event | Notice]
) -> dict[int, float]:
    """Put each flow on the first trading day from its date on, and none before the first trade.

    One that comes later waits for a day on which every exchange is open.
    """
    if rules.flows is None:
        return {}
    flows, last, start = rules.flows, rules.last_day(market), market.dates[first_decision]
    days = market.dates.searchsorted(flows.index)
    if (closed := market.history.closed) is not None:
        all_open = np.append(np.flatnonzero(~closed.any(axis=0)), len(market.dates))
        later = all_open[all_open.searchsorted(days)]
        if rules.mode == "liquidate" or CLOSE in flows.to_numpy():  # that trade does not wait
            later = np.where(later > last, days, later)
        days = np.where(days > first_decision + rules.lag, later, days)
    if len(early := flows[days < first_decision]):
        if rules.holdings is not None:
            raise InputError(
                f"A flow on {early.index[0]:%Y-%m-%d} is before the first decision, on "
                f"{start:%Y-%m-%d}, so the starting holdings may already include it. Remove the "
                "earlier flows, or start earlier."
            )
        detail = f"{len(early)} before this date, of {early.sum():,.2f} in all, join the capital."
        events.append(Event(start, "", "early flows", detail))
    if len(late := flows[days > last]):
        detail = f"{len(late)} after this date, from {late.index[0]:%Y-%m-%d} on, are left out."
        events.append(Event(market.dates[last], "", "late flows", detail))
    totals = flows.groupby(np.maximum(days, first_decision + rules.lag)).sum().round(2)
    return {int(day): float(amount) for day, amount in totals.items() if amount and day <= last}
