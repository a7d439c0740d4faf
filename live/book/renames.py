"""A mandate's lists of names follow the renames that the book knows of."""

from collections.abc import Collection, Mapping
from sqlite3 import Connection

from hilotrack.core.tickers import match_tickers
from hilotrack.live.book.replaying import reversed_ids
from hilotrack.live.book.rows import select
from hilotrack.live.roster import AccountJob
from hilotrack.live.trading_day import TradingDay
from hilotrack.strategies.building import make_strategy
from hilotrack.strategies.setting_files import NAME_LISTS
from hilotrack.strategies.tracker import Tracker


def new_tickers(database: Connection, day: TradingDay) -> dict[str, str]:
    """Return today's ticker for each old one, unless another stock now trades under it."""
    clauses = "INDEXED BY renames WHERE type = 'rename' AND date <= ? ORDER BY date DESC"
    latest: dict[str, str] = {}
    for each in select(database, clauses, day.today):
        if each.id not in reversed_ids(database, each.account):
            latest.setdefault(each.ticker, latest.get(each.new_ticker, each.new_ticker))
    history = day.market.history
    reused = match_tickers(latest, history.names[history.priced[:, -1]])
    return {old: new for old, new in latest.items() if old not in reused}


def with_new_tickers(job: AccountJob, renames: Mapping[str, str]) -> AccountJob:
    """Return a job whose lists, such as `never_hold`, name today's tickers."""

    def updated(names: Collection[str]) -> list[str]:
        old = match_tickers(names, renames)
        return [renames[old[name]] if name in old else name for name in names]

    if not renames:
        return job
    job = job._replace(given=job.given.changed(not_ours=updated(job.given.not_ours)))
    if not isinstance(job.strategy, Tracker):
        return job
    lists = {name: list(getattr(job.strategy.limits, name)) for name in NAME_LISTS}
    changes = {name: new for name, old in lists.items() if (new := updated(old)) != old}
    return job._replace(strategy=make_strategy(job.strategy, **changes))
