"""Prints to a standard output that may be full, or that nobody reads any more."""

import os
import sys

from controller.files.outputs import unwritable


def show(text: object, kept_in: str | None = None) -> bool:
    """False if the reader has gone, as `head` does. `kept_in` is a file that holds the same."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        return False
    except OSError as error:
        raise unwritable("standard output", error, f". The result is kept in {kept_in}" if kept_in else "") from None
    return True


def drop_unwritten() -> None:
    """Or Python tries again as it exits, complains, and changes the exit status to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
