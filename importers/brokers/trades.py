"""An owner's recent purchases and sales, from brokers' files or our own."""

import json
import logging
from collections.abc import Sequence
from datetime import date
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd

from hilotrack.core.assets import SHARES
from hilotrack.core.collector import collector_paused
from hilotrack.core.dates import as_column, trade_date_of
from hilotrack.importers.brokers.files import BrokerFile, open_broker_file
from hilotrack.importers.brokers.history import TRADES, Entry, entries_in
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.sheets import is_path

COLUMNS = [
    *("date", "account", "ticker", "side", "shares"),
    *("gain", "acquired", "disallowed", "currency", "fault"),
]


@collector_paused()
def read_trades(
    sources: Source | Sequence[Source], options: ReadOptions = DEFAULTS
) -> pd.DataFrame:
    """Return purchases and sales in date order. `gain` is NaN where a sale's result is not known.

    A trade that several sources list counts once. `disallowed` is the part of a loss that the
    broker has washed. A row that could not be read has the error as its `fault`, to be raised if
    its date, stock and account matter.
    """
    sources = sources if isinstance(sources, list | tuple) else [sources]
    if len(sources) == 1 and isinstance(sources[0], pd.DataFrame) and list(sources[0]) == COLUMNS:
        return sources[0]
    files = [open_broker_file(source, options, "recent trades") for source in sources]
    for file, source in zip(files, sources, strict=True):
        file.date = _date_of_orders(source)
    table = trades_in(files)
    for file in (file for file in files if file.skipped):
        logging.getLogger("hilotrack").info(
            f"{file.name}: {len(file.skipped):,} row(s) or table(s) that are no trades in stocks "
            "were skipped. A check of the file lists them."
        )
    return table.sort_values("date", kind="stable", ignore_index=True)


def trades_in(files: Sequence[BrokerFile]) -> pd.DataFrame:
    """Read open files as `read_trades` does."""
    kept = [entry for entry in entries_in(files) if _counts(entry)]
    # An option has the ticker of its stock in some files, and must not wash it.
    names = [e.ticker if e.asset == SHARES else f"{e.ticker} ({e.asset})" for e in kept]
    columns = [
        as_column([each.date for each in kept]),
        pd.array([each.account for each in kept], dtype=str),
        pd.array(names, dtype=str),
        pd.array(["sell" if each.action == "sell" else "buy" for each in kept], dtype=str),
        np.abs([each.shares for each in kept]),
        np.array([each.gain if each.action == "sell" else nan for each in kept]),
        as_column([each.line.acquired for each in kept]),
        np.abs([each.line.disallowed for each in kept]),
        pd.array([e.line.value_currency or e.line.quote_currency for e in kept], dtype=str),
        pd.Series([each.fault for each in kept], dtype=object),
    ]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def _counts(entry: Entry) -> bool:
    """Tell whether a row bears on wash sales or on the year's gains, and record it if not."""
    has_shares, reason = abs(entry.shares) > 0, ""
    if entry.cancelled_by:
        reason = "a trade that was cancelled"
    elif entry.asset != SHARES:
        if entry.fault or entry.action != "sell" or not abs(entry.gain) > 0:
            reason = "a row of cash, a bond or an option"
    elif entry.action in TRADES:
        reason = "" if has_shares or entry.fault else "a trade of no shares"
    elif not (entry.fault and has_shares):
        meaning = entry.action.replace("_", " ") or entry.line.side[:40]
        reason = f"a row that is no purchase or sale ({meaning})"
    if reason:
        entry.layout.skip(entry.line, reason)
    return not reason


def _date_of_orders(source: Source) -> date | None:
    """Date a run's `orders.csv`, which has no such column, by the summary beside it."""
    if not is_path(source) or Path(source).name != "orders.csv":
        return None
    try:
        return trade_date_of(json.loads(Path(source).with_name("summary.json").read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return None
