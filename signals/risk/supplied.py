"""Risk models that a user supplies for the stocks' own returns: by factors, or as a matrix.

With Σ such a model and b the index's weights, the tracking variance of w is (w − b)′Σ(w − b). So
S = (I − 1b′) Σ (I − b1′). A stock that the model lacks is taken to move with the index, plus its
own active variance over the window.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core import notices
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.covariance import Covariance, DenseCovariance
from hilotrack.core.errors import InputError, listed
from hilotrack.core.settings import Settings
from hilotrack.core.tickers import places_among
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import Factors, RiskForecast, laid_out
from hilotrack.signals.risk.model import YOUNG_RISK
from hilotrack.signals.risk.windowed import index_weights

_MARGIN = 1e-7  # the projection leaves S singular
_LEAST_COVERED = 0.5
_WIDEST_RATIO = 10.0
"""Of the model's variances to the window's, beyond which their units are in doubt."""
_OLDEST = pd.Timedelta(days=370)


class FactorCovariance:
    """Σ = XFX′ + D, which is never formed."""

    def __init__(self, factors: Factors) -> None:
        self.factors, self._weighted = factors, factors.exposures @ factors.covariance
        self.diagonal = np.vecdot(self._weighted, factors.exposures) + factors.specific

    def rows(self, stocks: Ints) -> Floats:
        """Return the rows of Σ for some stocks."""
        rows = self._weighted[stocks] @ self.factors.exposures.T
        rows[np.arange(len(stocks)), stocks] = self.diagonal[stocks]
        return rows

    def times(self, weights: Floats) -> Floats:
        """Multiply Σ by a vector."""
        return self._weighted @ (weights @ self.factors.exposures) + self.factors.specific * weights


class ProjectedRisk(Covariance):
    """S for a model's stocks, and then cash if it is allowed."""

    def __init__(
        self, model: FactorCovariance | DenseCovariance, index: Floats, cash: bool
    ) -> None:
        self._model, self._cash = model, int(cash)
        with_index = model.times(index)
        self._shift = np.pad(with_index, (0, self._cash)) - index @ with_index / 2
        diagonal = np.pad(model.diagonal, (0, self._cash)) - 2 * self._shift
        self.diagonal: Floats = diagonal + _MARGIN * (diagonal.mean() or 1.0)

    def rows(self, stocks: Ints) -> Floats:
        """Return the rows of S for some assets."""
        count, rows = len(self._model.diagonal), np.zeros((len(stocks), len(self._shift)))
        rows[stocks < count, :count] = self._model.rows(stocks[stocks < count])
        rows -= self._shift[stocks, None] + self._shift
        rows[np.arange(len(stocks)), stocks] = self.diagonal[stocks]
        return rows


class Assets(NamedTuple):
    """The window's stocks, and then some holdings outside them."""

    window: Window
    outside: Ints

    @property
    def stocks(self) -> Ints:
        """Their places in the market."""
        return np.append(self.window.eligible.nonzero()[0], self.outside)

    @property
    def index_weights(self) -> Floats:
        """Their weights in the index."""
        mix = index_weights(self.window)
        return np.pad(mix.invested * mix.weights, (0, len(self.outside)))

    def rows_among(self, labels: Any) -> Ints:
        """Return each asset's place among some tickers, or -1."""
        return places_among(tuple(labels), tuple(self.window.market_places))[self.stocks]

    def covered_index(self, is_covered: Bools, name: str) -> Floats:
        """Return the index's weights within the stocks that a model has, or refuse the model."""
        weights = self.index_weights * is_covered
        if not weights.sum() >= _LEAST_COVERED * self.index_weights.sum():
            raise InputError(
                f"{name} lacks stocks that make up over half of the index on "
                f"{self.window.date:%Y-%m-%d}, such as {listed(self.tickers(~is_covered), 3)}. "
                "Add them, with the tickers that the prices use."
            )
        return weights / weights.sum()

    def tickers(self, marks: Bools) -> list[str]:
        """Name some of them."""
        return list(np.array(list(self.window.market_places), object)[self.stocks[marks]])

    def scale_of(self, variances: Floats, is_covered: Bools) -> float:
        """Return how many times the window's variances those of a model are."""
        inside = np.flatnonzero(is_covered[: len(self.window.names)])
        seen = np.median(self.window.arrays.returns_of(inside).var(axis=1))
        return float(np.median(variances[inside]) / seen) if seen > 0 else 1.0

    def stand_in_variances(self, scale: float) -> Floats:
        """Return the specific variance of each asset, should the model lack it."""
        window, others = self.window, self.window.outside(self.outside)
        returns = np.vstack([window.arrays.returns, others.returns])
        own = (returns - window.arrays.index_returns).var(axis=1)
        # A stock must not be favoured for being unknown, but a fund on the index stays a fund.
        is_doubtful = np.append(np.ones(len(window.names), dtype=bool), others.is_young)
        least = YOUNG_RISK * np.median(own[: len(window.names)])
        variances: Floats = scale * np.maximum(own, least * is_doubtful)
        return variances


