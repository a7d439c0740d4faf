"""Matching one file's tickers to another's."""

import re
from collections import Counter
from collections.abc import Iterable


def match_tickers(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Give the known ticker that each name stands for, leaving out names that match none.

    `brk.b` is `BRK-B`, and `1`, as a spreadsheet leaves it, is `000001`, if no other fits too.
    """
    exact = {ticker: _loose(ticker) for ticker in known}
    counts = Counter(exact.values())
    loose = {form: ticker for ticker, form in exact.items() if counts[form] == 1}
    matches = {name: name if name in exact else loose.get(_loose(name)) for name in set(names)}
    return {name: ticker for name, ticker in matches.items() if ticker is not None}


def _loose(ticker: str) -> str:
    return re.sub(r"[-./_ ]", ".", ticker.strip().casefold()).lstrip("0")
