"""The files of a mandate: lists of names, the stocks' traits, and their costs."""

import re
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import key
from hilotrack.core.tickers import require_matches
from hilotrack.importers.lists.funds import open_lists, require
from hilotrack.importers.lists.members import read_members
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import find_columns, read_table
from hilotrack.importers.tables.dates import is_plain_date
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.periods import dated_at_ends, when_known
from hilotrack.importers.tables.records import one_each, placed_records, records
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sheets import Sheet, is_path, open_sheet

_IN_BASIS_POINTS = {
    "cost_bps": {"costbps", "costbp", "costsbps", "bps", "bp"},
    "borrow_bps": {"borrowbps", "borrowbp", "borrowfeebps", "feebps", "bps", "bp"},
    "buy_bps": {"buybps", "buybp"},
    "sell_bps": {"sellbps", "sellbp"},
}
_SIDES = ("buy_bps", "sell_bps")
_YEAR = re.compile(r"\D*(19|20)\d\d(\.0*)?")
_WHEN = re.compile(r"date|asof|updated|time|period|month|quarter")
_PERIOD = re.compile(r"(fiscal|report(ing)?|data|f)?(year|quarter|month|period)|fy")


class ByTicker:
    """A file's rows, under the prices' spelling of its tickers. Rows for others are left out."""

    def __init__(self, source: Source, table: pd.DataFrame) -> None:
        self.name = Path(source).name if is_path(source) else "The table"
        self.table = table
        self._matched: tuple[tuple[str, ...], pd.DataFrame] = (), table

    def among(self, known: tuple[str, ...]) -> pd.DataFrame:
        """Give the rows for the `known` names, and refuse a file that has none of them."""
        if (matched := self._matched)[0] != known:
            matches = require_matches(self.table["ticker"], list(known), self.name)
            rows = self.table.assign(ticker=self.table["ticker"].map(matches))
            self._matched = matched = known, rows.dropna(subset="ticker")
        return matched[1]

    def __str__(self) -> str:
        return f"{self.name} ({sha256(self.table.to_csv().encode()).hexdigest()[:16]})"


class NameList(ByTicker):
    """Tickers or sectors, each from its `start` until the day before its `end`, if it has them."""

    def on(self, date: pd.Timestamp, known: tuple[str, ...]) -> set[str]:
        """Give the names that are on the list on a date."""
        rows, day = self.among(known), date.to_datetime64()
        off = (rows["start"].to_numpy() > day) | (rows["end"].to_numpy() <= day)
        return set(rows["ticker"].to_numpy()[~off])


class Traits(ByTicker):
    """Numbers by ticker, such as carbon intensity, each known from its `date` on."""

    _latest: tuple[tuple[tuple[str, ...], int], pd.DataFrame] | None = None

    @property
    def names(self) -> list[str]:
        """The traits."""
        return self.table.columns.drop(["ticker", "date"]).tolist()

    def on(self, date: pd.Timestamp, known: tuple[str, ...]) -> pd.DataFrame:
        """Give each stock's latest values by a date."""
        rows = self.among(known)
        is_known = ~(rows["date"].to_numpy() > date.to_datetime64())
        # Rows only ever become known, so their number tells whether any has since the last call.
        key, latest = (known, int(is_known.sum())), self._latest
        if latest is None or latest[0] != key:
            self._latest = latest = key, rows[is_known].groupby("ticker")[self.names].last()
        return latest[1].copy()


def read_names(source: Source, options: ReadOptions = DEFAULTS) -> NameList:
    """Read a list in any form that a file of an index's members may have."""
    names = NameList(source, read_members(source, options))
    for sections in open_lists(source, ["ticker"], options, "members"):
        for section in sections:
            _refuse_unread(section.sheet)
    return names


def _refuse_unread(sheet: Sheet) -> None:
    """Refuse marks and sectors that a list of members passes over, but that change this list."""
    named = find_columns(sheet, ["ticker", "change", "sector", "weight"])
    if "ticker" not in named or "weight" in named:  # a wide table, or a fund's holdings
        return
    rows = Rows(sheet)
    has_name = rows.filled(named["ticker"])
    if "sector" in named:
        for sector in rows.texts(named["sector"])[~has_name & rows.filled(named["sector"])][:1]:
            raise InputError(
                f"{sheet.name} has the sector {sector} without a ticker. To list the whole "
                "sector, write it in the column of tickers."
            )
    for place in rows.labels.keys() - named.values() if "change" not in named else ():
        marks = set(rows.texts(place)[has_name])
        yes, no = ({mark for mark in marks if says(mark, word)} for word in ("yes", "no"))
        if marks == yes | no and yes and no - {""}:
            raise InputError(
                f"{sheet.name}: does the column {sheet.header[place]!r} say which rows are on the "
                "list? If so, name it member. If every row is, remove the column."
            )


