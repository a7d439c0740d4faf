"""The holdings of many accounts, and which of them each name in a table means."""

from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from hilotrack import importers
from hilotrack.accounts.holdings import Label, Row, by_account, sound
from hilotrack.core.collector import collector_paused
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.names import key, reduced
from hilotrack.core.tickers import match_tickers
from hilotrack.importers.tables.sheets import is_path
from hilotrack.live.holdings import Export, read_export

_MOST_COMPARISONS = 10_000


class Exports:
    """`strays` are the accounts that none of the `names` means."""

    @collector_paused()
    def __init__(
        self,
        source: importers.Source | None,
        names: list[str],
        tickers: Collection[str],
        options: importers.ReadOptions,
    ) -> None:
        self.name = str(source) if is_path(source) else "the table of holdings"
        self._tickers, self._options = tickers, options
        self._rows: dict[Label, list[Row]] = {}
        if source is not None:
            self._rows = by_account(importers.read_holdings(source, options, tickers=tickers))
        if Label("", "") in self._rows:
            raise InputError(
                f"There are positions without an account in {self.name}. Give each its account, "
                "in a column of that name."
            )
        self._held = {row.ticker for rows in self._rows.values() for row in rows}
        exact, alike = defaultdict(set), defaultdict(set)
        for label in self._rows:
            for text in filter(None, (*label, str(label))):
                exact[text].add(label)
                alike[reduced(text)].add(label)
        taken = {label for name in names for label in exact[name]}
        self._fits = {name: exact[name] or alike[reduced(name)] - taken for name in names if name}
        self._claims = Counter(label for labels in self._fits.values() for label in labels)
        self.strays = [label for label in self._rows if not self._claims[label]]
        self._too_many = (
            len(self.strays) * sum(not f for f in self._fits.values()) > _MOST_COMPARISONS
        )

    def of(self, name: str, own_file: Path | None) -> Export:
        """Give an account's rows, from its own file if it has one."""
        labels = sorted(self._fits[name])
        if own_file and labels:
            raise InputError(f"It has holdings in both {own_file} and {self.name}. Keep one.")
        if own_file:
            export = read_export(own_file, self._tickers, self._options)
            self._held.update(row.ticker for row in export.rows)
            return export
        if len(labels) > 1 or (labels and self._claims[labels[0]] > 1):
            raise InputError(
                f"Its name does not pick one account of its own in {self.name}: it fits "
                f"{listed(labels)}. Give each account's number, exactly as it is there."
            )
        if not labels and (similar := self._like(name)):
            raise InputError(
                f"It has no holdings, but {self.name} has {similar[0]!r}, which has no row. Spell "
                "them alike, or give that account a row of its own."
            )
        return Export(self.name, sound(self._rows[labels[0]]) if labels else [])

    def check_not_ours(self, names: Collection[str]) -> None:
        """Refuse a name that is neither a stock nor held, as a misspelling of one that is."""
        for name in names:
            if not any(match_tickers([name], each) for each in (self._held, self._tickers)):
                raise unknown("ticker in --not-ours:", name, self._held)

    def _like(self, name: str) -> list[str]:
        """Find an unclaimed account that a name may be a misspelling, or a part, of."""
        if self._too_many:
            return [str(self.strays[0])]
        texts = {key(t): str(label) for label in self.strays for t in label if key(t)}
        within = [text for text in texts if text in key(name) or key(name) in text]
        return [texts[text] for text in within or get_close_matches(key(name), texts, 1)]


def short(label: Label) -> str:
    """Give an account's number, or else its name."""
    return label.number or label.name
