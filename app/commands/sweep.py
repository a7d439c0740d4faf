"""`hilotrack sweep`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hilotrack
from hilotrack.commands import setting_options as settings
from hilotrack.commands.market_options import market_options
from hilotrack.commands.output import deliver, json_option, names, note, out_option
from hilotrack.commands.processes import starting
from hilotrack.core.stopping import Terminated


@click.command("sweep")
@market_options(required=False)
@click.option(
    "--strategy", multiple=True, callback=names, metavar="NAME|FILE", help=settings.STRATEGY_HELP
)
@settings.setting_options(*settings.STRATEGY, *settings.RUN, *settings.TRADING, lists=True)
@click.option("--jobs", default=1, metavar="N", help="Processes; -1 for all cores.  [default: 1]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option(
    "--walk-forward",
    is_flag=True,
    help="Also backtest following the best setting so far, into OUT/walk_forward.",
)
@click.option(
    "--by", metavar="FIGURE", help="What --walk-forward ranks by.  [default: tracking_error]"
)
@out_option(required=True)
@json_option
def command(
    open_market: Callable[[], Any],
    reading: Callable[[], Any],
    strategy: list[str],
    jobs: int,
    scheduler: str | None,
    walk_forward: bool,
    by: str | None,
    out: Path,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Backtest a grid of settings.

    Any setting takes a list, as in --stocks 5..24 --train 125,250. If a sweep is interrupted, the
    same command resumes it.
    """
    if by and not walk_forward:
        raise click.UsageError("--by needs --walk-forward.")
    lists = settings.given(arguments, reading)
    if strategy:
        lists["strategy"] = strategy
    grid = {name: values for name, values in lists.items() if len(values) > 1}
    grid = grid or {name: values for name, values in lists.items() if name not in ("start", "end")}
    fixed = {name: values[0] for name, values in lists.items() if name not in grid}
    # Beside the folder, which appears only when it is whole.
    checkpoint = out.resolve().with_name(f".{out.resolve().name}.hilotrack-progress")
    with starting(jobs, scheduler, "hilotrack.backtest.sweeps.batches"):
        market = open_market()
    try:
        result = hilotrack.sweep(
            market,
            grid,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            progress=True,
            **fixed,
        )
    except (KeyboardInterrupt, Terminated):
        note("Stopped. The same command resumes the sweep.")
        raise
    if not walk_forward:
        deliver(result, out, as_json)
    else:
        hilotrack.save(result, out)
        note(f"{result.summary()}\n\nWrote {out}")
        deliver(result.walk_forward(by or "tracking_error"), out / "walk_forward", as_json)
    checkpoint.unlink(missing_ok=True)
