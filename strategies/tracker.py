"""The built-in strategy: choose at most k stocks, then weight them, both within the limits."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from hilotrack.core import notices
from hilotrack.core.errors import InputError, RunError, listed, unknown
from hilotrack.core.settings import Count, describe, fraction
from hilotrack.market.market import Market
from hilotrack.market.window import Window
from hilotrack.portfolio.conditions import Limit, Universe
from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.exposures import traits_on
from hilotrack.portfolio.limits import Limits
from hilotrack.portfolio.priorities import Priority
from hilotrack.portfolio.stated_limits import StatedLimits
from hilotrack.signals.risk.interface import RiskModel
from hilotrack.signals.risk.windowed import RangeRisk, index_weights
from hilotrack.strategies.optimiser import Optimiser, Trial
from hilotrack.strategies.presets import FLAT_SETTINGS, PRESETS, composed
from hilotrack.strategies.problem import Selector, Weighter
from hilotrack.strategies.restrictions import Policy
from hilotrack.strategies.selectors import SubsetSearch
from hilotrack.strategies.situation import Situation
from hilotrack.strategies.strategy import Strategy, Targets
from hilotrack.strategies.views import Views, views_on
from hilotrack.strategies.weighters import Enhanced, MinimumVariance

# At such prices, only what must be traded is.
_NO_SWAPS, _NO_TRADES = SubsetSearch(swap_threshold=1000), MinimumVariance(reluctance=1000)


class Tracker(Strategy):
    """A selector, a weighter, a risk model and limits. A `preset` gives the parts that you do not.

    Each part's own settings can be given as keywords: `Tracker(stocks=20, max_weight=0.1)`.
    """

    selector: Selector
    weighter: Weighter
    risk_model: Any
    limits: Limits
    stocks: Annotated[Count, Field(ge=1)] | None = 10
    target_error: Annotated[float, Field(gt=0, lt=1), fraction(0.2)] | None = None
    """Hold the fewest stocks that are predicted to meet it; at most `stocks`, if that is given."""
    trade_above: Annotated[float, Field(gt=0, lt=1), fraction(0.2)] | None = None
    """Under this predicted error, only cash flows and breached limits are traded."""
    tracking_aversion: Annotated[float, Field(gt=0)] = 400.0
    """A unit of yearly tracking variance is worth this much in costs."""
    preset: str = "sparse"
    objective: str | None = None
    """The name by which the weighter was chosen, if it was."""

    def __init__(self, *parts: Any, **settings: Any) -> None:
        settings = dict(zip(FLAT_SETTINGS, parts, strict=False)) | settings
        for name in settings.keys() - {"preset", *TRACKER_SETTINGS}:
            raise unknown("setting", name, TRACKER_SETTINGS)
        super().__init__(**composed({}, settings))

    def changed(self, **changes: Any) -> Self:
        """Give a copy with some parts or settings changed."""
        tracker = self.model_construct()
        Strategy.__init__(tracker, **composed(self.given(), changes))
        return tracker

    def accepts(self, setting: str) -> bool:
        return setting in TRACKER_SETTINGS

    @property
    def label(self) -> str:
        record = self._record()
        parts = record["selector"] or self.preset, record["weighter"] or self.objective
        return " + ".join(filter(None, parts))

    @property
    def fits_risk_model(self) -> bool:
        return self.selector.uses_risk or self.weighter.uses_risk or self.target_error is not None

    @property
    def has_limits(self) -> bool:
        """Whether any limit is set."""
        return bool(self._in_force)

    @cached_property
    def _in_force(self) -> list[Limit]:
        is_long_only = self.weighter.invests_all and not self.selector.brings_shorts
        if self.limits.max_short == 0 and is_long_only:
            return self.limits.changed(max_short=None).in_force()
        return self.limits.in_force()

    @property
    def heeds_aversion(self) -> bool:
        return self.tracking_budget is None

    @property
    def may_short(self) -> bool:
        return bool(self.limits.max_short)

    @property
    def tracking_budget(self) -> float | None:
        """The predicted error that the views may spend, if one is set."""
        return self.weighter.tracking_budget if isinstance(self.weighter, Enhanced) else None

    @property
    def risk(self) -> RiskModel:
        model: RiskModel = self.risk_model
        return model

    def prepared(self, market: Market) -> Market:
        if market.is_index_alone:
            raise InputError(
                f"{market.name} has only the index. Give the stocks' prices too, or time it with "
                "the strategy index."
            )
        history = market.history
        if (self.stocks or 0) > (members := history.member_count):
            raise InputError(
                f"{self.stocks} stocks were asked for, and {market.name} has only {members}. "
                "Lower the setting stocks."
            )
        tickers = tuple(history.places)
        for limit in self._in_force:
            limit.check_market(tickers, history.groups)
        if self.limits.exposures is not None:
            self.limits.exposures.among(tickers)
        is_unusable = self.limits.max_short is None and not self.selector.brings_shorts
        if self.limits.max_short_weight is not None and is_unusable:
            raise InputError("max_short_weight needs max_short, the sum of the short weights.")
        if (self.tracking_budget or 0) > (self.target_error or np.inf):
            raise InputError("tracking_budget is above target_error. Lower it, or give stocks.")
        if self.trade_above and not self.weighter.invests_all:
            raise InputError("trade_above needs fully invested weights. Choose another objective.")
        return super().prepared(market)

    def fit_ahead(self, window: Window) -> None:
        # A user's model may keep state, or not be safe on another thread.
        if self.fits_risk_model and isinstance(self.risk_model, RangeRisk):
            self.risk_model.on_window(window.without_events(), cash=self.limits.max_cash > 0)

    def never_sold(self, market: Market) -> set[str]:
        return self.limits.never_sold(tuple(market.history.places))

    def traits(self, window: Window) -> pd.DataFrame:
        return traits_on(self.limits.exposures, window)

    def targets(
        self, window: Window, situation: Situation, policy: Policy, wanted: Targets | None = None
    ) -> Targets:
        """Track the index or, if they are given, the `wanted` weights of another strategy."""
        stocks = self.stocks or np.inf
        halted = np.count_nonzero(situation.held[~situation.priced])
        if len(window.names) < stocks - halted < np.inf:
            window.notify(
                notices.TOO_FEW_STOCKS, eligible=len(window.names), wanted=stocks - halted
            )
        try:
            limits = StatedLimits(exposure=policy.invested)
            if self.has_limits:
                universe = self._universe(window, situation)
                limits = StatedLimits.on(universe, self._in_force, policy.invested)
            holds_still = self._meets(self.trade_above, window, situation)
            policy = policy._replace(limits=limits, stocks=stocks)
            views = self._views(window)
            if wanted is None:
                found = self._optimised(window, situation, policy, views, holds_still)
            else:
                invested = max(wanted.policy.invested, limits.least_invested)
                invested = situation.invested_share(invested, policy.is_signal)
                policy = policy._replace(invested=invested)
                found = Optimiser(self, window, situation, policy, wanted=wanted.weights).best()
            if self.has_limits:
                self._refuse_conflict(window, found)
        except Infeasible:
            raise RunError(f"On {window.date:%Y-%m-%d}, the solver found no weights.") from None
        except RunError as error:
            raise RunError(f"On {window.date:%Y-%m-%d}, {error}.") from error
        window.events += found.problem.window.events
        for limit in self._in_force:
            limit.review(universe, situation.history.by_ticker(found.weights))
        if views is not None and (unviewed := views.missing_among(found.weights[window.eligible])):
            window.notify(notices.NO_EXPECTED_RETURN, tickers=[window.names[n] for n in unviewed])
        return Targets(found.weights, found.policy, True, self.has_limits, holds_still, views)

    def _views(self, window: Window) -> Views | None:
        if not isinstance(weighter := self.weighter, Enhanced):
            return None
        return views_on(window, weighter.expected_returns, weighter.view_horizon)

    def _universe(self, window: Window, situation: Situation) -> Universe:
        def in_index() -> np.ndarray:
            return self._invested(window) * index_weights(window).weights

        universe, not_ours = (
            Universe(window, situation.holdings, in_index),
            situation.state.not_ours,
        )
        return universe.without(situation.marked(not_ours)) if not_ours else universe

    def _optimised(
        self,
        window: Window,
        situation: Situation,
        policy: Policy,
        views: Views | None,
        holds_still: bool,
    ) -> Trial:
        if holds_still:
            # What has to be traded goes toward the tilted portfolio, if there is one.
            tilted = None
            if views is not None and views.differ:
                tilted = self._optimised(window, situation, policy, views, False).weights
                positions = max(np.count_nonzero(tilted), np.count_nonzero(situation.held))
                policy = policy._replace(stocks=min(policy.stocks, int(positions)))
            tracker = self.changed(selector=_NO_SWAPS, weighter=_NO_TRADES)
            return Optimiser(tracker, window, situation, policy, wanted=tilted).best()
        optimiser = Optimiser(self, window, situation, policy, views)
        if self.target_error is None:
            return optimiser.best()
        is_met = situation.state.tax is not None and self._meets(
            self.target_error, window, situation
        )
        return optimiser.for_target(self.target_error, is_met)

    def _invested(self, window: Window) -> float:
        """Return the share in stocks that follows the index best: less than 1 if it holds cash."""
        return float(np.clip(index_weights(window).invested, 1 - self.limits.max_cash, 1))

    def _meets(self, error: float | None, window: Window, situation: Situation) -> bool:
        """Tell whether the holdings, leaving idle cash aside, are predicted to meet an error."""
        if error is None or (invested := situation.held.sum()) <= 0:
            return False
        weights = situation.held * self._invested(window) / invested
        return self.predicted_error(window, situation.history.by_ticker(weights)) < error

    def _refuse_conflict(self, window: Window, found: Trial) -> None:
        """Stop if a limit on holdings is missed because of the others, and not of the account."""
        missed = [priority for priority, amount in found.shortfalls.items() if amount]
        if not any(Priority.COUNT <= priority <= Priority.BANDS for priority in missed):
            return
        policy, situation = found.policy, found.problem.situation
        # A halted holding will trade again, so the limits may count on it.
        holdable = window.eligible | (~situation.priced & (situation.held > 0))
        culprits, too_few = policy.limits.conflict(holdable, policy.stocks)
        names = [*([f"stocks = {self.stocks}"] if too_few else []), *map(repr, culprits)]
        if culprits:
            raise InputError(
                f"These limits cannot all be met on {window.date:%Y-%m-%d}, with "
                f"{len(window.names)} eligible stocks: {listed(names, 8)}. Loosen one."
            )

    def _record(self) -> dict[str, Any]:
        """Give the settings by their flat names. A part is named if it is not the preset's."""
        record = dict.fromkeys(TRACKER_SETTINGS[: -len(FLAT_SETTINGS["limits"])])
        selector, weighter = PRESETS[self.preset]
        if type(self.selector) is not type(selector):
            record["selector"] = type(self.selector).__name__
        if type(self.weighter) is not type(weighter) and not self.objective:
            record["weighter"] = type(self.weighter).__name__
        record |= describe(self.selector) | describe(self.weighter)
        model = describe(self.risk_model)
        is_flat = isinstance(model, dict) and model.keys() <= record.keys()
        record |= model if is_flat else {"risk_model": model}
        own = {name: value for name, value in self if name not in (*FLAT_SETTINGS, "timing")}
        return record | own | {"limits": self.limits.described()}


TRACKER_SETTINGS = (
    *(name for name in Tracker.model_fields if name not in ("preset", "timing")),
    *(name for names in FLAT_SETTINGS.values() for name in names),
)
