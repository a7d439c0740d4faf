"""The result of a backtest."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hilotrack.backtest.portfolio_records import PortfolioRecords
from hilotrack.core.dates import Day, span
from hilotrack.core.errors import InputError
from hilotrack.core.results import Panel, Summary
from hilotrack.core.tables import Table
from hilotrack.reports.attribution import over_years
from hilotrack.reports.explainer import Explainer
from hilotrack.reports.panels import backtest_panels
from hilotrack.reports.result import ExplainedResult
from hilotrack.reports.summary import backtest_summary

if TYPE_CHECKING:
    from hilotrack.backtest.vectorbt_portfolio import TrackingPortfolio


class Backtest(ExplainedResult):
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
        super().__init__(figures, tables, explainer.tables if explainer else None)
        self._records, self._explainer = records, explainer

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_explainer": None}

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
    def returns(self) -> pd.DataFrame:
        """The simple returns of the `portfolio`, after costs, and of the `index`."""
        return self._tables["returns"].set_index("date")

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

    def attribution(self, start: Day = None, end: Day = None) -> pd.Series:
        """Split a period's gap in compound return among the stocks, cash, costs and the rest.

        A year or a month counts whole, and the period is the whole run unless it is given.
        """
        return self._attributed("attribution", start, end)["contribution"]

    def sector_attribution(self, start: Day = None, end: Day = None) -> pd.DataFrame:
        """Split the stocks' part of a period's gap into each sector's allocation and selection."""
        return self._attributed("sector_attribution", start, end)

    def _attributed(self, name: str, start: Day, end: Day) -> pd.DataFrame:
        returns, first, last = self.returns, span(start), span(end)
        dates = returns.index
        inside = (dates >= (first.start_time if first else dates[0])) & (
            dates <= (last.end_time if last else dates[-1])
        )
        if not inside.any():
            raise InputError(
                f"That period has none of the returns, which run from {dates[0]:%Y-%m-%d} to "
                f"{dates[-1]:%Y-%m-%d}."
            )
        if self._explainer is not None:
            return self._explainer.attribution.over(np.flatnonzero(inside))[name]
        if dates.year[~inside].isin(dates.year[inside]).any():
            raise InputError("A saved result has its attribution by whole years. Give years.")
        return over_years(self._tables.copy_of(name), returns[inside])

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
