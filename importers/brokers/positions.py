"""What accounts hold, from a broker's positions or lots. A bad row fails only its own account."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import inf, isfinite, isinf, isnan, nan

import pandas as pd

from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.collector import collector_paused
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.core.tickers import looks_like_ticker
from hilotrack.importers.assets import asset_of
from hilotrack.importers.brokers.drafts import refuse_doubtful_columns
from hilotrack.importers.brokers.files import BrokerFile, Skipped, account_in, open_broker_file
from hilotrack.importers.brokers.layouts import Layout, Line, shows_trades
from hilotrack.importers.brokers.lots import Position, check_totals, dated_lists, only_lots
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.profile import is_among
from hilotrack.importers.tables.dates import dates_in, is_plain_date
from hilotrack.importers.tables.names import says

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
    sums, closed = [], 0
    for layout in file.layouts("positions", ""):
        reader = _TableReader(layout, file, set(tickers))
        own = dated_lists(list(reader.rows()), layout)
        rows += own
        closed += reader.closed
        sums += reader.sums
        if own or not reader.closed:
            refuse_doubtful_columns(layout)
    if closed and not rows:
        raise _no_positions(file, "closed lots")
    _name_accounts(rows)
    rows = only_lots(rows)
    rows += check_totals(rows, sums)
    table = pd.DataFrame({name: [getattr(row, name) for row in rows] for name in COLUMNS[:-1]})
    kinds = dict.fromkeys(table, str) | dict.fromkeys(["snapshot", "date", "acquired"], "M8[us]")
    table = table.astype(kinds | dict.fromkeys(["shares", "cost", "price", "value"], float))
    return table.assign(fault=pd.Series([row.fault for row in rows], dtype=str))


def _no_positions(file: BrokerFile, sign: str) -> InputError:
    what = "closed lots" if sign == "closed lots" else "trades"
    evidence = "" if sign in ("history", "closed lots") else f": it has {sign!r}"
    return InputError(
        f"{file.name} lists {what}, not positions{evidence}. Export the account's positions, or "
        "give ticker and shares for what it holds now."
    )


class _TableReader:
    """Reads down a table, in which a heading or an earlier row may give a row's account."""

    def __init__(self, layout: Layout, file: BrokerFile, tickers: set[str]) -> None:
        self._layout, self._skipped, self._tickers = layout, file.skipped, tickers
        self._account, self._name, self._stock = layout.section.account, "", ""
        self._group, self._is_of_trades = "", False
        self._cash: dict[tuple[object, ...], float] = {}
        self.sums: list[Position] = []
        self.closed = 0
        for row in layout.section.notes:
            self._follow(", ".join(row), is_above=True)

    def rows(self) -> Iterator[Position]:
        layout, lines = self._layout, list(self._layout.lines())
        lots = layout.dates(layout.labels[place]) if (place := self._dated_tickers()) >= 0 else []
        for line, below in zip(lines, [*lines[1:], None], strict=False):
            if lots and lots[line.row] and not line.ticker.isdigit():
                line = line._replace(ticker="", acquired=lots[line.row], level="lot")
            elif lots and line.ticker == "--":
                line = line._replace(ticker="", level="lot")
            if reason := self._reason_to_skip(line, below):
                self._skipped.append(Skipped(layout.where(line), reason))
                continue
            if line.account or line.account_name:
                self._account = line.account or self._account
                self._name = line.account_name
            yield from self._positions(line)

    def _dated_tickers(self) -> int:
        """Return the column of tickers, if lots stand below their stock with a date in it."""
        for place in self._layout.places.get("ticker", ()):
            cells = self._layout.distinct(place)
            if any(cell == "--" or is_plain_date(cell) for cell in cells if not cell.isalpha()):
                return place
        return -1

    def _follow(self, heading: str, is_above: bool = False) -> None:
        """Take from a title or a heading what it says of the rows below."""
        one_stock = self._layout.profile.headings.get("ticker")
        if one_stock and (found := one_stock.search(heading)):
            self._stock = found[1]
        if not is_above and (account := account_in(heading, self._layout.section)):
            self._account, self._name = account, ""
        is_cash = is_among(heading, self._layout.profile.cash)
        self._group = "cash" if is_cash else heading if says(heading, "heading") else ""
        self._is_of_trades = says(heading, "trades") and not is_above

    def _reason_to_skip(self, line: Line, below: Line | None) -> str:
        layout, name = self._layout, line.ticker or line.first
        if isnan(line.shares) and self._heads_a_group(line, below):
            return "a heading"
        if isnan(line.shares) and isnan(line.cash_balance) and not line.acquired:
            if isnan(line.value) and (
                account_in(name, layout.section) or not looks_like_ticker(name)
            ):
                self._follow(name)
                return "a heading or a remark"
            is_named = looks_like_ticker(line.ticker) or self._is_sum(line)
            if not is_named and self._asset(line) == SHARES:
                return "a remark"
        if line.ticker and key(line.ticker) in map(key, layout.titles) and isinf(line.shares):
            return "the header once more"
        is_sold = "sold" in layout.places and re.search(r"\d", layout.cell(line, "sold"))
        if is_sold or (line.status and says(line.status, "closed")) or self._is_of_trades:
            self.closed += 1
            return "a closed lot"
        return ""

    def _heads_a_group(self, line: Line, below: Line | None) -> bool:
        is_grouped = self._layout.profile.grouped and below is not None
        if is_grouped and below and not looks_like_ticker(below.ticker):
            self._stock = line.ticker
            return True
        return False

    def _asset(self, line: Line) -> str:
        cash = self._layout.profile.cash
        if cash and (is_among(line.ticker or line.description, cash) or self._group == "cash"):
            return CASH
        is_priced = line.ticker in self._tickers
        if is_priced and says(line.ticker, "cash_row") and (isnan(line.shares) or line.quote == 1):
            return CASH
        kind = line.kind or self._group
        return asset_of(
            line.ticker, kind, line.description, line.contract, line.multiplier, is_priced
        )

    def _positions(self, line: Line) -> Iterator[Position]:
        row = Position(self._account, self._name, self._layout, line)
        if not isnan(line.cash_balance):
            yield from self._cash_column(row)
            if not line.ticker and isnan(line.shares):
                return
        if (bare := line.ticker.rstrip("*")) != line.ticker and bare in self._tickers:
            line = line._replace(ticker=bare)  # on a stock, two stars are only a footnote
        is_a_name = not looks_like_ticker(line.ticker) and self._asset(line) == SHARES
        if self._layout.profile.grouped and is_a_name:  # of the stock in the row above
            line = line._replace(ticker="", level="lot")
        is_lot = line.level == "lot" or line.acquired or "ticker" in self._layout.profile.headings
        if self._is_sum(line):
            row.shares, row.value, row.level = line.shares, line.value, "total"
            self.sums.append(row)
            return
        if line.ticker.strip("-"):
            self._stock = line.ticker
        elif is_lot:
            line = line._replace(ticker=self._stock)
        row.ticker = line.ticker if line.ticker.strip("-") else line.description
        row.asset = self._asset(line)
        _fill_in(row, line)
        if not row.ticker and row.asset == SHARES:  # it is a total, if it adds up
            self.sums.append(row)
        else:
            row.fault = _fault(row, line)
            yield row

    def _is_sum(self, line: Line) -> bool:
        if line.ticker in self._tickers:
            return False
        is_of_stock = line.ticker.lower().endswith(" total")
        return (
            is_of_stock or says(line.ticker or line.description, "sum") or says(line.first, "sum")
        )

    def _cash_column(self, row: Position) -> Iterator[Position]:
        """An account may repeat its balance on each of its rows."""
        account, balance = (row.account, row.account_name, row.line.as_of), row.line.cash_balance
        if self._cash.get(account) != balance:
            cash = replace(row, ticker="cash balance", asset=CASH, value=balance)
            if account in self._cash or isinf(balance):
                cash.fault = row.worded("one account has several amounts of cash. Keep one of them")
            self._cash[account] = balance
            yield cash


