"""What the broker allows and charges: the one cost model, for decisions and for fills."""

from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError, listed
from hilotrack.core.exchanges import COUNTRIES, EXCHANGES, country_name
from hilotrack.core.percent import from_percent, not_a_percentage
from hilotrack.core.settings import Fraction, Settings, fraction
from hilotrack.market.groups import DEFAULT
from hilotrack.market.history import History
from hilotrack.market.loading import read_costs, read_withholding
from hilotrack.market.table_settings import by_group, by_ticker
from hilotrack.portfolio.liquidity import known_traded_values, volatilities

Amount = Annotated[float, Field(ge=0, le=1e13), BeforeValidator(not_a_percentage)]
Mode = Literal["rebalance", "cash-only", "liquidate"]

SMALLEST_FRACTION = 1e-4
BasisPoints = Annotated[float, Field(ge=0, le=1000)]
BorrowingFee = Annotated[float, Field(ge=0, le=100_000), BeforeValidator(not_a_percentage)]
USUAL_BORROW_BPS = 30.0


class Tariff(NamedTuple):
    """What it costs to trade a value v of each of some stocks: rate · |v| + impact · |v|^1.5."""

    rates: Floats
    """The mean of the rates on a purchase and on a sale."""
    impacts: Floats
    min_fee: float = 0.0
    skews: Floats | None = None
    """What a purchase pays above that mean, and a sale below it; None if they pay alike."""

    def rates_on(self, sides: Floats | float) -> Floats:
        """Return the rates on purchases, where `sides` is positive, and elsewhere on sales."""
        return self.rates if self.skews is None else self.rates + np.sign(sides) * self.skews

    def among(self, stocks: Bools) -> Self:
        """Keep some of the stocks."""
        skews = None if self.skews is None else self.skews[stocks]
        return self._replace(rates=self.rates[stocks], impacts=self.impacts[stocks], skews=skews)

    def bill(self, shares: Floats, prices: Floats) -> tuple[Floats, Floats]:
        """Give each order's value (negative for a sale) and its cost (rounded up), in cents.

        The stocks run along the last axis.
        """
        sizes = np.abs(shares * prices)
        fees = np.maximum(sizes * self.rates_on(shares), self.min_fee) + self.impacts * sizes**1.5
        return np.rint(100 * shares * prices), np.abs(np.ceil(100 * fees - 1e-6)) * (shares != 0)


def _per_ticker(field: str) -> BeforeValidator:
    def read(value: Any) -> Any:
        if isinstance(value, str | PathLike | pd.DataFrame):
            value = read_costs(value, field=field)
        return value.to_dict() if isinstance(value, pd.Series) else value

    return BeforeValidator(read)


def _by_country(value: Any) -> Any:
    value = from_percent(value)
    if isinstance(value, str | PathLike | pd.DataFrame):
        value = read_withholding(value)
    if isinstance(value, dict | pd.Series):
        return {country_name(str(name)): from_percent(rate) for name, rate in value.items()}
    return value


def _check_countries(table: dict[str, float], history: History) -> None:
    """A name that is not known may be one of the market's countries, if the table lacks any."""
    if "country" not in history.groups:
        raise InputError(
            "withholding is by country, but the stocks' countries are not known, or are all the "
            "same. Give one rate, or load the market with groups that have a country."
        )
    known = {*COUNTRIES, *history.groups.labels, *history.places, DEFAULT}
    lacking = sorted(set(history.groups["country"].values()) - table.keys())
    if lacking and (strangers := sorted(table.keys() - known)):
        raise InputError(
            f"withholding names {listed(strangers)}, which is not known, and lacks "
            f"{listed(lacking)}. Correct the name, or give each country a rate."
        )


