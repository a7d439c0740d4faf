"""`fetch` through the real yfinance, whose HTTP session is answered inside this process."""

import json
import shutil
import sys
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hilotrack as ht
from hilotrack.cli import main
from hilotrack.core.folders import write_folder

yfinance = pytest.importorskip("yfinance")
requests = pytest.importorskip("curl_cffi.requests")

ZONE = "Asia/Tokyo"
RELEASED = Path(__file__).with_name("stored") / "v1/fetch"


def refusal(description):
    return {"chart": {"result": None, "error": {"code": "Error", "description": description}}}


UNKNOWN = 404, refusal("No data found, symbol may be delisted")
LIMITED = 429, "Too Many Requests"
OUTAGES = {
    "no network": requests.exceptions.DNSError("Could not resolve host"),
    "timeout": requests.exceptions.Timeout("Operation timed out"),
    "maintenance": (503, "<html>Will be right back</html>"),
    "gateway": (502, "<html>Bad Gateway</html>"),
    "server": (500, refusal("Internal Server Error")),
}


def seconds(day, hour):
    return int((pd.Timestamp(day, tz=ZONE) + pd.Timedelta(hours=hour)).timestamp())


class Yahoo:
    """Answers as Yahoo's chart service does. `faults` has a ticker's next answers, or its rule."""

    def __init__(self):
        market = ht.simulate_market(stocks=3, days=60)
        self.closes = market.close.assign(**{"^IDX": market.index["close"]})
        self.days, self.factor, self.session = 40, 1.0, "2000-01-04"
        self.faults, self.splits, self.currencies, self.down = {}, {}, {}, None
        self.asked, self.pauses = [], []

    def respond(self, url, params):
        answer = self.down or self.answer(url, params or {})
        if isinstance(answer, Exception):
            raise answer
        response = requests.Response()
        response.url, (response.status_code, body) = url, answer
        response.ok = response.status_code < 400
        response.content = (body if isinstance(body, str) else json.dumps(body)).encode()
        return response

    def answer(self, url, params):
        if "/chart/" not in url:
            return (404, {}) if "/finance/" in url else (200, "crumb")
        self.asked.append(ticker := unquote(url.split("/chart/")[1]))
        fault = self.faults.get(ticker, None if ticker in self.closes else UNKNOWN)
        if isinstance(fault, list):
            fault = fault.pop() if fault else None
        if isinstance(fault, tuple):
            return fault
        close = self.closes[ticker][: self.days]
        close = close[[seconds(day, 9) >= params.get("period1", 0) for day in close.index]]
        return 200, self.chart(ticker, fault(close) if fault else close, params["interval"])

    def chart(self, ticker, close, interval):
        def hours(day):
            times = {"start": seconds(day, 9), "end": seconds(day, 15)}
            return {"timezone": "JST", "gmtoffset": 32400, **times}

        def cells(values):
            return [None if np.isnan(value) else value for value in values]

        meta = {
            "currency": self.currencies.get(ticker, "JPY"),
            "instrumentType": "EQUITY",
            "exchangeTimezoneName": ZONE,
            "validRanges": ["1d", "5d"],
            "currentTradingPeriod": {p: hours(self.session) for p in ("pre", "regular", "post")},
        }
        if interval == "1h":
            meta["tradingPeriods"] = [[hours(day)] for day in close.index]
        scales = {"open": 1, "high": 1.01, "low": 0.99, "close": 1}
        quote = {name: cells(close * scale) for name, scale in scales.items()}
        result = {"meta": meta, "indicators": {"quote": [{}]}}
        if len(close):
            result["timestamp"] = [seconds(day, 9) for day in close.index]
            result["indicators"] = {
                "quote": [quote | {"volume": [100] * len(close)}],
                "adjclose": [{"adjclose": cells(close * self.factor)}],
            }
        if ticker in self.splits:
            day, new, old = self.splits[ticker]
            split = {"date": seconds(day, 9), "numerator": new, "denominator": old}
            result["events"] = {"splits": {"0": split | {"splitRatio": f"{new}:{old}"}}}
        return {"chart": {"result": [result], "error": None}}


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    yfinance.set_tz_cache_location(str(tmp_path_factory.mktemp("yfinance")))


@pytest.fixture
def yahoo(monkeypatch, tmp_path):
    def request(_, method, url, params=None, **__):
        return fake.respond(url, params)

    fake = Yahoo()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(requests.Session, "request", request)
    monkeypatch.setattr(time, "sleep", fake.pauses.append)
    assert isinstance(yfinance.data.YfData()._session, requests.Session)  # else it would go out
    yfinance.data.YfData.cache_get.cache_clear()
    return fake


