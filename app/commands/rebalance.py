"""`hilotrack rebalance`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hilotrack
from hilotrack.commands import setting_options as settings
from hilotrack.commands.book import open_book
from hilotrack.commands.market_options import market_options
from hilotrack.commands.output import (
    deliver,
    json_option,
    note,
    order_format_option,
    out_option,
    show,
)
from hilotrack.commands.processes import starting


@click.command("rebalance")
@market_options(required=True)
@click.option("--strategy", default="sparse", metavar="NAME|FILE", help=settings.STRATEGY_HELP)
@settings.holdings_options
@click.option("--holdings-date", metavar="DATE", help="When those share counts were true.")
@click.option("--cash", type=float, metavar="X", help="Cash, unless the holdings show it.")
@click.option("--deposit", type=float, metavar="X", help="Money coming in, on top of --cash.")
@click.option("--withdraw", type=float, metavar="X", help="Money to raise and take out.")
@click.option("--as-of", metavar="DATE", help="Trade as of this date.  [default: today]")
@click.option("--max-age", type=int, metavar="N", help="Weekdays the prices may lag.  [default: 3]")
@click.option("--allow-short", is_flag=True, default=None, help="Accept short positions.")
@settings.setting_options(*settings.STRATEGY, *settings.TRADING)
@click.option("--accounts", metavar="FILE", help="Many accounts: account, cash, and any setting.")
@click.option("--book", metavar="FILE", help="Plan a book. --accounts then has the day's requests.")
@order_format_option
@click.option("--html", is_flag=True, help="With --accounts, write each one's report.html too.")
@click.option("--jobs", type=int, metavar="N", help="Processes for --accounts; -1 for all cores.")
@click.option("--scheduler", metavar="ADDRESS", help="Run --accounts on this Dask cluster.")
@out_option(required=True)
@json_option
def command(
    open_market: Callable[[], Any],
    reading: Callable[[], Any],
    strategy: str,
    holdings: str | None,
    accounts: str | None,
    book: str | None,
    order_format: str,
    html: bool,
    jobs: int | None,
    scheduler: str | None,
    out: Path,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Turn a strategy into today's orders, for one account or many.

    An earlier order list in --out is never replaced. If some of many accounts fail, the status
    is 1, and the same command redoes only those.
    """
    given = settings.given(arguments, reading)
    given.update(holdings=holdings, read_options=reading())
    if accounts is None and book is None:
        if "cash" not in given and holdings is None:
            raise click.UsageError("Give --cash for one account, or --accounts or --book for many.")
        if jobs is not None or scheduler:
            raise click.UsageError("--jobs and --scheduler need --accounts or --book.")
        deliver(hilotrack.rebalance(open_market(), strategy, **given), out, as_json, order_format)
        return
    given.update(html=html, jobs=1 if jobs is None else jobs, scheduler=scheduler)
    given.update(out=out, order_format=order_format, progress=True)
    with starting(given["jobs"], scheduler, "hilotrack.many_accounts"):
        market = open_market()
    if book is None:
        result = hilotrack.rebalance_accounts(market, accounts, strategy, **given)
    else:
        booked = open_book(book, reading)
        result = hilotrack.rebalance_accounts(market, booked, strategy, requests=accounts, **given)
    note(f"Wrote {out}")
    show(summary := result.summary(), as_json)
    if summary["failed"]:
        click.get_current_context().exit(1)
