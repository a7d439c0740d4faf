"""Matching one file's tickers to another's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from unicodedata import normalize

import numpy as np

from hilotrack.core.arrays import Ints
from hilotrack.core.errors import InputError, listed
from hilotrack.core.exchanges import EXCHANGES, MARKETS
from hilotrack.core.names import key

_DOTTED, _BLOOMBERG, _PREFIXES, _PLACES = (
    {code: market for market, row in MARKETS.items() for code in row[column].split()}
    for column in range(4)
)
_CALENDARS = {each.calendar: market for market, each in EXCHANGES.items()}
_MARKED = [
    (re.compile(r"(?P<symbol>.+?)\s+(?P<code>\w\w)(?:\s+equity)?"), _BLOOMBERG),
    (re.compile(r"(?P<symbol>.+)\.(?P<code>\w+)"), _DOTTED),
    (re.compile(r"(?P<code>[a-z]+)(?::\s*|\.?(?=\d{6}$))(?P<symbol>.+)"), _PREFIXES),
]

Together = Callable[[str, str], bool]


def match_tickers(
    names: Iterable[str], known: Iterable[str], together: Together = lambda *_: True
) -> dict[str, str]:
    """Give the known ticker that each name stands for, leaving out names that match none.

    `brk.b` is `BRK-B`, and `1`, as a spreadsheet leaves it, is `000001`, if no other fits too. So
    are `BRKB` and `BRK/B US Equity`, unless another name in the same list fits as well. `together`
    tells whether two names are ever in one list.
    """
    names, known = set(names), set(known)
    matches = {name: name for name in names & known}
    if len(matches) == len(names):
        return matches
    spelled, listings = defaultdict(list), defaultdict(list)
    for ticker in known:
        spelled[loose(ticker)].append(ticker)
        listings[listing(ticker)[0]].append(ticker)
    markets = {listing(ticker)[1] for ticker in known}
    for name in names - known:
        if len(fits := spelled[loose(name)]) == 1:
            matches[name] = fits[0]
    guesses = {}
    for name in names - matches.keys():
        symbol, market = listing(name)
        # Among tickers that do mark London, a plain BP is listed somewhere else than BP.L.
        allowed = market if market in markets else ""
        fits = [t for t in listings[symbol] if not market or listing(t)[1] == allowed]
        if len(fits) == 1:
            guesses[name] = fits[0]
    rivals = defaultdict(set)
    for name, ticker in (matches | guesses).items():
        rivals[ticker].add(name)
    return matches | {
        name: ticker
        for name, ticker in guesses.items()
        if not any(together(name, rival) for rival in rivals[ticker] - {name})
    }


def require_matches(
    names: Iterable[str], known: list[str], source: str, together: Together = lambda *_: True
) -> dict[str, str]:
    """Match as `match_tickers` does, refusing a source in which nothing matches."""
    names = list(dict.fromkeys(names))
    if matches := match_tickers(names, known, together):
        return matches
    raise InputError(
        f"{source} has none of the prices' tickers. It has {listed(names, 3) or 'no rows'}; they "
        f"have {listed(known, 3)}. Spell them alike."
    )


def loose(ticker: str) -> str:
    """Reduce a ticker to what its spellings have in common."""
    plain = normalize("NFKC", ticker).strip().casefold()
    return re.sub(r"[-./_ ]", ".", plain).lstrip("0").rstrip(".")


@lru_cache(maxsize=2**14)
def listing(ticker: str) -> tuple[str, str]:
    """Split a ticker into its symbol, with any share class joined on, and its market or ""."""
    symbol, market = normalize("NFKC", ticker).strip().casefold(), ""
    for pattern, markets in _MARKED:
        if (parts := pattern.fullmatch(symbol)) and parts["code"] in markets:
            symbol, market = parts["symbol"], markets[parts["code"]]
            break
    return re.sub(r"(?<=[a-z]{2})\.(?=[a-z]$)", "", loose(symbol)), market


def markets_of(ticker: str) -> tuple[str, str]:
    """Return the market that a ticker's mark stands for, and that of Bloomberg's code after a dot.

    Either may be "". `.SS` is Shanghai only after a number.
    """
    symbol, _, code = ticker.casefold().rpartition(".")
    usual = "" if code == "ss" and not symbol.isdigit() else listing(ticker)[1]
    return usual, _BLOOMBERG.get(code, "") if symbol else ""


def market_at(place: str) -> str:
    """Return the market of an exchange's or a country's name, or ""."""
    if place.upper() in MARKETS:
        return place.upper()
    if market := _PREFIXES.get(key(place)) or _CALENDARS.get(place.upper()):
        return market
    # The last word counts, as in "Nyse Euronext - Euronext Paris".
    at, market = max((key(place).rfind(name), market) for name, market in _PLACES.items())
    return market if at >= 0 else ""


def on_market(ticker: str, *places: str) -> str:
    """Mark a ticker's market as Bloomberg does, by its exchange or its country.

    That tells it from a namesake elsewhere. A market that is not known is spelled out.
    """
    for place in places:
        if market := market_at(place):
            return f"{ticker} {MARKETS[market][1][:2].upper()}"
        if key(place):
            return f"{ticker} ({place})"
    return ticker


def looks_like_ticker(text: str) -> bool:
    """Tell a symbol from a heading or a remark."""
    plain = r"[A-Z0-9^][A-Z0-9.\-/&=]*( [A-Z])?|[a-z0-9.\-]+"
    return bool(re.fullmatch(plain, text) or (listing(text)[1] and len(listing(text)[0]) < 7))


def usual_spelling(ticker: str) -> str:
    """Write a ticker in capitals, with a dash before a share class, as in BRK-B."""
    return re.sub(
        r"^([A-Z]{1,5})[./ ]([ABC])$", r"\1-\2", normalize("NFKC", ticker).strip().upper()
    )


@lru_cache(maxsize=8)
def places_among(labels: tuple[object, ...], tickers: tuple[str, ...]) -> Ints:
    """Return each ticker's place among some labels, which may be spelled otherwise; or -1."""
    names = [str(label) for label in labels]
    matches, places = match_tickers(names, tickers), dict[str, int]()
    for place, name in enumerate(names):
        if name in matches and places.setdefault(matches[name], place) != place:
            raise InputError(f"A table names {matches[name]} twice. Keep one of them.")
    return np.array([places.get(ticker, -1) for ticker in tickers], int)
