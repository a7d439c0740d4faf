"""Which stocks a tracker holds: by subset search, from a LASSO path, or by a user's function."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from hilotrack.core import notices
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError, listed
from hilotrack.market.window import Window
from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.feasibility import feasible_set
from hilotrack.portfolio.pools import PoolSearch
from hilotrack.portfolio.refinement import TaxedSearch
from hilotrack.portfolio.sales import Sales
from hilotrack.portfolio.search import Search
from hilotrack.portfolio.weights import minimum_variance, projection
from hilotrack.signals.interval.distance import centre_rows
from hilotrack.signals.risk.windowed import index_weights
from hilotrack.signals.selection import SelectionPath
from hilotrack.strategies.problem import RELUCTANCE_UNIT, SWAP_UNIT, Problem, Selector
from hilotrack.strategies.strategy import as_series

_REMNANT = 0.1
"""Of a holding that is no longer wanted."""


class SubsetSearch(Selector):
    """Starts from the holdings, and swaps stocks for as long as that lowers the objective."""

    uses_risk = True
    swap_threshold: Annotated[float, Field(ge=0)] = 1.0
    """The price of a swap, in multiples of `SWAP_UNIT`."""
    restarts: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Further searches for the first purchase, each from a disturbed start."""

    def choose(self, problem: Problem) -> Ints:
        price = problem.price(SWAP_UNIT * self.swap_threshold)
        if price.sales is not None and price.theta:
            price = price._replace(
                sales=self._favouring_harvests(price.sales, price.theta, problem)
            )
        arguments = problem.risk, problem.constraints, problem.max_positions, price
        if not problem.is_plain:
            return PoolSearch(*arguments).improve(problem.suggested)
        if problem.constraints.is_first_purchase:
            return np.sort(Search(*arguments).best(self.restarts))
        search = Search(*arguments) if price.sales is None else TaxedSearch(*arguments)
        return np.sort(search.improve())

    def _favouring_harvests(self, taxes: Sales, theta: float, problem: Problem) -> Sales:
        """Let a swap that takes a loss pay the lower price of a change of weight, on both legs.

        The higher price guards against noise in the risk model, and a tax saving is certain. The
        rebate is never more than that saving.
        """
        surcharge = 1 - RELUCTANCE_UNIT * problem.reluctance / (SWAP_UNIT * self.swap_threshold)
        own_variance = problem.risk.diagonal @ problem.constraints.held**2
        rebate = 2 * max(surcharge, 0) * theta * own_variance
        return taxes._replace(prices=taxes.prices - np.clip(-taxes.prices, 0, rebate))


class LassoPath(Selector):
    """Takes the first knot with k stocks on the LASSO path of the index on the stocks."""

    intervals: bool = True
    """Fit on interval returns, or else on closes."""
    gamma: Annotated[float, Field(ge=0)] = 1.0
    """How adaptive the penalty is: 0 gives the plain LASSO."""

    def choose(self, problem: Problem) -> Ints:
        picks = self._picks(problem)
        if problem.situation.state.tax is None or problem.constraints.is_first_purchase:
            return picks
        # The path knows nothing of tax, so its picks have to be worth what they cost.
        arguments = problem.risk, problem.constraints, problem.max_positions, problem.price(0.0)
        chosen = TaxedSearch(*arguments).better_or_holdings(picks)
        if not np.array_equal(chosen, picks):
            problem.window.notify(notices.HOLDINGS_KEPT)
        return chosen

    def _picks(self, problem: Problem) -> Ints:
        window, constraints, count = problem.window, problem.constraints, problem.max_positions
        allowed = (constraints.upper[: len(window.names)] > 0).nonzero()[0]
        required = (
            np.setdiff1d(constraints.required, constraints.outside)
            if problem.limited
            else allowed[:0]
        )
        if len(required) > count:
            raise Infeasible
        if not len(allowed):
            return _made_feasible(required, problem)
        key = ("path", self.intervals, self.gamma, allowed.tobytes())
        path = window.shared(key, lambda: SelectionPath(*self._rows(problem, allowed), self.gamma))
        for wanted in range(count, 0, -1):  # leave room for the stocks that must be held
            stocks = allowed[path.first_with(wanted)]
            if len(required):
                stocks = np.union1d(stocks, required)
            if len(stocks) <= count:
                return _made_feasible(stocks, problem)
        return _made_feasible(required, problem)

    def _rows(self, problem: Problem, stocks: Ints) -> tuple[Floats, Floats]:
        if self.intervals:
            return problem.interval_rows(stocks)
        returns, index = problem.returns_of(stocks), problem.window.arrays.index_returns
        centre_rows(returns)
        return returns, index - index.mean()


