"""Which column of a broker's table is which field, and its rows by those fields."""

import datetime
import logging
import re
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from itertools import compress, repeat
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Bools
from hilotrack.core.assets import BOND, CASH, DERIVATIVE
from hilotrack.core.currencies import SIGNS, distinct
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.importers.assets import asset_of
from hilotrack.importers.profile import PLAIN, is_among
from hilotrack.importers.tables.cells import is_text
from hilotrack.importers.tables.columns import MAY_REPEAT, Labels
from hilotrack.importers.tables.dates import AmbiguousDates
from hilotrack.importers.tables.names import NAMES, candidates, field_of, in_percent, says
from hilotrack.importers.tables.rows import Rows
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
    side: str = ""
    kind: str = ""
    contract: str = ""
    multiplier: str = ""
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
        return _differ(self.quote_currency, self.value_currency)

    def disagreement(self, value: float, fees: float = 0.0) -> str:
        """Check the quantity and the price against a value, where they are in one currency."""
        worth = abs(self.shares * self.quote)
        allowed = 0.02 * abs(value) + 0.005 * (abs(self.shares) + abs(self.quote)) + 0.5 + fees
        gap = abs(worth - abs(value))
        may_be_in_pence = self.quote_currency == "GBX" or self.value_currency == "GBP"
        if may_be_in_pence:
            gap = min(gap, abs(worth / 100 - abs(value)))
        if not (worth > 0 and allowed < gap < inf) or self.is_in_two_currencies:
            return ""
        return (
            f"{abs(self.shares):,.10g} {self.ticker} at {self.quote:,.10g} do not make its value "
            f"of {abs(value):,.2f}. One of the three is not what its column's title says"
        )


class Skipped(NamedTuple):
    """A row or a table that is not used."""

    place: str
    reason: str
    is_table: bool = False


ALL_FIELDS = (*Line._fields[2:], "trade")
_NOT_OF_POSITIONS = ("traded", "filled", "amount")
_NOT_OF_TRADES = ("as_of", "date", "value", "cash_balance")
_OF_MANY_COLUMNS = ("fee", "term_gain", "contract")
_OF_POSITIONS = ("", "long", "short", "dividend")
TRADE_PHRASE = re.compile(r"(?i)(you )?(buy|bought|sell|sold)\b")
_AS_OF = re.compile(r"(?i).* as of |;\d{6}.*|[,;T ]+\d\d?:\d\d.*")
"""A trade's own date follows "as of". Its time is the broker's, and does not move the date."""
_PENCE = re.compile(r"GBp|(?i:gbx|pence|\(p\))|\dp$")
_CODE = re.compile(
    r"(?<![A-Z])(USD|EUR|GBP|CHF|JPY|CNY|HKD|INR|CAD|AUD|NZD|SGD|SEK|NOK|DKK|PLN|KRW|TWD|BRL|MXN"
    r"|ZAR|ILS)(?![A-Z])"
)
_SIGNS = SIGNS | {"$": "$"}


@lru_cache(maxsize=2**12)
def currency_in(text: str) -> str:
    """Return the ISO code that a title or a cell has, GBX for pence, `$` for any dollar, or ""."""
    if _PENCE.search(text):
        return "GBX"
    if code := _CODE.search(text.upper()):
        return code[1]
    return next((code for sign, code in _SIGNS.items() if sign in text), "")


@cache
def _differ(*currencies: str) -> bool:
    return len(distinct({unit.replace("GBX", "GBP") for unit in currencies})) > 1


def shows_trades(section: Section) -> str:
    """Return the title, heading or cell which shows that a plain table lists trades, or ""."""
    sheet, mapped = section.sheet, section.sheet.options.columns
    sides = [row[p] for p in candidates(sheet.header, "side", mapped) for row in sheet.sample]
    # Beside a position, S is short for "short", and Dividend may be a kind of stock.
    signs = [c for c in sides if key(c) != "s" and PLAIN.meaning(c) not in _OF_POSITIONS]
    phrases = [
        row[p] for p in candidates(sheet.header, "description", mapped) for row in sheet.sample
    ]
    signs += filter(TRADE_PHRASE.match, (*sides, *phrases))
    signs += [title for title in (section.heading, section.tab) if says(title, "trades")]
    if not candidates(sheet.header, "sold", mapped):  # or else some of its lots may be open
        signs += [title for title in sheet.header if field_of(title, ["trade", "filled"], {})]
    return signs[0] if signs else ""


