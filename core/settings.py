"""Validated, immutable settings whose errors name the key and the remedy."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from hilotrack.core.errors import InputError, unknown
from hilotrack.core.percent import Percent, from_percent

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]
Count = Annotated[int, Field(le=1_000_000)]


def fraction(doubtful: float = 1.0) -> WrapValidator:
    """Take a fraction, or text such as `5%`. A bare number above `doubtful` may lack its sign."""

    def validate(value: Any, usual: Callable[[Any], Any]) -> Any:
        value = from_percent(value)
        if (
            type(value) is not Percent
            and isinstance(value, Real)
            and doubtful < abs(float(value)) <= 100
        ):
            raise ValueError(f"it looks like a percentage. Write it with its sign, as in {value}%")
        checked = usual(value)
        return value if type(value) is Percent else checked

    return WrapValidator(validate)


Fraction = Annotated[float, Field(ge=0, le=1), fraction()]


class Settings(BaseModel):
    """The base of every group of settings."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _explained(error) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        fields = cls.model_fields
        for key in values if isinstance(values, Mapping) else ():
            if key not in fields:
                raise unknown("setting", key, fields)
        return values

    def given(self) -> dict[str, Any]:
        """Give the settings that were set, and not left to their defaults."""
        names, given = type(self).model_fields, self.model_fields_set
        return {name: getattr(self, name) for name in names if name in given}

    def changed(self, **changes: Any) -> Self:
        """Give a copy with some settings changed, validated afresh."""
        return type(self)(**self.given() | changes)

    def described(self) -> dict[str, Any]:
        """Give every setting in a form that JSON can hold."""
        return {name: describe(getattr(self, name)) for name in type(self).model_fields}


def settings_in(group: Any) -> dict[str, Any]:
    """Give the settings that a `Settings` object or a mapping sets."""
    if not isinstance(group, Settings | Mapping | None):
        raise InputError(f"limits and timing are tables of settings, which {group!r} is not.")
    return group.given() if isinstance(group, Settings) else dict(group or {})


def describe(value: Any) -> Any:
    """Stand a table's hash or a function's name in for it, in a record of settings."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Settings):
        return value.described()
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if hasattr(value, "to_csv"):
        return f"table {_digest(value)}"
    if hasattr(value, "get_params"):
        return str(value)
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return str(value)


def _digest(table: Any) -> str:
    """Hash a table's rows and titles. As text, a table of daily views would take seconds."""
    from pandas.util import hash_pandas_object

    titles = repr(list(getattr(table, "columns", ()))).encode()
    return sha256(titles + hash_pandas_object(table).to_numpy().tobytes()).hexdigest()[:16]


def _explained(error: ValidationError) -> InputError:
    problems = error.errors()
    for problem in problems:
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            return cause
    # Of a union's complaints, the one about the value says more than those about its type.
    problem = min(problems, key=lambda each: each["type"].endswith(("_type", "_parsing", "_of")))
    key, given, complaint = problem["loc"][0], problem["input"], problem["msg"]
    complaint = complaint.removeprefix("Value error, ")
    if problem["type"] == "missing":
        return InputError(f"The setting {key} is required.")
    return InputError(f"{key} cannot be {given!r}: {complaint[0].lower()}{complaint[1:]}.")
