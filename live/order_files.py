"""Orders as the files that brokers take: one plain table, a basket, JSON, or a user's columns."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field

from hilotrack.accounts.days import as_date
from hilotrack.accounts.lots import named_lots, shares_text
from hilotrack.core.errors import InputError, unknown
from hilotrack.core.settings import Settings
from hilotrack.core.text import as_text, read_toml
from hilotrack.live.folder_names import folder_name
from hilotrack.live.roster import Order
from hilotrack.live.tickets import Ticket

OrderFormat = Callable[[pd.DataFrame, str, str], dict[str, bytes]]
"""From a table of orders, its name and its currency, to files by name."""

_KINDS = {"id": str, "account": str} | dict.fromkeys(Order._fields, float)
_KINDS |= dict.fromkeys(["ticker", "side", "lots", "currency"], str)
_FIELDS = (*_KINDS, "signed_shares", "acquired", "unit_cost")
_FIELD = re.compile(r"\{(\w*)\}")
_NUMBER = re.compile(r"-?[\d.]+")
_SHARE_CLASS = re.compile(r"(?<=[A-Z])-(?=[A-Z]$)")


def order_id(account: str, ticket: Ticket, order: Order) -> str:
    """Return an order's id, which the same input gives again."""
    digest = hashlib.sha256(repr((account, ticket.key, *order[:3])).encode()).hexdigest()
    return f"ht-{ticket.figures['date'].replace('-', '')}-{digest[:16]}"


def order_table(tickets: Mapping[str, Ticket]) -> pd.DataFrame:
    """Lay out accounts' orders in one table, each account's sales first."""
    return as_order_table(
        (order_id(name, tickets[name], order), name, *order)
        for name in sorted(tickets)
        for order in tickets[name].orders
    )


