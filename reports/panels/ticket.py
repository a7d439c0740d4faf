"""The panels of an order ticket: risk, exposures and limits, before and after the orders.

All are tables, which keeps a ticket small enough to mail: a chart would add 5 MB of script.
"""

from collections.abc import Iterator

import pandas as pd

from hilotrack.core.results import Panel, formatted
from hilotrack.reports.compliance import binds, limit_texts
from hilotrack.reports.panels import holdings, limits, risk
from hilotrack.reports.panels.common import Figures, Frames, extremes, with_estimate
from hilotrack.reports.snapshot import split_exposures


def ticket_panels(figures: Figures, tables: Frames) -> Iterator[Panel]:
    """Yield what the orders change, and then the account after them."""
    if "positions" not in tables:  # a folder from release 0.1.0
        return
    errors = pd.DataFrame({when: risk.kinds(each) for when, each in _both(tables, "risk").items()})
    table = formatted(errors, dict.fromkeys(errors, ".2%")).rename_axis("Error a year")
    yield Panel("risk", "Predicted tracking error", table, with_estimate(figures))
    if len(tables["limits"]):
        yield Panel("limits", "Limits", _limits(tables), limits.limits_note(figures, ""))
        yield from limits.breach_list(tables["breaches"])
    yield Panel("exposures", "Exposures", _exposures(tables), with_estimate(figures))
    if tables["positions"]["weight"].any():
        yield _largest_bets(figures, tables["positions"].set_index("ticker"))
        yield from risk.by_group(tables["risk"])
        if "factor_risk" in tables:
            yield from risk.by_factor(figures, tables)
        yield from holdings.in_full(figures, tables)


def _largest_bets(figures: Figures, positions: pd.DataFrame) -> Panel:
    table = holdings.position_table(positions.loc[extremes(positions["active_weight"]).index])
    note = with_estimate(figures, "After the orders.")
    return Panel("active_weights", "Largest overweights and underweights", table, note)


def _both(tables: Frames, name: str) -> dict[str, pd.DataFrame]:
    """An account that starts in cash has no "before"."""
    names = {"Before": f"{name}_before", "After": name}
    return {when: tables[each] for when, each in names.items() if each in tables}


def _limits(tables: Frames) -> pd.DataFrame:
    columns = {}
    for when, table in _both(tables, "limits").items():
        marks = (
            binds(table).map({True: " (at the bound)", False: ""}).where(table["met"], " (breach)")
        )
        columns[when] = pd.Series(limit_texts(table, "value"), table.index, str) + marks
        columns[when] = columns[when].groupby(table["limit"], sort=False).agg(", ".join)
    bounds = (
        pd.Series(limit_texts(table, "bound")).groupby(table["limit"], sort=False).agg(", ".join)
    )
    ordered = {"After": columns.pop("After"), "Nearer bound": bounds, **columns}
    return pd.DataFrame(ordered, bounds.index).fillna("").rename_axis("Limit")


def _exposures(tables: Frames) -> pd.DataFrame:
    sides = {when: split_exposures(each) for when, each in _both(tables, "exposures").items()}

    def part(rows: dict[str, pd.DataFrame], spec: str, keeps_empty: bool) -> pd.DataFrame:
        rows = {when: each.set_index("name") for when, each in rows.items()}
        table = pd.DataFrame({when: each["portfolio"] for when, each in rows.items()})
        table["Index"] = rows["After"]["index"]
        return formatted(table[table.any(axis=1) | keeps_empty], dict.fromkeys(table, spec))

    texts = [
        part({when: groups[grouping] for when, (groups, _) in sides.items()}, ".2%", False)
        for grouping in sides["After"][0]
    ]
    texts.append(part({when: traits for when, (_, traits) in sides.items()}, ",.3f", True))
    return pd.concat(texts).rename_axis("Exposure")
