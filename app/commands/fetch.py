"""`hilotrack fetch`: download prices into a folder, or update one."""

from pathlib import Path

import click

import hilotrack
from hilotrack.commands.output import names, note
from hilotrack.core.errors import RunError


@click.command()
@click.argument("tickers", nargs=-1, callback=names, metavar="[TICKER]...")
@click.option("--index", metavar="TICKER", help="The index, such as ^GSPC.")
@click.option("--start", metavar="DATE", help="The first day, such as 2015-01-01.")
@click.option("--currency", metavar="CODE", help="The account's. Exchange rates are fetched too.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder."
)
def command(
    tickers: list[str], index: str | None, start: str | None, currency: str | None, out: Path
) -> None:
    """Download daily prices from Yahoo Finance.

    To update the folder later, give only --out. If a ticker fails, the others are saved, its
    earlier file is kept, and the status is 1. A delisted stock is no failure.
    """
    from hilotrack.market.fetching import reasons

    apart = " ".join(tickers).split()  # yfinance's users write "AAPL MSFT"
    fetched = hilotrack.fetch(
        apart, index=index, start=start, currency=currency, out=out, progress=True
    )
    if fetched.saved:
        last = max(fetched.saved.values())
        click.echo(f"Saved {len(fetched.saved)} tickers in {out}, up to {last:%Y-%m-%d}.")
    if fetched.ended:
        note(f"These have no new prices, and keep their history:{reasons(fetched.ended)}")
    if fetched.failed:
        raise RunError(
            f"These were not downloaded, and any earlier data is kept:{reasons(fetched.failed)}\n"
            "The next update tries again, except for a new ticker of which Yahoo has no history."
        )
