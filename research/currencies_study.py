"""A global index in its own currencies and calendars: the STOXX 600, and the US with India.

python research/currencies_study.py DATA
"""

import sys
from pathlib import Path

import pandas as pd

import hilotrack as ht

FREE = {"lag": 0, "cost_bps": 0}
FIGURES = {
    "tracking_error": ".2%",
    "predicted_tracking_error": ".2%",
    "weekly_tracking_error": ".2%",
    "turnover": ".0%",
}


def europe(data: Path) -> None:
    """Track the STOXX 600 in euros, from the first date and from six later ones."""
    market = ht.load(data / "stoxx600", fx=data / "ecb_rates.csv", currency="EUR")
    for stocks in (10, 100, 200, 400):
        runs = pd.DataFrame(
            dict(ht.track(market, stocks=stocks, start=start, **FREE).summary())
            for start in market.dates[250:271:3]
        )
        cells = [format(runs[name].iloc[0], spec) for name, spec in FIGURES.items()]
        for name in ("tracking_error", "turnover"):
            cells.append(
                " to ".join(format(e, FIGURES[name]) for e in runs[name].agg(["min", "max"]))
            )
        print(f"| {stocks} | {' | '.join(cells)} |", flush=True)


def two_calendars(data: Path) -> None:
    """Decide on every day, so that each holiday of either country is a decision date."""
    parts = [
        pd.read_parquet(data / name / "prices.parquet").assign(currency=currency)
        for name, currency in (("sp100", "USD"), ("nifty50", "INR"))
    ]
    prices = pd.concat(parts).query("'2013-01-01' <= date <= '2020-05-31'")
    market = ht.load(prices, index_weights="equal", fx=data / "ecb_rates.csv", currency="USD")
    is_indian = market.groups["country"] == "India"
    for stocks in (10, 30, 100):
        weights = ht.track(market, stocks=stocks, hold=1).weights
        india = weights.loc[:, is_indian[weights.columns]].sum(axis=1)
        on_holidays = india[market.closed.any(axis=1)[india.index]]
        cells = (f"{each.min():.1%} to {each.max():.1%}" for each in (india, on_holidays))
        print(f"| {stocks} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    europe(Path(sys.argv[1]))
    two_calendars(Path(sys.argv[1]))
