"""Faults that show in a single row: a repeated date, and a price of zero or less."""

import numpy as np

from hilotrack.core.arrays import Bools
from hilotrack.core.bars import Bars
from hilotrack.market.checks.findings import Findings, others

_PRICES = ("close", "adj_close", "open", "high", "low")
_PAYOUTS = ("dividend", "dividend_in_close", "capital_gain")


def priced_rows(bars: Bars, findings: Findings) -> Bars:
    """Keep the rows that have a close of either kind."""
    missing = np.isnan(bars.values["close"])
    if "adj_close" in bars.values:
        missing &= np.isnan(bars.values["adj_close"])
    if (zero := bars.values["close"] == 0).any() and (zero := zero & _idle(bars, findings)).any():
        detail = f"a close of zero counts as no price{others(zero.sum())}"
        findings.note(bars.days[zero.argmax()], bars.ticker, "gap", detail)
        missing |= zero
    return without(bars, missing) if missing.any() else bars


def _idle(bars: Bars, findings: Findings) -> Bools:
    """Mark the rows on which a close of zero would be a day without trades, not a total loss."""
    values, nothing = bars.values, np.zeros(len(bars.days))
    goes_on = np.logical_or.accumulate(values["close"][::-1] > 0)[::-1]
    traded = values.get("volume", nothing) > 0
    suspended = (values.get("prev_close", nothing) > 0) & ~traded
    return np.asarray(suspended | goes_on & (~traded | findings.trust_prices))


def without(bars: Bars, dropped: Bools) -> Bars:
    """Leave out rows. Their payouts and splits pass to the next row that stays."""
    kept = bars.take(~dropped)
    rows = np.flatnonzero(dropped)
    heirs = rows - np.arange(len(rows))
    rows, heirs = rows[heirs < len(kept.days)], heirs[heirs < len(kept.days)]
    for name in kept.values.keys() & {*_PAYOUTS, "split", "past_split"}:
        combine = np.add if name in _PAYOUTS else np.multiply
        given, column = bars.values[name][rows], kept.values[name]
        column[~(column > 0)] = combine.identity
        combine.at(column, heirs[given > 0], given[given > 0])
    return kept


def _single_rows(bars: Bars, findings: Findings) -> Bars:
    """Keep the last row of each date. Rows with different closes stop the run."""
    repeated = np.flatnonzero(bars.days[1:] == bars.days[:-1])
    if not len(repeated):
        return bars
    same = np.ones(len(repeated), dtype=bool)
    for name in bars.values.keys() & {"close", "adj_close"}:
        first, second = bars.values[name][repeated], bars.values[name][repeated + 1]
        same &= np.isclose(first, second, rtol=1e-6, atol=0, equal_nan=True)
    if same.all():
        detail = f"a row is there twice, and counts once{others(len(repeated))}"
        findings.note(bars.days[repeated[0]], bars.ticker, "duplicate", detail)
    else:
        differing = repeated[~same]
        detail = (
            f"has a duplicate row{others(len(differing))} with different values. "
            "Are these intraday bars, or two listings?"
        )
        live = differing.tolist() == [len(bars.days) - 2]  # a quote from before the close
        findings.stop(bars, differing[0], "duplicate", detail, trustable=live)
    dropped = np.zeros(len(bars.days), dtype=bool)
    dropped[repeated] = True
    # CRSP repeats a row for each payout of the day. The same payout twice is one.
    for name in bars.values.keys() & {*_PAYOUTS, "split", "past_split"}:
        column = bars.values[name] = bars.values[name].copy()
        column[repeated[column[repeated] == column[repeated + 1]]] = np.nan
    return without(bars, dropped)


def check_rows(bars: Bars, findings: Findings) -> Bars:
    """Give a copy in double precision, without the rows that later checks could not work on."""
    bars = _single_rows(bars, findings)
    wrong = np.zeros(len(bars.days), dtype=bool)
    for name in (name for name in _PRICES if name in bars.values):
        prices = bars.values[name]
        if not (prices <= 0).any():
            continue
        if len(rows := np.flatnonzero((prices < 0) & ~wrong)):
            hint = " Are these returns, not prices?" if len(rows) > len(prices) / 4 else ""
            detail = f"has a negative {name} ({prices[rows[0]]:.6g}){others(len(rows))}.{hint}"
            findings.stop(bars, rows[0], "negative price", detail, trustable=False)
            wrong[rows] = True
        if name.endswith("close") and len(rows := np.flatnonzero((prices == 0) & ~wrong)):
            wiped_out = findings.trust_prices and bool((bars.values["close"][rows] == 0).all())
            if name == "close" or not wiped_out:
                detail = (
                    f"has a {name} of zero{others(len(rows))}, which is a total loss. "
                    "If there was no price, leave the cell empty."
                )
                findings.stop(bars, rows[0], "zero price", detail, trustable=name == "close")
            wrong[rows] = not wiped_out
    bars = bars.take(~wrong if wrong.any() else slice(None))
    bars.values = {name: column.astype(float) for name, column in bars.values.items()}
    return bars
