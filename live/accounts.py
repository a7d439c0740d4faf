"""One day's orders for many accounts."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any

import pandas as pd

from hilotrack.core.errors import InputError, RunError
from hilotrack.core.notices import Severity, severity_of
from hilotrack.core.progress import progress_bar
from hilotrack.core.results import provenance
from hilotrack.core.settings import describe
from hilotrack.live.accounts_result import Rebalances
from hilotrack.live.batches import AccountOutcomes, Shared, run_households
from hilotrack.live.blocks import block_table, rationed
from hilotrack.live.exports import reduced
from hilotrack.live.households import heeding, waiting
from hilotrack.live.instructions import Instructions
from hilotrack.live.refusals import current_market
from hilotrack.live.roster import AccountJob, Entry, read_roster
from hilotrack.live.store import Store, folder_name
from hilotrack.live.tickets import FIGURES, Ticket, input_key
from hilotrack.live.trading_day import TradingDay
from hilotrack.market import reading
from hilotrack.market.market import Market, checked_market
from hilotrack.market.reading.names import key
from hilotrack.strategies.building import StrategyLike, check_names, label_of

_WRITERS = 8  # a folder waits longer for the disk than it takes to work out
_CHANGED = "Its input has changed since an earlier run, and so would its orders."


def run_accounts(
    market: Market,
    accounts: reading.Source,
    strategy: StrategyLike,
    holdings: reading.Source | None,
    settings: Mapping[str, Any],
    options: reading.ReadOptions,
    store: Store,
    jobs: int,
    scheduler: str | None,
    progress: bool,
) -> Rebalances:
    """Give each account's orders to `store`, unless it has them already, and sum them up."""
    check_names(settings, Instructions)
    if jobs == 0:
        raise InputError("--jobs must be at least 1, or -1 for all cores.")
    dating = Instructions(cash=0, **{n: settings[n] for n in ("as_of", "max_age") if n in settings})
    as_of = dating.as_of or date.today()
    day = TradingDay(current_market(checked_market(market), as_of, dating.max_age), as_of)
    market = day.market
    entries = read_roster(accounts, holdings, strategy, settings, day.tickers(market), options)
    tickets = store.earlier(market.dates[-1], [entry.name for entry in entries])
    entries = waiting(_without_renamed(market, entries, tickets), tickets)
    left = [
        entry
        for entry in entries
        if entry.job
        if entry.name not in tickets or tickets[entry.name].key != input_key(market, entry.job)
    ]
    if done := sum(entry.job is not None for entry in entries) - len(left):
        logging.getLogger("hilotrack").info(f"Resuming: {done:,} accounts are done.")

    def run(
        chosen: Iterable[AccountJob], done: Mapping[str, Ticket]
    ) -> Iterator[tuple[str, Ticket | str]]:
        households = _households(entries, chosen, done)
        ends = run_households(Shared(market, as_of, store.pack), households, jobs, scheduler)
        return iter(progress_bar(ends, "Accounts", progress, sum(map(len, households))))

    todo = [entry.job for entry in left if entry.job]
    outcomes: Iterable[tuple[str, Ticket | str]] = run(todo, tickets)
    if any(job.given.max_participation for job in todo):  # nothing is final until all are known
        first = dict(outcomes)
        alone = {n: t for n, t in first.items() if isinstance(t, Ticket) and n not in tickets}
        free = [job for job in todo if job.name in alone]
        again = rationed(market.history, free, alone, tickets.values())
        outcomes = (first | dict(run(again, {**alone, **tickets}))).items()
    ends = _stored(outcomes, tickets, store)
    errors = {name: end for name, end in ends.items() if isinstance(end, str)}
    tickets |= {name: end for name, end in ends.items() if isinstance(end, Ticket)}
    table = _account_table(entries, tickets, errors, holdings is not None)
    recorded = {"strategy": label_of(strategy)} | describe(settings)
    return store.finished(*_totals(market, table, tickets, recorded), tickets)


def _stored(
    outcomes: Iterable[tuple[str, Ticket | str]], earlier: Mapping[str, Ticket], store: Store
) -> AccountOutcomes:
    """Store each new ticket as it arrives. One that differs from an earlier one is an error."""

    def keep(name: str, outcome: Ticket | str) -> Ticket | str:
        if isinstance(outcome, str):
            return outcome
        if name in earlier:
            return earlier[name] if outcome.orders == earlier[name].orders else _CHANGED
        try:
            store.add(name, outcome)
        except (InputError, RunError) as error:
            return str(error)
        return outcome._replace(content=None)

    with ThreadPoolExecutor(_WRITERS) as writers:
        ends = {name: writers.submit(keep, name, outcome) for name, outcome in outcomes}
    return {name: end.result() for name, end in ends.items()}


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
    owners = {entry.name: key(entry.owner) for entry in entries}
    households, whole = defaultdict(list), defaultdict(list)
    for job in jobs:
        households[owners[job.name] or (job.name,)].append(job)
    for entry in entries:
        if entry.job:
            whole[owners[entry.name] or (entry.name,)].append(entry.job)
    running = {job.name for household in households.values() for job in household}
    done = {name: ticket for name, ticket in done.items() if name not in running}
    return [heeding(some, whole[owner], done) for owner, some in households.items()]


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
        if ticket and not entry.listed:
            attention, error = ["only in an earlier run", *attention], ""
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
        "runs": 1,
        **provenance("rebalance-accounts", settings, digest),
    }
    return figures, {"accounts": table, "blocks": blocks}