class Fitted(NamedTuple):
    """A supplied model for some assets, and what there is to say about it."""

    covariance: FactorCovariance | DenseCovariance
    lacking: list[str]
    scale: float
    dated: pd.Timestamp | None


class SuppliedRisk(Settings):
    """A model of the covariance of the stocks' returns."""

    @abstractmethod
    def fit_to(self, assets: Assets) -> Fitted:
        """Return the model for some assets, as it was known on the window's date."""

    def _fitted(self, window: Window, outside: Ints) -> Fitted:
        key = "supplied risk", outside.tobytes()
        return window.shared_by(self, key, lambda: self.fit_to(Assets(window, outside)))

    def on_window(self, window: Window, cash: bool, outside: Ints) -> ProjectedRisk:
        """Return S for the window's stocks, the holdings `outside` them, and cash if allowed."""
        covariance, lacking, scale, dated = self._fitted(window, outside)
        if lacking:
            window.notify(notices.NOT_IN_RISK_MODEL, tickers=lacking)
        if not 1 / _WIDEST_RATIO < scale < _WIDEST_RATIO:
            window.notify(notices.RISK_MODEL_UNITS, ratio=scale)
        if dated is not None and window.date - dated > _OLDEST:
            window.notify(notices.RISK_MODEL_OLD, dated=dated)
        return ProjectedRisk(covariance, Assets(window, outside).index_weights, cash)

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Return (w − b)′Σ(w − b) a year and, if b is an estimate, the error of b itself."""
        outside, ours = laid_out(window, weights)
        assets, mix = Assets(window, outside), index_weights(window)
        covariance, active = self._fitted(window, outside).covariance, ours - assets.index_weights
        if isinstance(covariance, FactorCovariance):
            own = covariance.factors.specific
        else:
            own = ProjectedRisk(covariance, assets.index_weights, cash=False).diagonal
        year = window.periods_per_year
        specific = year * active**2 * own
        common = year * active * covariance.times(active) - specific
        return RiskForecast(assets.stocks, common, specific, year * mix.unexplained * mix.estimated)

    def factors(self, window: Window, weights: Mapping[str, float]) -> Factors | None:
        """Return any factors, for the window's stocks and the others that are held."""
        covariance = self._fitted(window, laid_out(window, weights)[0]).covariance
        return covariance.factors if isinstance(covariance, FactorCovariance) else None


def checked_covariance(matrix: Floats, name: str, date: pd.Timestamp) -> Floats:
    """Mirror a matrix that is given as one triangle, and refuse one that is no covariance."""
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if np.isnan(matrix).any():
        raise InputError(f"{name} has empty cells in the rows that hold on {date:%Y-%m-%d}.")
    try:
        DenseCovariance(matrix)
    except InputError:
        raise InputError(
            f"{name} is not symmetric and positive semidefinite on {date:%Y-%m-%d}. Rounded cells, "
            "or pairs that were estimated on different days, can cause that."
        ) from None
    return (matrix + matrix.T) / 2


def oldest_date(date: pd.Timestamp, *tables: Any) -> pd.Timestamp | None:
    """Return the date of the oldest dated table that is in force."""
    days = [each.dated(date) for each in tables]
    return min((day for day in days if day is not None), default=None)
