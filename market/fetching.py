"""Daily prices from Yahoo Finance, kept in a folder that `load` reads.

Each dividend and split changes a stock's whole adjusted history. So an update downloads all of
it again, and a file is either replaced whole or left as it is.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from hilotrack.core.currencies import currency_of, iso_code
from hilotrack.core.dates import Day, span
from hilotrack.core.errors import InputError, RunError, listed
from hilotrack.core.folders import check_folder, read_manifest, write_folder
from hilotrack.core.progress import progress_bar
from hilotrack.core.text import csv_bytes
from hilotrack.market.history import MOST_DAYS_CARRIED
from hilotrack.market.loading import COMPANIONS, read_dated_table
from hilotrack.market.yahoo import NoHistory, UnknownTicker, Yahoo

_RATES = "fx.csv"
_HIDDEN_OR_DEVICE = re.compile(r"\.|(CON|PRN|AUX|NUL|COM\d|LPT\d)\.")  # devices, on Windows


@dataclass(frozen=True)
class Fetched:
    """What a download did. A ticker that is not in `saved` keeps any earlier file."""

    folder: Path
    saved: dict[str, pd.Timestamp]
    """The last date of each ticker that was downloaded."""
    failed: dict[str, str]
    """Why each ticker that needs attention was not."""
    ended: dict[str, str]
    """Why each stock whose history has ended, as at a delisting, was not."""


def fetch(
    tickers: Iterable[str] = (),
    *,
    out: str | os.PathLike[str],
    index: str | None = None,
    start: Day = None,
    currency: str | None = None,
    progress: bool = False,
) -> Fetched:
    """Download `tickers` and `index` from `start` on, and update whatever `out` already holds.

    An update needs only `out`, and tries again the tickers that an outage or a rate limit held
    up. Nothing is written if the index has never been downloaded. With the account's `currency`,
    the exchange rates that the stocks need are kept in `fx.csv`.
    """
    folder = Path(out).expanduser()
    check_folder(folder, "fetch")
    earlier = read_manifest(folder)
    index, stocks, first = _request(folder, earlier, tickers, index, start)
    if added := {index, *stocks} - {earlier.get("index"), *earlier.get("tickers", ())}:
        check_folder(folder, "fetch", map(_file_name, added))
    account = iso_code(currency) or earlier.get("currency")
    if account:
        check_folder(folder, "fetch", [_RATES])
    yahoo = Yahoo()

    new, saved, currencies = {}, {}, {}
    errors: dict[str, RunError] = {}
    for ticker in progress_bar([index, *stocks], "Downloading", progress):
        path = _saved_file(folder, earlier, ticker)
        try:
            bars = yahoo.bars(ticker, first)
            _check_no_loss(bars, path)
        except RunError as error:
            if ticker == index and path is None:
                raise RunError(
                    f"The index {index} could not be downloaded: {error}. Nothing was written."
                ) from error
            errors[ticker] = error.with_traceback(None)
        else:
            new[ticker], saved[ticker] = csv_bytes(bars), bars["date"].iloc[-1]
            currencies[ticker] = bars["currency"].iloc[0]

    latest = read_manifest(folder)  # another run may have added tickers meanwhile
    stocks = sorted({*stocks, *latest.get("tickers", ())})
    paths = {ticker: _saved_file(folder, latest, ticker) for ticker in [index, *stocks]}
    files = {t: path.read_bytes() for t, path in paths.items() if path and t not in new}
    lacking = [ticker for ticker, error in errors.items() if isinstance(error, NoHistory)]
    if not (kept := [ticker for ticker in stocks if ticker in files or ticker not in lacking]):
        raise RunError(f"No stock could be downloaded, so nothing was written.{reasons(errors)}")
    # Only while the index and some stock arrive is a missing history the stock's own affair.
    lacking = [t for t in lacking if t in files and index in saved and len(saved) > 1]
    currencies = latest.get("currencies", {}) | currencies
    about = {"index": index, "start": first, "tickers": kept}
    about |= {"ended": lacking, "currencies": currencies}
    named = {_file_name(ticker): content for ticker, content in (files | new).items()}
    if account:
        about["currency"] = account
        needed = {currency_of(code) for code in currencies.values()} | {account}
        named |= _exchange_rates(yahoo, needed, first, folder / _RATES, errors)
    else:
        _note_currencies({ticker: currencies.get(ticker) for ticker in kept})
    write_folder(folder, named, "fetch", about=about)

    reported = earlier.get("ended", ())
    ended = {
        ticker: str(errors.pop(ticker))
        for ticker in lacking
        if ticker in reported or isinstance(errors[ticker], UnknownTicker)
    }
    return Fetched(folder, saved, {ticker: str(why) for ticker, why in errors.items()}, ended)


def _exchange_rates(
    yahoo: Yahoo, currencies: set[str], first: str, path: Path, errors: dict[str, RunError]
) -> dict[str, bytes]:
    """Return the file of rates against the dollar. A pair that fails keeps its earlier rates."""
    if len(currencies) == 1:
        return {}
    rates = read_dated_table(path) if path.exists() else pd.DataFrame()
    start = f"{pd.Timestamp(first) - pd.Timedelta(days=MOST_DAYS_CARRIED):%Y-%m-%d}"
    for pair in (f"{code}=X" for code in sorted(currencies - {"USD"})):
        try:
            closes = yahoo.bars(pair, start).groupby("date")["close"].last()
        except RunError as error:
            errors[pair] = error.with_traceback(None)
        else:
            rates = closes.to_frame(pair).combine_first(rates)
    return {_RATES: csv_bytes(rates.rename_axis("date").reset_index())} if len(rates) else {}


def reasons(why: Mapping[str, object]) -> str:
    """Give a line for each reason, with its tickers."""
    tickers = defaultdict(list)
    for ticker, reason in why.items():
        tickers[str(reason)].append(ticker)
    return "".join(f"\n  {listed(names, 20)}: {reason}." for reason, names in tickers.items())


def _request(
    folder: Path, earlier: Mapping[str, Any], tickers: Iterable[str], index: str | None, start: Day
) -> tuple[str, list[str], str]:
    """Give the index, the stocks and the first day: those asked for, joined to the folder's."""
    index = _symbol(index) if index else earlier.get("index")
    if earlier.get("index", index) != index:
        raise InputError(f"{folder} has the index {earlier['index']}. Choose another --out.")
    named = [_symbol(ticker) for ticker in ([tickers] if isinstance(tickers, str) else tickers)]
    stocks = sorted({*named, *earlier.get("tickers", ())} - {index})
    firsts = [start or None, earlier.get("start")]
    starts = [f"{days.start_time:%Y-%m-%d}" for days in map(span, firsts) if days is not None]
    for needed, given in (("a TICKER", stocks), ("--index", index), ("--start", starts)):
        if not given:
            raise InputError(f"The first download into {folder} needs {needed}.")
    assert index is not None
    return index, stocks, min(starts)


