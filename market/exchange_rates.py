"""The value of each currency in the account's, on each date, and prices converted at it.

A rate counts from its own date, and is carried over at most `MOST_DAYS_CARRIED` days.
"""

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
    pairs: dict[tuple[str, str], list[Quotes]] = {}
    for each in quotes:
        if len(rates := each.rates[: dates[-1]]):
            pairs.setdefault((each.base or base, each.currency), []).append(
                each._replace(rates=rates)
            )
    routes = _routes(account, pairs)
    if lacking := sorted({*currencies} - routes.keys()):
        given = listed((a + b for a, b in pairs), 12) or "none up to the last prices"
        raise InputError(
            f"No exchange rate leads from {lacking[0]} to {account}, for {dates[0]:%Y-%m-%d} or "
            f"later. The rates have {given}. Add it."
        )
    used = sorted({pair for currency in currencies for pair, _ in routes[currency]})
    days = dates
    for each in (each for pair in used for each in pairs[pair]):
        days = days.union(each.rates.index)
    carried = {pair: _carried(pair, pairs[pair], days, findings) for pair in used}
    values = pd.DataFrame(1.0, days, sorted(currencies))
    for currency in currencies:
        for pair, is_base in routes[currency]:
            values[currency] = (
                values[currency] * carried[pair] if is_base else values[currency] / carried[pair]
            )
    return values.rename_axis(index="date", columns="currency")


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


def _routes(
    account: str, pairs: Collection[tuple[str, str]]
) -> dict[str, list[tuple[tuple[str, str], bool]]]:
    """Return the fewest pairs from each currency to the account's, and which it is the base of."""
    routes: dict[str, list[tuple[tuple[str, str], bool]]] = {account: []}
    reached = [account]
    for known in reached:
        for pair in sorted(pairs):
            if known in pair and (other := pair[pair[0] == known]) not in routes:
                routes[other] = [*routes[known], (pair, other == pair[0])]
                reached.append(other)
    return routes


def _carried(
    pair: tuple[str, str], parts: Sequence[Quotes], days: pd.DatetimeIndex, findings: Findings
) -> pd.Series:
    """Join a pair's files, check them, and carry each rate over the days that lack one."""
    rates = pd.concat([each.rates for each in parts]).groupby(level=0).first()
    check_quotes(parts[0]._replace(rates=rates), pair[0], findings)
    return rates.reindex(days, method="ffill", tolerance=pd.Timedelta(days=MOST_DAYS_CARRIED))


def converted(market: Market, values: pd.DataFrame, index_currency: str) -> Market:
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
    return replace(market, **tables, fx=values[values.columns.intersection(currencies)])


def _require(rates: pd.Series, is_needed: pd.Series, market: Market) -> None:
    for date in rates.index[rates.isna() & is_needed][:1]:
        raise InputError(
            f"There is no exchange rate between {rates.name} and {market.currency} for "
            f"{date:%Y-%m-%d}, or the {MOST_DAYS_CARRIED} days before. Add it, or cut the prices "
            "to the dates that the rates cover."
        )
