"""Where the predicted tracking error is."""

from collections.abc import Iterator

import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown
from hilotrack.reports.panels.common import Figures, Frames, with_estimate, with_total
from hilotrack.reports.snapshot import BY, UNEXPLAINED

_LARGEST = 15


def parts(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the error of the last holdings by kind, by stock and by group."""
    risk = tables["risk"]
    note = (
        f"The risk model's prediction for the holdings of {figures['end']} alone. Common risk "
        "comes from factors that stocks share. The unexplained part is what even the "
        "index's own weights would miss."
    )
    error = kinds(risk)
    table = shown(
        pd.DataFrame({"error": error, "share": error / (error.iloc[-1] or float("nan"))}),
        "Part",
        error=("Error a year", ".2%"),
        share=("Share", ".0%"),
    )
    yield Panel("risk", "Predicted error of the last holdings", table, with_estimate(figures, note))
    yield from _by_stock(risk)
    yield from by_group(risk)


def kinds(risk: pd.DataFrame) -> pd.Series:
    """Give the three parts of the predicted error, and their sum."""
    return pd.Series(
        {
            "Common": risk["common"].sum(),
            "Stock-specific": risk["specific"].sum(),
            "Unexplained": risk.set_index("source")["contribution"][UNEXPLAINED],
            "Predicted error": risk["contribution"].sum(),
        }
    )


def _by_stock(risk: pd.DataFrame) -> Iterator[Panel]:
    bp = _in_basis_points(risk)
    largest = bp.drop(UNEXPLAINED).query("contribution != 0").nlargest(_LARGEST, "contribution")
    if len(largest):
        bars = largest[["common", "specific"]].set_axis(["Common", "Stock-specific"], axis=1)
        chart = charts.ranking(bars, "Part of the error, bp a year", ",.1f", barmode="relative")
        note = (
            f"These add {largest['contribution'].sum():,.0f} bp, and all the rest "
            f"{bp['contribution'].sum() - largest['contribution'].sum():z,.0f} bp. A stock can add "
            "risk by being left out, and can lower it by offsetting others."
        )
        yield Panel("risk_by_stock", "The largest sources of risk", chart, note)


def by_group(risk: pd.DataFrame) -> Iterator[Panel]:
    """Yield each group's part of the error, for sectors and for any other grouping."""
    bp = _in_basis_points(risk)
    for column in ("sector", *(name for name in risk if name.startswith(BY))):
        if not (named := risk[column] != "").any():
            continue
        groups = bp.groupby(risk[column].where(named, risk["source"]).to_numpy()).sum()
        grouping = column.removeprefix(BY)
        table = shown(
            with_total(groups.sort_values("contribution", ascending=False, kind="stable")),
            grouping.capitalize(),
            contribution=("Error, bp a year", ",.1f"),
            common=("Common", ",.1f"),
            specific=("Stock-specific", ",.1f"),
        )
        yield Panel(f"risk_by_{grouping}", f"Risk by {grouping}", table)


def by_factor(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield the exposure to each factor of the user's model, and its part of the error."""
    factors = tables["factor_risk"].set_index("factor")
    table = shown(
        factors.assign(contribution=1e4 * factors["contribution"]),
        "Factor",
        contribution=("Error, bp a year", ",.1f"),
        active=("Active exposure", "+.3f"),
        portfolio=("Portfolio", ".3f"),
        index=("Index", ".3f"),
    )
    note = with_estimate(figures, "The factors' parts add up to the common part of the error.")
    yield Panel("risk_by_factor", "Risk by factor", table, note)


def _in_basis_points(risk: pd.DataFrame) -> pd.DataFrame:
    return 1e4 * risk.set_index("source")[["common", "specific", "contribution"]]
