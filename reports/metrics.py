"""Tracking figures, from simple returns. With e = portfolio − index for each period:

tracking_error       sample standard deviation of e, a year
mad, centred_mad     mean |e| and mean |e − ē|, a period
rms                  √mean e², a period
tracking_difference  the portfolio's compound return a year, minus the index's

Against a price index, the tracking difference is of the `comparable` returns, without dividends.
"""

import numpy as np
import pandas as pd

from hilotrack import signals
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.market.frequency import periods_per_year


def tracking_figures(
    returns: pd.Series | pd.DataFrame, index_returns: pd.Series
) -> pd.Series | pd.DataFrame:
    """Compare returns, or each column of them, with an index's, on the dates that both have."""
    if isinstance(returns, pd.DataFrame):
        return returns.apply(tracking_figures, index_returns=index_returns)
    both = pd.concat([returns, index_returns], axis=1, join="inner").dropna().sort_index()
    if len(both) < 2:
        raise InputError("The returns and the index have fewer than two dates in common.")
    ours, theirs = both.to_numpy().T
    return pd.Series(overall(ours, theirs, periods_per_year(both.index)))


def overall(
    returns: Floats, index: Floats, per_year: int, comparable: Floats | None = None
) -> dict[str, float]:
    """Give the figures of a whole series."""
    figures = by_period(returns, index, np.zeros(1, dtype=int), per_year, comparable)
    return {name: float(values[0]) for name, values in figures.items()}


def by_period(
    returns: Floats, index: Floats, starts: Ints, per_year: int, comparable: Floats | None = None
) -> dict[str, Floats]:
    """Give the figures of consecutive stretches, each from one of `starts` to the next."""
    counts = np.diff(starts, append=len(returns))

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values, starts) / counts

    errors, comparable = returns - index, returns if comparable is None else comparable
    centred = errors - np.repeat(mean(errors), counts)
    with np.errstate(divide="ignore", invalid="ignore"):  # a single day, or a wipe-out
        yearly = [np.expm1(per_year * mean(np.log1p(each))) for each in (comparable, index)]
        variance = mean(centred**2) * counts / (counts - 1)
    return {
        "tracking_error": np.sqrt(per_year * variance),
        "mad": mean(np.abs(errors)),
        "centred_mad": mean(np.abs(centred)),
        "rms": np.sqrt(mean(errors**2)),
        "tracking_difference": yearly[0] - yearly[1],
    }


def so_far(
    returns: Floats, index: Floats, counts: Ints, per_year: int, dividends: Floats, is_price: Bools
) -> dict[str, Floats]:
    """Return the figures of the first so many returns, for each of some counts.

    `is_price` says for each count whether the index was then taken to lack the `dividends`.
    """

    def mean(values: Floats) -> Floats:
        return values.cumsum()[counts - 1] / counts

    errors = returns - index
    average, squares = mean(errors), mean(errors**2)
    deviations = [
        np.abs(errors[:n] - centre).mean() for n, centre in zip(counts, average, strict=True)
    ]
    with np.errstate(divide="ignore", invalid="ignore"):  # a single day, or a wipe-out
        whole, bare, theirs = (mean(np.log1p(r)) for r in (returns, returns - dividends, index))
        yearly = np.expm1(per_year * np.array([np.where(is_price, bare, whole), theirs]))
        error = np.sqrt(per_year * (squares - average**2).clip(0) * counts / (counts - 1))
        ratio = per_year * (average - is_price * mean(dividends)) / error
    return {
        "tracking_error": error,
        "mad": mean(np.abs(errors)),
        "centred_mad": np.array(deviations),
        "rms": np.sqrt(squares),
        "tracking_difference": yearly[0] - yearly[1],
        "information_ratio": ratio,
    }


def weekly_error(returns: Floats, index: Floats, dates: pd.DatetimeIndex) -> float | None:
    """Return the tracking error of the calendar weeks' compound returns, a year."""
    weeks = (dates.to_numpy("M8[D]").view(np.int64) + 4) // 7  # each starts on a Sunday
    starts = np.flatnonzero(np.diff(weeks, prepend=weeks[0] - 1))
    errors = np.multiply.reduceat(1 + returns, starts) - np.multiply.reduceat(1 + index, starts)
    return float(errors.std(ddof=1) * 52**0.5) if len(errors) > 1 else None


def rolling_error(active: pd.Series | pd.DataFrame, per_year: int) -> pd.Series | pd.DataFrame:
    """Give the tracking error of the last three months."""
    return active.rolling(max(per_year // 4, 3)).std() * per_year**0.5


def cumulative_error(active: pd.Series | pd.DataFrame, per_year: int) -> pd.Series | pd.DataFrame:
    """Give the tracking error since the start, once there is a month of it."""
    return active.expanding(max(per_year // 12, 3)).std() * per_year**0.5


def performance(
    returns: Floats, cash: Floats, risk_aversion: float, per_year: int
) -> dict[str, float]:
    """Give the figures by which timing is judged. The Sharpe ratio is over `cash` returns."""
    growth, excess = np.cumprod(np.append(1, 1 + returns)), returns - cash
    spread = excess.std(ddof=1)
    return {
        "return": float(growth[-1] ** (per_year / len(returns)) - 1),
        "volatility": float(returns.std(ddof=1) * per_year**0.5),
        "sharpe_ratio": float(excess.mean() / spread * per_year**0.5) if spread > 1e-12 else np.nan,
        "max_drawdown": float((growth / np.maximum.accumulate(growth)).min() - 1),
        "certainty_equivalent": signals.certainty_equivalent(returns, risk_aversion, per_year),
    }
