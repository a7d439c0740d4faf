"""How often limits are broken after rounding and the lag, and the tracking error under them.

python research/limits_study.py DATA
"""

import sys
from pathlib import Path

import numpy as np

import hilotrack as ht

BETA = {"exposure_bands": {"beta": 0.02}}
MANDATES = {
    ("sp100", 10): {"sector_deviation": 0.08, "max_weight": 0.15, "max_turnover": 0.1, **BETA},
    ("sp100", 30): {"sector_deviation": 0.02, "max_weight": 0.06, "max_turnover": 0.05, **BETA},
    ("sp500", 100): {"sector_deviation": 0.01, "max_weight": 0.04, "max_turnover": 0.03, **BETA},
    ("sp500", 400): {"sector_deviation": 0.005, "max_weight": 0.04, "max_turnover": 0.02, **BETA},
}
STARTS = [(f"{year}-{month}", year + 2) for year in range(2015, 2021) for month in ("01", "06")]


def main(data: Path) -> None:
    """Print the table of docs/results.md."""
    sectors = data / "sp500" / "sectors.csv"
    markets = {name: ht.load(data / name, sectors=sectors) for name in ("sp100", "sp500")}
    for (name, stocks), limits in MANDATES.items():
        for size, lag in ((25e4, 0), (1e6, 1)):
            capital, errors, broken, days = size * max(stocks / 30, 1), [], 0, 0
            for start, end in STARTS:
                rules = {"start": start, "end": end, "capital": capital, "lag": lag}
                result = ht.track(markets[name], stocks=stocks, **limits, **rules)
                errors.append(result.summary()["tracking_error"])
                met = result.limits.groupby("date")["met"].all()
                broken, days = broken + (~met).sum(), days + len(met)
            cells = f"{capital:,.0f} | {lag} | {broken} of {days} | {np.mean(errors):.3%}"
            print(f"| {name} | {stocks} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
