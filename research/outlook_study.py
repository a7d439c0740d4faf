"""How well `next_period_error` and the long-run prediction foresee each period's tracking variance.

python research/outlook_study.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht

CASES = {"nifty50": [10, 25], "sp100": [10, 30, 60], "sp500": [10, 30, 100, 400]}
START_OFFSETS = (0, 7, 14)
PREDICTIONS = ["predicted_tracking_error", "next_period_error"]


def qlikes(market: ht.Market, stocks: int, offset: int) -> pd.Series:
    """Score both predictions against the variance of each whole holding period."""
    windows = ht.track(market, stocks=stocks, start=market.dates[250 + offset]).windows
    windows = windows[windows["days"] == 21]
    ratios = (1 / windows[PREDICTIONS]).mul(windows["tracking_error"], axis=0) ** 2
    return (ratios - np.log(ratios) - 1).mean()


def main(data: Path) -> None:
    """Print the table of docs/results.md."""
    changes = []
    for name, sizes in CASES.items():
        market = ht.load(data / name)
        scores = [qlikes(market, size, offset) for size in sizes for offset in START_OFFSETS]
        level, outlook = np.mean(scores, axis=0)
        changes.append(outlook / level - 1)
        print(f"| {name} | {level:.3f} | {outlook:.3f} | {changes[-1]:+.0%} |")
    print(f"Mean change: {np.mean(changes):+.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
