"""What views earn, long only and 130/30: planted ones of known skill, and real momentum.

python research/views_study.py DATA PLOT.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hilotrack as ht

CASES = [("sp500", 200, 0.04), ("sp100", 60, 0.04), ("nifty50", 30, 0.04), ("nifty50", 30, 0.08)]
"""Each market, its number of stocks, and the tracking budget."""
SKILL, MONTH = 0.2, 21
SEEDS = START_OFFSETS = range(0, 20, 2)
COSTS = (0, 5, 50, 200)
FIGURES = {
    "information_ratio": ".2f",
    "information_coefficient": ".2f",
    "transfer_coefficient": ".2f",
    "tracking_error": ".1%",
    "turnover": ".0%",
}


def planted(market: ht.Market, seed: int) -> pd.DataFrame:
    """Return yearly views whose correlation with the members' next month's returns is `SKILL`.

    Each is the skill, times the stock's past active volatility, times a noisy score of its return.
    """
    active = market.returns().sub(market.benchmark.returns, axis=0)
    risks = active.rolling(250, min_periods=100).std() * MONTH**0.5
    later = market.adjusted.shift(-MONTH - 1) / market.adjusted.shift(-1) - 1
    later = later if market.members is None else later.where(market.members)
    scores = later.sub(later.mean(axis=1), axis=0) / risks
    scores = scores.div(scores.std(axis=1), axis=0).fillna(0)
    noise = np.random.default_rng(seed).standard_normal(scores.shape)
    return 12 * SKILL * risks * (SKILL * scores + (1 - SKILL**2) ** 0.5 * noise)


def momentum(window: ht.Window) -> pd.Series:
    """Expect 3% a year for each standard deviation of last year's return, less its last month."""
    past = np.log1p(window.returns.iloc[:-MONTH]).sum()
    return 0.03 * ((past - past.mean()) / past.std()).clip(-3, 3)


def mean_figures(market: ht.Market, views: list, **settings: object) -> pd.Series:
    """Average the figures over ten start dates, each with views of its own."""
    summaries = [
        ht.track(
            market,
            expected_returns=each,
            start=market.dates[250 + offset],
            **settings,
        ).summary()
        for each, offset in zip(views, START_OFFSETS, strict=True)
    ]
    return pd.DataFrame([{name: each[name] for name in FIGURES} for each in summaries]).mean()


def row(*labels: object, figures: pd.Series) -> str:
    """Format a line of a table."""
    cells = [*map(str, labels), *(f"{figures[name]:z{spec}}" for name, spec in FIGURES.items())]
    return f"| {' | '.join(cells)} |"


def main(data: Path, plot: Path) -> None:
    """Print the tables of docs/results.md."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for name, stocks, budget in CASES:
        market = ht.load(data / name)
        signals = {
            "planted": [planted(market, seed) for seed in SEEDS],
            "momentum": [momentum] * len(SEEDS),
        }
        for signal, views in signals.items():
            for kind, short in (("long only", 0), ("130/30", 0.3)):
                settings = {"stocks": stocks, "max_short": short, "tracking_budget": budget}
                costs = COSTS if signal == "planted" else (5,)
                found = {c: mean_figures(market, views, cost_bps=c, **settings) for c in costs}
                for cost, figures in found.items():
                    print(
                        row(name, f"{budget:.0%}", signal, kind, cost, figures=figures), flush=True
                    )
                if signal == "planted":
                    # What a list of survivors adds to any tilt is the same with the views reversed.
                    opposite = mean_figures(market, [-v for v in views], cost_bps=0, **settings)
                    earned = (found[0] - opposite)["information_ratio"] / 2
                    print(f"The views alone earn an information ratio of {earned:.2f}.")
                if name == "sp500" and signal == "planted":
                    table = pd.DataFrame(found).T
                    axes[0].plot(table["information_ratio"], "o-", label=kind)
                    axes[1].plot(100 * table["turnover"], "o-", label=kind)
    for axis, label in zip(axes, ("Information ratio", "Turnover, % a year"), strict=True):
        axis.set(xlabel="Cost of trading, bp", ylabel=label)
    axes[0].legend(frameon=False)
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
