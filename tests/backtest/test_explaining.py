import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilotrack as ht
from hilotrack.core.events import Event
from hilotrack.market.frequency import period_name
from hilotrack.reports import explainer
from hilotrack.reports.html import render

OTHERS = ["(cash)", "(costs)", "(dividends)", "(unexplained)"]
TARGETS = {"T00": 0.5, "T01": 0.3, "T04": 0.1}
RULES = {"train": 40, "hold": 30, "lag": 0}


def fixed(window, holdings):
    return TARGETS


@pytest.fixture(scope="module")
def paying(market_of, random_prices):
    """Six stocks over two years that pay dividends, and a price index with known weights."""
    close = market_of(random_prices(3, days=330)).close
    paid = (np.arange(330)[:, None] + 9 * np.arange(6)) // 60
    adjusted = close * (1 + 0.002 * np.arange(1, 7)) ** paid
    weights = close.iloc[:1] / close.iloc[0].sum()
    sectors = pd.Series(list("aaabbc"), close.columns)
    fields = {"adjusted": adjusted, "index_weights": weights, "sectors": sectors}
    return market_of(close, close.sum(axis=1), stated_index_kind="price", **fields)


def yearly_gaps(result):
    grown = (1 + result.returns).groupby(result.returns.index.year).prod()
    return grown["portfolio"] - grown["index"]


def daily_parts(market, returns, cash_rate):
    """A plain loop over the days, which knows nothing of the account."""
    stocks, index = market.adjusted.pct_change(), market.index["close"].pct_change()
    true = market.close.div(market.close.sum(axis=1), axis=0).shift()
    yields, interest = stocks - market.close.pct_change(), (1 + cash_rate) ** (1 / 252) - 1
    parts, actives, held = {}, {}, None
    for row, date in enumerate(returns.index):
        if row % RULES["hold"] == 0:
            held = pd.Series(TARGETS).reindex(market.tickers, fill_value=0.0)
        r, b, cash = stocks.loc[date], true.loc[date], 1 - held.sum()
        gross = held @ r + cash * interest
        others = [cash * (interest - index[date]), returns[date] - gross, b @ yields.loc[date], 0]
        parts[date] = pd.concat([(held - b) * (r - index[date]), pd.Series(others, OTHERS)])
        by = market.sectors
        sector_returns = (b * r).groupby(by).sum() / b.groupby(by).sum()
        actives[date] = (held - b).groupby(by).sum() * (sector_returns - index[date])
        held = held * (1 + r) / (1 + gross)
    return pd.DataFrame(parts).T, pd.DataFrame(actives).T


def linked(parts, returns):
    def factor(ours, theirs):
        return (np.log1p(ours) - np.log1p(theirs)) / (ours - theirs)

    factors = factor(returns["portfolio"], returns["index"]) / factor(*(1 + returns).prod() - 1)
    return factors @ parts.loc[returns.index]


def test_attribution_equals_a_plain_loop_with_true_weights(paying):
    result = ht.track(paying, fixed, cost_bps=30, cash_rate=0.03, **RULES)
    returns, saved = result.returns, result.tables()["attribution"].set_index(["year", "source"])
    parts, allocation = daily_parts(paying, returns["portfolio"], 0.03)
    assert (parts["(costs)"].abs() > 1e-12).sum() == len(result.windows)
    for year in (2020, 2021):
        expected = linked(parts, returns.loc[str(year)]).to_dict()
        assert saved["contribution"][year].to_dict() == pytest.approx(expected, abs=1e-12)
    spring = returns["2020-04-15":"2020-06"]
    found = result.attribution("2020-04-15", "2020-06")
    assert found.to_dict() == pytest.approx(linked(parts, spring).to_dict(), abs=1e-12)
    sectors = result.sector_attribution("2020-04-15", "2020-06")
    assert sectors["allocation"].to_dict() == pytest.approx(linked(allocation, spring).to_dict())
    by_sector = found.groupby(paying.sectors).sum().to_dict()
    assert sectors.sum(axis=1).to_dict() == pytest.approx(by_sector)

    worst = result.tables()["worst_days"].iloc[0]
    day = parts.loc[worst["date"], paying.tickers]
    culprit = (day * np.sign(worst["portfolio"] - worst["index"])).idxmax()
    assert worst["stocks"].startswith(f"{culprit} {day[culprit]:+.2%}")
    assert result.summary()["index_weights"] == "true" and "estimated" not in str(result)


