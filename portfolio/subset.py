"""The subset search on a covariance matrix of the user's own."""

import numpy as np
import pandas as pd

from hilotrack.core.covariance import DenseCovariance
from hilotrack.core.errors import InputError
from hilotrack.portfolio.constraints import Constraints
from hilotrack.portfolio.search import Search
from hilotrack.portfolio.weights import minimum_variance


def best_subset(covariance: pd.DataFrame, stocks: int, restarts: int = 30) -> pd.Series:
    """Minimise w′Sw over long-only weights that sum to 1, with at most `stocks` above zero.

    For tracking, S is the second moment of the stocks' returns minus the index's, by ticker.
    """
    tickers = covariance.index
    matrix = covariance.reindex(columns=tickers).to_numpy(dtype=float)
    if stocks < 1 or not len(matrix):
        raise InputError("best_subset needs at least 1 stock.")
    count = len(matrix)
    long_only = Constraints(np.zeros(count), np.ones(count), np.zeros(count))
    risk = DenseCovariance(matrix)
    chosen = Search(risk, long_only, stocks).best(restarts)
    weights = minimum_variance(risk.block(chosen), chosen, long_only)
    weights = pd.Series(weights, tickers[chosen], name="weight")
    return weights[weights > 0].sort_index()
