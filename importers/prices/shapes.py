"""The shapes of a price table: long, one instrument, wide, or with a header of two levels."""

import re
from bisect import bisect
from collections import Counter
from functools import lru_cache

from hilotrack.core.bars import CLOSES, Bars
from hilotrack.core.errors import InputError
from hilotrack.core.input_size import check_size
from hilotrack.core.names import key
from hilotrack.importers.prices.fields import LABELS, PRICE_FIELDS, UNUSED
from hilotrack.importers.prices.instruments import read_columns, read_long
from hilotrack.importers.prices.levels import Places, joined_names, two_levels
from hilotrack.importers.profile import is_among, profile_for
from hilotrack.importers.tables.columns import (
    date_column,
    find_columns,
    further_dates,
    missing_column,
)
from hilotrack.importers.tables.names import candidates, field_of
from hilotrack.importers.tables.sheets import Sheet

FIELDS = ("date", *LABELS, *PRICE_FIELDS)
_TELLING = set(PRICE_FIELDS) - {"value_traded"}  # alone, an "amount" could be anything
_NAMELESS = re.compile(r"(column)?\d*|values?")


def read_sheet(sheet: Sheet, name: str, one_of_many: bool = False) -> list[Bars]:
    """Read every instrument in a sheet. `name` is the file's: a ticker, or a field like `high`.

    Among many sheets, a wide one must be named for its field.
    """
    sheet.adopt(profile_for(sheet.header, ["prices"], sheet.options.profile))
    date = date_column(sheet)
    dates = [date, *further_dates(sheet, date)]
    others = [place for place, title in enumerate(sheet.header) if title and place not in dates]
    others = [place for place in others if place > date or not _counts_rows(sheet, place)]
    if stocks := two_levels(sheet, dates) or joined_names(sheet, others):
        return _read_side_by_side(sheet, dates, stocks)
    field = field_of(name, PRICE_FIELDS if one_of_many else CLOSES, {})
    places = find_columns(sheet, _fields_in(tuple(sheet.header), (*sheet.options.columns,)), dates)
    labels = {f: p for f, p in places.items() if f in LABELS and _may_be_text(sheet, p)}
    values = [place for place in others if place not in labels.values()]
    named = labels.keys() & {"ticker", "identifier"}

    if not named and (not one_of_many or (field and len(values) > 1)) and _is_wide(sheet, values):
        title, count = Counter(sheet.header[place] for place in values).most_common(1)[0]
        if count > 1:
            raise InputError(f"{sheet.name} has {count} columns named {title!r}. Keep one of them.")
        stocks = {sheet.header[place]: labels | {field or "close": place} for place in values}
        sheet.profile = profile_for([name], ["prices"], ())  # its titles are tickers
        return _read_side_by_side(sheet, dates, stocks)

    if len(values) == 1 and not places.keys() & _TELLING:
        title = key(sheet.header[values[0]])
        if named and field:
            places = labels | {field: values[0]}
        elif title == key(name) or _NAMELESS.fullmatch(title):
            places = labels | {"close": values[0]}
    if places.keys() & CLOSES == {"price_return"} and set(values) - set(places.values()):
        del places["price_return"]  # a rounded change, beside a close whose name is not known
    is_long = places.keys() & {"ticker", "identifier"}
    # A long file may add a field, such as dividends, to the closes of the files beside it.
    if not places.keys() & (_TELLING if is_long and one_of_many else CLOSES):
        hint = " If it holds no prices, move it out of the folder." if one_of_many else ""
        raise InputError(f"{missing_column(sheet, 'close')}{hint}")
    for title in (sheet.header[place] for place in values if place not in places.values()):
        if key(title) == "factor" and not is_among(title, sheet.profile.ignore):
            raise InputError(
                f"{sheet.name} has a column {title!r}, which vendors use in opposite ways. If the "
                "real price is close / factor, give the profile qlib. If the close is real, name "
                "that column adj_factor."
            )
    if is_long:
        return read_long(sheet, date, places)
    return read_columns(sheet, date, {name: places})


@lru_cache(maxsize=16)
def _fields_in(header: tuple[str, ...], mapped: tuple[str, ...]) -> list[str]:
    """Pick the fields worth looking for, once for all the files that share a header."""
    return [field for field in FIELDS[1:] if field in mapped or candidates(header, field, {})]


def _is_wide(sheet: Sheet, places: list[int]) -> bool:
    """Tell whether the columns are stocks, though tickers such as LOW and PRC read like fields.

    They are if every familiar name is short enough for a ticker, and such names are either
    outnumbered or make no bar.
    """
    titles, mapped = [sheet.header[place] for place in places], sheet.options.columns
    known = [t for t in titles if key(t) in UNUSED or field_of(t, PRICE_FIELDS, mapped)]
    if not titles or not all(re.fullmatch(r"[A-Za-z]{1,4}", title) for title in known):
        return False
    if any(field_of(t, PRICE_FIELDS, mapped) in mapped for t in known):
        return False
    closes = [title for title in known if field_of(title, CLOSES, {})]
    if closes and 2 * len(known) == len(titles) and all(map(str.isupper, titles)):
        raise InputError(
            f"{sheet.name}: {closes[0]!r} could be a ticker or a field. If it is a field, give "
            f"--column {field_of(closes[0], CLOSES, {})}={closes[0]}. If not, write the table "
            "with the columns date, ticker, close."
        )
    keys = set(map(key, known))
    make_a_bar = closes or {"high", "low"} <= keys or {"o", "h", "l", "c"} <= keys
    return 2 * len(known) < len(titles) or not make_a_bar


def _may_be_text(sheet: Sheet, place: int) -> bool:
    """Tell a column of labels from the prices of a stock that is called CODE or RIC."""
    return not any(re.fullmatch(r"\d+[.,]\d*[1-9]\d*", row[place]) for row in sheet.sample)


def _counts_rows(sheet: Sheet, place: int) -> bool:
    cells = [row[place] for row in sheet.sample]
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def _read_side_by_side(sheet: Sheet, dates: list[int], stocks: dict[str, Places]) -> list[Bars]:
    """Give each stock the dates to its left; of adjacent columns of dates, the first."""
    check_size(sheet.name, len(stocks), "stocks")
    dates = [place for place in dates if place - 1 not in dates]
    groups: dict[int, dict[str, Places]] = {}
    for ticker, places in stocks.items():
        date = dates[
            max(bisect(dates, min(p for f, p in places.items() if f not in LABELS)) - 1, 0)
        ]
        groups.setdefault(date, {})[ticker] = places
    return [b for date, group in groups.items() for b in read_columns(sheet, date, group)]
