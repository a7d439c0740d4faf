"""One day's orders for many accounts."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import reduced
from hilotrack.core.notices import Severity, severity_of
from hilotrack.core.progress import progress_bar
from hilotrack.core.results import provenance
from hilotrack.live.accounts_result import Rebalances
from hilotrack.live.batches import AccountOutcomes, Shared, run_households
from hilotrack.live.blocks import block_table, rationed
from hilotrack.live.folder_names import folder_name
from hilotrack.live.households import waiting
from hilotrack.live.instructions import Instructions
from hilotrack.live.refusals import current_market
from hilotrack.live.roster import OWN, AccountJob, Entry
from hilotrack.live.store import Store
from hilotrack.live.tickets import FIGURES, Ticket, input_key
from hilotrack.live.trading_day import TradingDay
from hilotrack.market.market import Market, checked_market
from hilotrack.strategies.building import check_names

_STORED_TOGETHER = 50
_CHANGED = "Its input has changed since an earlier run, and so would its orders."


class Workers(NamedTuple):
    """Where a batch runs."""

    jobs: int = 1
    scheduler: str | None = None
    progress: bool = False


def trading_day(market: Market, settings: Mapping[str, Any]) -> TradingDay:
    """Check a batch's common settings, and return the day that they name."""
    check_names(settings, Instructions)
    if misplaced := [name for name in OWN if name in settings]:
        raise InputError(f"With many accounts, {listed(misplaced)} must be a column of a table.")
    dating = Instructions(**{n: settings[n] for n in ("as_of", "max_age") if n in settings})
    as_of = dating.as_of or date.today()
    return TradingDay(current_market(checked_market(market), as_of, dating.max_age), as_of)


class Batch:
    """One day's entries, and the tickets that `store` already has for that day."""

    def __init__(self, day: TradingDay, entries: list[Entry], store: Store) -> None:
        self._day, self._store = day, store
        self.earlier = store.earlier(day.market.dates[-1], [entry.name for entry in entries])
        self.entries = waiting(_without_renamed(day.market, entries, self.earlier), self.earlier)

    def plan(self, workers: Workers) -> Iterator[tuple[str, Ticket | str]]:
        """Yield the ticket or the error of each account that has none yet, or has new input."""
        if workers.jobs == 0:
            raise InputError("--jobs must be at least 1, or -1 for all cores.")
        market, earlier = self._day.market, self.earlier
        jobs = [entry.job for entry in self.entries if entry.job and entry.job.standing is None]
        new = [job for job in jobs if job.name not in earlier]
        changed = [
            job
            for job in jobs
            if job.name in earlier
            if earlier[job.name].key != input_key(market, job)
        ]
        if done := len(jobs) - len(new) - len(changed):
            logging.getLogger("hilotrack").info(f"Resuming: {done:,} accounts are done.")
        # Orders that stand bind the new accounts, whatever their own new input would now give.
        yield from self._run(changed, earlier, workers)
        outcomes = self._run(new, earlier, workers)
        if not any(job.given.max_participation for job in new):
            yield from outcomes
            return
        first = dict(outcomes)  # nothing is final until all are known
        alone = {name: each for name, each in first.items() if isinstance(each, Ticket)}
        standing = [e.job.standing for e in self.entries if e.job and e.job.standing]
        settled = [*(each.orders for each in earlier.values()), *standing]
        again = rationed(market.history, [j for j in new if j.name in alone], alone, settled)
        yield from (first | dict(self._run(again, alone | earlier, workers))).items()

    def finish(
        self,
        outcomes: Iterable[tuple[str, Ticket | str]],
        settings: dict[str, Any],
        expects_holdings: bool,
    ) -> Rebalances:
        """Give the new tickets to the store, and sum up. `settings` are for the record."""
        ends = _stored(outcomes, self.earlier, self._store)
        errors = {name: end for name, end in ends.items() if isinstance(end, str)}
        tickets = self.earlier | {n: end for n, end in ends.items() if isinstance(end, Ticket)}
        table = _account_table(self.entries, tickets, errors, expects_holdings)
        return self._store.finished(*_totals(self._day.market, table, tickets, settings), tickets)

    def _run(
        self, jobs: Sequence[AccountJob], done: Mapping[str, Ticket], workers: Workers
    ) -> Iterator[tuple[str, Ticket | str]]:
        if jobs:
            shared = Shared(self._day.market, self._day.as_of, self._store.pack)
            households = _households(self.entries, jobs, done)
            ends = run_households(shared, households, workers.jobs, workers.scheduler)
            yield from progress_bar(ends, "Accounts", workers.progress, len(jobs))


