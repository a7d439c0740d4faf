"""From a user's files or pandas objects to a checked market."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from hilotrack.market.market import Market
from hilotrack.market.reading import Source, read_bars


def load(
    prices: Source,
    index: Source | None = None,
    members: Source | None = None,
    *,
    sectors: Source | None = None,
    index_weights: Source | None = None,
    splits: Source | None = None,
    exclude: Iterable[str] = (),
    trust_prices: bool = False,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> Market:
    """Read, align and check prices."""
    name = "prices"
    if not isinstance(prices, pd.DataFrame):
        name = Path(prices).name
        prices = pd.read_parquet(prices) if name.endswith("parquet") else pd.read_csv(prices)
    prices = prices.assign(date=pd.to_datetime(prices["date"]).dt.as_unit("us"))
    fields = [f for f in ("open", "high", "low", "close", "adj_close") if f in prices]
    wide = prices.pivot(index="date", columns="ticker", values=fields).astype(float)
    if isinstance(index, str) and index in wide["close"]:
        bars = wide.xs(index, axis=1, level=1).dropna()
        wide = wide.drop(columns=index, level=1)
    else:
        bars = read_bars(index)
    bars = bars.loc[wide.index[0] : wide.index[-1]]
    wide = wide.reindex(bars.index)
    close = wide["close"]
    adjusted = wide["adj_close"] if "adj_close" in fields else close
    ranges = {f: wide[f] * adjusted / close for f in ("open", "high", "low") if f in fields}
    inside = None
    if members is not None:
        inside = pd.DataFrame(False, close.index, close.columns)
        for row in pd.read_csv(members, parse_dates=["start", "end"]).itertuples():
            if row.ticker in inside:
                inside.loc[(inside.index >= row.start) & ~(inside.index >= row.end), row.ticker] = (
                    1 > 0
                )
    return Market(close, adjusted, bars, **ranges, members=inside, name=name)
