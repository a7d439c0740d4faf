"""From a user's files or pandas objects to a checked market.

This is also the one way to `importers` for the layers up to `backtest`, whose settings may name a
file in place of its values. The brokers' readers are reached as `loading.importers`, so that they
load only when they are used.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from hilotrack import importers
from hilotrack.core.bars import Bars
from hilotrack.core.currencies import iso_code
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.folders import read_manifest
from hilotrack.core.names import key
from hilotrack.core.tickers import match_tickers
from hilotrack.importers import (
    price_fields,
    read_bars,
    read_by_ticker,
    read_costs,
    read_dated_table,
    read_flows,
    read_names,
    read_rates,
    read_series,
    read_traits,
    read_withholding,
)
from hilotrack.importers.account_tables import CLOSE
from hilotrack.importers.exchange_rates import read_exchange_rates
from hilotrack.importers.lists import universe
from hilotrack.importers.lists.groups import read_groups
from hilotrack.importers.lists.mandates import NameList, Traits
from hilotrack.importers.lists.market_caps import (
    currencies_of_caps,
    read_market_caps,
    take_market_caps,
)
from hilotrack.importers.options import ReadOptions, Source
from hilotrack.importers.prices.conventions import as_level
from hilotrack.importers.prices.fields import PRICE_FIELDS
from hilotrack.importers.prices.files import many_files, read_instrument, read_prices, stem
from hilotrack.importers.tables.names import field_of
from hilotrack.importers.tables.sheets import is_path
from hilotrack.market.aliases import Aliases
from hilotrack.market.alignment import aligned_market
from hilotrack.market.checks.findings import THE_INDEX, explain
from hilotrack.market.data import IndexKind
from hilotrack.market.market import Market
from hilotrack.market.sources import Sources

__all__ = [
    "CLOSE",
    "NameList",
    "ReadOptions",
    "Source",
    "Traits",
    "gather",
    "importers",
    "is_path",
    "load",
    "price_fields",
    "read_bars",
    "read_by_ticker",
    "read_costs",
    "read_dated_table",
    "read_flows",
    "read_names",
    "read_rates",
    "read_series",
    "read_traits",
    "read_withholding",
]
COMPANIONS = (
    "index",
    "members",
    "sectors",
    "index_weights",
    "market_caps",
    "splits",
    "groups",
    "fx",
)
"""Files of these names in a folder of prices stand for the options of the same names."""


def load(
    prices: Source,
    index: Source | None = None,
    members: Source | None = None,
    *,
    sectors: Source | None = None,
    index_weights: Source | None = None,
    market_caps: Source | None = None,
    index_kind: str | None = None,
    splits: Source | None = None,
    groups: Source | None = None,
    fx: Source | None = None,
    currency: str | None = None,
    index_currency: str | None = None,
    caps_currency: str | None = None,
    exclude: Iterable[str] = (),
    trust_prices: bool = False,
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    profile: Any = None,
) -> Market:
    """Read, check and align prices. Raise `InputError` if a result from them would be wrong.

    Args:
        prices: A file, folder or glob; a DataFrame, a dict of them, or a `vbt.Data`.
        index: Levels or returns in a file or a pandas object, or one of the tickers. A fetched
            folder knows its own. Without it, the index is built from the weights or market values,
            or a single instrument is its own index.
        members: When each stock was in the index: ticker, start, end.
        sectors: Ticker and sector.
        index_weights: Date, ticker and weight; or `"equal"`.
        market_caps: Date, ticker and market_cap, in place of weights.
        index_kind: `"total"` if the index includes dividends, or `"price"`. By default the data
            decide, and a built index includes them.
        splits: Date, ticker and ratio of splits that the prices are not adjusted for.
        groups: Ticker, and a column for each grouping: currency, country, exchange or any other.
        fx: Exchange rates: the ECB's history, FRED's series, Yahoo's pairs or a plain table.
        currency: The account's ISO code, into which all prices are converted.
        index_currency: The index's, if its file does not say and it is not the account's.
        caps_currency: That of `market_caps`, if the file does not say: `"local"`, or an ISO code.
        exclude: Tickers to leave out.
        trust_prices: Take suspect moves as real, and record them as events.
        encoding: That of text files.
        columns: Headers that are not recognised, by field: `{"close": "Kurs"}`.
        dayfirst: How to read 03/04/2020 in a file that does not show it.
        decimal: The decimal mark of a file that does not show it.
        profile: The name or the TOML file of a profile, or a list of them.
    """
    sources = gather(
        prices,
        index,
        members,
        sectors=sectors,
        index_weights=index_weights,
        market_caps=market_caps,
        index_kind=index_kind,
        splits=splits,
        groups=groups,
        fx=fx,
        currency=currency,
        index_currency=index_currency,
        caps_currency=caps_currency,
        exclude=exclude,
        encoding=encoding,
        columns=columns,
        dayfirst=dayfirst,
        decimal=decimal,
        profile=profile,
    )
    if sources.index is None and len(sources.stocks) == 1:
        (only,) = sources.stocks.values()
        sources.index = replace(deepcopy(only), ticker=THE_INDEX)
    if sources.index is None and sources.weighting is None:
        raise InputError(
            f"{sources.name}: which index is to be tracked? Give --index, with a file or one of "
            f"the tickers ({listed(sources.stocks)}), or build one with --market-caps or "
            "--index-weights."
        )
    market, findings = aligned_market(sources, trust_prices)
    if findings.problems:
        raise InputError(explain(findings.problems))
    return market


def gather(
    prices: Source,
    index: Source | None = None,
    members: Source | None = None,
    *,
    sectors: Source | None = None,
    index_weights: Source | None = None,
    market_caps: Source | None = None,
    index_kind: str | None = None,
    splits: Source | None = None,
    groups: Source | None = None,
    fx: Source | None = None,
    currency: str | None = None,
    index_currency: str | None = None,
    caps_currency: str | None = None,
    exclude: Iterable[str] = (),
    encoding: str | None = "utf-8",
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    profile: Any = None,
) -> Sources:
    """Read what `load` is given. A folder's own `index.csv`, `members.csv` and so on fill in."""
    options = ReadOptions(encoding or "utf-8", dayfirst, decimal, dict(columns or {}), profile)
    exclude = [exclude] if isinstance(exclude, str) else [str(ticker) for ticker in exclude]
    kind: Any = None if index_kind is None else str(index_kind).strip().lower()
    if kind not in (None, *get_args(IndexKind)):
        raise unknown("index kind", kind, get_args(IndexKind))
    if index_weights is not None and market_caps is not None:
        raise InputError("Give either --index-weights or --market-caps: both set the weights.")
    companions = index, members, sectors, index_weights, market_caps, splits, groups, fx
    given = dict(zip(COMPANIONS, companions, strict=True))
    name, fetched_index = "prices", None
    if is_path(prices):
        path = Path(prices).expanduser()
        name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
        if os.path.isdir(path):  # noqa: PTH112
            manifest = read_manifest(path)
            fetched_index, currency = manifest.get("index"), currency or manifest.get("currency")
    if files := many_files(prices):
        prices = _price_files(files, given)

    stocks = read_prices(prices, options, skip=exclude)
    aliases, options_beside = Aliases(stocks), _by_identifier(options, stocks)
    index = given["index"] if given["index"] is not None else fetched_index
    index_bars = None if index is None else _take_index(index, stocks, aliases, options)
    stocks.pop(fetched_index or "", None)
    _check_mapping(options, [*stocks.values(), *filter(None, [index_bars])])
    exclude = list(aliases.latest(exclude).values())
    matches = match_tickers(exclude, stocks)
    for ticker in exclude:
        if ticker not in matches:
            raise unknown("ticker to exclude:", ticker, stocks)
        stocks.pop(matches[ticker], None)

    caps_in_prices = take_market_caps(stocks)
    if index_bars is not None:
        index_bars.values.pop("market_cap", None)
    weighting = _weighting(given, market_caps is not None, caps_in_prices is not None)
    readers: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
        "members": (universe.read_members, aliases.in_members),
        "sectors": (universe.read_sectors, aliases.in_sectors),
        "index_weights": (universe.read_index_weights, aliases.in_weights),
        "market_caps": (read_market_caps, aliases.in_weights),
        "splits": (universe.read_splits, aliases.in_splits),
        "groups": (read_groups, aliases.in_groups),
    }
    tables: dict[str, Any] = dict.fromkeys(readers)
    for role, (read, translate) in readers.items():
        if given[role] is not None:
            table = read(given[role], options_beside)
            tables[role] = translate(table) if aliases else table
    tables["fx"] = None if given["fx"] is None else read_exchange_rates(given["fx"], options)
    names = {role: str(given[role]) if is_path(given[role]) else role for role in readers}
    if weighting == "caps in the prices":
        tables["market_caps"], names["market_caps"] = caps_in_prices, f"the market values in {name}"
    excluded, ticker = sorted(set(matches.values())), index if isinstance(index, str) else ""
    described = {"names": names, "weighting": weighting, "index_kind": kind}
    described |= {"currency": iso_code(currency), "index_currency": iso_code(index_currency)}
    described["caps_listed_in"] = set()
    if caps_currency is None and tables["fx"] is not None and given["market_caps"] is not None:
        described["caps_listed_in"] = currencies_of_caps(given["market_caps"], options_beside)
    is_local = str(caps_currency).strip().lower() == "local"
    described["caps_currency"] = "local" if is_local else iso_code(caps_currency)
    return Sources(name, stocks, index_bars, ticker, excluded, **tables, **described)


