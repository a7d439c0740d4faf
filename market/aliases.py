"""Other files' names for stocks with a permanent identifier: that, or a ticker that they had."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.dates import ONE_DAY
from hilotrack.core.tickers import match_tickers

_EARLIEST, _LATEST = pd.Timestamp("1700-01-01"), pd.Timestamp("2200-01-01")


class _Spell(NamedTuple):
    """Whom a name means, from `since` until the day before `until`."""

    ticker: str
    owner: str
    since: pd.Timestamp
    until: pd.Timestamp


class Aliases:
    """Translates names to the market's tickers. A reused ticker goes by the date."""

    def __init__(self, stocks: Mapping[str, Bars]) -> None:
        held: dict[str, list[tuple[np.datetime64, np.datetime64, str]]] = {}
        identified = [bars for bars in stocks.values() if bars.identifier and len(bars.days)]
        for bars in identified:
            names = [bars.identifier, bars.ticker]
            if bars.identifier.partition("-")[0] not in held:  # a gvkey means its first issue
                names.append(bars.identifier.partition("-")[0])
            for first, last, ticker, share_class in bars.symbols:
                held.setdefault(ticker, []).append((first, last, bars.ticker))
                names += [f"{ticker}.{share_class}"] if share_class else []
            for name in set(names) - {symbol.ticker for symbol in bars.symbols}:
                held.setdefault(name, []).append((bars.days[0], bars.days[-1], bars.ticker))
        start = min((bars.days[0] for bars in identified), default=None)
        self._owners: dict[str, dict[pd.Timestamp, str]] = {}
        """For each name, whom it means from each date on."""
        for name, spells in held.items():
            spells.sort(key=lambda spell: spell[1])
            final = spells[-1][2]
            if any(last == spells[-1][1] and owner != final for _, last, owner in spells):
                continue  # two share classes have it, so it means neither
            final = name if name in stocks else final
            owners = {_EARLIEST: final}
            for first, last, owner in spells:
                if owner != final:
                    owners[_EARLIEST if first == start else pd.Timestamp(first)] = owner
                    owners[pd.Timestamp(last + ONE_DAY)] = final
            self._owners[name] = dict(sorted(owners.items()))
        self._others = [ticker for ticker in stocks if ticker not in self._owners]

    def __bool__(self) -> bool:
        return bool(self._owners)

    def _spells(self, names: Iterable[str]) -> list[_Spell]:
        names = list(dict.fromkeys(names))
        matches = match_tickers(names, [*self._owners, *self._others]) if self else {}
        rows = []
        for name in names:
            owners = self._owners.get(matches.get(name, ""), {_EARLIEST: name})
            ends = [*list(owners)[1:], _LATEST]
            rows += [
                _Spell(name, *spell) for spell in zip(owners.values(), owners, ends, strict=True)
            ]
        return rows

    def latest(self, names: Iterable[str]) -> dict[str, str]:
        """Give whom each name means at the end. An unknown one stays as it is."""
        return {name: owner for name, owner, _, _ in self._spells(names)}

    def in_members(self, members: pd.DataFrame) -> pd.DataFrame:
        """Translate spells of membership, and divide those in which the ticker changes hands."""
        both = members.merge(pd.DataFrame(self._spells(members["ticker"]), columns=_Spell._fields))
        start = both["start"].fillna(_EARLIEST).clip(lower=both["since"])
        end = both["end"].fillna(_LATEST).clip(upper=both["until"])
        both = both.assign(
            ticker=both["owner"], start=start.mask(start == _EARLIEST), end=end.mask(end == _LATEST)
        )
        return both.loc[start < end, members.columns]

    def in_splits(self, splits: pd.DataFrame) -> pd.DataFrame:
        """Translate rows that each have a date."""
        both = splits.merge(pd.DataFrame(self._spells(splits["ticker"]), columns=_Spell._fields))
        current = (both["since"] <= both["date"]) & (both["date"] < both["until"])
        return both.assign(ticker=both["owner"]).loc[current, splits.columns]

    def in_sectors(self, sectors: pd.Series) -> pd.Series:
        """Translate a table by ticker. Without dates, a reused ticker means its last holder."""
        renamed = sectors.rename(index=self.latest(sectors.index))
        return renamed[~renamed.index.duplicated(keep="last")]

    def in_groups(self, groups: dict[str, pd.Series]) -> dict[str, pd.Series]:
        """Translate several tables by ticker."""
        return {name: self.in_sectors(labels) for name, labels in groups.items()}

    def in_weights(self, weights: pd.DataFrame) -> pd.DataFrame:
        """Translate a table by date and ticker."""
        columns: dict[str, pd.Series] = {}
        for name, owner, since, until in self._spells(weights.columns):
            current = (since <= weights.index) & (weights.index < until)
            columns[owner] = columns.get(owner, 0.0) + weights[name].fillna(0.0) * current
        return pd.DataFrame(columns).rename_axis(columns=weights.columns.name)
