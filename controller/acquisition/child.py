"""Runs a function in a process of its own, which a terminal's Ctrl-C does not reach."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any

from controller.acquisition.interrupts import unclaimed_signals
from controller.acquisition.logs import start_logging

NICENESS = 10  # of everything but the loop, which comes first


class Child:
    """Calls `target(connection, *arguments)`, which must return when the connection closes.

    A fresh interpreter inherits no port or lock, and, unlike multiprocessing's, does not import the caller's script.
    """

    def __init__(
        self, target: Callable[..., None], *arguments: Any, descriptors: Sequence[int] = (), runs_loop: bool = False
    ) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(int(runs_loop))],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), *descriptors],
                start_new_session=True,
            )
        self.connection.send((logging.getLogger(__name__).getEffectiveLevel(), target, arguments))

    def close(self) -> None:
        self.connection.close()
        self._process.wait()


def _main() -> None:
    runs_loop = int(sys.argv[2])
    # A service manager signals everyone, and the parent decides. One that runs a loop catches the others itself.
    for number in {signal.SIGTERM} if runs_loop else {signal.SIGINT, *unclaimed_signals()}:
        signal.signal(number, signal.SIG_IGN)
    os.nice(0 if runs_loop else NICENESS)
    with Connection(int(sys.argv[1])) as connection:
        log_level, target, arguments = connection.recv()
        start_logging(log_level)
        target(connection, *arguments)


if __name__ == "__main__":
    _main()
