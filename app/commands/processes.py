"""Starting a command's worker processes early."""

from contextlib import AbstractContextManager, nullcontext


def starting(jobs: int, scheduler: str | None, module: str) -> AbstractContextManager[None]:
    """Let the workers import their `module` during a block, such as the reading of the prices."""
    if scheduler or jobs == 1:
        return nullcontext()
    from hilotrack.core.workers import workers_starting  # loads NumPy

    return workers_starting(jobs, module)
