"""Monthly tables for the premium: Goyal and Welch's file, a user's own, or the built-in sample."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilotrack.backtest.forecasts.inputs import announce_sample, source_name
from hilotrack.backtest.forecasts.settings import PremiumSettings
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.core.events import Event
from hilotrack.core.names import key
from hilotrack.market.loading import ReadOptions, Source, read_dated_table
from hilotrack.signals.periods import end_dates

# The signs that theory gives the slopes. Predictors on which it is silent are left free.
_SIGNS = {
    **dict.fromkeys(["DP", "DY", "EP", "SVAR", "BM", "TMS", "DFY"], 1),
    **dict.fromkeys(["NTIS", "TBL", "LTY", "INFL"], -1),
}
# Months between the date of a figure and its publication.
_LAGS = {"d12": 3, "e12": 6, "infl": 1}
_ACADEMIC_LAGS = {"infl": 1}
_NEEDED = {"index": "Index", "d12": "D12", "e12": "E12", "rfree": "Rfree", "crspspvw": "CRSP_SPvw"}
_RENAMED = {"price": "index", "ret": "crspspvw"}
_ALL_BEGUN = pd.Timestamp("1926-12-31")  # the last of the file's series starts here
_OPTIONAL = ["svar", "bm", "ntis", "tbl", "lty", "ltr", "baa", "aaa", "corpr", "infl"]


class PremiumData(NamedTuple):
    """Each month's log excess return, and what was known at its end."""

    premium: pd.Series
    predictors: pd.DataFrame
    signs: Mapping[str, int]
    sum_of_parts: pd.Series | None = None
    """Dividend yield + 20 years' earnings growth − the bill rate (Ferreira and Santa-Clara)."""


def read_premium(
    data: Source, settings: PremiumSettings, reading: ReadOptions
) -> tuple[str, PremiumData, list[Event]]:
    """Give the input's name, its content and its events."""
    if data is None:
        if settings.target is not None or settings.academic_timing:
            raise InputError("--target and --academic-timing need FILE: name your monthly table.")
        return announce_sample("US factors, 1926 to 2018"), _sample(), []
    source = source_name(data)
    table, events = _monthly(read_dated_table(data, reading, sheet="Monthly"), source)
    if settings.target is None and {"d12", "e12"} <= set(map(key, table)):
        known = goyal_welch(table, settings.academic_timing, source)
        added, unused = _added_columns(table, known.predictors.columns, settings.lags)
        return source, known._replace(predictors=known.predictors.join(added)), events + unused
    if settings.academic_timing:
        raise InputError(f"--academic-timing is for Goyal and Welch's file, and {source} is not.")
    return source, _own_table(table, settings.target, source), events


def _monthly(table: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[Event]]:
    """Date each row by its month's last day, with a row for every month that is over."""
    table, events = table.dropna(how="all"), []
    months = table.index.to_period("M")
    if months.has_duplicates:
        month = months[months.duplicated()][0]
        raise InputError(f"{source} has several rows for {month}. Give one row a month.")
    if len(months) < 2 or np.median(np.diff(months.asi8)) > 1:
        raise InputError(f"{source} does not hold monthly data. Give one row a month.")
    # Where rows are dated at month ends, an earlier last date is a month still running. Other
    # dates cannot show it, and the clock does.
    early, today = (end_dates(months) - table.index).days, pd.Timestamp.today()
    if early[-13:-1].max() <= 5:
        running = early[-1] > early[:-1][-120:].max()
    else:
        running = months[-1] == today.to_period("M") == (today + pd.offsets.BDay()).to_period("M")
    if running:
        detail = "The month is not over. It is the live target, and its row is not used."
        events.append(Event(table.index[-1], "", "unfinished month", detail))
        table, months = table.iloc[:-1], months[:-1]
    every_month = end_dates(pd.period_range(months[0], months[-1]))
    return table.set_axis(end_dates(months)).reindex(every_month), events


