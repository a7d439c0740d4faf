"""What accounts hold, from a broker's positions or lots. A bad row fails only its own account."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import inf, isfinite, isinf, isnan, nan
from operator import attrgetter
from typing import Any

import pandas as pd

from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.collector import collector_paused
from hilotrack.core.dates import as_column
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.tickers import looks_like_ticker
from hilotrack.importers.brokers.drafts import refuse_doubtful_columns
from hilotrack.importers.brokers.files import BrokerFile, account_in, open_broker_file
from hilotrack.importers.brokers.layouts import TRADE_PHRASE, Layout, Line, shows_trades
from hilotrack.importers.brokers.lots import Position, check_totals, dated_lists, only_lots
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.dates import dates_in, is_plain_date
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.rows import is_total

COLUMNS = [
    *("account", "account_name", "snapshot", "date", "ticker", "asset", "shares"),
    *("acquired", "cost", "price", "currency", "value", "fault"),
]
_NO_DATE = ("", "na", "nat", "nan", "null", "none")


def read_holdings(
    source: Source, options: ReadOptions = DEFAULTS, *, tickers: Collection[str] = ()
) -> pd.DataFrame:
    """Read the lots of every account, on every date that the source has.

    The columns are `account` and `account_name`; `snapshot`, the date of the list that the row is
    part of; `date`, on which its count was true; `ticker`; `asset`, which is shares, cash,
    derivative or bond; `shares`; `acquired`; `cost`, of the whole lot; the broker's `price`,
    `currency` and `value`; and `fault`, the reason why the row's account cannot be used. What is
    not given is empty. `tickers` are stocks for sure, though named CASH.
    """
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["ticker", "shares"], dtype=object)
    return positions_in(open_broker_file(source, options, "holdings"), tickers)


@collector_paused()
def positions_in(file: BrokerFile, tickers: Collection[str] = ()) -> pd.DataFrame:
    """Read an open file as `read_holdings` does."""
    if not file.has("positions", ""):
        section = max(file.sections, key=lambda each: file.kind_of(each) != "other")
        if file.kind_of(section) in ("other", "notes"):
            raise InputError(f"{file.name} has no table with a ticker and shares.")
        raise _no_positions(file, shows_trades(section) or section.sheet.profile.kind)
    rows: list[Position] = []
    known = set(tickers)
    totals, closed = [], 0
    for layout in file.layouts("positions", ""):
        reader = _TableReader(layout, known)
        own = dated_lists(list(reader.rows()), layout)
        rows += own
        closed += reader.closed
        totals += reader.totals
        if own or not reader.closed:
            refuse_doubtful_columns(layout)
    if closed and not rows:
        raise _no_positions(file, "closed lots")
    _name_accounts(rows)
    rows = only_lots(rows)
    rows += check_totals(rows, totals)
    columns: dict[str, Any] = {name: list(map(attrgetter(name), rows)) for name in COLUMNS}
    columns |= {name: as_column(columns[name]) for name in ("snapshot", "date", "acquired")}
    numbers = dict.fromkeys(["shares", "cost", "price", "value"], float)
    texts = dict.fromkeys(["account", "account_name", "ticker", "asset", "currency", "fault"], str)
    return pd.DataFrame(columns).astype(numbers | texts)


def _no_positions(file: BrokerFile, sign: str) -> InputError:
    what = "closed lots" if sign == "closed lots" else "trades"
    evidence = "" if sign in ("history", "closed lots") else f": it has {sign!r}"
    return InputError(
        f"{file.name} lists {what}, not positions{evidence}. Export the account's positions, or "
        "give ticker and shares for what it holds now."
    )


class _TableReader:
    """Reads down a table, in which a heading or an earlier row may give a row's account."""

    def __init__(self, layout: Layout, tickers: set[str]) -> None:
        self._layout, self._tickers = layout, tickers
        self._account, self._name = layout.section.account, ""
        self._heading, self._stock = layout.section.heading, Line(0)
        self._cash: dict[tuple[object, ...], float] = {}
        self.totals: list[Position] = []
        self.closed = 0
        if pattern := layout.profile.headings.get("ticker"):
            titles = filter(None, (pattern.search(row[0]) for row in layout.section.notes))
            self._stock = Line(0, ticker=next(titles, ["", ""])[1])

    def rows(self) -> Iterator[Position]:
        for line in self._with_lots(self._layout.lines()):
            if reason := self._reason_to_skip(line):
                self._layout.skip(line, reason)
                continue
            if (line.account or line.account_name) and not is_total(line.account):
                self._account, self._name = line.account or self._account, line.account_name
            row = Position(self._account, self._name, self._layout, line)
            if not isnan(line.cash_balance):
                yield from self._cash_column(row)
            if line.ticker or not isnan(line.shares) or isnan(line.cash_balance):
                yield from self._position(row, line)

    def _with_lots(self, lines: list[Line]) -> Iterator[Line]:
        """Mark the lots that stand below their stock, with a date or a name for its ticker."""
        layout, dates = self._layout, None
        for place in layout.places.get("ticker", ()):
            if any(is_plain_date(cell) for cell in layout.distinct(place) if not cell.isalnum()):
                dates = layout.days(layout.labels[place])
        for line, below in zip(lines, [*lines[1:], Line(0, ticker="X")], strict=False):
            if dates and not line.ticker.isdigit() and is_plain_date(line.ticker):
                line = line._replace(ticker="", acquired=dates[line.row], level="lot")
            elif line.ticker == "--" and not line.description and not isnan(line.shares):
                line = line._replace(ticker="", level="lot")
            elif layout.profile.grouped and isnan(line.shares) and " " in below.ticker:
                self._stock = line
                continue
            elif layout.profile.grouped and " " in line.ticker and self._asset(line) == SHARES:
                line = line._replace(ticker="", level="lot")
            yield line

    def _reason_to_skip(self, line: Line) -> str:
        layout, name = self._layout, line.ticker or line.first
        if isnan(line.shares) and isnan(line.cash_balance) and not line.acquired:
            account = account_in(name, layout.section)
            if isnan(line.value) and (account or not looks_like_ticker(name)):
                self._heading = name
                self._account, self._name = (
                    (account, "") if account else (self._account, self._name)
                )
                return "a heading or a remark"
            is_named = looks_like_ticker(line.ticker) or self._is_total(line)
            if not is_named and self._asset(line) == SHARES:
                return "a remark"
        if isinf(line.shares) and line.ticker in ("", layout.title("ticker")):
            return "the header once more, or a row of units"
        is_sold = layout.has("sold") and re.search(r"\d", layout.written(line, "sold"))
        if is_sold or says(line.status, "closed") or says(self._heading, "trades"):
            self.closed += 1
            return "a closed lot"
        return ""

    def _asset(self, line: Line) -> str:
        is_priced = line.ticker in self._tickers
        if is_priced and says(line.ticker, "cash_row") and (isnan(line.shares) or line.quote == 1):
            return CASH
        return self._layout.asset(line, is_priced, self._heading)

    def _is_total(self, line: Line) -> bool:
        names = (line.first, line.ticker or line.description)
        is_marked = any(map(is_total, names)) or line.ticker.lower().endswith(" total")
        return is_marked and line.ticker not in self._tickers

    def _position(self, row: Position, line: Line) -> Iterator[Position]:
        if self._is_total(line):
            self.totals.append(replace(row, shares=line.shares, value=line.value, level="total"))
            return
        is_lot = line.level == "lot" or line.acquired or "ticker" in self._layout.profile.headings
        if line.ticker.strip("-"):
            self._stock = line
        elif is_lot and line.description in ("", self._stock.description):
            line = line._replace(ticker=self._stock.ticker)
        if line.ticker.endswith("*") and line.ticker.rstrip("*") in self._tickers:
            line = line._replace(ticker=line.ticker.rstrip("*"))  # on a stock, it is a footnote
        row.ticker = line.ticker if line.ticker.strip("-") else line.description
        row.asset = self._asset(line)
        _fill_in(row, line)
        if row.asset != SHARES:
            yield row
        elif not row.ticker:  # it is a total, if it adds up
            self.totals.append(row)
        else:
            if cause := _fault(row, line):
                row.refuse(cause)
            yield row

    def _cash_column(self, row: Position) -> Iterator[Position]:
        """An account may repeat its balance on each of its rows."""
        account, balance = (row.account, row.account_name, row.line.as_of), row.line.cash_balance
        if self._cash.get(account) != balance:
            cash = replace(row, ticker="cash balance", asset=CASH, value=balance)
            if account in self._cash or isinf(balance):
                cash.refuse("one account has several amounts of cash. Keep one of them")
            self._cash[account] = balance
            yield cash


