"""Hands an account's fills to vectorbt, which values the portfolio on every date.

The fills go in as order records. Simulated orders could be clipped or rejected without notice, for
instance with leverage or at a price of zero, and their simulator takes long to compile.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import vectorbt as vbt
from vectorbt.portfolio.enums import OrderSide, log_dt, order_dt

from hilotrack.backtest.account import ruin
from hilotrack.backtest.vectorbt_portfolio import TrackingPortfolio, period_length
from hilotrack.backtest.walk import Run
from hilotrack.market.common.arrays import Floats, Ints

CASH = "(cash)"


class Journal(NamedTuple):
    """An account's fills, an entry for each stock that was traded on each day."""

    days: Ints
    reasons: np.ndarray
    stocks: Ints
    units: Floats
    values: Floats
    fees: Floats
    worths: Floats


class Books(NamedTuple):
    """A finished run, valued. Rows run from the first trade to the last date."""

    journal: Journal
    portfolio: TrackingPortfolio
    stocks: Ints
    """The stocks that were ever held, which are the portfolio's first columns."""
    value: Floats
    returns: Floats
    """From the day after the first trade. The first one includes the cost of that trade."""

    def weights(self, rows: Ints, columns: Ints) -> Floats:
        """Give the closing weight at each pair of a row and a column."""
        values = self.portfolio.asset_value(group_by=False).to_numpy()[rows, columns]
        return values / np.maximum(self.value[rows], np.finfo(float).tiny)


def settle(run: Run) -> Books:
    """Build the portfolio from the stocks that were ever held, and read its value."""
    market, account, journal = run.market, run.account, _journal(run)
    rows = slice(run.first_trade, run.last_day + 1)
    stocks, columns = np.unique(journal.stocks, return_inverse=True)
    names, prices = market.history.names[stocks].tolist(), market.history.prices[stocks, rows]
    records = _records(
        columns, journal.days - rows.start, journal.units, journal.values, journal.fees
    )

    cash_prices = account.cash_prices[rows]
    if not len(stocks) or (cash_prices != 1).any():
        # vectorbt's own cash earns nothing, so cash that does is held as one more asset.
        flows = np.zeros(len(cash_prices))
        np.subtract.at(flows, records["idx"], journal.values + journal.fees)
        flows[0] += account.capital
        days = np.flatnonzero(flows)
        units = flows[days] / cash_prices[days]
        records = np.append(records, _records(len(stocks), days, units, flows[days], 0.0))
        records = records[np.argsort(records["idx"], kind="stable")]
        names, prices = [*names, CASH], np.vstack([prices, cash_prices])
    records["id"] = np.arange(len(records))

    dates, tickers = market.dates[rows], pd.Index(names, dtype=object, name="ticker")
    wrapper = vbt.ArrayWrapper(dates, tickers, 2, freq=period_length(market.dates), group_by=True)
    portfolio = TrackingPortfolio(
        wrapper,
        pd.DataFrame(prices.T, dates, tickers),
        records,
        np.empty(0, log_dt),
        init_cash=np.array([account.capital]),
        cash_sharing=True,
        fillna_close=False,
        index_level=market.index["close"].iloc[rows],
    )
    value = portfolio.value().to_numpy()
    if (debts := np.flatnonzero(value < -1e-12 * account.capital)).size:
        raise ruin(market, rows.start + int(debts[0]))
    value = np.where(value > 1e-12 * account.capital, value, 0.0)
    before = np.append(account.capital, value[1:-1])
    returns = np.divide(value[1:], before, out=np.ones(len(before)), where=before > 0) - 1
    return Books(journal, portfolio, stocks, value, returns)


def _journal(run: Run) -> Journal:
    fills = run.account.fills
    if not fills:
        whole, real = np.zeros(0, dtype=int), np.zeros(0)
        return Journal(whole, np.zeros(0, dtype=str), whole, real, real, real, real)
    days, reasons, stocks, units, values, fees, worths = zip(*fills, strict=True)
    sizes = [len(each) for each in stocks]
    return Journal(
        np.repeat(days, sizes),
        np.repeat(reasons, sizes),
        np.concatenate(stocks),
        np.concatenate(units),
        np.concatenate(values),
        np.concatenate(fees),
        np.repeat(worths, sizes),
    )


def _records(
    columns: Ints | int, rows: Ints, units: Floats, values: Floats, fees: Floats | float
) -> np.ndarray:
    records = np.zeros(len(rows), order_dt)
    records["col"], records["idx"], records["fees"] = columns, rows, fees
    records["size"], records["price"] = np.abs(units), np.abs(values / units)
    records["side"] = np.where(units > 0, OrderSide.Buy, OrderSide.Sell)
    return records
