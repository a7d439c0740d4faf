"""The value of each currency in the account's, on each date, and prices converted at it.

A rate counts from its own date, and is carried over at most `MOST_DAYS_CARRIED` days.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hilotrack.core.currencies import Quotes
from hilotrack.core.errors import InputError, listed
from hilotrack.market.checks.findings import Findings
from hilotrack.market.checks.rates import check_quotes
from hilotrack.market.history import MOST_DAYS_CARRIED
from hilotrack.market.market import Market

_MANY_CURRENCIES = 15
_MOST_STEPS = 3
"""Of a cross rate: from a currency through two others to the account's."""


def values_in(
    account: str,
    currencies: Collection[str],
    quotes: Sequence[Quotes],
    dates: pd.DatetimeIndex,
    findings: Findings,
) -> pd.DataFrame:
    """Return what one unit of each currency is worth, on `dates` and on any earlier ones.

    A rate that no file gives is derived through other currencies. One that is too old is NaN.
    """
    base = _unstated_base(account, quotes)
    pairs: dict[tuple[str, str], list[Quotes]] = defaultdict(list)
    for each in quotes:
        if len(rates := each.rates[: dates[-1]]) and each.currency != (each.base or base):
            pairs[each.base or base, each.currency].append(each._replace(rates=rates))
    if base == account != "EUR" and (bare := next((q for q in quotes if not q.base), None)):
        detail = f"The rates of {bare.origin} are taken to be units for one {account}."
        findings.note(dates[0].to_datetime64(), "", "unit assumed", detail)
    counts = Counter(currency for pair in pairs for currency in pair)
    relevant = {account, *currencies, *(currency for currency in counts if counts[currency] > 1)}
    used = sorted((p for p in pairs if relevant.issuperset(p)), key=lambda p: (account not in p, p))
    days = dates
    for each in (each for pair in used for each in pairs[pair]):
        days = days.union(each.rates.index)
    carried = {pair: _carried(pair[0], pairs[pair], days, dates[0], findings) for pair in used}

    values = pd.DataFrame(np.nan, days.rename("date"), pd.Index(sorted(relevant), name="currency"))
    values[account] = 1.0
    for _ in range(_MOST_STEPS):
        for (one, other), rates in carried.items():
            values[other] = values[other].fillna(values[one] / rates)
            values[one] = values[one].fillna(values[other] * rates)
    for currency in sorted(
        c for c in currencies if values[c].isna().all() and not findings.problems
    ):
        given = listed((one + other for one, other in pairs), 12) or "none up to the last prices"
        raise InputError(
            f"No exchange rate leads from {currency} to {account}, for {dates[0]:%Y-%m-%d} or "
            f"later. The rates have {given}. Add it."
        )
    return values[sorted(currencies)]


def _unstated_base(account: str, quotes: Sequence[Quotes]) -> str:
    """Find the base of the columns that name only one currency, as the ECB's do."""
    bare = {each.currency: each for each in quotes if not each.base}
    for currency, each in bare.items():
        if len(each.rates) and (each.rates == 1).all():
            return currency
    if account not in bare and len(bare) < _MANY_CURRENCIES:
        return account
    for base in ("EUR", "USD", account):
        if base not in bare:
            return base
    raise InputError(
        f"{bare[account].origin} does not show which currency its rates are against. Name each "
        "like EURUSD, for the dollars that one euro buys."
    )


def _carried(
    base: str,
    parts: Sequence[Quotes],
    days: pd.DatetimeIndex,
    first: pd.Timestamp,
    findings: Findings,
) -> pd.Series:
    """Join a pair's files, check the rates that count from `first` on, and carry each forward."""
    rates = pd.concat([each.rates for each in parts]).groupby(level=0).first()
    longest = pd.Timedelta(days=MOST_DAYS_CARRIED)
    check_quotes(parts[0]._replace(rates=rates[first - longest :]), base, findings)
    return rates[rates > 0].reindex(days, method="ffill", tolerance=longest)


def converted(
    market: Market, values: pd.DataFrame, index_currency: str, has_local_caps: bool = False
) -> Market:
    """Convert all but the closes at which orders are priced. `values` come from `values_in`."""
    rates = values.reindex(market.dates)
    tables = {"index": market.index}
    if index_currency in rates:
        _require(rates[index_currency], market.index["close"].notna(), market)
        tables["index"] = market.index.mul(rates[index_currency], axis=0)
    if (currencies := market.groups.get("currency")) is None:
        return replace(market, **tables)
    for currency in rates.columns.intersection(currencies):
        own = currencies.index[currencies == currency]
        _require(rates[currency], market.close[own].notna().any(axis=1), market)
    by_stock = rates.reindex(columns=currencies[market.tickers], fill_value=1.0).to_numpy()
    for name in ("adjusted", "open", "high", "low"):
        if (table := getattr(market, name)) is not None:
            tables[name] = table * np.asfortranarray(by_stock)
    if has_local_caps and (caps := market.index_weights) is not None:
        rows = np.maximum(market.dates.searchsorted(caps.index, side="right") - 1, 0)
        tables["index_weights"] = caps * pd.DataFrame(by_stock).ffill().bfill().to_numpy()[rows]
    return replace(market, **tables, fx=values[values.columns.intersection(currencies)])


def _require(rates: pd.Series, is_needed: pd.Series, market: Market) -> None:
    for date in rates.index[rates.isna() & is_needed][:1]:
        raise InputError(
            f"There is no exchange rate between {rates.name} and {market.currency} for "
            f"{date:%Y-%m-%d}, or the {MOST_DAYS_CARRIED} days before. Add it, or cut the prices "
            "to the dates that the rates cover."
        )
