from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hilotrack.portfolio.costs import Tariff, Trading, cents
from hilotrack.portfolio.rounding import Positions, round_trades


def one_factor(count):
    return 1 + 0.5 * np.eye(count)


def tariff(trading, prices):
    rates = trading.cost_bps / 1e4 + trading.fee_per_share / prices
    return Tariff(rates, 0 * rates, trading.min_fee)


def rounded(stocks, covariance, spendable, trading):
    return round_trades(stocks, covariance, spendable, trading, tariff(trading, stocks.prices))


def unbounded(shares, prices, lots, targets):
    return Positions(shares, prices, lots, targets, np.full(len(shares), np.inf))


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(1, 12),
    cash=st.sampled_from([-3000, 0, 17.33, 5000, 1e7]),
    lot=st.sampled_from([0, 1, 100]),
    trading=st.builds(
        Trading,
        cost_bps=st.sampled_from([0, 5, 300]),
        fee_per_share=st.sampled_from([0, 0.005, 1]),
        min_fee=st.sampled_from([0, 1, 50]),
        min_trade=st.sampled_from([0, 200, 5000]),
    ),
)
def test_rounding_ends_within_cash_in_whole_lots(seed, count, cash, lot, trading):
    random = np.random.default_rng(seed)
    prices = np.round(random.lognormal(3, 1.5, count) + 0.01, 3)
    shares = random.integers(0, 300, count) * (random.random(count) < 0.6) * 1.0
    weights = random.dirichlet(np.ones(count)) * (random.random(count) < 0.8)
    lots = np.full(count, lot or 1e-4)
    targets = weights * max(cash + shares @ prices, 0)
    stocks = unbounded(shares, prices, lots, targets)
    trades = rounded(stocks, one_factor(count), cents(cash), trading)
    if np.sum(tariff(trading, prices).bill(-shares, prices)) > cents(cash) and cash < 0:
        assert trades.tolist() == (-shares).tolist()  # the planner then refuses the withdrawal
        return
    values, fees = tariff(trading, prices).bill(trades, prices)
    assert values.sum() + fees.sum() <= cents(cash)
    assert (shares + trades >= 0).all()
    assert (shares + trades)[targets == 0].sum() == 0
    partial = (trades != 0) & (shares + trades != 0)
    np.testing.assert_allclose(trades[partial] / lots[0], np.rint(trades[partial] / lots[0]))
    assert (np.abs(values[partial]) >= 100 * trading.min_trade - 1).all()


def test_an_exact_fit_is_accepted():
    prices, wanted = np.array([0.1, 33.33, 19.99]), np.array([3000.0, 30, 70])
    stocks = unbounded(np.zeros(3), prices, np.ones(3), wanted * prices)
    trading = Trading(cost_bps=0, min_fee=1)
    trades = rounded(stocks, one_factor(3), cents(wanted @ prices + 3), trading)
    assert trades.tolist() == wanted.tolist()


def test_fees_are_the_larger_of_the_rates_and_the_minimum():
    trading = Trading(cost_bps=10, fee_per_share=0.01, min_fee=2)
    prices = np.array([50, 50, 50, 10.01])
    values, fees = tariff(trading, prices).bill(np.array([100, -1, 0, 333]), prices)
    assert values.tolist() == [500000, -5000, 0, 333333]
    assert fees.tolist() == [600, 200, 0, 667]


def test_rounding_is_close_to_enumeration_and_beats_rounding_down():
    ours = best = down = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        prices, targets = random.integers(50, 900, 4) * 1.0, 1e4 * random.dirichlet([5] * 4)
        stocks = unbounded(np.zeros(4), prices, np.ones(4), targets)
        trades = rounded(stocks, one_factor(4), 10**6, Trading(cost_bps=0))
        floor = np.floor(targets / prices)
        every = np.array(
            [floor, trades, *(floor + np.array(list(product(range(-2, 4), repeat=4))))]
        )
        gaps = every * prices - targets
        errors = np.einsum("ni,ij,nj->n", gaps, one_factor(4), gaps) ** 0.5
        down, ours = down + errors[0], ours + errors[1]
        best += errors[(every @ prices <= 1e4) & (every >= 0).all(axis=1)].min()
    assert ours < 1.05 * best
    assert ours < 0.5 * down
