"""An adviser's own tables: a row for each account, or for each deposit and withdrawal.

Any column of these could change the orders, so one that is not known stops the run.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Bools
from hilotrack.core.errors import InputError, unknown
from hilotrack.core.names import key
from hilotrack.core.percent import Percent
from hilotrack.importers.options import DEFAULTS, ReadOptions, Source
from hilotrack.importers.tables.columns import not_a_date
from hilotrack.importers.tables.names import bare_key, field_of, in_percent
from hilotrack.importers.tables.records import days_of
from hilotrack.importers.tables.rows import Rows
from hilotrack.importers.tables.sheets import Sheet, open_sheet

CLOSE = -np.inf
"""The flow that takes everything out."""

_TITLES = {
    "cash": "cashbalance availablecash cashavailable",
    "rate": "fxrate exchangerate",
    "deposit": "deposits contribution contributions inflow moneyin",
    "withdraw": "withdrawal withdrawals outflow moneyout",
    "amount": "amounts flow flows cashflow netflow netamount value betrag",
    "owner": "household",
    "strategy": "strategyfile model",
    "type": "kind action side direction transaction transactiontype",
    "fee": "fees commission",
    "refers_to": "orderid clientorderid",
    "id": "transactionid",
    "acquired": "dateacquired",
}
_OURS = {"side": "type", "quote": "price"}
_REMARK = re.compile(
    r"notes?|comments?|remarks?|memo|description|reference|(client)?name|client|advis[eo]r|email"
    r"|id|index"
)
_SIGNS = {
    **dict.fromkeys(["deposit", "contribution", "in", "inflow", "credit", "transferin"], 1),
    **dict.fromkeys(["withdrawal", "withdraw", "out", "outflow", "debit", "transferout"], -1),
}


class _Table(NamedTuple):
    """The same cells twice, by our names for the columns. A number is infinite if it is none."""

    sheet: Sheet
    texts: pd.DataFrame
    numbers: pd.DataFrame


def read_accounts(
    source: Source,
    settings: Collection[str],
    texts: Collection[str],
    options: ReadOptions,
    keep_empty: bool = False,
) -> list[dict[str, Any]]:
    """Give each row's `account`, and its filled cells under the names of `settings`.

    Those in `texts` stay text. Any other is a number if it can be read as one.
    """
    sheet = open_sheet(
        source,
        ["account", "account_name", "cash_balance", *settings],
        options,
        "The table of accounts",
    )
    dates = {"as_of", "holdings_date"}
    names = {"account", "account_name", *dates, *texts}
    table = _read(sheet, ["account", "account_name", *settings], names)
    cells = table.texts.drop(columns="account_name", errors="ignore")
    if "account" not in cells and "account_name" in table.texts:
        cells["account"] = table.texts["account_name"]
    if "account" not in cells:
        raise InputError(f"{sheet.name} has no column named 'account'. Each row needs one.")
    if cells.empty:
        raise InputError(f"{sheet.name} has a header but no accounts.")
    cells["account"] = cells["account"].str.normalize("NFKC").str.split().str.join(" ")
    cells = cells.astype(object)
    for name in dates.intersection(cells):
        days = days_of(table.texts[name], sheet)
        cells[name] = days.dt.date.where(days.notna(), cells[name])
    for name, numbers in table.numbers.items():
        pairs = zip(cells[name], numbers.tolist(), strict=True)
        cells[name] = pd.Series([_value(*pair) for pair in pairs], cells.index, object)
    return [
        {name: cell for name, cell in row.items() if cell != "" or name == "account" or keep_empty}
        for row in cells.to_dict("records")
    ]


def _value(text: str, number: float) -> Any:
    if not np.isfinite(number):
        return text
    if text.endswith("%"):
        return Percent(round(number, 12))
    return int(number) if number.is_integer() else number


def read_flows(source: Source, options: ReadOptions = DEFAULTS) -> pd.Series:
    """Give the money that comes in on each date. It is negative if it goes out, or `CLOSE`."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["date", "amount"], dtype=object)
    sheet = open_sheet(
        source, ["account", "account_name", "date", "amount"], options, "The table of flows"
    )
    if sheet.header == ["column 1", "column 2"]:
        sheet.header = ["date", "amount"]
    words = ["date", "type", "account", "currency"]
    _, texts, numbers = _read(sheet, [*words, "amount", "deposit", "withdraw"], words)
    if "date" not in texts or numbers.columns.empty:
        raise InputError(f"{sheet.name} needs the columns date and amount.")
    for name in {"account", "currency"}.intersection(texts):
        if texts[name][texts[name].ne("")].nunique() > 1:
            raise InputError(f"{sheet.name} has more than one {name}. Keep the rows of one.")
    days = days_of(texts["date"], sheet)
    for text in texts["date"][days.isna()][:1]:
        raise not_a_date(sheet, text)
    amounts = pd.Series(0.0, texts.index)
    for name, column in numbers.items():
        closes = texts[name].str.casefold().isin(["all", "-inf"]) & (name != "deposit")
        bad = texts[name].ne("") & (~np.isfinite(column) | texts[name].str.endswith("%"))
        for row in texts.index[~closes & bad][:1]:
            raise InputError(
                f"{sheet.name}: {texts[name][row][:40]!r} on {days[row]:%Y-%m-%d} is not an amount."
                " Write a number, or `all` to close the account."
            )
        signed = -column.abs() if name == "withdraw" else column
        amounts += signed.mask(closes, CLOSE).fillna(0)
    for day in days[texts[numbers.columns].eq("").all(axis=1)][:1]:
        raise InputError(f"{sheet.name} has no amount on {day:%Y-%m-%d}. Fill it in, or remove it.")
    if "type" in texts:
        amounts = _signed(amounts, texts["type"], sheet.name)
    flows = amounts.groupby(days.rename("date")).sum().round(2).rename("amount")
    for day in flows.index[:-1][flows.iloc[:-1].eq(CLOSE)][:1]:
        raise InputError(f"{sheet.name} closes the account on {day:%Y-%m-%d}, but has later rows.")
    return flows


