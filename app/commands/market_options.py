"""The options that say where the market is and how its files are read."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import hilotrack
from hilotrack.commands.output import Command, names, note, options

if TYPE_CHECKING:
    from hilotrack.importers import ReadOptions
    from hilotrack.market.market import Market


def _column_map(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as FIELD=HEADER, such as close=PX_LAST.")
    return dict(pair.split("=", 1) for pair in pairs)


def _file(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="FILE", help=text)


_READING = {
    "columns": click.option(
        "--column",
        "columns",
        metavar="FIELD=HEADER",
        multiple=True,
        callback=_column_map,
        help="Name a column that is not recognised, such as close=Kurs. Repeatable.",
    ),
    "profile": click.option(
        "--profile",
        metavar="NAME|FILE",
        multiple=True,
        help="What the columns and words of a layout that is not recognised mean. Repeatable.",
    ),
    "dayfirst": click.option(
        "--dayfirst/--monthfirst",
        default=None,
        help="How to read 03/04/2020 in a file that does not show which is meant.",
    ),
    "decimal": click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        metavar="MARK",
        help="The decimal mark, . or , in a file that does not show it.",
    ),
    "encoding": click.option(
        "--encoding", metavar="NAME", help="Encoding of text files, such as gbk.  [default: utf-8]"
    ),
}
trust_option = click.option("--trust-prices", is_flag=True, help="Take suspect moves as real.")
_MARKET = {
    "index": click.option(
        "--index",
        metavar="FILE|TICKER",
        help="The index: a file of levels or returns, or one of the tickers in PRICES. "
        "Without it, the index is built from --index-weights or --market-caps.",
    ),
    "members": _file("--members", "When each stock was in the index: ticker, start, end."),
    "sectors": _file("--sectors", "The sector of each stock: ticker, sector."),
    "index_weights": click.option(
        "--index-weights",
        metavar="FILE|equal",
        help="True index weights: date, ticker, weight; or a fund's holdings, or a folder of them.",
    ),
    "market_caps": _file("--market-caps", "Market values, as weights: date, ticker, market_cap."),
    "index_kind": click.option(
        "--index-kind",
        type=click.Choice(["price", "total"], case_sensitive=False),
        help="Whether the index leaves dividends out or includes them.  [default: from the data]",
    ),
    "splits": _file(
        "--splits", "Splits that the prices are not adjusted for: date, ticker, ratio."
    ),
    "groups": _file("--groups", "Each stock's currency, country or other groups: a column each."),
    "fx": click.option(
        "--fx",
        metavar="FILE",
        multiple=True,
        callback=lambda _, __, files: files[0] if len(files) == 1 else list(files) or None,
        help="Exchange rates, from the ECB, FRED or Yahoo, or a folder of them. Repeatable.",
    ),
    "currency": click.option("--currency", metavar="CODE", help="The account's, such as EUR."),
    "index_currency": click.option(
        "--index-currency", metavar="CODE", help="The index's, if it is not the account's."
    ),
    "caps_currency": click.option(
        "--caps-currency", metavar="CODE|local", help="That of --market-caps, in a global market."
    ),
    "exclude": click.option(
        "--exclude",
        metavar="TICKERS",
        multiple=True,
        callback=names,
        help="Leave out these stocks, such as RWE.DE,LIN.DE.",
    ),
    "trust_prices": trust_option,
}


def _take(arguments: dict[str, Any], group: dict[str, Any]) -> dict[str, Any]:
    """Remove a group's options, and give those that the user set."""
    taken = {name: arguments.pop(name) for name in group}
    return {
        name: value
        for name, value in taken.items()
        if value or (name == "dayfirst" and value is not None)
    }


def _reader(settings: dict[str, Any]) -> Callable[[], ReadOptions]:
    def reading() -> ReadOptions:
        from hilotrack.importers import ReadOptions

        return ReadOptions(**settings)

    return reading


def reading_options(command: Command) -> Command:
    """Add the reading options. The command gets `reading`, a function that gives them."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        reading = _reader(_take(arguments, _READING))
        return command(reading=reading, **arguments)

    return options(*_READING.values())(run)


def market_arguments(required: bool, metavar: str | None = None) -> Callable[[Command], Command]:
    """Add PRICES and the market and reading options, under the names that `load` has for them."""
    prices = click.argument("prices", required=required, metavar=metavar)
    return options(prices, *_MARKET.values(), *_READING.values())


def market_options(required: bool, has_argument: bool = True) -> Callable[[Command], Command]:
    """Add PRICES and its options. The command gets the functions `open_market` and `reading`.

    Without the argument, the command must have an option `--prices`.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(prices: str | None, **arguments: Any) -> Any:
            market, reading = _take(arguments, _MARKET), _take(arguments, _READING)
            if prices is None and market:
                flag = next(iter(market)).replace("_", "-")
                raise click.UsageError(f"--{flag} needs PRICES: name the file or folder of prices.")
            return command(
                open_market=lambda: _open(prices, market | reading),
                reading=_reader(reading),
                **arguments,
            )

        if has_argument:
            return market_arguments(required)(run)
        return options(*_MARKET.values(), *_READING.values())(run)

    return decorate


def _open(prices: str | None, settings: dict[str, Any]) -> Market:
    if prices is None:
        note("No PRICES given: using the built-in simulated market.")
        return hilotrack.simulate_market()
    return hilotrack.load(prices, **settings)
