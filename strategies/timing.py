"""How much of a strategy to hold, from forecasts. The rest is cash."""

import math
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from hilotrack import signals
from hilotrack.core import notices
from hilotrack.core.errors import InputError
from hilotrack.core.settings import Settings, fraction
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.loading import read_series
from hilotrack.market.market import Market
from hilotrack.market.table_settings import by_date
from hilotrack.market.window import Window

OLDEST_FORECAST = pd.Timedelta(days=62)
_MOST_EXPOSURE = 5
_WIDEST_RATIO = 8  # of a given variance to the realised one; a year's is 12 times a month's

_read = BeforeValidator(lambda value, field: read_series(value, field.field_name))


class Timing(Settings):
    """Exposure is given, volatility_target / volatility, or premium / (risk_aversion · variance).

    A series is indexed by the date on which each value was known. A file of dates and values, or
    a forecast's result or `forecasts.csv`, may stand for one.
    """

    volatility_target: Annotated[float, Field(gt=0, le=1), fraction()] | None = None
    """A year, as a fraction."""
    premium: Annotated[
        Annotated[float, Field(gt=-0.1, lt=0.1), fraction(0.1)] | pd.Series | None, by_date, _read
    ] = None
    """The monthly log excess return expected: a number or a series."""
    exposure: Annotated[
        Annotated[float, Field(ge=0), fraction(_MOST_EXPOSURE)] | pd.Series | None, by_date, _read
    ] = None
    """The share to invest: a number or a series."""
    variance: Annotated[pd.Series | None, by_date, _read] = None
    """The coming month's variance of log returns. By default it is forecast from the index."""
    risk_aversion: Annotated[float, Field(gt=0)] = 3.0
    max_exposure: Annotated[float, Field(gt=0, le=_MOST_EXPOSURE)] = 1.0

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (
            sum(rule is not None for rule in (self.volatility_target, self.premium, self.exposure))
            != 1
        ):
            raise InputError(
                "Timing needs either volatility_target or premium or exposure, and only one."
            )
        if self.exposure is not None and self.variance is not None:
            raise InputError("With exposure given, variance has no effect. Leave one of them out.")
        if isinstance(self.premium, pd.Series) and self.premium.abs().median() >= 0.1:
            raise InputError("The premium must be monthly log returns as fractions, such as 0.005.")
        if self.variance is not None:
            _refuse(self.variance[self.variance <= 0], "A variance must be above zero.")
        if isinstance(self.exposure, pd.Series):
            shares = self.exposure
            _refuse(shares[shares < 0], "Timing does not sell short.")
            _refuse(shares[shares > _MOST_EXPOSURE], "Write 60% with its sign, or as 0.6.")
        most = 0 if self.exposure is None else np.max(self.exposure)
        if most > self.max_exposure and "max_exposure" not in self.model_fields_set:
            raise InputError(
                f"The exposure reaches {most:g}, which needs borrowing. Set max_exposure: to "
                f"{most:g} to allow that, or to 1 to stop there."
            )
        return self

    def share(self, window: Window) -> float:
        """Give the share of the portfolio to invest, on the window's date."""
        if self.exposure is not None:
            return min(self._exposure(window), self.max_exposure)
        variance = self._variance(window)
        if self.volatility_target is not None:
            volatility = math.sqrt(12 * variance) or 1e-12
            return min(self.volatility_target / volatility, self.max_exposure)
        premium = math.expm1(_forecast(self.premium, "premium", window.date) + variance / 2)
        return float(signals.exposure(premium, variance, self.risk_aversion, self.max_exposure))

    def _exposure(self, window: Window) -> float:
        """An exposure is an instruction and not a forecast, so it holds until the next one."""
        if not isinstance(self.exposure, pd.Series):
            return float(self.exposure or 0)
        known = self.exposure[: window.date]
        if known.empty:
            raise InputError(
                f"The exposure starts on {self.exposure.index[0]:%Y-%m-%d}, after the decision of "
                f"{window.date:%Y-%m-%d}. Add an earlier row, or start later."
            )
        if window.date - self.exposure.index[-1] > OLDEST_FORECAST:
            window.notify(notices.EXPOSURE_OLD, dated=known.index[-1])
        return float(known.iloc[-1])

    def _variance(self, window: Window) -> float:
        if self.variance is not None:
            return _forecast(self.variance, "variance", window.date)
        if window.periods_per_year < 252:
            raise InputError(
                "Timing needs daily prices, from which it forecasts volatility, or else a variance "
                "of your own."
            )
        month = periods_per_month(window.periods_per_year)
        return window.shared(
            "next variance", lambda: signals.next_variance(window.index_prices, month)
        )

    def check_units(self, market: Market) -> None:
        """Refuse a variance that is a year's, a day's or a volatility, judging by the index."""
        if self.variance is None:
            return
        given = self.variance[market.dates[0] : market.dates[-1]]
        if given.empty:
            return
        logs = np.log(market.index["close"][given.index[0] : given.index[-1]])
        if len(logs) < 2 or (days := (logs.index[-1] - logs.index[0]).days) < 180:
            return
        realised = (logs.diff() ** 2).sum() / days * 365.25 / 12
        if not realised / _WIDEST_RATIO <= given.mean() <= realised * _WIDEST_RATIO:
            raise InputError(
                f"The variance averages {given.mean():.3g}, but the index's is {realised:.3g} a "
                "month. Give a month's variance of log returns: 20% a year is 0.2² / 12 = 0.0033."
            )


def _refuse(wrong: pd.Series, remedy: str) -> None:
    if len(wrong):
        raise InputError(
            f"Timing is given {wrong.iloc[0]:g} on {wrong.index[0]:%Y-%m-%d}. {remedy}"
        )


def _forecast(values: float | pd.Series | None, name: str, date: pd.Timestamp) -> float:
    """Give the latest forecast that was known on a date."""
    if not isinstance(values, pd.Series):
        return float(values or 0)
    known = values[:date]
    if known.empty or date - known.index[-1] > OLDEST_FORECAST:
        raise InputError(
            f"There is no {name} forecast from the {OLDEST_FORECAST.days} days up to "
            f"{date:%Y-%m-%d}. Update the forecasts, or keep start and end within them."
        )
    return float(known.iloc[-1])
