"""Serves a device on a raw socket of 127.0.0.1."""

import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sim.virtual.scpi.device import Device

_MOST_BYTES = 4 << 20
_BLOCK = re.compile(rb"#([1-9])(\d+)")


@contextmanager
def serving(device: Device, lock: threading.Lock) -> Iterator[str]:
    """Gives the device's VISA address. Devices that are wired together share a `lock`."""
    connections: list[socket.socket] = []

    class Session(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            connections.append(self.connection)
            with suppress(OSError):
                while (line := self.rfile.readline(_MOST_BYTES)).endswith(b"\n"):
                    if hasattr(socket, "TCP_QUICKACK"):  # else a query after a write waits 40 ms for an ACK
                        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                    block = b""
                    if header := _BLOCK.search(line):
                        start = header.start(2) + int(header[1])
                        size = int(header[2][: int(header[1])])
                        if size > _MOST_BYTES:
                            break
                        line += self.rfile.read(max(start + size + 1 - len(line), 0))
                        line, block = line[: header.start()], line[start : start + size]
                    with lock:
                        reply = device.answer(line.decode("latin-1"), block)
                    self.wfile.write(reply)
            connections.remove(self.connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"
        finally:
            server.shutdown()
            for connection in connections.copy():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
