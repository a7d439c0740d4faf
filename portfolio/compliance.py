"""Where each limit stands, for weights that were chosen or traded to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import listed
from hilotrack.core.notices import Cause
from hilotrack.portfolio.conditions import (
    Band,
    Bounds,
    CashAllowance,
    Condition,
    ShortAllowance,
    TurnoverCap,
)

VISIBLE = 5e-5
"""Any smaller weight rounds to 0.00%."""


class Reading(NamedTuple):
    """Where a limit stands, against the bound that it is nearest to, or furthest past."""

    limit: str
    bound: float
    value: float
    slack: float
    """Below zero in a breach."""
    condition: Condition
    ticker: str = ""
    passive: bool = False
    """True for a breach that was there before the orders, and that they do not add to."""
    causes: tuple[Cause, ...] = ()
    """What kept the orders from meeting the limit."""

    @property
    def met(self) -> bool:
        """Whether the limit holds."""
        return self.slack > -VISIBLE * max(abs(self.bound), 1)

    @property
    def explanation(self) -> str:
        """Why the limit is broken, in words."""
        if self.passive:
            return f"The breach is passive, and is not mended because of {listed(self.causes)}."
        return f"The orders pass it because of {listed(self.causes)}."

    def __str__(self) -> str:
        is_trait = isinstance(self.condition, Band) and not self.condition.is_group
        spec = ".5g" if is_trait else ".2%"
        return f"{self.limit} is {self.value:{spec}}, against a bound of {self.bound:{spec}}"


def measure(
    name: str, condition: Condition, tickers: np.ndarray, weights: Floats, before: Floats
) -> Iterator[Reading]:
    """Measure a condition that has an entry for each of `tickers`, if it bounds anything."""
    if isinstance(condition, Bounds):
        least = np.maximum(condition.least, 2 * VISIBLE * condition.required)
        least = np.where(
            (least > 0) & np.logical_or(weights > 0, condition.required), least, -np.inf
        )
        least = np.where((condition.least < 0) & (weights < 0), condition.least, least)
        least = np.where((condition.most <= 0) & (weights < 0), 0.0, least)  # it is excluded
        slacks = np.minimum(condition.most - weights, weights - least)
        if slacks[stock := int(slacks.argmin())] < np.inf:
            found = _reading(name, condition, weights[stock], least[stock], condition.most[stock])
            yield found._replace(ticker=tickers[stock])
    elif isinstance(condition, Band):
        value, name = condition.exposures @ weights, f"{name} ({condition.name})"
        yield _reading(name, condition, value, condition.least, condition.most)
    elif isinstance(condition, TurnoverCap):
        turnover = min(np.maximum(weights - before, 0).sum(), np.maximum(before - weights, 0).sum())
        yield _reading(name, condition, turnover, -np.inf, condition.most)
    elif isinstance(condition, CashAllowance):
        yield _reading(name, condition, 1 - weights.sum(), -np.inf, condition.most)
    elif isinstance(condition, ShortAllowance):
        yield _reading(name, condition, np.maximum(-weights, 0).sum(), -np.inf, condition.most)


def _reading(name: str, condition: Condition, value: float, least: float, most: float) -> Reading:
    slack, bound = min((most - value, most), (value - least, least))
    return Reading(name, float(bound), float(value), float(slack), condition)
