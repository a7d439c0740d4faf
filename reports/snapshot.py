"""A portfolio beside its index on one date: positions, exposures, and where the risk is.

With x the active weights and M the risk model, a stock's share of the risk is x_j (Mx)_j / x′Mx.
A part of the predicted error is its part of the variance over that error, so the parts add up.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.rows import weighted_rows
from hilotrack.core.tables import Table
from hilotrack.market.history import History
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import Factors, RiskForecast
from hilotrack.signals.risk.supplied import SuppliedRisk
from hilotrack.signals.risk.windowed import index_weights
from hilotrack.strategies.strategy import Strategy

BETA = "beta"
BY = "by_"
"""Starts the title of a column of `risk` that has each stock's label in a grouping."""
CASH, UNEXPLAINED = "(cash)", "(unexplained)"


class Grouping(NamedTuple):
    """One way to group the stocks, such as by sector."""

    name: str
    groups: list[str]
    labels: np.ndarray
    """Each stock's group."""
    members: Floats
    """A row for each group, which marks its stocks."""


_GROUPINGS: WeakKeyDictionary[History, list[Grouping]] = WeakKeyDictionary()
"""All the accounts of a batch share them."""


def groupings(history: History) -> list[Grouping]:
    """Return every grouping. The first is by sector, and has no groups if there are no sectors."""

    def grouping(name: str, known: Mapping[str, str]) -> Grouping:
        rest = f"(no {name})" if known else ""
        labels = np.array([str(known.get(ticker, rest)) for ticker in history.names], object)
        groups = sorted(set(labels) - {""}, key=lambda group: (group == rest, group))
        return Grouping(name, groups, labels, 1.0 * (np.array(groups, object)[:, None] == labels))

    return [grouping(name, known) for name, known in history.groups.items()]


def active_share(ours: Floats, theirs: Floats) -> float:
    """Give half the sum of the absolute active weights, that of cash among them."""
    return float(np.abs(ours - theirs).sum() + abs(ours.sum() - theirs.sum())) / 2


