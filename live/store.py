"""Where accounts' orders are kept."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pandas as pd

from hilotrack.live.accounts_result import ALL_ORDERS, Rebalances
from hilotrack.live.order_files import order_table
from hilotrack.live.result import Rebalance
from hilotrack.live.tickets import Ticket


class Store:
    """Keeps the results in memory."""

    def __init__(self) -> None:
        self._results: dict[str, Rebalance] = {}

    @staticmethod
    def pack(result: Rebalance) -> Any:
        """Give what a worker sends back of a result."""
        return result

    def locked(self) -> AbstractContextManager[object]:
        """Keep other batches out, from the reading of the earlier tickets to the totals."""
        return nullcontext()

    def earlier(self, date: pd.Timestamp, accounts: Sequence[str]) -> dict[str, Ticket]:
        """Give the tickets that are already there, of these accounts or any others."""
        return {}

    def add(self, tickets: Mapping[str, Ticket]) -> dict[str, str]:
        """Keep some new tickets' content. Return the error of each account for which that fails."""
        self._results |= {account: ticket.content for account, ticket in tickets.items()}
        return {}

    def finished(
        self,
        figures: dict[str, Any],
        tables: dict[str, pd.DataFrame],
        tickets: Mapping[str, Ticket],
    ) -> Rebalances:
        """Give the result of the whole run."""
        result = Rebalances(figures, tables | {ALL_ORDERS: order_table(tickets)})
        result.open_account = self._results.__getitem__
        return result
