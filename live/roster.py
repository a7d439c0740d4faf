"""A table of accounts and their holdings, as a job for each account or the reason for none."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hilotrack import importers
from hilotrack.accounts.tax.settings import is_taxed
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.errors import InputError, error_text, unknown
from hilotrack.core.names import key, reduced
from hilotrack.core.notices import Notice
from hilotrack.core.tickers import match_tickers
from hilotrack.importers.account_tables import read_accounts
from hilotrack.importers.tables.sheets import is_path
from hilotrack.live.exports import Exports, short
from hilotrack.live.holdings import Export
from hilotrack.live.instructions import Instructions
from hilotrack.portfolio.limits import names_a_file
from hilotrack.strategies.building import (
    NAMED,
    SETTINGS,
    StrategyLike,
    make_strategy,
    split_settings,
)
from hilotrack.strategies.setting_files import NAME_LISTS, with_files_read
from hilotrack.strategies.strategy import Strategy

OWN = ("account", "cash", "deposit", "withdraw")
"""The settings that only an account's own row can give."""
LISTS = (*NAME_LISTS, "not_ours")
TEXTS = ("owner", "strategy", "holdings", "mode", "fund", *LISTS)
COLUMNS = {*TEXTS, *SETTINGS, *Instructions.model_fields} - {"as_of", "max_age"}


class Order(NamedTuple):
    """One line of an order list."""

    ticker: str
    side: str
    shares: float
    price: float
    value: float
    fee: float
    lots: str = ""
    currency: str = ""
    """That of `price`, if the market has several. `value` and `fee` are in the account's."""


class Booked(NamedTuple):
    """What a book has of an account."""

    ledger: bytes
    """The owner's, pickled, since each plan posts its trades to a copy."""
    earlier_orders: int
    """Their number, which gives a new plan new ids even if its orders are the same."""
    notices: Sequence[Notice] = ()
    opened: int | None = None
    """The date of the broker's lots that it started from, if it did."""
    history: Sequence[Transaction] = ()
    """The owner's reported trades."""


class AccountJob(NamedTuple):
    """All that one account's orders depend on, but the market. A single account has no name."""

    name: str
    strategy: Strategy
    given: Instructions
    export: Export
    own_trades: Any = None
    """Its setting `recent_trades`, which the owner's other accounts heed even if it is untaxed."""
    owner: str = ""
    volume_left: Mapping[str, float] = {}
    standing: Sequence[Order] | None = None
    """The orders that it already has. It is then not planned, but its owner's others heed them."""
    booked: Booked | None = None
    shares_its_trades: bool = False
    """True if `own_trades` is the list of a whole batch, whose rows may be of any account."""
    batch: Collection[str] = ()
    """The `reduced` names of all the accounts that are planned with it."""

    @property
    def allows_short(self) -> bool:
        """Whether the account may have short positions."""
        return self.given.allow_short or self.strategy.may_short


class Entry(NamedTuple):
    """One account of the table, or of the holdings."""

    name: str
    owner: str = ""
    job: AccountJob | None = None
    error: str = ""
    listed: bool = True
    taxed: bool = False
    attention: str = ""
    """Why it is not planned, though nothing is wrong."""


def read_roster(
    accounts: importers.Source,
    holdings: importers.Source | None,
    strategy: StrategyLike,
    common: Mapping[str, Any],
    tickers: Collection[str],
    options: importers.ReadOptions,
) -> list[Entry]:
    """Give the table's accounts in order, and then those that only the holdings have."""
    folder = Path(accounts).expanduser().parent if is_path(accounts) else Path()
    builder = JobBuilder(strategy, common, folder, tickers, options)
    rows = read_accounts(accounts, sorted(COLUMNS), TEXTS, options)
    names = [row.pop("account") for row in rows]
    exports = Exports(holdings, names, tickers, options)
    batch = frozenset(map(reduced, filter(None, names)))
    counts, entries = Counter(map(str.casefold, names)), []
    for number, (name, row) in enumerate(zip(names, rows, strict=True), 1):
        owner, own_file = row.pop("owner", ""), row.pop("holdings", None)
        entry = Entry(name, owner, taxed=is_taxed(row.get("tax", common.get("tax"))))
        try:
            if not name:
                raise InputError(f"Row {number} of the accounts has no name.")
            if counts[name.casefold()] > 1:
                raise InputError(f"{name} has more than one row. Keep one of them.")
            export = exports.of(name, own_file and builder.located(own_file))
            job = builder.build(name, owner, row, export)._replace(batch=batch)
            entries.append(entry._replace(job=job))
        except Exception as error:
            entries.append(entry._replace(error=error_text(error)))
    exports.check_not_ours(builder.not_ours)
    stray = f"It is in {exports.name}, but has no row among the accounts. Add one, or remove it."
    return entries + [Entry(short(label), error=stray, listed=False) for label in exports.strays]


