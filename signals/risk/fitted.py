"""A user's covariance estimator as a risk model."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.covariance import DenseCovariance
from hilotrack.core.settings import Settings
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import NEGLIGIBLE_CASH, RiskForecast, laid_out
from hilotrack.signals.risk.model import YOUNG_RISK
from hilotrack.signals.risk.windowed import with_cash


class FittedRisk(Settings):
    """Any estimator whose `fit` sets `covariance_`. It is fitted on stock-minus-index returns."""

    risk_model: Any

    def on_window(self, window: Window, cash: bool, outside: Ints) -> DenseCovariance:
        """Fit a copy of the estimator."""

        def compute() -> DenseCovariance:
            dividends, others = window.index_includes_dividends, window.outside(outside)
            returns = np.vstack([a.comparable_returns(dividends) for a in (window.arrays, others)])
            active = with_cash(returns, cash) - window.arrays.index_returns
            tickers = np.array(list(window.market_places), object)[outside].tolist()
            assets = [*window.names, *tickers, *(["(cash)"] if cash else [])]
            estimator = deepcopy(self.risk_model)
            estimator.fit(pd.DataFrame(active.T, window.dates, assets))
            matrix = pd.DataFrame(estimator.covariance_, assets, assets).to_numpy(float)
            if len(outside):
                matrix = _with_own_variances(matrix, active, len(window.names), others.is_young)
            return DenseCovariance(matrix)

        return window.shared_by(self.risk_model, ("risk", cash, outside.tobytes()), compute)

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Return w′Sw a year. Its diagonal terms count as specific."""
        outside, ours = laid_out(window, weights)
        assets = np.append(window.eligible.nonzero()[0], outside)
        if has_cash := abs(1 - ours.sum()) > NEGLIGIBLE_CASH:
            assets, ours = np.append(assets, -1), np.append(ours, 1 - ours.sum())
        risk, year = self.on_window(window, bool(has_cash), outside), window.periods_per_year
        specific = year * ours**2 * risk.diagonal
        return RiskForecast(assets, year * ours * risk.times(ours) - specific, specific, 0.0)


def _with_own_variances(matrix: Floats, active: Floats, stocks: int, is_young: Bools) -> Floats:
    """Scale the rows of the holdings that follow the first `stocks` to their sample variances.

    An estimator that shrinks would give a fund on the index the risk of a stock.
    """
    sample, modelled = active.var(axis=1), matrix.diagonal()
    unit = modelled[:stocks].sum() / (sample[:stocks].sum() or 1.0)
    others = slice(stocks, stocks + len(is_young))
    scales, floors = np.ones(len(matrix)), np.zeros(len(matrix))
    scales[others] = np.sqrt(unit * sample[others] / np.maximum(modelled[others], 1e-300))
    floors[others] = is_young * YOUNG_RISK * np.median(modelled[:stocks])
    matrix = matrix * np.outer(scales, scales)
    return matrix + np.diag(np.maximum(floors - matrix.diagonal(), 0))
