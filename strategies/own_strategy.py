"""A user's function as a strategy: taken as it is, or followed as closely as limits allow."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from hilotrack.accounts.view import AccountView
from hilotrack.core.settings import describe
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.signals.risk.interface import RiskModel
from hilotrack.strategies.presets import FLAT_SETTINGS
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.selectors import WantedStocks
from hilotrack.strategies.situation import Situation
from hilotrack.strategies.strategy import Strategy, Targets, Weights, as_series, checked
from hilotrack.strategies.tracker import Tracker
from hilotrack.strategies.weighters import MinimumVariance

_OF_THE_FOLLOWER = (
    *("limits", "risk_model", "tracking_aversion", "reluctance"),
    *FLAT_SETTINGS["limits"],
    *FLAT_SETTINGS["risk_model"],
)
_FOLLOWER = Tracker(WantedStocks(), MinimumVariance()).model_copy(update={"stocks": None})


class OwnStrategy(Strategy):
    """A user's function of (window, holdings), which may also have a parameter `account`."""

    function: Callable[..., Weights]
    follower: Tracker | None = None
    """Tracks the function's weights within limits, at real costs and tax, once any is set."""

    @property
    def label(self) -> str:
        return str(describe(self.function))

    def accepts(self, setting: str) -> bool:
        return setting in _OF_THE_FOLLOWER

    def changed(self, **changes: Any) -> Self:
        """Return a copy with some limits, or the price of trading, changed."""
        follower = self.follower or _FOLLOWER
        return self.model_copy(update={"follower": follower.changed(**changes)})

    @property
    def fits_risk_model(self) -> bool:
        return self.follower is not None

    @property
    def heeds_aversion(self) -> bool:
        return self.follower is not None

    @property
    def may_short(self) -> bool:
        return self.follower is not None and self.follower.may_short

    @property
    def risk(self) -> RiskModel:
        return super().risk if self.follower is None else self.follower.risk

    def never_sold(self, market: Market) -> set[str]:
        return set() if self.follower is None else self.follower.never_sold(market)

    def traits(self, window: Window) -> pd.DataFrame:
        return super().traits(window) if self.follower is None else self.follower.traits(window)

    def prepared(self, market: Market) -> Market:
        if self.follower is not None:
            self.follower.prepared(market)
        return super().prepared(market)

    def targets(self, window: Window, situation: Situation, policy: Policy) -> Targets:
        wanted = Targets.around_halts(self._weights(window, situation), situation, policy)
        if self.follower is None:
            return wanted
        return self.follower.targets(window, situation, policy, wanted)

    def _weights(self, window: Window, situation: Situation) -> dict[str, float]:
        holdings = situation.holdings
        if self.timing:  # the function sees only the invested part
            invested = abs(sum(holdings.values())) or 1.0
            holdings = {ticker: weight / invested for ticker, weight in holdings.items()}
        asked = inspect.signature(self.function).parameters.get("account")
        # With a default of another kind, it is a parameter of the user's own.
        is_asked = asked is not None and (asked.default is None or asked.default is asked.empty)
        more = {"account": AccountView(situation.state)} if is_asked else {}
        return checked(self.function(window, as_series(holdings), **more), window, holdings)

    def _record(self) -> dict[str, Any]:
        if self.follower is None:
            return {}
        record = self.follower.described()
        return {name: value for name, value in record.items() if name in _OF_THE_FOLLOWER}
