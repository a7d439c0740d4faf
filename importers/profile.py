"""Profiles: what a broker or a vendor means by its columns and words, as data.

The built-in ones are the TOML files in `profiles/`. docs/profiles.md describes the format.
"""

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, PositiveFloat

from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.names import key
from hilotrack.core.settings import Names, Settings
from hilotrack.core.text import read_toml
from hilotrack.importers.tables.names import NAMES, STANDARD, bare_key

Kind = Literal["positions", "history", "closed lots", "fund", "prices", "rates", "notes", "other"]
BROKERS_KINDS = ("positions", "history", "closed lots", "notes", "other")
Layouts = list[dict[str, Any]]


def _keyed_by(what: str, valid: Collection[str]) -> BeforeValidator:
    def check(table: Any) -> Any:
        for name in table if isinstance(table, Mapping) else ():
            if name not in valid:
                raise unknown(what, name, valid)
        return table

    return BeforeValidator(check)


def _known_action(action: str) -> str:
    if action and action not in STANDARD["actions"]:
        meanings = ", ".join(STANDARD["actions"])
        raise InputError(f"The action {action!r} is none of the meanings: {meanings}.")
    return action


class Profile(Settings):
    """One layout of a table. In titles and words, `*` stands for any text and `|` for "or"."""

    name: str
    kind: Kind
    recognise: Names = ()
    on_request: bool = False
    needs: Names = ()
    columns: Annotated[dict[str, Names], _keyed_by("field", NAMES)] = {}
    ignore: Names = ()
    units: Annotated[dict[str, float], _keyed_by("field", NAMES)] = {}
    dates: Literal["day first", "month first", ""] = ""
    # A broker's rows
    actions: Annotated[dict[str, Names], _keyed_by("action", STANDARD["actions"])] = {}
    action: Annotated[str, AfterValidator(_known_action)] = ""
    signed: bool = False
    skip: dict[str, Names] = {}
    only: dict[str, Names] = {}
    headings: dict[Literal["account", "ticker"], re.Pattern[str]] = {}
    extract: Annotated[dict[str, re.Pattern[str]], _keyed_by("field", ["ticker"])] = {}
    cash: Names = ()
    grouped: bool = False
    # Prices
    coded: bool = False
    monthly_lot: int = 1
    blank_factor_is_one: bool = False
    # Rates
    series: Names = ()
    percent: bool | Literal["as the returns"] = True
    quote: Literal["yearly", "per row", "simple", "discount"] = "yearly"
    days: PositiveFloat = 1
    year: PositiveFloat = 360

    def places(self, field: str, header: Sequence[str]) -> list[int]:
        """Return the columns that it names for a field, the best first."""
        named = (
            place
            for wanted in self.columns.get(field, ())
            for reduce in (key, bare_key)
            for place, title in enumerate(header)
            if _is_like(reduce(title), wanted) and ("%" in wanted or "%" not in title)
        )
        return list(dict.fromkeys(named))

    def meaning(self, word: str) -> str:
        """Return what an action word means, by the longest pattern that fits it, or ""."""
        for actions in (self.actions, STANDARD["actions"]):
            fitting = [
                (len(each), meaning)
                for meaning, words in actions.items()
                for each in words
                if _is_like(key(word), each)
            ]
            if fitting:
                return max(fitting)[1]
        return ""


PLAIN = Profile(name="plain", kind="other")
"""The standard titles and words alone."""


def is_among(text: str, patterns: Sequence[str]) -> bool:
    """Tell whether a title or a cell is one that a profile lists."""
    return any(_is_like(key(text), each) or _is_like(bare_key(text), each) for each in patterns)


def _is_like(reduced: str, pattern: str) -> bool:
    exact, wildcards = _options(pattern)
    return reduced in exact or any(fnmatchcase(reduced, each) for each in wildcards)


@cache
def _options(pattern: str) -> tuple[set[str], list[str]]:
    options = {"*".join(map(key, each.split("*"))) for each in pattern.split("|")}
    return options, [each for each in options if "*" in each]


def _fits(recognise: Sequence[str], keys: frozenset[str]) -> bool:
    for exact, wildcards in map(_options, recognise):
        if not keys.isdisjoint(exact):
            continue
        if not (wildcards and any(fnmatchcase(k, w) for w in wildcards for k in keys)):
            return False
    return True


