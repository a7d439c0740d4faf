"""What tax means for a day's trades: each lot's tax and gain, and what would be a wash sale."""

from typing import NamedTuple

import numpy as np

from hilotrack.accounts.tax.sale_order import SaleOrder
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.sales import Sales

_WAITING_DAYS = 60
_LEAST_HARM = 0.01


class WashBounds(NamedTuple):
    """How far each stock of the market can be traded without a wash sale."""

    most_sold: Floats
    """In money."""
    harm: Floats
    """The loss that is disallowed on each unit of money that is sold beyond that."""
    blocked: Bools
    """True if it may not be bought."""


class TaxState(NamedTuple):
    """A taxable account's lots and year, at one day's close."""

    order: SaleOrder
    recent_losses: Ints
    """The stocks whose purchase would wash a loss that has been taken."""
    groups: Ints
    """For each stock of the market, a number that it shares with those that count as the same."""
    budget_left: float
    """The net gain that this year may still realise. It is negative if overspent."""

    def taxes(self, unit: float) -> Sales:
        """Return each lot's tax as a decision weighs it, with sizes in multiples of `unit`.

        A gain that is about to turn long term counts up to double.
        """
        order, days = self.order, self.order.days_to_long_term
        nearness = (1 - days / _WAITING_DAYS).clip(0) * ((days > 0) & (order.gains > 0))
        return Sales.of(order.stocks, order.values / unit, order.tax_per_dollar * (1 + nearness))

    def gains(self, unit: float) -> Sales:
        """Return each lot's gain per unit sold, never less than that of a lot sold before it."""
        return Sales.of(self.order.stocks, self.order.values / unit, self._gain_per_dollar())

    def realised(self, sold: Floats) -> Floats:
        """Return each stock's taxable gain before fees, where `sold` has the value sold of each."""
        return self.gains(1.0)._replace(prices=self._gain_per_dollar()).cost(sold)

    def wash_bounds(self, fee_rates: Floats) -> WashBounds:
        """`fee_rates` bound the cost of selling each stock, which can turn a gain into a loss."""
        order, count = self.order, len(self.groups)
        losing = order.gains < fee_rates[order.stocks] * order.values + 0.02
        washed = np.flatnonzero(losing & order.replaced)[::-1]  # so that each stock's first counts
        most_sold, harm = np.full(count, np.inf), np.full(count, _LEAST_HARM)
        if len(washed):
            losses = -order.gains[washed] / np.maximum(order.values[washed], 0.01)
            most_sold[order.stocks[washed]] = self.gains(1.0).starts[washed]
            harm[order.stocks[washed]] += losses.clip(0, 100)
        # A stock that may be sold at a loss today blocks the others that count as the same.
        is_losing = np.zeros(count, dtype=bool)
        is_losing[order.stocks[losing]] = True
        blocked = np.bincount(self.groups, is_losing)[self.groups] > is_losing
        blocked[self.recent_losses] = True
        return WashBounds(most_sold, harm, blocked)

    def _gain_per_dollar(self) -> Floats:
        """A loss that would be washed adds nothing to the year's result."""
        order = self.order
        gains = np.where(order.replaced, order.gains.clip(0), order.gains)
        return np.divide(gains, order.values, out=np.zeros(len(gains)), where=order.values > 0)
