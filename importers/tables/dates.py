"""Cells to dates. A daily bar keeps the date that it had at its exchange."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hilotrack.core.arrays import Ints
from hilotrack.core.dates import ONE_DAY, Days
from hilotrack.core.errors import InputError
from hilotrack.importers.tables.cells import is_text

_NONE = int(np.datetime64("NaT", "D").astype(np.int64))
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_OF_EPOCH = 25569  # spreadsheets count days from 1899-12-30
_ANNOUNCED = timedelta(days=92)  # a split or a change of members may be listed before its day
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"({_MONTHS.replace(' ', '|')})[a-z]*"
_GERMAN = {"mär": "mar", "mai": "may", "okt": "oct", "dez": "dec"}
_ANY_MONTH = rf"(?:{'|'.join([*_MONTHS.split(), *_GERMAN])})[^\W\d]{{0,6}}"
_CLOCK = re.compile(r"[t\s,;]+(\d\d?):(\d\d)[\d:.]*\s*(?:[ap]m)?\s*([a-z]{0,4}[-+\d:]*)$")
_IN_PROSE = re.compile(
    r"(?<![\w.])(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d{6}"
    rf"|\d\d?(?:st|nd|rd|th)?\W*{_ANY_MONTH}\W*\d{{4}}|\d\d?-{_ANY_MONTH}-\d\d"
    rf"|{_ANY_MONTH}\W+\d\d?(?:st|nd|rd|th)?\W+\d{{4}})(?!\d)",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年:m\s]+(\d\d?)(?:[-/.月\s]+(\d\d?)[日.]?|月)?")
_COMPACT = re.compile(r"(1[89]\d\d|2[01]\d\d)(\d\d)(\d\d)?(?:\.0+)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.]\s?(\d\d?)[-/.]\s?(\d{4}|\d\d)")
_UNIX_TIME = re.compile(r"\d{9,10}|\d{12,13}")  # in seconds or milliseconds
_SPELLED = [
    (re.compile(rf"(\d\d?)(?:st|nd|rd|th)?\W*{_MONTH}\W*(\d{{4}}|\d\d)"), "dmy"),
    (re.compile(rf"{_MONTH}\W*(\d\d?)(?:st|nd|rd|th)?\W+(\d{{4}}|\d\d)"), "mdy"),
    (re.compile(rf"(\d{{4}})\W*{_MONTH}\W*(\d\d?)"), "ymd"),
    (re.compile(rf"{_MONTH}\W*(\d{{4}})"), "my"),
]


class AmbiguousDates(InputError):
    """Every date of a file can be read with either the day or the month first."""


def is_date(text: str) -> bool:
    """Tell whether a cell could be a date."""
    return _readings(text)[:2] != (_NONE, _NONE)


def is_plain_date(text: str) -> bool:
    """Tell whether a cell is a date that could not as well be a number or a ticker."""
    return is_date(text) and not re.fullmatch(r"\d{1,7}(\.\d*)?|\d{9,}", text)


def dates_in(text: str) -> list[str]:
    """Pick the full dates out of a title or a file's name."""
    return [found for found in _IN_PROSE.findall(text.replace("_", " ")) if is_date(found)]


def day_is_first(texts: Iterable[str]) -> bool | None:
    """Tell which order these dates show, if any."""
    readings = np.array([_readings(text) for text in texts], dtype=np.int64).reshape(-1, 3)
    return _order(readings[:, 0], readings[:, 1])


def read_dates(labels: pa.Array, name: str, dayfirst: bool | None) -> tuple[Days, bool | None]:
    """Read a file's distinct date labels, giving NaT for those that are no dates.

    Also say whether the day came first, if the labels showed it.
    """
    if pa.types.is_timestamp(labels.type) and labels.type.tz:
        stamps = labels.to_pandas().dt.tz_localize(None).to_numpy()
        days = stamps.astype("M8[D]")
        if labels.type.tz.upper() in ("UTC", "ETC/UTC", "+00:00"):
            days = _exchange_days(days, (stamps - days).astype("m8[m]").astype(np.int64))
        return days, None
    if pa.types.is_timestamp(labels.type) or pa.types.is_date(labels.type):
        return labels.to_numpy(zero_copy_only=False).astype("M8[D]"), None
    with suppress(pa.ArrowInvalid):  # Arrow reads 2024-01-31 itself
        if is_text(labels):
            return labels.cast(pa.date32()).to_numpy(zero_copy_only=False), None
    texts = [str(label) for label in _texts(labels)]
    if not any(map(_UNIX_TIME.fullmatch, texts[:3])):  # then a long number is no date
        texts = ["" if len(text) > 8 and text.isdigit() else text for text in texts]
    readings = np.array([_readings(text) for text in texts], dtype=np.int64)
    day_first, month_first, minutes = readings.reshape(-1, 3).T
    if (year_first := _year_first(texts, day_first, month_first)) is not None:
        return year_first, None
    shown = _order(day_first, month_first)
    if shown is None and dayfirst is None and (differ := day_first != month_first).any():
        raise AmbiguousDates(
            f"{name}: dates such as {labels[int(differ.argmax())].as_py()} can be read with the "
            "day or the month first, and none shows which. Give --dayfirst or --monthfirst."
        )
    days = day_first if (dayfirst if shown is None else shown) else month_first
    return _exchange_days(days.astype("M8[D]"), minutes), shown


