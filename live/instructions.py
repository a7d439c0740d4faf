"""What a user tells `rebalance` about one account."""

from typing import Annotated

from pydantic import Field

from hilotrack.accounts.terms import AccountTerms
from hilotrack.core.dates import Date
from hilotrack.core.settings import Count, Names
from hilotrack.portfolio.costs import Amount


class Instructions(AccountTerms):
    """One day's instructions for an account."""

    cash: Annotated[float, Field(ge=-1e13, le=1e13)] | None = None
    """That which the holdings show, unless given."""
    deposit: Amount = 0.0
    withdraw: Amount = 0.0
    as_of: Date = None
    """Today, unless given."""
    max_age: Annotated[Count, Field(ge=0)] = 3
    """How many weekdays old the last prices may be."""
    holdings_date: Date = None
    account: str | None = None
    """Which account to read, in holdings that have several."""
    not_ours: Names = ()
    """Tickers that are neither valued nor traded."""
    allow_short: bool = False
    train: Annotated[Count, Field(ge=10)] = 250
