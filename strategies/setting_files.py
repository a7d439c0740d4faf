"""Settings that name a file, read under the user's reading options."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from hilotrack.accounts.tax.settings import trade_sources
from hilotrack.core.percent import from_percent
from hilotrack.market import loading
from hilotrack.market.loading import (
    is_path,
    read_costs,
    read_flows,
    read_names,
    read_series,
    read_traits,
)
from hilotrack.portfolio.limits import names_a_file
from hilotrack.strategies.risk_models import risk_model_of
from hilotrack.strategies.views import opened as opened_views

NAME_LISTS = ("must_hold", "never_hold", "never_sell", "never_buy")
_READERS: dict[str, Callable[..., Any]] = {
    "cash_rate": loading.read_rates,
    "lots": partial(loading.read_by_ticker, field="lot"),
    "delisting_return": partial(loading.read_by_ticker, field="return"),
    "costs": read_costs,
    "borrow_bps": partial(read_costs, field="borrow_bps"),
    "withholding": loading.read_withholding,
    "debit_rate": loading.read_rates,
    "expected_returns": opened_views,
    "risk_model": risk_model_of,
    "exposures": read_traits,
    "flows": read_flows,
    **{name: partial(read_series, setting=name) for name in ("premium", "variance", "exposure")},
}


def with_files_read(
    settings: Mapping[str, Any], options: loading.ReadOptions, tickers: Collection[str] = ()
) -> dict[str, Any]:
    """Put each file's content in place of its name. `tickers` are stocks, whatever their names."""

    def opened(name: str, value: Any) -> Any:
        if name in NAME_LISTS and isinstance(value, list | tuple):
            return [opened(name, each) for each in value]
        if name in NAME_LISTS and names_a_file(value):
            return read_names(value, options)
        if name == "holdings" and is_path(value):
            return loading.importers.read_holdings(value, options, tickers=tickers)
        if name == "recent_trades" and any(map(is_path, sources := trade_sources(value))):
            return loading.importers.read_trades(sources, options)
        if name in _READERS and is_path(from_percent(value)):
            return _READERS[name](value, options=options)
        return value

    return {name: opened(name, value) for name, value in settings.items()}
