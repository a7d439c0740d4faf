"""The `hilotrack` program: its commands, and how failures become exit statuses."""

import gc
import io
import logging
import sys
from importlib import import_module
from itertools import count
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import click

from hilotrack import commands
from hilotrack.core.errors import InputError, RunError, UnknownLayout


class _Program(click.Group):
    """Each module in `hilotrack.commands` that defines `command` is a command."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"hilotrack.commands.{cmd_name}"), "command", None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            if isinstance(error, UnknownLayout):
                click.echo(_drafted(error), err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


def _drafted(error: UnknownLayout) -> str:
    """Write a draft into the working folder, and never over one that may have been edited."""
    if not error.name:
        return error.draft
    for number in count(1):
        path = Path(f"{error.name[:80]}{f'-{number}' if number > 1 else ''}.profile.toml")
        try:
            if not path.exists():
                with path.open("x", encoding="utf-8") as file:
                    file.write(error.draft)
            elif path.read_bytes().replace(b"\r\n", b"\n") != error.draft.encode():
                continue
        except OSError:
            break
        return f"{path} is a draft of its profile. Correct it, and give it with --profile."
    return f"Save this draft of a profile, correct it, and give it with --profile.\n{error.draft}"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hilotrack")
def main() -> None:
    """Replicate a stock index with a few stocks, and forecast its return and risk."""
    notes = logging.getLogger("hilotrack")
    notes.setLevel(logging.INFO)
    notes.handlers = [_Notes()]


def run() -> None:
    """Run as a process of its own, on a console that may lack some of our characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # The libraries' objects live as long as the process, so searching them for cycles is wasted.
    gc.set_threshold(50_000)
    main()
