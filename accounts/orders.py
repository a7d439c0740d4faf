"""A day's orders: their sizes in fractions of a share, and the refusal of too small an account."""

from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.kernels import compiled
from hilotrack.portfolio.costs import Tariff, Trading, cents, lots_worth
from hilotrack.portfolio.rounding import Positions

MOST_WEIGHT_LOST = 0.05
"""The share of the targets that may be too small for even half a lot."""


class Orders(NamedTuple):
    """An entry for each stock. Sales have negative shares and values."""

    shares: Floats
    values: Floats
    fees: Floats


@compiled
def fractional_orders(
    weights: Floats,
    shares: Floats,
    prices: Floats,
    sale_rates: Floats,
    purchase_rates: Floats,
    bounds: Floats,
    worth: float,
    cash: float,
    idle: float,
) -> tuple[Floats, Floats, Floats]:
    """Give the three fields of `Orders`, for weights that are shares of `worth` after their fees.

    The share `idle` is to stay in cash. `bounds` has the most value sold and bought. If a stock
    cannot be sold down to its target, the other long positions get less.
    """
    orders, fees, cut, invested = np.empty((3, len(weights))), 0.0, 0.0, 0.0
    for weight in weights:
        invested += max(weight, 0.0)
    for _ in range(10_000):
        base, before, fees, spent = worth - fees - cut, fees, 0.0, 0.0
        for stock, weight in enumerate(weights):
            wanted = weight * (base if weight > 0 else base + cut) - shares[stock] * prices[stock]
            value = min(max(wanted, -bounds[0, stock]), bounds[1, stock])
            closed = weight == 0 and value == wanted
            orders[0, stock] = -shares[stock] if closed else value / prices[stock]
            rate = purchase_rates[stock] if value > 0 else sale_rates[stock]
            orders[1, stock], orders[2, stock] = value, rate * abs(value)
            fees, spent = fees + orders[2, stock], spent + value
        short, step = spent + before - cash + idle * (worth - before), 0.0
        if invested > 0 and (cut or short > 1e-13 * worth):
            step = min(max(short / invested, -cut), base)
        cut += step
        if abs(fees - before) + abs(step) <= 1e-15 * worth:
            break
    return orders[0], orders[1], orders[2]


def check_size(
    stocks: Positions, tickers: list[str], worth: float, trading: Trading, tariff: Tariff
) -> None:
    """Refuse an account in which lots or minimums would leave much of the targets unbought."""
    if not (wanted := stocks.targets != 0).any():
        return
    _, prices, lots, targets, ceilings = (each[wanted] for each in stocks[:5])
    tariff = tariff.among(wanted)
    smallest = lots * np.maximum(lots_worth(trading.min_trade, lots, prices), 1)
    weights = np.abs(targets) / (worth - trading.cash_buffer)
    bought_from = smallest * prices / np.minimum(2 * weights, ceilings / worth)
    dearest = np.argsort(-bought_from, kind="stable")
    decisive = dearest[np.argmax(np.cumsum(weights[dearest]) > MOST_WEIGHT_LOST * weights.sum())]
    one_of_each = np.sum(tariff.bill(smallest, prices)) / 100
    needed = max(one_of_each, bought_from[decisive]) + trading.cash_buffer
    if cents(worth) < cents(needed):
        raise InputError(
            f"an account of {worth:,.2f} is too small for {len(prices)} stocks: it needs at least "
            f"{np.ceil(needed):,.0f}. The smallest order for {np.array(tickers)[wanted][decisive]} "
            f"costs {smallest[decisive] * prices[decisive]:,.2f}. Add cash, lower stocks, or "
            "trade fractions with a lot of 0."
        )
