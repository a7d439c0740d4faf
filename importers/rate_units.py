"""Interest rates as fractions a year, from the day on which each was known.

A rate is in percent or not, and covers a year or its own row's period. The header's words settle
that, or else the vendor's layout, or else a standard title and the size of the numbers. If nothing
does, the user must.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.importers.profile import Profile, is_among, recognised
from hilotrack.importers.tables.names import field_of, in_percent
from hilotrack.importers.tables.sheets import Sheet

_HIGH_RATE = 0.25  # a year: a reading that gives more is taken only on the header's word
_PER_YEAR = {"day": 252, "week": 52, "month": 12, "quarter": 4, "year": 1}
_PERIOD = "|".join(_PER_YEAR)
_STATED_PERIOD = re.compile(rf"(?:\bper|\ba|/) ?({_PERIOD})\b|annu|yearly|\bp\.?a\b")
_RETURN = re.compile(r"\b(rf|rfree|risk ?free|ret|returns?|daily|weekly|monthly|per [dwmq]\w+)\b")
_YEARLY = re.compile(r"rate|yield|interest|利率|^(percent|fraction|%|column \d+)$")
_MONTH_ALONE = re.compile(r"\d{4}\D?\d\d?|[a-z]+\W*\d{4}", re.IGNORECASE)


class RateColumn(NamedTuple):
    """A file's rates as they are written, and what else in it bears on their unit."""

    origin: str
    rates: pd.Series
    """Named as in the file."""
    vendor: Profile | None
    table: pd.DataFrame
    first_date: str
    scaled: bool
    """True if the cells were marked as percentages, and so are fractions by now."""


def vendor_of(name: str, sheet: Sheet) -> Profile | None:
    """Find the profile of a column of rates."""
    found = recognised(sheet.header, sheet.options.profile, ["rates"])
    own = (p for p in found if is_among(name, p.series or p.recognise))
    return next((each for each in own if not is_among(name, each.ignore)), None)


def yearly_fractions(column: RateColumn) -> pd.Series:
    """Convert a column of rates. A return over a shorter period is compounded to a year."""
    name = str(column.rates.name)
    words = name.lower().replace("_", " ")
    vendor, period = column.vendor, _row_period(column)
    rates = column.rates * _scale(column, words, vendor, period)
    per = _covered_period(column, rates, words, vendor, period)
    by_period = vendor or _MONTH_ALONE.fullmatch(column.first_date)
    if per != "year":
        weekends = per == "day" and (rates.index.day_of_week >= 5).mean() > 0.25
        rates = (1 + rates) ** (365 if weekends else _PER_YEAR[per]) - 1
    elif by_period and _PER_YEAR[period] <= 12 and (rates.index.day == 1).all():
        # A period's average or last quote is listed under its first day, and known on its last.
        rates.index += pd.offsets.MonthEnd(12 // _PER_YEAR[period])
    if (extreme := rates.abs().max()) >= 1:
        doubt = f"the rate of {rates.abs().idxmax():%Y-%m-%d} would be {extreme:.0%} a year"
        raise _question(column, doubt, period)
    if vendor and vendor.quote in ("simple", "discount") and not _STATED_PERIOD.search(words):
        rates = _compounded(rates, vendor)
    return rates.rename("rate").rename_axis("date")


def _compounded(rates: pd.Series, vendor: Profile) -> pd.Series:
    """Return what a money-market quote earns in a year, if it is rolled over at each maturity."""
    interest = rates * vendor.days / vendor.year
    growth = 1 / (1 - interest) if vendor.quote == "discount" else 1 + interest
    return growth ** (365 / vendor.days) - 1


def _row_period(column: RateColumn) -> str:
    """Name the usual time from one row to the next."""
    if len(column.rates) < 2:
        return "month" if _MONTH_ALONE.fullmatch(column.first_date) else "day"
    days = column.rates.index.to_series().diff().median().days
    return list(_PER_YEAR)[np.searchsorted([4, 15, 75, 180], days)]


def _scale(column: RateColumn, words: str, vendor: Profile | None, period: str) -> float:
    """Give the factor that makes the numbers fractions."""
    sizes = column.rates.abs()
    if column.scaled or re.search("fraction|decimal", words) or not sizes.any():
        return 1
    if re.search(r"\bbps?\b|basis point", words):
        return 1e-4
    if in_percent(words):
        return 0.01
    if vendor and vendor.percent == "as the returns":
        # The market moves about 0.5% in a usual day, 3% in a month and 15% in a year.
        returns = [title for title in column.table if is_among(title, vendor.recognise[:1])]
        if (market := column.table[returns].abs().median().max()) > 0:
            return 0.01 if market > (1 if period == "year" else 0.1) else 1
    elif vendor and not vendor.percent:
        return 1
    elif vendor and (sizes.max() > _HIGH_RATE or _has_decimals(sizes, 3)):
        return 0.01  # small numbers with more decimals than vendors give may have been converted
    if sizes.max() > 1:
        return 0.01
    # Fractions are the convention of our own titles. Under any other, 0.05 may be a percentage.
    is_ours = not vendor and field_of(str(column.rates.name), ["rate", "total_return"], {})
    is_small = sizes.max() <= _HIGH_RATE and sizes.median() <= 0.1
    if not (is_ours and is_small) or _like_percent(sizes, words):
        doubt = f"a rate of {sizes.max():g} could be a percentage or a fraction"
        raise _question(column, doubt, period)
    return 1


def _has_decimals(sizes: pd.Series, most: int) -> bool:
    return bool(np.allclose(sizes, sizes.round(most), rtol=1e-6, atol=0))


def _like_percent(sizes: pd.Series, words: str) -> bool:
    """Tell whether small numbers look like percentages from a time of low rates."""
    if _RETURN.search(words):
        return _has_decimals(sizes, 3 if sizes.max() < 0.03 else 2) and sizes.max() >= 0.01
    # As fractions, these would be rates that jump by whole points several times a quarter.
    restless = (sizes.diff().abs() > 0).rolling("92D").sum().max() >= 3
    return _has_decimals(sizes, 2) and (restless or not _YEARLY.search(words))


def _covered_period(
    column: RateColumn, rates: pd.Series, words: str, vendor: Profile | None, period: str
) -> str:
    """Name the period that each rate is earned in."""
    if stated := _STATED_PERIOD.search(words):
        return stated[1] or "year"
    if vendor:
        return period if vendor.quote == "per row" else "year"
    if re.search(r"\b(daily|weekly|monthly) ret", words):
        return period
    if period != "year" and 0 < (1 + rates.abs().max()) ** _PER_YEAR[period] - 1 < _HIGH_RATE:
        in_fractions = not column.scaled and rates.equals(column.rates)
        if _RETURN.search(words) or (in_fractions and not _YEARLY.search(words)):
            doubt = f"a rate of {rates.abs().max():.3%} could be for a year or for a {period}"
            raise _question(column, doubt, period)
    return "year"


def _question(column: RateColumn, doubt: str, period: str) -> InputError:
    other = "" if period == "year" else f", or either with 'per {period}'"
    return InputError(
        f"{column.origin}: {doubt}. State the unit in the header: rename the column "
        f"{column.rates.name!r} to 'rate (percent per year)' or 'rate (fraction per year)'{other}."
    )
