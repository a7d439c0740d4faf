"""Each stock's currency, exchange and country.

A column of the prices comes first, then the user's groups, and then the ticker's suffix.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.currencies import distinct, major_currency
from hilotrack.core.errors import InputError, listed
from hilotrack.core.exchanges import EXCHANGES, country_name
from hilotrack.core.tickers import market_at, markets_of, require_matches
from hilotrack.market.checks.findings import Findings
from hilotrack.market.sources import Sources

_CODE = re.compile("[A-Z]{3}")
_LEAST_IN_HUNDREDTHS = 50
"""The median price of an exchange that quotes in pence or cents is far above this."""


def _currency(unit: str) -> str:
    return major_currency(unit) or unit.upper()


_CURRENCIES = {market: _currency(each.unit) for market, each in EXCHANGES.items()}
HOME_MARKETS = {code: market for market, code in reversed(_CURRENCIES.items()) if code != "EUR"}


class Listings(NamedTuple):
    """Mappings are by ticker."""

    currency: str | None
    """The account's, if it is known."""
    currencies: dict[str, str]
    """Empty unless some stock is in another currency than the account."""
    in_hundredths: set[str]
    """The stocks whose prices are still in pence or cents."""
    exchanges: dict[str, str]
    groups: dict[str, pd.Series]


def listings_of(sources: Sources, stocks: Mapping[str, Bars], findings: Findings) -> Listings:
    """Place each stock, and stop at one whose currency cannot be converted or is not known."""
    given = _matched(sources, list(stocks))
    units = given.pop("currency", {})
    stated = {ticker: _stated(bars, units.get(ticker), findings) for ticker, bars in stocks.items()}
    exchanges = _exchanges(stated, given.pop("exchange", {}), given.get("country", {}))
    hundredths = {
        t for t, unit in units.items() if major_currency(unit) and not stocks[t].currencies
    }
    if sources.fx is None:
        currency, currencies = _common(sources, stocks, stated, findings), {}
    else:
        currencies = {t: _settled(t, stated[t], exchanges[t]) for t in stocks}
        currency = _of_the_account(sources, currencies)
        by_suffix = [ticker for ticker in stocks if not stated[ticker]]
        hundredths |= _in_hundredths(by_suffix, exchanges, stocks, findings)
    if set(currencies.values()) == {currency}:
        currencies = {}

    countries = {t: EXCHANGES[m].country for t, m in exchanges.items() if m in EXCHANGES}
    if "country" in given or len(set(countries.values())) > 1:
        own = {ticker: country_name(name) for ticker, name in given.get("country", {}).items()}
        given["country"] = countries | own
    groups = {
        name: pd.Series(labels, dtype=str, name=name).sort_index().rename_axis("ticker")
        for name, labels in (given | {"currency": currencies}).items()
        if labels
    }
    return Listings(currency, currencies, hundredths, exchanges, groups)


def _matched(sources: Sources, tickers: list[str]) -> dict[str, dict[str, str]]:
    groups = sources.groups or {}
    names = [name for labels in groups.values() for name in labels.index]
    matches = require_matches(names, tickers, sources.names["groups"]) if groups else {}
    return {
        grouping: {matches[name]: label for name, label in labels.items() if name in matches}
        for grouping, labels in groups.items()
    }


def _stated(bars: Bars, in_groups: str | None, findings: Findings) -> str:
    """Return the currency, or the sign, that the files give a stock; "" if they give none."""
    found = sorted(distinct({*bars.currencies, *([_currency(in_groups)] if in_groups else [])}))
    if len(found) > 1:
        detail = f"is priced in the currency {found[0]}, but also in {found[1]}. Give it one."
        findings.stop(bars, 0, "currency", detail, trustable=False)
    return found[0] if found else ""


