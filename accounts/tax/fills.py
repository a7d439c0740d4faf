"""Finding, in a broker's history, the fills of orders that a ledger has already taken as filled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from hilotrack.accounts.tax.reported import SAME_SHARES, TradeKey, by_trade, total_shares
from hilotrack.accounts.transactions import Transaction

ORDERED = "order"
"""The `refers_to` of a reported trade that is really an earlier run's order."""
_FILL_DAYS = 7
"""An order that was taken to be filled on its own day may really be filled so much later."""


def beside(reported: Sequence[Transaction], own: Iterable[Transaction]) -> list[Transaction]:
    """Return the reported trades, less the shares that an order already stands for.

    A fill that came later than its order keeps its date, from which the wash-sale days count.
    """
    if not reported:
        return []
    orders = by_trade(each for each in own if each.type in ("buy", "sell"))
    kept, history = [], {}
    for key, rows in by_trade(reported).items():
        if rows[0].refers_to != ORDERED:
            history[key] = rows
        elif key not in orders:
            orders[key] = rows
            kept += rows

    unfilled = defaultdict(float, {key: total_shares(rows) for key, rows in orders.items()})
    unexplained = {key: total_shares(rows) for key, rows in history.items()}
    for delay in range(_FILL_DAYS + 1):
        for key, rows in history.items():
            order: TradeKey = (*key[:3], key[3] - delay)
            if (filled := min(unexplained[key], unfilled[order])) > 0:
                unexplained[key] -= filled
                unfilled[order] -= filled
                kept += _dates_of(rows, filled, order[3]) if delay else []
    for key, rows in history.items():
        if unexplained[key] > SAME_SHARES:
            kept += (_part(each, unexplained[key] / total_shares(rows)) for each in rows)
    return kept


def _dates_of(rows: list[Transaction], shares: float, ordered: int) -> Iterator[Transaction]:
    """Yield a late fill as a purchase that names its order's date, or a sale with no result."""
    if rows[0].type == "reported_buy":
        yield rows[0]._replace(shares=shares, acquired=ordered)
    elif any(each.cost is None or each.cost > each.amount for each in rows):
        yield rows[0]._replace(type="reported_sale", shares=shares, amount=0.0, cost=None)


def _part(trade: Transaction, part: float) -> Transaction:
    cost = None if trade.cost is None else part * trade.cost
    return trade._replace(shares=part * trade.shares, amount=part * trade.amount, cost=cost)
