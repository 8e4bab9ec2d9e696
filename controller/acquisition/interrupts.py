"""Turns every signal that would end or suspend the process into an orderly end."""

import ctypes
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread

_UNCATCHABLE = ("SIGKILL", "SIGSTOP")
_HARMLESS = ("SIGCHLD", "SIGCONT", "SIGURG", "SIGWINCH", "SIGINFO")
# The processor would repeat the faulty instruction for ever, before a handler in Python could run.
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")
# Unlike signal.getsignal, it also sees a handler that C code installed, such as faulthandler's or a profiler's.
_handler_address = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


def unclaimed_signals() -> set[int]:
    """Those that can be caught and would now end or suspend the process, since nobody handles or ignores them."""
    others = {getattr(signal, name, None) for name in (*_UNCATCHABLE, *_HARMLESS, *_CRASHES)}
    return {n for n in signal.valid_signals() if n not in others and _handler_address(n) == signal.SIG_DFL}


@contextmanager
def handling(numbers: set[int], act: Callable[[], None]) -> Iterator[None]:
    """Calls `act` on any of those signals. Only the main thread can, so in any other this does nothing."""

    def handle(number: int, _frame: object) -> None:
        if number in (signal.SIGTTIN, signal.SIGTTOU):  # the read or write is tried again, and would raise it again
            signal.signal(number, signal.SIG_IGN)
        act()

    before = {number: signal.signal(number, handle) for number in numbers if current_thread() is main_thread()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def stop_on_signals(stop: Event | None = None) -> Iterator[Event]:
    """An event that signals set, so that none of them leaves an output on or lands in the middle of a write.

    SIGINT, SIGTERM and SIGHUP always mean "stop", so they are taken over from a caller's handler. No other is.
    """
    event = stop or Event()

    def request_stop() -> None:
        if not event.is_set():
            event.set()

    # nohup ignores SIGHUP, and a Child SIGTERM.
    asking = {number for number in (signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(number))}
    with handling({signal.SIGINT, *asking, *unclaimed_signals()}, request_stop):
        yield event
