"""The risk model on a window, fitted once however many ask, and the error that it predicts."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.notices import INDEX_HOLDS_CASH
from hilotrack.core.settings import Settings
from hilotrack.market.benchmark.implied_weights import (
    IndexWeights,
    corrected,
    estimate_index_weights,
)
from hilotrack.market.window import Window
from hilotrack.signals.interval.distance import centre_rows
from hilotrack.signals.risk.interface import NEGLIGIBLE_CASH, RiskForecast, laid_out
from hilotrack.signals.risk.model import ActiveRisk, ExtendedRisk, OutsideRisk
from hilotrack.signals.risk.views import HALF_LIFE, active_days, at_own_size

OPTIMISM = 1.15
"""Realised over modelled error: the model clips the tails, and fitted weights flatter it."""
MISSING_FACTOR = 3.0
"""The multiple at which variance counts that the window shows, and the factors miss. A tilt such as
momentum is a factor of its own, and is most volatile after the stocks were sorted by it."""
_NOTABLE_CASH = 0.08
_CLOSE_FIT, _FAR_WORSE = 0.05, 4.0
"""Market values yield to the estimate above this misfit, at this multiple of its variance."""


class RangeRisk(Settings):
    """The default risk model: `RangeRiskModel`, without the need for scikit-learn."""

    half_life: Annotated[float, Field(ge=1)] = HALF_LIFE
    use_ranges: bool = True

    def on_window(
        self, window: Window, cash: bool, outside: Ints | None = None
    ) -> ActiveRisk | ExtendedRisk:
        """Return S for the window's stocks, any holdings `outside` them, and cash if allowed."""
        mix = _tracked_mix(window)
        if not cash and (held := 1 - mix.invested) > max(_NOTABLE_CASH, mix.misfit / 3):
            enough = min(held + 0.1, 0.99)
            window.notify(INDEX_HOLDS_CASH, stocks=1 - held, cash=held, max_cash=enough)
        risk = self._fitted(window, cash)
        if outside is None or not len(outside):
            return risk
        return ExtendedRisk(risk, self._outside(window, risk, outside), len(window.names))

    def _fitted(self, window: Window, cash: bool) -> ActiveRisk:
        def compute() -> ActiveRisk:
            arrays, mix = window.arrays, _tracked_mix(window)
            returns = arrays.comparable_returns(window.index_includes_dividends)
            midpoints = _midpoints(window) if self.use_ranges else None
            return active_risk(returns, arrays.index_returns, midpoints, mix, self.half_life, cash)

        return window.shared(("risk", self.half_life, self.use_ranges, cash), compute)

    def _outside(self, window: Window, risk: ActiveRisk, stocks: Ints) -> OutsideRisk:
        arrays, dividends = window.outside(stocks), window.index_includes_dividends
        midpoints = None
        if self.use_ranges:
            index = window.shared("index midpoints", lambda: _midpoints(window)[1])
            midpoints = arrays.midpoints_beside(dividends, index), index
        returns = arrays.comparable_returns(dividends)
        days, _ = active_days(returns, arrays.index_returns, midpoints, risk.weighting)
        return risk.outside(at_own_size(days), arrays.is_young)

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Predict the tracking variance of any weights. What they leave is cash."""
        cash = 1 - sum(weights.values())
        risk, index = self._fitted(window, abs(cash) > NEGLIGIBLE_CASH), _tracked_mix(window)
        places, ours = laid_out(window, weights)
        count = len(window.names)
        places, others, unpriced = _priced_among(window, places, ours[count:], risk)
        # A holding outside the index is measured against the index itself, not against its mix.
        inside = 1 - sum(others.tolist())
        active, assets = np.empty(count + 1), np.empty(count + 1, int)
        active[:count] = ours[:count] - inside * index.invested * index.weights
        active[count] = cash + inside * (index.invested - 1)
        assets[:count], assets[count] = window.stocks, -1
        active, assets, own = active[: len(risk.own)], assets[: len(risk.own)], risk.own
        common, missed = risk.variance_parts(active)
        if len(places):
            outside = self._outside(window, risk, places)
            assets, active = np.append(assets, places), np.append(active, others)
            loadings, own = (
                np.vstack([risk.loadings, outside.loadings]),
                np.append(own, outside.own),
            )
            common = active * (loadings @ (active @ loadings))
        if missed.sum() > 0:
            common[: len(missed)] += MISSING_FACTOR * missed
        year = window.periods_per_year
        dividends = window.shared("dividend variance", lambda: _dividend_variance(window, index))
        return RiskForecast(
            assets=assets,
            common=year * OPTIMISM**2 * common,
            specific=year * OPTIMISM**2 * active**2 * own,
            unexplained=year
            * float(inside**2 * index.unexplained + dividends + OPTIMISM**2 * unpriced),
        )


def _priced_among(
    window: Window, places: Ints, weights: Floats, risk: ActiveRisk
) -> tuple[Ints, Floats, float]:
    """Return the places and weights of the holdings with a price, and the variance of the rest."""
    if not len(places):
        return places, weights, 0.0
    is_priced = window.priced[places]
    # A holding without a price has no present risk of its own, so it gets the usual one.
    halted = weights[~is_priced]
    return places[is_priced], weights[is_priced], halted @ halted * risk.own.mean()


def index_weights(window: Window) -> IndexWeights:
    """Give the eligible stocks' index weights: the true ones if known, or else an estimate."""

    def compute() -> IndexWeights:
        if (true := window.index_weights) is None or not true.sum() > 0:
            return _estimated(window)
        found = _scored(window, true.to_numpy() / true.sum())
        if window.weights_from_caps and found.misfit > _CLOSE_FIT:
            estimate = _estimated(window)
            if found.unexplained > _FAR_WORSE * estimate.unexplained:
                return estimate
        return found

    return window.shared("index weights", compute)


