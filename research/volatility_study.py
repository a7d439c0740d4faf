"""QLIKE of the volatility models on several markets: python research/volatility_study.py DATA"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht
from hilotrack.signals import Garch, LogTarget, har_terms, qlike, recent_returns

MARKETS = {
    "S&P 500, 1990-2024": ("premium/sp500_daily.csv", {"since": 1962, "start": 1990, "end": 2024}),
    "Nifty 50": ("nifty50/index.csv", {}),
    "DAX": ("dirty/dax_index.csv", {}),
    "Gold": ("oil/gold_futures_daily.csv", {}),
    "Brent": ("oil/brent_spot_daily.csv", {}),
}


def textbook(file: Path) -> dict[str, float]:
    """Score HAR and GARCH as they are usually run, blind to the number of days in the month."""
    returns = np.log(pd.read_csv(file, index_col=0, parse_dates=True)["close"]["1962":]).diff()[1:]
    variance, terms = (returns**2).resample("ME").sum(), har_terms(returns**2).resample("ME").last()
    har = ht.walk_forward(LogTarget(), terms, variance, start=1990, end=2024)
    scores = {"har": qlike(har.actual, har.by_model()["LogTarget"])}
    rows = recent_returns(returns)
    month_ends = rows.resample("ME").last().shift()
    for name, model in {"garch": Garch(), "gjr-garch": Garch(asymmetric=True)}.items():
        forecasts = []
        for year in range(1990, 2025):
            model.fit(rows[: str(year - 1)], returns[: str(year - 1)])
            forecasts.extend(21 * model.predict(month_ends.loc[str(year)]))
        scores[name] = qlike(variance["1990":"2024"], forecasts)
    return scores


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
    columns["S&P 500, no calendar"] = textbook(data / "premium" / "sp500_daily.csv")
    print(pd.DataFrame(columns).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
