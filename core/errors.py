"""The two ways a job can fail, which the command line reports with status 2 and 1."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile
from operator import eq


class InputError(ValueError):
    """The data or the settings are wrong. The message names the cause and the remedy."""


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
    close = get_close_matches(given.lower(), names, n=20, cutoff=0.5)
    nearest = [n for n in close if names[n] != n.upper() or _is_typo(given.lower(), n)]
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from: {listed(names.values(), 20)}." if 0 < len(names) <= 20 else ""
    return InputError(f"Unknown {what} {given!r}.{hint}{choices}")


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
