"""A broker's price, cost and currency for each lot, with pence turned into pounds."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from hilotrack.core.names import key
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.records import numbers_of
from hilotrack.importers.tables.sheets import Sheet

_AMOUNTS = ("quote", "value", "cost", "unit_cost")
_PENCE = re.compile(r"GBp|(?i:gbx|pence|\(p\))|\dp$")
_CODE = re.compile(
    r"(?<![A-Z])(USD|EUR|GBP|CHF|JPY|CNY|HKD|INR|CAD|AUD|NZD|SGD|SEK|NOK|DKK|PLN|KRW|TWD|BRL|MXN"
    r"|ZAR|ILS)(?![A-Z])"
)
_SIGNS = {"£": "GBP", "€": "EUR", "₹": "INR", "₩": "KRW", "R$": "BRL", "$": "$"}


def with_amounts(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Add `price` and `currency`, and read `cost`, from the text of those columns.

    The currency is an ISO code, `$` for any dollar, or "". A cell that is no number is unknown.
    """
    titles = {field: sheet.header[at] for field, at in find_columns(sheet, _AMOUNTS).items()}
    of_row = table["quote_currency"].map(_unit)
    amounts, units = {}, {}
    for field in _AMOUNTS:
        unit = table[field].map(_unit).replace("", _unit(titles.get(field, ""))).astype(str)
        units[field] = unit.mask(unit.isin(["", "$"]) & of_row.ne(""), of_row)
        numbers = numbers_of(table[field].str.removesuffix("p"), sheet)
        amounts[field] = numbers / np.where(units[field].eq("GBX"), 100, 1)
    shares, price, paid = table["shares"], amounts["quote"], amounts["unit_cost"]
    # Beside the date of a purchase, and with no other cost, a bare "price" is what was paid.
    bare = key(titles.get("quote", "")) == "price" and not {"cost", "unit_cost"} & titles.keys()
    if bare and "value" not in titles and table["acquired"].ne("").any():
        price, paid = paid, price
    source = "quote" if "quote" in titles else "value"
    price = price if source == "quote" else (amounts["value"] / shares).abs()
    return table.assign(
        price=price.where((price > 0) & np.isfinite(price)),
        cost=amounts["cost"].fillna(paid * shares),
        value=amounts["value"],
        currency=units[source].replace("GBX", "GBP"),
    )


@lru_cache(maxsize=2**12)
def _unit(text: str) -> str:
    if _PENCE.search(text):
        return "GBX"
    if code := _CODE.search(text.upper()):
        return code[1]
    return next((code for sign, code in _SIGNS.items() if sign in text), "")
