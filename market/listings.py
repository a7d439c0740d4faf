"""Each stock's currency, exchange and country.

A column of the prices comes first, then the user's groups, and then the ticker's suffix.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.currencies import currency_of, distinct, major_currency, may_be_same
from hilotrack.core.errors import InputError, listed
from hilotrack.core.exchanges import EXCHANGES, country_name
from hilotrack.core.tickers import market_at, markets_of, require_matches
from hilotrack.market.checks.findings import Findings
from hilotrack.market.sources import Sources

_CODE = re.compile("[A-Z]{3}")
_SUFFIX = re.compile(r"(?i)\.(?![ABC]$)[A-Z]{1,3}$")
_YAHOOS_TOO = re.compile(r"(?i)\.(IS|AT|SE)$")
"""Bloomberg's codes that other vendors have for Istanbul, Athens and Riyadh."""
_ENOUGH_FOR_A_MEDIAN = 5
_LEAST_IN_HUNDREDTHS = 50
"""The median price of an exchange that quotes in pence or cents is far above this."""


_CURRENCIES = {market: currency_of(each.unit) for market, each in EXCHANGES.items()}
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
    named = given.pop("exchange", {})
    markets = _markets(stated, named, marks_america=sources.fx is not None)
    unitless = {t: units.get(t, "") for t, bars in stocks.items() if not bars.currencies}
    hundredths = {ticker for ticker, unit in unitless.items() if major_currency(unit)}
    if sources.fx is None:
        currency, currencies = _common(sources, stocks, stated, findings), {}
        _refuse_foreign_marks(sources.currency, {t: markets[t] for t in stocks if not stated[t]})
    else:
        _refuse_the_funds_currency(unitless, markets, sources.names["groups"])
        currencies = {t: _settled(t, stated[t], markets[t]) for t in stocks}
        currency = _of_the_account(sources, currencies)
        at_home = [t for t in unitless if _CURRENCIES.get(markets[t]) == currencies[t]]
        in_doubt = [stocks[t] for t in at_home if t not in hundredths and stocks[t].quoted]
        hundredths |= _in_hundredths(in_doubt, markets, units, findings)
    # A stock of no known market shares its calendar with those that have the same labels.
    exchanges = {
        t: markets[t] or named.get(t) or _of_country(given.get("country", {}).get(t), stated[t])
        for t in stocks
    }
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
    found = sorted(distinct({*bars.currencies, *([currency_of(in_groups)] if in_groups else [])}))
    if len(found) > 1:
        detail = f"is priced in the currency {found[0]}, but also in {found[1]}. Give it one."
        findings.stop(bars, 0, "currency", detail, trustable=False)
    return found[0] if found else ""


def _markets(
    stated: Mapping[str, str], named: Mapping[str, str], marks_america: bool
) -> dict[str, str]:
    """Return each stock's market, by its exchange's name, its suffix or its currency; or "".

    With `marks_america`, a bare ticker among marked ones is American, as vendors have it.
    """
    marks = {ticker: markets_of(ticker) for ticker in stated}
    styles = Counter((bool(usual), bool(other)) for usual, other in marks.values())
    is_bloomberg = styles[False, True] > styles[True, False]
    marked = {usual or other for usual, other in marks.values()} - {""}
    bare = "US" if marked and (marks_america or marked == {"US"}) else ""

    def market(ticker: str, currency: str) -> str:
        usual, other = marks[ticker]
        if ticker in named and (found := market_at(named[ticker])):
            return found
        is_others = is_bloomberg and not _YAHOOS_TOO.search(ticker)
        if other and not usual and (_CURRENCIES[other] == currency or (is_others and not currency)):
            return other
        if usual or _SUFFIX.search(ticker):
            return usual
        return HOME_MARKETS.get(currency, "") if _CODE.fullmatch(currency) else bare

    return {ticker: market(ticker, currency) for ticker, currency in stated.items()}


def _of_country(country: str | None, currency: str) -> str:
    if country:
        return market_at(country) or country
    return HOME_MARKETS.get(currency, currency) if _CODE.fullmatch(currency) else ""


def _refuse_foreign_marks(account: str | None, markets: Mapping[str, str]) -> None:
    for ticker, market in markets.items() if account else ():
        if _CURRENCIES.get(market, account) != account:
            raise InputError(
                f"By its exchange, {ticker} is in {_CURRENCIES[market]}, and the account is in "
                f"{account}. Give exchange rates with --fx. If the prices are converted already, "
                "leave out --currency."
            )


def _refuse_the_funds_currency(
    units: Mapping[str, str], markets: Mapping[str, str], name: str
) -> None:
    """A fund's list may give each holding the currency of the fund itself."""
    given = {unit for unit in units.values() if unit}
    usual = {_CURRENCIES.get(markets[ticker]) for ticker in units if units[ticker]} - {None}
    if len(given) == 1 and len(usual) > 1:
        raise InputError(
            f"{name} gives every stock the currency {given.pop()}, but their exchanges have "
            f"{len(usual)} currencies. Give that of each stock's prices, or remove the column."
        )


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
    if not usual or not may_be_same(stated, usual):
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
    stocks: Sequence[Bars], markets: Mapping[str, str], units: Mapping[str, str], findings: Findings
) -> set[str]:
    """Pick the stocks whose exchange quotes in hundredths, and whose prices do too.

    A list of a fund's holdings says pounds for London, so `units` settle it only for low prices.
    """
    found = set()
    for market in sorted({markets[bars.ticker] for bars in stocks}):
        if not (major := major_currency(unit := EXCHANGES[market].unit)):
            continue
        own = [bars for bars in stocks if markets[bars.ticker] == market]
        typical = pd.Series([pd.Series(bars.values["close"]).median() for bars in own]).median()
        is_low, says_major = typical < _LEAST_IN_HUNDREDTHS, all(b.ticker in units for b in own)
        if is_low and says_major:
            continue
        names = listed(bars.ticker for bars in own)
        remedy = f"Give the prices a column named currency, with {unit} or {major}."
        if is_low or (says_major and len(own) < _ENOUGH_FOR_A_MEDIAN):
            raise InputError(
                f"The exchange of {names} quotes in {unit}, but prices of about {typical:.3g} may "
                f"be in {major}. {remedy}"
            )
        detail = f"{names}: the prices are taken to be in {unit}, as at the exchange. {remedy}"
        findings.note(min(bars.days[0] for bars in own), "", "unit assumed", detail)
        found |= {bars.ticker for bars in own}
    return found
