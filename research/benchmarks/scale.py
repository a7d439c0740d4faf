"""How time and memory grow with stocks and with days, on simulated markets tracked with 50."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from research.benchmarks.timing import Row, process, python

SIZES = [(1250, 25), (5000, 6.25), (5000, 25)]
SCRIPT = """
import hilotrack as ht
market = ht.simulate_market({stocks}, {days})
if {strategy!r}:
    ht.track(market, {strategy!r}, stocks=50).tables()
"""
RELEASE = "d6358a6"
SIMULATION = "import hilotrack as ht; market = ht.simulate_market(3000, {days})"
LIMITS = "sector_deviation=0.01, max_turnover=0.02"
WIDE = f"{SIMULATION}; ht.track(market, stocks=500, {LIMITS}).summary()"


def install_release(folder: Path) -> Path:
    """Install the released code from this repository's history, and give its import path."""
    archive, target = folder / "release.tar", folder / "release"
    subprocess.run(["git", "archive", "--output", archive, RELEASE], check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
    subprocess.run([*install, archive], check=True)
    return target


def beside_the_release() -> Row:
    """Time the widest market. A short run first lets each version compile its kernels."""
    with TemporaryDirectory() as folder:
        versions = {}, {"PYTHONPATH": str(install_release(Path(folder)))}
        for days in (300, 20 * 252):
            ours, theirs = (process(python(WIDE.format(days=days)), **each) for each in versions)
        simulating = [process(python(SIMULATION.format(days=days)), **each)[0] for each in versions]
    alone = (ours[0] - simulating[0]) / (theirs[0] - simulating[1])
    note = f"{ours[0] / theirs[0]:.2f} of its time, and {alone:.2f} without the simulation"
    note += f"; its peak is {theirs[1]:,.0f} MB"
    work = "500 of 3,000 stocks, 20 years, two limits"
    return Row(work, ours[0], "the release", theirs[0], ours[1], note)


def run(data: Path) -> Iterator[Row]:
    """Time whole processes, which include the simulation and the imports."""

    def measured(stocks: int, years: float, strategy: str) -> tuple[float, float]:
        return process(
            python(SCRIPT.format(stocks=stocks, days=int(252 * years), strategy=strategy))
        )

    yield beside_the_release()
    for stocks, years in SIZES:
        seconds, peak = measured(stocks, years, "sparse")
        note = f"simulating takes {measured(stocks, years, '')[0]:.1f} s of it"
        yield Row(f"{stocks:,} stocks, {years} years", seconds, peak_mb=peak, note=note)
