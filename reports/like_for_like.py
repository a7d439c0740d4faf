"""What a portfolio is measured against, and how to compare the two on equal terms.

A price index leaves dividends out, so the portfolio's are taken out before their returns are
compared. Tracking error and MAD are always of the whole returns.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.tables import Table
from hilotrack.market.market import Market
from hilotrack.reports import metrics
from hilotrack.reports.skill import information_ratio

BASIS = (
    *("periods_per_year", "index_weights"),
    *("index_kind", "index_kind_stated", "index_kind_uncertain"),
)
_ESTIMATED = {"estimated": "are estimated", "partly estimated": "are estimated at first"}


class Returns:
    """A portfolio's returns on some of a market's days, and the part of each that is dividends."""

    def __init__(self, market: Market, days: slice, whole: Floats, dividends: Floats) -> None:
        self._market, self._days, self._whole, self._dividends = market, days, whole, dividends
        self._index = market.history.index_returns[days]
        self.comparable = whole - dividends if market.index_kind == "price" else whole

    def figures(self) -> dict[str, Any]:
        """Give the tracking figures, and what dividends add to the compound return, if anything."""
        per_year = self._market.history.periods_per_year
        figures: dict[str, Any] = metrics.overall(
            self._whole, self._index, per_year, self.comparable
        )
        figures["information_ratio"] = information_ratio(
            self.comparable - self._index, figures["tracking_error"], per_year
        )
        history = self._market.history
        if history.closes_differ and per_year > 52:
            dates = history.dates[self._days]
            figures["weekly_tracking_error"] = metrics.weekly_error(self._whole, self._index, dates)
        figures["dividend_part"] = None
        if self._dividends.any():
            rest = self._whole - self._dividends
            part = metrics.overall(self._whole, rest, per_year)["tracking_difference"]
            figures["dividend_part"] = part
        return figures

    def span(self) -> dict[str, Any]:
        """Give the entries of `summary.json` that say what was measured."""
        history = self._market.history
        return {
            "market": self._market.name,
            **({} if history.fx is None else {"currency": history.currency}),
            "uses_ranges": history.has_ranges,
            "start": f"{history.dates[self._days.start]:%Y-%m-%d}",
            "end": f"{history.dates[self._days.stop - 1]:%Y-%m-%d}",
            "days": len(self._index),
        }

    def tables(self) -> dict[str, Table]:
        """Give `returns` and `dividends`."""
        dates = self._market.history.dates.to_numpy()[self._days]
        return {
            "returns": {"date": dates, "portfolio": self._whole, "index": self._index.copy()},
            "dividends": {"date": dates, "portfolio": self._dividends},
        }


def basis(market: Market, first: int, last: int) -> dict[str, Any]:
    """Give the entries `BASIS` of `summary.json`: what is known of the index on some days."""
    known = [market.history.true_index_weights(day) is not None for day in (first, last)]
    return {
        "periods_per_year": market.history.periods_per_year,
        "index_kind": market.index_kind,
        "index_kind_stated": market.index_kind_stated,
        "index_kind_uncertain": market.benchmark.kind_is_uncertain,
        "index_weights": ("estimated", "partly estimated", "true")[sum(known)],
    }


def leaves_out_dividends(figures: Mapping[str, Any]) -> bool:
    """Tell whether a result compares returns without the portfolio's dividends."""
    return figures.get("index_kind") == "price"


def comparable_returns(
    figures: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Give a result's returns by date, on the index's terms."""
    returns = tables["returns"].set_index("date")
    if leaves_out_dividends(figures):
        paid = tables["dividends"].set_index("date")
        return returns - paid.reindex(columns=returns.columns, fill_value=0.0)
    return returns


def kind_note(figures: Mapping[str, Any]) -> list[str]:
    """Say which kind of index was assumed, and what follows."""
    kind, stated = figures.get("index_kind"), figures.get("index_kind_stated")
    if kind not in ("price", "total"):
        unknown = "The portfolio's returns include dividends, which the index's may not."
        return [unknown] * (figures.get("dividend_part") is not None)
    source = "as stated" if stated else "as the data shows (--index-kind overrides this)"
    if figures.get("index_kind_uncertain"):
        source = "though the data cannot tell (say which with --index-kind)"
    if kind == "total":
        return [f"The index is taken to include dividends, {source}. So does the portfolio."]
    return [
        f"The index is taken to be a price index, {source}. The tracking difference and the "
        "growth therefore leave out the portfolio's dividends."
    ]


def estimate_note(figures: Mapping[str, Any], what: str = "") -> list[str]:
    """Say that `what` rests on estimated index weights, if it does."""
    if not (extent := _ESTIMATED.get(figures.get("index_weights", ""))):
        return []
    return [f"The index's weights {extent}" + f"; {what} on them" * bool(what) + "."]
