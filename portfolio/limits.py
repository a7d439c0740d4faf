"""The built-in limits. Each is a class, and a setting of `Limits` that names the class."""

from collections.abc import Collection, Iterator, Mapping
from os import PathLike
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError, is_misspelt, unknown
from hilotrack.core.settings import Fraction, Settings, describe, fraction
from hilotrack.market.loading import NameList, Traits, read_names, read_traits
from hilotrack.portfolio.conditions import (
    Band,
    Bounds,
    CashAllowance,
    Limit,
    ShortAllowance,
    TradeBounds,
    TurnoverCap,
    Universe,
    all_tickers,
)
from hilotrack.portfolio.exposures import BETA, ExposureBand, ExposureBands

ByName = Fraction | dict[str, Fraction]
DEFAULT = "default"
_TINY = 1e-12  # a ceiling of zero would be an exclusion, and a floor of zero no bound
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods", ".parquet", ".gz", ".zip")


def names_a_file(name: Any) -> bool:
    """Tell a file of names from a ticker or a sector."""
    return isinstance(name, PathLike) or (
        isinstance(name, str) and name.lower().endswith(_FILE_ENDINGS)
    )


def _lists(names: Any) -> Any:
    if isinstance(names, str | PathLike | pd.DataFrame | NameList):
        names = [names]
    if not isinstance(names, Collection):
        return names
    return [read_names(n) if names_a_file(n) or isinstance(n, pd.DataFrame) else n for n in names]


def _traits(source: Any) -> Any:
    return source if isinstance(source, Traits | None) else read_traits(source)


Names = Annotated[tuple[str | NameList, ...], BeforeValidator(_lists)]


class _Setting(Limit):
    """A limit that is given as one setting."""

    keys: ClassVar[tuple[str, ...]] = ()
    """What its value may name: "ticker", "sector" or "default"."""
    needs_sectors: ClassVar[bool] = False
    may_name_others: ClassVar[bool] = False
    """Whether it may name tickers that the prices lack, as a client's exclusions often do."""

    def __init__(self, name: str, value: Any) -> None:
        self._name, self.value = name, value

    @property
    def name(self) -> str:
        return self._name

    def check(self, tickers: tuple[str, ...], sectors: tuple[str, ...]) -> None:
        if self.needs_sectors and not sectors:
            raise InputError(
                "Sector limits need each stock's sector. Load the market with sectors."
            )
        known = {"ticker": tickers, "sector": sectors, DEFAULT: [DEFAULT]}
        valid = dict.fromkeys(name for key in self.keys for name in known[key])
        for name in self.value if isinstance(self.value, Collection) else ():
            if isinstance(name, NameList):
                name.among(tuple(valid))
            elif name not in valid and (not self.may_name_others or is_misspelt(name, valid)):
                raise unknown(f"name in {self.name}:", name, valid)

    def names(self, universe: Universe) -> set[str]:
        """Give the names that were typed, and those that are in the files on this date."""
        window, names = universe.window, set()
        for each in self.value:
            if isinstance(each, str):
                names.add(each)
            else:
                sectors = window.market_sectors if "sector" in self.keys else ()
                names |= each.on(window.date, tuple(dict.fromkeys(all_tickers(window) + sectors)))
        return names

    def unless_named(self, universe: Universe) -> list[float]:
        """Give zero for each stock that is named, or whose sector is, and else no bound."""
        names = self.names(universe)
        return [np.inf if names.isdisjoint(pair) else 0 for pair in universe.sectors.items()]

    def review(self, universe: Universe, weights: Mapping[str, float]) -> None:
        window = universe.window
        for ticker in weights if self.needs_sectors else ():
            if (
                window.sector_of(ticker) is None
                and not universe.index_funds[universe.tickers.index(ticker)]
            ):
                window.notify(notices.NO_SECTOR, ticker)
        if self.may_name_others:
            typed = {name for name in self.value if isinstance(name, str)}
            for name in sorted(typed - window.market_places.keys() - {*window.market_sectors}):
                window.notify(notices.UNKNOWN_NAME, name, limit=self.name)

    def lookup(self, *names: str | None, otherwise: float) -> float:
        """Give the value for the first of `names` that has one."""
        if not isinstance(self.value, dict):
            return float(self.value)
        return next((self.value[n] for n in (*names, DEFAULT) if n in self.value), otherwise)

    def by_stock(self, universe: Universe, otherwise: float) -> Floats:
        """Return each stock's own value, or else its sector's.

        A fund on the index is no single stock, so only a value under its own ticker applies to it.
        """
        named = self.value if isinstance(self.value, dict) else {}
        if named:
            pairs = universe.sectors.items()
            values = np.array([self.lookup(*names, otherwise=otherwise) for names in pairs])
        else:
            values = np.full(len(universe.tickers), self.lookup(otherwise=otherwise))
        for fund in universe.index_funds.nonzero()[0].tolist():
            values[fund] = named.get(universe.tickers[fund], otherwise)
        return values

    def __repr__(self) -> str:
        return f"{self.name} = {describe(self.value)}"


