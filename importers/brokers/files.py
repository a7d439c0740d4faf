"""A broker's file as tables, each with the profile that says what its columns mean."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hilotrack.core.errors import listed
from hilotrack.importers.brokers.drafts import lacking_column
from hilotrack.importers.brokers.layouts import ALL_FIELDS, Layout, Skipped, shows_trades
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.files import many_files
from hilotrack.importers.profile import BROKERS_KINDS, PLAIN, profile_for
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.names import STANDARD
from hilotrack.importers.tables.sections import Section, open_sections, stated_date
from hilotrack.importers.tables.sheets import is_path

_ACCOUNT = re.compile(STANDARD["headings"]["account"])


@dataclass
class BrokerFile:
    """The tables of a file, a folder or an object, and what has been skipped in them so far."""

    name: str
    sections: list[Section]
    skipped: list[Skipped] = field(default_factory=list)
    date: datetime.date | None = None
    """That of every trade, in a file that has no column for it."""

    def kind_of(self, section: Section) -> str:
        """Return a table's kind. That of a plain one is "" unless it shows trades."""
        if section.sheet.profile is not PLAIN:
            return section.sheet.profile.kind
        found = find_columns(section.sheet, ["ticker", "shares"])
        if not found and len(self.sections) > 1:
            return "other"
        return "history" if shows_trades(section) else ""

    def layouts(self, *kinds: str) -> list[Layout]:
        """Find the columns of the tables of some kinds. The first is that of a plain table."""
        chosen = []
        for section in self.sections:
            if (kind := self.kind_of(section)) in kinds:
                chosen.append(Layout(section, kind or kinds[0], self.skipped))
            elif section.lines:
                table = f"the table {listed(filter(None, section.sheet.header), 3)}"
                self.skipped.append(Skipped(f"from line {section.lines[0]}", table, is_table=True))
        for layout in chosen:
            profile = layout.profile
            is_of_cash = profile.action not in ("", "trade") or profile.columns.get("shares") == ()
            # A retirement plan's funds may have only names, in a table beside the stocks'.
            has_names = layout.has("description") and layout.kind == "positions" and len(chosen) > 1
            if not (
                layout.has("ticker") or "ticker" in profile.headings or is_of_cash or has_names
            ):
                raise lacking_column(layout, "ticker")
            if not (layout.has("shares", "filled") or is_of_cash):
                raise lacking_column(layout, "shares")
        return chosen

    def has(self, *kinds: str) -> bool:
        """Tell whether any table is of one of some kinds."""
        return any(self.kind_of(section) in kinds for section in self.sections)


def open_broker_file(source: Source, options: ReadOptions, name: str) -> BrokerFile:
    """Open a file, a folder of files or an object. `name` stands for an object in messages."""
    files = many_files(source) if is_path(source) else None
    sections = []
    for file in files or [source]:
        own = list(_with_profiles(open_sections(file, ALL_FIELDS, options, name)))
        sections += [replace(each, tab=Path(file).name) for each in own] if files else own
    return BrokerFile(str(source) if is_path(source) else name, sections)


def _with_profiles(sections: list[Section]) -> Iterator[Section]:
    """Give each table its profile, and the account and the date that the lines above it state."""
    account = stated = ""
    for section in sections:
        sheet, notes = section.sheet, section.notes
        profile = profile_for(sheet.header, BROKERS_KINDS, sheet.options.profile)
        # A layout for all other tables does not hide a file's only stocks, or a list of trades.
        is_a_catch_all = profile.kind == "other" and len(profile.recognise) < 3
        has_stocks = is_a_catch_all and len(find_columns(sheet, ["ticker", "shares"])) == 2
        has_sides = has_stocks and find_columns(sheet, ["side"]) and shows_trades(section)
        if not (has_sides or (has_stocks and len(sections) == 1)):
            sheet.adopt(profile)
        if sheet.profile.kind == "notes":
            notes = [[cell for cell in row[2:] if cell] for row in sheet.sample]
            stated = stated_date(notes) or stated
        for row in notes:
            account = account_in(", ".join(row), section) or account
        yield replace(section, account=account, stated=stated or section.stated)


def account_in(line: str, section: Section) -> str:
    """Return the account that a title or a heading names, or ""."""
    for pattern in (section.sheet.profile.headings.get("account"), _ACCOUNT):
        if pattern and (found := pattern.search(line[:200])):
            return next(filter(None, found.groups()), "")
    return ""
