"""How closely the portfolio tracked, and what it traded."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown
from hilotrack.market.frequency import period_name
from hilotrack.reports import metrics
from hilotrack.reports.like_for_like import comparable_returns, leaves_out_dividends
from hilotrack.reports.panels.common import Figures, Frames, terms


def tracking(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the growth, the tracking error and the years."""
    returns, windows = tables["returns"].set_index("date"), tables["windows"]
    comparable, per_year = comparable_returns(figures, tables), figures["periods_per_year"]
    yield growth(figures, comparable.rename(columns=str.capitalize))

    active, note = returns["portfolio"] - returns["index"], ""
    errors = pd.DataFrame(
        {
            "Last three months": metrics.rolling_error(active, per_year),
            "Since the start": metrics.cumulative_error(active, per_year),
        }
    )
    if "predicted_tracking_error" in windows:
        errors["Predicted"] = windows["predicted_tracking_error"].to_numpy().repeat(windows["days"])
        note = "Realised, beside what was predicted at each decision from earlier data alone."
    chart = charts.lines(errors, y="Error a year", y_format=".1%", yaxis={"rangemode": "tozero"})
    yield Panel("tracking_error", "Tracking error", chart, note)
    if "next_period_error" in windows:
        yield _outlook(windows.set_index("traded"))
    note = f"{terms(figures)} The first and the last year may be partial."
    yield Panel("years", "By year", _by_year(figures, returns, comparable, windows), note)


def _outlook(windows: pd.DataFrame) -> Panel:
    traces = [
        charts.trace(windows["next_period_error"].rename("Predicted"), line={"width": 1.5}),
        charts.trace(
            windows["tracking_error"].rename("What followed"), mode="markers", marker={"size": 5}
        ),
    ]
    chart = charts.chart(traces, y="Error a year", y_format=".1%", yaxis={"rangemode": "tozero"})
    note = (
        "Each decision's prediction, scaled by how wide the stocks' daily ranges had lately been."
    )
    return Panel("next_period_error", "Next period's error", chart, note)


def views(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield how well the views foresaw returns, and how far the weights followed them."""
    windows = tables["windows"].set_index("traded")
    if "information_coefficient" not in windows:
        return
    traces = [
        charts.trace(windows["information_coefficient"].rename("Information"), type="bar"),
        charts.trace(windows["transfer_coefficient"].rename("Transfer"), line={"width": 1.5}),
    ]
    note = (
        "The information coefficient is the views' correlation with the returns that followed. The "
        "transfer coefficient is their correlation with the active weights, both adjusted for risk."
    )
    chart = charts.chart(traces, y="Correlation", y_format=".1f")
    yield Panel("views", "Information and transfer coefficients", chart, note)


def trading(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the turnover and the costs."""
    windows = tables["windows"].set_index("traded")
    turnover = windows[["turnover"]].set_axis(["Turnover"], axis=1)
    chart = charts.bars(turnover, y="Turnover, one way", y_format=".0%", height=260)
    yield Panel("trading", "Turnover of each rebalance", chart, "The first purchase is left out.")
    costs = (1e4 * windows["costs"].cumsum()).rename("Costs so far, bp")
    chart = charts.chart(
        [charts.trace(costs, mode="lines+markers", marker={"size": 3}, line={"shape": "hv"})],
        y="Basis points",
        height=220,
        yaxis={"rangemode": "tozero", "hoverformat": ",.1f"},
    )
    note = "As a share of the portfolio's value at each trade, with the first purchase."
    yield Panel("costs", "Costs so far", chart, note)


def growth(figures: Figures, returns: pd.DataFrame) -> Panel:
    """Draw what 1 grows to, for each column of returns."""
    chart = charts.lines((1 + returns).cumprod(), y="Value of 1", yaxis={"hoverformat": ",.3f"})
    return Panel("growth", "Growth against the index", chart, terms(figures))


def by_year(returns: pd.DataFrame) -> pd.DataFrame:
    """Compound each column within each year."""
    return (1 + returns).groupby(returns.index.year).prod() - 1


def _by_year(
    figures: Figures, returns: pd.DataFrame, comparable: pd.DataFrame, windows: pd.DataFrame
) -> pd.DataFrame:
    years, starts = np.unique(returns.index.year, return_index=True)
    ours, theirs = returns.to_numpy().T
    per_year, table = figures["periods_per_year"], by_year(comparable)
    errors = metrics.by_period(ours, theirs, starts, per_year)
    traded = windows[["turnover", "costs"]].groupby(windows["traded"].dt.year.clip(years[0])).sum()
    table = table.assign(
        difference=table["portfolio"] - table["index"],
        error=errors["tracking_error"],
        mad=1e4 * errors["mad"],
        dividends=by_year(returns)["portfolio"] - table["portfolio"],
        turnover=traded["turnover"],
        costs=1e4 * traded["costs"],
    )
    paid = {"dividends": ("Dividends, on top", "+.2%")} if leaves_out_dividends(figures) else {}
    return shown(
        table,
        "Year",
        error=("Tracking error", ".2%"),
        difference=("Difference", "+.2%"),
        portfolio=("Portfolio", "+.2%"),
        index=("Index", "+.2%"),
        **paid,
        mad=(f"MAD, bp a {period_name(per_year)}", ".1f"),
        turnover=("Turnover", ".0%"),
        costs=("Costs, bp", ".1f"),
    )
