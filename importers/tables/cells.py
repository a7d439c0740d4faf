"""Python values, from workbooks and pandas objects, as columns and as header text."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa

from hilotrack.core.errors import InputError


def spelled(value: object) -> str:
    """Give a value as the text that a file would hold."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def is_text(cells: pa.Array) -> bool:
    """Tell whether a column holds strings."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def column(values: Any) -> pa.Array:
    """Give a typed column if the values are of one kind, and text if they are not."""
    try:
        typed = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([_markless(value) for value in values], pa.string())
    return typed.combine_chunks() if isinstance(typed, pa.ChunkedArray) else typed


def columns_of(rows: Sequence[Sequence[object]], places: Sequence[int]) -> list[pa.Array]:
    """Turn rows, which may be short, into the columns at `places`."""
    cells = list(zip_longest(*rows, fillvalue=""))
    cells += [("",) * len(rows)] * (max(places) + 1 - len(cells))
    return [column([None if cell == "" else cell for cell in cells[place]]) for place in places]


def fitting(name: str, rows: Iterable[Sequence[object]], width: int) -> list[Sequence[object]]:
    """Leave out sentences that have more cells than the header, and refuse any other such row."""
    kept = []
    for row in rows:
        if not any(map(spelled, row[width:])):
            kept.append(row)
        elif not _is_a_sentence([cell for cell in map(spelled, row) if cell]):
            raise InputError(
                f"{name}: the row {', '.join(map(spelled, row))[:80]!r} has {len(row)} cells, but "
                f"the header has {width}. Put quotes around any number or name with the separator "
                "in it."
            )
    return kept


def _is_a_sentence(cells: Sequence[str]) -> bool:
    numbers = sum(not any(map(str.isalpha, cell)) for cell in cells)
    return cells[0].startswith("#") or (cells[0].count(" ") > 2 and numbers < 2)


def _markless(value: object) -> str:
    """Write 1.5 as 15e-1, which is the same number whatever the decimal mark of its neighbours."""
    text = spelled(value)
    if isinstance(value, float) and "." in text:
        sign, digits, exponent = Decimal(text).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return text
