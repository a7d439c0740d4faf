"""Make the rows of several sources agree, before anything reads them.

The ledger, the statements and the proposals all take tickers and dates literally. So one stock gets
one spelling here, and one ticker on the days around its rename.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter

from hilotrack.accounts.action_log import SAME_ACTION_DAYS
from hilotrack.accounts.opening import respelled, tickers_in
from hilotrack.accounts.transactions import CORPORATE_ACTIONS, EVERY_ACCOUNT, MOVED, Transaction

_SHARE_CLASS = re.compile(r"[A-Z]+-[ABC]")
_DAYS_IN_TRANSIT = 7
_ARRIVALS = ("buy", "transfer_in")
_by_date = attrgetter("date")
_FirstHeld = dict[str, dict[str, int]]
"""By ticker and account: the first date on which shares came in."""


def tidied(transactions: Sequence[Transaction], known: Collection[str]) -> list[Transaction]:
    """Return an owner's transactions, spelled as the `known` tickers are where they match."""
    rows = respelled(transactions, known) if known else list(transactions)
    names = tickers_in(rows)
    if classes := {name for name in names if _SHARE_CLASS.fullmatch(name)}:
        rows = respelled(rows, classes | {name for name in names if name in known})
    types = set(map(attrgetter("type"), rows))
    if "rename" in types:
        _settle_renames(rows)
    if "transfer_out" in types:
        _mark_moves(rows)
    return rows


def _around(rows: Sequence[Transaction], date: int, days: int) -> tuple[int, int]:
    """Return the start and the stop of the rows that are within some days of a date."""
    return bisect_left(rows, date - days, key=_by_date), bisect_right(
        rows, date + days, key=_by_date
    )


def _settle_renames(rows: list[Transaction]) -> None:
    last_settled: dict[tuple[str, str], int] = {}
    first_held = _first_held(rows)
    for rename in [each for each in rows if each.type == "rename"]:
        pair = rename.ticker, rename.new_ticker
        if pair in last_settled and rename.date - last_settled[pair] <= SAME_ACTION_DAYS:
            continue
        last_settled[pair] = rename.date
        start, stop = _around(rows, rename.date, SAME_ACTION_DAYS)
        near = rows[start:stop]
        if _is_one_stock(near, rename, first_held):
            rows[start:stop] = _under_the_new_ticker(near, rename)
        else:
            rows[start:stop] = _freeing_renames_first(near)


def _first_held(rows: Sequence[Transaction]) -> _FirstHeld:
    dates: _FirstHeld = defaultdict(dict)
    for each in rows:
        if each.type in _ARRIVALS:
            dates[each.ticker].setdefault(each.account, each.date)
        elif each.type in ("merger", "spin_off"):
            dates[each.new_ticker].setdefault(each.account, each.date)
    return dates


def _is_one_stock(near: Sequence[Transaction], rename: Transaction, first_held: _FirstHeld) -> bool:
    """Tell whether a rename's tickers mean the same shares, in all of the owner's accounts."""
    if any(_is_of_another_company(each, rename) for each in near):
        return False
    if any(date < rename.date for date in first_held[rename.new_ticker].values()):
        return False
    renamed_in = {each.account for each in near if _is_listing(each, rename)}
    holders = {name for name, date in first_held[rename.ticker].items() if date < rename.date}
    return EVERY_ACCOUNT in renamed_in or holders - {EVERY_ACCOUNT} <= renamed_in


def _is_listing(each: Transaction, rename: Transaction) -> bool:
    """Tell whether a row is this rename, for any account."""
    pair = rename.ticker, rename.new_ticker
    return each.type == "rename" and (each.ticker, each.new_ticker) == pair


def _is_of_another_company(each: Transaction, rename: Transaction) -> bool:
    """Tell whether a row shows that one of the two tickers changes hands, as after a takeover."""
    if each.type == "merger":
        return each.ticker == rename.new_ticker and each.date <= rename.date
    if each.type != "rename" or _is_listing(each, rename):
        return False
    return not {each.ticker, each.new_ticker}.isdisjoint([rename.ticker, rename.new_ticker])


def _freeing_renames_first(rows: Sequence[Transaction]) -> list[Transaction]:
    """On one day, a company gives up its ticker before another takes it."""
    freed = {(each.date, each.ticker) for each in rows if each.type == "rename"}
    places = [place for place, each in enumerate(rows) if each.type == "rename"]
    renames = [rows[place] for place in places]
    renames.sort(key=lambda each: (each.date, (each.date, each.new_ticker) in freed))
    ordered = list(rows)
    for place, rename in zip(places, renames, strict=True):
        ordered[place] = rename
    return ordered


def _under_the_new_ticker(rows: Sequence[Transaction], rename: Transaction) -> list[Transaction]:
    """Put a rename before its day's other rows, and give those that follow it the new ticker.

    If an action then has the new ticker, the rename goes before all the stock's actions, so that
    two listings of one action have the same ticker.
    """
    old, new = rename.ticker, rename.new_ticker
    listings = [each for each in rows if _is_listing(each, rename)]
    others = [each for each in rows if not _is_listing(each, rename)]
    actions = [e for e in others if e.type in CORPORATE_ACTIONS and e.ticker in (old, new)]
    date = rename.date
    if any(each.ticker == new or each.date >= date for each in actions):
        date = min(date, actions[0].date)
    first = bisect_left(others, date, key=_by_date)
    renamed_on = {each.account: each.date for each in listings}
    for place, each in enumerate(others[first:], first):
        own_date = renamed_on.get(each.account, renamed_on.get(EVERY_ACCOUNT, rename.date))
        is_spun_off = each.type == "spin_off" and (each.ticker, each.new_ticker) == (new, old)
        is_bought = each.type in _ARRIVALS and each.ticker == old and each.date >= own_date
        if is_spun_off or is_bought:
            break  # from here on, the old ticker is another company's
        others[place] = each._replace(
            ticker=new if each.ticker == old else each.ticker,
            new_ticker=new if each.new_ticker == old else each.new_ticker,
        )
    return [*others[:first], *(each._replace(date=date) for each in listings), *others[first:]]


def _mark_moves(rows: list[Transaction]) -> None:
    """Mark the transfers of each lot that one of the owner's accounts bought, and passed on."""
    departures = defaultdict(list)
    for place, each in enumerate(rows):
        if each.type == "transfer_out":
            departures[each.ticker].append(place)
    origins = {
        (each.account, each.ticker, each.date if each.type == "buy" else each.acquired)
        for each in rows
        if each.ticker in departures and each.type in _ARRIVALS
    }
    for place, each in enumerate(rows):
        if each.type != "transfer_in":
            continue
        start, stop = _around(rows, each.date, _DAYS_IN_TRANSIT)
        places = departures.get(each.ticker, [])
        for departure in places[bisect_left(places, start) : bisect_left(places, stop)]:
            out = rows[departure]
            has_had_it = (out.account, each.ticker, each.acquired) in origins
            is_same_lot = has_had_it or out.shares == each.shares  # a wash changes the date shown
            if out.account != each.account and is_same_lot:
                rows[place] = each._replace(refers_to=MOVED)
                if departure < place:
                    rows[departure] = out._replace(refers_to=MOVED)
