"""An account's statement, as a result."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Answer, Panel, Summary, number_text, shown
from hilotrack.reports.like_for_like import estimate_note, leaves_out_dividends
from hilotrack.reports.panels import backtest_panels
from hilotrack.reports.panels.tax import ASSUMED
from hilotrack.reports.result import MeasuredResult

_MONEY = {
    "value_start": "Value at the start",
    "deposits": "Deposits",
    "withdrawals": "Withdrawals",
    "transfers": "Transfers in kind, net",
    "gain": "Gain, after fees",
    "value_end": "Value at the end",
    "dividends": "Dividends",
    "interest": "Interest",
    "fees": "Fees",
    "realised_short_term": "Realised, short term",
    "realised_long_term": "Realised, long term",
    "disallowed": "Losses disallowed",
}
_MOST_SALES = 200


class Statement(MeasuredResult):
    """What `Book.statement` gives. Its returns are for the whole period, and not for a year."""

    @property
    def values(self) -> pd.DataFrame:
        """The value, the cash and the flow at each close."""
        return self._tables["values"].set_index("date")

    @property
    def realised(self) -> pd.DataFrame:
        """Each lot that was sold in the period."""
        return self._tables["realised"].copy()

    def summary(self) -> Summary:
        """Give the value, the flows, the returns and the tax."""
        data = self._figures
        percent = {
            name: number_text(data[name], "+.2%") for name in ("return", "index_return", "gap")
        }
        money = {
            label: number_text(data[name], ",.2f")
            for name, label in _MONEY.items()
            if data[name] or name.startswith("value")
        }
        if saved := data["tax_saved"] or 0.0:
            money["Tax saved" if saved > 0 else "Tax on the gains"] = f"{abs(saved):,.2f}"
        figures = money | {
            "Return, time-weighted": percent["return"],
            "Return, money-weighted": number_text(data["money_weighted_return"], "+.2%"),
            "Index": percent["index_return"],
            "Gap to the index": percent["gap"],
        }
        notes = ["Returns are for the whole period, after fees and before tax."]
        if "tracking_error" in data:
            figures["Tracking error"] = f"{data['tracking_error']:.2%} a year"
            notes += estimate_note(data, "active weights and attribution rest")
        if leaves_out_dividends(data):
            notes.append("The index leaves dividends out, so the account's are part of the gap.")
        if saved > 0:
            notes.append(ASSUMED)
        verdict = (
            f"The account returned {percent['return']}, against {percent['index_return']} for the "
            f"index, and ended at {money['Value at the end']}."
        )
        answers = [
            Answer("Worth", money["Value at the end"], f"from {money['Value at the start']}"),
            Answer("Return", percent["return"], f"against {percent['index_return']} for the index"),
        ]
        title = f"Statement of {data['account']}, {data['first_day']} to {data['last_day']}"
        return Summary(title, verdict, data, figures, None, notes, answers)

    def panels(self) -> list[Panel]:
        """Give the sections of the report: the account's money, and then those of a backtest."""
        own = [replace(panel, chapter="Account") for panel in self._money_panels()]
        return [*own, *backtest_panels(self._figures, self._tables)]

    def _money_panels(self) -> Iterator[Panel]:
        values = self.values
        paid_in = self._figures["value_start"] + values["flow"].cumsum()
        lines = pd.DataFrame({"Value": values["value"], "Start, plus what was paid in": paid_in})
        chart = charts.lines(lines, y="Value", y_format=",.0f")
        yield Panel("value", "Value", chart, "The distance between the lines is the gain.")
        if len(sales := self.realised):
            table = shown(
                sales.set_index("ticker").head(_MOST_SALES),
                "Stock",
                date=("Sold", "%Y-%m-%d"),
                acquired=("Acquired", "%Y-%m-%d"),
                shares=("Shares", ",.12g"),
                gain=("Gain", "+z,.2f"),
                term=("Term", ""),
                disallowed=("Washed", ",.2f"),
            )
            note = (
                f"These are the first {_MOST_SALES} of {len(sales):,}; realised.csv has them all."
            )
            yield Panel("sales", "Realised gains", table, note if len(sales) > _MOST_SALES else "")
