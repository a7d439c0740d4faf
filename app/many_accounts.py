"""The front door to many accounts, and their output folder, from which a run resumes."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hilotrack import importers
from hilotrack.core.errors import InputError, RunError, listed
from hilotrack.core.folders import (
    check_folder,
    create_folders,
    intact_files,
    one_batch_at_a_time,
    read_manifest,
    remove_scraps,
    write_folder,
)
from hilotrack.core.inputs import not_as_input
from hilotrack.core.settings import describe
from hilotrack.core.text import read_saved_csv, saved_columns
from hilotrack.live import order_files
from hilotrack.live.accounts import Batch, Workers, trading_day
from hilotrack.live.accounts_result import ALL_ORDERS, Rebalances
from hilotrack.live.book.book import Book
from hilotrack.live.book.planning import BookPlan, read_requests
from hilotrack.live.folder_names import folder_name
from hilotrack.live.result import Rebalance
from hilotrack.live.roster import read_roster
from hilotrack.live.store import Store
from hilotrack.live.tickets import Ticket, contents
from hilotrack.market.market import Market
from hilotrack.saving import Packed, account_folder, open_account, open_result, packed, report_of
from hilotrack.strategies.building import StrategyLike, label_of

COMMAND = "rebalance --accounts"


def rebalance_accounts(
    market: Market,
    accounts: importers.Source | Book,
    strategy: StrategyLike = "sparse",
    *,
    holdings: importers.Source | None = None,
    requests: importers.Source | None = None,
    out: str | PathLike[str] | None = None,
    order_format: str | PathLike[str] = "plain",
    html: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
    read_options: importers.ReadOptions | None = None,
    **settings: Any,
) -> Rebalances:
    """Do as `rebalance` does for each of many accounts. One that fails does not stop the others.

    Parameters
    ----------
    market : Market
        The prices, up to the last close.
    accounts : path, DataFrame or Book
        A table with a row for each account: `account`, `cash`, and any settings of its own. Or a
        book, which has each account's state and mandate, and records the orders as open.
    strategy : str, path or callable
        That of the accounts that name none.
    holdings : path or DataFrame, optional
        With a table: the positions, under a column of accounts.
    requests : path or DataFrame, optional
        With a book: the day's `deposit`, `withdraw` and `mode`, by `account`.
    out : path, optional
        A folder for the order files, with a subfolder for each account. A later call does only
        what is missing there.
    order_format : {"plain", "ibkr", "alpaca"} or path
        A further order file for `out`. A TOML file gives columns of your own.
    html : bool
        Whether each account's folder gets its report.
    jobs : int
        The number of processes, or -1 for all cores.
    scheduler : str, optional
        The address of a Dask cluster.
    progress : bool
        Whether to show a progress bar.
    read_options : ReadOptions, optional
        How to read the files.
    **settings
        Those of `rebalance`, for the accounts that do not give their own.

    Returns
    -------
    Rebalances
        Each account's status, all the orders, and each account's ticket by its name.
    """
    write_orders = order_files.order_format(order_format)
    store = Store() if out is None else _Folders(Path(out).expanduser(), html, write_orders)
    options, workers = read_options or importers.ReadOptions(), Workers(jobs, scheduler, progress)
    recorded = {"strategy": label_of(strategy)} | describe(settings)
    if isinstance(accounts, Book):
        if holdings is not None:
            raise InputError("A book has its own holdings. Reconcile it with the broker's instead.")
        plan = BookPlan(accounts, market, strategy, settings, options)
        wanted = {} if requests is None else read_requests(requests, options)
        with store.locked():
            batch, outcomes = plan.recorded(wanted, store, workers)
            return batch.finish(outcomes.items(), recorded, expects_holdings=False)
    if requests is not None:
        raise InputError("requests need a book. Give them as columns of the table of accounts.")
    day = trading_day(market, settings)
    entries = read_roster(accounts, holdings, strategy, settings, day.tickers(day.market), options)
    with store.locked():
        batch = Batch(day, entries, store)
        return batch.finish(batch.plan(workers), recorded, holdings is not None)


def _files(result: Rebalance, html: bool) -> Packed:
    return packed(*contents(result), report_of(result) if html else None)


class _Folders(Store):
    """Writes each account's folder as its orders arrive, and never changes them afterwards."""

    def __init__(self, out: Path, html: bool, write_orders: order_files.OrderFormat) -> None:
        check_folder(
            out, COMMAND, ["accounts.csv", "blocks.csv", f"{ALL_ORDERS}.csv", "summary.json"]
        )
        self._write_orders = write_orders
        self._out, self._html, self._added = out, html, set[str]()
        self.pack = partial(_files, html=html)  # type: ignore[method-assign]

    def locked(self) -> AbstractContextManager[object]:
        return one_batch_at_a_time(self._out)

    @not_as_input()
    def earlier(self, date: pd.Timestamp, accounts: Sequence[str]) -> dict[str, Ticket]:
        names, tickets = {folder_name(account): account for account in accounts}, {}
        for folder in sorted(path.parent for path in self._out.glob("[!.]*/orders.csv")):
            manifest = read_manifest(folder)
            account = names.get(folder.name, manifest.get("account"))
            if not account or folder.name != folder_name(account) or folder.is_symlink():
                continue
            if not {"orders.csv", "summary.json"} <= (files := intact_files(folder)).keys():
                raise InputError(
                    f"{folder} has orders that hilotrack did not write, or was edited since, so "
                    "they cannot be added up. Choose another --out."
                )
            summary = json.loads(files["summary.json"])
            if summary["date"] != f"{date:%Y-%m-%d}":
                raise InputError(
                    f"{self._out} has orders for {summary['date']}, which will not be replaced. "
                    "Choose another --out, such as one named for the date."
                )
            tables = {"orders": saved_columns(files["orders.csv"])}
            tickets[account] = Ticket.of(summary, tables, manifest.get("inputs", ""), None)
            if self._html and "report.html" not in files:
                files |= {"report.html": page} if (page := report_of(open_result(folder))) else {}
                write_folder(folder, files, "rebalance", about=manifest)
        for name, table in self._saved_tables().items():
            if name.startswith(ALL_ORDERS) and (gone := {*table["account"]} - tickets.keys()):
                raise InputError(
                    f"{self._out / name}.csv has orders for {listed(sorted(gone))}, whose folder "
                    "is gone, so they could be listed twice. Choose another --out."
                )
        return tickets

    def add(self, tickets: Mapping[str, Ticket]) -> dict[str, str]:
        outputs = {}
        for account, ticket in tickets.items():
            files, about = ticket.content
            outputs[account] = files, about | {"account": account, "inputs": ticket.key}
        by_folder = {self._out / folder_name(name): each for name, each in outputs.items()}
        created, errors = set(create_folders(by_folder, "rebalance")), {}
        for account, (files, about) in outputs.items():
            try:
                if (folder := account_folder(self._out, account)) not in created:
                    options = {"about": about, "precious": ["orders.csv"], "tidy": False}
                    write_folder(folder, files, "rebalance", **options)
                self._added.add(account)
            except (InputError, RunError) as error:
                errors[account] = str(error)
        return errors

    @not_as_input()
    def finished(
        self,
        figures: dict[str, Any],
        tables: dict[str, pd.DataFrame],
        tickets: Mapping[str, Ticket],
    ) -> Rebalances:
        """Write the totals, and a new order list for the orders that none has yet."""
        old = self._saved_tables()
        lists = self._order_lists(old, tickets)
        # Release 0.2 kept each run's orders as blocks-1.csv and so on.
        tables |= {name: table for name, table in old.items() if name.startswith("blocks-")} | lists

        result = Rebalances(figures, tables)
        result.open_account = partial(open_account, self._out)
        remove_scraps(self._out)
        files, about = packed(result.summary(), tables)
        sent = {n: file for n, file in intact_files(self._out).items() if n.startswith(ALL_ORDERS)}
        for name, table in lists.items():
            files |= self._write_orders(table, name, figures["currency"] or "USD")
        write_folder(self._out, sent | files, COMMAND, about=about)
        return result

    def _saved_tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: read_saved_csv(self._out / f"{name}.csv", kinds)
            for name, kinds in read_manifest(self._out).get("tables", {}).items()
            if (self._out / f"{name}.csv").exists()
        }

    def _order_lists(
        self, old: Mapping[str, pd.DataFrame], tickets: Mapping[str, Ticket]
    ) -> dict[str, pd.DataFrame]:
        """Return the earlier lists, and a new one. A list that was moved away keeps its number."""
        names = [n for n in read_manifest(self._out).get("tables", {}) if n.startswith(ALL_ORDERS)]
        lists = {name: old[name] for name in names if name in old}
        counted = (
            {*old["accounts"].query("folder != ''")["account"]} if "accounts" in old else set()
        )
        if not names:  # a new folder, or one of release 0.2
            earlier = {name: tickets[name] for name in tickets.keys() & counted - self._added}
            names, lists = [ALL_ORDERS], {ALL_ORDERS: order_files.order_table(earlier)}
        new = self._added | (tickets.keys() - counted)
        orders = order_files.order_table({account: tickets[account] for account in new})
        if names == [ALL_ORDERS] == [*lists] and lists[ALL_ORDERS].empty:
            return {ALL_ORDERS: orders}
        orders = orders[~orders["id"].isin({id for table in lists.values() for id in table["id"]})]
        if len(orders) or not lists:
            last = max(int(name.partition("-")[2] or 1) for name in names)
            lists[f"{ALL_ORDERS}-{last + 1}"] = orders
        return lists
