"""Shares work that has no deadline between the processor's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")

# Isochromats times ticks, from which threads are worth starting.
_THREADED_WORK = 4_000_000
_deadlines: list[None] = []  # one for each `one_core` that is open, in any thread


@contextmanager
def one_core() -> Iterator[None]:
    """Meanwhile this process shares out no work, so that it leaves the other cores to a paced loop."""
    _deadlines.append(None)
    try:
        yield
    finally:
        _deadlines.pop()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_cores(function: Callable[[Task], Answer], tasks: Sequence[Task], work: int) -> Iterator[Answer]:
    """`map`, for a function that spends its time in a long_function. `work` is isochromats times ticks, in all.

    The tasks and their order do not depend on the number of cores, so neither does any result.
    """
    threads = 1 if _deadlines or work < _THREADED_WORK else min(len(tasks), _cores())
    if threads < 2:
        yield from map(function, tasks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(function, tasks)
