"""Limits on beta, and on any trait that the user brings, such as carbon intensity."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.settings import Settings
from hilotrack.market.loading import Traits
from hilotrack.market.window import Window
from hilotrack.portfolio.conditions import Band, Limit, Universe, all_tickers

BETA = "beta"
_End = Annotated[float, Field(allow_inf_nan=True)] | None
Ends = tuple[_End, _End]


class ExposureBand(Settings):
    """The least and the greatest exposure, in one of three ways. None or inf leaves an end open."""

    absolute: Ends | None = None
    active: Ends | None = None
    """Differences from the index's exposure."""
    relative: Ends | None = None
    """Multiples of the index's exposure."""

    @classmethod
    def of(cls, value: Any) -> Any:
        """Take a pair as absolute, and a number as the distance either way from the index's."""
        if isinstance(value, int | float):
            return {"active": (-value, value)}
        return {"absolute": value} if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(ways := [ends for _, ends in self if ends]) != 1:
            raise InputError("An exposure band needs one of absolute, active and relative.")
        if not np.less_equal(*_filled(ways[0])):
            raise InputError(f"The exposure band {ways[0]} has a floor above its ceiling.")
        return self

    def around(self, index: float) -> Floats:
        """Give the two ends, for an index with this exposure."""
        if self.relative:
            ends = _filled(self.relative)
            return np.sort(ends * index) if index else np.where(np.isinf(ends), ends, 0)
        return (
            index + _filled(self.active) if self.active else _filled(self.absolute or (None, None))
        )


class ExposureBands(Limit):
    """Bands on the portfolio's weighted sum of each trait."""

    def __init__(self, bands: Mapping[str, ExposureBand], traits: Traits | None) -> None:
        self._bands, self._traits = bands, traits

    @property
    def name(self) -> str:
        return "exposure_bands"

    def conditions(self, universe: Universe) -> Iterator[Band]:
        table = self._table(universe)
        for name, band in self._bands.items():
            if name not in table:
                yield Band(name, _betas(universe), *band.around(1.0))
                continue
            values, weights = table[name].to_numpy(), universe.index_weights.to_numpy()
            if not (covered := weights @ ~np.isnan(values)):
                raise InputError(
                    f"The exposures have no {name} for the index's stocks by "
                    f"{universe.window.date:%Y-%m-%d}. Add earlier rows, or start later."
                )
            in_index = float(weights @ np.nan_to_num(values) / covered)
            yield Band(name, np.nan_to_num(values, nan=in_index), *band.around(in_index))

    def review(self, universe: Universe, weights: Mapping[str, float]) -> None:
        newcomers = sorted(weights.keys() - universe.holdings.keys())
        if newcomers and self._traits is not None:
            traits = traits_on(self._traits, universe.window).filter(list(self._bands))
            for ticker in np.compress(traits.reindex(newcomers).isna().any(axis=1), newcomers):
                universe.window.notify(notices.NO_EXPOSURE, str(ticker))

    def _table(self, universe: Universe) -> pd.DataFrame:
        return traits_on(self._traits, universe.window).reindex(universe.tickers)

    def __repr__(self) -> str:
        return f"{self.name} = { ({name: band.given() for name, band in self._bands.items()}) }"


def traits_on(traits: Traits | None, window: Window) -> pd.DataFrame:
    """Give the traits that are known on a window's date, by ticker."""
    if traits is None:
        return window.shared("no traits", lambda: pd.DataFrame(index=window.tickers[:0]))
    return window.shared(traits, lambda: traits.on(window.date, all_tickers(window)))


def _betas(universe: Universe) -> Floats:
    window = universe.window
    index = window.arrays.index_returns - window.arrays.index_returns.mean()
    others = [window.market_places[name] for name in universe.tickers[len(window.names) :]]
    returns = window.arrays.returns, window.outside(np.array(others, int)).returns
    return np.concatenate([each @ index for each in returns]) / (index @ index or 1.0)


def _filled(ends: Ends) -> Floats:
    return np.array(
        [-np.inf if ends[0] is None else ends[0], np.inf if ends[1] is None else ends[1]]
    )
