"""Decisions in which two features meet, each with the orders that a manager would expect."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import LedoitWolf

import hilotrack as ht
from hilotrack.portfolio import Bounds, Limit

LAST = pd.Timestamp("2024-12-31")
PRICE_TABLES = ("close", "adjusted", "open", "high", "low")


@pytest.fixture(scope="module")
def market():
    """Forty stocks that are members throughout."""
    whole = ht.simulate_market(stocks=50, days=400, seed=3)
    steady = whole.tickers[whole.close.notna().all() & whole.members.all()][:40]
    tables = {name: getattr(whole, name)[steady] for name in (*PRICE_TABLES, "volume", "members")}
    return replace(whole, **tables, sectors=whole.sectors[steady])


def with_outsider(market, ticker, prices):
    """Add a stock that is not in the index."""
    tables = {name: getattr(market, name).assign(**{ticker: prices}) for name in PRICE_TABLES}
    tables["members"] = market.members.assign(**{ticker: False})
    tables["volume"] = market.volume.assign(**{ticker: 1e7})
    return replace(market, **{name: table.sort_index(axis=1) for name, table in tables.items()})


@pytest.fixture(scope="module")
def with_fund(market):
    noise = 1 + 2e-4 * np.random.default_rng(0).normal(size=len(market.dates))
    return with_outsider(market, "FUND", market.index["close"] / 10 * noise)


def lots(market, values, cost, age=800):
    """Return a lot for each value by ticker. `cost` is a multiple of the value."""
    closes = market.close.iloc[-1][list(values)]
    shares = (pd.Series(values) / closes).round()
    table = pd.DataFrame({"shares": shares, "cost": (shares * closes * cost).round(2)})
    return table.assign(acquired=LAST - pd.Timedelta(days=age)).reset_index(names="ticker")


def equal_lots(market, count, cost, age=800):
    return lots(market, dict.fromkeys(market.tickers[:count], 1e6 / count), cost, age)


def rebalance(market, holdings, strategy="sparse", **given):
    given = {"cash": 0, "as_of": LAST, "holdings_date": LAST} | given
    past = {"recent_trades": "none", "short_term_realised": 0} if given.get("tax") else {}
    return ht.rebalance(market, strategy, holdings=holdings, **past | given)


def traded(result, side):
    return result.orders.query("side == @side").set_index("ticker")["value"]


def gain(result):
    return result.summary()["realised_short_term"] + result.summary()["realised_long_term"]


def details(result, kind):
    return " ".join(result.events.query("kind == @kind")["detail"])


def test_a_withdrawal_from_a_fund_sells_only_what_it_needs(with_fund):
    held = lots(with_fund, {"FUND": 1e6}, 0.4)
    given = {"withdraw": 20_000, "mode": "cash-only", "gain_budget": 15_000}
    result = rebalance(with_fund, held, cash=1000, tax="us", **given)
    assert 19_000 <= traded(result, "sell").sum() < 19_300


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"strategy": "interval-lasso"},
        {"objective": "downside"},
        {"risk_model": LedoitWolf()},
        {"max_weight": 0.15, "sector_deviation": 0.1, "max_active_weight": 0.1},
    ],
)
def test_a_taxed_fund_on_the_index_is_kept(with_fund, more):
    result = rebalance(with_fund, lots(with_fund, {"FUND": 1e6}, 0.4), tax="us", **more)
    assert traded(result, "sell").sum() < 20_000
    assert result.summary()["predicted_tracking_error_before"] < 0.01


def test_an_untaxed_fund_is_sold_and_a_batch_asks_for_attention(with_fund):
    held = lots(with_fund, {"FUND": 1e6}, 0.4)
    accounts = pd.DataFrame({"account": ["IRA", "Closing"], "cash": 0, "tax": ["none", "us"]})
    both = pd.concat(held.assign(account=name) for name in accounts["account"])
    accounts["mode"] = ["rebalance", "liquidate"]
    batch = ht.rebalance_accounts(
        with_fund, accounts, holdings=both, as_of=LAST, holdings_date=LAST
    )
    assert "FUND" not in batch["IRA"].holdings
    assert batch.accounts["status"].eq("attention").all()
    assert "ineligible" in batch.accounts["attention"]["IRA"]
    assert batch.accounts["attention"]["Closing"].startswith("large tax bill")


@pytest.mark.parametrize("history", [400, 15])
def test_a_taxed_holding_outside_the_index_is_priced_by_its_risk_and_its_tax(market, history):
    moves = 0.02 * np.random.default_rng(1).normal(size=len(market.dates))
    prices = market.index["close"] / 20 * np.exp(moves.cumsum())
    wider = with_outsider(market, "OUT", prices.iloc[-history:])
    core = lots(wider, (1e6 * ht.rebalance(market, cash=1e6, as_of=LAST).targets).to_dict(), 1.0)

    def sold(value, cost, age=800, **given):
        held = pd.concat([core, lots(wider, {"OUT": value}, cost, age)])
        result = rebalance(wider, held, tax="us", **given)
        assert (
            "OUT" not in traded(result, "buy")
            and len(result.targets.drop("OUT", errors="ignore")) <= 10
        )
        return traded(result, "sell").get("OUT", 0) / value, result

    assert sold(5e3, 0.2, tracking_aversion=20)[0] == 0
    assert 0.5 < sold(5e5, 0.2, tracking_aversion=20)[0] < 1
    nearly_long_term, long_term = (
        sold(2e5, 0.2, age, tracking_aversion=20)[0] for age in (363, 800)
    )
    assert nearly_long_term < long_term
    assert gain(sold(5e5, 0.2, gain_budget=10_000)[1]) <= 10_000


@pytest.mark.parametrize(
    "more", [{"volatility_target": 0.02}, {"exposure": 0.5}, {"max_cash": 0.1}]
)
def test_a_cash_only_withdrawal_sells_no_more_than_itself(market, more):
    result = rebalance(market, equal_lots(market, 10, 1), withdraw=1000, mode="cash-only", **more)
    assert set(result.orders["side"]) == {"sell"} and result.orders["value"].sum() < 1400


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("flow", [1, -1])
@pytest.mark.parametrize("shares", [(0.5, 1), (0.5, 0.1), (0, 1)])
def test_a_flow_does_not_act_on_a_timing_signal(market, lag, flow, shares):
    exposure = pd.Series(shares, market.dates[[0, 305]])
    rules = {"start": market.dates[300], "end": market.dates[318], "capital": 1e6, "lag": lag}
    trades = ht.track(market, exposure=exposure, flows={market.dates[310]: flow}, **rules).trades
    assert trades.query("reason == 'cash flow'").empty


@pytest.mark.parametrize("more", [{}, {"exposure": 0.9}, {"max_weight": 0.1}])
def test_a_deposit_buys_no_excluded_stock(market, more):
    first = ht.rebalance(market, cash=1e6, as_of="2024-11-29", stocks=12, **more)
    largest = first.targets.idxmax()
    given = {"cash": first.cash, "deposit": 5e4, "mode": "cash-only", "never_hold": largest}
    result = ht.rebalance(market, holdings=first, as_of=LAST, stocks=12, **given, **more)
    assert largest not in traded(result, "buy") and traded(result, "buy").sum() > 2e4
    assert "passive" in details(result, "limit broken") and "cash-only" in str(result)


def bought_in_an_ira(held):
    return held[["ticker", "shares"]].assign(date="2024-12-27", side="buy", account="IRA")


@pytest.mark.parametrize("need", [{"withdraw": 100}, {"cash_buffer": 100}])
def test_a_small_payment_lifts_no_more_of_the_wash_sale_rule_than_it_needs(market, need):
    held = equal_lots(market, 10, np.linspace(1.1, 1.6, 10), age=100)
    result = rebalance(market, held, tax="us", recent_trades=bought_in_an_ira(held), **need)
    assert 100 <= traded(result, "sell").sum() < 400 and traded(result, "buy").empty
    assert result.summary()["disallowed"] < 60
    assert "(priority 3)" in details(result, "wash sale allowed")


def test_a_withdrawal_under_a_cap_on_participation_may_need_a_wash_sale(market):
    losses = equal_lots(market, 9, 1.3, age=100)
    held = pd.concat([losses, lots(market, {market.tickers[9]: 5e5}, 0.5)])
    usual = (market.close * market.volume).iloc[-21:].median()
    given = {"max_participation": 2e4 / usual.iloc[9], "recent_trades": bought_in_an_ira(losses)}
    result = rebalance(market, held, tax="us", withdraw=4e4, **given)
    assert result.summary()["withdrawal"] == 4e4 and result.cash >= 0
    assert traded(result, "sell")[market.tickers[9]] == pytest.approx(2e4, rel=0.02)
    assert "the withdrawal" in details(result, "wash sale allowed")


def test_a_target_error_that_is_met_realises_no_net_gain(market):
    held = equal_lots(market, 20, np.linspace(0.4, 1.1, 20))
    result = rebalance(market, held, tax="us", target_error=0.15)
    assert result.summary()["predicted_tracking_error_before"] < 0.15 and gain(result) <= 0
    assert gain(rebalance(market, held, tax="us", target_error=0.02)) > 0


def test_the_number_of_stocks_forces_no_gain(market):
    held = equal_lots(market, 20, np.r_[np.full(15, 0.3), np.full(5, 1.2)])
    result = rebalance(market, held, tax="us", stocks=8, tracking_aversion=1)
    assert set(result.holdings.index) == set(market.tickers[:15]) and gain(result) < 0
    assert "the tax on their gains" in details(result, "too many stocks")
    eager = rebalance(market, equal_lots(market, 9, 0.99), tax="us", stocks=8)
    assert len(eager.holdings) == 8 and not set(eager.holdings.index) < set(market.tickers[:9])


def test_a_forgotten_setting_stops_the_run(market, tmp_path):
    first = ht.rebalance(market, cash=1e6, as_of="2024-11-29", stocks=20, tax="us")
    ht.save(first, tmp_path)
    given = {"holdings": tmp_path / "holdings.csv", "cash": first.cash, "as_of": LAST}
    with pytest.raises(ht.InputError, match="had stocks = 20, tax = us"):
        ht.rebalance(market, **given)
    with pytest.raises(ht.InputError, match="drop its tax lots"):
        ht.rebalance(market, stocks=20, **given)
    with pytest.raises(ht.InputError, match="cut its 20 stocks to the default of 10"):
        rebalance(market, first.holdings)
    assert len(ht.rebalance(market, stocks=10, tax="none", **given).holdings) == 10


def test_a_gain_budget_that_blocks_a_sale_opens_no_position_and_is_named(market):
    held = lots(market, dict(zip(market.tickers, [4e5] + [6e4] * 10, strict=False)), 0.5)
    result = rebalance(market, held, cash=1e5, tax="us", stocks=8, gain_budget=0, max_weight=0.2)
    assert set(result.holdings.index) == set(held["ticker"]) and result.cash < 2000
    assert "gain_budget (priority 4)" in details(result, "limit broken")
    assert "whole shares" not in str(result)


def test_a_shared_cap_that_blocks_a_sale_opens_no_position_and_is_named(market):
    held = equal_lots(market, 12, 1)
    usual = (market.close * market.volume).iloc[-21:].median()[held["ticker"]]
    accounts = pd.DataFrame({"account": list("ABCDEFGH"), "cash": 0})
    holdings = pd.concat(held.assign(account=name) for name in accounts["account"])
    given = {"as_of": LAST, "holdings_date": LAST, "max_participation": 1e5 / usual.max()}
    batch = ht.rebalance_accounts(market, accounts, holdings=holdings, stocks=4, **given)
    assert set(batch["A"].holdings.index) <= set(held["ticker"])
    assert "the shared cap" in details(batch["A"], "too many stocks")


@pytest.mark.parametrize(("capital", "lag"), [(25e4, 0), (1e6, 1), (None, 3)])
def test_limits_hold_after_rounding_and_the_lag(market, capital, lag):
    limits = {"sector_deviation": 0.03, "max_weight": 0.08, "max_turnover": 0.1}
    rules = {"train": 150, "capital": capital, "lag": lag, "exposure_bands": {"beta": 0.02}}
    table = ht.track(market, stocks=25, **limits, **rules).limits
    assert table["date"].nunique() == 12 and table["met"].all()


@pytest.mark.parametrize("names", [["A", "B"], ["B", "A"]])
@pytest.mark.parametrize("tax", ["us", "none"])
def test_an_owners_recent_loss_blocks_every_account_in_any_order(market, names, tax, tmp_path):
    wanted = ht.rebalance(market, cash=1e6, as_of=LAST).targets.idxmax()
    loss = {"date": "2024-12-20", "ticker": wanted, "side": "sell", "shares": 10, "gain": -500}
    rows = {"A": {"tax": tax}, "B": {"recent_trades": str(tmp_path / "sold.csv")}}
    accounts = pd.DataFrame([{"account": name, **rows[name]} for name in names])
    accounts = accounts.assign(owner="Ann", cash=1e6)
    pd.DataFrame([loss]).to_csv(tmp_path / "sold.csv", index=False)
    batch = ht.rebalance_accounts(market, accounts, as_of=LAST, tax="us", gain_budget=0)
    assert all(
        len(batch[name].holdings) == 10 and wanted not in batch[name].holdings for name in names
    )


def test_no_account_buys_what_a_later_one_must_sell_at_a_loss(market):
    wanted = ht.rebalance(market, cash=1e6, as_of=LAST).targets.idxmax()
    held = lots(market, {wanted: 1e5}, 1.5).assign(account="B")
    accounts = pd.DataFrame({"account": ["A", "B"], "cash": [1e6, 0], "withdraw": [0, 5e4]})
    given = {
        "holdings": held,
        "as_of": LAST,
        "holdings_date": LAST,
        "tax": "us",
        "recent_trades": "none",
    }
    batch = ht.rebalance_accounts(market, accounts.assign(owner="Ann"), **given)
    assert wanted not in batch["A"].holdings and not batch["B"].summary()["disallowed"]


def test_the_share_classes_of_one_firm_wash_each_other_by_default(market):
    first, second = ht.rebalance(market, cash=1e6, as_of=LAST).targets.nlargest(2).index
    names = {first: "GOOG", second: "GOOGL"}
    tables = {n: getattr(market, n) for n in (*PRICE_TABLES, "volume", "members")}
    renamed = {n: t.rename(columns=names).sort_index(axis=1) for n, t in tables.items()}
    loss = pd.DataFrame({"date": ["2024-12-22"], "ticker": "GOOGL", "shares": -5, "gain": -100})
    result = ht.rebalance(
        replace(market, **renamed), cash=1e6, as_of=LAST, tax="us", recent_trades=loss
    )
    assert not {"GOOG", "GOOGL"} & set(result.holdings.index)


class Without(Limit):
    def __init__(self, tickers):
        self.tickers = tickers

    def conditions(self, universe):
        yield Bounds(most=dict.fromkeys(self.tickers, 0))


@pytest.mark.parametrize("limit", [{"max_active_weight": 0.02}, {"sector_deviation": 0.02}])
def test_a_users_exclusion_equals_never_hold(market, limit):
    largest = ht.rebalance(market, cash=1e6, as_of=LAST).positions["index_weight"].idxmax()
    sector = market.sectors.index[market.sectors == market.sectors[largest]].tolist()
    given = {"cash": 1e6, "as_of": LAST, "stocks": 30, **limit}
    own = ht.rebalance(market, limits=Without(sector), **given)
    assert own.orders.equals(ht.rebalance(market, never_hold=sector, **given).orders)


def test_a_tiny_account_gets_one_answer_from_a_backtest_and_from_rebalance(market):
    day, later = market.dates[[300, 321]]
    given = {"start": day, "end": market.dates[330], "lag": 0}
    with pytest.raises(ht.InputError, match="too small"):
        ht.track(market, capital=493, **given)
    with pytest.raises(ht.InputError, match="too small"):
        ht.rebalance(market, cash=493, as_of=day)
    first = ht.rebalance(market, cash=1e5, as_of=day)
    amount = round(first.holdings @ market.close.loc[later, first.holdings.index] - 493, 2)
    trades = ht.track(market, capital=1e5, flows={later: -amount}, **given).trades
    second = ht.rebalance(market, holdings=first, cash=first.cash, as_of=later, withdraw=amount)
    assert second.orders.set_index("ticker")["shares"].to_dict() == (
        trades.query("date == @later").set_index("ticker")["shares"].to_dict()
    )


def test_only_a_likely_misspelling_of_an_exclusion_stops_the_run(market):
    result = ht.rebalance(market, cash=1e6, as_of=LAST, never_hold=["PM", "RAI"], never_buy="BTI")
    assert set(result.events.query("kind == 'unknown name'")["ticker"]) == {"PM", "RAI", "BTI"}
    for slip in (market.tickers[0].lower(), f"{market.tickers[0]}X", "Enrgy", "ENERGY", "Tobacco"):
        with pytest.raises(ht.InputError, match="Unknown name in never_hold"):
            ht.rebalance(market, cash=1e6, as_of=LAST, never_hold=slip)


def test_a_lot_that_is_never_sold_needs_no_cost(market, tmp_path):
    held, kept = equal_lots(market, 5, 0.9), market.tickers[0]
    held.loc[0, ["cost", "acquired"]] = np.nan, pd.NaT
    first = rebalance(market, held, tax="us", never_sell=kept)
    assert first.holdings[kept] >= held["shares"][0] and np.isfinite(first.summary()["tax_saved"])
    ht.save(first, tmp_path)
    rebalance(market, tmp_path / "holdings.csv", cash=first.cash, tax="us", never_sell=kept)
    for given in ({}, {"never_sell": kept, "mode": "liquidate"}):
        with pytest.raises(ht.InputError, match="no cost"):
            rebalance(market, held, tax="us", **given)


def test_the_ticket_has_the_markets_events_that_affect_its_orders(market):
    caps = (market.close.iloc[20] * 1e6).iloc[1:].rename("market_cap").rename_axis("ticker")
    caps = caps.reset_index().assign(date=market.dates[20])
    result = ht.rebalance(ht.load(market.close, market_caps=caps), cash=1e6, as_of=LAST)
    assert market.tickers[0] in details(result, "no market value")
    assert "survivorship" not in result.summary()["events"]


def test_unconstrained_weights_meet_a_target_error_with_few_stocks(market):
    windows = ht.track(market, "interval-lasso", target_error=0.08, start=market.dates[330]).windows
    assert windows["stocks"].max() < 12 and windows["invested"].max() < 0.99


@pytest.mark.parametrize("preset", ["interval-lasso", "point-lasso"])
def test_a_lasso_preset_pays_no_tax_to_track_worse(market, preset):
    best = ht.rebalance(market, cash=1e6, as_of=LAST).targets
    result = rebalance(market, lots(market, (1e6 * best).to_dict(), 0.5), preset, tax="us")
    assert set(result.holdings.index) == set(best.index) and "holdings kept" in str(result).lower()


def test_cash_only_keeps_leverage_and_shorts(market):
    rules = {"mode": "cash-only", "start": market.dates[330], "lag": 0}
    levered = ht.track(market, exposure=1.5, max_exposure=1.5, **rules)
    assert levered.trades["side"].eq("buy").all() and levered.windows["invested"].min() > 1.3
    long, short = market.tickers[:2]
    held = lots(market, {long: 1.3e5, short: -3.2e4}, 1)[["ticker", "shares"]]
    given = {"cash": 2e3, "mode": "cash-only", "allow_short": True}
    result = rebalance(market, held, lambda *_: {long: 1.3, short: -0.3}, **given)
    assert result.targets.sum() == pytest.approx(1) and "sell" not in set(result.orders["side"])


def test_a_low_exposure_does_not_make_an_account_too_small(market):
    exposure = pd.Series([1, 0, 0.05], market.dates[[0, 320, 340]])
    result = ht.track(market, exposure=exposure, capital=1e4, start=market.dates[300])
    assert result.windows["invested"].iloc[-1] == pytest.approx(0.05)


def test_a_delisting_past_the_gain_budget_is_reported(market):
    held, gone = equal_lots(market, 5, 0.5), market.tickers[0]
    tables = {name: getattr(market, name).copy() for name in PRICE_TABLES}
    for table in tables.values():
        table.loc[market.dates[375] :, gone] = np.nan
    rules = {"start": market.dates[370], "tax": "us", "gain_budget": 0}
    result = ht.track(replace(market, **tables), holdings=held, **rules)
    assert "a delisting" in details(result, "gain budget exceeded")


def test_a_withdrawal_is_refused_if_one_kept_stock_is_more_than_would_be_left(small):
    closes = small.close.iloc[-1]
    holdings = {"S03": round(6e4 / closes["S03"]), "S05": round(4e4 / closes["S05"])}
    given = {"never_sell": "S03", "max_weight": 0.125, "as_of": small.dates[-1]}
    with pytest.raises(ht.InputError, match="does not raise"):
        ht.rebalance(small, holdings=holdings, cash=0, withdraw=5e4, max_turnover=0.1, **given)


def test_a_target_error_takes_enough_stocks_to_invest_in_whole_shares_under_a_ceiling(small):
    given = {"target_error": 0.2, "max_weight": 0.05, "as_of": small.dates[-1]}
    assert len(ht.rebalance(small, cash=1e8, **given).holdings) == 20
    result = ht.rebalance(small, cash=2e4, **given)
    assert len(result.holdings) > 20 and result.cash < 0.02 * 2e4
