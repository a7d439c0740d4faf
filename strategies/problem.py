"""One date's tracking problem, and the kinds of part that a tracker solves it with."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.core.settings import Settings
from hilotrack.market.window import Window
from hilotrack.portfolio.combination import Combination
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.covariances import for_problem
from hilotrack.portfolio.quadratic import WarmStart
from hilotrack.portfolio.weights import TradingPrice, minimum_variance
from hilotrack.signals.risk.interface import RiskModel
from hilotrack.signals.risk.windowed import index_weights
from hilotrack.strategies.situation import Situation
from hilotrack.strategies.views import Views

RELUCTANCE_UNIT, SWAP_UNIT = 0.05, 0.15
"""θ for each unit of the settings `reluctance` and `swap_threshold`."""


@dataclass
class Problem:
    """What a selector and a weighter are given.

    Its assets are the window's stocks, then the holdings outside them that may be kept, and then
    cash if any is allowed.
    """

    window: Window
    situation: Situation
    combination: Combination
    exposure: float
    """The share of the account that timing invests."""
    limited: bool
    """Whether a limit, the mode, the cap on participation or tax applies."""
    risk_model: RiskModel
    tracking_aversion: float
    reluctance: float
    """That of the weighter."""
    views: Views | None = None
    view_aversion: float | None = None
    """The γ that a `tracking_budget` has found, in place of `tracking_aversion`."""
    suggested: Ints | None = None
    """The assets that were chosen at a nearby γ, from which a search may start."""
    wanted: Floats | None = None
    """A weight for every stock of the market, if these are to be tracked in place of the index."""

    def __post_init__(self) -> None:
        self.constraints: Constraints = self.combination.constraints
        self.max_positions = self.combination.max_positions
        """How many stocks may be chosen: `stocks`, less the holdings that are halted."""

    @property
    def holdings(self) -> dict[str, float]:
        """The present weights, as fractions of the part that is to be invested."""
        return {t: w / (self.exposure or 1.0) for t, w in self.situation.holdings.items()}

    def at(self, view_aversion: float, suggested: Ints | None = None) -> "Problem":
        """Return the problem at another γ. The two share their risk model and their warm start."""
        other = replace(self, view_aversion=view_aversion, suggested=suggested)
        vars(other).update(risk=self.risk, _start=self._start, _real_costs=self._real_costs)
        return other

    @property
    def is_plain(self) -> bool:
        """Whether it is long only, and has no term for a stock but its risk, costs and tax."""
        return self.views is None and self.wanted is None and not self.constraints.may_short

    def price(self, theta: float) -> TradingPrice:
        """Return all terms but the risk, with `theta` against trading on noise."""
        if self.constraints.is_first_purchase:
            return self.costs_and_tax
        # Variance grows with the square of the exposure, and the size of a trade only in step.
        theta *= self._noisy_share() / (self.exposure or 1.0)
        return self.costs_and_tax._replace(theta=theta)

    def _noisy_share(self) -> float:
        """Return the factor on θ that leaves the index's own cash out of Σ S_jj w_j².

        That cash is no estimate, and would treble the price of trading beside a balanced fund.
        """
        if not len(cash := self.constraints.cash):
            return 1.0
        held, diagonal = self.constraints.held, self.risk.diagonal
        idle = np.clip(1 - index_weights(self.window).invested, 0, self.constraints.upper[cash[0]])
        stocks, in_cash = diagonal @ held**2, diagonal[cash[0]] * (idle * self.exposure) ** 2
        return float(stocks / (stocks + in_cash) / (1 - idle))

    @cached_property
    def costs_and_tax(self) -> TradingPrice:
        """Views, costs, fees and tax in units of variance. They are weighed only here."""
        # The aversion is that of the invested part, so timing does not change what a cost is worth.
        per_period = self.window.periods_per_year / (self.exposure or 1.0)
        aversion = self.view_aversion or self.tracking_aversion
        horizon = 1.0 if self.views is None else self.views.horizon
        # A tight budget makes the views count for less, and must not make trading seem free.
        to_costs = min(horizon * aversion, self.tracking_aversion) * per_period
        real = self._real_costs
        price = real._replace(costs=real.costs / to_costs)
        if real.curvature is not None:
            price = price._replace(curvature=real.curvature / to_costs)
        if real.sales is not None:
            price = price._replace(sales=real.sales._replace(prices=real.sales.prices / to_costs))
        if real.borrowing is not None:
            price = price._replace(borrowing=horizon * real.borrowing / to_costs)
        carries = [] if real.carry is None else [real.carry / to_costs]
        if self.views is not None:
            views = np.pad(self.views.active, (0, len(real.costs) - len(self.window.names)))
            carries.append(-views / (aversion * per_period))
        if self.wanted is not None:
            some = self.wanted_assets.nonzero()[0]
            carries.append(-2 * self.risk.product(some, self.wanted_assets[some]))
        if carries:
            price = price._replace(carry=np.sum(carries, axis=0))
        return price if self.is_plain else price._replace(start=self._start)

    @cached_property
    def _real_costs(self) -> TradingPrice:
        """What trading and borrowing cost, as shares of the value traded or borrowed."""
        situation, stocks, constraints = self.situation, self.combination.stocks, self.constraints
        is_stock, first = constraints.is_stock, constraints.is_first_purchase
        costs, impacts = np.zeros(len(is_stock)), np.zeros(len(is_stock))
        size = (1 if first else 0.5) / max(self.max_positions, 1)
        tariff = situation.terms.tariff(situation.history, stocks, situation.day)
        impacts[is_stock] = tariff.impacts * (size * max(situation.state.worth, 0)) ** 0.5
        costs[is_stock] = tariff.rates
        skews = None
        if first and not constraints.may_short:
            # A first purchase must be made anyway, so only the differences between stocks count.
            costs[is_stock] = (buying := tariff.rates_on(1.0)) - buying.min()
        elif tariff.skews is not None:  # a rate that differs by side is its mean, plus a slope
            skews = np.pad(tariff.skews, (0, len(constraints.cash)))
        curvature = impacts / (2 * size) if np.count_nonzero(impacts) else None
        price = TradingPrice(0.0, costs + impacts, curvature, size, carry=skews)
        if situation.state.tax is not None and not first:
            taxes = situation.state.tax.taxes(situation.base).among(stocks, len(situation.held))
            price = price._replace(sales=taxes)
        if constraints.may_short:
            fees = np.zeros(len(is_stock))
            fees[is_stock] = situation.terms.borrowing_rates(situation.history, stocks)
            price = price._replace(borrowing=fees)
        return price

    @cached_property
    def _start(self) -> WarmStart:
        return WarmStart(self.constraints.held.copy())

    @cached_property
    def wanted_assets(self) -> Floats:
        """The `wanted` weight of each asset."""
        assert self.wanted is not None
        return np.pad(self.wanted[self.combination.stocks], (0, len(self.constraints.cash)))

    @cached_property
    def risk(self) -> Covariance:
        """S, which is fitted when it is first needed."""
        has_cash = len(self.constraints.cash) > 0
        model = self.risk_model.on_window(self.window, has_cash, self._others)
        return for_problem(model, self.max_positions)

    @property
    def _others(self) -> Ints:
        return self.combination.stocks[len(self.window.names) :]

    def returns_of(self, stocks: Ints) -> Floats:
        """Return a row of returns for each of some stocks, which are in ascending order."""
        inside, others = self._split(stocks)
        returns = self.window.arrays.returns_of(inside)
        return np.vstack([returns, self.window.outside(others).returns]) if len(others) else returns

    def interval_rows(self, stocks: Ints) -> tuple[Floats, Floats]:
        """Return some stocks' and the index's interval returns, centred and stacked."""
        inside, others = self._split(stocks)
        rows, index = self.window.arrays.interval_rows(inside)
        if len(others):
            more, _ = self.window.outside(others).interval_rows(np.arange(len(others)))
            rows = np.concatenate([rows, more])
        return rows, index

    def _split(self, stocks: Ints) -> tuple[Ints, Ints]:
        """Return the window's stocks among some, and the places in the market of the others."""
        if len(self.combination.stocks) == len(self.window.names):
            return stocks, stocks[:0]
        is_inside = stocks < len(self.window.names)
        return stocks[is_inside], self.combination.stocks[stocks[~is_inside]]

    def with_outside_settled(self, chosen: Ints) -> Constraints:
        """Fix the holdings outside the window by the risk model, for a weighter without one."""
        constraints = self.constraints
        if not len(self._others):
            return constraints
        is_other = (chosen >= len(self.window.names)) & constraints.is_stock[chosen]
        if not is_other.any():
            return constraints
        weights = minimum_variance(
            self.risk.block(chosen), chosen, constraints, self.price(SWAP_UNIT)
        )
        lower, upper = constraints.lower.copy(), constraints.upper.copy()
        lower[chosen[is_other]] = upper[chosen[is_other]] = weights[is_other]
        return replace(constraints, lower=lower, upper=upper)

    def objectives(self, portfolios: Sequence[Floats], theta: float) -> list[float]:
        """Return the objective for some portfolios, each with a weight for every stock."""
        held, stocks = self.constraints.held, self.combination.stocks
        weights = np.zeros((len(portfolios), len(held)))
        weights[:, : len(stocks)] = np.array(portfolios)[:, stocks]
        used = np.flatnonzero(weights.any(axis=0))
        if not len(used):
            return [0.0] * len(portfolios)
        matrix = self.risk.block(used)
        price = self.price(theta).fixed_for(matrix, used, self.constraints)
        market_variance = (
            0.0 if len(self.constraints.cash) else self.window.arrays.index_returns.var()
        )
        idle = np.maximum(self.exposure - self.combination.fixed.sum() - weights.sum(axis=1), 0)
        return [
            float(w[used] @ matrix @ w[used] + cash**2 * market_variance + price.total(w, held))
            for w, cash in zip(weights, idle, strict=True)
        ]

    def chosen_by(self, selector: "Selector") -> Ints:
        """Return the assets to hold, or raise `Infeasible`."""
        chosen = selector.choose(self) if self.max_positions else self.constraints.uncounted
        if not len(chosen):
            raise Infeasible
        return chosen

    def stocks_among(self, chosen: Ints) -> Ints:
        """Leave cash out."""
        return chosen[self.constraints.is_stock[chosen]]

    def spread(self, values: Floats, chosen: Ints) -> Floats:
        """Give the chosen stocks' values their places among the chosen assets; cash gets zeros."""
        spread = np.zeros((len(chosen), *values.shape[1:]))
        spread[self.constraints.is_stock[chosen]] = values
        return spread


class Selector(Settings):
    """Chooses the stocks."""

    uses_risk: ClassVar[bool] = False
    brings_shorts: ClassVar[bool] = False
    """Whether it may choose short positions without `max_short`."""

    @abstractmethod
    def choose(self, problem: Problem) -> Ints:
        """Return at most `max_positions` stocks that can meet the limits, and the uncounted."""


class Weighter(Settings):
    """Weights the chosen assets."""

    uses_risk: ClassVar[bool] = False
    invests_all: ClassVar[bool] = True
    reluctance: Annotated[float, Field(ge=0)] = 0.0
    """The price of changing a weight, in multiples of `RELUCTANCE_UNIT`."""

    @abstractmethod
    def weigh(self, problem: Problem, chosen: Ints) -> Floats:
        """Give a weight to each, within the limits."""
