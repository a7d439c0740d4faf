"""Where the gap from the index came from."""

from collections.abc import Iterator

import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown
from hilotrack.reports.attribution import CURRENCY, OTHER_SOURCES, over_years
from hilotrack.reports.like_for_like import leaves_out_dividends
from hilotrack.reports.panels.common import Figures, Frames, extremes, with_estimate, with_total


def parts(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the gap by year and source, by stock, and by group."""
    yearly, returns = tables["attribution"], tables["returns"].set_index("date")
    whole = over_years(yearly, returns)["contribution"]
    wide = yearly.pivot(index="year", columns="source", values="contribution")
    wide = pd.concat([wide, whole.to_frame("All").T])
    sources = [name for name in (*OTHER_SOURCES, CURRENCY) if name in wide]
    others = wide[sources].rename(columns=lambda name: name.strip("()"))
    table = others.assign(gap=wide.sum(axis=1), stocks=wide.sum(axis=1) - others.sum(axis=1))
    note = "The portfolio's whole return minus the index's. Each row adds up to its gap."
    names = ["gap", "stocks", "cash", "costs", "unexplained"]
    if leaves_out_dividends(figures):
        names.insert(2, "dividends")
        note += " Dividends are those that the index's stocks paid, and that its level leaves out."
    if CURRENCY in wide:
        names.insert(2, "currency")
        note += " Currency is from holding more or less of each one than the index does."
    note += " The last row is compounded, so it is not the sum of the years."
    table = shown(table, "Year", **{name: (name.capitalize(), "+.2%") for name in names})
    yield Panel("attribution", "Where the gap came from", table, with_estimate(figures, note))

    over = f"Compounded from {figures['start']} to {figures['end']}."
    if len(stocks := extremes(whole.drop(sources))):
        chart = charts.ranking(stocks.to_frame("Contribution"), "Part of the whole gap", "+.2%")
        note = f"{over} A stock's part is its active weight times its return over the index's."
        yield Panel("attribution_by_stock", "The stocks that helped and hurt most", chart, note)
    groups = {}
    if "group_attribution" in tables:
        linked = over_years(tables["group_attribution"], returns)
        groups = {name: rows.droplevel(0) for name, rows in linked.groupby(level=0, sort=False)}
    elif len(tables["sector_attribution"]):
        groups = {"sector": over_years(tables["sector_attribution"], returns)}
    for grouping, rows in groups.items():
        yield _by_group(grouping, rows, over)


def _by_group(grouping: str, parts: pd.DataFrame, over: str) -> Panel:
    names = ["total", *parts.columns]
    parts = parts.assign(total=parts.sum(axis=1))[parts.any(axis=1)]
    table = shown(
        with_total(parts.sort_values("total", ascending=False, kind="stable"), "All stocks"),
        grouping.capitalize(),
        **{name: (name.capitalize(), "+.2%") for name in names},
    )
    note = (
        f"{over} Allocation is from holding more or less of a {grouping} than the index does, and "
        "selection from the choice of stocks within it."
    )
    return Panel(f"attribution_by_{grouping}", f"The stocks' part, by {grouping}", table, note)


def by_factor(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the stocks' part of the gap, by the factors of the user's risk model."""
    returns = tables["returns"].set_index("date")
    whole = over_years(tables["factor_attribution"], returns).sort_values("contribution")[::-1]
    chart = charts.ranking(
        whole.set_axis(["Contribution"], axis=1), "Part of the whole gap", "+.2%"
    )
    note = (
        f"Compounded from {figures['start']} to {figures['end']}. A factor's part is the active "
        "exposure times its return, which is estimated each day from the stocks' returns."
    )
    yield Panel("attribution_by_factor", "The stocks' part, by factor", chart, note)
