"""Built benchmarks, the kind of index, and benchmarks that are not a mix of the stocks.

python research/benchmark_study.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht

FREE = {"lag": 0, "cost_bps": 0}
RIVALS = ["squared", "huber", "downside", "huber-downside"]
LAST_WITH_CAPS = "2018-12-31"


def against(market: ht.Market, returns: pd.Series) -> ht.Market:
    """Give the market another index, on the dates that both have."""
    level = (1 + returns.reindex(market.dates).fillna(0)).cumprod()
    return replace(market, index=level.to_frame("close"))


def built_index(data: Path, real: ht.Market) -> None:
    """Compare the index built from market values with the real one, and track with both."""
    folder, caps = data / "sp500", data / "caps" / "sp500.csv"
    for kind in ("price", "total"):
        files = {"members": folder / "members.csv", "market_caps": caps}
        built = ht.load(folder / "prices.parquet", **files, index_kind=kind).benchmark.returns
        gaps = (built - real.benchmark.returns).loc[:LAST_WITH_CAPS].dropna()
        print(f"| {kind} | {gaps.std() * 252**0.5:.2%} | {gaps.mean() * 252:+.2%} |")
    with_caps = ht.load(folder, market_caps=caps, trust_prices=True)
    starts = real.dates[real.dates.searchsorted(with_caps.index_weights.index[0]) :][:21:3]
    for stocks in (10, 30, 100, 400):
        errors = [
            [
                ht.track(market, stocks=stocks, start=start, end=LAST_WITH_CAPS, **FREE).summary()[
                    "tracking_error"
                ]
                for start in starts
            ]
            for market in (with_caps, real)
        ]
        print(f"| {stocks} | {np.mean(errors[0]):.2%} | {np.mean(errors[1]):.2%} |")


def kinds(markets: dict[str, ht.Market]) -> None:
    """Find the kind of each real index, and of the same with its stocks' dividends added."""
    for name, market in markets.items():
        traded = (market.close * market.volume).rolling(250, min_periods=1).median().shift()
        weights = traded if market.members is None else traded * market.members
        yields = market.history.table(market.history.dividend_yields)
        paid = (weights * yields.where(yields.abs() < 0.1)).sum(axis=1) / weights.sum(axis=1)
        cells = []
        for each in (market, against(market, market.benchmark.returns + paid)):
            found, doubt = each.benchmark.evidence, "?" * each.benchmark.kind_is_uncertain
            cells.append(f"{each.index_kind}{doubt}, {found.slope:.2f} ± {found.error:.2f}")
        print(f"| {name} | {' | '.join(cells)} |")


def funds(markets: dict[str, ht.Market]) -> dict[str, tuple[ht.Market, dict[str, float]]]:
    """Make benchmarks that are no fully invested mix of the stocks that may be held."""
    sp100, sp500 = markets["sp100"], markets["sp500"]
    index, returns = sp100.benchmark.returns, sp500.returns().where(sp500.members)
    bonds = np.random.default_rng(0).normal(0, 0.003, len(index)) - 0.05 * index
    sectors = returns.T.groupby(sp500.sectors).mean().T.loc["2013":].fillna(0)
    levels = (1 + sectors.drop(columns="Energy")).cumprod()
    others = returns[returns.columns.difference(sp100.tickers)[::12]].mean(axis=1)
    return {
        "60% S&P 100, 40% cash": (against(sp100, 0.6 * index), {"max_cash": 0.5}),
        "the same, without cash": (against(sp100, 0.6 * index), {}),
        "40% in simulated bonds": (against(sp100, 0.6 * index + 0.4 * bonds), {"max_cash": 0.5}),
        "1.3 times the S&P 100": (against(sp100, 1.3 * index), {}),
        "a fund of other stocks": (against(sp100, 0.95 * others), {"max_cash": 0.1}),
        "utilities": (against(sp100, sectors["Utilities"]), {}),
        "energy, by 4 other sectors": (
            against(ht.Market(levels, levels, levels), sectors["Energy"]),
            {"stocks": 4},
        ),
    }


def over_starts(market: ht.Market, **settings: object) -> pd.Series:
    """Average over seven start dates. With 10 stocks, the start alone moves an error by 2%."""
    starts = market.dates[250:271:3]
    backtests = (ht.track(market, start=start, **settings, **FREE) for start in starts)
    runs = pd.DataFrame(dict(backtest.summary()) for backtest in backtests)
    names = {"tracking_error": "error", "predicted_tracking_error": "predicted"}
    return runs[[*names, "turnover"]].rename(columns=names).mean()


def main(data: Path) -> None:
    """Print the tables of docs/benchmarks.md."""
    markets = {n: ht.load(data / n, trust_prices=True) for n in ("sp500", "sp100", "nifty50")}
    built_index(data, markets["sp500"])
    kinds(markets)
    for name, (market, settings) in funds(markets).items():
        ours = over_starts(market, **settings)
        best = min(over_starts(market, objective=rival, **settings).error for rival in RIVALS)
        cells = f"{ours.error:.2%} | {best:.2%} | {ours.error / ours.predicted:.2f}"
        print(f"| {name} | {cells} | {ours.turnover:.0%} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
