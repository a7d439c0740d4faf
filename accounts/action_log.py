"""The corporate actions of the last few days, since a broker and a vendor may both list one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import isclose

from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction

SAME_ACTION_DAYS = 7
"""Brokers and vendors date one corporate action differently, by up to this much."""
WHOLE_OWNER = "**"
"""Stands for an account that has the listings of all the owner's accounts."""
CHANGE_SHARES = ("split", "spin_off")
"""These count from their first listing, whoever held the stock then."""
_ROUNDED_RATIO = 0.01


class ActionLog:
    """Recent listings, by the account that they were for."""

    def __init__(self) -> None:
        self._listed: dict[str, list[Transaction]] = defaultdict(list)

    def record(self, listing: Transaction, *accounts: str) -> None:
        """Take note of a listing, for those of some accounts to which it is new."""
        for account in accounts:
            if not self.is_repeat(listing, account):
                self._listed[account] = [*_recent(self._listed[account], listing), listing]

    def record_arrival(self, transfer: Transaction) -> None:
        """Take note of shares that come in after an action was listed for all accounts."""
        if _recent(self._listed[EVERY_ACCOUNT], transfer, transfer.ticker):
            self.record(transfer, transfer.account)

    def is_repeat(self, action: Transaction, account: str) -> bool:
        """Tell whether an account has already had this action."""
        same = self._earlier(action, account).get(_kind(action))
        if same is None:
            return False
        # A broker may list one return of capital as a row for each lot.
        is_for_another_lot = same.type == "return_of_capital" and same.account == action.account
        return not is_for_another_lot

    def doubt(self, repeat: Transaction, account: str) -> str | None:
        """Return why a listing that looks like a repeat may still have to be applied."""
        earlier = self._earlier(repeat, account)
        same = earlier[_kind(repeat)]
        if not isclose(same.ratio, repeat.ratio, rel_tol=_ROUNDED_RATIO):
            return f"has another ratio than the {same}. Two splits of one week need one row"
        if repeat.account == account and any(e.type == "transfer_in" for e in earlier.values()):
            return "is also listed for all accounts, with a date before the shares came in"
        return None

    def on_the_cost_left(self, action: Transaction, account: str) -> Transaction:
        """Restate a spin-off's share of the cost, after the day's earlier ones have had theirs."""
        if action.type != "spin_off":
            return action
        left = 1 - cost_spun_off(self._earlier(action, account).values(), action)
        return action._replace(cost_share=action.cost_share / left if left > 0 else 1.0)

    def _earlier(self, action: Transaction, account: str) -> dict[tuple[str, str], Transaction]:
        """Return the stock's recent listings for all accounts and for this one, by `_kind`."""
        listed = [*self._listed[EVERY_ACCOUNT], *self._listed[account]]
        return {_kind(each): each for each in _recent(listed, action, action.ticker)}


def without_repeats(transactions: Iterable[Transaction]) -> Iterator[Transaction]:
    """Yield an account's transactions, with only the first listing of each split and spin-off."""
    log = ActionLog()
    for each in transactions:
        if each.type not in CHANGE_SHARES:
            yield each
        elif not log.is_repeat(each, WHOLE_OWNER):
            log.record(each, WHOLE_OWNER)
            yield each


def cost_spun_off(transactions: Iterable[Transaction], spin_off: Transaction) -> float:
    """Add up the cost shares of the spin-offs that have this one's parent and date."""
    key = "spin_off", spin_off.ticker, spin_off.date
    return sum(e.cost_share for e in transactions if (e.type, e.ticker, e.date) == key)


def _kind(listing: Transaction) -> tuple[str, str]:
    """Return what two listings of one stock share, if they are of the same action."""
    return listing.type, listing.new_ticker


def _recent(listed: Iterable[Transaction], now: Transaction, ticker: str = "") -> list[Transaction]:
    since = now.date - SAME_ACTION_DAYS
    return [each for each in listed if each.date >= since and ticker in ("", each.ticker)]
