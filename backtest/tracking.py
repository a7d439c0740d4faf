"""The front door to a backtest."""

from typing import Any

from hilotrack.backtest.result import Backtest
from hilotrack.backtest.rules import Rules
from hilotrack.backtest.scoring import scored
from hilotrack.backtest.simulator import Run
from hilotrack.market import loading
from hilotrack.market.market import Market, checked_market
from hilotrack.strategies.building import StrategyLike, split_settings
from hilotrack.strategies.setting_files import with_files_read


def track(
    market: Market,
    strategy: StrategyLike = "sparse",
    *,
    progress: bool = False,
    read_options: loading.ReadOptions | None = None,
    **settings: Any,
) -> Backtest:
    """Backtest a strategy on rolling windows.

    `strategy` is a preset's name, a TOML file or a function of (window, holdings). `settings` are
    those of `Tracker` (such as `stocks`), `Limits`, `Timing` and `Rules` (such as `train`, `hold`,
    `lag` and `cost_bps`), each by its own name. `read_options` apply to the files among them.
    """
    options = read_options or loading.ReadOptions()
    settings = with_files_read(settings, options, checked_market(market).history.places)
    run = Run(market, *split_settings(strategy, settings, Rules))
    return scored(run, progress).result()
