"""The front door to live trading: one account's orders."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hilotrack import importers
from hilotrack.accounts.account import Account
from hilotrack.accounts.days import as_date
from hilotrack.accounts.tax.reported import renamed
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.accounts.transactions import Transaction, transaction_columns
from hilotrack.core.events import Event, count_events, event_columns
from hilotrack.core.notices import Notice, severity_of
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.live.explanation import closed_exchanges, doubts, explaining_tables, market_events
from hilotrack.live.holdings import read_export
from hilotrack.live.households import Household
from hilotrack.live.instructions import Instructions
from hilotrack.live.opening import Opening
from hilotrack.live.paper_trading import Traded, trade_on_paper
from hilotrack.live.refusals import current_market
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import AccountJob
from hilotrack.live.trading_day import TradingDay
from hilotrack.market.market import Market, checked_market
from hilotrack.market.window import Window
from hilotrack.portfolio.costs import cents
from hilotrack.reports.compliance import limit_counts
from hilotrack.reports.skill import view_record
from hilotrack.reports.snapshot import Snapshots
from hilotrack.signals.risk.outlook import turbulence
from hilotrack.strategies.building import StrategyLike, make_strategy, split_settings
from hilotrack.strategies.planner import Mandate, Plan
from hilotrack.strategies.setting_files import with_files_read

_AVERSIONS = (1, 4, 10, 25, 60, 150, 400, 1_000, 4_000, 100_000)


def rebalance(
    market: Market,
    strategy: StrategyLike = "sparse",
    *,
    holdings: importers.Source | None = None,
    read_options: importers.ReadOptions | None = None,
    **settings: Any,
) -> Rebalance:
    """Give the orders that take an account to a strategy's targets, at the last closes.

    `holdings` is a file, a table, shares by ticker, or an earlier result. `settings` are the
    strategy's and those of `Instructions`. `cash` is required, unless the holdings show it.
    """
    options = read_options or importers.ReadOptions()
    strategy, given = split_settings(strategy, with_files_read(settings, options), Instructions)
    as_of = given.as_of or date.today()
    day = TradingDay(current_market(checked_market(market), as_of, given.max_age), as_of)
    tickers = day.tickers(day.market_for(strategy))
    export = read_export(holdings, tickers, options, given.account)
    job = AccountJob("", strategy, given, export, given.recent_trades)
    with one_thread():
        household = Household([opening := Opening(day, job)])
        household.check(opening, ledger := household.ledger())
        done = trade_on_paper(opening, ledger, opening.mandate)
        result = result_of(opening, household, done, household.as_reported(ledger, ()))
    figures = result.summary() if given.tax and given.tax_aware else {}
    gains = (
        f"{state}_{term}_term" for state in ("realised", "unrealised") for term in ("short", "long")
    )
    if sum(figures.get(name, 0) for name in gains) > 0 and strategy.heeds_aversion:
        result.add_later(partial(_transition, opening, household))
    return result


def _transition(opening: Opening, household: Household) -> dict[str, Table]:
    """Plan the same day with tracking error weighing ever more against tax, and no budget."""
    rows, strategy, terms = [], opening.job.strategy, opening.given.changed(gain_budget=None)
    for aversion in _AVERSIONS:
        mandate = Mandate(make_strategy(strategy, tracking_aversion=aversion), terms)
        with one_thread():
            done = trade_on_paper(opening, household.ledger(), mandate)
            error = strategy.predicted_error(opening.window, done.account.weights())
        tax = done.tax.figures
        rows.append(
            {
                "tracking_aversion": float(aversion),
                "tax": tax["tax_on_sales"],
                "realised_gain": tax["realised_short_term"] + tax["realised_long_term"],
                "predicted_tracking_error": error,
                "turnover": done.turnover,
            }
        )
    return {"transition": pd.DataFrame(rows)}


def result_of(
    opening: Opening, household: Household, done: Traded, owners_trades: Sequence[Transaction]
) -> Rebalance:
    """Lay out one account's plan. `owners_trades` come from `Household.as_reported`."""
    market, window, given, held = opening.market, opening.window, opening.given, opening.held
    strategy, ledger = opening.job.strategy, done.account.ledger
    found, account, tax, value, value_before, before = done
    targets, closing = found.targets, found.situation.mode == "liquidate"
    events = _events(
        [
            *market_events(market, window, {*before, *targets}),
            *opening.events,
            *household.notices(opening, ledger),
            *found.notices,
            *doubts(found, tax.figures, value),
            *closed_exchanges(found, as_date(opening.today)),
            *tax.events,
        ]
    )
    trade_log, after = TradeLog(account), account.weights()
    tracking = before, {} if closing else after
    snapshots = Snapshots(market.history, strategy)
    errors = [snapshots.forecast(window, w).error if w else None for w in tracking]
    digest = hashlib.sha256(repr((market.fingerprint, held.ours)).encode()).hexdigest()
    figures = {
        "date": f"{window.date:%Y-%m-%d}",
        "value_before": round(value_before, 2),
        "cash_before": given.cash,
        "deposit": given.deposit,
        "withdrawal": found.withdrawal,
        "value": round(value, 2),
        "cash_left": cents(account.cash) / 100,
        "closed": closing and not after,
        "fees": round(float(trade_log.fees.sum()), 2),
        "turnover": done.turnover,
        "orders": len(trade_log.stocks),
        "predicted_tracking_error_before": errors[0],
        "predicted_tracking_error_after": errors[1],
        "next_period_error": None if errors[1] is None else errors[1] * _turbulence(opening),
        **_on_views(found, window),
        **tax.figures,
        "positions": _positions(found, account, before, after),
        "market": market.name,
        "currency": market.currency,
        "uses_ranges": market.history.has_ranges,
        "events": count_events(events["kind"]),
        **provenance("rebalance", strategy.described() | given.described(), digest),
        "compliance": limit_counts([(window.day, found.readings)]),
        "index_weights": "estimated"
        if market.history.true_index_weights(window.day) is None
        else "true",
    }
    shares = {ticker: account.shares[market.history.places[ticker]] for ticker in after}
    tables: dict[str, Table] = {
        "orders": _orders(trade_log),
        "targets": _by_ticker(targets, "weight"),
        "holdings": _whole_if_possible(_by_ticker(shares | held.not_ours, "shares")),
        **tax.tables,
        "events": events,
    }
    if not opening.job.booked:
        stored = [*household.stored(opening, owners_trades), *account.transactions()]
        tables["transactions"] = transaction_columns(renamed(stored, {opening.name: ""}))
    return Rebalance(
        figures, tables, partial(explaining_tables, found, window, snapshots, before, after)
    )


