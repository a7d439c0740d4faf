"""`hilotrack check`: report how a file is read, and what is wrong with it."""

import atexit
import gc
from pathlib import Path
from typing import Any

import click

import hilotrack
from hilotrack.commands.market_options import market_arguments
from hilotrack.commands.output import deliver, json_option, out_option
from hilotrack.core.errors import InputError, listed


@click.command()
@market_arguments(required=True, metavar="FILE")
@click.option(
    "--kind", help="What FILE is, such as prices, holdings or trades.  [default: from its header]"
)
@out_option()
@json_option
def command(out: Path | None, as_json: bool, **market: Any) -> None:
    """Show how a file of any kind is read, and check it.

    FILE may also be a folder or a glob. Prices are checked for unadjusted splits and other faults,
    and --out writes the suspected splits as a table for --splits. The status is 2 if a run could
    stop.
    """
    # No code of the user's runs, so the last search for cycles, a sixth of the time, finds nothing.
    atexit.register(gc.freeze)
    report = hilotrack.check(**market)
    deliver(report, out, as_json)
    if report.passed:
        return
    if isinstance(report, hilotrack.FileCheck):
        raise report.unknown or InputError(report.summary()["problems"][0])
    found = report.problems.drop_duplicates("ticker")
    places = (f"{p.ticker or p.file} on {p.date:%Y-%m-%d} ({p.kind})" for p in found.itertuples())
    raise InputError(f"The check failed: {listed(places)}.")
