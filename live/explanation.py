"""What a rebalance's result says beyond its orders: the events, and the risk before and after."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from hilotrack.core import notices
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.reports.compliance import breaches_table, limits_table
from hilotrack.reports.index_path import IndexPath
from hilotrack.reports.snapshot import Snapshots
from hilotrack.strategies.planner import Plan
from hilotrack.strategies.strategy import Strategy

LARGE_TAX_BILL = 0.01
"""Of the account's value."""
_ON_THE_INDEX = {
    *("no market value", "market values unused", "unmatched weight", "unweighted members"),
    "unrelated index",
}
"""Kinds of event that change the benchmark from their date on."""
_ON_PRICES = {"trusted", "repaired adjustment"}
"""Kinds of event that change a stock's returns, or leave them in doubt."""


def market_events(market: Market, window: Window, tickers: Collection[str]) -> list[Event]:
    """Return the market's events that bear on today's orders for some stocks."""
    start = window.dates[0] if market.events else window.date
    return [
        event
        for event in market.events
        if event.date == window.date
        or event.kind in _ON_THE_INDEX
        or (event.kind in _ON_PRICES and event.date >= start and event.ticker in ("", *tickers))
    ]


def doubts(plan: Plan, figures: Mapping[str, Any], value: float) -> Iterator[Notice]:
    """Yield what only someone who sends the orders needs to know. `figures` are those on tax."""
    situation, targets = plan.situation, plan.targets
    history, date, terms = situation.history, situation.date, situation.terms
    for stock in (situation.held * ~situation.priced).nonzero()[0].tolist():
        since = history.dates[situation.day - history.staleness(stock, situation.day)]
        yield Notice(date, history.names[stock], notices.HALTED, {"since": since})
    if sum(targets.values()) > 1 + 1e-6:
        yield Notice(date, "", notices.NO_BORROWING, {})
    if situation.state.others.volume_left:
        yield Notice(date, "", notices.SHARED_CAP, {})
    if terms.lots and (unlisted := [ticker for ticker in targets if ticker not in terms.lots]):
        yield Notice(date, "", notices.USUAL_LOT, {"tickers": unlisted})
    if (tax := figures.get("tax_on_sales", 0.0)) > LARGE_TAX_BILL * value > 0:
        yield Notice(date, "", notices.LARGE_TAX_BILL, {"tax": tax, "share": tax / value})


def explaining_tables(
    plan: Plan,
    window: Window,
    strategy: Strategy,
    before: Mapping[str, float],
    after: Mapping[str, float],
) -> dict[str, Table]:
    """Describe the weights `before` any flow or trade, and those `after`."""
    history, day = plan.situation.history, window.day
    path, snapshots = IndexPath(history), Snapshots(history, strategy)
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