class Layout(Rows):
    """A table of some `kind`, with the `places` of each field's columns."""

    def __init__(self, section: Section, kind: str, skipped: list[Skipped]) -> None:
        super().__init__(section.sheet)
        self.section, self.kind, self.skipped = section, kind, skipped
        self.profile, self.titles = self.sheet.profile, self.sheet.titles
        self.places: dict[str, list[int]] = {}
        unused = _NOT_OF_POSITIONS if kind == "positions" else _NOT_OF_TRADES
        stated = {*self.profile.columns, *self.sheet.options.columns}
        for field in sorted(Line._fields[2:], key=lambda field: field not in stated):
            if field not in unused:
                self._place(field, field)
        self.may_be_money = not self.has("shares") and self.has("quote") and self.has("value")
        """True if its quantities may be money, until a row's price and value show otherwise."""
        if self.may_be_money:
            self._place("shares", "shares_or_money")
        if self.profile is PLAIN and not self.titles[0] and any(map(str.isalpha, self.distinct(0))):
            self.places.setdefault("ticker", [0])  # as pandas writes an index

    def _place(self, field: str, titled: str) -> None:
        """Find a field's columns: those that the user names, the profile's, or the standard."""
        mapped = self.sheet.options.columns
        chosen = mapped.get("date" if field == "traded" and "date" in mapped else field, "")
        places = self.profile.places(field, self.titles)
        if own := [
            p for p, title in enumerate(self.titles) if chosen and key(title) == key(chosen)
        ]:
            places = places if own[0] in places else own
        if not places and self.profile.columns.get(field) != ():
            places = [
                p for p in candidates(self.titles, titled, {}) if self._is_standard(titled, p)
            ]
        by_title: dict[str, int] = {}
        for place in (place for place in places if place not in self.used):
            first = by_title.setdefault(key(self.titles[place]), place)
            if field not in MAY_REPEAT and not self.are_equal(first, place):
                raise InputError(
                    f"{self.sheet.name} has two columns named {self.titles[place]!r}. Rename or "
                    "remove one of them."
                )
        if found := list(by_title.values()):
            self.places.setdefault(field, found if field in _OF_MANY_COLUMNS else found[:1])

    def _is_standard(self, field: str, place: int) -> bool:
        title = self.titles[place]
        if in_percent(title) or (title.startswith("#") and place) or title in self.profile.ignore:
            return False
        if field in ("shares", "filled"):  # with any unit, it may be a value, or in thousands
            return key(title) in NAMES[field].split() and not currency_in(title)
        if key(title) == "type":  # of a trade, of an asset, or of an account: Cash or Margin
            cells = self.distinct(place)
            is_side = any(self.profile.meaning(c) or TRADE_PHRASE.match(c) for c in cells)
            is_side |= not any(says(cell, "group") or says(cell, "margin") for cell in cells)
            return field == ("side" if is_side and self.kind != "positions" else "kind")
        return True

    @property
    def used(self) -> set[int]:
        """The columns that have a field."""
        return {place for places in self.places.values() for place in places}

    def has(self, *fields: str) -> bool:
        """Tell whether any of some fields has a column."""
        return not self.places.keys().isdisjoint(fields)

    def are_equal(self, one: int, other: int) -> bool:
        """Tell whether two columns have the same cells."""
        return one == other or np.array_equal(self.texts(one), self.texts(other))

    def title(self, field: str) -> str:
        """Return the title of a field's column, or ""."""
        return self.titles[self.places[field][0]] if self.has(field) else ""

    def written(self, line: Line, field: str) -> str:
        """Return a cell as it is written, or "" if there is no such column."""
        return self.cell(line.row, self.places[field][0]) if self.has(field) else ""

    def where(self, line: Line) -> str:
        """Say where a row is in its file."""
        lines = self.section.lines
        return f"line {lines[line.row] if lines else self.sheet.start + line.row + 1}"

    def worded(self, line: Line, cause: str) -> str:
        """Put a row's file and line before the cause of a fault."""
        return f"{self.sheet.name}, {self.where(line)}: {cause}."

    def asset(self, line: Line, is_priced: bool, group: str = "") -> str:
        """Return a row's kind of asset. `group` is the heading that it stands under."""
        kind = line.kind or (group if group and says(group, "heading") else "")
        if abs(line.quote - 1) > 0.05 and line.ticker.isalpha():  # it has the price of no cash
            kind = "" if says(kind, "cash") else kind  # as in "Fixed income and cash"
        elif self.profile.cash:
            names = (line.ticker, line.description, group)
            if any(is_among(name, self.profile.cash) for name in names):
                return CASH
        asset = asset_of(
            line.ticker, kind, line.description, line.contract, line.multiplier, is_priced
        )
        if asset in (BOND, DERIVATIVE) and abs(line.shares * line.quote + line.amount) < 0.011:
            # An option or a bond does not cost its quantity times its price, whatever a text says.
            return asset_of(line.ticker, kind, "", line.contract, line.multiplier, is_priced)
        return asset

    def skip(self, line: Line, reason: str) -> None:
        """Record that a row is not used."""
        self.skipped.append(Skipped(self.where(line), reason))

    def lines(self) -> list[Line]:
        """Return every row that has a cell, but for those that the profile skips."""
        columns: dict[str, Any] = {"first": self.texts(0), **self._amounts()}
        for field, places in self.places.items():
            if Line._field_defaults[field] is None:
                is_needed = self.kind != "positions" and field != "acquired"
                columns[field] = self.days(self.labels[places[0]], is_needed)
            elif field not in columns:  # of an option's terms, any one shows that it is an option
                columns[field] = np.maximum.reduce([self.texts(place) for place in places])
        for field, pattern in self.profile.extract.items():
            found = map(pattern.search, columns.get(field, ()))
            columns[field] = [part[1] if part else "" for part in found] or repeat("")
        if key(self.title("kind")) == "type":
            columns["kind"] = ["" if key(cell) == "cash" else cell for cell in columns["kind"]]
        columns["quote_currency"] = self._currencies("quote_currency", "quote")
        columns["value_currency"] = self._currencies(
            "value_currency", "amount", "proceeds", "value", "cost", "unit_cost", "gain"
        )
        cells = (columns.get(f, repeat(default)) for f, default in Line._field_defaults.items())
        lines = map(Line._make, zip(range(len(columns["first"])), *cells, strict=False))
        filled = np.logical_or.reduce([self.filled(place) for place in self.labels])
        kept = self._kept(filled.copy())
        for row in np.flatnonzero(filled & ~kept).tolist():
            self.skip(Line(row), "a row that the profile leaves out")
        return list(compress(lines, kept))

    def _kept(self, kept: Bools) -> Bools:
        for place, title in enumerate(self.titles):
            for column, words in self.profile.skip.items():
                if is_among(title, [column]) or (column, place) == ("first", 0):
                    kept &= ~self.matching(place, partial(is_among, patterns=words))
        for place, title in enumerate(self.titles):
            for words in (words for c, words in self.profile.only.items() if is_among(title, [c])):
                marks = (self.matching(place, partial(is_among, patterns=[w])) for w in words)
                if (chosen := next((each for each in marks if each.any()), None)) is not None:
                    kept &= chosen
                elif kept.any():
                    raise InputError(f"{self.sheet.name} has no {words[0]} rows under {title!r}.")
        return kept

    def days(self, column: Labels, is_needed: bool = False) -> list[datetime.date | None]:
        """Read dates. If their order is ambiguous, they are unknown unless they are needed."""
        if is_text(column.distinct):
            texts = [_AS_OF.sub("", text) for text in column.texts()[:-1]]
            column = Labels(pa.array(texts, pa.string()), column.codes)
        try:
            return list(column.dates(self.sheet).astype(object)[column.codes])
        except AmbiguousDates as error:
            if is_needed:
                raise
            logging.getLogger("hilotrack").info(f"{error} Until then, they count as unknown.")
            return [None] * len(column.codes)

    def _amounts(self) -> dict[str, list[float]]:
        fields = [field for field in self.places if Line._field_defaults[field] is nan]
        parsed, amounts = self.numbers(p for field in fields for p in self.places[field]), {}
        for field in fields:
            own = [parsed[place] for place in self.places[field]]
            total = np.where(np.isnan(own).all(axis=0), nan, np.nansum(own, axis=0))
            in_pence = field in ("cost", "unit_cost") and currency_in(self.title(field)) == "GBX"
            amounts[field] = (
                total * self.profile.units.get(field, 0.01 if in_pence else 1)
            ).tolist()
        return amounts

    def _currencies(self, field: str, *amounts: str) -> Iterable[str]:
        """Take each row's currency from its amount's cell or title, or else from its own column."""
        own = stated = np.full(len(self.labels[0].codes), "", object)
        if self.has(field):
            stated = self._currencies_at(self.places[field][0], "")
        for place in [self.places[amount][0] for amount in amounts if self.has(amount)][:1]:
            own = self._currencies_at(place, currency_in(self.titles[place]))
        return np.where(((own == "") | (own == "$")) & (stated != ""), stated, own)

    def _currencies_at(self, place: int, usual: str) -> np.ndarray:
        column = self.labels[place]
        # Without their digits, a column's amounts have only a few forms.
        forms = pc.replace_substring_regex(column.distinct.cast(pa.string()), r"[\d.,]+", "0")
        forms = forms.dictionary_encode()
        units = [currency_in(form) or usual for form in (*forms.dictionary.to_pylist(), "")]
        return np.array(units, object)[np.append(forms.indices, -1).astype(int)[column.codes]]
