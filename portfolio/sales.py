"""What selling costs beyond its fees, such as tax: piecewise linear in the weight sold."""

from typing import NamedTuple, Self

import numpy as np

from hilotrack.core.arrays import Floats, Ints


class Sales(NamedTuple):
    """A segment for each lot: asset by asset, and within an asset in the order of their sale."""

    assets: Ints
    starts: Floats
    """The weight that is sold before the segment."""
    sizes: Floats
    prices: Floats
    """For each unit of weight. Within an asset they never fall, and they may be negative."""

    @classmethod
    def of(cls, assets: Ints, sizes: Floats, prices: Floats) -> Self:
        """Lay lots end to end. A price below an earlier one of the same asset is raised to it."""
        steps = assets * (2 * np.abs(prices).max(initial=0))
        rising = np.maximum(np.maximum.accumulate(prices + steps) - steps, prices)
        return cls(assets, _before(assets, sizes), sizes, rising)

    def among(self, chosen: Ints, count: int) -> Self:
        """Keep the lots of the chosen ones among `count` assets, and number them as they stand."""
        places = np.full(count, -1)
        places[chosen] = np.arange(len(chosen))
        kept = places[self.assets] >= 0
        return type(self)(places[self.assets[kept]], *(each[kept] for each in self[1:]))

    def cost(self, sold: Floats) -> Floats:
        """Return each asset's cost, where the last axis of `sold` has the weight sold of each."""
        parts = np.minimum(np.maximum(sold[..., self.assets] - self.starts, 0), self.sizes)
        count = sold.shape[-1]
        cells = np.arange(0, sold.size, count or 1)[:, None] + self.assets
        costs = np.bincount(cells.ravel(), (parts * self.prices).ravel(), sold.size)
        return costs.astype(float, copy=False).reshape(sold.shape)

    def costs_before(self) -> Floats:
        """Give the cost of all that is sold before each segment."""
        return _before(self.assets, self.sizes * self.prices)


def _before(assets: Ints, values: Floats) -> Floats:
    """Sum the values of an asset's earlier segments."""
    totals, first = values.cumsum() - values, np.diff(assets, prepend=-1) != 0
    return totals - totals[first][first.cumsum() - 1]
