"""One instrument on its own, adjusted and checked as a stock in a market is."""

import numpy as np
import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.market.checks.adjusting import adjust
from hilotrack.market.checks.factors import Calendars
from hilotrack.market.checks.findings import Findings, others
from hilotrack.market.checks.jumps import check_jumps
from hilotrack.market.checks.ranges import cut_spikes


def checked_prices(
    table: pd.DataFrame, name: str, trust_prices: bool, by_ratios: bool = True
) -> tuple[pd.DataFrame, list[Event]]:
    """Give `close`, and any `high` and `low`, adjusted for dividends and splits.

    `table` comes from `read_bars`. Without `by_ratios`, large moves are not judged: near zero, a
    ratio of prices shows nothing.
    """
    days = table.index.to_numpy().astype("M8[D]")
    values = {field: column.to_numpy(copy=True) for field, column in table.items()}
    bars, findings = Bars("the price", name, days, values), Findings(trust_prices)
    weekdays = np.union1d(days, pd.bdate_range(days[0], days[-1]).to_numpy().astype("M8[D]"))
    adjust(bars, [], Calendars(weekdays, weekdays), findings)
    values = bars.values
    close, bounds = values["close"], ["high", "low"] if {"high", "low"} <= values.keys() else []
    if bounds:
        _drop_bad_ranges(bars, findings)
    if by_ratios and (close > 0).all():
        if bounds and not trust_prices:
            opens = np.where(values.get("open", close) > 0, values.get("open", close), close)
            cut_spikes(bars, opens, values["high"], values["low"], findings)
        check_jumps(bars, np.arange(len(days)), np.zeros(len(days)), findings)
    if problems := findings.problems:
        raise InputError(
            f"{problems[0]}{others(len(problems))}\nCorrect the data, give adjusted closes, avoid "
            "the day with --since or --end, or give --trust-prices if the prices are right."
        )
    factor = np.divide(values["adj_close"], close, out=np.ones(len(close)), where=close != 0)
    prices = pd.DataFrame({field: values[field] * factor for field in ["close", *bounds]})
    return prices.set_axis(table.index), [event._replace(ticker="") for event in findings.events]


def _drop_bad_ranges(bars: Bars, findings: Findings) -> None:
    close, high, low = (bars.values[field] for field in ("close", "high", "low"))
    if (crossed := low > high).mean() > 0.1:
        row = crossed.argmax()
        raise InputError(
            f"{bars.origin}: {bars.days[row]} has a low ({low[row]:g}) above its high "
            f"({high[row]:g}), as do many other days. Are the two columns swapped?"
        )
    # Vendors write 0 for a bound that they lack.
    wrong = crossed | ((low == 0) | (high == 0)) & (close != 0)
    for day in bars.days[wrong]:
        findings.note(day, bars.ticker, "bad range", "Only the close is used.")
    high[wrong] = low[wrong] = np.nan
    # Bounds that are not adjusted as the close is would make every range huge.
    apart = np.maximum(close - high, low - close) > 0.1 * np.abs(close)
    if apart.sum() >= 10 and apart.mean() > 0.05:
        row = apart.argmax()
        detail = (
            f"has a close ({close[row]:.6g}) outside its range ({low[row]:.6g} to "
            f"{high[row]:.6g}){others(apart.sum())}. Is the close adjusted, but not the range?"
        )
        findings.stop(bars, row, "close outside range", detail)
