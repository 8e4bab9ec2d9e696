"""Which process is measuring: so that a page's stop reaches a command-line run."""

import fcntl
import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def stoppable(status_files: Iterable[Path]) -> Iterator[None]:
    """Lets `stop_runs` find this process, if it takes SIGTERM as a request to stop."""
    with ExitStack() as stack:
        for status_file in status_files if callable(signal.getsignal(signal.SIGTERM)) else ():
            mark = _marks(status_file) / str(os.getpid())
            with suppress(OSError):  # a home that cannot be written is no reason to lose a run
                mark.parent.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(mark.open("wb")), fcntl.LOCK_EX)
                stack.callback(mark.unlink, missing_ok=True)
        yield


def stop_runs(status_file: Path) -> int:
    """Asks each process whose run posts on `status_file` to stop, and counts them."""
    asked = 0
    for mark in _marks(status_file).glob("[1-9]*"):
        with suppress(OSError, ValueError), mark.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:  # held, so the number has not passed to another process
                os.kill(int(mark.name), signal.SIGTERM)
                asked += 1
    return asked


def _marks(status_file: Path) -> Path:
    return status_file.with_name(f"{status_file.name}-processes")
