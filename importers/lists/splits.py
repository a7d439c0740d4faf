"""A list of splits. Some vendors give the inverse of our ratio, so other columns must agree."""

import re
from math import isclose
from unicodedata import normalize

import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.importers.lists.funds import require
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.tables.records import placed_records
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sheets import open_sheet

_NUMBER = r"(\d*[.,]?\d+(?:e[-+]?\d\d?)?)"
_RATIO = re.compile(rf"{_NUMBER}(?:\s*(?::|/|-?\s?for\s?-?)\s*{_NUMBER})?")
_IN_WORDS = re.compile(rf"{_NUMBER}[\s-]*for[\s-]*{_NUMBER}")
_HOW_TO_WRITE = "Give new shares for old: 2 or 2:1, and 0.1 or 1:10 for a reverse split."


def read_splits(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Give `ticker`, `date` and `ratio`: new shares for an old one, written 2, 2:1 or 2-for-1."""
    if isinstance(source, list | tuple):
        source = pd.DataFrame(source, columns=["date", "ticker", "ratio"])
    sheet = open_sheet(source, ["date", "ticker", "ratio"], options, "splits")
    table = placed_records(sheet, ["ticker", "date", "ratio"], ())
    require(table, "date", sheet.name)
    if table["ticker"].eq("").any():
        raise InputError(f"{sheet.name} has a split without a ticker.")
    rows, ratios = Rows(sheet), []
    columns = [rows.texts(place) for place in rows.labels]
    for row in table.itertuples():
        has = f"{sheet.name}: {row.ticker} on {row.date:%Y-%m-%d} has the ratio {row.ratio!r}"
        if not (ratio := _quotient(_RATIO.fullmatch(normalize("NFKC", row.ratio).lower()))):
            raise InputError(f"{has}. {_HOW_TO_WRITE}")
        for cell in (column[row.Index] for column in columns):
            described = _quotient(_IN_WORDS.search(cell.lower()))
            if described and not isclose(described, ratio, rel_tol=0.01):
                raise InputError(f"{has}, but is described as {cell[:40]!r}. {_HOW_TO_WRITE}")
        ratios.append(ratio)
    return table.assign(ratio=ratios).drop_duplicates(ignore_index=True)


def _quotient(parts: re.Match[str] | None) -> float:
    """Return the new shares over the old ones, or 0 if there are no such numbers."""
    new, old = (float(n.replace(",", ".")) for n in parts.groups("1")) if parts else (0, 0)
    return new / old if old else 0.0
