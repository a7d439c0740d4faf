"""What is held, beside the index."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown
from hilotrack.reports.panels.common import DATE, Figures, Frames, extremes, with_estimate
from hilotrack.reports.snapshot import BETA, split_exposures

_USUAL_ROWS, _MOST_ROWS, _MOST_COLUMNS = 40, 60, 400


def against_index(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the last day's largest differences, and the exposures through time."""
    yield _largest_bets(figures, tables["positions"], f"On {figures['end']}.")
    exposures, shares = tables["exposures"], tables["active_share"].set_index("date")
    groups, traits = split_exposures(exposures)
    for grouping, rows in groups.items():
        yield _group_table(figures, grouping, rows)
        yield _group_history(figures, grouping, rows)
    wide = traits.pivot(index="date", columns="name")
    share = shares[["active_share"]].set_axis(["Active share"], axis=1)
    note = (
        f"The part of the portfolio that differs from the index: {share.iloc[-1, 0]:.1%} on the "
        "last day."
    )
    chart = charts.lines(share, y="Active share", y_format=".0%", height=220)
    yield Panel("active_share", "Active share", chart, with_estimate(figures, note))
    for name in traits["name"].unique():
        lines = wide.xs(name, axis=1, level="name").rename(columns=str.capitalize)
        ours, theirs = lines.iloc[-1]
        chart = charts.lines(lines, y=name.capitalize(), height=220)
        if name == BETA:
            note = (
                f"Of each date's holdings, over the window before it: {ours:.2f} on the last day."
            )
            yield Panel(BETA, "Beta against the index", chart, note)
        else:
            note = (
                f"The weighted mean: {ours:,.4g} on the last day, and {theirs:,.4g} in the index."
            )
            yield Panel(f"trait {name}", name, chart, with_estimate(figures, note))


def _largest_bets(figures: Figures, positions: pd.DataFrame, when: str) -> Panel:
    """Draw the largest overweights and underweights."""
    active = extremes(positions.set_index("ticker")["active_weight"])
    chart = charts.ranking(active.to_frame("Active weight"), "Weight minus the index's", "+.2%")
    note = with_estimate(figures, when)
    return Panel("active_weights", "Largest overweights and underweights", chart, note)


def _group_table(figures: Figures, grouping: str, exposures: pd.DataFrame) -> Panel:
    """Tabulate the latest weights of one grouping's groups."""
    latest, title = exposures.groupby("name", sort=False).last(), grouping.capitalize()
    latest = latest[(latest["portfolio"] != 0) | (latest["index"] != 0)]
    table = shown(
        latest.assign(active=latest["portfolio"] - latest["index"]),
        title,
        portfolio=("Portfolio", ".2%"),
        index=("Index", ".2%"),
        active=("Active", "+.2%"),
    )
    note = with_estimate(figures, f"On {figures['end']}.")
    return Panel(f"{grouping}s", f"{title} weights", table, note)


def over_time(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield a map of the targets, in which the last ones come before all others."""
    windows = tables["windows"].set_index("date")
    weights = tables["weights"].pivot(index="date", columns="ticker", values="weight")
    weights = weights.reindex(windows.index).fillna(0.0).set_axis(windows["traded"])
    last, ever = weights.iloc[-1].abs(), weights.abs().sum()
    ranked = weights.columns[np.lexsort((-ever, -last))]
    count = np.clip(np.count_nonzero(last), _USUAL_ROWS, _MOST_ROWS)
    step = -(-len(weights) // _MOST_COLUMNS)
    chart = _map(weights[ranked[:count]].iloc[::step], windows["end"].iloc[-1], ".1%")
    chart["data"][0]["colorscale"] = [[0, "#d3e6f3"], [1, "#003c61"]]
    note = f"Target weights of the {len(ranked)} stocks that were ever chosen."
    if np.count_nonzero(last) > count:
        share = last[ranked[:count]].sum()
        note = f"Target weights of the {count} largest last holdings, {share:.0%} of the portfolio."
    elif len(ranked) > count:
        note = f"Target weights of the last holdings, and of the most held of {len(ranked)} in all."
    yield Panel("holdings", "Holdings over time", chart, note)


def in_full(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield every holding."""
    positions = tables["positions"].set_index("ticker")
    held, others = positions[positions["weight"] != 0], positions[positions["weight"] == 0]
    rest = {
        f"({len(others)} not held)": others.sum(),
        "(cash)": 1 - positions[["weight", "index_weight"]].sum(),
    }
    rest["(cash)"]["active_weight"] = -positions["active_weight"].sum()
    table = position_table(pd.concat([held, pd.DataFrame(rest).T]))
    note = with_estimate(figures, "positions.csv also lists each member that is not held.")
    yield Panel("positions", f"Every holding ({len(held)})", table, note)


def position_table(positions: pd.DataFrame) -> pd.DataFrame:
    """Lay out some positions, given by ticker."""
    return shown(
        positions,
        "Ticker",
        weight=("Weight", ".2%"),
        index_weight=("In the index", ".2%"),
        active_weight=("Active", "+.2%"),
        risk_share=("Share of risk", ".1%"),
    )


def _group_history(figures: Figures, grouping: str, exposures: pd.DataFrame) -> Panel:
    wide = exposures.pivot(index="date", columns="name")
    active = (wide["portfolio"] - wide["index"])[exposures["name"].unique()]
    active = active.loc[:, active.any()]
    chart = _map(active[:-1], active.index[-1], "+.1%")
    colours = [[0, "#d55e00"], [0.5, "#f7f7f7"], [1, "#0072b2"]]
    chart["data"][0] |= {"colorscale": colours, "zmid": 0}
    note = with_estimate(figures, f"Each {grouping}'s weight minus the index's, after trading.")
    return Panel(f"{grouping}_history", f"{grouping.capitalize()} weights over time", chart, note)


def _map(table: pd.DataFrame, end: pd.Timestamp, spec: str) -> charts.Chart:
    """Draw a row for each column, with cells that run from their own date to the next."""
    starts = table.index.strftime(DATE).tolist()
    heatmap = {
        "type": "heatmap",
        "x": [*starts, format(end, DATE)],
        "y": [charts.plain(name) for name in table],
        "z": table.where(table != 0).T.to_numpy().round(5),
        "text": [starts] * table.shape[1],
        "colorbar": {
            "tickformat": spec,
            "orientation": "h",
            "thickness": 8,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 200,
            "nticks": 4,
            "y": 1,
        },
        "hovertemplate": f"%{{y}}, from %{{text}}: %{{z:{spec.replace('1', '2')}}}<extra></extra>",
        "hoverongaps": False,
        "ygap": 2,
    }
    return charts.chart(
        [heatmap],
        height=130 + 14 * max(table.shape[1], 5),
        hovermode="closest",
        yaxis={
            "type": "category",
            "autorange": "reversed",
            "showgrid": False,
            "dtick": 1,
            "tickfont": {"size": 10},
        },
    )
