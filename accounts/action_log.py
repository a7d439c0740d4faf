"""Which corporate actions apply to an account, where sources list them twice or under two names.

Brokers and vendors date one action differently, and around a rename they use either ticker.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction

SAME_ACTION_DAYS = 7
"""Listings of one action are at most so far apart."""
WHOLE_OWNER = "**"
"""Stands for an account that has the listings of all the owner's accounts."""
_CHANGE_SHARES = ("split", "spin_off")
_IN_TRANSIT = "*renamed*"


class ActionLog:
    """The corporate actions of the last few days. Each counts from its first listing."""

    def __init__(self) -> None:
        self._listed: dict[str, list[Transaction]] = defaultdict(list)

    def record(self, action: Transaction) -> None:
        """Take note of a listing, once its `steps` have been applied."""
        for account in (action.account, WHOLE_OWNER):
            if not self.is_repeat(action, account):
                still_recent = _recent(self._listed[account], action.date)
                self._listed[account] = [*still_recent, action]

    def is_repeat(self, action: Transaction, account: str) -> bool:
        """Tell whether an account has already had this action."""
        recent = self._recent(account, action.date)
        ticker = _after_renames(action.ticker, recent)
        for each in recent:
            if (each.type, each.new_ticker) != (action.type, action.new_ticker):
                continue
            # A broker may list one return of capital as a row for each lot.
            is_for_another_lot = each.type == "return_of_capital" and each.account == action.account
            if _after_renames(each.ticker, recent) == ticker and not is_for_another_lot:
                return True
        return False

    def steps(self, action: Transaction, account: str, held: Container[str]) -> list[Transaction]:
        """Return what a listing does to an account that holds some tickers, in order."""
        recent = self._recent(account, action.date)
        if action.type == "rename":
            return _with_missed_actions(action, recent)
        # A merger leaves nothing to apply it to again.
        if action.type != "merger" and self.is_repeat(action, account):
            return []
        if action.ticker not in held:
            action = action._replace(ticker=_after_renames(action.ticker, recent))
        return [_on_the_cost_left(action, recent)]

    def _recent(self, account: str, date: int) -> list[Transaction]:
        """Return those for all accounts and for this one, each once."""
        listed = _recent([*self._listed[EVERY_ACCOUNT], *self._listed[account]], date)
        return list({(e.type, e.ticker, e.new_ticker): e for e in listed}.values())


def without_repeats(transactions: Iterable[Transaction]) -> Iterator[Transaction]:
    """Yield an account's transactions, with only the first listing of each split and spin-off."""
    log = ActionLog()
    for each in transactions:
        if each.type not in _CHANGE_SHARES or not log.is_repeat(each, WHOLE_OWNER):
            yield each
        if each.type in (*_CHANGE_SHARES, "rename"):
            log.record(each)


def cost_spun_off(transactions: Iterable[Transaction], spin_off: Transaction) -> float:
    """Add up the cost shares of the spin-offs that have this one's parent and date."""
    key = "spin_off", spin_off.ticker, spin_off.date
    return sum(e.cost_share for e in transactions if (e.type, e.ticker, e.date) == key)


def _recent(actions: Iterable[Transaction], date: int) -> list[Transaction]:
    return [each for each in actions if date - each.date <= SAME_ACTION_DAYS]


def _after_renames(ticker: str, recent: Iterable[Transaction]) -> str:
    renames = (each for each in recent if each.type == "rename" and each.ticker == ticker)
    return next((each.new_ticker for each in renames), ticker)


def _on_the_cost_left(action: Transaction, earlier: Iterable[Transaction]) -> Transaction:
    """Each of a day's spin-offs states its share of the cost that the parent had before all."""
    if action.type != "spin_off":
        return action
    left = 1 - cost_spun_off(earlier, action)
    return action._replace(cost_share=action.cost_share / left if left > 0 else 1.0)


def _with_missed_actions(rename: Transaction, recent: Sequence[Transaction]) -> list[Transaction]:
    """Apply, to the renamed shares alone, what was listed only under their new ticker."""
    # An amount of cash has been booked even if no shares were held.
    changes = [each for each in recent if each.type != "rename" and not each.amount]
    had = {(each.type, each.new_ticker) for each in changes if each.ticker == rename.ticker}
    missed = [
        each
        for each in changes
        if each.ticker == rename.new_ticker and (each.type, each.new_ticker) not in had
    ]
    if not missed:
        return [rename]
    steps = [_on_the_cost_left(each, missed[:place]) for place, each in enumerate(missed)]
    return [
        rename._replace(new_ticker=_IN_TRANSIT),
        *(each._replace(ticker=_IN_TRANSIT) for each in steps),
        rename._replace(ticker=_IN_TRANSIT),
    ]
