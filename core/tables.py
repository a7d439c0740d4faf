"""A result's tables, which cost nothing until someone reads them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import pandas as pd

from hilotrack.core.errors import InputError

Table: TypeAlias = pd.DataFrame | dict[str, Any]
"""A flat table, or its columns, which spare a run the DataFrames that nobody asks for."""
Later: TypeAlias = Callable[[], Mapping[str, Table]]


class Tables(Mapping[str, pd.DataFrame]):
    """Tables by name. `later` gives further ones, and is called once, when they are needed."""

    def __init__(self, tables: Mapping[str, Table], later: Later | None = None) -> None:
        self._known, self._later = dict(tables), later

    @property
    def known(self) -> Mapping[str, Table]:
        """The tables that need not be worked out."""
        return self._known

    def unframed(self) -> dict[str, Table]:
        """Give every table, as columns where nobody has asked for a DataFrame."""
        if self._later is not None:
            self._known, self._later = self._known | dict(self._later()), None
        return self._known

    def add_later(self, more: Later) -> None:
        """Take further tables, which are also worked out only when they are needed."""
        first = self._later or dict
        self._later = lambda: {**first(), **more()}

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self._known[name] if name in self._known else self.unframed()[name]
        self._known[name] = frame = framed(table)
        return frame

    def __iter__(self) -> Iterator[str]:
        return iter(self.unframed())

    def __len__(self) -> int:
        return len(self.unframed())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the tables themselves, not the market from which `later` would work them out."""
        return Tables, (self.unframed(),)

    def has_now(self, name: str) -> bool:
        """Tell whether a table is there, without working out those that come later."""
        return name in self._known

    def copy_of(self, name: str) -> pd.DataFrame:
        """Give a user a table, which an older folder may lack."""
        if name not in self:
            raise InputError(f"This result has no table of {name}. It has: {', '.join(self)}.")
        return self[name].copy()


def framed(table: Table) -> pd.DataFrame:
    """Make a DataFrame of columns, with the types that it has when it is read back from a file."""
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table).astype({n: str for n, c in table.items() if c.dtype.kind in "OU"})
