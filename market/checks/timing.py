"""Whether the index belongs to the stocks, and whether all are dated alike."""

from collections.abc import Mapping

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.bars import Bars
from hilotrack.market.checks.findings import DataFault, Findings, stamp

_BLOCK = 125
_LAGS = (0, -1, 1)
_CLEARLY_BETTER = 0.3
"""How much a shift must add to the index's correlation with its stocks."""


def check_timing(
    index: Bars,
    origins: Mapping[str, str],
    adjusted: Floats,
    findings: Findings,
    spans_time_zones: bool,
) -> None:
    """Compare the index with the stocks, as dated and shifted. `origins` has each stock's file.

    Across time zones a stock rightly follows the day before, so only the index is judged.
    """
    if len(index.days) < 22:
        return
    own = np.diff(np.log(index.values["adj_close"]))
    centred = np.clip(own, -0.3, 0.3) - np.median(own)
    shifted = np.stack([np.roll(centred, lag) for lag in _LAGS], axis=1)
    total, count, fits, spans = np.zeros(len(own)), np.zeros(len(own)), [], []
    for part in np.array_split(adjusted, len(adjusted) // 16 + 1):
        with np.errstate(divide="ignore", invalid="ignore"):
            moves = np.clip(part[:, 1:] / part[:, :-1] - 1, -0.3, 0.3)
        known = ~np.isnan(moves)
        moves[~known] = 0
        total += moves.sum(axis=0)
        count += known.sum(axis=0)
        sizes = np.sqrt(np.einsum("ij,ij->i", moves, moves) * (known @ centred**2))
        fits.append(moves @ shifted / np.maximum(sizes, 1e-12)[:, None])
        spans.append(known.sum(axis=1))
    if (
        not _index_fits(index, own, total / np.maximum(count, 1), count, findings)
        or spans_time_zones
    ):
        return
    for ticker, fit, span in zip(origins, np.vstack(fits), np.hstack(spans), strict=True):
        best = fit.argmax()
        if span >= _BLOCK and fit[best] > max(0.3, 5 / np.sqrt(span), fit[0] + 0.25):
            detail = (
                f"and after is dated a day too {'late' if _LAGS[best] > 0 else 'early'}. Its "
                f"correlation with the index is {fit[0]:.2f} as dated, and {fit[best]:.2f} when "
                "shifted. Was it converted to another time zone, or does it trade in one?"
            )
            findings.add(DataFault(stamp(index.days[0]), ticker, "dates", detail, origins[ticker]))


def _index_fits(
    index: Bars, own: Floats, average: Floats, count: Floats, findings: Findings
) -> bool:
    """Check the index against the average stock, and tell whether it is dated as that is."""
    if (apart := (np.abs(np.expm1(own) - average) > 0.2) & (count >= 10)).any():
        day = apart.argmax()
        detail = f"moves {np.expm1(own[day]):+.1%}, but its stocks {average[day]:+.1%} on average."
        findings.stop(index, day + 1, "bad price", detail)
    own = np.clip(own, -0.3, 0.3)
    days = np.arange(len(own))
    for block in [days, *np.array_split(days, max(len(own) // _BLOCK, 1))]:
        fits = {0: correlation(own[block], average[block], 0)}
        if fits[0] + _CLEARLY_BETTER >= 1:
            continue
        fits |= {lag: correlation(own[block], average[block], lag) for lag in (-1, 1, -2, 2)}
        lag = max(fits, key=lambda lag: fits[lag])
        if fits[lag] > max(0.6, 4 / np.sqrt(len(block)), fits[0] + _CLEARLY_BETTER):
            detail = (
                f"the index is dated {'a day' if abs(lag) == 1 else 'two days'} too "
                f"{'late' if lag > 0 else 'early'} between {index.days[block[0]]} and "
                f"{index.days[block[-1] + 1]}. Its correlation with the stocks is {fits[0]:.2f} as "
                f"dated, and {fits[lag]:.2f} when shifted. Was it converted to another time zone?"
            )
            findings.add(
                DataFault(stamp(index.days[block[0]]), "", "index dates", detail, index.origin)
            )
            return False
    if len(own) >= _BLOCK and (fit := correlation(own, average, 0)) < 0.3:
        detail = f"its correlation with the average stock is only {fit:.2f}. Is it the right index?"
        findings.note(index.days[0], "", "unrelated index", detail)
    return True


def correlation(index: Floats, stocks: Floats, lag: int) -> float:
    """Correlate the stocks with the index `lag` days later."""
    first, second = (index[lag:], stocks) if lag >= 0 else (index, stocks[-lag:])
    size = len(index) - abs(lag)
    first, second = first[:size] - first[:size].mean(), second[:size] - second[:size].mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1))
