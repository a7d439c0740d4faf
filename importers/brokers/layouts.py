"""Which column of a broker's table is which field, and its rows by those fields."""

import datetime
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.importers.profile import is_among
from hilotrack.importers.tables.cells import is_text
from hilotrack.importers.tables.columns import (
    MAY_REPEAT,
    Labels,
    number_reader,
    read_table,
    read_together,
)
from hilotrack.importers.tables.dates import AmbiguousDates
from hilotrack.importers.tables.names import NAMES, candidates, field_of, in_percent, says
from hilotrack.importers.tables.sections import Section


class Line(NamedTuple):
    """A row by its fields. A number is NaN if its cell is empty, and infinite if it is none."""

    row: int
    first: str = ""
    """The first cell, in which headings and totals stand."""
    ticker: str = ""
    account: str = ""
    account_name: str = ""
    description: str = ""
    kind: str = ""
    contract: str = ""
    multiplier: str = ""
    side: str = ""
    status: str = ""
    codes: str = ""
    level: str = ""
    quote_currency: str = ""
    value_currency: str = ""
    as_of: datetime.date | None = None
    sold: datetime.date | None = None
    traded: datetime.date | None = None
    acquired: datetime.date | None = None
    filled: float = nan
    shares: float = nan
    quote: float = nan
    proceeds: float = nan
    amount: float = nan
    value: float = nan
    cost: float = nan
    unit_cost: float = nan
    fee: float = nan
    gain: float = nan
    term_gain: float = nan
    disallowed: float = nan
    cash_balance: float = nan
    date: datetime.date | None = None

    @property
    def is_in_two_currencies(self) -> bool:
        """Whether the price is in another currency than the value or the amount."""
        units = {unit.replace("GBX", "GBP") for unit in (self.quote_currency, self.value_currency)}
        return len(units - {"", "$"}) > 1


ALL_FIELDS = (*Line._fields[2:], "trade")
_NOT_OF_POSITIONS = ("traded", "filled", "amount")
_NOT_OF_TRADES = ("as_of", "date", "value", "cash_balance")
_OF_MANY_COLUMNS = ("fee", "term_gain", "contract")
_AS_OF = re.compile(r"(?i).* as of |;\d{6}.*|[,;T ]+\d\d?:\d\d.*")
"""A trade's own date follows "as of". Its time is the broker's, and does not move the date."""
_PENCE = re.compile(r"GBp|(?i:gbx|pence|\(p\))|\dp$")
_CODE = re.compile(
    r"(?<![A-Z])(USD|EUR|GBP|CHF|JPY|CNY|HKD|INR|CAD|AUD|NZD|SGD|SEK|NOK|DKK|PLN|KRW|TWD|BRL|MXN"
    r"|ZAR|ILS)(?![A-Z])"
)
_SIGNS = {"£": "GBP", "€": "EUR", "₹": "INR", "₩": "KRW", "R$": "BRL", "$": "$"}


@lru_cache(maxsize=2**12)
def currency_in(text: str) -> str:
    """Return the ISO code that a title or a cell has, GBX for pence, `$` for any dollar, or ""."""
    if _PENCE.search(text):
        return "GBX"
    if code := _CODE.search(text.upper()):
        return code[1]
    return next((code for sign, code in _SIGNS.items() if sign in text), "")


def shows_trades(section: Section) -> str:
    """Return the title, heading or cell which shows that a plain table lists trades, or ""."""
    sheet = section.sheet
    sides = candidates(sheet.header, "side", sheet.options.columns)
    signs = [row[p] for p in sides for row in sheet.sample if _is_action(row[p], section)]
    signs += [title for title in (section.heading, section.tab) if says(title, "trades")]
    if not candidates(sheet.header, "sold", sheet.options.columns):  # or some lots may be open
        signs += [title for title in sheet.header if field_of(title, ["trade", "filled"], {})]
    return signs[0] if signs else ""


def _is_action(cell: str, section: Section) -> bool:
    # Beside a position, S is short for "short", and Dividend may be a kind of stock.
    meaning = section.sheet.profile.meaning(cell)
    return meaning not in ("", "long", "short", "dividend") and key(cell) != "s"


