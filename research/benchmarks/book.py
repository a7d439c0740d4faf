"""A book of invented, taxed accounts: importing it, and replaying it into states."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, best_times, hilotrack, process

_HELD, _DAYS = 100, 2500


class Size(NamedTuple):
    """The size of a book. `each` is the number of an account's transactions."""

    accounts: int
    each: int
    owners: int
    stocks: int = 500


def history(accounts: int, each: int, market_size: int) -> pd.DataFrame:
    """Invent ten years of trades and dividends. Half of the sales name their lot.

    Trades come at random times, so many losses are washed, which is the ledger's slowest work.
    """
    random, dates = np.random.default_rng(0), pd.bdate_range("2015-01-01", periods=_DAYS)
    returns = random.normal(0, 0.02, (_DAYS, market_size))
    prices = (50 * np.exp(returns.cumsum(axis=0)) + 1).round(2)
    purchases, sales = int(0.4 * each), int(0.3 * each)
    tables = []
    for number in range(accounts):
        stocks = random.choice(random.choice(market_size, _HELD, replace=False), purchases)
        bought, shares = (
            random.integers(_DAYS - 1, size=purchases),
            random.integers(2, 200, purchases),
        )
        later = random.integers(bought + 1, _DAYS)
        sold = slice(sales)
        paying = slice(sales + purchases - each, None)
        parts = {
            "buy": (bought, stocks, shares),
            "sell": (later[sold], stocks[sold], shares[sold] // random.integers(1, 3, sales)),
            "dividend": (later[paying], stocks[paying], shares[paying]),
        }
        for kind, (days, which, counts) in parts.items():
            cells = {"date": dates[days], "account": f"A{number:04}", "type": kind, "ticker": which}
            if kind == "dividend":
                cells["amount"] = (0.005 * counts * prices[days, which]).round(2)
            else:
                cells |= {"shares": counts, "price": prices[days, which], "fee": 1.0}
            if kind == "sell":
                cells["acquired"] = dates[bought[sold]].where(which % 2 == 0)
            tables.append(pd.DataFrame(cells))
    table = pd.concat(tables, ignore_index=True).sort_values("date", kind="stable")
    return table.assign(ticker="S" + table["ticker"].astype(str))


def _rows(size: Size, folder: Path) -> Iterator[Row]:
    accounts, each, owners, stocks = size
    path, numbers = folder / "clients.book", np.arange(accounts)
    names = [f"A{number:04}" for number in numbers]
    ht.Book(path).set_accounts(
        pd.DataFrame({"account": names, "owner": numbers % owners + 1, "tax": "us"})
    )
    history(accounts, each, stocks).to_csv(folder / "history.csv", index=False)
    work = f"{accounts:,} accounts of {owners:,} owner(s), {accounts * each:,} transactions"
    work += f" in {stocks:,} stocks: `book add`"
    seconds, peak = process(hilotrack("book", path, "add", folder / "history.csv"))
    yield Row(work, seconds, peak_mb=peak, note=f"{path.stat().st_size:,} bytes")
    every, one = best_times(
        lambda: ht.Book(path).accounts(), lambda: ht.Book(path).lots(names[-1]), repeats=3
    )
    losses = ht.Book(path).realised().query("gain < 0")
    washed = losses["disallowed"].sum() / -losses["gain"].sum()
    note = f"{1e6 * every / accounts / each:.1f} µs a transaction, {washed:.0%} of losses washed"
    yield Row("all states", every, note=note)
    yield Row("one account's lots", one)


def run(data: Path) -> Iterator[Row]:
    """Vary the number of accounts, the length of their histories, and the accounts of one owner."""
    sizes = [Size(250, 2000, 250), Size(1000, 2000, 1000), Size(60, 8000, 60)]
    # The market grows with the accounts, so that as many of their losses are washed.
    sizes += [Size(count, 2000, 1, stocks=50 * count) for count in (10, 40, 160)]
    # The same number of trades in the same market, spread over ever more accounts.
    sizes += [Size(count, 320_000 // count, 1) for count in (40, 160, 640)]
    for size in sizes:
        with TemporaryDirectory() as folder:
            yield from _rows(size, Path(folder))
