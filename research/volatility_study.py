"""QLIKE of the volatility models on several markets: python research/volatility_study.py DATA"""

import sys
from pathlib import Path

import pandas as pd

import hilotrack as ht

MARKETS = {
    "S&P 500, 1990-2024": ("premium/sp500_daily.csv", {"since": 1962, "start": 1990, "end": 2024}),
    "Nifty 50": ("nifty50/index.csv", {}),
    "DAX": ("dirty/dax_index.csv", {}),
    "Gold": ("oil/gold_futures_daily.csv", {}),
    "Brent": ("oil/brent_spot_daily.csv", {}),
}


def main(data: Path) -> None:
    """Print a column for each market."""
    columns = {}
    for market, (file, bounds) in MARKETS.items():
        summary = ht.forecast_volatility(data / file, progress=True, **bounds).summary()
        columns[market] = {name: scores["qlike"] for name, scores in summary["scores"].items()}
        print(
            f"{market}: {summary['scored']} months from {summary['first_target']:%Y-%m}; "
            f"default against GJR-GARCH, p = {summary['diebold_mariano_p']:.2f}"
        )
    print(pd.DataFrame(columns).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
