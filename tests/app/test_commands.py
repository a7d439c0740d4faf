import json
import subprocess
import sys

import pandas as pd
import pytest

import hilotrack as ht


def test_backtest_writes_what_it_prints(hilotrack, market_files, tmp_path):
    done = hilotrack("backtest", *market_files, "--stocks", 5, "--out", tmp_path, "--json")
    summary = json.loads(done.stdout)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["settings"]["stocks"] == 5 and summary["format_version"] == 1
    headers = {"weights": ["date", "ticker", "weight"], "returns": ["date", "portfolio", "index"]}
    for name, header in headers.items():
        assert pd.read_csv(tmp_path / f"{name}.csv").columns.tolist() == header
    assert all((tmp_path / name).exists() for name in ("windows.csv", "trades.csv", "report.html"))
    python = ht.track(ht.load(market_files[0], market_files[2]), stocks=5)
    assert summary["tracking_error"] == python.summary()["tracking_error"]


def test_without_prices_the_built_in_market_is_used(hilotrack):
    done = hilotrack("backtest")
    assert "simulated" in done.stderr and "Tracking error" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stocks", 31], "has only 30"),
        (["--stocks", 0], "stocks cannot be 0"),
        (["--train", 399], "Too little history"),
        (["--strategy", "spars"], "Did you mean 'sparse'"),
        (["--strategy", "missing.toml"], "No such file"),
        (["--strategy", "missing.py:mine"], "Could not load"),
        (["--max-weight", 0.05], "cannot all be met"),
        (["--hold", "fortnight"], "hold cannot be"),
        (["--cost-bps", "nan"], "cost_bps cannot be"),
        (["--cash-rate", 3], "cash_rate cannot be 3"),
        (["--hold", 2, "--lag", 3], "longer than the hold"),
        (["--strategy", "index", "--set", "fund=SPY"], "Unknown fund 'SPY'"),
        (["--strategy", ":f"], "Unknown strategy"),
        (["--set", "limits=3"], "tables of settings"),
        (["--set", "progress=1"], "not a setting"),
        (["--stocks", 5, "--set", "stocks=6"], "given twice"),
        (["--lot", 100], "needs --capital"),
        (["--start", "yesterday"], "not a date"),
        (["--set", "halflife=9"], "Did you mean 'half_life'"),
    ],
)
def test_bad_input_is_status_2_and_writes_nothing(
    hilotrack, market_files, tmp_path, arguments, message
):
    done = hilotrack("backtest", *market_files, *arguments, "--out", tmp_path / "out", status=2)
    assert message in done.stderr and not done.stdout and not list(tmp_path.iterdir())


def test_a_failed_run_is_status_1(hilotrack, market_files, tmp_path):
    (tmp_path / "mine.py").write_text("def broken(window, holdings):\n    return None\n")
    done = hilotrack(
        "backtest", *market_files, "--strategy", f"{tmp_path}/mine.py:broken", status=1
    )
    assert "not weights by ticker" in done.stderr


def test_compare_takes_presets_files_and_code(hilotrack, market_files, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def first(window, held):\n    return {window.tickers[0]: 1}\n"
    )
    (tmp_path / "five.toml").write_text("format_version = 1\nstocks = 5\n")
    names = ["sparse", tmp_path / "five.toml", f"{tmp_path}/mine.py:first"]
    done = hilotrack("compare", *market_files, *(f"--strategy={name}" for name in names), "--json")
    rows = json.loads(done.stdout)["strategies"]
    assert [row["strategy"] for row in rows] == ["sparse", "five.toml", "mine.py:first"]
    assert rows[0]["tracking_error"] < rows[1]["tracking_error"] < rows[2]["tracking_error"]


def test_sweep_takes_lists_and_ranges(hilotrack, market_files, tmp_path):
    grid = [
        "--stocks",
        "3..4,9",
        "--hold",
        "21,month",
        "--set",
        "use_ranges=true,false",
        "--lag",
        0,
    ]
    hilotrack("sweep", *market_files, *grid, "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert len(table) == table["tracking_error"].nunique() == 12
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def loaded_by(*arguments):
    code = (
        "import sys; from hilotrack.cli import main\n"
        "try: main(sys.argv[1:])\n"
        "except SystemExit as stop: print(stop.code, *sys.modules)"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    status, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    return int(status), set(modules)


def test_help_and_rebalance_leave_heavy_libraries_unloaded(market_files, tmp_path):
    status, modules = loaded_by("--help")
    assert status == 0 and not modules & {"numpy", "pandas", "pydantic"}
    order = ["--cash", 1e5, "--as-of", "2024-12-31", "--out", tmp_path]
    status, modules = loaded_by("rebalance", *market_files, *order)
    assert status == 0 and not modules & {"vectorbt", "sklearn", "cvxpy", "plotly"}


@pytest.mark.parametrize("name", ["mine.py:first", "mine:first"])
def test_a_file_that_a_strategy_leaves_open_is_whole_at_exit(market_files, tmp_path, name):
    (tmp_path / "mine.py").write_text(
        "log = open('log.txt', 'w')\n"
        "def first(window, holdings):\n"
        "    log.write('called')\n"
        "    return {window.tickers[0]: 1.0}\n"
    )
    order = [
        "--cash",
        "1e5",
        "--as-of",
        "2024-12-31",
        "--out",
        "out",
        "--strategy",
        name,
    ]
    command = [sys.executable, "-c", "from hilotrack.cli import run; run()", "rebalance"]
    subprocess.run([*command, *map(str, market_files), *order], cwd=tmp_path, check=True)
    assert (tmp_path / "log.txt").read_text().startswith("called")
