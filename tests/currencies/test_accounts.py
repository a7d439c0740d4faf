from collections import defaultdict
from decimal import ROUND_CEILING, Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht

COSTS = {"costs": {"United Kingdom": (55, 5)}, "cost_bps": 4, "fx_cost_bps": 10}
WITHHOLDING = {"CH": 0.35, "Germany": 0.26375}
RUN = {"stocks": 9, "train": 100, "hold": 20}


def exchange(ticker):
    return ticker.split(".")[1]


def fee_rate(ticker, side):
    own = {"buy": 55, "sell": 5}[side] if exchange(ticker) == "L" else 4
    return (own + 10 * (exchange(ticker) != "DE")) / 1e4


def tax_rate(ticker):
    return {"SW": 0.35, "DE": 0.26375, "L": 0}[exchange(ticker)]


def test_a_plain_ledger_in_three_currencies_agrees_to_the_cent(world, market):
    result = ht.track(market, capital=1e6, withholding=WITHHOLDING, tax="us", **COSTS, **RUN)
    close, euros, trades = world.wide("close"), world.euros(), result.trades
    dividends = (world.wide("adj_close").pct_change() - close.pct_change()) * close.shift()
    cash, shares, values, spent = 1e6, defaultdict(float), {}, defaultdict(float)
    for date in close.index[close.index >= trades["date"].min()]:
        for ticker, held in shares.items():
            if (gross := held * dividends.at[date, ticker] * euros.at[date, ticker]) > 1e-6:
                cash += round(gross, 2) - round(gross * tax_rate(ticker), 2)
        for trade in trades[trades["date"] == date].itertuples():
            ticker, sign = trade.ticker, 1 if trade.side == "buy" else -1
            assert date not in world.holidays[exchange(ticker)]
            assert trade.price == pytest.approx(close.at[date, ticker])
            value = trade.shares * trade.price * euros.at[date, ticker]
            fee = Decimal(f"{value * fee_rate(ticker, trade.side):.7f}")
            fee = float(fee.quantize(Decimal("0.01"), ROUND_CEILING))
            cash -= sign * round(value, 2) + fee
            shares[ticker] += sign * trade.shares
            spent[ticker] += sign * round(value, 2) + fee
        assert cash > -0.005
        values[date] = cash + sum(
            n * close.at[date, t] * euros.at[date, t] for t, n in shares.items()
        )
    np.testing.assert_allclose(result.portfolio.value(), pd.Series(values), rtol=0, atol=0.011)

    tables = result.tables()
    realised = tables["realised"]
    cost = tables["lots"]["cost"].sum() - (realised["gain"] + realised["disallowed"]).sum()
    assert cost == pytest.approx(sum(spent.values()), abs=0.05)
    foreign = result.transactions.dropna(subset="rate")
    assert set(foreign["currency"]) == {"GBP", "CHF"} and "dividend" in set(foreign["type"])
    worth = foreign["shares"] * foreign["price"] * foreign["rate"]
    np.testing.assert_allclose(worth, foreign["amount"], atol=0.006)


def test_withholding_makes_a_net_index_comparable(world, market):
    def equal(window, holdings):
        return dict.fromkeys(window.tickers, 1 / 18)

    whole = (world.wide("adj_close") * world.euros()).pct_change()
    bare = (world.wide("close") * world.euros()).pct_change()
    net = whole - (whole - bare) * [tax_rate(ticker) for ticker in whole]
    result = ht.track(market, equal, hold=1, lag=0, cost_bps=0, withholding=WITHHOLDING)
    np.testing.assert_allclose(result.returns["portfolio"], net.mean(axis=1)[251:], atol=1e-12)
    assert result.summary()["withheld"] > 0.005


def test_files_of_costs_and_withholding(market, write):
    costs = write("Ticker,Cost bps,Buy bps\nUnited Kingdom,5,55\nS00.DE,4,\n", "costs.csv")
    rates = write("Country;Withholding (%)\nCH;35\nGermany;26,3750\n", "rates.csv")
    ours = ht.track(market, **COSTS | {"costs": costs}, withholding=rates, **RUN)
    theirs = ht.track(market, **COSTS, withholding=WITHHOLDING, **RUN)
    pd.testing.assert_frame_equal(ours.returns, theirs.returns)


