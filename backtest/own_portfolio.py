"""The front door for a portfolio that was built elsewhere."""

import hashlib
from typing import Any

import numpy as np

from hilotrack.backtest.own_weights import history_of_portfolio, history_of_weights
from hilotrack.backtest.result import Backtest
from hilotrack.backtest.rules import Rules
from hilotrack.core.errors import InputError
from hilotrack.core.results import provenance
from hilotrack.market.market import Market, checked_market
from hilotrack.reports.measuring import SHORTEST_WINDOW, DailyTrading, is_measurable, measured
from hilotrack.reports.weight_history import WeightHistory


def explain(market: Market, portfolio: Any, *, train: int = 250, cost_bps: float = 0.0) -> Backtest:
    """Measure and explain a vectorbt Portfolio, or weights, as a backtest is.

    Weights are a DataFrame by date and ticker, or one set by ticker for the market's first date.
    Each row is traded to at its date's close, for `cost_bps`, and then drifts. The rest is cash.
    `train` is the number of returns behind each estimate of risk and of the index's weights.
    """
    history, rules = checked_market(market).history, Rules(train=train, cost_bps=cost_bps)
    if hasattr(portfolio, "asset_value"):
        if cost_bps:
            raise InputError("A vectorbt Portfolio has its own fees. Leave out cost_bps.")
        name, holdings = "your portfolio", history_of_portfolio(history, portfolio)
    else:
        name, holdings = "your weights", history_of_weights(history, portfolio, rules)
    if not is_measurable(holdings, rules.train):
        raise InputError(
            f"Too little to explain: {market.name} needs two dates after the first holding, and "
            f"{SHORTEST_WINDOW} returns in all."
        )
    yields = history.dividend_yields[holdings.stocks, holdings.days]
    dividends = (yields * holdings.weights[:, :-1]).sum(axis=0)
    figures, tables, explainer = measured(
        market, holdings, rules.train, dividends, _trading(holdings)
    )
    settings = {"strategy": name, "train": rules.train, "cost_bps": rules.cost_bps}
    digest = hashlib.sha256(market.fingerprint.encode() + holdings.weights.tobytes()).hexdigest()
    return Backtest(figures | provenance("backtest", settings, digest), tables, explainer=explainer)


def _trading(holdings: WeightHistory) -> DailyTrading:
    """Find the trades, as the changes of weight that prices do not account for."""
    history, before = holdings.history, holdings.weights[:, :-1]
    grown = before * (1 + history.returns[holdings.stocks, holdings.days])
    gross = grown.sum(axis=0) + 1 - before.sum(axis=0)
    changes = np.abs(holdings.weights[:, 1:] - grown / np.where(gross > 0, gross, np.inf))
    turnover = np.concatenate([[0], changes.sum(axis=0)[:-1] / 2, [0]])
    # A trade's cost is in that day's return, but the first trade's is in the next day's.
    costs = np.append(0, gross - 1 - holdings.returns)
    costs[:2] = costs[1], 0
    is_traded = turnover > 1e-9
    return DailyTrading(turnover * is_traded, costs, is_traded)
