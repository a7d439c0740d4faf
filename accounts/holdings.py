"""From the rows of a broker's export to one account's holdings, in the market's tickers.

The rows are plain tuples, since a DataFrame for each of a thousand accounts would cost several
times as much as their orders.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.assets import CASH, SHARES, is_money_fund
from hilotrack.core.currencies import distinct, may_be_same
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.events import Event
from hilotrack.core.names import key
from hilotrack.core.tickers import match_tickers
from hilotrack.market.market import Market

# An export may be newer than the last close by a long weekend or a holiday.
_AHEAD = pd.Timedelta(days=7)
_FAR_FROM_THE_CLOSE = 0.07


class Row(NamedTuple):
    """A row of `read_holdings`, with None for a date that is unknown."""

    snapshot: np.datetime64 | None
    date: np.datetime64 | None
    ticker: str
    asset: str
    shares: float
    acquired: np.datetime64 | None
    cost: float
    price: float
    currency: str
    value: float = math.nan
    fault: str = ""


class Label(NamedTuple):
    """What an export calls an account. Either part may be empty."""

    number: str
    name: str

    def __str__(self) -> str:
        return f"{self.number} {self.name}".strip()


class Holdings(NamedTuple):
    """Shares by ticker: those that we trade, and those that the user keeps apart."""

    ours: dict[str, float]
    not_ours: dict[str, float]
    events: list[Event]
    rows: list[Row]
    """The lots of `ours`."""
    cash: tuple[float, float] | None = None
    """What the file shows, as `cash_shown` gives it."""


def stocks_apart(not_ours: Collection[str], market: Market, ours: Iterable[str]) -> set[str]:
    """Return the market's stocks that `not_ours` names. One that is `ours` is only a namesake."""
    return set(match_tickers(not_ours, market.history.places).values()).difference(ours)


def priced_tickers(market: Market) -> frozenset[str]:
    """Name the stocks that have had a price."""
    return frozenset(market.history.names[market.history.priced.any(axis=1)].tolist())


def by_account(table: pd.DataFrame) -> dict[Label, list[Row]]:
    """Sort what `read_holdings` gave by account."""
    columns = [table[field].to_numpy() for field in Row._fields]
    cells = [
        [None if missing else day for day, missing in zip(column, np.isnat(column), strict=True)]
        if column.dtype.kind == "M"
        else column.tolist()
        for column in columns
    ]
    numbers, names = table["account"].tolist(), table["account_name"].tolist()
    last_names = {number: name for number, name in zip(numbers, names, strict=True) if number}
    accounts = defaultdict(list)
    for number, name, *row in zip(numbers, names, *cells, strict=True):
        accounts[Label(number, last_names.get(number, name))].append(Row(*row))
    # A row that sums up the cash of all accounts belongs to none.
    nameless = Label("", "")
    if len(accounts) > 1 and all(row.asset == CASH for row in accounts[nameless]):
        del accounts[nameless]
    return dict(accounts)


def one_account(table: pd.DataFrame, wanted: str | None, name: str) -> list[Row]:
    """Pick an account by its number, its name, or a part of either that no other has."""
    return sound(_picked(by_account(table), wanted, name))


def sound(rows: list[Row]) -> list[Row]:
    """Return an account's rows, unless one of them could not be read."""
    for row in rows:
        if row.fault:
            raise InputError(row.fault)
    return rows


def _picked(accounts: dict[Label, list[Row]], wanted: str | None, name: str) -> list[Row]:
    if wanted is None:
        if len(accounts) > 1:
            raise InputError(
                f"{name} has {len(accounts)} accounts: {_quoted(accounts)}. Pick one with "
                "--account."
            )
        return next(iter(accounts.values()), [])
    if not any(map(str, accounts)):
        raise InputError(f"{name} names no account, so --account cannot pick {wanted!r}. Omit it.")
    fits = (
        [label for label in accounts if wanted in label]
        or [label for label in accounts if key(wanted) in map(key, label)]
        or [label for label in accounts if key(wanted) in key(str(label))]
    )
    if len(fits) != 1:
        raise InputError(
            f"{name} has {len(fits) or 'no'} accounts like {wanted!r}. Give --account one of: "
            f"{_quoted(fits or accounts)}."
        )
    return accounts[fits[0]]


