"""What the checks find: problems, which stop a run, and events, which are only recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.errors import listed
from hilotrack.core.events import Event
from hilotrack.market.data import Split

THE_INDEX = "the index"
"""What stands for the index where a ticker would."""
_SHOWN = 5


class DataFault(NamedTuple):
    """Something that would make a result wrong."""

    date: pd.Timestamp
    ticker: str
    kind: str
    detail: str
    file: str
    trustable: bool = True
    """Whether --trust-prices gets past it."""
    ratio: float = np.nan
    """That of a suspected split."""

    def __str__(self) -> str:
        subject = f"{self.ticker} on {self.date:%Y-%m-%d} " if self.ticker else ""
        return f"{self.file}: {subject}{self.detail}"


@dataclass
class Findings:
    """The record that the checks write to."""

    trust_prices: bool = False
    problems: list[DataFault] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    announced_splits: list[Split] = field(default_factory=list)

    def note(self, day: np.datetime64, ticker: str, kind: str, detail: str) -> None:
        """Record an event."""
        self.events.append(Event(stamp(day), ticker, kind, detail))

    def stop(
        self,
        bars: Bars,
        row: int | np.integer,
        kind: str,
        detail: str,
        *,
        trustable: bool = True,
        ratio: float = np.nan,
    ) -> None:
        """Record a problem in one row. `detail` goes on from "ABC on 2020-01-02"."""
        date = stamp(bars.days[row])
        self.add(DataFault(date, bars.ticker, kind, detail, bars.origin, trustable, ratio))

    def add(self, problem: DataFault) -> None:
        """Record a problem or, if the user vouches for the prices, that it was let through."""
        if self.trust_prices and problem.trustable:
            detail = f"{problem.kind}: {problem.detail}"
            self.events.append(Event(problem.date, problem.ticker, "trusted", detail))
        else:
            self.problems.append(problem)


def stamp(day: np.datetime64) -> pd.Timestamp:
    """Give a day in the unit that all our dates have."""
    return pd.Timestamp(day.astype("M8[us]"))


def others(count: int | np.integer) -> str:
    """Say how many more rows are like the one that a message is about."""
    return "" if count < 2 else f" ({count:,} such rows)"


def explain(problems: Sequence[DataFault]) -> str:
    """Put the problems in one message: the first of each ticker, and what to do."""
    firsts = list({problem.ticker: problem for problem in reversed(problems)}.values())[::-1]
    lines = [str(problem) for problem in firsts[:_SHOWN]]
    if len(problems) > len(lines):
        rest = [problem.ticker or THE_INDEX for problem in firsts[_SHOWN:]]
        also = f", also in {listed(rest, 20)}" if rest else ""
        lines.append(f"{len(problems)} problems in all{also}. `hilotrack check` lists them.")
    return "\n".join([*lines, remedy(problems)])


def remedy(problems: Sequence[DataFault]) -> str:
    """Name the ways out that apply."""
    ways = ["Correct the data"]
    if any(problem.ratio > 0 for problem in problems):
        ways.append("list the splits in a file for --splits (date, ticker, ratio)")
    if tickers := sorted({problem.ticker for problem in problems} - {"", THE_INDEX}):
        ways.append(f"give --exclude {','.join(tickers) if len(tickers) < 9 else 'TICKERS'}")
    if all(problem.trustable for problem in problems):
        ways.append("give --trust-prices if the prices are right")
    return ", or ".join(ways) + "."
