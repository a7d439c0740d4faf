"""Fractions that were typed with a percent sign, and so leave no doubt about their unit."""

from contextlib import suppress
from typing import Any


class Percent(float):
    """A fraction that was written like `5%`."""


def from_percent(value: Any) -> Any:
    """Turn text such as `5%` into a fraction, and leave anything else as it is."""
    if isinstance(value, str) and value.endswith("%"):
        with suppress(ValueError):
            return Percent(f"{value[:-1].strip()}e-2")
    return value


def not_a_percentage(value: Any) -> Any:
    """Refuse a percentage where an amount is meant."""
    if isinstance(from_percent(value), Percent):
        raise ValueError("it is an amount, and not a percentage")
    return value
