"""A backtest's figures, put in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hilotrack.core.events import describe_counts
from hilotrack.core.results import Answer, Summary, shown
from hilotrack.market.frequency import period_name
from hilotrack.reports.like_for_like import estimate_note, kind_note, leaves_out_dividends
from hilotrack.reports.panels.tax import ASSUMED, tax_figures

WITHIN_LIMITS = "Within the limits"
NO_RANGES = "The stocks or the index have no highs and lows, so closes stand in for them."
_DIFFERENT_HOURS = (
    "The exchanges and the exchange rates do not all close at one time, or on the same days. That "
    "adds daily gaps which the next day undoes, so the weekly error says more about a lasting one."
)
_TIMING = {
    "return": ("Return a year", ".2%"),
    "volatility": ("Volatility a year", ".2%"),
    "sharpe_ratio": ("Sharpe ratio", ".2f"),
    "max_drawdown": ("Worst drawdown", ".1%"),
    "certainty_equivalent": ("Certainty equivalent a year", ".2%"),
}


def limits_answer(counts: Mapping[str, int], when: str) -> Answer:
    """Say whether the limits held."""
    answer = Answer("Within the limits?", "None were set", covers=(WITHIN_LIMITS,))
    limits, breaches = counted(counts["limits"], "limit"), counts["breaches"]
    if breaches:
        detail = f"in {counted(counts['checks'], 'check')} of {limits} {when}"
        found = f"No: {counted(breaches, 'breach', 'es')}"
        return answer._replace(answer=found, detail=detail, warning=True)
    return (
        answer._replace(answer="Yes", detail=f"{limits} held {when}")
        if counts["checks"]
        else answer
    )


def counted(count: int, noun: str, ending: str = "s") -> str:
    """Put a number before a noun."""
    return f"{count:,} {noun}{ending * (count != 1)}"


def skill_figure(data: Mapping[str, Any], name: str) -> dict[str, str]:
    """Label one of the figures that judge views, if it is known."""
    value = data.get(name)
    return {} if value is None else {name.replace("_", " ").capitalize(): f"{value:z.2f}"}


def backtest_summary(data: dict[str, Any]) -> Summary:
    """Word the content of `summary.json`. Older folders, and users' portfolios, have less of it."""
    verdict = (
        f"{counted(data['most_stocks'], 'stock')} tracked the index with an error of "
        f"{data['tracking_error']:.2%} a year, trading {data['turnover']:.0%} of the portfolio "
        "a year."
    )
    if data.get("information_coefficient") is not None and data["information_ratio"] is not None:
        verdict += f" The views gave an information ratio of {data['information_ratio']:z.2f}."
    table = None
    if timing := data.get("timing"):
        ours, theirs = timing["portfolio"], timing["index"]
        verdict = (
            f"Timing gave a certainty equivalent of {ours['certainty_equivalent']:z.2%} a year, "
            f"against {theirs['certainty_equivalent']:z.2%} for holding the index."
        )
        if data["dividend_part"] is not None and data.get("index_kind") != "total":
            verdict += f" Dividends, which a price index lacks, gave {data['dividend_part']:.2%}."
        table = shown(pd.DataFrame(timing).T, "", **_TIMING).rename_axis(None)
    figures = _figures(data)
    answers = [
        Answer(
            "How well?",
            f"Error of {figures['Tracking error']}",
            f"Tracking difference {figures['Tracking difference']}",
            covers=("Tracking error", "Tracking difference"),
        ),
        Answer(
            "At what cost?",
            figures["Costs"],
            f"Turnover {figures['Turnover']}",
            covers=("Costs", "Turnover"),
        ),
    ]
    if counts := data.get("compliance"):
        answers.append(limits := limits_answer(counts, "after each trade"))
        if counts["checks"]:
            figures[WITHIN_LIMITS] = f"{limits.answer}, {limits.detail}"
    name = "walk forward" if "walk_forward" in data else data["settings"]["strategy"]
    title = f"{name} on {data['market']}, {data['start']} to {data['end']}"
    return Summary(title, verdict, data, figures, table, _notes(data), answers)


def _figures(data: dict[str, Any]) -> dict[str, str]:
    inside, period = data.get("in_sample"), period_name(data["periods_per_year"])
    figures = {"Tracking error": f"{data['tracking_error']:.2%} a year"}
    if data.get("weekly_tracking_error") is not None:
        figures["Weekly tracking error"] = f"{data['weekly_tracking_error']:.2%} a year"
    if inside:
        figures["Predicted error"] = f"{data['predicted_tracking_error']:.2%} a year"
        figures["In-sample error"] = f"{inside['tracking_error']:.2%} a year"
    for name in ("mad", "rms"):
        fitted = f" (in sample {1e4 * inside[name]:.1f})" if inside else ""
        figures[name.upper()] = f"{1e4 * data[name]:.1f} bp a {period}{fitted}"
    figures["Tracking difference"] = f"{data['tracking_difference']:+z.2%} a year"
    if data["dividend_part"] is not None:
        label = "Dividends, on top" if leaves_out_dividends(data) else "Dividends, included"
        figures[label] = f"{data['dividend_part']:+z.2%} a year"
    short = f", with {data['short']:.1%} short" if data["short"] else ""
    if "information_coefficient" in data:
        for name in ("information_ratio", "information_coefficient", "transfer_coefficient"):
            figures |= skill_figure(data, name)
    financing = {
        label: f"{1e4 * data[name]:z.1f} bp a year"
        for name, label in (
            ("borrowing_fees", "Borrowing fees"),
            ("debit_interest", "Interest on debt"),
            ("withheld", "Tax withheld from dividends"),
        )
        if abs(data.get(name, 0)) >= 5e-6
    }
    return figures | {
        "Turnover": f"{data['turnover']:.0%} a year, one way",
        "Costs": f"{1e4 * data['costs']:z.1f} bp a year",
        **financing,
        "Invested": f"{data['invested']:z.1%}{short}",
        **tax_figures(data),
    }


def _notes(data: dict[str, Any]) -> list[str]:
    settings, period, notes = data["settings"], period_name(data["periods_per_year"]), []
    if walk := data.get("walk_forward"):
        notes.append(
            f"Each of {counted(data['windows'], 'decision')} followed the best so far of "
            f"{counted(walk['settings'], 'setting')}, by {walk['by']}, with "
            f"{counted(walk['changes'], 'change')}. The last was {walk['last']}."
        )
    elif hold := settings.get("hold"):
        notes.append(
            f"{counted(data['windows'], 'window')}: fit on {counted(settings['train'], period)}, "
            f"hold {counted(hold, period) if isinstance(hold, int) else f'a {hold}'}, "
            f"lag {counted(settings['lag'], period)}, costs {settings['cost_bps']:g} bp."
        )
    weekly_error = data.get("weekly_tracking_error")
    if weekly_error is not None and weekly_error < data["tracking_error"]:
        notes.append(_DIFFERENT_HOURS)
    if data.get("currency"):
        notes.append(f"Returns and amounts are in {data['currency']}.")
    notes += kind_note(data) + [ASSUMED] * ("tax_saved" in data)
    notes += estimate_note(data, "active weights, attribution and any limit around the index rest")
    notes.append(f"Events: {describe_counts(data['events'])}.")
    if not data["uses_ranges"]:
        notes.append(NO_RANGES)
    if "survivorship" in data["events"]:
        notes.append("Stocks that left the index are missing, which flatters returns.")
    return notes
