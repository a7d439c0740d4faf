"""The rules of a run, and the calendar that follows from them."""

from datetime import date
from os import PathLike
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from hilotrack.accounts.holdings import Row
from hilotrack.accounts.terms import AccountTerms
from hilotrack.core import dates
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.core.percent import from_percent
from hilotrack.core.settings import Count, Names, fraction
from hilotrack.market import loading
from hilotrack.market.loading import CLOSE, read_flows
from hilotrack.market.market import Market
from hilotrack.market.table_settings import by_date, by_ticker
from hilotrack.market.window import eligible
from hilotrack.portfolio.costs import Amount, Trading


def _rates(value: Any) -> Any:
    value = from_percent(value)
    return loading.read_rates(value) if isinstance(value, str | PathLike | pd.DataFrame) else value


def _flows(value: Any) -> pd.Series | None:
    return None if value is None else read_flows(value)


def _holdings(value: Any) -> pd.DataFrame | None:
    is_read = isinstance(value, pd.DataFrame) and set(Row._fields) <= set(value)
    return value if value is None or is_read else loading.importers.read_holdings(value)


_AT_ANY_SIZE = ("mode", "cost_bps", "costs", "borrow_bps", "fx_cost_bps", "withholding")

Return = Annotated[float, Field(ge=-1), fraction()]
Rate = Annotated[float, Field(gt=-0.1, lt=1), fraction(0.2)]


class Rules(AccountTerms):
    """How a backtest runs. Whatever depends on the size of the account needs a `capital`."""

    train: Annotated[Count, Field(ge=10)] = 250
    hold: Annotated[Count, Field(ge=1)] | Literal["month", "quarter"] = 21
    lag: Annotated[Count, Field(ge=0)] = 1
    start: Annotated[date | None, BeforeValidator(dates.first_day)] = None
    """The first decision is on or after this date. Earlier prices still train."""
    end: Annotated[date | None, BeforeValidator(dates.last_day)] = None
    cash_rate: Annotated[Rate | pd.Series, by_date, BeforeValidator(_rates)] = 0.0
    """A year, as a fraction: earned on cash."""
    debit_rate: Annotated[Rate | pd.Series | None, by_date, BeforeValidator(_rates)] = None
    """A year, as a fraction: paid on debt. It is the `cash_rate` unless it is given."""
    delist_after: Annotated[Count, Field(ge=1)] = 10
    delisting_return: Annotated[
        Return | dict[str, Return], by_ticker("return"), BeforeValidator(from_percent)
    ] = 0.0
    constant_weights: bool = False
    """Trade back to the targets every day, as the published study assumes."""
    capital: Amount | None = None
    """Trade real shares, starting from this much cash. With `holdings`, it is 0 unless given."""
    holdings: Annotated[pd.DataFrame | None, BeforeValidator(_holdings)] = None
    """What is held at the first decision."""
    account: str | None = None
    not_ours: Names = ()
    flows: Annotated[pd.Series | None, BeforeValidator(_flows)] = None
    """Deposits by date. Withdrawals are negative, and `all` closes the account."""

    @model_validator(mode="before")
    @classmethod
    def _holdings_are_real_shares(cls, values: Any) -> Any:
        if values.get("holdings") is not None and values.get("capital") is None:
            return values | {"capital": 0}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        plain = Trading()
        for name in Trading.model_fields if self.capital is None else ():
            if name not in _AT_ANY_SIZE and getattr(self, name) != getattr(plain, name):
                raise InputError(f"{name} applies to real shares, so it needs --capital as well.")
        if self.flows is not None and self.capital is None:
            raise InputError("Flows are amounts of money, so they need --capital or --holdings.")
        if self.account is not None and self.holdings is None:
            raise InputError("--account picks one account of --holdings, which were not given.")
        shortest = {"month": 21, "quarter": 63}.get(str(self.hold), self.hold)
        if self.lag > int(shortest):
            raise InputError(
                f"A lag of {self.lag} is longer than the hold, so each decision would be made "
                "before the last one has traded. Shorten --lag, or lengthen --hold."
            )
        if self.start and self.end and self.start >= self.end:
            raise InputError(f"The start, {self.start}, must be before the end, {self.end}.")
        return self

    def last_day(self, market: Market) -> int:
        """Give the position of the last date of the run."""
        end = market.dates[-1] if self.end is None else pd.Timestamp(self.end)
        last = int(market.dates.searchsorted(end, side="right")) - 1
        if self.flows is not None and len(self.flows) and self.flows.iloc[-1] == CLOSE:
            return min(last, int(market.dates.searchsorted(self.flows.index[-1])))
        return last

    def decision_days(self, market: Market) -> Ints:
        """Give the positions of the decision dates. Each is followed by at least one return."""
        earliest = market.dates.searchsorted(pd.Timestamp(self.start)) if self.start else 0
        days = np.arange(max(earliest, self.train), self.last_day(market) - self.lag)
        first = next((day for day in days if eligible(market, day, self.train).any()), None)
        if first is None or first == days[-1]:
            raise InputError(
                f"Too little history: {market.name} has {len(market.dates)} dates, from "
                f"{market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}. A backtest needs a "
                f"stock with {self.train} returns before the first decision, and {self.lag + 2} "
                "dates after it. Give more history, a smaller --train, or wider dates."
            )
        days = days[days >= first]
        if isinstance(self.hold, int):
            return days[:: self.hold]
        return days[(days == first) | np.isin(days, self.period_ends(market))]

    def period_ends(self, market: Market) -> Ints:
        """Return the last day of each month or quarter, whichever the `hold` is."""
        period = (market.dates.month.to_numpy() - 1) // (1 if self.hold == "month" else 3)
        return np.flatnonzero(np.diff(period))

    def first_trade(self, market: Market) -> int:
        """Return the position of the date on which the first decision is traded."""
        return int(self.decision_days(market)[0]) + self.lag

    def cash_prices(self, market: Market, first: int, events: list[Event | Notice]) -> Floats:
        """Return the value of a unit of cash on each date. A rate earns from the next day on."""
        return self._compounded("cash", self.cash_rate, market, first, events)

    def debt_prices(
        self, market: Market, first: int, events: list[Event | Notice]
    ) -> Floats | None:
        """Return the same for a unit of debt, if it has a rate of its own."""
        if self.debit_rate is None:
            return None
        return self._compounded("debit", self.debit_rate, market, first, events)

    def _compounded(
        self,
        kind: str,
        rate: float | pd.Series,
        market: Market,
        first: int,
        events: list[Event | Notice],
    ) -> Floats:
        rates = np.zeros(len(market.dates))
        if isinstance(rate, pd.Series):
            known = rate.reindex(market.dates, method="ffill")
            if np.isnan(known.iloc[first]) or known.abs().max() >= 1:
                raise InputError(
                    f"The {kind} rate needs a value on or before {market.dates[first]:%Y-%m-%d}, "
                    "as a fraction a year, such as 0.03."
                )
            rates[first + 1 :] = known.to_numpy()[first:-1]
            if market.dates[self.last_day(market)] - rate.index[-1] > pd.Timedelta(days=92):
                detail = "It stands in from here on."
                events.append(Event(rate.index[-1], "", f"old {kind} rate", detail))
        else:
            rates[first + 1 :] = rate
        return np.cumprod((1 + rates) ** (1 / market.history.periods_per_year))