def _stored(
    outcomes: Iterable[tuple[str, Ticket | str]], earlier: Mapping[str, Ticket], store: Store
) -> AccountOutcomes:
    """Store the new tickets as they arrive. One that differs from an earlier one is an error."""
    ends: AccountOutcomes = {}
    arriving = iter(outcomes)
    while some := list(islice(arriving, _STORED_TOGETHER)):
        new = {}
        for name, outcome in some:
            if isinstance(outcome, str):
                ends[name] = outcome
            elif name in earlier:
                ends[name] = earlier[name] if outcome.orders == earlier[name].orders else _CHANGED
            else:
                new[name], ends[name] = outcome, outcome._replace(content=None)
        ends |= store.add(new)
    return ends


def _without_renamed(
    market: Market, entries: list[Entry], tickets: Mapping[str, Ticket]
) -> list[Entry]:
    """Fail an account that has earlier orders under another name, since it would trade twice."""
    gone = tickets.keys() - {entry.name for entry in entries if entry.listed}
    twins = {mark: name for name in gone for mark in (reduced(name), tickets[name].key)}

    def checked(entry: Entry) -> Entry:
        if not entry.job or entry.name in tickets:
            return entry
        inputs = input_key(market, entry.job) if entry.job.export.rows else entry.name
        if twin := twins.get(reduced(entry.name)) or twins.get(inputs):
            error = f"It seems to be {twin!r}, which has orders from an earlier run. Name it so."
            return entry._replace(job=None, error=error)
        return entry

    return [*map(checked, entries)] if gone else entries


def _households(
    entries: Sequence[Entry], jobs: Iterable[AccountJob], done: Mapping[str, Ticket]
) -> list[list[AccountJob]]:
    """Group jobs by taxed owner, beside that owner's accounts whose orders stand.

    The taxable accounts go first, so that the others know what not to buy.
    """
    running = {job.name: job for job in jobs}
    taxed = {entry.job.owner for entry in entries if entry.job and entry.job.given.tax} - {""}
    households = defaultdict(list)
    for job in (entry.job for entry in entries if entry.job):
        if job.name in running:
            job = running[job.name]
        elif job.standing is None:
            orders = done[job.name].orders if job.name in done else ()
            job = job._replace(standing=orders)
        households[job.owner if job.owner in taxed else (job.name,)].append(job)
    return [
        sorted(household, key=lambda job: not job.given.tax)
        for household in households.values()
        if any(job.name in running for job in household)
    ]


def _account_table(
    entries: Sequence[Entry],
    tickets: Mapping[str, Ticket],
    errors: Mapping[str, str],
    expects_holdings: bool,
) -> pd.DataFrame:
    names = {entry.name for entry in entries}
    dropped = [Entry(name, listed=False) for name in sorted(tickets.keys() - names)]
    rows = []
    for entry in (*entries, *dropped):
        ticket, error = tickets.get(entry.name), errors.get(entry.name, entry.error)
        figures = ticket.figures if ticket else {"events": {}}
        attention = [kind for kind in figures["events"] if severity_of(kind) > Severity.ROUTINE]
        attention.sort(key=severity_of, reverse=True)
        if entry.job and expects_holdings and not entry.job.export.rows:
            attention.insert(0, "no holdings")
        if entry.attention and not ticket:
            attention.insert(0, entry.attention)
        if ticket and not entry.listed:
            attention, error = ["only in an earlier run", *attention], ""
        elif ticket and error and entry.job and entry.job.booked:
            error += " To plan it again, cancel any that are open, and choose another --out."
        elif ticket and error:
            error += " The earlier orders stand. If they were not sent, choose another --out."
        rows.append(
            {
                "account": entry.name,
                "owner": entry.owner,
                "status": "failed" if error else "attention" if attention else "ok",
                "attention": ", ".join(attention),
                "error": error,
                **{name: figures.get(name) for name in FIGURES},
                "folder": folder_name(entry.name) if ticket else "",
            }
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(FIGURES, float))


def _totals(
    market: Market, table: pd.DataFrame, tickets: Mapping[str, Ticket], settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    names = sorted(tickets)  # the sums do not depend on which batch ended first
    blocks = block_table(tickets[name] for name in names)
    traded = blocks.groupby("side")["value"].sum().round(2)
    digest = hashlib.sha256(repr([tickets[name].key for name in names]).encode()).hexdigest()
    table = table.fillna({"orders": 0}).astype({"orders": int})
    figures = {
        "date": f"{market.dates[-1]:%Y-%m-%d}",
        "count": len(table),
        "failed": int(table["status"].eq("failed").sum()),
        "attention": int(table["status"].eq("attention").sum()),
        "value": round(float(table["value"].sum()), 2),
        "orders": int(table["orders"].sum()),
        "sales": float(traded.get("sell", 0)),
        "purchases": float(traded.get("buy", 0)),
        "fees": round(float(table["fees"].sum()), 2),
        "market": market.name,
        "events": dict(Counter(kind for name in names for kind in tickets[name].figures["events"])),
        "currency": market.currency,
        **provenance("rebalance-accounts", settings, digest),
    }
    return figures, {"accounts": table, "blocks": blocks}
