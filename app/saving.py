"""Results as folders of CSV, JSON and HTML files, and back, without pickle."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, cast

from hilotrack.core.errors import InputError
from hilotrack.core.folders import check_folder, command_of, read_manifest, write_folder
from hilotrack.core.inputs import inputs_in, not_as_input
from hilotrack.core.results import FORMAT_VERSION, Result
from hilotrack.core.tables import Table
from hilotrack.core.text import column_kinds, csv_bytes, json_text, read_saved_csv

_ACCOUNTS, _ORDER_LISTS = "rebalance-accounts", ("orders.csv", "blocks.csv")
# The `kind` in a summary, and the public class that restores it.
_KINDS = {
    "backtest": "Backtest",
    "check": "Check",
    "file-check": "FileCheck",
    "compare": "Comparison",
    "sweep": "Sweep",
    "rebalance": "Rebalance",
    _ACCOUNTS: "Rebalances",
    "statement": "Statement",
    "forecast": "Forecasts",
    "interval-forecast": "IntervalForecasts",
}


class Packed(NamedTuple):
    """A result's files, and what its manifest says of them."""

    files: dict[str, bytes]
    about: dict[str, Any]


def save(
    result: Result,
    folder: str | PathLike[str],
    *,
    inputs: Iterable[Path] = (),
    order_format: str | PathLike[str] = "plain",
) -> None:
    """Write a result's tables, `summary.json` and `report.html` into a folder.

    The folder is written whole or not at all. An earlier result of the same kind is replaced.
    Nothing else is: not an order list, a file that we did not write, one that hilotrack has read
    in this process, or one in `inputs`. Each of many accounts gets a subfolder, without a report.
    Orders are also written in an `order_format`: `ibkr`, `alpaca`, or that of a TOML file.
    """
    summary, folder = result.summary(), Path(folder).expanduser()
    command = command_of(summary)
    for_brokers = {} if order_format == "plain" else _order_files(result, order_format)
    if summary["kind"] == _ACCOUNTS:
        _save_accounts(result, folder)
    files, about = packed(summary, result.tables(), report_of(result))
    files |= for_brokers
    inputs = chain(inputs, inputs_in(folder))
    write_folder(folder, files, command, about=about, inputs=inputs, precious=_ORDER_LISTS)


def save_orders(orders: Table, folder: Path, order_format: str | PathLike[str]) -> None:
    """Write a table of orders alone, and the same in a broker's format."""
    from hilotrack.live import order_files

    files = order_files.order_format(order_format)(orders, "orders", "USD")
    files["orders.csv"] = csv_bytes(orders)
    write_folder(folder, files, "book orders", precious=_ORDER_LISTS)


def packed(
    summary: Mapping[str, Any], tables: Mapping[str, Table], report: bytes | None = None
) -> Packed:
    """Turn figures and tables into files."""
    files = {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    files["summary.json"] = json_text(summary).encode()
    if report:
        files["report.html"] = report
    return Packed(files, {"tables": {name: column_kinds(table) for name, table in tables.items()}})


def report_of(result: Result) -> bytes | None:
    """Give `report.html`, if the result has one."""
    if not (panels := result.panels()):
        return None
    from hilotrack.reports.html import render

    return render(result.summary(), panels, result.tables().get("events")).encode()


def account_folder(out: Path, account: str) -> Path:
    """Give the folder of one of many accounts, which is always inside `out`."""
    from hilotrack.live.folder_names import folder_name

    if (folder := out / folder_name(account)).is_symlink():
        raise InputError(f"{folder} is a link, which could lead outside {out}. Remove it.")
    return folder


def open_account(out: Path, account: str) -> Any:
    """Read back one of many accounts."""
    return open_result(account_folder(out, account))


def _order_files(result: Any, name: str | PathLike[str]) -> dict[str, bytes]:
    from hilotrack.live.accounts_result import ALL_ORDERS
    from hilotrack.live.order_files import order_format, order_table
    from hilotrack.live.tickets import Ticket

    summary, table = result.summary(), "orders"
    if summary["kind"] == _ACCOUNTS:
        orders, table = result.orders, ALL_ORDERS
    elif summary["kind"] == "rebalance":
        ticket = Ticket.of(summary, {"orders": result.orders}, json_text(summary), None)
        orders = order_table({summary["settings"].get("account") or "": ticket})
    else:
        raise InputError("order_format needs a result that has orders.")
    return order_format(name)(orders, table, summary.get("currency") or "USD")


def _save_accounts(result: Any, out: Path) -> None:
    check_folder(out, command_of(result.summary()), [f"{name}.csv" for name in result.tables()])
    if read_manifest(out)["files"]:
        return  # they are there already, or else the totals differ and are refused
    for account in result.accounts.query("folder != ''").index:
        files, about = packed((one := result[account]).summary(), one.tables())
        about["account"] = account
        folder = account_folder(out, account)
        write_folder(folder, files, "rebalance", about=about, precious=_ORDER_LISTS, tidy=False)


@not_as_input()
def open_result(folder: str | PathLike[str]) -> Result:
    """Read back a folder that `save`, or a command's `--out`, wrote."""
    folder = Path(folder).expanduser()
    layout = read_manifest(folder).get("tables")
    if layout is None:
        raise InputError(f"{folder} is not a hilotrack result: it has no .hilotrack.json.")
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} is from a newer hilotrack. Upgrade to open it.")
        tables = {
            name: read_saved_csv(folder / f"{name}.csv", kinds) for name, kinds in layout.items()
        }
        kind: type[Result] = getattr(import_module("hilotrack"), _KINDS[summary["kind"]])
        result: Any = kind.restore(summary, tables)
        if summary["kind"] == _ACCOUNTS:
            result.open_account = partial(open_account, folder)
        return cast(Result, result)
    except InputError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{folder} is incomplete or was edited: {error!r}") from error