def _fill_in(row: Position, line: Line) -> None:
    layout, row.acquired = row.layout, line.acquired
    if isfinite(line.shares):
        row.shares = -abs(line.shares) if _side(layout, line) == "short" else line.shares
    if line.level:
        row.level = next((level for level in ("lot", "total") if says(line.level, level)), "")
    elif (
        layout.has("acquired") and not line.acquired and is_total(layout.written(line, "acquired"))
    ):
        row.level = "total"
    price = line.quote / (100 if line.quote_currency == "GBX" else 1)
    value, paid = line.value / (100 if line.value_currency == "GBX" else 1), line.unit_cost
    if not layout.has("quote"):
        price = abs(value / line.shares) if line.shares else nan
    elif layout.has("acquired") and not layout.has("cost", "unit_cost", "value"):
        # Beside the date of a purchase, and with no other cost, a bare "price" is what was paid.
        price, paid = (nan, price) if key(layout.title("quote")) == "price" else (price, paid)
    row.price, row.value = price if 0 < price < inf else nan, value if isfinite(value) else nan
    row.currency = (line.quote_currency or line.value_currency).replace("GBX", "GBP")
    cost = line.cost if isfinite(line.cost) else paid * row.shares
    if line.is_in_two_currencies:  # its cost could be in either
        cost = nan
    # A broker writes a cost of zero for a lot of which it knows nothing.
    row.cost = cost if isfinite(cost) and (cost or line.acquired) else nan


