"""Checking a table of transactions against what each type needs."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.lots import named_lots
from hilotrack.accounts.transactions import (
    CORPORATE_ACTIONS,
    DIVIDENDS,
    EVERY_ACCOUNT,
    Transaction,
    from_columns,
)
from hilotrack.core.arrays import Bools
from hilotrack.core.currencies import currency_of, distinct, major_currency
from hilotrack.core.errors import Fault, unknown
from hilotrack.core.names import key
from hilotrack.core.tickers import usual_spelling
from hilotrack.core.transaction_fields import NUMBERS, TEXTS

_LARGEST = 1e13
_ROUNDED_RATE = 1e-3
"""The share by which a rounded exchange rate may miss an amount."""

# By type: the columns that it needs, and those that it may also have.
_USES = {
    "buy": ("ticker shares", "price amount fee refers_to rate"),
    "sell": ("ticker shares", "price amount fee acquired cost lots refers_to rate"),
    "cash_in_lieu": ("ticker amount", "shares fee"),
    **dict.fromkeys(["deposit", "withdrawal", "interest"], ("amount", "ticker fee")),
    "fee": ("amount", "ticker"),
    "dividend_paid": ("amount", "ticker shares price rate"),
    "dividend": ("amount", "ticker shares price fee rate"),
    "return_of_capital": ("ticker", "amount price fee rate"),
    "transfer_in": ("ticker shares", "acquired cost price fee"),
    "transfer_out": ("ticker shares", "acquired cost price fee lots"),
    "split": ("ticker ratio", "fee"),
    "rename": ("ticker new_ticker", "fee"),
    "spin_off": ("ticker new_ticker ratio cost_share", "fee new_price"),
    "merger": ("ticker", "new_ticker ratio price new_price fee rate"),
    "reversal": ("refers_to", "ticker"),
}
_TYPES = {key(name): name for name in _USES}
_TYPES |= {"withdraw": "withdrawal", "gift": "transfer_out", "bought": "buy", "sold": "sell"}
_MAY_BE_NEGATIVE = {
    "shares": ["sell", "transfer_out"],
    "amount": ["buy", "withdrawal", "dividend_paid", "fee"],
}


class TransactionFile(NamedTuple):
    """The transactions of one source."""

    transactions: list[Transaction]
    fault: Fault
    """Builds the error for one of them, by its place."""


def checked_transactions(table: pd.DataFrame, fault: Fault, account: str | None) -> TransactionFile:
    """Check every row of an importer's table. `account` is that of the rows that name none."""
    rows = _Rows(table, fault)
    table, kinds = rows.table, rows.table["type"]
    rows.check_currencies()
    rows.check_cells()
    is_unnamed = table["account"].eq("")
    is_general = is_unnamed & kinds.isin(CORPORATE_ACTIONS) & table["amount"].isna()
    undoes_general = table["refers_to"].isin(table["id"][is_general]) | (account is None)
    is_general |= is_unnamed & kinds.eq("reversal") & undoes_general
    rows.refuse(is_general & table["fee"].notna(), "it has a fee, but no account to pay it")
    if account is None:
        rows.refuse(is_unnamed & ~is_general, "it has no account. Add that column, or name one")
    table["account"] = (
        table["account"].mask(is_unnamed, account or "").mask(is_general, EVERY_ACCOUNT)
    )
    rows.complete_trades()
    rows.check_actions()
    return TransactionFile(from_columns({name: table[name] for name in table}), rows.fault)


