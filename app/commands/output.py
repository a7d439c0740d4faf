"""How every command delivers its result: on the screen, as JSON, and into a folder."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hilotrack.core.errors import InputError

if TYPE_CHECKING:
    from hilotrack.core.results import Result, Summary

Command = Callable[..., Any]


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Bundle options that several commands share."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    """Gather the names of an option that may be repeated, or list several with commas."""
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


def out_option(required: bool = False) -> Callable[[Command], Command]:
    """Give the `--out` option. A folder that cannot take the output is refused before the run."""
    option = click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        required=required,
        help="Folder for the output files.",
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(out: Path | None, **arguments: Any) -> Any:
            if out is not None:
                _check_out(out := out.expanduser(), click.get_current_context())
            return command(out=out, **arguments)

        return option(run)

    return decorate


def _check_out(out: Path, context: click.Context) -> None:
    from hilotrack.core.folders import check_folder
    from hilotrack.core.inputs import forget_inputs

    forget_inputs()
    command = " ".join(_command_names(context))
    if context.params.get("accounts") or context.params.get("book"):
        command += " --accounts"
    check_folder(out, command, ["summary.json"], _paths(context.params))
    if prices := context.params.get("prices"):
        source, table = Path(os.path.realpath(Path(prices).expanduser())), out.resolve() / "x.csv"
        if source == table.parent or (source != source.parent and table.match(str(source))):
            raise InputError(
                f"Tables written to {out} would be read as prices next time, since PRICES is "
                f"{prices}. Choose another --out."
            )


def _command_names(context: click.Context) -> list[str]:
    if context.parent is None:
        return []
    return [*_command_names(context.parent), str(context.info_name)]


def _paths(value: object) -> Iterator[Path]:
    """Yield whatever in the command line's values might name a file."""
    if isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)
    elif isinstance(value, str | Path):
        yield Path(value)
        yield Path(str(value).rpartition("=")[0])  # FILE=DAYS


json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
order_format_option = click.option(
    "--order-format",
    default="plain",
    metavar="NAME|FILE",
    help="Also write the orders for a broker: ibkr, alpaca, or FILE.toml.",
)


def note(text: str) -> None:
    """Tell the user something, on standard error."""
    click.echo(text, err=True)


def show(summary: Summary, as_json: bool) -> None:
    """Print a summary on standard output."""
    from hilotrack.core.text import json_text

    text = json_text(summary) if as_json else f"{summary}\n"
    if as_json and (sys.stdout.encoding or "").lower() != "utf-8":
        text = json.dumps(json.loads(text), indent=2) + "\n"  # in ASCII, which any console has
    click.echo(text, nl=False)


def deliver(result: Result, out: Path | None, as_json: bool, order_format: str = "plain") -> None:
    """Save a result if a folder was given, and then print its summary."""
    if out is not None:
        from hilotrack.saving import save

        save(result, out, order_format=order_format)
        note(f"Wrote {out}")
    show(result.summary(), as_json)
