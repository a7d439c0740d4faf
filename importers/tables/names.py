"""The standard titles of columns, and the standard words in cells. `standard.toml` lists them."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files

from hilotrack.core.names import key

STANDARD = tomllib.loads((files("hilotrack.importers") / "standard.toml").read_text("utf-8"))
NAMES: dict[str, str] = STANDARD["titles"]

_RANKS: dict[str, dict[str, int]] = {}
for _field, _names in NAMES.items():
    for _rank, _name in enumerate(_names.split()):
        _RANKS.setdefault(_name, {}).setdefault(_field, _rank)


@lru_cache(maxsize=2**14)
def _ranks(header: str) -> dict[str, int]:
    if key(header) in _RANKS:
        return _RANKS[key(header)]
    return {field: rank + 100 for field, rank in _RANKS.get(bare_key(header), {}).items()}


def candidates(header: Sequence[str], field: str, mapped: Mapping[str, str]) -> list[int]:
    """Give the columns that are named for a field, best first. The user's choice stands alone."""
    if field in mapped:
        wanted = mapped[field]
        chosen = [place for place, name in enumerate(header) if name == wanted]
        if chosen := chosen or [p for p, name in enumerate(header) if key(name) == key(wanted)]:
            return chosen
    named = [place for place, name in enumerate(header) if field in _ranks(name)]
    return sorted(named, key=lambda place: _ranks(header[place])[field])


def field_of(name: str, fields: Iterable[str], mapped: Mapping[str, str]) -> str | None:
    """Tell which of `fields` a header names, if any."""
    chosen = (field for field in fields if field in mapped and key(mapped[field]) == key(name))
    named = (field for field in _ranks(name) if field in fields)
    return next(chosen, None) or next(named, None)


@lru_cache(maxsize=2**14)
def says(cell: str, word: str) -> bool:
    """Tell whether a cell is one of the standard ways to say `word`."""
    return bool(re.fullmatch(STANDARD["words"][word], key(cell)))


def in_percent(header: str) -> bool:
    """Tell whether a header says that its numbers are percentages."""
    return bool(re.search(r"[%％]|per ?cent|pct", header, re.IGNORECASE))


@lru_cache(maxsize=2**14)
def bare_key(title: str) -> str:
    """Return the `key` of a title without its unit, as in `Amount (USD)`."""
    return key(re.sub(r"[(（\[].*|\s(?:USD|EUR|GBP|INR|JPY|CNY|HKD)$", "", title))
