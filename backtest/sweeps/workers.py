"""Where a sweep's batches run: in this process, on joblib's processes, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hilotrack.backtest.sweeps.batches import SweepJob, SweepOutcome, batched, failure, run_batch
from hilotrack.core.workers import CONNECT_SECONDS, map_on_cluster, map_on_this_machine
from hilotrack.market.market import Market


def on_this_machine(
    market: Market, jobs: Sequence[SweepJob], count: int
) -> Iterator[dict[int, SweepOutcome]]:
    """Yield each batch's outcomes as it ends."""
    return map_on_this_machine(run_batch, market, partial(batched, jobs), count)


def on_cluster(
    market: Market, jobs: Sequence[SweepJob], address: str
) -> Iterator[dict[int, SweepOutcome]]:
    """Yield each batch's outcomes as it ends."""
    return map_on_cluster(
        run_batch,
        replace(market),  # without its cached arrays, which each worker can rebuild
        partial(batched, jobs),
        address,
        if_fatal=lambda batch, error: {job.row: failure(error) for job in batch},
        connect_seconds=CONNECT_SECONDS,
    )
