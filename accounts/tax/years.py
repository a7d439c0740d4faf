"""An account's results and tax by calendar year."""

import numpy as np

from hilotrack.accounts.tax.rules import TaxRules, Terms
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS

_DISALLOWED = 2


class TaxYears:
    """Running totals. An amount that the user states takes the place of the total so far."""

    def __init__(self) -> None:
        self._totals: dict[int, list[float]] = {}
        """By year: the short-term result, the long-term one, and the losses disallowed."""
        self._carried: dict[int, dict[int, float]] = {}
        """By year and term: the losses that were stated to be carried into it."""
        self._first_stated: int | None = None

    def add(self, year: int, long_term: bool, gain: float) -> None:
        """Count the result of a sale."""
        self._of(year)[long_term] += gain

    def disallow(self, year: int, long_term: bool, loss: float) -> None:
        """Take back a loss. That lowers what the next year was stated to have brought with it."""
        totals = self._of(year)
        totals[long_term] += loss
        totals[_DISALLOWED] += loss
        carried = self._carried.get(year + 1, {})
        for term in sorted(carried, key=lambda term: term != long_term):
            taken = min(carried[term], loss)
            carried[term], loss = carried[term] - taken, loss - taken

    def state(self, year: int, name: str, amount: float) -> None:
        """Set one of `YEAR_AMOUNTS`, and leave the others as they are."""
        is_carried, term = divmod(YEAR_AMOUNTS.index(name), 2)
        if is_carried:
            self._carried.setdefault(year, {})[term] = amount
        else:
            self._of(year)[term] = amount
        self._first_stated = min(year, self._first_stated or year)

    def net_gain(self, year: int) -> float:
        """Return a year's net gain, before any loss is carried into it."""
        return sum(self._of(year)[:_DISALLOWED])

    def table(self, first: int, last: int, rules: TaxRules, rates: Terms) -> dict[str, np.ndarray]:
        """Return a row for each year. `tax` takes no other gains to exist."""
        years, rows, carried = range(min(first, self._first_stated or first), last + 1), [], Terms()
        for year in years:
            (short, long, disallowed), stated = self._of(year), self._carried.get(year, {})
            brought = Terms(stated.get(0, carried.short), stated.get(1, carried.long))
            tax, carried = rules.settle(Terms(short, long), brought, rates)
            saved = 0.0 - short * rates.short - long * rates.long
            rows.append((short, long, *brought, disallowed, tax, saved))
        names = [*YEAR_AMOUNTS, "disallowed", "tax", "tax_saved"]
        columns = np.array(rows, float).round(6).T + 0.0
        return {"year": np.array(years), **dict(zip(names, columns, strict=True))}

    def _of(self, year: int) -> list[float]:
        if (totals := self._totals.get(year)) is None:
            totals = self._totals[year] = [0.0, 0.0, 0.0]
        return totals
