"""Whether the limits held."""

from collections.abc import Iterator

import pandas as pd

from hilotrack.core.results import Panel
from hilotrack.reports.compliance import binds, limit_texts, room
from hilotrack.reports.like_for_like import estimate_note
from hilotrack.reports.panels.common import DATE, Figures, Frames

_MOST_BREACHES = 500


def compliance(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield each limit's record, and the breaches."""
    limits = tables["limits"].assign(room=room, binds=binds)
    groups = limits.groupby("limit", sort=False)
    nearest = limits.loc[groups["room"].idxmin()].set_index("limit", drop=False)
    table = pd.DataFrame(
        {
            "Breaches": (groups.size() - groups["met"].sum()).astype(str),
            "Nearest value": limit_texts(nearest, "value"),
            "Its bound": limit_texts(nearest, "bound"),
            "At the bound": groups["binds"].sum().astype(str) + " of " + groups.size().astype(str),
            "Nearest on": nearest["date"].dt.strftime(DATE),
        }
    )
    note = "Each is checked after every rebalance. Between them, weights drift with prices."
    yield Panel("limits", "Each limit", table.rename_axis("Limit"), limits_note(figures, note))
    yield from breach_list(tables["breaches"])


def limits_note(figures: Figures, note: str) -> str:
    """Add to a note that limits around the index rest on estimates, if they do."""
    return " ".join([note, *estimate_note(figures, "any limit around the index rests")])


def breach_list(breaches: pd.DataFrame) -> Iterator[Panel]:
    """Yield every breach with its cause, if there is any."""
    if not len(breaches):
        return
    rows = breaches.head(_MOST_BREACHES)
    table = pd.DataFrame(
        {
            "Limit": (rows["limit"] + " " + rows["ticker"]).str.strip(),
            "Value": limit_texts(rows, "value"),
            "Bound": limit_texts(rows, "bound"),
            "Cause": rows["cause"],
        }
    ).set_axis(rows["date"].dt.strftime(DATE).rename("Date"))
    note = f"The first {len(rows)}; breaches.csv has them all." * (len(breaches) > len(rows))
    yield Panel("breaches", f"Breaches ({len(breaches):,})", table, note)
