"""Keeping the accounts of one owner from washing each other's losses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from hilotrack.accounts.tax.settings import trade_sources
from hilotrack.live.roster import AccountJob, Entry
from hilotrack.live.tickets import Ticket
from hilotrack.market.reading.names import key

_COLUMNS = ["date", "account", "ticker", "side", "shares"]


def waits_for(name: str) -> str:
    """Word the error of an account whose owner has another that failed."""
    return f"It could make a wash sale with {name}, which has the same owner and failed. Mend that."


def waiting(entries: Sequence[Entry], done: Collection[str]) -> list[Entry]:
    """Fail the other accounts of a taxed owner, while one of them cannot be read."""
    taxed = {key(entry.owner) for entry in entries if entry.taxed and entry.owner}
    unread = {key(e.owner): e.name for e in entries if e.error and key(e.owner) in taxed}
    return [
        entry._replace(job=None, error=waits_for(unread[key(entry.owner)]))
        if entry.job and entry.name not in done and key(entry.owner) in unread
        else entry
        for entry in entries
    ]


def heeding(
    jobs: Sequence[AccountJob], household: Sequence[AccountJob], done: Mapping[str, Ticket]
) -> list[AccountJob]:
    """Tell some jobs of a household's purchases, recent losses, and orders that are `done`.

    The taxable accounts go first, so that the others know what not to buy.
    """
    if len(household) < 2 or not any(job.given.tax for job in household):
        return list(jobs)
    known = [*_trades(household, done), *_stated_trades(household)]
    blocked = frozenset(t for job in household if job.name in done for t in done[job.name].blocked)
    told = (job._replace(owners_trades=known, blocked=blocked) for job in jobs)
    return sorted(told, key=lambda job: not job.given.tax)


def _stated_trades(household: Sequence[AccountJob]) -> Iterator[Any]:
    """Yield each account's `recent_trades`. A list that only one has is taken to be its own."""
    sources: dict[int, Any] = {}
    users = defaultdict(list)
    for job in household:
        for source in trade_sources(job.own_trades):
            sources[id(source)] = source
            users[id(source)].append(job.name)
    for identity, source in sources.items():
        if len(users[identity]) == 1 and isinstance(source, pd.DataFrame) and "account" in source:
            source = source.replace({"account": {"": users[identity][0]}})
        yield source


def _trades(household: Sequence[AccountJob], done: Mapping[str, Ticket]) -> Iterator[pd.DataFrame]:
    rows = []
    for job in household:
        lots = (row for row in job.export.rows if row.acquired is not None and row.shares > 0)
        rows += [(lot.acquired, job.name, lot.ticker, "buy", lot.shares) for lot in lots]
        if ticket := done.get(job.name):
            date = pd.Timestamp(ticket.figures["date"])
            rows += [
                (date, job.name, each.ticker, each.side, each.shares) for each in ticket.orders
            ]
        if job.export.tax_carried:
            yield job.export.tax_carried[1].replace({"account": {"": job.name}})
        elif record := job.export.record:  # an untaxed run leaves no dated lots
            date = pd.Timestamp(record["settings"].get("as_of") or record["date"])
            for each in record["positions"]:
                if (added := each["shares_after"] - each["shares_before"]) > 0:
                    rows.append((date, job.name, each["ticker"], "buy", added))
    yield pd.DataFrame(rows, columns=_COLUMNS).astype({"date": "datetime64[us]"})
