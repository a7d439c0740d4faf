"""How one problem holds its S: whole, row by row as they are needed, or for a shortlist alone."""

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.covariance import Covariance
from hilotrack.core.rows import entries, weighted_rows

_SMALL, _MODEST = 128, 512
"""Assets. Forming all of S costs as much as half of its rows, but is shared by all the problems of
a window. So a small market always has it, and a modest one if a fifth of its rows are needed."""
_FEW_ROWS = 100


def for_problem(model: Covariance, positions: int) -> Covariance:
    """Return a risk model in the form that is quickest for sets of so many positions."""
    if len(model.diagonal) <= max(_SMALL, min(5 * positions, _MODEST), 2 * positions):
        return model.whole
    return KeptRows(model)


class KeptRows(Covariance):
    """A risk model that computes each row once.

    A row's last digits depend on which others came with it. So each problem keeps its own, and a
    decision is the same whatever else runs beside it.
    """

    def __init__(self, model: Covariance) -> None:
        self._model, self.diagonal = model, model.diagonal
        self._places = np.full(len(model.diagonal), -1)
        self._rows, self._count = np.empty((0, len(model.diagonal))), 0
        self._last_block: Shortlisted | None = None

    def rows(self, stocks: Ints) -> Floats:
        places = self._places_of(stocks)
        return self._rows.take(places, axis=0)

    def across(self, stocks: Ints, others: Ints) -> Floats:
        places = self._places_of(stocks)
        return entries(self._rows, places, others)

    def block(self, stocks: Ints) -> Floats:
        if not self._lacks_many(stocks):
            return super().block(stocks)
        if self._last_block is None or not self._last_block.has(stocks):
            self._last_block = Shortlisted(self._model, stocks)
        return self._last_block.block(stocks)

    def product(self, stocks: Ints, weights: Floats) -> Floats:
        if self._lacks_many(stocks):
            return self._model.product(stocks, weights)
        places = self._places_of(stocks)
        return weighted_rows(self._rows, places, weights, 0, len(self.diagonal))

    def _lacks_many(self, stocks: Ints) -> bool:
        """Tell whether so many rows are missing that the model is quicker without them."""
        return len(stocks) > _FEW_ROWS and int(np.sum(self._places[stocks] < 0)) > _FEW_ROWS

    def _places_of(self, stocks: Ints) -> Ints:
        if len(new := stocks[self._places[stocks] < 0]):
            end = self._count + len(new)
            if end > len(self._rows):
                grown = np.empty((min(2 * end + 8, len(self.diagonal)), len(self.diagonal)))
                grown[: self._count], self._rows = self._rows[: self._count], grown
            self._rows[self._count : end] = self._model.rows(new)
            self._places[new], self._count = np.arange(self._count, end), end
        return self._places[stocks]


class Shortlisted(Covariance):
    """S among a shortlist of the assets. The others' columns are zero, and they have no rows."""

    def __init__(self, risk: Covariance, shortlist: Ints) -> None:
        self.diagonal, self._shortlist = risk.diagonal, shortlist
        self._matrix, self._places = risk.block(shortlist), np.full(len(risk.diagonal), -1)
        self._places[shortlist] = np.arange(len(shortlist))

    def rows(self, stocks: Ints) -> Floats:
        return self._spread(self._matrix[self._listed(stocks)])

    def across(self, stocks: Ints, others: Ints) -> Floats:
        return entries(self._matrix, self._listed(stocks), self._listed(others))

    def product(self, stocks: Ints, weights: Floats) -> Floats:
        places = self._listed(stocks)
        return self._spread(weighted_rows(self._matrix, places, weights, 0, len(self._matrix)))

    def has(self, stocks: Ints) -> bool:
        """Tell whether some assets are all on the shortlist."""
        return bool((self._places[stocks] >= 0).all())

    def _listed(self, stocks: Ints) -> Ints:
        assert self.has(stocks)
        return self._places[stocks]

    def _spread(self, values: Floats) -> Floats:
        spread = np.zeros((*values.shape[:-1], len(self.diagonal)))
        spread[..., self._shortlist] = values
        return spread
