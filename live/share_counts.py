"""Checks that no split has outdated an account's share counts.

Vendors rescale past prices at a split, so an old count would look like a loss. There are three
witnesses: the splits that the price files list, the broker's own prices, and the closes that an
earlier run recorded.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.holdings import Row
from hilotrack.accounts.opening import listed_splits
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError, listed
from hilotrack.core.events import Event
from hilotrack.market.market import Market, Split

_UNDATED_AGE = pd.Timedelta(days=366)
_EXPORT_AGE = pd.Timedelta(days=92)
"""How far back the day of an undated export is looked for."""

# The rest are logarithms of a ratio of two prices.
_CONFIRMS = 0.08  # under an 11-for-10 split
_LEAST_SPLIT, _SURE_SPLIT = 0.2, 0.35  # under 5-for-4, and under 3-for-2
_REVISION = 0.005
_REVISION_BY_DIVIDENDS = 0.025  # where the closes may themselves be adjusted


class _Position(NamedTuple):
    """A stock's lots together: their shares, the broker's last price, and the earliest dates."""

    shares: float
    price: float | None
    currency: str
    date: pd.Timestamp | None
    acquired: pd.Timestamp | None


def check_share_counts(
    lots: Sequence[Row],
    market: Market,
    written: pd.Timestamp | None,
    record: Mapping[str, Any] | None,
) -> list[Event]:
    """Refuse a count that seems outdated, and name those that nothing confirms.

    `record` is the summary of the run that wrote the lots.
    """
    last, held = market.dates[-1], _positions(lots)
    # With no price or date of its own, a lot may have been copied from its purchase.
    since = {
        ticker: day
        for ticker, each in held.items()
        if (day := written or each.date or (None if each.price else each.acquired))
    }
    splits: dict[str, list[Split]] = {ticker: [] for ticker in held}
    for split in listed_splits(market):
        if split.ticker in held:
            splits[split.ticker].append(split)

    confirmed: set[str] = set()
    own = any(each.date or each.price for each in held.values())
    if record and not own and (written is None or written < last):
        shares = {ticker: each.shares for ticker, each in held.items()}
        dated, confirmed = _check_record(record, shares, splits, market)
        since |= {ticker: max(day, written or day) for ticker, day in dated.items()}
    gaps = _gaps({ticker: each for ticker, each in held.items() if each.price}, market, written)
    confirmed |= {ticker for ticker, gap in gaps.items() if abs(gap) <= _CONFIRMS}
    long_ago = last - _UNDATED_AGE
    for ticker, each in held.items():
        for split in splits[ticker]:
            if last < split.date <= since.get(ticker, last):
                raise InputError(
                    f"{ticker} split on {split.date:%Y-%m-%d}, after its last close in "
                    f"{market.name} but not after the holdings. Give later prices."
                )
        pending = [s for s in splits[ticker] if since.get(ticker, long_ago) < s.date <= last]
        if each.price and ticker in confirmed and ticker not in since:
            pending = [split for split in pending if not _is_after(each.price, split, market)]
        if pending:
            raise _outdated(each.shares, pending)
    for ticker, gap in gaps.items():
        if abs(gap) > _LEAST_SPLIT:
            _check_gap(ticker, held[ticker], gap, market)
    unsure = [
        t for t in held if t not in confirmed and (t in gaps or t not in since or since[t] < last)
    ]
    detail = (
        f"Nothing confirms the share counts of {listed(unsure)}. A split since they were true is "
        "noticed only if the price files or --splits list it."
    )
    return [Event(last, "", "splits unchecked", detail)] if unsure else []


def _positions(lots: Sequence[Row]) -> dict[str, _Position]:
    def earliest(days: Iterable[np.datetime64 | None]) -> pd.Timestamp | None:
        known = [day for day in days if day is not None]
        return pd.Timestamp(min(known)) if known else None

    by_ticker = defaultdict(list)
    for lot in lots:
        by_ticker[lot.ticker].append(lot)
    return {
        ticker: _Position(
            sum(row.shares for row in rows),
            next((row.price for row in reversed(rows) if row.price > 0), None),
            rows[-1].currency,
            earliest(row.date for row in rows),
            earliest(row.acquired for row in rows),
        )
        for ticker, rows in sorted(by_ticker.items())
    }


def _outdated(count: float, splits: list[Split]) -> InputError:
    split, ratio = splits[-1], np.prod([split.ratio for split in splits])
    day, ticker = f"{split.date:%Y-%m-%d}", split.ticker
    if any(split.may_be_spin_off for split in splits):
        return InputError(
            f"{ticker} has a split of {split.ratio:g}-for-1 listed on {day}, and the holdings may "
            f"be older. It may be a spin-off, which leaves the {count:g} shares as they are; a "
            f"split or stock dividend makes them {count * ratio:g}. See which count your broker "
            f"shows, and give it with --holdings-date {day} or later. List a spun-off company "
            "that has no prices in --not-ours."
        )
    return InputError(
        f"{ticker} split {split.ratio:g}-for-1 on {day}, and the holdings may be older: its "
        f"{count:g} shares would now be {count * ratio:g}. Correct them if need be, and say when "
        "they were true with --holdings-date."
    )


def closes_today(market: Market, tickers: Sequence[str], days: Ints) -> Floats:
    """Give the last known closes, for one of today's shares. `days` may differ by stock."""
    history = market.history
    stocks = np.array([history.places[ticker] for ticker in tickers])
    closes = history.local_quotes[stocks[:, None], days]
    rows = dict(zip(stocks.tolist(), range(len(stocks)), strict=True))
    for (stock, day), ratio in history.split_ratios.items():
        if stock in rows:
            closes[rows[stock], np.broadcast_to(days, closes.shape)[rows[stock]] < day] /= ratio
    return np.where(closes > 0, closes, np.nan)


