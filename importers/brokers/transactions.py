"""A broker's history as transactions in the book's plain layout."""

from math import isfinite, nan
from typing import Any

import pandas as pd

from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.errors import InputError
from hilotrack.importers.brokers.history import TRADES, Entry
from hilotrack.importers.transactions import DATES, NUMBERS, TEXTS, Fault

_OUTGOING = ("buy", "fee", "withdrawal", "transfer_out")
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
            rows.append({"date": entry.date, **cells})
            sources.append(entry)
            currencies |= {entry.line.value_currency, entry.line.quote_currency} - {"", "$"}
            if len(currencies) > 1 or "GBX" in currencies:
                raise entry.refused(
                    f"it has {' and '.join(sorted(currencies))}, and a book has only one currency"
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
    if action in ("", "nothing", "corporate") or action.startswith("cancel"):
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


def _terms(entry: Entry) -> dict[str, float]:
    """Return a trade's price and fee, so that the cash moves by exactly the broker's amount."""
    line, shares, amount = entry.line, abs(entry.shares), abs(entry.amount)
    fee = abs(line.fee) if isfinite(line.fee) else 0.0
    if not 0 < amount < float("inf"):
        return {"price": line.quote, "fee": fee}
    worth, value = shares * line.quote, amount + (fee if entry.action == "sell" else -fee)
    if abs(amount - worth) < abs(value - worth) and line.quote > 0:  # it is before the fee
        value = amount
    price = line.quote if abs(value - worth) < 0.0051 else value / shares
    return {"price": price, "amount": round(value, 2), "fee": fee}


def _cash(entry: Entry) -> dict[str, Any]:
    """Book money that moves. That of an option or a bond leaves the book, or comes into it."""
    amount, action = entry.amount, entry.action
    if not abs(amount) > 0:
        return {}
    if action in _OUTGOING and not entry.layout.profile.signed:
        amount = -abs(amount)
    if action in TRADES and not entry.layout.has("amount") and isfinite(entry.line.fee):
        amount -= abs(entry.line.fee)  # proceeds are before the fee
    ticker = entry.ticker if entry.asset == SHARES else ""
    if action in (*_INCOME, "fee") and amount < 0:
        kind = "fee"
    elif action == "fee" or (action in _INCOME and not ticker):  # a refund is income
        kind = "interest"
    elif action in _INCOME:
        kind = action
    else:
        kind, ticker = "deposit" if amount > 0 else "withdrawal", ""
    return {"type": kind, "ticker": ticker, "amount": abs(amount)}
