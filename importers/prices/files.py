"""Prices from wherever they are: a file, a folder, a glob, pandas objects or a `vbt.Data`."""

import glob
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hilotrack.core.bars import Bars, combine, no_bars
from hilotrack.core.errors import InputError, listed
from hilotrack.core.input_size import check_size
from hilotrack.core.tickers import loose
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.conventions import standardised
from hilotrack.importers.prices.identifiers import with_tickers
from hilotrack.importers.prices.shapes import FIELDS, read_sheet
from hilotrack.importers.tables.cells import spelled
from hilotrack.importers.tables.dates import AmbiguousDates
from hilotrack.importers.tables.delimited import UNPACKERS
from hilotrack.importers.tables.sheets import PARQUET, WORKBOOKS, is_path, open_sheet

_TABLES = (".csv", ".tsv", ".txt", *PARQUET, *WORKBOOKS)


def stem(path: Path) -> str:
    """Give a file's name without its endings: `BRK.B.csv.gz` gives `BRK.B`."""
    if path.suffix.lower() in UNPACKERS:
        path = path.with_suffix("")
    return path.stem if path.suffix.lower() in _TABLES else path.name


def many_files(source: Source) -> list[Path] | None:
    """List the tables in a folder or glob; None for any other source."""
    if isinstance(source, list | tuple) and source and all(map(is_path, source)):
        return [Path(path) for path in source]
    if not is_path(source) or os.path.isfile(path := Path(source).expanduser()):  # noqa: PTH113
        return None
    if os.path.isdir(path):  # noqa: PTH112 (the method raises on a name that is too long)
        endings = (*_TABLES, *UNPACKERS)
        files = [
            file
            for file in path.iterdir()
            if file.suffix.lower() in endings and stem(file).lower() not in ("readme", "license")
        ]
    elif glob.has_magic(str(path)):
        files = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return None
    # Not hidden files, nor those that Excel keeps beside an open workbook.
    files = [file for file in files if file.is_file() and not file.name.startswith((".", "~$"))]
    if not files:
        raise InputError(f"{source} has no CSV, Parquet or Excel files.")
    check_size(str(source), len(files), "stocks")
    check_size(str(source), sum(file.stat().st_size for file in files), "bytes")
    return sorted(files)


def read_prices(
    source: Source, options: ReadOptions, skip: Collection[str] = ()
) -> dict[str, Bars]:
    """Give each ticker's rows. Files and dict entries that are named in `skip` are not opened."""
    if any(kind.__module__ == "vectorbt.data.base" for kind in type(source).__mro__):
        source = {symbol: _in_utc(table) for symbol, table in source.data.items()}
    if isinstance(source, Mapping):
        found = _read_many([(spelled(key), table) for key, table in source.items()], options, skip)
    elif files := many_files(source):
        found = _read_many([(stem(file), file) for file in files], options, skip)
    else:
        name = stem(Path(source)) if is_path(source) else "stock"
        found = read_sheet(open_sheet(source, FIELDS, options, "prices"), name)
    stocks = _one_spelling(_by_ticker(found))
    return dict(zip(stocks, standardised(list(stocks.values())), strict=True))


def _by_ticker(found: list[Bars]) -> list[Bars]:
    """Join the parts of each stock: by its permanent identifier if it has one, and by its name."""

    def joined(parts: list[Bars]) -> list[Bars]:
        groups: dict[str, list[Bars]] = {}
        for bars in parts:
            groups.setdefault(bars.ticker, []).append(bars)
        check_size("The market", len(groups), "stocks")
        return [combine(group) for group in groups.values()]

    identified = with_tickers(joined([bars for bars in found if bars.identifier]))
    return joined([*identified, *(bars for bars in found if not bars.identifier)])


def read_instrument(source: Source, options: ReadOptions, name: str) -> Bars:
    """Read a source that has one instrument. `name` stands for an object in messages."""
    sheet = open_sheet(source, FIELDS, options, name)
    found = [bars for bars in read_sheet(sheet, name) if len(bars.days)]
    if not found:
        raise InputError(f"{sheet.name} has no prices.")
    if len(found) > 1:
        raise InputError(
            f"{sheet.name} should hold one series, but has {len(found)}: "
            f"{listed(bars.ticker for bars in found)}. Keep one, or choose a column with "
            "--column close=HEADER."
        )
    return standardised(found)[0]


def _read_many(
    sources: list[tuple[str, Source]], options: ReadOptions, skip: Collection[str]
) -> list[Bars]:
    """Read the sheets of one vendor. A short one may take its date order from the others."""
    found, orders, waiting = [], set(), []
    for name, source in sources:
        if name in skip:
            found.append(no_bars(name, name))
            continue
        sheet = open_sheet(source, FIELDS, options, f"prices[{name!r}]")
        if not sheet.sample:  # as a download of a delisted ticker leaves it
            found.append(no_bars(name, sheet.name))
            continue
        try:
            found += read_sheet(sheet, name, one_of_many=True)
            orders.add(sheet.dayfirst)
            dates = len(found[-1].days) if found else 0  # the market has at least these
            check_size("The folder", len(sources) * dates, "stocks times dates")
        except AmbiguousDates:
            waiting.append((name, sheet))
    orders.discard(None)
    for name, sheet in waiting:
        if len(orders) == 1:
            sheet.options = replace(options, dayfirst=True in orders)
        found += read_sheet(sheet, name, one_of_many=True)
    return found


def _one_spelling(found: list[Bars]) -> dict[str, Bars]:
    """Join `aapl` to `AAPL`, under the commoner spelling, unless both have a price on some day."""
    stocks: dict[str, Bars] = {}
    usual: dict[str, str] = {}
    for bars in sorted(found, key=lambda bars: (-len(bars.days), bars.ticker)):
        ticker = usual.setdefault(loose(bars.ticker), bars.ticker)
        two_firms = ticker in stocks and bars.identifier and stocks[ticker].identifier
        if ticker in stocks and not two_firms and not np.isin(bars.days, stocks[ticker].days).any():
            stocks[ticker] = combine([stocks[ticker], bars])
        else:
            stocks[bars.ticker] = bars
    return dict(sorted(stocks.items()))


def _in_utc(table: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """Whatever zone vectorbt converted to, the exchange's date is recovered from UTC."""
    return table.tz_convert("UTC") if getattr(table.index, "tz", None) else table
