"""What a plan has to tell its reader, as data: a kind, a severity and fields.

This file is the catalogue of kinds. A notice becomes a sentence only when a table or a page is
made of it, and no code reads that sentence.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import pandas as pd

from hilotrack.core.errors import listed


class Severity(IntEnum):
    """How much a notice matters to someone who is about to send the orders."""

    ROUTINE = 0
    ATTENTION = 1
    SERIOUS = 2


class Kind(NamedTuple):
    """A kind of notice. `wording` is a format string over the notice's fields."""

    name: str
    severity: Severity
    wording: str


class Cause(NamedTuple):
    """A constraint that forced another to be relaxed, and its level in the order of priority."""

    name: str
    level: int

    def __str__(self) -> str:
        return f"{self.name} (priority {self.level})"


class Notice(NamedTuple):
    """One thing that a plan reports. `ticker` is empty when it concerns no single stock."""

    date: pd.Timestamp
    ticker: str
    about: Kind
    fields: Mapping[str, Any]

    @property
    def kind(self) -> str:
        """The name of its kind."""
        return self.about.name

    @property
    def severity(self) -> Severity:
        """The severity of its kind."""
        return self.about.severity

    @property
    def detail(self) -> str:
        """The notice as a sentence."""
        values = {
            name: listed(value) if isinstance(value, list) else value
            for name, value in self.fields.items()
        }
        return self.about.wording.format(**values)


# Checks on the data have events of their own, of which these call for no action.
_SEVERITIES = dict.fromkeys(["splits unchecked", "unmatched weight"], Severity.ROUTINE)


def severity_of(kind: str) -> Severity:
    """Return the severity of a kind of notice or event. One that is unknown needs attention."""
    return _SEVERITIES.get(kind, Severity.ATTENTION)


def _kind(name: str, severity: Severity, wording: str) -> Kind:
    _SEVERITIES[name] = severity
    return Kind(name, severity, wording)


_ROUTINE, _ATTENTION, _SERIOUS = Severity

# The choice of stocks and weights
NO_ELIGIBLE_STOCK = _kind("too few stocks", _ATTENTION, "No stock is eligible, so none is bought.")
TOO_FEW_STOCKS = _kind("too few stocks", _ATTENTION, "{eligible} eligible, {wanted} wanted.")
MUST_HOLD_SKIPPED = _kind("must-hold skipped", _ATTENTION, "It is not eligible on this date.")
UNKNOWN_NAME = _kind("unknown name", _ROUTINE, "{limit} names it, but the prices lack it.")
NO_SECTOR = _kind("no sector", _ATTENTION, "It is held outside every sector's band.")
NO_GROUP = _kind("no group", _ATTENTION, "It has no {grouping}, so it is outside those bands.")
NO_EXPOSURE = _kind("no exposure", _ATTENTION, "It counts as the index's average.")
SELECTION_CHANGED = _kind(
    "selection changed", _ATTENTION, "{kept} of {picks} picks kept, to meet the limits."
)
HOLDINGS_KEPT = _kind("holdings kept", _ROUTINE, "The new picks are not worth their tax.")
SOLVER_FALLBACK = _kind(
    "solver fallback",
    _ATTENTION,
    "The constraints left almost no choice, so the weights meet them without lowering the error.",
)
TARGET_UNREACHABLE = _kind("target unreachable", _ATTENTION, "The predicted error is {error:.2%}.")
BUDGET_UNREACHABLE = _kind(
    "budget unreachable", _ATTENTION, "Held the weights with the least tracking error."
)
BUDGET_UNUSED = _kind(
    "budget unused",
    _ROUTINE,
    "After costs, and within the limits, the views pay for an error of only {error:.2%}.",
)
NO_EXPECTED_RETURN = _kind("no expected return", _ATTENTION, "Took a neutral view of {tickers}.")
NO_VIEWS = _kind("no expected return", _ATTENTION, "None is known, so the index is tracked.")
VIEWS_OLD = _kind("views old", _ATTENTION, "The row of {dated:%Y-%m-%d} still holds.")
VIEWS_UNITS = _kind(
    "views' units",
    _ATTENTION,
    "Their standard deviation is {spread:.2%} a year, and they are weighed against costs as they "
    "are. They should be yearly returns, as fractions.",
)
NOT_IN_RISK_MODEL = _kind(
    "not in risk model",
    _ATTENTION,
    "It lacks {tickers}. Each is taken to move with the index, plus a risk of its own.",
)
RISK_MODEL_UNITS = _kind(
    "risk model's units",
    _SERIOUS,
    "Its variances are {ratio:,.3g} times those of the window's returns, and are used as they are. "
    "They should be for one period of the prices, and of returns as fractions.",
)
RISK_MODEL_OLD = _kind("risk model old", _ATTENTION, "Its rows of {dated:%Y-%m-%d} still hold.")
EXPOSURE_OLD = _kind("exposure old", _ATTENTION, "The last value, of {dated:%Y-%m-%d}, holds.")
INDEX_HOLDS_CASH = _kind(
    "index holds cash",
    _ATTENTION,
    "The index moves like {stocks:.0%} stocks and {cash:.0%} cash, which a fully invested "
    "portfolio cannot follow. Set max_cash to {max_cash:.2f}.",
)