class Layout:
    """A table of some `kind`, with the `places` of each field's columns."""

    def __init__(self, section: Section, kind: str) -> None:
        self.section, self.sheet, self.kind = section, section.sheet, kind
        self.profile, header = self.sheet.profile, self.sheet.header
        self.titles = self.sheet.titles
        self.labels = read_table(self.sheet, range(len(header)), []).labels
        self.places: dict[str, list[int]] = {}
        unused = _NOT_OF_POSITIONS if kind == "positions" else _NOT_OF_TRADES
        stated = {*self.profile.columns, *self.sheet.options.columns}
        fields = [field for field in Line._fields[2:] if field not in unused]
        for field in sorted(fields, key=lambda field: field not in stated):
            if places := self._find(field):
                self.places[field] = places if field in _OF_MANY_COLUMNS else places[:1]
        if "shares" not in self.places and {"quote", "value"} <= self.places.keys():
            # Such a title may stand for money, but the price and the value will show that.
            if places := self._find("shares_or_money"):
                self.places["shares"] = places[:1]
        if (
            not header[0]
            and "ticker" not in self.places
            and any(map(str.isalpha, self.distinct(0)))
        ):
            self.places["ticker"] = [0]  # as pandas writes an index

    def _find(self, field: str) -> list[int]:
        mapped = dict(self.sheet.options.columns)
        if field == "traded" and "date" in mapped:
            mapped[field] = mapped["date"]
        places = self.profile.places(field, self.titles)
        if field in mapped and (
            chosen := [p for p, t in enumerate(self.titles) if key(t) == key(mapped[field])]
        ):
            places = places if chosen[0] in places else chosen
        if not places and self.profile.columns.get(field) != ():
            places = [p for p in candidates(self.titles, field, {}) if self._is_standard(field, p)]
        taken = {place for own in self.places.values() for place in own}
        by_title: dict[str, int] = {}
        for place in (place for place in places if place not in taken):
            first = by_title.setdefault(key(self.titles[place]), place)
            if field not in MAY_REPEAT and not self.are_equal(first, place):
                raise InputError(
                    f"{self.sheet.name} has two columns named {self.titles[place]!r}. Rename or "
                    "remove one of them."
                )
        return list(by_title.values())

    def _is_standard(self, field: str, place: int) -> bool:
        title = self.titles[place]
        if in_percent(title) or (title.startswith("#") and place) or title in self.profile.ignore:
            return False
        if field in ("shares", "filled"):  # with any unit, it may be a value, or in thousands
            return key(title) in NAMES[field].split() and not currency_in(title)
        if key(title) == "type":  # of a trade, of an asset, or of an account: Cash or Margin
            has_actions = any(map(self.profile.meaning, self.distinct(place)))
            return field == ("side" if has_actions and self.kind != "positions" else "kind")
        return True

    def are_equal(self, one: int, other: int) -> bool:
        """Tell whether two columns have the same cells."""
        return one == other or self.texts_at(one) == self.texts_at(other)

    def lacks(self) -> str:
        """Return a field that the table needs and has no column for, or ""."""
        has = self.places.keys()
        if not ("ticker" in has or "ticker" in self.profile.headings or self.profile.action):
            return "ticker"
        is_of_cash = (
            self.profile.action not in ("", "trade") or self.profile.columns.get("shares") == ()
        )
        if not (has & {"shares", "filled"} or is_of_cash):
            return "shares"
        return ""

    def distinct(self, place: int, most: int = 1000) -> list[str]:
        """Return the first of a column's different cells."""
        column = self.labels[place]
        return Labels(column.distinct[:most], column.codes).texts()[:-1]

    def texts_at(self, place: int) -> list[str]:
        """Return a column's cells."""
        column = self.labels[place]
        return list(np.array(column.texts(), object)[column.codes])

    def cell(self, line: Line, field: str) -> str:
        """Return a cell as it is written, or "" if there is no such column."""
        for column in (self.labels[place] for place in self.places.get(field, ())):
            return Labels(column.distinct[column.codes[line.row] :][:1], column.codes).texts()[0]
        return ""

    def title(self, field: str) -> str:
        """Return the title of a field's column, or ""."""
        return next((self.titles[place] for place in self.places.get(field, ())), "")

    def stated_date(self) -> datetime.date | None:
        """Return the date that a title or a footnote gives, unless its order is ambiguous."""
        return self.dates(Labels(pa.array([self.section.stated]), np.zeros(1, int)))[0]

    def where(self, line: Line) -> str:
        """Say where a row is in its file."""
        lines = self.section.lines
        return f"line {lines[line.row] if lines else self.sheet.start + line.row + 1}"

    def lines(self) -> Iterator[Line]:
        """Yield every row that has a cell, but for those that the profile skips."""
        columns: dict[str, Any] = {"first": self.texts_at(0), **self._numbers()}
        for field, (place, *_) in self.places.items():
            if Line._field_defaults[field] is None:
                columns[field] = self.dates(
                    self.labels[place], self.kind != "positions" and field != "acquired"
                )
            elif field not in columns:
                columns[field] = self.texts_at(place)
        if len(terms := self.places.get("contract", ())) > 1:  # any of them shows a derivative
            columns["contract"] = list(map(max, *map(self.texts_at, terms)))
        for field, pattern in self.profile.extract.items():
            found = map(pattern.search, columns.get(field, ()))
            columns[field] = [part[1] if part else "" for part in found] or repeat("")
        if "kind" in columns and key(self.titles[self.places["kind"][0]]) == "type":
            columns["kind"] = ["" if key(cell) == "cash" else cell for cell in columns["kind"]]
        for field, amounts in (("quote", ["quote"]), ("value", ["value", "amount", "proceeds"])):
            columns[f"{field}_currency"] = self._currencies(field, amounts, columns)
        cells = (columns.get(f, repeat(default)) for f, default in Line._field_defaults.items())
        lines = map(Line._make, zip(range(len(columns["first"])), *cells, strict=False))
        return (line for line, is_kept in zip(lines, self._kept(), strict=True) if is_kept)

    def _kept(self) -> list[bool]:
        def marked(place: int, words: tuple[str, ...]) -> np.ndarray:
            column = self.labels[place]
            return np.array([is_among(text, words) for text in column.texts()])[column.codes]

        kept = np.any([each.codes < len(each.distinct) for each in self.labels.values()], axis=0)
        for place, title in enumerate(self.titles):
            for rules, is_wanted in ((self.profile.only, True), (self.profile.skip, False)):
                for column, words in rules.items():
                    if is_among(title, [column]) or (column, place) == ("first", 0):
                        kept &= marked(place, words) == is_wanted
        return list(kept)

    def dates(self, column: Labels, of_trades: bool = False) -> list[datetime.date | None]:
        """Read a column of dates. If their order is ambiguous, only a trade needs them."""
        if is_text(column.distinct):
            texts = [_AS_OF.sub("", text) for text in column.texts()[:-1]]
            column = Labels(pa.array(texts, pa.string()), column.codes)
        try:
            return list(column.dates(self.sheet).astype(object)[column.codes])
        except AmbiguousDates:
            if of_trades:
                raise
            return [None] * len(column.codes)

    def _numbers(self) -> dict[str, list[float]]:
        reader, numbers = number_reader(self.sheet), {}
        fields = [field for field in self.places if Line._field_defaults[field] is nan]
        columns = {place: self.labels[place] for field in fields for place in self.places[field]}
        cells = {
            place: pc.replace_substring_regex(each.distinct, r"(\d)p$", r"\1")
            if is_text(each.distinct)
            else each.distinct
            for place, each in columns.items()
        }
        parsed = read_together(reader, cells)
        for field in fields:
            own = [np.append(parsed[p], nan)[columns[p].codes] for p in self.places[field]]
            total = np.where(np.isnan(own).all(axis=0), nan, np.nansum(own, axis=0))
            in_pence = field in ("cost", "unit_cost") and currency_in(self.title(field)) == "GBX"
            numbers[field] = (
                total * self.profile.units.get(field, 0.01 if in_pence else 1)
            ).tolist()
        return numbers

    def _currencies(self, field: str, amounts: list[str], columns: dict[str, Any]) -> list[str]:
        """Take each row's currency from its amount's cell, its title, or a column of currencies."""
        stated = columns.get(f"{field}_currency") or repeat("")
        own: Any = repeat("")
        for place in (place for name in amounts for place in self.places.get(name, ())):
            title = currency_in(self.titles[place])
            if any(map(currency_in, self.distinct(place, 50))):
                own = (currency_in(cell) or title for cell in self.texts_at(place))
            else:
                own = repeat(title)
        rows = zip(own, map(currency_in, stated), columns["first"], strict=False)
        return [mine if mine not in ("", "$") else other or mine for mine, other, _ in rows]
