"""Users' risk models, through the one interface."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import LedoitWolf

import hilotrack as ht
from hilotrack.importers import read_dated_rows

LAST = pd.Timestamp("2024-12-31")
FACTORS = ["market", "value", "size"]


class Scaled(LedoitWolf):
    def fit(self, X):
        self.covariance_ = 100 * super().fit(X).covariance_


class World:
    """Returns from a known factor model, and an index with known weights."""

    def __init__(self, market_of, stocks, days):
        random, tickers = np.random.default_rng(0), [f"T{n:04}" for n in range(stocks)]
        self.exposures = pd.DataFrame(random.normal(size=(stocks, 3)), tickers, FACTORS)
        self.exposures["market"] = 1.0
        self.covariance = pd.DataFrame(np.diag([1e-4, 2e-5, 1e-5]), FACTORS, FACTORS)
        self.specific = pd.Series(random.uniform(1e-4, 3e-4, stocks), tickers)
        dates = pd.bdate_range(end=LAST, periods=days, unit="us")
        moves = random.normal(size=(days, 3)) @ self.covariance.to_numpy() ** 0.5
        self.moves = pd.DataFrame(moves, dates, FACTORS)
        own = random.normal(size=(days, stocks)) * self.specific.to_numpy() ** 0.5
        close = 100 * (1 + self.moves @ self.exposures.T + own).cumprod()
        weights = close.div(close.sum(axis=1), axis=0)
        self.market = market_of(close, close.sum(axis=1), index_weights=weights)
        self.model = ht.FactorModel(self.exposures, self.covariance, self.specific)

    @property
    def matrix(self):
        return self.exposures @ self.covariance @ self.exposures.T + np.diag(self.specific)


@pytest.fixture(scope="module")
def world(market_of):
    return World(market_of, 40, 400)


def ticket(world, **settings):
    return ht.rebalance(world.market, cash=1e7, as_of=LAST, **settings)


def test_every_form_of_a_model_gives_the_same_weights_and_prediction(world, tmp_path):
    matrix, early = world.matrix, world.market.dates[0]
    for name, table in [
        ("exposures", world.exposures.rename_axis("Ticker")),
        ("factor_covariance", pd.concat({early: world.covariance})),
        ("specific_variance", world.specific.to_frame(early).T.rename_axis("date")),
    ]:
        table.to_csv(tmp_path / f"{name}.csv")
    pd.concat({early: matrix}, names=["date", "ticker"]).to_parquet(tmp_path / "matrix.parquet")
    (tmp_path / "fund.toml").write_text('format_version = 1\nrisk_model = "."')
    yearly = ht.FactorModel(world.exposures, 252 * world.covariance, 252 * world.specific, True)
    forms = [matrix, {early: matrix}, lambda window: matrix, lambda window: world.model, yearly]
    matrix.to_csv(tmp_path / "matrix.csv")
    world.specific.to_csv(tmp_path / "plain.csv")
    forms.append(ht.FactorModel(world.exposures, world.covariance, tmp_path / "plain.csv"))
    forms += [
        tmp_path,
        tmp_path / "matrix.csv",
        tmp_path / "matrix.parquet",
        matrix.iloc[::-1].rename(index=str.lower),
    ]
    numbered = world.exposures.set_axis(range(3), axis=1), pd.DataFrame(world.covariance.to_numpy())
    forms.append(ht.FactorModel(*numbered, world.specific))
    last = world.covariance.assign(factor=FACTORS).reset_index(drop=True)
    forms.append(ht.FactorModel(world.exposures, last, world.specific))
    assert ht.check(tmp_path / "matrix.csv").summary()["rows"] == {"risk": 40}
    results = [ticket(world, risk_model=model) for model in (world.model, *forms)]
    results.append(ticket(world, strategy=tmp_path / "fund.toml"))
    active = results[0].positions["active_weight"]
    error = (252 * active @ matrix @ active) ** 0.5
    for result in results:
        pd.testing.assert_series_equal(result.targets, results[0].targets, atol=1e-5)
        assert result.summary()["predicted_tracking_error_after"] == pytest.approx(error, rel=1e-4)
        assert result.risk["contribution"].sum() == pytest.approx(error, rel=1e-4)
        assert "risk model's units" not in result.summary()["events"]


@pytest.mark.parametrize("kind", ["estimator", "factors", "table"])
def test_a_model_times_100_predicts_ten_times_the_error_everywhere(world, kind):
    usual, scaled = {
        "estimator": (LedoitWolf(), Scaled()),
        "factors": (
            world.model,
            ht.FactorModel(world.exposures, 100 * world.covariance, 100 * world.specific),
        ),
        "table": (world.matrix, 100 * world.matrix),
    }[kind]
    low, high = (ht.track(world.market, risk_model=m, cost_bps=0) for m in (usual, scaled))
    for name in ("predicted_tracking_error", "next_period_error"):
        np.testing.assert_allclose(high.windows[name], 10 * low.windows[name], rtol=1e-4)
    assert high.risk["contribution"].sum() == pytest.approx(
        10 * low.risk["contribution"].sum(), rel=1e-4
    )
    counts = [len(ticket(world, risk_model=m, target_error=0.1).targets) for m in (usual, scaled)]
    assert counts[0] < 8 and counts[1] > 25
    rules = {"trade_above": 0.15, "swap_threshold": 0, "reluctance": 0}
    still, trading = (ht.track(world.market, risk_model=m, **rules) for m in (usual, scaled))
    assert still.summary()["turnover"] < 0.01 < trading.summary()["turnover"]
    assert kind == "estimator" or "risk model's units" in high.summary()["events"]


def test_a_dated_model_counts_from_its_date(world):
    dates, other = world.market.dates, world.exposures.iloc[::-1].set_axis(world.exposures.index)
    dated = {dates[0]: world.exposures, dates[272]: other}
    model = ht.FactorModel(dated, world.covariance, world.specific)
    same, changed = (ht.track(world.market, risk_model=m).weights for m in (world.model, model))
    differs = same.sub(changed, fill_value=0).abs().sum(axis=1) > 1e-9
    assert differs.tolist()[:3] == [False, False, True]
    with pytest.raises(ht.InputError, match="after the decision"):
        ht.track(world.market, risk_model={dates[260]: world.matrix})


def test_risk_and_return_are_attributed_to_the_factors(market_of, tmp_path):
    world = World(market_of, 400, 330)
    views = 0.1 * world.exposures["value"]
    settings = {"expected_returns": views, "tracking_budget": 0.06, "stocks": 60, "lag": 0}
    result = ht.track(world.market, risk_model=world.model, **settings)
    risk, active = result.factor_risk, result.positions["active_weight"]
    pd.testing.assert_series_equal(
        risk["active"][FACTORS], active @ world.exposures, check_names=False, check_index_type=False
    )
    assert risk["contribution"].idxmax() == "value"
    assert risk["contribution"].sum() == pytest.approx(result.risk["common"].sum())
    parts = result.factor_attribution()
    others = ["(cash)", "(costs)", "(dividends)", "(unexplained)"]
    assert parts.sum() == pytest.approx(result.attribution().drop(others).sum())
    earned = risk["active"]["value"] * world.moves["value"][result.returns.index].sum()
    assert parts["value"] == pytest.approx(earned, rel=0.2)
    ht.save(result, tmp_path / "run")
    pd.testing.assert_series_equal(ht.open_result(tmp_path / "run").factor_attribution(), parts)
    assert {"risk_by_factor", "attribution_by_factor"} <= {each.name for each in result.panels()}


def test_a_factor_model_forms_no_matrix_of_all_stocks(market_of):
    world = World(market_of, 4000, 30)
    window, tracker = world.market.window(train=25), ht.Tracker(stocks=20, risk_model=world.model)
    tracker(window, {})
    tracemalloc.start()
    tracker.predicted_error(window, tracker(world.market.window(train=25), {}).to_dict())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 8


@pytest.mark.parametrize("as_matrix", [False, True])
def test_a_stock_that_the_model_lacks_is_reported_and_not_favoured(world, as_matrix):
    kept = world.exposures.index[5:]
    model = ht.FactorModel(world.exposures.loc[kept], world.covariance, world.specific)
    result = ticket(world, risk_model=world.matrix.loc[kept, kept] if as_matrix else model)
    assert "T0000" in result.events.query("kind == 'not in risk model'")["detail"].item()
    assert len(result.targets.index.difference(kept)) <= 1


def test_a_model_follows_an_index_that_holds_cash(world):
    level = (1 + 0.6 * world.market.index["close"].pct_change().fillna(0)).cumprod()
    fund = replace(world.market, index=level.to_frame(), index_weights=None)
    summary = ht.track(fund, risk_model=world.model, max_cash=0.5).summary()
    assert summary["invested"] == pytest.approx(0.6, abs=0.07)
    assert summary["tracking_error"] == pytest.approx(summary["predicted_tracking_error"], rel=0.2)


def test_faulty_models_are_refused(world):
    exposures, covariance, specific = world.exposures, world.covariance, world.specific
    for build, complaint in [
        (lambda: ht.FactorModel(exposures, covariance.iloc[:2, :2], specific), "differ in size"),
        (lambda: ht.FactorModel(exposures, -covariance, specific), "positive semidefinite"),
        (lambda: ht.FactorModel(exposures, covariance, -specific), "negative variance"),
        (lambda: ht.FactorModel(exposures, covariance, specific.rename("vol")), "its square"),
        (lambda: ht.FactorModel(exposures[:5], covariance, specific), "half of the index"),
        (lambda: ht.FactorModel(pd.concat([exposures] * 2), covariance, specific), "two rows"),
        (lambda: ht.FactorModel(exposures.to_numpy(), covariance, specific), "labelled table"),
        (lambda: lambda window: 3, "gave a int"),
        (lambda: LedoitWolf, "needs an instance"),
        (lambda: 3, "must be a FactorModel"),
    ]:
        with pytest.raises(ht.InputError, match=complaint):
            ticket(world, risk_model=build())


def test_a_ticker_that_is_also_a_title_stays_a_ticker(tmp_path):
    tickers = ["DAY", "SYM", "CODE", "NAME", "TIME", "LOW"]
    matrix = pd.DataFrame(1e-5 + 1e-4 * np.eye(6), tickers, tickers)
    wide = matrix.set_axis(pd.date_range("2024-01-01", periods=6, name="date"))
    for table in (matrix, matrix.rename_axis("ticker"), wide):
        table.to_csv(tmp_path / "table.csv")
        for source in (table, tmp_path / "table.csv"):
            found = read_dated_rows(source, "").on(pd.Timestamp("2024-01-01"))
            assert found.labels.tolist() == tickers
            np.testing.assert_allclose(found.values[:, 0], matrix["DAY"])
