"""A run's tax, beside that of the same strategy ignoring tax."""

import pandas as pd

from hilotrack.accounts.tax.report import TaxReport, tax_report
from hilotrack.backtest.simulator import Run
from hilotrack.core.arrays import Floats

SAVINGS = ("tax_saved", "tax_saved_after_liquidation")


def blind_twin(run: Run) -> Run | None:
    """Give the same run with tax only counted, if tax plays a part in this one."""
    if not run.account.heeds_tax:
        return None
    rules = run.rules.changed(tax_aware=False, gain_budget=None)
    return Run(run.market, run.strategy, rules, reported=False, schedule=run.schedule)


def taxes_of(run: Run, values: Floats, blind: Run | None = None) -> TaxReport:
    """Report on a finished run, whose account had these `values`. Without tax it is empty."""
    account = run.account
    if not account.is_taxed:
        return TaxReport({}, {}, [])
    dates = run.market.dates[run.first_trade : run.last_day + 1]
    sales, washes = account.ledger.balance(account.name).sales, account.ledger.washes.found
    report = tax_report(account, sales, washes, pd.Series(values, dates))
    if blind is not None:
        other = taxes_of(blind, blind.custodian.daily_record().value)
        report.figures["ignoring_tax"] = {name: other.figures[name] for name in SAVINGS}
        report.tables["tax_years"]["ignoring_tax"] = other.tables["tax_years"]["tax_saved_fraction"]
    return report
