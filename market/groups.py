"""The ways in which stocks are grouped: by sector, country, currency or any other label."""

from collections.abc import Mapping, Set
from functools import cached_property
from typing import TypeVar

Value = TypeVar("Value")
DEFAULT = "default"


class Groups(dict[str, dict[str, str]]):
    """For each grouping, the label of each ticker that has one. `sector` is always the first."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Those of every grouping."""
        return tuple(dict.fromkeys(n for own in self.values() for n in sorted(set(own.values()))))

    def names_of(self, ticker: str) -> list[str]:
        """Return a stock's ticker, and then its label in each grouping that gives it one."""
        return [ticker, *(labels[ticker] for labels in self.values() if ticker in labels)]

    def tickers_in(self, names: Set[str]) -> set[str]:
        """Return the stocks that have one of some labels, in any grouping."""
        if names.isdisjoint(self.labels):
            return set()
        return {ticker for own in self.values() for ticker, label in own.items() if label in names}

    def look_up(self, table: Mapping[str, Value], ticker: str, otherwise: Value) -> Value:
        """Return a table's value for a stock: its own, or its first group's, or the default."""
        names = (*self.names_of(ticker), DEFAULT)
        return next((table[name] for name in names if name in table), otherwise)
