"""The D_K distance between intervals [L, R]: D_K² = a·ΔR² + c·ΔL² − 2b·ΔR·ΔL."""

from dataclasses import dataclass

import numpy as np

from hilotrack.market.common.arrays import Floats
from hilotrack.market.common.errors import InputError


@dataclass(frozen=True)
class Kernel:
    """The weights (a, b, c) of the distance. The default is the plain distance between bounds."""

    a: float = 1.0
    b: float = 0.0
    c: float = 1.0

    def __post_init__(self) -> None:
        if not (self.a > 0 and self.a * self.c > self.b**2):
            raise InputError(f"A kernel needs a > 0 and a·c > b², which {self} does not meet.")

    def squared_distance(self, low_gap: Floats, high_gap: Floats) -> Floats:
        """Give D_K², from the differences between the lower and between the upper bounds."""
        return self.a * high_gap**2 + self.c * low_gap**2 - 2 * self.b * high_gap * low_gap

    def stack(self, low: Floats, high: Floats, centre: bool = True) -> Floats:
        """Turn T intervals into 2T numbers whose sum of squares is the sum of their D_K².

        Time runs along the last axis. Least squares on the result is minimum D_K regression, and
        centring each bound leaves both of its intercepts free.
        """
        dates = low.shape[-1]
        stacked = np.empty((*low.shape[:-1], 2, dates))
        for side, bound in enumerate((low, high)):
            mean = (bound @ np.full(dates, 1 / dates))[..., None] if centre else 0.0
            np.subtract(bound, mean, out=stacked[..., side, :])
        if (self.a, self.b, self.c) != (1, 0, 1):
            stacked = np.linalg.cholesky([[self.c, -self.b], [-self.b, self.a]]).T @ stacked
        return stacked.reshape(*low.shape[:-1], 2 * dates)
