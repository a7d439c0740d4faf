"""When tracking was worst, from returns that are already on the index's terms."""

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.tables import Table
from hilotrack.reports import metrics

_SPELLS = 3
_WORST = {"day": ("D", 5), "month": ("M", 3), "year": ("Y", 1)}


def bad_times(returns: pd.DataFrame, opening: pd.Timestamp, per_year: int) -> dict[str, Table]:
    """Give three tables from the `portfolio`'s and the `index`'s returns after `opening`."""
    ours, theirs = (np.append(1, np.cumprod(1 + returns[side])) for side in ("portfolio", "index"))
    dates = returns.index.insert(0, opening)
    return {
        "shortfalls": _shortfalls(ours / theirs, dates),
        "worst_periods": _worst_periods(returns),
        "index_falls": _index_falls(returns, theirs, dates, per_year),
    }


def _spells(level: Floats) -> pd.DataFrame:
    """List each spell below an earlier peak, the deepest first. `end` is its recovery, if any."""
    depth = level / np.maximum.accumulate(level) - 1
    below = depth < -1e-12
    edges = np.flatnonzero(np.diff(below, prepend=False, append=False)).reshape(-1, 2)
    rows = [(a - 1, a + depth[a:b].argmin(), b, depth[a:b].min()) for a, b in edges.tolist()]
    kinds = {"peak": int, "trough": int, "end": int, "depth": float}
    spells = pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
    return spells.sort_values("depth", kind="stable")


def _shortfalls(relative: Floats, dates: pd.DatetimeIndex) -> Table:
    """Give the deepest spells behind the index, and the longest."""
    spells = _spells(relative)
    spells["days"] = (dates[spells["end"].clip(upper=len(dates) - 1)] - dates[spells["peak"]]).days
    spells = spells.loc[spells.index[:_SPELLS].union(spells["days"].nlargest(1).index, sort=False)]
    days = dates.insert(len(dates), pd.NaT).to_numpy()
    return {
        "start": days[spells["peak"]],
        "trough": days[spells["trough"]],
        "recovered": days[spells["end"]],
        "depth": spells["depth"].to_numpy(),
        "calendar_days": spells["days"].to_numpy(int),
    }


def _worst_periods(returns: pd.DataFrame) -> Table:
    dates, tables = returns.index.to_numpy(), []
    daily = np.median(np.diff(dates)) < np.timedelta64(4, "D")
    for name, (unit, count) in list(_WORST.items())[not daily :]:
        starts = np.unique(dates.astype(f"M8[{unit}]"), return_index=True)[1]
        ours, theirs = np.multiply.reduceat(1 + returns.to_numpy(), starts).T - 1
        spans = {"start": dates[starts], "end": dates[np.append(starts[1:], 0) - 1]}
        gaps = {"portfolio": ours, "index": theirs, "gap": ours - theirs}
        tables.append(pd.DataFrame({"period": name} | spans | gaps).nsmallest(count, "gap"))
    return pd.concat(tables, ignore_index=True)


def _index_falls(
    returns: pd.DataFrame, level: Floats, dates: pd.DatetimeIndex, per_year: int
) -> Table:
    """Give the index's deepest falls from a peak to a trough, and the tracking within them."""
    falls = _spells(level)[:_SPELLS]
    within = [returns[a:b] for a, b in zip(falls["peak"], falls["trough"], strict=True)]
    ours = np.array([(1 + each["portfolio"]).prod() - 1 for each in within])
    errors = [
        metrics.overall(each["portfolio"].to_numpy(), each["index"].to_numpy(), per_year)
        for each in within
    ]
    return {
        "start": dates.to_numpy()[falls["peak"]],
        "end": dates.to_numpy()[falls["trough"]],
        "portfolio": ours,
        "index": falls["depth"].to_numpy(),
        "gap": ours - falls["depth"].to_numpy(),
        "tracking_error": np.array([each["tracking_error"] for each in errors]),
    }
