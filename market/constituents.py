"""What the files on an index's stocks say of a market: members, sectors and weights."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools
from hilotrack.core.dates import Days, date_index
from hilotrack.core.errors import InputError, listed
from hilotrack.core.tickers import match_tickers, require_matches
from hilotrack.market.checks.findings import DataFault, Findings
from hilotrack.market.checks.membership import membership, note_survivors
from hilotrack.market.sources import Sources

_MOST_UNMATCHED, _MOST_UNWEIGHTED = 0.2, 0.1
_MOST_REPEATS = 20


class Constituents(NamedTuple):
    """The fields of a `Market` of the same names."""

    members: pd.DataFrame | None
    sectors: pd.Series | None
    index_weights: pd.DataFrame | None
    weights_from_caps: bool


def constituents(
    sources: Sources, tickers: list[str], calendar: Days, priced: Bools, findings: Findings
) -> Constituents:
    """Match the files to the market's tickers and dates."""
    dates, columns = date_index(calendar), pd.Index(tickers, name="ticker")
    members = None
    if sources.members is not None:
        names = sources.members["ticker"]
        matches = match_tickers(names, [*tickers, *sources.excluded])
        spells = sources.members[~names.map(matches).isin(sources.excluded)]
        members = membership(spells, tickers, calendar, sources.names["members"], findings)
    note_survivors(priced, members, calendar, findings)
    sectors = weights = None
    if sources.sectors is not None:
        matches = require_matches(sources.sectors.index, tickers, sources.names["sectors"])
        sectors = (
            sources.sectors.loc[sorted(matches)].groupby(matches).first().rename_axis("ticker")
        )
    marks = None if members is None else pd.DataFrame(members.T, dates, columns)
    trading = pd.DataFrame(priced.T, dates, columns)
    if sources.weighting == "equal":
        weights = pd.DataFrame(1 / len(tickers), dates, columns)
    elif sources.index_weights is not None:
        weights = _matched(sources.index_weights, sources, trading, findings)
    elif sources.market_caps is not None and _vary(sources, calendar, findings):
        weights = _matched(sources.market_caps, sources, trading, findings)
        left = (weights == 0) & _left(weights, sources, trading)
        for date in left.index[left.any(axis=1) & (left.index <= dates[-1])][:1]:
            detail = f"Stocks without one are out of the index: {listed(columns[left.loc[date]])}."
            findings.note(max(date, dates[0]).to_datetime64(), "", "no market value", detail)
        weights = weights.where((weights > 0) | left)
    if weights is not None and marks is not None:
        _note_unweighted(weights, marks & trading, weights_source(sources), findings)
    from_caps = weights is not None and sources.market_caps is not None
    return Constituents(marks, sectors, weights, from_caps and sources.index is not None)


def weights_source(sources: Sources) -> str:
    """Name where the index weights come from."""
    if sources.weighting == "equal":
        return "equal weights"
    return sources.names["index_weights" if sources.weighting == "weights" else "market_caps"]


def _vary(sources: Sources, calendar: Days, findings: Findings) -> bool:
    """Catch one day's market values, repeated on every date: they would see the future."""
    given: pd.DataFrame = sources.market_caps
    caps = given.where(given > 0)
    if ((caps.count() > _MOST_REPEATS) & (caps.min() == caps.max())).mean() <= 0.5:
        return True
    detail = f"{weights_source(sources)}: most stocks have the same value on every date"
    if sources.index is None or sources.weighting == "caps":
        raise InputError(f"{detail}. Give each value once, on the date when it was true.")
    findings.note(calendar[0], "", "market values unused", detail)
    return False


def _left(caps: pd.DataFrame, sources: Sources, trading: pd.DataFrame) -> Bools:
    """Mark, by date and stock, where the lack of a market value means being out of the index.

    That is so for a traded stock that a full list omits, unless there is a list of members.
    """
    counts = (caps > 0).sum(axis=1)
    full = (counts > counts.cummax() / 2) & (
        sources.weighting == "caps" and sources.members is None
    )
    traded = trading.reindex(caps.index, method="ffill", fill_value=True)
    return np.asarray(full.to_numpy()[:, None] & traded.to_numpy())


def _note_unweighted(
    weights: pd.DataFrame, members: pd.DataFrame, name: str, findings: Findings
) -> None:
    """Note when the weights have grown so old that many members have none."""
    members = members.loc[weights.index[0] :]
    lacking = members & ~(weights.ffill() > 0).reindex(members.index, method="ffill")
    for date in members.index[lacking.sum(axis=1) > _MOST_UNWEIGHTED * members.sum(axis=1)][:1]:
        names = lacking.columns[lacking.loc[date]]
        detail = f"{len(names)} members have no weight in {name}: {listed(names)}. Add later rows."
        findings.note(date.to_datetime64(), "", "unweighted members", detail)


def _matched(
    weights: pd.DataFrame, sources: Sources, trading: pd.DataFrame, findings: Findings
) -> pd.DataFrame:
    """Respell the weights' tickers, and account for the weight that matches no stock."""
    name, held, dates = weights_source(sources), weights > 0, trading.index
    # Market values may be those of a whole exchange, if something else says what the index is.
    define_index = sources.weighting == "weights" or (
        sources.index is None and sources.members is None
    )
    if weights.index[0] > dates[-1]:
        raise InputError(
            f"{name} is dated {weights.index[0]:%Y-%m-%d}, after the last prices "
            f"({dates[-1]:%Y-%m-%d}), so it would never be used. Give earlier weights, or "
            "later prices."
        )
    known = [*trading.columns, *sources.excluded]
    matches = require_matches(weights, known, name, lambda a, b: (held[a] & held[b]).any())
    first = max(weights.index.searchsorted(dates[0], side="right") - 1, 0)
    lost = weights.iloc[first:].loc[: dates[-1]].drop(columns=list(matches))
    shares = lost.sum(axis=1) / weights.sum(axis=1)[lost.index]
    if shares.max() > 0:
        date = shares.idxmax()
        names = lost.loc[date][lambda row: row > 0].sort_values(ascending=False).index
        detail = (
            f"{shares[date]:.2%} of the weight on {date:%Y-%m-%d} matches no stock in the prices: "
            f"{listed(names)}."
        )
        if define_index and shares[date] > _MOST_UNMATCHED + 1e-9:
            detail += f" The limit is {_MOST_UNMATCHED:.0%}. Add their prices, or spell them alike."
            findings.add(DataFault(date, "", "unmatched weight", detail, name, trustable=False))
        else:
            findings.note(max(date, dates[0]).to_datetime64(), "", "unmatched weight", detail)
    matched = weights[sorted(matches)].T.groupby(matches).sum().T
    return matched.reindex(columns=trading.columns, fill_value=0.0)
