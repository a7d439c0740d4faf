"""Telling from a file's header what kind of file it is."""

import re

from hilotrack.core.names import key
from hilotrack.importers.brokers.layouts import ALL_FIELDS
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.profile import recognised
from hilotrack.importers.tables.dates import is_date, is_plain_date
from hilotrack.importers.tables.names import NAMES, bare_key, candidates, says
from hilotrack.importers.tables.sheets import open_sheet

_OF_PROFILE = {"prices": "prices", "rates": "rates", "fund": "index-weights"}
_OF_A_BAR = "open high low adj_close volume total_return identifier"
# The first kind fits whose header has all of the first fields, and none of the second.
_PLAIN = (
    ("index-weights", "ticker weight", "account cost unit_cost acquired"),
    ("broker", "shares", ""),
    ("broker", "filled", ""),
    ("broker", "date side ticker amount", ""),
    ("broker", "date side account", ""),
    ("prices", "date close", ""),
    ("market-caps", "ticker market_cap", ""),
    ("splits", "ticker ratio", ""),
    ("members", "ticker start", ""),
    ("members", "ticker change", ""),
    ("sectors", "ticker sector", ""),
    ("rates", "date rate", "ticker"),
    ("flows", "date amount", "ticker"),
    ("accounts", "account", "ticker"),
)
_MOST_SERIES = 8


def kind_of(source: Source, options: ReadOptions) -> tuple[str, str]:
    """Return a file's kind and its profile's name. What shows no other kind is prices."""
    sheet = open_sheet(source, [*ALL_FIELDS, "weight", "sector", "open", "high"], options)
    header = sheet.header
    has = {field for field in NAMES if candidates(header, field, options.columns)}
    is_wide = "ticker" not in has and len(header) > _MOST_SERIES
    for profile in recognised(header, options.profile):
        # Some series of rates have the name of a stock, or of a price.
        may_be_prices = {"close", "ticker"} & has or (is_wide and not profile.series)
        if profile.kind != "rates" or not may_be_prices:
            return _OF_PROFILE.get(profile.kind, "broker"), profile.name
    has_bars = has.intersection(_OF_A_BAR.split()) or "close" in map(key, header)
    cells = sheet.sample[-1] if sheet.sample else []
    words = [cell for cell in cells if re.search(r"[^\W\d]{2}", cell) and not is_date(cell)]
    if "date" in has and words and any(says(bare_key(title), "of_money") for title in header):
        return "broker" if "shares" in has else "trades", "plain"
    if "date" in has and "side" not in has and (has_bars or is_wide):
        return "prices", "plain"
    for kind, needed, excluded in _PLAIN:
        if has.issuperset(needed.split()) and has.isdisjoint(excluded.split()):
            return kind, "plain"
    titles = set(map(key, header))
    if titles & {"alpha", "view", "expectedreturn", "expectedreturns"} and "ticker" in has:
        return "views", "plain"
    if "specificvariance" in titles or _is_matrix(header, sheet.sample):
        return "risk", "plain"
    if "ticker" in has:
        return "exposures" if len(header) > 1 + ("date" in has) else "members", "plain"
    # Prices have no columns of words, so these are a broker's, in a layout that is not known.
    if (
        len(words) > 1
        and "close" not in has
        and len({*map(key, words)} - {"na", "nan", "null"}) > 1
    ):
        return "trades" if any(map(is_plain_date, cells)) else "holdings", "plain"
    return "prices", "plain"


def _is_matrix(header: list[str], rows: list[list[str]]) -> bool:
    """Tell whether the rows are labelled by the titles of the columns, as a covariance's are."""
    titles = set(filter(None, header))
    return bool(rows) and any(
        all(row[place] in titles for row in rows) for place in range(min(2, len(header)))
    )
