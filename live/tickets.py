"""What a run of many accounts keeps of each: its figures, its orders, and its files."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import AccountJob, Order
from hilotrack.market.market import Market

FIGURES = (
    *("value", "deposit", "withdrawal", "cash_left", "orders", "fees", "turnover"),
    *("predicted_tracking_error_before", "predicted_tracking_error_after"),
)


class Ticket(NamedTuple):
    """One account's outcome, in brief."""

    figures: dict[str, Any]
    orders: list[Order]
    key: str = ""
    """The `input_key` of the job that gave it."""
    content: Any = None
    """The whole result, or its files, until they are stored."""

    @classmethod
    def of(
        cls, summary: Mapping[str, Any], tables: Mapping[str, Table], key: str, content: Any
    ) -> "Ticket":
        """Take the figures from a summary, and the rest from the tables' columns."""
        figures = {name: summary.get(name) for name in (*FIGURES, "date", "events")}
        lots = {each["ticker"]: each.get("lots", "") for each in summary["positions"]}
        table = tables["orders"]
        currencies = table.get("currency", [""] * len(table["ticker"]))
        lines = zip(*(table[name] for name in Order._fields[:-2]), currencies, strict=True)
        orders = [
            Order(
                ticker,
                str(side),
                float(shares),
                float(price),
                float(value),
                float(fee),
                lots[ticker],
                currency,
            )
            for ticker, side, shares, price, value, fee, currency in lines
        ]
        return cls(figures, orders, key, content)


def ticket_of(result: Rebalance, key: str, content: Any) -> Ticket:
    """Return a result's ticket, without working out the tables that explain it."""
    return Ticket.of(result._figures, result._tables.known, key, content)


def contents(result: Rebalance) -> tuple[dict[str, Any], Mapping[str, Table]]:
    """Give a result's figures and tables, without the cost of laying them out for a reader."""
    return result._figures, result._given


def input_key(market: Market, job: AccountJob) -> str:
    """Hash what an account's orders depend on. The day on which the run is made is not among it."""
    settings = job.strategy.described() | job.given.described() | {"as_of": None, "max_age": None}
    record = provenance("rebalance", settings, market.fingerprint)
    inputs = [record, job.export.rows, job.owner, job.booked and job.booked.earlier_orders]
    return hashlib.sha256(json.dumps(inputs, default=str).encode()).hexdigest()
