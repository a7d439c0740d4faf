"""What the broker allows and charges: the one cost model, for decisions and for fills."""

from collections.abc import Collection
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.percent import not_a_percentage
from hilotrack.core.settings import Settings, fraction
from hilotrack.market.history import History
from hilotrack.market.loading import read_costs
from hilotrack.market.table_settings import by_ticker, respelled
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
    impacts: Floats
    min_fee: float = 0.0

    def bill(self, shares: Floats, prices: Floats) -> tuple[Floats, Floats]:
        """Give each order's value (negative for a sale) and its cost (rounded up), in cents.

        The stocks run along the last axis.
        """
        sizes = np.abs(shares * prices)
        fees = np.maximum(sizes * self.rates, self.min_fee) + self.impacts * sizes**1.5
        return np.rint(100 * shares * prices), np.abs(np.ceil(100 * fees - 1e-6)) * (shares != 0)


def _per_ticker(field: str) -> BeforeValidator:
    def read(value: Any) -> Any:
        if isinstance(value, str | PathLike | pd.DataFrame):
            value = read_costs(value, field=field)
        return value.to_dict() if isinstance(value, pd.Series) else value

    return BeforeValidator(read)


class Trading(Settings):
    """Lots, fees and minimums. Amounts are in the currency of the prices."""

    mode: Mode = "rebalance"
    """`cash-only` invests cash by purchases alone, or raises it by sales alone."""
    cost_bps: BasisPoints = 5.0
    costs: Annotated[dict[str, BasisPoints], _per_ticker("cost_bps")] = Field(default_factory=dict)
    """The costs of tickers that differ from `cost_bps`."""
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

    def matched_to(self, tickers: Collection[str]) -> Self:
        """Spell the tickers of every table by ticker as the prices do."""
        tables = {name: table for name, table in self if isinstance(table, dict) and table}
        if not tables:
            return self
        return self.changed(**{name: respelled(name, tables[name], tickers) for name in tables})

    def lot_of(self, ticker: str) -> float:
        """Give the step in which a stock is traded."""
        return self.lots.get(ticker, self.lot) or SMALLEST_FRACTION

    def borrowing_rates(self, history: History, stocks: Ints) -> Floats:
        """Return the yearly fee on a short position in each of some stocks, as a fraction."""
        if not isinstance(table := self.borrow_bps, dict):
            return np.full(len(stocks), table / 1e4)
        return np.array([table.get(name, USUAL_BORROW_BPS) for name in history.names[stocks]]) / 1e4

    def tariff(self, history: History, stocks: Ints, day: int) -> Tariff:
        """Give the costs of some stocks, from what is known at a day's close."""
        rates = self.cost_bps / 1e4 + self.fee_per_share / history.quotes[:, day][stocks]
        if self.costs:
            own = [self.costs.get(ticker, self.cost_bps) for ticker in history.names[stocks]]
            rates += (np.array(own) - self.cost_bps) / 1e4
        impacts = np.zeros(len(stocks))
        if self.impact:
            depths = np.sqrt(known_traded_values(history, stocks, day))
            impacts = self.impact * volatilities(history, stocks, day) / depths
        return Tariff(rates, impacts, self.min_fee)


def lots_worth(amount: float | Floats, lots: Floats, prices: Floats) -> Floats:
    """Count the fewest lots that are worth at least `amount`."""
    return np.ceil(amount / (lots * prices) - 1e-9)


def cents(amount: float) -> int:
    """Count the whole cents in an amount, forgiving the error of a binary fraction."""
    return int(np.floor(amount * 100 + 1e-3))
