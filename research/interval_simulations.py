"""The adaptive LASSO against ACIX on simulated intervals, coefficient by coefficient.

    python research/interval_simulations.py [REPLICATIONS]

The designs follow a summary of Bao, Hong, Sun and Wang (2024). It fixes T, p and design 1's
coefficients. Its errors come from an autoregressive conditional interval (ACI) model, so that
volatility clusters, and their two bounds have covariance 0.75. It gives no equation. Ours is

    u_t = 0.3 u_t−1 + √(1 − 0.3²) e_t,    e_t = σ_t z_t,
    σ_t² = 0.1 + 0.2 (e_L,t−1² + e_R,t−1²) / 2 + 0.7 σ_t−1²,

where z_t is a normal pair with variances 1 and covariance 0.75. The first line is a linear ACI
model of order 1. It makes widths persist, but its shocks would have a constant variance, so we add
the second, a GARCH(1, 1) recursion on the last shock's D_K² from zero. Our other choices are:
- 0.75 is the unconditional covariance, and each bound has mean 0 and variance 1, so an error's
  bounds may cross;
- the recursion starts at u = 0 and σ = 1, and its first 100 dates are discarded;
- regressors are independent of the errors and over time, with N(0, 1) midpoints correlated
  0.5^|i − j|, and radii uniform on (0, 1);
- design 2 has ⌊T^⅓⌋ true regressors, at every third place, with coefficients 3, 1.5, 2, 3, ...;
- design 2 has p = 26 at T = 800, as listed, although the stated rule p ≈ 3·T^⅓ would make it 28;
- both intercepts are 0, but are estimated, and the kernel is (1, 0, 1);
- the LASSO standardises, and its pilot is ACIX, or ridge if p is more than half of the dates;
- λ is chosen on three time-ordered folds, or by an information criterion;
- there are 1,000 replications by default, and every estimator sees the same samples;
- a selection is correct if it keeps all true regressors and no other.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from hilotrack.signals import IntervalLasso, IntervalRegression

MODELS = {
    "ACIX": IntervalRegression(),
    "γ = 0.5": IntervalLasso(0.5, cv=3),
    "γ = 1": IntervalLasso(1.0, cv=3),
    "γ = 1, 1se": IntervalLasso(1.0, tuning="1se", cv=3),
    "γ = 1, bic": IntervalLasso(1.0, tuning="bic"),
    "γ = 1, ebic": IntervalLasso(1.0, tuning="ebic"),
}
SIZES = {1: {20: 10, 40: 10, 80: 10}, 2: {100: 14, 200: 18, 400: 22, 800: 26}}
COVARIANCE = [[1, 0.75], [0.75, 1]]
AUTOREGRESSION = 0.3
ARCH, GARCH = 0.2, 0.7
BURN_IN = 100


def truth(design: int, dates: int) -> np.ndarray:
    """Return the true coefficients."""
    coefficients = np.zeros(SIZES[design][dates])
    places = [0, 1, 4] if design == 1 else 3 * np.arange(int(dates ** (1 / 3)))
    coefficients[places] = np.resize([3, 1.5, 2], len(places))
    return coefficients


def draw_errors(dates: int, random: np.random.Generator) -> np.ndarray:
    """Draw the errors' two bounds (dates × 2)."""
    shocks = random.normal(size=(BURN_IN + dates, 2)) @ np.linalg.cholesky(COVARIANCE).T
    variance = 1.0
    for shock in shocks:
        shock *= variance**0.5
        variance = 1 - ARCH - GARCH + ARCH * (shock @ shock) / 2 + GARCH * variance
    # This scale keeps the errors' covariance equal to the shocks'.
    scale = np.sqrt(1 - AUTOREGRESSION**2)
    return lfilter([scale], [1, -AUTOREGRESSION], shocks, axis=0)[BURN_IN:]


def draw(
    coefficients: np.ndarray, dates: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw predictors (dates × p × 2) and a target (dates × 2)."""
    places = np.arange(len(coefficients))
    root = np.linalg.cholesky(0.5 ** np.abs(places - places[:, None]))
    midpoints = random.normal(size=(dates, len(places))) @ root.T
    X = midpoints[:, :, None] + random.random((dates, len(places), 1)) * [-1, 1]
    return X, coefficients @ X + draw_errors(dates, random)


def estimates(design: int, dates: int, replications: int) -> dict[str, np.ndarray]:
    """Return each estimator's coefficients (replications × p)."""
    true, random = truth(design, dates), np.random.default_rng([design, dates])
    fits = {name: np.empty((replications, len(true))) for name in MODELS}
    for replication in range(replications):
        X, y = draw(true, dates, random)
        for name, model in MODELS.items():
            fits[name][replication] = model.fit(X, y).coef_
    return fits


def by_coefficient(fits: np.ndarray, true: np.ndarray) -> pd.DataFrame:
    """Compute a row for each coefficient, numbered from 1.

    `selected` is the share of replications that keep it. The standard deviation divides by the
    number of replications, so that RMSE² = bias² + sd².
    """
    errors = fits - true
    columns = {
        "true": true,
        "bias": errors.mean(axis=0),
        "sd": errors.std(axis=0),
        "RMSE": np.sqrt(np.mean(errors**2, axis=0)),
        "selected": (fits != 0).mean(axis=0),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(true) + 1))


def study(design: int, replications: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return each coefficient's row and the share of correct selections, by T and estimator."""
    tables, correct = {}, {}
    for dates in SIZES[design]:
        true = truth(design, dates)
        for name, fits in estimates(design, dates, replications).items():
            tables[dates, name] = by_coefficient(fits, true)
            correct[dates, name] = ((fits != 0) == (true != 0)).all(axis=1).mean()
    levels = ["T", "estimator"]
    return pd.concat(tables, names=[*levels, "coefficient"]), pd.Series(correct).rename_axis(levels)


if __name__ == "__main__":
    for number in SIZES:
        table, shares = study(number, int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
        print(f"Design {number}\n{table.round(4).to_string(sparsify=False)}\n")
        print(f"Correct selections\n{shares.unstack('T').round(3).to_string()}\n", flush=True)
