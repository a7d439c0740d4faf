"""The book's orders. Each is open until it is filled, cancelled or expired."""

import re
from collections import defaultdict
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from hilotrack.accounts.lots import lots_text, named_lots
from hilotrack.accounts.transactions import EVERY_ACCOUNT, Transaction
from hilotrack.core.errors import Fault, InputError
from hilotrack.core.tickers import match_tickers
from hilotrack.live.book.replaying import reversed_ids
from hilotrack.live.book.rows import select
from hilotrack.live.book.storage import now
from hilotrack.live.roster import Order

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
    plan: int
    """The same for all the orders that one run gave the account."""
    filled: float
    status: str

    @property
    def rest(self) -> Order:
        """The part that is not filled."""
        order, left = self.order, round(self.order.shares - self.filled, 8)
        value, fee = (round(each * left / order.shares, 2) for each in (order.value, order.fee))
        lots = _without_first(order.lots, self.filled)
        return order._replace(shares=left, value=value, fee=fee, lots=lots)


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
    for id, _, *fields, closes, date, request, plan, closing in database.execute(query, [account]):
        order = Order(*fields)
        status = "filled" if filled[id] > order.shares - _UNFILLED else closing or "open"
        found.append(
            BookedOrder(id, account, order, closes, date, request, plan, filled[id], status)
        )
    return found


def record(
    database: Connection,
    account: str,
    orders: dict[str, Order],
    dates: tuple[int, int],
    request: str,
) -> None:
    """Record new orders, by their ids. `dates` are those of the closes and of the trades."""
    (plan,) = database.execute("SELECT ifnull(max(rowid), 0) FROM orders").fetchone()
    rows = [(id, account, *order, *dates, request, plan) for id, order in orders.items()]
    database.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * 14)})", rows)


def close(database: Connection, orders: Iterable[BookedOrder], status: str) -> None:
    """Record that the rest of some open orders will not be filled."""
    rows = [(each.id, status, now()) for each in orders]
    database.executemany("INSERT INTO closings VALUES (?, ?, ?)", rows)


def has_expired(order: BookedOrder, today: int, heard: int, has_fills: bool) -> bool:
    """Tell whether an order's time is over, and the book has heard from the broker since.

    Time alone is not enough, since its fills may only have been left out of the book. `heard` is
    the date of the last trade or reconciliation, and `has_fills` is for any order of its plan.
    """
    return today >= order.date + ORDER_LIFE and (has_fills or heard > order.date)


def refuse_outdated(database: Connection, booked: BookedOrder) -> None:
    """Refuse an order for shares that a corporate action has changed since."""
    clauses = (
        "WHERE account IN (?, ?) AND date > ? AND ticker = ?"
        " AND type IN ('split', 'merger', 'rename')"
    )
    for each in select(
        database, clauses, booked.account, EVERY_ACCOUNT, booked.closes, booked.order.ticker
    ):
        if each.id not in reversed_ids(database, each.account):
            raise InputError(f"The order {booked.id} is from before the {each}. Cancel it.")


def as_fills(
    database: Connection,
    account: str,
    rows: list[Transaction],
    fault: Fault,
) -> list[Transaction]:
    """Link each trade to the order that it fills. A sale that names no lots takes the order's."""
    query = (
        f"SELECT {', '.join(_Placed._fields)} FROM orders"
        " WHERE account = ? AND closes >= ? ORDER BY closes, rowid"
    )
    named = any(each.refers_to for each in rows)
    since = 0 if named else min(each.date for each in rows) - 4 * ORDER_LIFE
    if not (orders := [_Placed(*row) for row in database.execute(query, [account, since])]):
        return rows
    tickers = {each.ticker for each in rows}
    spelled = match_tickers(tickers, {order.ticker for order in orders}, lambda *_: False)
    by_id, by_trade = {order.id: order for order in orders}, defaultdict(list)
    for order in orders:
        by_trade[order.ticker, order.side].append(order)

    def fill(place: int, each: Transaction) -> Transaction:
        trade = spelled.get(each.ticker, ""), each.type
        order = by_id.get(each.refers_to)
        if order and (order.ticker, order.side) != trade:
            raise fault(place, f"its order, {order.id}, was to {order.side} {order.ticker}")
        if not order and not is_order_id(each.refers_to):
            order = next((one for one in reversed(by_trade[trade]) if one.may_lead_to(each)), None)
        if not order:
            return each
        if order.is_foreign and not each.rate:
            cause = f"it fills an order in {order.currency}, so it needs that currency and its rate"
            raise fault(place, cause)
        lots = each.lots or (order.lots if each.acquired is None else "")
        return each._replace(refers_to=order.id, lots=lots)

    return [fill(n, each) if each.type in ("buy", "sell") else each for n, each in enumerate(rows)]


class _Placed(NamedTuple):
    id: str
    ticker: str
    side: str
    shares: float
    price: float
    value: float
    lots: str
    currency: str
    closes: int
    date: int

    @property
    def is_foreign(self) -> bool:
        """Whether its price is in another currency than its value."""
        return (
            bool(self.currency)
            and abs(self.shares * self.price - self.value) > 0.011 + 1e-6 * self.shares
        )

    def may_lead_to(self, trade: Transaction) -> bool:
        """A trade from before the order fills it only on paper: at its close, or for its shares."""
        is_same = trade.shares == self.shares or abs(trade.price - self.price) < 0.01
        is_on_paper = trade.date >= self.closes and is_same
        return (trade.date >= self.date or is_on_paper) and trade.date <= self.date + ORDER_LIFE


def _without_first(lots: str, shares: float) -> str:
    left = []
    for lot in named_lots(lots) if lots else ():
        if lot.shares - shares > _UNFILLED:
            left.append(lot._replace(shares=lot.shares - shares))
        shares = max(shares - lot.shares, 0.0)
    return lots_text(left)
