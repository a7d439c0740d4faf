"""What a strategy is: a source of target weights for the planner."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError, RunError, unknown
from hilotrack.core.settings import Settings
from hilotrack.core.threads import one_thread
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import RiskModel
from hilotrack.signals.risk.windowed import RangeRisk
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.situation import Situation
from hilotrack.strategies.timing import Timing
from hilotrack.strategies.views import Views

Weights: TypeAlias = pd.Series | Mapping[str, float]
INDEX_TICKER = "INDEX"


class Targets(NamedTuple):
    """A weight for every stock of the market, of which the rest is cash, and their policy."""

    weights: Floats
    policy: Policy
    is_optimised: bool = False
    """Whether they already meet the account's requirements. If not, the planner moves them."""
    is_limited: bool = False
    """Whether the strategy has limits."""
    holds_still: bool = False
    """Whether a holding that they do not change is to get no order, even without limits."""
    views: Views | None = None

    @classmethod
    def around_halts(
        cls, wanted: Mapping[str, float], situation: Situation, policy: Policy
    ) -> Self:
        """Scale weights that sum to about 1 to the share to invest, beside the halted holdings.

        A holding that is not eligible is sold, or at most kept if its sale would be taxed.
        """
        weights = situation.history.by_position(wanted)
        held, halted = situation.held, ~situation.priced
        rest = 1 - weights[halted].sum()
        scale = max(policy.invested - held[halted].sum(), 0) / rest if rest > 0 else 0.0
        kept = np.clip(weights * scale, 0, np.maximum(held, 0)) if situation.state.tax else 0.0
        weights = np.where(halted, held, np.where(policy.eligible, weights * scale, kept))
        return cls(weights, policy._replace(invested=float(weights.sum())))


class Strategy(Settings):
    """Gives target weights from a window and an account."""

    timing: Timing | None = None
    """What sets the share of the account that it invests, if not all."""

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name, without any timing."""

    @property
    def name(self) -> str:
        """A short name, for tables and titles."""
        return f"timed {self.label}" if self.timing else self.label

    @abstractmethod
    def targets(self, window: Window, situation: Situation, policy: Policy) -> Targets:
        """Return the targets for the window's date, which are to sum to `policy.invested`."""

    def __call__(self, window: Window, holdings: pd.Series) -> pd.Series:
        """Return the target weights for the window's date, for an account without costs."""
        from hilotrack.strategies.planner import targets_alone  # which imports this module

        with one_thread():
            weights, found = targets_alone(self, window, dict(holdings.items()))
        window.events += found
        return as_series(weights)

    def fit_ahead(self, window: Window) -> None:
        """Fit models that a window keeps, ahead of its decision and perhaps on another thread."""

    @property
    def fits_risk_model(self) -> bool:
        """Whether each decision fits a risk model, which then predicts its error at no cost."""
        return False

    @property
    def follows_a_signal(self) -> bool:
        """Whether its exposure changes from one decision to the next."""
        return self.timing is not None and not isinstance(self.timing.exposure, float)

    def never_sold(self, market: Market) -> set[str]:
        """Name the stocks that it never sells."""
        return set()

    def traits(self, window: Window) -> pd.DataFrame:
        """Give the user's traits that are known on a window's date: a column each, by ticker."""
        return pd.DataFrame(index=window.tickers[:0])

    @property
    def heeds_aversion(self) -> bool:
        """Whether `tracking_aversion` weighs its error against costs and tax."""
        return False

    @property
    def may_short(self) -> bool:
        """Whether its limits allow short positions."""
        return False

    @property
    def risk(self) -> RiskModel:
        """The risk model by which its errors are predicted and reported."""
        return RangeRisk()

    def predicted_error(self, window: Window, weights: Mapping[str, float]) -> float:
        """Predict the tracking error of any weights, a year."""
        if window.names:
            return self.risk.forecast(window, weights).error
        return float(window.arrays.index_returns.std() * window.periods_per_year**0.5)

    def accepts(self, setting: str) -> bool:
        """Tell whether `changed` takes a setting."""
        return setting in type(self).model_fields

    def prepared(self, market: Market) -> Market:
        """Refuse a market that does not fit the strategy, or add to it what the strategy holds."""
        if self.timing:
            self.timing.check_units(market)
        return market

    def described(self) -> dict[str, Any]:
        """Give the settings as `summary.json` records them."""
        timing = {"timing": self.timing.described()} if self.timing else {}
        return {"strategy": self.name, **self._record(), **timing}

    def _record(self) -> dict[str, Any]:
        return {}


class IndexFund(Strategy):
    """Hold the index: its own level, or a `fund` that is among the prices."""

    fund: str = INDEX_TICKER

    @property
    def label(self) -> str:
        return "index"

    def targets(self, window: Window, situation: Situation, policy: Policy) -> Targets:
        if self.fund not in window.places and self.fund not in situation.holdings:
            raise InputError(f"{self.fund} lacks a price or history on {window.date:%Y-%m-%d}.")
        return Targets.around_halts({self.fund: 1.0}, situation, policy)

    def prepared(self, market: Market) -> Market:
        if self.fund != INDEX_TICKER and self.fund not in market.tickers:
            raise InputError(f"{unknown('fund', self.fund, market.tickers)} Add its prices.")
        return super().prepared(market).with_fund(self.fund)

    def _record(self) -> dict[str, Any]:
        return {"fund": self.fund}


def checked(weights: Weights, window: Window, held: Mapping[str, float]) -> dict[str, float]:
    """Refuse what a user's code returned, unless it is one finite number for each known stock."""

    def fault(what: str) -> RunError:
        return RunError(f"On {window.date:%Y-%m-%d} the strategy {what}.")

    if not isinstance(weights, pd.Series | Mapping):
        raise fault(f"gave a {type(weights).__name__}, not weights by ticker")
    targets: dict[str, float] = {}
    for ticker, weight in weights.items():
        if not isinstance(weight, (float, Real)) or not math.isfinite(weight):
            raise fault(f"gave {ticker} a weight of {weight!r}, which is not a number")
        if weight and ticker not in window.places and ticker not in held:
            raise fault(f"chose {ticker!r}, which is not among window.tickers")
        if ticker in targets:
            raise fault(f"gave {ticker} two weights")
        targets[ticker] = float(weight)
    return targets


def as_series(weights: Mapping[str, float]) -> pd.Series:
    """Label weights for a strategy."""
    tickers = pd.Index(np.array(list(weights), dtype=object), dtype=object, copy=False)
    return pd.Series(np.array(list(weights.values()), dtype=float), tickers, copy=False)