# Constraints that were relaxed
BUFFER_SHORT = _kind("buffer short", _SERIOUS, "By {amount:,.2f}, because of {causes}.")
WASH_SALE_ALLOWED = _kind(
    "wash sale allowed",
    _SERIOUS,
    "Shares worth {value:,.2f} are sold despite a recent purchase, because of {causes}.",
)
GAIN_BUDGET_EXCEEDED = _kind(
    "gain budget exceeded", _SERIOUS, "By {amount:,.2f}, because of {causes}."
)
TOO_MANY_STOCKS = _kind(
    "too many stocks",
    _ATTENTION,
    "{held} are held and stocks is {most}, because of {causes}. No position is opened.",
)
LIMIT_BROKEN = _kind("limit broken", _SERIOUS, "{reading}. {reading.explanation}")
TURNOVER_CAP_EXCEEDED = _kind(
    "turnover cap exceeded", _ATTENTION, "By {excess:.2%}, because of {causes}."
)
UNINVESTED = _kind("idle cash", _ATTENTION, "{share:.2%} stays in cash, because of {causes}.")
OVERINVESTED = _kind(
    "above exposure", _ATTENTION, "{share:.2%} more stays invested, because of {causes}."
)
NO_BORROWING = _kind("no borrowing", _ATTENTION, "The targets sum to over 1, so less is bought.")

# Orders
INELIGIBLE = _kind("ineligible", _ATTENTION, "{traded}: it is not in the index, or lacks history.")
FORCED_SALE = _kind("forced sale", _ATTENTION, "{traded}, because {limit} excludes it.")
LARGE_TAX_BILL = _kind(
    "large tax bill", _SERIOUS, "The sales cost {tax:,.2f} in tax, or {share:.1%} of the account."
)
ROUNDED_TO_ZERO = _kind("rounded to zero", _ROUTINE, "Its target was {target:.2%}.")
UNDERBOUGHT = _kind("idle cash", _ATTENTION, "{share:.0%} less is bought than the targets ask.")
LARGE_ORDER = _kind(
    "large order", _ATTENTION, "It is {share:.0%} of the usual volume. See max_participation."
)
SHARED_CAP = _kind(
    "shared cap", _ATTENTION, "Its orders were cut, so that the block meets max_participation."
)
USUAL_LOT = _kind("usual lot", _ROUTINE, "The table of lots has no line for {tickers}.")
BOARD_LOT = _kind(
    "board lot", _ATTENTION, "{tickers}: each has a board lot of its own. Give them in lots."
)
CHANGES_SIDE = _kind(
    "changes side",
    _ATTENTION,
    "Its order closes {closed:g} shares and opens {opened:g} on the other side. A broker may need "
    "that as two orders.",
)
CLOSED = _kind("closed", _ATTENTION, "Nothing is held after these orders.")
NOT_CLOSED = _kind("not closed", _SERIOUS, "Not all of {tickers} can be traded today.")
PAID_IN_PART = _kind("paid in part", _ATTENTION, "The orders free only {paid:,.2f} to be paid out.")

