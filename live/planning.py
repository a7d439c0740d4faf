"""The front door to live trading: one account's orders."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.account import Account
from hilotrack.accounts.holdings import Holdings
from hilotrack.accounts.state import OtherAccounts
from hilotrack.accounts.tax.report import TaxReport, tax_report
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.core.events import Event, count_events, event_columns
from hilotrack.core.notices import Notice, severity_of
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.live.explanation import doubts, explaining_tables, market_events
from hilotrack.live.forgotten import refuse_forgotten
from hilotrack.live.holdings import Export, checked_holdings, read_export
from hilotrack.live.instructions import Instructions
from hilotrack.live.refusals import (
    current_market,
    refuse_nothing_to_invest,
    refuse_shorts,
    refuse_unreal_prices,
)
from hilotrack.live.result import Rebalance
from hilotrack.live.trading_day import TradingDay
from hilotrack.market import reading
from hilotrack.market.market import Market, checked_market
from hilotrack.portfolio.costs import cents
from hilotrack.reports.compliance import limit_counts
from hilotrack.strategies.building import StrategyLike, make_strategy, split_settings
from hilotrack.strategies.planner import Mandate, Plan, plan
from hilotrack.strategies.setting_files import with_files_read
from hilotrack.strategies.situation import Request
from hilotrack.strategies.strategy import Strategy


class Owners(NamedTuple):
    """What an account must know of its owner's others, so that no loss is washed."""

    account: str = ""
    trades: Sequence[pd.DataFrame] = ()
    blocked: frozenset[str] = frozenset()


_ALONE = Owners()
_AVERSIONS = (1, 4, 10, 25, 60, 150, 400, 1_000, 4_000, 100_000)


def rebalance(
    market: Market,
    strategy: StrategyLike = "sparse",
    *,
    holdings: reading.Source | None = None,
    read_options: reading.ReadOptions | None = None,
    **settings: Any,
) -> Rebalance:
    """Give the orders that take an account to a strategy's targets, at the last closes.

    `holdings` is a file, a table, shares by ticker, or an earlier result. `settings` are the
    strategy's and those of `Instructions`, of which `cash` is required.
    """
    options = read_options or reading.ReadOptions()
    strategy, given = split_settings(strategy, with_files_read(settings, options), Instructions)
    as_of = given.as_of or date.today()
    day = TradingDay(current_market(checked_market(market), as_of, given.max_age), as_of)
    tickers = day.tickers(day.market_for(strategy))
    export = read_export(holdings, tickers, options, given.account)
    with one_thread():
        result = plan_account(day, strategy, given, export, {})
    figures = result.summary() if given.tax and given.tax_aware else {}
    gains = (
        f"{state}_{term}_term" for state in ("realised", "unrealised") for term in ("short", "long")
    )
    if sum(figures.get(name, 0) for name in gains) > 0 and strategy.accepts("tracking_aversion"):
        result.add_later(partial(_transition, day, strategy, given, export))
    return result


def _transition(
    day: TradingDay, strategy: Strategy, given: Instructions, export: Export
) -> dict[str, Table]:
    """Plan the same day with tracking error weighing ever more against tax, and no budget."""
    rows, given = [], given.changed(gain_budget=None)
    for aversion in _AVERSIONS:
        with one_thread():
            found = plan_account(
                day, make_strategy(strategy, tracking_aversion=aversion), given, export, {}
            ).summary()
        rows.append(
            {
                "tracking_aversion": float(aversion),
                "tax": found["tax_on_sales"],
                "realised_gain": found["realised_short_term"] + found["realised_long_term"],
                "predicted_tracking_error": found["predicted_tracking_error_after"],
                "turnover": found["turnover"],
            }
        )
    return {"transition": pd.DataFrame(rows)}


