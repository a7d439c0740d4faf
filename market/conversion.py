"""A market that was read with exchange rates, brought into the account's currency."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from hilotrack.core.currencies import Quotes, distinct, may_be_same
from hilotrack.core.errors import InputError
from hilotrack.core.tickers import match_tickers
from hilotrack.market.checks.findings import Findings
from hilotrack.market.checks.rates import check_index_currency
from hilotrack.market.exchange_rates import converted, values_in
from hilotrack.market.frequency import periods_per_year
from hilotrack.market.listings import index_currencies
from hilotrack.market.market import Market
from hilotrack.market.sources import Sources

_USUAL_FOR_AN_INDEX = ("USD", "EUR", "GBP")


def in_one_currency(market: Market, sources: Sources, findings: Findings) -> Market:
    """An index of no stated currency is in its stocks' if they share one, or in the account's."""
    assert sources.fx is not None and market.currency is not None
    account, of_stocks = market.currency, set(market.groups.get("currency", ()))
    stated = distinct({*index_currencies(sources), *of_stocks, account}) & index_currencies(sources)
    of_index = min(stated or (of_stocks if len(of_stocks) == 1 else [account]))
    values = pd.DataFrame(index=market.dates)
    if foreign := (of_stocks | {of_index}) - {account}:
        _refuse_early_dates(market)
        values = values_in(account, foreign, sources.fx, market.dates, findings)
        if findings.problems:
            return market
        has_local_caps = len(of_stocks) > 1 and _has_local_caps(sources, market.groups["currency"])
        market = converted(market, values, of_index, has_local_caps)
    if sources.index is not None and not stated:
        candidates = _with_usual_ones(values.reindex(market.dates), account, sources.fx)
        check_index_currency(market, candidates, of_index, sources.index.origin)
    return replace(market, events=tuple(sorted(findings.events)))


def _with_usual_ones(values: pd.DataFrame, account: str, quotes: list[Quotes]) -> pd.DataFrame:
    for currency in sorted({*_USUAL_FOR_AN_INDEX} - {account, *values}):
        with suppress(InputError):  # the rates need not have it
            found = values_in(account, [currency], quotes, values.index, Findings())
            values[currency] = found[currency]
    return values.assign(**{account: 1.0})


def _has_local_caps(sources: Sources, own: pd.Series) -> bool:
    """Tell whether each market value is in its stock's `own` currency. If not, all share one."""
    if sources.market_caps is None:
        return False
    if sources.caps_currency is not None or sources.weighting != "caps":
        return sources.caps_currency in (None, "local")
    name = sources.names["market_caps"]
    tickers = match_tickers({ticker for ticker, _ in sources.caps_listed_in}, list(own.index))
    pairs = sorted((tickers[t], unit) for t, unit in sources.caps_listed_in if t in tickers)
    units = distinct({unit for _, unit in pairs})
    strays = [(ticker, unit) for ticker, unit in pairs if not may_be_same(unit, own[ticker])]
    # One sign, such as $, may fit stocks in several currencies.
    fits_either_way = not strays and len(units) < len({own[ticker] for ticker, _ in pairs})
    if not pairs or not all(unit for _, unit in pairs) or fits_either_way:
        raise InputError(
            f"{name} does not say which currency each market value is in. Give it a column named "
            "currency, with a code in each row, or give --caps-currency: local, or an ISO code."
        )
    if strays and len(units) > 1:
        ticker, unit = strays[0]
        raise InputError(
            f"{name} has {ticker} in {unit}, but its prices are in {own[ticker]}. Give each market "
            "value in its stock's currency, or all of them in one."
        )
    return not strays


def _refuse_early_dates(market: Market) -> None:
    """Vendors date a week or a month by its first day, although its close is that of its last."""
    if (per_year := periods_per_year(market.dates)) > 52:
        return
    is_early = market.dates.day_of_week.isin([6, 0]) if per_year > 12 else market.dates.day <= 4
    if np.mean(is_early) > 0.5:
        raise InputError(
            f"{market.name} is dated at the start of each period, so the exchange rates of its "
            "closes are not known. Date each row by the day of its close, or give daily prices."
        )
