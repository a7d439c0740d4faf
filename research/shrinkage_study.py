"""The shrinkage rules on FRED-MD, one month ahead: python research/shrinkage_study.py DATA

The file holds revised figures, not those known at the time. That helps every rule alike.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import hilotrack as ht
from hilotrack.signals import ShrinkageRegression

TARGETS = ["INDPRO", "PAYEMS", "UNRATE", "CPIAUCSL", "FEDFUNDS", "HOUST"]
RULES = ["factors", "bayes", "averaging", "bagging", "pretest", "aic", "bic"]


def stationary(series: pd.Series, code: int) -> pd.Series:
    """Apply one of McCracken and Ng's transformation codes."""
    if code == 7:
        return (series / series.shift() - 1).diff()
    values = np.log(series) if code >= 4 else series
    for _ in range((code - 1) % 3):
        values = values.diff()
    return values


def main(data: Path) -> None:
    """Print each rule's RMSE over that of five factors, for targets from 1985 to 2019."""
    raw = pd.read_csv(data / "macro" / "fred_md.csv", index_col=0)
    codes, raw = raw.iloc[0].astype(int), raw.iloc[1:]
    raw.index = pd.to_datetime(raw.index).to_period("M")
    table = pd.DataFrame({name: stationary(raw[name], codes[name]) for name in raw})
    table = table["1960":"2019"].dropna(axis=1)
    # Bank reserves moved by hundreds of standard deviations in 2008. Holding each predictor within
    # its training range keeps that from deciding the comparison.
    rules = {rule: rule for rule in RULES} | {"unshrunk": np.ones_like}
    models = {
        name: make_pipeline(MinMaxScaler(clip=True), ShrinkageRegression(rule))
        for name, rule in rules.items()
    }
    columns = {}
    for name in TARGETS:
        result = ht.walk_forward(models, table, table[name], refit=12, start=1985, end=2019)
        columns[name] = result.scores["rmse"] / result.scores["rmse"]["factors"]
    ratios = pd.DataFrame(columns)
    print(f"{table.shape[1]} predictors, refitted yearly")
    print(ratios.assign(median=ratios.median(axis=1)).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