def _turbulence(opening: Opening) -> float:
    window, history = opening.window, opening.market.history
    days = window.eligible.nonzero()[0], window.day, opening.given.train
    return window.shared("turbulence", lambda: turbulence(history, *days))


def _on_views(found: Plan, window: Window) -> dict[str, float | None]:
    if (views := found.decision.views) is None:
        return {}
    transfer = view_record(window, views, found.decision.weights).transfer_coefficient
    return {"transfer_coefficient": None if np.isnan(transfer) else transfer}


def _events(events: Sequence[Event | Notice]) -> dict[str, np.ndarray]:
    columns = event_columns(events)
    severities = [severity_of(kind).name.lower() for kind in columns["kind"]]
    return columns | {"severity": np.array(severities, object)}


def _positions(
    found: Plan, account: Account, before: Mapping[str, float], after: Mapping[str, float]
) -> list[dict[str, Any]]:
    history, targets, reasons = account.history, found.targets, found.reasons
    lots = {each.ticker: {"lots": each.lots} for each in account.transactions() if each.lots}
    tickers = sorted({*before, *targets})
    stocks = [history.places[ticker] for ticker in tickers]
    columns = history.local_quotes[:, -1], found.situation.state.shares, account.shares
    rows = zip(tickers, *(column[stocks].tolist() for column in columns), strict=True)
    return [
        {
            "ticker": ticker,
            "price": price,
            "shares_before": shares_before,
            "shares_after": shares_after,
            "weight_before": before.get(ticker, 0.0),
            "target": targets.get(ticker, 0.0),
            "weight_after": after.get(ticker, 0.0),
            "reason": reasons.get(ticker, ""),
            **lots.get(ticker, {}),
        }
        for ticker, price, shares_before, shares_after in rows
    ]


def _orders(trade_log: TradeLog) -> dict[str, np.ndarray]:
    """Give the columns of `orders.csv`, sales first."""
    trades = trade_log.table()
    trades["price"] = trades["price"].round(6)
    turns = np.lexsort((trades["ticker"], trades["side"] == "buy"))
    names = ("ticker", "side", "shares", "price", "value", "fee", "currency")
    return _whole_if_possible({name: trades[name][turns] for name in names if name in trades})


def _by_ticker(values: Mapping[str, float], name: str) -> dict[str, np.ndarray]:
    tickers = sorted(values)
    return {
        "ticker": np.array(tickers, object),
        name: np.array([values[t] for t in tickers], float),
    }


def _whole_if_possible(table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Write 12 and not 12.0, which some brokers refuse."""
    shares = table["shares"]
    return table | {"shares": shares.astype(int)} if (shares % 1 == 0).all() else table
