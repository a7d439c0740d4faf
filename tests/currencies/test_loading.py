import numpy as np
import pandas as pd
import pytest

import hilotrack as ht


def same_returns(one, other):
    pd.testing.assert_frame_equal(one.returns(), other.returns(), atol=1e-12)


def test_returns_are_those_of_prices_converted_by_hand(world, market):
    by_hand = (world.wide("adj_close") * world.euros()).pct_change()
    np.testing.assert_allclose(market.returns(), by_hand, atol=1e-12)
    np.testing.assert_allclose(market.close, world.wide("close"))
    np.testing.assert_allclose(market.benchmark.returns, by_hand.mean(axis=1)[1:], atol=1e-12)


def ecb(rates, folder):
    table = rates.assign(CYP="N/A", USD=1.1, **{"": ""}).rename_axis("Date")[::-1]
    table.to_csv(folder / "eurofxref-hist.csv")
    return folder / "eurofxref-hist.csv"


def fred(rates, folder):
    dollars = pd.Series(np.linspace(1.1, 1.2, len(rates)), rates.index)
    series = {"DEXUSEU": dollars, "DEXUSUK": dollars / rates.GBP, "DEXSZUS": rates.CHF / dollars}
    for name, values in series.items():
        values.rename(name).rename_axis("observation_date").to_csv(folder / f"{name}.csv")
    return folder


def yahoo(rates, folder):
    for name, values in {"EURGBP=X": rates.GBP, "CHFEUR=X": 1 / rates.CHF}.items():
        bars = dict.fromkeys(["Open", "High", "Low", "Close", "Adj Close"], values)
        pd.DataFrame(bars).assign(Volume=0).rename_axis("Date").to_csv(folder / f"{name}.csv")
    return sorted(folder.iterdir())


def yfinance(rates, folder):
    pairs = rates.rename(columns="EUR{}=X".format)
    return pd.concat({"Close": pairs, "Open": 1.01 * pairs}, axis=1, names=["Price", "Ticker"])


def long(rates, folder):
    return rates.reset_index().melt("date", var_name="Currency", value_name="Rate")


def from_and_to(rates, folder):
    return long(1 / rates, folder).rename(columns={"Currency": "From"}).assign(To="EUR")


def in_words(rates, folder):
    return pd.DataFrame({"EUR per GBP": 1 / rates.GBP, "gbp/chf": rates.CHF / rates.GBP})


@pytest.mark.parametrize("layout", [ecb, fred, yahoo, yfinance, long, from_and_to, in_words])
def test_each_layout_of_rates_gives_the_same_market(world, market, tmp_path, layout):
    same_returns(world.load(fx=layout(world.rates, tmp_path)), market)


def test_cross_rates_are_derived(world):
    in_francs = (world.wide("adj_close") * world.euros()).mul(world.rates.CHF, axis=0)
    found = world.load(currency="chf").returns()
    np.testing.assert_allclose(found, in_francs.pct_change(), atol=1e-12)


def test_check_knows_rates_and_groups(world, tmp_path, write):
    assert "read_fx" in ht.check(ecb(world.rates, tmp_path)).tables()
    assert "read_groups" in ht.check(write("ticker,currency\nA,EUR\nB,GBP\n")).tables()


def test_a_rate_is_carried_a_few_days_and_never_backwards(world):
    dates = world.rates.index
    found = world.load(fx=world.rates.drop(dates[51:53])).fx["GBP"]
    assert found[dates[52]] == 1 / world.rates.GBP[dates[50]]
    with pytest.raises(ht.InputError, match=f"GBP and EUR for {dates[53]:%Y-%m-%d}"):
        world.load(fx=world.rates.assign(GBP=world.rates.GBP.drop(dates[50:60])))
    with pytest.raises(ht.InputError, match=f"CHF and EUR for {dates[0]:%Y-%m-%d}"):
        world.load(fx=world.rates[1:])
    with pytest.raises(ht.InputError, match="from CHF to EUR"):
        world.load(fx=world.rates[["GBP"]])


