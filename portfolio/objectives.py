"""Tracking objectives in cvxpy. With e = Σ w_j a_j the active return of each row:

squared         mean e²                   huber           mean huber(e)
downside        mean max(−e, 0)²          huber-downside  mean huber(max(−e, 0))

The interval objective is the squared one on stacked interval rows. Each shape of problem is
compiled once. The data are scaled by the least-squares error, so that the optimum is near 1: on raw
daily returns the solver stops early, and still reports success.
"""

import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.portfolio.constraints import Constraints, Infeasible
from hilotrack.portfolio.sales import Sales
from hilotrack.portfolio.weights import (
    DUST,
    FREE,
    TradingPrice,
    least_squares,
    minimum_variance,
    nearest,
)

HUBER_THRESHOLD = 1.345  # residual standard deviations: 95% efficient on normal errors
_RIDGE = 1e-9  # settles the weights of twins, or of more stocks than days
_MOST_COMPILED = 40  # assets: for more, a reusable problem takes longer to build than it saves

_LOSSES: dict[str, Callable[[Any], Any]] = {
    "downside": lambda errors: cp.sum_squares(cp.neg(errors)),
    "huber": lambda errors: cp.sum(cp.huber(errors, HUBER_THRESHOLD)),
    "huber-downside": lambda errors: cp.sum(cp.huber(cp.neg(errors), HUBER_THRESHOLD)),
}


def minimum_loss(
    loss: str,
    active: Floats,
    chosen: Ints,
    constraints: Constraints,
    price: TradingPrice = FREE,
) -> Floats:
    """Minimise a loss, where `active` has a row of active returns for each chosen asset."""
    matrix = active @ active.T / active.shape[1]
    matrix += _RIDGE * (matrix.trace() / len(matrix) or 1.0) * np.eye(len(matrix))
    if loss == "squared":
        weights = minimum_variance(matrix, chosen, constraints, price)
        return weights if np.abs(weights).min() > DUST else nearest(weights, chosen, constraints)
    variance = max(np.mean((_free_optimum(active) @ active) ** 2), 1e-4 * np.mean(active**2)) or 1.0
    values = {"rows": active.T / np.sqrt(variance)}
    # A one-sided loss counts half of the days, and the prices are halved to match.
    unit = (0.5 if "downside" in loss else 1.0) / variance
    if (prices := price.on_set(matrix, chosen, constraints)) is not None:
        values["prices"] = unit * prices
    if price.borrowing is not None:
        values["fees"] = unit * price.borrowing[chosen]
    if price.sales is not None:
        squared = minimum_variance(matrix, chosen, constraints, price)
        constraints = _with_sides_of(squared, chosen, constraints, price.sales)
        values |= _lots(price.sales, chosen, constraints)
        values["taxes"] = unit * price.sales.among(chosen, len(constraints.held)).prices
    return _solve(loss, values, chosen, constraints)


def _with_sides_of(
    weights: Floats, chosen: Ints, constraints: Constraints, lots: Sales
) -> Constraints:
    """Keep each stock that has a loss to the side, buying or selling, that `weights` are on."""
    held, lower, upper = constraints.held, constraints.lower.copy(), constraints.upper.copy()
    losers = np.isin(chosen, lots.assets[lots.prices < 0])
    if constraints.gains is not None:
        losers |= np.isin(chosen, lots.assets[constraints.gains.prices < 0])
    buying, selling = (
        chosen[losers & side] for side in (weights > held[chosen], weights <= held[chosen])
    )
    lower[buying] = np.maximum(lower[buying], held[buying])
    upper[selling] = np.minimum(upper[selling], held[selling])
    return replace(constraints, lower=lower, upper=upper)


def _lots(lots: Sales, chosen: Ints, constraints: Constraints) -> dict[str, Floats]:
    """Return the values that state each sale lot by lot, and the cap on their net gain."""
    count, held = len(constraints.held), constraints.held[chosen]
    lots = lots.among(chosen, count)
    if not len(lots.assets):
        return {}
    values = {
        "owners": (np.arange(len(chosen))[:, None] == lots.assets) * 1.0,
        "sizes": lots.sizes * (constraints.lower[chosen] < held)[lots.assets],
        "most_bought": np.maximum(constraints.upper[chosen] - held, 0),
    }
    if constraints.gains is not None:
        values["lot_gains"] = constraints.gains.among(chosen, count).prices
        values["most_gain"] = np.array(constraints.gain_room(chosen))
    return values