def run(*arguments):
    return CliRunner().invoke(main, ["fetch", *arguments, "--out", "data"], catch_exceptions=False)


def first(*tickers):
    return run(*tickers, "--index", "^IDX", "--start", "2024-01-01")


def content():
    return {path.name: path.read_bytes() for path in Path("data").glob("*.csv")}


def test_no_other_command_writes_into_the_folder(yahoo, hilotrack):
    first("S1", "S2")
    before = content()
    assert "output of `fetch`" in hilotrack("backtest", "data", "--out", "data", status=2).stderr
    with pytest.raises(ht.InputError, match="Choose another --out"):
        ht.save(ht.check("data"), "data")
    assert content() == before


def test_the_folder_loads_without_an_index_option(yahoo):
    assert first("s1", "S2,S3").exit_code == 0
    for market in (ht.load("data"), ht.load("data", "^IDX")):
        assert market.close.equals(yahoo.closes[["S1", "S2", "S3"]][:40])
        assert market.index["close"].tolist() == yahoo.closes["^IDX"][:40].tolist()
    assert yfinance.config.debug.hide_exceptions


def test_an_update_replaces_the_whole_adjusted_history(yahoo):
    first("S1", "S2")
    ht.load("data")
    yahoo.days, yahoo.factor = 60, 0.9
    assert not ht.fetch(["S3"], start="2024-12-01", out="data").failed
    np.testing.assert_allclose(ht.load("data").adjusted, yahoo.closes[["S1", "S2", "S3"]] * 0.9)


def test_a_released_folder_is_updated(yahoo):
    shutil.copytree(RELEASED, "data")
    yahoo.closes.index = pd.bdate_range("2024-01-01", periods=60)
    yahoo.faults = {"S2": UNKNOWN}
    assert run().exit_code == 0
    assert ht.load("data").close.count().tolist() == [40, 4]


def test_a_rate_limit_is_waited_out(yahoo):
    yahoo.faults = {"S2": [LIMITED] * 3}  # yfinance itself tries each request twice
    assert first("S1", "S2").exit_code == 0
    assert yahoo.pauses == [2] and len(content()) == 3


def test_limited_tickers_are_remembered_until_they_arrive(yahoo):
    many = [f"T{number}" for number in range(9)]
    yahoo.closes = yahoo.closes.assign(**dict.fromkeys(many, yahoo.closes["S2"]))
    yahoo.faults = dict.fromkeys(many, LIMITED)
    result = first("S1", *many)
    assert result.exit_code == 1 and "T7, T8: Yahoo's rate limit" in result.stderr
    assert sum(yahoo.pauses) < 60 and "T8" not in yahoo.asked
    assert run().exit_code == 1
    yahoo.faults = {}
    assert run().exit_code == 0 and len(content()) == 11


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_is_called_one_and_changes_no_prices(yahoo, outage):
    first("S1")
    before, yahoo.down = content(), OUTAGES[outage]
    for _ in range(2):
        result = run()
        assert result.exit_code == 1 and "Yahoo is down or cannot be reached" in result.stderr
    assert content() == before


@pytest.mark.parametrize(
    ("fault", "reason", "statuses"),
    [
        (UNKNOWN, "delisted", [0, 0]),
        (lambda close: close[:0], "no prices", [1, 0]),
        (lambda close: close * np.nan, "no prices", [1, 0]),
        (lambda close: close[-25:], "lacks 35 of the saved days", [1, 0]),
        (OUTAGES["server"], "is down", [1, 1]),
    ],
)
def test_a_stock_without_its_history_is_named_and_keeps_its_file(yahoo, fault, reason, statuses):
    first("S1", "S2")
    before = content()["S2.csv"]
    yahoo.days, yahoo.faults = 60, {"S2": fault}
    for status in statuses:
        result = run()
        assert result.exit_code == status and "S2: " in result.stderr and reason in result.stderr
    assert content()["S2.csv"] == before
    yahoo.faults = {}
    assert run().stderr == "" and ht.load("data").close.count().tolist() == [60, 60]


@pytest.mark.parametrize("gone", [["^IDX"], ["S1", "S2"]])
def test_the_loss_of_the_index_or_of_every_stock_is_no_delisting(yahoo, gone):
    first("S1", "S2")
    yahoo.faults = dict.fromkeys(gone, UNKNOWN)
    assert [run().exit_code, run().exit_code] == [1, 1]


def test_a_misspelt_ticker_fails_once_and_is_forgotten(yahoo):
    result = first("S1", "TYPO")
    assert result.exit_code == 1 and "TYPO: Yahoo does not know it" in result.stderr
    assert run().exit_code == 0


