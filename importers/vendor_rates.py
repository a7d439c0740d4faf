"""The columns of files of interest rates, and the units in which each vendor gives them."""

from typing import NamedTuple

NAMES = {
    "rate": "rate cashrate yield interestrate riskfree rfree rf riskfreerate 利率",
}


class Vendor(NamedTuple):
    """A layout that settles a rate's unit. Patterns match a whole header, reduced by `key`."""

    column: str
    beside: str = ".*"
    """Another column that the file must have."""
    percent: bool | None = True
    """None if copies differ, so that the size of the market's returns in `beside` decides."""
    yearly: bool = True
    """A rate a year, which in a monthly file is the month's average; else each row's return."""


FRENCH = Vendor("rf|riskfree", beside="mktrf|rmrf|mktexcess", percent=None, yearly=False)
FRENCH_MISSING = [-99.99, -999.0]
VENDORS = (
    FRENCH,
    # Goyal and Welch
    Vendor("rfree", beside="d12|e12|tbl|crspspvw|yyyymm", percent=False, yearly=False),
    Vendor("tbl", beside="d12|e12|rfree|yyyymm", percent=False),
    # FRED: any series under its own date header, and the usual ones under any
    Vendor(r"(?!rate$|cashrate$|rf$|rfree$|riskfree)[a-z][a-z\d]+", beside="observationdate"),
    Vendor(r"fedfunds|d?ff|effr|obfr|sofr\w*|iorb|[dw]?tb\d\w*|[dw]?gs\d+(mo?|yr)?|rifs\w+"),
    Vendor(r"ecbdfr|ecbestr\w+|iudsoia|ir3tib\w+|irstci\w+"),
    # A quoted yield, such as Yahoo's ^IRX
    Vendor("irx|close|adjclose|pxlast"),
)
