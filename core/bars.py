"""One instrument's rows, as they were read."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.dates import Days

CLOSES = ("close", "raw_close", "adj_close", "total_return", "price_return")
"""The fields that can stand for a stock's closes, the best first."""


class Layout(NamedTuple):
    """A vendor's habits, as its profile states them."""

    name: str = "plain"
    coded: bool = False
    """A negative price is a bid-ask midpoint and zero is none. A return spans rows without a
    price, and one after the last price is that of the delisting."""
    lot: float = 1
    """Shares in a unit of volume, unless the value traded shows otherwise."""
    monthly_lot: int = 1


class Symbol(NamedTuple):
    """A ticker that a security with a permanent identifier had for some days."""

    first: np.datetime64
    last: np.datetime64
    ticker: str
    share_class: str


@dataclass
class Bars:
    """Rows in date order. A date may still be there twice, and any number may still be wrong."""

    ticker: str
    origin: str
    """The file that they came from, for messages."""
    days: Days
    values: dict[str, Floats]
    """A column for each price field that the file has."""
    header: list[str] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)
    currencies: frozenset[str] = frozenset()
    identifier: str = ""
    """The permanent one, such as a PERMNO."""
    symbols: tuple[Symbol, ...] = ()
    quoted: bool = True
    """False if the closes are not prices at which the stock traded."""
    vouched: bool = False
    """True if returns or factors come from a research database, so that no move is in doubt."""

    def take(self, rows: Ints | Bools | slice) -> "Bars":
        """Give some of the rows."""
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(self, days=self.days[rows], values=values)

    def places_in(self, calendar: Days) -> Ints:
        """Give each row's place in a calendar. Integers are searched much faster than dates."""
        known, days = calendar.view(np.int64), self.days.view(np.int64)
        first = int(known.searchsorted(days[0])) if len(days) else 0
        if np.array_equal(known[first : first + len(days)], days):  # no day is missing
            return np.arange(first, first + len(days))
        return known.searchsorted(days)


def no_bars(ticker: str, origin: str) -> Bars:
    """Stand in for a ticker without any rows."""
    return Bars(ticker, origin, np.zeros(0, "M8[D]"), {"close": np.zeros(0)})


def filled(values: Floats) -> Floats:
    """Put the last positive value in place of any other; before the first, the first; else 1."""
    known = np.isfinite(values) & (values > 0)
    if not known.any():
        return np.ones(len(values))
    return values[np.maximum.accumulate(np.where(known, np.arange(len(values)), known.argmax()))]


def combine(parts: list[Bars]) -> Bars:
    """Join what several files say of one ticker: other years, or other fields."""
    if len(parts) == 1:
        return parts[0]
    # The files of closes give the rows, so that a day in two of them stays a duplicate.
    best = next((name for name in CLOSES if any(name in part.values for part in parts)), None)
    main = [part for part in parts if best is None or best in part.values]
    rest = [part for part in parts if best is not None and best not in part.values]
    days = np.concatenate([part.days for part in main])
    if rest:
        days = np.append(days, np.setdiff1d(np.concatenate([part.days for part in rest]), days))
    order = np.argsort(days, kind="stable")
    days, places = days[order], np.argsort(order)
    rows = np.split(places, np.cumsum([len(part.days) for part in main]))[:-1]
    rows += [np.searchsorted(days, part.days, "right") - 1 for part in rest]
    names = dict.fromkeys(name for part in parts for name in part.values)
    values: dict[str, Floats] = {name: np.full(len(days), np.nan) for name in names}
    for part, at in zip([*main, *rest], rows, strict=True):
        for name, column in part.values.items():
            values[name][at] = column
    return replace(
        main[0],
        origin=" and ".join(list(dict.fromkeys(part.origin for part in parts))[:3]),
        days=days,
        values=values,
        currencies=frozenset().union(*(part.currencies for part in parts)),
        symbols=tuple(sorted(symbol for part in parts for symbol in part.symbols)),
    )
