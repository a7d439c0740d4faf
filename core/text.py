"""Tables and summaries as the bytes that are stored, and back."""

import csv
import io
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from hilotrack.core.errors import InputError

_LARGEST_TOML = 5_000_000
# A spreadsheet runs a cell that starts with one of these. A leading apostrophe stops that.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN = {str, int, float, bool, type(None)}
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


@lru_cache(maxsize=2**14)
def as_text(cell: str) -> str:
    """Guard a cell, so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_bytes(table: pd.DataFrame | Mapping[str, Any]) -> bytes:
    """Write a flat table, or its columns, with exact numbers and with text that stays text."""
    columns = ([_cell(str(name)), *_cells(np.asarray(column))] for name, column in table.items())
    lines: Iterable[str] = map(",".join, zip(*columns, strict=True))
    if len(table.keys()) == 1:  # an empty cell is quoted, or else it would be taken for no row
        lines = (line or '""' for line in lines)
    return ("\n".join(lines) + "\n").encode()


def _cells(values: np.ndarray) -> list[str]:
    if not len(values):
        return []
    if values.dtype == float:
        return _number_cells(values)
    if values.dtype.kind in "iu":
        return list(map(str, values.tolist()))
    if values.dtype.kind == "M":
        missing = np.isnat(values)
        whole_days = ((days := values.astype("M8[D]")) == values) | missing
        values = days.astype(str) if whole_days.all() else np.asarray(pd.Index(values).astype(str))
        values = np.where(missing, "", values)
    cells = values.tolist()
    return list(map(_cell if set(map(type, cells)) == {str} else _other_cell, cells))


def _number_cells(values: np.ndarray) -> list[str]:
    """Write as `repr` does. JSON is far quicker, and the same for a number without an exponent."""
    numbers, sizes = values.tolist(), np.abs(values)
    cells = to_json(numbers).decode()[1:-1].split(",")
    is_plain = ((sizes >= 1e-4) & (sizes < 1e15)) | (sizes == 0)
    for place in np.flatnonzero(~is_plain).tolist():
        cells[place] = "" if math.isnan(numbers[place]) else repr(numbers[place])
    return cells


def _other_cell(value: Any) -> str:
    if isinstance(value, str):
        return _cell(str(value))
    return "" if pd.isna(value) is True else _quoted(str(value))


@lru_cache(maxsize=2**14)
def _cell(text: str) -> str:
    return _quoted(as_text(text))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def column_kinds(table: pd.DataFrame | Mapping[str, Any]) -> dict[str, str]:
    """Name each column's type, which a CSV file does not keep."""
    kinds = {"M": "date", "f": "float", "i": "int", "u": "int", "b": "bool"}
    return {str(name): kinds.get(column.dtype.kind, "str") for name, column in table.items()}


def read_saved_csv(path: Path, kinds: Mapping[str, str]) -> pd.DataFrame:
    """Read back what `csv_bytes` wrote, given the `column_kinds` of the table."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns=from_text)
    for name, kind in kinds.items():
        cells = table[name]
        if kind == "str":
            table[name] = cells.map(from_text).astype(str)
        elif kind == "date":
            table[name] = pd.to_datetime(cells).dt.as_unit("us")
        elif kind == "bool":
            table[name] = cells == "True"
        else:
            table[name] = cells.replace("", "nan").to_numpy(dtype=object).astype(kind)
    return table


def saved_columns(content: bytes) -> dict[str, list[str]]:
    """Read back what `csv_bytes` wrote, as text."""
    rows = csv.reader(io.StringIO(content.decode(), newline=""))
    return {name: [*map(from_text, cells)] for name, *cells in zip(*rows, strict=True)}


def read_toml(path: Path) -> dict[str, Any]:
    """Read a user's file of settings."""
    try:
        if path.stat().st_size > _LARGEST_TOML:
            raise InputError(f"{path} is over 5 MB, which is too large for a file of settings.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def json_text(data: Mapping[str, Any]) -> str:
    """Write strict JSON, in which a missing number is null."""
    # `json` is slow when it indents.
    return to_json(_plain(data), indent=2, inf_nan_mode="null").decode() + "\n"


def _plain(value: Any) -> Any:
    has_plain_keys = type(value) is dict and set(map(type, value)) == {str}
    if has_plain_keys and _PLAIN.issuperset(map(type, value.values())):
        return value
    if isinstance(value, Mapping):
        return {
            str(key): item if type(item) in _PLAIN else _plain(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    if value is pd.NaT:
        return None
    return f"{value:%Y-%m-%d}" if isinstance(value, date) else value
