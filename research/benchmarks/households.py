"""One owner's taxed accounts after a fall, two weeks after each has added to half its stocks."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd

import hilotrack as ht
from research.benchmarks.timing import Row, best_times

OPENED, TOPPED_UP, TODAY = "2022-01-03", "2022-06-01", "2022-06-16"
MANDATE = {"owner": "Ann", "tax": "us", "stocks": 40}
SIZES = (10, 40, 160)


def purchases(market: ht.Market, names: list[str]) -> pd.DataFrame:
    """Give every account the same past."""
    first = ht.rebalance(market, cash=1e6, stocks=40, as_of=OPENED).orders
    first = first[["ticker", "side", "shares", "price"]].assign(date=OPENED)
    second = first.iloc[::2].assign(date=TOPPED_UP, shares=lambda half: half["shares"] // 10 + 1)
    second["price"] = market.close.loc[TOPPED_UP, second["ticker"]].to_numpy()
    rows = pd.concat([first, second])
    return pd.concat([rows.assign(account=name) for name in names], ignore_index=True)


def _checked(result: ht.Rebalances) -> None:
    if result.summary()["failed"]:
        raise RuntimeError(result.accounts["error"].max())


def from_a_book(market: ht.Market, names: list[str], folder: Path) -> Callable[[], None]:
    """Return the work of planning a book, with a folder for each account."""
    book = ht.Book(Path(mkdtemp(dir=folder)) / "clients.book")
    book.set_accounts(pd.DataFrame({"account": names, **MANDATE}))
    deposits = pd.DataFrame({"account": names, "date": OPENED, "side": "deposit", "amount": 1.1e6})
    book.add(pd.concat([deposits, purchases(market, names)], ignore_index=True))

    def plan() -> None:
        _checked(ht.rebalance_accounts(market, book, as_of=TODAY, out=mkdtemp(dir=folder)))
        book.cancel()

    return plan


def from_a_table(market: ht.Market, names: list[str], folder: Path) -> Callable[[], None]:
    """Return the same work, for a table of accounts and their lots."""
    accounts = pd.DataFrame({"account": names, "cash": 5e4, **MANDATE})
    lots = purchases(market, names).rename(columns={"date": "acquired"})
    lots = lots.assign(cost=lots["shares"] * lots["price"]).drop(columns=["side", "price"])
    given = {"holdings": lots, "recent_trades": "none", "as_of": TODAY}
    return lambda: _checked(
        ht.rebalance_accounts(market, accounts, out=mkdtemp(dir=folder), **given)
    )


def run(data: Path) -> Iterator[Row]:
    """Time three sizes of household on sp100."""
    market = ht.load(data / "sp100")
    for source, work in {"a book": from_a_book, "a table": from_a_table}.items():
        with TemporaryDirectory() as folder:
            jobs = [work(market, [f"A{n}" for n in range(size)], Path(folder)) for size in SIZES]
            times = best_times(*jobs, repeats=3)
        for size, seconds in zip(SIZES, times, strict=True):
            note = f"{seconds / times[0]:.1f} times as long as {SIZES[0]}"
            yield Row(f"{size} taxed accounts of one owner, from {source}", seconds, note=note)
