"""Monthly oil price intervals, 2011 to 2019: python research/oil_study.py DATA

The first table follows Bao, Hong, Sun and Wang (2024): monthly [min, max] of log closes from 2006,
a 60-month window, one step ahead. The second is the command's models, on three markets.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPRegressor

import hilotrack as ht
from hilotrack import signals
from hilotrack.signals import Intervals

DAILY = {
    "stock market": "premium/sp500_daily.csv",
    "dollar": "oil/dollar_index_daily.csv",
    "gold": "oil/gold_futures_daily.csv",
    "copper": "oil/copper_futures_daily.csv",
    "VIX": "oil/vix_daily.csv",
    "Brent": "oil/brent_spot_daily.csv",
}
# Days from the end of the week or month until publication.
DELAYED = {
    "oil/us_crude_stocks_weekly.csv": 6,
    "oil/us_crude_production_weekly.csv": 6,
    "oil/fed_funds_monthly.csv": 3,
}
MARKETS = {"WTI": "oil/wti_futures_daily.csv", "Brent": DAILY["Brent"], "gold": DAILY["gold"]}
PUBLISHED = pd.DataFrame(
    {
        "their mde": [0.0372, 0.0468, 0.0595, 0.0582, 0.0533, 0.0862, 0.1136],
        "their non_overlap": [0.4629, 0.5592, 0.5469, 0.5399, 0.6222, 0.7668, 1.1366],
    },
    ["lasso", "ACIX", "CRM", "CCRM", "BLU", "IRF", "IMLP"],
)
MODELS = {
    "lasso": signals.IntervalLasso(),
    "ACIX": signals.IntervalRegression(),
    "CRM": signals.CentreRange(),
    "CCRM": signals.CentreRange(constrained=True),
    "BLU": signals.BoundByBound(),
    "IRF": signals.BoundByBound(RandomForestRegressor(random_state=0)),
    "IMLP": signals.BoundByBound(
        MLPRegressor(hidden_layer_sizes=8, solver="lbfgs", alpha=1, max_iter=5000, random_state=0)
    ),
}
SPAN = {"start": 2011, "end": 2019}


def monthly(file: Path, delay: int = 0) -> Intervals:
    """Give each month's lowest and highest log close, among those published in it."""
    table = pd.read_csv(file, index_col=0, parse_dates=True).rename(columns=str.lower)
    closes = table.get("close", table.iloc[:, 0])["2005":"2019"].dropna()
    if "monthly" in file.name:
        closes.index += pd.offsets.MonthEnd()
    logs = np.log(closes).shift(delay, freq="D").rename(file.stem)
    return Intervals.from_points(logs).over("month")["2005-12":"2019-12"]


def published_design(data: Path) -> pd.DataFrame:
    """Score the source's models on price levels; also score them with a deliberate leak."""
    oil = monthly(data / MARKETS["WTI"])
    others = [monthly(data / file) for file in DAILY.values()]
    others += [monthly(data / file, delay) for file, delay in DELAYED.items()]
    own, outside = oil.lags(2, first=0), signals.interval_table(*others)
    same_month = outside.drop(columns=outside.filter(like="brent").columns).shift(-1)

    def scores(predictors: pd.DataFrame, models: dict) -> pd.DataFrame:
        table = signals.interval_table(own, predictors)
        return ht.walk_forward(models, table, oil, window=60, **SPAN).scores

    table = PUBLISHED.join(scores(outside, MODELS)[["mde", "non_overlap", "rms_distance"]])
    linear = {name: MODELS[name] for name in ("lasso", "ACIX")}
    table["mde, same-month predictors"] = scores(same_month, linear)["mde"]
    table["and same-month Brent"] = scores(outside.shift(-1), linear)["mde"]
    return table


def command_models(data: Path) -> pd.DataFrame:
    """Give the MDE of the command's models, from closes alone and then with predictors."""
    runs = {name: (file, []) for name, file in MARKETS.items()}
    delayed = [(data / file, delay) for file, delay in DELAYED.items()]
    runs["WTI, predictors"] = (MARKETS["WTI"], [data / f for f in DAILY.values()] + delayed)
    columns = {}
    for name, (file, predictors) in runs.items():
        result = ht.forecast_interval(data / file, predictors=predictors, closes_only=True, **SPAN)
        columns[name] = result.scores["mde"]
        columns[name]["p, default against offsets"] = result.scores["mde_p"]["default"]
    return pd.DataFrame(columns)


if __name__ == "__main__":
    for study in (published_design, command_models):
        print(study(Path(sys.argv[1])).round(4).to_string(na_rep=""), end="\n\n")
