"""From what a user names (a preset, a file or a function) and some settings, to a strategy."""

import importlib
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.settings import Settings, settings_in
from hilotrack.strategies.files import read_strategy_file
from hilotrack.strategies.own_strategy import OwnStrategy
from hilotrack.strategies.strategy import IndexFund, Strategy, Weights
from hilotrack.strategies.timing import Timing
from hilotrack.strategies.tracker import PRESETS, TRACKER_SETTINGS, Tracker

StrategyLike = str | PathLike[str] | Callable[..., Weights]

Group = TypeVar("Group", bound=Settings)

NAMED: dict[str, Strategy] = {name: Tracker(preset=name) for name in PRESETS}
NAMED["index"] = IndexFund()
_OWN_SETTINGS = (*TRACKER_SETTINGS, "fund")
SETTINGS = (*_OWN_SETTINGS, *Timing.model_fields, "timing")


def make_strategy(strategy: StrategyLike = "sparse", **settings: Any) -> Strategy:
    """Build a strategy from a preset's name, a TOML file, `file.py:name`, or a function.

    `settings` change it. Those of `Limits` and `Timing` can be given directly, by their own names.
    """
    for name in settings:
        if name not in SETTINGS:
            raise unknown("setting", name, SETTINGS)
    found = strategy if callable(strategy) else _named(str(strategy))
    base = found if isinstance(found, Strategy) else OwnStrategy(function=found)
    timing = settings_in(base.timing)
    timing |= settings_in(settings.pop("timing", None))
    timing |= {name: settings.pop(name) for name in Timing.model_fields if name in settings}
    if foreign := [name for name in settings if not base.accepts(name)]:
        raise InputError(f"{listed(foreign)} cannot be set on {base.name}.")
    base = base.changed(**settings) if settings else base
    return base.model_copy(update={"timing": Timing(**timing)}) if timing else base


def split_settings(
    strategy: StrategyLike, settings: Mapping[str, Any], group: type[Group]
) -> tuple[Strategy, Group]:
    """Sort settings into those of a group, such as `Rules`, and those of the strategy."""
    check_names(settings, group)
    own = {name: value for name, value in settings.items() if name in group.model_fields}
    others = {name: value for name, value in settings.items() if name not in own}
    return make_strategy(strategy, **others), group(**own)


def check_names(names: Iterable[str], group: type[Settings]) -> None:
    """Refuse a setting that neither a strategy nor the group has."""
    for name in names:
        if name not in (valid := (*SETTINGS, *group.model_fields)):
            raise unknown("setting", name, valid)


def applicable(
    strategy: Strategy, settings: Mapping[str, Any], among: Sequence[Strategy]
) -> dict[str, Any]:
    """Leave out the settings that are meant for others `among` some strategies."""

    def takes(one: Strategy, name: str) -> bool:
        return name not in _OWN_SETTINGS or one.accepts(name)

    return {
        name: value
        for name, value in settings.items()
        if takes(strategy, name) or not any(takes(other, name) for other in among)
    }


def label_of(strategy: StrategyLike) -> str:
    """Give a short name for a strategy as the user named it: a file by its name alone."""
    return make_strategy(strategy).name if callable(strategy) else Path(strategy).name


def _named(name: str) -> Callable[..., Weights]:
    if name in NAMED:
        return NAMED[name]
    if name.lower().endswith(".toml"):
        preset, settings = read_strategy_file(Path(name), NAMED)
        try:
            return make_strategy(preset, **settings)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    source, _, member = name.rpartition(":")
    if not source:
        hint = unknown("strategy", name, NAMED)
        raise InputError(f"{hint} Or give FILE.toml or FILE.py:NAME.")
    try:
        is_file = source.endswith(".py")
        found = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except (FileNotFoundError, ModuleNotFoundError) as error:
        raise InputError(f"Could not load the strategy {name}: {error}.") from error
    if not callable(strategy := found.get(member)):
        raise InputError(f"{source} has no function or class named {member!r}.")
    built: Callable[..., Weights] = strategy() if isinstance(strategy, type) else strategy
    return built
