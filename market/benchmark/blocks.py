"""The blocks of days in which evidence on a benchmark is gathered, each after a fit before it."""

from collections.abc import Iterator
from itertools import chain, count, pairwise

TRAIN = 250
"""The most days on which that fit is made."""
_FIRST_BLOCKS, _BLOCK = (30, 60, 120, 180, 240), 125
_FEWEST_DAYS = 12


def blocks(last: int) -> Iterator[tuple[int, int]]:
    """Yield each block's day before and its end. That of the last block lies past the data."""
    for start, end in pairwise(chain(_FIRST_BLOCKS, count(_FIRST_BLOCKS[-1] + _BLOCK, _BLOCK))):
        if start + _FEWEST_DAYS > last:
            return
        yield start, end
