"""The built-in limits. Each is a class, and a setting of `Limits` that names the class."""

from collections.abc import Collection, Iterator, Mapping
from os import PathLike
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError, is_misspelt, unknown
from hilotrack.core.settings import Fraction, Settings, describe, fraction
from hilotrack.market.groups import DEFAULT, Groups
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


def _in_order(bands: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    for group, (least, most) in bands.items():
        if least > most:
            raise InputError(f"The band of {group} has a floor above its ceiling.")
    return bands


Bands = Annotated[dict[str, tuple[Fraction, Fraction]], AfterValidator(_in_order)]
Names = Annotated[tuple[str | NameList, ...], BeforeValidator(_lists)]


class _Setting(Limit):
    """A limit that is given as one setting."""

    keys: ClassVar[tuple[str, ...]] = ()
    """What its value may name: "ticker", "group" or "default"."""
    may_name_others: ClassVar[bool] = False
    """Whether it may name tickers that the prices lack, as a client's exclusions often do."""

    def __init__(self, name: str, value: Any) -> None:
        self._name, self.value = name, value

    @property
    def name(self) -> str:
        return self._name

    def check_market(self, tickers: tuple[str, ...], groups: Groups) -> None:
        known = {"ticker": tickers, "group": groups.labels, DEFAULT: [DEFAULT]}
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
                labels = window.market_groups.labels if "group" in self.keys else ()
                names |= each.on(window.date, tuple(dict.fromkeys(all_tickers(window) + labels)))
        return names

    def unless_named(self, universe: Universe) -> list[float]:
        """Give zero for each stock that is named, or whose group is, and else no bound."""
        names = self.names(universe)
        names |= universe.window.market_groups.tickers_in(names)
        return [0 if each in names else np.inf for each in universe.tickers]

    def review(self, universe: Universe, weights: Mapping[str, float]) -> None:
        window = universe.window
        if self.may_name_others:
            typed = {name for name in self.value if isinstance(name, str)}
            for name in sorted(
                typed - window.market_places.keys() - {*window.market_groups.labels}
            ):
                window.notify(notices.UNKNOWN_NAME, name, limit=self.name)

    def by_stock(self, universe: Universe, otherwise: float) -> Floats:
        """Return each stock's own value, or else its group's.

        A fund on the index is no single stock, so only a value under its own ticker applies to it.
        """
        named = self.value if isinstance(self.value, dict) else {}
        if isinstance(self.value, dict):
            look_up = universe.window.market_groups.look_up
            values = np.array([look_up(named, each, otherwise) for each in universe.tickers], float)
        else:
            values = np.full(len(universe.tickers), float(self.value))
        for fund in universe.index_funds.nonzero()[0].tolist():
            values[fund] = named.get(universe.tickers[fund], otherwise)
        return values

    def __repr__(self) -> str:
        return f"{self.name} = {describe(self.value)}"


class MaxWeight(_Setting):
    """The greatest weight of a stock."""

    keys = ("ticker", "group", DEFAULT)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(most=self.by_stock(universe, 1.0))


class MinWeight(_Setting):
    """The least weight of a stock, if it is held at all."""

    keys = ("ticker", "group", DEFAULT)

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
    """Stocks and groups that are excluded."""

    keys, may_name_others = ("ticker", "group"), True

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
    """Stocks and groups that may be kept or sold, and are not bought."""

    keys, may_name_others = ("ticker", "group"), True

    def conditions(self, universe: Universe) -> Iterator[TradeBounds]:
        yield TradeBounds(purchase=self.unless_named(universe))


class MaxActiveWeight(_Setting):
    """How far a stock's weight may be from its weight in the index, unless it is excluded."""

    keys, heeds_exclusions = ("ticker", "group", DEFAULT), True

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        # A fund on the index already holds its part of each stock.
        funds = [universe.tickers[each] for each in universe.index_funds.nonzero()[0]]
        in_stocks = max(1 - sum(universe.holdings[fund] for fund in funds), 0)
        index, most = in_stocks * universe.index_weights.to_numpy(), self.by_stock(universe, 1.0)
        least = np.where(index > most, (index - most) * universe.allowed, index - most - _TINY)
        yield Bounds(least, np.maximum(index + most, _TINY), required=least > 0)


class _OnGroups(_Setting):
    """A limit on the weights of groups.

    `group_bands` has a value for each grouping. `sector_bands` and the like have one grouping's.
    """

    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, value)
        grouping = name.partition("_")[0]
        self._by_grouping: Mapping[str, Any] = value if grouping == "group" else {grouping: value}

    def check_market(self, tickers: tuple[str, ...], groups: Groups) -> None:
        for grouping, value in self._by_grouping.items():
            if not groups.get(grouping):
                source = "sectors" if grouping == "sector" else f"groups that have a {grouping}"
                raise InputError(
                    f"{grouping.capitalize()} limits need each stock's {grouping}. Load the market "
                    f"with {source}."
                )
            valid = [*sorted(set(groups[grouping].values())), *self.keys]
            for name in value if isinstance(value, dict) else ():
                if name not in valid:
                    raise unknown(f"name in {self.name}:", name, valid)

    def review(self, universe: Universe, weights: Mapping[str, float]) -> None:
        window = universe.window
        for grouping in self._by_grouping:
            for ticker in (t for t in weights if t not in window.market_groups[grouping]):
                if not universe.index_funds[universe.tickers.index(ticker)]:
                    kind = notices.NO_SECTOR if grouping == "sector" else notices.NO_GROUP
                    window.notify(kind, ticker, grouping=grouping)


