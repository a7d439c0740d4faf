"""Tables with one row for each date: an instrument's bars, predictors and rates."""

from pathlib import Path

import pandas as pd

from hilotrack.market.reading.options import DEFAULTS, ReadOptions, Source


def read_dated_table(
    source: Source, options: ReadOptions = DEFAULTS, *, sheet: str | None = None
) -> pd.DataFrame:
    """Read a date column and any numeric columns, which keep their names. `5%` is 0.05."""
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "close")
    if isinstance(source, pd.DataFrame):
        table = source.reset_index() if isinstance(source.index, pd.DatetimeIndex) else source
    elif Path(source).suffix == ".xlsx":
        table = pd.read_excel(source, sheet_name=sheet or 0, engine="calamine")
    else:
        table = pd.read_csv(source, encoding=options.encoding)
    dates = table.iloc[:, 0].astype(str)
    dates = dates.where(dates.str.len() != 6, dates + "01")
    index = pd.DatetimeIndex(pd.to_datetime(dates, errors="coerce"), name="date").as_unit("us")
    return table.iloc[:, 1:].set_axis(index)[index.notna()].astype(float).sort_index()


def read_bars(source: Source, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read one instrument: `close`, and `open`, `high`, `low` and `adj_close` if it has them."""
    table = read_dated_table(source, options).rename(columns=lambda n: n.lower().replace(" ", "_"))
    if table.shape[1] == 1:
        table.columns = ["close"]
    return table.filter(["open", "high", "low", "close", "adj_close"]).dropna(subset="close")


def read_rates(source: Source, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Read yearly interest rates by date, as fractions."""
    rates = read_dated_table(source, options).iloc[:, 0].dropna()
    return rates / 100 if rates.abs().max() > 1 else rates
