"""Time every feature beside its rivals: python -m research.benchmarks DATA [NAME ...]"""

import argparse
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from research.benchmarks.timing import Row

HELPERS = {"__main__", "timing", "rivals"}


def cells(row: Row) -> list[str]:
    """Format a row of the table."""
    rival = row.rival_seconds
    return [
        row.work,
        f"{row.seconds:.3g}",
        row.rival,
        "" if rival is None else f"{rival:.3g}",
        "" if rival is None else f"{rival / row.seconds:,.2f}",
        "" if row.peak_mb is None else f"{row.peak_mb:,.0f}",
        row.note,
    ]


def main() -> None:
    """Print a Markdown table for each benchmark."""
    names = sorted({module.name for module in iter_modules([str(Path(__file__).parent)])} - HELPERS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder (see research/README.md)")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(names)}")
    arguments = parser.parse_args()
    for name in arguments.names or names:
        print(f"\n### {name}\n")
        print("| Work | Seconds | Beside | Its seconds | Times as fast | Peak MB | Note |")
        print("|---|---:|---|---:|---:|---:|---|")
        for row in import_module(f"research.benchmarks.{name}").run(arguments.data):
            print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
