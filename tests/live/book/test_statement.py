from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hilotrack as ht


def test_a_backtests_transactions_give_its_returns_attribution_and_tax(book, small, tmp_path):
    market = replace(small, close=small.close.mul(1.01 ** -(np.arange(400) // 60), axis=0))
    flows = {market.dates[300]: 5e4, market.dates[340]: -2e4}
    run = ht.track(market, capital=2e5, flows=flows, tax="us")
    book.add(run.transactions, "Bob")
    statement = book.statement(market, "Bob")
    figures = statement.summary()
    pd.testing.assert_frame_equal(statement.returns, run.returns, atol=1e-6, rtol=0)
    pd.testing.assert_frame_equal(statement.realised, run.tables()["realised"], atol=1e-5)
    assert statement.attribution().to_dict() == pytest.approx(run.attribution().to_dict(), abs=2e-3)
    assert statement.attribution().sum() == pytest.approx(figures["gap"])
    assert figures["return"] == pytest.approx((1 + run.returns["portfolio"]).prod() - 1, abs=1e-6)
    assert figures["value_end"] == pytest.approx(run.portfolio.final_value(), abs=0.1)
    assert figures["tax_saved"] == pytest.approx(-run.summary()["tax_on_sales"], abs=0.01)
    assert (figures["deposits"], figures["withdrawals"]) == (2.5e5, 2e4) and figures[
        "dividends"
    ] > 1000
    assert figures["fees"] == pytest.approx(run.trades["fee"].sum())

    december = book.statement(market, "Bob", "2024-12", "2024-12").summary()
    assert december["return"] == pytest.approx(
        (1 + run.returns.loc["2024-12", "portfolio"]).prod() - 1, abs=1e-6
    )
    assert december["value_start"] == statement.values["value"][:"2024-11"].iloc[-1]
    one_day = book.statement(market, "Bob", "2024-12-31", "2024-12-31")
    assert one_day.summary()["return"] == pytest.approx(run.returns["portfolio"].iloc[-1], abs=1e-6)
    for name, result in (("whole", statement), ("day", one_day)):
        ht.save(result, tmp_path / name)
        assert str(ht.open_result(tmp_path / name)) == str(result)


def test_both_returns_by_hand_through_a_transfer_a_split_and_a_rename(book, add, market_of):
    dates = pd.bdate_range("2024-01-01", "2024-12-31", unit="us")
    close = pd.DataFrame({"NEW": 50.0}, dates)
    close.loc["2024-03-01":], close.loc["2024-10-01":] = 100.0, 75.0
    add(
        ("2024-01-01", "deposit", {"amount": 1000}),
        ("2024-01-01", "buy", {"ticker": "OLD", "shares": 10, "price": 100}),
        ("2024-05-01", "split", {"ticker": "OLD", "ratio": 2}),
        ("2024-06-03", "rename", {"ticker": "OLD", "new_ticker": "NEW"}),
        ("2024-07-01", "transfer_in", {"ticker": "NEW", "shares": 80}),
    )
    figures = book.statement(market_of(close), "Joint").summary()
    assert (figures["transfers"], figures["value_end"], figures["gain"]) == (8000, 7500, -1500)
    assert figures["return"] == pytest.approx(2 * 0.75 - 1) and figures["gap"] == pytest.approx(0)
    growth = 1 + figures["money_weighted_return"]
    assert 1000 * growth + 8000 * growth ** (183 / 365) == pytest.approx(7500)
    with pytest.raises(ht.InputError, match="The prices lack NEW"):
        book.statement(market_of(close.rename(columns={"NEW": "X"})), "Joint")
    with pytest.raises(ht.InputError, match="a period that they both cover"):
        book.statement(market_of(close), "Joint", end="2025-06")
