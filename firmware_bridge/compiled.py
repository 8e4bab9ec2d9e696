"""Compiles the functions of the tick, and calls them from Python at the least cost."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Every liberty of fastmath but the assumption that no NaN occurs: the limits have to see one.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_INLINED = {"fastmath": _FAST_MATH, "error_model": "numpy", "_nrt": False, "forceinline": True}


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first loads all that it needs to compile, which is a quarter of a short command's time."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk or a file size limit costs only the cached copy. numba's own would raise, even during a run."""
        try:
            super().save_overload(signature, compiled)
        except OSError:
            with suppress(OSError):  # the index is written first, and may now name the code of an older source
                Path(self._cache_file._index_path).unlink()


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**_INLINED, **options)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it can write to
        _CompilingNote.when = "every time until NUMBA_CACHE_DIR names a folder that you can write to"
    return dispatcher


class _CompilingNote(event.Listener):
    """Explains the wait, once. numba sends this event only for a function that is not in its cache."""

    said = False
    when = "only the first time"

    def on_start(self, compiling: event.Event) -> None:
        if not self.said and compiling.data["dispatcher"].targetoptions.get("fastmath") == _FAST_MATH:  # one of ours
            self.said = True
            logging.getLogger(__name__).info("note: compiling for this computer, which happens %s", self.when)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompilingNote())


def tick_function(function: Function) -> Function:
    """Compiles `function`, cached on disk. Without numba's runtime it cannot allocate, and counts no references."""
    return _compile(function)


def shared_function(function: Function) -> Function:
    """Plain Python where Python calls it, and compiled into any tick_function that calls it."""
    return register_jitable(**_INLINED)(function)


def compiled_as(replacement: Callable[..., Any]) -> Callable[[Function], Function]:
    """Makes a tick_function that calls the decorated function call `replacement`, of the same signature, instead."""

    def register(function: Function) -> Function:
        overload(function, jit_options=_INLINED, strict=False)(lambda *_: replacement)
        return function

    return register


def long_function(function: Function) -> Function:
    """A tick_function that runs for long enough to let other threads go on."""
    return _compile(function, nogil=True)


def bind_span(function: Any, *fixed: Any) -> Callable[[int, int], Any]:
    """`function(*fixed, start, stop)` as a call of `(start, stop)`, compiled now and typed only once."""
    signature = (*map(numba.typeof, fixed), numba.int64, numba.int64)
    return partial(function.compile(signature), *fixed)
