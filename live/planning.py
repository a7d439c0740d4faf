"""The front door to live trading: one account's orders."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.account import Account
from hilotrack.accounts.closing import takes_everything
from hilotrack.accounts.holdings import Holdings
from hilotrack.accounts.tax.report import TaxReport, tax_report
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.accounts.view import AccountView
from hilotrack.core.errors import InputError, listed
from hilotrack.core.events import count_events, event_columns
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.live.explanation import Outcome, explained
from hilotrack.live.holdings import Export, checked_holdings, read_export
from hilotrack.live.instructions import Instructions
from hilotrack.live.refusals import current_market, refuse_shorts, refuse_unreal_prices
from hilotrack.live.result import Rebalance
from hilotrack.live.trading_day import TradingDay
from hilotrack.market import reading
from hilotrack.market.market import Market, checked_market
from hilotrack.portfolio.costs import cents
from hilotrack.strategies.building import StrategyLike, make_strategy, split_settings
from hilotrack.strategies.setting_files import with_files_read
from hilotrack.strategies.strategy import Strategy, decide


class Owners(NamedTuple):
    """What an account must know of its owner's others, so that no loss is washed."""

    account: str = ""
    trades: Sequence[pd.DataFrame] = ()
    blocked: Collection[str] = ()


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
        result = plan(day, strategy, given, export, {})
    figures = result.summary() if given.tax and given.tax_aware else {}
    gains = (
        f"{state}_{term}_term" for state in ("realised", "unrealised") for term in ("short", "long")
    )
    if sum(figures.get(name, 0) for name in gains) > 0 and strategy.untimed()[0].accepts(
        "tracking_aversion"
    ):
        result.add_later(partial(_transition, day, strategy, given, export))
    return result


def _transition(
    day: TradingDay, strategy: Strategy, given: Instructions, export: Export
) -> dict[str, Table]:
    """Plan the same day with tracking error weighing ever more against tax, and no budget."""
    rows, given = [], given.changed(gain_budget=None)
    for aversion in _AVERSIONS:
        with one_thread():
            found = plan(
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


def plan(
    day: TradingDay,
    strategy: Strategy,
    given: Instructions,
    export: Export,
    volume_left: Mapping[str, float],
    owners: Owners = _ALONE,
) -> Rebalance:
    """Decide and trade. `volume_left` is the account's share of each stock's participation cap."""
    market = day.market_for(strategy)
    given = given.changed(as_of=day.as_of).matched_to(market.history.places)
    held = checked_holdings(
        export, market, day.tickers(market), given.not_ours, given.holdings_date
    )
    if not given.allow_short:
        refuse_shorts(held.ours, "The holdings have")
    window = day.window(market, strategy, given.train)
    barred = reading.match_tickers(given.not_ours, market.history.places).values()
    terms = given
    if given.tax:
        terms = given.changed(recent_trades=[*given.trade_sources, *owners.trades])
        terms = terms.continued(*export.tax_carried) if export.tax_carried else terms
    naming: dict[str, Any] = {"account": owners.account or given.account or "", "today": day.as_of}
    account = Account(
        market.history, terms, window.day, given.cash, held.lots, barred=barred, **naming
    )
    account.volume_left, account.blocked = volume_left, owners.blocked
    value_before, before = account.worth(), account.weights()
    _move_money(account, given)

    targets, mandate = decide(strategy, window, AccountView(account))
    refuse_unreal_prices(market, {*before, *targets}, day.as_of)
    if not given.allow_short:
        refuse_shorts(targets, "The strategy wants")
    if clash := account.barred.intersection(targets):
        raise InputError(f"The strategy wants {listed(sorted(clash))}, listed in --not-ours.")
    try:
        account.trade(targets, mandate)
    except InputError as error:
        remedy = "Withdraw less, close it with --mode liquidate" if given.withdraw else "Add cash"
        raise InputError(str(error).replace("Add cash", remedy)) from None
    closing = account.trading.mode == "liquidate"
    withdrawal = _pay_out(account, given.withdraw) if closing else given.withdraw

    outcome = Outcome(window, strategy, mandate, account, before, targets)
    _note_doubts(outcome, given)
    recent = [event for event in market.events if event.date == window.date]
    value = value_before + given.deposit - (0 if closing else withdrawal)
    tax = TaxReport({}, {}, [])
    if account.tax_lots is not None:
        tax = tax_report(
            account.tax_lots, window.day, account.shares, pd.Series(value, [window.date])
        )
    events = event_columns([*recent, *held.events, *window.events, *account.events, *tax.events])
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
        "withdrawal": withdrawal,
        "value": round(value, 2),
        "cash_left": cents(account.cash) / 100,
        "closed": closing and not after,
        "fees": round(float(trade_log.fees.sum()), 2),
        "turnover": float(swapped / value) if value > 0 else 0.0,
        "orders": len(trade_log.stocks),
        "predicted_tracking_error_before": errors[0],
        "predicted_tracking_error_after": errors[1],
        **tax.figures,
        "positions": _positions(outcome, held, after),
        "market": market.name,
        "uses_ranges": market.history.has_ranges,
        "events": count_events(events["kind"]),
        **provenance("rebalance", strategy.described() | given.described(), digest),
    }
    shares = {ticker: account.shares[market.history.places[ticker]] for ticker in after}
    tables: dict[str, Table] = {
        "orders": _orders(trade_log),
        "targets": _by_ticker(targets, "weight"),
        "holdings": _whole_if_possible(_by_ticker(shares | held.not_ours, "shares")),
        **tax.tables,
        "events": events,
    }
    return explained(figures, tables, outcome)


