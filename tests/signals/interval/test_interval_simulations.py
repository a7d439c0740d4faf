"""The errors and the tables of research/interval_simulations.py."""

import runpy
import statistics
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hilotrack.signals import IntervalLasso

SCRIPT = Path(__file__).parents[3] / "research" / "interval_simulations.py"


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture(scope="module")
def errors(script):
    """The errors of one long sample, recovered from its predictors and target."""
    true = script.truth(1, 20)
    X, y = script.draw(true, 100_000, np.random.default_rng(0))
    return y - true @ X


def autocorrelation(values, lag):
    return np.corrcoef(values[lag:], values[:-lag])[0, 1]


def test_the_bounds_have_the_stated_mean_and_covariance(errors):
    np.testing.assert_allclose(errors.mean(axis=0), 0, atol=0.02)
    np.testing.assert_allclose(np.cov(errors.T), [[1, 0.75], [0.75, 1]], atol=0.03)


def test_widths_persist(errors):
    assert autocorrelation(errors[:, 1] - errors[:, 0], 1) == pytest.approx(0.3, abs=0.02)


def test_volatility_clusters(errors):
    # An autoregression alone correlates the squared errors, so it is taken out first.
    shocks = errors[1:] - 0.3 * errors[:-1]
    for values in (*shocks.T, shocks[:, 1] - shocks[:, 0]):
        assert abs(autocorrelation(values, 1)) < 0.02
        assert autocorrelation(values**2, 1) > 0.1
        assert autocorrelation(values**2, 5) > 0.05


def test_the_designs_are_as_stated(script):
    for dates in (20, 40, 80):
        assert script.truth(1, dates).tolist() == [3, 1.5, 0, 0, 2, 0, 0, 0, 0, 0]
    growing = [script.truth(2, dates) for dates in (100, 200, 400, 800)]
    assert [len(each) for each in growing] == [14, 18, 22, 26]
    assert [np.count_nonzero(each) for each in growing] == [4, 5, 7, 9]


def least_squares_by_bound(X, y):
    """Fit ACIX as OLS on both bounds' rows, with an intercept for each bound."""
    intercepts = np.repeat(np.eye(2), len(y), axis=0)
    design = np.c_[intercepts, np.vstack([X[:, :, 0], X[:, :, 1]])]
    return np.linalg.lstsq(design, y.T.ravel())[0][2:]


@pytest.mark.parametrize(("design", "dates", "rows"), [(1, 20, 30), (2, 100, 80)])
def test_each_coefficient_has_a_row_that_equals_a_plain_computation(script, design, dates, rows):
    table, correct = script.study(design, 8)
    assert table.index.is_unique and len(table) == rows * len(script.MODELS)
    true, random = script.truth(design, dates), np.random.default_rng([design, dates])
    samples = [script.draw(true, dates, random) for _ in range(8)]
    references = {
        "ACIX": [least_squares_by_bound(*sample) for sample in samples],
        "γ = 0.5": [IntervalLasso(0.5, cv=3).fit(*sample).coef_ for sample in samples],
    }
    for name, fits in references.items():
        for place, value in enumerate(true):
            draws = [float(fit[place]) for fit in fits]
            expected = {
                "true": value,
                "bias": statistics.fmean(draws) - value,
                "sd": statistics.pstdev(draws),
                "RMSE": statistics.fmean((each - value) ** 2 for each in draws) ** 0.5,
                "selected": 1 - draws.count(0) / 8,
            }
            assert table.loc[(dates, name, place + 1)].to_dict() == pytest.approx(expected)
        hits = [set(np.flatnonzero(fit)) == set(np.flatnonzero(true)) for fit in fits]
        assert correct[dates, name] == sum(hits) / 8


@pytest.mark.parametrize(("design", "replications"), [(1, 60), (2, 25)])
def test_the_lasso_beats_acix_on_zeros_and_drops_more_with_more_dates(script, design, replications):
    table, _ = script.study(design, replications)
    zeros = table[table["true"] == 0].unstack("estimator")
    for name in ("γ = 0.5", "γ = 1"):
        assert (zeros["RMSE"][name] < zeros["RMSE"]["ACIX"]).all()
        kept = zeros["selected"][name].groupby("T").mean()
        assert kept.iloc[-1] < kept.iloc[0]
