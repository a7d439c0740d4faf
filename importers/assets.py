"""Telling shares from the cash, options and bonds that are listed beside them."""

import re
from functools import lru_cache

from hilotrack.core.assets import BOND, CASH, DERIVATIVE, SHARES, is_money_fund
from hilotrack.importers.tables.names import says

FIELDS = ("kind", "description", "contract", "multiplier")

_OPTION = re.compile(
    r"[-.+]?[A-Z.]{1,6}\d? *\d{6}[CP][\d.]+"  # AAPL  250117C00200000
    r"|.*\d +(?:(?i:call|put)|[CP])(?: \[.*)?"  # AAPL 01/17/2025 200.00 C
    r"|(?:CALL|PUT) .*\d.*|/[A-Z]\w*"  # or a future, such as /ES
    r"|.*\d (?:Call|Put) \$?\d[\d,.]*"  # AAPL 1/17/2025 Call $200.00
)
_BOND = re.compile(r"\d ?%.*\d[-/]\d\d[-/]\d\d")  # a coupon and a maturity
_TREASURY = re.compile(r"912\w{5}\d")  # a CUSIP
_CURRENCY_PAIR = re.compile(r"[A-Z]{3}[./](USD|EUR|GBP|CHF|JPY|CAD|AUD|HKD|SEK|NOK|DKK|CNH|SGD)")
_FUND = re.compile(r"(?i)\b(etf|etn|fund|fd)s?\b")


@lru_cache(maxsize=2**14)
def asset_of(
    ticker: str, kind: str, description: str, contract: str, multiplier: str, is_priced: bool
) -> str:
    """Call a row shares, cash, a derivative or a bond. One named CASH is a stock if `is_priced`."""
    if _BOND.search(ticker) or _BOND.search(description) or _TREASURY.fullmatch(ticker):
        return BOND
    if says(kind, "bond") and not _FUND.search(f"{kind} {description}"):
        return BOND
    if _CURRENCY_PAIR.fullmatch(ticker):
        return CASH
    if says(kind, "cash") and (not is_priced or says(ticker, "cash_row")):
        return CASH
    has_terms = re.search(r"(?i)[1-9]|^(c|p|call|put)$", contract)
    is_sized = re.fullmatch(r"(10+|[2-9]\d*)([.,]0*)?", multiplier)
    is_option = any(map(_OPTION.fullmatch, (ticker, description)))
    if has_terms or is_sized or is_option or says(kind, "derivative"):
        return DERIVATIVE
    name = ticker.strip("-") or description
    return CASH if not is_priced and (says(name, "cash_row") or is_money_fund(name)) else SHARES