def plan_account(
    day: TradingDay,
    strategy: Strategy,
    given: Instructions,
    export: Export,
    volume_left: Mapping[str, float],
    owners: Owners = _ALONE,
) -> Rebalance:
    """Plan one account. `volume_left` is its share of each stock's cap on participation."""
    market = day.market_for(strategy)
    given = given.changed(as_of=day.as_of).matched_to(market.history.places)
    held = checked_holdings(
        export, market, day.tickers(market), given.not_ours, given.holdings_date
    )
    if not given.allow_short:
        refuse_shorts(held.ours, "The holdings have")
    window = day.window(market, given.train)
    refuse_forgotten(strategy, given, export, len(held.ours.keys() & window.places.keys()))
    account = _opened(market, strategy, given, export, held, owners)
    value_before, before = account.worth(), account.weights()
    if given.mode != "liquidate" and not given.withdraw:
        refuse_nothing_to_invest(value_before + given.deposit, given.cash_buffer)

    state = account.state()._replace(others=OtherAccounts(owners.blocked, volume_left))
    request = Request(given.mode, given.deposit, given.withdraw)
    found = plan(state, window, Mandate(strategy, given), request)
    targets = found.targets
    refuse_unreal_prices(market, {*before, *targets}, day.as_of)
    if not given.allow_short:
        refuse_shorts(targets, "The strategy wants")
    account.transfer(given.deposit - found.withdrawal)
    account.fill("rebalance", found.stocks, found.orders, found.situation.state.worth)

    closing = found.situation.mode == "liquidate"
    value = value_before + given.deposit - (0 if closing else found.withdrawal)
    tax = TaxReport({}, {}, [])
    if account.tax_lots is not None:
        values = pd.Series(value, [window.date])
        tax = tax_report(account.tax_lots, window.day, account.shares, values)
    events = _events(
        [
            *market_events(market, window, {*before, *targets}),
            *held.events,
            *found.notices,
            *doubts(found, tax.figures, value),
            *tax.events,
        ]
    )
    trade_log, after = TradeLog(account), account.weights()
    # Purchases with cash, and sales for cash, are no turnover.
    swapped = min(trade_log.values.clip(min=0).sum(), abs(trade_log.values.clip(max=0).sum()))
    errors = [strategy.predicted_error(window, w) if w else None for w in (before, after)]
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
        "turnover": float(swapped / value) if value > 0 else 0.0,
        "orders": len(trade_log.stocks),
        "predicted_tracking_error_before": errors[0],
        "predicted_tracking_error_after": errors[1],
        **tax.figures,
        "positions": _positions(found, account, before, after),
        "market": market.name,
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
    return Rebalance(
        figures, tables, partial(explaining_tables, found, window, strategy, before, after)
    )


def _opened(
    market: Market,
    strategy: Strategy,
    given: Instructions,
    export: Export,
    held: Holdings,
    owners: Owners,
) -> Account:
    """Open the account at the last close, with what is known of its owner's year and trades."""
    terms, never_sold = given, set[str]()
    if given.tax:
        terms = given.changed(recent_trades=[*given.trade_sources, *owners.trades])
        terms = terms.continued(*export.tax_carried) if export.tax_carried else terms
        never_sold = strategy.never_sold(market)
    return Account(
        market.history,
        terms,
        len(market.dates) - 1,
        given.cash,
        held.lots,
        not_ours=reading.match_tickers(given.not_ours, market.history.places).values(),
        account=owners.account or given.account or "",
        today=given.as_of,
        never_sold=never_sold,
    )


def _events(events: Sequence[Event | Notice]) -> dict[str, np.ndarray]:
    columns = event_columns(events)
    severities = [severity_of(kind).name.lower() for kind in columns["kind"]]
    return columns | {"severity": np.array(severities, object)}


def _positions(
    found: Plan, account: Account, before: Mapping[str, float], after: Mapping[str, float]
) -> list[dict[str, Any]]:
    history, targets, reasons = account.history, found.targets, found.reasons
    return [
        {
            "ticker": ticker,
            "price": float(history.quotes[history.places[ticker], -1]),
            "shares_before": float(found.situation.state.shares[history.places[ticker]]),
            "shares_after": float(account.shares[history.places[ticker]]),
            "weight_before": before.get(ticker, 0.0),
            "target": targets.get(ticker, 0.0),
            "weight_after": after.get(ticker, 0.0),
            "reason": reasons.get(ticker, ""),
        }
        for ticker in sorted({*before, *targets})
    ]


def _orders(trade_log: TradeLog) -> dict[str, np.ndarray]:
    """Give the columns of `orders.csv`, sales first."""
    trades = trade_log.table()
    trades["price"] = trades["price"].round(6)
    turns = np.lexsort((trades["ticker"], trades["side"] == "buy"))
    names = ("ticker", "side", "shares", "price", "value", "fee")
    return _whole_if_possible({name: trades[name][turns] for name in names})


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
