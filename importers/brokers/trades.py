"""Reading an owner's recent trades: a broker's history or closed lots, or our own files."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hilotrack.accounts.days import trade_date_of
from hilotrack.core.errors import InputError
from hilotrack.core.names import key
from hilotrack.importers.brokers.trade_columns import NAMES, NOT_FILLED, REPEATED, SALE_DATES, WORDS
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import find_columns, missing_column, not_a_date, read_table
from hilotrack.importers.tables.names import candidates, says
from hilotrack.importers.tables.records import days_of, matching, numbers_of
from hilotrack.importers.tables.sections import open_sections
from hilotrack.importers.tables.sheets import Sheet, is_path

COLUMNS = ["date", "account", "ticker", "side", "shares", "gain", "acquired", "disallowed"]
_HEADER_FIELDS = ["ticker", "shares", "side", "date", "acquired", "trade", "cost", "account"]
_TRADE = ["date", "ticker", "side"]


def read_trades(
    sources: Source | Sequence[Source], options: ReadOptions = DEFAULTS
) -> pd.DataFrame:
    """Give purchases and sales in date order. `gain` is NaN where a sale's result is not known.

    A trade that several sources list counts once. `disallowed` is the part of a loss that the
    broker has washed.
    """
    given = sources if isinstance(sources, list | tuple) else [sources]
    tables = [table for source in given for table in _tables(source, options)]
    table = pd.concat(tables, keys=range(len(tables)), names=["source", None]).reset_index(level=0)
    table = _once(table.reset_index(drop=True))
    return table.sort_values("date", kind="stable", ignore_index=True)[COLUMNS]


def _once(table: pd.DataFrame) -> pd.DataFrame:
    """Keep, of each account's trades in a stock on a day, the source that says most."""
    named = table["account"].replace("", None).groupby([table[c] for c in _TRADE])
    sole = named.transform("first").where(named.transform("nunique").eq(1)).fillna("")
    owner = table["account"].mask(table["account"].eq(""), sole)
    told = table.assign(owner=owner, known=table["gain"].notna(), named=table["account"].ne(""))
    lists = told.groupby([*_TRADE, "owner", "source"])
    # Lists that differ in the number of shares are of different trades.
    told["total"] = lists["shares"].transform("sum").round(4)
    told["known"] = lists["known"].transform("all")
    told = told.sort_values(["known", "named", "source"])
    best = told.groupby([*_TRADE, "owner", "total"])["source"].transform("last")
    return table[table["source"].eq(best.sort_index())]


def _tables(source: Source, options: ReadOptions) -> list[pd.DataFrame]:
    sections = open_sections(source, _HEADER_FIELDS, options, "recent trades")
    sections = [s for s in sections if says(s.label, "trades")] or sections
    found = [(section.sheet, _places(section.sheet)) for section in sections]
    # A statement's other tables, such as its positions, have neither a side nor a date.
    chosen = [(s, p) for s, p in found if "shares" in p and {"date", "side"} & p.keys()]
    chosen = chosen or [max(found, key=lambda each: len(each[1]))]
    return [_trades(sheet, places, _date_of_orders(source)) for sheet, places in chosen]


def _places(sheet: Sheet) -> dict[str, int]:
    places, mapped = find_columns(sheet, ["ticker", "account"]), sheet.options.columns
    titles = [key(re.sub(r"\(.*", "", title)) + "%" * ("%" in title) for title in sheet.header]
    for field, names in NAMES.items():
        named = [titles.index(name) for name in names.split() if name in titles]
        usual = candidates(sheet.header, field, mapped)
        named = usual + named if field in mapped else named + usual * (field == "shares")
        if named:
            places[field] = named[0]
    return places


