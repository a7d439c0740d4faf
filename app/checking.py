"""`check`: how any file is understood, and what would stop a run with it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from hashlib import sha256
from typing import Any

import pandas as pd

from hilotrack import importers
from hilotrack.core.errors import InputError, UnknownLayout, listed, unknown
from hilotrack.core.names import key
from hilotrack.core.results import Result, Summary, provenance
from hilotrack.importers import ReadOptions, Source
from hilotrack.importers.account_tables import read_accounts
from hilotrack.importers.exchange_rates import read_exchange_rates
from hilotrack.importers.kinds import kind_of
from hilotrack.importers.lists import market_caps, universe
from hilotrack.importers.lists.groups import read_groups
from hilotrack.importers.prices.files import many_files, stem
from hilotrack.importers.tables.sheets import is_path
from hilotrack.market.checks.report import Check, check_market
from hilotrack.market.loading import COMPANIONS

_FIRST_ROWS, _MOST_NOTES = 10, 20


def _dated_rows(source: Source, options: ReadOptions) -> pd.DataFrame:
    return importers.read_dated_rows(source, "", options).table()


def _accounts(source: Source, options: ReadOptions) -> pd.DataFrame:
    from hilotrack.live.roster import COLUMNS, TEXTS

    return pd.DataFrame(read_accounts(source, sorted(COLUMNS), TEXTS, options)).astype(object)


def _transactions(source: Source, options: ReadOptions) -> pd.DataFrame:
    from hilotrack.accounts.transaction_checks import checked_transactions

    if (sheet := importers.open_transactions(source, options)) is None:
        raise InputError(f"{source} is not in the book's plain layout. Check it as trades.")
    table, fault = importers.read_transactions(sheet)
    checked_transactions(table, fault, "")
    return table


def _exchange_rates(source: Source, options: ReadOptions) -> pd.DataFrame:
    quotes = read_exchange_rates(source, options)
    titles = [f"{q.currency} per {q.base}" if q.base else q.currency for q in quotes]
    return pd.concat([q.rates for q in quotes], axis=1, keys=titles, sort=True).reset_index()


def _groups(source: Source, options: ReadOptions) -> pd.DataFrame:
    return pd.DataFrame(read_groups(source, options)).reset_index()


def _by_date(read: Callable[..., pd.DataFrame], name: str) -> Callable[..., pd.DataFrame]:
    def long(source: Source, options: ReadOptions) -> pd.DataFrame:
        values = read(source, options).rename_axis(index="date", columns="ticker").stack()
        return values[values != 0].sort_values(ascending=False).rename(name).reset_index()

    return long


_READERS: dict[str, Callable[[Source, ReadOptions], Any]] = {
    "transactions": _transactions,
    "index-weights": _by_date(universe.read_index_weights, "weight"),
    "market-caps": _by_date(market_caps.read_market_caps, "market_cap"),
    "members": universe.read_members,
    "sectors": universe.read_sectors,
    "groups": _groups,
    "fx": _exchange_rates,
    "splits": universe.read_splits,
    "exposures": lambda source, options: importers.read_traits(source, options).table,
    "views": _dated_rows,
    "risk": _dated_rows,
    "rates": importers.read_rates,
    "withholding": lambda *given: importers.read_withholding(*given).rename_axis("country"),
    "flows": importers.read_flows,
    "accounts": _accounts,
}
KINDS = ("prices", "holdings", "trades", *_READERS)


def check(
    prices: Source,
    index: Source | None = None,
    members: Source | None = None,
    *,
    kind: str | None = None,
    **options: Any,
) -> "Check | FileCheck":
    """Read a file of any kind, and report what a run would make of it.

    Parameters
    ----------
    prices : path or pandas object
        Prices in any form that `load` takes, or any other file that hilotrack reads.
    index, members, **options
        As for `load`. The index may be left out.
    kind : str, optional
        What the file is, such as "holdings" or "trades". By default its header decides.

    Returns
    -------
    Check or FileCheck
        The checks of a market; or, for any other file, its rows as they were understood. Input
        that cannot be read at all raises `InputError`.
    """
    if kind is not None and kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    names = {each.name for each in fields(ReadOptions)}
    stated = {name: value for name, value in options.items() if _is_set(name, value)}
    reading = ReadOptions(**{name: value for name, value in stated.items() if name in names})
    is_alone = index is None and members is None and stated.keys() <= names
    is_a_file = is_alone and is_path(prices) and kind != "prices"
    shown, profile = _kind_of(prices, reading) if is_a_file else ("prices", "plain")
    if not (kind := kind or shown):
        raise InputError(
            f"{prices} has tickers, but no standard title that shows what kind of file it is. Give "
            "--kind, such as holdings, trades, index-weights, members or exposures."
        )
    if kind == "prices":
        return check_market(prices, index, members, **options)
    if not is_alone:
        raise InputError(f"A file of {kind} is checked on its own, without a market's options.")
    if kind == "broker" and profile == "plain" and _is_for_the_book(prices, reading):
        kind = "transactions"
    if kind in ("broker", "holdings", "trades"):
        return _brokers_file(prices, kind, reading)
    rows = _READERS[kind](prices, reading)
    rows = rows.reset_index() if isinstance(rows, pd.Series) else rows
    return _result(prices, profile, {kind: rows}, [], [])


def _kind_of(source: Source, options: ReadOptions) -> tuple[str, str]:
    """Judge a folder by its first file. Only brokers and funds fill one with other than prices."""
    if not (files := many_files(source)):
        return kind_of(source, options)
    first = next((file for file in files if stem(file).lower() not in COMPANIONS), files[0])
    kind, profile = kind_of(first, options)
    return (kind, profile) if kind in ("broker", "index-weights") else ("prices", profile)


def _is_set(name: str, value: Any) -> bool:
    is_empty = isinstance(value, bool | list | tuple | dict) and not value
    return value is not None and (name == "dayfirst" or not is_empty)


def _is_for_the_book(source: Source, options: ReadOptions) -> bool:
    sheet = importers.open_transactions(source, options)
    titles = set() if sheet is None else set(map(key, sheet.header))
    return "type" in titles and titles.isdisjoint({"side", "gain"})  # those are of recent trades


def _brokers_file(source: Source, kind: str, options: ReadOptions) -> "FileCheck":
    file, tables = importers.open_broker_file(source, options, "The table"), {}
    has_trades = file.has("history", "closed lots")
    if kind == "holdings" or (kind == "broker" and (file.has("positions", "") or not has_trades)):
        tables["holdings"] = importers.positions_in(file)
    if kind == "trades" or (kind == "broker" and has_trades):
        tables["trades"] = importers.trades_in([file])
    faults = [fault for table in tables.values() for fault in table["fault"].dropna() if fault]
    tables = {
        name: table[~table["fault"].fillna("").astype(bool)].drop(columns="fault")
        for name, table in tables.items()
    }
    # With both kinds, a table that one of them passes over is skipped only if the other does too.
    counts = Counter(file.skipped)
    skipped = [each for each in counts if len(tables) == 1 or not each.is_table or counts[each] > 1]
    profile = listed(
        dict.fromkeys(
            section.sheet.profile.name
            for section in file.sections
            if section.sheet.profile.name != "plain"
        )
    )
    result = _result(source, profile or "plain", tables, [each[:2] for each in skipped], faults)
    result.unknown = next((each for each in faults if isinstance(each, UnknownLayout)), None)
    return result


def _result(
    source: Source,
    profile: str,
    tables: dict[str, pd.DataFrame],
    skipped: list[Any],
    faults: list[Any],
) -> "FileCheck":
    tables = {name.replace("-", "_"): table for name, table in tables.items()}
    digest = sha256("".join(table.to_csv() for table in tables.values()).encode()).hexdigest()
    figures = {
        "file": str(source) if is_path(source) else "The table",
        "profile": profile,
        "passed": not faults,
        "rows": {name: len(table) for name, table in tables.items()},
        "skipped": [{"place": place, "reason": reason} for place, reason in skipped],
        "problems": list(map(str, faults)),
        **provenance("file-check", {}, digest),
    }
    return FileCheck(figures, {f"read_{name}": table for name, table in tables.items()})


class FileCheck(Result):
    """How a file that is not prices was read. `tables()` has every row as it was understood."""

    unknown: UnknownLayout | None = None
    """The error of a row whose action has no meaning, with the draft of a profile."""

    @property
    def passed(self) -> bool:
        """Whether every row could be read."""
        return bool(self._figures["passed"])

    def summary(self) -> Summary:
        """Return the profile, the first rows, what was skipped, and what could not be read."""
        data, tables = self._figures, self.tables()
        verdict = "Every row was read, or can be skipped."
        if not self.passed:
            verdict = (
                f"{len(data['problems']):,} row(s) cannot be read, and stop any run they affect."
            )
        figures = {"Profile": data["profile"]}
        figures |= {
            name.replace("_", " ").capitalize(): f"{n:,} row(s)" for name, n in data["rows"].items()
        }
        places: dict[str, list[str]] = {}
        for each in data["skipped"]:
            places.setdefault(each["reason"], []).append(each["place"])
        notes = [*data["problems"][:_MOST_NOTES]]
        notes += [f"Skipped {reason}: {listed(own, 8)}." for reason, own in places.items()]
        if data["profile"] == "plain":
            notes.append("If this is another kind of file, say which with --kind.")
        firsts = {name.removeprefix("read_"): table[:_FIRST_ROWS] for name, table in tables.items()}
        records = {name: table.to_dict("records") for name, table in firsts.items()}
        data = data | {"first_rows": records}
        texts = {name: _for_a_reader(table) for name, table in firsts.items()}
        shown = pd.concat(texts).fillna("").droplevel(1).rename_axis(None)
        return Summary(data["file"], verdict, data, figures, shown, notes)


def _for_a_reader(table: pd.DataFrame) -> pd.DataFrame:
    """Write the cells as text, and leave out the columns that are empty."""

    def text(cell: Any) -> str:
        if isinstance(cell, pd.Timestamp):
            return f"{cell:%Y-%m-%d}"
        if pd.isna(cell) is True:
            return ""
        return f"{cell:.10g}" if isinstance(cell, float) else str(cell)

    cells = table.astype(object).map(text)
    return cells.loc[:, cells.ne("").any()]