class MaxWeight(_Setting):
    """The greatest weight of a stock."""

    keys = ("ticker", "sector", DEFAULT)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(most=self.by_stock(universe, 1.0))


class MinWeight(_Setting):
    """The least weight of a stock, if it is held at all."""

    keys = ("ticker", "sector", DEFAULT)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(least=self.by_stock(universe, 0.0))


class MustHold(_Setting):
    """Stocks that are held whenever they are eligible."""

    keys = ("ticker",)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        window, names = universe.window, self.names(universe)
        for ticker in sorted(names - window.places.keys() - {*window.halted(universe.holdings)}):
            window.notify(notices.MUST_HOLD_SKIPPED, ticker)
        yield Bounds(required=dict.fromkeys(names & window.places.keys(), True))


class NeverHold(_Setting):
    """Stocks and sectors that are excluded."""

    keys, may_name_others = ("ticker", "sector"), True

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(most=self.unless_named(universe))


class NeverSell(_Setting):
    """Positions that are kept."""

    keys = ("ticker",)

    def tickers(self, known: tuple[str, ...]) -> set[str]:
        """Return the stocks that it names on any date."""
        lists = ([n] if isinstance(n, str) else n.among(known)["ticker"] for n in self.value)
        return set().union(*lists)

    def conditions(self, universe: Universe) -> Iterator[TradeBounds]:
        yield TradeBounds(sale=dict.fromkeys(self.names(universe), 0))


class NeverBuy(_Setting):
    """Stocks and sectors that may be kept or sold, and are not bought."""

    keys, may_name_others = ("ticker", "sector"), True

    def conditions(self, universe: Universe) -> Iterator[TradeBounds]:
        yield TradeBounds(purchase=self.unless_named(universe))


class MaxActiveWeight(_Setting):
    """How far a stock's weight may be from its weight in the index, unless it is excluded."""

    keys, heeds_exclusions = ("ticker", "sector", DEFAULT), True

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        # A fund on the index already holds its part of each stock.
        funds = [universe.tickers[each] for each in universe.index_funds.nonzero()[0]]
        in_stocks = max(1 - sum(universe.holdings[fund] for fund in funds), 0)
        index, most = in_stocks * universe.index_weights.to_numpy(), self.by_stock(universe, 1.0)
        least = np.where(index > most, (index - most) * universe.allowed, index - most - _TINY)
        yield Bounds(least, np.maximum(index + most, _TINY), required=least > 0)


class SectorBands(_Setting):
    """The least and the greatest weight of some sectors."""

    keys, needs_sectors = ("sector",), True

    def conditions(self, universe: Universe) -> Iterator[Band]:
        for sector, (least, most) in self.value.items():
            yield Band(sector, universe.sector_shares(sector), least, most, is_weight=True)