class _Rows:
    """`table` has a column for each field of a transaction. NaN, NaT and "" are empty cells."""

    def __init__(self, table: pd.DataFrame, fault: Fault) -> None:
        self.table, self.fault = table, fault
        kinds = {text: _TYPES.get(key(text)) for text in table["type"].unique()}
        for text in [text for text, kind in kinds.items() if kind is None][:1]:
            place = int(table["type"].eq(text).argmax())
            raise self.fault(place, str(unknown("type", text[:40], _USES)).removesuffix("."))
        table["type"] = table["type"].map(kinds).astype(object)
        for name in ("ticker", "new_ticker"):
            spelled = {text: usual_spelling(text) for text in table[name].unique()}
            table[name] = table[name].map(spelled).astype(object)

    def refuse(self, faulty: Bools | pd.Series, cause: str) -> None:
        """Stop at the first faulty row. `cause` may name its cells in braces."""
        for place in np.flatnonzero(faulty)[:1].tolist():
            raise self.fault(place, cause.format(**self.table.iloc[place]))

    def check_currencies(self) -> None:
        """Make pounds of pence. Refuse an amount that could be in either of two currencies."""
        table = self.table
        units = table["currency"].unique()
        in_hundredths = table["currency"].isin([unit for unit in units if major_currency(unit)])
        has_money = table[["amount", "cost", "fee"]].notna().any(axis=1)
        self.refuse(
            in_hundredths & has_money & table["price"].isna() & table["rate"].isna(),
            "its amount could be in {currency} or in whole units. Give it with no currency",
        )
        table.loc[in_hundredths, ["price", "new_price"]] /= 100
        codes = {unit: currency_of(unit) for unit in units}
        table["currency"] = table["currency"].map(codes).astype(object)
        table["rate"] = table["rate"].mask(table["rate"].eq(1))
        is_foreign, is_named = table["rate"].notna(), table["currency"].ne("")
        self.refuse(is_foreign & ~is_named, "it has a rate, but no currency")
        self.refuse(table["rate"].eq(0), "its rate is zero")
        unconverted = table["currency"][is_named & ~is_foreign]
        if len(currencies := distinct(set(unconverted.unique()))) > 1:
            usual = unconverted[unconverted.isin(currencies)].mode()[0]
            self.refuse(
                ~is_foreign & table["currency"].isin(currencies - {usual}),
                f"the file has more than one currency, {usual} and {{currency}}. Give each row "
                "that is not in the account's a rate: what one unit of its currency was worth",
            )
        is_dividend = table["type"].isin(DIVIDENDS)
        self.refuse(
            is_foreign & (table["price"].isna() | (is_dividend & table["shares"].isna())),
            "its amount could be in {currency} or in the account's currency. Give the shares and "
            "the price too, or give the amount in the account's currency, with no rate or currency",
        )
        value = table["shares"] * table["price"] * table["rate"]
        self.refuse(
            is_dividend & ((table["amount"].abs() - value).abs() > 0.011 + _ROUNDED_RATE * value),
            "{shares:g} shares at {price:g} {currency} and a rate of {rate:g} do not make the "
            "amount of {amount:,.2f}, which is in the account's currency and before any tax",
        )

    def check_cells(self) -> None:
        """Refuse a cell that a row's type needs and lacks, or has and would not use."""
        table = self.table
        codes, kinds = pd.factorize(table["type"])
        for name in NUMBERS:
            signed = table["type"].isin(_MAY_BE_NEGATIVE.get(name, ()))
            cause = f"its {name} is negative. Write it as a positive number: the type has the sign"
            self.refuse(table[name].lt(0) & ~signed, cause)
            self.refuse(table[name].abs() > _LARGEST, f"its {name} is too large")
            table[name] = table[name].abs()
        for name in Transaction._fields[3:]:
            needs, may = (
                np.array([name in _USES[kind][part].split() for kind in kinds], bool)[codes]
                for part in (0, 1)
            )
            is_given = table[name].ne("") if name in TEXTS else table[name].notna()
            has_effect = is_given & table[name].ne(0) if name in NUMBERS else is_given
            is_missing = ~is_given if name in ("amount", "cost_share") else ~has_effect
            self.refuse(needs & is_missing, f"a row of the type {{type}} needs {name}")
            if name not in ("id", "currency"):
                cause = (
                    f"a row of the type {{type}} does not use {name}. Empty it, or change the type"
                )
                self.refuse(has_effect & ~needs & ~may, cause)
            if name in NUMBERS:  # a lot may have cost nothing, and shares may be sold for nothing
                table[name] = table[name].where(has_effect | (may & (name in ("cost", "price"))))
        self.refuse(table["acquired"] > table["date"], "it was acquired after its own date")
        self.refuse(
            table["acquired"].notna() & table["lots"].ne(""), "it has both acquired and lots"
        )
        is_sale = table["type"].isin(["sell", "transfer_out"])
        is_unnamed = is_sale & table["cost"].gt(0) & table["acquired"].isna()
        self.refuse(is_unnamed, "its cost names a lot only together with acquired")
        unreadable = [text for text in table["lots"].unique() if text and not _names_lots(text)]
        self.refuse(
            table["lots"].isin(unreadable), "write its lots like `60 of 2020-01-02; 40 of …`"
        )

    def complete_trades(self) -> None:
        """Give each trade both its price and its value, which is before the fee."""
        table = self.table
        is_trade, sign = (
            table["type"].isin(["buy", "sell"]),
            np.where(table["type"].eq("buy"), 1, -1),
        )
        shares, price, amount = table["shares"], table["price"], table["amount"]
        self.refuse(is_trade & price.isna() & amount.isna(), "a trade needs a price")
        is_free = table["type"].eq("buy") & price.eq(0) & amount.isna()
        self.refuse(is_free, "a purchase needs a price. Shares that cost nothing are a transfer_in")
        fee, rate = table["fee"].fillna(0.0), table["rate"].fillna(1.0)
        value = np.rint(100 * shares * price * rate) / 100
        cause = "its amount may be before or after the fee. Give the price too"
        self.refuse(is_trade & price.isna() & fee.gt(0), cause)
        # Brokers round an average price, and give the amount with the fee or without it.
        gross, net = (amount - value).abs(), (amount - sign * fee - value).abs()
        allowed = 0.011 + 0.005 * shares * rate + _ROUNDED_RATE * value * table["rate"].notna()
        disagrees = np.minimum(gross, net) > allowed
        cause = "{shares:g} shares at {price:g} do not make the amount of {amount:,.2f}"
        self.refuse(
            disagrees & table["rate"].notna(),
            cause + " at a rate of {rate:g}. The amount is in the account's currency, and the rate "
            "is what one {currency} was worth",
        )
        self.refuse(disagrees & price.gt(0), cause)
        is_dividend = table["type"].eq("dividend")
        cause = "a dividend in shares is two rows: the dividend, and a buy"
        self.refuse(is_dividend & shares.notna() & price.isna(), cause)
        before_fee = amount.mask(net < gross, (amount - sign * fee).round(2)).fillna(value)
        table["amount"] = amount.mask(is_trade, before_fee)
        table["price"] = price.mask(is_trade & ~price.gt(0), amount / shares)

    def check_actions(self) -> None:
        """Refuse a corporate action that lacks some of its terms."""
        table, kinds = self.table, self.table["type"]
        table.loc[kinds.eq("split"), "ratio"] = table["ratio"][kinds.eq("split")].map(_exact_ratio)
        has = {name: table[name].gt(0) for name in NUMBERS} | {"new": table["new_ticker"].ne("")}
        is_itself = has["new"] & table["new_ticker"].eq(table["ticker"])
        self.refuse(is_itself & kinds.ne("merger"), "its new_ticker is the old one")
        self.refuse(
            table["cost_share"] >= 1, "cost_share is a fraction below 1, such as 0.2 or 20%"
        )
        is_merger = kinds.eq("merger")
        self.refuse(
            is_merger & (has["new"] != has["ratio"]),
            "a merger for stock needs new_ticker and ratio",
        )
        self.refuse(
            is_merger & ~has["new"] & table["price"].isna(),
            "a merger needs a new_ticker or a price",
        )
        is_mixed = is_merger & has["new"] & has["price"]
        self.refuse(is_mixed & ~has["new_price"], "a merger for cash and stock needs new_price")
        cause = "a return of capital needs either an amount, or a price for each share"
        self.refuse(kinds.eq("return_of_capital") & (has["amount"] == has["price"]), cause)


def _names_lots(text: str) -> bool:
    try:
        return bool(named_lots(text))
    except ValueError:
        return False


def _exact_ratio(ratio: float) -> float:
    """Take 0.3333 for the third that it stands for."""
    simple = float(Fraction(ratio).limit_denominator(100))
    return simple if abs(simple - ratio) < min(5e-5, 1e-3 * ratio) else ratio