def list_parts(cell: str) -> list[str]:
    """Split a cell that lists names or files."""
    return list(filter(None, map(str.strip, re.split(r"[,;|\n]", cell))))


class JobBuilder:
    """Lays a row's settings over the common ones. Each file is read once."""

    def __init__(
        self,
        strategy: StrategyLike,
        common: Mapping[str, Any],
        folder: Path,
        tickers: Collection[str],
        options: importers.ReadOptions,
    ) -> None:
        self._common, self._folder = with_files_read(common, options), folder
        self._usual, self._named = make_strategy(strategy), cache(make_strategy)
        self._opened = cache(lambda name, path: with_files_read({name: path}, options)[name])
        # A fault in the common settings stops the run.
        given = split_settings(self._usual, self._common, Instructions)[1]
        self.not_ours, self._tickers = given.not_ours, tickers

    def located(self, text: str) -> Path:
        """Find a file beside the table, or else in the working folder."""
        beside = self._folder / (path := Path(text).expanduser())
        return beside if beside.exists() or not path.exists() else path

    def build(self, account: str, owner: str, row: dict[str, Any], export: Export) -> AccountJob:
        """Return an account's job."""
        strategy = self._strategy(row.pop("strategy")) if "strategy" in row else self._usual
        settings = self._common | {"not_ours": self._held_apart(self.not_ours, export)}
        for name, cell in row.items():
            settings[name] = self._value(name, cell, settings.get(name, []))
        strategy, given = split_settings(strategy, settings, Instructions)
        job = AccountJob(
            account, strategy, given, export, settings.get("recent_trades"), key(owner)
        )
        return job._replace(shares_its_trades="recent_trades" not in row)

    def for_holdings(self, job: AccountJob, export: Export, cash: float) -> AccountJob:
        """Give a job the holdings and the cash that a book has for it."""
        apart = self._held_apart([*self.not_ours, *job.given.not_ours], export)
        return job._replace(export=export, given=job.given.changed(cash=cash, not_ours=apart))

    def _held_apart(self, names: Collection[str], export: Export) -> list[str]:
        """What one account holds apart, such as an unpriced fund, need not be in the others."""
        held = match_tickers(names, (each.ticker for each in export.rows))
        stocks = match_tickers(names, self._tickers) if names else {}
        return [name for name in dict.fromkeys(names) if name in held or name in stocks]

    def _strategy(self, text: str | Strategy) -> Strategy:
        if isinstance(text, Strategy):
            return text
        if text.lower().endswith(".toml"):
            return self._named(self.located(text))
        if text.lower() not in NAMED:
            raise InputError(
                f"{unknown('strategy', text, NAMED)} Or name a TOML file. A table of accounts "
                "cannot run code; --strategy can."
            )
        return self._named(text.lower())

    def _value(self, name: str, cell: Any, common: Any) -> Any:
        if name in LISTS:  # a client's own list adds to the firm's
            several = isinstance(common, Collection) and not isinstance(common, str | pd.DataFrame)
            common = common if several else [common]
            parts = list_parts(cell) if isinstance(cell, str) else cell
            return [*common, *(self._content(name, part) for part in parts)]
        if name == "mode":
            return re.sub(r"[ _]", "-", cell.lower())
        return self._content(name, cell)

    def _content(self, name: str, cell: Any) -> Any:
        return self._opened(name, self.located(cell)) if names_a_file(cell) else cell
