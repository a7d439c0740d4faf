"""The book's orders. Each is open until it is filled, cancelled or expired."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from hilotrack.accounts.transactions import Transaction
from hilotrack.core.errors import InputError
from hilotrack.live.book.replaying import reversed_ids
from hilotrack.live.book.rows import select
from hilotrack.live.book.storage import now
from hilotrack.live.roster import Order
from hilotrack.market.reading.tickers import match_tickers

ORDER_LIFE = 7
"""Days from its date, in which a trade in the same stock and direction is taken to fill it."""
_ORDER_ID = re.compile(r"ht-\d{8}-[0-9a-f]{16}")
_UNFILLED = 1e-6


class BookedOrder(NamedTuple):
    """An order, and what has become of it."""

    id: str
    account: str
    order: Order
    closes: int
    """The date of the prices that it was planned at."""
    date: int
    """The first day on which it could be filled."""
    request: str
    filled: float
    status: str

    @property
    def rest(self) -> Order:
        """The part that is not filled."""
        order, left = self.order, round(self.order.shares - self.filled, 8)
        value, fee = (round(each * left / order.shares, 2) for each in (order.value, order.fee))
        return order._replace(shares=left, value=value, fee=fee)


def is_order_id(text: str) -> bool:
    """Tell whether an id is one that hilotrack gives to orders."""
    return text.startswith("ht-") and bool(_ORDER_ID.fullmatch(text))


def orders_of(database: Connection, account: str) -> list[BookedOrder]:
    """Return an account's orders, the oldest first."""
    filled, undone = defaultdict[str, float](float), reversed_ids(database, account)
    clauses = "INDEXED BY referrals WHERE account = ? AND refers_to != ''"
    for fill in select(database, clauses, account):
        filled[fill.refers_to] += 0.0 if fill.id in undone else fill.shares
    query = (
        "SELECT orders.*, status FROM orders LEFT JOIN closings USING (id)"
        " WHERE account = ? ORDER BY closes, orders.rowid"
    )
    found = []
    for id, _, *fields, closes, date, request, closing in database.execute(query, [account]):
        order = Order(*fields)
        status = "filled" if filled[id] > order.shares - _UNFILLED else closing or "open"
        found.append(BookedOrder(id, account, order, closes, date, request, filled[id], status))
    return found


def record(
    database: Connection,
    account: str,
    orders: dict[str, Order],
    dates: tuple[int, int],
    request: str,
) -> None:
    """Record new orders, by their ids. `dates` are those of the closes and of the trades."""
    rows = [(id, account, *order, *dates, request) for id, order in orders.items()]
    database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def close(database: Connection, orders: Iterable[BookedOrder], status: str) -> None:
    """Record that the rest of some open orders will not be filled."""
    rows = [(each.id, status, now()) for each in orders]
    database.executemany("INSERT INTO closings VALUES (?, ?, ?)", rows)


def has_expired(order: BookedOrder, today: int, traded: int, reconciled: int) -> bool:
    """Tell whether an order's time is over, and the book has heard from the broker since.

    Time alone is not enough, since its fills may only have been left out of the book.
    """
    return today >= order.date + ORDER_LIFE and (traded >= order.closes or reconciled > order.date)


def as_fills(
    database: Connection,
    account: str,
    rows: list[Transaction],
    fault: Callable[[int, str], InputError],
) -> list[Transaction]:
    """Link each trade to the order that it fills. A sale that names no lots takes the order's."""
    query = (
        "SELECT id, ticker, side, lots, closes, date FROM orders"
        " WHERE account = ? AND closes >= ? ORDER BY closes, rowid"
    )
    named = any(each.refers_to for each in rows)
    since = 0 if named else min(each.date for each in rows) - 4 * ORDER_LIFE
    orders = database.execute(query, [account, since]).fetchall()
    if not orders:
        return rows
    spelled = match_tickers(
        {each.ticker for each in rows}, {row[1] for row in orders}, lambda *_: False
    )
    by_id, by_trade = {row[0]: row for row in orders}, defaultdict(list)
    for row in orders:
        by_trade[row[1], row[2]].append(row)

    def fill(place: int, each: Transaction) -> Transaction:
        trade = spelled.get(each.ticker), each.type
        if (order := by_id.get(each.refers_to)) is not None:
            if order[1:3] != trade:
                raise fault(place, f"its order, {order[0]}, was to {order[2]} {order[1]}")
        elif is_order_id(each.refers_to) or not (
            order := _latest(by_trade.get(trade, ()), each.date)
        ):
            return each
        lots = each.lots or (order[3] if each.acquired is None else "")
        return each._replace(refers_to=order[0], lots=lots)

    return [fill(n, each) if each.type in ("buy", "sell") else each for n, each in enumerate(rows)]


def _latest(
    orders: Sequence[tuple[str, str, str, str, int, int]], date: int
) -> tuple[str, ...] | None:
    place = bisect_right(orders, date, key=lambda order: order[4])
    if place and date <= orders[place - 1][5] + ORDER_LIFE:
        return orders[place - 1][:4]
    return None
