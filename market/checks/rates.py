"""Exchange rates that are upside down or misprinted, and an index in another currency."""

import numpy as np
import pandas as pd

from hilotrack.core.currencies import Quotes
from hilotrack.core.errors import InputError
from hilotrack.market.checks.findings import DataFault, Findings
from hilotrack.market.frequency import periods_per_year
from hilotrack.market.market import Market

_SINCE = pd.Timestamp("2003-01-01")
_RANGES = {
    "USD": """
        AED 3.6 3.7, ARS 2.7 9999, AUD 0.9 1.85, BGN 1.2 2.1, BRL 1.5 7, CAD 0.9 1.6, CHF 0.7 1.45,
        CLP 425 1100, CNY 6 8.3, COP 1650 5200, CZK 14 31, DKK 4.6 7.9, EGP 5 60, EUR 0.62 1.05,
        GBP 0.47 0.97, HKD 7.7 7.9, HUF 140 450, IDR 8100 18000, ILS 2.9 5, INR 39 100, ISK 58 150,
        JPY 75 170, KRW 890 1600, KWD 0.26 0.31, MXN 9.8 26, MYR 2.9 4.8, NOK 4.9 12, NZD 1.1 2.05,
        PEN 2.5 4.2, PHP 40 63, PLN 2 5.1, QAR 3.6 3.7, RON 2 5.2, RUB 23 140, SAR 3.7 3.8,
        SEK 5.8 11.5, SGD 1.19 1.8, THB 28 44, TRY 1.1 99, TWD 27 36, USD 1 1, ZAR 5.6 20""",
    "EUR": "CHF 0.85 1.7, DKK 7.4 7.5, GBP 0.64 0.99, NOK 7.2 13.2, SEK 8.1 12.1",
}
"""The least and the most of each currency that one dollar or euro has bought since `_SINCE`."""
_USUAL = {
    (base, currency): (float(least), float(most))
    for base, text in _RANGES.items()
    for currency, least, most in map(str.split, text.split(","))
}
_LARGE_MOVE, _FLIP = np.log(1.5), np.log(1.04)
_LEAST_WEEKS, _FAR_BETTER = 26, 0.7


def check_quotes(quotes: Quotes, base: str, findings: Findings) -> None:
    """Stop at a rate that is not positive, is the inverse of a usual one, or jumps."""
    rates, currency = quotes.rates, quotes.currency

    def stop(rows: pd.Series, kind: str, detail: str, trustable: bool) -> None:
        for date, rate in rates[rows][:1].items():
            text = f"on {date:%Y-%m-%d}, {rate:g} {currency} for one {base} {detail}"
            findings.add(DataFault(date, "", kind, text, quotes.origin, trustable))

    if (rates <= 0).any():
        stop(rates <= 0, "bad rate", "is no exchange rate.", trustable=False)
        return
    least, most = _usual(base, currency)
    is_inverted = ~rates.between(least, most) & (1 / rates).between(least, most)
    is_inverted &= rates.index >= _SINCE
    advice = f"seems inverted. If those are {base} for one {currency}, name them {currency}{base}."
    # Two currencies near parity may really cross it, so a pair that is named can be vouched for.
    may_cross = bool(quotes.base) and rates[is_inverted].between(0.8, 1.25).all()
    stop(is_inverted, "inverted rate", advice, may_cross)
    if is_inverted.any():
        return
    logs = np.log(rates)
    moves = logs.diff().abs()
    is_flipped = (moves > _FLIP) & ((logs + logs.shift()).abs() < moves / 8)
    is_flipped &= moves > 8 * moves.rolling(20, min_periods=5).median()
    stop(is_flipped, "inverted rate", "seems to be the inverse of the rate before.", True)
    stop(moves > _LARGE_MOVE, "bad rate", "is far from the rate before.", True)


def _usual(base: str, currency: str) -> tuple[float, float]:
    """Return the range of a pair. One that is not known may be anything."""
    if (base, currency) in _USUAL:
        return _USUAL[base, currency]
    if (currency, base) in _USUAL:
        least, most = _USUAL[currency, base]
        return 1 / most, 1 / least
    for third in ("EUR", "USD"):
        if (third, base) in _USUAL and (third, currency) in _USUAL:
            ours, theirs = _USUAL[third, currency], _USUAL[third, base]
            return ours[0] / theirs[1], ours[1] / theirs[0]
    return 0.0, np.inf


def check_index_currency(market: Market, values: pd.DataFrame, assumed: str, origin: str) -> None:
    """Stop if the index follows the stocks far better in another currency than is `assumed`.

    `values` has what each candidate is worth. Weekly returns are compared, since rates and closes
    are of different hours.
    """
    if len(market.dates) < _LEAST_WEEKS:
        return
    step = max(periods_per_year(market.dates) // 52, 1)
    index, stocks, rates = (
        np.log(levels.where(levels > 0).iloc[::step]).diff().iloc[1:]
        for levels in (market.index["close"], market.adjusted, values)
    )
    average = stocks.clip(-0.5, 0.5).mean(axis=1)

    def misfit(returns: pd.Series) -> float:
        return float(returns.var() * (1 - returns.corr(average) ** 2))

    known = rates.dropna(axis=1, thresh=_LEAST_WEEKS)
    level = index - known.get(assumed, 0.0)
    misfits = pd.Series({name: misfit(level + moves) for name, moves in known.items()}, dtype=float)
    if misfits.min() < _FAR_BETTER * misfit(index):
        raise InputError(
            f"{origin}: the index follows the stocks as if it were in {misfits.idxmin()}, and not "
            f"in {assumed}. Give its currency with --index-currency."
        )
