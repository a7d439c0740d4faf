"""Many accounts' orders together: their totals, and each account's share of a cap on volume."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.live.roster import AccountJob, Order
from hilotrack.live.tickets import Ticket
from hilotrack.market.history import History
from hilotrack.portfolio.liquidity import traded_values


def block_table(tickets: Iterable[Ticket]) -> pd.DataFrame:
    """Add up orders by ticker and side, sales first. Purchases are not netted against sales."""
    orders = pd.DataFrame([order for each in tickets for order in each.orders], None, Order._fields)
    kinds = {"ticker": str, "side": str, "shares": float, "value": float}
    orders = orders[list(kinds)].astype(kinds)
    sums = orders.groupby(["ticker", "side"], as_index=False).sum().round({"shares": 8, "value": 2})
    sums = sums.sort_values(["side", "ticker"], ascending=[False, True], ignore_index=True)
    return sums.astype({"shares": int}) if (sums["shares"] % 1 == 0).all() else sums


def rationed(
    history: History,
    jobs: Sequence[AccountJob],
    alone: Mapping[str, Ticket],
    settled: Iterable[Sequence[Order]],
) -> list[AccountJob]:
    """Give the jobs that must be done again for the block to meet the lowest of their caps.

    `alone` has the orders that each gave by itself, and `settled` those that cannot change. Sales
    come first, since clients wait for that money. The orders that do not fit are cut in proportion.
    The room in the other stocks is shared in proportion to those cuts, so the block meets the cap
    wherever the money goes.
    """
    caps = np.array([job.given.max_participation or 0.0 for job in jobs])
    if not caps.any():
        return []
    volumes = traded_values(history, np.arange(len(history.names)), len(history.dates) - 1)
    signed = np.array([_values(history, alone[job.name].orders) for job in jobs])
    used = np.abs([*signed[caps == 0], *(_values(history, t) for t in settled)]).sum(axis=0)
    room = (caps[caps > 0].min() * np.nan_to_num(volumes) - used).clip(0)
    signed[caps == 0] = 0
    wanted, allowed = np.abs(signed), np.zeros_like(signed)
    for side in (wanted * (signed < 0), wanted * (signed > 0)):
        total = side.sum(axis=0)
        allowed += side * np.divide(room, total, out=np.ones(len(room)), where=total > room + 0.01)
        room = (room - total).clip(0)
    cuts = (wanted - allowed).sum(axis=1)
    again = []
    for row in np.flatnonzero(cuts > 0).tolist():
        own = allowed[row] + room * cuts[row] / cuts.sum()
        shares = np.nan_to_num(own / (caps[row] * volumes)).clip(0, 1).tolist()
        again.append(jobs[row]._replace(volume_left=dict(zip(history.names, shares, strict=True))))
    return again


def _values(history: History, orders: Sequence[Order]) -> Floats:
    """Give the value bought of each stock, or minus the value sold."""
    known = (order for order in orders if order.ticker in history.places)
    return history.by_position({o.ticker: o.value if o.side == "buy" else -o.value for o in known})
