"""The result of a sweep."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hilotrack.backtest.result import Backtest
from hilotrack.backtest.sweeps.batches import SweepJob
from hilotrack.backtest.sweeps.walking import Candidate, walk_forward
from hilotrack.core import charts
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.results import Panel, Result, Summary, shown
from hilotrack.market.frequency import period_name
from hilotrack.market.market import Market
from hilotrack.reports.like_for_like import BASIS, estimate_note, kind_note, leaves_out_dividends

_ON_SCREEN, _IN_REPORT, _MOST_LINES, _MOST_LABELS = 10, 200, 8, 12
_MAY_BE_NONE = ("dividend_part", "information_ratio")
_LABEL_SIZE = 0.2, 0.07
"""Roughly, as shares of a chart's width and height."""


class Sweep(Result):
    """What `hilotrack.sweep` gives."""

    def __init__(
        self,
        figures: dict[str, Any],
        tables: Mapping[str, pd.DataFrame],
        market: Market | None = None,
        candidates: Sequence[tuple[SweepJob, Mapping[str, Floats]]] = (),
    ) -> None:
        """What each setting reports of the index is the same for all, so it is kept once."""
        best, results = dict(figures["best"]), tables["results"]
        shared = {name: best.pop(name) for name in BASIS if name in best}
        if shared:
            results = results.drop(columns=list(shared)).astype(dict.fromkeys(_MAY_BE_NONE, float))
        super().__init__(figures | shared | {"best": best}, {"results": results})
        self._market, self._candidates = market, candidates

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_market": None, "_candidates": ()}

    def walk_forward(self, by: str = "tracking_error", learn: int = 12) -> Backtest:
        """Backtest one account that follows, at each decision, the best setting so far.

        A switch is traded from the account's own holdings, at its real costs.

        Parameters
        ----------
        by : str, default "tracking_error"
            The figure that ranks the settings, over all months up to the decision. The lowest
            `tracking_error`, `mad`, `centred_mad`, `rms`, `turnover` or `costs` is the best, or
            the highest `tracking_difference` or `information_ratio`.
        learn : int, default 12
            The months that pass before the first choice.

        Returns
        -------
        Backtest
            Its `windows` say which `setting` made each decision.
        """
        if self._market is None:
            raise InputError(
                "Only a result straight from hilotrack.sweep can walk forward. A saved one holds "
                "no prices."
            )
        labels = self._labels(self.table, self._swept)
        if labels.duplicated().any():  # as those of two lambdas are
            labels += " (row " + labels.index.astype(str) + ")"
        candidates = [Candidate(job, labels[job.row], past) for job, past in self._candidates]
        return walk_forward(self._market, candidates, by, learn)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each setting: its figures or its `error`, and the `start` that repeats it."""
        return self._tables["results"].copy()

    def summary(self) -> Summary:
        """Give the best settings, and what the choice is worth without hindsight."""
        data, best = self._figures, self._figures["best"]
        setting = ", ".join(f"{name} = {_text(best[name])}" for name in self._swept)
        verdict = (
            f"The lowest tracking error, {best['tracking_error']:.2%} a year, came with {setting}."
        )
        figures, notes = {}, []
        if past := data["chosen_from_past"]:
            verdict += (
                f" Choosing each month from the past alone gave {past['tracking_error']:.2%}"
                " a year."
            )
            figures = {
                "Chosen from the past": f"{past['tracking_error']:.2%} a year "
                f"({past['changes']} changes)",
                "Best in hindsight": f"{past['best_in_hindsight']:.2%} a year",
                "Median setting": f"{past['median_setting']:.2%} a year",
            }
            notes.append(
                "The three figures leave out the first year, from which the first choice is made, "
                "and the cost of changing setting. A walk forward counts that cost."
            )
        notes.append("Error, difference, turnover (one way) and costs are for a year.")
        notes += kind_note(data) + estimate_note(data, "any limit around the index rests")
        if data["failed"]:
            first = self.table.query("error != ''")["error"].iloc[0]
            notes.append(f"{data['failed']} of the settings failed. The first: {first}")
        title = f"{data['count']} settings on {data['market']}, {data['start']} to {data['end']}"
        return Summary(title, verdict, data, figures, self._ranked(_ON_SCREEN), notes)

    def panels(self) -> list[Panel]:
        """Give the sections of the report."""
        good, failed = self.table.query("error == ''"), self.table.query("error != ''")
        panels = [self._error_against(good), self._trade_off(good)]
        if "capital" in self._swept:
            panels.insert(0, self._capacity(good))
        if len(good) > _ON_SCREEN:
            note = "results.csv has every setting."
            panels.append(Panel("settings", "The best settings", self._ranked(_IN_REPORT), note))
        if len(failed):
            errors = failed[["error"]].set_axis(self._labels(failed, self._swept)).head(_IN_REPORT)
            panels.append(Panel("failures", "Settings that failed", errors))
        return panels

    @property
    def _swept(self) -> list[str]:
        return list(self._figures["settings"]["grid"])

    @staticmethod
    def _labels(rows: pd.DataFrame, names: list[str]) -> pd.Series:
        records = rows[names].to_dict("index").values()
        texts = [
            ", ".join(f"{name} = {_text(value)}" for name, value in row.items()) for row in records
        ]
        return pd.Series(texts, rows.index)

    def _error_against(self, good: pd.DataFrame) -> Panel:
        across = "stocks" if "stocks" in self._swept else self._swept[0]
        others = self._labels(good, [name for name in self._swept if name != across])
        lines = good.assign(line=others).pivot_table("tracking_error", across, "line", sort=False)
        lines = lines.sort_index()
        shown = lines[lines.mean().nsmallest(_MOST_LINES).index]
        traces = [charts.trace(line, mode="lines+markers") for _, line in shown.items()]
        axis = _money_axis(lines.index) if across == "capital" else {}
        chart = charts.chart(traces, x=across, y="Error a year", y_format=".2%", xaxis=axis)
        note = f"The {_MOST_LINES} lowest of {lines.shape[1]} lines." * (
            lines.shape[1] > _MOST_LINES
        )
        return Panel("error", f"Error against {across}", chart, note)

    def _trade_off(self, good: pd.DataFrame) -> Panel:
        """Label the points from the lowest error up, wherever a label has room."""
        good = good.sort_values("tracking_error", ignore_index=True)
        places = good[["turnover", "tracking_error"]].to_numpy()
        size, named = _LABEL_SIZE * np.ptp(places, axis=0), [0]
        for row, place in enumerate(places):
            if len(named) < _MOST_LABELS and (np.abs(places[named] - place) > size).any(1).all():
                named.append(row)
        note = f"Points are labelled by {' / '.join(self._swept)}, where there is room."
        short = self._brief(good).map(charts.plain)
        points = charts.trace(
            good.set_index("turnover")["tracking_error"].rename("Setting"),
            mode="markers+text",
            text=short.where(good.index.isin(named), "").tolist(),
            textposition="top center",
            cliponaxis=False,
            hovertext=self._labels(good, self._swept).map(charts.plain).tolist(),
            hovertemplate="%{hovertext}<br>error %{y:.2%}, turnover %{x:.0%} a year<extra></extra>",
        )
        chart = charts.chart(
            [points],
            x="Turnover a year, one way",
            y="Error a year",
            y_format=".2%",
            xaxis={"tickformat": ".0%"},
            hovermode="closest",
            margin={"l": 10, "r": 30, "t": 24, "b": 10},
        )
        return Panel("turnover", "Error against turnover", chart, note)

    def _capacity(self, good: pd.DataFrame) -> Panel:
        """Draw how size tells on the figures, with the other settings as in the best row."""
        others = self._labels(good, [name for name in self._swept if name != "capital"])
        best = others[good["tracking_error"].idxmin()]
        rows = good[others == best]
        rows = rows.set_axis(pd.to_numeric(rows["capital"], errors="coerce")).sort_index()
        traces = [
            charts.trace(
                rows[name].rename(name.replace("_", " ").capitalize()), mode="lines+markers"
            )
            for name in ("costs", "tracking_error", "tracking_difference")
        ]
        chart = charts.chart(
            traces, x="Capital", y="A year", y_format=".2%", xaxis=_money_axis(rows.index)
        )
        note = f"With {best}. " * bool(best) + "Costs grow with size only if impact is set."
        return Panel("capacity", "Capacity", chart, note)

    def _ranked(self, count: int) -> pd.DataFrame:
        best = self.table.query("error == ''").nsmallest(count, "tracking_error")
        figures = self._figures
        paid = {"dividend_part": ("Dividends, on top", "+.2%")}
        period = period_name(figures.get("periods_per_year", 0))
        table = shown(
            best.assign(mad=1e4 * best["mad"], costs=1e4 * best["costs"]),
            "",
            tracking_error=("Error", ".2%"),
            tracking_difference=("Difference", "+.2%"),
            **(paid if leaves_out_dividends(figures) else {}),
            turnover=("Turnover", ".0%"),
            costs=("Costs, bp", ".1f"),
            mad=(f"MAD, bp a {period}", ".1f"),
        )
        return table.set_axis(self._brief(best).rename(" / ".join(self._swept)))

    def _brief(self, rows: pd.DataFrame) -> pd.Series:
        return rows[self._swept].map(_text).agg(" / ".join, axis=1)


def _money_axis(amounts: pd.Index) -> dict[str, Any]:
    if not pd.api.types.is_numeric_dtype(amounts):
        return {}
    ticks = amounts.dropna().tolist()
    return {"type": "log", "tickvals": ticks, "ticktext": [*map(_text, ticks)]}


def _text(value: Any) -> str:
    """Write a setting, with large sums of money in millions or billions."""
    for unit, letter in ((1e9, "B"), (1e6, "M")):
        if isinstance(value, int | float) and value >= unit:
            return f"{value / unit:.14g}{letter}"
    return str(value)
