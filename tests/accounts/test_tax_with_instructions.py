"""Tax together with modes, timing, standing instructions and an owner's other accounts."""

import pandas as pd
import pytest

import hilotrack as ht

LAST = pd.Timestamp("2024-12-31")
TAXED = {"tax": "us"} | {"recent_trades": "none", "short_term_realised": 0}


@pytest.fixture(scope="module")
def names(small):
    whole = small.close.iloc[-300:].notna().all() & small.members.iloc[-300:].all()
    return list(whole.index[whole])


def lots(market, tickers, value, cost, age):
    """Give a lot of each stock, whose `cost` is a multiple of its value."""
    closes = market.close.iloc[-1][tickers]
    shares = (value / closes).round()
    table = pd.DataFrame({"shares": shares, "cost": (shares * closes * cost).round(2)})
    return table.assign(acquired=LAST - pd.Timedelta(days=age)).reset_index(names="ticker")


def gain(result):
    return result.summary()["realised_short_term"] + result.summary()["realised_long_term"]


@pytest.mark.parametrize("more", [{}, TAXED | {"gain_budget": 1000}])
def test_a_small_withdrawal_sells_little_even_with_too_many_stocks(small, names, more):
    held = lots(small, names[:20], 5e4, 0.5, 800)
    given = {"holdings": held, "cash": 0, "as_of": LAST, "withdraw": 1000}
    result = ht.rebalance(small, mode="cash-only", stocks=10, **given, **more)
    assert 1000 <= result.orders["value"].sum() < 1500


@pytest.mark.parametrize("more", [TAXED, {"trade_above": 0.15}])
@pytest.mark.parametrize(("cash", "exposure"), [(0, 0.5), (0, 0), (1e6, 1)])
def test_timing_trades_an_account_that_would_be_left_alone(small, more, cash, exposure):
    targets = ht.rebalance(small, cash=1e6, as_of=LAST).targets
    held = lots(small, targets.index, 1e6 * targets, 0.7, 800)
    result = ht.rebalance(small, holdings=held, cash=cash, as_of=LAST, exposure=exposure, **more)
    assert 1 - result.cash / result.summary()["value"] == pytest.approx(exposure, abs=0.01)


@pytest.mark.parametrize(("budget", "withdraw"), [(0, 0), (100, 0), (1000, 0), (1000, 5000)])
def test_only_a_withdrawal_passes_the_gain_budget(small, names, budget, withdraw):
    given = {"holdings": lots(small, names[:10], 1e5, 0.5, 800), "cash": 0, "as_of": LAST}
    result = ht.rebalance(
        small,
        lambda window, holdings: dict.fromkeys(names[5:15], 0.1),
        **given | TAXED | {"gain_budget": budget, "withdraw": withdraw},
    )
    assert gain(result) <= max(budget, 0.6 * withdraw)  # half of each sale is gain


@pytest.mark.parametrize("mode", ["rebalance", "cash-only"])
def test_a_withdrawal_is_paid_by_wash_sales_if_the_rest_must_be_kept(small, names, mode):
    parts = (names[:1], 5e5, 0.3, 900), (names[1:10], 5e4, 1.3, 200), (names[1:10], 1e3, 1.05, 10)
    held = pd.concat([lots(small, *part) for part in parts])
    given = {"holdings": held, "cash": 0, "as_of": LAST, "withdraw": 5e4, "mode": mode}
    result = ht.rebalance(small, never_sell=names[:1], **given | TAXED)
    assert result.cash >= 0 and names[0] not in set(result.orders["ticker"])


def household(**columns):
    same = {"account": ["Joint", "IRA"], "owner": "Ann", "tax": ["us", None], "cash": [1e6, 5e5]}
    return pd.DataFrame(same | columns)


def purchases(result):
    return set(result.orders.query("side == 'buy'")["ticker"])


def test_a_rerun_heeds_the_losses_of_the_first_run(small, names, tmp_path):
    held = lots(small, names[:15], 1e5, 1.6, 200).assign(account="Joint")
    given = {
        "holdings": held,
        "as_of": LAST,
        "stocks": 15,
        "out": tmp_path,
        "recent_trades": "none",
    }
    assert ht.rebalance_accounts(small, household(cash=[0, 5]), **given).summary()["failed"] == 1
    result = ht.rebalance_accounts(small, household(cash=[0, 5e5]), **given)
    blocked = set(result["Joint"].tables()["blocked"]["ticker"])
    assert blocked and purchases(result["IRA"]) and not blocked & purchases(result["IRA"])


def test_the_next_batch_knows_what_an_untaxed_account_bought(small, tmp_path):
    first = ht.rebalance_accounts(small, household(), as_of="2024-12-17", stocks=15, out=tmp_path)
    files = [str(tmp_path / name / "holdings.csv") for name in ("Joint", "IRA")]
    accounts = household(cash=first.accounts["cash_left"].tolist(), holdings=files)
    second = ht.rebalance_accounts(small, accounts, as_of=LAST, stocks=15)
    losses = second["Joint"].tables()["realised"].query("gain < 0")
    assert not set(losses["ticker"]) & purchases(first["IRA"])


@pytest.mark.parametrize("fault", [{"withdraw": [9e9, 0]}, {"stocks": [-1, 10]}])
def test_an_owners_accounts_wait_for_a_taxable_one_that_failed(small, fault):
    accounts = pd.concat([household(**fault), pd.DataFrame({"account": ["Bob"], "cash": 1e5})])
    table = ht.rebalance_accounts(small, accounts, as_of=LAST).accounts
    assert table["status"].eq("failed").tolist() == [True, True, False]
    assert "wash sale with Joint" in table["error"].iloc[1]