def _symbol(ticker: str) -> str:
    if not ticker.strip():
        raise InputError("A ticker is empty.")
    return ticker.strip().upper()  # as yfinance does


def _file_name(ticker: str) -> str:
    """Give a name that stays in the folder, exists on any system, and means nothing else there."""
    name = f"{quote(ticker, safe='^=&')}.csv"
    return f"_{name}" if _HIDDEN_OR_DEVICE.match(name) or ticker.lower() in COMPANIONS else name


def _saved_file(folder: Path, manifest: Mapping[str, Any], ticker: str) -> Path | None:
    """Find a ticker's earlier file. Version 0.1 put no underscore before a device's name."""
    names = (_file_name(ticker), _file_name(ticker).removeprefix("_"))
    paths = (folder / name for name in names if name in manifest["files"])
    return next((path for path in paths if path.exists()), None)


def _check_no_loss(bars: pd.DataFrame, old: Path | None) -> None:
    """Refuse a history that has shrunk, as Yahoo's does for a delisted or reused ticker."""
    if old is None:
        return
    had = pd.read_csv(old, usecols=["date"], parse_dates=["date"])["date"]
    lost = had[~had.isin(bars["date"])]
    # Yahoo now and then withdraws a stray bar.
    if len(lost) > len(had) / 100 or bars["date"].max() < had.max():
        raise NoHistory(
            f"the download lacks {len(lost)} of the saved days, from {lost.min():%Y-%m-%d}. To "
            f"take it all the same, move {old.name} away"
        )


def _note_currencies(currencies: Mapping[str, str | None]) -> None:
    tickers = defaultdict(list)
    for ticker, code in currencies.items():
        if code:
            tickers[currency_of(code)].append(ticker)
    if len(tickers) > 1:
        groups = "; ".join(f"{code} for {listed(names, 3)}" for code, names in tickers.items())
        logging.getLogger("hilotrack").warning(
            f"The stocks are listed in {len(tickers)} currencies: {groups}. Fetch again with "
            "the account's --currency, to download their exchange rates too."
        )