def _move_money(account: Account, given: Instructions) -> None:
    """Book the deposit, and the withdrawal too unless it is paid from a liquidation."""
    account.transfer(given.deposit)
    if given.withdraw and takes_everything(account, given.withdraw):
        account.trading = account.trading.changed(mode="liquidate")
    if account.trading.mode != "liquidate":
        account.transfer(-given.withdraw)
        if (value := account.worth()) <= given.cash_buffer:
            raise InputError(
                f"The account is worth {value:,.2f}, which leaves nothing to invest. Check "
                "--cash and --cash-buffer."
            )


def _pay_out(account: Account, withdrawal: float) -> float:
    """Pay as much of a withdrawal as the sales have raised, and give that amount."""
    paid = min(withdrawal, max(cents(account.cash), 0) / 100)
    account.transfer(-paid)
    short = f" After the fees, {paid:,.2f} can be paid out." * (paid < withdrawal)
    if len(account.held):
        unsold = listed(account.history.names[account.held])
        account.note("not closed", f"Not all of {unsold} can be sold today.{short}")
    else:
        account.note("closed", f"Nothing is held after these orders.{short}")
    return paid


def _note_doubts(outcome: Outcome, given: Instructions) -> None:
    window, targets = outcome.window, outcome.targets
    for ticker in window.halted(outcome.before):
        window.note("halt", "It has no price today, so it is kept at its last price.", ticker)
    if sum(targets.values()) > 1 + 1e-6:
        window.note("no borrowing", "The targets sum to more than 1, so less is bought.")
    if outcome.account.volume_left:
        window.note("shared cap", "Its orders were cut, so that the block meets max_participation.")
    if given.lots and (unlisted := [ticker for ticker in targets if ticker not in given.lots]):
        window.note("usual lot", f"--lots has no line for {listed(unlisted)}.")


def _positions(
    outcome: Outcome, held: Holdings, after: Mapping[str, float]
) -> list[dict[str, Any]]:
    account, history = outcome.account, outcome.account.history
    return [
        {
            "ticker": ticker,
            "price": float(history.quotes[history.places[ticker], -1]),
            "shares_before": held.ours.get(ticker, 0.0),
            "shares_after": float(account.shares[history.places[ticker]]),
            "weight_before": outcome.before.get(ticker, 0.0),
            "target": outcome.targets.get(ticker, 0.0),
            "weight_after": after.get(ticker, 0.0),
        }
        for ticker in sorted({*outcome.before, *outcome.targets})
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
