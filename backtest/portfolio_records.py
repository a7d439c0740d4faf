"""What a vectorbt Portfolio is built from."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.custodian import DailyRecord
from hilotrack.accounts.trade_log import TradeLog
from hilotrack.backtest.simulator import Run
from hilotrack.core.arrays import Floats, Ints


class PortfolioRecords(NamedTuple):
    """All that vectorbt needs to show an account. Tables have a row for each of `tickers`."""

    dates: pd.DatetimeIndex
    tickers: list[str]
    capital: float
    index_level: Floats
    prices: Floats
    """Adjusted for splits, and for dividends too where those were reinvested."""
    orders: dict[str, Floats | Ints]
    """`col`, `idx`, signed `size`, `price` and `fees`."""
    income: Floats | None
    interest: Floats
    """On cash and debt, less the borrowing fees."""
    left_out: Floats
    """The part of each return that is dividends, if the index has none."""
    flows: Floats | None = None
    """Deposits and withdrawals, if there were any."""
    unit_value: Floats | None = None
    """With flows: what the capital alone would be worth, at the time-weighted returns."""


def portfolio_records(
    run: Run, trades: TradeLog, daily: DailyRecord, left_out: Floats
) -> PortfolioRecords:
    """Restate the trades in prices without jumps, since vectorbt knows no splits."""
    history, stocks = run.market.history, daily.stocks
    days = slice(run.first_trade, run.last_day + 1)
    columns, rows = stocks.searchsorted(trades.stocks), trades.days - days.start
    prices = (history.prices if run.account.fractional else history.quotes)[stocks, days]
    for (stock, day), ratio in () if run.account.fractional else history.split_ratios.items():
        if days.start < day < days.stop:
            prices[stocks == stock, : day - days.start] /= ratio
    # A stock that is wiped out has no price on that day, so the day before gives the ratio.
    known = rows - (prices[columns, rows] == 0)
    sizes = trades.shares * history.quotes[trades.stocks, days.start + known]
    sizes /= prices[columns, known]
    orders = {"col": columns, "idx": rows, "size": sizes, "price": trades.values / sizes}
    orders["fees"] = trades.fees
    if len(held := run.opening[stocks].nonzero()[0]):  # as if bought at the first close, free
        values = (run.opening * history.quotes[:, days.start])[stocks[held]]
        opening = held, 0 * held, values / prices[held, 0], prices[held, 0], 0 * values
        orders = {n: np.append(first, orders[n]) for n, first in zip(orders, opening, strict=True)}
    unit_value = np.append(daily.value[0], run.capital * (1 + daily.returns).cumprod())
    return PortfolioRecords(
        history.dates[days],
        history.names[stocks].tolist(),
        run.capital,
        history.index_level[days].copy(),
        prices,
        orders,
        daily.income if daily.income.any() else None,
        daily.interest - daily.borrowing_fees,
        left_out,
        *((daily.flows, unit_value) if daily.flows.any() else ()),
    )