def _side(layout: Layout, line: Line) -> str:
    if not line.side:
        return "long"
    return "short" if key(line.side) == "s" else layout.profile.meaning(line.side)


def _fault(row: Position, line: Line) -> str:
    layout = row.layout
    for field, day in (("as_of", line.as_of), ("date", line.date)):
        cell = "" if day else layout.written(line, field)
        if cell and key(cell) not in _NO_DATE and not is_plain_date(cell):
            return f"{cell[:40]!r} is not a date. Write it like 2024-01-31"
    if isnan(line.shares):
        return f"{row.ticker} has no quantity. Fill it in, or remove the row"
    if isinf(line.shares):
        return f"{row.ticker} has {layout.written(line, 'shares')[:40]!r} as its quantity"
    if _side(layout, line) not in ("long", "short") or TRADE_PHRASE.match(line.kind):
        return f"{row.ticker} has {(line.side or line.kind)[:40]!r}, as in trades, not positions"
    if key(line.kind) == "short" and row.shares > 0:  # it may be the side, or the term
        return (
            f"{row.ticker} is marked short. If that is its tax term, title the column term. If it "
            "is a short position, title the column side"
        )
    if not says(line.status, "executed") and key(line.status) != "open":
        return f"{row.ticker} has the status {line.status[:40]!r}. Write open or closed"
    is_checked = (
        isfinite(line.quote + line.value) and line.quote > 0 and not line.is_in_two_currencies
    )
    if layout.may_be_money and not is_checked:
        return f"{layout.title('shares')!r} may be money, as {row.ticker} has no price and value"
    return line.disagreement(line.value)


def _name_accounts(rows: list[Position]) -> None:
    """Tables without an account that have titles of their own are not one list."""
    nameless = [row for row in rows if not (row.account or row.account_name)]
    sections = {row.layout.section for row in nameless}
    by_tab = len({section.tab for section in sections}) > 1
    titles = {s: s.tab if by_tab else ", ".join(s.notes[-1] if s.notes else ()) for s in sections}
    titles = {s: t for s, t in titles.items() if t and not (dates_in(t) or says(t, "group"))}
    for row in nameless if len({*titles.values()}) > 1 else ():
        row.account_name = titles.get(row.layout.section, "")
