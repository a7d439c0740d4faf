"""The tables that a backtest and a ticket both have."""

import pandas as pd

from hilotrack.core.results import Result


class ExplainedResult(Result):
    """A result with holdings. The final ones are those of the last day, or after the orders."""

    @property
    def events(self) -> pd.DataFrame:
        """Every repair, gap, halt, delisting, breach and fallback."""
        return self._tables["events"].copy()

    @property
    def positions(self) -> pd.DataFrame:
        """Every final holding and every member, by ticker."""
        return self._tables.copy_of("positions").set_index("ticker")

    @property
    def risk(self) -> pd.DataFrame:
        """The predicted tracking error of the final holdings, in parts that add up to it."""
        return self._tables.copy_of("risk").set_index("source")

    @property
    def exposures(self) -> pd.DataFrame:
        """Sector weights, beta and traits, beside the index's; in a backtest, about monthly."""
        return self._tables.copy_of("exposures")

    @property
    def limits(self) -> pd.DataFrame:
        """Where each limit stood after each day's trades."""
        return self._tables.copy_of("limits")
