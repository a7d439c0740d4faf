"""Telling shares from the cash, options and bonds that are listed beside them."""

import re
from collections.abc import Collection

import pandas as pd

from hilotrack.core.assets import CASH, SHARES, is_money_fund
from hilotrack.core.names import key
from hilotrack.importers.tables.columns import find_columns
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.sections import Section

FIELDS = ("kind", "description", "contract", "multiplier")
_OPTION = re.compile(
    r"[-.+]?[A-Z.]{1,6}\d? *\d{6}[CP][\d.]+"  # AAPL  250117C00200000
    r"|.*\d.* (?:(?i:call|put)|[CP])"  # AAPL 01/17/2025 200.00 C
    r"|(?:CALL|PUT) .*\d.*"
)
_BOND = re.compile(r".*\d ?%.*\d\d?/\d\d.*")  # a coupon and a maturity
_FUND = re.compile(r"(?i)\b(etf|etn|fund)s?\b")


def asset_kinds(table: pd.DataFrame, section: Section, tickers: Collection[str] = ()) -> pd.Series:
    """Call each row shares, cash, a derivative or a bond, by its columns or else its heading.

    A name such as CASH or USD is a stock's if it is among `tickers`.
    """
    cells = table.reindex(columns=["ticker", *FIELDS], fill_value="")
    # Under a bare "Type", Cash is the kind of account, as opposed to Margin.
    place = find_columns(section.sheet, ["kind"]).get("kind")
    of_account = place is not None and key(section.sheet.header[place]) == "type"
    heading = section.heading if says(section.heading, "heading") else ""

    def kind_of(ticker: str, kind: str, description: str, contract: str, multiplier: str) -> str:
        kind = "" if of_account and key(kind) == "cash" else kind
        kind = kind or heading
        names = (ticker, description)
        if any(map(_BOND.fullmatch, names)) or (
            says(kind, "bond") and not _FUND.search(f"{kind} {description}")
        ):
            return "bond"
        if says(kind, "cash") and (ticker not in tickers or says(ticker, "cash_row")):
            return CASH
        terms = bool(re.search(r"(?i)[1-9]|^(c|p|call|put)$", contract))
        sized = bool(re.fullmatch(r"(10+|[2-9]\d*)([.,]0*)?", multiplier))
        if terms or sized or says(kind, "derivative") or any(map(_OPTION.fullmatch, names)):
            return "derivative"
        name = ticker.strip("-") or description
        if ticker not in tickers and (says(name, "cash_row") or is_money_fund(name)):
            return CASH
        return SHARES

    distinct = cells.drop_duplicates()
    distinct = distinct.assign(asset=[kind_of(*row) for row in distinct.to_numpy()])
    return cells.merge(distinct, how="left")["asset"].astype(str).set_axis(table.index)
