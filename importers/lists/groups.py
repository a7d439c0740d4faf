"""The groups of each stock: its currency, country and exchange, and any other column of words."""

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError
from hilotrack.importers.lists.funds import listed_assets, open_lists
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.names import field_of
from hilotrack.importers.tables.records import one_each, placed_records
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sections import Section

_NAMES = {"listing_currency": "currency", "country": "country", "exchange": "exchange"}
_NO_GROUPS = ("ticker", "description", "kind", "identifier", "date", "listing_currency")


def read_groups(source: Source, options: ReadOptions) -> dict[str, pd.Series]:
    """Return the labels by ticker, for each grouping. Its name is its title, in lower case."""
    files = open_lists(source, ["ticker", *_NAMES, "sector"], options, "groups")
    name = files[0][0].sheet.name
    table = pd.concat([_labels(section) for sections in files for section in sections])
    groups = {
        grouping: one_each(table.dropna(subset=grouping), grouping, name)
        for grouping in table.columns.drop("ticker")
    }
    if not groups:
        raise InputError(f"{name} has no column of groups, such as currency or country.")
    return groups


def _labels(section: Section) -> pd.DataFrame:
    sheet, listed = section.sheet, listed_assets(section, [], [])
    kept, rows = placed_records(sheet, ["ticker"], listed.columns[1:]).index, Rows(sheet)
    known = find_columns(sheet, ["ticker", *_NAMES])
    names = {place: _NAMES[field] for field, place in known.items() if field in _NAMES}
    for place, title in enumerate(sheet.header):
        has_words = any(any(map(str.isalpha, cell)) for cell in rows.distinct(place))
        has_words &= bool(np.isinf(rows.numbers([place])[place]).any())
        is_free = title and place not in known.values() and not field_of(title, _NO_GROUPS, {})
        if has_words and is_free and not title.startswith("#"):
            names[place] = title.strip().lower()
    if len({*names.values()}) < len(names):
        raise InputError(f"{sheet.name} has two columns of the same name. Rename one of them.")
    labels = {
        n: np.where(rows.filled(p), rows.texts(p), np.array(None))[kept] for p, n in names.items()
    }
    return listed[["ticker"]].assign(**labels)[listed["stock"] & ~listed["nameless"]]
