"""Running the checks over what was read, and laying the result out as a market."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools, Floats
from hilotrack.core.bars import Bars
from hilotrack.core.dates import ONE_DAY, Days, date_index
from hilotrack.core.errors import InputError
from hilotrack.core.exchanges import closes_far_apart
from hilotrack.core.input_size import check_size
from hilotrack.core.tickers import match_tickers
from hilotrack.market.benchmark.building import with_built_index
from hilotrack.market.checks import calendars, stale
from hilotrack.market.checks.adjusting import adjust, announced
from hilotrack.market.checks.delisting import book_delisting, delisting_of
from hilotrack.market.checks.factors import Calendars
from hilotrack.market.checks.findings import THE_INDEX, Findings, explain
from hilotrack.market.checks.jumps import check_jumps
from hilotrack.market.checks.periods import check_spacing, match_periods, whole_periods
from hilotrack.market.checks.ranges import check_ranges
from hilotrack.market.checks.rows import check_rows, priced_rows
from hilotrack.market.checks.timing import check_timing
from hilotrack.market.constituents import constituents, weights_source
from hilotrack.market.conversion import in_one_currency
from hilotrack.market.holidays import carry_over_holidays
from hilotrack.market.listings import listings_of
from hilotrack.market.market import Market, Split
from hilotrack.market.sources import Sources

_BOUNDS = ("open", "high", "low")


def aligned_market(sources: Sources, trust_prices: bool) -> tuple[Market, Findings]:
    """Run every check. The market is fit for use only if there is an index and no problem."""
    findings = Findings(trust_prices)
    delistings = {ticker: delisting_of(bars) for ticker, bars in sources.stocks.items()}
    stocks = {ticker: priced_rows(bars, findings) for ticker, bars in sources.stocks.items()}
    sources.stocks = {}  # so that the rows are freed as soon as they are laid out
    dropped = dict.fromkeys(sources.excluded, "excluded")
    dropped |= {ticker: "it has no prices" for ticker, b in stocks.items() if not len(b.days)}
    stocks = {ticker: bars for ticker, bars in stocks.items() if ticker not in dropped}
    if not stocks:
        raise InputError(f"{sources.name} has no stock with prices, apart from any index.")
    splits = _splits_by_ticker(sources, stocks, findings)
    listings = listings_of(sources, stocks, findings)

    calendar = traded = whole_periods(stocks, calendars.days_of(stocks.values()), findings)
    index, level = None, np.zeros(len(calendar))
    if sources.index is not None:
        index = priced_rows(sources.index, findings)
        if not len(index.days):
            raise InputError(f"{index.origin} has no prices for the index.")
        index, days = match_periods(stocks, calendar, index, findings)
        traded = np.union1d(days, index.days)
        index = _checked_index(index, stocks, days, splits, findings)
        calendar, level = index.days, np.log(index.values["adj_close"])
        if len(copies := [t for t, bars in stocks.items() if _is_copy(bars, index)]) < len(stocks):
            dropped |= dict.fromkeys(copies, "it is the index itself")
    if index is not None or sources.weighting:
        check_spacing(calendar, sources.name, findings)
    tickers = [ticker for ticker in stocks if ticker not in dropped]
    for ticker, reason in dropped.items():
        findings.note(calendar[0], ticker, "dropped", reason)

    check_size(sources.name, len(tickers) * len(calendar), "stocks times dates")
    fields = {name for ticker in tickers for name in stocks[ticker].values}
    bounds = [name for name in _BOUNDS if name in fields and {"high", "low"} <= fields]
    shape = len(tickers), len(calendar)
    grids = {name: np.full(shape, np.nan) for name in ("close", "adj_close", *bounds)}
    if "volume" in fields:
        grids["volume"] = np.full(shape, np.nan, np.float32)
    origins = {ticker: stocks[ticker].origin for ticker in tickers}
    unquoted, delisted = set(), set()
    for row, ticker in enumerate(tickers):
        bars = _checked_stock(stocks.pop(ticker), calendar, traded, level, splits, findings)
        if bounds and len(bars.days) and not {"high", "low"} <= bars.values.keys():
            findings.note(bars.days[0], ticker, "repaired range", "only closes; they stand in")
        if ticker.endswith(f" ({bars.identifier})"):
            findings.note(calendar[0], ticker, "reused ticker", "another stock has it too")
        if (delisting := delistings[ticker]) and len(bars.days) and delisting.day <= calendar[-1]:
            bars = book_delisting(bars, delisting, calendar, findings)
            delisted.add(ticker)
        places = bars.places_in(calendar)
        for name, values in _on_adjusted_basis(bars, bounds).items():
            grids[name][row, places] = values / 100 if ticker in listings.in_hundredths else values
        if not bars.quoted:  # times such a close, the volume is not the value traded
            unquoted.add(ticker)
        elif (volume := bars.values.get("volume")) is not None:
            # A vendor that does not know the volume, as of a fund, writes zeros.
            known = (volume >= 0) & np.logical_or.accumulate(volume > 0)
            grids["volume"][row, places] = np.where(known, volume, np.nan)
    exchanges = pd.Series(listings.exchanges, name="exchange")[tickers].rename_axis("ticker")
    closed = carry_over_holidays(grids, exchanges.tolist(), calendar)
    if closed is not None:
        _forget_holiday_gaps(closed, tickers, calendar, findings)
    if index is not None:
        check_timing(index, origins, grids["adj_close"], findings, closes_far_apart(exchanges))
    market = _market(sources, tickers, calendar, grids, index, findings)
    groups = {name: labels[labels.index.isin(tickers)] for name, labels in listings.groups.items()}
    sectors = groups.pop("sector", None)
    market = replace(
        market,
        unquoted=frozenset(unquoted),
        delisted=frozenset(delisted),
        currency=listings.currency,
        stated_index_kind=sources.index_kind,
        sectors=sectors if market.sectors is None else market.sectors,
        groups=groups,
        exchanges=exchanges if exchanges.nunique() > 1 or listings.currencies else None,
        closed=None if closed is None else pd.DataFrame(closed.T, market.dates, market.tickers),
    )
    if sources.fx is not None:
        market = in_one_currency(market, sources, findings)
    if index is None and sources.weighting and not findings.problems:
        market = with_built_index(market, weights_source(sources))
    return market, findings


def _forget_holiday_gaps(
    closed: Bools, tickers: list[str], calendar: Days, findings: Findings
) -> None:
    marks = pd.DataFrame(closed.T, date_index(calendar), tickers)
    findings.events[:] = [
        each
        for each in findings.events
        if not (each.kind == "gap" and each.ticker in marks and marks[each.ticker].get(each.date))
    ]


def _splits_by_ticker(
    sources: Sources, stocks: Mapping[str, Bars], findings: Findings
) -> dict[str, list[Split]]:
    splits: dict[str, list[Split]] = {}
    if sources.splits is not None:
        matches = match_tickers(sources.splits["ticker"], stocks)
        matches[sources.index_ticker] = matches[THE_INDEX] = THE_INDEX
        for row in sources.splits.itertuples():
            if ticker := matches.get(row.ticker):
                splits.setdefault(ticker, []).append(Split(row.date, ticker, row.ratio))
            else:
                day = row.date.to_datetime64()
                findings.note(day, row.ticker, "split not applied", "there is no such stock")
    return splits


def _checked_index(
    index: Bars,
    stocks: Mapping[str, Bars],
    days: Days,
    splits: Mapping[str, list[Split]],
    findings: Findings,
) -> Bars:
    """Check the index as a stock is checked, and cut it to the market's calendar."""
    calendar = calendars.shared_calendar(stocks.values(), days, index, findings)
    index = check_rows(_within(index, calendar), findings)
    for day in index.days[index.values["close"] == 0][:1]:
        raise InputError(f"{index.origin}: the index is zero on {day}. Correct or remove that row.")
    if not len(index.days):
        raise InputError(explain(findings.problems))
    adjust(
        index,
        splits.get(THE_INDEX, []),
        Calendars(np.union1d(days, index.days), calendar),
        findings,
    )
    findings.splits.clear()  # no order is ever priced at the index's close
    findings.announced_splits.clear()
    index = index.take(np.isin(index.days, calendar))
    check_ranges(index, findings)
    stale.check_index_moves(index, findings)
    check_jumps(index, np.arange(len(index.days)), np.zeros(len(index.days)), findings)
    return index


