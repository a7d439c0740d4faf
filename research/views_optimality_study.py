"""The objective with views and shorts, beside cvxpy's optimum and, under a count, SCIP's.

python research/views_optimality_study.py DATA [COUNT]

The problem is written out here from the settings. Only the risk model is the product's.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd

import hilotrack as ht
from hilotrack.signals.risk.windowed import RangeRisk

TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def cut_out(whole: ht.Market, size: int, random: np.random.Generator) -> ht.Market:
    """Return some of a market's stocks, up to a random date."""
    steady = whole.tickers[whole.close.notna().all()]
    tickers = pd.Index(np.sort(random.choice(steady, min(size, len(steady)), replace=False)))
    tables = ("close", "adjusted", "open", "high", "low", "volume")
    market = replace(whole, **{name: getattr(whole, name)[tickers] for name in tables})
    return market.until(whole.dates[random.integers(300, len(whole.dates))])


def gap(whole: ht.Market, seed: int, max_short: float, has_count: bool) -> tuple[float, float]:
    """Return our objective less the optimum, and the risk term at the optimum."""
    random = np.random.default_rng(seed)
    market = cut_out(whole, int(random.integers(12, 21)) if has_count else 100, random)
    tickers, last, prices = market.tickers, market.dates[-1], market.close.iloc[-1]
    stocks = int(random.integers(4, 9)) if has_count else len(tickers)
    shares = pd.Series(0.0, tickers)
    if seed % 4:  # every fourth account starts from cash
        held = random.choice(tickers, min(stocks, 40), replace=False)
        values = 1e6 * random.dirichlet([3] * len(held))
        values[0] = -0.5 * max_short * values[1:].sum()
        shares[held] = (values / prices[held]).round()
    cash = 0 if shares.any() else 1e6
    held = (shares * prices / (shares @ prices + cash)).to_numpy()
    views = pd.Series(random.normal(0, random.choice([0.03, 0.15]), len(tickers)), tickers)
    aversion, cost = random.choice([2.0, 10.0, 50.0, 400.0]), random.choice([0, 5, 30])
    fee, most = random.choice([30, 300]), random.choice([0.4, 1])
    result = ht.rebalance(
        market,
        holdings=shares[shares != 0] if shares.any() else None,
        cash=cash,
        as_of=last,
        holdings_date=last,
        stocks=stocks,
        expected_returns=views,
        tracking_aversion=aversion,
        max_short=max_short,
        max_weight=most,
        cost_bps=cost,
        borrow_bps=fee,
        reluctance=0,
        swap_threshold=0,
    )
    ours = result.targets.reindex(tickers, fill_value=0).to_numpy()
    matrix = (
        252 * aversion * RangeRisk().on_window(market.window(), False).rows(np.arange(len(ours)))
    )
    root = np.linalg.cholesky((matrix + matrix.T) / 2).T

    def objective(weights: cp.Expression) -> cp.Expression:
        paid = 12 * cost * cp.norm1(weights - held) + fee * cp.sum(cp.neg(weights))
        return cp.sum_squares(root @ weights) - views.to_numpy() @ weights + paid / 1e4

    weights = cp.Variable(len(ours))
    rules = [cp.sum(weights) == 1, weights <= most, cp.sum(cp.neg(weights)) <= max_short]
    if has_count:
        used = cp.Variable(len(ours), boolean=True)
        rules += [cp.sum(used) <= stocks, weights <= most * used, weights >= -max_short * used]
    problem = cp.Problem(cp.Minimize(objective(weights)), rules)
    problem.solve(cp.SCIP) if has_count else problem.solve(cp.CLARABEL, **TIGHT)
    assert problem.status == cp.OPTIMAL, problem.status
    theirs = weights.value
    excess = objective(ours).value - objective(theirs).value
    return float(excess), float(np.sum((root @ theirs) ** 2))


def main(data: Path, count: int) -> None:
    """Print the figures of docs/results.md."""
    whole = ht.load(data / "sp100")
    for short in (0, 0.3):
        free = np.array([gap(whole, seed, short, False)[0] for seed in range(count)])
        gaps = pd.Series([np.divide(*gap(whole, seed, short, True)) for seed in range(count)])
        print(
            f"max_short {short}: without a count, at most {np.abs(free).max():.1e} from cvxpy. "
            f"With one, a mean gap of {gaps.mean():.2%}, a largest of {gaps.max():.1%}, and "
            f"{(gaps < 1e-4).mean():.0%} within 0.01%."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