def _date_of_orders(source: Source) -> str:
    """Date a run's `orders.csv`, which has no such column, by the summary beside it."""
    if not is_path(source) or Path(source).name != "orders.csv":
        return ""
    try:
        record = json.loads(Path(source).with_name("summary.json").read_bytes())
        return str(trade_date_of(record))
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def _trades(sheet: Sheet, places: dict[str, int], date: str) -> pd.DataFrame:
    for field in ("ticker", "shares", *["date"] * (not date)):
        if field not in places:
            raise missing_column(sheet, field)
    labels = read_table(sheet, list(dict.fromkeys(places.values())), []).labels
    cells = {f: np.array(labels[p].texts(), object)[labels[p].codes] for f, p in places.items()}
    blank = dict.fromkeys([*NAMES, "account"], "") | {"date": date}
    text = pd.DataFrame(blank | cells, dtype=str)
    skipped = _matches(text["level"], REPEATED) | _matches(text["status"], NOT_FILLED)
    for field in ("ticker", "date", "account"):
        skipped |= _matches(text[field], r"(account|grand|sub|transactions)?totals?")
    skipped |= text["ticker"].eq(sheet.header[places["ticker"]])
    sides = pd.Series("", text.index)
    for side, pattern in WORDS.items():
        sides = sides.mask(_matches(text["side"], pattern), side)
    # Cash entries, such as a dividend before it is reinvested, have no quantity.
    counted = ~_matches(text["shares"], "|na|nan")
    traded = _matches(text["side"], f"{WORDS['sell']}|(you)?(buy|bought).*|bot|b")
    text = text[~skipped & sides.ne("other") & (counted | traded) & ~_matches(text["shares"], "0+")]
    amounts = {field: _amounts(text, field, sheet) for field in ("shares", "proceeds", "cost")}
    shares = amounts["shares"]
    for row in text[shares.isna() | text["ticker"].eq("")][:1].itertuples():
        lack = f"{row.ticker} has no quantity" if row.ticker else "a trade has no ticker"
        raise InputError(f"{sheet.name}: on {row.date}, {lack}. Fill it in, or remove the row.")
    sides = sides[text.index] if "side" in places else _implied(sheet, places, amounts)
    for row in text[sides.eq("")][:1].itertuples():
        raise InputError(
            f"{sheet.name}: {row.side[:40]!r}, for {row.ticker}, is neither a purchase nor a sale. "
            "Write buy or sell, or remove the row."
        )
    dates = days_of(
        text["date"].str.replace(r"(?i).* as of |[,;] ?\d\d:?\d\d.*", "", regex=True), sheet
    )
    for cell in text["date"][dates.isna()][:1]:
        raise not_a_date(sheet, cell)
    gains = (amounts["proceeds"] - amounts["cost"]).where(amounts["cost"] >= 0)
    stated = _amounts(text, "gain", sheet)
    # A broker's gain may have the disallowed loss added back, and ours does not.
    disallowed = _amounts(text, "disallowed", sheet).abs()
    stated = stated.mask((disallowed > 0) & (disallowed > 0.005 - stated), stated - disallowed)
    gains = stated.where(stated.notna() & ~(disallowed.gt(0) & gains.notna()), gains)
    return text.assign(
        date=dates,
        side=sides,
        shares=shares.abs(),
        gain=gains.where(sides.eq("sell")),
        acquired=days_of(text["acquired"], sheet),
        disallowed=disallowed,
    )[COLUMNS]


def _implied(sheet: Sheet, places: dict[str, int], amounts: dict[str, pd.Series]) -> pd.Series:
    """Tell sales from purchases in a table that has no column for it."""
    shares = amounts["shares"]
    closed = "date" in places and key(sheet.header[places["date"]]) in SALE_DATES.split()
    if closed or ("acquired" in places and {"gain", "proceeds"} & places.keys()):
        return pd.Series("sell", shares.index)
    if shares.empty or shares.lt(0).any() or amounts["proceeds"].lt(0).all():
        return pd.Series(np.where(shares < 0, "sell", "buy"), shares.index)
    raise missing_column(sheet, "side")


def _amounts(text: pd.DataFrame, field: str, sheet: Sheet) -> pd.Series:
    signed = text[field].str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    return numbers_of(signed, sheet).astype(float)


def _matches(cells: pd.Series, pattern: str) -> pd.Series:
    return matching(cells, lambda cell: bool(re.fullmatch(pattern, key(cell))))
