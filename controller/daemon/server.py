"""Opens a server's port, and serves a command-line run from another process."""

import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from controller.acquisition.child import Child
from controller.daemon.access import Access, access_for
from firmware_bridge.errors import InputError, InstrumentFault

HOST = "127.0.0.1"


def listen(port: int, host: str = HOST) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"--host {host}: give one of this machine's addresses, or 0.0.0.0 for all") from None
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        fix = "choose another port" if host == HOST else "choose another port, or another --host"
        raise InputError(f"cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}); {fix}") from None


def url_of(listener: socket.socket, host: str = HOST) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


@contextmanager
def serving_aside(port: int) -> Iterator[tuple[Path, str]]:
    """Serves a status file of its own from another process. Gives the file and the server's address."""
    with listen(port) as listener, tempfile.TemporaryDirectory(prefix="spincount-") as folder:
        status_file, descriptor = Path(folder) / "status", listener.fileno()
        with closing(
            Child(_serve_for_parent, descriptor, status_file, access_for(HOST), descriptors=[descriptor])
        ) as child:
            try:
                child.connection.recv()
            except EOFError:
                raise InstrumentFault("the status server did not start; its own message is above") from None
            yield status_file, url_of(listener)


def _serve_for_parent(parent: Connection, descriptor: int, status_file: Path, access: Access) -> None:
    from controller.daemon.web import WebServer  # the web stack stays out of the process that runs the loop

    server = WebServer(status_file, None, access)
    thread = threading.Thread(target=server.run, args=([socket.socket(fileno=descriptor)],))
    thread.start()
    parent.send("ready")
    parent.poll(None)  # until the parent closes its end, or dies
    server.should_exit = True
    thread.join()
