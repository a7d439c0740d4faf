"""`hilotrack book`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import hilotrack
from hilotrack.commands.market_options import market_options, reading_options
from hilotrack.commands.output import deliver, json_option, note, order_format_option, out_option
from hilotrack.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hilotrack.live.book.book import Book

Later = Callable[[], Any]
_MONEY = {"cash", "cost", "gain_this_year", "value", "fee", "proceeds", "gain", "disallowed"}
_account = click.option("--account", metavar="NAME", help="Only this account.")
_unnamed = click.option("--account", metavar="NAME", help="The account, if the file names none.")
_cash = click.option(
    "--cash", type=float, metavar="X", help="The cash, if the positions show none."
)
_csv = click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")


def open_book(path: str, reading: Later | None = None, may_create: bool = False) -> Book:
    """Open a book. Only a command that adds to one may create it, so a slip makes no file."""
    if not may_create and not Path(path).expanduser().exists():
        raise InputError(f"There is no book at {path}.")
    return hilotrack.Book(path, reading() if reading else None)


def _print(table: pd.DataFrame, as_csv: bool) -> None:
    from hilotrack.core.text import csv_bytes

    if as_csv:
        click.echo(csv_bytes(table), nl=False)
    elif len(table):
        money = {name: table[name].map("{:,.2f}".format, "ignore") for name in _MONEY & {*table}}
        table = table.assign(**money)
        click.echo(table.to_string(index=False, na_rep="", float_format="{:,.12g}".format))


@click.group("book")
@click.argument("file")
@click.pass_context
def command(context: click.Context, file: str) -> None:
    """Keep accounts' mandates, transactions and orders in FILE.

    To plan its accounts, give `hilotrack rebalance PRICES --book FILE`.
    """
    context.obj = file


@command.command("accounts")
@click.argument("table")
@reading_options
@click.pass_obj
def _accounts(file: str, table: str, reading: Later) -> None:
    """Add accounts, or change their mandates, from a TABLE with a row for each."""
    open_book(file, reading, may_create=True).set_accounts(table)
    note(f"Set the accounts of {file}")


@command.command("add")
@click.argument("sources", nargs=-1, required=True, metavar="FILE...")
@_unnamed
@click.option("--date", metavar="DATE", help="When opening lots were held, if the file lacks it.")
@_cash
@click.option("--prices", metavar="PATH", help="For lots in several currencies: the market.")
@market_options(required=False, has_argument=False)
@click.pass_obj
def _add(
    file: str, sources: tuple[str, ...], open_market: Later, reading: Later, **stated: Any
) -> None:
    """Add transactions, or an account's opening lots. If any row is bad, nothing is added."""
    market = open_market() if click.get_current_context().params["prices"] else None
    added = open_book(file, reading, may_create=True).add(sources, market=market, **stated)
    note(f"Added {added:,} transaction(s) to {file}")


@command.command("reverse")
@click.argument("transaction", metavar="ID")
@click.option("--account", metavar="NAME", help="Its account, if several have that id.")
@click.pass_obj
def _reverse(file: str, transaction: str, account: str | None) -> None:
    """Undo a transaction. Nothing is deleted."""
    open_book(file).reverse(transaction, account)
    note(f"Reversed {transaction}")


@command.command("show")
@click.argument(
    "what", type=click.Choice(["holdings", "cash", "lots", "realised", "mandates"]), required=False
)
@_account
@click.option("--date", metavar="DATE", help="At the end of this day.  [default: the latest]")
@_csv
@click.pass_obj
def _show(file: str, what: str | None, account: str | None, date: str | None, as_csv: bool) -> None:
    """Show every account in a line, one account's cash and holdings, or one of the tables."""
    book = open_book(file)
    if what is None and account is None:
        _print(book.accounts(date).reset_index(), as_csv)
    elif what in ("lots", "realised"):
        _print(getattr(book, what)(account, date), as_csv)
    elif what == "mandates":
        _print(book.mandates(account), as_csv)
    elif what == "cash" and account is None:
        _print(book.cash(None, date).reset_index(), as_csv)
    else:
        if what != "cash":
            _print(book.holdings(account, date).reset_index(), as_csv)
        if what == "cash" or (what is None and not as_csv):
            click.echo(
                f"{book.cash(account, date):.2f}"
                if as_csv
                else f"Cash: {book.cash(account, date):,.2f}"
            )


@command.command("reconcile")
@click.argument("positions", metavar="FILE")
@_unnamed
@click.option("--date", metavar="DATE", help="When the positions were held, if the file lacks it.")
@_cash
@market_options(required=False)
@_csv
@click.pass_obj
def _reconcile(
    file: str, positions: str, open_market: Later, reading: Later, as_csv: bool, **stated: Any
) -> None:
    """List the differences from a broker's positions, cash and lots. If any, the status is 1.

    With PRICES, a missing split or dividend is named for sure.
    """
    context = click.get_current_context()
    market = open_market() if context.params["prices"] else None
    found = open_book(file, reading).reconcile(positions, market=market, **stated)
    _print(found, as_csv)
    if len(found):
        note(
            f"{found['account'].nunique():,} account(s) differ, and get no orders until they agree."
        )
        context.exit(1)
    note("The book agrees with the broker.")


@command.command("export")
@_account
@click.pass_obj
def _export(file: str, account: str | None) -> None:
    """Print every transaction as CSV, in the layout that `add` reads."""
    _print(open_book(file).transactions(account), as_csv=True)


@command.command("propose")
@market_options(required=True)
@click.pass_obj
def _propose(file: str, open_market: Later, reading: Later) -> None:
    """Print, as CSV, the splits and dividends that the prices show and the book lacks."""
    _print(open_book(file).propose(open_market()), as_csv=True)


@command.command("orders")
@_account
@click.option("--all", "everything", is_flag=True, help="Also those that are no longer open.")
@order_format_option
@out_option()
@_csv
@click.pass_obj
def _orders(
    file: str,
    account: str | None,
    everything: bool,
    order_format: str,
    out: Path | None,
    as_csv: bool,
) -> None:
    """List the open orders. With --out, write what is left of them as order files once more."""
    book = open_book(file)
    if out is None:
        if order_format != "plain":
            raise click.UsageError("--order-format needs --out.")
        table = book.orders(account)
        _print(table if everything else table[table["status"] == "open"], as_csv)
        return
    from hilotrack.saving import save_orders

    save_orders(book.open_orders(account), out, order_format)
    note(f"Wrote {out}. Send these only if they have not been sent.")


@command.command("cancel")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@_account
@click.option("--all", "everything", is_flag=True, help="Every open order of the book.")
@click.pass_obj
def _cancel(file: str, ids: tuple[str, ...], account: str | None, everything: bool) -> None:
    """Record that open orders will not be filled. Nothing is sent to the broker."""
    if not (ids or account or everything):
        raise click.UsageError("Give the ids of orders, --account or --all.")
    note(f"Cancelled {open_book(file).cancel(ids or None, account):,} order(s)")


@command.command("statement")
@market_options(required=True)
@click.option("--account", required=True, metavar="NAME", help="The account.")
@click.option("--start", metavar="DATE", help="The first day.  [default: its first transaction]")
@click.option("--end", metavar="DATE", help="The last day.  [default: the last prices]")
@out_option()
@json_option
@click.pass_obj
def _statement(
    file: str, open_market: Later, reading: Later, out: Path | None, as_json: bool, **period: Any
) -> None:
    """Report what really happened to an account."""
    deliver(open_book(file).statement(open_market(), **period), out, as_json)
