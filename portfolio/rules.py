"""The few forms to which every constraint on a portfolio reduces.

Each bounds a sum over the stocks: least ≤ Σ part_j(w_j) ≤ most. The solvers, the rounding, the last
check and the notices all read these forms, so a new constraint needs no code in any of them.

Weights are fractions of the account, less its cash buffer. Arrays have an entry for every stock of
the market.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.sales import Sales

_EVERY_STOCK = slice(None)
Stocks = Ints | slice


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """A bound on a sum that has a part for each stock."""

    least: float = field(default=-np.inf, kw_only=True)
    most: float = field(default=np.inf, kw_only=True)

    @abstractmethod
    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        """Return the part of each of `stocks`, which run along the last axis of `weights`."""

    def value(self, weights: Floats) -> float:
        """Return the sum."""
        return float(np.add.reduce(self.parts(weights)))

    def excess(self, weights: Floats) -> float:
        """Return how far the sum is outside its bounds."""
        value = self.value(weights)
        return max(value - self.most, self.least - value, 0.0)

    def relaxed_for(self, weights: Floats, margin: float, tolerance: float = 0.0) -> Self:
        """Move each bound that `weights` pass by over `tolerance` to `margin` beyond them."""
        value = self.value(weights)
        if value > self.most + tolerance:
            return replace(self, most=value + margin)
        if value < self.least - tolerance:
            return replace(self, least=value - margin)
        return self


@dataclass(frozen=True, eq=False)
class WeightRange(Rule):
    """Bounds on each weight. A stock's part is its distance outside them, times its `harm`."""

    lower: Floats
    upper: Floats
    harm: Floats | None = None
    most: float = field(default=0.0, kw_only=True)

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        outside = np.maximum(self.lower[stocks] - weights, weights - self.upper[stocks])
        outside = np.maximum(outside, 0)
        return outside if self.harm is None else outside * self.harm[stocks]

    def relaxed_for(self, weights: Floats, margin: float, tolerance: float = 0.0) -> Self:
        lower = np.where(weights < self.lower - tolerance, weights - margin, self.lower)
        upper = np.where(weights > self.upper + tolerance, weights + margin, self.upper)
        return replace(self, lower=lower, upper=upper)


@dataclass(frozen=True, eq=False)
class FloorIfHeld(Rule):
    """The least weight of each stock, unless it is not held at all."""

    floors: Floats
    most: float = field(default=0.0, kw_only=True)

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return np.where(weights > 0, np.maximum(self.floors[stocks] - weights, 0), 0)

    def relaxed_for(self, weights: Floats, margin: float, tolerance: float = 0.0) -> Self:
        below = self.parts(weights) > tolerance
        return replace(self, floors=np.where(below, np.maximum(weights - margin, 0), self.floors))


@dataclass(frozen=True, eq=False)
class WeightedSum(Rule):
    """Σ exposure · weight, such as a sector's weight or a beta."""

    exposures: Floats

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return self.exposures[stocks] * weights


@dataclass(frozen=True, eq=False)
class Invested(Rule):
    """The sum of the weights. The rest is cash."""

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return weights

    def relaxed_for(self, weights: Floats, margin: float, tolerance: float = 0.0) -> Self:
        # A range would let the objective choose to hold more cash than it has to.
        if self.excess(weights) <= tolerance:
            return self
        value = self.value(weights)
        return replace(self, least=value, most=value)


@dataclass(frozen=True, eq=False)
class Shorted(Rule):
    """The sum of the short weights, as a positive number."""

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return np.maximum(-weights, 0)


@dataclass(frozen=True, eq=False)
class PositionCount(Rule):
    """The number of positions among the `counted` stocks."""

    counted: Bools

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return ((weights != 0) & self.counted[stocks]).astype(float)


@dataclass(frozen=True, eq=False)
class Sold(Rule):
    """The weight that is sold, from the weights `held`."""

    held: Floats

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return np.maximum(self.held[stocks] - weights, 0)


@dataclass(frozen=True, eq=False)
class Bought(Rule):
    """The weight that is bought, from the weights `held`."""

    held: Floats

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        return np.maximum(weights - self.held[stocks], 0)


@dataclass(frozen=True, eq=False)
class RealisedGain(Rule):
    """The net gain on the sales from `held`. `lots` has each lot's gain per unit of weight."""

    held: Floats
    lots: Sales
    per_sale: float = 0.0
    """What rounding a sale's value to the cent may add to it."""

    def parts(self, weights: Floats, stocks: Stocks = _EVERY_STOCK) -> Floats:
        lots = self.lots if isinstance(stocks, slice) else self.lots.among(stocks, len(self.held))
        sold = self.held[stocks] - weights
        return lots.cost(sold) + self.per_sale * (sold > 1e-15)


def trade_range(held: Floats, sale: Floats | float, purchase: Floats | float) -> WeightRange:
    """Return the weights that are within a largest sale and a largest purchase of `held`."""
    return WeightRange(held - sale, held + purchase)
