"""Predictor files, implied volatility, horizons and own models, in each of the three forecasts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

import hilotrack as ht
from hilotrack.backtest.forecasts.periods import coming_periods

KINDS = {
    "premium": (["default", "boosting", "bagging", "shrinkage", ("own", Ridge())], 30),
    "volatility": (["default", "implied", "bagging", "har", ("own", Ridge())], 24),
    "interval": (["default", "svr", "last", ("own", Ridge())], 24),
}


@pytest.fixture
def vix(bars):
    """The true volatility of `bars` in percent a year, a little ahead and with a premium."""
    spread = 0.01 * np.exp(0.5 * np.sin((np.arange(len(bars)) + 10) / 60))
    return pd.Series(115 * 252**0.5 * spread, bars.index, name="vix")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(horizon=st.integers(1, 4), lag=st.integers(0, 40), days=st.integers(0, 120))
@example(horizon=2, lag=0, days=1)  # the interval LASSO's pilot meets collinear volatilities
def test_cutting_later_data_changes_no_forecast(kind, bars, vix, horizon, lag, days):
    cut = pd.Timestamp("2018-03-01") + pd.Timedelta(days=days)
    random, (models, min_train) = np.random.default_rng(days), KINDS[kind]
    monthly = pd.Series(random.normal(size=48), bars.resample("MS").last().index, name="survey")
    fund = (bars * 2).assign(adj_close=bars["close"] * np.where(bars.index < "2018-10", 1.9, 2))
    late = vix["2018-09":].rename("late")
    returns = np.log(bars["close"]).resample("ME").last().diff().rename("premium")

    def run(last):
        fund_then = fund[:last] if last > pd.Timestamp("2018-10") else (bars * 2)[:last]
        files = [(monthly[:last], lag), fund_then, late]
        options = {"predictors": files, "horizon": horizon, "min_train": min_train, "refit": 6}
        if kind == "volatility":
            options["implied"] = (vix["2017-06":last], 1)
        data = returns[:last].to_frame() if kind == "premium" else bars[:last]
        table = getattr(ht, f"forecast_{kind}")(data, models, **options).forecasts
        return table.set_index(["model", "origin", "target"]).filter(like="forecast")

    early = run(cut)
    pd.testing.assert_frame_equal(early, run(bars.index[-1]).loc[early.index], rtol=1e-7)


def test_a_premium_over_a_horizon_equals_a_plain_loop(monthly_table):
    x, y = monthly_table["value"], monthly_table["premium"]
    # Published 10 days after its month, a value is first known at the end of the next.
    result = ht.forecast_premium(
        y.to_frame(),
        {"ols": LinearRegression()},
        predictors=[(x, 10)],
        horizon=3,
        min_train=60,
        window=50,
    )
    known, sums = x.shift().to_numpy(), y.rolling(3).sum().shift(-3).to_numpy()
    expected = [
        np.polyval(np.polyfit(known[t - 52 : t - 2], sums[t - 52 : t - 2], 1), known[t])
        for t in range(62, 84)
    ]
    np.testing.assert_allclose(result.by_model()["ols"], expected)
    np.testing.assert_allclose(result.actual, sums[62:])
    assert result.live["target"]["ols"] == pd.Timestamp("2007-03-31")
    assert "over 3 months" in str(result)


def test_variance_and_bounds_over_a_horizon_cover_all_its_months(bars):
    options = {"horizon": 3, "start": "2018-09", "refit": 12}
    variance = ht.forecast_volatility(bars, "ewma", **options)
    squares = np.log(bars["close"]).diff() ** 2
    assert variance.actual["2018-09-30"] == pytest.approx(squares["2018-07":"2018-09"].sum())
    daily = squares[:"2018-06"].ewm(alpha=0.06).mean().iloc[-1]
    assert variance.by_model()["ewma"]["2018-09-30"] == pytest.approx(65 * daily)
    assert variance.actual.isna().sum() == 3
    bounds = ht.forecast_interval(bars, "last", **options)
    for got, months in [(bounds.actual, ("07", "09")), (bounds.intervals(), ("04", "06"))]:
        days = bars[f"2018-{months[0]}" : f"2018-{months[1]}"]
        np.testing.assert_allclose(np.asarray(got)[0], [days["low"].min(), days["high"].max()])


@pytest.mark.parametrize(("every", "frequency"), [("month", "B"), ("month", "D"), ("week", "B")])
def test_expected_days_over_a_horizon_are_the_calendars(every, frequency):
    dates = pd.date_range("2015", "2018-06-30", freq=frequency)
    coming = coming_periods(dates, every, "file", 4)[0]["2016":]
    days = [len(pd.date_range(a, b, freq=frequency)) - 1 for a, b in coming["target"].items()]
    np.testing.assert_allclose(coming["days"], days)


def test_the_default_uses_implied_volatility_in_either_unit_and_only_once_it_starts(bars, vix):
    def run(**options):
        models = ["default", "no-implied"] if "implied" in options else "default"
        return ht.forecast_volatility(bars["close"], models, min_train=12, refit=6, **options)

    plain, percent, fraction = run(), run(implied=vix["2017":]), run(implied=vix["2017":] / 100)
    pd.testing.assert_frame_equal(percent.forecasts, fraction.forecasts)
    ours = percent.by_model()
    np.testing.assert_allclose(ours["no-implied"], plain.by_model()["default"])
    np.testing.assert_allclose(ours["default"][:"2017-01"], ours["no-implied"][:"2017-01"])
    assert percent.events["kind"].tolist() == ["implied missing"]
    assert percent.scores["qlike"]["default"] < plain.scores["qlike"]["default"]
    assert run(predictors=[vix]).scores["qlike"]["default"] < plain.scores["qlike"]["default"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda vix: vix * 100, "reads as an implied volatility of about"),
        (lambda vix: vix / 252**0.5, "reads as an implied volatility of about"),
        (lambda vix: vix.shift(9999, freq="D"), "no implied volatility on the dates"),
        (lambda vix: vix.to_frame().assign(skew=1.0), "several series: vix"),
        (lambda vix: vix.resample("ME").last(), "--implied FILE=5"),
        (lambda vix: None, "needs --implied"),
    ],
)
def test_a_wrong_implied_file_is_refused(bars, vix, spoil, message):
    with pytest.raises(ht.InputError, match=message):
        ht.forecast_volatility(bars, "implied", implied=spoil(vix))


def test_models_as_a_list_a_dict_or_one(monthly_table):
    def run(models):
        return ht.forecast_premium(monthly_table, models, min_train=80).by_model()

    listed, named = run([Ridge(), "default"]), run({"mine": Ridge(), "theirs": "default"})
    assert list(listed) == ["Ridge", "default", "mean"] and list(named)[:2] == ["mine", "theirs"]
    np.testing.assert_array_equal(listed, named)
    np.testing.assert_array_equal(run(Ridge())["Ridge"], named["mine"])
    for wrong, message in [([Ridge(), Ridge()], "is taken"), ([Ridge], "such as Ridge")]:
        with pytest.raises(ht.InputError, match=message):
            run(wrong)


def test_a_long_horizon_lengthens_the_first_training(bars):
    result = ht.forecast_interval(bars, "lasso", every="week", horizon=40, refit=99)
    assert result.settings["min_train"] == 120
    with pytest.raises(ht.InputError, match="Raise --min-train"):
        ht.forecast_interval(bars, "lasso", every="week", horizon=40, min_train=36)