# The ledger
_WASH = "The purchase on {bought} disallows a loss of {loss:,.2f} on {ticker}, sold on {sold}."
WASH_SALE = _kind("wash sale", _SERIOUS, _WASH + " It is added to the cost of the new shares.")
WASHED_FOR_GOOD = _kind(
    "wash sale", _SERIOUS, _WASH + " It is lost for good, since {account} is not taxed."
)
WASHED_ELSEWHERE = _kind(
    "wash sale",
    _SERIOUS,
    _WASH + " It adds to the cost of those shares, in {account}, unless that is a retirement "
    "account: then it is lost for good.",
)
POSSIBLE_WASH_SALE = _kind(
    "possible wash sale",
    _ATTENTION,
    "The purchase on {bought} disallows any loss on {ticker}, sold on {sold}. The cost of the new "
    "shares is left as it is, since that result is not known.",
)
OTHER_TRADES = _kind(
    "other trades", _ATTENTION, "Recent trades in {tickers} match no ticker, so they wash nothing."
)
UNKNOWN_LOSS = _kind(
    "unknown loss",
    _SERIOUS,
    "{tickers} may have been sold at a loss, but matches no ticker, so it blocks no purchase. If "
    "it has been renamed, pair its two tickers in same_stock.",
)
LARGE_PAYOUT = _kind(
    "large payout",
    _ATTENTION,
    "The prices show a payout of {share:.0%}, or {amount:,.2f}, as a spin-off would. It is booked "
    "as a return of capital, which lowers the cost of the lots.",
)
SHARES_GONE = _kind(
    "shares gone",
    _ATTENTION,
    "The holdings lack {shares:g} shares that the last run left. If they were sold or paid out, "
    "their gain counts only if recent_trades has that sale.",
)
GAINS_FROM_HISTORY = _kind(
    "gains from history",
    _SERIOUS,
    "gain_budget takes this year's gains from recent_trades, which start on {since}. If anything "
    "was sold earlier this year, give short_term_realised and long_term_realised.",
)
AMOUNT_REPEATED = _kind(
    "amount repeated",
    _ROUTINE,
    "{name} is as in the last run, so it undoes nothing that has happened since.",
)
SHARES_UNCONFIRMED = _kind(
    "splits unchecked",
    _ROUTINE,
    "Nothing confirms the share counts of {tickers}. A split since they came into the book is "
    "noticed only if the prices list it. Reconcile the book to be sure.",
)
DIVIDENDS_LACKING = _kind(
    "dividends lacking",
    _ATTENTION,
    "The prices show {amount:,.2f} of dividends that the book lacks, from {tickers}.",
)

# Closed exchanges
EXCHANGE_CLOSED = _kind(
    "exchange closed", _ROUTINE, "The trades in {tickers} wait until their exchange opens."
)
OPENS_LATER = _kind(
    "opens later",
    _ATTENTION,
    "The exchange of {tickers} is closed on {closed}. Send those orders when it opens.",
)
CASH_WAITS = _kind(
    "cash waits",
    _SERIOUS,
    "{amount:,.2f} of the day's purchases and payments come from sales on a closed exchange. Hold "
    "that much back until those are filled.",
)

# Missing prices
NOT_TRADED = _kind("not traded", _ATTENTION, "It had no price on the day of the trade.")
HALT_BEGAN = _kind("halt", _ATTENTION, "Held without a price; it keeps its last value.")
HALTED = _kind(
    "halt",
    _ATTENTION,
    "It has had no price since {since:%Y-%m-%d}, so it is kept at that day's price.",
)
DELISTED = _kind("delisting", _ATTENTION, "Turned to cash at {change:+.0%} on its last price.")
WIPED_OUT = _kind("delisting", _ATTENTION, "Its price fell to zero.")
REOPENED = _kind(
    "reopened", _ATTENTION, "It was halted, not delisted. The cash is put right by {amount:+,.2f}."
)
