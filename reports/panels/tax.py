"""What a backtest or an order ticket says about tax."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from hilotrack.core import charts
from hilotrack.core.results import Panel, shown

ASSUMED = (
    "Tax saved assumes other gains to set the losses against. Most of it is only deferred, since a "
    "harvested loss lowers the cost of what is held. This is not tax advice."
)
_MONEY, _MOST_LOTS = "z,.0f", 200


def tax_figures(data: Mapping[str, Any]) -> dict[str, str]:
    """Give the lines of a summary, if its run was under tax."""
    if "tax_on_sales" not in data:
        return {}
    lines = {}
    if data["kind"] == "backtest":
        for name, label in (
            ("tax_saved", "Tax saved"),
            ("tax_saved_after_liquidation", "After liquidation"),
        ):
            blind = data.get("ignoring_tax")
            beside = f" (ignoring tax: {blind[name]:+z.2%})" if blind else ""
            lines[label] = f"{data[name]:+z.2%} a year{beside}"
    else:
        lines["Tax on these sales"] = f"{data['tax_on_sales']:+{_MONEY}}"
    for state in ("realised", "unrealised"):
        short, long = data[f"{state}_short_term"], data[f"{state}_long_term"]
        lines[f"{state.capitalize()} gains"] = (
            f"{short:+{_MONEY}} short term, {long:+{_MONEY}} long term"
        )
    if data["gain_budget_left"] is not None:
        lines["Gain budget left"] = f"{data['gain_budget_left']:{_MONEY}}"
    return lines


def tax_panels(figures: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Iterator[Panel]:
    """Yield a backtest's tax by year, or a ticket's sales by lot and its transition plan."""
    if "tax_years" not in tables:
        return
    if figures["kind"] == "backtest":
        columns = {
            "short_term_realised": ("Short-term result", _MONEY),
            "long_term_realised": ("Long-term result", _MONEY),
            "disallowed": ("Washed", _MONEY),
            "tax_saved_fraction": ("Tax saved", "+z.2%"),
            "ignoring_tax": ("Ignoring tax", "+z.2%"),
        }
        years = tables["tax_years"].set_index("year")
        table = shown(years, "Year", **{name: columns[name] for name in columns if name in years})
        yield Panel("tax", "Tax by year", table, f"Tax saved is a share of the account. {ASSUMED}")
    elif len(sales := tables["realised"]):
        sales = sales.set_index("ticker").head(_MOST_LOTS)
        table = shown(
            sales,
            "Stock",
            acquired=("Acquired", "%Y-%m-%d"),
            shares=("Shares", ",.12g"),
            gain=("Gain", "+z,.2f"),
            term=("Term", ""),
            disallowed=("Washed", ",.2f"),
        )
        note = "Tell the broker to sell these lots. realised.csv lists them all."
        yield Panel("sales", "Sales by lot", table, note)
    if len(blocked := tables["blocked"]):
        table = shown(blocked.set_index("ticker"), "Stock", until=("Last day", "%Y-%m-%d"))
        yield Panel("blocked", "Not to be bought, in any of the owner's accounts", table)
    if "transition" in tables:
        yield from _transition(tables["transition"])


def _transition(plan: pd.DataFrame) -> Iterator[Panel]:
    points = charts.trace(
        plan.set_index("tax")["predicted_tracking_error"].rename("Plan"),
        mode="lines+markers",
        text=[f"{value:,.0f}" for value in plan["tracking_aversion"]],
        hovertemplate="tracking_aversion %{text}<br>tax %{x:,.0f}, error %{y:.2%}<extra></extra>",
    )
    axes: dict[str, Any] = {"x": "Tax paid", "y": "Predicted error a year", "y_format": ".1%"}
    note = "To follow a plan, run again with its tracking_aversion."
    yield Panel("transition", "Tax against tracking error", charts.chart([points], **axes), note)
    table = shown(
        plan.set_index(plan["tracking_aversion"].map("{:,.0f}".format)),
        "tracking_aversion",
        tax=("Tax paid", _MONEY),
        realised_gain=("Gain realised", _MONEY),
        predicted_tracking_error=("Error a year", ".2%"),
        turnover=("Turnover", ".0%"),
    )
    yield Panel("plans", "Transition plans", table)
