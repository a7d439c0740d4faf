"""A vendor's factor model, from dated tables."""

from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError, listed
from hilotrack.core.settings import Settings
from hilotrack.market import loading
from hilotrack.signals.risk.interface import Factors
from hilotrack.signals.risk.supplied import (
    Assets,
    FactorCovariance,
    Fitted,
    SuppliedRisk,
    checked_covariance,
    oldest_date,
)


class FactorModel(SuppliedRisk):
    """A factor model, such as a vendor's: Σ = X F X′ + D.

    Each table may be a file. With a `date` column or index level, or as a mapping of dates to
    tables, each date's rows hold from that date until the next. A table without dates applies to
    every date, so in a backtest it is hindsight.

    Parameters
    ----------
    exposures : DataFrame, mapping or path
        X, with a row for each ticker and a column for each factor. An empty cell is zero.
    factor_covariance : DataFrame, mapping or path
        F, with a row and a column for each factor.
    specific_variance : Series, DataFrame, mapping or path
        The diagonal of D, by ticker; or with a row for each date and a column for each ticker.
    yearly : bool, default False
        Whether the variances are a year's. By default they are those of one period of the prices.
        Either way they are of returns as fractions: a volatility of 20% a year is 0.04.

    Examples
    --------
    >>> model = FactorModel("exposures.csv", "factors.csv", "specific.csv")  # doctest: +SKIP
    >>> hilotrack.track(market, risk_model=model)  # doctest: +SKIP
    """

    exposures: Any
    factor_covariance: Any
    specific_variance: Any
    yearly: bool = False

    def __init__(
        self, exposures: Any, factor_covariance: Any, specific_variance: Any, yearly: bool = False
    ) -> None:
        read = loading.importers.read_dated_rows
        Settings.__init__(
            self,
            exposures=read(exposures, "The table of exposures"),
            factor_covariance=read(factor_covariance, "The factor covariance"),
            specific_variance=read(specific_variance, "The table of specific variances"),
            yearly=yearly,
        )
        table, factors = self.factor_covariance, self.exposures.columns
        if odd := sorted(set(factors) ^ set(table.columns) or set(factors) ^ set(table.labels)):
            raise InputError(
                f"{table.name} needs a row and a column for each factor of the exposures, and for "
                f"no other. They differ in {listed(odd)}."
            )
        specific = self.specific_variance
        if len(specific.columns) != 1:
            raise InputError(f"{specific.name} needs one column of numbers, beside the tickers.")
        if any(word in specific.columns[0].lower() for word in ("vol", "risk", "std", "sigma")):
            raise InputError(
                f"{specific.name} has {specific.columns[0]!r}, which sounds like a volatility. "
                "Give its square, in a column named specific_variance."
            )

    def fit_to(self, assets: Assets) -> Fitted:
        date, names = assets.window.date, self.exposures.columns
        periods = assets.window.periods_per_year if self.yearly else 1
        given, own = self.exposures.on(date), self.specific_variance.on(date)
        if own.values.min() < 0:
            raise InputError(f"{self.specific_variance.name} has a negative variance.")
        rows, own_rows = assets.rows_among(given.labels), assets.rows_among(own.labels)
        is_covered = (rows >= 0) & (own_rows >= 0)
        index = assets.covered_index(is_covered, "The factor model")
        exposures, specific = np.nan_to_num(given.values[rows]), own.values[own_rows, 0] / periods
        exposures[~is_covered] = index @ exposures
        covariance = self._factor_covariance(date) / periods
        variances = np.vecdot(exposures @ covariance, exposures) + specific
        scale = assets.scale_of(variances, is_covered)
        if not is_covered.all():
            specific = np.where(is_covered, specific, assets.stand_in_variances(scale))
        factors = Factors(names, assets.stocks, exposures, covariance, specific)
        dated = oldest_date(date, self.exposures, self.factor_covariance, self.specific_variance)
        return Fitted(FactorCovariance(factors), assets.tickers(~is_covered), scale, dated)

    def _factor_covariance(self, date: pd.Timestamp) -> Floats:
        table, names = self.factor_covariance, self.exposures.columns
        labels, values = table.on(date)
        matrix = (
            pd.DataFrame(values, labels, table.columns).reindex(names, columns=names).to_numpy()
        )
        matrix = checked_covariance(matrix, table.name, date)
        sizes, axes = np.linalg.eigh(matrix)
        return matrix if sizes[0] >= 0 else (axes * sizes.clip(0)) @ axes.T
