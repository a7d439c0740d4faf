"""What really happened to an account of a book, measured as a backtest is."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq

from hilotrack.accounts.custodian import time_weighted
from hilotrack.accounts.days import as_date, as_dates
from hilotrack.accounts.lots import Sale, sale_columns
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.transactions import REPORTED, transaction_columns
from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.core.results import provenance
from hilotrack.core.tables import Table
from hilotrack.live.book.proposals import Proposals
from hilotrack.live.book.statement_result import Statement
from hilotrack.live.book.valuation import Period, Subject, Valuation
from hilotrack.market.history import History
from hilotrack.market.market import Market
from hilotrack.reports.measuring import DailyTrading, is_measurable, measured
from hilotrack.reports.weight_history import WeightHistory

_TRAIN = 250
_LONGEST_HOLIDAY = 5
_SETTLEMENT_DAYS = 5
_LEAST_GROWTH, _MOST_GROWTH = 1e-6, 1e6


def statement_of(market: Market, subject: Subject, start: int | None, end: int | None) -> Statement:
    """Report on the days from `start` to `end`, both included."""
    history = market.history
    period = _period(history, subject, start, end)
    account = Valuation(history, subject, period)
    _refuse_missing_splits(market, subject, account)
    value, flows = _invested(account)
    capital = float(flows[0] if period.is_new else value[0])
    returns = _time_weighted(value, flows, account.trading_costs(), capital)
    growth = np.prod(1 + returns) if len(returns) else value[0] / (capital or np.nan)
    index_growth = history.index_level[period.last] / history.index_level[period.base]
    figures = {
        "account": subject.name,
        "first_day": str(as_date(account.dates[0 if period.is_new else 1])),
        "last_day": str(as_date(account.dates[-1])),
        **_money(account, 0.0 if period.is_new else float(account.value[0])),
        "return": float(growth - 1),
        "index_return": float(index_growth - 1),
        "gap": float(growth - index_growth),
        **_tax_figures(account.sales, subject.settings),
        "market": market.name,
        **provenance("statement", {"strategy": subject.name, "train": _TRAIN}, market.fingerprint),
    }
    amounts = {"value": account.value, "cash": account.cash, "flow": account.flows}
    tables: dict[str, Table] = {
        "values": {"date": as_dates(account.dates)}
        | {n: a.round(2) + 0.0 for n, a in amounts.items()},
        "transactions": transaction_columns(account.transactions),
        "realised": sale_columns(account.sales),
        "lots": account.lots,
    }
    holdings = _weights(history, period, account, value, returns)
    if not is_measurable(holdings, _TRAIN):
        return Statement(figures, tables)
    dividends = account.dividends()[1:] / _divisor(value[:-1])
    found = measured(market, holdings, _TRAIN, dividends, _trading(account))
    return Statement(found.figures | figures, found.tables | tables, found.explainer)


def _period(history: History, subject: Subject, start: int | None, end: int | None) -> Period:
    dates = history.day_numbers
    own = (each for each in subject.transactions if each.account == subject.name)
    opened = next((each.date for each in own if each.type not in REPORTED), None)
    if opened is None:
        raise InputError(f"{subject.name} has no transactions.")
    if start is not None and end is not None and start > end:
        raise InputError(f"The start, {as_date(start)}, is after the end, {as_date(end)}.")
    start = opened if start is None else max(start, opened)
    first, last = (
        bisect_left(dates, start),
        bisect_right(dates, dates[-1] if end is None else end) - 1,
    )
    is_new = first == bisect_left(dates, opened) and opened >= dates[0] - _LONGEST_HOLIDAY
    is_cut_short = end is not None and end > dates[-1] + _LONGEST_HOLIDAY
    if first > last or not (first or is_new) or is_cut_short:
        raise InputError(
            f"{subject.name} opens on {as_date(opened)}, and the prices run from "
            f"{as_date(dates[0])} to {as_date(dates[-1])}. Give a period that they both cover."
        )
    return Period(first if is_new else first - 1, last, is_new)


def _refuse_missing_splits(market: Market, subject: Subject, account: Valuation) -> None:
    held = set(market.history.names[account.stocks])
    for each in Proposals(market).lacking(subject.transactions, [subject.name], account.dates[-1]):
        if each.type == "split" and each.ticker in held and each.date <= account.dates[-1]:
            raise InputError(
                f"The prices show a split of {each.ticker} on {as_date(each.date)}, which the book "
                "lacks. Add it: the book can propose it."
            )


def _invested(account: Valuation) -> tuple[Floats, Floats]:
    """Return the value and the flows on which a return is measured, with money that is on its way.

    A return on a nearly empty account would otherwise be absurd.
    """
    accrued, advanced = np.zeros((2, len(account.dates)))
    dividends, deposits = account.dividends(), account.amounts("deposit")
    # A dividend that is paid after the last sale was earned before it.
    invested = np.flatnonzero(account.positions.any(axis=0))
    for row in np.flatnonzero(dividends).tolist():
        if len(earlier := invested[invested < row]):
            accrued[earlier[-1] + 1 : row] += dividends[row]
    # A deposit that was spent a few days before it came counts from then.
    is_overdrawn = -account.cash > account.value
    for row in np.flatnonzero(deposits).tolist():
        first = row
        while first > max(row - _SETTLEMENT_DAYS, 0) and is_overdrawn[first - 1]:
            first -= 1
        advanced[first:row] += deposits[row]
    return account.value + accrued + advanced, account.flows + np.diff(advanced, prepend=0.0)


def _time_weighted(value: Floats, flows: Floats, costs: Floats, capital: float) -> Floats:
    before_flow = value - flows + costs
    rows = (flows[1:].nonzero()[0] + 1).tolist()
    return time_weighted(value, capital, {row: (flows[row], before_flow[row]) for row in rows})[1]


def _money(account: Valuation, start: float) -> dict[str, Any]:
    """Return the figures on value, flows, income and fees."""

    def total(*types: str) -> float:
        return float(account.amounts(*types).sum())

    end, flows = float(account.value[-1]), float(account.flows.sum())
    dividends = float(account.dividends().sum())
    amounts = {
        "value_start": start,
        "value_end": end,
        "cash_end": float(account.cash[-1]),
        "deposits": total("deposit"),
        "withdrawals": total("withdrawal"),
        "transfers": float(account.transfers.sum()),
        "flows": flows,
        "dividends": dividends,
        "interest": total("interest"),
        "income": dividends + total("interest"),
        "fees": float(account.fees.sum()) + total("fee"),
        "gain": end - start - flows,
    }
    rounded = {name: round(amount, 2) + 0.0 for name, amount in amounts.items()}
    return rounded | {"money_weighted_return": _money_weighted(account, start)}


def _money_weighted(account: Valuation, start: float) -> float | None:
    """Return the internal rate of return, for the whole period. It may have none."""
    dates = np.array(account.dates)
    time_left = (dates[-1] - dates) / (dates[-1] - dates[0]) if len(dates) > 1 else np.ones(1)

    def surplus(growth: float) -> float:
        return float(start * growth + account.flows @ growth**time_left - account.value[-1])

    if surplus(_LEAST_GROWTH) * surplus(_MOST_GROWTH) >= 0:
        return None
    return float(brentq(surplus, _LEAST_GROWTH, _MOST_GROWTH, maxiter=500)) - 1


def _tax_figures(sales: Sequence[Sale], settings: TaxSettings) -> dict[str, float | None]:
    short = sum(sale.gain + sale.disallowed for sale in sales if not sale.long_term)
    long = sum(sale.gain + sale.disallowed for sale in sales if sale.long_term)
    saved = -short * settings.short_term_rate - long * settings.long_term_rate
    return {
        "realised_short_term": round(short, 2) + 0.0,
        "realised_long_term": round(long, 2) + 0.0,
        "disallowed": round(sum(sale.disallowed for sale in sales), 2) + 0.0,
        "tax_saved": None if settings.tax is None else round(saved, 2) + 0.0,
    }


def _weights(
    history: History, period: Period, account: Valuation, value: Floats, returns: Floats
) -> WeightHistory:
    weights = account.positions / _divisor(value)
    interest = account.amounts("interest")[1:] / _divisor(account.cash[:-1])
    settlements = np.zeros((len(account.stocks), len(returns)))
    return WeightHistory(
        history, period.base, account.stocks, weights, returns, interest, settlements
    )


def _trading(account: Valuation) -> DailyTrading:
    """Investing cash, or raising it, is no turnover."""
    bought, sold, value = account.amounts("buy"), account.amounts("sell"), _divisor(account.value)
    costs = (account.fees + account.amounts("fee")) / value
    return DailyTrading(np.minimum(bought, sold) / value, costs, bought + sold > 0)


def _divisor(amounts: Floats) -> Floats:
    return np.where(amounts > 0, amounts, np.inf)
