import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import LedoitWolf

import hilotrack as ht
from hilotrack.portfolio import Band, Limit, best_subset
from hilotrack.signals import RangeRiskModel
from hilotrack.strategies import LassoPath, MinimumLoss
from hilotrack.strategies.weighters import OBJECTIVES

NOTHING = pd.Series(dtype=float)


class MaxBeta(Limit):
    def __init__(self, most):
        self.most = most

    def conditions(self, universe):
        yield Band("beta", betas(universe.window), most=self.most)


def betas(window):
    return window.returns.apply(window.index_returns.cov) / window.index_returns.var()


@pytest.mark.parametrize("preset", ["sparse", "interval-lasso"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_limit_of_ones_own_binds_the_search_and_every_objective(small, preset, objective):
    window, settings = small.window(), {"preset": preset, "objective": objective, "stocks": 5}
    if objective == "enhanced":
        settings |= {"expected_returns": betas, "tracking_budget": 0.2}
    free = ht.Tracker(**settings, max_weight=0.4)(window, NOTHING)
    most = betas(window)[free.index].min() - 0.01 if preset == "sparse" else 0.8
    bound = ht.Tracker(**settings, max_weight=0.4, limits=[MaxBeta(most)])(window, NOTHING)
    assert (bound * betas(window)).sum() <= most + 1e-9 < (free * betas(window)).sum()
    assert bound.max() <= 0.4 and bound.sum() == pytest.approx(1) and len(bound) <= 5


def test_a_limit_of_ones_own_is_named_in_a_conflict_and_in_the_settings(small):
    lowest = betas(small.window(small.dates[250])).min()
    with pytest.raises(ht.InputError, match=r"max_weight = 0.2, MaxBeta\(most=") as refusal:
        ht.track(small, limits=MaxBeta(lowest + 1e-3), max_weight=0.2, min_weight=0.01)
    assert "min_weight" not in str(refusal.value)
    settings = ht.track(small, limits=[MaxBeta(2)]).summary()["settings"]
    assert settings["limits"]["own_limits"] == ["MaxBeta(most=2)"]


def test_parts_equal_their_flat_keywords(small):
    window = small.window()
    for parts, flat in [
        (
            ht.Tracker(LassoPath(), MinimumLoss(loss="huber"), None, ht.Limits(max_weight=0.2)),
            ht.Tracker(preset="interval-lasso", objective="huber", max_weight=0.2),
        ),
        (ht.Tracker(risk_model=RangeRiskModel(half_life=20)), ht.Tracker(half_life=20)),
    ]:
        assert parts(window, NOTHING).equals(flat(window, NOTHING))
        assert not parts(window, NOTHING).equals(ht.Tracker()(window, NOTHING))


def test_a_covariance_estimator_of_ones_own(small):
    window = small.window()
    active = window.returns.sub(window.index_returns, axis=0)
    matrix = pd.DataFrame(LedoitWolf().fit(active).covariance_, window.tickers, window.tickers)
    weights = ht.Tracker(risk_model=LedoitWolf(), restarts=30)(window, NOTHING)
    assert weights.to_dict() == pytest.approx(best_subset(matrix, 10).to_dict(), abs=1e-5)
    with pytest.raises(ht.InputError, match="semidefinite"):
        best_subset(matrix - 2 * np.diag(np.diag(matrix)) * (matrix.index == "S03"), 3)


def test_copied_and_saved_limits_are_the_limits_that_they_say(small):
    limits = ht.Limits(max_weight=0.5)
    saved = ht.track(small, limits=limits).summary()["settings"]["limits"]
    assert ht.Limits(**saved) == ht.Limits(**limits.described())
    for copy in (limits, ht.Limits()):
        copy.in_force()
        tighter = copy.model_copy(update={"max_weight": 0.11})
        assert ht.track(small, limits=tighter).weights.max().max() == 0.11


def test_equal_bounds_fix_every_weight(small):
    assert set(ht.Tracker(min_weight=0.1, max_weight=0.1)(small.window(), NOTHING)) == {0.1}


def test_a_setting_that_no_strategy_takes_is_refused_in_a_comparison(small):
    with pytest.raises(ht.InputError, match="stocks cannot be set on index"):
        ht.compare(small, ["index", lambda *_: {"S03": 1}], stocks=5)


@pytest.mark.parametrize(
    "setting", [{"max_turnover": 10}, {"cash_rate": 0.5}, {"delisting_return": -30}]
)
def test_a_percentage_needs_its_sign(small, setting):
    ((name, value),) = setting.items()
    with pytest.raises(ht.InputError, match=f"as in {value}%"):
        ht.track(small, **setting)
    settings = ht.track(small, **{name: f"{value}%"}).summary()["settings"]
    assert (settings | settings["limits"])[name] == value / 100


def test_a_confirmed_percentage_survives_the_command_line_and_a_sweep(
    hilotrack, market_files, tmp_path
):
    hilotrack("sweep", *market_files, "--cash-rate", "50%,1%", "--out", tmp_path)
    assert ht.open_result(tmp_path).table["error"].tolist() == ["", ""]


def test_a_premium_run_without_a_negative_month_serves_timing():
    table = pd.DataFrame(
        {"origin": ["2017-03-31", "2017-04-30"], "forecast": 0.004, "actual": 0.01}
    )
    both = pd.concat([table.assign(model="default"), table.assign(model="mean")])
    assert ht.make_strategy(premium=both).timing.premium.tolist() == [0.004, 0.004]
    with pytest.raises(ht.InputError, match="not monthly log returns"):
        ht.make_strategy(premium=table.assign(model="har"))