@pytest.mark.parametrize("rows", [slice(None), slice(100, None), slice(100, 101)])
def test_an_inverted_rate_stops_even_if_trusted(world, rows):
    rates = world.rates.copy()
    rates.iloc[rows, 0] = 1 / rates.iloc[rows, 0]
    with pytest.raises(ht.InputError, match=f"{rates.index[rows][0]:%Y-%m-%d}.* GBP .*inverted"):
        world.load(fx=rates, trust_prices=True)


@pytest.mark.parametrize(("rate", "cause"), [(0, "no exchange rate"), (120, "far from")])
def test_a_misprinted_rate_stops(world, rate, cause):
    rates = world.rates.copy()
    rates.iloc[100, 1] = rate
    with pytest.raises(ht.InputError, match=cause):
        world.load(fx=rates)


def test_a_currency_comes_from_a_file_or_a_suffix_too(world, market):
    bare, groups = world.prices.drop(columns="currency"), world.prices[["ticker", "currency"]]
    for found in (world.load(bare), world.load(bare, groups=groups.drop_duplicates())):
        np.testing.assert_allclose(found.close, market.close)
        same_returns(found, market)
    in_pounds = bare.assign(close=bare["close"] / 100, adj_close=bare["adj_close"] / 100)
    with pytest.raises(ht.InputError, match="may be in GBP"):
        world.load(in_pounds)
    with pytest.raises(ht.InputError, match="currency of S00 is not known"):
        world.load(bare.assign(ticker=bare["ticker"].str[:3]))
    with pytest.raises(ht.InputError, match="--currency"):
        world.load(currency=None)
    with pytest.raises(ht.InputError, match="--fx"):
        world.load(fx=None)


def test_an_index_in_another_currency_is_converted_or_stops(world, market):
    level = market.benchmark.level * world.rates.GBP
    options = {"index": level.rename("close"), "index_weights": None}
    with pytest.raises(ht.InputError, match="as if it were in GBP"):
        world.load(**options)
    found = world.load(**options, index_currency="GBP")
    np.testing.assert_allclose(found.benchmark.level, market.benchmark.level)


def test_repeated_rows_are_holidays_as_missing_ones_are(world, market):
    full = world.prices.set_index(["date", "ticker"]).unstack().ffill().stack().reset_index()
    repeated = world.load(full)
    same_returns(repeated, market)
    pd.testing.assert_frame_equal(repeated.closed, market.closed)
    for place, days in world.holidays.items():
        closed = market.closed.filter(regex=f"{place}$")
        assert closed.index[closed.any(axis=1)].equals(days) and closed.loc[days].all(axis=None)


def test_a_halt_and_an_incomplete_update_are_no_holidays(world):
    prices, dates = world.prices, world.rates.index
    halted = prices["ticker"].eq("S01.L") & prices["date"].between(dates[43], dates[47])
    behind = prices["ticker"].str.endswith(".SW") & prices["date"].eq(dates[-1])
    market = world.load(prices[~halted & ~behind])
    assert market.close["S01.L"][dates[43:48]].isna().all() and not market.closed.iloc[-1].any()
    with pytest.raises(ht.InputError, match="looks incomplete"):
        ht.rebalance(market, cash=1e6, as_of=dates[-1])


def test_a_calendar_confirms_a_holiday_on_the_last_day(world):
    prices = world.prices.query("date <= '2021-08-30'")  # a bank holiday
    prices = prices[~(prices["ticker"].str.endswith(".L") & prices["date"].eq("2021-08-30"))]
    result = ht.rebalance(world.load(prices), cash=1e6, stocks=18, train=100, as_of="2021-08-30")
    assert result.targets.filter(like=".L").sum() == pytest.approx(1 / 3, abs=0.01)


def test_two_calendars_show_without_any_label(world):
    prices = world.prices[~world.prices["ticker"].str.endswith(".SW")].drop(columns="currency")
    market = ht.load(prices.assign(ticker=prices["ticker"].str[:3]), index_weights="equal")
    later = world.holidays["DE"][1:].union(world.holidays["L"][1:])
    assert market.dates[market.closed.any(axis=1)].equals(later)


