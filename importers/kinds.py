"""Telling from a file's header what kind of file it is. One that shows none is not guessed at."""

import re

from hilotrack.core.names import key
from hilotrack.importers.brokers.layouts import ALL_FIELDS
from hilotrack.importers.exchange_rates import has_exchange_rates
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.profile import recognised
from hilotrack.importers.tables.dates import is_date, is_plain_date
from hilotrack.importers.tables.names import NAMES, bare_key, candidates, field_of, says
from hilotrack.importers.tables.sheets import Sheet, open_sheet

_OF_PROFILE = {"prices": "prices", "rates": "rates", "fund": "index-weights"}
_OF_A_BAR = "open high low adj_close volume total_return identifier"
# The first kind fits whose header has all of the first fields, and none of the second.
_PLAIN = (
    ("index-weights", "ticker weight", "account cost unit_cost acquired"),
    ("broker", "shares", ""),
    ("broker", "filled", ""),
    ("broker", "date side ticker amount", ""),
    ("broker", "date side account", ""),
    ("broker", "ticker account", ""),
    ("prices", "date close", ""),
    ("market-caps", "ticker market_cap", "value"),
    ("splits", "ticker ratio", ""),
    ("rates", "rate", "ticker close"),
    ("flows", "date amount", "ticker"),
    ("accounts", "account", "ticker"),
)
_DESCRIBES_A_STOCK = (
    *("ticker", "identifier", "description", "sector", "country", "exchange"),
    *("date", "start", "end"),
)
_OF_AN_ACCOUNT = {"value", "cost", "unit_cost", "quote", "gain", "shares_or_money", "side", "start"}
_MOST_SERIES = 8
_NUMBER = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?")


def kind_of(source: Source, options: ReadOptions) -> tuple[str, str]:
    """Return a file's kind, or "" if it shows none, and its profile's name."""
    sheet = open_sheet(source, [*ALL_FIELDS, "weight", "sector", "open", "high"], options)
    header = sheet.header
    has = {field for field in NAMES if candidates(header, field, options.columns)}
    is_wide = "ticker" not in has and len(header) > _MOST_SERIES
    if has_exchange_rates(sheet):
        return "fx", "plain"
    if {"country", "withholding"} <= has and has.isdisjoint({"ticker", "date"}):
        return "withholding", "plain"
    for profile in recognised(header, options.profile):
        # Some series of rates have the name of a stock, or of a price.
        may_be_prices = {"close", "ticker"} & has or (is_wide and not profile.series)
        if profile.kind != "rates" or not may_be_prices:
            return _OF_PROFILE.get(profile.kind, "broker"), profile.name
    return _plain_kind(sheet, has, is_wide), "plain"


def _plain_kind(sheet: Sheet, has: set[str], is_wide: bool) -> str:
    header, titles = sheet.header, set(map(key, sheet.header))
    cells = sheet.sample[-1] if sheet.sample else []
    words = {title: cell for title, cell in zip(header, cells, strict=False) if _is_a_word(cell)}
    if "date" in has and words and any(says(bare_key(title), "of_money") for title in header):
        return "broker" if "shares" in has else "trades"
    has_bars = has.intersection(_OF_A_BAR.split()) or "close" in titles
    if "date" in has and "side" not in has and (has_bars or (is_wide and len(words) < 2)):
        return "prices"
    for kind, needed, excluded in _PLAIN:
        if has.issuperset(needed.split()) and has.isdisjoint(excluded.split()):
            return kind
    if titles & {"alpha", "view", "expectedreturn", "expectedreturns"} and "ticker" in has:
        return "views"
    if "specificvariance" in titles or _is_matrix(header, sheet.sample):
        return "risk"
    if "ticker" in has:
        return _kind_of_list(sheet, has)
    series = [title for title in header if not field_of(title, ["date"], {})]
    if len(series) <= 2 and any(re.search(r"(?i)\brate\b", title) for title in series):
        return "rates"
    # Prices have no columns of words, so these are a broker's, in a layout that is not known.
    if "close" not in has and len(set(words.values())) > 1:
        return "trades" if any(map(is_plain_date, cells)) else "holdings"
    return "prices"


def _kind_of_list(sheet: Sheet, has: set[str]) -> str:
    """Judge a list of tickers by all its other columns. Numbers without a meaning may be shares."""
    others = {
        title: [row[place] for row in sheet.sample if row[place]]
        for place, title in enumerate(sheet.header)
        if title and not field_of(title, _DESCRIBES_A_STOCK, {}) and not says(title, "of_a_company")
    }
    numbers = [title for title, cells in others.items() if any(map(_NUMBER.fullmatch, cells))]
    if all(field_of(title, ["market_cap"], {}) for title in numbers) and numbers:
        return "market-caps"
    if (
        not numbers
        and {"listing_currency", "country"} & has
        and has.isdisjoint({"sector", "start", "date"})
    ):
        return "groups"
    if all(field_of(title, ["change"], {}) for title in numbers):
        return "sectors" if "sector" in has and has.isdisjoint({"start", "change"}) else "members"
    return "exposures" if len(numbers) == len(others) and has.isdisjoint(_OF_AN_ACCOUNT) else ""


def _is_a_word(cell: str) -> bool:
    is_blank = key(cell) in ("na", "nan", "null")
    return bool(re.search(r"[^\W\d]{2}", cell)) and not is_date(cell) and not is_blank


def _is_matrix(header: list[str], rows: list[list[str]]) -> bool:
    """Tell whether the rows are labelled by the titles of the columns, as a covariance's are."""
    titles = set(filter(None, header))
    return bool(rows) and any(
        all(row[place] in titles for row in rows) for place in range(min(2, len(header)))
    )
