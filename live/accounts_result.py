"""The result of rebalancing many accounts: who needs attention, and the block orders."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.results import Result, Summary, formatted
from hilotrack.core.tables import Table
from hilotrack.live.result import Rebalance

ALL_ORDERS = "all_orders"
"""The table of every account's orders. A later run adds `all_orders-2`, and so on."""
_MOST_SHOWN = 30


class Rebalances(Result):
    """What `hilotrack.rebalance_accounts` gives. Index it by an account's name for its orders."""

    def __init__(self, figures: dict[str, Any], tables: Mapping[str, Table]) -> None:
        super().__init__(figures, tables)
        self.open_account: Callable[[str], Rebalance] | None = None

    @property
    def accounts(self) -> pd.DataFrame:
        """A row for each account, with its `status`: ok, attention or failed."""
        return self._tables["accounts"].set_index("account")

    @property
    def blocks(self) -> pd.DataFrame:
        """All the accounts' orders, added up by ticker and side."""
        return self._tables["blocks"].copy()

    @property
    def order_lists(self) -> list[str]:
        """The tables of orders: one for each run that added any to the folder."""
        return [name for name in self._tables if name.startswith(ALL_ORDERS)]

    @property
    def orders(self) -> pd.DataFrame:
        """Every account's orders, each with its id and the lots that it is to sell."""
        lists = [self._tables.copy_of(name) for name in self.order_lists or [ALL_ORDERS]]
        return pd.concat(lists, ignore_index=True)

    def __getitem__(self, account: str) -> Rebalance:
        rows = self._tables["accounts"]
        for row in rows[rows["account"] == account].itertuples():
            if row.folder and self.open_account:
                return self.open_account(account)
            raise InputError(f"{account} has no orders. {row.error or row.attention}")
        raise unknown("account", account, rows["account"])

    def summary(self) -> Summary:
        """Give the totals, and the accounts that need attention."""
        data, table = self._figures, self.accounts
        verdict = (
            f"Ready: {data['count'] - data['failed']:,} of {data['count']:,}. Failed: "
            f"{data['failed']:,}. Ready, but in need of attention: {data['attention']:,}."
        )
        figures = {
            "Total value": f"{data['value']:,.2f}",
            "Orders": f"{data['orders']:,}, in {len(self.blocks):,} blocks",
            "Sales": f"{data['sales']:,.2f}",
            "Purchases": f"{data['purchases']:,.2f}",
            "Fees": f"{data['fees']:,.2f}",
        }
        failed, ready = table[table["status"] == "failed"], table[table["status"] != "failed"]
        shown = ready if len(ready) <= _MOST_SHOWN else ready[ready["status"] == "attention"]
        shown = shown[:_MOST_SHOWN].rename(
            columns=lambda name: (
                name.replace("predicted_tracking_", "").replace("_", " ").capitalize()
            )
        )
        specs = {"Value": ",.2f", "Orders": ",.0f", "Cash left": ",.2f", "Turnover": ".1%"}
        specs |= {"Error before": ".2%", "Error after": ".2%", "Attention": ""}
        notes = [f"Failed {name}: {error}" for name, error in failed["error"][:_MOST_SHOWN].items()]
        if len(shown) + len(notes) < len(table):
            notes.append("The other accounts are in accounts.csv.")
        if unchecked := data["events"].get("splits unchecked"):
            notes.append(f"Nothing confirms the share counts of {unchecked:,} of the accounts.")
        if len(lists := self.order_lists) > 1:
            files = listed(f"{name}.csv" for name in lists)
            notes.append(f"Each order is in just one of {files}. blocks.csv adds them all up.")
        title = f"{data['count']:,} account(s) on {data['market']}, at the closes of {data['date']}"
        return Summary(
            title, verdict, data, figures, formatted(shown, specs).rename_axis(None), notes
        )