def _quoted(labels: Iterable[Label]) -> str:
    return listed((repr(str(label)) for label in labels), 20)


def one_date(rows: Sequence[Row], written: pd.Timestamp | None, last: pd.Timestamp) -> list[Row]:
    """Keep the latest list, of those that the prices or the given date have reached."""
    dates = {row.snapshot for row in rows if row.snapshot is not None}
    reached = [date for date in dates if date <= (written or last + _AHEAD)]
    chosen = max(reached, default=min(dates, default=None))
    return [row for row in rows if row.snapshot is None or row.snapshot == chosen]


def match_holdings(
    rows: Sequence[Row],
    market: Market,
    known: Collection[str],
    not_ours: Collection[str],
    name: str,
) -> Holdings:
    """Spell the stocks as the `known` tickers are spelled, and set apart what is not ours."""
    matches = match_tickers((row.ticker for row in rows if row.asset == SHARES), known)
    rows = [
        row._replace(ticker=matches[row.ticker])
        if row.asset == SHARES and matches.get(row.ticker, row.ticker) != row.ticker
        else row
        for row in rows
    ]
    tickers = [row.ticker for row in rows]
    for ticker in not_ours:
        if not any(match_tickers([ticker], names) for names in (tickers, known)):
            raise unknown("ticker in --not-ours:", ticker, tickers)
    apart = set(match_tickers(not_ours, tickers).values())
    stocks = [row for row in rows if row.asset == SHARES and row.ticker not in apart]
    shares = _totals(stocks)
    if strangers := [ticker for ticker in shares if ticker not in known]:
        isin = re.fullmatch(r"[A-Z]{2}[A-Z\d]{9}\d", strangers[0])
        remedy = "Put the ticker in place of each ISIN" if isin else "Add the prices"
        typed = f'"{strangers[0]}"' if " " in strangers[0] else strangers[0]
        raise InputError(
            f"The holdings include {listed(strangers)}, for which {market.name} has no prices. "
            f"{remedy}, or leave that alone with --not-ours {typed}."
        )
    lots = [row for row in stocks if row.ticker in shares and row.shares]
    _check_currency(lots, market, name)
    lots = [at_cost_converted(lot, market) for lot in lots]
    others = [row for row in rows if row.asset != SHARES and row.ticker not in apart]
    theirs = (r for r in rows if r.ticker in apart and (r.asset == SHARES or r.ticker not in known))
    cash = cash_shown([*lots, *others] if market.fx is None else others, market.currency)
    return Holdings(shares, _totals(theirs), _left_out(others, market), lots, cash)


def cash_shown(rows: Iterable[Row], currency: str | None = None) -> tuple[float, float] | None:
    """Return the cash among some rows: without any money-market funds beside it, and with them.

    It is unknown if no row has an amount, or if the rows are not all in one `currency`.
    """
    amounts, currencies = defaultdict(list), {currency or ""}
    for row in rows:
        currencies.add(row.currency)
        if row.asset == CASH and not math.isnan(amount := _amount_of_cash(row)):
            kind = "total" if "total" in key(row.ticker) else "cash"
            is_fund = is_money_fund(row.ticker) and not row.ticker.endswith("**")  # ** is a sweep
            amounts["fund" if is_fund else kind].append(amount)
    if not amounts or len(distinct(currencies)) > 1:
        return None
    cash, funds = amounts["cash"], amounts["fund"]
    whole = round(sum([*cash, *funds] or amounts["total"]), 2)
    return min(round(sum(cash), 2), whole) if cash else whole, whole


