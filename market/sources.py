"""Everything that a user names for a market, read but not yet checked or aligned."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from hilotrack.core.bars import Bars
from hilotrack.core.currencies import Quotes
from hilotrack.market.data import IndexKind


@dataclass
class Sources:
    """A market's raw material."""

    name: str
    stocks: dict[str, Bars]
    index: Bars | None
    index_ticker: str
    excluded: list[str]
    members: pd.DataFrame | None
    sectors: pd.Series | None
    index_weights: pd.DataFrame | None
    market_caps: pd.DataFrame | None
    splits: pd.DataFrame | None
    groups: dict[str, pd.Series] | None
    fx: list[Quotes] | None
    names: dict[str, str]
    """What to call each of the tables in a message."""
    weighting: Literal["weights", "equal", "caps", "caps in the prices"] | None
    """Where the index weights come from."""
    index_kind: IndexKind | None
    currency: str | None
    index_currency: str | None
    caps_currency: str | None
    """That of the market values: an ISO code, or `local`."""
    caps_listed_in: set[tuple[str, str]]
    """Each ticker with the currency that a file of market values gives it."""
