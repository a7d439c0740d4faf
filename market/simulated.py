"""The built-in market: a seeded simulation with the features that make tracking hard.

Each day is a path of an overnight move and several intraday steps, driven by a market factor,
sector factors and each stock's own noise, all with clustered volatility. Highs and lows are the
extremes of those paths, the index's included, so its range is narrower than its stocks'. The index
holds its members by market value. Now and then a member leaves, and a stock that listed earlier
replaces it. The value traded rises with a stock's market value and with the day's range.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import InputError
from hilotrack.market.market import Market
from hilotrack.market.simulated_world import made_global

_SECTORS = (
    "Energy",
    "Finance",
    "Health",
    "Industry",
    "Retail",
    "Staples",
    "Technology",
    "Utilities",
)
_STEP_SHARES = np.array([0.2] + [0.1] * 8)  # of a day's variance; the first step is the night
_STORED_TOGETHER = 32  # days: one alone would touch a line of memory for each price
_RESERVE_SHARE = 0.15
_MEDIAN_MARKET_VALUE = 2e10
_DAILY_TURNOVER, _USUAL_RANGE = 0.006, 0.02  # of the shares outstanding; of the price


def simulate_market(
    stocks: int = 120, days: int = 1512, seed: int = 0, currencies: Sequence[str] = ()
) -> Market:
    """Simulate a market, of whose stocks about 85% are in the index at a time.

    Parameters
    ----------
    stocks, days : int
        The number of tickers, and of trading days.
    seed : int
    currencies : sequence of str, optional
        ISO codes, the account's first, such as `["USD", "GBP"]`. The stocks are shared among them.
        Each has an exchange with holidays of its own, and a random exchange rate.

    Returns
    -------
    Market
    """
    if stocks < 2 or days < 2:
        raise InputError("A simulated market needs at least 2 stocks and 2 days.")
    random = np.random.default_rng(seed)
    members, listed = _membership(random, stocks, days)
    sector = random.integers(len(_SECTORS), size=stocks)
    size = random.lognormal(0, 1, stocks)
    beta = random.uniform(0.6, 1.4, stocks)
    own_risk = 0.012 * random.lognormal(0, 0.25, stocks) * size**-0.1
    price = random.uniform(20, 200, stocks)
    shares = size / price

    bars = np.empty((4, stocks, days))
    index = np.empty((days, 4))
    level, recent = 1000.0, []
    log_volatility = np.zeros(1 + stocks)
    for day in range(days):
        log_volatility = 0.97 * log_volatility + 0.08 * random.standard_normal(1 + stocks)
        common, own = np.exp(log_volatility[0]), np.exp(0.6 * log_volatility[1:])
        shocks = random.standard_normal((len(_STEP_SHARES), 1 + len(_SECTORS) + stocks))
        shocks *= np.sqrt(_STEP_SHARES)[:, None]
        moves = own_risk * own * shocks[:, -stocks:]
        moves += (0.006 * shocks[:, 1 : 1 + len(_SECTORS)]).take(sector, axis=1)
        moves *= np.sqrt(common)
        moves += 0.008 * common * beta * shocks[:, :1]
        moves += 0.0002 * _STEP_SHARES[:, None]
        for step in range(1, len(moves)):  # several times as quick as cumsum along this axis
            moves[step] += moves[step - 1]
        growth = np.exp(moves, out=moves)
        value = shares * price * members[:, max(day - 1, 0)]
        index[day] = _bar(level * (growth @ value) / value.sum())
        recent.append(_bar(price * growth))
        price, level = recent[-1][3], index[day, 3]
        if len(recent) == _STORED_TOGETHER or day == days - 1:
            bars[:, :, day + 1 - len(recent) : day + 1] = np.array(recent).transpose(1, 2, 0)
            recent.clear()
    bars[:, ~listed] = np.nan

    dates = pd.bdate_range(end="2024-12-31", periods=days, name="date", unit="us")
    tickers = pd.Index([f"S{n:0{len(str(stocks))}}" for n in range(1, stocks + 1)], name="ticker")
    opens, high, low, close = (pd.DataFrame(bar.T, dates, tickers, copy=False) for bar in bars)
    market = Market(
        close=close,
        adjusted=close,
        index=pd.DataFrame(index, dates, ["open", "high", "low", "close"]),
        open=opens,
        high=high,
        low=low,
        members=pd.DataFrame(members.T, dates, tickers),
        sectors=pd.Series(np.array(_SECTORS)[sector], tickers, name="sector"),
        name="simulated market",
        volume=pd.DataFrame(_volume(seed, shares, bars[1], bars[2]).T, dates, tickers, copy=False),
    )
    return made_global(market, currencies, shares, seed) if currencies else market


def _volume(seed: int, shares: Floats, high: Floats, low: Floats) -> Floats:
    """Draw the shares traded from a stream of their own, which leaves the prices as they are."""
    random = np.random.default_rng([seed, 1])
    usual = _MEDIAN_MARKET_VALUE * shares * _DAILY_TURNOVER * random.lognormal(0, 0.4, len(shares))
    volume = np.empty(high.shape, np.float32)
    for stock, row in enumerate(volume):
        activity = np.sqrt((high[stock] / low[stock] - 1) / _USUAL_RANGE)
        row[:] = np.ceil(usual[stock] * activity * random.lognormal(0, 0.3, len(row)))
    return volume


def _bar(path: Floats) -> Floats:
    return np.array([path[0], path.max(axis=0), path.min(axis=0), path[-1]])


def _membership(random: np.random.Generator, stocks: int, days: int) -> tuple[Bools, Bools]:
    """Draw when each stock is in the index, and when it has a price."""
    members = np.ones((stocks, days), dtype=bool)
    listed = members.copy()
    changes = int(stocks * _RESERVE_SHARE)
    pairs = random.permutation(stocks)[: 2 * changes].reshape(changes, 2)
    for (leaver, joiner), day in zip(pairs, random.integers(1, days, changes), strict=True):
        members[leaver, day:] = members[joiner, :day] = False
        listed[joiner, : max(day - random.integers(60, 600), 0)] = False
        if random.random() < 0.5:  # taken over; the others are merely dropped from the index
            listed[leaver, day + 1 :] = False
    return members, listed
