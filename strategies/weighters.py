"""How a tracker weights the stocks that it chose: a part for each `objective`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError, listed
from hilotrack.core.settings import fraction
from hilotrack.market.window import Window
from hilotrack.portfolio.objectives import minimum_loss
from hilotrack.portfolio.weights import least_squares, minimum_variance, nearest
from hilotrack.strategies.problem import RELUCTANCE_UNIT, Problem, Weighter
from hilotrack.strategies.strategy import Weights, as_series, checked
from hilotrack.strategies.views import ExpectedReturns, opened


class MinimumVariance(Weighter):
    """The least tracking variance under the risk model."""

    uses_risk = True

    def weigh(self, problem: Problem, chosen: Ints) -> Floats:
        matrix, constraints = problem.risk.block(chosen), problem.constraints
        price = problem.price(RELUCTANCE_UNIT * self.reluctance)
        return minimum_variance(matrix, chosen, constraints, price)


class MinimumLoss(Weighter):
    """The least loss on the window's own returns, or on its intervals."""

    loss: Literal["squared", "downside", "huber", "huber-downside"] = "squared"
    on_intervals: bool = False

    def weigh(self, problem: Problem, chosen: Ints) -> Floats:
        window, picks = problem.window, problem.stocks_among(chosen)
        stocks, index = (
            problem.interval_rows(picks)
            if self.on_intervals
            else (problem.returns_of(picks), window.arrays.index_returns)
        )
        active = problem.spread(stocks, chosen) - index
        price = problem.price(RELUCTANCE_UNIT * self.reluctance)
        return minimum_loss(self.loss, active, chosen, problem.with_outside_settled(chosen), price)


class LeastSquares(MinimumLoss):
    """OLS, without any constraint. Under limits, it is the squared loss."""

    invests_all = False

    def weigh(self, problem: Problem, chosen: Ints) -> Floats:
        if problem.limited:
            return super().weigh(problem, chosen)
        arrays, budget = problem.window.arrays, problem.constraints.budget
        return budget * least_squares(arrays.returns_of(chosen), arrays.index_returns)


class Enhanced(MinimumVariance):
    """Expected returns, traded against the risk model's tracking variance, costs and tax."""

    expected_returns: Annotated[ExpectedReturns, BeforeValidator(lambda views: opened(views))]
    """A year: by ticker; or by the date they became known, and ticker; or from a function."""
    tracking_budget: Annotated[float, Field(gt=0, lt=1), fraction(0.2)] | None = None
    """The predicted tracking error to spend on them. Without it, `tracking_aversion` decides."""
    view_horizon: Annotated[float, Field(gt=0, le=120)] = 1.0
    """The months for which a view is expected to hold, in which it must earn a trade's costs."""


class OwnWeighter(Weighter):
    """A user's function of a window, the present weights and the chosen tickers."""

    invests_all = False
    weighter: Callable[[Window, pd.Series, list[str]], Weights]

    def weigh(self, problem: Problem, chosen: Ints) -> Floats:
        window, constraints = problem.window, problem.with_outside_settled(chosen)
        is_inside, is_cash = chosen < len(window.names), ~constraints.is_stock[chosen]
        tickers = window.tickers[chosen[is_inside]].tolist()
        given = checked(self.weighter(window, as_series(problem.holdings), tickers), window, {})
        if strangers := [ticker for ticker in given if given[ticker] and ticker not in tickers]:
            raise RunError(f"the weighter gave weight to {listed(strangers)}, which was not chosen")
        weights = np.where(is_inside, 0.0, constraints.lower[chosen])
        budget = constraints.budget - weights.sum()
        weights[is_inside] = budget * np.array([given.get(ticker, 0.0) for ticker in tickers])
        weights[is_cash] = constraints.budget - weights.sum()
        return nearest(weights, chosen, constraints) if problem.limited else weights


OBJECTIVES: dict[str, Callable[..., Weighter]] = {
    "variance": MinimumVariance,
    "ols": LeastSquares,
    "squared": MinimumLoss,
    "interval": partial(MinimumLoss, on_intervals=True),
    "downside": partial(MinimumLoss, loss="downside"),
    "huber": partial(MinimumLoss, loss="huber"),
    "huber-downside": partial(MinimumLoss, loss="huber-downside"),
    "enhanced": Enhanced,
}
