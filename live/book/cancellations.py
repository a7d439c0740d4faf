"""A broker's cancellations. Each reverses one trade of the book, however many files list it.

The reversal's id is a hash of the cancellation, by which any later file is known to repeat it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from sqlite3 import Connection

from hilotrack.accounts.days import day_number
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.tickers import usual_spelling
from hilotrack.importers.brokers.history import CANCELS, Entry
from hilotrack.live.book.importing import content_of, digest, reversal_of
from hilotrack.live.book.rows import insert, select

_PREFIX = "cancellation-"


class Cancellations:
    """Those among the entries of one account's file. `added` counts the new reversals."""

    def __init__(self, database: Connection, account: str, entries: Sequence[Entry]) -> None:
        self._database, self._account, self.added = database, account, 0
        self._ids: dict[Entry, str] = {}
        counts = Counter[tuple[object, ...]]()
        for each in (each for each in entries if each.action in CANCELS and each.date):
            content = (str(each.date), usual_spelling(each.ticker), abs(each.shares))
            counts[content] += 1
            self._ids[each] = _PREFIX + digest((content, counts[content]))
        clauses = "INDEXED BY reversals WHERE account = ? AND type = 'reversal'"
        self._reversed = {each.id: each.refers_to for each in select(database, clauses, account)}

    def undo_earlier(self, entry: Entry) -> bool:
        """Apply a cancellation whose trade is not in its file. Tell whether the book had one."""

        def fits(trade: Transaction) -> bool:
            is_same = (trade.ticker, trade.shares) == (
                usual_spelling(entry.ticker),
                abs(entry.shares),
            )
            has_other_price = abs(trade.price - entry.line.quote) > 0.01
            return is_same and trade.type in CANCELS[entry.action] and not has_other_price

        return entry in self._ids and self._undo(entry, fits)

    def undo(self, entry: Entry, row: Transaction) -> None:
        """Apply a cancellation of a row that its own file has brought."""
        if not self._undo(entry, lambda trade: content_of(trade) == content_of(row)):
            raise entry.refused(
                "an earlier file has cancelled its trade on another day. Leave both rows out. "
                "Nothing was added"
            )

    def _undo(self, entry: Entry, fits: Callable[[Transaction], bool]) -> bool:
        if (id := self._ids[entry]) in self._reversed:
            return True
        assert entry.date
        cancelled = {trade for by, trade in self._reversed.items() if by.startswith(_PREFIX)}
        clauses = "WHERE account = ? AND date <= ?"
        earlier = select(self._database, clauses, self._account, day_number(entry.date))
        fitting = [each for each in earlier if fits(each) and each.id not in cancelled]
        if len({each.type for each in fitting}) != 1:
            return False
        # A trade that the user has reversed was most likely reversed for this very reason.
        by_hand = set(self._reversed.values())
        trade = max(fitting, key=lambda each: (each.id in by_hand, each.date, each.id))
        self.added += insert(self._database, [reversal_of(trade, id)])
        self._reversed[id] = trade.id
        return True
