"""The result of a rebalance, and its order ticket."""

from typing import Any

import pandas as pd

from hilotrack.core.results import Answer, Panel, Summary, formatted
from hilotrack.reports.like_for_like import estimate_note
from hilotrack.reports.panels.tax import ASSUMED, tax_figures, tax_panels
from hilotrack.reports.panels.ticket import ticket_panels
from hilotrack.reports.result import ExplainedResult
from hilotrack.reports.summary import NO_RANGES, WITHIN_LIMITS, counted, limits_answer, skill_figure


class Rebalance(ExplainedResult):
    """What `hilotrack.rebalance` gives."""

    @property
    def orders(self) -> pd.DataFrame:
        """The orders, sales first."""
        return self._tables["orders"].copy()

    @property
    def targets(self) -> pd.Series:
        """The strategy's weights, before rounding."""
        return self._tables["targets"].set_index("ticker")["weight"]

    @property
    def holdings(self) -> pd.Series:
        """Shares by ticker after the orders: the `holdings` of the next run."""
        return self._tables["holdings"].set_index("ticker")["shares"]

    @property
    def cash(self) -> float:
        """Cash after the orders and their fees."""
        return float(self._figures["cash_left"])

    def stored(self, name: str) -> pd.DataFrame | None:
        """Return one of the tables that the next run starts from, if this run has it."""
        return self._tables[name] if self._tables.has_now(name) else None

    def panels(self) -> list[Panel]:
        """Give the sections of the report, which follow the orders."""
        return [
            *tax_panels(self._figures, self._tables),
            *ticket_panels(self._figures, self._tables),
        ]

    def summary(self) -> Summary:
        """Give the order ticket."""
        data, sides = self._figures, self.orders["side"]
        before, after = (data[f"predicted_tracking_error_{when}"] for when in ("before", "after"))
        verdict = f"Orders: {(sides == 'sell').sum()} to sell, {(sides == 'buy').sum()} to buy."
        if not len(sides):
            verdict = "There is nothing to trade."
        elif data.get("closed"):
            verdict += " They close the account."
        elif before is not None and after is not None:
            verdict += f" Predicted tracking error goes from {before:.2%} to {after:.2%} a year."
        figures = {
            "Account value": f"{data['value']:,.2f}",
            "Cash before": f"{data['cash_before']:,.2f}",
            **{
                name.capitalize(): f"{data[name]:,.2f}"
                for name in ("deposit", "withdrawal")
                if data.get(name)
            },
            "Cash left": f"{data['cash_left']:,.2f}",
            "Fees": f"{data['fees']:,.2f}",
            "Turnover": f"{data['turnover']:.1%}, one way",
        }
        for when, error in (("before", before), ("after", after)):
            if error is not None:
                figures[f"Predicted error {when}"] = f"{error:.2%} a year"
        if data.get("next_period_error") is not None:
            figures["Next period's error"] = f"{data['next_period_error']:.2%} a year"
        if short := -sum(min(each["weight_after"], 0) for each in data["positions"]):
            figures["Short"] = f"{short:.1%} of the account"
        figures |= skill_figure(data, "transfer_coefficient") | tax_figures(data)
        orders = f"for {counted(len(sides), 'order')}"
        answers = [Answer("At what cost?", f"{figures['Fees']} in fees", orders, covers=("Fees",))]
        if after is not None:
            was = "" if before is None else f", from {before:.2%} before the orders"
            errors = "Predicted error before", "Predicted error after"
            how_well = f"Error of {after:.2%} a year", f"predicted{was}"
            answers.insert(0, Answer("How well?", *how_well, covers=errors))
        if counts := data.get("compliance"):
            answers.append(limits := limits_answer(counts, "after the orders"))
            if counts["checks"]:
                figures[WITHIN_LIMITS] = f"{limits.answer}, {limits.detail}"
        notes = [
            f"{event.kind.capitalize()} {event.ticker}".strip() + f": {event.detail}"
            for event in self.events.itertuples()
        ]
        if "currency" in self.orders:
            notes.append(f"Prices are local. All other amounts are in {data['currency']}.")
        notes += [ASSUMED] * ("tax_saved" in data)
        notes += estimate_note(data, "the predicted error and any limit around the index rest")
        if not data["uses_ranges"]:
            notes.append(NO_RANGES)
        title = (
            f"{data['settings']['strategy']} on {data['market']}, at the closes of {data['date']}"
        )
        return Summary(
            title, verdict, data, figures, self._ticket(data["positions"]), notes, answers
        )

    def _ticket(self, positions: list[dict[str, Any]]) -> pd.DataFrame | None:
        if not positions:
            return None
        orders = self.orders.drop(columns="price").set_index("ticker")
        table = pd.DataFrame(positions).set_index("ticker").join(orders)
        table["side"] = table["side"].fillna(
            table["shares_before"].ne(0).map({True: "keep", False: "none"})
        )
        table = table.loc[[*orders.index, *table.index.difference(orders.index)]]
        table = table.rename(columns=lambda name: name.removeprefix("weight_").capitalize())
        specs = {"Side": "", "Shares": ",.12g", "Price": ",.2f"}
        if "Currency" in table:
            table["Currency"] = table["Currency"].fillna("")
            specs |= {"Price": ",.4f", "Currency": ""}
        specs |= {"Value": ",.2f", "Fee": ",.2f"}
        weights = dict.fromkeys(["Before", "Target", "After"], ".2%")
        return formatted(
            table, specs | weights | ({"Reason": ""} if "Reason" in table else {})
        ).rename_axis(None)
