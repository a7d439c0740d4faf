"""The stock markets: how vendors mark their tickers, and what is known of each.

The columns of `MARKETS` are what follows a dot (Yahoo, Refinitiv, Stooq, Tushare), Bloomberg's
codes, what stands before a colon (Google, TradingView), and words in a fund's names of countries
and exchanges. `.A`, `.B`, `.C` and `.V` are left out, since they are also share classes.
"""

from collections.abc import Iterable
from typing import NamedTuple

MARKETS = {
    "US": (
        "us o oq n k p z",
        "us un uw uq ur ua up",
        "nyse nasdaq amex nysearca",
        "unitedstates vereinigtestaaten verenigdestaten étatsunis newyork nasdaq nyse cboe",
    ),
    "CA": ("to", "cn ct", "tsx", "canada kanada toronto"),
    "GB": ("l uk lon", "ln", "lon lse", "unitedkingdom königreich koninkrijk royaumeuni london"),
    "DE": ("de f", "gr gy", "etr xetr fra", "germany deutsch duitsland allemagne xetra frankfurt"),
    "FR": ("pa", "fp", "epa", "france frankreich frankrijk paris"),
    "NL": ("as", "na", "ams", "netherlands niederlande nederland amsterdam"),
    "BE": ("br", "bb", "ebr", "belgium belgi brussels"),
    "CH": ("sw s vx", "sw se vx", "swx six", "switzerland schweiz zwitserland suisse swiss"),
    "IT": ("mi", "im", "bit mil", "italy itali"),
    "ES": ("mc", "sm sq", "bme", "spain spanien spanje espagne madrid"),
    "PT": ("ls", "pl", "eli", "portugal lisbon"),
    "AT": ("vi", "av", "vie", "austria österreich wien vienna"),
    "IE": ("ir", "id", "", "ireland irland irish dublin"),
    "SE": ("st", "ss", "sto", "sweden schweden stockholm omxnordic"),
    "DK": ("co", "dc", "cph", "denmark dänemark copenhagen"),
    "NO": ("ol", "no", "osl", "norway norwegen oslo"),
    "FI": ("he", "fh", "hel", "finland finnland helsinki"),
    "PL": ("wa", "pw", "wse gpw", "poland polen warsaw"),
    "IN": ("ns bo", "in is ib", "nse bse bom", "india indien bse"),
    "JP": ("t jp", "jp jt", "tyo", "japan tokyo"),
    "HK": ("hk", "hk", "hkg hkex", "hongkong"),
    "SHANGHAI": ("ss sh xshg", "cg c1", "sha sse sh", "shanghai"),
    "SHENZHEN": ("sz xshe", "cs c2", "she szse sz", "shenzhen"),
    "KR": ("ks kq", "ks kq", "krx", "korea"),
    "TW": ("tw two", "tt", "tpe twse", "taiwan"),
    "SG": ("si", "sp", "sgx", "singapore singapur"),
    "AU": ("ax", "au at", "asx", "australia australien asx"),
    "NZ": ("nz", "nz", "nze nzx", "newzealand neuseeland"),
    "BR": ("sa", "bz", "bvmf", "brazil brasilien bovespa xbsp"),
    "MX": ("mx", "mm", "bmv", "mexico mexiko mexicana"),
    "ZA": ("jo", "sj", "jse", "southafrica südafrika johannesburg"),
    "IL": ("ta", "it", "tlv tase", "israel telaviv"),
}


class Exchange(NamedTuple):
    """A market's main exchange."""

    country: str
    unit: str
    """That of its quotes: a currency, or a hundredth of one."""
    calendar: str
    """Its name in the library exchange_calendars."""
    closing_hour: int
    """In UTC, roughly."""
    lot: int | None = 1
    """The usual board lot; None where each stock has its own."""


EXCHANGES = {
    "US": Exchange("United States", "USD", "XNYS", 21),
    "CA": Exchange("Canada", "CAD", "XTSE", 21),
    "GB": Exchange("United Kingdom", "GBp", "XLON", 16),
    "DE": Exchange("Germany", "EUR", "XETR", 16),
    "FR": Exchange("France", "EUR", "XPAR", 16),
    "NL": Exchange("Netherlands", "EUR", "XAMS", 16),
    "BE": Exchange("Belgium", "EUR", "XBRU", 16),
    "CH": Exchange("Switzerland", "CHF", "XSWX", 16),
    "IT": Exchange("Italy", "EUR", "XMIL", 16),
    "ES": Exchange("Spain", "EUR", "XMAD", 16),
    "PT": Exchange("Portugal", "EUR", "XLIS", 16),
    "AT": Exchange("Austria", "EUR", "XWBO", 16),
    "IE": Exchange("Ireland", "EUR", "XDUB", 16),
    "SE": Exchange("Sweden", "SEK", "XSTO", 16),
    "DK": Exchange("Denmark", "DKK", "XCSE", 16),
    "NO": Exchange("Norway", "NOK", "XOSL", 15),
    "FI": Exchange("Finland", "EUR", "XHEL", 16),
    "PL": Exchange("Poland", "PLN", "XWAR", 16),
    "IN": Exchange("India", "INR", "XBOM", 10),
    "JP": Exchange("Japan", "JPY", "XTKS", 6, 100),
    "HK": Exchange("Hong Kong", "HKD", "XHKG", 8, None),
    "SHANGHAI": Exchange("China", "CNY", "XSHG", 7, 100),
    "SHENZHEN": Exchange("China", "CNY", "XSHG", 7, 100),
    "KR": Exchange("South Korea", "KRW", "XKRX", 6),
    "TW": Exchange("Taiwan", "TWD", "XTAI", 5, 1000),
    "SG": Exchange("Singapore", "SGD", "XSES", 9, 100),
    "AU": Exchange("Australia", "AUD", "XASX", 6),
    "NZ": Exchange("New Zealand", "NZD", "XNZE", 4),
    "BR": Exchange("Brazil", "BRL", "BVMF", 21, 100),
    "MX": Exchange("Mexico", "MXN", "XMEX", 21),
    "ZA": Exchange("South Africa", "ZAc", "XJSE", 15),
    "IL": Exchange("Israel", "ILA", "XTAE", 15),
}
_COUNTRIES = {name: each.country for name, each in EXCHANGES.items()}
_COUNTRIES |= {each.country.upper(): each.country for each in EXCHANGES.values()}
_COUNTRIES |= {"CN": "China", "UK": "United Kingdom"}
_THREE_LETTERS = """USA CAN GBR DEU FRA NLD BEL CHE ITA ESP PRT AUT IRL SWE DNK NOR FIN POL IND
JPN HKG CHN CHN KOR TWN SGP AUS NZL BRA MEX ZAF ISR"""
_COUNTRIES |= {
    c: e.country for c, e in zip(_THREE_LETTERS.split(), EXCHANGES.values(), strict=True)
}
COUNTRIES = frozenset(_COUNTRIES.values())


def country_name(text: str) -> str:
    """Spell out a country's ISO code. A name that is not known stays as it is."""
    return _COUNTRIES.get(text.strip().upper(), text)


def closes_far_apart(exchanges: Iterable[str]) -> bool:
    """Tell whether some exchanges close hours apart, so that one follows another's day."""
    hours = {EXCHANGES[name].closing_hour for name in exchanges if name in EXCHANGES}
    return bool(hours) and max(hours) - min(hours) > 2