def _signed(amounts: pd.Series, kinds: pd.Series, name: str) -> pd.Series:
    signs = kinds.map(key).map(_SIGNS)
    for kind in kinds[kinds.ne("") & signs.isna()][:1]:
        raise InputError(
            f"{name} has a row of the type {kind[:40]!r}. Keep only deposits and withdrawals: a "
            "backtest works out dividends, interest and fees itself."
        )
    if (signs.eq(1) & amounts.lt(0)).any():
        raise InputError(f"{name} has a negative deposit. Call it a withdrawal, or drop its sign.")
    return amounts.mask(signs.eq(-1), -amounts.abs())


def _read(sheet: Sheet, names: Collection[str], words: Collection[str]) -> _Table:
    """Read the columns of `names`, without totals and footnotes. `words` hold no numbers."""
    rows, places, kept = own_columns(sheet, names)
    texts = pd.DataFrame(
        {name: np.where(rows.filled(p), rows.texts(p), "") for name, p in places.items()}, dtype=str
    )[kept]
    counted = {name: place for name, place in places.items() if name not in words}
    found, numbers = rows.numbers(counted.values()), pd.DataFrame(index=texts.index)
    for name, place in counted.items():
        numbers[name] = found[place][kept]
        if in_percent(sheet.header[place]):
            bare = np.isfinite(numbers[name]) & ~texts[name].str.endswith("%")
            if sheet.workbook and (numbers[name][bare].abs() <= 1).any():
                raise InputError(
                    f"{sheet.name}: the cells under {sheet.header[place]!r} may hold 5% as 0.05. "
                    "Take the percent sign out of that title, and write it in each cell."
                )
            numbers.loc[bare, name] /= 100
            texts.loc[bare, name] += "%"
    return _Table(sheet, texts, numbers)


def own_columns(sheet: Sheet, names: Collection[str]) -> tuple[Rows, dict[str, int], Bools]:
    """Read a table in which any column but those of `names` is an error. Mark its rows of data."""
    known = {title: name for name in names for title in _TITLES.get(name, "").split()}
    known |= {key(name): name for name in names}
    known |= {key(title): _OURS.get(f, f) for f, title in sheet.options.columns.items()}
    fields = [f for f in ("account", "account_name", "date", "ticker", "shares") if f in names]
    rows, places, others = Rows(sheet), dict[str, int](), []
    for place, title in enumerate(sheet.header):
        if place and title.startswith("#"):  # the header itself may start with #
            continue
        name = known.get(key(title)) or known.get(bare_key(title))
        name = name if name in names else field_of(title, fields, {})
        is_counter = not (place or title) and all(
            map(str.isdigit, filter(None, rows.distinct(0, 2)))
        )
        if name in places:
            raise InputError(f"{sheet.name} has two columns for {name}. Remove one of them.")
        if name:
            places[name] = place
        elif not (is_counter or title.startswith("#") or _REMARK.fullmatch(bare_key(title))):
            others.append(place)
    kept = rows.data(min(places.values(), default=0))
    for place in others:
        if rows.filled(place)[kept].any():
            raise InputError(
                f"{sheet.name}: {unknown('column', sheet.header[place], names)} If it is only a "
                "remark, start its title with #."
            )
    return rows, places, kept