def goyal_welch(table: pd.DataFrame, academic_timing: bool, source: str) -> PremiumData:
    """Build the 14 predictors from the file's columns, each as it was known at the time."""
    raw = table.rename(columns=key)
    raw = raw.rename(columns={new: old for new, old in _RENAMED.items() if old not in raw})
    raw = raw.loc[:, ~raw.columns.duplicated()]
    if missing := [shown for name, shown in _NEEDED.items() if name not in raw]:
        raise InputError(
            f"{source} looks like Goyal and Welch's file, but has no {listed(missing)}. Add that, "
            "or name a column of monthly log excess returns with --target."
        )
    raw = raw.reindex(columns=[*_NEEDED, *_OPTIONAL])
    for name, lag in (_ACADEMIC_LAGS if academic_timing else _LAGS).items():
        raw[name] = raw[name].shift(lag)
    price, dividends, earnings = (
        np.log(raw[name].where(raw[name] > 0)) for name in ("index", "d12", "e12")
    )
    predictors = pd.DataFrame(
        {
            "DP": dividends - price,
            "DY": dividends - price.shift(),
            "EP": earnings - price,
            "DE": dividends - earnings,
            "SVAR": raw["svar"],
            "BM": raw["bm"],
            "NTIS": raw["ntis"],
            "TBL": raw["tbl"],
            "LTY": raw["lty"],
            "LTR": raw["ltr"],
            "TMS": raw["lty"] - raw["tbl"],
            "DFY": raw["baa"] - raw["aaa"],
            "DFR": raw["corpr"] - raw["ltr"],
            "INFL": raw["infl"],
        }
    )
    growth = earnings.ffill().diff().rolling(240, min_periods=1).mean()
    parts = growth + np.log1p(np.exp(dividends - price) / 12) - np.log1p(raw["rfree"])
    _check_returns(raw["crspspvw"].rename("CRSP_SPvw"), source)
    premium = np.log1p(raw["crspspvw"]) - np.log1p(raw["rfree"])
    _check_returns(premium.rename("Rfree"), source)
    first = max(premium.first_valid_index(), _ALL_BEGUN)
    return PremiumData(premium[first:], predictors[first:], _SIGNS, parts[first:].ffill())


def _added_columns(
    table: pd.DataFrame, built: Collection[str], lags: Mapping[str, int]
) -> tuple[pd.DataFrame, list[Event]]:
    """Take the user's own columns in Goyal and Welch's file, and name those that stay out.

    Their later editions, which have `ret` for `CRSP_SPvw`, add dozens of series without the dates
    of publication. There, as with `csp`, a column counts only if it is given a lag.
    """
    keys, added, events = [key(name) for name in table], [], []
    theirs = {*_NEEDED, *_OPTIONAL, "crspspvwx", "retx"}
    theirs |= {new for new, old in _RENAMED.items() if old not in keys}
    later_edition = "ret" in theirs
    for name in table:
        if key(name) in theirs:
            theirs.remove(key(name))  # a second column of that name is the user's
            continue
        if key(name) in map(key, built):
            detail = "It is built from the other columns. To use yours as well, rename it."
        elif name.lower() not in map(str.lower, lags) and (later_edition or key(name) == "csp"):
            detail = f"To use it, give the months until it is published, as in --lag {name}=1."
        else:
            added.append(name)
            continue
        events.append(Event(table.index[0], name, "column unused", detail))
    return table[added], events


def _own_table(table: pd.DataFrame, target: str | None, source: str) -> PremiumData:
    """Take one column as the premium, and all others as predictors."""
    name = {name.lower(): name for name in table.columns}.get((target or "premium").lower())
    if name is None and target is not None:
        raise InputError(f"{source}: {unknown('column', target, table.columns)}")
    if name is None:
        raise InputError(
            f"{source} has no column called premium. Name its column of monthly log excess "
            f"returns with --target. It has: {listed(table.columns, 12)}."
        )
    _check_returns(table[name], source)
    table = table.loc[table[name].first_valid_index() :]
    return PremiumData(table[name], table.drop(columns=name), {})


def _check_returns(returns: pd.Series, source: str) -> None:
    """Refuse an empty column, prices or percentages where monthly returns belong."""
    if returns.isna().all():
        raise InputError(f"{source}: the column {returns.name} is empty.")
    if returns.abs().median() > 0.25 or returns.abs().max() > 3:
        day = returns.abs().idxmax()
        raise InputError(
            f"{source}: {returns.name} is {returns[day]:g} in {day:%Y-%m}, which is no monthly "
            "return as a fraction. Write 1% as 0.01, and give returns rather than prices."
        )


def _sample() -> PremiumData:
    """Build a table from Kenneth French's factors and Moody's yields, which `arch` carries."""
    from arch.data import default, frenchdata

    factors, _ = _monthly(frenchdata.load().join(default.load()) / 100, "The sample")
    premium = np.log1p(factors["Mkt-RF"] + factors["RF"]) - np.log1p(factors["RF"])
    predictors = pd.DataFrame(
        {
            "TBL": 12 * factors["RF"],
            "DFY": factors["BAA"] - factors["AAA"],
            "SVAR": (premium**2).rolling(12).mean(),
            "momentum": premium.rolling(12).sum(),
            "SMB": factors["SMB"],
            "HML": factors["HML"],
        }
    ).dropna()
    return PremiumData(premium[predictors.index], predictors, _SIGNS)
