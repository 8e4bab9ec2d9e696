"""Sends the log to standard error, in the form that systemd's journal reads if that is where it leads."""

import logging
import os
import sys
import warnings
from contextlib import suppress

PACKAGES = ("controller", "firmware_bridge", "policies", "sim")
_SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.DEBUG: f"debug: {record.name}: ", logging.WARNING: "warning: "}.get(record.levelno, "")
        priority = f"<{_SYSLOG_PRIORITIES.get(record.levelno, 3)}>" if _leads_to_journal() else ""
        with suppress(OSError, AttributeError):  # a log that is full, or closed and so None, is no reason to lose a run
            sys.stderr.write("".join(f"{priority}{line}\n" for line in (prefix + self.format(record)).split("\n")))
            sys.stderr.flush()


_HANDLER = _StandardError()


def _leads_to_journal() -> bool:
    """As systemd.exec(5) says to tell."""
    with suppress(OSError):
        stream = os.fstat(2)
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False


def start_logging(level: int) -> None:
    """For a process of spincount's own. A program that imports spincount sets up its log itself."""
    for package in PACKAGES:
        logging.getLogger(package).setLevel(level)
        logging.getLogger(package).addHandler(_HANDLER)
    warnings.showwarning = lambda message, *_, **__: logging.getLogger(__name__).warning("%s", message)
