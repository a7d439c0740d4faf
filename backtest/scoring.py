"""The figures and the tables of a finished run."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from hilotrack.accounts.trade_log import TradeLog
from hilotrack.accounts.transactions import transaction_columns
from hilotrack.backtest.in_sample import InSampleReturns, assess
from hilotrack.backtest.portfolio_records import portfolio_records
from hilotrack.backtest.result import Backtest
from hilotrack.backtest.simulator import Run, simulate
from hilotrack.backtest.taxes import SAVINGS, blind_twin, taxes_of
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.events import Event, count_events, event_columns
from hilotrack.core.notices import Notice
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.market.gaps import gap_events
from hilotrack.reports import metrics
from hilotrack.reports.compliance import breaches_table, limit_counts, limits_table
from hilotrack.reports.explainer import Explainer, ReviewDay
from hilotrack.reports.like_for_like import Returns, basis
from hilotrack.reports.measuring import events_within
from hilotrack.reports.weight_history import weight_history
from hilotrack.signals.risk.outlook import turbulence


class Score:
    """Everything that is measured on a run."""

    def __init__(self, run: Run, blind: Run | None = None) -> None:
        """`blind` is the same run, ignoring tax."""
        self._run, self._history = run, run.market.history
        self._daily, self._trade_log = run.custodian.daily_record(), TradeLog(run.account)
        self._returns = self._daily.returns
        self._tax = taxes_of(run, self._daily.value, blind)
        self._days = slice(run.first_trade + 1, run.last_day + 1)
        self._per_year = self._history.periods_per_year
        self._index = self._history.index_returns[self._days]
        self.active: Floats = self._returns - self._index
        self._starts = np.array(run.days) - run.days[0]
        self._lengths = np.diff(self._starts, append=len(self._index))

    def headline(self) -> dict[str, Any]:
        """Give the figures by which runs are compared, and what is known of their index."""
        run, years = self._run, len(self._index) / self._per_year
        turnover, costs = self._trading
        return {
            **self._measured.figures(),
            "turnover": float(turnover.sum() / years),
            "costs": float(costs.sum() / years),
            **{name: self._tax.figures[name] for name in SAVINGS if self._tax.figures},
            **basis(run.market, run.days[0], run.last_day),
        }

    def so_far(self, counts: Ints) -> dict[str, Floats]:
        """Return the figures of the first so many returns, as they were known at the time."""
        run, (turnover, costs) = self._run, self._daily_trading
        days, years = run.first_trade + counts, counts / self._per_year
        is_price = np.array([not run.market.index_includes_dividends(day) for day in days], bool)
        figures = metrics.so_far(
            self._returns, self._index, counts, self._per_year, self._dividends, is_price
        )
        return figures | {
            "turnover": turnover.cumsum()[counts] / years,
            "costs": costs.cumsum()[counts] / years,
        }

    def result(
        self, figures: Mapping[str, Any] = {}, windows: Mapping[str, np.ndarray] = {}
    ) -> Backtest:
        """Return the result, with any further `figures` and columns of `windows`."""
        run, daily, trade_log = self._run, self._daily, self._trade_log
        explainer = Explainer(
            run.market,
            run.strategy,
            run.rules.train,
            [ReviewDay(day + run.rules.lag, day) for day in run.days],
            partial(
                weight_history, self._history, run.first_trade, daily, trade_log, run.cash_prices
            ),
            self._measured.comparable,
        )
        records = portfolio_records(
            run, trade_log, daily, self._returns - self._measured.comparable
        )
        result = Backtest(
            self._figures() | dict(figures), self._tables(windows), records, explainer
        )
        if not (account := run.account).fractional:
            result.add_later(lambda: {"transactions": transaction_columns(account.transactions())})
        return result

    def _figures(self) -> dict[str, Any]:
        """Give the content of `summary.json`."""
        run, windows = self._run, self._windows
        weights = self._target_weights
        predicted = np.average(windows["predicted_tracking_error"] ** 2, weights=self._lengths)
        fit, withheld = self._fit, self._daily.withheld[1:]
        settings = run.strategy.described() | run.rules.described()
        return {
            **self.headline(),
            "predicted_tracking_error": float(np.sqrt(predicted)),
            "in_sample": metrics.overall(
                fit.returns.ravel(),
                fit.index_returns.ravel(),
                self._per_year,
                fit.comparable.ravel(),
            ),
            "invested": float(np.average(windows["invested"], weights=self._lengths)),
            "short": abs(float(weights[weights < 0].sum())) / len(run.days),
            "borrowing_fees": self._yearly_share(self._daily.borrowing_fees[1:]),
            "debit_interest": self._yearly_share(
                -self._daily.interest[1:] * (self._daily.cash[:-1] < 0)
            ),
            **({"withheld": self._yearly_share(withheld)} if run.rules.withholding else {}),
            **{name: _known_mean(values) for name, values in self._skill.items()},
            "most_stocks": int(windows["stocks"].max()),
            **self._timing(),
            **self._tax.figures,
            **self._measured.span(),
            "windows": len(run.days),
            "compliance": limit_counts(run.readings),
            "events": count_events(event.kind for event in self._events),
            **provenance("backtest", settings, run.market.fingerprint),
        }

    def _tables(self, windows: Mapping[str, np.ndarray]) -> dict[str, Table]:
        run, dates = self._run, self._history.dates.to_numpy()
        first = self._days.start + self._starts
        return {
            "weights": {
                "date": dates[run.days].repeat(self._windows["stocks"]),
                "ticker": self._history.names[np.concatenate([e.stocks for e in run.decisions])],
                "weight": self._target_weights,
            },
            **self._measured.tables(),
            "windows": {
                "date": dates[run.days],
                "traded": dates[first - 1],
                "end": dates[first + self._lengths - 1],
                **self._windows,
                **windows,
            },
            "trades": self._trade_log.table(),
            "limits": limits_table(self._history, run.readings),
            "breaches": breaches_table(self._history, run.readings),
            **self._tax.tables,
            "events": event_columns(self._events),
        }

    @cached_property
    def _target_weights(self) -> Floats:
        return np.concatenate([each.weights for each in self._run.decisions])

    @cached_property
    def _fit(self) -> InSampleReturns:
        return assess(self._run)

    @cached_property
    def _events(self) -> list[Event | Notice]:
        run = self._run
        return [
            *events_within(run.market, run.days[0] - run.rules.train, run.last_day),
            *gap_events(run.market, run.eligible, run.rules.train),
            *run.account.events,
            *self._tax.events,
        ]

    @cached_property
    def _trading(self) -> tuple[Floats, Floats]:
        """Each window's turnover and costs."""
        turnover, costs = (np.add.reduceat(each, self._starts) for each in self._daily_trading)
        return turnover, costs

    @cached_property
    def _daily_trading(self) -> tuple[Floats, Floats]:
        """Each close's one-way turnover, without the first trade or the flows, and its costs."""
        trade_log, count = self._trade_log, len(self._daily.value)
        worths = trade_log.worths
        counted = (trade_log.reasons == "rebalance") & (trade_log.days > self._run.first_trade)
        rows, flows = trade_log.days - self._run.first_trade, np.abs(self._daily.flows)
        traded = counted * np.abs(trade_log.values)
        if flows.any():  # investing a deposit, or raising a withdrawal, is no turnover
            traded *= (1 - flows[rows] / np.bincount(rows, traded)[rows].clip(1e-9)).clip(0)
        turnover = np.bincount(rows, traded / worths / 2, count)
        costs = np.bincount(rows, trade_log.fees / worths, count)
        return turnover.astype(float), costs.astype(float)

    @cached_property
    def _windows(self) -> dict[str, Any]:
        fit, decisions = self._fit, self._run.decisions
        starts = np.arange(len(decisions)) * self._run.rules.train
        inside = metrics.by_period(
            fit.returns.ravel(),
            fit.index_returns.ravel(),
            starts,
            self._per_year,
            fit.comparable.ravel(),
        )
        turnover, costs = self._trading
        return {
            "days": self._lengths,
            "stocks": np.array([len(each.stocks) for each in decisions]),
            "invested": np.array([sum(each.weights.tolist(), 0.0) for each in decisions]),
            **metrics.by_period(
                self._returns, self._index, self._starts, self._per_year, self._measured.comparable
            ),
            "turnover": turnover,
            "costs": costs,
            "predicted_tracking_error": fit.predicted,
            **{f"in_sample_{name}": values for name, values in inside.items()},
            "next_period_error": fit.predicted * self._turbulence(),
            **self._skill,
        }

    def _turbulence(self) -> Floats:
        run, factors = self._run, []
        for day in run.days:
            stocks = run.eligible[day].nonzero()[0]
            factors.append(turbulence(self._history, stocks, day, run.turn(day).train))
        return np.array(factors)

    @cached_property
    def _skill(self) -> dict[str, Floats]:
        """Each window's information and transfer coefficients, if there were views."""
        run = self._run
        if not run.views:
            return {}
        information, transfer = np.full((2, len(run.days)), np.nan)
        for row, day in enumerate(run.days):
            if record := run.views.get(day):
                held = day + run.rules.lag, day + run.rules.lag + self._lengths[row]
                information[row] = record.information_coefficient(self._history, *held)
                transfer[row] = record.transfer_coefficient
        return {"information_coefficient": information, "transfer_coefficient": transfer}

    def _yearly_share(self, payments: Floats) -> float:
        """Return a payment for each return, as a share of the account a year."""
        values = self._daily.value[:-1]
        shares = np.divide(payments, values, out=np.zeros(len(values)), where=values > 0)
        return float(shares.mean() * self._per_year) + 0.0

    @cached_property
    def _dividends(self) -> Floats:
        """The part of each return that is dividends, after any tax withheld."""
        daily = self._daily
        yields = self._history.dividend_yields[daily.stocks, self._days]
        paid = np.einsum("sd,sd->d", yields, daily.positions[:, :-1]) - daily.withheld[1:]
        dividends: Floats = paid / np.maximum(daily.value[:-1], 1e-300)
        return dividends

    @cached_property
    def _measured(self) -> Returns:
        return Returns(self._run.market, self._days, self._returns, self._dividends)

    def _timing(self) -> dict[str, Any]:
        if not (timing := self._run.strategy.described().get("timing")):
            return {}
        prices = self._run.cash_prices[self._days.start - 1 : self._days.stop]
        cash, aversion = prices[1:] / prices[:-1] - 1, timing["risk_aversion"]
        return {
            "timing": {
                name: metrics.performance(returns, cash, aversion, self._per_year)
                for name, returns in (("portfolio", self._returns), ("index", self._index))
            }
        }


def scored(run: Run, progress: bool = False) -> Score:
    """Simulate a run and, under tax, its twin that ignores tax. Then measure it."""
    blind = blind_twin(run)
    simulate([run, blind] if blind else [run], progress)
    return Score(run, blind)


def _known_mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
