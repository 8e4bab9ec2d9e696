"""Asks Linux for real-time priority, a core and locked memory, for the length of a clocked run."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Below the kernel's interrupt threads at 50, which deliver the UART's bytes.
PRIORITY = 49
ISOLATED = Path("/sys/devices/system/cpu/isolated")
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4


@contextmanager
def real_time() -> Iterator[list[str]]:
    """Takes what is allowed, names what was not, and gives it all back at the end."""
    if sys.platform != "linux":
        yield ["real-time priority", "a pinned core", "locked memory"]
        return
    refused = []
    with ExitStack() as undo:
        before = os.sched_getscheduler(0), os.sched_getparam(0)
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
            undo.callback(os.sched_setscheduler, 0, *before)
        except OSError:
            refused.append("real-time priority")
        # Pinned to a shared core without priority, the loop could not escape a busy neighbour.
        if not _pin(undo, shared=not refused):
            refused.append("a pinned core")
        libc = ctypes.CDLL(None)
        if libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT) == 0:
            undo.callback(libc.munlockall)
        else:
            refused.append("locked memory")
        yield refused


def _pin(undo: ExitStack, shared: bool) -> bool:
    allowed = os.sched_getaffinity(0)
    isolated = ISOLATED.read_text().strip() if ISOLATED.exists() else ""
    if not (isolated or shared):
        return False
    try:
        os.sched_setaffinity(0, {int(isolated.replace("-", ",").split(",")[-1]) if isolated else max(allowed)})
    except OSError:
        return False
    undo.callback(os.sched_setaffinity, 0, allowed)
    return True


def refusal_note(refused: list[str]) -> str:
    return f"running without {', '.join(refused)}, so more ticks may be missed; `spincount doctor` says how to allow it"
