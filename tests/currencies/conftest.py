from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht

PLACES = {"DE": "EUR", "L": "GBp", "SW": "CHF"}


class World(NamedTuple):
    """Three exchanges, as a vendor gives them: London in pence, and no rows on holidays."""

    prices: pd.DataFrame
    rates: pd.DataFrame
    holidays: dict

    def load(self, prices=None, **options):
        usual = {"fx": self.rates, "currency": "EUR", "index_weights": "equal"}
        return ht.load(self.prices if prices is None else prices, **usual | options)

    def wide(self, field):
        """Local prices in whole currency units, carried over holidays."""
        table = self.prices.pivot(index="date", columns="ticker", values=field).ffill()
        return table / [100 if ticker.endswith(".L") else 1 for ticker in table]

    def euros(self):
        """What a unit of each stock's currency is worth."""
        close = self.wide("close")
        codes = [PLACES[ticker.split(".")[1]].upper() for ticker in close]
        return (1 / self.rates.assign(EUR=1.0)[codes]).set_axis(close.columns, axis=1)


@pytest.fixture(scope="session")
def world():
    random, dates = np.random.default_rng(3), pd.bdate_range("2021-01-04", periods=300, unit="us")
    moves = 0.004 * random.normal(size=(300, 2)).cumsum(axis=0)
    rates = pd.DataFrame([0.85, 1.2] * np.exp(moves), dates, ["GBP", "CHF"]).round(5)
    holidays = {"DE": dates[[30, 121, 200]], "L": dates[[45, 101, 141, 142]], "SW": dates[[161]]}
    common, tables = 0.008 * random.normal(size=300), []
    for number in range(18):
        place = list(PLACES)[number % 3]
        days = ~dates.isin(holidays[place])
        close = 40 * np.exp((common + 0.01 * random.normal(size=300)).cumsum()[days])
        close = close.round(2) * (100 if place == "L" else 1)
        paid = np.where(np.arange(len(close)) % 60 == 7 + number, 0.01, 0)
        growth = close[1:] / close[:-1] + paid[1:]
        tables.append(
            pd.DataFrame({"date": dates[days], "close": close, "currency": PLACES[place]}).assign(
                ticker=f"S{number:02}.{place}", adj_close=close[0] * np.append(1, growth).cumprod()
            )
        )
    return World(pd.concat(tables, ignore_index=True), rates.rename_axis("date"), holidays)


@pytest.fixture(scope="session")
def market(world):
    return world.load()
