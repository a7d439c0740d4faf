"""The result of a backtest."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from hilotrack.backtest.portfolio_records import PortfolioRecords
from hilotrack.core.errors import InputError
from hilotrack.core.results import Panel, Summary
from hilotrack.core.tables import Table
from hilotrack.reports.explainer import Explainer
from hilotrack.reports.panels import backtest_panels
from hilotrack.reports.result import MeasuredResult
from hilotrack.reports.summary import backtest_summary

if TYPE_CHECKING:
    from hilotrack.backtest.vectorbt_portfolio import TrackingPortfolio


class Backtest(MeasuredResult):
    """What `hilotrack.track` and `hilotrack.explain` give.

    `summary()` prints, and is also a mapping of the figures. The tables that explain them are
    worked out when the first is read.
    """

    def __init__(
        self,
        figures: dict[str, Any],
        tables: Mapping[str, Table],
        records: PortfolioRecords | None = None,
        explainer: Explainer | None = None,
    ) -> None:
        super().__init__(figures, tables, explainer)
        self._records = records

    @cached_property
    def portfolio(self) -> TrackingPortfolio:
        """The vectorbt Portfolio, from the first trade on, with the index as its benchmark."""
        if self._records is None:
            raise InputError(
                "Only a result straight from hilotrack.track has a vectorbt Portfolio. A saved one "
                "holds no prices."
            )
        from hilotrack.backtest.vectorbt_portfolio import portfolio_of  # loads vectorbt

        return portfolio_of(self._records)

    @property
    def weights(self) -> pd.DataFrame:
        """Target weights, by decision date and ticker."""
        wide = self._tables["weights"].pivot(index="date", columns="ticker", values="weight")
        return wide.reindex(self.windows.index).fillna(0.0)

    @property
    def dividends(self) -> pd.Series:
        """The part of each of the portfolio's returns that is dividends."""
        return self._tables.copy_of("dividends").set_index("date")["portfolio"]

    @property
    def windows(self) -> pd.DataFrame:
        """The figures of each holding period, out of sample and in sample, by decision date."""
        return self._tables["windows"].set_index("date")

    @property
    def trades(self) -> pd.DataFrame:
        """Every purchase and sale."""
        return self._tables.copy_of("trades")

    def order_targets(self, close: pd.DataFrame) -> pd.DataFrame:
        """Give the targets as the `size` for `vbt.Portfolio.from_orders` on `close`.

        They have its rows and columns: complete rows on the days of the trades, and NaN elsewhere.
        """
        targets = self.weights.set_axis(self.windows["traded"])
        if (
            len(targets.columns.difference(close.columns))
            or not targets.index.isin(close.index).all()
        ):
            raise InputError("The prices lack some of the backtest's tickers or trading dates.")
        return targets.reindex(columns=close.columns, fill_value=0.0).reindex(close.index)

    def summary(self) -> Summary:
        """Give the verdict and the key figures."""
        return backtest_summary(self._figures)

    def panels(self) -> list[Panel]:
        """Give the sections of the report."""
        return backtest_panels(self._figures, self._tables)
