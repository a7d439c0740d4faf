"""One day's orders of all an owner's accounts, in one ledger."""

from collections import defaultdict
from collections.abc import Sequence

from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import Lot
from hilotrack.accounts.transactions import Transaction


class OwnersDay:
    """An order is not a fill, so one account's orders only ever restrict the others.

    Each account sees the others' recent purchases as they were before the day's sales, and it
    changes none of their lots.
    """

    def __init__(self, ledger: Ledger, today: int) -> None:
        self.ledger, self._today = ledger, today
        self.trades: list[Transaction] = []
        """The orders so far, as if they were filled."""
        self._own: dict[str, list[Lot]] = defaultdict(list)
        self._seen: list[Lot] = []
        for lot in ledger.washes.all_open_purchases(today):
            self._seen.append(_copy(lot, lot.is_reported))
            if not lot.is_reported:
                self._own[lot.account].append(lot)

    def turn_to(self, account: str) -> None:
        """Prepare the ledger for an account's orders."""
        others = [lot for lot in self._seen if lot.account != account or lot.is_reported]
        self.ledger.washes.set_purchases([*self._own[account], *(_copy(e, True) for e in others)])

    def add(self, transactions: Sequence[Transaction]) -> None:
        """Take note of what has been posted for an account."""
        for each in transactions:
            if each.type == "buy":
                dates = self._today, self._today
                self._seen.append(Lot(each.account, each.ticker, *dates, each.shares, each.amount))
            if each.type in ("buy", "sell"):
                self.trades.append(each)


def _copy(lot: Lot, is_reported: bool) -> Lot:
    origin = lot.account, lot.ticker, lot.bought, lot.acquired
    return Lot(*origin, lot.shares, lot.cost, is_reported=is_reported)
