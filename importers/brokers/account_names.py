"""Which account a table belongs to, in statements that say so in a title and not in a column."""

import re
from collections.abc import Sequence

import pandas as pd

from hilotrack.core.assets import SHARES
from hilotrack.importers.tables.dates import dates_in
from hilotrack.importers.tables.names import field_of, says
from hilotrack.importers.tables.sections import Section

_IN_TITLE = re.compile(r"(?i)(?:\baccount:?|details for) +(.*?\d{3}.*?)(?:,? (?:as of|on)\b.*)?$")
_NUMBER = re.compile(r"\d{5}|[-.*xX]\d{3,4}\b")


def name_accounts(sections: Sequence[Section], tables: dict[int, pd.DataFrame]) -> None:
    """Fill in the accounts of `tables`, which are the positions by their section's place."""
    account = ""
    for place, section in enumerate(sections):
        account = _stated_account(section, len(tables) > 1) or account
        if place in tables:
            tables[place]["account"] = tables[place]["account"].replace("", account)
    by_tab = len({sections[place].tab for place in tables}) > 1
    above = {place: sections[place].notes[-1:] or [[]] for place in tables}
    titles = {p: sections[p].tab if by_tab else " ".join(above[p][0]) for p in tables}
    # Tables with a header each and titles of their own, or with the same stock, are not one list.
    named = {
        title
        for place, title in titles.items()
        if title and not (sections[place].continued or dates_in(title) or says(title, "group"))
        if tables[place]["account"].eq("").all()
    }
    if len(named) > 1 or _share_a_position(sections, tables):
        for number, (place, table) in enumerate(tables.items(), 1):
            title = titles[place] if len({*titles.values()}) == len(tables) else ""
            table["account_name"] = table["account_name"].replace("", title or f"table {number}")


def _stated_account(section: Section, one_of_many: bool) -> str:
    """Find `Account,U123`, `Positions for account 123` or the heading `Roth IRA ...123`."""
    rows = [row[2:] for row in section.sheet.sample] if section.label else section.notes
    for row in reversed(rows):
        if row[1:] and field_of(row[0], ["account"], {}) and re.search(r"\d", row[1]):
            return row[1]
        if not section.label and (found := _IN_TITLE.search(row[0][:200])):
            return found[1]
        heading = row is rows[-1] and len(row) == 1 and len(row[0]) < 60 and not dates_in(row[0])
        if one_of_many and heading and (_NUMBER.search(row[0]) or says(row[0], "account")):
            return row[0]
    return ""


def _share_a_position(sections: Sequence[Section], tables: dict[int, pd.DataFrame]) -> bool:
    """Tell whether two tables of one layout each have a whole position in one stock."""
    first: dict[tuple[object, ...], int] = {}
    for place, table in tables.items():
        whole = table[table["acquired"].isna() & table["asset"].eq(SHARES)]
        for row in whole[["account", "account_name", "snapshot", "ticker"]].to_numpy():
            if first.setdefault((*sections[place].sheet.header, *row), place) != place:
                return True
    return False
