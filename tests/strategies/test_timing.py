import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht

NOTHING = pd.Series(dtype=float)
FORECASTS = "origin,target,model,forecast,actual\n"


def invested(market, day, **timing):
    return ht.make_strategy(**timing)(market.window(market.dates[day]), NOTHING).sum()


def test_own_variance_follows_the_formulas(small):
    variance = pd.Series([0.004, 0.9], small.dates[[295, 301]])
    whole = invested(small, 300)
    target = invested(small, 300, variance=variance, volatility_target=0.1)
    assert target == pytest.approx(whole * 0.1 / (12 * 0.004) ** 0.5)
    mean_variance = invested(small, 300, variance=variance, premium=0.003)
    assert mean_variance == pytest.approx(whole * np.expm1(0.003 + 0.002) / (3 * 0.004))
    with pytest.raises(ht.InputError, match="no variance forecast from the 62 days"):
        invested(small, 399, variance=variance, premium=0.003)


@settings(max_examples=5)
@given(seed=st.integers(0, 999), lag=st.integers(0, 1))
def test_an_exposure_earns_that_share_of_the_later_return(small, seed, lag):
    random = np.random.default_rng(seed)
    exposure = pd.Series(random.random(400), small.dates)[:: random.integers(1, 9)]
    rules = {"train": 350, "hold": 1, "lag": lag, "cost_bps": 0}
    returns = ht.track(small, "index", exposure=exposure, **rules).returns
    held = exposure.reindex(small.dates, method="ffill").shift(1 + lag)[returns.index]
    np.testing.assert_allclose(returns["portfolio"], held * returns["index"], atol=1e-9)


def test_an_exposure_holds_until_the_next_and_an_old_one_is_an_event(small):
    once = pd.Series([0.5], small.dates[:1])
    result = ht.track(small, "index", exposure=once, train=350)
    assert "exposure old" in set(result.events["kind"])
    assert result.returns.equals(ht.track(small, "index", exposure="50%", train=350).returns)


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("Date;Share\n2024-01-01;60%\n2024-02-01;0%\n", ["2024-01-01", "2024-02-01"]),
        ("date,exposure\n20240101,0.6\n20240201,0\n", ["2024-01-01", "2024-02-01"]),
        ("month,signal,Exposure\n2024-01,9,0.6\n2024-02,9,0\n", ["2024-01-31", "2024-02-29"]),
        ("date,exposure\n202401,0.6\n202402,0\n", ["2024-01-31", "2024-02-29"]),
    ],
)
def test_a_file_of_exposures_and_a_month_known_at_its_end(tmp_path, text, dates):
    (tmp_path / "own.csv").write_text(text)
    exposure = ht.Timing(exposure=tmp_path / "own.csv").exposure
    assert exposure.to_dict() == dict(zip(pd.to_datetime(dates), [0.6, 0], strict=True))


def test_a_forecast_over_a_horizon_is_taken_for_one_month(tmp_path):
    file = tmp_path / "forecasts.csv"
    rows = ["2024-01-31,2024-04-30,default,0.009,{}", "2024-01-31,2024-04-30,other,0.5,{}"]
    for setting, other, actual in [("variance", "premium", 0.01), ("premium", "variance", -0.01)]:
        file.write_text(FORECASTS + "\n".join(row.format(actual) for row in rows))
        rule = {"volatility_target": 0.1} if setting == "variance" else {}
        series = getattr(ht.Timing(**{setting: file}, **rule), setting)
        assert series.to_dict() == {pd.Timestamp("2024-01-31"): pytest.approx(0.003)}
        with pytest.raises(ht.InputError, match=f"{other} needs the forecasts.csv of"):
            ht.Timing(**{other: file})


def test_a_volatility_forecast_times_the_index_in_python_and_in_a_command(
    tmp_path, hilotrack, small
):
    small.index.to_csv(index := tmp_path / "index.csv")
    forecast = ht.forecast_volatility(index, "ewma", min_train=10, refit=12)
    ht.save(forecast, tmp_path / "vol")
    market = ht.load(index)
    result = ht.track(market, "index", volatility_target=0.05, variance=forecast, train=280)
    own = f"variance={tmp_path / 'vol' / 'forecasts.csv'}"
    options = ["--volatility-target", 0.05, "--set", own, "--train", 280, "--out", tmp_path / "run"]
    hilotrack("backtest", index, "--strategy", "index", *options)
    np.testing.assert_allclose(ht.open_result(tmp_path / "run").returns, result.returns)
    assert 0.1 < result.summary()["invested"] < 0.9


@pytest.mark.parametrize(
    ("timing", "message"),
    [
        ({"exposure": -0.2}, "does not sell short"),
        ({"exposure": 60.0}, "Write 60% with its sign"),
        ({"exposure": 1.3}, "Set max_exposure: to 1.3"),
        ({"exposure": np.nan}, "has no numbers"),
        ({"exposure": 0.5, "premium": 0.004}, "only one"),
        ({"exposure": 0.5, "variance": 0.002}, "no effect"),
        ({"variance": 0.002}, "needs either"),
        ({"variance": 0.0, "volatility_target": 0.1}, "above zero"),
        ({"variance": 0.15, "volatility_target": 0.1}, "Give a month's variance"),
        ({"variance": 0.0001, "volatility_target": 0.1}, "Give a month's variance"),
    ],
)
def test_a_series_that_cannot_be_meant_is_refused(small, timing, message):
    dated = {
        n: pd.Series(v, small.dates) for n, v in timing.items() if n in ("exposure", "variance")
    }
    with pytest.raises(ht.InputError, match=message):
        ht.track(small, "index", **timing | dated)


@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_timing_without_tax_or_limits_only_scales_the_targets(small, seed):
    exposure = pd.Series(np.random.default_rng(seed).uniform(0.1, 1, 400), small.dates)
    rules = {"stocks": 6, "train": 120, "cost_bps": 30}
    plain = ht.track(small, **rules).weights
    timed = ht.track(small, exposure=exposure, **rules).weights
    pd.testing.assert_frame_equal(timed.div(exposure[timed.index], axis=0), plain, atol=1e-6)
