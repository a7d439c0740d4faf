"""`check`: everything that loading a market would stop at, repair or note."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from hilotrack.core.errors import listed
from hilotrack.core.events import count_events, describe_counts, event_table
from hilotrack.core.results import Result, Summary, provenance
from hilotrack.market.alignment import aligned_market
from hilotrack.market.checks.findings import DataFault, remedy
from hilotrack.market.loading import Source, gather

_EVENTS_OF_A_KIND = _FIRST = 5


def check_market(
    prices: Source, index: Source | None = None, members: Source | None = None, **options: Any
) -> Check:
    """Run the checks of `hilotrack.load`, with the same arguments, and report instead of stopping.

    The index may be left out. Input that cannot be read at all still raises `InputError`.
    """
    trust_prices = options.pop("trust_prices", False)
    sources = gather(prices, index, members, **options)
    has_index = sources.index is not None or sources.weighting is not None
    settings = {"trust_prices": trust_prices, "index": has_index}
    profiles = {bars.layout.name: None for bars in sources.stocks.values()}
    market, findings = aligned_market(sources, trust_prices)
    about = {
        "market": repr(market),
        "profile": listed(profiles),
        "first_rows": {
            f"{day:%Y-%m-%d}": closes.dropna().to_dict()
            for day, closes in market.close.iloc[:_FIRST, :_FIRST].iterrows()
        },
        "stocks": len(market.tickers),
        "dates": len(market.dates),
        "start": f"{market.dates[0]:%Y-%m-%d}",
        "end": f"{market.dates[-1]:%Y-%m-%d}",
        **provenance("check", settings, market.fingerprint),
    }
    problems = pd.DataFrame(findings.problems, columns=list(DataFault._fields))
    kinds = {"date": "datetime64[us]", "trustable": bool, "ratio": float}
    problems = problems.astype({name: kinds.get(name, str) for name in problems})
    return Check(problems, event_table(market.events), about)


@dataclass(frozen=True, repr=False, eq=False)
class Check(Result):
    """What the checks found."""

    problems: pd.DataFrame
    """What stops a run, a row each."""
    events: pd.DataFrame
    """What is repaired or noted."""
    about: dict[str, Any]

    @property
    def passed(self) -> bool:
        """Whether a run would go ahead."""
        return bool(self.problems.empty)

    @property
    def splits(self) -> pd.DataFrame:
        """The suspected splits. Once confirmed, they can be given to `load` as `splits`."""
        return self.problems[["date", "ticker", "ratio"]].dropna().reset_index(drop=True)

    def _problems(self) -> list[DataFault]:
        return [DataFault(*row) for row in self.problems.itertuples(index=False)]

    def summary(self) -> Summary:
        """Give the verdict, every problem, and the first few events of each kind."""
        problems = self._problems()
        counts = count_events(self.events["kind"])
        notes = [str(problem) for problem in problems]
        for kind, count in counts.items():
            first = self.events[self.events["kind"] == kind][:_EVENTS_OF_A_KIND]
            notes += [
                f"{kind}, {f'{row.ticker} ' if row.ticker else ''}{row.date:%Y-%m-%d}: {row.detail}"
                for row in first.itertuples()
            ]
            if count > len(first):
                notes.append(f"{kind}: {count - len(first)} more, which --json and --out list.")
        if not self.about["settings"]["index"]:
            notes.append("No index was given, so its calendar and dates were not checked.")
        data = {
            "passed": self.passed,
            **self.about,
            "problems": self.problems.to_dict("records"),
            "event_counts": counts,
            "events": self.events.to_dict("records"),
        }
        verdict = f"A run would stop. {remedy(problems)}" if problems else "Nothing stops a run."
        closes = pd.DataFrame.from_dict(self.about.get("first_rows", {}), "index")
        figures = {
            "Profile": self.about.get("profile", "plain"),
            "Problems": describe_counts(count_events(self.problems["kind"])),
            "Repairs and notes": describe_counts(counts),
        }
        return Summary(
            self.about["market"],
            verdict,
            data,
            figures,
            closes.rename_axis(columns="First closes"),
            notes,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give the problems, the events and the suspected splits."""
        return {"problems": self.problems, "events": self.events, "splits": self.splits}

    @classmethod
    def restore(cls, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Self:
        """Rebuild a saved check."""
        derived = ("passed", "problems", "event_counts", "events")
        about = {name: value for name, value in summary.items() if name not in derived}
        return cls(tables["problems"], tables["events"], about)