def test_nothing_is_written_without_an_index_or_any_stock(yahoo, tmp_path):
    assert first("TYPO").exit_code == 1
    yahoo.faults = {"^IDX": LIMITED}
    assert first("S1").exit_code == 1
    assert "needs --index" in run("S1").stderr
    assert "not a date" in run("S1", "--index", "^IDX", "--start", "03/04/2020").stderr
    assert list(tmp_path.iterdir()) == []


def test_the_bar_of_a_session_still_open_is_left_out_but_not_its_split(yahoo, monkeypatch):
    yahoo.session = yahoo.closes.index[39]
    yahoo.splits = {"S1": (yahoo.session, 2, 1)}
    noon = pd.Timestamp(seconds(yahoo.session, 12), unit="s", tz="UTC")
    monkeypatch.setattr(pd.Timestamp, "now", lambda tz=None: noon.tz_convert(tz))
    fetched = ht.fetch(["S1"], index="^IDX", start="2000-01-01", out="data")
    assert fetched.saved["S1"] == yahoo.closes.index[38]
    assert pd.read_csv("data/S1.csv")["stock_splits"].tolist() == [0] * 38 + [2]


@pytest.mark.parametrize(("new", "old", "halted"), [(4, 1, 0), (101, 100, 0), (11, 10, 1)])
def test_a_split_is_announced_and_not_applied_twice(yahoo, new, old, halted):
    yahoo.splits = {"S1": (yahoo.closes.index[30], new, old)}
    yahoo.closes.iloc[30 : 30 + halted, 0] = np.nan
    first("S1", "S2")
    market = ht.load("data")
    (split,) = market.announced_splits
    assert split[:3] == (yahoo.closes.index[30 + halted], "S1", new / old) and not market.splits
    np.testing.assert_allclose(market.adjusted["S1"], yahoo.closes["S1"][:40])


def test_currencies_are_recorded_and_a_mix_is_named(yahoo):
    yahoo.currencies = {"S1": "GBp", "S2": "GBP", "S3": "USD", "^IDX": "GBP"}
    assert first("S1", "S2").stderr == ""
    assert set(pd.read_csv("data/S1.csv")["currency"]) == {"GBp"}
    np.testing.assert_allclose(ht.load("data").close, yahoo.closes[["S1", "S2"]][:40] / [100, 1])
    assert "2 currencies: GBP for S1, S2; USD for S3" in run("S3").stderr
    with pytest.raises(ht.InputError, match="USD"):
        ht.load("data")
    assert ht.load("data", exclude="S3").currency == "GBP"


def test_the_accounts_currency_brings_its_exchange_rates(yahoo):
    yahoo.currencies = {"S1": "GBp", "S2": "USD", "^IDX": "USD"}
    yahoo.closes["GBP=X"] = pounds = np.linspace(0.75, 0.8, 60)
    assert first("S1", "S2", "--currency", "usd").exit_code == 0
    yahoo.days = 60
    assert run().exit_code == 0
    market = ht.load("data")
    np.testing.assert_allclose(market.adjusted["S1"], yahoo.closes["S1"] / 100 / pounds)
    yahoo.faults = {"GBP=X": UNKNOWN}
    assert run().exit_code == 1 and ht.load("data").fx.equals(market.fx)


def test_odd_tickers_get_names_that_are_safe_on_any_system(yahoo, tmp_path):
    yahoo.closes = yahoo.closes.rename(columns={"S1": "CON.DE", "S2": "../UP", "S3": "INDEX"})
    assert first("con.de", "../up", "index").exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert content().keys() == {"_CON.DE.csv", "_..%2FUP.csv", "_INDEX.csv", "^IDX.csv"}
    assert ht.load("data").tickers.tolist() == ["../UP", "CON.DE", "INDEX"]


def test_a_file_under_a_devices_name_is_carried_over(yahoo):
    kept = b"date,ticker,close\n2024-01-02,CON.DE,70\n"
    about = {"index": "^IDX", "start": "2024-01-01", "tickers": ["CON.DE"]}
    write_folder(Path("data"), {"CON.DE.csv": kept}, "fetch", about=about)
    yahoo.faults = {"CON.DE": UNKNOWN}
    assert run("S1").exit_code == 0
    assert content()["_CON.DE.csv"] == kept and "CON.DE.csv" not in content()


def test_a_file_that_the_user_edited_is_refused_before_any_download(yahoo):
    first("S1")
    path = Path("data/S1.csv")
    path.write_text(edited := path.read_text().replace(",100,", ",200,"))
    yahoo.asked.clear()
    assert run().exit_code == 2 and not yahoo.asked
    assert path.read_text() == edited


def test_missing_yfinance_names_the_remedy(yahoo, monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    assert "pip install yfinance" in first("S1").stderr
