"""What the book cannot know without prices: whether its currencies and rates are the market's."""

from collections.abc import Iterable, Iterator

import numpy as np

from hilotrack.accounts.transactions import Transaction
from hilotrack.market.history import History

_FURTHEST = 1.05
"""A broker's rate may be this factor from the day's."""
_PRICED = ("buy", "sell", "merger")


def currency_faults(transactions: Iterable[Transaction], history: History) -> Iterator[str]:
    """Yield a reason for each transaction whose amounts may not be in the account's currency."""
    if history.currency is None:
        return
    own = history.groups.get("currency", {})
    for each in transactions if own else (each for each in transactions if each.currency):
        currency = each.currency
        if each.type in _PRICED and each.price:
            currency = own.get(each.ticker, currency)
        if each.currency not in ("", currency):
            yield f"Its {each} is in {each.currency}, but the stock in {currency}. Reverse it."
        elif not each.rate and currency not in ("", history.currency):
            yield (
                f"Its {each} is in {currency}, and has no rate to {history.currency}. Reverse it, "
                "and add it with its currency and rate."
            )
        elif each.rate:
            usual = history.rate_on(currency, np.datetime64(each.date, "D"))
            if max(each.rate / usual, usual / each.rate) > _FURTHEST:
                yield (
                    f"Its {each} has a rate of {each.rate:.6g}, but one {currency} was worth "
                    f"{usual:.6g} {history.currency}. Reverse it, and add it with the right rate."
                )
