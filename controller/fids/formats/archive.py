"""Unpacks a zip into a scratch folder, within limits."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from controller.fids.fid import check_file_size, damaged
from firmware_bridge.errors import InputError

MAX_BYTES = 128 << 20  # packed, and unpacked
MAX_MEMBERS = 5000
MAX_DEPTH = 16
_MEMBER_MARK = b"PK\x01\x02"


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder with the zip's files. An InputError about one of them names it by its place in the zip."""
    check_file_size(path, MAX_BYTES)
    # Counted before zipfile builds an object for each.
    with path.open("rb") as file:
        if sum(block.count(_MEMBER_MARK) for block in iter(lambda: file.read(1 << 20), b"")) > MAX_MEMBERS:
            raise InputError(f"{path}: more than the limit of {MAX_MEMBERS} files; zip a single experiment")
    with tempfile.TemporaryDirectory(prefix="spincount-") as scratch:
        try:
            with zipfile.ZipFile(path) as packed:
                for member, name in _checked_members(path, packed):
                    target = Path(scratch, name)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with packed.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
            raise damaged(path, f"it cannot be unpacked ({error})") from None
        except OSError as error:
            raise InputError(f"{path}: cannot be unpacked ({error.strerror}); unpack it and give the folder") from None
        try:
            yield Path(scratch)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(path))) from None


def _checked_members(path: Path, packed: zipfile.ZipFile) -> list[tuple[zipfile.ZipInfo, PurePosixPath]]:
    # zipfile stops at a member's declared size, so their sum bounds what is written.
    if sum(member.file_size for member in packed.infolist()) > MAX_BYTES:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_BYTES >> 20} MiB; zip a single experiment")
    members = []
    for member in packed.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/"))  # as older Windows tools write it
        if name.is_absolute() or ".." in name.parts or len(name.parts) > MAX_DEPTH:
            raise InputError(
                f"{path}: {member.filename[:80]!r} lies outside the zip's folder or over {MAX_DEPTH} folders deep; "
                "zip the experiment's folder again"
            )
        # Other methods are inflated without a bound on memory.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path}: has a password, or a compression other than deflate; unpack it yourself")
        if not member.filename.endswith(("/", "\\")):
            members.append((member, name))
    return members
