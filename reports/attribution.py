"""Where the gap between the portfolio's return and the index's came from.

With w and b the two sets of weights at the previous close, r the stocks' returns, R the index's
and c the cash beyond any in the index, each day's gap is exactly

    Σ (w − b)(r − R)  +  c (r_cash − R)  +  (the return of b − R)  −  costs.

The third term is what the index's own weights fail to explain. Against a price index, their
dividends are taken out of it. A sector's allocation is (W − B)(its return in the index − R), and
its selection is the rest of its stocks' part (Brinson and Fachler), and so for any other group.
Days are linked by Cariño's factors, so that the parts of any period add up to its gap in compound
return.

With x the part of r that is its currency's, and X = b′x, the currencies' part is Σ (w − b)(x − X).
It is taken out of the stocks' parts, which are then those of their local returns.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import exprel

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.tables import Table
from hilotrack.reports.factor_path import FactorPath
from hilotrack.reports.index_path import IndexPath
from hilotrack.reports.snapshot import groupings
from hilotrack.reports.weight_history import WeightHistory

OTHER_SOURCES = ("(cash)", "(costs)", "(dividends)", "(unexplained)")
CURRENCY = "(currency)"
_WORST_DAYS, _CULPRITS = 10, 3
_DAYS_AT_ONCE = 256
_LEAST_GROWTH = 1e-12  # a wipe-out has no logarithm


class Parts(NamedTuple):
    """Contributions: a row for each stock, each of `OTHER_SOURCES`, each group, or each factor."""

    stocks: Floats
    others: Floats
    allocation: Floats
    factors: Floats
    currency: Floats
    """By stock."""


class Attribution:
    """Splits the returns of a portfolio. Periods are given as rows of those returns."""

    def __init__(
        self, holdings: WeightHistory, index: IndexPath, price_index: bool, models: FactorPath
    ) -> None:
        self._models = models
        self._holdings, self._index, self._price_index = holdings, index, price_index
        every = groupings(holdings.history)
        self._members = np.vstack([each.members for each in every])
        self._groups = pd.MultiIndex.from_arrays(
            [[e.name for e in every for _ in e.groups], [g for e in every for g in e.groups]],
            names=["grouping", "group"],
        )
        self._index_returns = holdings.history.index_returns[holdings.days]
        self.dates: pd.DatetimeIndex = holdings.history.dates[holdings.days]

    def over(self, rows: Ints) -> dict[str, pd.DataFrame]:
        """Give one period's parts, by source and by group."""
        factors = linking_factors(self._holdings.returns[rows], self._index_returns[rows])
        blocks = (slice(at, at + _DAYS_AT_ONCE) for at in range(0, len(rows), _DAYS_AT_ONCE))
        linked = [[part @ factors[at] for part in self._daily(rows[at])] for at in blocks]
        stocks, others, allocation, by_factor, currency = (
            np.sum(part, axis=0) for part in zip(*linked, strict=True)
        )
        history = self._holdings.history
        sources = dict(zip(history.names[stocks != 0], stocks[stocks != 0], strict=True))
        sources |= dict(zip(OTHER_SOURCES, others, strict=True))
        by_group = pd.DataFrame(
            {"allocation": allocation, "selection": self._members @ stocks - allocation},
            self._groups,
        )
        is_sector = self._groups.get_level_values("grouping") == "sector"
        sectors = pd.Index(self._groups.get_level_values("group")[is_sector], str, name="sector")
        tables = {"sector_attribution": by_group[is_sector].set_axis(sectors)}
        if history.fx is not None:
            sources[CURRENCY], by_group["currency"] = currency.sum(), self._members @ currency
        tables["attribution"] = (
            pd.Series(sources, name="contribution").rename_axis("source").to_frame()
        )
        if not is_sector.all():
            tables["group_attribution"] = by_group
        if names := self._models.names:
            tables["factor_attribution"] = pd.DataFrame(
                {"contribution": np.append(by_factor, (stocks + currency).sum() - by_factor.sum())},
                pd.Index([*names, "(specific)"], str, name="factor"),
            )
        return tables

    def tables(self) -> dict[str, Table]:
        """Give each year's parts, and the stocks behind the largest daily gaps."""
        years = self.dates.year.to_numpy(int)
        parts = {year: self.over(np.flatnonzero(years == year)) for year in np.unique(years)}
        tables: dict[str, Table] = {
            name: pd.concat({y: each[name] for y, each in parts.items()}, names=["year"])
            .reset_index()
            .astype({"year": int})
            for name in parts[years[0]]
        }
        return tables | {"worst_days": self._largest_gaps()}

    def _daily(self, rows: Ints) -> Parts:
        holdings, history = self._holdings, self._holdings.history
        days, index = holdings.first + 1 + rows, self._index_returns[rows]
        held = np.zeros((len(history.names), len(rows)))
        held[holdings.stocks] = holdings.weights[:, rows]
        theirs = self._index.on((days - 1).tolist())
        theirs = np.where(np.isnan(theirs), held, theirs)  # so those days go unexplained
        excess = history.returns[:, days] - index
        moves = np.zeros(excess.shape)
        if history.fx is not None:
            moves = history.currency_returns(days)
            moves -= (theirs * moves).sum(axis=0)
        local, currency = excess - moves, (held - theirs) * moves
        stocks = (held - theirs) * local
        stocks[holdings.stocks] += holdings.settlements[:, rows]
        interest = holdings.cash_returns[rows] - index
        cash = (theirs - held).sum(axis=0) * interest
        missed = (theirs * excess).sum(axis=0) + (1 - theirs.sum(axis=0)) * interest
        dividends = (theirs * history.dividend_yields[:, days]).sum(axis=0) * self._price_index
        costs = holdings.returns[rows] - index - stocks.sum(axis=0) - cash - missed
        costs -= currency.sum(axis=0)

        ours, usual = self._members @ held, self._members @ theirs
        # A group that the index lacks is judged by our own stocks in it.
        earned = np.where(usual != 0, *(self._members @ (w * local) for w in (theirs, held)))
        weight = np.where(usual != 0, usual, ours)
        allocation = (ours - usual) * earned / np.where(weight != 0, weight, np.inf)
        others = np.array([cash, costs, dividends, missed - dividends])
        factors = self._models.contributions(held - theirs, days)
        return Parts(stocks, others, allocation, factors, currency)

    def _largest_gaps(self) -> Table:
        returns, names = self._holdings.returns, self._holdings.history.names
        gaps = returns - self._index_returns
        rows, culprits = np.argsort(-np.abs(gaps), kind="stable")[:_WORST_DAYS], []
        daily = self._daily(rows)
        for parts, gap in zip((daily.stocks + daily.currency).T, gaps[rows], strict=True):
            leading = np.argsort(-parts * np.sign(gap), kind="stable")[:_CULPRITS]
            named = (f"{names[j]} {parts[j]:+.2%}" for j in leading if abs(parts[j]) >= 5e-5)
            culprits.append(", ".join(named))
        return {
            "date": self.dates.to_numpy()[rows],
            "portfolio": returns[rows],
            "index": self._index_returns[rows],
            "stocks": np.array(culprits),
            "unexplained": daily.others[-1],
        }


def linking_factors(returns: Floats, index: Floats) -> Floats:
    """Give the weights under which the gaps of consecutive periods add up to the whole gap."""
    theirs = np.maximum(1 + index, _LEAST_GROWTH)
    leads = np.log(np.maximum(1 + returns, _LEAST_GROWTH) / theirs)
    factors: Floats = theirs.prod() * exprel(leads.sum()) / (theirs * exprel(leads))
    return factors


def over_years(table: pd.DataFrame, returns: pd.DataFrame) -> pd.DataFrame:
    """Link a table of yearly parts over the whole years that `returns` covers."""
    yearly = (1 + returns).groupby(returns.index.year).prod() - 1
    factors = linking_factors(yearly["portfolio"].to_numpy(), yearly["index"].to_numpy())
    parts = table[table["year"].isin(yearly.index)]
    labels = [name for name in parts.columns.drop("year") if parts[name].dtype.kind != "f"]
    parts = parts.set_index(["year", *labels])
    linked = parts.mul(pd.Series(factors, yearly.index), axis=0, level="year")
    return linked.groupby(level=labels, sort=False).sum()
