from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.signals.risk.windowed import index_weights

NOTHING, LAST = pd.Series(dtype=float), "2024-12-31"


def in_index(window):
    return pd.Series(index_weights(window).weights, window.tickers)


def carbon(market):
    values = np.random.default_rng(0).lognormal(4, 1, len(market.tickers))
    return pd.DataFrame({"ticker": market.tickers, "Name": "A firm", "carbon": values})


@settings(max_examples=80)
@given(
    objective=st.sampled_from(["variance"] * 3 + ["squared", "downside"]),
    stocks=st.integers(4, 16),
    seed=st.integers(0, 1000),
    limits=st.fixed_dictionaries(
        {},
        optional={
            "max_active_weight": st.sampled_from([0.03, 0.1]),
            "never_hold": st.just(["Finance"]),
            "sector_deviation": st.sampled_from([0.03, 0.1]),
            "max_turnover": st.just(0.2),
            "min_weight": st.just(0.02),
        },
    ),
    bands=st.fixed_dictionaries(
        {},
        optional={
            "beta": st.sampled_from([0.01, (0.5, 0.9)]),
            "carbon": st.sampled_from([{"relative": (None, 0.6)}, (0, 1), {"active": (-5, 5)}]),
        },
    ),
)
def test_every_limit_holds_in_any_mix_or_is_refused_by_name(
    small, objective, stocks, seed, limits, bands
):
    window, random, traits = small.window(train=100), np.random.default_rng(seed), carbon(small)
    held = pd.Series(random.dirichlet([1] * stocks), random.choice(window.tickers, stocks, False))
    tracker = ht.Tracker(
        objective=objective, stocks=stocks, exposures=traits, exposure_bands=bands, **limits
    )
    try:
        weights = tracker(window, held if seed % 2 else NOTHING).reindex(window.tickers).fillna(0)
    except ht.InputError as error:
        assert any(f"{name} =" in str(error) for name in [*limits, "exposure_bands"])
        return
    index, allowed = in_index(window), ~window.sectors.isin(limits.get("never_hold", []))
    assert weights.sum() == pytest.approx(1) and np.count_nonzero(weights) <= stocks
    assert not weights[~allowed].any()
    assert (weights - index)[allowed].abs().max() <= limits.get("max_active_weight", 1) + 1e-9
    gaps = (weights - index * allowed / index[allowed].sum()).groupby(window.sectors).sum()
    assert gaps.abs().max() <= limits.get("sector_deviation", 1) + 1e-9
    beta = (window.returns @ weights).cov(window.index_returns) / window.index_returns.var()
    least, most = {0.01: (0.99, 1.01), (0.5, 0.9): (0.5, 0.9), None: (-9, 9)}[bands.get("beta")]
    assert least - 1e-8 <= beta <= most + 1e-8
    ours, theirs = (
        each @ traits.set_index("ticker")["carbon"][each.index] for each in (weights, index)
    )
    if band := bands.get("carbon"):
        assert ours <= 0.6 * theirs + 1e-6 if "relative" in band else abs(ours - theirs) <= 5 + 1e-6


def test_a_vendors_dated_exclusion_list(small, tmp_path):
    first, second = ht.track(small, train=100).weights.mean().nlargest(2).index
    (tmp_path / "esg.csv").write_text(
        "Exclusion list\n\nCompany;Symbol;Reason;Effective Date\nOther Co;ZZZ;Coal;2020-01-01\n"
        f"First Co;{first.lower()};Arms;2020-01-01\nSecond Co;{second};Coal;2024-07-01\n"
    )
    (tmp_path / "fund.toml").write_text('format_version = 1\n[limits]\nnever_hold = "esg.csv"\n')
    weights = ht.track(small, tmp_path / "fund.toml", train=100).weights
    assert first not in weights and weights[second][:"2024-06"].any()
    assert not weights[second]["2024-07":].any()
    with pytest.raises(ht.InputError, match="Unknown name in never_hold"):
        ht.track(small, never_hold=[tmp_path / "esg.csv", "s03"])
    with pytest.raises(ht.InputError, match=r"missing\.csv"):
        ht.track(small, never_hold="missing.csv")
    with pytest.raises(ht.InputError, match="none of the prices' tickers"):
        ht.track(small, never_hold=pd.DataFrame({"ticker": ["US0000000001"]}))


