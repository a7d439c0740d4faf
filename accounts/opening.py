"""An account's opening, as transactions: a broker's lots and cash, and the owner's history."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from math import isnan, prod
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.accounts.action_log import SAME_ACTION_DAYS
from hilotrack.accounts.days import as_date, day_number
from hilotrack.accounts.holdings import Row
from hilotrack.accounts.ledger import OwnerTax
from hilotrack.accounts.tax.fills import beside
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS
from hilotrack.accounts.transactions import REPORTED, Transaction
from hilotrack.core import notices
from hilotrack.core.notices import Notice
from hilotrack.core.tickers import match_tickers, usual_spelling
from hilotrack.core.us_stocks import RENAMED, RENAMES
from hilotrack.market.market import Market, Split


def transfers(rows: Iterable[Row], account: str, date: int) -> Iterator[Transaction]:
    """Yield a transfer for each lot. That of a short position goes out."""
    for row in rows:
        acquired, cost = acquisition(row)
        if row.shares < 0:
            if acquired is None and cost is not None:  # a cost that goes out needs its date
                acquired = date
            lot = Transaction(date, account, "transfer_out", row.ticker, -row.shares)
            yield lot._replace(acquired=acquired, cost=None if cost is None else -cost)
        else:
            lot = Transaction(date, account, "transfer_in", row.ticker, row.shares)
            yield lot._replace(
                price=row.price if row.price > 0 else 0.0, acquired=acquired, cost=cost
            )


def acquisition(row: Row) -> tuple[int | None, float | None]:
    """Return a lot's date and cost. A short's cost is negative, whichever sign its broker uses."""
    date = None if row.acquired is None else int(row.acquired.astype("M8[D]").view(np.int64))
    if isnan(row.cost):
        return date, None
    return date, -abs(row.cost) if row.shares < 0 else row.cost


def in_order(own: Sequence[Transaction], reported: Sequence[Transaction]) -> list[Transaction]:
    """Merge an owner's reported trades into its own transactions, which keep a day's order."""
    turns = sorted(beside(reported, own), key=lambda each: REPORTED.index(each.type))
    return sorted([*turns, *own], key=attrgetter("date"))


def tickers_in(transactions: Sequence[Transaction]) -> set[str]:
    """Return the stocks that some transactions name."""
    names = {*map(attrgetter("ticker"), transactions), *map(attrgetter("new_ticker"), transactions)}
    return names - {"", *YEAR_AMOUNTS}


def respelled(transactions: Sequence[Transaction], tickers: Collection[str]) -> list[Transaction]:
    """Spell each stock as `tickers` do, if it is among them.

    Two names that come into an account on one day, such as MRK and MRK.DE, are two stocks.
    """

    @cache
    def arrivals() -> dict[str, set[tuple[int, str]]]:
        found = defaultdict(set)
        for each in transactions:
            if each.type == "transfer_in":
                found[each.ticker].add((each.date, each.account))
        return found

    def together(one: str, other: str) -> bool:
        return not arrivals()[one].isdisjoint(arrivals()[other])

    names = match_tickers(tickers_in(transactions), tickers, together)
    if not (new := {name: match for name, match in names.items() if name != match}):
        return list(transactions)
    return [
        t._replace(
            ticker=new.get(t.ticker, t.ticker), new_ticker=new.get(t.new_ticker, t.new_ticker)
        )
        for t in transactions
    ]


def listed_splits(market: Market) -> list[Split]:
    """Return each split that a market knows of, whether or not its closes are adjusted for it."""
    return sorted({each[:2]: each for each in (*market.splits, *market.announced_splits)}.values())


def split_factors(market: Market, tickers: Sequence[str], dates: Any, today: int) -> list[float]:
    """Return how many of today's shares one share of each stock has become, since its date."""
    splits, days = _splits_until(market, today), np.asarray(dates, "M8[D]").view(np.int64).tolist()
    return [
        prod(ratio for date, ratio in splits[ticker] if date > day) if ticker in splits else 1.0
        for ticker, day in zip(tickers, days, strict=True)
    ]


def after_splits(
    reported: Sequence[Transaction], own: Sequence[Transaction], market: Market, today: int
) -> list[Transaction]:
    """Restate reported shares for the market's later splits, but for those that `own` has."""
    if not reported:
        return []
    lacking = _splits_until(market, today)
    for booked in own:
        if booked.type == "split" and booked.ticker in lacking:
            lacking[booked.ticker] = [
                (date, ratio)
                for date, ratio in lacking[booked.ticker]
                if abs(booked.date - date) > SAME_ACTION_DAYS
            ]

    def restated(each: Transaction) -> Transaction:
        ratio = prod(ratio for date, ratio in lacking[each.ticker] if date > each.date)
        return each._replace(shares=each.shares * ratio)

    return [restated(each) if each.ticker in lacking else each for each in reported]


def _splits_until(market: Market, today: int) -> dict[str, list[tuple[int, float]]]:
    """Return, by ticker, the date and the ratio of each listed split."""
    splits = defaultdict(list)
    for split in listed_splits(market):
        if (date := day_number(split.date)) <= today:
            splits[split.ticker].append((date, split.ratio))
    return dict(splits)


def strangers(
    reported: Sequence[Transaction], tax: OwnerTax, market: Market, today: int
) -> Iterator[Notice]:
    """Name the recent trades that match no stock of the market, and so wash nothing."""
    places, since = market.history.places, today - (tax.rules.wash_days or 0)
    alike = {t for group in tax.same_stock if places.keys() & group for t in group}
    recent = {each.ticker for each in reported if each.date >= since}
    unknown, when = recent - places.keys() - alike, pd.Timestamp(as_date(today))
    losses = {
        each.ticker
        for each in reported
        if each.type == "reported_sale" and each.date >= since
        if each.cost is None or each.cost > each.amount
    }
    for kind, names in (
        (notices.UNKNOWN_LOSS, unknown & losses),
        (notices.OTHER_TRADES, unknown - losses),
    ):
        if names:
            yield Notice(when, "", kind, {"tickers": sorted(names)})


def after_renames(
    reported: Sequence[Transaction], tickers: Collection[str], today: int
) -> list[Transaction]:
    """Call each reported stock what the prices call it, if its ticker has since changed."""

    def priced(each: Transaction) -> Transaction:
        name = usual_spelling(each.ticker)
        for old, new, changed in RENAMES:
            day = day_number(changed)
            is_in_use = day <= today or old not in tickers  # vendors rename their past too
            if name == old and each.date < day + SAME_ACTION_DAYS and is_in_use and new in tickers:
                return each._replace(ticker=new)
            if name == new and new not in tickers and old in tickers:
                return each._replace(ticker=old)
        return each

    return [priced(each) if each.ticker.upper() in RENAMED else each for each in reported]
