"""Importing this module adds `.vbt.hilotrack` to pandas objects, and changes nothing else."""

from typing import Any

import pandas as pd
from vectorbt.root_accessors import register_dataframe_vbt_accessor, register_series_vbt_accessor

from hilotrack.backtest.result import Backtest
from hilotrack.backtest.tracking import track
from hilotrack.importers import Source
from hilotrack.market.loading import load
from hilotrack.reports.metrics import tracking_figures
from hilotrack.strategies.building import StrategyLike


@register_series_vbt_accessor("hilotrack")
class ReturnsAccessor:
    """Tracking figures of simple returns. A DataFrame gives them for each column."""

    def __init__(self, obj: pd.Series | pd.DataFrame, **_: Any) -> None:
        self.obj = obj

    def stats(self, index_returns: pd.Series) -> pd.Series | pd.DataFrame:
        """Give tracking error, MAD, RMS and tracking difference, as fractions."""
        return tracking_figures(self.obj, index_returns)

    def tracking_error(self, index_returns: pd.Series) -> float | pd.Series:
        """Give the tracking error, a year."""
        return self.stats(index_returns).loc["tracking_error"]

    def mad(self, index_returns: pd.Series) -> float | pd.Series:
        """Give the mean absolute difference from the index's return, a period."""
        return self.stats(index_returns).loc["mad"]


@register_dataframe_vbt_accessor("hilotrack")
class TableAccessor(ReturnsAccessor):
    """Also backtests a table of prices, in any shape that `hilotrack.load` takes."""

    def track(
        self,
        index: Source,
        strategy: StrategyLike = "sparse",
        *,
        load_kwargs: dict[str, Any] | None = None,
        **settings: Any,
    ) -> Backtest:
        """Load these prices, with `load_kwargs`, and backtest a strategy on them."""
        return track(load(self.obj, index, **(load_kwargs or {})), strategy, **settings)