def _checked_stock(
    bars: Bars,
    calendar: Days,
    traded: Days,
    level: Floats,
    splits: Mapping[str, list[Split]],
    findings: Findings,
) -> Bars:
    """Check, adjust and repair one stock, and cut it to the market's calendar."""
    findings.announced_splits += announced(bars, splits.get(bars.ticker, []))
    bars = check_rows(_within(bars, calendar), findings)
    adjust(bars, splits.get(bars.ticker, []), Calendars(traded, calendar), findings)
    places = bars.places_in(calendar)
    if not (shared := calendar[places] == bars.days).all():
        bars, places = bars.take(shared), places[shared]
    stale.note_gaps(bars.ticker, places, calendar, findings)
    check_ranges(bars, findings)
    bars = stale.drop_frozen(bars, findings)
    places = places if len(places) == len(bars.days) else bars.places_in(calendar)
    check_jumps(bars, places, level, findings)
    return bars


def _within(bars: Bars, calendar: Days) -> Bars:
    return bars.take(slice(*np.searchsorted(bars.days, [calendar[0], calendar[-1] + ONE_DAY])))


def _is_copy(bars: Bars, index: Bars) -> bool:
    """Tell whether a stock has the index's own closes, which would track it all too well."""
    last = np.searchsorted(bars.days, index.days[-1])
    if (
        last == len(bars.days)
        or abs(bars.values["close"][last] / index.values["close"][-1] - 1) > 1e-4
    ):
        return False
    _, own, theirs = np.intersect1d(bars.days, index.days, return_indices=True)
    return np.allclose(bars.values["close"][own], index.values["close"][theirs], rtol=1e-4)


