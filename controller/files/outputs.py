"""Where files go, and how one is made without losing another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from firmware_bridge.errors import InputError


def home() -> Path:
    """The folder of the user's files."""
    return Path(os.environ.get("SPINCOUNT_HOME") or platformdirs.user_data_dir("spincount")).expanduser()


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: already exists, and is never overwritten; choose another name")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder of `path`, and reports a failure to write there as the user's to mend."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot be written ({cause}); choose a folder that you can write to") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is whole: for an export, which may replace an earlier one."""
    with writing(path):
        if path.is_file():
            with path.open("rb") as existing:
                if existing.read(4) == b"\x89HDF":
                    raise InputError(f"{path}: is a run file, and is never overwritten; choose another name")
        elif path.exists():
            raise InputError(f"{path}: is not an ordinary file; choose another name")
        scratch = path.with_name(f".{os.getpid()}-{path.name}")
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
