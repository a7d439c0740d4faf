"""Currencies: their signs, their minor units, and quotes of one in another."""

from collections.abc import Collection
from typing import Any, NamedTuple

SIGNS = {"£": "GBP", "€": "EUR", "₹": "INR", "₩": "KRW", "R$": "BRL"}
"""Signs that stand for only one currency."""
_HUNDREDTHS = {"GBp": "GBP", "GBX": "GBP", "P": "GBP", "PENCE": "GBP", "ZAC": "ZAR", "ILA": "ILS"}
_SHARED_SIGNS = {"$": {"USD", "CAD", "AUD", "HKD", "SGD", "NZD", "TWD", "MXN"}, "¥": {"JPY", "CNY"}}


def major_currency(unit: str) -> str | None:
    """Give the currency of which a unit is a hundredth, as `GBp` is of `GBP`."""
    return _HUNDREDTHS.get(unit) or _HUNDREDTHS.get(unit.upper())


def distinct(currencies: Collection[str]) -> set[str]:
    """Leave out a sign, such as `$`, that may stand for one of the others."""
    return {name for name in currencies if _SHARED_SIGNS.get(name, set()).isdisjoint(currencies)}


class Quotes(NamedTuple):
    """The units of `currency` that one of `base` buys, as a Series by date."""

    base: str
    """Empty if the file does not say."""
    currency: str
    rates: Any
    origin: str
