"""One market in every shape and container gives one result."""

import subprocess
import sys

import pandas as pd
import pytest

from hilotrack import InputError, load
from hilotrack.core.input_size import LIMITS


def by_ticker(sample):
    groups = sample.prices.groupby("ticker")
    return {ticker: bars.drop(columns="ticker").set_index("date") for ticker, bars in groups}


def two_levels(sample, tickers_first=False, names=("Price", "Ticker")):
    table = sample.prices.rename(columns=str.title).pivot(index="Date", columns="Ticker")
    table = table.rename_axis(columns=list(names))
    return table.swaplevel(axis=1).sort_index(axis=1) if tickers_first else table


def joined(sample, pattern):
    table = two_levels(sample)
    return table.set_axis([pattern.format(*column) for column in table], axis=1)


TABLES = {
    "long": lambda s: s.prices.set_index("date"),
    "long by ticker": lambda s: s.prices.set_index(["ticker", "date"]).sort_index(),
    "shuffled": lambda s: s.prices.sample(frac=1, random_state=0).iloc[:, ::-1],
    "fields first": two_levels,
    "tickers first": lambda s: two_levels(s, True),
    "unnamed levels": lambda s: two_levels(s, names=(None, None)),
    "unnamed levels, tickers first": lambda s: two_levels(s, True, (None, None)),
    "suffixes": lambda s: joined(s, "{1}.{0}"),
    "prefixes": lambda s: joined(s, "{0}_{1}"),
}


def save(table, path):
    writers = {".parquet": table.to_parquet, ".xlsx": table.to_excel}
    writers.get(path.suffix, table.to_csv)(path)
    return path


@pytest.fixture
def short(sample):
    sample.prices = sample.prices[sample.prices["date"] < sample.dates[20]]
    return sample


@pytest.mark.parametrize("ending", [None, "csv", "parquet", "xlsx"])
@pytest.mark.parametrize("shape", TABLES)
def test_tables(short, assert_same, tmp_path, shape, ending):
    table = TABLES[shape](short)
    if ending == "xlsx" and shape == "long by ticker":
        table = table.reset_index()  # pandas would merge each ticker's cells
    source = save(table, tmp_path / f"p.{ending}") if ending else table
    market = load(source, short.index)
    assert_same(market, short.load())
    assert market.close.equals(short.wide())


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx"])
def test_wide_closes(short, tmp_path, ending):
    wide = short.wide().set_axis(["000001", "DAY", "LOW", "NA", "NULL", "OPEN"], axis=1)
    market = load(save(wide.iloc[::-1], tmp_path / f"p.{ending}"), short.index)
    assert market.close.equals(wide)
    assert market.high is None


@pytest.mark.parametrize(
    "odd",
    [["PRC"], ["prc"], ["VOL"], ["LAST", "LOW"], ["HIGH", "LOW"], ["PRC", "TIC"], ["DIV", "RET"]],
)
def test_tickers_that_read_like_fields_leave_a_wide_table_wide(short, tmp_path, odd):
    wide = pd.concat([short.wide(), 2 * short.wide()], axis=1)
    wide.columns = [*odd, *(f"z{n:02}" for n in range(12 - len(odd)))]
    for source in (save(wide, tmp_path / "p.csv"), {"close": wide}):
        assert load(source, short.index).close.equals(wide)


def test_a_narrow_table_is_wide_if_most_names_are_unknown(short):
    wide = short.wide().iloc[:, :3].set_axis(["AAA", "BBB", "PRC"], axis=1)
    assert load(wide, short.index).close.equals(wide)
    with pytest.raises(InputError, match="could be a ticker or a field"):
        load(wide[["AAA", "PRC"]], short.index)
    assert load(wide.set_axis(["BID", "ASK", "PRC"], axis=1), short.index).close.shape[1] == 1


@pytest.mark.parametrize("title", ["revenue", "esg_score"])
def test_a_column_of_unknown_meaning_is_no_close(short, tmp_path, title):
    save(short.prices, tmp_path / "prices.csv")
    other = save(short.prices[["date", "ticker"]].assign(**{title: 5e9}), tmp_path / "other.csv")
    for source in (tmp_path, other):
        with pytest.raises(InputError, match=r"other\.csv has no close column"):
            load(source, short.index)


def test_a_transposed_table_is_named_as_such(short, tmp_path):
    for source in (short.wide().T, save(short.wide().T, tmp_path / "p.csv")):
        with pytest.raises(InputError, match="dates across the top"):
            load(source, short.index)


def test_odd_tickers_in_a_long_file(short, tmp_path):
    names = ["000001", "1.10", "1E5", "NA", "NAN", "TRUE"]
    short.prices["ticker"] = short.prices["ticker"].map(dict(zip(short.wide(), names, strict=True)))
    assert load(save(short.prices, tmp_path / "p.csv"), short.index).tickers.tolist() == names


def test_dicts_and_series(short, assert_same):
    expected = short.load()
    assert_same(load(by_ticker(short), short.index), expected)
    fields = {name: short.wide(name) for name in ("open", "high", "low", "close")}
    assert_same(load(fields, short.index), expected)
    for closes in (dict(short.wide()), short.wide().rename_axis(columns=None).stack()):
        assert load(closes, short.index["close"].rename("SPX")).close.equals(expected.close)


