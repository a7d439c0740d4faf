"""One currency for all stocks, since values are added up and returns compared."""

import re
from collections import Counter
from collections.abc import Mapping

from hilotrack.core.bars import Bars
from hilotrack.core.currencies import distinct
from hilotrack.market.checks.findings import Findings


def common_currency(
    stocks: Mapping[str, Bars], index: Bars | None, findings: Findings
) -> str | None:
    """Give the stocks' ISO code if the files state it, and stop at each stock in another."""
    counts = Counter(name for bars in stocks.values() for name in sorted(bars.currencies))
    if not counts:
        return None
    main = max(sorted(distinct(counts)), key=lambda name: counts[name])
    example = next(ticker for ticker, bars in stocks.items() if main in bars.currencies)
    for bars in [*stocks.values(), *filter(None, [index])]:
        if len(bars.days) and (foreign := sorted(distinct({main, *bars.currencies}) - {main})):
            whose = "also" if bars.ticker == example else f"{example} is"
            detail = (
                f"is priced in the currency {foreign[0]}, but {whose} in {main}. "
                "Convert the prices to one currency."
            )
            findings.stop(bars, 0, "currency", detail, trustable=bars is index)
    return main if re.fullmatch("[A-Z]{3}", main) else None