def _fill_in(row: Position, line: Line) -> None:
    layout = row.layout
    is_short = (
        key(line.side) == "s" or layout.profile.meaning(line.side) == "short"
        if line.side
        else False
    )
    row.shares, row.acquired = -abs(line.shares) if is_short else line.shares, line.acquired
    if line.level:
        row.level = "lot" if says(line.level, "lot") else "total" * says(line.level, "total")
    elif not line.acquired and says(layout.cell(line, "acquired"), "total"):
        row.level = "total"
    # A value without a unit of its own is in pounds, though the price is in pence.
    price = line.quote / (100 if line.quote_currency == "GBX" else 1)
    value, paid = line.value / (100 if line.value_currency == "GBX" else 1), line.unit_cost
    # Beside the date of a purchase, and with no other cost, a bare "price" is what was paid.
    has_no_cost = layout.places.keys().isdisjoint(["cost", "unit_cost", "value"])
    if has_no_cost and "acquired" in layout.places and key(layout.title("quote")) == "price":
        price, paid = nan, price
    if "quote" not in layout.places and line.shares:
        price = abs(value / line.shares)
    row.price = price if 0 < price < inf else nan
    row.value = value if isfinite(value) else nan
    units = line.quote_currency, line.value_currency
    row.currency = (units[0] or units[1] if row.asset != CASH else units[1] or units[0]).replace(
        "GBX", "GBP"
    )
    cost = line.cost if isfinite(line.cost) else paid * row.shares
    # A broker writes a cost of zero for a lot of which it knows nothing.
    row.cost = cost if isfinite(cost) and (cost or line.acquired) else nan


