"""What a ledger has worked out for one account: its cash, its lots and its sales."""

from bisect import insort
from collections.abc import Iterator, Sequence
from operator import attrgetter

from hilotrack.accounts.days import LAST_DAY
from hilotrack.accounts.lots import Lot, NamedLot, Sale, by_purchase
from hilotrack.accounts.tax.years import TaxYears
from hilotrack.portfolio.costs import SMALLEST_FRACTION

_NONE: Sequence[Lot] = ()


def rounding_error(shares: float) -> float:
    """Return how far off a count may be, after splits and sums in binary fractions."""
    return 1e-7 + 1e-10 * shares if shares < 1e5 else SMALLEST_FRACTION / 2


class Balance:
    """Only a `Ledger` changes it. A short position has lots of negative shares."""

    def __init__(self, name: str, is_taxed: bool) -> None:
        self.name, self.is_taxed, self.cash = name, is_taxed, 0.0
        self.opened = LAST_DAY
        """The date of its first transaction, other than a reported trade or a corporate action."""
        self.lots: dict[str, list[Lot]] = {}
        """For each stock that is held, the oldest first."""
        self.sales: list[Sale] = []
        self.years = TaxYears()

    def shares_of(self, ticker: str) -> float:
        """Return the shares that are held of one stock."""
        lots = self.lots.get(ticker)
        return round(sum([lot.shares for lot in lots], 0.0), 8) if lots else 0.0

    def shares(self) -> dict[str, float]:
        """Return the shares of each stock that is held, in the order of the tickers."""
        return {ticker: self.shares_of(ticker) for ticker in sorted(self.lots)}

    def open_lots(self) -> list[Lot]:
        """Return every lot, by ticker and then by the start of its holding period."""
        by_date = attrgetter("acquired")
        return [lot for t in sorted(self.lots) for lot in sorted(self.lots[t], key=by_date)]

    def add(self, lot: Lot) -> Sequence[Lot]:
        """Add a lot. Return those on the other side that it closes, the oldest first."""
        lots, closed = self.lots.get(lot.ticker), _NONE
        if lots and lots[0].shares * lot.shares < 0:
            dust = rounding_error(abs(lot.shares))
            closed = self.take(lot.ticker, abs(lot.shares))
            lot.split_off(-sum(part.shares for part in closed))
            if abs(lot.shares) < dust:
                lot.shares = 0.0
                return closed
            lots = self.lots.get(lot.ticker)
        if lots is None:
            self.lots[lot.ticker] = [lot]
        elif lots[-1].bought <= lot.bought:
            lots.append(lot)
        else:
            insort(lots, lot, key=by_purchase)
        return closed

    def take(self, ticker: str, shares: float, named: Sequence[NamedLot] = ()) -> list[Lot]:
        """Remove up to so many shares: from the lots that are named, and then the oldest first."""
        lots, dust, taken = self.lots[ticker], rounding_error(shares), []
        for lot, most in _in_turn(lots, named, dust):
            if most > shares:
                most = shares
            size = lot.shares if lot.shares > 0 else -lot.shares
            if size < most + dust:
                lots.remove(lot)
                taken.append(lot.split_off(lot.shares))
                shares -= size
            else:
                taken.append(lot.split_off(most if lot.shares > 0 else -most))
                shares -= most
            if shares < dust:
                break
        if not lots:
            del self.lots[ticker]
        return taken


def _in_turn(
    lots: list[Lot], named: Sequence[NamedLot], dust: float
) -> Iterator[tuple[Lot, float]]:
    """Yield each lot to take from, and the most to take. `lots` shrinks meanwhile.

    An order that is filled in parts names lots that its earlier fills have taken. So a lot that
    has only the right date waits until those with the right cost too are gone.
    """
    wanted = [each.shares for each in named]
    for exactly in (True, False) if named else ():
        for place, each in enumerate(named):
            for lot in each.candidates(lots) if wanted[place] > dust else ():
                if wanted[place] > dust and (not exactly or each.is_exactly(lot)):
                    most = wanted[place]
                    wanted[place] -= lot.shares
                    yield lot, most
    while lots:
        yield lots[0], float("inf")
