"""The presets, and the one adapter from flat keywords to a tracker's parts."""

from collections.abc import Mapping
from typing import Any

from hilotrack.core.errors import InputError, unknown
from hilotrack.core.settings import Settings, settings_in
from hilotrack.portfolio.conditions import Limit
from hilotrack.portfolio.limits import Limits
from hilotrack.signals.risk.windowed import RangeRisk
from hilotrack.strategies.problem import Selector, Weighter
from hilotrack.strategies.risk_models import risk_model_of
from hilotrack.strategies.selectors import LassoPath, OwnSelector, SubsetSearch
from hilotrack.strategies.weighters import (
    OBJECTIVES,
    Enhanced,
    LeastSquares,
    MinimumVariance,
    OwnWeighter,
)

PRESETS: dict[str, tuple[Selector, Weighter]] = {
    "sparse": (SubsetSearch(), MinimumVariance(reluctance=1.5)),
    "interval-lasso": (LassoPath(), LeastSquares()),
    "interval-te": (LassoPath(), OBJECTIVES["interval"]()),
    "point-lasso": (LassoPath(intervals=False, gamma=0), LeastSquares()),
    "point-adaptive": (LassoPath(intervals=False), LeastSquares()),
}
FLAT_SETTINGS = {
    "selector": tuple(SubsetSearch.model_fields),
    "weighter": tuple(Enhanced.model_fields),
    "risk_model": tuple(RangeRisk.model_fields),
    "limits": tuple(Limits.model_fields),
}
"""The keywords that reach into each part."""


def composed(old: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Give a tracker's fields: the `old` ones, or a preset's, with the `given` changes."""
    given = {
        name: value
        for name, value in given.items()
        if value is not None or name in FLAT_SETTINGS["limits"]
    }
    flat = {
        part: {name: given.pop(name) for name in names if name in given}
        for part, names in FLAT_SETTINGS.items()
    }
    if (preset := given.get("preset", old.get("preset", "sparse"))) not in PRESETS:
        raise unknown("preset", str(preset), PRESETS)
    usual = dict(zip(FLAT_SETTINGS, (*PRESETS[preset], RangeRisk(), Limits()), strict=True))
    before: dict[str, Any] = usual | dict(old)
    fields: dict[str, Any] = before | ({"stocks": None} if "target_error" in given else {}) | given

    has_own_weighter = "weighter" in given or isinstance(before["weighter"], Enhanced)
    if "expected_returns" in flat["weighter"] and not has_own_weighter:
        fields["objective"] = given.setdefault("objective", old.get("objective") or "enhanced")
    if "objective" in given:
        if "weighter" in given:
            raise InputError("Give a weighter or an objective, not both.")
        if given["objective"] not in OBJECTIVES:
            raise unknown("objective", str(given["objective"]), OBJECTIVES)
        inherited = {"reluctance": before["weighter"].reluctance}
        known = {} if given["objective"] != "enhanced" else flat["weighter"]
        fields["weighter"] = OBJECTIVES[given["objective"]](**inherited | known)
    elif not isinstance(fields["weighter"], Weighter):
        fields["weighter"] = OwnWeighter(weighter=fields["weighter"])
    if "weighter" in given:
        fields["objective"] = None
    if flat["weighter"].keys() - type(fields["weighter"]).model_fields.keys():
        if "expected_returns" in flat["weighter"]:
            raise InputError("expected_returns need objective = 'enhanced'.")
        raise InputError("tracking_budget and view_horizon need expected_returns.")
    if not isinstance(fields["selector"], Selector):
        fields["selector"] = OwnSelector(selector=fields["selector"])
    fields["risk_model"] = risk_model_of(fields["risk_model"])
    if flat["risk_model"] and not isinstance(fields["risk_model"], RangeRisk):
        raise InputError(f"Set {next(iter(flat['risk_model']))} on your risk_model itself.")
    if isinstance(limits := given.get("limits"), Limit | list | tuple):
        limits = {"own_limits": [limits] if isinstance(limits, Limit) else limits}
    flat["limits"], fields["limits"] = settings_in(limits) | flat["limits"], before["limits"]

    for name, changes in flat.items():
        # The presets share their keywords, so a part passes over those of another kind of part.
        if changes and isinstance(part := fields[name], Settings):
            known = type(part).model_fields if name == "selector" else changes
            fields[name] = part.changed(**{key: changes[key] for key in changes if key in known})
    return fields
