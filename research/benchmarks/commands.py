"""Whole processes: each command with all its files, beside the import of vectorbt."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from research.benchmarks.timing import Row, hilotrack, process, python


def run(data: Path) -> Iterator[Row]:
    """Take the best of three turns; then run once more with an empty Numba cache."""
    sp100, sp500 = data / "sp100", data / "sp500"
    commands = {
        "`backtest`, built-in market": ["backtest"],
        "`backtest`, sp100": ["backtest", sp100],
        "`backtest`, sp100, `interval-lasso`": ["backtest", sp100, "--strategy", "interval-lasso"],
        "`backtest`, sp500, `interval-lasso`": ["backtest", sp500, "--strategy", "interval-lasso"],
        "`backtest`, sp500, 30 stocks": ["backtest", sp500, "--stocks", 30],
        "`rebalance`, sp500": ["rebalance", sp500, "--cash", 1e6, "--as-of", "2024-03-08"],
        "`compare`, sp100, five presets": ["compare", sp100],
        "`check`, sp500": ["check", sp500],
    }
    with TemporaryDirectory() as scratch:
        for work, arguments in commands.items():
            ours, theirs = [], []
            for _ in range(3):
                out = Path(mkdtemp(dir=scratch))
                theirs.append(process(python("import vectorbt")))
                ours.append(process(hilotrack(*arguments, "--out", out)))
            report = out / "report.html"
            note = f"report {report.stat().st_size / 1e6:.1f} MB" if report.exists() else ""
            yield Row(work, min(ours)[0], "`import vectorbt`", min(theirs)[0], min(ours)[1], note)

        for strategy in ("sparse", "interval-lasso"):
            command = hilotrack("backtest", "--strategy", strategy)
            seconds, peak = process(command, NUMBA_CACHE_DIR=mkdtemp(dir=scratch))
            yield Row(f"first run, compiling, `{strategy}`", seconds, peak_mb=peak)
    yield Row("`--help`", min(process(hilotrack("--help"))[0] for _ in range(3)))
    mistake = hilotrack("backtest", "--stocks", "ten")
    yield Row("a usage error", min(process(mistake, status=2)[0] for _ in range(3)))
