from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import huber

from hilotrack.portfolio.constraints import Constraints
from hilotrack.portfolio.objectives import HUBER_THRESHOLD, minimum_loss
from hilotrack.portfolio.weights import TradingPrice

CHOSEN = np.arange(6)
CAPPED = Constraints(np.zeros(6), np.full(6, 0.25), np.zeros(6))
ACTIVE = np.random.default_rng(0).standard_t(3, (6, 150)) * np.linspace(0.5, 3, 6)[:, None] + 0.2


def slsqp(cost, *rules, cap=0.25):
    rules = [{"type": "eq", "fun": lambda w: w.sum() - 1}, *rules]
    return minimize(cost, np.full(6, 1 / 6), bounds=[(0, cap)] * 6, constraints=rules, tol=1e-13).x


@pytest.mark.parametrize("scale", [1, 1e-2, 1e-7])
@pytest.mark.parametrize("loss", ["squared", "downside", "huber", "huber-downside"])
def test_each_loss_equals_a_general_optimisers_at_any_scale(loss, scale):
    typical = np.linalg.inv(ACTIVE @ ACTIVE.T / 150).sum() ** -0.5

    def cost(weights):
        errors = weights @ ACTIVE
        errors = np.minimum(errors, 0) if "downside" in loss else errors
        return huber(HUBER_THRESHOLD * typical if "huber" in loss else 1e9, errors).mean()

    weights = minimum_loss(loss, scale * ACTIVE, CHOSEN, CAPPED)
    np.testing.assert_allclose(weights, slsqp(cost), atol=2e-4)
    assert weights.min() >= 0 and weights.max() <= 0.25
    assert weights.sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("shape", ["apart", "one is redundant", "two are twins", "all are twins"])
def test_long_only_weights_are_optimal_whether_or_not_a_bound_binds(shape):
    active = ACTIVE.copy()
    if shape == "one is redundant":
        active[5] = 2 * active[0] + 0.1 * active[5]
    elif shape != "apart":
        active[1 : 2 if shape == "two are twins" else 6] = active[0] * (1 + 1e-15)

    def cost(weights):
        return np.mean((weights @ active) ** 2)

    weights = minimum_loss("squared", active, CHOSEN, Constraints(*np.outer([0, 1, 0], [1.0] * 6)))
    assert cost(weights) == pytest.approx(cost(slsqp(cost, cap=1)), rel=1e-6)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(("loss", "level"), [("squared", 3.0), ("downside", 3.0), ("huber", 1.0)])
def test_each_loss_trades_only_what_is_worth_its_price(loss, level):
    held = np.array([0, 0.1, 0.2, 0.2, 0.25, 0.25])
    typical = np.linalg.inv(ACTIVE @ ACTIVE.T / 150).sum() ** -0.5
    best = cp.Variable(6, bounds=[0, 0.25])
    cost = {
        "squared": cp.sum_squares(best @ ACTIVE),
        "downside": 2 * cp.sum_squares(cp.neg(best @ ACTIVE)),
        "huber": cp.sum(cp.huber(best @ ACTIVE, HUBER_THRESHOLD * typical)),
    }[loss] / 150 + level * cp.norm1(best - held)
    cp.Problem(cp.Minimize(cost), [cp.sum(best) == 1]).solve(cp.CLARABEL)
    price = TradingPrice(0, np.full(6, level))
    ours = minimum_loss(loss, ACTIVE, CHOSEN, replace(CAPPED, held=held), price)
    np.testing.assert_allclose(ours, best.value, atol=1e-4)
    assert 0 < np.count_nonzero(np.abs(ours - held) > 1e-5) < 6


@pytest.mark.parametrize("loss", ["downside", "huber-downside"])
def test_with_more_stocks_than_days_there_is_no_downside_and_the_weights_stay_spread(loss):
    active = np.random.default_rng(1).normal(size=(120, 40))
    limits = Constraints(np.zeros(120), np.ones(120), np.zeros(120))
    weights = minimum_loss(loss, active, np.arange(120), limits)
    assert (weights @ active).min() > -1e-5
    assert np.count_nonzero(weights) > 80
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-9)
