"""Currencies: their signs, their minor units, and quotes of one in another."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from hilotrack.core.errors import InputError

SIGNS = {"£": "GBP", "€": "EUR", "₹": "INR", "₩": "KRW", "R$": "BRL"}
"""Signs that stand for only one currency."""
_HUNDREDTHS = {"GBp": "GBP", "GBX": "GBP", "P": "GBP", "PENCE": "GBP", "ZAC": "ZAR", "ILA": "ILS"}
_SHARED_SIGNS = {"$": {"USD", "CAD", "AUD", "HKD", "SGD", "NZD", "TWD", "MXN"}, "¥": {"JPY", "CNY"}}


def major_currency(unit: str) -> str | None:
    """Give the currency of which a unit is a hundredth, as `GBp` is of `GBP`."""
    return _HUNDREDTHS.get(unit) or _HUNDREDTHS.get(unit.upper())


def iso_code(currency: str | None) -> str | None:
    """Return a currency that a user has typed, in capitals."""
    if currency is None:
        return None
    if not re.fullmatch("[A-Z]{3}", code := str(currency).strip().upper()) or major_currency(code):
        raise InputError(f"{currency!r} is no currency's ISO code, such as EUR or GBP.")
    return code


def distinct(currencies: Collection[str]) -> set[str]:
    """Leave out a blank, and a sign, such as `$`, that may stand for one of the others."""
    named = filter(None, currencies)
    return {name for name in named if _SHARED_SIGNS.get(name, set()).isdisjoint(currencies)}


def may_be_same(one: str, other: str) -> bool:
    """Tell whether two codes or signs may be one currency, as `$` and `CAD` may. A blank is any."""
    return len(distinct({one, other})) <= 1


def currency_of(unit: str) -> str:
    """Return the ISO code of a unit as a file has it, such as `€` or `GBp`. A shared sign stays."""
    return SIGNS.get(unit) or major_currency(unit) or unit.upper()


class Quotes(NamedTuple):
    """The units of `currency` that one of `base` buys, as a Series by date."""

    base: str
    """Empty if the file does not say."""
    currency: str
    rates: Any
    origin: str
