import numpy as np
import pandas as pd
import pytest

from hilotrack.market import load, simulate_market


class Sample:
    """A small clean market as a user would have it, to be damaged by a test."""

    def __init__(self, market):
        fields = {name: getattr(market, name) for name in ("open", "high", "low", "close")}
        prices = pd.concat(fields, axis=1).stack("ticker").dropna().round(4).reset_index()
        prices["volume"] = np.random.default_rng(0).integers(80_000, 120_000, len(prices))
        self.prices = prices.astype({"volume": float})
        self.index = market.index.round(4)
        self.dates = market.dates

    def rows(self, ticker, start, days=None):
        dates = self.dates[start:][:days]
        return (self.prices["ticker"] == ticker) & self.prices["date"].isin(dates)

    def scale(self, ticker, start, factor, days=None, fields=("open", "high", "low", "close")):
        self.prices.loc[self.rows(ticker, start, days), list(fields)] *= factor

    def set(self, ticker, start, days=1, **values):
        for name, value in values.items():
            self.prices.loc[self.rows(ticker, start, days), name] = value

    def bar(self, ticker, day):
        return self.prices[self.rows(ticker, day, 1)].iloc[0]

    def keep(self, *fields):
        self.prices = self.prices[["date", "ticker", *fields]]

    def wide(self, field="close"):
        return self.prices.pivot(index="date", columns="ticker", values=field)

    def load(self, **options):
        return load(self.prices, self.index, **options)


@pytest.fixture(scope="session")
def new_sample():
    market = simulate_market(stocks=6, days=300, seed=1)
    return lambda: Sample(market)


@pytest.fixture
def sample(new_sample):
    return new_sample()


@pytest.fixture(scope="session")
def assert_same():
    def compare(market, expected, fields=("close", "adjusted", "open", "high", "low", "index")):
        for name in fields:
            pd.testing.assert_frame_equal(
                getattr(market, name), getattr(expected, name), rtol=1e-12, atol=0
            )

    return compare