@pytest.mark.parametrize(("london", "is_purchase"), [(100, True), (2000, False)])
def test_a_duty_on_one_side_deters_only_that_side(market, london, is_purchase):
    def traded(costs):
        holdings = {t: london if t.endswith(".L") else 1000 for t in market.tickers}
        day = {"stocks": 18, "cash": 0, "as_of": market.dates[-1], "tracking_aversion": 5}
        orders = ht.rebalance(market, holdings=holdings, costs={"GBP": costs}, **day).orders
        return orders["value"][orders["currency"] == "GBP"].sum()

    free, on_it, on_the_other = (
        traded(costs[:: 1 if is_purchase else -1]) for costs in [(0, 0), (1000, 0), (0, 1000)]
    )
    assert on_it == 0 and on_the_other == pytest.approx(free, rel=0.02) and free > 5e4


@pytest.mark.parametrize("capital", [None, 1e6])
@pytest.mark.parametrize("lag", [0, 1])
def test_a_closed_exchange_keeps_its_place_and_trades_when_it_opens(world, market, capital, lag):
    dates = market.dates
    result = ht.track(market, stocks=18, train=101 - lag, hold=20, lag=lag, capital=capital)
    london = result.weights.filter(like=".L").sum(axis=1)
    np.testing.assert_allclose(london, 1 / 3, atol=0.03)
    days = result.trades.groupby(result.trades["ticker"].map(exchange))["date"]
    assert days.min().to_dict() == {"DE": dates[101], "SW": dates[101], "L": dates[102]}
    bought = result.trades[result.trades["date"] <= dates[102]].groupby("ticker")["value"].sum()
    np.testing.assert_allclose(bought / 1e6, result.weights.iloc[0], atol=2e-3)
    assert not {"halt", "not traded", "ineligible"} & set(result.events["kind"])
    assert result.summary()["turnover"] < 0.3


def test_no_decision_uses_a_later_rate(world, market):
    rates, date = world.rates.copy(), market.dates[180]
    rates[rates.index > date] *= 1.03
    ours, theirs = (ht.track(m, capital=1e6, **RUN) for m in (market, world.load(fx=rates)))
    pd.testing.assert_frame_equal(ours.weights[:date], theirs.weights[:date])
    assert not ours.returns.equals(theirs.returns)


def test_any_grouping_is_limited_and_attributed_alike(world):
    tickers = sorted(set(world.prices["ticker"]))
    groups = pd.DataFrame({"Ticker": tickers, "Region": [exchange(t) + "-land" for t in tickers]})
    market = world.load(groups=groups, sectors=groups.rename(columns={"Region": "sector"}))
    ways = [{f"{name}_deviation": 0.01} for name in ("country", "currency", "sector")]
    results = [ht.track(market, **way, **RUN) for way in ways]
    results.append(ht.track(market, group_deviation={"region": 0.01}, **RUN))
    for result in results:
        by_place = result.weights.T.groupby(exchange).sum()
        np.testing.assert_allclose(by_place, 1 / 3, atol=0.0101)
    parts = [result.group_attribution(name) for name in ("country", "currency", "region")]
    for each in parts:
        np.testing.assert_allclose(np.sort(each, axis=0), np.sort(parts[0], axis=0))
    assert ht.track(market, never_hold=["Switzerland"], **RUN).weights.filter(like=".SW").empty
    with pytest.raises(ht.InputError, match="Did you mean 'Germany'"):
        ht.track(market, country_bands={"Germny": (0, 0.2)})


