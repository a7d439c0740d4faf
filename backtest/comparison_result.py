"""The result of a comparison."""

from functools import cached_property

import pandas as pd

from hilotrack.backtest.luck import behind_winner, resampled_errors
from hilotrack.core import charts
from hilotrack.core.events import describe_counts
from hilotrack.core.results import Panel, Result, Summary, formatted, shown
from hilotrack.market.frequency import period_name
from hilotrack.reports import metrics
from hilotrack.reports.like_for_like import (
    comparable_returns,
    estimate_note,
    kind_note,
    leaves_out_dividends,
)
from hilotrack.reports.panels.common import terms
from hilotrack.reports.panels.performance import by_year, growth

INDEX = "(index)"


class Comparison(Result):
    """What `hilotrack.compare` gives."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each strategy. Its error is `behind` the lowest, and a `gap` from the first."""
        return self._results.copy()

    @property
    def returns(self) -> pd.DataFrame:
        """Each strategy's returns after costs, and the index's."""
        return self._tables["returns"].set_index("date")

    def summary(self) -> Summary:
        """Give the verdict and the table."""
        data, table = self._figures, self._ranked
        winner, others = table.index[0], table.iloc[1:]
        verdict = (
            f"{winner} had the lowest tracking error, {table['tracking_error'].min():.2%} a year."
        )
        clear = others["behind_low"] > 1e-12
        if clear.any():
            verdict += f" It beats {', '.join(others.index[clear])}."
        if not clear.all():
            verdict += f" Its lead over {', '.join(others.index[~clear])} could be luck."
        gaps = formatted(others, dict.fromkeys(["behind_low", "behind_high"], "+.2%"))
        paid = {"dividend_part": ("Dividends, on top", "+.2%")}
        text = shown(
            table.assign(
                behind=others["behind"],
                interval=gaps["behind_low"] + " to " + gaps["behind_high"],
                mad=1e4 * table["mad"],
                costs=1e4 * table["costs"],
            ),
            "",
            tracking_error=("Error", ".2%"),
            behind=("Behind", "+.2%"),
            interval=("95% interval", ""),
            tracking_difference=("Difference", "+.2%"),
            **(paid if leaves_out_dividends(data) else {}),
            invested=("Invested", ".0%"),
            turnover=("Turnover", ".0%"),
            costs=("Costs, bp", ".1f"),
            mad=(f"MAD, bp a {period_name(data['periods_per_year'])}", ".1f"),
        )
        notes = [
            "Tracking error, tracking difference, turnover (one way) and costs are for a year. "
            f"Behind is the error minus {winner}'s, and its interval is from a block bootstrap of "
            "the same days for all.",
            *kind_note(data),
            *estimate_note(data, "any limit around the index rests"),
            f"Events: {describe_counts(data['events'])}.",
        ]
        title = f"{len(table)} strategies on {data['market']}, {data['start']} to {data['end']}"
        return Summary(title, verdict, data, {}, text.rename_axis(None), notes)

    def panels(self) -> list[Panel]:
        """Give the sections of the report."""
        data, table, active = self._figures, self._ranked, self._active
        per_year, comparable = data["periods_per_year"], comparable_returns(data, self._tables)
        errors = active.groupby(active.index.year.rename("Year")).std() * per_year**0.5
        grown = by_year(comparable).rename_axis("Year")
        differences = grown.drop(columns=INDEX).sub(grown[INDEX], axis=0)
        axes = {"y": "Error a year", "y_format": ".1%"}
        grows = growth(data, comparable)
        return [
            Panel(
                "intervals",
                "Tracking error, with 95% intervals",
                _intervals(table[["tracking_error", "error_low", "error_high"]], "Error a year"),
                "Intervals that overlap are no sign of a tie, since all strategies share the days.",
            ),
            Panel(
                "behind",
                f"How far each is behind {table.index[0]}",
                _intervals(table[["behind", "behind_low", "behind_high"]][1:], "More error a year"),
                "Where an interval reaches zero, the lead could be luck.",
            ),
            Panel(
                "tracking_error",
                "Tracking error since the start",
                charts.lines(metrics.cumulative_error(active, per_year), **axes),
            ),
            Panel(
                "rolling_error",
                "Tracking error of the last three months",
                charts.lines(metrics.rolling_error(active, per_year), **axes),
            ),
            Panel(
                grows.name,
                grows.title,
                grows.content,
                f"{grows.note} The best tracker is the steadiest, not the highest.",
            ),
            Panel(
                "years", "Tracking error by year", formatted(errors, dict.fromkeys(errors, ".2%"))
            ),
            Panel(
                "differences",
                "Tracking difference by year",
                formatted(differences, dict.fromkeys(differences, "+.2%")),
                terms(data),
            ),
        ]

    @property
    def _active(self) -> pd.DataFrame:
        return self.returns.drop(columns=INDEX).sub(self.returns[INDEX], axis=0)

    @property
    def _ranked(self) -> pd.DataFrame:
        return self._results.sort_values("tracking_error", kind="stable")

    @cached_property
    def _results(self) -> pd.DataFrame:
        table = self._tables["results"].set_index("strategy")
        if "behind" in table:
            return table
        # A folder from release 0.1.0 has tests against the first strategy alone.
        errors = resampled_errors(self._active.to_numpy(), self._figures["periods_per_year"])
        return table.join(behind_winner(table["tracking_error"], errors))


def _intervals(table: pd.DataFrame, x: str) -> charts.Chart:
    """Draw each row's figure as a point, and its low and high as a bar through it."""
    value, low, high = table.to_numpy().T
    chart = charts.ranking(table.iloc[:, :1], x, ".2%", showlegend=False)
    del (points := chart["data"][0])["orientation"]
    points |= {
        "type": "scatter",
        "mode": "markers",
        "marker": {"size": 9},
        "error_x": {"array": high - value, "arrayminus": value - low},
        "text": [f"{a:z.2%} ({b:z.2%} to {c:z.2%})" for a, b, c in table.to_numpy()],
        "hovertemplate": "%{text}<extra></extra>",
    }
    chart["layout"]["xaxis"] |= {"rangemode": "tozero", "zerolinecolor": charts.GREY}
    return chart
