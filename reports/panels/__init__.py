"""The charts and tables of a backtest's report. A chapter is a function that yields panels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from hilotrack.core.results import Panel
from hilotrack.reports.panels import attribution, bad_times, holdings, limits, performance, risk
from hilotrack.reports.panels.tax import tax_panels

# Each chapter's title, the table without which it is left out, and its panels.
CHAPTERS = [
    ("Tracking", "returns", performance.tracking),
    ("Views", "windows", performance.views),
    ("Costs", "windows", performance.trading),
    ("Limits", "limits", limits.compliance),
    ("Holdings", "positions", holdings.against_index),
    ("Holdings", "weights", holdings.over_time),
    ("Risk", "risk", risk.parts),
    ("Risk", "factor_risk", risk.by_factor),
    ("Attribution", "attribution", attribution.parts),
    ("Attribution", "factor_attribution", attribution.by_factor),
    ("Bad times", "shortfalls", bad_times.spells),
    ("Bad times", "worst_days", bad_times.largest_gaps),
    ("Positions", "positions", holdings.in_full),
    ("Tax", "tax_years", tax_panels),
]


def backtest_panels(figures: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[Panel]:
    """Give the panels, in the order in which they are read."""
    return [
        replace(panel, chapter=title)
        for title, needed, panels in CHAPTERS
        if len(tables.get(needed, ()))
        for panel in panels(figures, tables)
    ]
