"""A user's weights, or vectorbt Portfolio, as a weight history."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.accounts.account import Account, Start
from hilotrack.accounts.custodian import Custodian
from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.terms import AccountTerms
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.accounts.transactions import flow
from hilotrack.backtest.simulator import NOMINAL_CAPITAL
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError, RunError, listed, unknown
from hilotrack.core.tickers import match_tickers
from hilotrack.market import loading
from hilotrack.market.history import History
from hilotrack.reports.weight_history import WeightHistory, weight_history
from hilotrack.strategies.planner import trade_to

_MOST_INVESTED = 5
_USUAL_MISMATCH = 1e-4
"""Of a day's return, between a Portfolio's prices and the market's."""


def history_of_weights(history: History, weights: Any, terms: AccountTerms) -> WeightHistory:
    """Trade to each row at the first close on or after its date, and drift until the next."""
    table = _weights_table(history, weights)
    days = history.dates.searchsorted(_dates(table.index))
    table = table.set_axis(days).groupby(level=0).last().loc[: len(history.dates) - 1]
    table = table.loc[table.any(axis=1).cummax(), table.any()]
    if table.empty:
        raise InputError(f"The weights hold nothing up to {history.dates[-1]:%Y-%m-%d}.")
    stocks, first = _stocks(history, table.columns), int(table.index[0])
    targets = np.zeros((len(table), len(history.names)))
    targets[:, stocks] = table.to_numpy()
    _refuse_unlisted(history, table.index.to_numpy(), stocks, targets[:, stocks].T)

    ledger = Ledger(OwnerTax(), [flow(history.day_numbers[first], "", NOMINAL_CAPITAL)])
    account = Account(history, terms, Start(ledger, "", first), fractional=True)
    cash_prices = np.ones(len(history.dates))
    # Such a portfolio has no rule for delistings, so a holding without a price keeps its value.
    custodian = Custodian(account, cash_prices, len(history.dates), {})
    try:
        for day, wanted in zip(table.index.tolist(), targets, strict=True):
            custodian.advance(day)
            plan = trade_to(wanted, account.state(), terms)
            account.fill("rebalance", plan.stocks, plan.orders)
        custodian.advance(len(history.dates) - 1)
        daily = custodian.daily_record()
    except RunError as error:
        raise InputError(str(error)) from error
    return weight_history(history, first, daily, TradeLog(account), cash_prices)


def history_of_portfolio(history: History, portfolio: Any) -> WeightHistory:
    """Take a Portfolio's own values, from its first order on."""
    wrapper = portfolio.wrapper
    if wrapper.get_shape_2d()[1] != 1:
        raise InputError(
            "The Portfolio has several columns that are not one group. Build it with "
            "group_by=True, or select one group."
        )
    if not len(portfolio.order_records):
        raise InputError("The Portfolio has no orders.")
    start = int(portfolio.order_records["idx"].min())
    dates = _dates(wrapper.index[start:])
    first = int(history.dates.searchsorted(dates[0]))
    if not dates.equals(history.dates[first : first + len(dates)]):
        odd = dates.symmetric_difference(history.dates[first : first + len(dates)]).union(
            dates[-1:]
        )
        raise InputError(
            f"The Portfolio and the market differ in their dates, first on {odd[0]:%Y-%m-%d}. "
            "Build it on the market's calendar, as with market.adjusted."
        )
    positions = pd.DataFrame(portfolio.asset_value(group_by=False))[start:].fillna(0.0)
    positions = positions.loc[:, positions.any()]
    stocks = _stocks(history, positions.columns.get_level_values(-1))
    value = np.ravel(portfolio.value())[start:]
    if not (value > 0).all():
        raise InputError(f"By {dates[(value > 0).argmin()]:%Y-%m-%d} the Portfolio had lost all.")
    growth = 1 + np.ravel(portfolio.returns())[start:]
    growth[1:2] *= growth[0]  # the first order's fees
    returns = growth[1:] - 1
    weights = positions.to_numpy().T / value
    _refuse_unlisted(history, first + np.arange(len(dates)), stocks, weights)
    nothing = np.zeros((len(stocks), len(returns)))
    holdings = WeightHistory(history, first, stocks, weights, returns, 0 * returns, nothing)

    # A difference in prices would otherwise pass for costs.
    closes = pd.DataFrame(portfolio.close)[positions.columns].ffill().pct_change()[start + 1 :]
    apart = (closes.to_numpy().T - history.returns[stocks, holdings.days]) * holdings.weights[
        :, :-1
    ]
    if (sizes := np.nan_to_num(np.abs(apart))).max(initial=0) > _USUAL_MISMATCH:
        stock, row = np.unravel_index(sizes.argmax(), sizes.shape)
        raise InputError(
            f"The Portfolio's prices are not the market's: {history.names[stocks[stock]]} differs "
            f"on {dates[row + 1]:%Y-%m-%d}. Build it on market.adjusted, or load the market from "
            "the Portfolio's prices."
        )
    return holdings


def _refuse_unlisted(history: History, days: Ints, stocks: Ints, weights: Floats) -> None:
    unlisted = (weights != 0) & np.isnan(history.prices[np.ix_(stocks, days)])
    for row, stock in np.argwhere(unlisted.T)[:1]:
        raise InputError(
            f"{history.names[stocks[stock]]} is held on {history.dates[days[row]]:%Y-%m-%d}, "
            "before its first price. Start later, or leave it out until then."
        )


def _weights_table(history: History, weights: Any) -> pd.DataFrame:
    if isinstance(weights, pd.Series | Mapping):
        weights = pd.Series(weights).to_frame(history.dates[0]).T
    if not isinstance(weights, pd.DataFrame):
        raise InputError(
            f"Expected a vectorbt Portfolio or weights by ticker, not a {type(weights).__name__}."
        )
    if {"date", "ticker", "weight"} <= set(weights.columns):
        weights = weights.groupby(["date", "ticker"])["weight"].sum().unstack()
    try:
        table = weights.astype(float).dropna(how="all").fillna(0.0)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be numbers, by date and ticker: {error}") from None
    if ((sums := table.abs().sum(axis=1)) > _MOST_INVESTED).any():
        raise InputError(
            f"The weights of {sums.idxmax()} add up to {sums.max():g}. Give fractions, like 0.05."
        )
    return table.sort_index(kind="stable")


def _dates(labels: pd.Index) -> pd.DatetimeIndex:
    if labels.has_duplicates or pd.api.types.is_numeric_dtype(labels):
        raise InputError("The portfolio needs one row for each date, with the dates as its index.")
    return loading.read_bars(pd.DataFrame({"close": 1.0}, labels)).index


def _stocks(history: History, labels: pd.Index) -> Ints:
    names = [str(label) for label in labels]
    matched = match_tickers(names, history.tickers)
    for name in names:
        if name not in matched:
            raise unknown("ticker in the portfolio:", name, history.places)
    tickers = pd.Index([matched[name] for name in names])
    if tickers.has_duplicates:
        raise InputError(f"The portfolio has {listed(tickers[tickers.duplicated()])} twice.")
    return np.array([history.places[ticker] for ticker in tickers], int)
