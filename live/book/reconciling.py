"""Comparing the book with a broker's positions, cash and lots, and explaining what differs."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import isnan
from sqlite3 import Connection
from typing import NamedTuple

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import UNDATED, as_date
from hilotrack.accounts.ledger import CASH_SIGNS, net_cash
from hilotrack.accounts.lots import Lot, shares_text
from hilotrack.accounts.opening import acquisition
from hilotrack.accounts.transactions import DIVIDENDS, Transaction
from hilotrack.core.tickers import match_tickers
from hilotrack.live.book.snapshots import BrokersAccount
from hilotrack.live.book.storage import now
from hilotrack.live.roster import Order

_SHARES, _CASH = 6e-4, 0.0051
"""Brokers show a thousandth of a share, and a cent."""
_CENTS_A_LOT = 0.011
_SPLIT_SIZES = (2, 3, 4, 5, 10, 20, 1.5, 6, 7, 8, 12, 15, 25, 30, 40, 50, 100)


class Position(NamedTuple):
    """A broker's lot, or its whole position in a stock."""

    ticker: str
    shares: float
    acquired: int | None
    cost: float | None


class Shown(NamedTuple):
    """What a broker shows, in the form that the book keeps."""

    positions: list[Position]
    cash: float | None

    @classmethod
    def of(cls, held: BrokersAccount) -> "Shown":
        """Take it from an export."""
        return cls([Position(r.ticker, r.shares, *acquisition(r)) for r in held.rows], held.cash)


class Difference(NamedTuple):
    """One thing on which the book and the broker disagree."""

    account: str
    kind: str
    """shares, cash, lot, cost or account."""
    ticker: str
    book: float
    broker: float
    explanation: str


class Evidence(NamedTuple):
    """What may explain a difference."""

    unfilled: Sequence[Order] = ()
    """The parts of the last orders for which the book has no fills."""
    proposed: Sequence[Transaction] = ()
    recent: Sequence[Transaction] = ()


def differences(balance: Balance, shown: Shown, evidence: Evidence) -> list[Difference]:
    """List where an account differs from what its broker shows."""
    ours = balance.shares()
    spelled = match_tickers({each.ticker for each in shown.positions}, ours)
    by_ticker = defaultdict(list)
    for each in shown.positions:
        by_ticker[spelled.get(each.ticker, each.ticker)].append(each)
    theirs = {ticker: round(sum(e.shares for e in lots), 8) for ticker, lots in by_ticker.items()}
    gaps = {
        ticker: (ours.get(ticker, 0.0), theirs.get(ticker, 0.0))
        for ticker in sorted(ours.keys() | theirs.keys())
        if abs(ours.get(ticker, 0.0) - theirs.get(ticker, 0.0)) > _SHARES
    }
    found = [
        Difference(balance.name, "shares", ticker, *counts, _why_shares(ticker, gaps, evidence))
        for ticker, counts in gaps.items()
    ]
    for ticker in sorted(theirs.keys() & ours.keys() - gaps.keys()):
        found += _lot_differences(balance, ticker, by_ticker[ticker])
    if shown.cash is not None and abs(gap := shown.cash - balance.cash) > _CASH:
        why = _why_cash(gap, ours, bool(gaps), evidence)
        found.append(Difference(balance.name, "cash", "", round(balance.cash, 2), shown.cash, why))
    return found


def _why_shares(ticker: str, gaps: Mapping[str, tuple[float, float]], evidence: Evidence) -> str:
    book, broker = gaps[ticker]
    gap = broker - book
    for each in evidence.proposed:
        if each.type == "split" and each.ticker == ticker:
            return f"The book lacks the split of {each.ratio:g}-for-1 on {as_date(each.date)}."
    for order in evidence.unfilled:
        signed = order.shares if order.side == "buy" else -order.shares
        if order.ticker == ticker and 0 < gap / signed <= 1 + 1e-9:
            return f"The book lacks fills of the order to {order.side} it."
    for other, (their_book, their_broker) in gaps.items():
        if other != ticker and book == their_broker and broker == their_book and not book * broker:
            old, new = (ticker, other) if book else (other, ticker)
            return f"The book may lack a rename of {old} to {new}."
    if book and broker and (ratio := _split_ratio(book, broker)):
        return f"The book may lack a split of {ratio.numerator}-for-{ratio.denominator}."
    if -1 < gap < 0 and not broker % 1:
        return "The book may lack the cash in lieu of this fraction."
    if not broker:
        return "The book may lack a sale, a merger or a transfer out."
    if not book:
        return "The book may lack a purchase, a spin-off, a merger or a transfer in."
    side = "purchase" if gap > 0 else "sale"
    return f"The book may lack a {side} of {shares_text(abs(gap))} shares, or have one too many."


