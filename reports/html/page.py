"""Fills the report's template. The template escapes all text."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, FunctionLoader
from markupsafe import Markup

from hilotrack.core.charts import Chart
from hilotrack.core.results import Panel, Summary

_MOST_EVENTS, _LONGEST_FIGURE = 300, 28
_TEMPLATES = FunctionLoader(lambda name: (files(__package__) / f"{name}.jinja").read_text("utf-8"))


def render(summary: Summary, panels: list[Panel], events: pd.DataFrame | None) -> str:
    """Give a page with the verdict first, then the panels, the events and the settings."""
    environment = Environment(
        loader=_TEMPLATES, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    charts = {panel.name: panel.content for panel in panels if isinstance(panel.content, dict)}
    events = pd.DataFrame(columns=["date", "kind"]) if events is None else events
    about = {key: summary[key] for key in ("version", "input_hash")}
    return environment.get_template("page.html").render(
        summary=summary,
        wordy_columns=_wordy_columns,
        panels=panels,
        chapters=[name for name in dict.fromkeys(panel.chapter for panel in panels) if name],
        events=_rarest(events).astype(str).rename(columns=str.capitalize).set_index("Date"),
        event_count=len(events),
        settings=list(_flatten({**summary["settings"], **about})),
        **(_scripts(charts) if charts else {}),
    )


def _scripts(charts: Mapping[str, Chart]) -> dict[str, Markup]:
    from plotly.io.json import to_json_plotly
    from plotly.offline import get_plotlyjs

    # Plotly's encoder writes <, > and / as escapes, so no label can close the script.
    return {"charts": Markup(to_json_plotly(charts)), "plotly": Markup(get_plotlyjs())}


def _wordy_columns(table: pd.DataFrame) -> list[bool]:
    """Mark the columns that hold sentences, which may wrap."""
    return [any(len(str(cell)) > _LONGEST_FIGURE for cell in cells) for _, cells in table.items()]


def _rarest(events: pd.DataFrame) -> pd.DataFrame:
    """Cut the commonest kinds short, so that a rare event is never crowded out."""
    turns = events.groupby("kind").cumcount().to_numpy()
    return events.iloc[sorted(turns.argsort(kind="stable")[:_MOST_EVENTS])]


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            if value:
                yield f"{prefix}{key}", ", ".join(map(str, value))
        elif value is not None:
            yield f"{prefix}{key}", str(value)