class SectorDeviation(_Setting):
    """How far each sector's weight may be from its weight in the index."""

    keys, needs_sectors, heeds_exclusions = ("sector", DEFAULT), True, True

    def conditions(self, universe: Universe) -> Iterator[Band]:
        sectors, weights = universe.sectors.to_numpy(), universe.index_weights.to_numpy()
        eligible = slice(len(universe.window.names))
        present = set(sectors[eligible]) - {None}
        barred = present - set(sectors[eligible][universe.allowed[eligible]])
        # The weight of a sector that is barred is shared among the others.
        left = weights.sum() - sum(weights[sectors == sector].sum() for sector in barred)
        scale = weights.sum() / (left or 1.0)
        for sector in sorted(present - barred):
            if (deviation := self.lookup(sector, otherwise=1.0)) < 1:
                in_index = scale * weights[sectors == sector].sum()
                ends = in_index - deviation, in_index + deviation
                yield Band(sector, universe.sector_shares(sector), *ends, is_weight=True)


class MaxTurnover(_Setting):
    """One-way turnover, for each decision after the first."""

    def conditions(self, universe: Universe) -> Iterator[TurnoverCap]:
        if len(universe.holdings) > len(universe.window.halted(universe.holdings)):
            yield TurnoverCap(self.value)


class MaxCash(_Setting):
    """Cash that may be held where it lowers the error."""

    def conditions(self, universe: Universe) -> Iterator[CashAllowance]:
        yield CashAllowance(self.value)


class MaxShort(_Setting):
    """The sum of the short weights: 0.3 allows a 130/30 portfolio."""

    def conditions(self, universe: Universe) -> Iterator[ShortAllowance]:
        yield ShortAllowance(self.value)


class MaxShortWeight(_Setting):
    """The greatest short position in a stock."""

    keys = ("ticker", "sector", DEFAULT)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(least=-self.by_stock(universe, np.inf) - _TINY)


class Limits(Settings):
    """Limits on target weights, as fractions of the portfolio.

    A table of weights has tickers, sectors (for each of their stocks) and `default` as its keys.
    """

    max_weight: Annotated[ByName | None, MaxWeight] = None
    min_weight: Annotated[ByName | None, MinWeight] = None
    must_hold: Annotated[Names, MustHold] = ()
    never_hold: Annotated[Names, NeverHold] = ()
    never_sell: Annotated[Names, NeverSell] = ()
    never_buy: Annotated[Names, NeverBuy] = ()
    max_active_weight: Annotated[ByName | None, MaxActiveWeight] = None
    sector_bands: Annotated[dict[str, tuple[Fraction, Fraction]], SectorBands] = Field(default={})
    sector_deviation: Annotated[ByName | None, SectorDeviation] = None
    max_turnover: Annotated[Annotated[float, Field(ge=0), fraction()] | None, MaxTurnover] = None
    max_cash: Annotated[Fraction, Field(lt=1), MaxCash] = 0.0
    max_short: Annotated[Fraction | None, MaxShort] = None
    """Without it a tracker sells nothing short, and OLS or a user's function any amount."""
    max_short_weight: Annotated[ByName | None, MaxShortWeight] = None
    exposures: Annotated[Traits | None, BeforeValidator(_traits)] = None
    exposure_bands: dict[str, Annotated[ExposureBand, BeforeValidator(ExposureBand.of)]] = Field(
        default={}
    )
    own_limits: tuple[Limit, ...] = ()
    """Objects of your own subclasses of `Limit`."""

    @model_validator(mode="after")
    def _bands_are_in_order(self) -> Self:
        for sector, (least, most) in self.sector_bands.items():
            if least > most:
                raise InputError(f"sector_bands: {sector} has a floor above its ceiling.")
        return self

    def never_sold(self, tickers: tuple[str, ...]) -> set[str]:
        """Return the stocks that `never_sell` names on any date."""
        return NeverSell("never_sell", self.never_sell).tickers(tickers)

    def in_force(self) -> list[Limit]:
        """Give an object for each limit that is set."""
        built_in = [
            kind(name, getattr(self, name))
            for name, field in type(self).model_fields.items()
            if name in self.model_fields_set and getattr(self, name) != field.default
            for kind in field.metadata
            if isinstance(kind, type)
        ]
        traits = [*(self.exposures.names if self.exposures else ()), BETA]
        for name in self.exposure_bands.keys() - traits:
            raise unknown("trait in exposure_bands:", name, traits)
        bands = [ExposureBands(self.exposure_bands, self.exposures)] if self.exposure_bands else []
        return [*built_in, *bands, *self.own_limits]
