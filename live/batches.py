"""Running accounts' jobs: in this process, on joblib's processes, or on a Dask cluster."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from hilotrack.core.errors import error_text
from hilotrack.core.tables import Table, framed
from hilotrack.core.threads import one_thread
from hilotrack.core.workers import map_on_cluster, map_on_this_machine
from hilotrack.live.households import waits_for
from hilotrack.live.opening import Owners
from hilotrack.live.planning import plan_account
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import AccountJob
from hilotrack.live.tickets import Ticket, contents, input_key
from hilotrack.live.trading_day import TradingDay
from hilotrack.market.market import Market

_LARGEST_BATCH = 50

Household = list[AccountJob]
"""The accounts of one owner. They run in their order, in one batch."""
AccountOutcomes = dict[str, Ticket | str]
"""By account: its ticket, or its error."""


class Shared(NamedTuple):
    """What every batch needs. `pack` turns a result into what is sent back of it."""

    market: Market
    as_of: date
    pack: Callable[[Rebalance], Any]


def run_households(
    shared: Shared, households: Sequence[Household], jobs: int, scheduler: str | None
) -> Iterator[tuple[str, Ticket | str]]:
    """Yield each account's outcome as its batch ends."""

    def batches(workers: int) -> list[Sequence[Household]]:
        size = min(_LARGEST_BATCH, math.ceil(len(households) / workers))
        return [households[start : start + size] for start in range(0, len(households), size)]

    if households and jobs != 1 and not scheduler:
        # The first builds the market's arrays, which all the processes then share.
        yield from _run_batch(shared, households[:1]).items()
        households = households[1:]
    if not households:
        return
    if scheduler:
        light = shared._replace(market=replace(shared.market))  # each worker builds the arrays
        ends = map_on_cluster(_run_batch, light, batches, scheduler, if_fatal=_all_failed)
    else:
        ends = map_on_this_machine(_run_batch, shared, batches, jobs)
    for outcomes in ends:
        yield from outcomes.items()


def _run_batch(shared: Shared, households: Sequence[Household]) -> AccountOutcomes:
    day = TradingDay(shared.market, shared.as_of)
    with one_thread():
        return dict(end for each in households for end in _run_household(shared, day, each).items())


def _run_household(shared: Shared, day: TradingDay, household: Household) -> AccountOutcomes:
    """An account may have to sell at a loss what an earlier one bought. Then none may buy it."""
    blocked = frozenset[str]()
    while True:
        outcomes, washing = _run_in_order(shared, day, household, blocked)
        if washing <= blocked:
            return outcomes
        blocked |= washing


def _run_in_order(
    shared: Shared, day: TradingDay, household: Household, blocked: frozenset[str]
) -> tuple[AccountOutcomes, set[str]]:
    """Return the outcomes, and the stocks whose purchase washes a later account's loss."""
    outcomes: AccountOutcomes = {}
    trades, bought, washing = list[Table](), set[str](), set[str]()
    for place, job in enumerate(household):
        try:
            known = [*job.owners_trades, *map(framed, trades)]
            owners = Owners(job.name, known, blocked | job.blocked)
            result = plan_account(day, job.strategy, job.given, job.export, job.volume_left, owners)
            figures, tables = contents(result)
            ticket = Ticket.of(figures, tables, input_key(shared.market, job), shared.pack(result))
        except Exception as error:
            outcomes[job.name] = error_text(error)
            if job.given.tax:
                outcomes |= {later.name: waits_for(job.name) for later in household[place + 1 :]}
                break
        else:
            if job.given.tax:
                trades.append(tables["recent_trades"])
                events = tables["events"]
                washing |= bought.intersection(events["ticker"][events["kind"] == "wash sale"])
            bought.update(order.ticker for order in ticket.orders if order.side == "buy")
            blocked |= ticket.blocked
            outcomes[job.name] = ticket
    return outcomes, washing


def _all_failed(households: Sequence[Household], error: Exception) -> AccountOutcomes:
    return {job.name: error_text(error) for household in households for job in household}
