"""Covariance matrices that a user supplies: as dated tables, or from a function of the window."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.covariance import DenseCovariance
from hilotrack.core.errors import InputError
from hilotrack.core.settings import Settings
from hilotrack.market import loading
from hilotrack.market.window import Window
from hilotrack.signals.risk.supplied import (
    Assets,
    Fitted,
    SuppliedRisk,
    checked_covariance,
    oldest_date,
)


class CovarianceTables(SuppliedRisk):
    """Covariance matrices of the stocks' returns over one period, by date or for every date."""

    risk_model: Any

    def __init__(self, tables: Any) -> None:
        Settings.__init__(
            self, risk_model=loading.importers.read_dated_rows(tables, "The covariance")
        )

    def fit_to(self, assets: Assets) -> Fitted:
        date, table = assets.window.date, self.risk_model
        labels, values = table.on(date)
        rows, columns = assets.rows_among(labels), assets.rows_among(table.columns)
        matrix = values[np.ix_(rows, columns)]
        is_covered = (rows >= 0) & (columns >= 0) & ~np.isnan(matrix.diagonal())
        index = assets.covered_index(is_covered, table.name)[is_covered]
        matrix = checked_covariance(matrix[np.ix_(is_covered, is_covered)], table.name, date)
        lacking = assets.tickers(~is_covered)
        variances = np.zeros(len(rows))
        variances[is_covered] = matrix.diagonal()
        scale = assets.scale_of(variances, is_covered)
        if lacking:
            mixes = np.where(is_covered[:, None], np.eye(len(rows))[:, is_covered], index)
            own = assets.stand_in_variances(scale) * ~is_covered
            matrix = mixes @ matrix @ mixes.T + np.diag(own)
        return Fitted(DenseCovariance(matrix), lacking, scale, oldest_date(date, table))


class RiskFunction(SuppliedRisk):
    """A function of the window, which returns a covariance by ticker or a `FactorModel`."""

    risk_model: Callable[[Window], Any]

    def fit_to(self, assets: Assets) -> Fitted:
        window = assets.window
        found = window.shared_by(self.risk_model, "risk function", lambda: self._asked(window))
        return found.fit_to(assets)

    def _asked(self, window: Window) -> SuppliedRisk:
        found = self.risk_model(window)
        if isinstance(found, np.ndarray) and found.shape == (len(window.names),) * 2:
            found = pd.DataFrame(found, window.tickers, window.tickers)
        if not isinstance(found, SuppliedRisk | pd.DataFrame):
            raise InputError(
                "A function that is a risk_model must return a covariance by ticker, or a "
                f"FactorModel. On {window.date:%Y-%m-%d} it gave a {type(found).__name__}."
            )
        return found if isinstance(found, SuppliedRisk) else CovarianceTables(found)
