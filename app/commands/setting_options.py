"""The options that set a strategy, a run and the broker's rules.

An option that is not given is not passed on, so each default lives with its setting. In a sweep,
every option takes a list.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import click

from hilotrack.commands.output import Command, names, options
from hilotrack.core.percent import from_percent


class Scalar(click.ParamType):
    """A number or a truth value where the text is one, and else the text: a word or a file."""

    name = "value"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        for kind in (int, float):
            with suppress(ValueError):
                return kind(value)
        return {"true": True, "false": False}.get(value.lower(), from_percent(value))


class Several(click.ParamType):
    """Values with commas between them. `5..8` stands for 5,6,7,8."""

    name = "list"
    LONGEST_RANGE = 10_000

    def __init__(self, each: click.ParamType) -> None:
        self.each = each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        texts: list[str] = []
        for text in filter(None, map(str.strip, value.split(","))):
            first, _, last = text.partition("..")
            if not (first.isdecimal() and last.isdecimal()):
                texts.append(text)
            elif 0 <= int(last) - int(first) < self.LONGEST_RANGE:
                texts += map(str, range(int(first), int(last) + 1))
            else:
                self.fail(f"{text} must rise, by less than {self.LONGEST_RANGE:,}.", param, ctx)
        if not texts:
            self.fail("it needs at least one value.", param, ctx)
        return [self.each.convert(text, param, ctx) for text in texts]


class Option(NamedTuple):
    """An option for the setting of the same name."""

    flag: str
    kind: click.ParamType
    metavar: str
    help: str
    is_repeatable: bool = False


_COUNT, _NUMBER, _TEXT, _EITHER = click.INT, click.FLOAT, click.STRING, Scalar()
_NOT_SETTINGS = {
    *("market", "strategy", "strategies", "grid", "progress", "jobs", "scheduler", "checkpoint"),
    *("holdings", "not_ours", "read_options", "accounts", "out", "html"),
    *("book", "requests", "order_format"),
}
_NAME_LISTS = ("must_hold", "never_hold", "never_sell", "never_buy")

STRATEGY_HELP = (
    "sparse (the default), interval-lasso, interval-te, point-lasso, point-adaptive, index, "
    "FILE.toml or FILE.py:NAME."
)
STRATEGY = (
    Option("--stocks", _COUNT, "K", "Hold at most this many stocks.  [default: 10]"),
    Option(
        "--target-error", _EITHER, "E", "Hold the fewest stocks predicted to meet E, as in 0.015."
    ),
    Option("--max-weight", _EITHER, "W", "The largest position, such as 0.15."),
    Option(
        "--exposures", _TEXT, "FILE", "The stocks' traits: ticker, perhaps date, a column each."
    ),
    Option("--objective", _TEXT, "NAME", "Weight by another objective, such as downside."),
    Option("--expected-returns", _TEXT, "FILE", "Yearly views: a row a date, a column a ticker."),
    Option("--tracking-budget", _EITHER, "E", "The predicted error to spend on the views."),
    Option("--max-short", _EITHER, "W", "The sum of the short weights: 0.3 for 130/30."),
    Option("--risk-model", _TEXT, "PATH", "A factor model's folder, or a file of covariances."),
    Option("--volatility-target", _EITHER, "V", "Hold cash to keep volatility near V, as in 0.1."),
    Option("--premium", _EITHER, "FILE|M", "Time the market on a dated premium or forecasts.csv."),
    Option("--train", _COUNT, "N", "Returns in each window.  [default: 250]"),
)
RUN = (
    Option("--hold", _EITHER, "N|month|quarter", "Days between decisions.  [default: 21]"),
    Option("--lag", _COUNT, "N", "Days from a decision to its trade.  [default: 1]"),
    Option("--cash-rate", _EITHER, "R|FILE", "Yearly interest on cash, such as 0.03."),
    Option("--debit-rate", _EITHER, "R|FILE", "Yearly interest on debt.  [default: the cash rate]"),
    Option("--withholding", _EITHER, "R|FILE", "Tax on dividends: one rate, or by country."),
    Option("--start", _TEXT, "DATE", "Make the first decision on or after this date."),
    Option("--end", _TEXT, "DATE", "End on this date."),
    Option("--delist-after", _COUNT, "N", "Days without a price until delisting.  [default: 10]"),
    Option("--delisting-return", _EITHER, "R|FILE", "The return on delisting.  [default: 0]"),
    Option("--capital", _NUMBER, "X", "Trade real shares, starting from this much cash."),
    Option("--flows", _TEXT, "FILE", "Deposits and withdrawals: date, amount."),
)
TRADING = (
    Option("--mode", _TEXT, "NAME", "rebalance (the default), cash-only or liquidate."),
    Option("--cost-bps", _NUMBER, "BP", "Costs on the value traded.  [default: 5]"),
    Option("--costs", _TEXT, "FILE", "Costs by ticker: ticker, and cost_bps or buy_bps, sell_bps."),
    Option("--fx-cost-bps", _NUMBER, "BP", "The cost of converting cash at a trade.  [default: 0]"),
    Option("--borrow-bps", _EITHER, "BP|FILE", "The yearly fee on shorts.  [default: 30]"),
    Option("--fee-per-share", _NUMBER, "X", "A fee for each share."),
    Option("--min-fee", _NUMBER, "X", "The least fee for an order."),
    Option("--lot", _NUMBER, "N", "Trade in multiples of N shares; 0 for fractions.  [default: 1]"),
    Option("--lots", _TEXT, "FILE", "Lot sizes by ticker: ticker, lot."),
    Option("--min-trade", _NUMBER, "X", "The least value of an order."),
    Option("--cash-buffer", _NUMBER, "X", "Cash that is never spent."),
    Option("--tax", _TEXT, "COUNTRY", "Keep lots, avoid wash sales and harvest losses: us."),
    Option(
        "--recent-trades",
        _TEXT,
        "FILE",
        "The owner's recent trades, or none. Repeatable.",
        is_repeatable=True,
    ),
)
holdings_options = options(
    click.option("--holdings", metavar="FILE", help="A broker's export, or a run's holdings.csv."),
    click.option("--account", metavar="NAME", help="Which account, if the holdings have several."),
    click.option(
        "--not-ours",
        multiple=True,
        callback=names,
        metavar="TICKERS",
        help="Holdings to leave alone.",
    ),
)
constant_weights_option = click.option(
    "--constant-weights",
    is_flag=True,
    default=None,
    help="Trade back to the targets every day, as the published study assumes.",
)


def _one_or_all(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> Any:
    return values[0] if len(values) == 1 else values or None


def setting_options(*table: Option, lists: bool = False) -> Callable[[Command], Command]:
    """Add the options of a table, and `--set` for any other setting."""

    def kind(each: click.ParamType) -> click.ParamType:
        return Several(each) if lists else each

    def option(each: Option) -> Callable[[Command], Command]:
        more: dict[str, Any] = {}
        if each.is_repeatable and not lists:
            more = {"multiple": True, "callback": _one_or_all}
        return click.option(
            each.flag, type=kind(each.kind), metavar=each.metavar, help=each.help, **more
        )

    def pairs(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, equals, value in (text.partition("=") for text in texts):
            if not equals:
                raise click.BadParameter("write it as NAME=VALUE, such as half_life=120.")
            name = name.strip().replace("-", "_")
            if name in _NOT_SETTINGS:
                raise click.BadParameter(f"{name} is not a setting that it can change.")
            if name in _NAME_LISTS:  # one list, in a sweep too, which grows if it is repeated
                earlier = found.get(name, [[]] if lists else [])
                listed = (earlier[0] if lists else earlier) + Several(_TEXT).convert(
                    value, param, ctx
                )
                found[name] = [listed] if lists else listed
            else:
                found[name] = kind(_TEXT if name in ("fund", "account") else _EITHER).convert(
                    value, param, ctx
                )
        return found

    return options(
        *map(option, table),
        click.option(
            "--set",
            "others",
            metavar="NAME=VALUE",
            multiple=True,
            callback=pairs,
            help="Any other setting, such as max_turnover=0.1. Repeatable.",
        ),
    )


def given(arguments: dict[str, Any], reading: Callable[[], Any]) -> dict[str, Any]:
    """Give the settings that the user set, with their files read under the reading options."""
    from hilotrack.strategies.setting_files import with_files_read

    def opened(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [opened(name, each) for each in value]
        return with_files_read({name: value}, reading())[name]

    settings = {name: value for name, value in arguments.items() if value is not None}
    others = settings.pop("others")
    for name in others.keys() & settings.keys():
        raise click.UsageError(f"{name} is given twice: as an option, and with --set.")
    settings |= others
    return {name: opened(name, value) for name, value in settings.items()}
