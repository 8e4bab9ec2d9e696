"""Where files go, and how one is made without losing another."""

import errno
import mmap
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from controller.files.kinds import FORMAT_SUFFIXES, Kind
from firmware_bridge.errors import InputError

# What to do about each way of running out of room.
NO_ROOM = {
    errno.ENOSPC: "the disk is full, so free some space",
    errno.EDQUOT: "your quota is full, so free some space",
    errno.EFBIG: "it has reached the file size limit, so raise `ulimit -f`, or use a disk that is not FAT32",
}


def home() -> Path:
    """The folder of the user's files."""
    return Path(os.environ.get("SPINCOUNT_HOME") or platformdirs.user_data_dir("spincount")).expanduser()


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: already exists, and is never overwritten; choose another name")


def check_target(path: Path, kind: Kind) -> None:
    """Refuses to write over anything but an earlier file of this kind, or under another format's name."""
    if kind.start is None:
        refuse_existing(path)
    elif os.path.lexists(path) and not _is_earlier(path, kind.start):
        raise InputError(f"{path}: is not {kind.name} from spincount, so is never overwritten; choose another name")
    if path.suffix.lower() in FORMAT_SUFFIXES.difference(kind.suffixes):
        raise InputError(f"{path}: {kind.name} is not written as {path.suffix}; end its name in {kind.suffixes[0]}")


def _is_earlier(path: Path, start: bytes) -> bool:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    with writing(path):
        if not path.is_file():
            raise InputError(f"{path}: is not an ordinary file; choose another name")
        if not path.stat().st_size:
            return True
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return bool(re.match(start, content, re.DOTALL))


def unwritable(target: object, error: OSError, more: str = "") -> InputError:
    cause = os.strerror(error.errno) if error.errno else error
    fix = NO_ROOM.get(error.errno or 0, "choose a folder that you can write to")
    return InputError(f"{target}: cannot be written ({cause}); {fix}{more}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder of `path`, and reports a failure to write there as the user's to mend."""
    try:
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        for folder in new_folders:
            sync_name(folder)
        yield
    except OSError as error:
        raise unwritable(path, error) from None


@contextmanager
def saving(path: Path, kind: Kind) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is whole and on the disk. A failure leaves nothing behind."""
    check_target(path, kind)
    with writing(path):
        scratch = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
        try:
            yield scratch
            _sync(scratch)
            if kind.start is None:
                name_new(scratch, path)
            else:
                check_target(path, kind)  # another may have arrived meanwhile
                scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
        sync_name(path)


def name_new(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)  # unlike a rename, it cannot replace a file
    except OSError:  # FAT has no links
        refuse_existing(path)
        scratch.rename(path)


def sync_name(path: Path) -> None:
    """Makes the entry in its folder outlive a power cut."""
    with suppress(OSError):  # some network file systems cannot sync a folder
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