@settings(max_examples=8)
@given(
    st.integers(0, 99),
    st.sampled_from(["sparse", "point-lasso"]),
    st.sampled_from([None, 1e5]),
    st.integers(0, 2),
)
def test_the_parts_add_up(seed, strategy, capital, lag):
    market = ht.simulate_market(stocks=20, days=330, seed=seed)
    rules = {
        "capital": capital,
        "lag": lag,
        "delisting_return": -0.3,
        "cost_bps": 0,
        "borrow_bps": 0,
    }
    result = ht.track(market, strategy, stocks=8, train=40, hold=40, cash_rate=0.02, **rules)
    tables = result.tables()
    parts = tables["attribution"].set_index(["source", "year"])["contribution"]
    assert parts.groupby("year").sum().to_dict() == pytest.approx(
        yearly_gaps(result).to_dict(), abs=1e-9
    )
    assert parts["(costs)"].abs().max() < 1e-5  # a delisting's loss is its stock's
    sectors = tables["sector_attribution"][["allocation", "selection"]]
    assert sectors.sum(axis=None) == pytest.approx(parts.drop(OTHERS, level=0).sum())
    held = result.positions["weight"].loc[lambda weights: weights != 0].to_dict()
    predicted = ht.make_strategy(strategy).predicted_error(market.window(train=40), held)
    assert result.risk["contribution"].sum() == pytest.approx(predicted)
    assert result.positions["index_weight"].sum() == pytest.approx(1)
    assert set(market.tickers[market.members.iloc[-1]]) <= set(result.positions.index)


def test_a_wipe_out_and_a_reopening_are_their_stocks(market_of, random_prices):
    prices = random_prices(0, days=100)
    index = market_of(prices).index["close"]
    prices[50:70, 0], prices[70:, 0], prices[80:, 1] = np.nan, 0.5 * prices[49, 0], 0
    rules = {"train": 30, "hold": 99, "cost_bps": 0}
    for targets in ({"T00": 1.0}, {"T01": 1.0}):
        result = ht.track(market_of(prices, index), lambda *_, t=targets: t, **rules)
        parts = result.attribution()
        assert parts.sum() == pytest.approx(yearly_gaps(result).sum(), abs=1e-9)
        assert abs(parts["(costs)"]) < 1e-9 and parts[next(iter(targets))] < -0.3
        assert result.panels()


def test_no_explanation_uses_a_later_day(small):
    whole, cut = (ht.track(each, train=60) for each in (small, small.until("2024-06-28")))
    pd.testing.assert_series_equal(whole.attribution(end="2024-06-28"), cut.attribution())
    before = [each.exposures.query("date < '2024-06-28'") for each in (whole, cut)]
    pd.testing.assert_frame_equal(*before)


def test_exposures_and_active_share(paying):
    carbon = pd.DataFrame({"ticker": paying.tickers, "carbon": [10.0, 20, 30, 40, 50, 60]})
    result = ht.track(paying, stocks=3, exposures=carbon, **RULES)
    ours = result.positions["weight"].sort_index()
    theirs = paying.close.iloc[-1] / paying.close.iloc[-1].sum()
    last = result.exposures.groupby("name").last()[["portfolio", "index"]]
    window = paying.window(train=40)
    beta = np.polyfit(window.index_returns, window.returns @ ours, 1)[0]
    assert last.loc["beta"].tolist() == pytest.approx([beta, 1])
    assert last.loc["b"].tolist() == pytest.approx([ours[3:5].sum(), theirs[3:5].sum()])
    traits = carbon["carbon"].to_numpy()
    assert last.loc["carbon"].tolist() == pytest.approx([ours @ traits, theirs @ traits])
    share = result.tables()["active_share"]["active_share"].iloc[-1]
    assert share == pytest.approx(1 - np.minimum(ours, theirs).sum())
    assert result.positions["risk_share"].sum() == pytest.approx(1)


def test_cash_that_the_index_holds_too_is_no_bet(market_of, random_prices):
    prices = random_prices(0, days=300)
    stocks = pd.Series(prices.sum(axis=1)).pct_change().fillna(0)
    result = ht.track(market_of(prices, (1 + 0.6 * stocks).cumprod()), stocks=6, max_cash=0.5)
    assert result.positions["index_weight"].sum() == pytest.approx(0.6, abs=0.02)
    assert result.tables()["active_share"]["active_share"].max() < 0.1
    parts = result.attribution()
    assert abs(parts["(cash)"]) < 0.1 * 0.4 * abs((1 + result.returns["index"]).prod() - 1)
    assert parts.sum() == pytest.approx(np.subtract(*(1 + result.returns).prod()), abs=1e-9)


