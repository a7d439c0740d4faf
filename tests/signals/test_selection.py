import numpy as np
import pytest
from sklearn.linear_model import Ridge, lars_path

from hilotrack.signals.interval.ridge import ridge
from hilotrack.signals.interval.rolling import RollingProducts
from hilotrack.signals.selection import SelectionPath


@pytest.mark.parametrize("gamma", [0, 1])
@pytest.mark.parametrize("seed", range(5))
def test_selection_is_the_first_knot_with_k_active(seed, gamma):
    random = np.random.default_rng(seed)
    columns = random.normal(size=(40, 60)) + 2 * random.normal(size=60)
    target = columns.mean(axis=0) + 0.3 * random.normal(size=60)
    pilot = Ridge(0.1 * (columns**2).sum() / 40, fit_intercept=False).fit(columns.T, target).coef_
    knots = lars_path(columns.T * np.abs(pilot) ** gamma, target, method="lasso")[2].T
    path = SelectionPath(columns, target, gamma)
    for count in (10, 3, 25, 1):
        active = (np.flatnonzero(np.abs(knot) > 1e-12) for knot in knots)
        assert (
            path.first_with(count).tolist() == next(a for a in active if len(a) == count).tolist()
        )


def test_a_path_that_ends_early_gives_what_it_has():
    columns = np.random.default_rng(0).normal(size=(8, 30))
    assert SelectionPath(columns, columns[2], 1).first_with(5).tolist() == [2]


@pytest.mark.parametrize("bounds", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_products_that_are_rolled_forward_give_the_same_pilot(seed, bounds):
    random = np.random.default_rng(seed)
    history = 1e-3 * (random.normal(size=(90, bounds, 700)) + 3 * random.normal(size=700) + 1)
    history[random.integers(90, size=4), :, random.integers(700, size=4)] = -13.8  # wipe-outs
    rolling, day, members = RollingProducts(), 30, random.random(90) < 0.8
    while day < 660:
        members ^= random.random(90) < random.choice([0, 0.05, 0.5])
        stocks = members.nonzero()[0]
        values = history[stocks, :, day - 30 : day]
        values = values - values.mean(axis=2, keepdims=True)
        columns, target = values.reshape(len(stocks), -1), random.normal(size=30 * bounds)
        products, exact = rolling.on(day, stocks, values), columns.T @ columns
        np.testing.assert_allclose(products, exact, atol=1e-5 * exact.trace())
        penalty = 0.1 * exact.trace() / len(stocks)
        expected = Ridge(penalty, fit_intercept=False).fit(columns.T, target).coef_
        found = ridge(columns, target, 0.1, products)
        np.testing.assert_allclose(found, expected, atol=1e-7 * np.abs(expected).max())
        day = max(day + random.choice([0, 1, 3, 10, 10, 11, 35, -5]), 30)
