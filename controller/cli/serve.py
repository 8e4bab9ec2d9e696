"""`spincount serve`."""

import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Unpack

from controller.acquisition.interrupts import handling, unclaimed_signals
from controller.acquisition.options import (
    Calibrated,
    Option,
    described,
)
from controller.cli.printing import show
from controller.commands.keywords import command


@command(realtime=True)
def serve(
    *,
    port: Annotated[int, Option("0 takes a free one.", min=0, max=65535)] = 8350,
    host: Annotated[
        str, Option("0.0.0.0 serves the network, where every request needs the token.", "ADDRESS")
    ] = "127.0.0.1",
    allow_host: Annotated[
        Sequence[str] | None, Option("A further name that it answers to. Repeatable.", "NAME")
    ] = None,
    link: Annotated[bool, Option("Only print the running daemon's link, with the token, and its QR code.")] = False,
    **options: Unpack[Calibrated],
) -> None:
    """Run the instrument's daemon: a queue of measurements, an HTTP API and a live page."""
    from controller.daemon.orders import Instrument
    from controller.daemon.running import page_link, run_daemon

    if link:
        _show_link(page_link())
        return
    # uvicorn raises its signal again once it has stopped, and SIGTERM would then skip the wait for the run file.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), handling(unclaimed_signals(), lambda: signal.raise_signal(signal.SIGTERM)):
            run_daemon(Instrument(described(**options)), host, port, allow_host or [])
    finally:
        signal.signal(signal.SIGTERM, before)


def _show_link(link: str) -> None:
    if show(link) and sys.stdout.isatty():
        import segno

        segno.make_qr(link).terminal(compact=True)
