"""A prior for the index weights, from the value that each stock trades.

A stock's volume may be in other units, such as lots. So no prior stands far above the third
largest, and one that the returns contradict is raised.
"""

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.kernels import compiled

_MOST_OVER_PRIOR, _MOST_DEVIATIONS = 3.5, 8


@compiled
def from_volume(values: Floats, spreads: Floats) -> Floats:
    """Return traded value over volatility, as shares of 1. An unknown value is the median one."""
    prior, known = np.zeros(len(values)), 0
    for value in values:
        if value > 0:
            prior[known], known = value, known + 1
    usual = median(prior[:known])
    for stock, value in enumerate(values):
        prior[stock] = (max(value, usual / 1000) if value > 0 else usual) / spreads[stock]
    ceiling = 3 * _ranked(prior, max(len(prior) - 3, 0))
    for stock in range(len(prior)):
        prior[stock] = min(prior[stock], ceiling)
    _normalise(prior)
    return prior


@compiled
def raise_contradicted(prior: Floats, weights: Floats) -> bool:
    """Raise each prior that its fitted weight is far above, and tell whether there was any."""
    ratios, deviations, is_revised = np.zeros(len(prior)), np.zeros(len(prior)), False
    for stock, weight in enumerate(weights):
        ratios[stock] = weight / prior[stock]
    usual = median(ratios)
    for stock, ratio in enumerate(ratios):
        deviations[stock] = abs(ratio - usual)
    bar = min(usual + _MOST_DEVIATIONS * median(deviations), _MOST_OVER_PRIOR)
    for stock, ratio in enumerate(ratios):
        if ratio > bar:
            prior[stock], is_revised = _MOST_OVER_PRIOR * weights[stock], True
    _normalise(prior)
    return is_revised


@compiled
def median(values: Floats) -> float:
    """Return the middle value, or the upper of two."""
    return _ranked(values, len(values) // 2)


@compiled
def _normalise(values: Floats) -> None:
    total = 0.0
    for value in values:
        total += value
    for place in range(len(values)):
        values[place] /= total


@compiled
def _ranked(values: Floats, rank: int) -> float:
    """Return the value with so many below it, by Hoare's method. Numba's sort compiles slowly."""
    values, first, last = values.copy(), 0, len(values) - 1
    while first < last:
        pivot, left, right = values[rank], first, last
        while left <= right:
            while values[left] < pivot:
                left += 1
            while pivot < values[right]:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < rank:
            first = left
        if rank < left:
            last = right
    return float(values[rank])