def test_a_trait_counts_only_once_it_is_known(small):
    early, date = carbon(small).assign(date="2020-01-01"), small.dates[300]
    late = early.assign(
        date=f"{small.dates[301]:%Y-%m-%d}", carbon=early["carbon"][::-1].to_numpy()
    )
    bands = {"exposure_bands": {"carbon": {"relative": (0, 0.5)}}}
    alone, both = (
        ht.track(small, train=100, exposures=table, **bands).weights
        for table in (early, pd.concat([late, early]))
    )
    assert (
        alone[:date].stack().loc[lambda w: w > 0].equals(both[:date].stack().loc[lambda w: w > 0])
    )
    assert not alone.iloc[-1].equals(both.iloc[-1])
    with pytest.raises(ht.InputError, match="no carbon"):
        ht.track(small, train=100, exposures=late, **bands)
    assert "no exposure" in ht.track(small, exposures=early[:12], **bands).summary()["events"]


def usual_values(market):
    return (market.close * market.volume).rolling(21, min_periods=1).median().stack()


def test_costs_and_impact_equal_a_plain_ledger(small):
    costs = {"S03": 40.0, "S05": 0.0}
    given = {"capital": 1e9, "impact": 0.8, "must_hold": list(costs), "fee_per_share": 0.01}
    table = pd.DataFrame({"Symbol": list(costs), "Cost (bps)": list(costs.values())})
    trades = ht.track(small, costs=table, **given).trades.query("reason == 'rebalance'")
    trades = trades.set_index(["date", "ticker"])
    variances = (np.log(small.high / small.low) ** 2).rolling(21).mean() / (4 * np.log(2))
    impact = 0.8 * np.sqrt(variances.stack() / usual_values(small))[trades.index]
    rates = trades.index.get_level_values("ticker").map(lambda name: costs.get(name, 5)) / 1e4
    expected = trades["value"] * (rates + impact * trades["value"] ** 0.5) + trades["shares"] / 100
    np.testing.assert_allclose(trades["fee"], expected, rtol=1e-5, atol=0.011)


def test_dear_and_thin_stocks_are_avoided(small):
    free = ht.rebalance(small, cash=1e9, as_of=LAST).targets
    largest = free.idxmax()
    thin = replace(small, volume=small.volume.assign(**{largest: small.volume[largest] / 1000}))
    for market, costs in [(small, {"costs": {largest: 1000}}), (thin, {"impact": 1})]:
        targets = ht.rebalance(market, cash=1e9, as_of=LAST, tracking_aversion=20, **costs).targets
        assert targets.get(largest, 0) < 0.97 * free[largest]


def test_participation_is_capped_or_flagged(small):
    given = {"capital": 2e9, "train": 100, "stocks": 12}
    free, capped = ht.track(small, **given), ht.track(small, max_participation=0.2, **given)
    parts = [
        (rows := each.trades.query("reason == 'rebalance'").set_index(["date", "ticker"]))["value"]
        / usual_values(small)[rows.index]
        for each in (free, capped)
    ]
    flagged = free.events.query("kind == 'large order'").set_index(["date", "ticker"]).index
    assert set(flagged) == set(parts[0].index[parts[0] > 0.1]) and parts[0].max() > 1
    assert parts[1].max() <= 0.2 * (1 + 1e-6)
    invested = capped.windows["invested"]
    assert invested.iloc[0] < 0.6 and invested.iloc[-1] == pytest.approx(1)
    with pytest.raises(ht.InputError, match="need volume"):
        ht.track(replace(small, volume=None), max_participation=0.2, **given)


def test_a_breach_by_a_halt_names_that_cause(small):
    rules = {"stocks": 12, "sector_deviation": 0.02, "start": small.dates[300]}
    largest, day = ht.track(small, **rules).weights.iloc[0].idxmax(), small.dates[301]
    tables = {name: getattr(small, name).copy() for name in ("close", "adjusted")}
    for table in tables.values():
        table.loc[day, largest] = np.nan
    breaches = ht.track(replace(small, **tables), must_hold=largest, **rules).tables()["breaches"]
    causes = breaches["cause"][breaches["date"] == day]
    assert len(causes) and causes.str.contains("a missing price").all()
