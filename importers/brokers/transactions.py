"""A broker's history as transactions in the book's plain layout."""

from math import inf, isfinite, nan
from typing import Any

import pandas as pd

from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.currencies import distinct
from hilotrack.core.errors import Fault, InputError
from hilotrack.core.transaction_fields import DATES, NUMBERS, TEXTS
from hilotrack.importers.brokers.history import CANCELS, TRADES, Entry

_OUTGOING = ("fee", "withdrawal", "transfer_out")
_INCOME = ("dividend", "interest", "cash_in_lieu", "return_of_capital")


def as_transactions(entries: list[Entry]) -> tuple[pd.DataFrame, Fault, list[Entry]]:
    """Return the table, the builder of a row's error, and the entry that each row comes from.

    The rows name no account. Corporate actions are left out,
    since a history gives their effect and not their terms.
    """
    rows, sources, currencies = [], [], set()
    for entry in entries:
        if entry.fault and (entry.action or entry.has_effect):
            raise entry.fault
        if cells := _cells(entry):
            for name in (name for name in ("shares", "amount") if cells.get(name) == inf):
                raise entry.refused(f"its {name} is not a number. Nothing was added")
            currency = entry.line.value_currency or entry.line.quote_currency
            rows.append({"date": entry.date, "currency": currency, **cells})
            sources.append(entry)
            currencies |= {currency} - {""}
            if len(distinct(currencies)) > 1 or "GBX" in currencies:
                raise entry.refused(
                    f"it has amounts in {' and '.join(sorted(currencies))}, and a book's are all "
                    "in the account's currency. Export them so, or give the plain layout with rates"
                )
    table = pd.DataFrame(rows, columns=[*TEXTS, *DATES, *NUMBERS], dtype=object)
    table[[*TEXTS]] = table[[*TEXTS]].fillna("")
    table = table.astype(dict.fromkeys(NUMBERS, float) | dict.fromkeys(DATES, "M8[s]"))

    def fault(place: int, cause: str) -> InputError:
        return sources[place].refused(f"{cause}. Nothing was added")

    return table, fault, sources


def _cells(entry: Entry) -> dict[str, Any]:
    action, shares, line = entry.action, abs(entry.shares), entry.line
    stock = {"ticker": entry.ticker, "shares": shares}
    if action in ("", "nothing", "corporate", *CANCELS):
        return {}
    if entry.asset == CASH and (action in TRADES or (shares > 0 and action.startswith("transfer"))):
        return {}  # a money-market fund is cash
    if entry.asset == SHARES and shares > 0 and entry.ticker:
        if action in ("buy", "sell"):
            lot = {"acquired": line.acquired} if action == "sell" else {}
            return {"type": action, **stock, **_terms(entry), **lot}
        if action == "vest":
            cost = shares * line.quote if line.quote > 0 else nan
            return {"type": "transfer_in", **stock, "acquired": entry.date, "cost": cost}
        if action.startswith("transfer"):
            goes_out = action == "transfer_out" or entry.shares < 0
            return {"type": "transfer_out" if goes_out else "transfer_in", **stock}
    return _cash(entry)


def _fee(entry: Entry) -> float:
    """Return what a trade costs. Only a profile that gives the sign of fees can show a rebate."""
    fee = entry.line.fee if isfinite(entry.line.fee) else 0.0
    return fee if "fee" in entry.layout.profile.units else abs(fee)


def _paid(entry: Entry) -> float:
    """Return the money that a trade moves. Some brokers give its amount before the fee."""
    amount, fee = abs(entry.amount), _fee(entry)
    is_before_fee = abs(amount - abs(entry.shares) * entry.line.quote) < min(0.011, fee / 2)
    if entry.layout.kind == "history" and not entry.layout.has("amount"):
        is_before_fee = True
    return amount + (fee if entry.action == "buy" else -fee) if is_before_fee else amount


def _terms(entry: Entry) -> dict[str, Any]:
    """Return a trade's price and fee, so that the cash moves by exactly the broker's amount."""
    shares, price, fee = abs(entry.shares), entry.line.quote, max(_fee(entry), 0.0)
    if not abs(entry.amount) > 0:
        if entry.line.is_in_two_currencies:
            raise entry.refused("its price is in a foreign currency, and it has no amount")
        return {"price": price, "fee": fee}
    value = _paid(entry) + (fee if entry.action == "sell" else -fee)
    if entry.line.is_in_two_currencies and price > 0:
        currency = entry.line.quote_currency.replace("$", "USD")
        rate = value / (shares * price) * (100 if currency == "GBX" else 1)
        terms = {"price": price, "currency": currency, "rate": rate}
        return terms | {"amount": round(value, 2), "fee": round(fee, 2)}
    price = price if abs(value - shares * price) < 0.0051 else value / shares
    return {"price": price, "amount": round(value, 2), "fee": round(fee, 2)}


def _cash(entry: Entry) -> dict[str, Any]:
    """Book money that moves. That of an option or a bond leaves the book, or comes into it."""
    amount, action = entry.amount, entry.action
    if not abs(amount) > 0:
        return {}
    if action in TRADES:
        amount = _paid(entry) if action == "sell" else -_paid(entry)
    elif action in _OUTGOING and not entry.layout.profile.signed:
        amount = -abs(amount)
    ticker = entry.ticker if entry.asset == SHARES else ""
    if action == "dividend" and ticker and amount < 0:
        kind = "dividend_paid"
    elif action in (*_INCOME, "fee") and amount < 0:
        kind = "fee"
    elif action == "fee" or (action in _INCOME and not ticker):  # a refund is income
        kind = "interest"
    elif action in _INCOME:
        kind = action
    else:
        kind, ticker = "deposit" if amount > 0 else "withdrawal", ""
    return {"type": kind, "ticker": ticker, "amount": round(abs(amount), 2)}
