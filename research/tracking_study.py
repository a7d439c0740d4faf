"""Every preset beside its rivals, and the default on other markets and dates.

python research/tracking_study.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht

CASES = [("nifty50", 10), ("sp100", 10), ("sp100", 30), ("sp500", 10), ("sp500", 30)]
PRESETS = ["sparse", "interval-lasso", "interval-te", "point-lasso", "point-adaptive"]
VARIANTS = {
    **{name: {"strategy": name} for name in PRESETS},
    "sparse, closes only": {"use_ranges": False},
    "sparse, up to 5% cash": {"max_cash": 0.05},
}
FREE = {"lag": 0, "cost_bps": 0}
START_OFFSETS = range(0, 21, 3)


def geometric_mean(values: np.ndarray) -> np.ndarray:
    """Average ratios along the first axis."""
    return np.exp(np.log(values).mean(axis=0))


def scores(markets: dict[str, ht.Market], offset: int = 0, **settings: object) -> np.ndarray:
    """Give tracking error in percent, turnover, and realised over predicted, for each case."""
    rows = []
    for name, stocks in CASES:
        market = markets[name]
        found = ht.track(
            market, stocks=stocks, start=market.dates[250 + offset], **settings
        ).summary()
        error = found["tracking_error"]
        rows.append([100 * error, found["turnover"], error / found["predicted_tracking_error"]])
    return np.array(rows)


def row(name: str, figures: np.ndarray, rival: np.ndarray) -> str:
    """Format a line of the table: error / turnover for each case, then the mean ratios."""
    cells = ["" if np.isnan(e) else f"{e:.2f} / {turnover:.2f}" for e, turnover in figures[:, :2]]
    ratios = geometric_mean(figures[:, :2] / rival)
    cells += ["" if np.isnan(ratio) else f"{ratio:.3f}" for ratio in ratios]
    return f"| {name} | {' | '.join(cells)} |"


def other_markets(data: Path) -> dict[str, tuple[ht.Market, dict[str, int]]]:
    """Load the markets that played no part in choosing the defaults."""
    dirty, markets = data / "dirty", {}
    markets["DAX"] = ht.load(dirty / "dax.parquet", dirty / "dax_index.csv", exclude=["RWE.DE"]), {}
    for number, name in enumerate(
        ["Hang Seng", "DAX 100", "FTSE", "S&P 100", "Nikkei", "S&P 500"], 1
    ):
        prices = pd.read_csv(data / "orlib" / f"indtrack{number}.csv", index_col="week")
        prices.index = pd.date_range("1992-03-06", periods=len(prices), freq="W-FRI")
        market = ht.load(prices, "index", trust_prices=True)
        markets[f"{name}, weekly, 1990s"] = market, {"train": 104, "hold": 4}
    return markets


def main(data: Path) -> None:
    """Print the tables of docs/results.md."""
    # The rivals were scored on the prices as they are, so ours are not repaired either.
    markets = {name: ht.load(data / name, trust_prices=True) for name, _ in CASES}
    peers = pd.read_csv(data / "peer_results.csv", index_col=["method", "market", "stocks"])
    peers = peers[["tracking_error_pct", "turnover"]].sort_index()
    rival = peers.loc["sparseIndexTracking"].reindex(CASES).to_numpy()
    for name in ("sparseIndexTracking", "skfolio"):
        print(row(name, peers.loc[name].reindex(CASES).to_numpy(), rival))
    for name, settings in VARIANTS.items():
        print(row(name, scores(markets, **settings, **FREE), rival))
    for name in PRESETS:
        print(row(f"{name}, lag 1 and 5 bp", scores(markets, strategy=name), rival))

    print("\nRealised over predicted:", scores(markets, **FREE)[:, 2].round(2))
    for use_ranges in (True, False):
        runs = [scores(markets, offset, use_ranges=use_ranges, **FREE) for offset in START_OFFSETS]
        means = np.array([geometric_mean(run[:, :2] / rival) for run in runs])
        spread = f"error from {means[:, 0].min():.3f} to {means[:, 0].max():.3f}"
        print(f"Seven starts, {use_ranges=}: {geometric_mean(means).round(3)}, {spread}")

    print()
    for name, (market, rules) in other_markets(data).items():
        found = [ht.track(market, preset, **rules, **FREE).summary() for preset in PRESETS]
        cells = [f"{100 * each['tracking_error']:.2f} / {each['turnover']:.2f}" for each in found]
        ratio = found[0]["tracking_error"] / found[0]["predicted_tracking_error"]
        print(f"| {name} | {len(market.tickers)} | {' | '.join(cells)} | {ratio:.2f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
