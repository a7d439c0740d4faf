"""The currency of prices, from a column, from signs in the cells or from a header."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Ints
from hilotrack.core.bars import Bars, filled
from hilotrack.core.currencies import SIGNS, major_currency
from hilotrack.importers.prices.fields import IN_MONEY
from hilotrack.importers.tables.sheets import Sheet

_UNKNOWN = ("", "-", "NA", "N/A", "#N/A", "NAN", "NONE", "NULL")
_CODES = SIGNS | {
    "元": "CNY",
    "RMB": "CNY",
    "￥": "¥",
    "US$": "USD",
    "HK$": "HKD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
}
_SIGN = r"[A-Z]{0,2}[$£€¥￥₹₩]|元|USD|EUR|GB[PpXx]|CHF|JPY|CNY|RMB|HKD|INR|CAD|AUD|SEK|ZAc"


def in_title(title: str) -> str:
    """Give the currency at the end of a header, as in `Close (GBp)`, if there is one."""
    found = re.search(rf"(?: |[(（\[])({_SIGN}|[Pp]ence|p(?=\)))[)）\]]?$", title)
    return found[1] if found else ""


def read_signs(sheet: Sheet, places: list[int]) -> dict[int, tuple[np.ndarray, Ints]]:
    """Give the distinct signs of each column and each row's code, if the first rows have any."""
    if not re.search(_SIGN, " ".join(row[place] for row in sheet.sample for place in places)):
        return {}
    pieces: dict[int, list[pa.Array]] = {place: [] for place in places}
    for chunk in sheet.chunks(places):
        for place, cells in zip(places, chunk, strict=True):
            found = pc.extract_regex(cells.cast(pa.string()), f"(?P<sign>{_SIGN})")
            pieces[place].append(pc.struct_field(found, 0).fill_null("").dictionary_encode())
    signs = {place: pa.chunked_array(piece).combine_chunks() for place, piece in pieces.items()}
    return {p: (np.array(s.dictionary.to_pylist()), s.indices.to_numpy()) for p, s in signs.items()}


def convert(bars: Bars, units: np.ndarray, codes: Ints) -> None:
    """Record the currencies of the rows, which are `units[codes]`, and make pounds of pence."""
    divisors, found = np.zeros(len(units)), set()
    for code in np.unique(codes):
        if (unit := str(units[code])).upper() not in _UNKNOWN:
            major = major_currency(unit)
            divisors[code] = 100 if major else 1
            found.add(major or _CODES.get(unit.upper(), unit.upper()))
    bars.currencies = frozenset(found)
    if divisors.max() > 1:
        divisor = filled(divisors[codes])
        bars.values |= {f: bars.values[f] / divisor for f in IN_MONEY if f in bars.values}
