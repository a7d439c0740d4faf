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
from hilotrack.live.owners_day import OwnersDay
from hilotrack.live.paper_trading import Traded, as_trades, trade_on_paper
from hilotrack.live.planning import result_of
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import AccountJob
from hilotrack.live.tickets import Ticket, input_key, ticket_of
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
    at_fault = None
    try:
        openings = []
        for job in jobs:
            at_fault = job.name
            openings.append(Opening(day, job))
        at_fault = None
        household = Household(openings)
        ledger, unplanned = household.ledger(), [e for e in openings if e.job.standing is None]
        for opening in unplanned:
            at_fault = opening.name
            household.check(opening, ledger)
    except Exception as error:
        return {
            job.name: error_text(error) if at_fault in (None, job.name) else waits_for(at_fault)
            for job in jobs
            if job.standing is None
        }

    blocked = frozenset[str]()
    while True:
        owners_day = _with_standing_orders(ledger, jobs, day.today)
        known = len(ledger.washes.found)
        plans, outcomes = _plan_in_order(unplanned, owners_day, blocked)
        washing = {
            wash.ticker
            for wash in ledger.washes.found[known:]
            if wash.bought >= day.today and wash.account != wash.sale.account
        }
        if washing <= blocked:
            break
        ledger, blocked = household.ledger(), blocked | washing

    owners_trades = household.as_reported(ledger, owners_day.trades)
    for opening, done in plans:
        try:
            result = result_of(opening, household, done, owners_trades)
            key, packed = input_key(shared.market, opening.job), shared.pack(result)
            outcomes[opening.name] = ticket_of(result, key, packed)
        except Exception as error:
            outcomes[opening.name] = error_text(error)
    return outcomes


def _with_standing_orders(ledger: Ledger, jobs: Sequence[AccountJob], today: int) -> OwnersDay:
    owners_day = OwnersDay(ledger, today)
    for job in jobs:
        if job.standing:
            owners_day.turn_to(job.name)
            ledger.post(trades := as_trades(job.standing, job.name, today))
            owners_day.add(trades)
    return owners_day


def _plan_in_order(
    openings: Sequence[Opening], owners_day: OwnersDay, blocked: frozenset[str]
) -> tuple[list[tuple[Opening, Traded]], AccountOutcomes]:
    """Return the plans and the errors. If a taxed account fails, the later ones wait for it."""
    plans: list[tuple[Opening, Traded]] = []
    errors: AccountOutcomes = {}
    for place, opening in enumerate(openings):
        owners_day.turn_to(opening.name)
        try:
            done = trade_on_paper(opening, owners_day.ledger, opening.mandate, blocked)
            plans.append((opening, done))
            owners_day.add(done.account.transactions())
        except Exception as error:
            errors[opening.name] = error_text(error)
            if opening.given.tax:
                errors |= {later.name: waits_for(opening.name) for later in openings[place + 1 :]}
                break
    return plans, errors


def _all_failed(households: Sequence[OwnersJobs], error: Exception) -> AccountOutcomes:
    return {
        job.name: error_text(error) for jobs in households for job in jobs if job.standing is None
    }
