"""Transactions in the book's plain layout, as a table. A bad row is named by its file and line."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hilotrack.core.errors import InputError, UnknownLayout
from hilotrack.importers.account_tables import own_columns
from hilotrack.importers.brokers.drafts import draft
from hilotrack.importers.brokers.layouts import Layout
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.files import many_files
from hilotrack.importers.profile import BROKERS_KINDS, PLAIN, profile_for
from hilotrack.importers.tables.columns import find_columns, read_table
from hilotrack.importers.tables.sections import Section
from hilotrack.importers.tables.sheets import Sheet, open_sheet

MOST_ROWS = 10_000_000
TEXTS = ("account", "type", "ticker", "new_ticker", "id", "lots", "refers_to")
DATES = ("date", "acquired")
NUMBERS = ("shares", "price", "amount", "fee", "cost", "ratio", "cost_share", "new_price")
_FIELDS = (*DATES, *TEXTS, *NUMBERS, "currency")

Fault = Callable[[int, str], InputError]
"""Builds the error for a row, by its place in the table."""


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
    places, refuse_others = own_columns(sheet, _FIELDS)
    if "date" not in places:
        raise InputError(f"{sheet.name} has no date column. Each transaction needs a date.")
    numbers = [place for name, place in places.items() if name in NUMBERS]
    read = read_table(sheet, sorted({*range(len(sheet.header))} - {*numbers}), numbers)
    texts = {p: np.array(each.texts(), object)[each.codes] for p, each in read.labels.items()}
    try:
        refuse_others(texts)
    except InputError as error:
        raise UnknownLayout(str(error), *draft(Layout(Section(sheet), "history"))) from None
    if "type" not in places:
        raise InputError(f"{sheet.name} has no column named type.")
    blank = np.full(len(texts[places["type"]]), "", object)
    columns = {name: texts[places[name]] if name in places else blank for name in (*TEXTS, *DATES)}
    table = pd.DataFrame(columns, dtype=object)
    for name in NUMBERS:
        table[name] = read.numbers[places[name]].astype(float) if name in places else np.nan
    filled = sum(cells != "" for cells in texts.values()) + table[[*NUMBERS]].notna().sum(axis=1)
    is_header = table["type"].eq(sheet.header[places["type"]])
    first_cells = pd.Series(texts.get(0, blank))[table["type"].eq("")]
    is_note = first_cells.str.contains(r"\s.*\s|^#") & filled[first_cells.index].eq(1)
    is_total = first_cells.str.fullmatch(r"(?i)(grand )?totals?:?")
    table = table[filled.gt(0) & ~is_header].drop(first_cells.index[is_note | is_total])
    if "currency" in places and len({*texts[places["currency"]][table.index]} - {""}) > 1:
        raise InputError(f"{sheet.name} has more than one currency, and a book has only one.")
    rows, filled_rows = table.index, np.flatnonzero(filled)

    def fault(place: int, cause: str) -> InputError:
        where = sheet.place_of(int(rows[place]), int(filled_rows.searchsorted(rows[place])))
        return InputError(f"{sheet.name}, {where}: {cause}. Nothing was added.")

    for name in places.keys() & NUMBERS:
        for place in np.flatnonzero(np.isinf(table[name]))[:1].tolist():
            cell = read.cell(int(rows[place]), places[name])
            raise fault(place, f"its {name}, {cell[:40]!r}, is not a number")
    for name in DATES:
        days = np.full(len(table), np.datetime64("NaT", "D"))
        if labels := read.labels.get(places.get(name, -1)):
            days = labels.dates(sheet)[labels.codes][rows]
        is_needed = table[name].ne("") | (name == "date")
        for place in np.flatnonzero(is_needed & np.isnat(days))[:1].tolist():
            cell = table[name].iloc[place][:40]
            raise fault(place, f"its {name}, {cell!r}, is not a date. Write it like 2024-01-31")
        table[name] = days.astype("M8[s]")
    return table, fault
