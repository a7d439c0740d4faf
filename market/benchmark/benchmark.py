"""What a portfolio is measured against: a level, the weights behind it, and its kind."""

from bisect import bisect_right
from functools import cached_property, partial

import numpy as np
import pandas as pd

from hilotrack.core.threads import one_thread
from hilotrack.market.benchmark.kind import DividendEvidence, dividend_evidence
from hilotrack.market.benchmark.nature import block_of, changes_of_verdict
from hilotrack.market.data import IndexKind
from hilotrack.market.history import History


class Benchmark:
    """A market's index, whether its level was given or built. `Market.benchmark` gives it."""

    def __init__(self, history: History, stated_kind: IndexKind | None) -> None:
        self._history, self._stated_kind = history, stated_kind

    @property
    def level(self) -> pd.Series:
        """The closes."""
        return pd.Series(self._history.index_level, self._history.dates, name="index", copy=True)

    @property
    def returns(self) -> pd.Series:
        """The simple returns, from the second date on."""
        return self.level.pct_change().iloc[1:]

    @property
    def weights(self) -> pd.DataFrame | None:
        """The true weights at each close, if any were given; zero before the first."""
        history = self._history
        if (weights := history.drifted_weights) is None:
            return None
        return pd.DataFrame(weights.T, history.dates, history.tickers, copy=True)

    @cached_property
    def kind(self) -> IndexKind | None:
        """`total` with dividends, or `price`. None if it is not stated, and no stock pays any."""
        if self._stated_kind or not np.any(self._history.dividend_yields):
            return self._stated_kind
        return "total" if self.evidence.shows_dividends else "price"

    @property
    def kind_is_uncertain(self) -> bool:
        """Whether `kind` is only a guess, since the data cannot tell."""
        return not self._stated_kind and self.kind is not None and not self.evidence.is_decisive

    @property
    def evidence(self) -> DividendEvidence:
        """The index's slope on its stocks' dividends, with a standard error."""
        return self._evidence[-1]

    def includes_dividends(self, day: int) -> bool:
        """Tell whether the index was known to include dividends at the close of `day`."""
        if self._stated_kind:
            return self._stated_kind == "total"
        days, verdicts = self._verdicts_on_dividends
        return verdicts[bisect_right(days, day) - 1]

    @cached_property
    def _verdicts_on_dividends(self) -> tuple[list[int], list[bool]]:
        return [e.day for e in self._evidence], [e.shows_dividends for e in self._evidence]

    def is_fund(self, day: int) -> bool:
        """Tell whether, by the close of `day`, it had shown weights other than market values."""
        return bisect_right(self._changes_of_verdict, day) % 2 == 1

    @cached_property
    def _changes_of_verdict(self) -> list[int]:
        with one_thread():
            return changes_of_verdict(
                len(self._history.dates) - 1, partial(block_of, self._history)
            )

    @cached_property
    def _evidence(self) -> list[DividendEvidence]:
        return dividend_evidence(self._history, self.is_fund)
