"""Transactions in the book's plain layout, as a table. A bad row is named by its file and line."""

import numpy as np
import pandas as pd

from hilotrack.core.errors import Fault, InputError, UnknownLayout
from hilotrack.core.transaction_fields import DATES, NUMBERS, TEXTS
from hilotrack.importers.account_tables import own_columns
from hilotrack.importers.brokers.drafts import draft
from hilotrack.importers.brokers.layouts import Layout
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.files import many_files
from hilotrack.importers.profile import BROKERS_KINDS, PLAIN, profile_for
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.sections import Section
from hilotrack.importers.tables.sheets import Sheet, open_sheet

MOST_ROWS = 10_000_000
_FIELDS = (*DATES, *TEXTS, *NUMBERS)


def open_transactions(source: Source, options: ReadOptions) -> Sheet | None:
    """Open a source if it is in the plain layout. A broker's own layout gives None."""
    if many_files(source):
        return None
    sheet = open_sheet(source, [*_FIELDS, "side", "kind"], options, "The table of transactions")
    if profile_for(sheet.header, BROKERS_KINDS, options.profile) is not PLAIN:
        return None
    if "side" not in (found := find_columns(sheet, ["side", "date", "traded"])):
        return None
    kinds = [sheet.profile.meaning(row[found["side"]]) for row in sheet.sample]
    has_actions = any(kind not in ("", "long", "short") for kind in kinds)
    return sheet if has_actions or not kinds or "date" in found else None


def read_transactions(sheet: Sheet) -> tuple[pd.DataFrame, Fault]:
    """Return a column for each field. NaN, NaT and "" are empty cells."""
    if sheet.length(MOST_ROWS) > MOST_ROWS:
        raise InputError(f"{sheet.name} has over {MOST_ROWS:,} rows. Add it in parts.")
    try:
        rows, places, kept = own_columns(sheet, _FIELDS)
    except InputError as error:
        raise UnknownLayout(str(error), *draft(Layout(Section(sheet), "history", []))) from None
    for name in sorted({"date", "type"} - places.keys()):
        raise InputError(f"{sheet.name} has no {name} column. Each transaction needs one.")
    numbers = rows.numbers(place for name, place in places.items() if name in NUMBERS)
    data = np.flatnonzero(kept)

    def fault(place: int, cause: str) -> InputError:
        is_filled = np.any([rows.texts(column) != "" for column in rows.labels], axis=0)
        where = sheet.place_of(int(data[place]), int(is_filled[: data[place]].sum()))
        return InputError(f"{sheet.name}, {where}: {cause}. Nothing was added.")

    table = pd.DataFrame("", range(len(data)), [*TEXTS], dtype=object)
    table[[*DATES]], table[[*NUMBERS]] = np.datetime64("NaT", "s"), np.nan
    for name, place in places.items():
        if name in TEXTS:
            table[name] = pd.Series(rows.texts(place)[kept], dtype=object)
        elif name in NUMBERS:
            table[name] = numbers[place][kept]
            for row in np.flatnonzero(np.isinf(table[name]))[:1].tolist():
                raise fault(
                    row, f"its {name}, {rows.cell(data[row], place)[:40]!r}, is not a number"
                )
        elif name in DATES:
            table[name] = rows.dates(place)[kept].astype("M8[s]")
            is_needed = rows.filled(place)[kept] | (name == "date")
            for row in np.flatnonzero(is_needed & table[name].isna())[:1].tolist():
                cell = rows.cell(data[row], place)[:40]
                raise fault(row, f"its {name}, {cell!r}, is not a date. Write it like 2024-01-31")
    return table, fault
