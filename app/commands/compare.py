"""`hilotrack compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hilotrack
from hilotrack.commands import setting_options as settings
from hilotrack.commands.market_options import market_options
from hilotrack.commands.output import deliver, json_option, out_option


@click.command("compare")
@market_options(required=False)
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    default=["sparse", "interval-lasso", "interval-te", "point-lasso", "point-adaptive"],
    metavar="NAME|FILE",
    help="A preset, FILE.toml or FILE.py:NAME. Give two or more.  [default: every preset]",
)
@settings.setting_options(*settings.STRATEGY, *settings.RUN, *settings.TRADING)
@settings.constant_weights_option
@out_option()
@json_option
def command(
    open_market: Callable[[], Any],
    reading: Callable[[], Any],
    strategies: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Compare strategies on the same dates.

    Each tracking error, and each gap from the first strategy's, gets a confidence interval.
    """
    given = settings.given(arguments, reading)
    deliver(hilotrack.compare(open_market(), strategies, progress=True, **given), out, as_json)