def _tracked_mix(window: Window) -> IndexWeights:
    """Give the weights that the model takes for the index: market values need correcting."""

    def compute() -> IndexWeights:
        given, arrays = index_weights(window), window.arrays
        if given.estimated or not window.weights_from_caps:
            return given
        returns = arrays.comparable_returns(window.index_includes_dividends)
        return corrected(given, returns, arrays.index_returns)

    return window.shared("tracked mix", compute)


def _midpoints(window: Window) -> tuple[Floats, Floats]:
    mix, dividends = _tracked_mix(window), window.index_includes_dividends
    return window.arrays.midpoint_returns(dividends, mix.invested * mix.weights)


def _estimated(window: Window) -> IndexWeights:
    return _scored(window, None)


def _scored(window: Window, known: Floats | None) -> IndexWeights:
    arrays = window.arrays
    returns = arrays.comparable_returns(window.index_includes_dividends)
    is_fund = known is None and window.index_is_fund
    return estimate_index_weights(
        returns, arrays.index_returns, arrays.traded_values, known, is_fund
    )


def active_risk(
    returns: Floats,
    index_returns: Floats,
    midpoints: tuple[Floats, Floats] | None,
    mix: IndexWeights,
    half_life: float,
    cash: bool,
) -> ActiveRisk:
    """Fit S. An index's own cash is modelled even where the portfolio may hold none."""
    modelled = cash or mix.invested != 1
    # Active returns are over the index's invested part, which leaves the market's moves out.
    if midpoints is not None:
        midpoints = with_cash(midpoints[0], modelled), _unlevered(midpoints[1], mix)
    index = _unlevered(index_returns, mix)
    days, weighting = active_days(with_cash(returns, modelled), index, midpoints, half_life)
    weights = mix.trust * mix.invested * mix.weights
    if modelled:
        weights = np.append(weights, 1 - mix.invested)
    return ActiveRisk(days, weighting, weights, len(returns) + cash)


def _unlevered(returns: Floats, mix: IndexWeights) -> Floats:
    return returns if mix.invested == 1 else np.maximum(returns / mix.invested, -0.99)


def _dividend_variance(window: Window, mix: IndexWeights) -> float:
    if window.index_includes_dividends:
        return 0.0
    yields = window.arrays.dividends(mix.invested * mix.weights)
    centre_rows(yields[None])
    return float(yields.dot(yields)) / len(yields)


def with_cash(values: Floats, cash: bool) -> Floats:
    """Append a row of zeros for cash, if it is allowed."""
    return np.concatenate([values, np.zeros_like(values[:1])]) if cash else values