def _amount_of_cash(row: Row) -> float:
    """The units of a fund are an amount only together with their price."""
    if not math.isnan(row.value):
        return row.value
    return row.shares * (row.price if row.price > 0 or is_money_fund(row.ticker) else 1)


def _totals(rows: Iterable[Row]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for row in rows:
        sums[row.ticker] += 0 if math.isnan(row.shares) else row.shares
    return {ticker: total for ticker in sorted(sums) if (total := round(sums[ticker], 8))}


def _check_currency(lots: Sequence[Row], market: Market, name: str) -> None:
    stated, own = [row for row in lots if row.currency], market.history.groups.get("currency", {})
    usual = market.currency or next((r.currency for r in stated if r.currency != "$"), "USD")
    for row in stated:
        ours = own.get(row.ticker, usual)
        is_converted = may_be_same(row.currency, usual) and not row.price > 0
        if not (is_converted or may_be_same(row.currency, ours)):
            other = f"the prices are in {ours}" if market.currency else f"other stocks in {ours}"
            raise InputError(
                f"{name} has {row.ticker} in {row.currency}, but {other}. Use the prices of the "
                f"same listing, or leave it alone with --not-ours {row.ticker}."
            )


def at_cost_converted(lot: Row, market: Market) -> Row:
    """Convert the cost of a row in a foreign currency, at the rate of the day it was acquired.

    Without that rate its cost is not known. A row that names no currency is in the account's.
    """
    if market.fx is None or lot.currency == market.currency or math.isnan(lot.cost):
        return lot
    if not lot.currency:
        _refuse_local_cost(lot, market)
        return lot
    meanings = currencies_meant(lot, market)
    if len(meanings) != 1:
        raise InputError(
            f"The cost of {lot.ticker} is in {lot.currency}, which does not say which currency it "
            "is. Give the holdings a column named currency, with ISO codes."
        )
    (currency,) = meanings
    if currency == market.currency:
        return lot
    rate = math.nan if lot.acquired is None else market.history.rate_on(currency, lot.acquired)
    return lot._replace(cost=round(lot.cost * rate, 2))


def currencies_meant(row: Row, market: Market) -> set[str]:
    """Return what a row's currency may be. A sign such as `$` is its stock's or the account's."""
    if row.currency.isalpha():
        return {row.currency}
    own = market.history.groups.get("currency", {}).get(row.ticker)
    return {code for code in (own, market.currency) if code and may_be_same(row.currency, code)}


def _refuse_local_cost(lot: Row, market: Market) -> None:
    """Refuse a cost that is beside a local price, or is much like its day's local close."""
    history = market.history
    stock = history.places.get(lot.ticker)
    if stock is None or not history.is_foreign[stock] or not abs(lot.cost) > 0:
        return
    looks_local = False
    if lot.acquired is not None:
        day = max(int(market.dates.searchsorted(lot.acquired, side="right")) - 1, 0)
        closes = np.array([history.local_quotes[stock, day], history.quotes[stock, day]])
        local, converted = np.abs(np.log(np.abs(lot.cost / lot.shares) / closes))
        looks_local = converted > _FAR_FROM_THE_CLOSE and local < converted / 3
    if lot.price > 0 or looks_local:
        raise InputError(
            f"The cost of {lot.ticker} could be in {history.currencies[stock]} or in "
            f"{market.currency}. Give the holdings a column named currency."
        )


def _left_out(rows: Sequence[Row], market: Market) -> list[Event]:
    """Say which rows are neither shares nor cash."""
    rows = [row for row in rows if abs(row.shares) > 0]
    others = dict.fromkeys(f"{row.ticker} ({row.asset})" for row in rows if row.asset != CASH)
    detail = f"These are neither valued nor traded: {listed(others)}."
    return [Event(market.dates[-1], "", "not shares", detail)] if others else []
