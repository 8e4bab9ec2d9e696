"""Turns Ctrl-C and a service's stop into an orderly end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """An event that SIGINT, SIGTERM and SIGHUP set, so that none of them lands in the middle of a write.

    Only the main thread gets signals, so in any other the event is never set.
    """
    stop = Event()

    def request_stop(*_: object) -> None:
        if not stop.is_set():
            stop.set()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, request_stop) for number in numbers if current_thread() is main_thread()}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
