"""What a rebalance's result says beyond its orders: the events, and the risk before and after."""

import datetime
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from hilotrack.core import notices
from hilotrack.core.dates import trade_date
from hilotrack.core.events import Event
from hilotrack.core.exchanges import EXCHANGES
from hilotrack.core.notices import Notice
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.market.holidays import are_holidays
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.reports.compliance import breaches_table, limits_table
from hilotrack.reports.index_path import IndexPath
from hilotrack.reports.snapshot import Snapshots
from hilotrack.strategies.planner import Plan

LARGE_TAX_BILL = 0.01
"""Of the account's value."""
_ONE_DAY = datetime.timedelta(days=1)
_LASTING = {
    *("no market value", "market values unused", "unmatched weight", "unweighted members"),
    *("unrelated index", "unit assumed"),
}
"""Kinds of event that change the benchmark, or the prices' unit, from their date on."""
_ON_PRICES = {"trusted", "repaired adjustment"}
"""Kinds of event that change a stock's returns, or leave them in doubt."""


def market_events(market: Market, window: Window, tickers: Collection[str]) -> list[Event]:
    """Return the market's events that bear on today's orders for some stocks."""
    start = window.dates[0] if market.events else window.date
    return [
        event
        for event in market.events
        if event.date == window.date
        or event.kind in _LASTING
        or (event.kind in _ON_PRICES and event.date >= start and event.ticker in ("", *tickers))
    ]


def doubts(plan: Plan, figures: Mapping[str, Any], value: float) -> Iterator[Notice]:
    """Yield what only someone who sends the orders needs to know. `figures` are those on tax."""
    situation, targets = plan.situation, plan.targets
    history, date = situation.history, situation.date
    for stock in (situation.held * ~situation.priced).nonzero()[0].tolist():
        since = history.dates[situation.day - history.staleness(stock, situation.day)]
        yield Notice(date, history.names[stock], notices.HALTED, {"since": since})
    if sum(targets.values()) > 1 + 1e-6:
        yield Notice(date, "", notices.NO_BORROWING, {})
    if situation.state.others.volume_left:
        yield Notice(date, "", notices.SHARED_CAP, {})
    yield from _on_lots(plan)
    if (tax := figures.get("tax_on_sales", 0.0)) > LARGE_TAX_BILL * value > 0:
        yield Notice(date, "", notices.LARGE_TAX_BILL, {"tax": tax, "share": tax / value})


def _on_lots(plan: Plan) -> Iterator[Notice]:
    history, date, terms = plan.situation.history, plan.situation.date, plan.situation.terms
    if not terms.lots and history.fx is None:
        return
    unlisted = [t for t in plan.targets if history.groups.look_up(terms.lots, t, -1.0) < 0]
    if terms.lots and unlisted:
        yield Notice(date, "", notices.USUAL_LOT, {"tickers": unlisted})
    varying = {name for name, exchange in EXCHANGES.items() if exchange.lot is None}
    unknown = [ticker for ticker in unlisted if history.exchanges.get(ticker) in varying]
    if unknown and "lot" not in terms.model_fields_set:
        yield Notice(date, "", notices.BOARD_LOT, {"tickers": unknown})


def closed_exchanges(plan: Plan, today: datetime.date) -> Iterator[Notice]:
    """Name the orders that cannot be filled on their day, and any cash that depends on them.

    Orders that are planned on the day of the closes are for the next weekday.
    """
    situation, history = plan.situation, plan.situation.history
    if not history.exchanges:
        return
    day = trade_date(situation.date.date(), max(today, situation.date.date() + _ONE_DAY))
    tickers = history.names[plan.stocks]
    exchanges = np.array([history.exchanges.get(ticker, "") for ticker in tickers], object)
    is_ordered, days = plan.orders.shares != 0, np.array([day], "M8[D]")
    closed = [name for name in set(exchanges[is_ordered]) if are_holidays(name, days)[0]]
    is_closed = is_ordered & np.isin(exchanges, closed)
    if not is_closed.any():
        return
    fields = {"tickers": [*tickers[is_closed]], "closed": day}
    yield Notice(situation.date, "", notices.OPENS_LATER, fields)
    outlays = plan.orders.values + plan.orders.fees
    if (lacking := outlays[~is_closed].sum() - situation.state.cash) > 0.005:
        yield Notice(situation.date, "", notices.CASH_WAITS, {"amount": lacking})


def explaining_tables(
    plan: Plan,
    window: Window,
    snapshots: Snapshots,
    before: Mapping[str, float],
    after: Mapping[str, float],
) -> dict[str, Table]:
    """Describe the weights `before` any flow or trade, and those `after`."""
    history, day = plan.situation.history, window.day
    path = IndexPath(history)
    with one_thread():
        path.learn(window)
        index = path.on([day])[:, 0]
        tables = {
            "positions": snapshots.positions(window, after, index),
            "risk": snapshots.risk(window, after),
            **snapshots.factor_tables(window, after),
            "exposures": snapshots.exposures(window, day, after, index),
            "limits": limits_table(history, [(day, plan.readings)]),
            "breaches": breaches_table(history, [(day, plan.readings)]),
        }
        if before:
            weights = history.by_position(before)
            then = plan.decision.policy.limits.readings(history.names, weights, weights)
            tables["risk_before"] = snapshots.risk_in_brief(window, before)
            tables["exposures_before"] = snapshots.exposures(window, day, before, index)
            tables["limits_before"] = limits_table(history, [(day, then)])
    return tables
