from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import hilotrack as ht
from hilotrack.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small():
    """Thirty stocks with sectors, entries and exits."""
    return ht.simulate_market(stocks=30, days=400, seed=1)


@pytest.fixture(scope="session")
def market_of():
    """Build a market from closes alone, without the checks on loading."""

    def build(close, index=None, **fields):
        if not isinstance(close, pd.DataFrame):
            dates = pd.bdate_range("2020-01-01", periods=len(close), unit="us")
            close = pd.DataFrame(close, dates, [f"T{n:02}" for n in range(close.shape[1])])
        if index is None:
            index = 100 * (1 + close.ffill().pct_change().mean(axis=1).fillna(0)).cumprod()
        level = pd.DataFrame({"close": np.asarray(index)}, close.index)
        return replace(ht.Market(close, close, level), **fields)

    return build


@pytest.fixture(scope="session")
def random_prices():
    def draw(seed, days=120, stocks=6):
        random = np.random.default_rng(seed)
        moves = 0.01 * (random.normal(size=(days, 1)) + random.normal(size=(days, stocks)))
        return random.uniform(20, 200, stocks) * np.exp(moves.cumsum(axis=0))

    return draw


@pytest.fixture(scope="session")
def market_files(tmp_path_factory, small):
    """The command-line arguments that load `small` from files."""
    folder = tmp_path_factory.mktemp("market")
    fields = {name: getattr(small, name).stack() for name in ("open", "high", "low", "close")}
    pd.DataFrame(fields).dropna().reset_index().to_csv(folder / "prices.csv", index=False)
    small.index.to_csv(folder / "index.csv")
    return [folder / "prices.csv", "--index", folder / "index.csv"]


@pytest.fixture
def hilotrack():
    """Run the program, and check its exit status."""

    def run(*arguments, status=0):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return run


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write
