"""The kinds of asset that a broker or a fund lists."""

import re

SHARES, CASH, DERIVATIVE, BOND = "shares", "cash", "derivative", "bond"
_MONEY_FUND = re.compile(r"[A-Z]{3}XX|\w+\*\*")  # two stars are Fidelity's mark for its sweep


def is_money_fund(name: str) -> bool:
    """Tell whether a row of cash is a fund, which may have to be sold before it can be spent."""
    return bool(_MONEY_FUND.fullmatch(name))
