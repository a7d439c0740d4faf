"""Telling lots from the totals of them, and one date's list from another's."""

import datetime
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isfinite, isnan, nan

import numpy as np
import pyarrow as pa

from hilotrack.core.assets import CASH, SHARES
from hilotrack.core.errors import InputError
from hilotrack.importers.brokers.layouts import Layout, Line
from hilotrack.importers.tables.columns import Labels
from hilotrack.importers.tables.rows import is_total

_LONGEST_GROUP = 1000
_ONE_LIST = datetime.timedelta(days=7)


@dataclass(slots=True)
class Position:
    """A row of `read_holdings`, and where it came from. Its `level` is total, lot or ""."""

    account: str
    account_name: str
    layout: Layout
    line: Line
    ticker: str = ""
    asset: str = SHARES
    level: str = ""
    shares: float = nan
    snapshot: datetime.date | None = None
    date: datetime.date | None = None
    acquired: datetime.date | None = None
    cost: float = nan
    price: float = nan
    currency: str = ""
    value: float = nan
    fault: str = ""

    def refuse(self, cause: object) -> None:
        """Record why its account cannot be used."""
        self.fault = self.layout.worded(self.line, str(cause))


def dated_lists(rows: list[Position], layout: Layout) -> list[Position]:
    """Say of each row of a table which list it is part of, and when its count was true."""
    (stated,) = layout.days(Labels(pa.array([layout.section.stated]), np.zeros(1, int)))
    field = "as_of" if layout.has("as_of") else "date"
    lists: dict[datetime.date, set[tuple[str, str, str]]] = defaultdict(set)
    last = next(filter(None, (row.line.as_of for row in rows)), stated)
    for row in rows:
        last = row.line.as_of or last
        row.snapshot, row.date = stated, (field == "date" and row.line.date) or last
        if row.date:
            lists[row.date].add((row.account, row.account_name, row.ticker))
    if field == "as_of":
        _as_of_dates(rows, layout)
    elif len(lists) > 1:
        repeats = sum(bool(lists[one] & lists[other]) for one, other in pairwise(sorted(lists)))
        are_lists, title = 2 * repeats > len(lists) - 1, layout.title("date")
        if are_lists and not layout.has("acquired"):
            raise InputError(
                f"{layout.sheet.name} lists the same stocks on several dates. If each date has the "
                f"whole account, give --column as_of={title!r}; if they are purchases, give "
                f"--column acquired={title!r}."
            )
        for row in rows:
            if are_lists:
                row.snapshot = row.date
            elif not layout.has("acquired"):
                row.acquired = row.line.date
    return rows


def _as_of_dates(rows: list[Position], layout: Layout) -> None:
    """Dates that share no stock are those of single prices, in one list."""
    by_account, by_stock = defaultdict(set), defaultdict(set)
    for row in rows:
        if row.date:
            by_account[row.account, row.account_name].add(row.date)
            by_stock[row.account, row.account_name, row.ticker].add(row.date)
    are_lists = any(len(dates) > 1 for dates in by_stock.values())
    if not are_lists and any(max(own) - min(own) > _ONE_LIST for own in by_account.values()):
        raise InputError(
            f"{layout.sheet.name} has other stocks on each of its dates. If all of them are held "
            f"now, give --column date={layout.title('as_of')!r}; if not, keep only the latest date."
        )
    latest = {account: max(dates) for account, dates in by_account.items()}
    for row in rows:
        row.snapshot = row.date if are_lists else latest.get((row.account, row.account_name))


def only_lots(rows: list[Position]) -> list[Position]:
    """Leave out the rows that sum up a stock's lots."""
    # Each stock's own file has the date of its download, and together they are one list.
    single = [row for row in rows if "ticker" in row.layout.profile.headings]
    latest = max(filter(None, (row.snapshot for row in single)), default=None)
    for row in single:
        row.snapshot = latest
    positions = defaultdict(list)
    for row in rows:
        positions[row.account, row.account_name, row.snapshot, row.ticker, row.asset].append(row)
    lots, in_doubt, totals = [], [], 0
    for own in positions.values():
        if len(own) > 1 and own[0].asset == SHARES and not any(row.fault for row in own):
            try:
                kept = _lots(own)
            except InputError as error:
                kept = own
                own[0].refuse(error)
            totals += len(own) - len(kept)
            in_doubt += kept if _is_bare_pair(own) and len(kept) == 1 else []
            price = next((row.price for row in own if row.price > 0), nan)
            own = [
                row if row.price > 0 or isnan(price) else replace(row, price=price) for row in kept
            ]
        elif own[0].asset != SHARES:
            own = [row for row in own if row.level == "lot"] or own
        lots += own
    if in_doubt and totals == 1:
        for row in lots:
            if row.line is in_doubt[0].line:
                row.refuse(_unclear(row))
    return lots


def _is_bare_pair(rows: Sequence[Position]) -> bool:
    """One row beside an equal lot is a total only if a cost, a label or another stock says so."""
    is_one_table = len(rows) == 2 and rows[0].layout is rows[1].layout
    return is_one_table and not any(r.level for r in rows) and any(isnan(r.cost) for r in rows)


