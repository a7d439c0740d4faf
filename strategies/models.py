"""Signals fitted on a window. Each is fitted once, however many strategies ask for it."""

from typing import TYPE_CHECKING

import numpy as np

from hilotrack.market.common.arrays import Bools, Floats
from hilotrack.market.window import Window
from hilotrack.signals.interval.distance import Kernel
from hilotrack.signals.risk.index_weights import estimate_index_weights
from hilotrack.signals.risk.model import ActiveRisk, active_days, log_midpoints

if TYPE_CHECKING:
    from hilotrack.signals.selection import SelectionPath


def index_weights(window: Window) -> Floats:
    """Give the eligible stocks' index weights: the true ones if known, or else an estimate."""

    def compute() -> Floats:
        true = window.index_weights
        if true is not None and true.sum() > 0:
            return np.asarray(true / true.sum())
        arrays = window.arrays
        active = arrays.price_returns - arrays.index_returns
        return estimate_index_weights(active, arrays.relative_prices)

    return window.shared("index weights", compute)


def risk_model(window: Window, half_life: float, use_ranges: bool, cash: bool) -> ActiveRisk:
    """Give the risk model, with cash as one more asset if it is allowed."""

    def compute() -> ActiveRisk:
        arrays, midpoints = window.arrays, None
        if use_ranges:
            stocks = log_midpoints(*arrays.intervals)
            stocks -= arrays.dividends
            midpoints = with_cash(stocks, cash), log_midpoints(*arrays.index_intervals)
        returns = with_cash(arrays.price_returns, cash)
        days = active_days(returns, arrays.index_returns, midpoints, half_life)
        return ActiveRisk(days, with_cash(index_weights(window), cash))

    return window.shared(("risk", half_life, use_ranges, cash), compute)


def interval_rows(window: Window) -> tuple[Floats, Floats]:
    """Give the stocks' and the index's interval returns, centred and stacked."""
    arrays, kernel = window.arrays, Kernel()
    return window.shared(
        "interval rows",
        lambda: (kernel.stack(*arrays.intervals), kernel.stack(*arrays.index_intervals)),
    )


def selection_path(
    window: Window, intervals: bool, gamma: float, allowed: Bools
) -> "SelectionPath":
    """Give the LASSO path of the index on the allowed stocks, on intervals or on closes."""
    from hilotrack.signals.selection import SelectionPath  # loads Numba

    def compute() -> SelectionPath:
        if intervals:
            columns, target = interval_rows(window)
        else:
            columns, target = window.arrays.returns, window.arrays.index_returns
            columns, target = columns - columns.mean(axis=1, keepdims=True), target - target.mean()
        return SelectionPath(columns if allowed.all() else columns[allowed], target, gamma)

    return window.shared(("path", intervals, gamma, allowed.tobytes()), compute)


def with_cash(values: Floats, cash: bool) -> Floats:
    """Append a row of zeros for cash, if it is allowed."""
    return np.concatenate([values, np.zeros_like(values[:1])]) if cash else values
