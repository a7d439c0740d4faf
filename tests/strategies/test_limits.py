from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.signals.risk.windowed import index_weights

NOTHING = pd.Series(dtype=float)
EXACT = 1e-9


def rescaled(market, scale):
    """Give the market with every log return multiplied by `scale`."""
    names = ("close", "adjusted", "high", "low", "index")
    return replace(market, **{name: getattr(market, name) ** scale for name in names})


@settings(max_examples=150)
@given(
    strategy=st.sampled_from(
        [("sparse", None)] * 4
        + [("interval-lasso", None), ("interval-te", None), ("point-lasso", "downside")]
        + [("sparse", "huber"), ("sparse", "huber-downside")]
    ),
    scale=st.sampled_from([1e-4, 1, 5]),
    stocks=st.integers(3, 12),
    seed=st.integers(0, 1000),
    limits=st.fixed_dictionaries(
        {},
        optional={
            "max_weight": st.sampled_from([0.125, 0.2, 1 / 3, {"default": 0.3, "Energy": 0.1}]),
            "min_weight": st.sampled_from([0.02, 0.1, 0.2]),
            "must_hold": st.just(["S03"]),
            "never_hold": st.sampled_from([["S04", "S05"], ["Finance"]]),
            "sector_bands": st.sampled_from([{"Health": (0.2, 0.25)}, {"Retail": (0, 0.05)}]),
            "sector_deviation": st.sampled_from([0.05, 0.15]),
            "max_turnover": st.sampled_from([0, 0.05, 0.3]),
            "max_cash": st.just(0.05),
        },
    ).filter(bool),
)
def test_every_limit_holds_exactly_or_the_conflict_is_named(
    small, strategy, scale, stocks, seed, limits
):
    window = rescaled(small, scale).window(train=100)
    random = np.random.default_rng(seed)
    held = pd.Series(
        random.dirichlet(np.ones(stocks)), random.choice(window.tickers, stocks, False)
    )
    held = held if seed % 3 else NOTHING
    tracker = ht.make_strategy(strategy[0], objective=strategy[1], stocks=stocks, **limits)
    try:
        weights = tracker(window, held)
    except ht.InputError as error:
        assert "cannot all be met" in str(error) and any(name in str(error) for name in limits)
        return

    sectors = small.sectors[weights.index]
    totals = weights.groupby(sectors).sum().reindex(small.sectors.unique(), fill_value=0)
    ceiling = limits.get("max_weight", 1)
    if isinstance(ceiling, dict):
        ceiling = np.where(sectors == "Energy", 0.1, 0.3)
    assert len(weights) <= stocks
    assert (weights > 0).all() and (weights >= limits.get("min_weight", 0)).all()
    assert (weights <= ceiling).all()
    assert 1 - limits.get("max_cash", 0) - EXACT <= weights.sum() <= 1 + EXACT
    assert set(limits.get("must_hold", [])) <= set(weights.index)
    assert not {*weights.index, *sectors} & set(limits.get("never_hold", []))
    for sector, (least, most) in limits.get("sector_bands", {}).items():
        assert least - EXACT <= totals[sector] <= most + EXACT
    in_index = (
        pd.Series(index_weights(window).weights, window.tickers).groupby(window.sectors).sum()
    )
    in_index[in_index.index.isin(limits.get("never_hold", []))] = 0
    assert (totals - in_index / in_index.sum()).abs().max() <= limits.get(
        "sector_deviation", 1
    ) + EXACT
    if len(held) and not any(event.kind == "turnover cap exceeded" for event in window.events):
        changes = weights.sub(held, fill_value=0)  # raising cash is no turnover
        turnover = min(changes.clip(lower=0).sum(), -changes.clip(upper=0).sum())
        assert turnover <= limits.get("max_turnover", 1) + EXACT


