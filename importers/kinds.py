"""Telling from a file's header what kind of file it is."""

from hilotrack.core.names import key
from hilotrack.importers.brokers.layouts import ALL_FIELDS
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.profile import recognised
from hilotrack.importers.tables.names import NAMES, candidates
from hilotrack.importers.tables.sheets import open_sheet

_BY_TICKER = {
    "weight": "index-weights",
    "market_cap": "market-caps",
    "ratio": "splits",
    "start": "members",
    "change": "members",
    "sector": "sectors",
}
_OF_PROFILE = {"prices": "prices", "rates": "rates", "fund": "index-weights"}
_OF_A_BAR = {"open", "high", "low", "adj_close", "volume", "total_return", "identifier"}


def kind_of(source: Source, options: ReadOptions) -> tuple[str, str]:
    """Return a file's kind and its profile's name. What shows no other kind is prices."""
    header = open_sheet(source, [*ALL_FIELDS, "weight", "sector", "open", "high"], options).header
    has = {field for field in NAMES if candidates(header, field, options.columns)}
    for profile in recognised(header, options.profile):
        # Some series of rates have the name of a stock, or of a price.
        if profile.kind != "rates" or not (
            {"close", "ticker"} & has or (len(header) > 8 and not profile.series)
        ):
            return _OF_PROFILE.get(profile.kind, "broker"), profile.name
    is_of_bars = (
        has & _OF_A_BAR or "close" in map(key, header) or ("ticker" not in has and len(header) > 8)
    )
    return "prices" if is_of_bars and "date" in has and "side" not in has else _plain_kind(
        has, len(header)
    ), "plain"


def _plain_kind(has: set[str], width: int) -> str:
    if {"ticker", "weight"} <= has and not has & {"account", "cost", "unit_cost", "acquired"}:
        return "index-weights"
    if has & {"shares", "filled"} or ({"date", "side", "amount"} <= has and "ticker" in has):
        return "broker"
    if "date" in has and "ticker" not in has and has & {"amount", "rate"} and "close" not in has:
        return "rates" if "rate" in has and width < 3 else "flows" if width < 6 else "prices"
    if "close" in has and "date" in has:
        return "prices"
    if "ticker" in has:
        fitting = (kind for field, kind in _BY_TICKER.items() if field in has)
        return next(fitting, "exposures" if width > 1 + ("date" in has) else "members")
    return "accounts" if "account" in has else "prices"