def _weighting(given: dict[str, Source | None], caps_named: bool, caps_in_prices: bool) -> Any:
    """Choose the source of the index weights, and remove the others from `given`.

    An option comes before a folder's file, and that before a column of the prices.
    """
    weights = given["index_weights"]
    if weights is None or caps_named:
        given["index_weights"] = None
        in_prices = "caps in the prices" if caps_in_prices else None
        return in_prices if given["market_caps"] is None else "caps"
    given["market_caps"] = None
    if isinstance(weights, str) and weights.strip().lower() == "equal":
        given["index_weights"] = None
        return "equal"
    return "weights"


def _price_files(files: list[Path], given: dict[str, Source | None]) -> Source:
    """Set aside the files that are named in an option, or after one, which then fill it in."""
    named = {os.path.realpath(str(source)) for source in given.values() if is_path(source)}
    rest = []
    for file in files:
        role = stem(file).lower()
        # FX could be a ticker.
        if role in given and stem(file) != "FX":
            given[role] = file if given[role] is None else given[role]
        elif os.path.realpath(file) not in named:
            rest.append(file)
    if not rest:
        raise InputError(f"{files[0].parent} has no prices, only {listed(f.name for f in files)}.")
    return rest[0] if len(rest) == 1 else rest


def _by_identifier(options: ReadOptions, stocks: Mapping[str, Bars]) -> ReadOptions:
    """Have other files name stocks by the prices' permanent identifier, if they have it too."""
    header = next((bars.header for bars in stocks.values() if bars.identifier.isdigit()), [])
    titles = [title for title in header if field_of(title, ["identifier"], options.columns)]
    return replace(options, columns={"ticker": titles[0], **options.columns}) if titles else options


def _take_index(
    index: Source, stocks: dict[str, Bars], aliases: Aliases, options: ReadOptions
) -> Bars:
    """Read the index, or take it out from among the stocks."""
    if isinstance(index, str | int) and not os.path.isfile(os.path.expanduser(str(index))):  # noqa: PTH111, PTH113
        name = aliases.latest([str(index)])[str(index)]
        if ticker := match_tickers([name], stocks).get(name):
            return replace(stocks.pop(ticker), ticker=THE_INDEX)
        if stem(Path(name)) == name:
            raise InputError(
                f"{unknown('index', name, stocks)} It is no file, and no ticker either."
            )
    return as_level(replace(read_instrument(index, options, "index"), ticker=THE_INDEX))


def _check_mapping(options: ReadOptions, instruments: list[Bars]) -> None:
    """Refuse a header that no file has: the usual name would silently be used in its place."""
    for field in options.columns.keys() & PRICE_FIELDS:
        headers = {
            name
            for header in {id(b.header): b.header for b in instruments}.values()
            for name in header
        }
        wanted = key(options.columns[field])
        if not any(wanted in key(name) for name in headers):
            raise unknown(f"column for {field}:", options.columns[field], sorted(headers))
