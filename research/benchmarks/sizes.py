"""Large portfolios, mandates and tax on sp500, beside a practitioner's script and ten stocks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht
from research.benchmarks.rivals import two_step_weights
from research.benchmarks.timing import Row, best_times
from research.views_study import momentum, planted

LIMITS = {"stocks": 200, "sector_deviation": 0.01, "max_turnover": 0.02, "max_weight": 0.08}


def run(data: Path) -> Iterator[Row]:
    """Time warm calls in Python."""
    market = ht.load(data / "sp500")

    def summary(strategy: object = "sparse", **settings: object) -> object:
        return ht.track(market, strategy, **settings).summary()

    carbon = np.random.default_rng(0).lognormal(4, 1, len(market.tickers))
    mandate = {
        "sector_deviation": 0.01,
        "max_active_weight": 0.005,
        "exposures": pd.DataFrame({"ticker": market.tickers, "carbon": carbon}),
        "exposure_bands": {"carbon": {"relative": (0, 0.7)}},
        "max_turnover": 0.05,
        "capital": 5e8,
        "max_participation": 0.1,
    }
    first = ht.rebalance(market, cash=1e6, as_of="2023-01-31", **LIMITS)
    account = {"holdings": first, "cash": first.cash, "as_of": "2023-04-28"}
    jobs = {
        "10 stocks": summary,
        **{f"{count} stocks": partial(summary, stocks=count) for count in (100, 200, 400)},
        "`target_error` of 1.5%": partial(summary, target_error=0.015),
        "150 stocks, five limits": partial(summary, stocks=150, **mandate),
        "`rebalance`, 200 stocks, three limits": partial(ht.rebalance, market, **account, **LIMITS),
    }
    times = best_times(*jobs.values(), repeats=3)
    for name, seconds in zip(jobs, times, strict=True):
        yield Row(name, seconds, note=f"{seconds / times[0]:.1f} times the 10-stock backtest")

    large = partial(summary, stocks=400)
    downside, variance = best_times(partial(large, objective="downside"), large, repeats=2)
    note = f"{downside / variance:.1f} times as long as `variance`"
    yield Row("400 stocks, `downside`", downside, note=note)

    free, scores = {"lag": 0, "cost_bps": 0}, []
    script = lambda: scores.append(summary(two_step_weights, **free))  # noqa: E731
    (theirs,), (ours,) = best_times(script, repeats=1), best_times(partial(summary, **free))
    note = (
        f"its error is {scores[0]['tracking_error']:.2%}, its turnover {scores[0]['turnover']:.0%}"
    )
    yield Row("10 stocks", ours, "two-step cvxpy script", theirs, note=note)

    views = {"expected_returns": momentum, "max_short": 0.3}
    forms = {"momentum": views, "momentum, with a budget": views | {"tracking_budget": 0.03}}
    forms["planted views, with a budget"] = forms["momentum, with a budget"] | {
        "expected_returns": planted(market, 0)
    }
    extended = (partial(summary, stocks=200, **settings) for settings in forms.values())
    plain, *times = best_times(partial(summary, stocks=200), *extended, repeats=3)
    for name, seconds in zip(forms, times, strict=True):
        note = f"{seconds / plain:.1f} times as long as without views and shorts"
        yield Row(f"200 stocks, 130/30, {name}", seconds, note=note)

    years = partial(summary, stocks=100, start=2018, end=2022)
    taxed, plain = best_times(partial(years, tax="us"), years, repeats=3)
    yield Row(
        "100 stocks, 5 years, `tax`", taxed, note=f"{taxed / plain:.1f} times as long as without"
    )
    yield many_lots(market)


def many_lots(market: ht.Market) -> Row:
    """Time a taxable account of 100 stocks, each bought on 20 dates."""
    last = market.dates[-1]
    tickers = ht.rebalance(market, cash=1e6, stocks=100, as_of=last).targets
    closes = market.close[tickers.index].bfill().iloc[-1300:-40:63]
    shares = np.ceil(2e5 * tickers / closes.iloc[-1])
    lots = (
        (closes * shares).stack().rename("cost").rename_axis(["acquired", "ticker"]).reset_index()
    )
    lots["shares"] = lots["ticker"].map(shares)
    job = partial(
        ht.rebalance,
        market,
        holdings=lots,
        cash=0,
        stocks=100,
        tax="us",
        as_of=last,
        recent_trades="none",
    )
    return Row(f"`rebalance`, {len(lots):,} lots, `tax`", *best_times(job, repeats=3))