def _split_ratio(book: float, broker: float) -> Fraction | None:
    """Return a usual ratio that turns one count into the other, less a fraction paid in cash."""
    for size in _SPLIT_SIZES:
        ratio = Fraction(size) if broker > book else 1 / Fraction(size)
        if -_SHARES < book * ratio - broker < 1:
            return ratio
    return None


def _why_cash(
    gap: float, shares: Mapping[str, float], shares_differ: bool, evidence: Evidence
) -> str:
    dividends = [each for each in evidence.proposed if each.type in DIVIDENDS]
    for some in (
        *([each] for each in reversed(dividends)),
        *(dividends[n:] for n in range(len(dividends))),
    ):
        if abs(net_cash(some) - gap) < 0.01 + 0.01 * abs(gap):
            names = ", ".join(dict.fromkeys(each.ticker for each in some))
            return f"The book lacks dividends of {names}, from {as_date(some[0].date)} on."
    for each in reversed(evidence.recent):
        if each.type not in ("buy", "sell") and abs(each.amount - abs(gap)) < _CASH:
            is_inflow = CASH_SIGNS.get(each.type, 1) > 0
            if is_inflow == (gap < 0):
                return f"The {each} may be one too many."
    if shares_differ:
        return "It may come with the difference in shares."
    if gap < 0:
        return "The book may lack a fee or a withdrawal."
    payers = [t for t, count in shares.items() if count > 1 and _is_in_cents(gap / count)]
    if len(payers) == 1:
        a_share = gap / shares[payers[0]]
        return (
            f"The book may lack a dividend of {a_share:.2f} a share of {payers[0]}, or a deposit."
        )
    return "The book may lack a dividend, interest or a deposit."


def _is_in_cents(amount: float) -> bool:
    return abs(100 * amount - round(100 * amount)) < 1e-6


def _lot_differences(balance: Balance, ticker: str, theirs: list[Position]) -> Iterator[Difference]:
    """A broker may show a lot's true date or its adjusted one, and knows only its own washes."""
    ours, stated = defaultdict[int, list[Lot]](list), defaultdict[int, list[Position]](list)
    for each in theirs:
        if each.acquired is None:
            return
        stated[each.acquired].append(each)
    lots = balance.lots[ticker]
    for lot in lots:
        is_adjusted = lot.acquired != lot.bought and lot.acquired in stated
        ours[lot.acquired if is_adjusted else lot.bought].append(lot)
    for day in sorted(ours.keys() | stated.keys()):
        book, broker = sum(e.shares for e in ours[day]), sum(e.shares for e in stated[day])
        dated = "A lot without a date" if day == UNDATED else f"The lot of {as_date(day)}"
        if abs(book - broker) > _SHARES * len(lots):
            why = f"{dated} differs. A sale may have taken other lots than the book has."
            yield Difference(balance.name, "lot", ticker, book, broker, why)
        elif all(each.cost is not None for each in stated[day]):
            cost, shown = sum(e.cost for e in ours[day]), sum(e.cost or 0.0 for e in stated[day])
            slack = _CENTS_A_LOT * (len(ours[day]) + len(stated[day]))
            least = cost - sum(lot.deferred for lot in ours[day])
            if isnan(cost) or not least - slack <= shown <= cost + slack:
                why = f"{dated} differs. A fee, a wash sale or a corporate action may be missing."
                yield Difference(balance.name, "cost", ticker, round(cost, 2), shown, why)


class Reconciliation(NamedTuple):
    """An account's last comparison with its broker."""

    date: int | None
    """That of the broker's file, if it is known."""
    as_of: int
    """That date, or else the latest that the book then had of the account."""
    shown: Shown
    differences: list[Difference]


def last_reconciliation(database: Connection, account: str) -> Reconciliation | None:
    """Return the one that counts."""
    query = (
        "SELECT date, as_of, positions, differences FROM reconciliations"
        " WHERE account = ? ORDER BY rowid DESC"
    )
    if (row := database.execute(query, [account]).fetchone()) is None:
        return None
    (positions, cash), found = json.loads(row[2]), json.loads(row[3])
    shown = Shown([Position(*each) for each in positions], cash)
    return Reconciliation(row[0], row[1], shown, [Difference(*each) for each in found])


def record_reconciliation(database: Connection, account: str, done: Reconciliation) -> None:
    """Keep a comparison, with the broker's figures, so that a correction can close it."""
    texts = json.dumps(done.shown), json.dumps(done.differences)
    row = account, now(), done.date, done.as_of, *texts
    database.execute("INSERT INTO reconciliations VALUES (?, ?, ?, ?, ?, ?)", row)
