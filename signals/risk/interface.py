"""What every risk model gives: S for the optimiser, and a forecast for predictions and reports."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.market.window import Window

NEGLIGIBLE_CASH = 1e-3


class Factors(NamedTuple):
    """A factor model on one date, for some of the market's `stocks`. Variances are a period's."""

    names: list[str]
    stocks: Ints
    exposures: Floats
    """A row for each stock."""
    covariance: Floats
    specific: Floats


class RiskForecast(NamedTuple):
    """A year's tracking variance, in parts. Arrays have an entry for each of `assets`."""

    assets: Ints
    """Places in the market, and -1 for cash."""
    common: Floats
    specific: Floats
    unexplained: float
    """What even the index weights would miss, dividends included."""

    @property
    def error(self) -> float:
        """The tracking error, a year."""
        return math.sqrt(max(np.add.reduce(self.common + self.specific) + self.unexplained, 0))


class RiskModel(Protocol):
    """The one interface for selection, weights, predictions, `target_error` and reports."""

    def on_window(self, window: Window, cash: bool, outside: Ints) -> Covariance:
        """Return S, such that w′Sw is a period's tracking variance of weights w that sum to 1.

        Its assets are the window's stocks, the holdings `outside` them, and cash if allowed.
        """

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Predict the tracking variance of any weights. What they leave is cash."""


def laid_out(window: Window, weights: Mapping[str, float]) -> tuple[Ints, Floats]:
    """Return the places of the holdings outside a window, and its stocks' weights before theirs."""
    everything = np.zeros(len(window.eligible))
    places = np.fromiter(map(window.market_places.__getitem__, weights), int, len(weights))
    everything[places] = np.fromiter(weights.values(), float, len(weights))
    outside = ((everything != 0) > window.eligible).nonzero()[0]
    return outside, everything[np.concatenate([window.stocks, outside])]
