"""The S&P 100 study of Bao, Hong, Sun and Wang (2024): python research/sp100_study.py DATA PLOT.png

Each run takes its first 250 days from the start of 2017, 2018 or 2019, and then rolls through
twelve windows of 21 days, with constant weights, no lag and no costs.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.dates import DateFormatter

import hilotrack as ht

YEARS = (2017, 2018, 2019)
PRESETS = ["interval-lasso", "point-adaptive", "point-lasso"]
PROTOCOL = {"lag": 0, "cost_bps": 0, "constant_weights": True}


def main(data: Path, plot: Path) -> None:
    """Print the table, and draw tracking error since the start, in and out of sample."""
    market = ht.load(data / "sp100")
    figure, axes = plt.subplots(2, 3, figsize=(11, 5.5), sharey="row", layout="constrained")
    for year, (above, below) in zip(YEARS, axes.T, strict=True):
        first = market.dates.searchsorted(pd.Timestamp(year, 1, 1)) + 249
        dates = {"start": market.dates[first], "end": market.dates[first + 12 * 21]}
        gaps = ht.compare(market, PRESETS, **dates, **PROTOCOL).table
        for preset in PRESETS:
            result = ht.track(market, preset, **dates, **PROTOCOL)
            outside, inside = result.summary(), result.summary()["in_sample"]
            low, high = 100 * gaps.loc[preset, ["gap_low", "gap_high"]]
            cells = [
                *(f"{100 * each['tracking_error']:.2f}" for each in (inside, outside)),
                *(f"{1e4 * each['mad']:.1f}" for each in (inside, outside)),
                "" if preset == PRESETS[0] else f"{low:+.2f} to {high:+.2f}",
                f"{outside['invested']:.0%}",
            ]
            print(f"| {year} | `{preset}` | {' | '.join(cells)} |")

            window = market.window(dates["start"])
            fitted = (window.returns * result.weights.iloc[0]).sum(axis=1) - window.index_returns
            realised = result.returns["portfolio"] - result.returns["index"]
            for axis, errors in ((above, fitted), (below, realised)):
                axis.plot(100 * 252**0.5 * errors.expanding(21).std(), label=preset)
        for axis in (above, below):
            axis.xaxis.set_major_formatter(DateFormatter("%b"))
        above.set_title(f"First window, in sample: {year}")
        below.set_title(f"Out of sample: {year + 1}")
    axes[0, 0].legend(frameon=False)
    figure.supylabel("Tracking error since the start, % a year")
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
