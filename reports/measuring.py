"""Measuring and explaining a portfolio that no backtest made, from its weights at each close."""

from typing import Any, NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.events import Event, count_events, event_columns
from hilotrack.core.tables import Table
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.market import Market
from hilotrack.reports import metrics
from hilotrack.reports.compliance import limits_table
from hilotrack.reports.explainer import Explainer, ReviewDay
from hilotrack.reports.like_for_like import Returns, basis
from hilotrack.reports.weight_history import WeightHistory
from hilotrack.strategies.building import make_strategy

SHORTEST_WINDOW = 20


class DailyTrading(NamedTuple):
    """What was traded at each close, as a share of the portfolio."""

    turnover: Floats
    costs: Floats
    is_traded: Bools


class Measured(NamedTuple):
    """The parts of a result."""

    figures: dict[str, Any]
    tables: dict[str, Table]
    explainer: Explainer


def events_within(market: Market, first: int, last: int) -> list[Event]:
    """Give the market's events that bear on some of its days.

    One on the market's first date is about the data as a whole, and moves to the first of the days.
    """
    opening, start, end = (market.dates[day] for day in (0, first, last))
    return [
        event._replace(date=start) if event.date < start else event
        for event in market.events
        if not (event.date > end or opening < event.date < start)
    ]


def is_measurable(holdings: WeightHistory, train: int) -> bool:
    """Tell whether a portfolio has two returns, and enough history to explain them by."""
    return len(holdings.returns) >= 2 and holdings.days.stop > min(SHORTEST_WINDOW, train)


def measured(
    market: Market, holdings: WeightHistory, train: int, dividends: Floats, trading: DailyTrading
) -> Measured:
    """Give a backtest's figures and tables. `dividends` are a part of each return."""
    history, last = market.history, holdings.days.stop - 1
    per_year, known = history.periods_per_year, basis(market, holdings.first, last)
    earliest = max(holdings.first, min(SHORTEST_WINDOW, train))
    events = events_within(market, max(holdings.first - train, 0), last)
    if earliest > holdings.first and known["index_weights"] != "true":
        detail = "Until here there is too little history to estimate them: the gap is unexplained."
        events.append(Event(history.dates[earliest], "", "no index weights", detail))

    returns = Returns(market, holdings.days, holdings.returns, dividends)
    tables = _trading_tables(holdings, trading, returns.comparable) | returns.tables()
    tables |= {"events": event_columns(events), "limits": limits_table(history, [])}
    windows, years = tables["windows"], len(holdings.returns) / per_year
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
    }
    reviews = [ReviewDay(day, day) for day in range(earliest, last, periods_per_month(per_year))]
    explainer = Explainer(
        market, make_strategy("sparse"), train, reviews, lambda: holdings, returns.comparable
    )
    return Measured(figures, tables, explainer)


def _trading_tables(
    holdings: WeightHistory, trading: DailyTrading, comparable: Floats
) -> dict[str, Table]:
    """Start a holding period at each trade. One on the last day joins the period before."""
    history = holdings.history
    starts = np.append(0, trading.is_traded[1:-1].nonzero()[0] + 1)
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
            **metrics.by_period(holdings.returns, index, starts, per_year, comparable),
            "turnover": np.add.reduceat(trading.turnover, starts),
            "costs": np.add.reduceat(trading.costs, starts),
        },
    }