def test_bad_times(market_of):
    index, relative = np.full(200, 100.0), np.ones(200)
    index[100:110], index[110:120] = 90, 80
    relative[30:35], relative[50:150], relative[190:] = 0.9, 0.98, 0.95
    result = ht.explain(market_of((index * relative)[:, None], index), {"T00": 1})
    tables, dates = result.tables(), result.returns.index.insert(0, pd.NaT)
    spells = tables["shortfalls"]
    assert spells["depth"].tolist() == pytest.approx([-0.1, -0.05, -0.02])
    assert spells["start"].tolist() == dates[[29, 189, 49]].tolist()
    assert spells["recovered"].tolist() == dates[[35, 0, 150]].tolist()
    worst = tables["worst_periods"].groupby("period").first()
    assert worst.loc["day", "start"] == dates[30]
    assert worst["gap"].to_dict() == pytest.approx({"day": -0.1, "month": -0.05, "year": -0.05})
    (fall,) = tables["index_falls"].itertuples()
    assert (fall.start, fall.end) == (dates[99], dates[110])
    assert (fall.index, fall.gap) == pytest.approx((-0.2, 0))


def test_every_breach_has_its_cause(small):
    result = ht.track(small, train=60, max_weight=0.15, max_turnover=0.01, lag=0)
    limits, breaches = result.limits, result.tables()["breaches"]
    assert list(limits) == ["date", "limit", "bound", "value", "met"]
    largest = limits.query("limit == 'max_weight'")["value"].tolist()
    assert largest == pytest.approx(result.weights.max(axis=1).tolist(), rel=1e-4)
    assert len(breaches) == (~limits["met"]).sum() == result.summary()["compliance"]["breaches"] > 0
    assert breaches["cause"].str.contains("outside the index|a missing price|max_weight").all()
    table = next(panel for panel in result.panels() if panel.name == "limits").content
    bound = sum(value > 0.1495 for value in largest)
    assert table.loc["max_weight", "At the bound"] == f"{bound} of {len(largest)}"
    assert f"No: {len(breaches)} breach" in str(result)


def test_like_is_compared_with_like(paying):
    def index_weights(window, holdings):
        return window.index_weights

    rules = {"train": 40, "hold": 1, "lag": 0, "cost_bps": 0, "start": "2021"}
    price = ht.track(paying, index_weights, **rules)
    figures = price.summary()
    assert figures["tracking_difference"] == pytest.approx(0, abs=1e-9)
    assert figures["dividend_part"] > 0.01 and "price index, as stated" in str(price)
    ours, theirs = (line.y[-1] for line in price.plot("growth").data)
    assert ours == pytest.approx(theirs, rel=1e-6)
    years = next(panel for panel in price.panels() if panel.name == "years").content
    assert years["Difference"].tolist() == ["+0.00%"]

    total = ht.track(replace(paying, stated_index_kind="total"), index_weights, **rules)
    assert total.summary()["tracking_difference"] == pytest.approx(figures["dividend_part"])
    assert total.summary()["tracking_error"] == figures["tracking_error"]
    assert total.attribution()["(dividends)"] == 0 and "price index" not in str(total)

    compared = ht.compare(paying, {"index": index_weights, "fixed": fixed}, **rules)
    swept = ht.sweep(paying, {"delist_after": [5]}, index_weights, **rules)
    for result in (compared, swept):
        assert result.table["tracking_difference"].iloc[0] == pytest.approx(0, abs=1e-9)
        assert result.summary()["index_kind"] == "price" and "Dividends, on top" in str(result)
    lines = {line.name: line.y[-1] for line in compared.plot("growth").data}
    assert lines["index"] == pytest.approx(lines["(index)"], rel=1e-6)


def test_summaries_comparisons_and_sweeps_explain_nothing(small, monkeypatch):
    monkeypatch.setattr(explainer, "Window", None)
    result = ht.track(small)
    assert "estimated" in str(result) and len(result.weights) and len(result.events)
    ht.compare(small, ["sparse", "point-lasso"]).panels()
    ht.sweep(small, {"stocks": [3, 5]}).panels()
    with pytest.raises(TypeError):
        result.tables()


