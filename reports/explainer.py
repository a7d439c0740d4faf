"""The explanation of a portfolio through time, worked out only when it is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.tables import Table
from hilotrack.core.threads import one_thread
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.reports.attribution import Attribution
from hilotrack.reports.bad_times import bad_times
from hilotrack.reports.factor_path import FactorPath
from hilotrack.reports.index_path import IndexPath
from hilotrack.reports.snapshot import Snapshots, active_share
from hilotrack.reports.weight_history import WeightHistory
from hilotrack.strategies.strategy import Strategy


class ReviewDay(NamedTuple):
    """A day on which the holdings are described, by a window that ends on it or shortly before."""

    day: int
    window_end: int


class _Studied(NamedTuple):
    tables: dict[str, Table]
    attribution: Attribution


@dataclass
class Explainer:
    """It refers to the market, so a result drops it when it is pickled."""

    market: Market
    strategy: Strategy
    train: int
    reviews: Sequence[ReviewDay]
    open_holdings: Callable[[], WeightHistory]
    comparable: Floats
    """The portfolio's returns on the index's terms."""

    def tables(self) -> dict[str, Table]:
        """Give all the tables of the explanation."""
        history, holdings = self.market.history, self._holdings
        returns = {"portfolio": self.comparable, "index": history.index_returns[holdings.days]}
        dated = pd.DataFrame(returns, history.dates[holdings.days])
        with one_thread():
            return {
                **self._studied.tables,
                **self.attribution.tables(),
                **bad_times(dated, history.dates[holdings.first], history.periods_per_year),
            }

    @property
    def attribution(self) -> Attribution:
        """What splits the gap of any period."""
        return self._studied.attribution

    @cached_property
    def _holdings(self) -> WeightHistory:
        return self.open_holdings()

    @cached_property
    def _studied(self) -> _Studied:
        """Pass through the windows once, for the index's weights and the exposures."""
        market, history, holdings = self.market, self.market.history, self._holdings
        index, snapshots = IndexPath(history), Snapshots(history, self.strategy)
        last = holdings.days.stop - 1
        exposures, shares, models = [], [], FactorPath(history)
        with one_thread():
            for day, end in [*self._about_monthly(last), ReviewDay(last, last)]:
                window = Window(market, end, min(self.train, end))
                index.learn(window)
                ours, theirs = holdings.held(day), np.nan_to_num(index.on([day])[:, 0])
                models.learn(end, snapshots.factors(window, ours))
                exposures.append(snapshots.exposures(window, day, ours, theirs))
                share = active_share(history.by_position(ours), theirs)
                shares.append((history.dates[day], len(ours), share))
            tables = {
                "positions": snapshots.positions(window, ours, theirs),
                "risk": snapshots.risk(window, ours),
                **snapshots.factor_tables(window, ours),
            }
        tables["exposures"] = {
            name: np.concatenate([each[name] for each in exposures]) for name in exposures[0]
        }
        tables["active_share"] = pd.DataFrame(shares, columns=["date", "stocks", "active_share"])
        return _Studied(tables, Attribution(holdings, index, market.index_kind == "price", models))

    def _about_monthly(self, last: int) -> Sequence[ReviewDay]:
        """Thin out frequent decisions, since each review fits the index's weights anew."""
        reviews = [each for each in self.reviews if each.day < last]
        month = periods_per_month(self.market.history.periods_per_year)
        gap = reviews[-1].day - reviews[0].day if reviews else 0
        return reviews[:: max(round(month * (len(reviews) - 1) / gap), 1) if gap else 1]
