"""The facts that a ledger is made of. Shares and amounts are positive: the type has the sign."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hilotrack.accounts.days import UNDATED, as_date, as_dates
from hilotrack.accounts.lots import named_lots
from hilotrack.core.errors import InputError
from hilotrack.core.text import saved_columns
from hilotrack.core.transaction_fields import DATES, TEXTS

CORPORATE_ACTIONS = ("split", "spin_off", "return_of_capital", "merger", "rename")
"""Without an account, one of these applies to all accounts."""
DIVIDENDS = ("dividend", "dividend_paid")
"""As a long position receives them, and as a short one pays them."""
REPORTED = ("reported_buy", "reported_wash", "reported_sale")
"""Trades that the ledger's holdings and cash do not reflect: they are from before an account's
opening, or from an account that is kept elsewhere. They count only toward wash sales and the
year's gains. A `reported_wash` is a sale whose loss the broker has already disallowed."""
TYPES = (
    *CORPORATE_ACTIONS,
    "cash_in_lieu",
    *REPORTED,
    *("transfer_in", "year_amount", "reinvestment", "buy", "sell", "transfer_out"),
    *("deposit", "withdrawal", "dividend", "dividend_paid", "interest", "fee", "reversal"),
)
"""In the order in which a book replays those of one day."""
EVERY_ACCOUNT = "*"
MOVED = "moved"
"""The `refers_to` of a transfer between two of an owner's accounts."""


class Transaction(NamedTuple):
    """One immutable fact. Each type uses only some of the fields; docs/book.md lists them."""

    date: int
    account: str
    type: str
    ticker: str = ""
    shares: float = 0.0
    price: float = 0.0
    amount: float = 0.0
    """Of a trade: its value before the fee."""
    fee: float = 0.0
    acquired: int | None = None
    cost: float | None = None
    """Of all the shares."""
    new_ticker: str = ""
    ratio: float = 0.0
    cost_share: float = 0.0
    new_price: float = 0.0
    id: str = ""
    lots: str = ""
    """The lots that a sale is to take, as `lots_text` writes them."""
    refers_to: str = ""
    """The id of the order that a trade fills, or of the transaction that a reversal undoes."""
    currency: str = ""
    rate: float = 0.0
    """What a unit of `currency` was worth, if that is not the account's. Only `price` and
    `new_price` are in it: amounts, fees and costs are always in the account's currency."""

    def converted(self, price: float) -> float:
        """Return one of its prices in the account's currency."""
        return price * self.rate if self.rate else price

    def priced_in(self, currency: str, rate: float) -> "Transaction":
        """Restate its price in a foreign currency, whose unit is worth `rate`."""
        return self._replace(price=self.price / rate, currency=currency, rate=rate)

    def __str__(self) -> str:
        stock = f" of {self.ticker}" if self.ticker else ""
        return f"{self.type}{stock} on {as_date(self.date)} (id {self.id})"


LAYOUT = Transaction._fields[: Transaction._fields.index("id") + 1]
"""The columns that a table of transactions always has."""


def trade(
    date: int, account: str, ticker: str, shares: float, value: float, fee: float, lots: str = ""
) -> Transaction:
    """Return a purchase, or a sale if `shares` is negative."""
    side, shares, value = "buy" if shares > 0 else "sell", abs(shares), abs(value)
    return Transaction(date, account, side, ticker, shares, value / shares, value, fee, lots=lots)


def flow(date: int, account: str, amount: float) -> Transaction:
    """Return a deposit, or a withdrawal if `amount` is negative."""
    return Transaction(date, account, "deposit" if amount > 0 else "withdrawal", amount=abs(amount))


def transaction_columns(transactions: Sequence[Transaction]) -> dict[str, np.ndarray]:
    """Lay out transactions as a table, in which a cell that is not used is empty."""
    cells = list(zip(*transactions, strict=True)) or [()] * len(Transaction._fields)
    columns = {}
    for name, values in zip(Transaction._fields, cells, strict=True):
        if name in DATES:
            columns[name] = as_dates([UNDATED if day is None else day for day in values])
        elif name in TEXTS:
            if name in LAYOUT or any(values):
                columns[name] = np.array(values, object)
        elif name in LAYOUT or any(values):
            columns[name] = numbers = np.array(values, float)
            if name != "cost":
                numbers[numbers == 0] = np.nan
    columns["account"][columns["account"] == EVERY_ACCOUNT] = ""
    return columns


def from_columns(table: Mapping[str, Any]) -> list[Transaction]:
    """Undo `transaction_columns`, but for the account of a corporate action."""
    columns: list[Any] = []
    for name in Transaction._fields:
        if name not in table:
            columns.append([Transaction._field_defaults[name]] * len(table["date"]))
        elif name in TEXTS:
            columns.append(list(table[name]))
        elif name in DATES:
            days = np.asarray(table[name], "M8[D]").view(np.int64)
            columns.append(np.where(days == UNDATED, np.array(None), days).tolist())
        else:
            numbers = np.asarray(table[name], float)
            blank = np.array(None if name == "cost" else 0.0)
            columns.append(np.where(np.isnan(numbers), blank, numbers).tolist())
    return list(map(Transaction._make, zip(*columns, strict=True)))


def from_saved(path: Path) -> list[Transaction]:
    """Read back the `transactions.csv` of a run's folder."""
    try:
        table = saved_columns(path.read_bytes())
        for name in table.keys() - {*TEXTS, *DATES}:
            table[name] = [cell or "nan" for cell in table[name]]
        transactions = from_columns(table)
        for each in transactions:
            if each.type not in TYPES or each.type == "reversal" or each.date is None:
                raise ValueError(f"it has a row of the type {each.type!r}, or one without a date")
            if each.type in ("buy", "sell") and not each.shares > 0:
                raise ValueError("it has a trade without shares")
            if each.lots:
                named_lots(each.lots)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is incomplete or was edited: {error}") from error
    return transactions
