"""Finding the header among a file's first rows, below any title or export details."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from statistics import mode

from hilotrack.core.names import key
from hilotrack.importers.prices.fields import PRICE_FIELDS
from hilotrack.importers.tables.dates import is_date, is_plain_date
from hilotrack.importers.tables.names import NAMES, field_of

Rows = Sequence[Sequence[str]]
_FEW_COLUMNS = 200
_OF_A_STOCK = {"date", *PRICE_FIELDS}


def find_header(rows: Rows, fields: Collection[str], mapped: Mapping[str, str]) -> int | None:
    """Give the header's place among rows that are not empty, or None if the data starts at once."""
    first_dated = _first_dated(rows, mapped) if "close" in fields else None  # a table by date
    scores = [0] * len(rows)
    own_names = {key(field): field for field in fields if field not in NAMES}
    for place, row in enumerate(rows[:first_dated]):
        if not any(is_plain_date(cell) for cell in row[:20]):
            titled = {field_of(cell, fields, mapped) or own_names.get(key(cell)) for cell in row}
            scores[place] = len(titled - {None})
    if max(scores) >= 2:
        return scores.index(max(scores))
    if first_dated is not None:
        nearby = range(max(first_dated - 3, 0), first_dated)
        named = [place for place in nearby if _filled(rows[place]) > 1]
        return max(named or nearby, key=lambda p: (scores[p], _filled(rows[p]), p), default=None)
    for place, (row, below) in enumerate(pairwise(rows)):
        if field_of(row[0], ["date"], mapped) and is_plain_date(below[0]):
            return place
    width = mode(map(_filled, reversed(rows)))
    first = next(place for place, row in enumerate(rows) if _filled(row) >= width)
    if scores[first]:
        return first
    has_data = any(re.fullmatch(r"[-+]?[\d.,:/]+%?", cell) or is_date(cell) for cell in rows[first])
    if has_data and first:
        above = rows[first - 1]
        lacks_few_titles = scores[first - 1] and _filled(above) > width / 2
        if lacks_few_titles or _titles_all_but_the_labels(above, width):
            return first - 1
    return None if has_data or width == 1 else first


def _titles_all_but_the_labels(row: Sequence[str], width: int) -> bool:
    """Pandas and R leave the titles above a matrix's row labels empty."""
    blanks = width - _filled(row)
    return blanks <= 2 and not any(row[:blanks]) and all(row[blanks:width]) and len(row) >= width


def stocks_across(columns: int, headers: Rows) -> int:
    """Tell how many stocks, at least, fill so many columns: each has one for every field named."""
    if columns < _FEW_COLUMNS:
        return 1
    seen: Counter[str | None] = Counter()
    for row in headers:
        filled = [title for title in row if title]
        for title in (*filled[:50], *filled[50 :: len(filled) // 50 + 1]):
            words = (title, *re.split(r"[._ ']", title))
            seen[next(filter(None, (field_of(w, _OF_A_STOCK, {}) for w in words)), None)] += 1
    # Named once, LOW is a ticker, unless it is a merged cell above others.
    least = 2 if all(headers[0][1:]) else 1
    seen["date"] -= 2  # only stocks that have their own dates count it
    return columns // max(sum(count >= least for field, count in seen.items() if field), 1)


def _first_dated(rows: Rows, mapped: Mapping[str, str]) -> int | None:
    """Find the first row with a date: below the date column's name, if that is in sight.

    Dates above it are details of the export, such as `Start,2020-01-01`.
    """
    for place, row in enumerate(rows):
        named = [column for column, cell in enumerate(row) if field_of(cell, ["date"], mapped)]
        if named and not any(map(is_plain_date, row)):
            for below, cells in enumerate(rows[place + 1 : place + 5], place + 1):
                if any(is_date(cells[column]) for column in named if column < len(cells)):
                    return below
        if place > 1 and all(is_plain_date(cells[0]) for cells in rows[place - 2 : place]):
            break
    dated = (place for place, row in enumerate(rows) if _filled(row) > 1 and _starts_dated(row))
    return next(dated, None)


def _starts_dated(row: Sequence[str]) -> bool:
    return is_date(row[0]) or (_filled(row) > 2 and is_plain_date(row[1]))


def _filled(row: Sequence[str]) -> int:
    return sum(cell not in ("", "-") for cell in row)
