"""The terms in which a limit is stated: bounds on each weight, and bands lo ≤ a′w ≤ hi on sums."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.errors import RunError
from hilotrack.market.groups import Groups
from hilotrack.market.window import Window

ByStock = Any
"""One number for all stocks, a Series or mapping by ticker, or a list in the universe's order."""
_FUND_RISK = 0.2
"""The most active risk of a fund on the index, as a share of the median stock's."""


class Bounds(NamedTuple):
    """Bounds on each stock's weight.

    A positive `least` binds only a stock that is held long, or `required`. A negative one bounds a
    short position.
    """

    least: ByStock = 0.0
    most: ByStock = np.inf
    required: ByStock = False


class Band(NamedTuple):
    """Bounds on Σ exposure · weight, such as a sector's total or a beta. Bands may overlap."""

    name: str
    exposures: ByStock
    least: float = -np.inf
    most: float = np.inf
    is_weight: bool = False
    """Whether the exposures are shares in a group. Those that are all 0 or 1 are taken to be."""

    @property
    def is_group(self) -> bool:
        """Whether it bounds the weight of a group of stocks, such as a sector, and not a trait."""
        return self.is_weight or is_binary(self.exposures)


def is_binary(exposures: Floats) -> bool:
    """Tell whether every exposure is 0 or 1."""
    return not (exposures * (1 - exposures)).any()


class TradeBounds(NamedTuple):
    """The most weight that may be sold, and bought, of each stock. Other limits give way to it."""

    sale: ByStock = np.inf
    purchase: ByStock = np.inf


class TurnoverCap(NamedTuple):
    """A cap on half the sum of the changes in the stocks' weights."""

    most: float


class CashAllowance(NamedTuple):
    """The weight that may be left in cash."""

    most: float


class ShortAllowance(NamedTuple):
    """The weight that may be held short, in all."""

    most: float


Condition = Bounds | Band | TradeBounds | TurnoverCap | CashAllowance | ShortAllowance


class Universe:
    """What limits apply to on one date: the window's stocks, and then any others that are held."""

    def __init__(
        self, window: Window, holdings: Mapping[str, float], index_weights: Callable[[], Floats]
    ) -> None:
        self.window, self.holdings, self._index_weights = window, holdings, index_weights
        inside = window.places
        self.tickers = window.names + [name for name in holdings if name not in inside]
        self.allowed: Bools = np.ones(len(self.tickers), dtype=bool)
        """For a limit that `heeds_exclusions`: False for the stocks that may not be held."""
        self._labels: dict[str, pd.Series] = {}
        self.market_size = len(window.eligible)
        others = [window.market_places[name] for name in self.tickers[len(window.names) :]]
        self._places = np.append(window.eligible.nonzero()[0], np.array(others, int))

    def without(self, excluded: Bools) -> Self:
        """Return the universe with some more of the market's stocks not `allowed`."""
        narrower = copy(self)
        narrower.allowed = self.allowed & ~excluded[self._places]
        return narrower

    @cached_property
    def index_funds(self) -> Bools:
        """True for a holding outside the index that moves with it, as a fund on the index does."""
        window, marks = self.window, np.zeros(len(self.tickers), dtype=bool)
        if len(others := self._places[len(window.names) :]):
            arrays, index = window.outside(others), window.arrays.index_returns
            usual = np.median((window.arrays.returns - index).std(axis=1))
            is_close = (arrays.returns - index).std(axis=1) < _FUND_RISK * usual
            marks[len(window.names) :] = is_close & ~arrays.is_young
        return marks

    def shares_in(self, grouping: str, group: str) -> Floats:
        """Return each stock's share in a group, such as a sector. An index fund has the index's."""
        shares = 1.0 * (self.labels(grouping).to_numpy() == group)
        if self.index_funds.any():
            shares[self.index_funds] = self.index_weights.to_numpy() @ shares
        return shares

    def labels(self, grouping: str) -> pd.Series:
        """Return each stock's label in a grouping, such as `country`, or None."""
        if grouping not in self._labels:
            labels = [*map(self.window.market_groups[grouping].get, self.tickers)]
            self._labels[grouping] = pd.Series(labels, self.tickers, dtype=object)
        return self._labels[grouping]

    @property
    def sectors(self) -> pd.Series:
        """Each stock's sector, or None."""
        return self.labels("sector")

    @cached_property
    def index_weights(self) -> pd.Series:
        """Each stock's weight in the index: the true one if it is known, or else an estimate."""
        weights = self._index_weights()
        return pd.Series(np.pad(weights, (0, len(self.tickers) - len(weights))), self.tickers)

    def laid_out(self, values: ByStock, missing: float, limit: str) -> Floats:
        """Return a number for every stock of the market; `missing` where `values` has none."""
        if isinstance(values, pd.Series | Mapping):
            found = dict(values.items())
            values = [found.get(ticker, missing) for ticker in self.tickers]
        numbers = np.asarray(values, dtype=float)
        if numbers.shape not in ((), (len(self.tickers),)) or np.count_nonzero(np.isnan(numbers)):
            raise RunError(f"the limit {limit} did not give one number for each stock")
        everything = np.full(self.market_size, float(missing))
        everything[self._places] = numbers
        return everything


class Limit(ABC):
    """One rule of a mandate. The search, the solvers and the messages all read its conditions."""

    heeds_exclusions = False
    """Whether it is stated after the other limits, so that it can read `Universe.allowed`."""

    @abstractmethod
    def conditions(self, universe: Universe) -> Iterable[Condition]:
        """State the limit for one date."""

    @property
    def name(self) -> str:
        """What events and tables call it."""
        return type(self).__name__

    def check(self, tickers: tuple[str, ...], sectors: tuple[str, ...]) -> None:  # noqa: B027
        """Refuse, before a run, a limit that does not fit the market's tickers and sectors."""

    def check_market(self, tickers: tuple[str, ...], groups: Groups) -> None:
        """Do as `check` does, with every grouping at hand."""
        self.check(tickers, tuple(sorted(set(groups["sector"].values()))))

    def review(self, universe: Universe, weights: Mapping[str, float]) -> None:  # noqa: B027
        """Note, through the window, what the user should know about the chosen weights."""

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value}' for key, value in vars(self).items())})"


def all_tickers(window: Window) -> tuple[str, ...]:
    """Give the tickers of a window's whole market, by which files are matched."""
    return tuple(window.market_places)