def test_attribution_separates_the_currency(world, tmp_path):
    """Where all stocks have the same local returns, only their currencies set them apart."""
    dates, first = world.rates.index, world.wide("close")["S00.DE"].to_numpy()
    stocks = {f"S{n}": pd.DataFrame({"close": first}, dates) for n in range(4)}
    groups = pd.DataFrame({"ticker": [*stocks], "currency": ["EUR", "EUR", "GBP", "CHF"]})
    result = ht.track(world.load(stocks, groups=groups), lambda *_: {"S2": 1}, cost_bps=0, train=50)
    gap = (1 + result.returns).prod() @ [1, -1]
    ht.save(result, tmp_path / "run")
    for each in (result, ht.open_result(tmp_path / "run")):
        assert each.attribution()["(currency)"] == pytest.approx(gap) and abs(gap) > 0.005
        assert each.group_attribution("currency")["currency"].sum() == pytest.approx(gap)
        assert "Risk by currency" in [panel.title for panel in each.panels()]


def test_the_weekly_error_is_given_only_where_closes_differ(market, small):
    result = ht.track(market, **RUN)
    weeks = (1 + result.returns).resample("W-SAT").prod() @ [1, -1]
    assert result.summary()["weekly_tracking_error"] == pytest.approx(weeks.std() * 52**0.5)
    assert "weekly_tracking_error" not in ht.track(small).summary()


@settings(max_examples=40)
@given(
    seed=st.integers(0, 50),
    stocks=st.integers(4, 12),
    lag=st.integers(0, 2),
    hold=st.sampled_from([3, 10]),
    features=st.sets(st.sampled_from(["shares", "limits", "tax", "shorts", "flows", "timing"])),
)
def test_currencies_with_every_other_feature(seed, stocks, lag, hold, features):
    market = ht.simulate_market(18, 130, seed, currencies=["EUR", "GBP", "USD"])
    chosen = {"stocks": stocks, "lag": lag, "hold": hold, "train": 60, "fx_cost_bps": 10}
    if features & {"shares", "flows"}:
        chosen["capital"] = 1e6
    if "flows" in features:
        chosen["flows"] = pd.Series([5e4, -8e4, 2e4, -1e4], market.dates[[70, 81, 95, 110]])
    if "limits" in features:
        chosen |= {"currency_deviation": 0.1, "max_weight": 0.4, "never_buy": ["S01"]}
    if "tax" in features:
        chosen |= {"tax": "us", "gain_budget": 5e3}
    elif "shorts" in features:
        chosen |= {"max_short": 0.3, "expected_returns": lambda w: 25 * w.returns.mean()}
    if "timing" in features:
        chosen["volatility_target"] = 0.1
    result = ht.track(market, costs={"GBP": (55, 5)}, **chosen)

    trades = result.trades.query("reason != 'delisting'")
    cells = pd.MultiIndex.from_frame(trades[["date", "ticker"]])
    assert not market.closed.stack()[cells].any()
    np.testing.assert_allclose(trades["price"], market.close.stack()[cells])
    worth = trades["shares"] * trades["price"] * trades["rate"]
    np.testing.assert_allclose(trades["value"], worth, atol=0.006)
    assert "limits" not in features or "S01" not in set(trades["ticker"])
    assert "capital" not in chosen or result.portfolio.cash().min() > -0.005 or "shorts" in features
    gap = (1 + result.returns).prod() @ [1, -1]
    assert result.attribution().sum() == pytest.approx(gap, abs=1e-9)


def test_a_misspelt_country_is_not_passed_over(market):
    def withheld(table):
        return ht.track(market, withholding=table, **RUN).summary()["withheld"]

    assert withheld({"CHE": 0.35, "DE": 0.26, "Japan": 0.15}) == withheld({"ch": 0.35, "DEU": 0.26})
    with pytest.raises(ht.InputError, match=r"names Schweiz.* lacks Switzerland"):
        withheld({"Schweiz": 0.35, "DE": 0.26})
    with pytest.raises(ht.InputError, match="Did you mean 'United Kingdom'"):
        ht.track(market, costs={"United Kingdon": 50, "S00.DE": 1}, **RUN)


def test_a_stock_that_reopens_after_a_write_off_is_in_the_transactions(market_of, random_prices):
    prices = random_prices(0)
    prices[50:70, 0] = np.nan
    result = ht.track(market_of(prices), stocks=6, train=20, capital=1e6)
    assert result.summary()["events"]["reopened"] == 1
    assert len(result.transactions.query("type.str.startswith('dividend')")) == 1
