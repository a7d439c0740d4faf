"""What the book cannot know without prices: whether its currencies and rates are the market's."""

from collections.abc import Iterator, Sequence

import numpy as np

from hilotrack.accounts.transactions import Transaction
from hilotrack.core.currencies import distinct, may_be_same
from hilotrack.live.book.replaying import OPENING
from hilotrack.market.history import History

_FURTHEST = 1.05
"""A broker's rate may be this factor from the day's."""
_TRADES, _PAID_BY_SHARE = ("buy", "sell"), ("merger", "return_of_capital")


def currency_faults(transactions: Sequence[Transaction], history: History) -> Iterator[str]:
    """Yield a reason for each transaction whose amounts may not be in the account's currency."""
    named = [each for each in transactions if each.currency]
    unconverted = [each.currency for each in named if not each.rate]
    codes = distinct(set(unconverted))
    account = history.currency or next((name for name in unconverted if name in codes), "")
    own = {}
    if history.fx is not None:
        # A stock that has left the prices is in the currency in which it was traded.
        own = {each.ticker: each.currency for each in named if each.rate}
        own |= history.groups.get("currency", {})
    for each in transactions if own else named:
        currency = each.currency
        is_local = each.type in _TRADES or (each.type in _PAID_BY_SHARE and currency != account)
        if is_local and each.price:
            currency = own.get(each.ticker, currency)
        if not may_be_same(each.currency, currency):
            yield f"Its {each} is in {each.currency}, but the stock in {currency}. Reverse it."
        elif not each.rate and not may_be_same(currency, account):
            yield f"Its {each} is in {currency}, and has no rate to {account}. {_remedy(each)}"
        elif each.rate and each.ticker in history.places and history.currency in (None, currency):
            yield (
                f"Its {each} was converted from {currency}, so the prices may not be in the "
                "account's currency. Give --fx and --currency. If the prices are converted "
                "already, give them a column named currency."
            )
        elif each.rate:
            usual = history.rate_on(currency, np.datetime64(each.date, "D"))
            if max(each.rate / usual, usual / each.rate) > _FURTHEST:
                yield (
                    f"Its {each} has a rate of {each.rate:.6g}, but one {currency} was worth "
                    f"{usual:.6g} {account}. Reverse it, and add it with the right rate."
                )


def _remedy(each: Transaction) -> str:
    if each.id.startswith(OPENING):
        lacking = "their exchange rates" if each.ticker else "the cash in the account's currency"
        return f"Reverse the opening, and add it again with the prices and {lacking}."
    if each.price:
        return "Reverse it, and add it with its currency and rate."
    return "Reverse it, and add it with its amount in the account's currency."
