"""Strategy files, which run no code."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from hilotrack.core.errors import InputError, unknown
from hilotrack.core.text import read_toml
from hilotrack.portfolio.limits import names_a_file

FORMAT_VERSION = 1
_FILES = ("expected_returns", "premium", "exposures", "risk_model")


def read_strategy_file(path: Path, presets: Collection[str]) -> tuple[str, dict[str, Any]]:
    """Give the preset that a TOML file names, and its settings."""
    settings = read_toml(path)
    version = settings.pop("format_version", None)
    if version != FORMAT_VERSION:
        newer = isinstance(version, int) and version > FORMAT_VERSION
        remedy = "Upgrade hilotrack." if newer else "Start it with: format_version = 1"
        raise InputError(f"{path} has format_version {version or 'missing'}. {remedy}")
    preset = str(settings.pop("preset", "sparse"))
    if preset not in presets:
        raise InputError(f"{path}: {unknown('preset', preset, presets)}")
    for name in ("limits", "timing"):
        if not isinstance(settings.get(name, {}), dict):
            raise InputError(f"{path}: {name} must be a table, under the heading [{name}].")
    for table in (settings, *(settings.get(name) for name in ("timing", "limits", "risk_model"))):
        if not isinstance(table, dict):
            continue
        for key, value in table.items():
            if isinstance(value, list):
                table[key] = [path.parent / each if names_a_file(each) else each for each in value]
            elif names_a_file(value) or (isinstance(value, str) and key in _FILES):
                table[key] = path.parent / value
    return preset, settings
