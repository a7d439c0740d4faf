"""What differs between countries: holding periods, the wash-sale window and a year's netting."""

from abc import ABC, abstractmethod
from datetime import date, timedelta
from typing import NamedTuple

from hilotrack.core.us_stocks import SHARE_CLASSES


class Terms(NamedTuple):
    """An amount, or a rate, for each holding period."""

    short: float = 0.0
    long: float = 0.0


class TaxRules(ABC):
    """One country's rules for stocks. The tax year is the calendar year."""

    wash_days: int | None = None
    """A purchase within so many days of a sale, before or after, defers its loss."""
    share_classes: tuple[tuple[str, ...], ...] = ()
    """Groups of tickers that wash each other's losses, beside those in `same_stock`."""

    @abstractmethod
    def long_term_from(self, acquired: date) -> date:
        """Give the first day on which a sale is taxed at the long-term rate."""

    @abstractmethod
    def settle(self, results: Terms, carried: Terms, rates: Terms) -> tuple[float, Terms]:
        """Give a year's tax and the losses that it carries out. Carried losses are positive."""

    def __repr__(self) -> str:
        return type(self).__name__


class UnitedStates(TaxRules):
    """Federal rules for an individual."""

    wash_days = 30
    share_classes = SHARE_CLASSES
    income_offset = 3000.0
    """The net loss that a year may set against ordinary income, at the short-term rate."""

    def long_term_from(self, acquired: date) -> date:
        """Count a whole year from the day after the purchase."""
        start = acquired + timedelta(days=1)
        return date(start.year + 1, start.month, 1) + timedelta(days=start.day - 1)

    def settle(self, results: Terms, carried: Terms, rates: Terms) -> tuple[float, Terms]:
        """Net within each term, then across them. Short-term losses offset income first."""
        short, long = results.short - carried.short, results.long - carried.long
        if short * long < 0:
            short, long = (short + long, 0.0) if abs(short) > abs(long) else (0.0, short + long)
        if short + long >= 0:
            return short * rates.short + long * rates.long, Terms()
        offset = min(-short - long, self.income_offset)
        left = max(0.0, -short - offset)
        return -offset * rates.short, Terms(left, -short - long - offset - left)


COUNTRIES: dict[str, TaxRules] = {"us": UnitedStates()}
