"""The largest input. 5,000 stocks over 40 years are 50 million rows, and 5 GB of CSV."""

from hilotrack.core.errors import InputError

LIMITS = {
    "bytes": 16 * 10**9,
    "bytes of unpacked workbook": 2 * 10**9,
    "characters in one line": 8 * 10**6,
    "rows": 200 * 10**6,
    "stocks": 100_000,
    "stocks times dates": 200 * 10**6,
}


def check_size(name: str, count: int, unit: str) -> None:
    """Refuse input past one of the limits."""
    if count > LIMITS[unit]:
        raise InputError(
            f"{name} is too large: the limit is {LIMITS[unit]:,} {unit}. "
            "Keep only the stocks and years that you need."
        )