def _exchanges(
    stated: Mapping[str, str], named: Mapping[str, str], countries: Mapping[str, str]
) -> dict[str, str]:
    """Name each stock's market. One that is not known goes by whatever sets it apart."""
    marked = {ticker: markets_of(ticker) for ticker in stated}
    unmarked = "US" if any(marked.values()) else ""  # vendors mark every market but that one

    def exchange(ticker: str, currency: str) -> str:
        if ticker in named:
            return market_at(named[ticker]) or named[ticker]
        if markets := marked[ticker]:
            return next((each for each in markets if _CURRENCIES[each] == currency), markets[0])
        if currency in HOME_MARKETS:
            return HOME_MARKETS[currency]
        if ticker in countries:
            return market_at(countries[ticker]) or countries[ticker]
        return currency if _CODE.fullmatch(currency) else unmarked

    return {ticker: exchange(ticker, currency) for ticker, currency in stated.items()}


def _common(
    sources: Sources, stocks: Mapping[str, Bars], stated: Mapping[str, str], findings: Findings
) -> str | None:
    """Without exchange rates, all must be in one currency. Return it, if it is known."""
    counts = Counter(filter(None, stated.values()))
    if not (counts or sources.currency):
        return None
    main = sources.currency or max(sorted(distinct(counts)), key=lambda name: counts[name])
    example = "the account" if sources.currency else next(t for t in stated if stated[t] == main)
    found = [(stocks[ticker], {name} - {""}) for ticker, name in stated.items()]
    if sources.index is not None:
        found.append((sources.index, index_currencies(sources)))
    for bars, currencies in found:
        if len(bars.days) and (foreign := sorted(distinct({main, *currencies}) - {main})):
            detail = (
                f"is priced in the currency {foreign[0]}, but {example} is in {main}. Give "
                "exchange rates with --fx."
            )
            findings.stop(bars, 0, "currency", detail, trustable=bars is sources.index)
    return main if _CODE.fullmatch(main) else None


def index_currencies(sources: Sources) -> set[str]:
    """Return the currencies that the user, or else its file, gives the index."""
    if sources.index_currency:
        return {sources.index_currency}
    return set() if sources.index is None else set(sources.index.currencies)


def _settled(ticker: str, stated: str, exchange: str) -> str:
    """Return a stock's ISO code. A sign such as $ counts if its exchange's currency has it."""
    if _CODE.fullmatch(stated):
        return stated
    usual = _CURRENCIES.get(exchange, "USD" if stated == "$" else "")
    if not usual or distinct({usual, stated or usual}) != {usual}:
        raise InputError(
            f"The currency of {ticker} is not known, so its prices cannot be converted. Give the "
            "prices a column named currency, or give --groups a file of ticker and currency."
        )
    return usual


def _of_the_account(sources: Sources, currencies: Mapping[str, str]) -> str:
    if sources.currency:
        return sources.currency
    if len(found := set(currencies.values())) == 1:
        return found.pop()
    raise InputError(
        f"The stocks are in {listed(sorted(found), 10)}. Give the account's with --currency."
    )


def _in_hundredths(
    tickers: list[str], exchanges: Mapping[str, str], stocks: Mapping[str, Bars], findings: Findings
) -> set[str]:
    """Pick the stocks whose exchange quotes in hundredths, and check that their prices do."""
    found = set()
    for market in sorted({exchanges[ticker] for ticker in tickers}):
        if not major_currency(unit := EXCHANGES[market].unit):
            continue
        own = [stocks[t] for t in tickers if exchanges[t] == market and stocks[t].quoted]
        found |= {bars.ticker for bars in own}
        typical = pd.Series([pd.Series(bars.values["close"]).median() for bars in own]).median()
        names, major = listed(bars.ticker for bars in own), _currency(unit)
        remedy = f"State {unit} or {major} in a column named currency."
        if typical < _LEAST_IN_HUNDREDTHS:
            raise InputError(
                f"The exchange of {names} quotes in {unit}, but prices of about {typical:.3g} look "
                f"like {major}. {remedy}"
            )
        if own:
            detail = f"{names}: the prices are taken to be in {unit}, as at the exchange. {remedy}"
            findings.note(min(bars.days[0] for bars in own), "", "unit assumed", detail)
    return found
