"""Tables keyed by ticker: holdings, lot sizes and the like."""

import pandas as pd

from hilotrack.market.reading.options import DEFAULTS, ReadOptions, Source


def read_by_ticker(source: Source, field: str, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Read one number for each ticker. `field` is `lot`, `return` or `weight`."""
    if isinstance(source, pd.Series | dict):
        return pd.Series(source, dtype=float)
    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    return table.set_index(table.columns[0]).iloc[:, 0].astype(float).rename(field)


def read_holdings(source: Source, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read an account: columns `ticker`, `shares` and `date` (NaT if not given), a row a lot."""
    shares = read_by_ticker(source, "shares", options)
    table = pd.DataFrame({"ticker": shares.index.astype(str), "shares": shares.to_numpy()})
    return table.assign(date=pd.NaT).astype({"date": "datetime64[us]"})
