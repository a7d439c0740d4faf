"""What a rebalance's result says beyond its orders: why each is there, and what they change."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hilotrack.accounts.account import Account
from hilotrack.core.events import Event
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.live.result import Rebalance
from hilotrack.market.window import Window
from hilotrack.portfolio.mandate import Mandate, Reading
from hilotrack.reports.compliance import breaches_table, limit_counts, limits_table
from hilotrack.reports.index_path import IndexPath
from hilotrack.reports.snapshot import Snapshots
from hilotrack.strategies.strategy import Strategy


class Outcome(NamedTuple):
    """A decision, and the account after its trades."""

    window: Window
    strategy: Strategy
    mandate: Mandate | None
    account: Account
    before: dict[str, float]
    """The weights before any deposit, withdrawal or trade."""
    targets: dict[str, float]


def explained(figures: dict[str, Any], tables: Mapping[str, Table], outcome: Outcome) -> Rebalance:
    """Give the result of a rebalance."""
    window, _, mandate, account, before, _ = outcome
    history, day = account.history, window.day
    then = mandate.readings(before, before) if mandate and before else []
    now = account.readings[-1][1] if account.readings else []
    broken = [each for each in then if not each.met]
    held = list(before)
    ceilings = mandate.ceilings(held) if mandate and mandate.limits else np.ones(len(held))
    excluded = {ticker for ticker, most in zip(held, ceilings, strict=True) if most == 0}
    positions = [
        row | {"reason": _reason(row, figures, outcome, broken, excluded)}
        for row in figures["positions"]
    ]
    figures = figures | {
        "positions": positions,
        "compliance": limit_counts([(day, now)]),
        "index_weights": "estimated" if history.true_index_weights(day) is None else "true",
    }
    events = [*window.events, *account.events]
    tables = {**tables, "events": _with_dated_halts(tables["events"], outcome)}
    return Rebalance(figures, tables, partial(_tables, outcome, then, now, events))


def _tables(
    outcome: Outcome, then: Sequence[Reading], now: Sequence[Reading], events: Sequence[Event]
) -> dict[str, Table]:
    window, strategy, _, account, before, _ = outcome
    history, day, after = account.history, window.day, account.weights()
    path, snapshots = IndexPath(history), Snapshots(history, strategy)
    with one_thread():
        path.learn(window)
        index = path.on([day])[:, 0]
        tables = {
            "positions": snapshots.positions(window, after, index),
            "risk": snapshots.risk(window, after),
            "exposures": snapshots.exposures(window, day, after, index),
            "limits": limits_table(history, [(day, now)]),
            "breaches": breaches_table(history, [(day, now)], events, 0),
        }
        if before:
            tables["risk_before"] = snapshots.risk_in_brief(window, before)
            tables["exposures_before"] = snapshots.exposures(window, day, before, index)
            tables["limits_before"] = limits_table(history, [(day, then)])
    return tables


def _no_price(ticker: str, outcome: Outcome) -> str:
    history, day = outcome.account.history, outcome.window.day
    last = day - history.staleness(history.places[ticker], day)
    return f"no price since {history.dates[last]:%Y-%m-%d}"


def _with_dated_halts(events: Table, outcome: Outcome) -> Table:
    columns = {name: np.array(events[name]) for name in Event._fields}
    for row in np.flatnonzero(columns["kind"] == "halt"):
        since = _no_price(columns["ticker"][row], outcome)
        columns["detail"][row] = f"It has had {since}, so it is kept at that day's price."
    return columns


def _reason(
    row: Mapping[str, Any],
    figures: Mapping[str, Any],
    outcome: Outcome,
    broken: Sequence[Reading],
    excluded: set[str],
) -> str:
    """Say why a stock is traded, or why it is not."""
    window, history, ticker = outcome.window, outcome.account.history, row["ticker"]
    stock, change = history.places[ticker], row["shares_after"] - row["shares_before"]
    if not history.priced[stock, window.day]:
        return _no_price(ticker, outcome)
    if not change:
        return "" if row["shares_before"] else "target too small to buy"
    if figures.get("closed"):
        return "closing the account"
    if not row["target"]:
        if not history.members[stock, window.day]:
            return "not in the index"
        if ticker not in window.places:
            return "too little history"
        return "excluded" if ticker in excluded else "no longer chosen"
    sector = f"({window.sector_of(ticker)})"
    for each in broken:
        concerned = each.ticker == ticker or each.limit.endswith(sector)
        if concerned and change * (each.bound - each.value) > 0:
            return f"breach of {each.limit}"
    if not row["shares_before"]:
        return "newly chosen"
    if change < 0:
        return "raising cash" if row["weight_before"] <= row["target"] else "above target"
    return "investing cash" if row["weight_before"] >= row["target"] else "below target"