class Snapshots:
    """Describes weights, which are given by ticker, beside the index's, given for every stock."""

    def __init__(self, history: History, strategy: Strategy) -> None:
        self._history, self._strategy = history, strategy
        if history not in _GROUPINGS:
            _GROUPINGS[history] = groupings(history)
        self._groupings = _GROUPINGS[history]
        self._forecasts: dict[Hashable, RiskForecast] = {}

    def forecast(self, window: Window, weights: Mapping[str, float]) -> RiskForecast:
        """Return the strategy's forecast, which several tables need."""
        if (key := (window.day, *weights.items())) not in self._forecasts:
            self._forecasts[key] = self._strategy.risk.forecast(window, weights)
        return self._forecasts[key]

    def exposures(
        self, window: Window, day: int, weights: Mapping[str, float], index: Floats
    ) -> dict[str, np.ndarray]:
        """Give rows for the groups, then beta over the window, and then the user's traits.

        If there are other groups than sectors, the column `grouping` tells them apart.
        """
        history = self._history
        both = np.array([history.by_position(weights), index])
        market = window.arrays.index_returns - window.arrays.index_returns.mean()
        held, end = both[0].nonzero()[0], window.day + 1
        ours = weighted_rows(history.returns, held, both[0, held], end - len(market), end)
        rows = {
            (each.name, group): sums
            for each in self._groupings
            for group, sums in zip(each.groups, each.members @ both.T, strict=True)
        }
        rows["", BETA] = np.array([ours @ market / (market @ market or np.nan), 1.0])
        for name, trait in self._strategy.traits(window).items():
            values = trait.reindex(history.tickers).to_numpy(float)
            # As in the limits, a stock without a value counts as the index's average.
            usual = index @ np.nan_to_num(values) / (index @ ~np.isnan(values) or np.nan)
            rows["", str(name)] = both @ np.nan_to_num(values, nan=usual)
        portfolio, theirs = np.array(list(rows.values())).T
        kinds, names = np.array(list(rows), object).T
        return {
            "date": history.dates.to_numpy()[[day] * len(rows)],
            "name": names,
            "portfolio": portfolio,
            "index": theirs,
            **({"grouping": kinds} if len(self._groupings) > 1 else {}),
        }

    def positions(self, window: Window, weights: Mapping[str, float], index: Floats) -> Table:
        """Give a row for every holding, the largest first, and then for every other member."""
        history, ours = self._history, self._history.by_position(weights)
        total = self._variances(window, weights)[0].sum(axis=0)
        listed = np.flatnonzero((ours != 0) | (index != 0) | history.members[:, window.day])
        listed = listed[np.lexsort((-index[listed], -ours[listed], ours[listed] == 0))]
        return {
            "ticker": history.names[listed],
            "weight": ours[listed],
            "index_weight": index[listed],
            "active_weight": (ours - index)[listed],
            "risk_share": total[listed] / (total.sum() or np.inf),
        }

    def risk(self, window: Window, weights: Mapping[str, float]) -> Table:
        """Give the parts of the predicted error, the largest first."""
        history, (variances, unexplained) = self._history, self._variances(window, weights)
        total = variances.sum(axis=0)
        error = np.sqrt(max(total.sum() + unexplained, 0)) or np.inf
        stocks = np.flatnonzero(total[:-1])
        stocks = stocks[np.argsort(-total[stocks], kind="stable")]
        names, rows = history.names[stocks], np.append(stocks, -1)
        sectors, *others = self._groupings
        return {
            "source": np.append(names, [CASH, UNEXPLAINED]),
            "sector": np.append(sectors.labels[stocks], ["", ""]),
            "common": np.append(variances[0, rows], 0) / error,
            "specific": np.append(variances[1, rows], 0) / error,
            "contribution": np.append(total[rows], unexplained) / error,
            **{BY + each.name: np.append(each.labels[stocks], ["", ""]) for each in others},
        }

    def factors(self, window: Window, weights: Mapping[str, float]) -> Factors | None:
        """Return the factors of the user's risk model, if it has any."""
        model = self._strategy.risk
        if not window.names or not isinstance(model, SuppliedRisk):
            return None
        return model.factors(window, weights)

    def factor_tables(self, window: Window, weights: Mapping[str, float]) -> dict[str, Table]:
        """Return `factor_risk`, if there are factors: their exposures and parts of the error."""
        if (factors := self.factors(window, weights)) is None:
            return {}
        mix = index_weights(window)
        ours = self._history.by_position(weights)[factors.stocks] @ factors.exposures
        theirs = mix.invested * mix.weights @ factors.exposures[: len(mix.weights)]
        active, error = ours - theirs, self._strategy.predicted_error(window, weights) or np.inf
        parts = window.periods_per_year * active * (factors.covariance @ active) / error
        columns = {"factor": np.array(factors.names, object), "portfolio": ours, "index": theirs}
        columns |= {"active": active, "contribution": parts}
        order = np.argsort(-parts, kind="stable")
        return {"factor_risk": {name: values[order] for name, values in columns.items()}}

    def risk_in_brief(self, window: Window, weights: Mapping[str, float]) -> Table:
        """Give `risk` with all stocks in one row."""
        risk = self.risk(window, weights)
        figures = ("common", "specific", "contribution")
        sums = {name: np.append(risk[name][:-2].sum(), risk[name][-2:]) for name in figures}
        return {"source": np.array(["(stocks)", CASH, UNEXPLAINED], object), **sums}

    def _variances(self, window: Window, weights: Mapping[str, float]) -> tuple[Floats, float]:
        """Give the common and the specific variance of every stock and then cash, and the rest."""
        variances = np.zeros((2, len(window.eligible) + 1))
        if not window.names:
            return variances, self._strategy.predicted_error(window, weights) ** 2
        forecast = self.forecast(window, weights)
        variances[:, forecast.assets] = forecast.common, forecast.specific
        return variances, forecast.unexplained


def split_exposures(exposures: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return the rows of each grouping in a table of exposures, and the others: beta and traits."""
    if "grouping" in exposures:
        kinds = exposures["grouping"].fillna("")
    else:  # the sectors come before beta
        names = exposures["name"].unique().tolist()
        sectors = names[: names.index(BETA)] if BETA in names else []
        kinds = exposures["name"].isin(sectors).map({True: "sector", False: ""})
    rows = exposures[["date", "name", "portfolio", "index"]]
    return {kind: rows[kinds == kind] for kind in kinds.unique() if kind}, rows[kinds == ""]
