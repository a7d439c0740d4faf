"""The risk model as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.market.benchmark.implied_weights import IndexWeights, estimate_index_weights
from hilotrack.market.benchmark.nature import Block, changes_of_verdict
from hilotrack.market.history import midpoint_growth
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import RiskForecast
from hilotrack.signals.risk.model import ActiveRisk, ExtendedRisk
from hilotrack.signals.risk.views import HALF_LIFE
from hilotrack.signals.risk.windowed import RangeRisk, active_risk


class RangeRiskModel(BaseEstimator):
    """Estimate S, such that w′Sw is the tracking variance of weights w that sum to 1.

    After `fit`, `covariance_` is S by ticker, `index_weights_` the index weights that were given or
    estimated, and `uses_ranges_` says whether highs and lows took part.
    """

    def __init__(self, half_life: float = HALF_LIFE) -> None:
        self.half_life = half_life

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        intervals: tuple[ArrayLike, ArrayLike] | None = None,
        index_intervals: tuple[ArrayLike, ArrayLike] | None = None,
        index_weights: ArrayLike | None = None,
    ) -> Self:
        """Fit on the stocks' simple returns `X` and the index's `y`, the oldest first.

        Intervals are pairs of log low and log high over the previous close. Labelled inputs are
        aligned with `X`.
        """
        if (intervals is None) != (index_intervals is None):
            raise InputError("Give intervals for both the stocks and the index, or for neither.")
        returns, index_returns = validate_data(self, X, _like(y, X), y_numeric=True, dtype=float)
        returns, index_returns = np.ascontiguousarray(returns.T), index_returns.astype(float)
        midpoints = None
        if intervals is not None and index_intervals is not None:
            midpoints = _midpoints(intervals, X).T, _midpoints(index_intervals, X)
        tickers = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(returns))
        if index_weights is None:
            mix = estimate_index_weights(
                returns, index_returns, is_fund=_is_fund(returns, index_returns)
            )
        else:
            weights = pd.Series(index_weights, tickers, dtype=float).fillna(0.0).to_numpy()
            if not weights.sum() > 0:
                raise InputError("index_weights gives no weight to any of the stocks.")
            mix = IndexWeights(weights / weights.sum(), 0.0, estimated=False)
        self.uses_ranges_ = midpoints is not None
        self.index_weights_ = pd.Series(mix.weights, tickers)
        self.risk_ = active_risk(returns, index_returns, midpoints, mix, self.half_life, cash=False)
        return self

    def on_window(
        self, window: Window, cash: bool, outside: Ints | None = None
    ) -> ActiveRisk | ExtendedRisk:
        """Serve as a tracker's `risk_model`, with the window's ranges and index weights."""
        return RangeRisk(half_life=self.half_life).on_window(window, cash, outside)

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Predict the tracking variance of any weights, as a tracker's `risk_model`."""
        return RangeRisk(half_life=self.half_life).forecast(window, weights)

    @property
    def covariance_(self) -> pd.DataFrame:
        """S in full, for one period."""
        check_is_fitted(self)
        tickers = self.index_weights_.index
        matrix = self.risk_.matrix()
        return pd.DataFrame((matrix + matrix.T) / 2, tickers, tickers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _is_fund(returns: Floats, index_returns: Floats) -> bool:
    def cut(train: int, start: int, end: int) -> Block:
        days = slice(start - train, end)
        return Block(returns[:, days], index_returns[days], None)

    return len(changes_of_verdict(len(index_returns), cut)) % 2 == 1


def _like(values: Any, table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        return values
    if isinstance(values, pd.DataFrame):
        return values.reindex_like(table)
    return values.reindex(table.index) if isinstance(values, pd.Series) else values


def _midpoints(bounds: tuple[ArrayLike, ArrayLike], table: Any) -> Floats:
    low, high = (np.asarray(_like(bound, table), dtype=float) for bound in bounds)
    if not np.isfinite(low + high).all():
        raise InputError("The intervals lack some of the dates or tickers of the returns.")
    return midpoint_growth(np.exp(low), np.exp(high)) - 1
