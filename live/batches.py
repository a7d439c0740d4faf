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
from hilotrack.live.planning import Owners, plan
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
        return dict(end for each in households for end in _run_household(shared, day, each))


def _run_household(
    shared: Shared, day: TradingDay, household: Household
) -> Iterator[tuple[str, Ticket | str]]:
    trades, blocked = list[Table](), set[str]()
    for place, job in enumerate(household):
        try:
            known = [*job.owners_trades, *map(framed, trades)]
            owners = Owners(job.name, known, blocked | job.blocked)
            result = plan(day, job.strategy, job.given, job.export, job.volume_left, owners)
            figures, tables = contents(result)
            ticket = Ticket.of(figures, tables, input_key(shared.market, job), shared.pack(result))
        except Exception as error:
            yield job.name, error_text(error)
            if job.given.tax:
                yield from ((later.name, waits_for(job.name)) for later in household[place + 1 :])
                return
        else:
            trades += [tables["recent_trades"]] if job.given.tax else []
            blocked |= ticket.blocked
            yield job.name, ticket


def _all_failed(households: Sequence[Household], error: Exception) -> AccountOutcomes:
    return {job.name: error_text(error) for household in households for job in household}
