"""A vectorbt Portfolio that knows its index: tracking figures in `stats()` and `plot()`."""

from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
import vectorbt as vbt
from vectorbt.portfolio.enums import OrderSide, log_dt, order_dt
from vectorbt.utils.config import merge_dicts

from hilotrack.backtest.portfolio_records import PortfolioRecords
from hilotrack.core.errors import InputError
from hilotrack.market import loading
from hilotrack.market.frequency import periods_per_year
from hilotrack.reports.metrics import rolling_error, tracking_figures

_METRICS = {
    name: {
        "title": title,
        "calc_func": lambda self, group_by, n=name, s=scale: s * self.tracking(group_by).loc[n],
        "tags": ["portfolio", "tracking"],
    }
    for name, title, scale in [
        ("tracking_error", "Tracking Error [%]", 100),
        ("mad", "MAD [bp]", 1e4),
        ("tracking_difference", "Tracking Difference [%]", 100),
    ]
}
_SUBPLOT = {
    "title": "Rolling Tracking Error",
    "yaxis_kwargs": {"title": "Tracking error", "tickformat": ".1%"},
    "plot_func": "plot_tracking_error",
    "pass_add_trace_kwargs": True,
    "tags": ["portfolio", "tracking"],
}


class TrackingPortfolio(vbt.Portfolio):
    """A Portfolio whose benchmark is `index_level`, on a year of as many periods as the data's.

    Its cash also receives `income`, by date and ticker, and `interest`, which belongs to no stock.
    With deposits and withdrawals, `flows`, a group's returns and drawdowns are time-weighted: they
    are those of `unit_value`. Its tracking difference omits the part `left_out` of each return,
    which is the dividends that a price index lacks.
    """

    index_level: pd.Series
    income: pd.DataFrame | None = None
    interest: np.ndarray | None = None
    flows: np.ndarray | None = None
    unit_value: np.ndarray | None = None
    left_out: pd.Series | None = None

    @property
    def writeable_attrs(self) -> set[str]:
        """What a copy or a file keeps. With the class among it, `vbt.Portfolio.load` gives one."""
        ours = {"__class__", "index_level", "income", "interest", "flows", "unit_value", "left_out"}
        return {*super().writeable_attrs, *ours}

    @property
    def metrics(self) -> Any:
        """As vectorbt's, with the tracking figures."""
        metrics = super().metrics
        metrics.update({name: each for name, each in _METRICS.items() if name not in metrics})
        return metrics

    @property
    def subplots(self) -> Any:
        """As vectorbt's, with the rolling tracking error."""
        super().subplots.setdefault("tracking_error", _SUBPLOT)
        return super().subplots

    def cash_flow(self, group_by: Any = None, free: bool = False, **keywords: Any) -> Any:
        """As vectorbt's, with the income. A group's flows are summed from its stocks'."""
        flows = super().cash_flow(group_by=group_by, free=free, **keywords)
        return flows + self._income(group_by).reshape(flows.shape)

    def cash(self, group_by: Any = None, *arguments: Any, **keywords: Any) -> Any:
        """As vectorbt's, with a group's interest and flows."""
        cash = super().cash(group_by, *arguments, **keywords)
        return cash.add((self._interest(group_by) + self._flows(group_by)).cumsum(), axis=0)

    def total_profit(self, group_by: Any = None, **keywords: Any) -> Any:
        """As vectorbt's, with the income and the interest."""
        profit = super().total_profit(group_by=group_by, **keywords)
        extra = self._income(group_by).sum(axis=0) + self._interest(group_by).sum()
        return profit + extra.reshape(np.shape(profit))

    def final_value(self, group_by: Any = None, **keywords: Any) -> Any:
        """As vectorbt's, with the flows."""
        return super().final_value(group_by=group_by, **keywords) + self._flows(group_by).sum()

    def returns(self, group_by: Any = None, *arguments: Any, **keywords: Any) -> Any:
        """As vectorbt's, but a flow is no return."""
        if not self._flows(group_by).any():
            return super().returns(group_by, *arguments, **keywords)
        value = self._unit_value(group_by)
        return value / value.shift(fill_value=np.sum(self.init_cash)) - 1

    def total_return(self, group_by: Any = None, **keywords: Any) -> Any:
        """As vectorbt's, but time-weighted."""
        if not self._flows(group_by).any():
            return super().total_return(group_by=group_by, **keywords)
        return self._unit_value(group_by).iloc[-1] / self.init_cash - 1

    def get_drawdowns(self, group_by: Any = None, **keywords: Any) -> Any:
        """As vectorbt's, but a withdrawal is no loss."""
        if not self._flows(group_by).any():
            return super().get_drawdowns(group_by=group_by, **keywords)
        wrapper = {"freq": self.wrapper.freq} | (keywords.pop("wrapper_kwargs", None) or {})
        return vbt.Drawdowns.from_ts(self._unit_value(group_by), wrapper_kwargs=wrapper, **keywords)

    def _flows(self, group_by: Any) -> np.ndarray:
        if self.flows is None or not self.wrapper.grouper.is_grouped(group_by=group_by):
            return np.zeros(len(self.wrapper.index))
        return self.flows

    def _unit_value(self, group_by: Any) -> Any:
        if not self._flows(group_by).any():
            return self.value(group_by=group_by)
        return self.wrapper.wrap(self.unit_value, group_by=group_by)

    def _income(self, group_by: Any) -> np.ndarray:
        if self.income is None or self.wrapper.grouper.is_grouped(group_by=group_by):
            return np.zeros(self.wrapper.get_shape_2d(group_by=group_by))
        return np.asarray(self.income[self.wrapper.columns])

    def _interest(self, group_by: Any) -> np.ndarray:
        if self.interest is None or not self.wrapper.grouper.is_grouped(group_by=group_by):
            return np.zeros(len(self.wrapper.index))
        return self.interest

    @property
    def _year(self) -> pd.Timedelta:
        return periods_per_year(self.index_level.index) * self.wrapper.freq

    @property
    def stats_defaults(self) -> dict[str, Any]:
        """As vectorbt's, with the data's year."""
        return dict(merge_dicts(super().stats_defaults, {"settings": {"year_freq": self._year}}))

    @property
    def plots_defaults(self) -> dict[str, Any]:
        """As vectorbt's, with the charts that suit a tracker."""
        ours = {
            "settings": {"year_freq": self._year},
            "subplots": ["cum_returns", "tracking_error"],
        }
        return dict(merge_dicts(super().plots_defaults, ours))

    @wraps(vbt.Portfolio.get_returns_acc)  # vectorbt passes only what the signature names
    def get_returns_acc(self, *arguments: Any, year_freq: Any = None, **keywords: Any) -> Any:
        return super().get_returns_acc(*arguments, year_freq=year_freq or self._year, **keywords)

    def benchmark_value(self, group_by: Any = None, wrap_kwargs: Any = None, **_: Any) -> Any:
        """Give the value of the initial cash, had it been put in the index."""
        level = self.index_level.to_numpy()
        values = np.outer(level / level[0], self.get_init_cash(group_by=group_by))
        return self.wrapper.wrap(values, group_by=group_by, **(wrap_kwargs or {}))

    def tracking(self, group_by: Any = None) -> pd.Series | pd.DataFrame:
        """Give tracking error, MAD, RMS and tracking difference, for each column or group."""
        returns, index = self._scored_returns(group_by)
        figures = tracking_figures(returns, index)
        if self.left_out is not None and self.wrapper.grouper.is_grouped(group_by=group_by):
            comparable = returns.sub(self.left_out[returns.index], axis=0)
            name = "tracking_difference"
            figures.loc[name] = tracking_figures(comparable, index).loc[name]
        return figures

    def plot_tracking_error(
        self,
        column: Any = None,
        group_by: Any = None,
        add_trace_kwargs: Any = None,
        fig: Any = None,
    ) -> Any:
        """Plot the tracking error over the last quarter of a year."""
        returns, index = self._scored_returns(group_by)
        returns = self.select_one_from_obj(returns, self.wrapper.regroup(group_by), column=column)
        per_year = periods_per_year(self.index_level.index)
        rolling = rolling_error(returns - index, per_year)
        return rolling.rename("Tracking error").vbt.plot(add_trace_kwargs=add_trace_kwargs, fig=fig)

    def _scored_returns(self, group_by: Any) -> tuple[Any, pd.Series]:
        """Give returns from the day after the first order, with that order's cost in the first."""
        first = self.order_records["idx"].min() if len(self.order_records) else 0
        value = self._unit_value(group_by).iloc[first:].copy()
        value.iloc[0] = self.get_init_cash(group_by=group_by)
        return value.pct_change().iloc[1:].fillna(0.0), self.index_level.pct_change()


