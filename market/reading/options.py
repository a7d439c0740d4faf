"""What a user can say about their files, where the files do not say it themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

# A path, or a pandas object. Prices may also be a dict of frames, or a `vbt.Data`.
Source = str | PathLike[str] | Any


@dataclass(frozen=True)
class ReadOptions:
    """How to read files. `None` lets each file show its own convention."""

    encoding: str = "utf-8"
    dayfirst: bool | None = None
    decimal: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's header for each of our fields, as in {"close": "PX_LAST"}."""


DEFAULTS = ReadOptions()
