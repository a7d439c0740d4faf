"""Cells to numbers: currency signs, thousands marks, decimal commas and missing values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.importers.tables.cells import is_text

_MISSING = pa.array(
    [
        *("", ".", "-", "--", "---", "–", "—", "null", "none", "nan", "nd", "na", "<na>", "n/a"),
        *("n.a.", "#n/a", "#na", "#n/an/a"),
    ]
)
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GB[PpX]|CHF|JPY|CNY|RMB|HKD|INR|CAD|AUD|SEK|Rs\.?|元|股)"
_DECORATION = rf"""[\s"'’=]|{_CURRENCY}"""
_SUFFIXES = {"%": 0.01, "k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4, "亿": 1e8}


def _written_with(mark: str) -> str:
    """Give the pattern of a number with this decimal mark. Indian groups have two digits."""
    other = "," if mark == "." else "."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}})"
    return rf"^[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?$"


_PATTERNS = {mark: _written_with(mark) for mark in ".,"}


class NumberReader:
    """Reads the numbers of one file, which all have the same decimal mark."""

    def __init__(self, name: str, presumed: str | None) -> None:
        self.name, self.presumed = name, presumed
        self.shown: str | None = None

    def learn(self, cells: pa.Array) -> None:
        """Take the decimal mark from the first cell that can be read in only one way."""
        for part in (cells[:20], cells):
            if self.shown is None and is_text(part):
                point, comma = _fits(_bare(part)[0])
                first = pc.index(pc.xor(point, comma), True).as_py()
                if first >= 0:
                    self.shown = "." if point[first].as_py() else ","

    def read(self, cells: pa.Array, counts: bool = False) -> Floats:
        """Give NaN for a missing number and infinity for a cell that is no number at all.

        `counts` is for volumes, which may be shortened to 3.5M and are not worth a question.
        """
        if pa.types.is_temporal(cells.type):
            return np.full(len(cells), np.inf)
        if not is_text(cells):
            kind = pa.float32() if cells.type == pa.float32() else pa.float64()
            return cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
        if not counts:
            self.learn(cells)
        mark = self.shown or self.presumed or ("." if counts else self._any_mark(cells))
        if mark == ".":
            try:
                return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                pass
        bare, scale = _bare(cells, counts)
        valid = pc.match_substring_regex(bare, _PATTERNS[mark])
        digits = pc.replace_substring(
            pc.if_else(valid, bare, "inf"), "," if mark == "." else ".", ""
        )
        digits = pc.if_else(pc.is_in(bare, _MISSING), "nan", pc.replace_substring(digits, ",", "."))
        return digits.cast(pa.float64()).to_numpy(zero_copy_only=False) * scale

    def _any_mark(self, cells: pa.Array) -> str:
        """Go on without knowing the mark, unless it would change a number."""
        bare = _bare(cells)[0]
        doubtful = pc.and_(_fits(bare)[0], pc.match_substring_regex(bare, "[.,]"))
        if (first := pc.index(doubtful, True).as_py()) >= 0:
            raise InputError(
                f"{self.name}: {cells[first].as_py()!r} could have a decimal mark or a thousands "
                "mark, and no other number shows which. Give the decimal mark: --decimal . or "
                "--decimal ,"
            )
        return "."


def _fits(bare: pa.Array) -> list[pa.Array]:
    return [pc.match_substring_regex(bare, pattern) for pattern in _PATTERNS.values()]


def _bare(cells: pa.Array, counts: bool = False) -> tuple[pa.Array, Floats]:
    """Strip all but sign, digits and marks; give the scale that a suffix stood for."""
    text = pc.fill_null(cells, "")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    text = pc.ascii_lower(pc.replace_substring_regex(text, _DECORATION, ""))
    if pc.any(pc.starts_with(text, "(")).as_py():
        text = pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")  # accountants' negatives
    if pc.any(pc.ends_with(text, "-")).as_py():
        text = pc.replace_substring_regex(text, r"^([\d.,]+)-$", r"-\1")  # as ledgers print them
    scale = np.ones(len(text))
    suffixes = "".join(_SUFFIXES) if counts else "%"
    for suffix in suffixes:
        scale[pc.ends_with(text, suffix).to_numpy(zero_copy_only=False)] = _SUFFIXES[suffix]
    return pc.utf8_rtrim(text, suffixes), scale