def with_index(portfolio: vbt.Portfolio, index: loading.Source) -> TrackingPortfolio:
    """Give a copy of any vectorbt Portfolio that has the index's prices as its benchmark."""
    wrapper = portfolio.wrapper
    dates = loading.read_bars(pd.DataFrame({"close": 1.0}, wrapper.index)).index
    level = loading.read_bars(index)["close"].reindex(dates)
    if len(missing := dates[~(level > 0)]):
        raise InputError(
            f"The index has no price on {len(missing)} of the portfolio's dates, such as "
            f"{missing[0]:%Y-%m-%d}. Give both on the same calendar."
        )
    tracking = portfolio.replace(wrapper=wrapper.replace(freq=period_length(dates)))
    tracking.__class__, tracking.index_level = TrackingPortfolio, level.set_axis(wrapper.index)
    return tracking


def portfolio_of(records: PortfolioRecords) -> TrackingPortfolio:
    """Hand an account's trades to vectorbt as order records.

    Its simulator could clip or reject them without notice, and takes long to compile.
    """
    dates, orders = records.dates, records.orders
    filled = np.zeros(len(orders["size"]), order_dt)
    for field, values in (orders | {"id": np.arange(len(filled))}).items():
        filled[field] = values
    filled["side"] = np.where(filled["size"] > 0, OrderSide.Buy, OrderSide.Sell)
    filled["size"] = np.abs(filled["size"])
    tickers = pd.Index(records.tickers or ["(nothing)"], dtype=object, name="ticker")
    portfolio = TrackingPortfolio(
        vbt.ArrayWrapper(dates, tickers, 2, freq=period_length(dates), group_by=True),
        pd.DataFrame(records.prices.T if records.tickers else 1.0, dates, tickers),
        filled,
        np.empty(0, log_dt),
        init_cash=np.array([records.capital]),
        cash_sharing=True,
    )
    portfolio.index_level, portfolio.interest = (
        pd.Series(records.index_level, dates),
        records.interest,
    )
    portfolio.flows, portfolio.unit_value = records.flows, records.unit_value
    portfolio.left_out = pd.Series(records.left_out, dates[1:])
    if records.income is not None:
        portfolio.income = pd.DataFrame(records.income.T, dates, tickers)
    return portfolio


def period_length(dates: pd.DatetimeIndex) -> pd.Timedelta:
    """Give the `freq` that vectorbt needs."""
    return pd.Timedelta(days=round(365 / periods_per_year(dates)))