def recognised(
    header: Sequence[str], given: Sequence[Profile] = (), kinds: Sequence[str] = get_args(Kind)
) -> list[Profile]:
    """Return the layouts that fit a header: the user's first, and then the most specific."""
    keys = frozenset({*map(key, header), *map(bare_key, header)})
    fitting = [each for each in given if each.kind in kinds and _fits(each.recognise, keys)]
    return sorted(fitting + _built_in_for(keys, tuple(kinds)), key=lambda each: each.on_request)


def profile_for(header: Sequence[str], kinds: Sequence[str], given: Sequence[Profile]) -> Profile:
    """Return the best layout of some kinds for a header."""
    return next(iter(recognised(header, given, kinds)), PLAIN)


@lru_cache(maxsize=256)
def _built_in_for(keys: frozenset[str], kinds: tuple[str, ...]) -> list[Profile]:
    found = [Profile(**each) for each in _of_kinds(kinds) if _fits(each["recognise"], keys)]
    return sorted(found, key=lambda each: -len(each.recognise))


@cache
def _of_kinds(kinds: tuple[str, ...]) -> Layouts:
    # Parsing takes a millisecond a file, and a run on prices needs few of them.
    names = [name for name, text in _texts().items() if any(f'"{k}"' in text for k in kinds)]
    layouts = (each for name in names for each in built_in(name))
    return [each for each in layouts if each["kind"] in kinds and not each.get("on_request")]


@cache
def _texts() -> dict[str, str]:
    paths = sorted(files("hilotrack.importers.profiles").iterdir(), key=str)
    tomls = (path for path in paths if path.name.endswith(".toml"))
    return {path.name.removesuffix(".toml"): path.read_text("utf-8") for path in tomls}


def built_in_names() -> list[str]:
    """Name the built-in profiles."""
    return list(_texts())


@cache
def built_in(name: str) -> Layouts:
    """Return the layouts of a built-in profile."""
    if name.lower() not in _texts():
        raise InputError(f"{unknown('profile', name, _texts())} Or name a TOML file.")
    return _layouts(tomllib.loads(_texts()[name.lower()]), name.lower())


def read_profiles(sources: Any) -> tuple[Profile, ...]:
    """Return the layouts of a profile's name or file, or of a list of them."""
    sources = sources if isinstance(sources, list | tuple) else filter(None, [sources])
    return tuple(layout for source in sources for layout in _read(source))


def _read(source: Profile | str | PathLike[str]) -> list[Profile]:
    """Return the layouts of a TOML file, or of a built-in profile.

    One that is asked for by name takes any table that no other knows, and that has its first title.
    """
    if isinstance(source, Profile):
        return [source]
    path = Path(source).expanduser()
    if path.suffix.lower() != ".toml":
        named = [Profile(**each) for each in built_in(str(source))]
        return [each.changed(recognise=each.recognise[:1], on_request=True) for each in named]
    content = read_toml(path)
    try:
        if undecided := content.pop("undecided", ()):
            raise InputError(
                f"It is a draft, with {listed(map(repr, undecided))} under undecided. Move each to "
                "its field, its action or ignore."
            )
        bases = built_in(content.pop("extends")) if "extends" in content else [{}]
        own = _layouts(content, path.name)
        for each in own:  # a slip in a title must not let a standard one stand in for it
            each.setdefault("needs", [name for name, t in each.get("columns", {}).items() if t])
        layouts = [
            _over(base, _over(each, {"on_request": False})) for each in own for base in bases
        ]
        if not all(each.get("recognise") for each in layouts):
            raise InputError("Under recognise, list some titles that the file's header has.")
        return [Profile(**each) for each in layouts]
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from None


def _layouts(content: dict[str, Any], name: str) -> Layouts:
    """What a file says outside any `[[layout]]` holds for them all."""
    common = {"name": name} | {key: value for key, value in content.items() if key != "layout"}
    return [_over(common, each) for each in content.get("layout", [{}])]


def _over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Lay one table over another. Lists, such as those of action words, are joined."""
    merged = dict(base)
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(name), dict):
            value = _over(base[name], value)
        elif isinstance(value, list) and name != "recognise":
            old = base.get(name, [])
            value = [*value, *([old] if isinstance(old, str) else old)]
        merged[name] = value
    return merged