def _lots(rows: Sequence[Position]) -> list[Position]:
    """Return a position's lots, from the table that says most about them."""
    tables = defaultdict(list)
    for row in rows:
        tables[row.layout].append(row)
    if len({tuple(layout.titles) for layout in tables}) < len(tables):
        raise InputError(
            f"{rows[0].ticker} is in two tables of one layout, which could be two accounts or one "
            "list twice. Keep one, or name each one's account"
        )
    lists = [_without_totals(own) for own in tables.values()]
    lots = max(lists, key=lambda own: (sum(bool(row.acquired) for row in own), len(own)))
    for own in lists:
        _require_equal(own, lots)
    return lots


def _without_totals(rows: list[Position]) -> list[Position]:
    lots = [row for row in rows if row.level == "lot"] or [r for r in rows if r.level != "total"]
    if 0 < len(lots) < len(rows):
        _require_equal([row for row in rows if row.level != lots[0].level], lots)
        return lots
    counts = [row.shares for row in rows]
    if min(counts) < 0 < max(counts):
        raise InputError(
            f"{rows[0].ticker} has both a positive and a negative quantity, as in a list of "
            "trades. Give the positions: what the account holds now"
        )
    dated, undated = ([r for r in rows if bool(r.acquired) == has] for has in (True, False))
    if len(undated) == 1 and dated and _equal(undated[0].shares, sum(counts) / 2):
        has_own_cost = len(rows) == 2 and abs(undated[0].cost - dated[0].cost) > 1
        return rows if has_own_cost else dated
    if len(rows) > 2 and not dated and rows[0].level != "lot":
        for row in (rows[0], rows[-1]):
            if _equal(2 * row.shares, sum(counts)):
                raise _unclear(row)
    return rows


def _equal(one: float, other: float) -> bool:
    """Allow for lots that are rounded to a thousandth of a share."""
    return abs(one - other) < 0.005


def _require_equal(totals: Sequence[Position], lots: Sequence[Position]) -> None:
    total, added = (sum(row.shares for row in rows) for rows in (totals, lots))
    if not _equal(total, added):
        raise InputError(
            f"it gives {total:,.10g} shares of {lots[0].ticker} in one place, but its lots add up "
            f"to {added:,.10g}. Export all of the lots, or only the totals"
        )


def _unclear(row: Position) -> InputError:
    return InputError(
        f"the {row.shares:,.10g} shares of {row.ticker} could be one more lot, or the total of its "
        "other rows. Remove the total, or give each lot a date under 'acquired'"
    )


def check_totals(rows: Sequence[Position], totals: Sequence[Position]) -> list[Position]:
    """Return, as faults, the totals that are not the sum of any rows which they may stand for.

    Those are the whole file, an account, or the rows of its table down to it from any earlier row.
    """
    if not totals:
        return []
    tables, accounts = defaultdict(list), defaultdict(list)
    for row in sorted(rows, key=lambda row: row.line.row):
        tables[row.layout].append(row)
        accounts[row.account, row.account_name].append(row)
    running = {layout: _running_sums(own) for layout, own in tables.items()}
    places = {layout: [row.line.row for row in own] for layout, own in tables.items()}
    whole = _running_sums(rows)[-1]
    by_account = {account: _running_sums(own)[-1] for account, own in accounts.items()}
    for total in totals:
        is_named = total.level == "total"
        own = running.get(total.layout, np.zeros((1, 3, 2)))
        sums = np.array(
            [whole, by_account.get((total.account, total.account_name), whole), own[-1]]
        )
        if is_named:
            above = bisect(places.get(total.layout, []), total.line.row)
            sums = np.concatenate([sums, own[above] - own[max(above - _LONGEST_GROUP, 0) : above]])
        which, stated = (1, total.value) if isfinite(total.value) else (0, total.shares)
        found = sums[:, :, which]
        allowed = 0.005 * abs(stated) + 1 if which else 0.005
        if isfinite(stated) and (np.abs(found - stated) > allowed).all():
            cause = f"its total of {stated:,.10g} is not the sum of the rows. Some may be missing"
            if not is_named:
                cause = "a row has no ticker, and is no total. Fill it in, or remove the row"
            total.refuse(cause)
    counts, faults = Counter(total.layout for total in totals), []
    for total in (total for total in totals if total.fault):
        # A table's only total is of all its accounts, and any of them may lack a row.
        is_of_all = counts[total.layout] == 1 and (
            not total.line.account or is_total(total.line.account)
        )
        owners = {(row.account, row.account_name) for row in tables[total.layout] if is_of_all}
        faults += [replace(total, account=a, account_name=name) for a, name in owners] or [total]
    return faults


def _running_sums(rows: Sequence[Position]) -> np.ndarray:
    """Add up shares and values from zero: of all rows, of all but cash, and of the stocks."""
    amounts = np.array([(row.shares, row.value) for row in rows]).reshape(-1, 1, 2)
    counted = np.array([(True, r.asset != CASH, r.asset == SHARES) for r in rows]).reshape(-1, 3, 1)
    # A stock without a value leaves the sums unknown. Any other row without one adds nothing.
    amounts = np.where(np.isnan(amounts) & ~counted[:, 2:].astype(bool), 0, amounts)
    return np.cumsum([np.zeros((3, 2)), *np.where(counted, amounts, 0)], axis=0)