def test_folder_and_glob(short, assert_same, tmp_path, write):
    for (ticker, bars), ending in zip(
        by_ticker(short).items(), ["csv", "csv.gz", "parquet"] * 2, strict=True
    ):
        save(bars, tmp_path / f"{ticker}.{ending}")
    write("Notes", "README.txt"), write("\0\5", "._S1.csv"), write("Date,Close\n", "GONE.csv")
    index = save(short.index, tmp_path / "benchmark.csv")
    market = load(tmp_path, index)
    assert_same(market, short.load())
    assert (market.name, [(e.ticker, e.kind) for e in market.events]) == (
        tmp_path.name,
        [("GONE", "dropped")],
    )
    assert_same(load(tmp_path / "S*", index), short.load())
    assert_same(load(tmp_path, "benchmark"), short.load())


def test_folder_supplies_its_own_index_and_members(short, assert_same, tmp_path, write):
    save(short.prices, tmp_path / "prices.parquet"), save(short.index, tmp_path / "index.csv")
    write("ticker,start,end\nS1,2020-01-01,\n", "members.csv")
    market = load(tmp_path)
    assert_same(market, short.load())
    assert market.members.all().tolist() == [True] + [False] * 5


def test_a_broken_file_in_a_folder_is_named_and_can_be_excluded(short, tmp_path, write):
    for ticker, bars in by_ticker(short).items():
        save(bars, tmp_path / f"{ticker}.csv")
    write("<html>Too many requests</html>\n<p>Try later</p>", "BAD.csv")
    with pytest.raises(InputError, match=r"BAD\.csv"):
        load(tmp_path, short.index)
    assert len(load(tmp_path, short.index, exclude=["BAD"]).tickers) == 6


def test_a_short_file_takes_the_date_order_of_its_folder(write):
    write("Date,Close\n03/04/2020,10\n06/04/2020,11\n", "p/A.csv")
    path = write("Date,Close\n03/04/2020,20\n06/04/2020,21\n14/04/2020,22\n", "p/B.csv")
    index = pd.Series([1.0, 1.1], pd.to_datetime(["2020-04-03", "2020-04-06"]))
    assert load(path.parent, index).close["A"].tolist() == [10, 11]


@pytest.mark.parametrize(
    "zone",
    ["Asia/Shanghai", "Asia/Kolkata", "Europe/Berlin", "Europe/London", "Europe/Istanbul",
     "Australia/Sydney", "Pacific/Auckland", "America/New_York"],
)  # fmt: skip
def test_dates_stay_the_exchanges_own(sample, tmp_path, zone):
    local = sample.wide().tz_localize(zone)
    in_utc = local.tz_convert("UTC")
    for source in (
        local,
        in_utc,
        save(in_utc, tmp_path / "p.csv"),
        save(local, tmp_path / "p.parquet"),
    ):
        assert load(source, sample.index).close.equals(sample.wide())


@pytest.mark.parametrize("time", ["14:30:00", "16:30:00", "21:00:00"])
def test_a_utc_time_of_open_or_close_is_not_a_midnight(sample, time):
    stamped = sample.wide().shift(freq=pd.Timedelta(time)).tz_localize("UTC")
    assert load(stamped, sample.index).close.equals(sample.wide())


def test_vectorbt_data(sample, assert_same):
    import vectorbt as vbt

    zones = ["Asia/Tokyo", "Europe/Paris", "America/New_York"] * 2
    frames = {
        t: bars.tz_localize(z)
        for (t, bars), z in zip(by_ticker(sample).items(), zones, strict=True)
    }
    with pytest.warns(UserWarning, match="mismatching index"):
        data = vbt.Data.from_data(frames, download_kwargs={})
    assert_same(load(data, sample.index), sample.load())


def test_index_as_a_ticker_is_no_stock(sample, assert_same):
    both = pd.concat([sample.prices, sample.index.reset_index().assign(ticker="^IDX")])
    assert_same(load(both, "^IDX"), sample.load())
    assert_same(load(both, sample.index), sample.load())
    with pytest.raises(InputError, match=r"Did you mean '\^IDX'"):
        load(both, "IDX")
    with pytest.raises(InputError, match="--index"):
        load(both)


@pytest.mark.parametrize("index_rows", [slice(None), slice(None, None, 5)])
def test_weekly_prices(sample, index_rows):
    market = load(sample.wide()[::5], sample.index[index_rows])
    assert market.close.equals(sample.wide()[::5])
    assert market.history.periods_per_year == 52


def test_long_text_is_read_in_parts(sample, assert_same, tmp_path, monkeypatch):
    monkeypatch.setattr("hilotrack.importers.tables.delimited._CHUNK", 5000)
    assert_same(load(save(sample.prices, tmp_path / "p.csv"), sample.index), sample.load())


@pytest.mark.parametrize(
    "unit", ["bytes", "rows", "stocks", "stocks times dates", "characters in one line"]
)
def test_input_past_a_limit_is_refused(sample, tmp_path, monkeypatch, unit):
    path = save(sample.prices, tmp_path / "p.csv")
    monkeypatch.setitem(LIMITS, unit, 5)
    with pytest.raises(InputError, match=f"limit is 5 {unit}"):
        load(path, sample.index)


@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.zip", "p.csv.xz", "p.parquet", "p.xlsx"])
@pytest.mark.parametrize("content", ["", "PK\3\4 not a table"])
def test_unreadable_files_are_named(sample, write, name, content):
    with pytest.raises(InputError, match=name):
        load(write(content, name), sample.index)


def test_loading_imports_nothing_heavy():
    heavy = "{'vectorbt', 'sklearn', 'scipy.stats', 'numba'}"
    code = f"import sys, hilotrack.market.loading; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
