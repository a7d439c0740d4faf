"""The figures of a ticket on which money comes in or goes out."""

import pytest

import hilotrack as ht


@pytest.fixture(scope="module")
def run(small):
    first = ht.rebalance(small, cash=3e5, as_of="2024-12-02")

    def run(**given):
        return ht.rebalance(small, **{"holdings": first, "cash": 2, "as_of": "2024-12-31"} | given)

    return run


@pytest.mark.parametrize("flow", [{"withdraw": 2e5}, {"deposit": 2e5}])
def test_before_means_before_the_money_moves(run, flow):
    plain, moved = run().summary(), run(**flow).summary()
    for name in ("predicted_tracking_error_before", "cash_before", "value_before"):
        assert moved[name] == plain[name]
    weights = [{p["ticker"]: p["weight_before"] for p in s["positions"]} for s in (plain, moved)]
    assert all(weights[1].get(ticker, 0) == weight for ticker, weight in weights[0].items())
    assert moved["cash_before"] == 2 and "-199" not in str(moved)
    change = moved["deposit"] - moved["withdrawal"]
    assert abs(change) == 2e5 and moved["value"] == pytest.approx(moved["value_before"] + change)


def test_investing_or_raising_cash_is_no_turnover(run, small):
    assert run(holdings=None, cash=1e5).summary()["turnover"] == 0
    for flow, side in (({"deposit": 5e4}, "buy"), ({"withdraw": 5e4}, "sell")):
        result = run(mode="cash-only", **flow)
        assert set(result.orders["side"]) == {side} and result.summary()["turnover"] == 0
    held = {"S03": 1000 / small.close["S03"].iloc[-1]}
    result = run(strategy=lambda *_: {"S05": 1.0}, holdings=held, cash=3000, lot=0)
    assert result.summary()["turnover"] == pytest.approx(0.25, abs=1e-4)


def test_a_deposit_without_turnover_goes_to_what_is_underweight(run):
    held = run().holdings
    heavy = held.index[:2]
    held[heavy] *= 3
    result = run(holdings=held, deposit=10_000, max_turnover=0)
    assert result.orders["value"].sum() > 9000
    assert result.orders.query("side == 'buy' and ticker in @heavy").empty


@pytest.mark.parametrize("less", [0, 20, -0.5])
def test_withdrawing_everything_closes_the_account(run, less):
    sold = run(mode="liquidate")
    value = sold.summary()["value_before"]
    assert sold.holdings.empty and sold.cash == pytest.approx(
        value - sold.summary()["fees"], abs=0.1
    )
    closed = run(withdraw=round(value - less, 2))
    assert closed.orders.equals(sold.orders) and closed.cash == 0
    assert closed.summary()["withdrawal"] == sold.cash and closed.summary()["closed"]


def test_a_withdrawal_too_large_is_refused_and_one_of_nearly_all_is_paid(run):
    value = run().summary()["value"]
    with pytest.raises(ht.InputError, match="close it in the mode liquidate"):
        run(withdraw=2 * value)
    nearly_all = run(withdraw=round(value - 300, 2))
    assert nearly_all.cash >= 0 and "rounded to zero" in nearly_all.summary()["events"]