def _texts(labels: pa.Array) -> list[object]:
    if pa.types.is_floating(labels.type):
        labels = pc.floor(labels).cast(pa.int64(), safe=False)
    return list(labels.to_numpy(zero_copy_only=False).tolist())


def _year_first(texts: list[str], *others: Ints) -> Days | None:
    """Read 24-03-12 as 2024 if that keeps the dates together, and other orders scatter them."""
    parts = [re.fullmatch(r"(\d\d)[-/.](\d\d)[-/.](\d\d)", text.strip()) for text in texts]
    days = np.array([_day(*found.groups()) if found else _NONE for found in parts], dtype=np.int64)
    if (days != _NONE).sum() < max(sum(map(bool, parts)), 2):
        return None
    spans = [np.ptp(other[other != _NONE]) for other in others if (other != _NONE).any()]
    return (
        days.astype("M8[D]")
        if np.ptp(days[days != _NONE]) < min(spans, default=np.inf) / 1.5
        else None
    )


def _order(day_first: Ints, month_first: Ints) -> bool | None:
    """Find which comes first from the dates that allow one order only, or from a monthly step."""
    lead = int((day_first != _NONE).sum()) - int((month_first != _NONE).sum())
    if lead:
        return lead > 0
    if (day_first != month_first).sum() >= 12:
        for first, days in ((True, day_first), (False, month_first)):
            known = days[days != _NONE].astype("M8[D]")
            if (known == known.astype("M8[M]")).all():
                return first
    return None


def _exchange_days(days: Days, minutes: Ints) -> Days:
    """Undo a conversion to UTC, which puts midnight east of Greenwich on the day before.

    16:00 UTC is midnight in Shanghai, but may also be the time of a close. The reading with
    fewer weekend days wins; failing that, only New York's opening and closing times stay put.
    """
    for minute in np.unique(minutes[minutes >= 11 * 60]):
        chosen = minutes == minute
        gain = np.is_busday(days[chosen] + ONE_DAY).sum() - np.is_busday(days[chosen]).sum()
        if gain > 0 or (gain == 0 and minute / 60 not in (13.5, 14.5, 20, 21)):
            days[chosen] += ONE_DAY
    return days


@lru_cache(maxsize=2**16)
def _readings(cell: str) -> tuple[int, int, int]:
    """Give the day number with the day first, that with the month first, and the UTC minute."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", cell[:60]).lower().strip(" \t\"'="))
    text, minute = re.sub(r";\d{6}$", "", text), 0  # a time without its colons
    if clock := _CLOCK.search(text):
        text = text[: clock.start()]
        if re.fullmatch(r"z|utc|gmt|(?:utc|gmt)?\+00:?(?:00)?", clock[3]):
            minute = int(clock[1]) * 60 + int(clock[2])
    if parts := _YEAR_LAST.fullmatch(text):
        return _day(parts[3], parts[2], parts[1]), _day(parts[3], parts[1], parts[2]), minute
    if _UNIX_TIME.fullmatch(text):
        day, minute = divmod(int(text) // (60 if len(text) <= 10 else 60_000), 24 * 60)
    else:
        day = _unambiguous(text)
    return day, day, minute


def _unambiguous(text: str) -> int:
    if parts := _COMPACT.fullmatch(text) or _YEAR_FIRST.fullmatch(text):
        # 1871.01 and 2020.1 are as likely to be prices.
        return _NONE if re.fullmatch(r"\d{4}\.\d+", text) else _day(parts[1], parts[2], parts[3])
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text):
        return int(float(text)) - _SERIAL_OF_EPOCH
    text = re.sub("|".join(_GERMAN), lambda month: _GERMAN[month[0]], text)
    for pattern, order in _SPELLED:
        if parts := pattern.fullmatch(text):
            named = dict(zip(order, parts.groups(), strict=True))
            return _day(named["y"], _MONTHS.split().index(named["m"]) + 1, named.get("d"))
    return _NONE


def _day(year: str, month: str | int, day: str | None) -> int:
    """Count days since 1970. A month stands for its first day, and a short year is in the past."""
    try:
        found = date(int(year) + (2000 if len(year) <= 2 else 0), int(month), int(day or 1))
        if len(year) <= 2 and found > date.today() + _ANNOUNCED:
            found = found.replace(year=found.year - 100)
    except ValueError:
        return _NONE
    return found.toordinal() - _EPOCH if found.year >= 1700 else _NONE
