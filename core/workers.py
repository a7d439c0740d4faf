"""A function over batches of work that share one large object, such as a market.

The batches run in this process, on joblib's processes, or on a Dask cluster. A run that is
stopped or loses its workers ends with a `RunError` or an exit, and leaves no process behind.
"""

import gc
import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from hilotrack.core.collector import collector_paused
from hilotrack.core.errors import InputError, RunError
from hilotrack.core.stopping import unwinding_on_sigterm

Shared = TypeVar("Shared")
Batch = TypeVar("Batch")
Output = TypeVar("Output")

CONNECT_SECONDS = 5
WORKER_SECONDS = 15
_POLL_SECONDS = 0.5


def map_on_this_machine(
    function: Callable[[Shared, Batch], Output],
    shared: Shared,
    batches: Callable[[int], Sequence[Batch]],
    processes: int,
) -> Iterator[Output]:
    """Yield `function(shared, batch)` as each batch ends. -1 `processes` stands for all cores.

    `batches` divides the work for a number of workers. They share large arrays in memory.
    """
    calls = (delayed(function)(shared, batch) for batch in batches(effective_n_jobs(processes)))
    try:
        with unwinding_on_sigterm():
            yield from _parallel(processes)(calls)
    except BrokenExecutor as error:
        raise RunError(
            "A worker process was killed, perhaps for lack of memory. Run again to resume, with "
            "fewer --jobs if need be."
        ) from error


@contextmanager
def workers_starting(processes: int, module: str) -> Iterator[None]:
    """Let the processes start and import a module, while this one does the work before theirs."""
    if processes in (0, 1):
        yield
        return
    count = effective_n_jobs(processes)
    started = _parallel(processes)(delayed(_import)(module) for _ in range(count))
    try:
        yield
    finally:
        with suppress(BrokenExecutor):  # they are then started anew when they are needed
            list(started)


def _import(module: str) -> None:
    with collector_paused():
        import_module(module)
    # The libraries' objects live as long as the process, so searching them for cycles is wasted.
    gc.freeze()
    gc.set_threshold(50_000)


def _parallel(processes: int) -> Parallel:
    """Joblib keeps its processes for a while, and gives them to the next call like this one."""
    return Parallel(
        processes,
        return_as="generator_unordered",
        batch_size=1,
        mmap_mode="c",  # for read-only arrays, each kernel would be compiled once more
        initializer=_end_with,
        initargs=(os.getpid(),),
    )


def _end_with(parent: int) -> None:
    """Make a worker end when its parent does. A killed parent cannot see to that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    if os.name == "posix" and os.getpid() != parent:  # Windows does not reparent orphans
        threading.Thread(target=watch, daemon=True).start()


def map_on_cluster(
    function: Callable[[Shared, Batch], Output],
    shared: Shared,
    batches: Callable[[int], Sequence[Batch]],
    address: str,
    *,
    if_fatal: Callable[[Batch, Exception], Output],
    connect_seconds: float = CONNECT_SECONDS,
) -> Iterator[Output]:
    """Do as `map_on_this_machine` does, on the Dask cluster whose scheduler is at `address`.

    Dask reruns the batches of a worker that is lost. `if_fatal` gives the outcome of a batch that
    has killed one worker after another.
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install hilotrack with the extra [dask]."
        ) from None
    try:
        client = Client(address, timeout=connect_seconds, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    with client, unwinding_on_sigterm(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            if not (threads := _wait_for_threads(client)):
                raise InputError(f"{address} has no workers. Start `dask worker {address}`.")
            # As a task's result, it goes to each worker once, and outlives any of them.
            sent = client.submit(pickle.loads, pickle.dumps(shared), pure=False)
            futures = {client.submit(function, sent, b, pure=False): b for b in batches(threads)}
            for future in _as_completed(client, list(futures), address):
                try:
                    yield future.result()
                except KilledWorker as error:
                    yield if_fatal(futures[future], error)
        except (CancelledError, OSError) as error:
            raise RunError(f"The scheduler at {address} was lost. Run again to resume.") from error


def _wait_for_threads(client: Any) -> int:
    """Count the cluster's threads, giving workers time to start or restart."""
    deadline = time.monotonic() + WORKER_SECONDS
    while True:
        if client.status != "running":
            raise ConnectionError
        if (threads := sum(client.nthreads().values())) or time.monotonic() > deadline:
            return int(threads)
        time.sleep(_POLL_SECONDS)


def _as_completed(client: Any, futures: list[Any], address: str) -> Iterator[Any]:
    """Yield futures as they end. Dask's own function waits forever once no worker is left."""
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    while left:
        try:
            future = ended.get(timeout=_POLL_SECONDS)
        except Empty:
            if not _wait_for_threads(client):
                raise RunError(
                    f"{address} has lost all its workers. Start `dask worker {address}`, and run "
                    "again to resume."
                ) from None
        else:
            left -= 1
            yield future
