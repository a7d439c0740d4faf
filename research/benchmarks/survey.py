"""Every command and public function, once, on a small and a large market in three currencies.

No speed was tuned on these markets. `fetch` is left out, since its time is the vendor's. The models
in `hilotrack.signals` are timed by `forecasting` and `intervals`.
"""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import hilotrack as ht
from research.benchmarks.timing import Row, hilotrack
from research.views_study import momentum

Jobs = dict[str, Callable[[], object]]


class Size(NamedTuple):
    """A market's stocks and days, the stocks to hold, and the number of accounts."""

    stocks: int
    days: int
    held: int
    accounts: int


SIZES = {"small": Size(45, 640, 12, 4), "large": Size(1100, 2300, 220, 60)}


def write_market(size: Size, folder: Path) -> None:
    """Store a simulated market as a user would have it: in local prices, with exchange rates."""
    market = ht.simulate_market(size.stocks, size.days, 2801, ["USD", "CAD", "AUD"])
    (folder / "prices").mkdir(parents=True)
    rates = pd.DataFrame(market.history.rates.T, market.dates, market.tickers)
    fields = {"high": market.high / rates, "low": market.low / rates, "close": market.close}
    prices = pd.concat(fields | {"volume": market.volume}, axis=1).stack().dropna()
    prices = prices.rename_axis(["date", "ticker"]).reset_index()
    prices["currency"] = prices["ticker"].map(market.history.groups["currency"])
    prices.to_parquet(folder / "prices" / "prices.parquet")
    market.index.to_csv(folder / "prices" / "index.csv")
    market.sectors.to_csv(folder / "prices" / "sectors.csv")
    plausible = 0.72 * market.fx / market.fx.mean()  # or else the rates would seem inverted
    plausible.add_suffix("USD").to_csv(folder / "prices" / "fx.csv")


def factor_model(market: ht.Market) -> ht.FactorModel:
    """Give each stock its sector as its one factor."""
    exposures = pd.get_dummies(market.sectors, dtype=float)
    covariance = 1e-4 * (np.eye(exposures.shape[1]) / 2 + 1)
    covariance = pd.DataFrame(covariance, exposures.columns, exposures.columns)
    return ht.FactorModel(exposures, covariance, pd.Series(2e-4, market.tickers))


