"""Telling a position's total from its lots, so that no share is counted twice."""

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools
from hilotrack.core.assets import SHARES
from hilotrack.core.errors import InputError

_POSITION = ["account", "account_name", "snapshot", "ticker", "asset"]


def only_lots(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Leave out the rows that sum up others.

    `level` is total, lot or "", as the file says, and `layout` tells its kinds of table apart.
    """
    position = table.groupby(_POSITION, dropna=False).ngroup()
    prices = table["price"].fillna(table["price"].groupby(position).transform("first"))
    needed = table[["ticker", "asset", "shares", "cost", "level", "layout"]]
    cells = np.asarray(needed.assign(dated=table["acquired"].notna()).to_records(index=False))
    totals = np.zeros(len(table), dtype=bool)
    doubtful = []
    for places in position.groupby(position).indices.values():
        rows = cells[places]
        if len(rows) > 1 and rows["asset"][0] == SHARES:
            totals[places] = _repeated(rows, name)
            # One row beside an equal lot is a total only if a cost, label or other stock says so.
            bare = (rows["level"] == "").all() and np.isnan(rows["cost"]).any()
            if len(rows) == 2 and totals[places].any() and bare and len({*rows["layout"]}) == 1:
                doubtful.append(rows)
    if doubtful and totals.sum() == 1:
        raise _unclear(doubtful[0], doubtful[0]["shares"][0], name)
    return table.assign(price=prices)[~totals]


def _repeated(rows: np.ndarray, name: str) -> Bools:
    """Mark all of a position's rows but its lots, in the table that says most about them."""
    tables = [rows["layout"] == layout for layout in sorted({*rows["layout"]})]
    for own in tables:
        own[own] = ~_totals(rows[own], name)
    lots = max(tables, key=lambda own: (rows["dated"][own].sum(), own.sum()))
    for own in tables:
        _require_equal(rows[own], rows[lots], name)
    return np.asarray(~lots)


def _totals(rows: np.ndarray, name: str) -> Bools:
    """Mark the totals among a position's rows in one table."""
    shares, dated, lot = rows["shares"], rows["dated"], rows["level"] == "lot"
    total: Bools = ~lot if lot.any() else rows["level"] == "total"
    if total.any() and not total.all():
        _require_equal(rows[total], rows[~total], name)
        return total
    if shares.min() < 0 < shares.max():
        raise InputError(
            f"{name} has both a positive and a negative quantity of {rows['ticker'][0]}, as a list "
            "of trades would. Give the positions: what the account holds now."
        )
    if (~dated).sum() == 1 and _equal(shares[~dated].sum(), shares[dated].sum()):
        other_cost = abs(rows["cost"][~dated].sum() - rows["cost"][dated].sum()) > 1
        return np.asarray(~dated & (len(rows) > 2 or not other_cost) & dated.any())
    for count in shares[[0, -1]] if len(rows) > 2 and not dated.any() and not lot.any() else ():
        if _equal(2 * count, shares.sum()):
            raise _unclear(rows, count, name)
    return np.zeros(len(rows), dtype=bool)


def _equal(one: float, other: float) -> bool:
    """Allow for lots that are rounded to a thousandth of a share."""
    return abs(one - other) < 0.005


def _require_equal(totals: np.ndarray, lots: np.ndarray, name: str) -> None:
    if not _equal(total := totals["shares"].sum(), added := lots["shares"].sum()):
        raise InputError(
            f"{name} gives {total:,.10g} shares of {lots['ticker'][0]} in one place, but its lots "
            f"add up to {added:,.10g}. Export all of the lots, or only the totals."
        )


def _unclear(rows: np.ndarray, count: float, name: str) -> InputError:
    return InputError(
        f"{name}: the {count:,.10g} shares of {rows['ticker'][0]} could be one more lot, or the "
        "total of its other rows. Remove the total, or give each lot a date under 'acquired'."
    )
