"""When tracking was worst."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown
from hilotrack.reports.like_for_like import comparable_returns
from hilotrack.reports.panels.common import DATE, Figures, Frames, terms, with_estimate

_GAP = {"gap": ("Gap", "+.2%"), "portfolio": ("Portfolio", "+.2%"), "index": ("Index", "+.2%")}
_MARKS = {"day": ("circle", "#d55e00"), "month": ("diamond", "#e69f00")}
_PERIODS = {"day": DATE, "month": "%B %Y", "year": "%Y"}


def spells(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the shortfalls, the worst periods and the index's own falls."""
    shortfalls, worst, falls = (tables[n] for n in ("shortfalls", "worst_periods", "index_falls"))
    note = (
        "How far the portfolio's value, relative to the index, stood below its earlier best. "
        f"{terms(figures)}"
    )
    chart = _marked(comparable_returns(figures, tables), worst)
    yield Panel("shortfall", "Shortfall against the index", chart, note)

    table = shown(
        shortfalls.set_axis(shortfalls["start"].dt.strftime(DATE)),
        "From",
        depth=("Depth", ".2%"),
        calendar_days=("Calendar days", ","),
        trough=("Deepest on", DATE),
        recovered=("Made up by", DATE),
    ).replace("", "not yet")
    yield Panel("shortfalls", "The deepest shortfalls, and the longest", table)
    labels = [f"{row.period.capitalize()}: {_named(row)}" for row in worst.itertuples()]
    table = shown(worst.set_axis(labels), "Period", **_GAP)
    yield Panel("worst_periods", "The worst days, months and year", table, terms(figures))
    if len(falls):
        spans = falls["start"].dt.strftime(DATE) + " to " + falls["end"].dt.strftime(DATE)
        table = shown(falls.set_axis(spans), "Fall", **_GAP, tracking_error=("Error a year", ".2%"))
        note = f"From the index's peak to its trough. {terms(figures)}"
        yield Panel("index_falls", "In the index's deepest falls", table, note)


def largest_gaps(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the largest gaps of a day, either way, and the stocks behind them."""
    days = tables["worst_days"].set_axis(tables["worst_days"]["date"].dt.strftime(DATE))
    days["gap"] = days["portfolio"] - days["index"]
    columns, weight = {"gap": _GAP["gap"], "stocks": ("The stocks behind it", "")}, "weight"
    if "unexplained" in days:  # a folder from release 0.1.0 knows no index weights
        columns["unexplained"], weight = ("Unexplained", "+.2%"), "active weight"
    note = f"With dividends. A stock's part is its {weight} times its return over the index's."
    table = shown(days, "Date", **columns | _GAP)
    yield Panel("worst_days", "The largest gaps, either way", table, with_estimate(figures, note))


def _named(row: Any) -> str:
    return format(row.end, _PERIODS[row.period])


def _marked(returns: pd.DataFrame, worst: pd.DataFrame) -> charts.Chart:
    relative = ((1 + returns["portfolio"]) / (1 + returns["index"])).cumprod()
    shortfall = relative / relative.cummax().clip(lower=1) - 1
    traces = [charts.trace(shortfall.rename("Shortfall"), fill="tozeroy", line={"width": 1})]
    for period, (symbol, colour) in _MARKS.items():
        rows = worst[worst["period"] == period]
        marks = charts.trace(
            shortfall[rows["end"]].rename(f"Worst {period}s"),
            mode="markers",
            marker={"symbol": symbol, "color": colour, "size": 9},
            text=[f"{_named(row)}: a gap of {row.gap:+.2%}" for row in rows.itertuples()],
            hovertemplate="%{text}<extra></extra>",
        )
        traces.append(marks)
    years = [
        {
            "type": "rect",
            "x0": format(row.start, DATE),
            "x1": format(row.end, DATE),
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "fillcolor": "rgba(230, 159, 0, 0.12)",
            "line": {"width": 0},
            "layer": "below",
            "showlegend": True,
            "name": f"Worst year, {_named(row)}",
        }
        for row in worst.query("period == 'year'").itertuples()
    ]
    return charts.chart(traces, y="Shortfall", y_format=".1%", shapes=years)
