"""Tickers for stocks that a file tells apart by a permanent identifier, such as a PERMNO."""

from collections import Counter
from dataclasses import replace

from hilotrack.core.bars import Bars


def with_tickers(stocks: list[Bars]) -> list[Bars]:
    """Name each stock by its last ticker, or by its identifier if it never had one.

    Of stocks with the same last ticker, the one that had it last keeps it, and the others become
    `ABC (10001)`. Share classes that have it at the same time become `ABC.A` and `ABC.B`.
    """
    issues = Counter(_company(bars) for bars in stocks)
    groups: dict[str, list[Bars]] = {}
    named = []
    for bars in stocks:
        if bars.symbols:
            groups.setdefault(bars.symbols[-1].ticker, []).append(bars)
        else:
            only = issues[_company(bars)] == 1
            named.append(replace(bars, ticker=_company(bars) if only else bars.identifier))
    for ticker, group in groups.items():
        lasts = [bars.symbols[-1] for bars in group]
        ends = sorted(symbol.last for symbol in lasts)
        classes = len({symbol.share_class for symbol in lasts}) == len(group) > 1
        together = max(symbol.first for symbol in lasts) <= ends[0]
        for bars, symbol in zip(group, lasts, strict=True):
            if classes and together:
                name = f"{ticker}.{symbol.share_class}".rstrip(".")
            elif symbol.last == ends[-1] and ends.count(symbol.last) == 1:
                name = ticker
            else:
                name = f"{ticker} ({bars.identifier})"
            named.append(replace(bars, ticker=name))
    return named


def _company(bars: Bars) -> str:
    """Give Compustat's gvkey without the number of the issue."""
    return bars.identifier.partition("-")[0]
