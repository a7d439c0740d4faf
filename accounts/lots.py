"""Lots, their sales, and how a sale names the lots that it takes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hilotrack.accounts.days import UNDATED, as_date, as_dates, day_number

_NAMED_LOT = re.compile(r"(\d+\.?\d*) of (\d{4}-\d\d-\d\d)(?: at (\d+\.?\d*))?")
_SAME_COST = 1e-4
by_purchase = attrgetter("bought")
"""The key that sorts lots by their true dates."""


@dataclass(slots=True, eq=False)
class Lot:
    """Shares that were bought together. `cost` is for all of them, with the fee; NaN if unknown."""

    account: str
    ticker: str
    bought: int
    acquired: int
    """The start of the holding period, which a wash sale moves back."""
    shares: float
    cost: float
    deferred: float = 0.0
    """The part of the cost that is disallowed losses."""
    is_replacement: bool = False
    is_reported: bool = False
    """True for a purchase that is known only for its part in wash sales."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A book pickles each owner's lots, which by their slots takes three times as long."""
        return Lot, _LOT_FIELDS(self)

    def split_off(self, shares: float) -> "Lot":
        """Take some shares out, with their part of the cost."""
        part = shares / self.shares
        cost, deferred = part * self.cost, part * self.deferred
        self.shares -= shares
        self.cost -= cost
        self.deferred -= deferred
        origin = self.account, self.ticker, self.bought, self.acquired
        return Lot(*origin, shares, cost, deferred, self.is_replacement, self.is_reported)


_LOT_FIELDS = attrgetter(*Lot.__slots__)


@dataclass(slots=True, eq=False)
class Sale:
    """The sale of one lot, or of a part. Of a reported one, even the gain may be unknown."""

    date: int
    account: str
    ticker: str
    bought: int
    acquired: int
    shares: float
    proceeds: float
    gain: float
    long_term: bool
    disallowed: float = 0.0
    """The loss that cannot be deducted, as a positive amount."""
    is_reported: bool = False


class NamedLot(NamedTuple):
    """Shares to sell, from a lot that is known by its date and perhaps by its cost a share."""

    shares: float
    date: int
    unit_cost: float | None = None

    def candidates(self, lots: Iterable[Lot]) -> list[Lot]:
        """Return the lots that it may mean. Its date may be the true one or the adjusted one."""
        day, cost = self.date, self.unit_cost
        dated = [lot for lot in lots if lot.bought == day or lot.acquired == day]
        if cost is not None and len(dated) > 1:
            dated.sort(key=lambda lot: abs(lot.cost / lot.shares - cost))
        return dated

    def is_exactly(self, lot: Lot) -> bool:
        """Tell whether one of its `candidates` also has the cost, if that is given."""
        return self.unit_cost is None or abs(lot.cost / lot.shares - self.unit_cost) < _SAME_COST


def lots_text(lots: Iterable[NamedLot]) -> str:
    """Write lots as an order names them: `60 of 2020-01-02 at 75.0875; 40 of …`."""
    return "; ".join(
        f"{shares_text(shares)} of {as_date(day)}" + ("" if cost is None else f" at {cost:.4f}")
        for shares, day, cost in lots
    )


def named_lots(text: str) -> list[NamedLot]:
    """Undo `lots_text`, or raise a `ValueError`."""
    named = []
    for part in text.split(";"):
        if (found := _NAMED_LOT.fullmatch(part.strip())) is None:
            raise ValueError(part)
        shares, day, cost = found.groups()
        named.append(NamedLot(float(shares), _iso_day(day), float(cost) if cost else None))
    return named


@cache
def _iso_day(text: str) -> int:
    return day_number(date.fromisoformat(text))


def shares_text(shares: float) -> str:
    """Write a number of shares without an exponent, and a whole one without a point."""
    return f"{shares:.8f}".rstrip("0").rstrip(".")


def lot_columns(lots: Sequence[Lot]) -> dict[str, np.ndarray]:
    """Return the columns of `lots.csv`. NaT and NaN are what is unknown."""
    return {
        "ticker": np.array([lot.ticker for lot in lots], object),
        "acquired": as_dates([lot.acquired for lot in lots]),
        "shares": np.array([lot.shares for lot in lots], float).round(10),
        "cost": np.array([lot.cost for lot in lots], float).round(6),
    }


def sale_columns(sales: Sequence[Sale]) -> dict[str, np.ndarray]:
    """Return the columns of `realised.csv`, without rounding error such as 11.999999999999998."""
    numbers = np.array([(s.shares, s.proceeds, s.gain, s.disallowed) for s in sales], float)
    shares, proceeds, gains, disallowed = numbers.reshape(-1, 4).T
    terms = [
        "" if sale.acquired == UNDATED else "long" if sale.long_term else "short" for sale in sales
    ]
    return {
        "date": as_dates([sale.date for sale in sales]),
        "ticker": np.array([sale.ticker for sale in sales], object),
        "acquired": as_dates([sale.acquired for sale in sales]),
        "shares": shares.round(10),
        "proceeds": proceeds.round(6),
        "cost": (proceeds - gains).round(6),
        "gain": gains.round(6),
        "term": np.array(terms, object),
        "disallowed": disallowed.round(6),
    }