class GroupBands(_OnGroups):
    """The least and the greatest weight of some groups."""

    def conditions(self, universe: Universe) -> Iterator[Band]:
        for grouping, bands in self._by_grouping.items():
            for group, (least, most) in bands.items():
                yield Band(group, universe.shares_in(grouping, group), least, most, is_weight=True)


class GroupDeviation(_OnGroups):
    """How far each group's weight may be from its weight in the index."""

    keys, heeds_exclusions = (DEFAULT,), True

    def conditions(self, universe: Universe) -> Iterator[Band]:
        for grouping, value in self._by_grouping.items():
            deviations = value if isinstance(value, dict) else {DEFAULT: value}
            yield from self._bands(universe, grouping, deviations)

    def _bands(
        self, universe: Universe, grouping: str, deviations: Mapping[str, float]
    ) -> Iterator[Band]:
        labels, weights = universe.labels(grouping).to_numpy(), universe.index_weights.to_numpy()
        eligible = slice(len(universe.window.names))
        present = set(labels[eligible]) - {None}
        excluded = present - set(labels[eligible][universe.allowed[eligible]])
        # The weight of a group that is excluded is shared among the others.
        left = weights.sum() - sum(weights[labels == group].sum() for group in excluded)
        scale = weights.sum() / (left or 1.0)
        for group in sorted(present - excluded):
            if (deviation := deviations.get(group, deviations.get(DEFAULT, 1.0))) < 1:
                in_index = scale * weights[labels == group].sum()
                ends = in_index - deviation, in_index + deviation
                yield Band(group, universe.shares_in(grouping, group), *ends, is_weight=True)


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

    keys = ("ticker", "group", DEFAULT)

    def conditions(self, universe: Universe) -> Iterator[Bounds]:
        yield Bounds(least=-self.by_stock(universe, np.inf) - _TINY)


class Limits(Settings):
    """Limits on target weights, as fractions of the portfolio.

    A table of weights has tickers, groups (for each of their stocks) and `default` as its keys.
    """

    max_weight: Annotated[ByName | None, MaxWeight] = None
    min_weight: Annotated[ByName | None, MinWeight] = None
    must_hold: Annotated[Names, MustHold] = ()
    never_hold: Annotated[Names, NeverHold] = ()
    never_sell: Annotated[Names, NeverSell] = ()
    never_buy: Annotated[Names, NeverBuy] = ()
    max_active_weight: Annotated[ByName | None, MaxActiveWeight] = None
    sector_bands: Annotated[Bands, GroupBands] = Field(default={})
    sector_deviation: Annotated[ByName | None, GroupDeviation] = None
    country_bands: Annotated[Bands, GroupBands] = Field(default={})
    country_deviation: Annotated[ByName | None, GroupDeviation] = None
    currency_bands: Annotated[Bands, GroupBands] = Field(default={})
    currency_deviation: Annotated[ByName | None, GroupDeviation] = None
    group_bands: Annotated[dict[str, Bands], GroupBands] = Field(default={})
    group_deviation: Annotated[dict[str, ByName], GroupDeviation] = Field(default={})
    """This and `group_bands` have a value for each grouping that they name."""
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
