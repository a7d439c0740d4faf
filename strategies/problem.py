"""One date's tracking problem, and the three kinds of part that a tracker solves it with."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
import pandas as pd
from pydantic import Field

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.settings import Settings
from hilotrack.market.window import Window
from hilotrack.portfolio.combination import Combination
from hilotrack.portfolio.constraints import CASH, Constraints
from hilotrack.portfolio.subset import DenseCovariance
from hilotrack.portfolio.swaps import Covariance, block
from hilotrack.portfolio.weights import TradingPrice, minimum_variance
from hilotrack.signals.interval.distance import Kernel
from hilotrack.signals.risk.model import YOUNG_RISK
from hilotrack.signals.risk.windowed import index_weights, with_cash
from hilotrack.strategies.situation import Situation

RELUCTANCE_UNIT, SWAP_UNIT = 0.05, 0.15
"""θ for each unit of the settings `reluctance` and `swap_threshold`."""
_PLAIN = Kernel()


class RiskModel(Protocol):
    """Gives S, such that w′Sw is the tracking variance of weights w that sum to 1."""

    def on_window(self, window: Window, cash: bool, outside: Ints) -> Covariance:
        """Return S for the window's stocks, the holdings `outside` them, and cash if allowed."""


class OwnRiskModel(Settings):
    """Any estimator whose `fit` sets `covariance_`. It is fitted on stock-minus-index returns."""

    risk_model: Any

    def on_window(self, window: Window, cash: bool, outside: Ints) -> Covariance:
        """Fit a copy of the estimator."""

        def compute() -> Covariance:
            dividends, others = window.index_includes_dividends, window.outside(outside)
            returns = np.vstack([a.comparable_returns(dividends) for a in (window.arrays, others)])
            active = with_cash(returns, cash) - window.arrays.index_returns
            tickers = np.array(list(window.market_places), object)[outside].tolist()
            assets = [*window.names, *tickers, *([CASH] if cash else [])]
            estimator = deepcopy(self.risk_model)
            estimator.fit(pd.DataFrame(active.T, window.dates, assets))
            matrix = pd.DataFrame(estimator.covariance_, assets, assets).to_numpy(float)
            if len(outside):
                matrix = _with_own_variances(matrix, active, len(window.names), others.is_young)
            return DenseCovariance(matrix)

        return window.shared(("risk", id(self.risk_model), cash, outside.tobytes()), compute)


def _with_own_variances(matrix: Floats, active: Floats, stocks: int, is_young: Bools) -> Floats:
    """Scale the rows of the holdings that follow the first `stocks` to their sample variances.

    An estimator that shrinks would give a fund on the index the risk of a stock.
    """
    sample, modelled = active.var(axis=1), matrix.diagonal()
    unit = modelled[:stocks].sum() / (sample[:stocks].sum() or 1.0)
    others = slice(stocks, stocks + len(is_young))
    scales, floors = np.ones(len(matrix)), np.zeros(len(matrix))
    scales[others] = np.sqrt(unit * sample[others] / np.maximum(modelled[others], 1e-300))
    floors[others] = is_young * YOUNG_RISK * np.median(modelled[:stocks])
    matrix = matrix * np.outer(scales, scales)
    return matrix + np.diag(np.maximum(floors - matrix.diagonal(), 0))


