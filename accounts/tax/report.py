"""A taxable account's tables and figures."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hilotrack.accounts.account import Account
from hilotrack.accounts.days import UNDATED, as_date, as_dates
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import Sale, sale_columns
from hilotrack.accounts.tax.reported import is_retirement
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS
from hilotrack.accounts.tax.washes import Wash
from hilotrack.core import notices
from hilotrack.core.arrays import Floats
from hilotrack.core.notices import Notice
from hilotrack.core.tables import Table


class TaxReport(NamedTuple):
    """What a run under tax adds to its result. Each table is named for its file."""

    figures: dict[str, Any]
    tables: dict[str, Table]
    events: list[Notice]


def tax_report(
    account: Account, sales: Sequence[Sale], washes: Sequence[Wash], values: pd.Series
) -> TaxReport:
    """Report on an account as it now stands, after a run that made `sales` and found `washes`.

    `values` is its value by date. With a single one, as in a live run, the tax saved is that of
    the one day, and each year's is a share of that value.
    """
    ledger, today, rates = account.ledger, account.date(account.day), account.terms.tax_rates
    order, realised = account.sale_order(), sale_columns(sales)
    waiting = order.days_to_long_term > 0
    unrealised = float(order.gains[waiting].sum()), float(order.gains[~waiting].sum())
    results = np.array([sale.gain + sale.disallowed for sale in sales])
    long = realised["term"] == "long"
    taxes = results * np.where(long, rates.long, rates.short)

    # An account that is emptied is measured by the last value that it had.
    worth = values.where(values > 0).ffill().fillna(np.inf).to_numpy()
    saved = -taxes / worth[np.maximum(values.index.searchsorted(realised["date"], "right") - 1, 0)]
    length = (values.index[-1] - values.index[0]).days / 365.25 or 1.0
    years = _years(account, saved, sales, worth)
    budget = account.budget_left()
    figures = {
        "tax_saved": float(saved.sum() / length),
        "tax_saved_after_liquidation": float(
            (saved.sum() - np.dot(unrealised, rates) / worth[-1]) / length
        ),
        "tax_on_sales": float(taxes.sum()),
        "realised_short_term": float(results[~long].sum()),
        "realised_long_term": float(results[long].sum()),
        "unrealised_short_term": unrealised[0],
        "unrealised_long_term": unrealised[1],
        "disallowed": float(realised["disallowed"].sum()),
        "gain_budget_left": budget if np.isfinite(budget) else None,
        "tax_carried": {"tax_year": int(years["year"][-1])}
        | {name: float(years[name][-1]) for name in YEAR_AMOUNTS},
    }
    blocked = dict(sorted(ledger.washes.blocked(today).items()))
    tables: dict[str, Table] = {
        "lots": account.open_lots(),
        "realised": realised,
        "blocked": {"ticker": np.array([*blocked], object), "until": as_dates([*blocked.values()])},
        "tax_years": years,
        "recent_trades": _recent_trades(ledger, account.name, today),
    }
    return TaxReport(figures, tables, list(wash_notices(ledger, washes, account.name)))


def wash_notices(ledger: Ledger, washes: Sequence[Wash], account: str) -> Iterator[Notice]:
    """Yield a notice for each wash sale that touches an account's losses or its lots."""
    for wash in washes:
        if account not in (wash.account, wash.sale.account):
            continue
        kind = notices.WASHED_ELSEWHERE
        is_untaxed = wash.account in ledger.tax.untaxed or is_retirement(wash.account)
        if isnan(wash.loss):
            kind = notices.POSSIBLE_WASH_SALE
        elif wash.is_added:
            kind = notices.WASH_SALE
        elif is_untaxed and wash.account not in ledger.tax.taxed:
            kind = notices.WASHED_FOR_GOOD
        fields = {
            "bought": as_date(wash.bought),
            "loss": wash.loss,
            "ticker": wash.sale.ticker,
            "sold": as_date(wash.sale.date),
            "account": wash.account or "an account that is not named",
        }
        date = pd.Timestamp(as_date(max(wash.bought, wash.sale.date)))
        yield Notice(date, wash.ticker, kind, fields)


def _years(
    account: Account, saved: Floats, sales: Sequence[Sale], worth: Floats
) -> dict[str, np.ndarray]:
    balance, terms = account.ledger.balance(account.name), account.terms
    first, last = (as_date(day).year for day in (balance.opened, account.date(account.day)))
    years = balance.years.table(min(first, last), last, terms.tax_rules, terms.tax_rates)
    if len(worth) == 1:
        return years | {"tax_saved_fraction": years["tax_saved"] / worth[0]}
    rows = np.array([as_date(sale.date).year for sale in sales], int) - years["year"][0]
    return years | {"tax_saved_fraction": np.bincount(rows, saved, len(years["year"])) + 0.0}


def _recent_trades(ledger: Ledger, account: str, today: int) -> dict[str, np.ndarray]:
    """List the losses and purchases that can still be part of a wash sale."""
    washes = ledger.washes
    rows = [
        (x.sale.date, x.sale.account, x.ticker, "sell", x.shares, -x.amount, x.sale.acquired)
        for x in washes.open_losses(account, today)
    ]
    rows += [
        (lot.bought, lot.account, lot.ticker, "buy", lot.shares, np.nan, UNDATED)
        for lot in washes.all_open_purchases(today)
    ]
    rows.sort(key=lambda row: row[:4])
    dates, accounts, tickers, sides, shares, gains, acquired = (
        list(zip(*rows, strict=True)) or [()] * 7
    )
    return {
        "date": as_dates(dates),
        "account": np.array(["" if each == account else each for each in accounts], object),
        "ticker": np.array(tickers, object),
        "side": np.array(sides, object),
        "shares": np.array(shares, float).round(10),
        "gain": np.array(gains, float).round(6),
        "acquired": as_dates(acquired),
    }
