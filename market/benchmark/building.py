"""An index built from its stocks' returns, at the weights of each previous close."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.market.benchmark.drift import drifted
from hilotrack.market.history import LEAST_GROWTH
from hilotrack.market.market import Market

_FIRST_LEVEL = 100.0


def with_built_index(market: Market, source: str) -> Market:
    """Give a market with index weights its level. It then starts with the first weights."""
    history, dates = market.history, market.dates
    given: pd.DataFrame = market.index_weights
    weights = np.asarray(history.drifted_weights)
    known = weights.sum(axis=0) > 0
    start = int(known.argmax())
    if not known[:-1].any():
        raise InputError(
            f"{source} gives no member a weight before the last prices ({dates[-1]:%Y-%m-%d}), "
            "so no index can be built. Give earlier ones, or --index."
        )
    for date in dates[start:-1][~known[start:-1]][:1]:
        raise InputError(
            f"{source} gives no weight to any member with a price on {date:%Y-%m-%d}, so no "
            "index can be built from there. Add later ones, or give --index."
        )
    kind = market.stated_index_kind or "total"
    returns = history.returns if kind == "total" else history.price_returns
    growth = 1 + np.einsum("ij,ij->j", weights[:, :-1], returns[:, 1:])
    level = _FIRST_LEVEL * np.cumprod(np.append(1, np.maximum(growth, LEAST_GROWTH)))
    market = replace(market, index=pd.DataFrame({"close": level}, dates))

    detail = (
        f"The index is built from {source}, {'with' if kind == 'total' else 'without'} dividends."
    )
    if start:
        detail += f" It starts here, so the {start} earlier days of prices are left out."
        # The first weights may be older than the first day, and have drifted since.
        first = drifted(given, dates, history.price_returns)[:, start]
        given = pd.concat(
            [
                pd.DataFrame([first], dates[[start]], given.columns),
                given[given.index > dates[start]],
            ]
        )
    has_moved = history.returns != 0  # a day on which nothing moves is a holiday
    traded = (has_moved if history.closed is None else has_moved & ~history.closed).any(axis=0)
    traded[: start + 1] = np.arange(start + 1) == start
    tables = {
        name: table[traded]
        for name, table in vars(market).items()
        if isinstance(table, pd.DataFrame)
        and name not in ("index_weights", "fx")
        and not traded.all()
    }
    return replace(
        market,
        **tables,
        index_weights=given,
        stated_index_kind=kind if history.dividend_yields.any() else market.stated_index_kind,
        events=tuple(sorted([*market.events, Event(dates[start], "", "built index", detail)])),
    )
