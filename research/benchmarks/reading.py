"""Reading and checking a market, beside pandas reading and pivoting the same files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, best_times, process, python

FIELDS = ["open", "high", "low", "close", "adj_close", "volume"]


def with_pandas(path: Path) -> pd.DataFrame:
    """Read and pivot, with no checks."""
    if path.is_dir():
        tables = (
            pd.read_csv(file, parse_dates=["date"]).assign(ticker=file.stem)
            for file in path.iterdir()
        )
        prices = pd.concat(tables)
    elif path.suffix == ".csv":
        prices = pd.read_csv(path, parse_dates=["date"])
    else:
        prices = pd.read_parquet(path)
    return prices.pivot(index="date", columns="ticker", values=FIELDS)


def run(data: Path) -> Iterator[Row]:
    """Time sp500 in three forms, and then ten times as many stocks."""
    parquet, index = data / "sp500/prices.parquet", data / "sp500/index.csv"
    prices = pd.read_parquet(parquet)
    with TemporaryDirectory() as scratch:
        text, folder, tenfold = (Path(scratch, name) for name in ("p.csv", "p", "p10.parquet"))
        prices.to_csv(text, index=False)
        folder.mkdir()
        for ticker, bars in prices.groupby("ticker"):
            bars.drop(columns="ticker").to_csv(folder / f"{ticker}.csv", index=False)
        for form, path in (("Parquet", parquet), ("one CSV", text), ("625 CSVs", folder)):
            ours, theirs = best_times(
                partial(ht.load, path, index), partial(with_pandas, path), repeats=3
            )
            yield Row(f"Read and check sp500, {form}", ours, "pandas: read and pivot", theirs)

        # A prefix keeps the rows in the order of their tickers, as the original's are.
        copies = (prices.assign(ticker=f"X{n}~" + prices["ticker"]) for n in range(10))
        pd.concat(copies).to_parquet(tenfold, index=False)
        start = "from hilotrack import load"
        idle_seconds, idle_peak = process(python(start))
        for size, path in (("sp500", parquet), ("ten times sp500", tenfold)):
            seconds, peak = process(python(f"{start}; load({str(path)!r}, {str(index)!r})"))
            yield Row(
                f"Read and check {size}, Parquet, in a new process",
                seconds - idle_seconds,
                peak_mb=peak - idle_peak,
                note="over the time and memory of the imports",
            )
