"""Reasons not to trade on the prices at hand."""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np

from hilotrack.core.errors import InputError, listed
from hilotrack.market.market import Market

MOST_MISSING = 0.1
_RECENT_DAYS = 5


def current_market(market: Market, as_of: date, max_age: int) -> Market:
    """Cut the market off at `as_of`, and refuse it if its last day is old or incomplete."""
    if market.dates[0].date() > as_of:
        raise InputError(f"{market.name} starts on {market.dates[0]:%Y-%m-%d}, after {as_of}.")
    market = market.until(str(as_of))
    last, history = market.dates[-1].date(), market.history
    age = np.busday_count(last + timedelta(days=1), as_of + timedelta(days=1))
    if age > max_age:
        raise InputError(
            f"The prices and the index end on {last}, {age} weekdays before {as_of}. Update them, "
            f"or give --as-of {last} to trade as of then. After a long holiday, raise --max-age."
        )
    active = history.members[:, -1] & history.priced[:, -_RECENT_DAYS - 1 :].any(axis=1)
    missing = history.names[active & ~history.priced[:, -1]]
    if len(missing) > max(MOST_MISSING * active.sum(), 1):
        raise InputError(
            f"{len(missing)} of {active.sum()} stocks have no price on {last} ({listed(missing)}), "
            "so the update looks incomplete. Update the prices again, or give an earlier --as-of."
        )
    return market


def refuse_unreal_prices(market: Market, tickers: set[str], as_of: date) -> None:
    """Refuse an adjusted close, or one from before a split that has since taken effect."""
    if unquoted := sorted(tickers & market.unquoted):
        raise InputError(
            f"{market.name} has only adjusted closes or returns for {listed(unquoted)}, and orders "
            "need the prices at which the shares trade. Add a column of unadjusted closes."
        )
    for split in market.announced_splits:
        if split.ticker in tickers and market.dates[-1].date() < split.date.date() <= as_of:
            raise InputError(
                f"{split.ticker} split on {split.date:%Y-%m-%d}, after its last close in "
                f"{market.name}. Run again once the prices include that day."
            )


def refuse_shorts(positions: Mapping[str, float], whose: str) -> None:
    """Refuse negative shares or weights."""
    if short := [ticker for ticker, size in positions.items() if size < 0]:
        raise InputError(
            f"{whose} short positions in {listed(short)}. If the account may sell short, give "
            "--allow-short, or a --max-short above 0."
        )


def refuse_nothing_to_invest(value: float, buffer: float) -> None:
    """Refuse an account that is worth no more than its cash buffer."""
    if value <= buffer:
        raise InputError(
            f"The account is worth {value:,.2f}, which leaves nothing to invest. Check the cash "
            "and the cash buffer."
        )