@pytest.mark.parametrize(
    ("limits", "named", "innocent"),
    [
        ({"max_weight": 0.05, "min_weight": 0.01}, ["stocks", "max_weight"], "min_weight"),
        (
            {"must_hold": ["S03"], "never_hold": ["S03"], "max_weight": 0.5},
            ["must_hold", "never_hold"],
            "max_weight",
        ),
        ({"sector_bands": {"Health": (0.6, 1), "Retail": (0.6, 1)}}, ["sector_bands"], "stocks ="),
    ],
)
def test_only_the_limits_in_conflict_are_named(small, limits, named, innocent):
    with pytest.raises(ht.InputError, match="cannot all be met") as refusal:
        ht.track(small, **limits)
    assert all(f"{name} =" in str(refusal.value) for name in named)
    assert innocent not in str(refusal.value)


def test_unknown_names_are_refused(small):
    with pytest.raises(ht.InputError, match="Did you mean 'Energy'"):
        ht.track(small, sector_bands={"Enrgy": (0, 0.1)})
    with pytest.raises(ht.InputError, match="Load the market with sectors"):
        ht.track(replace(small, sectors=None), sector_deviation=0.1)


def test_a_forced_sale_breaks_the_turnover_cap_by_the_least_amount_and_says_so(small):
    window = small.window()
    held = pd.Series([0.4, 0.4, 0.2], window.tickers[:3])
    weights = ht.make_strategy(stocks=3, max_turnover=0.05, never_hold=[held.index[2]])(
        window, held
    )
    assert weights.sub(held, fill_value=0).abs().sum() / 2 == pytest.approx(0.2, abs=1e-4)
    assert [event.kind for event in window.events] == ["forced sale", "turnover cap exceeded"]


def test_the_turnover_cap_holds_through_a_backtest(small):
    market = replace(
        small, members=None, close=small.close.ffill(), adjusted=small.adjusted.ffill()
    )
    free, capped = (
        ht.track(market, "interval-te", train=60, lag=0, cost_bps=0, max_turnover=cap)
        for cap in (None, 0.1)
    )
    assert capped.windows["turnover"].max() <= 0.1 + EXACT < free.windows["turnover"].max()


def test_limits_hold_for_a_users_selector_and_weighter(small):
    tracker = ht.make_strategy(
        selector=lambda window, holdings, count: window.tickers[-count:],
        weighter=lambda window, holdings, tickers: {tickers[-1]: 1.0},
        stocks=5,
        max_weight=0.3,
        must_hold=["S03"],
    )
    weights = tracker(small.window(), NOTHING)
    assert weights.max() == 0.3 and "S03" in weights and weights.sum() == pytest.approx(1)


def test_a_holding_without_a_sector_is_noted(small):
    window = replace(small, sectors=small.sectors.drop("S03")).window()
    ht.make_strategy(must_hold="S03", sector_deviation=0.2)(window, NOTHING)
    assert [(event.ticker, event.kind) for event in window.events] == [("S03", "no sector")]


@pytest.mark.parametrize("objective", ["squared", "interval", "downside", "variance"])
def test_a_barred_stock_that_a_selector_picks_is_as_good_as_not_picked(small, objective):
    window, nothing = small.window(), pd.Series(dtype=float)
    picks = window.tickers[:4].tolist()
    barred = ht.Limits(never_hold=picks[0])
    ours, without = (
        ht.Tracker(selector=lambda *_, some=some: some, objective=objective, limits=barred)
        for some in (picks, picks[1:])
    )
    pd.testing.assert_series_equal(ours(window, nothing), without(window, nothing), atol=1e-5)


def test_the_stocks_that_fill_in_for_picks_do_not_depend_on_their_names():
    market = ht.simulate_market(stocks=80, days=130)
    backwards = market.tickers[::-1]
    tables = ("close", "adjusted", "high", "low", "members", "volume")
    turned = {
        name: getattr(market, name)[backwards].set_axis(market.tickers, axis=1) for name in tables
    }
    settings = {"train": 30, "hold": 10, "max_turnover": 0.1, "min_weight": 0.05}
    straight, renamed = (
        ht.track(each, "point-lasso", **settings) for each in (market, replace(market, **turned))
    )
    assert straight.summary()["events"]["selection changed"] > 3
    np.testing.assert_allclose(straight.returns, renamed.returns, atol=1e-8)