def _free_optimum(active: Floats) -> Floats:
    """Give the weights of any sign that sum to 1 and have the least squared error."""
    weights = least_squares(active - active[0], -active[0])
    weights[0] = 1 - weights[1:].sum()
    return weights


def _solve(loss: str, values: dict[str, Floats], chosen: Ints, constraints: Constraints) -> Floats:
    rows, least, most = constraints.totals
    values |= {"lower": constraints.lower[chosen], "upper": constraints.upper[chosen]}
    reach = 2 - 2 * np.minimum(values["lower"], 0).sum()  # of any sum, in place of infinity
    if constraints.may_short and constraints.most_short < np.inf:
        values["most_short"], reach = (
            np.array(constraints.most_short),
            2 + 2 * constraints.most_short,
        )
    values |= {"sums": rows[:, chosen], "bands": np.clip([least, most], -reach, reach)}
    if constraints.most_traded < np.inf:
        values["room"] = np.array(max(constraints.trade_room(chosen), 0.0))
    if values.keys() & {"room", "prices", "owners"}:
        values["held"] = constraints.held[chosen]
    shapes = tuple((name, value.shape) for name, value in values.items() if value.size)
    problem, weights, given = _problem(loss, shapes, threading.get_ident())
    for name, parameter in given.items():
        parameter.value = values[name]
    # The lots differ from one window to the next, so a problem with them is not used again.
    once = len(chosen) > _MOST_COMPILED or "owners" in values
    try:
        with warnings.catch_warnings(action="ignore"):  # the status is judged below
            # A warm start would make the last digits depend on what was solved before.
            problem.solve(cp.CLARABEL, warm_start=False, ignore_dpp=once)
    except cp.SolverError as error:
        raise RunError(f"the solver failed on the {loss} objective ({error})") from error
    if problem.status == cp.INFEASIBLE:
        raise Infeasible
    # An inaccurate optimum is within the solver's looser tolerance, and is made feasible below.
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise RunError(f"the solver ended the {loss} objective with status {problem.status}")
    held = constraints.held[chosen]
    untraded = np.abs(weights.value - held) < DUST
    return nearest(np.where(untraded, held, weights.value), chosen, constraints)


@lru_cache(maxsize=128)
def _problem(
    loss: str, shapes: tuple[tuple[str, tuple[int, ...]], ...], thread: int
) -> tuple[cp.Problem, cp.Variable, dict[str, cp.Parameter]]:
    """Build a problem with a parameter of each shape. It holds values, so threads share none."""
    given = {name: cp.Parameter(shape) for name, shape in shapes}
    days, count = given["rows"].shape
    weights, traded = cp.Variable(count), cp.Variable(count)
    totals, (least, most) = given["sums"] @ weights, (given["bands"][0], given["bands"][1])
    rules = [weights >= given["lower"], weights <= given["upper"], totals[0] == least[0]]
    if totals.size > 1:
        rules += [totals[1:] >= least[1:], totals[1:] <= most[1:]]
    if "held" in given:
        rules.append(cp.abs(weights - given["held"]) <= traded)
    if "room" in given:
        rules.append(cp.sum(traded) <= given["room"])

    if "most_short" in given:
        rules.append(cp.sum(cp.neg(weights)) <= given["most_short"])

    cost = _LOSSES[loss](given["rows"] @ weights) / days
    if "fees" in given:
        short = cp.Variable(count, nonneg=True)
        rules.append(short >= -weights)
        cost += given["fees"] @ short
    if "prices" in given:
        cost += given["prices"] @ traded
    if "owners" in given:
        sold = cp.Variable(given["sizes"].size, nonneg=True)
        bought = weights - given["held"] + given["owners"] @ sold
        rules += [sold <= given["sizes"], bought >= 0, bought <= given["most_bought"]]
        if "taxes" in given:
            cost += given["taxes"] @ sold
        if "most_gain" in given:
            rules.append(given["lot_gains"] @ sold <= given["most_gain"])
    return cp.Problem(cp.Minimize(cost), rules), weights, given