class OwnSelector(Selector):
    """A user's function of a window, the present weights and k, which gives at most k tickers."""

    selector: Callable[[Window, pd.Series, int], Iterable[str]]

    def choose(self, problem: Problem) -> Ints:
        window, count = problem.window, problem.max_positions
        tickers = set(self.selector(window, as_series(problem.holdings), count))
        if strangers := tickers - window.places.keys():
            raise RunError(f"the selector chose {listed(strangers)}, not among window.tickers")
        if not 0 < len(tickers) <= count:
            raise RunError(f"the selector chose {len(tickers)} stocks, and may choose 1 to {count}")
        stocks = np.sort([window.places[ticker] for ticker in tickers])
        return _made_feasible(stocks[problem.constraints.upper[stocks] > 0], problem)


class WantedStocks(Selector):
    """Takes the stocks that are wanted or held, and others only where the limits need them."""

    uses_risk = brings_shorts = True

    def choose(self, problem: Problem) -> Ints:
        constraints, count = problem.constraints, problem.max_positions
        price = problem.price(RELUCTANCE_UNIT * problem.reluctance)
        is_wanted = (problem.wanted_assets != 0) & constraints.is_allowed
        is_wanted[constraints.in_every_set] = True
        is_known = is_wanted | (constraints.held != 0)
        known = replace(
            constraints, lower=constraints.lower * is_known, upper=constraints.upper * is_known
        )
        try:
            chosen = PoolSearch(problem.risk, known, count, price).improve()
        except Infeasible:
            fewest = feasible_set(constraints, count, np.where(is_known, 1.0, -0.01))
            count = int(np.count_nonzero(constraints.is_counted[fewest]))
            return PoolSearch(problem.risk, constraints, count, price).improve(fewest)
        # The last part of a sale never pays its cost, but what it leaves is no position to keep.
        weights = minimum_variance(problem.risk.block(chosen), chosen, constraints, price)
        is_remnant = np.abs(weights) < _REMNANT * np.abs(constraints.held[chosen])
        kept = chosen[is_wanted[chosen] | ~is_remnant]
        with suppress(Infeasible):
            projection(np.ones(len(kept)), kept, constraints)
            return kept
        return chosen


def _made_feasible(stocks: Ints, problem: Problem) -> Ints:
    """Keep as many of the picks as the limits allow; the index's largest stocks fill in."""
    window, constraints = problem.window, problem.constraints
    chosen = np.union1d(stocks, constraints.uncounted) if len(constraints.uncounted) else stocks
    if len(stocks) and not problem.limited:
        return chosen
    if np.isin(constraints.required, chosen).all():
        with suppress(Infeasible):
            projection(np.ones(len(chosen)), chosen, constraints)
            return chosen
    # Many estimated weights are zero. Without a tie-break, rounding error would choose among them.
    drift = (window.arrays.returns - window.arrays.index_returns).var(axis=1)
    merit = 0.1 * index_weights(window).weights + 0.001 / (1 + drift / (drift.mean() or 1))
    preference = np.pad(merit, (0, len(constraints.upper) - len(merit)))
    preference[stocks] += 1
    repaired = feasible_set(constraints, problem.max_positions, preference)
    kept = len(np.intersect1d(stocks, repaired))
    window.notify(notices.SELECTION_CHANGED, kept=kept, picks=len(stocks))
    return repaired