def as_order_table(rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Tabulate rows of an id, an account and the fields of an `Order`."""
    table = pd.DataFrame(list(rows), columns=list(_KINDS)).astype(_KINDS)
    if not table["currency"].any():
        table = table.drop(columns="currency")
    return table.astype({"shares": int}) if (table["shares"] % 1 == 0).all() else table


def order_format(name: str | PathLike[str]) -> OrderFormat:
    """Return the format of a name, or of a TOML file."""
    if str(name).lower().endswith(".toml"):
        path = Path(name).expanduser()
        try:
            return OwnColumns(**read_toml(path)).checked().files
        except InputError as error:
            raise InputError(
                str(error) if str(path) in str(error) else f"{path}: {error}"
            ) from None
    if str(name).lower() not in _FORMATS:
        raise InputError(f"{unknown('order format', str(name), _FORMATS)} Or name a TOML file.")
    return _FORMATS[str(name).lower()]


class OwnColumns(Settings):
    """A table whose cells are text with fields in braces, such as `{ticker}`."""

    format_version: Literal[1] = 1
    columns: Annotated[dict[str, str], Field(min_length=1)]
    buy: str = "buy"
    sell: str = "sell"
    separator: Annotated[str, Field(min_length=1, max_length=1)] = ","
    header: bool = True
    by_lot: bool = False
    """Whether a sale has a row for each lot that it names."""
    date_format: str = "%Y-%m-%d"
    class_separator: str = "-"
    """What stands before a share class, as in BRK-B."""

    def checked(self) -> "OwnColumns":
        """Refuse a field that orders do not have."""
        for field in _FIELD.findall(" ".join(self.columns.values())):
            if field not in _FIELDS:
                raise unknown("field", field, _FIELDS)
            if field in ("acquired", "unit_cost") and not self.by_lot:
                raise InputError(f"{{{field}}} is that of one lot, so it needs by_lot = true.")
        return self

    def files(
        self, orders: pd.DataFrame, name: str, currency: str, ending: str = "own"
    ) -> dict[str, bytes]:
        """Write one table for all the accounts."""
        writer = csv.writer(text := io.StringIO(), delimiter=self.separator, lineterminator="\n")
        if self.header:
            writer.writerow(map(as_text, self.columns))
        cells = [_FIELD.split(cell) for cell in self.columns.values()]
        for fields in self._rows(orders, currency):
            writer.writerow([_filled(cell, fields) for cell in cells])
        return {f"{name}-{ending}.csv": text.getvalue().encode()}

    def _rows(self, orders: pd.DataFrame, currency: str) -> Iterator[dict[str, str]]:
        names, columns = list(orders), (column.tolist() for _, column in orders.items())
        for row in zip(*columns, strict=True):
            order = dict(zip(names, row, strict=True))
            is_sale = order["side"] == "sell"
            whole = {
                **order,
                "ticker": _SHARE_CLASS.sub(lambda _: self.class_separator, order["ticker"]),
                "side": self.sell if is_sale else self.buy,
                "price": shares_text(order["price"]),
                "currency": order.get("currency") or currency,
            }
            for shares, acquired, unit_cost in self._parts(order["shares"], order["lots"]):
                part = shares / order["shares"]
                yield whole | {
                    "shares": shares_text(shares),
                    "signed_shares": shares_text(-shares if is_sale else shares),
                    **{name: f"{part * order[name]:.2f}" for name in ("value", "fee")},
                    "acquired": acquired,
                    "unit_cost": unit_cost,
                }

    def _parts(self, shares: float, lots: str) -> Iterator[tuple[float, str, str]]:
        for lot in named_lots(lots) if self.by_lot and lots else ():
            yield lot.shares, as_date(lot.date).strftime(self.date_format), f"{lot.unit_cost:.4f}"
            shares -= lot.shares
        if shares > 1e-6:
            yield shares, "", ""


def _filled(cell: list[str], fields: Mapping[str, str]) -> str:
    """Fill a cell that is split into its text and the names of its fields, in turns."""
    if len(cell) == 1:
        return _guarded(cell[0])
    parts = cell.copy()
    parts[1::2] = map(fields.__getitem__, cell[1::2])
    return _guarded("".join(parts))


@lru_cache(maxsize=2**12)
def _guarded(text: str) -> str:
    return text if _NUMBER.fullmatch(text) else as_text(text)


def _basket(orders: pd.DataFrame, name: str, currency: str) -> dict[str, bytes]:
    """Write the CSV file of Interactive Brokers' BasketTrader."""
    columns = {"Action": "{side}", "Quantity": "{shares}", "Symbol": "{ticker}", "SecType": "STK"}
    columns |= {"Exchange": "SMART", "Currency": "{currency}", "TimeInForce": "DAY"}
    columns |= {"OrderType": "MKT"} | ({"Account": "{account}"} if orders["account"].any() else {})
    layout = OwnColumns(columns=columns, buy="BUY", sell="SELL", class_separator=" ")
    return layout.files(orders, name, currency, "ibkr")


def _alpaca(orders: pd.DataFrame, name: str, currency: str) -> dict[str, bytes]:
    """Write a list of requests for each account, since a request does not name one."""
    if "currency" in orders and orders["currency"].ne("USD").any():
        raise InputError("Alpaca trades only in US dollars. Choose another order format.")
    files = {}
    for account, own in orders.groupby("account"):
        requests = [
            {
                "symbol": _SHARE_CLASS.sub(".", order.ticker),
                "qty": shares_text(order.shares),
                "side": order.side,
                "type": "market",
                "time_in_force": "day",
                "client_order_id": order.id,
            }
            for order in own.itertuples()
        ]
        whose = f"-{folder_name(account)}" if account else ""
        files[f"{name}-alpaca{whose}.json"] = (json.dumps(requests, indent=2) + "\n").encode()
    return files


def _plain(orders: pd.DataFrame, name: str, currency: str) -> dict[str, bytes]:
    """Add nothing: every run writes the plain table."""
    return {}


_FORMATS: dict[str, OrderFormat] = {"plain": _plain, "ibkr": _basket, "alpaca": _alpaca}
