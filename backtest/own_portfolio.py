"""The front door for a portfolio that was built elsewhere."""

import hashlib
from typing import Any

import numpy as np

from hilotrack.backtest.own_weights import history_of_portfolio, history_of_weights
from hilotrack.backtest.result import Backtest
from hilotrack.backtest.rules import Rules
from hilotrack.backtest.scoring import events_within
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event, count_events, event_columns
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.market import Market, checked_market
from hilotrack.reports import metrics
from hilotrack.reports.compliance import limits_table
from hilotrack.reports.explainer import Explainer, ReviewDay
from hilotrack.reports.like_for_like import Returns, basis
from hilotrack.reports.weight_history import WeightHistory
from hilotrack.strategies.building import make_strategy

_SHORTEST_WINDOW = 20


def explain(market: Market, portfolio: Any, *, train: int = 250, cost_bps: float = 0.0) -> Backtest:
    """Measure and explain a vectorbt Portfolio, or weights, as a backtest is.

    Weights are a DataFrame by date and ticker, or one set by ticker for the market's first date.
    Each row is traded to at its date's close, for `cost_bps`, and then drifts. The rest is cash.
    `train` is the number of returns behind each estimate of risk and of the index's weights.
    """
    history, rules = checked_market(market).history, Rules(train=train, cost_bps=cost_bps)
    if hasattr(portfolio, "asset_value"):
        if cost_bps:
            raise InputError("A vectorbt Portfolio has its own fees. Leave out cost_bps.")
        name, holdings = "your portfolio", history_of_portfolio(history, portfolio)
    else:
        name, holdings = "your weights", history_of_weights(history, portfolio, rules)
    last, per_year = holdings.days.stop - 1, history.periods_per_year
    earliest = max(holdings.first, min(_SHORTEST_WINDOW, rules.train))
    if len(holdings.returns) < 2 or last < earliest:
        raise InputError(
            f"Too little to explain: {market.name} needs two dates after the first holding, and "
            f"{_SHORTEST_WINDOW} returns in all."
        )
    known = basis(market, holdings.first, last)
    events = events_within(market, max(holdings.first - rules.train, 0), last)
    if earliest > holdings.first and known["index_weights"] != "true":
        detail = "Until here there is too little history to estimate them: the gap is unexplained."
        events.append(Event(history.dates[earliest], "", "no index weights", detail))

    yields = history.dividend_yields[holdings.stocks, holdings.days]
    returns = Returns(
        market, holdings.days, holdings.returns, (yields * holdings.weights[:, :-1]).sum(axis=0)
    )
    tables = _trading_tables(holdings) | returns.tables() | {"events": event_columns(events)}
    windows, years = tables["windows"], len(holdings.returns) / per_year
    settings = {"strategy": name, "train": rules.train, "cost_bps": rules.cost_bps}
    digest = hashlib.sha256(market.fingerprint.encode() + holdings.weights.tobytes()).hexdigest()
    figures = {
        **returns.figures(),
        "turnover": float(windows["turnover"].sum() / years),
        "costs": float(windows["costs"].sum() / years),
        "invested": float(holdings.weights[:, :-1].sum(axis=0).mean()),
        "short": float(abs(holdings.weights[:, :-1].clip(max=0).sum(axis=0).mean())),
        "most_stocks": int(windows["stocks"].max()),
        **known,
        **returns.span(),
        "events": count_events(event.kind for event in events),
        **provenance("backtest", settings, digest),
    }
    reviews = [ReviewDay(day, day) for day in range(earliest, last, periods_per_month(per_year))]
    explainer = Explainer(
        market, make_strategy("sparse"), rules.train, reviews, lambda: holdings, returns.comparable
    )
    return Backtest(figures, tables | {"limits": limits_table(history, [])}, explainer=explainer)


def _trading_tables(holdings: WeightHistory) -> dict[str, Table]:
    """Find the trades, as the changes of weight that prices do not account for."""
    history, before = holdings.history, holdings.weights[:, :-1]
    grown = before * (1 + history.returns[holdings.stocks, holdings.days])
    gross = grown.sum(axis=0) + 1 - before.sum(axis=0)
    changes = np.abs(holdings.weights[:, 1:] - grown / np.where(gross > 0, gross, np.inf))
    turnover: Floats = np.append(0, changes.sum(axis=0) / 2)[:-1]
    starts = np.append(0, np.flatnonzero(turnover > 1e-9))
    # A trade's cost is in that day's return, but the first trade's is in the next day's.
    costs = np.append(0, gross - 1 - holdings.returns)
    costs[:2] = costs[1], 0
    weights, dates = holdings.weights[:, starts].T, history.dates.to_numpy()[holdings.first :]
    rows, columns = weights.nonzero()
    index, per_year = history.index_returns[holdings.days], history.periods_per_year
    ends = np.append(starts[1:], len(index))
    return {
        "weights": {
            "date": dates[starts[rows]],
            "ticker": history.names[holdings.stocks[columns]],
            "weight": weights[rows, columns],
        },
        "windows": {
            "date": dates[starts],
            "traded": dates[starts],
            "end": dates[ends],
            "days": ends - starts,
            "stocks": np.count_nonzero(weights, axis=1),
            "invested": weights.sum(axis=1),
            **metrics.by_period(holdings.returns, index, starts, per_year),
            "turnover": turnover[starts],
            "costs": np.add.reduceat(costs, starts),
        },
    }
