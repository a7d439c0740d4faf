"""Holding all the stocks of an equally weighted benchmark, month by month, beside cvxportfolio."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cvxportfolio as cvx
import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, best_times
from research.views_study import momentum

HISTORY_FROM, FIRST_DECISION, END = "2013-12-01", "2014-12-31", "2019-12-31"
COST, AVERSION = 5e-4, 400 * 252  # ours by default, on a day's variance


class AtMonthEnds(cvx.policies.Policy):
    """Follows a policy on some dates, and holds between them."""

    def __init__(self, policy: cvx.policies.Policy, dates: pd.Index) -> None:
        self.policy, self._dates = policy, set(dates)

    def values_in_time_recursive(self, t: Any, current_weights: Any, **known: Any) -> Any:
        if t not in self._dates:
            return current_weights
        return self.policy.values_in_time_recursive(t=t, current_weights=current_weights, **known)


class Cvxportfolio:
    """The rival's backtest. Its tables are made beforehand. It dates a return by its start."""

    def __init__(self, market: ht.Market, views: pd.DataFrame | None) -> None:
        self._returns = market.returns().shift(-1).assign(USDOLLAR=0.0).iloc[:-1]
        self._index = market.benchmark.level.pct_change().shift(-1)
        dates = market.dates.to_series()
        self._month_ends = pd.Index(dates.groupby(market.dates.to_period("M")).last())
        self._views = views

    def __call__(self) -> float:
        """Backtest, and give the tracking error."""
        objective = -AVERSION * cvx.FactorModelCovariance(num_factors=8) - cvx.TransactionCost(COST)
        constraints = [cvx.LongOnly(), cvx.NoCash()]
        if self._views is not None:
            objective += cvx.ReturnsForecast(self._views)
            constraints = [cvx.LeverageLimit(1.6), cvx.NoCash()]
        policy = cvx.SinglePeriodOptimization(objective, constraints, benchmark=cvx.Uniform())
        with TemporaryDirectory() as cache:
            simulator = cvx.MarketSimulator(
                returns=self._returns, costs=[cvx.TransactionCost(COST)], base_location=Path(cache)
            )
            result = simulator.backtest(AtMonthEnds(policy, self._month_ends), FIRST_DECISION)
        errors = (result.returns - self._index).dropna()
        return float(errors.iloc[1:].std() * 252**0.5)


def equally_weighted(sp500: ht.Market, count: int) -> ht.Market:
    """Take the first stocks that have a price on every day."""
    days = slice(HISTORY_FROM, END)
    tickers = sp500.adjusted.loc[days].dropna(axis=1).columns[:count]
    fields = {"close": sp500.adjusted, "high": sp500.high, "low": sp500.low}
    prices = pd.concat({name: table.loc[days, tickers] for name, table in fields.items()}, axis=1)
    return ht.load(prices, index_weights="equal", trust_prices=True)


def tracked(market: ht.Market, **settings: Any) -> float:
    """Backtest, and give the tracking error."""
    rules = {"hold": "month", "start": FIRST_DECISION, "lag": 0}
    result = ht.track(market, stocks=len(market.tickers), **rules, **settings)
    return float(result.summary()["tracking_error"])


def _row(work: str, market: ht.Market, views: pd.DataFrame | None) -> Row:
    settings = {} if views is None else {"expected_returns": views, "max_short": 0.3}
    jobs, errors = (partial(tracked, market, **settings), Cvxportfolio(market, views)), {}
    timed = [lambda job=job: errors.update({job: job()}) for job in jobs]
    ours, theirs = best_times(*timed, repeats=3)
    note = "tracking error {:.3%}, and its {:.3%}".format(*errors.values())
    return Row(work, ours, "cvxportfolio", theirs, note=note)


def run(data: Path) -> Iterator[Row]:
    """Time 2015 to 2019, long only and as a 130/30 portfolio on momentum."""
    sp500 = ht.load(data / "sp500")
    for count in (100, 500):
        market = equally_weighted(sp500, count)
        yield _row(f"all of {count} stocks", market, None)
        dates = market.dates[market.dates >= FIRST_DECISION]
        views = pd.DataFrame({date: momentum(market.window(date)) for date in dates}).T
        yield _row(f"all of {count} stocks, 130/30", market, views)
