"""Numba kernels: cached on disk, and announced when they have to be compiled.

A cached kernel is rebuilt only when its own file changes, so it uses nothing from another.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use. Numba caches beside the source, or else in the user's cache folder."""
    return _compiled(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """Compile a kernel that may add up in any order, so that its sums use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: Function, fastmath: bool | set[str]) -> Function:
    # No kernel is passed as a C function, and that wrapper is slow to compile.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    kernel = numba.njit(fastmath=fastmath, **options)(function)
    if kernel is function:  # under NUMBA_DISABLE_JIT; machine code overflows without a word
        return np.errstate(all="ignore")(function)
    with suppress(RuntimeError):  # with no folder to write to, each run compiles
        kernel.enable_caching()
    return cast(Function, kernel)


class _Announcer(event.Listener):
    """Says once that the wait is for the compiler. The command line shows the message."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("hilotrack").info("Compiling kernels; later runs skip this step.")

    def on_end(self, _: event.Event) -> None:
        """Nothing to add: the run simply goes on."""


event.register("numba:run_pass", _Announcer())
