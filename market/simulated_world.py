"""The built-in market, spread over several currencies and calendars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.currencies import iso_code
from hilotrack.core.errors import InputError, listed
from hilotrack.core.exchanges import EXCHANGES
from hilotrack.market.exchange_rates import converted
from hilotrack.market.holidays import carry_last_closes
from hilotrack.market.listings import HOME_MARKETS
from hilotrack.market.market import Market

_MARKETS = HOME_MARKETS | {"EUR": "DE"}
_DAILY_RISK = 0.005
_HOLIDAYS_A_DAY = 8 / 252


def made_global(market: Market, currencies: Sequence[str], shares: Floats, seed: int) -> Market:
    """Take each stock's prices as local ones. `shares` are those that the index holds."""
    codes = [iso_code(code) or "" for code in currencies]
    if len(set(codes)) < max(len(codes), 2) or not _MARKETS.keys() >= set(codes):
        raise InputError(f"Give two or more currencies, out of {listed(sorted(_MARKETS), 30)}.")
    random, dates, tickers = np.random.default_rng([seed, 2]), market.dates, market.tickers
    place = np.arange(len(tickers)) % len(codes)
    own = pd.Series(np.array(codes)[place], tickers, str, "currency")
    exchanges = own.map(_MARKETS).rename("exchange")
    countries = exchanges.map(lambda name: EXCHANGES[name].country).rename("country")

    has_holiday = random.random(len(dates)) < _HOLIDAYS_A_DAY * len(codes)
    has_holiday[[0, -1]] = False
    closed = has_holiday & (random.integers(len(codes), size=len(dates)) == place[:, None])
    closed &= market.close.notna().to_numpy().T
    names = {"adj_close": "adjusted"} | {n: n for n in ("close", "open", "high", "low", "volume")}
    grids = {field: getattr(market, name).to_numpy().T.copy() for field, name in names.items()}
    carry_last_closes(grids, closed)
    tables = {name: pd.DataFrame(grids[field].T, dates, tickers) for field, name in names.items()}

    moves = _DAILY_RISK * random.standard_normal((len(dates), len(codes) - 1))
    first = random.uniform(0.5, 1.5, len(codes) - 1)
    rates = pd.DataFrame(first * np.exp(moves.cumsum(axis=0)), dates, codes[1:])
    local = replace(
        market,
        **tables,
        currency=codes[0],
        groups={"country": countries, "currency": own},
        exchanges=exchanges,
        closed=pd.DataFrame(closed.T, dates, tickers),
    )
    return _with_its_index(converted(local, rates, codes[0]), shares)


def _with_its_index(market: Market, shares: Floats) -> Market:
    """Work out the index from the converted prices. Its range keeps its place around the close."""
    history = market.history
    values = np.nan_to_num(shares[:, None] * history.prices * history.members)[:, :-1]
    growth = 1 + (values * history.returns[:, 1:]).sum(axis=0) / values.sum(axis=0)
    level = history.index_level[0] * np.append(1, growth).cumprod()
    return replace(market, index=market.index.mul(level / history.index_level, axis=0))