def read_traits(source: Source, options: ReadOptions = DEFAULTS) -> Traits:
    """Read ticker, perhaps date, and each column that has numbers."""
    sheet = open_sheet(dated_at_ends(source), ["ticker", "date"], options)
    named = find_columns(sheet, ["ticker", "date"])
    for place, title in enumerate(sheet.header) if "date" not in named else ():
        cells = [row[place] for row in sheet.sample if row[place]]
        has_years = "year" in key(title) and any(map(_YEAR.fullmatch, cells))
        has_dates = _WHEN.search(key(title)) and any(map(is_plain_date, cells))
        if _PERIOD.fullmatch(key(title)) or has_years or has_dates:
            raise InputError(
                f"{sheet.name} has {title!r}, which does not say when its values became known. Add "
                "a column named date that does, or remove this one to use them on every date."
            )
    rows = placed_records(sheet, ["ticker"], ["date"]).reindex(columns=["ticker", "date"])
    rows = rows[rows["ticker"] != ""].astype({"date": "datetime64[us]"})
    if "date" in named:
        rows["date"] = when_known(rows["date"].to_numpy("M8[D]"), sheet, named["date"]).astype(
            "M8[us]"
        )
    places = [place for place in range(len(sheet.header)) if place not in named.values()]
    table = read_table(sheet, [], places)
    for place in places:
        values = table.numbers[place].astype(float)[rows.index]
        if np.isfinite(values).sum() > np.isinf(values).sum():  # or else it is text, such as a name
            for row in rows.index[np.isinf(values)][:1]:
                raise table.not_a_number(row, place, rows["ticker"][row])
            if sheet.header[place] in rows:
                raise InputError(f"{sheet.name} has two columns named {sheet.header[place]!r}.")
            rows[sheet.header[place]] = values
    if rows.shape[1] == 2:
        raise InputError(f"{sheet.name} has no column of numbers beside the tickers.")
    rows = rows.drop_duplicates().sort_values("date", kind="stable", na_position="first")
    for ticker in rows["ticker"][rows.duplicated(["ticker", "date"])][:1]:
        raise InputError(f"{sheet.name} has two different rows for {ticker}. Keep one of them.")
    return Traits(source, rows.reset_index(drop=True))


def read_costs(
    source: Source, options: ReadOptions = DEFAULTS, field: str = "cost_bps"
) -> pd.Series:
    """Read each ticker's cost of trading, or its borrowing fee, in basis points.

    With `buy_bps` and `sell_bps`, each cost is a pair. `cost_bps` stands in where one is empty.
    """
    costs = read_traits(source, options)
    usual = _in_basis_points(costs, field, source, options)
    sides = [
        _in_basis_points(costs, side, source, options) for side in _SIDES if field == "cost_bps"
    ]
    if usual is None and (not sides or any(side is None for side in sides)):
        wanted = f"{field}, or buy_bps and sell_bps" if sides else field
        raise InputError(
            f"{costs.name} needs one column named {wanted}, in basis points. It has "
            f"{listed(costs.names)}."
        )
    columns = [usual]
    if any(side is not None for side in sides):
        columns = [usual if s is None else s if usual is None else s.fillna(usual) for s in sides]
    table = pd.concat(columns, axis=1)
    if len(blank := costs.table["ticker"][table.isna().any(axis=1)]):
        raise InputError(f"{costs.name} has no cost for {listed(blank)}. Fill in, or remove.")
    values = usual if len(columns) == 1 else [*table.itertuples(index=False, name=None)]
    return one_each(costs.table.assign(**{field: values}), field, costs.name)


def _in_basis_points(
    costs: Traits, field: str, source: Source, options: ReadOptions
) -> pd.Series | None:
    names = [name for name in costs.names if key(name) in _IN_BASIS_POINTS[field]]
    if len(names) > 1:
        raise InputError(f"{costs.name} needs one column named {field}. It has {listed(names)}.")
    if not names:
        return None
    sheet = open_sheet(source, ["ticker", "date"], options)
    cells = Rows(sheet).texts(sheet.header.index(names[0]))
    if cell := next((cell for cell in cells if cell.endswith("%")), ""):
        raise InputError(
            f"{costs.name} has {cell!r} under {names[0]}. Write basis points: 0.05% is 5."
        )
    return costs.table[names[0]]


def read_withholding(source: Source, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Read each country's tax on dividends, as a fraction."""
    sheet = open_sheet(source, ["country", "withholding"], options)
    table = records(sheet, ["country", "withholding"]).rename(columns={"country": "ticker"})
    if table.empty:
        raise InputError(f"{sheet.name} has a header but no rows.")
    require(table, "withholding", sheet.name)
    return one_each(table, "withholding", sheet.name)
