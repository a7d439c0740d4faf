"""What a backtest, a ticket and a statement have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.core.dates import Day, span
from hilotrack.core.errors import InputError, unknown
from hilotrack.core.results import Result
from hilotrack.core.tables import Table
from hilotrack.reports.attribution import over_years
from hilotrack.reports.explainer import Explainer


class ExplainedResult(Result):
    """A result with holdings. The final ones are those of the last day, or after the orders."""

    @property
    def events(self) -> pd.DataFrame:
        """Every repair, gap, halt, delisting, breach and fallback."""
        return self._tables["events"].copy()

    @property
    def transactions(self) -> pd.DataFrame:
        """The ledger's transactions, if the account has real shares."""
        return self._tables.copy_of("transactions")

    @property
    def positions(self) -> pd.DataFrame:
        """Every final holding and every member, by ticker."""
        return self._tables.copy_of("positions").set_index("ticker")

    @property
    def risk(self) -> pd.DataFrame:
        """The predicted tracking error of the final holdings, in parts that add up to it."""
        return self._tables.copy_of("risk").set_index("source")

    @property
    def factor_risk(self) -> pd.DataFrame:
        """With a `FactorModel`: the final exposures, and each factor's part of the error."""
        return self._tables.copy_of("factor_risk").set_index("factor")

    @property
    def exposures(self) -> pd.DataFrame:
        """Groups' weights, beta and traits, beside the index's; in a backtest, about monthly."""
        return self._tables.copy_of("exposures")

    @property
    def limits(self) -> pd.DataFrame:
        """Where each limit stood after each day's trades."""
        return self._tables.copy_of("limits")


class MeasuredResult(ExplainedResult):
    """A result with returns through time. The tables that explain them come from `explainer`."""

    def __init__(
        self,
        figures: dict[str, Any],
        tables: Mapping[str, Table],
        explainer: Explainer | None = None,
    ) -> None:
        super().__init__(figures, tables, explainer.tables if explainer else None)
        self._explainer = explainer

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_explainer": None}

    @property
    def returns(self) -> pd.DataFrame:
        """The simple returns of the `portfolio`, after costs, and of the `index`."""
        return self._tables.copy_of("returns").set_index("date")

    def attribution(self, start: Day = None, end: Day = None) -> pd.Series:
        """Split a period's gap in compound return among the stocks, cash, costs and the rest.

        A year or a month counts whole, and the period is the whole run unless it is given.
        """
        return self._attributed("attribution", start, end)["contribution"]

    def sector_attribution(self, start: Day = None, end: Day = None) -> pd.DataFrame:
        """Split the stocks' part of a period's gap into each sector's allocation and selection."""
        return self._attributed("sector_attribution", start, end)

    def group_attribution(self, grouping: str, start: Day = None, end: Day = None) -> pd.DataFrame:
        """Do as `sector_attribution` for any grouping, such as `country`.

        With several currencies, a third column has each group's part of the currencies' gap.
        """
        known = self._tables.copy_of("group_attribution")["grouping"].unique()
        if grouping not in known:
            raise unknown("grouping", grouping, known)
        return self._attributed("group_attribution", start, end).loc[grouping].rename_axis(grouping)

    def factor_attribution(self, start: Day = None, end: Day = None) -> pd.Series:
        """Split the stocks' part of a period's gap by the factors of a `FactorModel`."""
        self._tables.copy_of("factor_attribution")  # refuses a result without factors
        return self._attributed("factor_attribution", start, end)["contribution"]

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
