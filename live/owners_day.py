"""One day's orders of all an owner's accounts, in one ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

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
        self._reported: list[Lot] = []
        self._bought: dict[str, list[Lot]] = defaultdict(list)
        """By ticker: copies of all the accounts' purchases, the oldest first."""
        for lot in ledger.washes.all_open_purchases(today):
            if lot.is_reported:
                self._reported.append(_as_reported(lot))
            else:
                self._own[lot.account].append(lot)
                self._bought[lot.ticker].append(_as_reported(lot))

    def turn_to(self, account: str) -> None:
        """Prepare the ledger for an account's orders."""
        others = [lot for ticker in self._bought for lot in self._bought_by_others(account, ticker)]
        copies = map(_as_reported, [*self._reported, *others])
        self.ledger.washes.set_purchases([*self._own[account], *copies])

    def add(self, transactions: Sequence[Transaction]) -> None:
        """Take note of what has been posted for an account."""
        for each in transactions:
            if each.type == "buy":
                origin = each.account, each.ticker, self._today, self._today
                self._bought[each.ticker].append(Lot(*origin, each.shares, each.amount))
            if each.type in ("buy", "sell"):
                self.trades.append(each)

    def _bought_by_others(self, account: str, ticker: str) -> Iterator[Lot]:
        """Yield the latest purchase, and enough of the others to wash all that it could sell.

        To yield them all would make the time quadratic in the number of accounts.
        """
        lots, balance = self._bought[ticker], self.ledger.balance(account)
        latest = next((lot for lot in reversed(lots) if lot.account != account), None)
        if latest is None:
            return
        unwashed = sum(map(balance.shares_of, self.ledger.washes.group(ticker)))
        for lot in lots:
            if unwashed <= 0 or lot is latest:
                break
            if lot.account != account:
                unwashed -= lot.shares
                yield lot
        yield latest


def _as_reported(lot: Lot) -> Lot:
    origin = lot.account, lot.ticker, lot.bought, lot.acquired
    return Lot(*origin, lot.shares, lot.cost, is_reported=True)