def test_a_stored_result_has_its_attribution_by_whole_years(paying):
    result = ht.track(paying, fixed, **RULES)
    stored = pickle.loads(pickle.dumps(result))
    for period in ((), (2021,)):
        assert stored.attribution(*period).to_dict() == pytest.approx(
            result.attribution(*period).to_dict()
        )
    with pytest.raises(ht.InputError, match="whole years"):
        stored.attribution("2020-06")
    with pytest.raises(ht.InputError, match="none of the returns"):
        result.attribution(2030)


def test_events_from_before_the_first_window_are_left_out(small):
    events = [Event(small.dates[day], "", f"day {day}", "") for day in (0, 50, 250)]
    market = replace(small, events=tuple(events))
    found = ht.track(market, train=60, start=small.dates[300]).events.set_index("kind")["date"]
    assert found.filter(like="day").to_dict() == {
        "day 0": small.dates[240],
        "day 250": small.dates[250],
    }


def test_own_weights_and_portfolios_are_explained_as_a_backtest_is(paying, tmp_path):
    ours = ht.track(paying, fixed, cost_bps=0, **RULES)
    long = ours.tables()["weights"]
    for given_as in (ours.weights, ours.order_targets(paying.adjusted), long, ours.portfolio):
        result = ht.explain(paying, given_as, train=40)
        assert result.attribution().to_dict() == pytest.approx(
            ours.attribution().to_dict(), abs=1e-9
        )
        for name in ("tracking_error", "tracking_difference", "turnover"):
            assert result.summary()[name] == pytest.approx(ours.summary()[name])
    costly = ht.track(paying, fixed, cost_bps=20, **RULES).summary()["costs"]
    result = ht.explain(paying, ours.weights, cost_bps=20)
    assert result.summary()["costs"] == pytest.approx(costly, rel=0.02)
    ht.save(result, tmp_path)
    assert str(ht.open_result(tmp_path)) == str(result)


def test_days_without_index_weights_go_unexplained(market_of, random_prices):
    result = ht.explain(market_of(random_prices(0)), {"t00": 0.5, "T01": 0.5})
    early = result.attribution(end=result.returns.index[19])
    assert early.index.tolist() == OTHERS and "no index weights" in result.summary()["events"]
    assert early["(unexplained)"] == pytest.approx(early.sum())


def test_what_cannot_be_explained(paying):
    for portfolio, message in [
        ({"T99": 1.0}, "Unknown ticker"),
        ({"T00": 60, "T01": 40}, "Give fractions"),
        ({"T00": "half"}, "must be numbers"),
        (pd.DataFrame({"T00": [1.0]}), "dates as its index"),
        (pd.DataFrame({"T00": [1.0]}, pd.to_datetime(["2030-01-01"])), "hold nothing"),
        ([0.5, 0.5], "not a list"),
        (ht.track(replace(paying, adjusted=paying.close), fixed).portfolio, "not the market's"),
    ]:
        with pytest.raises(ht.InputError, match=message):
            ht.explain(paying, portfolio)


def test_any_daily_calendar_has_days():
    assert [*map(period_name, (240, 365, 52, 26))] == ["day", "day", "week", "period"]


def test_odd_runs_have_a_report(small, market_of):
    monthly = market_of(
        small.close.dropna(axis=1)
        .iloc[::10]
        .set_axis(pd.date_range("2020", periods=40, freq="ME", unit="us"))
    )
    results = [
        ht.track(monthly, stocks=3, train=24, hold=1),
        ht.track(small, "index", volatility_target=0.1),
        ht.track(small, lambda *_: {}, train=60),
        ht.track(small, train=396),
        ht.track(small, train=60, capital=1e5, mode="liquidate"),
        ht.track(
            small, train=60, capital=1e5, flows=pd.Series([5e4, -8e4], small.dates[[99, 200]])
        ),
        ht.explain(
            small.until(small.dates[20]), {small.window(small.dates[20], 20).names[0]: -0.5}
        ),
    ]
    for result in results:
        gap = np.subtract(*(1 + result.returns).prod())
        assert result.attribution().sum() == pytest.approx(gap, abs=1e-9)
        assert abs(result.attribution()["(costs)"]) < 0.01
        page = render(result.summary(), result.panels(), result.events)
        assert "nan" not in page.partition("<script>")[0].replace("Finance", "")
