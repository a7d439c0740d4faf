"""The two ways a job can fail, which the command line reports with status 2 and 1."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from itertools import takewhile
from operator import eq


class InputError(ValueError):
    """The data or the settings are wrong. The message names the cause and the remedy."""


Fault = Callable[[int, str], InputError]
"""Builds the error for a row, from its place in a table and the cause."""


class UnknownLayout(InputError):
    """A table cannot be read without a guess. `draft` is the text of a profile to complete."""

    def __init__(self, message: str, draft: str = "", name: str = "") -> None:
        super().__init__(message)
        self.draft, self.name = draft, name


class RunError(RuntimeError):
    """The input was acceptable, but the run could not be completed."""


def error_text(error: BaseException) -> str:
    """Return an error's message, after its type unless the error is one of ours."""
    if type(error).__module__.startswith("hilotrack"):
        return str(error)
    return f"{type(error).__name__}: {error}"


def unknown(what: str, given: str, valid: Iterable[str]) -> InputError:
    """Build the error for a mistyped name, with the nearest valid one."""
    names = {name.lower(): name for name in valid}
    nearest = _nearest(given, names)
    hint = f" Did you mean {nearest!r}?" if nearest else ""
    choices = f" Choose from: {listed(names.values(), 20)}." if 0 < len(names) <= 20 else ""
    return InputError(f"Unknown {what} {given!r}.{hint}{choices}")


def is_misspelt(given: str, valid: Iterable[str]) -> bool:
    """Tell whether an unknown name is likely a slip, and not the ticker of some other stock."""
    looks_like_a_ticker = re.fullmatch(r"[A-Z0-9][A-Z0-9.&/^=-]*", given)
    names = {name.lower(): name for name in valid}
    # A ticker is somewhat like many a sector's name, so only the same word counts as a slip.
    tickers = {lower: name for lower, name in names.items() if name == name.upper()}
    slips = (name for name in names.keys() - tickers if _is_typo(given.lower(), name))
    return not looks_like_a_ticker or bool(_nearest(given, tickers)) or any(slips)


def _nearest(given: str, names: dict[str, str]) -> str | None:
    """Return the likeliest of some names, which are listed under their lower case."""
    for close in get_close_matches(given.lower(), names, n=20, cutoff=0.5):
        if names[close] != close.upper() or _is_typo(given.lower(), close):
            return names[close]
    return None


def _is_typo(given: str, name: str) -> bool:
    """Tell whether a ticker is one slip away, or differs only in a mark such as `.L` or `^`.

    Among hundreds of tickers, one is always somewhat like any other.
    """
    if _symbol(name) == _symbol(given):
        return True
    same = sum(1 for _ in takewhile(bool, map(eq, given, name)))
    left, right = given[same:], name[same:]
    swapped = left[1::-1] + left[2:] == right
    slipped = left[1:] == right[1:] or left[1:] == right or left == right[1:]
    # One letter of three is most often another company.
    return swapped or (slipped and max(len(given), len(name)) > 3)


def _symbol(ticker: str) -> list[str]:
    return re.findall(r"\w+", ticker)[:1]


def listed(names: Iterable[object], most: int = 6) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
