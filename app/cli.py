"""The `hilotrack` program: its commands, and how failures become exit statuses."""

import logging
from typing import Any

import click

from hilotrack.market.common.errors import InputError, RunError


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, InputError) else 1
            raise failure from error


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