class Trading(Settings):
    """Lots, fees and minimums. Amounts are in the account's currency.

    A table has tickers, groups such as countries, and `default` as its keys.
    """

    mode: Mode = "rebalance"
    """`cash-only` invests cash by purchases alone, or raises it by sales alone."""
    cost_bps: BasisPoints = 5.0
    costs: Annotated[
        dict[str, BasisPoints | tuple[BasisPoints, BasisPoints]], _per_ticker("cost_bps")
    ] = Field(default_factory=dict)
    """The costs that differ from `cost_bps`. A pair is for a purchase and a sale."""
    fx_cost_bps: BasisPoints = 0.0
    """On the value of each trade in a foreign currency."""
    withholding: Annotated[Fraction | dict[str, Fraction], BeforeValidator(_by_country)] = 0.0
    """The share of each dividend that is withheld as tax."""
    impact: Annotated[float, Field(ge=0, le=100)] = 0.0
    """η: an order for a day's usual volume moves the price by this many daily volatilities."""
    max_participation: Annotated[float, Field(gt=0, le=1), fraction()] | None = None
    """The largest order, as a share of the stock's usual volume."""
    borrow_bps: Annotated[BorrowingFee | dict[str, BorrowingFee], _per_ticker("borrow_bps")] = (
        USUAL_BORROW_BPS
    )
    """The yearly fee on a short position. A stock that a table omits pays the usual 30."""
    fee_per_share: Amount = 0.0
    min_fee: Amount = 0.0
    lot: Amount = 1.0
    """Shares are traded in multiples of this; 0 allows fractions, to four decimals."""
    lots: Annotated[dict[str, Amount], by_ticker("lot")] = Field(default_factory=dict)
    """The lots of tickers that differ from `lot`."""
    min_trade: Amount = 0.0
    """No smaller order is placed, except to close a position."""
    cash_buffer: Amount = 0.0

    def matched_to(self, history: History) -> Self:
        """Spell the keys of every table as the market does."""
        tables = {name: table for name, table in self if isinstance(table, dict) and table}
        if not tables:
            return self
        if "withholding" in tables:
            _check_countries(tables["withholding"], history)
        return self.changed(**{name: by_group(name, tables[name], history) for name in tables})

    def lots_of(self, history: History, stocks: Ints) -> Floats:
        """Return the step in which each of some stocks is traded."""
        lots = np.full(len(stocks), self.lot)
        if history.fx is not None and "lot" not in self.model_fields_set:
            exchanges = (EXCHANGES.get(history.exchanges.get(t, "")) for t in history.names[stocks])
            lots = np.array([(each and each.lot) or 1.0 for each in exchanges], float)
        if self.lots:
            usual = zip(history.names[stocks], lots, strict=True)
            lots = np.array([history.groups.look_up(self.lots, *each) for each in usual], float)
        return np.where(lots > 0, lots, SMALLEST_FRACTION)

    def borrowing_rates(self, history: History, stocks: Ints) -> Floats:
        """Return the yearly fee on a short position in each of some stocks, as a fraction."""
        return history.by_stock(self.borrow_bps, stocks, USUAL_BORROW_BPS) / 1e4

    def withholding_rates(self, history: History, stocks: Ints) -> Floats:
        """Return the share of each of some stocks' dividends that is withheld."""
        return history.by_stock(self.withholding, stocks, 0.0)

    def tariff(self, history: History, stocks: Ints, day: int) -> Tariff:
        """Give the costs of some stocks, from what is known at a day's close."""
        rates = self.cost_bps / 1e4 + self.fee_per_share / history.quotes[:, day][stocks]
        skews = None
        if self.costs:
            own = (
                history.groups.look_up(self.costs, t, self.cost_bps) for t in history.names[stocks]
            )
            pairs = [each if isinstance(each, tuple) else (each, each) for each in own]
            buying, selling = np.reshape(pairs, (-1, 2)).T
            rates += ((buying + selling) / 2 - self.cost_bps) / 1e4
            skews = (buying - selling) / 2e4 if (buying != selling).any() else None
        if self.fx_cost_bps:
            rates += self.fx_cost_bps / 1e4 * history.is_foreign[stocks]
        impacts = np.zeros(len(stocks))
        if self.impact:
            depths = np.sqrt(known_traded_values(history, stocks, day))
            impacts = self.impact * volatilities(history, stocks, day) / depths
        return Tariff(rates, impacts, self.min_fee, skews)


def lots_worth(amount: float | Floats, lots: Floats, prices: Floats) -> Floats:
    """Count the fewest lots that are worth at least `amount`."""
    return np.ceil(amount / (lots * prices) - 1e-9)


def cents(amount: float) -> int:
    """Count the whole cents in an amount, forgiving the error of a binary fraction."""
    return int(np.floor(amount * 100 + 1e-3))
