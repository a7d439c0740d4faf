"""A list of splits. Some vendors give the inverse of our ratio, so other columns must agree."""

import re
from math import isclose
from typing import Any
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
    descriptions = [rows.texts(p) for p in rows.labels if rows.matching(p, _described).any()]
    for row in table.itertuples():
        if not (ratio := _quotient(_RATIO.fullmatch(normalize("NFKC", row.ratio).lower()))):
            raise _refusal(sheet.name, row)
        for cell in (column[row.Index] for column in descriptions):
            if (described := _described(cell)) and not isclose(described, ratio, rel_tol=0.01):
                raise _refusal(sheet.name, row, f", but is described as {cell[:40]!r}")
        ratios.append(ratio)
    return table.assign(ratio=ratios).drop_duplicates(ignore_index=True)


def _described(cell: str) -> float:
    """Return the ratio that a text such as "2-for-1 split" states, or 0."""
    return _quotient(_IN_WORDS.search(cell.lower()))


def _refusal(name: str, row: Any, conflict: str = "") -> InputError:
    return InputError(
        f"{name}: {row.ticker} on {row.date:%Y-%m-%d} has the ratio {row.ratio!r}{conflict}. "
        "Give new shares for old: 2 or 2:1, and 0.1 or 1:10 for a reverse split."
    )


def _quotient(parts: re.Match[str] | None) -> float:
    """Return the new shares over the old ones, or 0 if there are no such numbers."""
    new, old = (float(n.replace(",", ".")) for n in parts.groups("1")) if parts else (0, 0)
    return new / old if old else 0.0