def _on_adjusted_basis(bars: Bars, bounds: Iterable[str]) -> dict[str, Floats]:
    """Give both closes, and the bounds scaled as the close is. A missing bound is the close."""
    close, adjusted = bars.values["close"], bars.values["adj_close"]
    given = bars.values if {"high", "low"} <= bars.values.keys() else {}
    factor = adjusted / np.where(close > 0, close, 1)
    raw = {name: given.get(name, close) for name in bounds}
    # Rounding must not move a bound that equals the close to its other side.
    scaled = {name: np.where(b == close, adjusted, b * factor) for name, b in raw.items()}
    return {"close": close, "adj_close": adjusted, **scaled}


def _note_missing_dividends(
    grids: Mapping[str, Floats], calendar: Days, findings: Findings
) -> None:
    if np.array_equal(grids["close"], grids["adj_close"], equal_nan=True):
        detail = (
            "The index includes dividends, and the prices show none. Unless the closes are "
            "adjusted for them, the portfolio will seem to lag. Add adjusted closes."
        )
        findings.note(calendar[0], "", "no dividends", detail)


def _market(
    sources: Sources,
    tickers: list[str],
    calendar: Days,
    grids: Mapping[str, Floats],
    index: Bars | None,
    findings: Findings,
) -> Market:
    dates, columns = date_index(calendar), pd.Index(tickers, name="ticker")
    tables = {
        name: pd.DataFrame(grid.T, dates, columns, copy=False) for name, grid in grids.items()
    }
    levels = pd.DataFrame({"close": np.nan}, dates)
    if index is not None:
        values = index.values
        ranged = {"high", "low"} <= values.keys() and (values["high"] > values["low"]).any()
        scaled = _on_adjusted_basis(index, [n for n in _BOUNDS if ranged and n in values])
        scaled["close"] = scaled["adj_close"]
        levels = pd.DataFrame(scaled, dates).filter([*_BOUNDS, "close"])

    priced = ~np.isnan(grids["close"])
    calendars.note_thin_days(priced.sum(axis=0), calendar, findings)
    if sources.index_kind == "total" and index is not None:
        _note_missing_dividends(grids, calendar, findings)
    described = constituents(sources, tickers, calendar, priced, findings)
    return Market(
        close=tables.pop("close"),
        adjusted=tables.pop("adj_close"),
        index=levels,
        **tables,
        **described._asdict(),
        splits=tuple(sorted(findings.splits)),
        announced_splits=tuple(sorted(findings.announced_splits)),
        events=tuple(sorted(findings.events)),
        name=sources.name,
    )