class KeptRows:
    """A risk model that computes each row once.

    A row's last digits depend on which others came with it. So each problem keeps its own, and a
    decision is the same whatever else runs beside it.
    """

    def __init__(self, risk: Covariance) -> None:
        self._risk, self.diagonal = risk, risk.diagonal
        self._rows: dict[int, Floats] = {}

    def rows(self, stocks: Ints) -> Floats:
        """Give the rows of S for some assets."""
        wanted = stocks.tolist()
        if new := [stock for stock in wanted if stock not in self._rows]:
            self._rows.update(zip(new, rows := self._risk.rows(np.array(new)), strict=True))
            if len(new) == len(wanted):
                return rows
        return np.array([self._rows[stock] for stock in wanted])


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

    def __post_init__(self) -> None:
        self.constraints: Constraints = self.combination.constraints
        self.max_positions = self.combination.max_positions
        """How many stocks may be chosen: `stocks`, less the holdings that are halted."""

    @property
    def holdings(self) -> dict[str, float]:
        """The present weights, as fractions of the part that is to be invested."""
        return {t: w / (self.exposure or 1.0) for t, w in self.situation.holdings.items()}

    def price(self, theta: float) -> TradingPrice:
        """Return the price of trading: costs and tax, and `theta` against trading on noise."""
        if not self.constraints.held.any():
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
        """What trading really costs. This is the one place in which a cost enters the objective."""
        situation, stocks = self.situation, self.combination.stocks
        is_stock, first = self.constraints.is_stock, not self.constraints.held.any()
        costs, impacts = np.zeros((2, len(is_stock)))
        size = (1 if first else 0.5) / max(self.max_positions, 1)
        tariff = situation.terms.tariff(situation.history, stocks, situation.day)
        # The aversion is that of the invested part, so timing does not change what a cost is worth.
        aversion = self.tracking_aversion * self.window.periods_per_year / (self.exposure or 1.0)
        impacts[is_stock] = (
            tariff.impacts * (size * max(situation.state.worth, 0)) ** 0.5 / aversion
        )
        # A first purchase must be made anyway, so only the differences between stocks count.
        costs[is_stock] = (tariff.rates - first * tariff.rates.min()) / aversion
        curvature = impacts / (2 * size) if impacts.any() else None
        taxes = None
        if situation.state.tax is not None and not first:
            taxes = situation.state.tax.taxes(situation.base).among(stocks, len(situation.held))
            taxes = taxes._replace(prices=taxes.prices / aversion)
        return TradingPrice(0.0, costs + impacts, curvature, size, taxes)

    @cached_property
    def risk(self) -> Covariance:
        """S, which is fitted when it is first needed."""
        has_cash = len(self.constraints.cash) > 0
        return KeptRows(self.risk_model.on_window(self.window, has_cash, self._others))

    @property
    def _others(self) -> Ints:
        return self.combination.stocks[len(self.window.names) :]

    def risk_among(self, chosen: Ints) -> Floats:
        """Return S for some assets."""
        return block(self.risk, chosen)

    def returns_of(self, stocks: Ints) -> Floats:
        """Return a row of returns for each of some stocks, which are in ascending order."""
        inside, others = self._split(stocks)
        returns = self.window.arrays.returns_of(inside)
        return np.vstack([returns, self.window.outside(others).returns]) if len(others) else returns

    def interval_rows(self, stocks: Ints) -> tuple[Floats, Floats]:
        """Return some stocks' and the index's interval returns, centred and stacked."""
        inside, others = self._split(stocks)
        bounds, index = self.window.arrays.bounds_of(inside)
        if len(others):
            more, _ = self.window.outside(others).bounds_of(np.arange(len(others)))
            bounds = np.concatenate([bounds, more])
        return _PLAIN.rows(bounds), _PLAIN.rows(index)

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
            self.risk_among(chosen), chosen, constraints, self.price(SWAP_UNIT)
        )
        lower, upper = constraints.lower.copy(), constraints.upper.copy()
        lower[chosen[is_other]] = upper[chosen[is_other]] = weights[is_other]
        return replace(constraints, lower=lower, upper=upper)

    def objectives(self, portfolios: Sequence[Floats], theta: float) -> list[float]:
        """Return risk, costs and tax for some portfolios, each with a weight for every stock."""
        held, stocks = self.constraints.held, self.combination.stocks
        weights = np.zeros((len(portfolios), len(held)))
        weights[:, : len(stocks)] = np.array(portfolios)[:, stocks]
        used = np.flatnonzero(weights.any(axis=0))
        if not len(used):
            return [0.0] * len(portfolios)
        matrix = self.risk_among(used)
        price = self.price(theta).fixed_for(matrix, used, self.constraints)
        market_variance = (
            0.0 if len(self.constraints.cash) else self.window.arrays.index_returns.var()
        )
        idle = np.maximum(self.exposure - self.combination.fixed.sum() - weights.sum(axis=1), 0)
        return [
            float(
                w[used] @ matrix @ w[used] + cash**2 * market_variance + price.paid(w, held).sum()
            )
            for w, cash in zip(weights, idle, strict=True)
        ]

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
