"""From what a user gives as `risk_model`, to the one interface."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.names import key
from hilotrack.market import loading
from hilotrack.signals.risk.covariance_tables import CovarianceTables, RiskFunction
from hilotrack.signals.risk.factor_model import FactorModel
from hilotrack.signals.risk.fitted import FittedRisk
from hilotrack.signals.risk.interface import RiskModel

FACTOR_TABLES = ("exposures", "factor_covariance", "specific_variance")


def risk_model_of(given: Any, options: loading.ReadOptions | None = None) -> RiskModel:
    """Take a model, an estimator, a function, covariance tables, or a factor model's files."""
    options = options or loading.ReadOptions()
    if isinstance(given, type):
        raise InputError(f"risk_model needs an instance, as in {given.__name__}(), not the class.")
    if hasattr(given, "on_window") and hasattr(given, "forecast"):
        model: RiskModel = given
        return model
    if loading.is_path(given) and Path(given).expanduser().is_dir():
        given = _files_in(Path(given).expanduser())
    if isinstance(given, Mapping) and given.keys() & {*FACTOR_TABLES}:
        return _factor_model(given, options)
    if loading.is_path(given):
        return CovarianceTables(loading.importers.read_dated_rows(given, "", options))
    if isinstance(given, pd.DataFrame | Mapping):
        return CovarianceTables(given)
    if hasattr(given, "fit"):
        return FittedRisk(risk_model=given)
    if callable(given):
        return RiskFunction(risk_model=given)
    raise InputError(
        "risk_model must be a FactorModel, covariance tables by ticker, a function of the window, "
        "or an estimator whose fit sets covariance_."
    )


def _files_in(folder: Path) -> dict[str, Path]:
    found = {}
    for table in FACTOR_TABLES:
        files = [path for path in folder.iterdir() if key(path.name.split(".")[0]) == key(table)]
        if len(files) != 1:
            raise InputError(f"{folder} needs one file named {table}, such as {table}.csv.")
        found[table] = files[0]
    return found


def _factor_model(given: Mapping[str, Any], options: loading.ReadOptions) -> FactorModel:
    for name in given.keys() - FactorModel.model_fields.keys():
        raise unknown("setting of risk_model:", name, FactorModel.model_fields)
    if missing := [table for table in FACTOR_TABLES if table not in given]:
        raise InputError(f"A factor model also needs {listed(missing)}.")
    read = loading.importers.read_dated_rows
    tables = {table: read(given[table], table, options) for table in FACTOR_TABLES}
    return FactorModel(**tables, yearly=given.get("yearly", False))
