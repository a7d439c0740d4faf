"""Input past a limit is refused before its cells are parsed."""

import bz2
import gzip
import lzma

import pytest

from hilotrack import InputError, check
from hilotrack.core.input_size import LIMITS
from hilotrack.importers import ReadOptions
from hilotrack.importers.tables import delimited
from hilotrack.importers.tables.headers import stocks_across


@pytest.fixture
def no_parsing(monkeypatch):
    monkeypatch.setattr(delimited.Delimited, "_split", lambda *_: pytest.fail("It was parsed."))


@pytest.mark.usefixtures("no_parsing")
def test_a_billion_cells_in_a_small_file(tmp_path):
    header = "date," + ",".join(f"S{n}" for n in range(5000)) + "\n"
    rows = gzip.compress(("2020-01-02" + ",1" * 5000 + "\n").encode() * 1000)
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(header.encode()) + rows * 200)
    with pytest.raises(InputError, match="200,000,000 stocks times dates"):
        check(tmp_path / "p.csv.gz")


@pytest.mark.usefixtures("no_parsing")
@pytest.mark.parametrize(("ending", "packer"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
@pytest.mark.parametrize("unit", ["bytes", "rows"])
def test_a_long_file_is_judged_by_its_first_part(tmp_path, monkeypatch, ending, packer, unit):
    monkeypatch.setitem(delimited._COUNTED, ending, 10**7)
    rows = packer.compress(b"2020-01-02,A,1\n" * 1000)
    path = tmp_path / f"p.csv{ending}"
    path.write_bytes(packer.compress(b"date,ticker,close\n") + rows * 5000 + b"\x1f\x8bBZh broken")
    monkeypatch.setitem(LIMITS, unit, {"bytes": 50 * 10**6, "rows": 3 * 10**6}[unit])
    with pytest.raises(InputError, match=f"limit is .* {unit}"):
        check(path)


def test_a_stock_with_several_columns_counts_once():
    fields, tickers = ["Open", "High", "Low", "Close"], [f"S{n}" for n in range(100)]
    joined = [f"{ticker}.{field}" for ticker in tickers for field in fields]
    for header in (joined, fields * 100, sorted(fields * 100)):
        assert stocks_across(400, [header]) == 100
    assert stocks_across(400, [["Date", "LOW", *(f"S{n}" for n in range(398))]]) == 400


@pytest.mark.parametrize("name", ["hex", "zip", "rot13", "base64", "undefined", "utf-9", "a\0"])
def test_what_is_no_text_encoding(name):
    with pytest.raises(InputError, match="Unknown encoding"):
        ReadOptions(encoding=name)
