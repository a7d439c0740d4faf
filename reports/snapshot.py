"""A portfolio beside its index on one date: positions, exposures, and where the risk is.

With x the active weights and M the risk model, a stock's share of the risk is x_j (Mx)_j / x′Mx.
A part of the predicted error is its part of the variance over that error, so the parts add up.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.tables import Table
from hilotrack.market.history import History
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import Factors
from hilotrack.signals.risk.supplied import SuppliedRisk
from hilotrack.signals.risk.windowed import index_weights
from hilotrack.strategies.strategy import Strategy

BETA, NO_SECTOR = "beta", "(no sector)"
CASH, UNEXPLAINED = "(cash)", "(unexplained)"


def sector_members(history: History) -> tuple[list[str], Floats]:
    """Give the sectors, and a row for each that marks its stocks."""
    labels = [str(history.sectors.get(ticker, NO_SECTOR)) for ticker in history.names]
    sectors = sorted(set(labels), key=lambda name: (name == NO_SECTOR, name))
    sectors = sectors if history.sectors else []
    return sectors, (np.array(sectors, str)[:, None] == np.array(labels)).astype(float)


def active_share(ours: Floats, theirs: Floats) -> float:
    """Give half the sum of the absolute active weights, that of cash among them."""
    return float(np.abs(ours - theirs).sum() + abs(ours.sum() - theirs.sum())) / 2


class Snapshots:
    """Describes weights, which are given by ticker, beside the index's, given for every stock."""

    def __init__(self, history: History, strategy: Strategy) -> None:
        self._history, self._strategy = history, strategy
        self._sectors, self._members = sector_members(history)

    def exposures(
        self, window: Window, day: int, weights: Mapping[str, float], index: Floats
    ) -> dict[str, np.ndarray]:
        """Give rows for the sectors, then beta over the window, and then the user's traits."""
        history = self._history
        both = np.array([history.by_position(weights), index])
        market = window.arrays.index_returns - window.arrays.index_returns.mean()
        ours = both[0] @ history.returns[:, window.day + 1 - len(market) : window.day + 1]
        rows = dict(zip(self._sectors, self._members @ both.T, strict=True))
        rows[BETA] = np.array([ours @ market / (market @ market or np.nan), 1.0])
        for name, trait in self._strategy.traits(window).items():
            values = trait.reindex(history.tickers).to_numpy(float)
            # As in the limits, a stock without a value counts as the index's average.
            usual = index @ np.nan_to_num(values) / (index @ ~np.isnan(values) or np.nan)
            rows[str(name)] = both @ np.nan_to_num(values, nan=usual)
        portfolio, theirs = np.array(list(rows.values())).T
        return {
            "date": history.dates.to_numpy()[[day] * len(rows)],
            "name": np.array(list(rows), object),
            "portfolio": portfolio,
            "index": theirs,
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
        names, rows = history.names[stocks], [*stocks, -1]
        usual = NO_SECTOR if history.sectors else ""
        return {
            "source": np.array([*names, CASH, UNEXPLAINED], object),
            "sector": np.array([*(history.sectors.get(n, usual) for n in names), "", ""], object),
            "common": np.append(variances[0, rows], 0) / error,
            "specific": np.append(variances[1, rows], 0) / error,
            "contribution": np.append(total[rows], unexplained) / error,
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
        forecast = self._strategy.risk.forecast(window, weights)
        variances[:, forecast.assets] = forecast.common, forecast.specific
        return variances, forecast.unexplained


def exposure_groups(exposures: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Give the sectors in a table of exposures, and the other names, from beta on."""
    names = exposures["name"].unique().tolist()
    place = names.index(BETA) if BETA in names else 0
    return names[:place], names[place:]
