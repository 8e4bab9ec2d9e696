"""The daemon from its start to its end."""

import fcntl
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TextIO

from controller.acquisition.status import shared_status_file
from controller.daemon.access import access_for, load_token, local_name
from controller.daemon.jobs import Queue
from controller.daemon.orders import Instrument
from controller.daemon.server import listen, url_of
from controller.daemon.web import WebServer
from controller.files.outputs import home, writing
from firmware_bridge.errors import InputError

_log = logging.getLogger(__name__)
_NICENESS = 5


def run_daemon(instrument: Instrument, host: str, port: int, names: Sequence[str]) -> None:
    """Serves until a signal. The coil is zeroed, and the run file closed, before it returns."""
    with ExitStack() as stack:
        record = stack.enter_context(_sole_daemon())
        listener = stack.enter_context(listen(port, host))
        address = listener.getsockname()[0]
        access = access_for(address, names)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spincount-")))
        queue = stack.enter_context(closing(Queue(instrument, folder / "status")))
        url = url_of(listener, next(iter(names), local_name()) if address in ("0.0.0.0", "::") else address)
        print(url, file=record, flush=True)
        _log.info("status: %s/status", url)
        _log.info("page: %s/ (`spincount serve --link` gives a link that can also start and stop)", url)
        if sys.platform == "linux":  # where it is this thread's alone: the queue's, and so the loop, keep theirs
            os.nice(_NICENESS)
        WebServer(shared_status_file(), queue, access).run([listener])


def page_link() -> str:
    """The running daemon's page with the token in its fragment, which a browser sends to no server."""
    with _open_record() as record:
        try:
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if url := record.read().strip():
                return f"{url}/#token={load_token()}"
    raise InputError(f"no daemon is serving {home()}: start `spincount serve`, or set SPINCOUNT_HOME to its folder")


@contextmanager
def _sole_daemon() -> Iterator[TextIO]:
    with _open_record() as record:
        try:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            where = record.read().strip() or "another port"
            raise InputError(f"a daemon already serves {home()} on {where}; use that one, or stop it") from None
        record.truncate(0)
        yield record


def _open_record() -> TextIO:
    """The file that a daemon holds locked, with its address in it."""
    with writing(path := home() / "daemon.lock"):
        return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")
