"""The planner's objective beside SCIP's proven optimum, on small accounts with tax and limits.

python research/optimality_study.py DATA [COUNT]

The problem is written out here from the settings and the lots. Only the risk model is the
product's. A gap is the planner's objective less SCIP's, over the risk term at SCIP's optimum.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd

import hilotrack as ht
from hilotrack.signals.risk.windowed import RangeRisk

SHORT_RATE, LONG_RATE, COST = 0.408, 0.238, 5e-4
RELUCTANCE_UNIT, SWAP_UNIT = 0.05, 0.15


@dataclass
class Case:
    """An account, and its settings."""

    market: ht.Market
    lots: pd.DataFrame
    cash: float
    settings: dict


def draw(whole: ht.Market, seed: int) -> Case:
    """Cut a small market out of a real one, and invent an account on it."""
    random = np.random.default_rng(seed)
    steady = whole.tickers[whole.close.notna().all()]
    tickers = pd.Index(np.sort(random.choice(steady, random.integers(12, 21), replace=False)))
    tables = ("close", "adjusted", "open", "high", "low", "volume")
    market = replace(whole, **{name: getattr(whole, name)[tickers] for name in tables})
    market = market.until(whole.dates[random.integers(800, len(whole.dates))])
    stocks, rows = int(random.integers(4, 9)), []
    for ticker in random.choice(tickers, random.integers(3, stocks + 1), replace=False):
        for age in random.choice([40, 90, 160, 300, 500, 700], random.integers(1, 4), False):
            closes = market.close[ticker]
            shares = round(random.uniform(2e4, 1e5) / closes.iloc[-1])
            rows.append((ticker, market.dates[-age], shares, shares * closes.iloc[-age]))
    lots = pd.DataFrame(rows, columns=["ticker", "acquired", "shares", "cost"])
    value = lots["shares"] @ market.close.iloc[-1][lots["ticker"]].to_numpy()
    sector = market.sectors[random.choice(tickers)]
    limits = {
        "max_weight": 1.8 / stocks,
        "min_weight": 0.3 / stocks,
        "sector_bands": {sector: (0.1, 0.35)},
        "max_turnover": 0.25,
        "gain_budget": round(0.03 * value),
    }
    names = random.choice(list(limits), random.integers(1, 4), replace=False)
    reluctance = random.choice([0.0, 1.5])
    settings = {
        "stocks": stocks,
        "tracking_aversion": random.choice([10.0, 40.0, 400.0]),
        # One price of trading for the stocks and for their weights, so that there is one objective.
        "reluctance": reluctance,
        "swap_threshold": reluctance * RELUCTANCE_UNIT / SWAP_UNIT,
        **{name: limits[name] for name in names},
    }
    return Case(market, lots, round(value * random.choice([0, 0.1]), 2), settings)


def gap(case: Case) -> float | None:
    """Return the planner's gap, or None if SCIP proves that the limits cannot all be met."""
    market, settings = case.market, case.settings
    last, tickers, window = market.dates[-1], market.tickers, market.window()
    prices = market.close.iloc[-1][case.lots["ticker"]].to_numpy()
    lots = case.lots.assign(value=case.lots["shares"] * prices)
    worth = lots["value"].sum() + case.cash
    rates = np.where(last > lots["acquired"] + pd.DateOffset(years=1), LONG_RATE, SHORT_RATE)
    lots = lots.assign(size=lots["value"] / worth, gain=1 - lots["cost"] / lots["value"])
    lots = lots.assign(tax=lots["gain"] * rates).sort_values(["ticker", "tax"])
    owners = 1.0 * (tickers.to_numpy()[:, None] == lots["ticker"].to_numpy())
    sizes, held = lots["size"].to_numpy(), owners @ lots["size"].to_numpy()
    matrix = RangeRisk().on_window(window, False).rows(np.arange(len(tickers)))
    matrix = settings["tracking_aversion"] * 252 * (matrix + matrix.T) / 2

    dated = {"as_of": last, "holdings_date": last, "tax": "us", "recent_trades": "none"}
    dated |= {"short_term_realised": 0}
    try:
        result = ht.rebalance(market, holdings=case.lots, cash=case.cash, **dated, **settings)
    except ht.InputError as error:
        if "cannot all be met" not in str(error):
            raise
        return None
    ours = result.targets.reindex(tickers, fill_value=0).to_numpy()
    block = matrix[np.ix_(ours > 0, ours > 0)]
    best = np.linalg.solve(block, np.ones(len(block))).clip(0)
    own_variance = block.diagonal() @ (best / best.sum()) ** 2
    price = COST + RELUCTANCE_UNIT * settings["reluctance"] * own_variance

    def objective(weights: np.ndarray) -> float:
        before = lots.groupby("ticker")["size"].cumsum().to_numpy() - sizes
        sold = ((held - weights) @ owners - before).clip(0, sizes)
        trading = price * np.abs(weights - held).sum() + lots["tax"] @ sold
        return float(weights @ matrix @ weights + trading)

    bought, sold = cp.Variable(len(held), nonneg=True), cp.Variable(len(lots), nonneg=True)
    used, buys = cp.Variable(len(held), boolean=True), cp.Variable(len(held), boolean=True)
    begun = cp.Variable(len(lots), boolean=True)
    weights = held + bought - owners @ sold
    rules = [cp.sum(weights) == 1, cp.sum(used) <= settings["stocks"]]
    rules += [weights <= settings.get("max_weight", 1) * used]
    rules += [weights >= settings.get("min_weight", 0) * used]
    rules += [bought <= buys, begun <= 1 - owners.T @ buys, sold <= cp.multiply(sizes, begun)]
    for later in np.flatnonzero(lots["ticker"].duplicated()):  # lots are sold in their order
        rules.append(sold[later - 1] >= sizes[later - 1] * begun[later])
    for sector, (least, most) in settings.get("sector_bands", {}).items():
        total = (market.sectors[tickers] == sector).to_numpy(float) @ weights
        rules += [total >= least, total <= most]
    rules.append(cp.sum(sold) <= settings.get("max_turnover", 1))
    rules.append(lots["gain"].to_numpy() @ sold <= settings.get("gain_budget", worth) / worth)
    scale = 1 / (ours @ matrix @ ours)
    risk = cp.sum_squares(np.linalg.cholesky(scale * matrix).T @ weights)
    trading = price * (cp.sum(bought) + cp.sum(sold)) + lots["tax"].to_numpy() @ sold
    problem = cp.Problem(cp.Minimize(risk + scale * trading), rules)
    problem.solve(cp.SCIP)
    if problem.status == cp.INFEASIBLE:
        return None
    assert problem.status == cp.OPTIMAL, problem.status
    theirs = weights.value
    return (objective(ours) - objective(theirs)) / float(theirs @ matrix @ theirs)


def main(data: Path, count: int) -> None:
    """Print the figures of docs/results.md."""
    whole = ht.load(data / "sp100", sectors=data / "sp500" / "sectors.csv")
    gaps, seed = {}, 0
    while len(gaps) < count:
        if (found := gap(draw(whole, seed))) is not None:
            gaps[seed] = found
        seed += 1
    table = pd.Series(gaps)
    print(f"{count} problems; {seed - count} more had limits that could not all be met.")
    print(f"Mean gap {table.mean():.3%}, median {table.median():.3%}, least {table.min():.3%}.")
    print(f"Within 0.01% of the optimum: {(table < 1e-4).mean():.0%}. The worst, by seed:")
    print(table.nlargest(5).map("{:.2%}".format).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200)
