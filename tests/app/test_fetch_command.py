"""`fetch`, against a fake of the two yfinance calls that it makes."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hilotrack as ht
from hilotrack.cli import main

ZONE = "Asia/Tokyo"


class Yahoo:
    def __init__(self):
        market = ht.simulate_market(stocks=3, days=60)
        self.closes = market.close.assign(**{"^IDX": market.index["close"]})
        self.days, self.factor, self.broken = 40, 1.0, {}
        self.session_end = pd.Timestamp("2000-01-01", tz=ZONE)

    def Ticker(self, ticker):
        def history(*, start, interval, auto_adjust, actions):
            assert (interval, auto_adjust, actions) == ("1d", False, True)
            close = self.closes.get(ticker, self.closes["S1"][:0])[: self.days][start:]
            bars = {"Open": close, "High": close * 1.01, "Low": close * 0.99, "Close": close}
            table = pd.DataFrame(bars | {"Adj Close": close * self.factor, "Volume": 100})
            table["Dividends"] = table["Stock Splits"] = 0.0
            return self.broken.get(ticker, lambda table: table)(table.tz_localize(ZONE))

        metadata = {"currentTradingPeriod": {"regular": {"end": self.session_end}}}
        return SimpleNamespace(history=history, get_history_metadata=lambda: metadata)


@pytest.fixture
def yahoo(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "yfinance", fake := Yahoo())
    return fake


def run(*arguments):
    return CliRunner().invoke(main, ["fetch", *arguments, "--out", "data"])


def first(*tickers):
    return run(*tickers, "--index", "^IDX", "--start", "2024-01-01")


def rate_limited(_):
    raise ConnectionError("Too many requests")


def test_the_folder_loads_without_an_index_option(yahoo):
    assert first("s1", "S2,S3").exit_code == 0
    for market in (ht.load("data"), ht.load("data", "^IDX")):
        assert market.close.equals(yahoo.closes[["S1", "S2", "S3"]][:40])
        assert market.index["close"].tolist() == yahoo.closes["^IDX"][:40].tolist()


def test_an_update_replaces_the_whole_adjusted_history(yahoo):
    first("S1", "S2")
    yahoo.days, yahoo.factor = 60, 0.9
    assert run("S3", "--start", "2024-12-01").exit_code == 0
    np.testing.assert_allclose(ht.load("data").adjusted, yahoo.closes[["S1", "S2", "S3"]] * 0.9)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (rate_limited, "Too many requests"),
        (lambda table: table[:0], "no prices"),
        (lambda table: table * np.nan, "no prices"),
        (lambda table: table[-25:], "lacks 35 of the saved days"),
    ],
)
def test_a_failed_ticker_is_named_and_keeps_its_file(yahoo, tmp_path, fault, reason):
    first("S1", "S2")
    before = (tmp_path / "data/S2.csv").read_bytes()
    yahoo.days, yahoo.broken = 60, {"S2": fault}
    result = run()
    assert result.exit_code == 1
    assert "S2: " in result.stderr
    assert reason in result.stderr
    assert (tmp_path / "data/S2.csv").read_bytes() == before
    assert ht.load("data").close.count().tolist() == [60, 40]


def test_nothing_is_written_without_an_index_or_any_stock(yahoo, tmp_path):
    assert first("TYPO").exit_code == 1
    yahoo.broken = {"^IDX": rate_limited}
    assert first("S1").exit_code == 1
    assert "needs --index" in run("S1").stderr
    assert "not a date" in run("S1", "--index", "^IDX", "--start", "03/04/2020").stderr
    assert list(tmp_path.iterdir()) == []


def test_the_bar_of_a_session_still_open_is_left_out(yahoo):
    today = pd.Timestamp.now(ZONE).normalize() + pd.Timedelta(days=1)
    yahoo.closes.index = pd.date_range(end=today.date(), periods=60)
    yahoo.days, yahoo.session_end = 60, today + pd.Timedelta(hours=15)
    fetched = ht.fetch(["S1"], index="^IDX", start="2000-01-01", out="data")
    assert fetched.saved["S1"] == yahoo.closes.index[-2]


def test_odd_tickers_stay_inside_the_folder(yahoo, tmp_path):
    yahoo.closes = yahoo.closes.rename(columns={"S2": "../UP", "S3": "INDEX"})
    assert first("../up", "index").exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert ht.load("data").tickers.tolist() == ["../UP", "INDEX"]


def test_a_file_that_the_user_edited_is_not_replaced(yahoo, tmp_path):
    first("S1")
    path = tmp_path / "data/S1.csv"
    path.write_text(edited := path.read_text().replace(",100,", ",200,"))
    yahoo.days = 60
    assert run().exit_code == 2
    assert path.read_text() == edited


def test_missing_yfinance_names_the_remedy(yahoo, monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    assert "pip install yfinance" in first("S1").stderr


def test_a_fetched_split_is_announced_and_not_applied_twice(yahoo):
    day = yahoo.closes.index[30]
    yahoo.broken["S1"] = lambda table: table.assign(**{"Stock Splits": 4.0 * (np.arange(40) == 30)})
    first("S1", "S2")
    market = ht.load("data")
    assert market.announced_splits == ((day, "S1", 4.0),) and not market.splits
    np.testing.assert_allclose(market.adjusted["S1"], yahoo.closes["S1"][:40])