def test_rates_are_joined_from_files_of_other_directions_and_bases(world, market):
    early, late = world.rates[:150], world.rates[150:]
    newer = pd.DataFrame({"GBPUSD": 1.2 / late.GBP, "EURUSD": 1.2, "CHFEUR": 1 / late.CHF})
    ancient = pd.DataFrame({"GBP": [0.0]}, pd.to_datetime(["2010-01-04"]))
    found = world.load(fx=[early, newer, ancient])
    np.testing.assert_allclose(found.adjusted[155:], market.adjusted[155:])


def test_market_values_in_local_currencies_are_converted(world):
    euros = world.euros().iloc[0]
    caps = pd.DataFrame({"date": world.rates.index[0], "market_cap": 1e9 / euros}).reset_index()
    named = caps.merge(world.prices[["ticker", "currency"]].drop_duplicates())
    for options in ({"market_caps": named}, {"market_caps": caps, "caps_currency": "local"}):
        weights = world.load(index_weights=None, **options).benchmark.weights
        np.testing.assert_allclose(weights.iloc[0], 1 / 18)
    with pytest.raises(ht.InputError, match="--caps-currency"):
        world.load(index_weights=None, market_caps=caps)


def test_a_funds_list_does_not_misprice_a_stock(world, market):
    bare = world.prices.drop(columns="currency").replace({"ticker": {"S00.DE": "ACN"}})
    fund = world.prices[["ticker", "currency"]].drop_duplicates().replace("GBp", "GBP")
    found = world.load(bare.query("ticker != 'ACN'"), groups=fund)
    np.testing.assert_allclose(found.close, market.close.drop(columns="S00.DE"))
    with pytest.raises(ht.InputError, match="every stock the currency USD"):
        world.load(bare, groups=fund.assign(currency="USD"))
    domicile = pd.DataFrame({"ticker": ["ACN"], "country": ["Ireland"]})
    found = world.load(bare, groups=domicile, fx=world.rates.assign(USD=1.2))
    assert (found.groups["currency"]["ACN"], found.groups["country"]["ACN"]) == ("USD", "Ireland")


@pytest.mark.parametrize("ticker", ["BBCA.JK", "THYAO.IS", "OPAP.AT"])
def test_an_unknown_suffix_is_not_guessed(world, ticker):
    prices = world.prices.drop(columns="currency").replace({"ticker": {"S00.DE": ticker}})
    with pytest.raises(ht.InputError, match=f"currency of {ticker} is not known"):
        world.load(prices)


def test_what_cannot_be_converted_stops(world):
    with pytest.raises(ht.InputError, match="--fx"):
        world.load(world.prices.drop(columns="currency"), fx=None)
    with pytest.raises(ht.InputError, match="start of each period"):
        world.load(world.prices[world.prices["date"].dt.day_of_week == 0])
    dollars = 1.2 * world.rates.GBP / 0.85
    home = world.prices.query("currency == 'EUR'")
    level = world.load(home).benchmark.level * dollars
    with pytest.raises(ht.InputError, match="as if it were in USD"):
        world.load(home, index=level.dropna().rename("close"), fx=dollars.to_frame("EURUSD"))


def test_holes_in_the_data_are_no_holidays(world):
    prices, dates = world.prices, world.rates.index
    hole = prices["ticker"].str.endswith(".SW") & prices["date"].between(dates[20], dates[26])
    assert world.load(prices[~hole]).close.loc[dates[20:27], "S02.SW"].isna().all()
    one_market = world.wide("close").rename(columns=lambda ticker: ticker[:3])
    one_market.iloc[[50, 90, 91], :6] = np.nan
    assert ht.load(one_market, index_weights="equal").closed is None


def test_each_market_value_is_in_its_stocks_currency_or_all_are_in_one(world):
    own = world.prices[["ticker", "currency"]].drop_duplicates(ignore_index=True)
    caps = own.assign(date=world.rates.index[0], market_cap=1e9)
    for sign in ("€", "$"):
        market = world.load(index_weights=None, market_caps=caps.assign(currency=sign))
        np.testing.assert_allclose(market.benchmark.weights.iloc[0], 1 / 18)
    for unit, cause in (
        ("USD", r"S01\.L in USD, but its prices are in GBP"),
        ("", "in each row"),
    ):
        with pytest.raises(ht.InputError, match=cause):
            world.load(index_weights=None, market_caps=caps.replace("GBp", unit))
