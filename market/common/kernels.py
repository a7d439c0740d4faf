"""Numba kernels: cached on disk, and announced when they have to be compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Numba caches beside the source, or else in the user's cache folder."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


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
