"""What a user can say about their files, where the files do not say it themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hilotrack.core.errors import InputError, unknown
from hilotrack.importers.profile import read_profiles
from hilotrack.importers.tables.names import NAMES

Source = Any
"""A path or a pandas object. Prices may also be a folder, a glob, a dict or a `vbt.Data`."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read files. A file that shows its own date order or decimal mark is taken at that."""

    encoding: str = "utf-8"
    dayfirst: bool | None = None
    decimal: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's header for each of our fields, as in {"close": "Kurs"}."""
    profile: Any = None
    """The name or the TOML file of a profile, or a list of them. It becomes their layouts."""

    def __post_init__(self) -> None:
        try:
            "text".encode(self.encoding)  # which, unlike a lookup, refuses hex and zip
        except (LookupError, ValueError):
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Try utf-8, utf-16, cp1252 or gbk."
            ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        object.__setattr__(self, "profile", read_profiles(self.profile))
        for name in self.columns:
            if name not in NAMES:
                raise InputError(f"{unknown('field', name, NAMES)} Write --column FIELD=HEADER.")


DEFAULTS = ReadOptions()
