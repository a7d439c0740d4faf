"""Running accounts' jobs: in this process, on joblib's processes, or on a Dask cluster."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from hilotrack.accounts.ledger import Ledger
from hilotrack.core.errors import error_text
from hilotrack.core.threads import one_thread
from hilotrack.core.workers import map_on_cluster, map_on_this_machine
from hilotrack.live.households import Household, waits_for
from hilotrack.live.opening import Opening
from hilotrack.live.paper_trading import as_trades
from hilotrack.live.planning import plan_account
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import AccountJob
from hilotrack.live.tickets import Ticket, contents, input_key
from hilotrack.live.trading_day import TradingDay
from hilotrack.market.market import Market

_LARGEST_BATCH = 50

OwnersJobs = list[AccountJob]
"""The accounts of one owner. They run in their order, in one batch."""
AccountOutcomes = dict[str, Ticket | str]
"""By account: its ticket, or its error."""


class Shared(NamedTuple):
    """What every batch needs. `pack` turns a result into what is sent back of it."""

    market: Market
    as_of: date
    pack: Callable[[Rebalance], Any]


def run_households(
    shared: Shared, households: Sequence[OwnersJobs], jobs: int, scheduler: str | None
) -> Iterator[tuple[str, Ticket | str]]:
    """Yield each account's outcome as its batch ends."""

    def batches(workers: int) -> list[Sequence[OwnersJobs]]:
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


def _run_batch(shared: Shared, households: Sequence[OwnersJobs]) -> AccountOutcomes:
    day = TradingDay(shared.market, shared.as_of)
    with one_thread():
        return dict(end for each in households for end in _run_household(shared, day, each).items())


def _run_household(shared: Shared, day: TradingDay, jobs: Sequence[AccountJob]) -> AccountOutcomes:
    """An account may have to sell at a loss what an earlier one bought. Then none may buy it."""
    openings, culprit = [], None
    try:
        for culprit in jobs:
            openings.append(Opening(day, culprit))
        culprit, household = None, Household(openings)
        ledger = household.ledger()
        for opening in openings:
            if (culprit := opening.job).standing is None:
                household.check(opening, ledger)
    except Exception as error:
        return {
            job.name: waits_for(culprit.name)
            if culprit and culprit is not job
            else error_text(error)
            for job in jobs
            if job.standing is None
        }
    blocked = frozenset[str]()
    while True:
        for job in jobs:
            ledger.post(as_trades(job.standing or (), job.name, day.today))
        known = len(ledger.washes.found)
        outcomes = _run_in_order(shared, openings, household, ledger, blocked)
        washing = {
            wash.ticker
            for wash in ledger.washes.found[known:]
            if wash.bought >= day.today and wash.account != wash.sale.account
        }
        if washing <= blocked:
            return outcomes
        ledger, blocked = household.ledger(), blocked | washing


def _run_in_order(
    shared: Shared,
    openings: Sequence[Opening],
    household: Household,
    ledger: Ledger,
    blocked: frozenset[str],
) -> AccountOutcomes:
    outcomes: AccountOutcomes = {}
    waiting = [each for each in openings if each.job.standing is None]
    for place, opening in enumerate(waiting):
        job = opening.job
        try:
            result = plan_account(opening, household, ledger, blocked)
            key, packed = input_key(shared.market, job), shared.pack(result)
            outcomes[job.name] = Ticket.of(*contents(result), key, packed)
        except Exception as error:
            outcomes[job.name] = error_text(error)
            if job.given.tax:
                outcomes |= {later.name: waits_for(job.name) for later in waiting[place + 1 :]}
                break
    return outcomes


def _all_failed(households: Sequence[OwnersJobs], error: Exception) -> AccountOutcomes:
    return {
        job.name: error_text(error) for jobs in households for job in jobs if job.standing is None
    }
