"""Many accounts of 100 stocks on sp500, as whole processes that read and write their files."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, hilotrack, process, python

PLANNING = """
import os
import hilotrack as ht
market = ht.load({prices!r})
os.chdir({folder!r})
book = ht.Book("copy.book")
result = ht.rebalance_accounts(market, book, requests="requests.csv", as_of={today!r})
assert not result.summary()["failed"]
result.orders.to_csv("all_orders.csv", index=False)
"""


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


def write_book(market: ht.Market, folder: Path) -> None:
    """Put the accounts of `write_accounts` in a book, with the day's requests beside it."""
    table, lots = pd.read_csv(folder / "accounts.csv"), pd.read_csv(folder / "holdings.csv")
    today, bought = market.dates[-1], market.dates[-400]
    book, requests = ht.Book(folder / "clients.book"), ["deposit", "withdraw", "mode"]
    book.set_accounts(table.drop(columns=["cash", *requests]).assign(stocks=100))
    costs = lots["ticker"].map(market.close.bfill().loc[bought]) * lots["shares"]
    lots = lots.assign(date=today, type="transfer_in", acquired=bought, cost=costs.round(2))
    cash = table[["account"]].assign(date=bought, type="deposit", amount=table["cash"] + 1)
    book.add(pd.concat([cash, lots], ignore_index=True))
    table[["account", *requests]].to_csv(folder / "requests.csv", index=False)


def from_a_book(data: Path, market: ht.Market) -> Iterator[Row]:
    """Time 1,000 accounts with only their order file, and with a folder for each as well."""
    with TemporaryDirectory() as name:
        folder, today = Path(name), f"{market.dates[-1]:%Y-%m-%d}"
        write_accounts(market, 1000, folder)
        write_book(market, folder)
        script = python(PLANNING.format(prices=str(data / "sp500"), folder=name, today=today))
        command = hilotrack("rebalance", data / "sp500", "--book", folder / "copy.book")
        command += ["--accounts", folder / "requests.csv", "--as-of", today]
        command += ["--order-format", "ibkr", "--jobs", 2, "--out"]
        forms = {"in Python, one job": lambda: script}
        forms["`--jobs 2`, with 1,000 folders"] = lambda: [*command, mkdtemp(dir=folder)]
        for form, line in forms.items():
            ours, theirs = [], []
            for _ in range(3):
                shutil.copy(folder / "clients.book", folder / "copy.book")
                ours.append(process(line()))
                theirs.append(process(python("import vectorbt"))[0])
            (seconds, peak), yardstick = min(ours), min(theirs)
            note = f"{seconds / yardstick:.1f} times the import"
            yield Row(f"a book of 1,000, {form}", seconds, "the import", yardstick, peak, note)


def run(data: Path) -> Iterator[Row]:
    """Time a book, and then a table of accounts, which is run a second time too."""
    market = ht.load(data / "sp500")
    yield from from_a_book(data, market)
    with TemporaryDirectory() as name:
        folder = Path(name)
        command = hilotrack("rebalance", data / "sp500", *write_accounts(market, 1000, folder))
        command += ["--jobs", 2, "--out", folder / "orders"]
        seconds, peak = process(command)
        yield Row("a table of 1,000, `--jobs 2`", seconds, peak_mb=peak)
        yield Row("the same again, with nothing left to do", process(command)[0])
