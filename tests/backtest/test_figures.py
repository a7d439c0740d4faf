"""Figures that appear in several places, and must agree."""

from dataclasses import replace

import numpy as np
import pytest

import hilotrack as ht


@pytest.fixture(scope="module")
def paying(market_of, random_prices):
    """The closes fall short of the adjusted prices by 1% a quarter, and the index is of closes."""
    market = market_of(random_prices(0, days=400, stocks=8))
    close = market.close.mul(0.99 ** (np.arange(400) // 63), axis=0)
    return replace(market, close=close, index=close.sum(axis=1).to_frame("close"))


def test_the_tracking_difference_has_one_value(paying):
    result = ht.track(paying, stocks=8, train=130, hold=999)
    summary = result.summary()
    assert summary["index_kind"] == "price" and summary["dividend_part"] > 0.02
    difference = pytest.approx(summary["tracking_difference"], abs=1e-9)
    assert result.portfolio.tracking()["tracking_difference"] == difference
    assert result.portfolio.stats()["Tracking Difference [%]"] / 100 == difference
    assert result.windows["tracking_difference"].item() == difference
    past = paying.close.pct_change().iloc[1:131] @ result.weights.iloc[0]
    in_sample = ht.tracking_figures(past, paying.index["close"].pct_change())["tracking_difference"]
    assert summary["in_sample"]["tracking_difference"] == pytest.approx(in_sample)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_next_periods_error_follows_its_formula(small, has_ranges):
    market = small if has_ranges else replace(small, high=None, low=None)
    date, row = next(ht.track(market).windows[2:].iterrows())
    window = market.window(date)
    variances = (window.high - window.low) ** 2
    if not has_ranges:
        variances = window.returns.sub(window.index_returns, axis=0) ** 2
    level = (variances / variances.mean()).clip(upper=16).mean(axis=1)
    recent, usual = (level.ewm(halflife=days).mean().iloc[-1] for days in (5, 180))
    variance = row["predicted_tracking_error"] ** 2 * (recent / usual) ** 0.5
    assert row["next_period_error"] == pytest.approx(variance**0.5, rel=1e-4)


def test_next_periods_error_is_on_the_ticket_and_is_drawn(small):
    result = ht.track(small)
    date, first = result.windows.index[0], result.windows["next_period_error"].iloc[0]
    ticket = ht.rebalance(small, cash=1e8, as_of=date)
    assert ticket.summary()["next_period_error"] == pytest.approx(first, rel=1e-3)
    assert f"{first:.2%}" == ticket.summary().figures["Next period's error"].split()[0]
    predicted, followed = result.plot("next_period_error").data
    np.testing.assert_allclose(predicted.y, result.windows["next_period_error"], rtol=1e-6)
    np.testing.assert_allclose(followed.y, result.windows["tracking_error"], rtol=1e-6)
