"""Plant splits and unit errors in real prices, and count how many the checks stop at.

    python -m research.planted_errors DATA [--market sp500] [--rounds 2] [--seed 0]

Each round plants one error in every stock, on a day drawn at random from its history. A false
stop is a problem anywhere else, or in the untouched data.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import hilotrack as ht

PRICES = ["open", "high", "low", "close", "adj_close"]
# The factor that the price is divided by, and for how many days (None: from then on).
ERRORS = {
    "3-for-2": (1.5, None),
    "2-for-1": (2, None),
    "3-for-1": (3, None),
    "10-for-1": (10, None),
    "1-for-2": (1 / 2, None),
    "1-for-10": (1 / 10, None),
    "100 times, for a day": (1 / 100, 1),
    "a hundredth, from then on": (100, None),
}
VIEWS = {
    "Bars and volume": [*PRICES, "volume"],
    "Bars": PRICES,
    "Closes": ["adj_close"],
}


def plant(
    prices: pd.DataFrame, ratio: float, days: int | None, random: np.random.Generator
) -> tuple[pd.DataFrame, set, set]:
    """Give the damaged prices, where each error starts, and where it ends."""
    by_stock = prices.groupby("ticker", sort=False)
    sizes = by_stock.size().to_numpy()
    since = by_stock.cumcount().to_numpy() - np.repeat(random.integers(1, sizes), sizes)
    factor = np.where((since >= 0) & (since < (days or np.inf)), ratio, 1.0)
    damaged = prices.assign(**{name: prices[name] / factor for name in PRICES})
    if 1 / 100 < ratio < 100:  # a split changes the number of shares; a unit does not
        damaged["volume"] = prices["volume"] * factor
    return damaged, places(prices[since == 0]), places(prices[since == days])


def places(rows: pd.DataFrame) -> set:
    """Give the ticker and date of each row."""
    return set(zip(rows["ticker"], rows["date"], strict=True))


def stops(prices: pd.DataFrame, columns: list[str], index: Path) -> set:
    """Give the places at which a run would stop."""
    return places(ht.check(prices[["date", "ticker", *columns]], index).problems)


def main() -> None:
    """Print a Markdown table of the shares caught."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--market", default="sp500")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder = arguments.data / arguments.market
    prices, index = pd.read_parquet(folder / "prices.parquet"), folder / "index.csv"
    random = np.random.default_rng(arguments.seed)

    false = {view: stops(prices, columns, index) for view, columns in VIEWS.items()}
    untouched = [len(found) for found in false.values()]
    print(f"{arguments.rounds * prices['ticker'].nunique():,} errors of each kind\n")
    print(f"| Planted | {' | '.join(VIEWS)} |\n|---|{'---:|' * len(VIEWS)}")
    for name, (ratio, days) in ERRORS.items():
        caught: dict[str, list[bool]] = {view: [] for view in VIEWS}
        for _ in range(arguments.rounds):
            damaged, starts, ends = plant(prices, ratio, days, random)
            for view, columns in VIEWS.items():
                found = stops(damaged, columns, index)
                caught[view] += [start in found for start in starts]
                false[view] |= found - starts - ends
        shares = " | ".join(f"{np.mean(hits):.1%}" for hits in caught.values())
        print(f"| {name} | {shares} |", flush=True)
    print(f"| False stops, untouched data | {' | '.join(map(str, untouched))} |")
    print(f"| False stops, all rounds | {' | '.join(str(len(f)) for f in false.values())} |")


if __name__ == "__main__":
    main()