def _recent_days(market: Market) -> Ints:
    return np.arange(market.dates.searchsorted(market.dates[-1] - _EXPORT_AGE), len(market.dates))


def _gaps(
    held: Mapping[str, _Position], market: Market, written: pd.Timestamp | None
) -> dict[str, float]:
    """Give ln(broker's price / our close), on the export's day or the last, whichever is nearer.

    An export without a date is of the recent day that fits its prices best.
    """
    if not held:
        return {}
    tickers, recent = list(held), _recent_days(market)
    prices = np.array([[each.price] for each in held.values()])
    closes = closes_today(market, tickers, recent)
    own = market.history.groups.get("currency", {})
    in_pounds = [
        (each.currency or own.get(t, market.currency)) == "GBP" for t, each in held.items()
    ]
    prices[in_pounds & (np.abs(np.log(prices[:, 0] / closes[:, -1] / 100)) < np.log(2))] /= 100
    misfit = np.fmin(np.abs(np.log(prices / closes)), _CONFIRMS).sum(axis=0)
    usual = written or market.dates[-1 - misfit[::-1].argmin()]
    dates = np.array([(each.date or usual).asm8 for each in held.values()])
    days = market.dates.to_numpy().searchsorted(dates, side="right") - 1
    # An export from before the opening has the closes of the day before.
    days = np.column_stack([days, days - 1, np.full_like(days, recent[-1])]).clip(0)
    tried = np.log(prices / closes_today(market, tickers, days))
    nearest = np.nan_to_num(np.abs(tried), nan=np.inf).argmin(axis=1)
    return dict(zip(tickers, tried[range(len(held)), nearest].tolist(), strict=True))


def _is_after(price: float, split: Split, market: Market) -> bool:
    """Tell whether an undated price that fits our closes cannot be from before a split."""
    (closes,) = closes_today(market, [split.ticker], days := _recent_days(market))
    before = closes[market.dates[days] < split.date]
    is_last_close = abs(price - closes[-1]) < 0.0051
    return is_last_close or not (np.abs(np.log(before * split.ratio / price)) < _CONFIRMS).any()


def _check_gap(ticker: str, held: _Position, gap: float, market: Market) -> None:
    """Refuse a broker's price that no ordinary move explains."""
    last = market.dates[-1]
    (closes,) = closes_today(market, [ticker], np.arange(len(market.dates))[-61:])
    days = 1 + max(((held.date or last) - last).days, 0)
    if abs(gap) <= min(4 * pd.Series(np.log(closes)).diff().std() * np.sqrt(days), _SURE_SPLIT):
        return
    price, ratio = held.price or 0, float(np.exp(gap))
    evidence = f"The holdings have {ticker} at {price:g}, but its close is {price / ratio:g}."
    if abs(abs(gap) - np.log(100)) < _LEAST_SPLIT:
        raise InputError(
            f"{evidence} One of them is probably in pence. Give that file a currency column "
            "with GBX, or convert it to pounds."
        )
    raise InputError(
        f"{evidence} That is probably a split, after which the {held.shares:g} shares are "
        f"about {held.shares * ratio:.0f}, or else a spin-off or another listing. Export the "
        "holdings again, and update the prices. If the column is what you paid, name it "
        "'unit cost'; if the count is right for sure, remove the price."
    )


def _check_record(
    record: Mapping[str, Any],
    shares: Mapping[str, float],
    splits: Mapping[str, list[Split]],
    market: Market,
) -> tuple[dict[str, pd.Timestamp], set[str]]:
    """Date the counts that an earlier run wrote, and name those whose closes have not changed."""
    written, history, last = pd.Timestamp(record["date"]), market.history, market.dates[-1]
    if written > last:
        raise InputError(
            f"The holdings were written for {written:%Y-%m-%d}, after the last prices in use "
            f"({last:%Y-%m-%d}). Give newer prices, or a later --as-of."
        )
    day = market.dates.searchsorted(written, side="right") - 1
    may_be_adjusted = np.array_equal(history.quotes, history.prices, equal_nan=True)
    most = _REVISION_BY_DIVIDENDS if may_be_adjusted else _REVISION
    since, confirmed = {}, set()
    for position in record["positions"]:
        ticker, then, old = position["ticker"], position["price"], position["shares_after"]
        if ticker not in shares or not old:
            continue
        now = history.local_quotes[history.places[ticker], day] if day >= 0 else np.nan
        revision = then / now if then and then > 0 and now > 0 else np.nan
        revised = abs(np.log(revision)) > most
        ratios = [split.ratio for split in splits[ticker] if written < split.date <= last]
        ratio = np.prod(ratios) if ratios or not revised else revision
        corrected = abs(shares[ticker] - old * ratio) < abs(shares[ticker] - old)
        since[ticker] = last if corrected else written
        if revised and not ratios and not corrected:
            raise InputError(
                f"{ticker} seems to have split since the holdings were written: its close on "
                f"{written:%Y-%m-%d} was {then:g} then and is {now:g} now. If so, the "
                f"{shares[ticker]:g} shares are about {shares[ticker] * ratio:.0f}. Correct the "
                "holdings, or give the broker's own. It may also be a spin-off, or a dividend that "
                "the closes are adjusted for: if the count still holds, give --holdings-date "
                f"{last:%Y-%m-%d}."
            )
        if abs(np.log(revision)) <= _REVISION:
            confirmed.add(ticker)
    return since, confirmed