def _fault(row: Position, line: Line) -> str:
    layout = row.layout
    for field in ("as_of", "date"):
        if field in layout.places and not getattr(line, field) and row.asset == SHARES:
            cell = layout.cell(line, field)
            if key(cell) not in _NO_DATE and not is_plain_date(cell):
                return row.worded(f"{cell[:40]!r} is not a date. Write it like 2024-01-31")
    if row.asset != SHARES:
        row.shares = row.shares if isfinite(row.shares) else nan
        return ""
    if isnan(line.shares):
        return row.worded(f"{row.ticker} has no quantity. Fill it in, or remove the row")
    if isinf(line.shares):
        cell = layout.cell(line, "shares")[:40]
        return row.worded(f"{row.ticker} has {cell!r} as its quantity, which is not a number")
    if (
        line.side
        and key(line.side) != "s"
        and layout.profile.meaning(line.side) not in ("long", "short")
    ):
        return row.worded(
            f"{row.ticker} has {line.side[:40]!r}, as in a list of trades, not positions"
        )
    if not says(line.status, "executed") and key(line.status) != "open":
        return row.worded(f"{row.ticker} has the status {line.status[:40]!r}. Write open or closed")
    return _disagreement(row, line)


def _disagreement(row: Position, line: Line) -> str:
    """Check the quantity against the price and the value, where both are in one currency."""
    worth, value = abs(row.shares * row.price), abs(row.value)
    if line.is_in_two_currencies or not isfinite(worth + value):
        return ""
    rounding = 0.5 + 0.005 * (abs(row.shares) + row.price)
    # A price may be in pence without saying so. The closes show that later.
    if any(abs(each - value) <= 0.02 * value + rounding for each in (worth, worth / 100)):
        return ""
    return row.worded(
        f"{row.shares:,.10g} {row.ticker} at {row.price:,.10g} do not make its value of "
        f"{row.value:,.2f}. One of the three columns is not what its title says"
    )


def _name_accounts(rows: list[Position]) -> None:
    """Tables without an account that have titles of their own are not one list."""
    sections = {
        id(row.layout): row.layout.section for row in rows if not row.account + row.account_name
    }
    by_tab = len({section.tab for section in sections.values()}) > 1
    titles = {
        place: each.tab if by_tab else ", ".join(each.notes[-1] if each.notes else ())
        for place, each in sections.items()
    }
    titles = {p: t for p, t in titles.items() if t and not (dates_in(t) or says(t, "group"))}
    if len({*titles.values()}) > 1:
        for row in rows:
            if not row.account + row.account_name:
                row.account_name = titles.get(id(row.layout), "")