def backtests(market: ht.Market, size: Size, folder: Path) -> Jobs:
    """Return the functions that replay a market, and those on their results."""
    track = partial(ht.track, market, stocks=size.held)
    views = {"expected_returns": momentum, "max_short": 0.3}
    limits = {"sector_deviation": 0.02, "max_turnover": 0.05, "max_active_weight": 3 / size.held}
    settings: dict[str, dict[str, Any]] = {
        "": {},
        ", `interval-lasso`": {"strategy": "interval-lasso"},
        ", `interval-te`": {"strategy": "interval-te"},
        ", `huber`": {"objective": "huber"},
        ", limits": limits,
        ", whole shares and limits": limits | {"capital": 2e4 * size.held},
        ", tax": {"tax": "us"},
        ", views and shorts": views,
        ", views, shorts and a budget": views | {"tracking_budget": 0.04},
        ", `target_error`": {"target_error": 0.08 / size.held**0.5},
        ", a volatility target": {"volatility_target": 0.1},
        ", a factor model": {"risk_model": factor_model(market)},
        ", daily for a year": {"hold": 1, "start": market.dates[-253]},
    }
    jobs: Jobs = {f"`track`{name}": partial(track, **each) for name, each in settings.items()}
    result, grid = track(), {"stocks": [size.held // 2, size.held], "train": [125, 250]}
    swept, returns = ht.sweep(market, grid), market.returns().iloc[-250:].dropna(axis=1)
    index_returns = market.benchmark.returns.iloc[-250:]
    return jobs | {
        "`Backtest.tables`": result.tables,
        "`Backtest.portfolio`": lambda: result.portfolio,
        "`Backtest.plot`": result.plot,
        "`with_index`": lambda: ht.with_index(result.portfolio, market.index).tracking(),
        "`save`": partial(ht.save, result, folder / "saved"),
        "`open_result`": partial(ht.open_result, folder / "saved"),
        "`explain`": lambda: ht.explain(market, result.weights).tables(),
        "`compare`": partial(ht.compare, market, ["sparse", "point-lasso"], stocks=size.held),
        "`sweep`": partial(ht.sweep, market, grid),
        "`Sweep.walk_forward`": swept.walk_forward,
        "`IndexTracker.fit`": partial(ht.IndexTracker(size.held).fit, returns, index_returns),
        "`tracking_figures`": partial(ht.tracking_figures, returns, index_returns),
    }


def accounts(market: ht.Market, size: Size, folder: Path) -> Jobs:
    """Return the functions for real accounts. They are to run in their order."""
    opened, today = market.dates[-300], market.dates[-1]
    names, cash = [f"A{n}" for n in range(size.accounts)], 2e4 * size.held
    table = pd.DataFrame({"account": names, "stocks": size.held, "tax": "us"})
    book = ht.Book(folder / "clients.book")
    first = ht.rebalance(market, cash=cash, stocks=size.held, as_of=opened, tax="us")
    rebalance = partial(ht.rebalance, market, stocks=size.held, as_of=today)
    opening = first.tables()["transactions"].drop(columns=["account", "id"], errors="ignore")
    rows = pd.concat([opening.assign(account=name) for name in names], ignore_index=True)
    rows.to_csv(folder / "history.csv", index=False)
    table.to_csv(folder / "accounts.csv", index=False)
    taxed = {"tax": "us", "recent_trades": "none"}
    states = "accounts", "holdings", "cash", "lots", "realised"
    lists = "mandates", "transactions", "orders", "open_orders"
    positions = first.holdings.reset_index()
    positions.to_csv(folder / "positions.csv", index=False)
    return {
        "`rebalance`, tax": lambda: rebalance(holdings=first, **taxed).tables(),
        "`rebalance`, views and shorts": partial(
            rebalance, cash=cash, expected_returns=momentum, max_short=0.3
        ),
        "`rebalance_accounts`, a table": partial(
            ht.rebalance_accounts, market, table.assign(cash=cash), as_of=today
        ),
        "`Book.set_accounts`": partial(book.set_accounts, table),
        "`Book.add`": partial(book.add, rows),
        "`rebalance_accounts`, a book": partial(ht.rebalance_accounts, market, book, as_of=today),
        **{f"`Book.{name}`": getattr(book, name) for name in (*states, *lists)},
        "`Book.cancel`": book.cancel,
        "`Book.propose`": partial(book.propose, market),
        "`Book.reconcile`": partial(book.reconcile, positions, names[0], date=today),
        "`Book.statement`": lambda: book.statement(market, names[0]).tables(),
        "`Book.reverse`": lambda: book.reverse(
            book.transactions(names[0])["id"].iloc[-1], names[0]
        ),
    }


def forecasts(size: Size) -> Jobs:
    """Return the forecasts, on the built-in series. A large size starts them earlier."""
    start = 2022 - size.days // 250 * 2
    months = pd.date_range("1950-01-31", periods=size.days // 3, freq="ME")
    noise = pd.DataFrame(np.random.default_rng(2801).normal(size=(len(months), 8)), months)
    noise = noise.add_prefix("x")
    return {
        "`forecast_premium`": partial(ht.forecast_premium, start=start - 4),
        "`forecast_volatility`": partial(ht.forecast_volatility, start=max(start - 4, 2010)),
        "`forecast_interval`": partial(ht.forecast_interval, start=start - 4),
        "`walk_forward`": partial(ht.walk_forward, Ridge(), noise, noise["x0"]),
    }


def commands(market: ht.Market, size: Size, folder: Path) -> Jobs:
    """Return whole processes. They use the files that `accounts` has written."""
    prices, today = [folder / "prices", "--currency", "USD"], f"{market.dates[-1]:%Y-%m-%d}"
    held, book = ["--stocks", size.held], ["book", folder / "other.book"]
    one, start = ["--account", "A0"], ["--start", 2018 - size.days // 250]
    with_output = {
        "check": ["check", *prices],
        "backtest": ["backtest", *prices, *held],
        "compare": ["compare", *prices, *held],
        "sweep": ["sweep", *prices, *held, "--cost-bps", "0,5,20"],
        "rebalance": ["rebalance", *prices, *held, "--cash", 1e7, "--as-of", today],
        **{f"forecast {x}": ["forecast", x, *start] for x in ("premium", "volatility", "interval")},
    }
    lines = {name: [*line, "--out", folder / name] for name, line in with_output.items()}
    lines |= {
        "book accounts": [*book, "accounts", folder / "accounts.csv"],
        "book add": [*book, "add", folder / "history.csv"],
        "rebalance --book": [
            *("rebalance", *prices, "--book", book[1], "--as-of", today, "--out", folder / "plan")
        ],
        **{f"book {name}": [*book, name] for name in ("show", "export", "orders")},
        "book cancel": [*book, "cancel", *one],
        "book propose": [*book, "propose", *prices],
        "book reconcile": [*book, "reconcile", folder / "positions.csv", *one],
        "book statement": [*book, "statement", *prices, *one, "--out", folder / "statement"],
    }
    return {f"`hilotrack {name}`": partial(_run_command, line) for name, line in lines.items()}


def _run_command(arguments: list[object]) -> None:
    subprocess.run([*map(str, hilotrack(*arguments))], check=True, capture_output=True)


def seconds_of(size: Size) -> Iterator[tuple[str, float]]:
    """Time each job once."""
    with TemporaryDirectory() as name:
        write_market(size, folder := Path(name))
        load = partial(ht.load, folder / "prices", currency="USD")
        market = load()
        jobs: Jobs = {
            "`simulate_market`": partial(ht.simulate_market, size.stocks, size.days),
            "`load`": load,
            "`check`": partial(ht.check, folder / "prices", currency="USD"),
        }
        jobs |= backtests(market, size, folder) | accounts(market, size, folder)
        for work, job in (jobs | forecasts(size) | commands(market, size, folder)).items():
            start = time.perf_counter()
            job()
            yield work, time.perf_counter() - start


def run(data: Path) -> Iterator[Row]:
    """Run the small size twice, so that its times are without imports and compilation."""
    dict(seconds_of(SIZES["small"]))
    small = dict(seconds_of(SIZES["small"]))
    for work, seconds in seconds_of(SIZES["large"]):
        yield Row(work, seconds, note=f"{small[work]:.2g} s on the small input")
