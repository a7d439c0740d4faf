"""Many accounts of 100 stocks on sp500, as whole processes that read and write their files."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, hilotrack, process, python


def write_accounts(market: ht.Market, count: int, folder: Path) -> list[object]:
    """Invent accounts that were last traded in different months, and give the command's options."""
    random, closes = np.random.default_rng(0), market.close.ffill().iloc[-1]
    past = ht.track(market, stocks=100, start=market.dates[-260]).weights
    members, accounts, lots = market.window().tickers, [], []
    for name in (f"A{number:05}" for number in range(count)):
        weights = past.iloc[random.integers(len(past))].loc[lambda each: each > 0]
        value = 3e5 * 10 ** random.random()
        shares = np.ceil(value * weights * random.lognormal(0, 0.1, len(weights)) / closes).dropna()
        lots.append(pd.DataFrame({"account": name, "shares": shares, "price": closes}).dropna())
        flow = random.choice(["deposit", "withdraw", "none"])
        accounts.append(
            {
                "account": name,
                "cash": round(0.01 * value * random.random(), 2),
                flow: round(0.1 * value * random.random(), 2),
                "mode": "cash-only" if flow != "none" and random.random() < 0.3 else "",
                "never_hold": ";".join(random.choice(members, random.integers(4), replace=False)),
                "never_sell": random.choice(shares.index) if random.random() < 0.2 else "",
            }
        )
        if accounts[-1]["never_sell"] in accounts[-1]["never_hold"].split(";"):
            accounts[-1]["never_sell"] = ""
    table = pd.DataFrame(accounts).drop(columns="none", errors="ignore")
    table.to_csv(folder / "accounts.csv", index=False)
    pd.concat(lots).rename_axis("ticker").to_csv(folder / "holdings.csv")
    files = ["--accounts", folder / "accounts.csv", "--holdings", folder / "holdings.csv"]
    return [*files, "--stocks", 100, "--as-of", f"{market.dates[-1]:%Y-%m-%d}"]


def write_book(market: ht.Market, folder: Path, tax: str) -> None:
    """Put the accounts of `write_accounts` in a book, with the day's requests beside it."""
    table, lots = pd.read_csv(folder / "accounts.csv"), pd.read_csv(folder / "holdings.csv")
    today, bought = market.dates[-1], market.dates[-400]
    book, requests = ht.Book(folder / "clients.book"), ["deposit", "withdraw", "mode"]
    book.set_accounts(table.drop(columns=["cash", *requests]).assign(stocks=100, tax=tax))
    costs = lots["ticker"].map(market.close.bfill().loc[bought]) * lots["shares"]
    lots = lots.assign(date=today, type="transfer_in", acquired=bought, cost=costs.round(2))
    cash = table[["account"]].assign(date=bought, type="deposit", amount=table["cash"] + 1)
    book.add(pd.concat([cash, lots], ignore_index=True))
    table[["account", *requests]].to_csv(folder / "requests.csv", index=False)


def from_a_book(data: Path, market: ht.Market, tax: str) -> Iterator[Row]:
    """Time 1,000 accounts, each with its folder, and one order file for a broker."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_accounts(market, 1000, folder)
        write_book(market, folder, tax)
        options = ["--accounts", folder / "requests.csv", "--order-format", "ibkr"]
        options += ["--as-of", f"{market.dates[-1]:%Y-%m-%d}"]
        options += ["--recent-trades", "none"] if tax != "none" else []
        for jobs in (1, 2):
            book = shutil.copy(folder / "clients.book", folder / f"{jobs}.book")
            more = ["--book", book, "--jobs", jobs, "--out", folder / str(jobs)]
            seconds, peak = process(hilotrack("rebalance", data / "sp500", *options, *more))
            yardstick = min(process(python("import vectorbt"))[0] for _ in range(3))
            work = f"1,000 accounts from a book, tax {tax}, `--jobs {jobs}`"
            note = f"{seconds / yardstick:.1f} times the import"
            yield Row(work, seconds, "`import vectorbt`", yardstick, peak, note)


def run(data: Path) -> Iterator[Row]:
    """Time a book, three sizes of a table, and 1,000 accounts on one process and once more."""
    market = ht.load(data / "sp500")
    for tax in ("none", "us"):
        yield from from_a_book(data, market, tax)
    for count in (250, 1000, 2000):
        with TemporaryDirectory() as name:
            folder = Path(name)
            command = hilotrack("rebalance", data / "sp500", *write_accounts(market, count, folder))
            both = [*command, "--jobs", 2, "--out", folder / "two"]
            seconds, peak = process(both)
            note = "the peak is that of the largest process"
            yield Row(f"{count:,} accounts, `--jobs 2`", seconds, peak_mb=peak, note=note)
            if count == 1000:
                yield Row("the same again, with nothing left to do", process(both)[0])
                seconds, peak = process([*command, "--out", folder / "one"])
                yield Row("1,000 accounts, one job", seconds, peak_mb=peak)
