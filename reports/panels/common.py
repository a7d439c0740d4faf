"""What the chapters of a report share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hilotrack.reports.like_for_like import estimate_note, leaves_out_dividends

Figures = Mapping[str, Any]
Frames = Mapping[str, pd.DataFrame]

DATE = "%Y-%m-%d"


def with_estimate(figures: Figures, note: str = "") -> str:
    """Add to a panel's note that it rests on estimated index weights, if it does."""
    return " ".join([note, *estimate_note(figures)]).strip()


def terms(figures: Figures) -> str:
    """Say which returns are compared."""
    if leaves_out_dividends(figures):
        return "After costs, and without dividends, as the index is."
    return "After costs" + ", with dividends" * (figures.get("index_kind") == "total") + "."


def extremes(values: pd.Series, count: int = 8) -> pd.Series:
    """Keep the largest values and the smallest, in falling order."""
    ranked = values.sort_values(ascending=False, kind="stable")
    return pd.concat([ranked[ranked > 0].head(count), ranked[ranked < 0].tail(count)])


def with_total(table: pd.DataFrame, label: str = "Total") -> pd.DataFrame:
    """Add a row of sums."""
    return pd.concat([table, table.sum().to_frame(label).T])
