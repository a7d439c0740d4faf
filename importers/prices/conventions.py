"""Vendors' ways of giving prices, brought to one: real closes where there are any, in shares."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.bars import CLOSES, Bars, filled
from hilotrack.core.errors import InputError

_BOUNDS = ("open", "high", "low")
_FIRST_LEVEL = 100.0
_DECISIVE = 7.0  # log odds


def standardised(stocks: list[Bars]) -> list[Bars]:
    """Give every stock a `close`, and leave only the fields that the checks know."""
    if stocks and not any(bars.values.keys() & CLOSES for bars in stocks):
        raise InputError(f"{stocks[0].origin} has {stocks[0].ticker}, but no closes were given.")
    for bars in stocks:
        if not bars.values.keys() & CLOSES:  # as a table of all firms' dividends may list
            caps = {name: bars.values[name] for name in bars.values.keys() & {"market_cap"}}
            bars.values = caps | {"close": np.full(len(bars.days), np.nan)}
        if (unit := bars.values.pop("price_unit", None)) is not None:
            quotes = bars.values.keys() & {"close", *_BOUNDS}
            bars.values |= {name: bars.values[name] / filled(unit) for name in quotes}
        if (factor := bars.values.pop("close_factor", None)) is not None:
            bars.values["raw_close"] = bars.values["close"] / filled(factor)
        if bars.layout.coded:
            _decode(bars)
        _choose_close(bars)
        _use_divisors(bars)
        _count_shares(bars)
    _find_dividends_in_closes(stocks)
    return stocks


def _decode(bars: Bars) -> None:
    values = bars.values
    for name in values.keys() & {"close", *_BOUNDS}:
        values[name] = np.where(values[name] == 0, np.nan, np.abs(values[name]))
    if "total_return" not in values:
        return
    returns, bars.vouched = values["total_return"], True
    if "close" in values and (priced := ~np.isnan(values["close"])).any():
        if returns[last := np.flatnonzero(priced)[-1]] == -1 and priced.sum() > 1:
            values["close"][last], priced[last] = np.nan, False  # its holders got nothing
        values["resumed"] = np.append(0.0, (~priced & np.isnan(returns))[:-1])
        after = np.flatnonzero(~np.isnan(returns))
        if len(after := after[after > np.flatnonzero(priced)[-1]]):
            final = values.setdefault("final_return", np.full(len(returns), np.nan))
            if np.isnan(final[after[-1]]):
                final[after[-1]] = np.prod(1 + returns[after]) - 1


def _choose_close(bars: Bars) -> None:
    """Take the best of `CLOSES` that has any numbers."""
    values = bars.values
    present = [name for name in CLOSES if name in values]
    given = [name for name in present if len(present) == 1 or not np.isnan(values[name]).all()]
    best = (given or present)[0]
    if "raw_close" in given:
        if best == "close":  # which is then an adjusted one, as are its range, volume and payouts
            scale = filled(values["raw_close"] / np.where(values["close"] > 0, values["close"], 1))
            values |= {f: values[f] * scale for f in (*_BOUNDS, "dividend") if f in values}
            values |= {"volume": values["volume"] / scale} if "volume" in values else {}
            values["adj_close"] = values["close"]
        values["close"] = values.pop("raw_close")
    elif best == "adj_close":
        values["close"], bars.quoted = values.pop("adj_close"), False
    elif best != "close":
        levels = [_compounded(bars, name) for name in given or present]
        kept = {f: values[f] for f in ("final_return", "volume", "market_cap") if f in values}
        bars.values, bars.quoted = kept | {"close": levels[-1], "adj_close": levels[0]}, False
    if (flags := bars.values.pop("adjust_flag", None)) is not None:
        bars.quoted &= not np.isin(flags, (1, 2)).any()  # Baostock's 3 means not adjusted


def as_level(bars: Bars) -> Bars:
    """Compound an index's lone column if it holds returns, under whatever name.

    A level is never negative, and returns often are.
    """
    closes = bars.values["close"]
    if len(bars.values) > 1 or np.count_nonzero(closes < 0) <= np.count_nonzero(closes > 0) / 10:
        return bars
    return standardised([replace(bars, values={"total_return": closes})])[0]


def _compounded(bars: Bars, field: str) -> Floats:
    """Make a level of returns. It starts a row before the first, if there is such a row."""
    returns = bars.values[field]
    known = ~np.isnan(returns)
    if (returns < -1).any() or (np.abs(returns[known]) > 0.25).sum() > max(known.sum() / 2, 2):
        raise InputError(
            f"{bars.origin}: {bars.ticker} has returns from {np.nanmin(returns):g} to "
            f"{np.nanmax(returns):g}. If they are percentages, name the column 'return (%)'."
        )
    if (lost := returns == -1).any():
        bars.values["final_return"] = np.where(lost, -1, np.nan)
        known &= ~np.logical_or.accumulate(lost)
    again = np.append(False, (np.diff(bars.days) == np.timedelta64(0)) & (np.diff(returns) == 0))
    level = _FIRST_LEVEL * np.cumprod(np.where(known & ~again[: len(known)], 1 + returns, 1))
    if known.any() and not known[0]:
        known[known.argmax() - 1] = True
    return np.where(known, level, np.nan)


def _use_divisors(bars: Bars) -> None:
    """Turn the cumulative factors of CRSP and Compustat into `adj_factor` and `split`."""
    values = bars.values
    given = [values.pop(name) for name in ("price_divisor", "share_divisor") if name in values]
    if not (given := [filled(each.astype(float)) for each in given if (each > 0).any()]):
        return
    values["adj_factor"] = filled(values.get("adj_factor", np.ones(len(bars.days)))) / given[0]
    ratios = np.append(1.0, given[-1][:-1] / given[-1][1:])
    for row in np.flatnonzero(ratios != 1):
        simple = float(Fraction(ratios[row]).limit_denominator(1000))  # 1.333333 is 4/3
        ratios[row] = simple if abs(simple / ratios[row] - 1) < 1e-5 else ratios[row]
    values["split"], bars.vouched = ratios, True


def _count_shares(bars: Bars) -> None:
    """Give volume in shares. The value traded shows its unit, and whether the closes are real."""
    values, traded = bars.values, bars.values.pop("value_traded", None)
    if "volume" not in values:
        return
    lot = bars.layout.lot
    if bars.layout.monthly_lot > 1 and len(bars.days) > 1:
        lot = bars.layout.monthly_lot if np.median(np.diff(bars.days).astype(int)) > 20 else lot
    if traded is not None:
        rows = np.flatnonzero((traded > 0) & (values["volume"] > 0) & (values["close"] > 0))[-10:]
        if len(rows):
            ratios = traded[rows] / values["volume"][rows] / values["close"][rows]
            power = float(np.median(np.log10(ratios)))
            if abs(power - round(power)) > np.log10(1.05):
                bars.quoted = False
            else:  # lots of 100, with the value in units or in thousands
                lot = 100 if round(power) in (2, -1) else 1
    if lot != 1:
        values["volume"] = values["volume"] * lot


def _find_dividends_in_closes(stocks: list[Bars]) -> None:
    """Mark the dividends that the closes already include, so that none is counted twice.

    Without an adjusted close, yfinance's closes do and other vendors' do not. Only a decisive
    fall on the ex-dates, or the lack of one, over all the files of one layout overrules that.
    """
    groups: dict[tuple[str, ...], list[Bars]] = {}
    for bars in stocks:
        if "dividend" in bars.values and not bars.values.keys() & {"adj_close", "adj_factor"}:
            groups.setdefault((*sorted(bars.values), str(bars.quoted)), []).append(bars)
    for group in groups.values():
        if "past_split" in group[0].values or not group[0].quoted:
            included = sum(_odds_of_falling(bars, 1) for bars in group) < _DECISIVE
        else:
            # Taxes make the fall smaller than the dividend. A dividend in another unit does not
            # show at all, and must stop the run later.
            included = sum(_odds_of_falling(bars, 0.5) for bars in group) < -_DECISIVE
            included &= not any((b.values["dividend"] > b.values["close"] / 4).any() for b in group)
        if included:
            for bars in group:
                bars.values["dividend_in_close"] = bars.values.pop("dividend")


def _odds_of_falling(bars: Bars, share: float) -> float:
    """Give the log odds that the close falls by a share of each dividend, and not by nothing.

    Moves follow Student's t with 3 degrees of freedom, whose median size is 0.765.
    """
    priced = bars.values["close"] > 0
    close, dividends = bars.values["close"][priced], bars.values["dividend"][priced][1:]
    paid = dividends > 0
    if (~paid).sum() < 10:
        return 0.0
    moves = np.diff(np.log(close))
    moves -= np.median(moves[~paid])
    scale = max(float(np.median(np.abs(moves[~paid]))) / 0.765, 1e-4)
    with_dividend = moves[paid] + share * np.log1p(dividends[paid] / close[1:][paid])
    surprises = [np.log1p((each / scale) ** 2 / 3).sum() for each in (moves[paid], with_dividend)]
    return 2 * float(surprises[0] - surprises[1])
